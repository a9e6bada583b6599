"""Which variables does a network rely on? Permutation importance and SHAP, beside the formula's occurrences.

The network is trained the paper's way, on models and uniform non-models. It leans on the variables that are
most lopsided among the models, however often the clauses name them. SHAP needs `pip install shap`.
"""

import numpy as np
from common import options, panels
from scipy.stats import spearmanr

import tollens as tl
from tollens.boolean import random_cnf
from tollens.learners import MLP
from tollens.studies import Sampling


def shap_values(network, rows, explained):
    """Each variable's mean absolute SHAP value, in logits."""
    import shap

    background = shap.maskers.Independent(rows[:20].astype(float))
    explainer = shap.PermutationExplainer(network.decision_function, background, seed=0)
    return np.abs(explainer(rows[-explained:].astype(float), silent=True).values).mean(axis=0)


def main(quick=False, plot=None):
    formula = random_cnf(20, 60, seed=0) if quick else random_cnf(50, 190, seed=0)
    data = Sampling().dataset(formula)
    network = MLP((200, 100), random_state=0).fit(data.rows, data.labels)
    reliance = tl.audit(network, formula, trained_on=data.rows).reliance
    measures = {
        "permutation importance": [variable.importance.value for variable in reliance],
        "mean |SHAP|": shap_values(network, data.rows, 5 if quick else 40),
    }
    causes = {
        "occurrences in the formula": [variable.occurrences for variable in reliance],
        "lopsidedness among models": np.abs(2 * data.rows[data.labels].mean(axis=0) - 1),
    }
    pairs = [(measure, cause) for measure in measures for cause in causes]
    results = {pair: spearmanr(measures[pair[0]], causes[pair[1]]).statistic for pair in pairs}
    for (measure, cause), correlation in results.items():
        print(f"{measure} against {cause}: rank correlation {correlation:.2f}")
    if plot:
        figure, grid = panels(2, 2, (7, 5), sharex="col", sharey="row")
        for axes, (measure, cause) in zip(grid.flat, pairs, strict=True):
            axes.scatter(causes[cause], measures[measure], s=14)
            axes.set(xlabel=cause, ylabel=measure)
            axes.label_outer()
        figure.savefig(plot)
    return results


if __name__ == "__main__":
    main(**options(__doc__))
