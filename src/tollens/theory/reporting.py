"""`Theory.report`: how well each rule holds, where it breaks, and whether it holds for a bad reason."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from tollens.core.errors import InputError, suggest
from tollens.syntax import tree
from tollens.theory.checking import Checked
from tollens.theory.display import Tabular
from tollens.theory.engine import Engine
from tollens.theory.logic.logics import CLASSICAL, Logic
from tollens.theory.plan.graph import settled
from tollens.theory.plan.planner import Plan, Planner
from tollens.theory.plan.shapes import Group, group, leading
from tollens.theory.run.census import Census
from tollens.theory.symbols import Head


@dataclass(frozen=True)
class RuleReport:
    """One rule. Its rows are those of its leading `forall`s that their guards keep.

    Attributes:
        truth: In the rule's logic.
        broken: The rows at which it is false, with probabilities rounded and a softmax at its top class.
        worst: The most clearly broken rows: for each variable, its element's row number or name.
        vacuous: Whether it has no rows, or its premise holds in none.
    """

    rule: str
    truth: float
    rows: int
    broken: int
    worst: tuple[dict[str, int | str], ...]
    vacuous: bool

    @property
    def share_broken(self) -> float:
        return self.broken / max(self.rows, 1)


@dataclass(frozen=True, repr=False)
class Report(Tabular):
    """A `RuleReport` for each rule, by position or by name.

    Attributes:
        constant: The learned predicates that are true for all, or for none, of the rows that rules read.
    """

    rules: tuple[RuleReport, ...]
    constant: dict[str, bool]

    def __getitem__(self, rule: int | str) -> RuleReport:
        if isinstance(rule, int):
            return self.rules[rule]
        by_name = {report.rule: report for report in self.rules}
        if rule not in by_name:
            raise InputError(f"no rule is called {rule!r}{suggest(rule, by_name)}")
        return by_name[rule]

    def __iter__(self) -> Iterator[RuleReport]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)

    def _header(self) -> Sequence[str]:
        return "rule", ">truth", ">broken", ">of rows", ">share", "worst rows"

    def _lines(self) -> list[Sequence[str]]:
        return [
            (
                rule.rule,
                f"{rule.truth:.4f}",
                f"{rule.broken:,}",
                f"{rule.rows:,}",
                f"{100 * rule.share_broken:.3g}%" if not 0 < rule.share_broken < 1e-4 else "<0.01%",
                "holds vacuously" if rule.vacuous else "; ".join(map(_row, filter(None, rule.worst))),
            )
            for rule in sorted(self.rules, key=lambda rule: (-rule.share_broken, not rule.vacuous))
        ]

    def _notes(self) -> list[str]:
        notes = []
        for value, word in ((True, "always true"), (False, "never true")):
            if names := [name for name, constant in self.constant.items() if constant == value]:
                more = f" and {len(names) - 12:,} more" if len(names) > 12 else ""
                notes.append(f"Constant, {word}: {', '.join(names[:12])}{more}")
        return notes


def _row(row: dict[str, int | str]) -> str:
    return ", ".join(f"{variable}={element}" for variable, element in row.items())


def _premise(checked: Checked) -> Checked | None:
    """For an implication, the rule that breaks just where the premise holds."""
    binders, guards, body = leading(checked.formula)
    if not isinstance(body, tree.Implies):
        return None
    premises = []
    while isinstance(body, tree.Implies):
        premise, body = body.parts
        premises.append(premise)
    parts = (tree.And(guards) if guards else tree.TRUE, tree.Not((tree.And(tuple(premises)),)))
    return checked._replace(formula=tree.Quantified("forall", None, binders, parts))


def _by_rule(groups: Sequence[Group], censuses: Sequence[Census]) -> dict[int, tuple[int, int, list]]:
    """The rows, the broken rows and the worst rows of each rule, by the rule's identity."""
    return {
        id(checked.rule): (census.rows, census.broken[place], census.worst[place])
        for own, census in zip(groups, censuses, strict=True)
        for place, checked in enumerate(own.rules)
    }


def _named(checked: Checked, row: tuple[int, ...], names: dict[str, list[str]]) -> dict[str, int | str]:
    numbers = [int(name) for binder in leading(checked.formula)[0] for name in binder.names]
    elements = [names.get(checked.sorts[number].name) for number in numbers]
    return {
        checked.names[number]: own[place] if own else place
        for number, own, place in zip(numbers, elements, row, strict=True)
    }


def _constants(head: Head, tables: Sequence[Tensor]) -> Iterator[tuple[str, bool]]:
    rows = sum(table.shape[-1] for table in tables)
    true = sum((table > 0.5).sum(-1).reshape(-1) for table in tables)
    for column, count in enumerate(true.tolist() if isinstance(true, Tensor) and rows > 1 else ()):
        if count in (0, rows):
            if head.index is not None:
                yield (
                    f"{head.name}(..., {list(head.index.names)[column] if head.index.names else column})",
                    count > 0,
                )
            elif column in head.names:
                yield head.names[column], count > 0


def _learned(planner: Planner) -> dict[Head, list]:
    """The classical truth tables of the learned heads that the plan computes."""
    heads = planner.heads
    return {
        head: [heads.truths(head, raw, "classical").holds for raw in raws]
        for head, raws in heads.computed.items()
        if (not head.callee.fixed if head.callee else head.kind == "sigmoid")
    }


def report(
    engine: Engine, logic: Logic, keep: int, rows: Mapping[str, Any] | None, data: Mapping[str, Any]
) -> Report:
    request, given = engine.arguments.read(rows, data)
    planner, words = engine.planner(request), engine.vocabulary
    pack = planner.graph.pack
    rules = group(engine.rules, words, CLASSICAL, own=False)
    premises = group(list(filter(None, map(_premise, engine.rules))), words, CLASSICAL, own=False)
    outputs = settled([
        planner.each(engine.groups(logic))[1],
        pack([planner.census(own, keep) for own in rules]),
        pack([planner.census(own, 0) for own in premises]),
    ])  # fmt: skip
    learned = _learned(planner)
    outputs.append(pack([pack(tables) for tables in learned.values()]))
    truths, censuses, premise_censuses, tables = Plan(planner.context, outputs).run(given)

    counts, premise_counts = _by_rule(rules, censuses), _by_rule(premises, premise_censuses)
    names = {name: list(sort.names) for name, sort in words.sorts.items()}
    reports = []
    for checked, truth in zip(engine.rules, truths.tolist(), strict=True):
        size, broken, worst = counts[id(checked.rule)]
        vacuous = size == 0 or premise_counts.get(id(checked.rule), (0, 1))[1] == 0
        shown = tuple(_named(checked, row, names) for row in worst)
        reports.append(RuleReport(checked.rule.label, truth, size, broken, shown, vacuous))
    constant = dict(pair for head, own in zip(learned, tables, strict=True) for pair in _constants(head, own))
    return Report(tuple(reports), constant)
