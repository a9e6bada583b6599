"""`Theory.explain`: how each rule will be computed, and what it will cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tollens.theory.display import Tabular
from tollens.theory.engine import Engine
from tollens.theory.logic.logics import Logic
from tollens.theory.plan.planner import Plan

OPERATIONS_PER_SECOND = 5e8
"""A round figure for one core, forward and backward."""

TENSORS_HELD = 6
"""About how many tensors of the largest size are alive at once, gradients included."""


@dataclass(frozen=True)
class RulePlan:
    """Rules of one shape, which are computed as one. The costs leave out the work inside users' functions."""

    rules: tuple[str, ...]
    logic: str
    steps: tuple[str, ...]
    operations: int
    bytes: int

    @property
    def seconds(self) -> float:
        return self.operations / OPERATIONS_PER_SECOND


def _rounded(value: float, units: Sequence[tuple[float, str]]) -> str:
    scale, unit = next((pair for pair in units if value >= pair[0]), units[-1])
    return f"{float(f'{value / scale:.2g}'):g} {unit}" if value >= scale else f"< 1 {unit}"


@dataclass(frozen=True, repr=False)
class Explanation(Tabular):
    """One `RulePlan` for each shape of rule."""

    plans: tuple[RulePlan, ...]
    max_work: float

    def _header(self) -> Sequence[str]:
        return "rule", "logic", "plan", ">time", ">memory"

    def _lines(self) -> list[Sequence[str]]:
        return [
            (
                plan.rules[0]
                + (f"\nand {len(plan.rules) - 1:,} more of its shape" if plan.rules[1:] else ""),
                plan.logic if plan.logic.isalpha() else "custom",
                "\n".join([*plan.steps[:8], *["..."] * (len(plan.steps) > 8)]),
                _rounded(plan.seconds, ((3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms"))),
                _rounded(plan.bytes, ((1e9, "GB"), (1e6, "MB"))),
            )
            for plan in self.plans
        ]

    def _notes(self) -> list[str]:
        refused = [plan.rules[0] for plan in self.plans if plan.operations > self.max_work]
        return [
            "Times are estimates for one step on one core, without the work inside your functions.",
            *(f"Past max_work: {rule}" for rule in refused),
        ]


def explain(
    engine: Engine, logic: Logic, rows: Mapping[str, Any] | None, data: Mapping[str, Any]
) -> Explanation:
    request, given = engine.arguments.read(rows, data)
    planner, groups = engine.planner(request), engine.groups(logic)
    context, outputs = planner.context, []
    for group in groups:
        context.costs.clear()
        planner.penalty([group])
        outputs.append(planner.graph.pack(list(context.costs)))
    context.checks = {check: None for check in context.checks if check in context.guard_checks}
    size = engine.store.like.element_size() * TENSORS_HELD
    plans = [
        RulePlan(
            tuple(checked.rule.label for checked in group.rules),
            str(group.logic),
            tuple(dict.fromkeys(cost.method for cost in costs)),
            sum(cost.work for cost in costs),
            size * max(cost.held for cost in costs),
        )
        for group, costs in zip(groups, Plan(context, outputs).run(given), strict=True)
    ]
    return Explanation(tuple(plans), engine.max_work)
