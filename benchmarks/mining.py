"""`mine` against mlxtend's FP-growth with `association_rules`, on the labels of real tables.

The job is `mine`'s: every implication, exclusion and at-least-one rule of up to k literals that holds without
exception. For that mlxtend needs each label's negation as an item too. It gets the smallest support that any
of our rules has, and is spared the test against chance and the removal of implied rules. Every rule of ours
must be among its rules. The rows marked "labels only" give it a smaller job, implications between labels,
while `mine` still does the whole one.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from benchmarks.harness import data_folder, duration, median_seconds, print_table
from tollens import Cnf, mine
from tollens.boolean.limits import Limits
from tollens.discovery.proofs import Prover

JOBS = [(2, True), (3, True), (2, False), (3, False)]  # k, and whether mlxtend gets negations
SLOW = {("cellcycle_FUN", 2, True), ("cellcycle_FUN", 3, True)}


def labels(name: str) -> pd.DataFrame:
    path = data_folder() / "tables" / name / "train.csv.gz"
    return pd.read_csv(path, usecols=lambda column: column.startswith("y_")).astype(bool)


def peer(frame: pd.DataFrame, k: int, support: int) -> pd.DataFrame:
    from mlxtend.frequent_patterns import association_rules, fpgrowth

    frequent = fpgrowth(frame, min_support=(support - 0.5) / len(frame), use_colnames=True, max_len=k)
    return association_rules(
        frequent, len(frame), min_threshold=1.0, return_metrics=["support", "confidence"]
    )


def race(name: str, k: int, negations: bool, budget: float) -> list[object]:
    frame = labels(name)
    mined, names = mine(frame, k=k), list(frame)
    items = pd.concat([frame, (~frame).add_prefix("not ")], axis=1) if negations else frame
    clauses = Cnf.from_rules(mined.to_rules(), names).clauses
    wanted = [c for c in clauses if negations or sum(literal > 0 for literal in c) == 1]
    support = min(rule.support for rule in mined)
    start = time.perf_counter()
    theirs = peer(items, k, support)
    slow = time.perf_counter() - start
    known = set(zip(theirs["antecedents"], theirs["consequents"], strict=True))
    for *rest, last in map(sorted, wanted):
        premise, conclusion = (
            frozenset("not " * (x < 0) + names[abs(x) - 1] for x in side)
            for side in ([-x for x in rest], [last])
        )
        assert (premise, conclusion) in known
    works = [lambda: mine(frame, k=k), *([lambda: peer(items, k, support)] if slow < budget else [])]
    ours, slow = [*median_seconds(*works, budget=budget), slow][:2]
    job = "all rules" if negations else "labels only"
    return [name, k, job, len(mined), len(theirs), duration(ours), duration(slow), f"{slow / ours:.1f}x"]


def edges(name: str) -> list[object]:
    """The hierarchy's edges: which pass the test, by SciPy, and which the mined rules imply."""
    frame = labels(name)
    mined, names = mine(frame), list(frame)
    prover = Prover(Cnf.from_rules(mined.to_rules(), names), len(names), Limits())
    hierarchy = Cnf.from_rules(Path(data_folder(), "tables", name, "labels.rules"), names).clauses
    child, parent = (frame.sum().to_numpy()[np.abs(side) - 1] for side in np.sort(hierarchy).T)
    passes = hypergeom.sf(child - 1, len(frame), parent, child) <= mined.thresholds[2]
    implied = np.array([prover.implies(edge) for edge in hierarchy])
    missed = ", ".join(
        f"{names[-min(edge) - 1]} ({n})"
        for edge, n, ok in zip(hierarchy, child, implied, strict=True)
        if not ok
    )
    return [name, len(mined), len(hierarchy), passes.sum(), (passes & implied).sum(), implied.sum(), missed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=["enron", "cellcycle_FUN"])
    parser.add_argument("--budget", type=float, default=1.0, help="seconds for each timing")
    parser.add_argument("--edges", action="store_true", help="check the hierarchy's edges; no timing")
    parser.add_argument("--all", action="store_true", help="also the jobs that take mlxtend minutes or more")
    options = parser.parse_args()
    if options.edges:
        header = [
            "Labels",
            "Rules",
            "Edges",
            "Pass",
            "Of those, implied",
            "Implied",
            "Not implied: child (rows)",
        ]
        print_table(header, map(edges, options.tables))
        return
    header = ["Labels", "k", "mlxtend's job", "Our rules", "mlxtend's", "Tollens", "mlxtend", "Ratio"]
    jobs = [
        (name, *job) for name in options.tables for job in JOBS if options.all or (name, *job) not in SLOW
    ]
    print_table(header, (race(*job, options.budget) for job in jobs))


if __name__ == "__main__":
    main()
