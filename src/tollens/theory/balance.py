"""The guard against collapse: keeps the share of elements that satisfy each predicate within a band.

Many rules hold trivially if one class is predicted everywhere. The band is the stated share if there is
one, and otherwise what the labels allow.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import torch
from torch import Tensor

from tollens.core.errors import InputError
from tollens.syntax import tree
from tollens.theory.checking import Checked
from tollens.theory.labels import as_labels, as_truths
from tollens.theory.supervision import Supervised
from tollens.theory.symbols import Fuzzy, Head
from tollens.theory.vocabulary import Vocabulary

STANDARD_ERRORS = 1.0
"""How far the band reaches from the labels' shares, which are those of a sample."""


class Population(NamedTuple):
    """The elements of the domain or `Rows` called `name`, which the store keeps under `source`."""

    name: str
    source: str
    size: int | None


class Watched(NamedTuple):
    """A head, on the elements that rules apply it to: every tuple from these populations."""

    head: Head
    populations: tuple[Population, ...]


def watched_in(checked: Checked, vocabulary: Vocabulary, heads: set[Head]) -> Iterator[Watched]:
    """Where a rule applies one of `heads` to variables.

    A head of several elements is watched only if the rule visits all of their tuples anyway.
    """
    roots = (next(own for own in sort.lineage() if own.subset is None) for sort in checked.sorts)
    populations = {
        tree.Name(str(n)): Population(sort.name, sort.source, sort.size) for n, sort in enumerate(roots)
    }
    uses, dense = [], True
    for node in tree.walk(checked.formula):
        if isinstance(node, tree.Quantified):
            dense &= node.guard == tree.TRUE and not any(binder.aligned for binder in node.binders)
            for binder in node.binders:
                if binder.domain in vocabulary.aligned:
                    rows = vocabulary.aligned[binder.domain]
                    for name, source in zip(binder.names, rows.sources, strict=True):
                        populations[tree.Name(name)] = Population(binder.domain, source, rows.size)
        elif isinstance(node, tree.Atom):
            symbol = vocabulary.predicates[node.predicate]
            dense &= isinstance(symbol, Fuzzy)
            if isinstance(symbol, Fuzzy) and symbol.head in heads:
                uses.append((symbol.head, node.parts[: len(symbol.head.sorts)]))
    dense &= all(sort.subset is None for sort in checked.sorts)
    for head, terms in uses:
        variables = [term for term in dict.fromkeys(terms) if isinstance(term, tree.Name)]
        if len(variables) == len(terms) and (dense or len(terms) == 1):
            yield Watched(head, tuple(map(populations.__getitem__, variables)))


def band_of(head: Head, labels: Iterable[tuple[Supervised, Tensor]], like: Tensor) -> Tensor:
    """The lowest and highest share of each column.

    A column whose labels are all alike, or that has none, says nothing of its share and is left free.
    """
    positive, total = like.new_zeros(2, head.width or 1)
    for supervised, y in labels:
        if supervised.head is head:
            with suppress(InputError):  # what a user's own loss takes need not be labels
                own = head if supervised.column is None else Head("probability", head.sorts)
                truths = as_truths(as_labels(y, own, "", like), own, like)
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
    return band


def widened(band: Tensor, shares: Tensor, head: Head) -> Tensor:
    """The band, stretched to take in the shares that a model predicts, except where they were stated."""
    wide = torch.stack([band[0].minimum(shares), band[1].maximum(shares)])
    wide[:, list(head.shares)] = band[:, list(head.shares)]
    return wide


def mean_shares(truths: Tensor) -> Tensor:
    """The mean of each column, from truth values with their rows along the last axis."""
    return truths.sum(-1).reshape(-1) / max(truths.shape[-1], 1)


def imbalance(shares: Tensor, band: Tensor, rows: int, size: float) -> Tensor:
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
