"""The defaults on real data: a true rule must not make a model worse."""

import pytest
import torch

from examples import citeseer
from tollens import Classes, Constraints, Domain, PointwiseConstraint, Relation, Stage, Theory, train


@pytest.fixture(scope="module")
def papers(data):
    return citeseer.load()


def test_the_example_gains_from_the_rule(papers):
    without, trained, inferred = citeseer.accuracies(*papers, percent=10, seed=0)
    assert trained > without + 0.05
    assert inferred > without + 0.04


def test_by_default_unbalanced_classes_do_not_collapse(papers):
    words, topics, links = papers
    generator = torch.Generator().manual_seed(0)
    kept = torch.rand(len(topics), generator=generator) < torch.tensor([0.5, 0.4, 1, 0.4, 0.3, 0.3])[topics]
    words, topics = {key: value[kept] for key, value in words.items()}, topics[kept]
    links, labels = (kept.cumsum(0) - 1)[links[kept[links].all(1)]], citeseer.hide(topics, 10, seed=0)

    def accuracy(stages):
        torch.manual_seed(0)
        network = citeseer.Network()
        theory = Theory(
            Domain("Papers", words),
            Classes(citeseer.TOPICS, "Papers", network),
            Relation("linked", ("Papers", "Papers"), links),
            PointwiseConstraint(network, labels, words),
            Constraints(citeseer.RULES),
        )
        train(theory, stages)
        return (network(words).argmax(1) == topics)[labels < 0].float().mean().item()

    alone = accuracy([Stage(constraints=0)])
    unguarded = accuracy([Stage(constraints=0), Stage(balance=0)])
    assert unguarded < alone < accuracy(None)
