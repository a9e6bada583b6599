"""From row rules as written to propositional formulas over labels and per-row conditions."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, final

import numpy as np

from tollens.core.errors import InputError, LimitError, suggest
from tollens.core.table.cells import Cells
from tollens.exact.truth import Evaluator, names_in
from tollens.exact.verdicts import TRUE
from tollens.syntax import Formula, show, tree

MAX_CASES = 100_000
MAX_CONDITIONS = 200_000


@final
class Outputs:
    """The labels and groups, and the rewriting of comparisons that mention them.

    A member of the group `type` stands for the value "fish" if it is called `fish` or `type=fish`.
    """

    def __init__(self, labels: Sequence[str], groups: Mapping[str, Sequence[str]]) -> None:
        self.labels = tuple(labels)
        self.groups = {name: tuple(members) for name, members in groups.items()}
        self.columns = {label: column for column, label in enumerate(self.labels)}
        if len(self.columns) < len(self.labels):
            raise InputError(f"the label {next(n for n in labels if labels.count(n) > 1)!r} is listed twice")
        self.sigmoids = np.ones(len(self.labels), bool)
        for name, members in self.groups.items():
            self._claim(name, members)

    def __contains__(self, name: str) -> bool:
        return name in self.columns or name in self.groups

    def _claim(self, name: str, members: Sequence[str]) -> None:
        if name in self.columns or not members:
            raise InputError(f"the group {name!r} needs members, and a name that no label has")
        for member in members:
            if member not in self.columns:
                raise InputError(f"group {name!r}: {member!r} is not a label{suggest(member, self.labels)}")
            if not self.sigmoids[self.columns[member]]:
                raise InputError(f"the label {member!r} is listed twice in the groups")
            self.sigmoids[self.columns[member]] = False

    def expanded(self, formula: Formula) -> Formula:
        """The formula with outputs as bare labels only. Comparisons of inputs stay."""
        return tree.rewrite(formula, self._expand)

    def _expand(self, node: tree.Node) -> tree.Node:
        match node:
            case tree.Atom(name) if name in self.groups:
                example = f'{name} = "{self._values(name)[0]}"'
                raise InputError(f"{name!r} is a category, not a truth value; compare it, as in {example}")
            case tree.Compare() | tree.Member() | tree.Missing():
                names = names_in(node)
                if outputs := [name for name in names if name in self]:
                    return self._by_cases(node, outputs, constant=len(outputs) == len(names))
        return node

    def _values(self, name: str) -> list[str | bool]:
        if name in self.groups:
            return [member.removeprefix(f"{name}=") for member in self.groups[name]]
        return [True, False]

    def _literals(self, name: str) -> list[Formula]:
        if name in self.groups:
            return [tree.Atom(member) for member in self.groups[name]]
        return [tree.Atom(name), tree.Not((tree.Atom(name),))]

    def _by_cases(self, comparison: Formula, outputs: list[str], *, constant: bool) -> Formula:
        """One alternative for each combination of the outputs' values."""
        if isinstance(comparison, tree.Missing):
            raise InputError(f"{outputs[0]!r} is predicted, so it is never missing")
        if prod(len(self._values(name)) for name in outputs) > MAX_CASES:
            raise InputError(f"{show(comparison)} has over {MAX_CASES:,} cases; count with atleast or atmost")
        self._check_spelling(comparison)
        values = list(product(*map(self._values, outputs)))
        cases = [tree.And(literals) for literals in product(*map(self._literals, outputs))]
        if constant:
            columns = {name: Cells(name, [case[i] for case in values]) for i, name in enumerate(outputs)}
            holds = Evaluator(columns, len(values)).truth(comparison) == TRUE
            kept = tuple(case for case, keep in zip(cases, holds, strict=True) if keep)
            return tree.Or(kept) if kept else tree.Truth(False)
        fixed = [_substituted(comparison, dict(zip(outputs, case, strict=True))) for case in values]
        return tree.Or(tuple(tree.And((*case.parts, rest)) for case, rest in zip(cases, fixed, strict=True)))

    def _check_spelling(self, comparison: Formula) -> None:
        """A mistyped class would silently make the comparison false."""
        for name, value in tested_values(comparison):
            if name in self and not Cells(name, self._values(name)).equals(Cells.constant(value)).any():
                known = map(str, self._values(name))
                raise InputError(f"{name!r} has no value {value!r}{suggest(str(value), known)}")


def tested_values(formula: Formula) -> list[tuple[str, bool | int | float | str]]:
    """Each name and constant that the formula tests for equality."""
    pairs = []
    for node in tree.walk(formula):
        if isinstance(node, tree.Member) or (isinstance(node, tree.Compare) and node.operator in ("=", "!=")):
            names = [part.name for part in node.parts[:2] if isinstance(part, tree.Name)]
            pairs += [(names[0], part.value) for part in node.parts if names and isinstance(part, tree.Value)]
    return pairs


def _substituted(formula: Formula, values: Mapping[str, str | bool]) -> Formula:
    def change(node: tree.Node) -> tree.Node:
        if isinstance(node, tree.Name) and node.name in values:
            return tree.Value(_as_cell(values[node.name]))
        return node

    return tree.rewrite(formula, change)


def _as_cell(value: str | bool) -> str | float:
    """A constant that compares as this value would in a column: the class "1" equals the cell `1.00`."""
    cell = Cells.constant(value)
    number = float(cell.numbers[0])
    return number if isinstance(value, str) and abs(number) < 1e15 and not cell.dates[0] else value


@final
class Conditions:
    """Replaces each largest part of a rule that is about inputs alone by a variable of its own.

    Such a variable is true on the rows where its condition is surely true. That is all that is needed to
    say "the rule is not false" in Kleene's logic, so a rule is lifted just where it needs a missing input.
    No variable is shared between rules, so inputs tie no labels together and the circuit stays small.
    """

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        self.formulas: list[Formula] = []
        self.names: list[str] = []

    def lowered(self, formula: Formula) -> Formula:
        """`possibly`, for a whole rule."""
        if len(self.formulas) + self._needed(formula) > MAX_CONDITIONS:
            raise LimitError(
                f"the rules need over {MAX_CONDITIONS:,} conditions on inputs, which is the limit"
            )
        return self.possibly(formula)

    def _needed(self, formula: Any) -> int:
        """About how many variables a formula needs. Some connectives read their parts more than once."""
        if not self._has_inputs(formula):
            return 0
        if self._only_inputs(formula):
            return 1
        exactly = isinstance(formula, tree.Count) and formula.kind == "exactly"
        copies = len(formula.parts) if isinstance(formula, tree.Iff | tree.Xor) else 1 + exactly
        return copies * sum(map(self._needed, formula.parts))

    def possibly(self, formula: Formula) -> Formula:
        """A propositional formula that holds unless this one is false."""
        return _not(self.surely(_not(formula))) if self._has_inputs(formula) else formula

    def surely(self, formula: Formula) -> Formula:
        """A propositional formula that holds where this one is true."""
        if not self._has_inputs(formula):
            return formula
        if self._only_inputs(formula):
            return self._variable(formula)
        holds, core = (False, formula.parts[0]) if isinstance(formula, tree.Not) else (True, formula)
        return self._bound(core, True) if holds else _not(self._bound(core, False))

    def _bound(self, formula: Formula, sure: bool) -> Formula:
        """`surely` or `possibly`, one connective down."""
        same, other = (self.surely, self.possibly) if sure else (self.possibly, self.surely)
        match formula:
            case tree.Not((part,)):
                return _not(other(part))
            case tree.And(parts) | tree.Or(parts):
                inputs = tuple(part for part in parts if self._only_inputs(part))
                rest = [part for part in parts if not self._only_inputs(part)]
                return type(formula)(tuple(map(same, [type(formula)(inputs), *rest] if inputs else rest)))
            case tree.Implies((premise, conclusion)):
                return tree.Implies((other(premise), same(conclusion)))
            case tree.Iff((left, right)):
                return same(tree.And((tree.Implies((left, right)), tree.Implies((right, left)))))
            case tree.Xor(parts):
                half = len(parts) // 2
                halves = tree.Xor(parts[:half]), tree.Xor(parts[half:])
                return same(_not(tree.Iff(halves)) if half else parts[0])
            case tree.Count("exactly", k, parts):
                return same(tree.And((tree.Count("atleast", k, parts), tree.Count("atmost", k, parts))))
            case tree.Count(kind, k, parts):
                return tree.Count(kind, k, tuple(map(same if kind == "atleast" else other, parts)))
        raise InputError(f"{show(formula)!r} is not a row rule")

    def _has_inputs(self, formula: Formula) -> bool:
        return any(
            isinstance(node, tree.Compare | tree.Member | tree.Missing)
            or (isinstance(node, tree.Atom) and node.predicate not in self._outputs)
            for node in tree.walk(formula)
        )

    def _only_inputs(self, formula: Formula) -> bool:
        return not any(name in self._outputs for name in names_in(formula))

    def _variable(self, condition: Formula) -> Formula:
        self.formulas.append(condition)
        self.names.append(f"\0{len(self.names)}")  # no label can be written so
        return tree.Atom(self.names[-1])


def _not(formula: Formula) -> Formula:
    return formula.parts[0] if isinstance(formula, tree.Not) else tree.Not((formula,))
