"""Deduction: learn two nested regions from labels, then ask which formulas about them are true.

Two predicates allow 16 formulas, up to equivalence. All are ranked but the one that is always true and the
one that never is. The example is from LYRICS (Marra et al. 2019).
"""

import torch
from common import mlp, options, panels, shade

import tollens as tl

FORMULAS = [
    *("A(x)", "B(x)", "not A(x)", "not B(x)"),
    *("A(x) and B(x)", "A(x) and not B(x)", "not A(x) and B(x)", "not A(x) and not B(x)"),
    *("A(x) or B(x)", "A(x) -> B(x)", "B(x) -> A(x)", "not (A(x) and B(x))"),
    *("A(x) <-> B(x)", "A(x) xor B(x)"),
]


def square(count):
    """Random points, and whether each is in the disc `A` and in the smaller disc `B`."""
    points = torch.rand(count, 2) * 6 - 3
    inside = [points.norm(dim=1) < 2.5, (points - 0.4).norm(dim=1) < 1.4]
    return points, torch.stack(inside, 1).float()


def make_theory(network, points, labels, rules=()):
    return tl.Theory(
        tl.Domain("Points", data=points),
        tl.Labels(["A", "B"], "Points", network),
        tl.PointwiseConstraint(network, labels, "Points"),
        tl.Constraints(rules),
    )


def main(quick=False, plot=None):
    torch.manual_seed(0)
    theory = make_theory(mlp(2, 32, 32, 2), *square(1000))
    tl.train(theory, tl.Stage(100 if quick else 400), learning_rate=0.01)

    unseen, _ = square(2000)
    truths = {formula: theory.query(f"forall x: {formula}", Points=unseen).item() for formula in FORMULAS}
    ranking = dict(sorted(truths.items(), key=lambda pair: -pair[1]))
    for formula, truth in ranking.items():
        print(f"{truth:.3f}  forall x: {formula}")
    if plot:
        figure, (first, second, bars) = panels(1, 3, (10, 3.3))
        shade(first, lambda grid: theory.query("A(x)", Points=grid), (-3, 3), (-3, 3), "A")
        shade(second, lambda grid: theory.query("B(x)", Points=grid), (-3, 3), (-3, 3), "B")
        bars.barh(list(ranking), list(ranking.values()), color=["C1"] + ["C0"] * (len(ranking) - 1))
        bars.set(xlim=(0, 1), ylim=(len(ranking) - 0.4, -0.6), xlabel="truth for all x")
        figure.savefig(plot)
    return ranking


if __name__ == "__main__":
    main(**options(__doc__))
