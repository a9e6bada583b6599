"""The paper's three guesses at why small formulas are hard: few models, coverage, and the factor graph.

Each cell is the paper's network under 5-fold cross-validation, with 500 uniform non-models, on fresh random
3-CNF. The error is one minus the balanced accuracy, with a 95% interval over the formulas.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.harness import print_table
from tollens import Cnf, count, study
from tollens.report import Plot, Series, draw, save
from tollens.studies import Sampling

RATIO = 4.0
Rng = np.random.Generator


def random_formula(variables: int, rng: Rng, *, window: int | None = None, skew: float = 0) -> Cnf:
    """Each clause's variables lie within a `window` of a ring, or are drawn with weights `rank ** -skew`."""
    weights = np.arange(1.0, (window or variables) + 1) ** -skew
    clauses = int(RATIO * variables)
    chosen = np.argsort(rng.exponential(size=(clauses, len(weights))) / weights, axis=1)[:, :3]
    if window:
        chosen = (chosen + rng.integers(variables, size=(clauses, 1))) % variables
    return Cnf((chosen + 1) * rng.choice([-1, 1], chosen.shape), variables)


def with_models(make: Callable[[Rng], Cnf], rng: Rng, least: int, most: float = np.inf) -> Cnf:
    while not least <= count(formula := make(rng)) <= most:
        pass
    return formula


def side_by_side(rng: Rng) -> Cnf:
    """Three formulas of 20 variables: a large formula with exactly a small one's degrees and clustering."""
    parts = [np.array(with_models(partial(random_formula, 20), rng, 50).clauses) for _ in range(3)]
    return Cnf(np.concatenate([part + 20 * place * np.sign(part) for place, part in enumerate(parts)]), 60)


def graph_measures(formula: Cnf) -> list[float]:
    """The spread of the variables' degrees, and how often two clauses that share a variable share another."""
    incidence = np.zeros((len(formula), formula.variables))
    incidence[np.arange(len(formula))[:, None], np.abs(formula.clauses) - 1] = 1
    shared = (incidence @ incidence.T)[np.triu_indices(len(formula), 1)]
    return [incidence.sum(axis=0).std(), (shared > 1).sum() / (shared > 0).sum()]


def error(formulas: list[Cnf], positives: list[int]) -> tuple[float, float]:
    """The mean error in %, and half the width of its interval."""
    frames = (
        study(f, sampling=Sampling(n), show_progress=False) for f, n in zip(formulas, positives, strict=True)
    )
    errors = 100 - 100 * np.array([frame["balanced_accuracy"].item() for frame in frames])
    return errors.mean(), 1.96 * errors.std(ddof=1) / len(errors) ** 0.5


def series(label: str, xs: list, cells: list[tuple[float, float]]) -> Series:
    means, margins = np.array(cells).T
    return Series(label, xs, means, (means - margins).clip(0), means + margins)


def text(cell: tuple[float, float]) -> str:
    return "{:.2f} ± {:.2f}".format(*cell)


def few_models(size: int, rng: Rng) -> Plot:
    sizes, positives = [15, 20, 30, 50, 80], [10, 50]
    groups = [[with_models(partial(random_formula, n), rng, 50) for _ in range(size)] for n in sizes]
    lines = {f"{p} models": [error(group, [p] * size) for group in groups] for p in positives}
    print_table(
        ["Variables", *map(str, sizes)], ([label, *map(text, cells)] for label, cells in lines.items())
    )
    drawn = [series(label, sizes, cells) for label, cells in lines.items()]
    return Plot("A fixed number of models", drawn, x_label="variables", y_label="error %")


def coverage(size: int, rng: Rng) -> Plot:
    shares, lines = [5, 10, 25, 50, 100], {}
    for n in (20, 30, 50):
        group = [with_models(partial(random_formula, n), rng, 150, 400) for _ in range(size)]
        lines[f"{n} variables"] = [error(group, [count(f) * share // 100 for f in group]) for share in shares]
    header = ["Models sampled", *(f"{share}%" for share in shares)]
    print_table(header, ([label, *map(text, cells)] for label, cells in lines.items()))
    drawn = [series(label, shares, cells) for label, cells in lines.items()]
    return Plot("A share of the models", drawn, x_label="% of models sampled", y_label="error %")


def factor_graph(size: int, rng: Rng) -> None:
    makers = {
        "20 variables": partial(random_formula, 20),
        "20, skewed degrees": partial(random_formula, 20, skew=0.6),
        "20, local clauses": partial(random_formula, 20, window=8),
        "60 variables": partial(random_formula, 60),
        "60, skewed degrees": partial(random_formula, 60, skew=0.5),
        "60, local clauses": partial(random_formula, 60, window=16),
        "60, as three of 20": side_by_side,
    }

    def row(label: str) -> list[str]:
        group = [with_models(makers[label], rng, 50) for _ in range(size)]
        spread, clustering = np.mean([graph_measures(formula) for formula in group], axis=0)
        return [label, f"{spread:.1f}", f"{clustering:.3f}", text(error(group, [50] * size))]

    print_table(["Formulas", "Spread of degrees", "Clustering", "Error % with 50 models"], map(row, makers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=15, help="formulas in each cell")
    parser.add_argument("--plot", metavar="FILE.png")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    plots = [few_models(options.n, rng), coverage(options.n, rng)]
    if options.plot:
        save(draw(*plots), options.plot)
    factor_graph(options.n, rng)


if __name__ == "__main__":
    main()
