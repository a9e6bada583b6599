"""Checks a theory's declarations and turns them into symbols, stored tensors and registered modules."""

import math
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from tollens.core.errors import InputError, LimitError, suggest
from tollens.theory import declarations as declared
from tollens.theory.declarations import Declaration, as_names
from tollens.theory.domains import Sort, Sorts, as_tuples
from tollens.theory.elements import MAX_CELLS, as_elements, as_rows, as_tensor, each, length
from tollens.theory.estimators import Estimator, is_estimator
from tollens.theory.labels import as_labels, as_truths
from tollens.theory.run.joins import first_occurrences
from tollens.theory.similarity import Distance
from tollens.theory.store import Store
from tollens.theory.symbols import Aligned, Callee, Constant, Fuzzy, Head, HeadKind, Map, Sparse


def module_of(function: Any) -> nn.Module | None:
    """The module that a function is, or is a method of."""
    owner = getattr(function, "__self__", function)
    return owner if isinstance(owner, nn.Module) else None


def identity_of(function: Any) -> tuple[int, int]:
    """Equal for the same function. A bound method is a new object each time that it is looked up."""
    return id(getattr(function, "__self__", function)), id(getattr(function, "__func__", function))


def _like(declarations: Iterable[Declaration], modules: Iterable[nn.Module]) -> Tensor:
    """An empty tensor on the device, and with the precision, of the first parameters or data."""
    functions = [getattr(declaration, "function", None) for declaration in declarations]
    functions = [f.function if isinstance(f, declared.Slice) else f for f in functions]
    owners = [*filter(lambda owner: owner is not None, map(module_of, functions)), *modules]
    found = [parameter for owner in owners for parameter in owner.parameters()]  # type: ignore[union-attr]
    found += [getattr(declaration, "data", None) for declaration in declarations] + functions
    given = sorted((x for x in found if isinstance(x, Tensor)), key=lambda x: not x.is_floating_point())
    if not given:
        return torch.empty(0)
    return torch.empty(0, device=given[0].device, dtype=torch.promote_types(given[0].dtype, torch.float32))


class Vocabulary:
    """Every name that a theory's rules may use.

    Attributes:
        elements: For each name in a domain that was given as a list of names, the domains that have it.
        origins: For the identity of each object given as data, its declaration's name and its store key.
        modules: The modules found in the declarations, by the first name that was declared with each.
    """

    def __init__(self, declarations: list[Declaration], modules: Iterable[nn.Module]) -> None:
        self.store = Store(_like(declarations, modules))
        self.sorts = Sorts()
        self.aligned: dict[str, Aligned] = {}
        self.predicates: dict[str, Fuzzy | Sparse] = {}
        self.functions: dict[str, Map] = {}
        self.constants: dict[str, Constant] = {}
        self.elements: dict[str, list[Sort]] = {}
        self.heads: list[Head] = []
        self.modules: dict[str, nn.Module] = {}
        self.origins: dict[int, tuple[str, str]] = {}
        self._callees: dict[tuple, Callee] = {}
        self._sliced: dict[tuple, Head] = {}
        self._declare_domains(declarations)
        for declaration in declarations:
            self._declare(declaration)
        self.has_relations = any(isinstance(symbol, Sparse) for symbol in self.predicates.values())

    def callee(
        self,
        function: Any,
        name: str,
        *,
        kind: str = "value",
        fixed: bool = False,
        names: tuple[str, ...] = (),
    ) -> Callee:
        """The shared record of a function, which is made and registered on first sight."""
        estimator = is_estimator(function)
        if not (estimator or callable(function)):
            raise InputError(f"{name!r}: its function must be callable, and is a {type(function).__name__}")
        fixed = fixed or estimator or getattr(function, "fixed", False) is True
        key = (identity_of(function), (kind, names) if estimator else None)
        if key not in self._callees:
            self._callees[key] = Callee(
                Estimator(function, kind, names) if estimator else function, name, fixed
            )
            owner = module_of(function)
            if owner is not None and owner not in self.modules.values():
                self.modules[name] = owner
        self._callees[key].fixed |= fixed
        return self._callees[key]

    def value_of(self, name: str) -> Any:
        """An individual's element."""
        if name not in self.constants:
            raise InputError(f"unknown individual {name!r}{suggest(name, self.constants)}")
        constant = self.constants[name]
        if constant.value is not None:
            return self.store.get(constant.value)
        return each(self.store.get(constant.sort.source), lambda tensor: tensor[constant.row])

    def _declare_domains(self, declarations: list[Declaration]) -> None:
        domains = [domain for domain in declarations if isinstance(domain, declared.Domain)]
        for domain in sorted(domains, key=lambda domain: domain.within is not None):
            self.sorts.declare(domain, self.store)
            if domain.data is not None:
                self.origins.setdefault(id(domain.data), (domain.name, self.sorts[domain.name].source))
            if domain.within is None:
                for name in self.sorts[domain.name].names:
                    self.elements.setdefault(name, []).append(self.sorts[domain.name])
        for declaration in declarations:
            match declaration:
                case declared.Rows(domains=names) | declared.Function(returns=str(names)):
                    for name in as_names(names):
                        self.sorts.mention(name)

    def _declare(self, declaration: Declaration) -> None:
        match declaration:
            case declared.Rows():
                self._rows(declaration)
            case declared.Individual():
                self._add(self.constants, declaration.name, self._individual(declaration))
            case declared.Function(name, domains, function, returns):
                sorts = self._sorts(domains, f"Function {name!r}")
                result = sorts[0] if returns is None else self.sorts[returns]
                self._add(self.functions, name, Map(sorts, result, self.callee(function, name)))
            case declared.Predicate():
                self._predicate(declaration)
            case declared.Labels() | declared.Classes():
                self._logits(declaration)
            case declared.Relation():
                self._relation(declaration)
            case declared.TruthTable():
                self._truth_table(declaration)

    def _add(self, symbols: dict[str, Any], name: str, symbol: Any) -> None:
        if not isinstance(name, str) or not name:
            raise InputError(f"a declaration's name is a string, not {name!r}")
        name = unicodedata.normalize("NFC", name)
        ranges_over = isinstance(symbol, Sparse | Aligned)  # these may follow `in`, as domains do
        if name in symbols or (ranges_over and (name in self.sorts or name in self.aligned)):
            raise InputError(f"{name!r} is declared twice")
        symbols[name] = symbol

    def _sorts(self, domains: declared.Domains, user: str) -> tuple[Sort, ...]:
        if not isinstance(domains, str | list | tuple) or not domains:
            raise InputError(f"{user}: its second argument names its domain, or its domains")
        return tuple(self.sorts.named(name, user) for name in as_names(domains))

    def _head(self, kind: HeadKind, sorts: tuple[Sort, ...], **fields: Any) -> Head:
        self.heads.append(head := Head(kind, sorts, **fields))
        return head

    def _column(self, name: str, head: Head, column: int = 0) -> None:
        head.names.setdefault(column, name)
        self._add(self.predicates, name, Fuzzy(head, column))

    def _rows(self, rows: declared.Rows) -> None:
        user = f"Rows {rows.name!r}"
        sorts = self._sorts(rows.domains, user)
        columns = self.as_columns(rows.data, len(sorts), user)
        sources = tuple(self.store.put(f"rows:{rows.name}:{i}", column) for i, column in enumerate(columns))
        for given, source in zip(rows.data, sources, strict=True):
            self.origins.setdefault(id(given), (rows.name, source))
        self._add(self.aligned, rows.name, Aligned(sorts, sources, length(columns[0])))

    def as_columns(self, data: Any, count: int, user: str) -> list:
        """`count` aligned batches of elements."""
        if not isinstance(data, list | tuple) or len(data) != count:
            raise InputError(f"{user}: its data is a tuple of {count} columns, one for each domain")
        columns = [as_elements(column, f"{user}: a column", self.store.like) for column in data]
        if len(set(map(length, columns))) > 1:
            raise InputError(f"{user}: its columns differ in length: {list(map(length, columns))}")
        return columns

    def _individual(self, individual: declared.Individual) -> Constant:
        user = f"Individual {individual.name!r}"
        sort = self.sorts.named(individual.domain, user)
        if (individual.value is None) == (individual.row is None):
            raise InputError(f"{user} needs a value or a row=, and not both")
        if individual.row is not None:
            if individual.learn:
                raise InputError(f"{user}: to be learned it needs a value to start from, not a row")
            return Constant(sort, row=int(as_rows([individual.row], sort.claim_rows(user), user)))
        value = self._element(individual.value, sort, user)
        if individual.learn and not isinstance(value, nn.Parameter):
            if not isinstance(value, Tensor) or not value.is_floating_point():
                raise InputError(f"{user}: only a tensor of real numbers can be learned")
            value = nn.Parameter(value.detach().clone())
        return Constant(sort, value=self.store.put(f"individual:{individual.name}", value))

    def _element(self, value: Any, sort: Sort, user: str) -> Any:
        """One element, shaped and typed like the elements of `sort`."""
        like = self.store.like
        if isinstance(value, Mapping):
            return {key: as_tensor(part, user, like) for key, part in value.items()}
        element = as_tensor(sort.row_of(value, user), user, like)
        data = None if sort.size is None else self.store.get(sort.source)
        if not isinstance(data, Tensor):
            return element.to(like.device)
        if element.numel() != math.prod(data.shape[1:]):
            shapes = f"{tuple(element.shape)}, and the elements of {sort.name!r} {tuple(data.shape[1:])}"
            raise InputError(f"{user} has shape {shapes}")
        if isinstance(element, nn.Parameter):
            return element
        return element.to(data.device, torch.result_type(element, data)).reshape(data.shape[1:])

    def _predicate(self, predicate: declared.Predicate) -> None:
        name, function, column = predicate.name, predicate.function, 0
        user = f"Predicate {name!r}"
        sorts = self._sorts(predicate.domains, user)
        if isinstance(function, declared.Slice):
            column = function.column
            if not isinstance(column, int) or column < 0:
                raise InputError(f"{user}: a Slice's column is a whole number from 0, not {column!r}")
            if predicate.known is not None:
                raise InputError(f"{user}: for known= on several columns, declare them with Labels")
            callee = self.callee(function.function, name, kind="probability", fixed=predicate.fixed)
            if (callee, sorts) not in self._sliced:
                self._sliced[callee, sorts] = self._head("probability", sorts, callee=callee)
            head = self._sliced[callee, sorts]
            head.width = max(head.width or 0, column + 1)
        elif callable(function) or is_estimator(function):
            callee = self.callee(function, name, kind="truth", fixed=predicate.fixed, names=(name,))
            head = self._head("probability", sorts, callee=callee)
            if isinstance(function, Distance):
                logs = Callee(replace(function, in_logs=True), name, fixed=True)
                head.in_logs = Head("log", sorts, names=head.names, callee=logs)
        else:
            head = self._head("probability", sorts, table=self._given(function, sorts, name))
        self._column(name, head, column)
        self._describe(head, predicate.known, None if predicate.shares is None else {name: predicate.shares})

    def _given(self, values: Any, sorts: tuple[Sort, ...], name: str) -> str:
        user = f"Predicate {name!r}"
        table = as_tensor(values, f"{user}: a function that is not callable", self.store.like)
        shape = tuple(sort.claim_rows(user) for sort in sorts)
        if table.shape not in (shape, (*shape, 1)):
            raise InputError(f"{user}: its truth values must have shape {shape}, not {tuple(table.shape)}")
        return self.store.put(f"table:{name}", table.to(self.store.like.device))

    def _logits(self, declaration: declared.Labels | declared.Classes) -> None:
        names = as_names(declaration.names)
        kind: HeadKind = "softmax" if isinstance(declaration, declared.Classes) else "sigmoid"
        if not names:
            raise InputError(f"{type(declaration).__name__} needs at least one name")
        user = f"{type(declaration).__name__} {names[0]!r}"
        columns = (
            names if declaration.index is None else tuple(self.sorts.named(declaration.index, user).names)
        )
        callee = self.callee(
            declaration.function, names[0], kind=kind, fixed=declaration.fixed, names=columns
        )
        head = self._head(kind, self._sorts(declaration.domain, user), width=len(names), callee=callee)
        if declaration.index is not None:
            if len(names) > 1:
                raise InputError(f"{user}: with index=, give one name")
            head.index = self.sorts.named(declaration.index, user)
            head.width = head.index.claim_rows(user)
        elif kind == "softmax" and len(names) == 1:
            raise InputError(f"{user}: name each class, or name the domain of classes with index=")
        for column, name in enumerate(names):
            self._column(name, head, column)
        self._describe(head, declaration.known, declaration.shares)

    def _describe(self, head: Head, known: Any, shares: Any) -> None:
        """Record what the user knows of a head's values."""
        if len(head.sorts) > 1 and (known is not None or shares is not None):
            raise InputError(f"{head.name!r}: known= and shares= are for predicates of one element")
        if known is not None:
            user, like = f"{head.name!r}: known=", self.store.like
            truths = as_truths(as_labels(known, head, user, like), head, like)
            if len(truths) != head.sorts[0].claim_rows(user):
                raise InputError(f"{user} has {len(truths)} rows, and its domain {head.sorts[0].size}")
            head.known = self.store.put(f"known:{head.name}", truths)
        if shares is not None:
            head.shares |= _shares(shares, head)

    def _relation(self, relation: declared.Relation) -> None:
        user = f"Relation {relation.name!r}"
        sorts = self._sorts(relation.domains, user)
        tuples = as_tuples(relation.tuples, sorts, user).to(self.store.like.device)
        tuples = tuples[first_occurrences(*tuples.unbind(1))]
        key = self.store.put(f"relation:{relation.name}", tuples)
        self._add(self.predicates, relation.name, Sparse(sorts, key, len(tuples)))

    def _truth_table(self, table: declared.TruthTable) -> None:
        user = f"TruthTable {table.name!r}"
        sorts = self._sorts(table.domains, user)
        shape = tuple(sort.claim_rows(user) for sort in sorts)
        if table.world not in ("open", "closed") or not 0 < table.initial < 1:
            raise InputError(f"{user}: world is 'open' or 'closed', and initial is between 0 and 1")
        if math.prod(shape) > MAX_CELLS:
            raise LimitError(f"{user} has {math.prod(shape):,} cells; the limit is {MAX_CELLS:,}")
        true, false = (as_tuples(facts, sorts, user).unbind(1) for facts in (table.true, table.false))
        known = self.store.like.new_full(shape, torch.nan)
        known[true] = 1
        if (both := known[false] == 1).any():
            fact = tuple(int(column[both.cpu()][0]) for column in false)
            raise InputError(f"{user}: the tuple of rows {fact} is listed as both true and false")
        known[false] = 0
        if table.world == "closed":
            head = self._head(
                "probability", sorts, table=self.store.put(f"table:{table.name}", known.nan_to_num())
            )
        else:
            logits = nn.Parameter(torch.full_like(known, table.initial).logit())
            head = self._head("sigmoid", sorts, table=self.store.put(f"table:{table.name}", logits))
            if len(true[0]) or len(false[0]):
                head.known = self.store.put(f"known:{table.name}", known.flatten())
        self._column(table.name, head)


def _shares(shares: Any, head: Head) -> dict[int, float]:
    user = f"{head.name!r}: shares="
    if isinstance(shares, Mapping):
        columns = head.index.names if head.index else {name: column for column, name in head.names.items()}
        for name in shares:
            if name not in columns:
                raise InputError(f"{user} names {name!r}{suggest(str(name), columns)}")
        stated = {columns[name]: float(share) for name, share in shares.items()}
    else:
        stated = dict(enumerate(as_tensor(shares, user).flatten().tolist()))
        if len(stated) != head.width:
            raise InputError(f"{user} has {len(stated)} values for {head.width} columns")
    total = sum(stated.values())
    if not all(0 <= share <= 1 for share in stated.values()):
        raise InputError(f"{user} must be between 0 and 1")
    if head.kind == "softmax" and (total > 1.02 or (len(stated) == head.width and total < 0.98)):
        raise InputError(f"{user} must sum to 1, not {total:g}")
    return stated
