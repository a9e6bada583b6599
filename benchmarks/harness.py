"""What the benchmarks share: the data folder, timing, and tables in Markdown."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


def data_folder() -> Path:
    """The folder of third-party data sets."""
    if "TOLLENS_DATA" not in os.environ:
        sys.exit("Set TOLLENS_DATA to the folder of data sets: see docs/data.md.")
    return Path(os.environ["TOLLENS_DATA"])


def median_seconds(*works: Callable[[], object], budget: float = 1.0) -> list[float]:
    """The median time of each piece of work, after one warm-up call.

    They take turns in short bursts for about `budget` seconds each, so that a change in the machine's
    load falls on all alike.
    """
    times: list[list[float]] = [[] for _ in works]
    for work in works:
        work()
    for _ in range(3):
        for work, taken in zip(works, times, strict=True):
            end = time.perf_counter() + budget / 3
            while True:
                start = time.perf_counter()
                work()
                taken.append(time.perf_counter() - start)
                if time.perf_counter() > end:
                    break
    return [statistics.median(taken) for taken in times]


def awaited(work: Callable[[], object], device: str) -> Callable[[], object]:
    """The work, and then the wait for a GPU to finish it."""
    import torch

    return work if device == "cpu" else lambda: (work(), torch.accelerator.synchronize())


def duration(seconds: float) -> str:
    """A time to three figures, in a unit that suits it."""
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is measured."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
