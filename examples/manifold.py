"""Manifold regularisation: 20 labelled points, 200 unlabelled ones, and the rule that close points agree.

The points lie on two circles, and `A` is the inner one. The example is from LYRICS (Marra et al. 2019).
"""

import numpy as np
import torch
from common import options, panels, shade
from sklearn.datasets import make_circles
from torch import nn

import tollens as tl


def circles(count, seed):
    points, inner = make_circles(count, noise=0.05, factor=0.5, random_state=seed)
    return torch.tensor(points).float(), torch.tensor(inner).float()


class Bumps(nn.Module):
    """A kernel machine: a weighted sum of Gaussian bumps on a grid. Far from any label it has no opinion."""

    def __init__(self):
        super().__init__()
        self.centres = torch.cartesian_prod(*[torch.linspace(-1.2, 1.2, 17)] * 2)
        self.weights = nn.Parameter(torch.zeros(len(self.centres), 1))

    def forward(self, points):
        return tl.Gaussian(0.17).pairwise(points, self.centres) @ self.weights


def make_theory(network, seed=0):
    points, inner = circles(220, seed)
    return tl.Theory(
        tl.Domain("Points", data=points),
        tl.Labels(["A"], "Points", network),
        tl.Predicate("close", ("Points", "Points"), tl.Gaussian(0.15)),
        tl.PointwiseConstraint(network, inner[:20, None], points[:20]),
        tl.Constraint("forall p, q: close(p, q) -> (A(p) <-> A(q))"),
        # The residual `->` asks only that points agree as much as they are close. The default one also
        # rewards being sure, which hardens early mistakes.
        logic=tl.Logic(implication="residual"),
    )


def fit(seed, stages):
    """The truth of `A`, as a function of points."""
    theory = make_theory(Bumps(), seed)
    tl.train(theory, stages, learning_rate=0.05, seed=seed)
    return lambda points: theory.query("A(x)", Points=points).detach()


def accuracy(model):
    points, inner = circles(2000, seed=1000)
    return (model(points).round() == inner).float().mean().item()


def main(quick=False, plot=None, seeds=10):
    models, results = {}, {}
    # Few pairs are close, so the mean over all pairs is small, and it needs a large weight.
    for name, weight in (("Labels alone", 0), ("With the rule", 100)):
        stage = tl.Stage(300, constraints=weight, regularisation=3e-4)
        models[name] = [fit(seed, stage) for seed in range(1 if quick else seeds)]
        scores = [accuracy(model) for model in models[name]]
        results[name] = np.mean(scores)
        print(f"{name}: test accuracy {np.mean(scores):.1%} (worst seed {min(scores):.1%})")
    if plot:
        points, inner = circles(220, seed=0)
        figure, row = panels(1, 2, (8, 4))
        for axes, (name, runs) in zip(row, models.items(), strict=True):
            shade(axes, runs[0], (-1.3, 1.3), (-1.3, 1.3), name)
            axes.scatter(*points[20:].T, s=8, color="0.3")
            axes.scatter(*points[:20].T, s=70, c=inner[:20], cmap="RdBu", edgecolors="white")
        figure.savefig(plot)
    return results


if __name__ == "__main__":
    main(**options(__doc__, seeds=10))
