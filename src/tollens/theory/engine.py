"""Holds a theory's checked parts, and keeps a plan for each kind of question that it has been asked."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from torch import Tensor, nn

from tollens.core.errors import InputError
from tollens.syntax import Rule, parse_rule, parse_rules
from tollens.theory import declarations as declared
from tollens.theory.arguments import Arguments
from tollens.theory.balance import Watched, band_of, watched_in
from tollens.theory.checking import Checked, check
from tollens.theory.elements import is_amount
from tollens.theory.logic.logics import Logic, as_logic
from tollens.theory.plan.context import Context, Request
from tollens.theory.plan.graph import Node
from tollens.theory.plan.planner import Plan, Planner
from tollens.theory.plan.shapes import Group, group
from tollens.theory.supervision import Supervised, supervise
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
        bands: Whether the call brings the guard's bands, in place of those that the labels give.
    """

    logic: Logic | None
    supervised: tuple[str, ...] | None = None
    each: bool = False
    balance: bool = False
    bands: bool = False


def _rules(declarations: Iterable[declared.Declaration]) -> Iterator[tuple[Rule, str | Logic | None]]:
    for declaration in declarations:
        if isinstance(declaration, declared.Constraints):
            rules = declaration.rules
            parsed = parse_rules(rules) if isinstance(rules, str | os.PathLike) else rules
            for rule in parsed:
                if isinstance(rule, Rule):
                    yield rule, rule.logic
                else:
                    yield from _rules(
                        [rule if isinstance(rule, declared.Constraint) else declared.Constraint(rule)]
                    )
        elif isinstance(declaration, declared.Constraint):
            if not isinstance(declaration.text, str):
                raise InputError(
                    "a Constraint takes the text of one rule; Constraints takes a list or a Path"
                )
            rule = parse_rule(declaration.text)
            if declaration.name is not None or declaration.weight is not None:
                weight = rule.weight if declaration.weight is None else declaration.weight
                rule = replace(rule, name=declaration.name or rule.name, weight=weight)
            if not is_amount(rule.weight):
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
        watched: What the guard against collapse watches.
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
        self.watched = self._watched()
        self._plans: dict[Hashable, Plan] = {}
        self._groups: dict[Logic, list[Group]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A copy plans afresh, since plans hold the original's functions."""
        return {**self.__dict__, "_plans": {}, "_groups": {}}

    def _watched(self) -> list[Watched]:
        labelled = {supervised.head for supervised in self.supervision}
        heads = {
            head
            for head in self.vocabulary.heads
            if (head.shares or head in labelled) and head.callee and not head.callee.fixed
        }
        found = (
            watched for rule in self.rules if heads for watched in watched_in(rule, self.vocabulary, heads)
        )
        watched, labels = list(dict.fromkeys(found)), self.declared_labels()
        for head in {own.head for own in watched}:
            self.store.put(f"band:{head.name}", band_of(head, labels, self.store.like))
        return watched

    def declared_labels(self) -> list[tuple[Supervised, Tensor]]:
        return [
            (own, self.store.tensor(own.labels)) for own in self.supervision if self.store.has(own.labels)
        ]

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
                terms[2] = [planner.imbalance(watched, own=goal.bands) for watched in self.watched]
            return [planner.graph.pack([planner.total(parts) if parts else None for parts in terms])]

        return self.plan(goal, request, build)

    def terms(
        self,
        goal: Goal,
        rows: Mapping[str, Any] | None,
        data: Mapping[str, Any],
        bands: Mapping | None = None,
    ) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        """Run `objective`."""
        request, given = self.arguments.read(rows, data)
        return self.objective(goal, request).run({**given, **bands} if bands else given)[0]

    def checked_query(self, text: str) -> Checked:
        rule = parse_rule(text)
        return check(rule, logic_of(rule, rule.logic), self.vocabulary, query=True)
