"""The declared domains: their elements, their parents, and the row numbers that others rely on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tollens.core.errors import InputError, suggest
from tollens.theory.declarations import Domain
from tollens.theory.elements import as_elements, as_rows, as_tensor, length
from tollens.theory.store import Store


@dataclass(eq=False)
class Sort:
    """One domain.

    Attributes:
        source: The store's key for its elements. A subdomain of rows shares its parent's.
        size: `None` if it has no elements of its own.
        subset: The store's key for a subdomain's rows in `source`.
        names: The row of each element's name, if it was given as a list of names.
        counts: Whether it was declared as 0, 1, 2, ..., so that each element is its row number.
        numbered_by: A declaration that refers to its elements by row number.
    """

    name: str
    source: str
    size: int | None = None
    parent: "Sort | None" = None
    subset: str | None = None
    names: dict[str, int] = field(default_factory=dict)
    counts: bool = False
    numbered_by: str | None = None

    def lineage(self) -> Iterator["Sort"]:
        """This domain and each that it lies within."""
        sort: Sort | None = self
        while sort is not None:
            yield sort
            sort = sort.parent

    def fits(self, wanted: "Sort") -> bool:
        return self is wanted or wanted in self.lineage()

    def claim_rows(self, user: str) -> int:
        """Record that `user` refers to elements by row number, and give their number."""
        if self.size is None:
            raise InputError(f"{user} needs the elements of {self.name!r}: declare its Domain with data")
        if self.subset is not None:
            raise InputError(f"{user} uses row numbers: declare it over the domain that {self.name!r} is in")
        self.numbered_by = self.numbered_by or user
        return self.size

    def row_of(self, element: Any, user: str) -> Any:
        """The row of an element's name; anything else is a row number already."""
        if not isinstance(element, str):
            return element
        if element not in self.names:
            hint = suggest(element, self.names)
            raise InputError(f"{user}: {self.name!r} has no element named {element!r}{hint}")
        return self.names[element]


def _is_names(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.ndim == 1 and data.size > 0 and isinstance(data[0], str)
    return isinstance(data, list | tuple) and bool(data) and all(isinstance(name, str) for name in data)


class Sorts(dict[str, Sort]):
    """The domains by name."""

    def named(self, name: str, user: str) -> Sort:
        if name not in self:
            raise InputError(f"{user}: unknown domain {name!r}{suggest(str(name), self)}")
        return self[name]

    def mention(self, name: str) -> Sort:
        """A domain that needs no declaration, because its elements come from whatever names it."""
        return self.setdefault(name, Sort(name, f"domain:{name}"))

    def declare(self, domain: Domain, store: Store) -> None:
        user = f"Domain {domain.name!r}"
        if domain.name in self:
            raise InputError(f"{user} is declared twice")
        parent = None if domain.within is None else self.named(domain.within, user)
        sort = self[domain.name] = Sort(domain.name, f"domain:{domain.name}", parent=parent)
        if domain.rows is not None:
            if parent is None or domain.data is not None:
                raise InputError(f"{user}: rows= goes with within=, in place of data")
            size = parent.claim_rows(user)
            rows = (
                [parent.row_of(name, user) for name in domain.rows] if _is_names(domain.rows) else domain.rows
            )
            numbers = as_rows(rows, size, f"{user}: rows=").to(store.like.device)
            sort.subset = store.put(f"subset:{sort.name}", numbers)
            sort.source, sort.size, sort.names = parent.source, len(numbers), parent.names
        elif domain.data is not None:
            self._fill(sort, domain.data, store, user)

    def _fill(self, sort: Sort, data: Any, store: Store, user: str) -> None:
        if _is_names(data):
            if sort.parent is not None:
                raise InputError(f"{user}: give the names of a subdomain's elements as rows=")
            sort.names = {str(name): row for row, name in enumerate(data)}
            if len(sort.names) < len(data):
                twice = next(name for row, name in enumerate(data) if sort.names[name] != row)
                raise InputError(f"{user} lists {twice!r} twice")
            data = torch.arange(len(data), device=store.like.device)
        elements = as_elements(data, f"{user}: data", store.like)
        sort.size = length(elements)
        sort.counts = bool(sort.names) or (isinstance(data, range) and data == range(sort.size))
        store.put(sort.source, elements)


def as_tuples(tuples: Any, sorts: Sequence[Sort], user: str) -> Tensor:
    """Facts as row numbers of shape `(rows, arity)`, checked against their domains."""
    arity = len(sorts)
    if isinstance(tuples, list | tuple | set | frozenset):
        listed = sorted(tuples) if isinstance(tuples, set | frozenset) else tuples
        facts = [fact if np.ndim(fact) else (fact,) for fact in listed]
        if wrong := [fact for fact in facts if len(fact) != arity]:
            raise InputError(f"{user}: each tuple needs {arity} elements, and one has {len(wrong[0])}")
        tuples = [[sort.row_of(part, user) for sort, part in zip(sorts, fact, strict=True)] for fact in facts]
    rows = as_tensor(tuples, f"{user}: the tuples")
    if rows.numel() == 0:
        rows = rows.reshape(0, arity)
    elif rows.ndim == 1 and arity == 1:
        rows = as_rows(rows, sorts[0].claim_rows(user), user)[:, None]
    if rows.ndim != 2 or rows.shape[1] != arity:
        hint = "; transpose it" if rows.ndim == 2 and len(rows) == arity else ""
        raise InputError(f"{user}: the tuples must have shape (rows, {arity}), not {tuple(rows.shape)}{hint}")
    columns = [
        as_rows(rows[:, place], sort.claim_rows(user), f"{user}: column {place} ({sort.name})")
        for place, sort in enumerate(sorts)
    ]
    return torch.stack(columns, dim=1)
