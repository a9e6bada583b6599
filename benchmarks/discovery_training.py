"""What training on near misses and counterexamples reaches on SATLIB's files, and what can be extracted."""

import argparse
import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import data_folder, print_table
from tollens import Cnf, audit, extract, refine
from tollens.boolean.limits import Limits
from tollens.discovery.exact import compare
from tollens.discovery.proofs import shortened
from tollens.learners import MLP, Valiant
from tollens.learners.clauses import consistent_clauses
from tollens.studies.subjects import files_in


def formulas(family: str, most: int) -> Iterator[Cnf]:
    """The family's first files, in the order of their numbers."""
    return map(Cnf.read, files_in(data_folder() / "cnf" / "satlib" / family)[:most])


def note(formula: Cnf, *figures: object) -> None:
    print(str(formula.source).rpartition("/")[2], *figures, file=sys.stderr, flush=True)


def trained(family: str, most: int, counterexamples: str) -> list[object]:
    shares = []
    for formula in formulas(family, most):
        found = refine(MLP((200, 100)), formula, counterexamples=counterexamples, show_progress=False)
        clauses = audit(found.model, formula, samples=100, per_clause=4, seed=1, show_progress=False).clauses
        enforced = np.mean([test.status == "enforced" for test in clauses if test.tried])
        shares.append([found.recall.value, found.near_miss_rejected.value, enforced, len(found.held_out)])
        note(formula, *np.round(shares[-1], 3))
    recall, rejected, enforced, held_out = np.array(shares).T
    figures = [
        recall.mean(),
        np.average(recall, weights=held_out),
        recall.min(),
        rejected.mean(),
        enforced.mean(),
    ]
    return [family, counterexamples, len(shares), *(f"{100 * figure:.1f}" for figure in figures)]


def valiant(family: str, most: int) -> list[object]:
    found = [refine(Valiant(3), formula) for formula in formulas(family, most)]
    return [family, len(found), sum(bool(f.equivalent) for f in found), max(len(f.rows) for f in found)]


def extracted(family: str, most: int) -> list[list[object]]:
    """The extractor gets the network and training models. The formula comes in afterwards, for the proof."""
    results: dict[str, list] = {}
    for formula in formulas(family, most):
        found = refine(MLP((200, 100)), formula, held_out=0, rounds=10, show_progress=False)
        models = np.random.default_rng(0).permutation(found.rows[formula.satisfied_by(found.rows)])
        ways = {
            "all training models, and the network": extract(found.model, examples=models).formula,
            "100 of them, and the network": extract(found.model, examples=models[:100]).formula,
            "100 of them, and no network": shortened(consistent_clauses(models[:100], 3), Limits()),
        }
        for way, clauses in ways.items():
            exact = compare(clauses, formula, Limits())
            row = [exact.equivalent, len(clauses), float(exact.precision), float(exact.recall)]
            results.setdefault(way, []).append(row)
            note(formula, way, *row)
    rows = []
    for way, figures in results.items():
        proved, sizes, precision, recall = np.array(figures).T
        shares = (f"{100 * np.median(share):.1f}" for share in (precision, recall))
        rows.append([family, way, len(figures), int(proved.sum()), f"{np.median(sizes):.0f}", *shares])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["near", "all", "valiant", "extract"])
    parser.add_argument("families", nargs="+", help="folders under cnf/satlib, such as flat30-60")
    parser.add_argument("-n", type=int, default=50, help="formulas of each family")
    options = parser.parse_args()
    if options.experiment == "valiant":
        header = ["Family", "Formulas", "Proved equivalent", "Most examples"]
        rows = (valiant(family, options.n) for family in options.families)
    elif options.experiment == "extract":
        header = ["Family", "From", "Formulas", "Proved", "Median clauses", "Precision %", "Recall %"]
        rows = (row for family in options.families for row in extracted(family, options.n))
    else:
        header = ["Family", "Counterexamples", "Formulas", "Recall %", "Pooled %", "Lowest %"]
        header += ["Near misses rejected %", "Clauses enforced %"]
        rows = (trained(family, options.n, options.experiment) for family in options.families)
    print_table(header, rows)


if __name__ == "__main__":
    main()
