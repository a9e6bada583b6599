"""Reasoning: derive `grandFatherOf` from four `fatherOf` facts, with a learnable truth table.

There is no network and no label. The example is from LYRICS (Marra et al. 2019).
"""

from common import options, panels

import tollens as tl

PEOPLE = ["Marco", "Giuseppe", "Michelangelo", "Francesco", "Franco", "Andrea"]
FATHERS = [
    ("Marco", "Giuseppe"),
    ("Giuseppe", "Michelangelo"),
    ("Giuseppe", "Francesco"),
    ("Franco", "Andrea"),
]

RULES = """
forall x, y, z: fatherOf(x, z) and fatherOf(z, y) -> grandFatherOf(x, y)
forall x, y: fatherOf(x, y) -> not grandFatherOf(x, y)
forall x: not grandFatherOf(x, x)
# What cannot be derived is taken to be false.
[weight=0.01] forall x, y: not grandFatherOf(x, y)
"""


def make_theory():
    return tl.Theory(
        tl.Domain("People", PEOPLE),
        tl.TruthTable("fatherOf", ("People", "People"), true=FATHERS, world="closed"),
        tl.TruthTable("grandFatherOf", ("People", "People")),
        tl.Constraints(RULES),
    )


def main(quick=False, plot=None):
    theory = make_theory()
    tl.train(theory, tl.Stage(100 if quick else 300), learning_rate=0.1)

    truths = theory.query("grandFatherOf(x, y)").detach()
    derived = [(PEOPLE[x], PEOPLE[y]) for x, y in (truths > 0.5).nonzero()]
    for elder, child in derived:
        print(f"grandFatherOf({elder}, {child}): {truths[PEOPLE.index(elder), PEOPLE.index(child)]:.3f}")
    print(f"Every other pair: at most {truths[truths <= 0.5].max():.3f}")
    unstated = "forall x, z: grandFatherOf(x, z) -> exists y: fatherOf(x, y) and fatherOf(y, z)"
    print(f"{unstated}: {theory.query(unstated, logic=tl.Logic(forall='min')):.3f}")
    if plot:
        figure, row = panels(1, 2, (8, 4), sharey=True)
        for axes, name in zip(row, ("fatherOf(x, y)", "grandFatherOf(x, y)"), strict=True):
            axes.imshow(theory.query(name).tolist(), cmap="Blues", vmin=0, vmax=1)
            axes.set_xticks(range(len(PEOPLE)), PEOPLE, rotation=40, ha="right")
            axes.set_yticks(range(len(PEOPLE)), PEOPLE)
            axes.set(title=name, xlabel="y")
        row[0].set_ylabel("x")
        figure.savefig(plot)
    return derived


if __name__ == "__main__":
    main(**options(__doc__))
