"""Valiant's algorithm for 3-CNF on 100 variables: fit on 750 rows, then predict 250.

    python -m benchmarks.valiant

No library has it, so there is no peer.
"""

import statistics
from functools import partial

from benchmarks.harness import duration, median_seconds, print_table
from tollens.boolean import random_cnf
from tollens.learners import Valiant
from tollens.studies import Sampling
from tollens.studies.paper.table3 import CLAUSES


def fit_and_predict(dataset):
    return Valiant().fit(dataset.rows[250:], dataset.labels[250:]).predict(dataset.rows[:250])


def measure(clauses):
    datasets = [Sampling().dataset(random_cnf(100, clauses, seed=seed)) for seed in range(5)]
    times = median_seconds(*(partial(fit_and_predict, dataset) for dataset in datasets), budget=0.06)
    return clauses, duration(statistics.median(times)), duration(max(times))


if __name__ == "__main__":
    print_table(["Clauses", "Median of 5 formulas", "Slowest"], map(measure, CLAUSES))
