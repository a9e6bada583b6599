"""Terms, as elements to call functions on, as row numbers, and as numbers."""

from functools import reduce
from typing import NamedTuple

import torch

from tollens.syntax import show, tree
from tollens.syntax.tree import Term
from tollens.theory.checking import Checked
from tollens.theory.domains import Sort
from tollens.theory.elements import Elements, each, gather
from tollens.theory.plan.calls import Calls, Element, Stored, axes_of, level_of
from tollens.theory.plan.context import Source
from tollens.theory.plan.frames import Variables
from tollens.theory.plan.graph import Node
from tollens.theory.plan.grids import Axes, Index, as_met, in_order
from tollens.theory.run import joins, values
from tollens.theory.run.blame import Blame
from tollens.theory.run.blocks import Cost


class Numbers(NamedTuple):
    """A tensor, with one axis for each of `axes`."""

    node: Node
    axes: Axes


def _as_batch(element: Elements, like: Elements | None) -> Elements:
    if isinstance(element, torch.Tensor) and isinstance(like, torch.Tensor):
        return element.reshape(1, *like.shape[1:])
    return each(element, lambda tensor: tensor[None])


def _grid_cost(verb: str, cells: int, each: int) -> Cost:
    return Cost(f"{verb} on {cells:,} rows", cells * each, cells * each)


class Terms:
    """The terms of one rule, under the variables of one quantifier."""

    def __init__(self, calls: Calls, checked: Checked, variables: Variables) -> None:
        self.calls, self.checked, self.variables = calls, checked, variables
        self.context, self.graph = calls.context, calls.context.graph
        self.vocabulary = calls.context.vocabulary
        self.rule = checked.rule
        self.blamed = Blame(checked.rule)

    def spend(self, verb: str, axes: Axes, each: int = 1) -> None:
        """Record the cost of something that is done for each cell of a grid, with `each` numbers."""
        cost = self.graph(_grid_cost, verb, self.context.cells(axes), each)
        self.context.spend(self.rule, cost, check=len(axes) > 1 or each > 1)

    def elements(self, terms: tuple[Term, ...], sorts: tuple[Sort, ...]) -> list[Element]:
        return [self.element(term, sort) for term, sort in zip(terms, sorts, strict=True)]

    def element(self, term: Term, sort: Sort | None) -> Element:
        """A term as an element of `sort`, which only numbers need to be told."""
        context, graph = self.context, self.graph
        match term:
            case tree.Name(name):
                return self.variables[name]
            case tree.Apply(name, ()):
                constant = self.vocabulary.constants[name]
                if constant.value is None:
                    rows = Index(context.vector([constant.row or 0]), ())
                    return Stored(context.source(constant.sort.source), rows, frozenset())
                data = graph(_as_batch, context.data(constant.value), self._data(constant.sort))
                return Stored(Source(data, graph(int, 1)), Index(None, ()), frozenset())
            case tree.Apply(name, parts):
                function = self.vocabulary.functions[name]
                arguments = self.elements(parts, function.sorts)
                self.spend(f"call {name}", axes_of(*arguments))
                return self.calls.use(
                    function.callee, arguments, f"rule {self.rule.label!r}: function {name!r}"
                )
        assert sort is not None
        node, axes = self.numbers(term)
        data = graph(values.as_batch, node, self._data(sort), sort.name, self.blamed)
        key = frozenset().union(*(axis.key for axis in axes))
        return Stored(Source(data, context.cells(axes)), Index(None, axes), key)

    def _data(self, sort: Sort) -> Node | None:
        """A domain's declared elements, to show what one looks like."""
        return None if sort.size is None else self.context.data(sort.source)

    def rows(self, term: Term, sort: Sort, user: str) -> Index:
        """A term as row numbers of `sort`: as they are, or else found by value."""
        element = self.element(term, sort) if self._sort(term) is not None else None
        if isinstance(element, Stored) and element.source.key == sort.source:
            return element.picks
        if not values.is_numbers(self.vocabulary.store.get(sort.source)):
            what = self._show(term)
            raise self.rule.error(f"{user!r} is known for the rows of {sort.name!r}, and {what!r} is not one")
        node, axes = self.numbers(term)
        domain = self.graph(values.numbers, self.context.data(sort.source), sort.name, self.blamed)
        return Index(self.graph(values.rows_of, node, domain, sort.name, self.blamed), axes)

    def numbers(self, term: Term) -> Numbers:
        context, graph = self.context, self.graph
        match term:
            case tree.Value(value):
                return Numbers(graph(values.constant, value, context.like), ())
            case tree.Arithmetic(sign, (left, right)):
                return self._calculate(sign, self.numbers(left), self.numbers(right))
        element, what = self.element(term, None), self._show(term)
        axes = axes_of(element)

        def make() -> Node:
            source, index = self.calls.locate(element)
            picked = graph(values.numbers, graph(gather, source.data, index.rows), what, self.blamed)
            return context.aligned(context.shaped(picked, index.axes), index.axes, axes)

        if isinstance(element, Stored):
            return Numbers(make(), axes)
        return Numbers(graph.later(("numbers", element), make, level_of(element) + 1), axes)

    def test(self, formula: tree.Formula) -> Numbers:
        """A comparison, a membership or a relation, as Booleans."""
        match formula:
            case tree.Compare(sign, (left, right)):
                return self._compare(sign, left, right)
            case tree.Member((term, *options)):
                tests = [self._compare("=", term, option) for option in options]
                return reduce(lambda either, other: self._calculate("or", either, other), tests)
        assert isinstance(formula, tree.Atom)
        indexes = self.arguments(formula)
        self.spend(f"look up {formula.predicate}", axes := as_met(indexes))
        tuples = self.context.data(self.vocabulary.predicates[formula.predicate].tuples)  # type: ignore[union-attr]
        found = self.graph(joins.contains, tuples, self.context.columns(indexes))
        return Numbers(self.context.shaped(found, axes), axes)

    def arguments(self, atom: tree.Atom) -> list[Index]:
        """A relation's arguments, as row numbers."""
        sorts = self.vocabulary.predicates[atom.predicate].sorts
        return [self.rows(term, sort, atom.predicate) for term, sort in zip(atom.parts, sorts, strict=True)]

    def _compare(self, sign: str, left: Term, right: Term) -> Numbers:
        """Numbers compare by value. Other elements are equal if they are the same row of their domain."""
        sorts = [self._sort(left), self._sort(right)]
        sort = sorts[0]
        if sign in ("=", "!=") and sort is not None and None not in sorts:
            first, second = self.element(left, sort), self.element(right, sort)
            if isinstance(first, Stored) and isinstance(second, Stored) and first.source == second.source:
                return self._calculate(sign, self._identity(first), self._identity(second))
        return self._calculate(sign, self.numbers(left), self.numbers(right))

    def _identity(self, element: Stored) -> Numbers:
        rows = self.graph.item(self.context.columns([element.picks]), 0)
        marks = self.graph(values.identities, element.source.data, rows)
        return Numbers(self.context.shaped(marks, element.picks.axes), element.picks.axes)

    def _calculate(self, sign: str, left: Numbers, right: Numbers) -> Numbers:
        axes = in_order(left.axes, right.axes)
        self.spend("compare", axes)
        sides = [self.context.aligned(node, own, axes) if own else node for node, own in (left, right)]
        return Numbers(self.graph(values.calculate, sign, *sides, self.blamed), axes)

    def _sort(self, term: Term) -> Sort | None:
        """The domain of a variable or an individual."""
        match term:
            case tree.Name(name):
                return self.checked.sorts[int(name)]
            case tree.Apply(name, ()):
                return self.vocabulary.constants[name].sort
        return None

    def _show(self, term: Term) -> str:
        def named(node: tree.Node) -> tree.Node:
            return tree.Name(self.checked.names[int(node.name)]) if isinstance(node, tree.Name) else node

        return show(tree.rewrite(term, named))
