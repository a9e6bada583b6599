"""`study`: from formulas and learners to stored results."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tollens.boolean import Cnf
from tollens.core.errors import InputError, TollensError
from tollens.core.files import StrPath
from tollens.core.progress import progress
from tollens.learners.plain import MLP, Valiant, hidden_sizes
from tollens.studies import execution, pages
from tollens.studies.dataset_files import FORMATS, save_dataset
from tollens.studies.datasets import Sampling
from tollens.studies.estimators import learners_of
from tollens.studies.protocols import HoldOut, KFold, Protocol
from tollens.studies.results import COLUMNS, Status, Unscored
from tollens.studies.seeds import derive
from tollens.studies.settings import settings_of
from tollens.studies.store import Store, open_store
from tollens.studies.subjects import Subject, Subjects, file_name, subjects_of
from tollens.studies.work import Design, Outcome, evaluate, one_thread, unscored

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Resources:
    """Who does the work, and whether a bar shows it. No result depends on these."""

    executor: Executor | None = None
    workers: int | None = None
    show_progress: bool = True

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise InputError(f"a study needs at least one worker, not {self.workers}")
        if self.executor is not None and not isinstance(self.executor, Executor):
            raise InputError(
                "the executor must be a concurrent.futures.Executor; for Dask, client.get_executor()"
            )


def study(
    formulas: Any,
    learners: Any = "mlp",
    *,
    protocol: Protocol | None = None,
    sampling: Sampling | None = None,
    negatives: str | None = None,
    seed: int = 0,
    output: StrPath | None = None,
    save_datasets: str | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    show_progress: bool = True,
) -> "pd.DataFrame":
    """Score each learner on each formula.

    Args:
        formulas: a file, a folder, a `Cnf` or a `Dataset`; any iterable of those; or a dict that names them.
        learners: a dict of names and scikit-learn estimators, or built-in names such as `["mlp", "tree"]`.
        protocol: `KFold()` by default, or `HoldOut`, `NeuronSearch` or `LearningCurve`.
        sampling: the size and the sampler of each formula's dataset.
        negatives: "uniform", "near" or "mixed"; short for `Sampling(negatives=...)`.
        seed: with a formula's name, it decides every random choice for that formula.
        output: a folder for the store, `results.csv` and `report.html`. The same call resumes there, and the
            frame has every result that the folder holds.
        save_datasets: "csv" or "npz", to keep each dataset under `output`.
        executor: where to run; by default, in a process for each core.
        workers: how many processes, or how many jobs the executor runs at once.
        show_progress: whether to draw a progress bar, on a terminal or in a notebook.

    Returns:
        A row for each formula and learner, with the columns of `results.csv`.
    """
    import pandas as pd

    sampling = sampling or Sampling()
    sampling = replace(sampling, negatives=negatives or sampling.negatives)
    design = Design(learners_of(learners), protocol or KFold(), sampling, seed, save_datasets)
    with run(formulas, design, output, Resources(executor, workers, show_progress)) as store:
        if output is not None:
            pages.publish(Path(output), store, design)
        frame = pd.DataFrame((tuple(row.values()) for row in store.rows()), columns=list(COLUMNS))
    counts = [name for name, kind in COLUMNS.items() if kind is int and frame[name].isna().any()]
    return frame.astype(
        dict.fromkeys(counts + [name for name, kind in COLUMNS.items() if kind is float], float)
    )


def conduct(formulas: Any, design: Design, output: Path | None, resources: Resources) -> pages.Findings:
    """`study` without the data frame, so that memory stays flat however many formulas there are."""
    with run(formulas, design, output, resources) as store:
        return pages.publish(output, store, design)


@contextmanager
def run(
    formulas: Any, design: Design, output: StrPath | None, resources: Resources, label: str = "study"
) -> Iterator[Store]:
    """Do what the store lacks, and yield it. `label` keeps one kind of study out of another's folder."""
    folder = None if output is None else Path(output)
    _check(design, folder)
    subjects = subjects_of(formulas)
    with open_store(folder, settings_of(label, design)) as store:
        with progress(label, subjects.total, show=resources.show_progress) as advance, one_thread():
            jobs = _jobs(subjects, design, store, advance)
            with closing(_dispatch(jobs, design, resources)) as finished:
                for (number, subject), outcome in finished:
                    _keep(number, subject, outcome or _crash(design), design, store, folder)
                    advance(note=subject.name)
        yield store


def _check(design: Design, folder: Path | None) -> None:
    if not isinstance(design.protocol, Protocol):
        raise InputError(f"the protocol is an object such as KFold(5), not {design.protocol!r}")
    if not isinstance(design.seed, Integral):
        raise InputError(f"a study's seed is a whole number, not {design.seed!r}")
    for name, estimator in design.learners.items():
        design.protocol.check(name, estimator)
        if isinstance(estimator, MLP):
            hidden_sizes(estimator)
    if min(design.sampling.models, design.sampling.non_models) < design.protocol.least:
        raise InputError(f"the protocol needs at least {design.protocol.least} models and as many non-models")
    if getattr(design.protocol, "iid", False) and design.sampling.negatives != "uniform":
        raise InputError("independent draws have uniform negatives only")
    if design.save_datasets not in (None, *FORMATS):
        raise InputError(f"datasets are saved as csv or npz, not {design.save_datasets!r}")
    if design.save_datasets and folder is None:
        raise InputError("saving datasets needs an output folder")


def _jobs(
    subjects: Subjects, design: Design, store: Store, advance: Callable[..., None]
) -> Iterator[execution.Job]:
    """The unfinished subjects. Files are read here, in the driver, since the workers may have no disk."""
    for subject in subjects.make():
        if (number := store.claim(subject.name, subject.family, subject.digest())) is not None:
            try:
                source = subject.load()
            except (TollensError, MemoryError) as error:
                status = Status.UNREADABLE if isinstance(error, InputError) else Status.TOO_LARGE
                store.record(number, unscored(design, Unscored(status, str(error) or "out of memory")), 0)
            else:
                yield (number, subject), partial(evaluate, design, source, derive(design.seed, subject.stem))
                continue
        advance()


def _dispatch(jobs: Iterator[execution.Job], design: Design, resources: Resources) -> execution.Finished:
    """Start no more processes than there are jobs, and none for one."""
    if resources.executor is not None:
        yield from execution.run_on(resources.executor, jobs, resources.workers)
        return
    first = list(islice(jobs, 2))
    workers = 1 if len(first) < 2 else resources.workers or execution.cores()  # which takes an import
    first += islice(jobs, max(workers - 2, 0))
    jobs, workers = chain(iter(first), jobs), min(workers, len(first))
    del first
    if workers > 1:
        _compile_kernels(design)
    yield from execution.run_locally(jobs, workers) if workers > 1 else execution.run_here(jobs)


def _compile_kernels(design: Design) -> None:
    """A first run compiles once, here, and the workers find the kernels on disk."""
    used = {type(estimator).__name__ for estimator in design.learners.values()}
    ours = {
        name: small for name, small in [("MLP", MLP(1, max_iter=1)), ("Valiant", Valiant())] if name in used
    }
    evaluate(Design(ours, HoldOut(), Sampling(200, 200), 0), Cnf([[1, 2, 3], [-1, 4], [-2, -4]], 30), 0)


def _crash(design: Design) -> Outcome:
    return Outcome(unscored(design, Unscored(Status.CRASHED, "its worker died, perhaps for lack of memory")))


def _keep(
    number: int, subject: Subject, outcome: Outcome, design: Design, store: Store, folder: Path | None
) -> None:
    """The dataset goes first, so that a finished formula always has its file."""
    if outcome.dataset is not None and folder is not None:
        family, name = file_name(subject.family), file_name(subject.name)
        save_dataset(outcome.dataset, folder / "datasets" / family / f"{name}.{design.save_datasets}")
    store.record(number, outcome.rows, outcome.seconds)
