"""Collective classification: correct a trained model's test outputs so that they fit the rules together.

`A` and `B` are overlapping boxes that cover a strip, and `C` is their overlap. Each is learned
from a few points of its own. The example is from LYRICS (Marra et al. 2019).
"""

import numpy as np
import torch
from common import mlp, options, panels
from torch import nn

import tollens as tl

RULES = """
forall x: A(x) and B(x) <-> C(x)
forall x: A(x) or B(x)
"""


def strip(count):
    """Random points, and for each whether it is in `A`, in `B` and in `C`."""
    points = (torch.rand(count, 2) - 0.5) * torch.tensor([6, 4])
    a, b = points[:, 0] < 1, points[:, 0] > -1
    return points, torch.stack([a, b, a & b], 1).float()


def few_labels(each=8):
    """300 points, with `each` of them labelled for each region, and NaN elsewhere."""
    points, truths = strip(300)
    labels = torch.full_like(truths, torch.nan)
    for column, truth in enumerate(truths.T):  # half of each region's points are in it, and half outside
        for side in (0, 1):
            rows = torch.multinomial((truth == side).float(), each // 2)
            labels[rows, column] = side
    return points, labels


def make_theory(network, points, labels):
    return tl.Theory(
        tl.Domain("Points", data=points),
        tl.Labels(["A", "B", "C"], "Points", network),
        tl.PointwiseConstraint(network, labels, "Points"),
        tl.Constraints(RULES),
    )


def run(seed):
    """Test points, and their true, predicted and corrected memberships."""
    torch.manual_seed(seed)
    network = mlp(2, 32, 3, activation=nn.Tanh)
    theory = make_theory(network, *few_labels())
    tl.train(theory, tl.Stage(200, constraints=0, regularisation=1e-3), learning_rate=0.03, seed=seed)
    points, truths = strip(1000)
    corrected = tl.infer(theory, "Points", points, constraints=5, logic="log")
    return points, {
        "Truth": truths,
        "Network": network(points).sigmoid().round().detach(),
        "Corrected": torch.stack([corrected[name] for name in "ABC"], 1).round(),
    }


def breaks_rules(memberships):
    a, b, c = memberships.bool().T
    return ((a & b) != c) | ~(a | b)


def draw(points, outputs, path):
    figure, row = panels(1, 3, (10, 2.8))
    for axes, (name, memberships) in zip(row, outputs.items(), strict=True):
        for label, pattern in {"A only": (1, 0, 0), "A, B and C": (1, 1, 1), "B only": (0, 1, 0)}.items():
            axes.scatter(*points[(memberships == torch.tensor(pattern)).all(1)].T, s=7, label=label)
        axes.scatter(*points[breaks_rules(memberships)].T, s=14, marker="x", c="k", label="breaks a rule")
        axes.set(title=name, aspect="equal", xticks=[], yticks=[])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path)


def main(quick=False, plot=None, seeds=10):
    runs, results = [run(seed) for seed in range(2 if quick else seeds)], {}
    for name in ("Network", "Corrected"):
        right = np.mean([(out[name] == out["Truth"]).all(1).float().mean() for _, out in runs])
        broken = np.mean([breaks_rules(out[name]).float().mean() for _, out in runs])
        print(f"{name}: {right:.1%} of test points have all three right, and {broken:.1%} break a rule")
        results[name] = right, broken
    if plot:
        draw(*runs[0], plot)
    return results


if __name__ == "__main__":
    main(**options(__doc__, seeds=10))
