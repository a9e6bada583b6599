"""Formulas in a normal form, in which rules that differ only in their predicates and signs look alike."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from tollens.syntax import tree
from tollens.syntax.tree import Binder, Formula, Term
from tollens.theory.checking import Checked
from tollens.theory.logic.logics import Logic
from tollens.theory.symbols import Head, Sparse
from tollens.theory.vocabulary import Vocabulary

LISTED_FROM = 4
"""From this many literals on the same arguments, a conjunction gathers them as one list."""

STACKED_FROM = 5
"""Fewer rules than this are quicker one by one, if stacking them means joining tables."""


class Shape(NamedTuple):
    """A node of the normal form.

    | kind | detail | parts |
    |---|---|---|
    | "constant" | true or false | |
    | "literal" | `Literals`, one a rule | |
    | "list" | `Literals`, several a rule | |
    | "atom" | a relation, comparison or indexed atom | |
    | "not", "sharp" | | one; "sharp" is Gödel's negation |
    | "and" | the t-norm | two or more |
    | "all" | the t-norm | one list |
    | "implies", "iff", "xor" | | two; "xor" may have more |
    | "count" | kind and k | one list, or any formulas |
    | "quantified" | `Scope` | the body |
    | "exact" | the whole formula, and whether it is a rule | |
    """

    kind: str
    detail: Any = None
    parts: tuple["Shape", ...] = ()


class Literal(NamedTuple):
    head: Head
    column: int
    negated: bool


class Literals(NamedTuple):
    """Literals on the same arguments: one row for each rule."""

    arguments: tuple[Term, ...]
    rows: tuple[tuple[Literal, ...], ...]


class Scope(NamedTuple):
    """A quantifier. `kind` is also "leading", for a rule's leading `forall`s taken together.

    Attributes:
        guards: The conditions of its `where`.
        implicit: True if `guards` are relations taken out of the body, outside which it is neutral. The
            rows that they leave out still count in a mean.
    """

    kind: str
    k: int | None
    binders: tuple[Binder, ...]
    guards: tuple[Formula, ...]
    implicit: bool = False


class Group(NamedTuple):
    """Rules of one shape, with their positions in the list that they came from."""

    shape: Shape
    logic: Logic
    rules: list[Checked]
    positions: list[int]


def negation(shape: Shape) -> Shape:
    if shape.kind == "literal":
        arguments, (((head, column, negated),),) = shape.detail
        return Shape("literal", Literals(arguments, ((Literal(head, column, not negated),),)))
    return shape.parts[0] if shape.kind == "not" else Shape("not", None, (shape,))


def conjuncts(formula: Formula) -> list[Formula]:
    if isinstance(formula, tree.And):
        return [conjunct for part in formula.parts for conjunct in conjuncts(part)]
    return [] if formula is tree.TRUE or formula == tree.TRUE else [formula]


def leading(formula: Formula) -> tuple[tuple[Binder, ...], tuple[Formula, ...], Formula]:
    """The binders and guards of a formula's leading `forall`s, and their body."""
    binders: tuple[Binder, ...] = ()
    guards: list[Formula] = []
    while isinstance(formula, tree.Quantified) and formula.kind == "forall":
        binders += formula.binders
        guards += conjuncts(formula.guard)
        formula = formula.body
    return binders, tuple(guards), formula


def _listed(literals: Iterable[Shape]) -> Shape:
    details = [literal.detail for literal in literals]
    return Shape("list", Literals(details[0].arguments, (tuple(detail.rows[0][0] for detail in details),)))


class Shaper:
    """Puts formulas into the normal form of one logic."""

    def __init__(self, vocabulary: Vocabulary, logic: Logic) -> None:
        self.vocabulary = vocabulary
        self.logic = logic
        self.arrow = logic.arrow

    def rule(self, formula: Formula) -> Shape:
        if self.logic.reading == "exact":
            return Shape("exact", (formula, True))
        binders, guards, body = leading(formula)
        return self._quantified(Scope("leading", None, binders, guards), body)

    def formula(self, node: Formula) -> Shape:
        exact = self.logic.reading == "exact"
        return Shape("exact", (node, False)) if exact else self._gathered(self._shape(node))

    def _shape(self, node: Formula) -> Shape:
        """The shape, with conjunctions left open for more parts."""
        match node:
            case tree.Atom():
                return self._atom(node)
            case tree.And(parts):
                return self._and(self.logic.tnorm, map(self._shape, parts))
            case tree.Or(parts):
                tnorm = self.logic.disjunction or self.logic.tnorm
                return negation(self._and(tnorm, (negation(self._shape(part)) for part in parts)))
            case tree.Not((part,)) if self.logic.negation == "standard":
                return negation(self._shape(part))
            case tree.Implies((premise, conclusion)) if self.arrow[0] == "material":
                return negation(
                    self._and(self.arrow[1], (self._shape(premise), negation(self._shape(conclusion))))
                )
            case tree.Not() | tree.Implies() | tree.Iff() | tree.Xor():
                kind = "sharp" if isinstance(node, tree.Not) else type(node).__name__.lower()
                return Shape(kind, None, tuple(map(self._shape, node.parts)))
            case tree.Count(kind, k, parts):
                shapes = tuple(map(self._shape, parts))
                alike = all(s.kind == "literal" and s.detail[0] == shapes[0].detail[0] for s in shapes)
                return Shape("count", (kind, k), (_listed(shapes),) if alike else shapes)
            case tree.Quantified(kind, k, binders, (guard, body)):
                return self._quantified(Scope(kind, k, binders, tuple(conjuncts(guard))), body)
            case tree.Truth(value):
                return Shape("constant", value)
        return Shape("atom", node)

    def _atom(self, atom: tree.Atom) -> Shape:
        symbol = self.vocabulary.predicates[atom.predicate]
        if isinstance(symbol, Sparse):
            return Shape("atom", atom)
        head, column, arguments = symbol.head, symbol.column, atom.parts
        if head.in_logs is not None and self.logic.reading == "log":
            head = head.in_logs
        if head.index is not None:
            last = arguments[-1]
            if not (isinstance(last, tree.Value) and (row := self._row(head, last)) is not None):
                return Shape("atom", atom)
            column, arguments = row, arguments[:-1]
        return Shape("literal", Literals(arguments, ((Literal(head, column, False),),)))

    def _row(self, head: Head, value: tree.Value) -> int | None:
        """The column of a constant class, where the classes are 0, 1, 2, ..."""
        assert head.index is not None and head.width is not None
        numbered = head.index.counts and isinstance(value.value, int) and 0 <= value.value < head.width
        return int(value.value) if numbered else None

    def _and(self, tnorm: str, shapes: Iterable[Shape]) -> Shape:
        parts: list[Shape] = []
        for shape in shapes:
            if shape.kind == "and" and shape.detail == tnorm:
                parts += shape.parts
            else:
                parts.append(shape)
        return Shape("and", tnorm, tuple(parts))

    def _gathered(self, shape: Shape) -> Shape:
        """Replace each conjunction's many literals on the same arguments by one list."""
        if not shape.parts or shape.kind == "quantified":
            return shape
        parts = [self._gathered(part) if part.parts else part for part in shape.parts]
        if shape.kind == "and" and len(parts) >= LISTED_FROM:
            alike: dict[Hashable, list[Shape]] = {}
            for place, part in enumerate(parts):
                alike.setdefault(part.detail.arguments if part.kind == "literal" else place, []).append(part)
            parts = []
            for same in alike.values():
                parts += [Shape("all", shape.detail, (_listed(same),))] if len(same) >= LISTED_FROM else same
        if shape.kind == "and" and len(parts) == 1:
            return parts[0]
        return Shape(shape.kind, shape.detail, tuple(parts))

    def _quantified(self, scope: Scope, body: Formula) -> Shape:
        shape = self._shape(body)
        if not scope.guards and scope.binders and self.vocabulary.has_relations:
            bound = {tree.Name(name) for binder in scope.binders for name in binder.names}
            if scope.kind not in ("forall", "leading"):
                relations, shape = self._relations(shape, bound)
            elif shape.kind == "implies":
                relations, premise = self._relations(shape.parts[0], bound)
                shape = Shape("implies", None, (premise, shape.parts[1]))
            else:
                relations, violation = self._relations(negation(shape), bound)
                shape = negation(violation)
            scope = scope._replace(guards=relations, implicit=bool(relations))
        return Shape("quantified", scope, (self._gathered(shape),))

    def _relations(self, shape: Shape, bound: set[tree.Name]) -> tuple[tuple[Formula, ...], Shape]:
        """The relations on bound variables without which a shape is false, and what is left of it."""
        parts = shape.parts if shape.kind == "and" else (shape,)
        taken = [
            part
            for part in parts
            if part.kind == "atom"
            and is_join(part.detail, self.vocabulary)
            and bound.intersection(part.detail.parts)
        ]
        rest = tuple(part for part in parts if part not in taken)
        rest = rest or (Shape("constant", True),)
        left = Shape("and", shape.detail, rest) if len(rest) > 1 else rest[0]
        return tuple(part.detail for part in taken), left


def is_join(formula: Formula, vocabulary: Vocabulary) -> bool:
    """Whether a condition is a relation on plain variables and constants, whose tuples can be listed."""
    if not (isinstance(formula, tree.Atom) and isinstance(vocabulary.predicates[formula.predicate], Sparse)):
        return False
    return not any(map(tree.parts_of, formula.parts))


def _template(shape: Shape) -> Hashable:
    """The shape without its literals. Conjunctions' lists are padded, so near lengths are alike."""
    kind, detail, parts = shape
    if kind == "literal":
        return detail.arguments
    if kind == "all":
        arguments, (row,) = parts[0].detail
        return kind, detail, arguments, max(2, ((len(row) - 1).bit_length() + 1) // 2)
    if kind == "list":
        return kind, detail.arguments, len(detail.rows[0])
    return kind, detail, *map(_template, parts)


def _stacked(shapes: Sequence[Shape]) -> Shape:
    kind, detail, parts = shapes[0]
    if kind in ("literal", "list"):
        return Shape(kind, Literals(detail.arguments, tuple(shape.detail.rows[0] for shape in shapes)))
    return Shape(
        kind, detail, tuple(_stacked([shape.parts[i] for shape in shapes]) for i in range(len(parts)))
    )


def _is_mixed(shape: Shape) -> bool:
    """Whether some place in stacked rules reads from several tables, which must first be joined."""
    if shape.kind == "literal":
        return len({(head, negated) for ((head, _, negated),) in shape.detail.rows}) > 1
    return any(map(_is_mixed, shape.parts))


def group(rules: Sequence[Checked], vocabulary: Vocabulary, logic: Logic, *, own: bool = True) -> list[Group]:
    """Stack the rules of each shape. With `own`, a rule's own logic comes before `logic`."""
    shapers: dict[Logic, Shaper] = {}
    members: dict[Hashable, list[tuple[int, Shape]]] = {}
    for position, rule in enumerate(rules):
        chosen = (rule.logic if own else None) or logic
        shaper = shapers.get(chosen) or shapers.setdefault(chosen, Shaper(vocabulary, chosen))
        shape = shaper.rule(rule.formula)
        members.setdefault((shaper, rule.sorts, _template(shape)), []).append((position, shape))
    groups = []
    for (shaper, *_), alike in members.items():  # type: ignore[misc]
        few = len(alike) < STACKED_FROM and _is_mixed(_stacked([shape for _, shape in alike]))
        for together in [[member] for member in alike] if few else [alike]:
            positions, shapes = map(list, zip(*together, strict=True))
            groups.append(Group(_stacked(shapes), shaper.logic, [rules[p] for p in positions], positions))
    return groups
