"""What a call brings: other data for some names, and row numbers for others."""

from collections.abc import Hashable, Mapping
from typing import Any

from tollens.core.errors import InputError, suggest
from tollens.theory.elements import as_elements, as_rows, length
from tollens.theory.plan.context import Request
from tollens.theory.supervision import Supervised
from tollens.theory.symbols import Sparse
from tollens.theory.vocabulary import Vocabulary

_PLAIN = Request()


class Arguments:
    """Checks the `rows=` and the data of a call."""

    def __init__(self, vocabulary: Vocabulary, supervision: list[Supervised]) -> None:
        self.vocabulary = vocabulary
        self.supervision = {supervised.name: supervised for supervised in supervision}
        relations = {name: s for name, s in vocabulary.predicates.items() if isinstance(s, Sparse)}
        self.sized: dict[str, Any] = {
            **vocabulary.sorts,
            **vocabulary.aligned,
            **relations,
            **self.supervision,
        }

    def read(
        self, rows: Mapping[str, Any] | None, data: Mapping[str, Any]
    ) -> tuple[Request, dict[Hashable, Any]]:
        """The kind of call, which chooses the plan, and the values that the plan takes."""
        if not data and rows is None:
            return _PLAIN, {}
        given: dict[Any, Any] = {}
        sizes = {}
        for name, value in data.items():
            replaced = self._replace(name, value)
            given |= replaced
            sizes[name] = length(next(iter(replaced.values())))
        keys = frozenset(given)
        if not isinstance(rows, Mapping | None):
            raise InputError("rows= is a dict from a name to its row numbers, such as {'Images': indices}")
        for name, numbers in (rows or {}).items():
            if name not in self.sized:
                raise InputError(f"rows= names {name!r}, which has no rows{suggest(str(name), self.sized)}")
            size = sizes.get(name, self.sized[name].size) or 0
            given["rows", name] = as_rows(numbers, size, f"rows[{name!r}]").to(
                self.vocabulary.store.like.device
            )
        return Request(keys, frozenset(rows or ())), given

    def _replace(self, name: str, value: Any) -> dict[str, Any]:
        words, like = self.vocabulary, self.vocabulary.store.like
        if name in words.sorts:
            sort = words.sorts[name]
            if sort.numbered_by or sort.subset or sort.names:
                user = sort.numbered_by or "its declaration"
                raise InputError(
                    f"the data of {name!r} cannot be replaced, as {user} refers to its rows; "
                    f"choose a batch with rows={{{name!r}: indices}}"
                )
            return {sort.source: as_elements(value, f"{name}=", like)}
        if name in words.aligned:
            sources = words.aligned[name].sources
            return dict(zip(sources, words.as_columns(value, len(sources), f"{name}="), strict=True))
        if name in self.supervision:
            supervised = self.supervision[name]
            if not isinstance(value, tuple):
                return {supervised.labels: supervised.read(value, like)}
            inputs = words.as_columns(value[:-1], len(supervised.inputs), f"{name}=(X, y), less y")
            keys = [own for own, _ in supervised.inputs]
            return {
                supervised.labels: supervised.read(value[-1], like),
                **dict(zip(keys, inputs, strict=True)),
            }
        if name in self.sized:
            raise InputError(
                f"a relation cannot be replaced; choose its tuples with rows={{{name!r}: indices}}"
            )
        known = [*words.sorts, *words.aligned, *self.supervision]
        raise InputError(f"{name!r} is no keyword and no domain{suggest(name, known)}")
