"""Clauses, shares and rows in the words that a user reads."""

import math
from collections.abc import Sequence
from numbers import Integral

import numpy as np

from tollens.boolean.cnf import Cnf, Rows
from tollens.core.errors import InputError
from tollens.core.estimates import Estimate
from tollens.discovery.proofs import Clause
from tollens.syntax import Rule, show, tree

_TRUE_NAMES_SHOWN = 12


def on_one_line(name: str) -> str:
    """A name as a rule can hold it. Columns are found whatever their spacing, so a space serves."""
    return name if name.splitlines() == [name] else " ".join(name.split())


def atom(name: str) -> tree.Atom:
    """A variable, for a rule's text."""
    return tree.Atom(on_one_line(name))


def as_rule(clause: Clause, atoms: Sequence[tree.Formula], *, soft: bool = False) -> Rule:
    """A clause as `a and b -> c or d`, `not (a and b)` or `a or b`."""
    premises = [atoms[-literal - 1] for literal in clause if literal < 0]
    conclusions = [atoms[literal - 1] for literal in clause if literal > 0]
    premise = premises[0] if len(premises) == 1 else tree.And(tuple(premises))
    formula = conclusions[0] if len(conclusions) == 1 else tree.Or(tuple(conclusions))
    if premises:
        formula = tree.Implies((premise, formula)) if conclusions else tree.Not((premise,))
    elif not conclusions:
        formula = tree.Truth(False)
    return Rule(formula, soft=soft, text=show(formula))


def clause_texts(formula: Cnf) -> list[str]:
    """Each clause of a formula with no auxiliaries, as rule text."""
    atoms = [atom(name) for name in formula.names]
    return [as_rule(clause, atoms).text for clause in formula]


def check_counts(**options: object) -> None:
    """Refuse an option that is no whole number above 0, by its name."""
    for name, value in options.items():
        if not isinstance(value, Integral) or value < 1:
            raise InputError(f"{name} is a whole number, at least 1, not {value!r}")


def counted(number: int, noun: str) -> str:
    """`1 rule`, `2,000 rules`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(share: float) -> str:
    """Only 0 and 1 themselves print as 0% and 100%."""
    if math.isnan(share):
        return "–"
    if 0 < share < 0.0005:
        return f"{100 * share:.1g}%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.0%}" if share in (0, 1) else f"{share:.1%}"


def with_interval(estimate: Estimate) -> str:
    """`97.5% (96.3% to 98.3%)`."""
    value, low, high = (percent(round(share, 12)) for share in estimate)
    return value if math.isnan(estimate.value) else f"{value} ({low} to {high})"


def plain(estimate: Estimate) -> dict[str, float] | None:
    """For JSON, which has no NaN."""
    return None if math.isnan(estimate.value) else {k: float(v) for k, v in estimate._asdict().items()}


def bit_strings(rows: Rows) -> list[str]:
    """Each row as text such as `0110`."""
    return [(row.view(np.uint8) + ord("0")).tobytes().decode() for row in np.ascontiguousarray(rows)]


def row_text(row: Rows, names: Sequence[str]) -> str:
    """The true variables, if they are few; otherwise all the bits."""
    if row.sum() > _TRUE_NAMES_SHOWN:
        return bit_strings(row[None])[0]
    return f"true: {', '.join(names[place] for place in np.flatnonzero(row).tolist()) or 'nothing'}"
