"""The paper's score beside the audit's, for the paper's network on each of its families."""

import argparse
from collections.abc import Iterable

import numpy as np
from sklearn.model_selection import cross_validate

from benchmarks.discovery_training import formulas
from benchmarks.harness import print_table
from tollens import Cnf, audit
from tollens.boolean import random_clique_cnf
from tollens.discovery import Audit
from tollens.learners import MLP
from tollens.report import Plot, Series, draw, save
from tollens.studies import Sampling
from tollens.studies.paper.table1 import FAMILIES

NAMES = ["uf20-91", "uf50-218", "uf100-430", *(family.name for family in FAMILIES)]
NO_GUARANTEE = ("sw100-8-lp0", "sw100-8-lp1", "sw100-8-lp2")  # no exact sampler ends in seconds
PLOTTED = ["uf50-218", "uf100-430", "flat30-60", "flat100-239", "sw100-8-lp5-c5", "clique50"]


def members(family: str, most: int) -> Iterable[Cnf]:
    if family.startswith("clique"):
        return (random_clique_cnf(int(family.removeprefix("clique")), seed=seed) for seed in range(most))
    return formulas(family, 1 if "-p0-" in family else most)


def examined(formula: Cnf, sampler: str) -> tuple[float, Audit] | None:
    """The 5-fold accuracy, and the audit of the first fold's network."""
    data = Sampling(sampler=sampler).dataset(formula)
    if data.positives < 5:
        return None
    network = MLP((200, 100), random_state=0)
    folds = cross_validate(network, data.rows, data.labels, return_estimator=True, return_indices=True)
    options = {"samples": 500, "per_clause": 4, "max_clauses": 50, "sampler": sampler, "seed": 1}
    seen = data.rows[folds["indices"]["train"][0]]
    return folds["test_score"].mean(), audit(folds["estimator"][0], formula, trained_on=seen, **options)


def figures(score: float, found: Audit) -> list[float]:
    enforced = np.mean([test.status == "enforced" for test in found.clauses if test.tried])
    return [score, found.recall.value, found.uniform_rejected.value, found.near_miss_rejected.value, enforced]


def curve(family: str, audits: list[Audit]) -> Series:
    shares = 100 * np.array([[share.value for share in found.rejection.values()] for found in audits])
    return Series(
        family, list(audits[0].rejection), shares.mean(axis=0), shares.min(axis=0), shares.max(axis=0)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=NAMES)
    parser.add_argument("-n", type=int, default=5, help="formulas of each family")
    parser.add_argument("--plot", metavar="FILE.png")
    options, curves = parser.parse_args(), []

    def row(family: str) -> list[object]:
        sampler = "heuristic" if family.startswith(NO_GUARANTEE) else "auto"
        results = list(filter(None, (examined(formula, sampler) for formula in members(family, options.n))))
        audits = [found for _, found in results]
        if family in PLOTTED:
            curves.append(curve(family, audits))
        means = np.nanmean([figures(*result) for result in results], axis=0)
        refuted = sum(found.verdict == "not equivalent" for found in audits)
        return [family, len(results), *(f"{100 * mean:.1f}" for mean in means), refuted]

    header = [
        "Family",
        "Formulas",
        "Paper's score %",
        "Recall %",
        "Uniform rejected %",
        "Near misses rejected %",
    ]
    print_table([*header, "Clauses enforced %", "Refuted"], map(row, options.families))
    if options.plot:
        axes = {"x_label": "flips from a model", "y_label": "% of non-models rejected", "y_limits": (0, 100)}
        save(draw(Plot("Networks trained the paper's way", curves, x_scale="log2", **axes)), options.plot)


if __name__ == "__main__":
    main()
