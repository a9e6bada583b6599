"""The families of formulas that the counting and sampling benchmarks share, and how a peer is run."""

import argparse
import re
import statistics
import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import partial
from itertools import islice

from benchmarks.harness import data_folder, duration, print_table
from benchmarks.matrix.measuring import forked, timed
from tollens.boolean import Cnf, random_clique_cnf, random_cnf
from tollens.core.errors import LimitError

TABLE_4 = [
    "s1238a_3_2", "s1196a_3_2", "s832a_15_7", "blasted_case_1_b12_2", "blasted_squaring16",
    "blasted_squaring7", "LoginService2", "sort", "20", "enqueueSeqSK", "karatsuba",
]  # fmt: skip


def _files(*patterns: str) -> Iterator[Cnf]:
    for pattern in patterns:
        paths = (data_folder() / "cnf").glob(pattern)
        yield from map(
            Cnf.read, sorted(paths, key=lambda path: list(map(int, re.findall(r"\d+", path.name))))
        )


def _generated(make: Callable[..., Cnf], *arguments: int) -> Iterator[Cnf]:
    return (make(*arguments, seed=seed) for seed in range(50))


FAMILIES: dict[str, Callable[[], Iterator[Cnf]]] = {
    **{f"flat{n}": partial(_files, f"satlib/flat{n}-*/*") for n in (30, 50, 75, 100, 125, 150, 175, 200)},
    "uf100": partial(_files, "satlib/uf100-430/*"),
    **{f"random{m}": partial(_generated, random_cnf, 100, m) for m in (350, 400, 430, 480)},
    **{f"clique{n}": partial(_generated, random_clique_cnf, n) for n in (50, 100, 150)},
    **{f"sw-{r}": partial(_files, f"satlib/sw100-8-{r}-c5/*") for r in (*(f"lp{k}" for k in range(9)), "p0")},
    **{f"table4-{name}": partial(_files, f"unigen/{name}.*") for name in TABLE_4},
    "iscas": partial(_files, "unigen/s[0-9]*"),
    "blasted": partial(_files, "unigen/blasted*"),
    "features": partial(_files, "feature_models/*"),
}


def parser(description: str, families: str, formulas: int) -> argparse.ArgumentParser:
    """The options that choose formulas."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument(
        "--families", default=families, help=f"comma-separated globs of: {' '.join(FAMILIES)}"
    )
    options.add_argument("--formulas", type=int, default=formulas, help="the first so many of each family")
    options.add_argument("--limit", type=float, default=600, help="our time limit for a formula, in seconds")
    return options


def chosen(options: argparse.Namespace) -> Iterator[tuple[str, list[Cnf]]]:
    """The name and formulas of each family asked for."""
    for name, family in FAMILIES.items():
        if any(fnmatch(name, pattern) for pattern in options.families.split(",")):
            yield name, list(islice(family(), options.formulas))


def compare(
    options: argparse.Namespace, peer_name: str, ours: Callable, peer: Callable, check: Callable
) -> None:
    """Print geometric means for each family and for all. A peer's time-out makes a ratio a lower bound."""

    def row(name: str, results: list[tuple[float, float, bool]], failed: int) -> list[object]:
        if not results:
            return [name, f"0 of {failed}", "", "", "", ""]
        our_times, peer_times, stopped = zip(*results, strict=True)
        mine, theirs = statistics.geometric_mean(our_times), statistics.geometric_mean(peer_times)
        over = "> " if any(stopped) else ""
        done = f"{len(results)} of {len(results) + failed}"
        return [
            name,
            done,
            duration(mine),
            over + duration(theirs),
            sum(stopped),
            f"{over}{theirs / mine:,.1f}x",
        ]

    def rows() -> Iterator[list[object]]:
        everything, asked = [], 0
        for name, formulas in chosen(options):
            results = []
            for formula in formulas:
                try:
                    seconds, answer = _our_time(partial(ours, formula, options.limit))
                except LimitError:
                    continue
                theirs = _peer_time(peer, formula, options.peer_limit)
                check(formula, answer, theirs and theirs[1])
                results.append((seconds, theirs[0] if theirs else options.peer_limit, not theirs))
            everything, asked = everything + results, asked + len(formulas)
            yield row(name, results, len(formulas) - len(results))
        yield row("all", everything, asked - len(everything))

    print_table(["Family", "Done", "Tollens", peer_name, "Peer time-outs", "Ratio"], rows())


def _our_time(work: Callable[[], object]) -> tuple[float, object]:
    """The median of up to five calls. A quick first call only loads the kernels, and is left out."""
    times: list[float] = []
    while len(times) < 6 and sum(times) < 3:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times), answer


def _peer_time(peer: Callable, formula: Cnf, limit: float) -> tuple[float, object] | None:
    """The peer's time and answer, or None past the limit. Its clock starts once it has lists of clauses."""
    clauses, shown = formula.clauses, formula.shown.tolist()
    return forked(partial(timed, partial(peer, clauses, shown)), limit)
