"""Lowers a rule in the exact logic. Each quantifier's rows are listed, and `run.grounding` does the rest."""

from dataclasses import replace
from typing import TYPE_CHECKING

from torch import Tensor

from tollens.syntax import tree
from tollens.theory.logic.logarithms import logit
from tollens.theory.logic.logspace import MeanLog
from tollens.theory.logic.pools import Pool, Segments
from tollens.theory.plan.atoms import Field
from tollens.theory.plan.frames import Variables
from tollens.theory.plan.graph import Node
from tollens.theory.plan.grids import Axes, Axis, Index, in_order
from tollens.theory.plan.heads import Reader
from tollens.theory.plan.shapes import Scope, conjuncts, leading
from tollens.theory.run import grounding
from tollens.theory.run.blame import Blame
from tollens.theory.run.grounding import Filling, Place
from tollens.theory.symbols import Fuzzy

if TYPE_CHECKING:
    from tollens.theory.plan.formulas import Formulas

NUMBERS_A_ROW = 64
"""About how many numbers it takes to ground one row of a quantifier."""


def _mean_log(logs: Tensor, ids: Tensor | None, size: int) -> Tensor:
    return MeanLog()(Pool((0,)) if ids is None else Pool((), Segments(ids, size)), logs)[0].reshape(size)


class ExactRule:
    """Collects the places of one rule's body, with the nodes that fill them."""

    def __init__(self, formulas: "Formulas") -> None:
        self.formulas, self.context, self.graph = formulas, formulas.context, formulas.graph
        self.places: list[Place] = []
        self._fillings: list[Node | tuple[Reader, Index, Axis]] = []

    def field(self, formula: tree.Formula, free: Variables, *, averaged: bool) -> Field:
        """The log truth over the axes of the `free` variables; if `averaged`, the mean of its rows' own."""
        context, graph = self.context, self.graph
        binders, guards, body = leading(formula)
        outer = in_order(*(variable.picks.axes for variable in free.values()))
        variables, axis, cells = self._list(Scope("leading", None, binders, guards), free, outer)
        template = self._place(body, variables, axis, -1)
        logs = graph.later(self, lambda: self._log_truths(template, axis), 1)
        if averaged:
            logs = graph(_mean_log, logs, cells, context.cells(outer))
        return Field(self.formulas.algebra.of(context.shaped(logs, outer)), outer)

    def _list(self, scope: Scope, variables: Variables, outer: Axes) -> tuple[Variables, Axis, Node | None]:
        """A quantifier's rows along one axis, and the cell of the outer grid that each is under."""
        frame = self.formulas.frame(scope, variables)
        self.formulas.atoms(variables).terms.spend("ground", frame.axes(outer), NUMBERS_A_ROW)
        axis, cells = frame.listed(outer)
        return frame.variables, axis, cells

    def _add(self, place: Place, filling: Node | tuple[Reader, Index, Axis]) -> tree.Atom:
        self.places.append(place)
        self._fillings.append(filling)
        return tree.Atom(str(len(self.places) - 1))

    def _place(self, node: tree.Formula, variables: Variables, axis: Axis, level: int) -> tree.Formula:
        """The formula with a numbered atom for each place."""
        context, graph = self.context, self.graph
        match node:
            case tree.Truth():
                return node
            case tree.Quantified(kind, k, binders, (guard, body)):
                inner, own, parents = self._list(
                    Scope(kind, k, binders, tuple(conjuncts(guard))), variables, (axis,)
                )
                name = self._add(Place(level, "quantifier"), graph(Filling, parents))
                return tree.Quantified(
                    kind, k, (), (name, self._place(body, inner, own, int(name.predicate)))
                )
            case tree.Atom(predicate, parts) if isinstance(
                symbol := context.vocabulary.predicates[predicate], Fuzzy
            ):
                atoms, head = self.formulas.atoms(variables), symbol.head
                reader = atoms.reader(head, parts[: len(head.sorts)], symbol.column, self.formulas.rules[0])
                if head.index is None:
                    columns = Index(context.vector([symbol.column]), ())
                else:
                    columns = atoms.terms.rows(parts[-1], head.index, predicate)
                place = Place(level, "class" if head.kind == "softmax" else "label", head.width or 1)
                return self._add(place, (reader, columns, axis))
            case tree.Atom() | tree.Compare() | tree.Member():
                holds, axes = self.formulas.atoms(variables).terms.test(node)
                values = graph(Tensor.expand, context.aligned(holds, axes, (axis,)), axis.size)
                return self._add(Place(level, "test"), graph(Filling, values))
        return replace(node, parts=tuple(self._place(part, variables, axis, level) for part in node.parts))  # type: ignore[arg-type]

    def _log_truths(self, template: tree.Formula, axis: Axis) -> Node:
        context, graph, heads = self.context, self.graph, self.formulas.heads
        tables: dict[Node, int] = {}
        fillings = []
        for filling in self._fillings:
            if not isinstance(filling, Node):
                reader, columns, own = filling
                table, index = heads.raw(reader, whole=True)
                if reader.head.kind == "probability":
                    table = graph(
                        logit, graph(Tensor.t, heads.truths(reader.head, table, "fuzzy").holds), "sigmoid"
                    )
                both = context.columns([index, columns, Index(None, (own,))])
                number = tables.setdefault(table, len(tables))
                filling = graph(Filling, graph.item(both, 0), graph.item(both, 1), number)
            fillings.append(filling)
        blame = Blame(self.formulas.rules[0].rule)
        places = tuple(self.places)
        grounded = graph(
            grounding.ground, template, places, graph.pack(fillings), axis.size, context.like, blame
        )
        return graph(grounding.log_truths, grounded, context.like, *tables)
