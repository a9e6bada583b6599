"""Missing features: learn the coordinates of individuals that are known only by a logical description.

`A` is the upper of two moons. Each individual starts between the moons, and no one gives its coordinates.
The example is from LYRICS (Marra et al. 2019).
"""

import torch
from common import mlp, options, panels, shade
from sklearn.datasets import make_moons
from torch import nn

import tollens as tl

RULES = """
# p is on the upper moon, and q on the lower one. Each is near a real point, and near its own landmark.
A(p) and near(p, east) and exists x: A(x) and close(x, p)
not A(q) and near(q, west) and exists x: not A(x) and close(x, q)
"""

START = (0.5, 0.25)
LANDMARKS = {"east": (2.0, 0.8), "west": (-1.0, -0.4)}


def moons():
    points, lower = make_moons(200, noise=0.05, random_state=0)
    return torch.tensor(points).float(), 1 - torch.tensor(lower).float()


def make_theory(network):
    points, upper = moons()
    return tl.Theory(
        tl.Domain("Points", data=points),
        tl.Labels(["A"], "Points", network),
        tl.PointwiseConstraint(network, upper[:, None], "Points"),
        tl.Predicate("close", ("Points", "Points"), tl.Gaussian(0.3)),
        tl.Predicate("near", ("Points", "Points"), tl.Gaussian(1.5)),
        [tl.Individual(name, "Points", torch.tensor(place)) for name, place in LANDMARKS.items()],
        [tl.Individual(name, "Points", torch.tensor(START), learn=True) for name in "pq"],
        tl.Constraints(RULES),
    )


def main(quick=False, plot=None):
    torch.manual_seed(0)
    network = mlp(2, 32, 1, activation=nn.Tanh)
    theory = make_theory(network)
    epochs = 150 if quick else 400
    stages = [tl.Stage(epochs, constraints=0), tl.Stage(epochs, freeze=[network])]
    tl.train(theory, stages, learning_rate=0.03)

    points, upper = moons()
    found = {name: theory.individual(name).detach() for name in "pq"}
    for name, place in found.items():
        distance, nearest = (points - place).norm(dim=1).min(0)
        moon = "upper" if upper[nearest] else "lower"
        print(f"{name} = ({place[0]:.2f}, {place[1]:.2f}), {distance:.2f} from a point of the {moon} moon")
    if plot:
        figure, axes = panels(1, 1, (6.5, 4))
        shade(axes, lambda grid: theory.query("A(x)", Points=grid), (-1.4, 2.4), (-0.9, 1.4), "")
        axes.scatter(*points.T, s=10, c=upper, cmap="RdBu", vmin=-0.2, vmax=1.2)
        for place in found.values():
            axes.annotate("", place, START, arrowprops={"arrowstyle": "->", "shrinkB": 9})
        for name, place in (found | LANDMARKS).items():
            axes.scatter(*place, s=220, marker="*" if name in found else ".", c="gold", edgecolors="k")
            axes.annotate(name, place, (13, -8), textcoords="offset points", backgroundcolor="white")
        figure.savefig(plot)
    return found


if __name__ == "__main__":
    main(**options(__doc__))
