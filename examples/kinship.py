"""Link prediction with embeddings, batches of triples and rules, on the Alyawarra kinship terms.

A triple says by which term one person calls another. The rules say which term comes back, such as
`forall x, y: term5(x, y) -> term15(y, x)`. They are read off the training triples, and cover every pair.
"""

import math
import re

import numpy as np
import torch
from common import data_folder, options, panels
from torch import nn

import tollens as tl

PEOPLE, TERMS = 104, 26


class Model(nn.Module):
    """Logits of the terms, from the product of a speaker's embedding and a relative's."""

    def __init__(self, size=32):
        super().__init__()
        self.speakers, self.relatives = (nn.Parameter(0.3 * torch.randn(PEOPLE, size)) for _ in range(2))
        self.terms = nn.Linear(size, TERMS)

    def forward(self, x, y):
        return self.terms(self.speakers.index_select(0, x) * self.relatives.index_select(0, y))


def load(part):
    """Rows of (term, speaker, relative), from lines such as `term6(person100,person80).`"""
    numbers = re.findall(r"\d+", (data_folder("kinship") / f"{part}.nl").read_text())
    return torch.tensor([int(number) for number in numbers]).view(-1, 3)


def replies(triples, confidence=0.8):
    """For each term, the one or two that answer it in most of the pairs that are known both ways."""
    term, x, y = triples.T
    back = torch.full((PEOPLE, PEOPLE), -1).index_put((x, y), term)[y, x]
    found = {}
    for first in range(TERMS):
        counts, commonest = (
            back[(term == first) & (back >= 0)].bincount(minlength=TERMS).sort(descending=True)
        )
        needed = int((counts.cumsum(0) < confidence * counts.sum()).sum()) + 1
        if counts.sum() >= 5 and needed <= 2:
            found[first] = commonest[:needed].tolist()
    return found


def make_theory(model, triples):
    term, x, y = triples.T
    rules = [
        f"forall x, y: term{first}(x, y) -> " + " or ".join(f"term{answer}(y, x)" for answer in answers)
        for first, answers in replies(triples).items()
    ]
    return tl.Theory(
        tl.Domain("People", range(PEOPLE)),
        tl.Classes([f"term{number}" for number in range(TERMS)], ("People", "People"), model),
        tl.PointwiseConstraint(model, term, (x, y), name="triples"),
        tl.Constraints(rules),
        logic="log",
    )


@torch.no_grad()
def reciprocal_rank(model, triples, known):
    """The mean of 1 / rank of the true speaker and relative, among people with no `known` such triple."""
    pairs = torch.cartesian_prod(torch.arange(PEOPLE), torch.arange(PEOPLE))
    scores = model(*pairs.T).log_softmax(1).T.reshape(TERMS, PEOPLE, PEOPLE)
    rivals = scores.index_put(tuple(known.T), torch.tensor(-torch.inf))
    term, x, y = triples.T
    ahead = torch.cat([rivals[term, x, :], rivals[term, :, y]]) >= scores[term, x, y].repeat(2)[:, None]
    return (1 / (1 + ahead.sum(1))).mean().item()


def fit(triples, weight, seed, steps=200):
    """`steps` on the triples alone, and then as many with the rules."""
    torch.manual_seed(seed)
    model, epochs = Model(), steps // math.ceil(len(triples) / 512)
    stages = [tl.Stage(epochs, constraints=each, regularisation=1e-4) for each in (0, weight)]
    tl.train(make_theory(model, triples), stages, batch_size=512, learning_rate=0.03, seed=seed)
    return model


def main(quick=False, plot=None, seeds=3):
    train, dev, test = map(load, ("train", "dev", "test"))
    known, shares = torch.cat([train, dev, test]), [0.25] if quick else [0.15, 0.25, 0.5, 1.0]
    results = {"Triples alone": [], "With rules": []}
    for share in shares:
        triples = train[: int(share * len(train))]  # the file is in random order
        for scores, weight in zip(results.values(), (0, 1), strict=True):
            models = [fit(triples, weight, seed) for seed in range(1 if quick else seeds)]
            scores.append(np.mean([reciprocal_rank(model, test, known) for model in models]))
        line = ", ".join(f"{name.lower()} {scores[-1]:.3f}" for name, scores in results.items())
        print(f"{len(triples)} triples, {len(replies(triples))} rules: filtered test MRR, {line}")
    if plot:
        figure, axes = panels(1, 1, (6, 3.5))
        for name, scores in results.items():
            axes.plot([share * len(train) for share in shares], scores, "o-", label=name)
        axes.set(xlabel="training triples", ylabel="mean reciprocal rank")
        axes.legend()
        figure.savefig(plot)
    return results


if __name__ == "__main__":
    main(**options(__doc__, seeds=3))
