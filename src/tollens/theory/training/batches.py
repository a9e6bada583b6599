"""Where each step's batch comes from: seeded draws of row numbers, or a user's loader."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tollens.core.errors import InputError
from tollens.theory.elements import as_elements, each, is_amount
from tollens.theory.engine import Engine, Goal
from tollens.theory.plan.context import Request

Feeds = str | Sequence[str | None] | Callable[[Any], Mapping[str, Any]] | None


class Batch(NamedTuple):
    """The `rows=` and the data of one call."""

    rows: Mapping[str, Any] | None
    data: Mapping[str, Any]


def _draws(rows: Tensor, size: int, generator: torch.Generator) -> Iterator[Tensor]:
    """Shuffled passes over the rows without end. A pass is cut evenly, so that no batch is tiny."""
    while True:
        order = torch.randperm(len(rows), generator=generator).to(rows.device)
        yield from rows[order].tensor_split(math.ceil(len(rows) / size))


class Sampled:
    """Draws at most `size` rows a step from each domain, relation and set of labels that is larger.

    An epoch is one pass over the largest of them. Labels that cover only part of a domain are drawn by
    themselves, so that every step has some.
    """

    def __init__(self, engine: Engine, goals: Iterable[Goal], size: int | None, seed: int) -> None:
        if not (size is None or (is_amount(size, whole=True) and size > 0)):
            raise InputError(f"batch_size must be a whole number above 0, not {size!r}")
        self._draws: dict[str, Iterator[Tensor]] = {}
        self.steps = 1
        if size is None:
            return
        device = engine.store.like.device
        sizes = {
            name: rows for goal in goals for name, rows in engine.objective(goal, Request()).streams.items()
        }
        streams = {name: torch.arange(rows, device=device) for name, rows in sizes.items()}
        for supervised in engine.supervision:
            labelled = engine.store.tensor(supervised.labelled)
            follows = supervised.stream if len(labelled) == supervised.size else None
            streams[follows or supervised.name] = labelled
        generator = torch.Generator().manual_seed(int(seed))
        for name, rows in streams.items():
            # Labels and relations are always drawn, so that they never follow a larger domain's batches.
            follower = name in engine.arguments.supervision or name not in engine.vocabulary.sorts
            if len(rows) > size or (follower and len(rows)):
                self._draws[name] = _draws(rows, size, generator)
                self.steps = max(self.steps, math.ceil(len(rows) / size))

    def __iter__(self) -> Iterator[Batch]:
        for _ in range(self.steps):
            yield Batch({name: next(draws) for name, draws in self._draws.items()} or None, {})


class Loaded:
    """Turns what a loader yields into a call's arguments. An epoch is one pass over the loader."""

    def __init__(self, loader: Iterable[Any], feeds: Feeds, device: torch.device) -> None:
        if isinstance(loader, Iterator):
            raise InputError(
                "the loader is used up after one epoch; pass a DataLoader or a list, not an iterator"
            )
        self._loader, self._device = loader, device
        self._feeds = (feeds,) if isinstance(feeds, str) else feeds
        try:
            self.steps = len(loader) if isinstance(loader, Sized) else 1
        except TypeError:  # a DataLoader over a stream has a __len__ that fails
            self.steps = 1

    def __iter__(self) -> Iterator[Batch]:
        for item in self._loader:
            data = dict(self._named(item))
            rows = data.pop("rows", None)
            yield Batch(rows, {name: self._moved(value, name) for name, value in data.items()})

    def _named(self, item: Any) -> Mapping[str, Any]:
        feeds = self._feeds
        if callable(feeds):
            return feeds(item)
        if feeds is None:
            if not isinstance(item, Mapping):
                raise InputError("say what the loader yields, such as feeds=('Images', 'labels')")
            return item
        parts = item if isinstance(item, list | tuple) else (item,)
        if len(feeds) == 1 and len(parts) > 1:
            parts = (tuple(parts),)
        if len(parts) != len(feeds):
            raise InputError(f"the loader yields {len(parts)} things, and feeds names {len(feeds)}")
        return {name: part for name, part in zip(feeds, parts, strict=True) if name is not None}

    def _moved(self, value: Any, name: str) -> Any:
        if isinstance(value, list | tuple):
            return tuple(self._moved(part, name) for part in value)
        return each(as_elements(value, name), lambda tensor: tensor.to(self._device))
