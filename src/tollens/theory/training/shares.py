"""The shares that a model predicts before its rules come in."""

import torch
from torch import Tensor

from tollens.theory.balance import widened
from tollens.theory.symbols import Head
from tollens.theory.theory import Theory

SAMPLE = 2**14
"""In batched training, the shares are measured on at most this many elements."""


def anchored_bands(theory: Theory, batch_size: int | None, seed: int) -> dict[str, Tensor]:
    """Each watched head's band, widened to the shares that it predicts now.

    Labels need not be a fair sample: users often label as many of each class. So the guard never pushes a
    model from where the data alone left it. It only stops the rules from pushing it away from the labels.
    """
    bands = {}
    with theory.evaluating():
        for head in theory.engine.balanced:
            key = f"band:{head.name}"
            bands[key] = widened(theory.values.tensor(key), _shares(theory, head, batch_size, seed), head)
    return bands


def _shares(theory: Theory, head: Head, batch_size: int | None, seed: int) -> Tensor:
    engine, sort = theory.engine, head.sorts[0]
    assert sort.size is not None
    rows = torch.randperm(sort.size, generator=torch.Generator().manual_seed(seed))
    batches = [rows] if batch_size is None else rows[:SAMPLE].split(batch_size)
    total = torch.zeros((), device=engine.store.like.device)
    for batch in batches:
        request, given = engine.arguments.read({sort.name: batch}, {})
        (shares,) = engine.plan(("shares", head), request, lambda planner: [planner.shares(head)]).run(given)
        total = total + shares * len(batch)
    return total / max(1, sum(map(len, batches)))
