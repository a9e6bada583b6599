"""Whether our MLP and scikit-learn's reach the same accuracies, formula by formula. It times nothing.

    python -m benchmarks.mlp_agreement [--formulas 200]

Each random 3-CNF, of 20 to 100 variables, gets the paper's protocol: five folds of the 200-100 MLP.
scikit-learn trains in float64, as it did in the paper. Ours runs with the same seeds, and then with another
seed, which shows how much noise a seed alone makes.
"""

import argparse
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.harness import print_table
from tollens.boolean import count, random_cnf
from tollens.learners import MLP
from tollens.studies import study

LAYERS = (200, 100)


def formulas(wanted):
    seed = 0
    while wanted:
        formula = random_cnf(20 + 10 * (wanted % 9), offset=(wanted % 11 - 5) / 10, seed=(seed := seed + 1))
        if count(formula) >= 5:
            wanted -= 1
            yield formula


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--formulas", type=int, default=200)
    warnings.simplefilter("ignore", ConvergenceWarning)
    learners = {
        "scikit-learn": make_pipeline(FunctionTransformer(np.float64), MLPClassifier(LAYERS)),
        "Tollens, same seeds": MLP(LAYERS),
        "Tollens, another seed": MLP(LAYERS, random_state=1),
    }
    results = study(formulas(parser.parse_args().formulas), learners, workers=1)
    accuracy = 100 * results.pivot(index="formula", columns="learner", values="accuracy")

    def row(name):
        gap = accuracy[name] - accuracy["scikit-learn"]
        perfect, equal = int((accuracy[name] == 100).sum()), int((gap == 0).sum())
        difference = f"{gap.mean():+.4f} ± {1.96 * gap.sem():.4f}"
        return name, f"{accuracy[name].mean():.3f}", perfect, difference, f"{gap.abs().max():.2f}", equal

    header = ["Learner", "Mean accuracy %", "Perfect", "Difference, 95% interval", "Largest", "Equal"]
    print_table(header, map(row, learners))


if __name__ == "__main__":
    main()
