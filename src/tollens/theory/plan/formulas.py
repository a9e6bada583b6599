"""Lowers a shape to the graph: one block for each quantifier, over the atoms of its body."""

from collections.abc import Hashable, Sequence
from functools import reduce
from itertools import islice

from tollens.theory.checking import Checked
from tollens.theory.logic.aggregators import Aggregator
from tollens.theory.logic.logics import CRISP, Logic
from tollens.theory.plan.algebra import Algebra, QuickLogAlgebra, Truth, algebra_of
from tollens.theory.plan.atoms import Atoms, Field
from tollens.theory.plan.bodies import Body
from tollens.theory.plan.exact import ExactRule
from tollens.theory.plan.frames import Frame, Rows, Variables
from tollens.theory.plan.graph import Node
from tollens.theory.plan.grids import Axes, Axis, in_order
from tollens.theory.plan.heads import Heads
from tollens.theory.plan.shapes import Scope, Shape, Shaper
from tollens.theory.plan.terms import Terms
from tollens.theory.run.blocks import Block
from tollens.theory.run.census import take_census


def _counts(shape: Shape) -> bool:
    counter = shape.kind == "count" or (shape.kind == "quantified" and shape.detail.k is not None)
    return counter or any(map(_counts, shape.parts))


class Formulas:
    """The lowering of rules of one shape in one logic. Their results lie along `rule_axis`."""

    def __init__(self, heads: Heads, rules: Sequence[Checked], logic: Logic) -> None:
        self.heads, self.rules, self.logic = heads, rules, logic
        self.context, self.graph = heads.context, heads.graph
        self.algebra = algebra_of(self.graph, logic)
        self.rule_axis = Axis(-1, self.graph(int, len(rules)))
        self._opened: dict[Hashable, Rows] = {}

    def whole(self, shape: Shape) -> Field:
        """The rules' truth. The log logic tries its quick form first, which spends no more than the other."""
        field = self.field(shape, {})
        if self.logic.reading != "log" or _counts(shape):
            return field
        context, self.algebra = self.context, QuickLogAlgebra(self.graph, self.logic)
        spent = dict(context.costs), dict(context.checks)
        quick = self.field(shape, {})
        context.costs, context.checks = spent
        return Field(self.algebra.of(self.graph.unless_nan(quick.truth.holds, field.truth.holds)), field.axes)

    def field(self, shape: Shape, variables: Variables) -> Field:
        """A formula's truth over the axes of its free variables."""
        atoms = self.atoms(variables)
        if (leaf := self._leaf(shape, atoms)) is not None:
            return leaf
        body = Body()
        truth = self._connect(shape, atoms, body, self.algebra.on(body.graph))
        sides = [self.graph.item(self._run(*body.close([side], body.axes), body.axes), 0) for side in truth]
        return Field(Truth(*sides), body.axes)

    def census(self, shape: Shape, keep: int) -> Node:
        """The rows that break the rules, and the `keep` worst of each."""
        rows, body, truth = self._open(shape, {})
        axes = (*rows.pooled, self.rule_axis)
        block, leaves = body.close([truth.fails], axes, self.algebra.quantifier("exists"), rows.pooled)
        sizes = self._spend(block, axes)
        picks = [rows.variables[name].picks for binder in shape.detail.binders for name in binder.names]
        variables = self.graph.pack([self.graph.pack([axes.index(p.axes[0]), p.rows]) for p in picks])
        return self.graph(
            take_census, block.body, sizes, rows.total, variables, keep, *self._aligned(leaves, axes)
        )

    def atoms(self, variables: Variables) -> Atoms:
        terms = Terms(self.heads.calls, self.rules[0], variables)
        return Atoms(self.heads, terms, self.rules, self.logic, self.rule_axis)

    def _leaf(self, shape: Shape, atoms: Atoms) -> Field | None:
        """The shape's truth, if it is not a connective that belongs in a body."""
        kind, detail, parts = shape
        match kind:
            case "constant":
                return atoms.constant(detail)
            case "literal":
                return atoms.literals(detail, listed=False)
            case "atom":
                return atoms.atom(detail)
            case "quantified":
                return self._quantified(shape, atoms.terms.variables)
            case "exact":
                return ExactRule(self).field(detail[0], atoms.terms.variables, averaged=detail[1])
            case "all":
                truth, axes = atoms.literals(parts[0].detail, listed=True)
                return Field(~self.algebra.along_first(~truth)(self.algebra.disjoiner(detail)), axes)
            case "count" if parts[0].kind == "list":
                truth, axes = atoms.literals(parts[0].detail, listed=True)
                return Field(self.algebra.count(detail[0], detail[1], self.algebra.along_first(truth)), axes)
        return None

    def _connect(self, shape: Shape, atoms: Atoms, body: Body, algebra: Algebra) -> Truth:
        if (leaf := self._leaf(shape, atoms)) is not None:
            return body.leaf(leaf)
        parts = [self._connect(part, atoms, body, algebra) for part in shape.parts]
        match shape.kind:
            case "not":
                return ~parts[0]
            case "sharp":
                return algebra.sharp_negation(parts[0])
            case "and":
                return algebra.conjunction(shape.detail, parts)
            case "implies":
                return algebra.implication(*parts)
            case "iff":
                return algebra.equivalence(*parts)
            case "xor":
                return reduce(lambda first, second: ~algebra.equivalence(first, second), parts)
        kind, k = shape.detail
        return algebra.count(kind, k, algebra.along_first(algebra.listed(parts)))

    def frame(self, scope: Scope, outer: Variables) -> Frame:
        """Bind a quantifier's variables, join its relations, and then test its other conditions in order."""
        frame = Frame(self.context, self.rules[0], outer, scope)
        waiting = list(frame.joins)
        while waiting:
            waiting.remove(atom := frame.next_join(waiting))
            terms = self.atoms(frame.variables).terms
            terms.spend(f"join {atom.predicate}", (frame.join(atom, terms.arguments(atom)),))
        guards, earlier = Formulas(self.heads, self.rules[:1], CRISP), len(self.context.checks)
        for condition in scope.guards:
            if condition not in frame.joins:
                shape = Shaper(self.context.vocabulary, CRISP).formula(condition)
                truth, axes = guards.field(shape, dict(frame.variables))
                frame.keep(truth.holds, axes)
        self.context.guard_checks.update(islice(self.context.checks, earlier, None))
        return frame

    def _open(self, shape: Shape, outer: Variables) -> tuple[Rows, Body, Truth]:
        key = shape.detail, *outer.items()
        if key not in self._opened:
            self._opened[key] = self.frame(shape.detail, outer).rows()
        rows, body = self._opened[key], Body()
        algebra = self.algebra.on(body.graph)
        return rows, body, self._connect(shape.parts[0], self.atoms(rows.variables), body, algebra)

    def _quantified(self, shape: Shape, outer: Variables) -> Field:
        rows, body, truth = self._open(shape, outer)
        rest = tuple(axis for axis in in_order(body.axes, rows.pooled) if axis not in rows.segmented)
        axes = (*rows.segmented, *rest)
        kept = (*rows.outer, *(axis for axis in rest if axis not in rows.pooled))

        def pooled(aggregator: Aggregator, truth: Truth = truth) -> Truth:
            outputs = [truth[side] for side in aggregator.sides]
            closed = body.close(outputs, axes, aggregator, rows.pooled, segmented=bool(rows.segmented))
            return self.algebra.aggregated(aggregator, self._run(*closed, axes, rows))

        kind, k = shape.detail[:2]
        if kind == "exists":
            result = pooled(self.algebra.quantifier(kind))
        elif kind in ("forall", "leading"):
            result = ~pooled(self.algebra.quantifier(kind), ~truth)
        else:
            result = self.algebra.count(kind, k, pooled)
        if rows.segmented:
            result = Truth(*(self.context.shaped(side, rows.outer) for side in result))
        return Field(result, kept)

    def _run(
        self, block: Block, leaves: list[tuple[Node, Axes]], axes: Axes, rows: Rows | None = None
    ) -> Node:
        segments, total = (None, None) if rows is None else (rows.segments, rows.total)
        return self.graph(block, self._spend(block, axes), segments, total, *self._aligned(leaves, axes))

    def _spend(self, block: Block, axes: Axes) -> Node:
        """Record a block's cost, and give its sizes."""
        sizes = self.context.sizes(axes)
        several = sum(axis != self.rule_axis for axis in axes) > 1 or len(self.rules) > 64
        self.context.spend(self.rules[0].rule, self.graph(block.cost, sizes), check=several)
        return sizes

    def _aligned(self, leaves: list[tuple[Node, Axes]], axes: Axes) -> list[Node]:
        return [self.context.aligned(node, own, axes) for node, own in leaves]
