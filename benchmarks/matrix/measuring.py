"""The time and peak memory of one piece of work, in a forked process that can be stopped. Linux only."""

import ctypes
import multiprocessing
import os
import pickle
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.matrix.cases import Program, Work

# A process inherits its parent's peak memory, so a tiny one starts the program and reports on it.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - start
print("\\n", seconds, usage.ru_maxrss * 1024, os.waitstatus_to_exitcode(status), file=sys.stderr)
"""


class Measure(NamedTuple):
    seconds: float
    memory: int
    result: Any


def forked(work: Callable[[], Any], limit: float | None = None) -> Any:
    """What `work` returns, or None past the limit. What it prints is dropped, and its children are ended."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def job() -> None:
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sender.send_bytes(pickle.dumps(work()))  # `send` would pass a tensor by a handle that dies with us

    child = context.Process(target=job)
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(limit) else None
    finally:
        os.killpg(child.pid, signal.SIGKILL)
        child.join()


def measure(work: Work, budget: float, limit: float | None = None) -> Measure | None:
    """The median time of the runs that fit in `budget` seconds, and the first run's memory and result.

    A call's memory is what it adds to its inputs; a program's is that of its largest process.
    """

    def runs() -> Measure:
        first = _program(work) if isinstance(work, Program) else _call(work)
        times, least = [first.seconds], 3 if first.seconds < 2 * budget else 1
        while len(times) < least or sum(times) < budget:
            times.append(_program(work).seconds if isinstance(work, Program) else timed(work)[0])
        return first._replace(seconds=statistics.median(times))

    return forked(runs, limit)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def _call(work: Callable[[], Any]) -> Measure:
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _status("VmRSS") - _status("RssFile")
    seconds, result = timed(work)
    return Measure(seconds, max(0, _status("VmHWM") - _status("RssFile") - before), result)


def _status(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def _program(program: Program) -> Measure:
    if program.clears:
        shutil.rmtree(program.clears, ignore_errors=True)
    done = subprocess.run(
        [sys.executable, "-Sc", LAUNCHER, *program.arguments], capture_output=True, text=True
    )
    seconds, memory, exit_code = done.stderr.split()[-3:]
    if int(exit_code) != program.exit_code:
        raise RuntimeError(f"{program.arguments} ended with {exit_code}:\n{done.stderr}")
    return Measure(float(seconds), int(memory), done.stdout)
