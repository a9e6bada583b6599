"""The three forms that rules come in (text, clauses, allowed assignments), behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any, ClassVar, final

import numpy as np

from tollens import boolean
from tollens.boolean.cnf import Cnf
from tollens.boolean.gates import Gates
from tollens.core.errors import InputError
from tollens.core.table.cells import Cells
from tollens.exact.diagram import from_assignments
from tollens.exact.errors import ContradictionError
from tollens.exact.lowering import Conditions, Outputs
from tollens.exact.solving import literals_of, minimal_clash
from tollens.exact.truth import Evaluator, each_rule, names_in, refuse_unknown_names, row_rules, truths_of
from tollens.exact.verdicts import FALSE, TRUE, UNKNOWN, Truths, Verdicts
from tollens.exact.wiring import Wiring, from_circuit
from tollens.syntax import Formula, Rule, parse_rule, show, show_rule, tree

Names = Sequence[str] | None
Groups = Mapping[str, Sequence[str]]
Columns = Mapping[str, Cells]


class Knowledge(ABC):
    """Constraints on variables that are the labels, and then conditions that each row's inputs settle."""

    form: ClassVar[str]
    outputs: Outputs
    inputs: tuple[str, ...]
    variables: int
    rules: tuple[str, ...]  # what messages call each
    formula: Cnf  # with `origins` that count into `rules`

    @abstractmethod
    def verdicts(self, labels: Truths, given: Columns) -> Verdicts:
        """The truth of each rule on each row."""

    @abstractmethod
    def stored(self) -> tuple[Any, dict[str, np.ndarray]]:
        """JSON and arrays, from which `restored` makes the rules again."""

    def conditions(self, given: Columns, rows: int) -> Truths:
        """The variables after the labels, for each row."""
        evaluator = Evaluator(given, rows)
        truths = evaluator.stack([evaluator.truth(tree.Atom(name)) for name in self.inputs])
        for row, column in np.argwhere(truths == UNKNOWN)[:1]:
            raise InputError(
                f"row {row} has no value for {self.inputs[column]!r}; "
                "only rules written as text can be skipped where an input is missing"
            )
        return truths

    def compiled(self, max_items: int) -> Wiring:
        """The circuit, or `LimitError`."""
        return from_circuit(
            boolean.compile_cnf(self.formula, max_items=max_items, max_work=1000 * max(max_items, 1000))
        )

    def clash(self, known: Truths) -> list[str]:
        """A minimal set of rules that one row's known values cannot meet."""
        return [self.rules[rule] for rule in _clash(self.formula, literals_of(known)) or ()]

    def refuse_contradiction(self) -> None:
        """Raise `ContradictionError` unless the rules can hold for some inputs."""
        if (clash := _clash(self._over_inputs())) is not None:
            head = "these rules contradict each other:" if len(clash) > 1 else "this rule can never hold:"
            lines = "".join(f"\n    {self._place(rule)}{self.rules[rule]}" for rule in clash[:50])
            rest = f"\n    and {len(clash) - 50:,} more" if len(clash) > 50 else ""
            raise ContradictionError(head + lines + rest, [self.rules[rule] for rule in clash])

    def _over_inputs(self) -> Cnf:
        return self.formula

    def _place(self, rule: int) -> str:
        return ""


def _clash(formula: Cnf, facts: Sequence[int] = ()) -> list[int] | None:
    assert formula.origins is not None
    return minimal_clash(formula, formula.origins, facts)


def _group_rules(outputs: Outputs) -> list[Rule]:
    return [
        Rule(tree.Count("exactly", 1, tuple(map(tree.Atom, members))), text=f"{name} has exactly one value")
        for name, members in outputs.groups.items()
    ]


@final
class Written(Knowledge):
    """Row rules. Names that are not outputs are inputs."""

    form = "rules"

    def __init__(self, rules: Sequence[Rule], labels: Names, groups: Groups, inputs: Names) -> None:
        self._written = [rule for rule in rules if not rule.soft]
        if labels is None:
            named = [name for names in each_rule(rules, names_in) for name in names]
            named += [member for members in groups.values() for member in members]
            labels = [
                name for name in dict.fromkeys(named) if name not in groups and name not in (inputs or ())
            ]
        self.outputs = Outputs(labels, groups)
        if inputs is not None:
            refuse_unknown_names(rules, [*labels, *groups, *inputs], "a label or an input")
        names = (name for names in each_rule(self._written, names_in) for name in names)
        self.inputs = tuple(name for name in dict.fromkeys(names) if name not in self.outputs)
        self._expanded = _rewritten(self._written, self.outputs.expanded) + _group_rules(self.outputs)
        self._conditions = Conditions(self.outputs)
        self._lowered = _rewritten(self._expanded, self._conditions.lowered)
        self.variables = len(labels) + len(self._conditions.names)
        self.rules = tuple(rule.label for rule in self._expanded)

    @cached_property
    def formula(self) -> Cnf:  # type: ignore[override]
        return Cnf.from_rules(self._lowered, [*self.outputs.labels, *self._conditions.names])

    def conditions(self, given: Columns, rows: int) -> Truths:
        evaluator = Evaluator(given, rows)
        truths = {formula: evaluator.truth(formula) for formula in dict.fromkeys(self._conditions.formulas)}
        table = evaluator.stack([truths[formula] for formula in self._conditions.formulas])
        return np.where(table == TRUE, np.int8(TRUE), np.int8(FALSE))

    def verdicts(self, labels: Truths, given: Columns) -> Verdicts:
        atoms = dict(zip(self.outputs.labels, np.ascontiguousarray(labels.T), strict=True))
        return Evaluator(given, len(labels), atoms).verdicts(self._expanded)

    def stored(self) -> tuple[Any, dict[str, np.ndarray]]:
        return [[show_rule(rule), rule.text] for rule in self._written], {}

    def _over_inputs(self) -> Cnf:
        """Here each comparison is one variable, which all rules share."""

        def as_atom(node: tree.Node) -> tree.Node:
            compares = isinstance(node, tree.Compare | tree.Member | tree.Missing)
            return tree.Atom(f"\0{show(node)}") if compares else node

        if not self.inputs:
            return self.formula
        return Cnf.from_rules([tree.rewrite(rule.formula, as_atom) for rule in self._expanded])

    def _place(self, rule: int) -> str:
        written = self._expanded[rule]
        return (
            ""
            if written.line is None
            else f"{written.source + ', ' if written.source else ''}line {written.line}: "
        )


def _rewritten(rules: Sequence[Rule], change: Any) -> list[Rule]:
    return [replace(rule, formula=new) for rule, new in zip(rules, each_rule(rules, change), strict=True)]


@final
class Clauses(Knowledge):
    """A `Cnf`, each clause of which counts as a rule. Its variables that are not labels are inputs."""

    form = "clauses"

    def __init__(self, source: Cnf, labels: Names, groups: Groups, inputs: Names) -> None:
        names = list(source.names)
        if labels is None:
            labels = [name for name in names if name not in (inputs or ())]
        if not set(labels) <= set(names):  # new names, in the order of the variables
            names = [*labels, *(inputs or ())]
        self.outputs = Outputs(labels, groups)
        self.inputs = tuple(name for name in names if name not in self.outputs)
        self.variables = source.variables
        if len(names) != source.variables or (inputs is not None and set(inputs) != set(self.inputs)):
            raise InputError(f"the labels and inputs must name the formula's {source.variables} variables")
        order = {name: number for number, name in enumerate([*labels, *self.inputs], 1)}
        numbers = np.array([0, *map(order.get, names), *range(source.variables + 1, source.width + 1)])
        literals = np.sign(source.literals) * numbers[np.abs(source.literals)]
        self._source = source.replace(literals=literals.astype(np.int32), projection=None, weights={})
        self.formula = self._with_groups(self._source)
        clauses = source.clauses[source.definitions :]
        self.rules = tuple(_clause_text(clause, names) for clause in clauses)
        self.rules += tuple(rule.text for rule in _group_rules(self.outputs))

    def _with_groups(self, source: Cnf) -> Cnf:
        clauses = source.clauses
        gates, stated = Gates(source.width, clauses[: source.definitions]), clauses[source.definitions :]
        for members in self.outputs.groups.values():
            reached = gates.at_least([self.outputs.columns[member] + 1 for member in members], 2)
            stated.append([gates.all_of((reached[1], -reached[2]))])
        return gates.attach(Cnf(variables=source.variables), stated).replace(origins=np.arange(len(stated)))

    def verdicts(self, labels: Truths, given: Columns) -> Verdicts:
        known = np.hstack((labels, self.conditions(given, len(labels))))
        broken = boolean.violations(self.formula, known == TRUE, np.arange(len(self.rules)), len(self.rules))
        return _verdicts_if_complete(self.rules, broken, labels)

    def stored(self) -> tuple[Any, dict[str, np.ndarray]]:
        source = self._source
        return [source.auxiliaries, source.definitions], {
            "literals": source.literals,
            "clauses": source.starts,
        }


def _clause_text(clause: list[int], names: Sequence[str]) -> str:
    def name(variable: int) -> str:
        return names[variable - 1] if variable <= len(names) else f"(gate {variable - len(names)})"

    return (
        " or ".join(name(literal) if literal > 0 else f"not {name(-literal)}" for literal in clause)
        or "false"
    )


def _verdicts_if_complete(rules: tuple[str, ...], broken: np.ndarray, labels: Truths) -> Verdicts:
    complete = (labels != UNKNOWN).all(axis=1, keepdims=True)
    return Verdicts(rules, truths_of(~broken) * complete)


@final
class Allowed(Knowledge):
    """Every valid row: the labels, and then the inputs."""

    form = "allowed"
    rules = ("one of the allowed assignments",)

    def __init__(self, source: Any, labels: Names, groups: Groups, inputs: Names) -> None:
        rows = _bit_rows(source)
        self.inputs, self.variables = tuple(inputs or ()), rows.shape[1]
        size = self.variables - len(self.inputs)
        self.outputs = Outputs([f"x{n}" for n in range(1, size + 1)] if labels is None else labels, groups)
        if len(self.outputs.labels) != size:
            raise InputError(
                f"an allowed assignment has {self.variables} values; give as many labels and inputs"
            )
        for name, members in groups.items():
            counts = rows[:, [self.outputs.columns[member] for member in members]].sum(axis=1)
            for row in np.flatnonzero(counts != 1)[:1]:
                raise InputError(f"allowed assignment {row} has {counts[row]} true labels in group {name!r}")
        self._rows = rows[np.unique(_keys(rows), return_index=True)[1]]

    def compiled(self, max_items: int) -> Wiring:
        """Never larger than the list itself, so no limit applies."""
        return from_assignments(self._rows)

    def clash(self, known: Truths) -> list[str]:
        return list(self.rules)

    def refuse_contradiction(self) -> None:
        if not len(self._rows):
            raise ContradictionError("the list of allowed assignments is empty")

    def verdicts(self, labels: Truths, given: Columns) -> Verdicts:
        known = np.hstack((labels, self.conditions(given, len(labels))))
        listed = np.isin(_keys(known == TRUE), _keys(self._rows))
        return _verdicts_if_complete(self.rules, ~listed[:, None], labels)

    def stored(self) -> tuple[Any, dict[str, np.ndarray]]:
        return None, {"allowed": self._rows}


def _bit_rows(source: Any) -> np.ndarray:
    try:
        rows = np.asarray(source)
    except ValueError:
        raise InputError("the allowed assignments differ in length") from None
    if rows.ndim != 2 or not rows.shape[1] or not np.isin(rows, (0, 1)).all():
        raise InputError("rules are text, a Path, a Cnf, or a list of allowed assignments of 0s and 1s")
    return rows.astype(bool)


def _keys(rows: np.ndarray) -> np.ndarray:
    """One comparable value for each row of bits."""
    packed = np.ascontiguousarray(np.packbits(rows, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel()


def knowledge_of(rules: Any, labels: Names, groups: Groups, inputs: Names) -> Knowledge:
    """Tell the form of `rules` from its type."""
    if isinstance(labels, str) or isinstance(inputs, str):
        raise InputError("labels and inputs are lists of names, not one text")
    labels, inputs = (None if names is None else list(names) for names in (labels, inputs))
    if both := set(labels or ()).intersection(inputs or ()):
        raise InputError(f"{min(both)!r} is both a label and an input")
    if isinstance(rules, Cnf):
        return Clauses(rules, labels, groups, inputs)
    listed = isinstance(rules, list | tuple) and all(isinstance(r, Rule | Formula | str) for r in rules)
    if listed or isinstance(rules, str | PathLike):
        return Written(row_rules(rules), labels, groups, inputs)
    return Allowed(rules, labels, groups, inputs)


def restored(form: str, details: Any, arrays: Mapping[str, np.ndarray], variables: int) -> Any:
    """What `stored` gave, as the rules that `knowledge_of` takes."""
    if form == Written.form:
        return [replace(parse_rule(line), text=text) for line, text in details]
    if form == Allowed.form:
        return arrays["allowed"]
    auxiliaries, definitions = details
    clauses = [clause.tolist() for clause in np.split(arrays["literals"], arrays["clauses"])[1:-1]]
    formula = Cnf(clauses, variables + auxiliaries, names=[f"\0{n}" for n in range(variables + auxiliaries)])
    return formula.replace(
        variables=variables,
        auxiliaries=auxiliaries,
        definitions=definitions,
        _names=formula.names[:variables],
    )
