"""Tests of why some rows of Table 1 differ from the paper's. It times nothing.

python -m benchmarks.paper_differences
"""

from itertools import islice

import numpy as np
from pysat.solvers import Glucose3

from benchmarks.harness import data_folder, print_table
from tollens.boolean import Cnf, non_models, random_clique_cnf
from tollens.studies import Dataset, Sampling, study


def morphed(family, number):
    return data_folder() / f"cnf/satlib/sw100-8-{family}-c5/sw100-{number}.cnf.gz"


def listed(number):
    """The first 500 models that a solver lists, which differ little from each other."""
    formula = Cnf.read(morphed("lp0", number))
    with Glucose3(bootstrap_with=formula.clauses) as solver:
        models = np.array(list(islice(solver.enum_models(), 500))) > 0
    return Dataset(np.vstack([models, non_models(formula, 500, seed=number)]), np.arange(1000) < 500)


def experiments():
    yield "lp0, models as Glucose lists them", study([listed(number) for number in range(1, 11)])
    for models in (50, 200, 300):
        yield (
            f"lp5, {models} models",
            study([morphed("lp5", n) for n in range(1, 11)], sampling=Sampling(models)),
        )
    cliques = {f"c{seed}": random_clique_cnf(50, seed=seed) for seed in range(40)}
    for models in (316, 500):  # 500 draws with replacement from 500 models leave about 316 distinct ones
        yield f"clique50, {models} models", study(cliques, sampling=Sampling(models))


if __name__ == "__main__":
    rows = (
        (name, f"{100 * r.accuracy.mean():.2f}", f"{r.perfect.sum()} of {len(r)}")
        for name, r in experiments()
    )
    print_table(["Dataset", "Mean accuracy %", "Perfect"], rows)
