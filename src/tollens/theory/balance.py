"""The guard against collapse: keeps the share of elements that satisfy each predicate within a band.

Many rules hold trivially if one class is predicted everywhere. The band is the stated share if there is
one, and otherwise what the labels allow.
"""

import torch
from torch import Tensor

from tollens.theory.labels import as_truths
from tollens.theory.store import Store
from tollens.theory.supervision import Supervised
from tollens.theory.symbols import Head

STANDARD_ERRORS = 1.0
"""How far the band reaches from the labels' shares, which are those of a sample."""


def band_of(head: Head, supervision: list[Supervised], store: Store) -> Tensor | None:
    """The lowest and highest share of each column, or `None` if nothing is known of them.

    A column whose labels are all alike, or that has none, says nothing of its share and is left free.
    """
    if head.callee is None or head.callee.fixed or len(head.sorts) > 1 or head.sorts[0].size is None:
        return None
    positive, total = store.like.new_zeros(2, head.width or 1)
    for supervised in supervision:
        if supervised.head is head and supervised.custom is None and store.has(supervised.labels):
            labels = store.tensor(supervised.labels)
            truths = as_truths(labels, head, store.like) if supervised.column is None else labels
            columns = slice(None) if supervised.column is None else supervised.column
            positive[columns] += truths.nansum(0)
            total[columns] += (~truths.isnan()).sum(0)
    share = positive / total.clamp(min=1)
    informed = (positive > 0) & (positive < total)
    # The labelled classes of a softmax leave an unknown share to those that no label shows.
    free_below = head.kind == "softmax" and not informed.all()
    error = STANDARD_ERRORS * (share * (1 - share) / total.clamp(min=1)).sqrt()
    low, high = (share - error) * (informed & (not free_below)), torch.where(informed, share + error, 1)
    band = torch.stack([low, high]).clamp(0, 1)
    for column, stated in head.shares.items():
        band[:, column] = stated
    return band if head.shares or informed.any() else None


def widened(band: Tensor, shares: Tensor, head: Head) -> Tensor:
    """The band, stretched to take in the shares that a model predicts, except where they were stated."""
    wide = torch.stack([band[0].minimum(shares), band[1].maximum(shares)])
    wide[:, list(head.shares)] = band[:, list(head.shares)]
    return wide


def mean_shares(truths: Tensor) -> Tensor:
    """The mean of each column, from truth values with their rows along the last axis."""
    return truths.sum(-1).reshape(-1) / max(truths.shape[-1], 1)


def imbalance(shares: Tensor, band: Tensor, rows: int, size: int) -> Tensor:
    """The divergence of the shares in a batch of `rows` of `size` elements from the nearest in the band."""
    low, high = band
    if rows < size:  # a batch's shares stray by chance, which only a stated share is held against
        chance = (shares.detach() * (1 - shares.detach()) * (1 / max(rows, 1) - 1 / size)).sqrt() * (
            low < high
        )
        low, high = low - chance, high + chance
    target = shares.detach().clamp(low, high).to(shares.dtype)
    both, targets = torch.stack([shares, 1 - shares]) + 1e-6, torch.stack([target, 1 - target]) + 1e-6
    return (targets * (targets / both).log()).sum()
