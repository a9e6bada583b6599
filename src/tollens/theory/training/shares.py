"""The shares that a model predicts before its rules come in."""

from collections.abc import Iterable
from itertools import islice

import torch
from torch import Tensor

from tollens.theory.balance import Watched, band_of, widened
from tollens.theory.theory import Theory
from tollens.theory.training.batches import Batch

MAX_BATCHES = 200
"""The shares are measured on one epoch, or on this many of its batches."""


def anchored_bands(theory: Theory, batches: Iterable[Batch]) -> dict[Watched, Tensor]:
    """Each watched head's band, widened to the shares that it predicts now.

    Labels need not be a fair sample: users often label as many of each class. So the guard never pushes a
    model from where the data alone left it. It only stops the rules from pushing it away from the labels.
    """
    engine = theory.engine
    labels = engine.declared_labels()
    undeclared = [supervised for supervised in engine.supervision if not engine.store.has(supervised.labels)]
    measured = []
    with theory.evaluating():
        for batch in islice(batches, MAX_BATCHES):
            request, given = engine.arguments.read(*batch)
            labels += [(own, given[own.labels]) for own in undeclared if own.labels in given]
            plan = engine.plan(
                "shares", request, lambda planner: [planner.shares(w)[0] for w in engine.watched]
            )
            measured.append(plan.run(given))
    return {
        watched: widened(
            band_of(watched.head, labels, engine.store.like), torch.stack(own).mean(0), watched.head
        )
        for watched, own in zip(engine.watched, zip(*measured, strict=True), strict=False)
    }
