"""Run the matrix, and print a table in Markdown with a row for each case and size."""

import argparse
import contextlib
import importlib
import os
import pkgutil
import re
import sys
import tempfile
from fnmatch import fnmatch
from functools import partial

from benchmarks import matrix
from benchmarks.harness import duration, print_table
from benchmarks.matrix.cases import CASES, Case, Program
from benchmarks.matrix.measuring import Measure, forked, measure

HEADER = ["Work", "Size", "Time", "Memory", "Peer", "Its time", "Its memory", "Faster by"]


def load(modules: str = "*") -> list[Case]:
    """The cases of the modules whose names match."""
    for module in pkgutil.iter_modules(matrix.__path__):
        if module.name != "__main__" and fnmatch(module.name, modules):
            importlib.import_module(f"{matrix.__name__}.{module.name}")
    return CASES


def rows(case: Case, options: argparse.Namespace) -> list[list[str]]:
    """One row for each size. The smallest input is first run untimed, to load modules and kernels."""
    found, peer_goes_on = [], True
    for place, size in enumerate(case.sizes[: options.sizes]):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            job = case.make(size, options.seed)
            if place == 0:
                measure(job.ours, 0) if isinstance(job.ours, Program) else job.ours()
            ours, theirs = measure(job.ours, options.budget), None
            if job.peer and peer_goes_on and not options.no_peers:
                if place == 0 and callable(job.peer) and measure(job.peer, 0, limit=3):
                    job.peer()
                theirs = measure(job.peer, options.budget, case.peer_limit)
                peer_goes_on = theirs is not None
            if theirs and not job.agree(ours.result, theirs.result):
                raise AssertionError(f"{case.name}, {size} {case.unit}: {case.peer} gives another result")
            beside = _beside(case, ours, theirs) if job.peer and not options.no_peers else [""] * 4
            unit = re.sub(r"s\b", "", case.unit, count=1) if size == 1 else case.unit
            found.append([case.name, f"{size:,} {unit}", *_cells(ours), *beside])
    return found


def _cells(taken: Measure) -> list[str]:
    return [duration(taken.seconds), f"{taken.memory / 1e6:,.0f} MB"]


def _beside(case: Case, ours: Measure, theirs: Measure | None) -> list[str]:
    ratio = (theirs.seconds if theirs else case.peer_limit) / ours.seconds
    times = f"{ratio:.1f}x" if ratio < 10 else f"{float(f'{ratio:.2g}'):,.0f}x"
    if theirs is None:
        return [case.peer, f"> {case.peer_limit:g} s", "", f"> {times}"]
    return [case.peer, *_cells(theirs), times if ratio >= 2 else f"**{times}**"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", default=["*"], metavar="GLOB", help="only the cases of these names"
    )
    parser.add_argument("--module", default="*", help="only the cases of this module")
    parser.add_argument("--sizes", type=int, default=3, help="only the first so many sizes")
    parser.add_argument("--seed", type=int, default=0, help="another seed gives other inputs")
    parser.add_argument("--budget", type=float, default=0.5, help="seconds of repeats for each figure")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    failed = []

    def table(case: Case) -> list[list[str]]:
        try:
            return forked(partial(rows, case, options))
        except EOFError:  # its process has printed the cause
            failed.append(case.name)
            return []

    chosen = [
        case for case in load(options.module) if any(fnmatch(case.name, name) for name in options.names)
    ]
    print_table(HEADER, (row for case in chosen for row in table(case)))
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
