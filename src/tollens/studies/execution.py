"""Running jobs here, on local processes, on the user's executor or on Dask, a few at a time."""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, Future, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any

from tollens.core.errors import InputError, TollensError

Job = tuple[Any, Callable[[], Any]]  # a key that stays with the driver, and the work
# Each key with its result, or with None if the work kills its worker.
Finished = Generator[tuple[Any, Any], None, None]

QUEUED_PER_WORKER = 4
ASSUMED_WORKERS = 64  # of an executor that does not tell
_PR_SET_PDEATHSIG = 1
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def cores() -> int:
    """The cores that this process may use, within the limits of its container or batch job."""
    from joblib import cpu_count

    return int(cpu_count())


def run_here(jobs: Iterable[Job]) -> Finished:
    """One after the other, in this process."""
    return ((key, work()) for key, work in jobs)


def run_on(executor: Executor, jobs: Iterable[Job], workers: int | None) -> Finished:
    """On an executor that the caller owns."""
    pending: dict[Future[Any], Job] = {}
    workers = workers or getattr(executor, "_max_workers", None) or ASSUMED_WORKERS
    try:
        yield from _as_finished(executor, iter(jobs), workers * QUEUED_PER_WORKER, pending)
    except (BrokenExecutor, CancelledError) as error:
        cause = str(error) or "a job was cancelled"
        raise TollensError(f"the executor stopped ({cause}); finished formulas are kept") from None
    finally:
        for future in pending:
            future.cancel()


def run_locally(jobs: Iterable[Job], workers: int) -> Finished:
    """On new processes. When one dies, the jobs that were under way run again alone, to find the culprit."""
    jobs = iter(jobs)
    while suspects := (yield from _until_broken(jobs, workers, workers * QUEUED_PER_WORKER)):
        alone = iter(suspects)
        while culprits := (yield from _until_broken(alone, 1, 1)):
            yield culprits[0][0], None


def _until_broken(
    jobs: Iterator[Job], workers: int, window: int
) -> Generator[tuple[Any, Any], None, list[Job]]:
    """Returns the jobs that the death of a worker left unfinished."""
    # Unlike the standard pool, loky's needs no `__main__` guard, and sends classes defined in a notebook.
    from joblib.externals.loky import ProcessPoolExecutor

    environment = dict.fromkeys(_THREAD_VARIABLES, "1")
    pool = ProcessPoolExecutor(workers, initializer=_follow_parent, initargs=(os.getpid(),), env=environment)
    pending: dict[Future[Any], Job] = {}
    try:
        yield from _as_finished(pool, jobs, window, pending)
    except BrokenExecutor as error:
        if "un-serialize" in str(error):
            raise InputError(f"a worker cannot load a learner: {str(error.__cause__).strip()}") from None
    finally:
        pool.shutdown(kill_workers=True)
    return list(pending.values())


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the driver, and end when it does, even by `kill -9`."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":  # the thread cannot act while a solver or a learner holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=watch, daemon=True).start()


def _as_finished(
    executor: Executor, jobs: Iterator[Job], window: int, pending: dict[Future[Any], Job]
) -> Finished:
    """Keep `window` jobs under way, so that memory does not grow with their number."""
    while True:
        for job in islice(jobs, window - len(pending)):
            pending[Future()] = job  # it counts as unfinished if submitting fails
            future = executor.submit(job[1])
            pending.popitem()
            pending[future] = job
        if not pending:
            return
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            result = _result(future)
            yield pending.pop(future)[0], result


def _result(future: Future[Any]) -> Any:
    """A job turns its own failures into results, so what is raised here went wrong on the way."""
    try:
        return future.result()
    except (BrokenExecutor, CancelledError):
        raise
    except Exception as error:
        if type(error).__name__ == "KilledWorker":  # Dask has tried it on several workers
            return None
        raise TollensError(
            f"the workers cannot run a job ({type(error).__name__}: {error}); "
            "each needs Tollens and the learners' modules, and the learners must pickle"
        ) from error


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    """An executor on the Dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install 'dask[distributed]'") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
