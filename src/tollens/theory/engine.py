"""Holds a theory's checked parts, and keeps a plan for each kind of question that it has been asked."""

import math
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from torch import Tensor, nn

from tollens.core.errors import InputError
from tollens.syntax import Rule, parse_rule, parse_rules, tree
from tollens.theory import declarations as declared
from tollens.theory.arguments import Arguments
from tollens.theory.balance import band_of
from tollens.theory.checking import Checked, check
from tollens.theory.logic.logics import Logic, as_logic
from tollens.theory.plan.context import Context, Request
from tollens.theory.plan.graph import Node
from tollens.theory.plan.planner import Plan, Planner
from tollens.theory.plan.shapes import Group, group
from tollens.theory.supervision import supervise
from tollens.theory.symbols import Fuzzy, Head
from tollens.theory.vocabulary import Vocabulary

MAX_PLANS = 256
"""The most plans that are kept. Past it, the oldest is dropped."""


class Goal(NamedTuple):
    """The terms of the objective that a call needs.

    Attributes:
        logic: The logic of the rules; `None` leaves them out.
        supervised: The names of the losses; `None` for all.
        each: Whether to give each rule's cost, not their weighted sum.
        balance: Whether to give the guard against collapse.
    """

    logic: Logic | None
    supervised: tuple[str, ...] | None = None
    each: bool = False
    balance: bool = False


def _rules(declarations: Iterable[declared.Declaration]) -> Iterator[tuple[Rule, str | Logic | None]]:
    for declaration in declarations:
        if isinstance(declaration, declared.Constraints):
            rules = declaration.rules
            parsed = parse_rules(rules) if isinstance(rules, str | os.PathLike) else rules
            parsed = [parse_rule(rule) if isinstance(rule, str) else rule for rule in parsed]
            yield from ((rule, rule.logic) for rule in parsed)
        elif isinstance(declaration, declared.Constraint):
            rule = parse_rule(declaration.text)
            if declaration.name is not None or declaration.weight is not None:
                weight = rule.weight if declaration.weight is None else declaration.weight
                rule = replace(rule, name=declaration.name or rule.name, weight=weight)
            if not 0 <= rule.weight < math.inf:
                raise rule.error(f"its weight must be 0 or more, not {rule.weight!r}")
            yield rule, declaration.logic or rule.logic


def logic_of(rule: Rule, logic: str | Logic | None) -> Logic | None:
    try:
        return None if logic is None else as_logic(logic)
    except InputError as error:
        raise rule.error(str(error)) from None


class Engine:
    """The working parts behind a `Theory`.

    Attributes:
        parameters: Lists the theory's parameters.
        balanced: The heads that the guard against collapse watches.
    """

    def __init__(
        self,
        declarations: list[declared.Declaration],
        modules: Sequence[nn.Module],
        parameters: Callable[[], Iterable[Tensor]],
        max_work: float,
    ) -> None:
        self.parameters, self.max_work = parameters, max_work
        self.vocabulary = words = Vocabulary(declarations, modules)
        self.store = words.store
        pointwise = [d for d in declarations if isinstance(d, declared.PointwiseConstraint)]
        self.supervision = [
            supervise(constraint, number, words) for number, constraint in enumerate(pointwise)
        ]
        self.rules = [check(rule, logic_of(rule, logic), words) for rule, logic in _rules(declarations)]
        names = [checked.rule.name for checked in self.rules] + [s.name for s in self.supervision]
        seen: set[str | None] = set()
        for name in filter(None, names):
            if name in seen:
                raise InputError(f"two constraints are named {name!r}")
            seen.add(name)
        self.store.put("weights", self.store.like.new_tensor([checked.rule.weight for checked in self.rules]))
        self.arguments = Arguments(words, self.supervision)
        self.balanced = self._balanced()
        self._plans: dict[Hashable, Plan] = {}
        self._groups: dict[Logic, list[Group]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A copy plans afresh, since plans hold the original's functions."""
        return {**self.__dict__, "_plans": {}, "_groups": {}}

    def _balanced(self) -> list[Head]:
        bands = {head: band_of(head, self.supervision, self.store) for head in self.vocabulary.heads}
        if all(band is None for band in bands.values()):
            return []
        used = self.heads_in_rules()
        for head, band in bands.items():
            if band is not None:
                self.store.put(f"band:{head.name}", band)
        return [head for head, band in bands.items() if band is not None and head in used]

    def heads_in_rules(self) -> set[Head]:
        nodes = (node for checked in self.rules for node in tree.walk(checked.formula))
        symbols = (
            self.vocabulary.predicates[node.predicate] for node in nodes if isinstance(node, tree.Atom)
        )
        return {symbol.head for symbol in symbols if isinstance(symbol, Fuzzy)}

    def forget(self) -> None:
        """Drop the plans, with what they computed from the data."""
        self._plans.clear()

    def groups(self, logic: Logic) -> list[Group]:
        if logic not in self._groups:
            self._groups[logic] = group(self.rules, self.vocabulary, logic)
        return self._groups[logic]

    def planner(self, request: Request) -> Planner:
        return Planner(Context(self.vocabulary, request, self.parameters, self.max_work))

    def plan(self, key: Hashable, request: Request, build: Callable[[Planner], Sequence[Node]]) -> Plan:
        """The plan that `build` makes, which is kept under `key`."""
        plan = self._plans.get((key, request))
        if plan is None or plan.is_stale():
            if len(self._plans) >= MAX_PLANS:
                del self._plans[next(iter(self._plans))]
            planner = self.planner(request)
            plan = self._plans[key, request] = Plan(planner.context, build(planner))
        return plan

    def objective(self, goal: Goal, request: Request) -> Plan:
        """Gives the supervised loss, the rules' cost and the imbalance, each `None` if there is none."""

        def build(planner: Planner) -> list[Node]:
            losses = [s for s in self.supervision if goal.supervised is None or s.name in goal.supervised]
            terms = [[planner.supervised(supervised) for supervised in losses], [], []]
            if goal.logic is not None:
                groups = self.groups(goal.logic)
                terms[1] = [planner.each(groups)[0] if goal.each else planner.penalty(groups)]
            if goal.balance:
                terms[2] = [planner.imbalance(head) for head in self.balanced]
            return [planner.graph.pack([planner.total(parts) if parts else None for parts in terms])]

        return self.plan(goal, request, build)

    def terms(
        self,
        goal: Goal,
        rows: Mapping[str, Any] | None,
        data: Mapping[str, Any],
        bands: Mapping | None = None,
    ) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        """Run `objective`. `bands` replace those that the labels give."""
        request, given = self.arguments.read(rows, data)
        return self.objective(goal, request).run({**given, **bands} if bands else given)[0]

    def checked_query(self, text: str) -> Checked:
        rule = parse_rule(text)
        return check(rule, logic_of(rule, rule.logic), self.vocabulary, query=True)
