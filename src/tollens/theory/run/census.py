"""Counts the rows that break rules, and keeps the worst."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tollens.theory.run import blocks
from tollens.theory.run.joins import Sizes
from tollens.theory.run.program import Program


class Census(NamedTuple):
    """For rules of one shape: their rows, how many break each, and each variable's row in the worst ones."""

    rows: int
    broken: list[int]
    worst: list[list[tuple[int, ...]]]


def _chunks(
    sizes: Sizes, leaves: Sequence[Tensor], start: int
) -> Iterator[tuple[int, Sizes, Sequence[Tensor]]]:
    """Chunks that are runs of the grid's rows in row-major order, each with its first row's number."""
    dim = next((dim for dim, size in enumerate(sizes[:-1]) if size > 1), None)
    if dim is None or math.prod(sizes) <= blocks.CHUNK_CELLS:
        yield start, sizes, leaves
        return
    step = max(1, blocks.CHUNK_CELLS * sizes[dim] // math.prod(sizes))
    for offset in range(0, sizes[dim], step):
        own_sizes, own = blocks.piece(sizes, leaves, dim, offset, min(step, sizes[dim] - offset))
        yield from _chunks(own_sizes, own, start + offset * math.prod(sizes[dim + 1 : -1]))


def take_census(
    body: Program,
    sizes: Sizes,
    total: float | None,
    variables: Sequence[tuple[int, Tensor | None]],
    keep: int,
    *leaves: Tensor,
) -> Census:
    """Go through a grid whose last axis lists rules, and in which `body` is above one half where they break.

    Each of `variables` is a variable's axis, and its row number at each position along it.
    """
    rules = sizes[-1]
    broken = leaves[0].new_zeros(rules, dtype=torch.long)
    scores, places = leaves[0].new_zeros(0, rules), broken.new_zeros(0, rules)
    for start, own_sizes, own in _chunks(sizes, leaves, 0):
        degrees = body.run(*own)[0].expand(own_sizes).reshape(-1, rules)
        if degrees.numel() and degrees.max() > 0.5:
            broken += (degrees > 0.5).sum(0)
            top = degrees.topk(min(keep, len(degrees)), dim=0)
            scores, order = torch.cat([scores, top.values]).sort(dim=0, descending=True, stable=True)
            scores, places = scores[:keep], torch.cat([places, top.indices + start]).gather(0, order[:keep])
    columns = []
    for dim, index in variables:
        positions = places // max(1, math.prod(sizes[dim + 1 : -1])) % max(1, sizes[dim])
        columns.append((positions if index is None else index[positions]).T.tolist())
    counts = broken.tolist()
    worst = [
        [tuple(column[rule][rank] for column in columns) for rank in range(min(keep, counts[rule]))]
        for rule in range(rules)
    ]
    return Census(math.prod(sizes[:-1]) if total is None else round(total), counts, worst)
