"""A sample of the `phase` grid, against the authors' procedure and against scikit-learn doing our work.

    python -m benchmarks.phase [--formulas 10] [--seed 0]

The sample takes the ten sizes in turn, and the eleven levels in turn. Everything runs on one thread.

The authors' procedure: Glucose lists the models if there are fewer than 40, and otherwise UniGen draws 500;
then scikit-learn trains every fold of each width until one is perfect, for both activations. It is spared the
formulas with fewer models than folds, gets float32, and gets its non-models from us for free.

For equal work, `study` runs our search with scikit-learn's MLP on the same datasets, folds and seeds.
"""

import argparse
import time
import warnings
from itertools import islice

import numpy as np
import pyunigen
from pysat.solvers import Glucose3
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from benchmarks.harness import duration, print_table
from tollens.boolean import non_models, random_cnf
from tollens.learners import MLP
from tollens.studies import NeuronSearch, Sampling, reproduce, study
from tollens.studies.paper.phase import ACTIVATIONS, CELLS, LEVELS, SIZES

FULL_STUDY = 110_000


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def authors_models(formula):
    with Glucose3(bootstrap_with=formula.clauses) as solver:
        models = list(islice(solver.enum_models(), 40))
    if len(models) == 40:
        sampler = pyunigen.Sampler(seed=1)
        for clause in formula:
            sampler.add_clause(clause)
        models = sampler.sample(num=500, sampling_set=list(range(1, formula.variables + 1)))[2]
    rows = np.zeros((len(models), formula.variables), bool)
    for row, model in zip(rows, models, strict=True):
        row[[literal - 1 for literal in model if literal > 0]] = True
    return np.unique(rows, axis=0)


def authors_search(models, others):
    """How many of the activations learn the formula."""
    order = np.random.default_rng(0).permutation(len(models) + len(others))
    rows, labels = np.concatenate([models, others], dtype=np.float32)[order], order < len(models)

    def perfect(width, activation):
        return cross_val_score(MLPClassifier((width,), activation, random_state=0), rows, labels).min() == 1

    widths = NeuronSearch().widths if len(models) >= 5 else ()
    return sum(any(perfect(width, activation) for width in widths) for activation in ACTIVATIONS)


def search(subjects, kind=MLP):
    learners = {activation: kind(activation=activation) for activation in ACTIVATIONS}
    return study(subjects, learners, protocol=NeuronSearch(), workers=1, show_progress=False)


def end_to_end(formulas):
    results, ours = timed(search, formulas)
    models, sampling = timed(lambda: [authors_models(formula) for formula in formulas])
    others = [non_models(formula, 500, seed=0) for formula in formulas]
    learned, training = timed(lambda: sum(map(authors_search, models, others)))
    theirs = sampling + training
    peer = f"{duration(theirs)} ({duration(sampling)} sampling)"
    return (
        "End to end",
        duration(ours),
        peer,
        f"{theirs / ours:.0f}x",
        f"{results.perfect.sum()} and {learned} learned",
    )


def equal_work(formulas):
    datasets = [Sampling().dataset(formula) for formula in formulas]
    (our_results, ours), (results, theirs) = timed(search, datasets), timed(search, datasets, MLPClassifier)
    same = (our_results.neurons.fillna(0) == results.neurons.fillna(0)).sum()
    agreement = f"{same} of {len(results)} widths equal"
    return "Neuron search, equal work", duration(ours), duration(theirs), f"{theirs / ours:.0f}x", agreement


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--formulas", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    formulas = [
        random_cnf(
            SIZES[i % len(SIZES)], offset=LEVELS[4 * i % len(LEVELS)] / 10, seed=1000 * arguments.seed + i
        )
        for i in range(arguments.formulas)
    ]
    search([random_cnf(30, 100, seed=0)])  # loads the kernels
    with threadpool_limits(1):
        rows = (compare(formulas) for compare in (end_to_end, equal_work))
        print_table([f"{len(formulas)} formulas", "Tollens", "Peer", "Ratio", "Results"], rows)
    _, seconds = timed(
        lambda: reproduce("phase", formulas=1, seed=arguments.seed, workers=1, show_progress=False)
    )
    hours = seconds / len(CELLS) * FULL_STUDY / 3600
    print(f"\nOne formula from each of the {len(CELLS)} cells, generation included: {duration(seconds)}.")
    print(f"The full study projects to {hours:.2f} hours on one core, and {hours / 2:.2f} on two.")


if __name__ == "__main__":
    main()
