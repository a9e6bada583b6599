"""When should the rules come in: after the labels, from the first step, or little by little?

Each schedule takes as many steps, from the same start, on the tasks of two other examples.
"""

import collective
import manifold
import numpy as np
import torch
from common import mlp, options, panels
from scipy import stats
from torch import nn

import tollens as tl


def schedules(weight, regularisation, epochs=300):
    def stage(epochs, constraints):
        return tl.Stage(epochs, constraints=constraints, regularisation=regularisation)

    return {
        "No rules": [stage(epochs, 0)],
        "Stages": [stage(epochs // 3, 0), stage(epochs - epochs // 3, weight)],
        "From the first step": [stage(epochs, weight)],
        "Ramp": [stage(epochs, tl.Ramp(0, weight))],
    }


def circles(seed, stages):
    return manifold.accuracy(manifold.fit(seed, stages))


def regions(seed, stages):
    torch.manual_seed(seed)
    network = mlp(2, 32, 3, activation=nn.Tanh)
    tl.train(collective.make_theory(network, *collective.few_labels()), stages, learning_rate=0.03, seed=seed)
    points, truths = collective.strip(1000)
    return (network(points).sigmoid().round() == truths).all(1).float().mean().item()


TASKS = {"Two circles": (circles, schedules(100, 3e-4)), "Three regions": (regions, schedules(5, 1e-3))}


def main(quick=False, plot=None, seeds=10):
    seeds, results = 2 if quick else seeds, {}
    for task, (run, choices) in TASKS.items():
        results[task] = {
            name: [run(seed, stages) for seed in range(seeds)] for name, stages in choices.items()
        }
        print(f"{task}: test accuracy, and its difference from Stages seed by seed (95% interval)")
        for name, scores in results[task].items():
            gaps = np.subtract(scores, results[task]["Stages"])
            margin = stats.t.ppf(0.975, seeds - 1) * stats.sem(gaps)
            print(f"  {name:20} {np.mean(scores):6.1%}  {gaps.mean():+6.1%} ± {margin:.1%}")
    if plot:
        figure, row = panels(1, len(TASKS), (9, 2.8), sharey=True)
        for axes, (task, scores) in zip(row, results.items(), strict=True):
            for place, values in enumerate(scores.values()):
                axes.scatter(values, place + np.linspace(-0.2, 0.2, seeds), s=16)
                axes.vlines(np.mean(values), place - 0.35, place + 0.35, color="k")
            axes.set_yticks(range(len(scores)), scores)
            axes.set(title=task, xlabel="test accuracy of each seed, and the mean", ylim=(3.5, -0.5))
        figure.savefig(plot)
    return results


if __name__ == "__main__":
    main(**options(__doc__, seeds=10))
