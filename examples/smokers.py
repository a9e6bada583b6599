"""Smokers and friends: complete a small knowledge base whose facts do not quite fit its rules.

Nothing is known of cancer in the second group, `i` to `n`, and a friendship is listed in one direction only.
The made-up facts and the rules are those of Badreddine et al. (2022).
"""

from itertools import combinations

import torch
from common import mlp, options, panels
from torch import nn

import tollens as tl

FIRST, SECOND = "abcdefgh", "ijklmn"
PEOPLE = list(FIRST + SECOND)
FRIENDS = ["ab", "ae", "af", "ag", "bc", "cd", "ef", "gh", "ij", "jm", "kl", "mn"]
SMOKERS, CANCER = "aefgjn", "ae"

RULES = """
[irreflexive] forall x: not friends(x, x)
[symmetric, weight=5] forall x, y: friends(x, y) -> friends(y, x)
[sociable] forall x: exists y: friends(x, y)
[influence] forall x, y: friends(x, y) and smokes(x) -> smokes(y)
[risk] forall x: smokes(x) -> cancer(x)
[safety] forall x: not smokes(x) -> not cancer(x)
"""


class Model(nn.Module):
    """An embedding for each person, and a network on it for each predicate."""

    def __init__(self, size=8):
        super().__init__()
        self.embedding = nn.Embedding(len(PEOPLE), size)
        self.single, self.pair = mlp(size, 16, 2, activation=nn.ELU), mlp(2 * size, 32, 1, activation=nn.ELU)

    def traits(self, x):
        return self.single(self.embedding(x))

    def friends(self, x, y):
        return self.pair(torch.cat([self.embedding(x), self.embedding(y)], 1))


def facts():
    """Labels for `smokes` and `cancer`, with -1 for unknown; the known pairs; and which are friends."""
    traits = [(x in SMOKERS, x in CANCER if x in FIRST else -1) for x in PEOPLE]
    pairs = [x + y for group in (FIRST, SECOND) for x, y in combinations(group, 2)]
    numbers = torch.tensor([[PEOPLE.index(person) for person in pair] for pair in pairs])
    return torch.tensor(traits), tuple(numbers.T), torch.tensor([[pair in FRIENDS] for pair in pairs])


def make_theory(model):
    traits, pairs, friends = facts()
    return tl.Theory(
        tl.Domain("People", PEOPLE),
        tl.Labels(["smokes", "cancer"], "People", model.traits),
        tl.Labels(["friends"], ("People", "People"), model.friends),
        tl.PointwiseConstraint(model.traits, traits, "People"),
        tl.PointwiseConstraint(model.friends, friends, pairs),
        tl.Constraints(RULES),
        logic="log",
    )


def main(quick=False, plot=None):
    torch.manual_seed(0)
    theory = make_theory(Model())
    # The facts outweigh the rules. Regularisation keeps truths from saturating, where rules have no gradient.
    stage = tl.Stage(300 if quick else 600, constraints=0.2, regularisation=2e-3)
    tl.train(theory, stage, learning_rate=0.01)

    print(theory.report())
    smokes, cancer, friends = (theory.query(q).detach() for q in ("smokes(x)", "cancer(x)", "friends(x, y)"))
    inferred = {person: cancer[PEOPLE.index(person)].item() for person in SECOND}
    print("Inferred cancer:", ", ".join(f"{person} {truth:.2f}" for person, truth in inferred.items()))
    mutual = sum(bool(friends[PEOPLE.index(y), PEOPLE.index(x)] > 0.5) for x, y in FRIENDS)
    print(f"{mutual} of the {len(FRIENDS)} listed friendships are inferred in the other direction")
    if plot:
        draw(torch.stack([smokes, cancer], 1), friends, plot)
    return inferred, mutual


def draw(traits, friends, path):
    from matplotlib import colormaps

    known_traits, pairs, known_friends = facts()
    known = torch.full_like(friends, -1).index_put(pairs, known_friends[:, 0].float())
    tables = [("Facts", known_traits, known), ("Completed", traits, friends)]
    figure, row = panels(1, 2, (9, 4.3))
    for axes, (title, left, right) in zip(row, tables, strict=True):
        colours = colormaps["Blues"].with_extremes(under="0.75", bad="white")
        axes.imshow(
            torch.cat([left, left[:, :1] * torch.nan, right], 1).numpy(), cmap=colours, vmin=0, vmax=1
        )
        axes.set_xticks([0, 1, *range(3, 3 + len(PEOPLE))], ["S", "C", *PEOPLE])
        axes.set_yticks(range(len(PEOPLE)), PEOPLE)
        axes.set(title=title, xlabel="smokes, cancer, and friends with", frame_on=False)
    figure.savefig(path)


if __name__ == "__main__":
    main(**options(__doc__))
