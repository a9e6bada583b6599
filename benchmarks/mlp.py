"""Five folds of the 200-100 MLP, against scikit-learn; or the time and memory of one very wide fit.

    python -m benchmarks.mlp [--wide INPUTS]

Both go through scikit-learn's `cross_val_score` with one thread, the same folds and the same seed.
scikit-learn gets float32, its fastest type; the paper's integers would make it train in float64.
"""

import argparse
import resource
import time
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from benchmarks.harness import data_folder, duration, median_seconds, print_table
from tollens.boolean import Cnf, random_cnf
from tollens.learners import MLP
from tollens.studies import Sampling

LAYERS = (200, 100)
FILES = ("satlib/flat30-60/flat30-1", "satlib/flat50-115/flat50-1", "unigen/s1238a_3_2")


def compare(name, rows, labels):
    accuracies = {}

    def folds(kind, inputs):
        accuracies[kind] = cross_val_score(kind(LAYERS, random_state=0), inputs, labels).mean()

    floats = rows.astype(np.float32)
    ours, theirs = median_seconds(lambda: folds(MLP, rows), lambda: folds(MLPClassifier, floats))
    scores = (f"{100 * accuracies[kind]:.1f}%" for kind in (MLP, MLPClassifier))
    return name, rows.shape[1], duration(ours), duration(theirs), f"{theirs / ours:.1f}x", *scores


def cases():
    formulas = {name.split("/")[-1]: next((data_folder() / "cnf").glob(f"{name}.cnf*")) for name in FILES}
    for name, formula in {"random 3-CNF": random_cnf(50, 190, seed=0), **formulas}.items():
        dataset = Sampling().dataset(formula if isinstance(formula, Cnf) else Cnf.read(formula))
        yield name, dataset.rows, dataset.labels
    reals = np.random.default_rng(0).normal(size=(1000, 100)).astype(np.float32)
    yield "real-valued inputs", reals, reals[:, 0] + reals[:, 1] > 0


def wide(inputs):
    """Positives share half of their values, as the models of a program sketch do."""
    rows = np.random.default_rng(0).integers(2, size=(1000, inputs), dtype=bool)
    labels = np.arange(1000) % 2 == 0
    rows[labels, ::2] = rows[0, ::2]
    start = time.perf_counter()
    model = MLP(LAYERS, random_state=0).fit(rows[:800], labels[:800])
    accuracy, seconds = model.score(rows[800:], labels[800:]), time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    row = (f"{inputs:,}", model.n_iter_, duration(seconds), f"{peak:.2f} GB", f"{100 * accuracy:.1f}%")
    print_table(["Inputs", "Epochs", "One fold", "Peak memory", "Accuracy"], [row])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--wide", type=int, metavar="INPUTS", help="486193 is the widest in the paper")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    if arguments.wide:
        wide(arguments.wide)
        return
    header = ["Dataset", "Inputs", "Tollens", "scikit-learn", "Ratio", "Our accuracy", "Its accuracy"]
    with threadpool_limits(1):
        print_table(header, (compare(*case) for case in cases()))


if __name__ == "__main__":
    main()
