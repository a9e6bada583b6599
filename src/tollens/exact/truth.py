"""The truth of row rules on columns of values, in Kleene's logic: a missing value is unknown."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from os import PathLike
from typing import Any, final

import numpy as np

from tollens.core.errors import InputError, suggest
from tollens.core.table.cells import Cells
from tollens.core.table.columns import Names
from tollens.exact.verdicts import FALSE, TRUE, UNKNOWN, Truths, Verdicts
from tollens.syntax import Formula, Rule, Term, parse_rule, parse_rules, show, tree

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.mod}
_ORDERS: dict[str, Callable[..., Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def names_in(node: tree.Node) -> list[str]:
    """The labels and columns that a row rule speaks of, in order of appearance."""
    names = {}
    for part in tree.walk(node):
        match part:
            case tree.Atom(name, ()) | tree.Name(name):
                names[name] = True
            case tree.Atom() | tree.Apply():
                cause = f"a row rule has bare names, with no arguments: {show(part)}"
                raise InputError(f"{cause}; a name with brackets goes in `backticks`")
            case tree.Quantified():
                raise InputError(f"a row rule has bare names, with no quantifiers: {show(part)}")
    return list(names)


def each_rule(rules: Iterable[Rule], work: Callable[[Formula], Any]) -> list[Any]:
    """The result of `work` on each rule's formula. An error names the rule."""
    results = []
    for rule in rules:
        try:
            results.append(work(rule.formula))
        except InputError as error:
            raise rule.error(str(error)) from None
    return results


def respelled(rules: Sequence[Rule], names: Names) -> list[Rule]:
    """The rules with their names spelled as a table's columns are."""

    def change(node: tree.Node) -> tree.Node:
        match node:
            case tree.Atom(name, ()) | tree.Name(name) if name not in names.all:
                return type(node)(names.find(name) or name)
        return node

    return [replace(rule, formula=tree.rewrite(rule.formula, change)) for rule in rules]


def refuse_unknown_names(rules: Sequence[Rule], known: Iterable[str], what: str) -> None:
    """Raise at the first name in the rules that is not known; `what` says what it should have been."""
    names = dict.fromkeys(known)
    for rule, used in zip(rules, each_rule(rules, names_in), strict=True):
        for name in used:
            if name not in names:
                hint = f'; as a value, write "{name}"' if name in _right_sides(rule.formula) else ""
                raise rule.error(f"{name!r} is not {what}{hint}{suggest(name, names)}")


def _right_sides(formula: Formula) -> set[str]:
    """The names that something is compared with."""
    tests = (node for node in tree.walk(formula) if isinstance(node, tree.Compare | tree.Member))
    return {part.name for test in tests for part in test.parts[1:] if isinstance(part, tree.Name)}


def row_rules(rules: str | PathLike[str] | Iterable[Rule | Formula | str]) -> list[Rule]:
    """Text, a file, or a list of rules, formulas or lines, as rules that have a text to show."""
    if isinstance(rules, str | PathLike):
        return parse_rules(rules)
    listed = [parse_rule(r) if isinstance(r, str) else r if isinstance(r, Rule) else Rule(r) for r in rules]
    return [rule if rule.text else replace(rule, text=show(rule.formula)) for rule in listed]


def truths_of(numbers: np.ndarray) -> Truths:
    """1, 0 and NaN as true, false and unknown."""
    return (numbers == 1).view(np.int8) - (numbers == 0).view(np.int8)


@final
class Evaluator:
    """Works out formulas on some rows. `atoms` holds the truth of names that need no cells."""

    def __init__(
        self, columns: Mapping[str, Cells], rows: int, atoms: Mapping[str, Truths] | None = None
    ) -> None:
        self._columns, self._rows = columns, rows
        self._atoms = dict(atoms or {})

    def verdicts(self, rules: Sequence[Rule]) -> Verdicts:
        """The truth of each rule on each row."""
        return Verdicts(tuple(rule.label for rule in rules), self.stack(each_rule(rules, self.truth)))

    def stack(self, truths: Sequence[Truths]) -> Truths:
        """Results of `truth` as the columns of one array."""
        table = np.empty((len(truths), self._rows), np.int8)
        for row, truth in zip(table, truths, strict=True):
            row[:] = truth
        return table.T

    def truth(self, formula: Formula) -> Truths:
        """One value for each row, or a single one if the formula names nothing."""
        match formula:
            case tree.Atom(name):
                if name not in self._atoms:
                    self._atoms[name] = truths_of(self._columns[name].truths())
                return self._atoms[name]
            case tree.Implies((premise, conclusion)):
                return np.maximum(-self.truth(premise), self.truth(conclusion))
            case tree.Not((part,)):
                return -self.truth(part)
            case tree.And(parts):
                return reduce(np.minimum, map(self.truth, parts))
            case tree.Or(parts):
                return reduce(np.maximum, map(self.truth, parts))
            case tree.Xor(parts):
                return reduce(lambda a, b: -a * b, map(self.truth, parts))
            case tree.Iff((left, right)):
                return self.truth(left) * self.truth(right)
            case tree.Truth(value):
                return _decided(np.array([value]))
            case tree.Count(kind, k, parts):
                return _count(kind, k, [self.truth(part) for part in parts])
            case tree.Missing((term,)):
                return _decided(self._cells(term).missing)
            case tree.Member((term, *options)):
                cells = self._cells(term)
                return reduce(np.maximum, (_compare("=", cells, self._cells(other)) for other in options))
            case tree.Compare(symbol, (first, second)):
                sides = self._cells(first), self._cells(second)
                if symbol in _ORDERS and not any(isinstance(t, tree.Arithmetic) for t in (first, second)):
                    _match_dates(*sides)
                return _compare(symbol, *sides)
        raise InputError(f"{show(formula)!r} is not a row rule")

    def _cells(self, term: Term) -> Cells:
        match term:
            case tree.Name(name):
                return self._columns[name]
            case tree.Value(value):
                return Cells.constant(value)
            case tree.Arithmetic(symbol, parts):
                with np.errstate(all="ignore"):
                    result = _ARITHMETIC[symbol](*(self._cells(part).magnitudes() for part in parts))
                return Cells(show(term), np.where(np.isfinite(result), result, np.nan))
        raise InputError(f"{show(term)!r} is not a column, a value or arithmetic on them")


def _decided(holds: np.ndarray) -> Truths:
    return np.where(holds, TRUE, FALSE).astype(np.int8)


def _count(kind: str, k: int, parts: list[Truths]) -> Truths:
    fewest, most = (sum((part >= level).astype(np.int64) for part in parts) for level in (TRUE, UNKNOWN))
    low, high = (0 if kind == "atmost" else k), (len(parts) if kind == "atleast" else k)
    surely, never = (low <= fewest) & (most <= high), (most < low) | (high < fewest)
    return np.asarray(surely, np.int8) - np.asarray(never, np.int8)


def _match_dates(left: Cells, right: Cells) -> None:
    """Only a date comes before or after a date."""
    for one, other in ((left, right), (right, left)):
        if one.dates.any():
            other.days()


def _compare(symbol: str, left: Cells, right: Cells) -> Truths:
    unknown = left.missing | right.missing
    if symbol in _ORDERS:
        holds = _ORDERS[symbol](left.magnitudes(), right.magnitudes())
        return _decided(np.where(left.close_to(right), "=" in symbol, holds)) * ~unknown
    same = left.equals(right)
    if not (left.name and right.name):  # a rule that names "NA" means that category
        unknown = unknown & ~same
    return _decided(same == (symbol == "=")) * ~unknown
