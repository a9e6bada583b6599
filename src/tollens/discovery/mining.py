"""`mine`: the rules that hold in a table, that chance does not explain, and that no others imply."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, final

import numpy as np

from tollens.boolean.cnf import Ints
from tollens.boolean.limits import DEFAULT_TIMEOUT, Limits
from tollens.core.errors import InputError, LimitError
from tollens.core.files import StrPath, write_text
from tollens.discovery.clause_search import (
    SUPPORT,
    Bitsets,
    Demands,
    clauses_from,
    false_together,
    log_factorials,
)
from tollens.discovery.items import Items, items_of
from tollens.discovery.models import Scores
from tollens.discovery.proofs import Clause, in_the_way, irredundant
from tollens.discovery.wording import as_rule, counted
from tollens.learners.clauses import bitsets
from tollens.syntax import Rule, show_rule

MAX_CANDIDATES = 20_000_000_000
MAX_WORK = 200_000_000_000  # words of 64 rows to read, at worst: a few minutes
MAX_PASSING = 2_000_000
MAX_LITERALS = 8
_NAMES_SHOWN = 50


@dataclass(frozen=True)
class MinedRule:
    """A rule, and the evidence for it.

    Attributes:
        rule: the parsed rule; `str` of this object is its text.
        support: the rows that put it to the test: those that meet its premise, in whichever reading of the
            clause has the fewest (`a -> b` is also `not b -> not a`).
        exceptions: those among them that break it. With any, the rule is `soft`. So is a rule that,
            together with the others, leaves some row no way to fill its empty cells.
        p_value: Fisher's exact test of its weakest pair of literals, before correction.
    """

    rule: Rule
    support: int
    exceptions: int
    p_value: float

    @property
    def confidence(self) -> float:
        """The share of the support that keeps the rule."""
        return 1 - self.exceptions / self.support

    def __str__(self) -> str:
        return show_rule(self.rule)


@final
@dataclass(frozen=True, repr=False)
class Mined:
    """The rules of a table. It prints as a rules file, which `fit` and `check` read.

    Attributes:
        rules: the hard rules, then the soft ones. Iterating gives the same.
        rows: the size of the table.
        tolerance: the one that was asked for.
        thresholds: for each number of literals, the p-value that a rule had to reach.
        skipped: why each column that could be in no rule was left out.
    """

    rules: tuple[MinedRule, ...]
    rows: int
    tolerance: float
    thresholds: dict[int, float]
    skipped: dict[str, str]

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[MinedRule]:
        return iter(self.rules)

    def to_rules(self) -> str:
        """The text of a rules file, with the evidence in comments."""
        size = max(self.thresholds, default=2)
        lines = [
            f"# {counted(len(self), 'rule')} of up to {size} literals in {counted(self.rows, 'row')}, "
            f"with a tolerance of {self.tolerance:g}."
        ]
        for reason in dict.fromkeys(self.skipped.values()):
            names = [repr(name) for name, why in self.skipped.items() if why == reason]
            more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
            lines.append(f"# Left out ({reason}): {', '.join(names[:_NAMES_SHOWN])}{more}")
        texts = [str(found) for found in self]
        width = min(max(map(len, texts), default=0), 60)
        for text, found in zip(texts, self, strict=True):
            confidence = math.floor(1000 * found.confidence + 1e-9) / 1000  # never rounded up to 1
            why = "; with the others it fails on a row with empty cells"
            note = why if found.rule.soft and not found.exceptions else ""
            lines.append(f"{text:<{width}}  # support {found.support}, confidence {confidence:g}{note}")
        return "\n".join(lines) + "\n"

    def write(self, path: StrPath) -> None:
        """Write the rules file, atomically."""
        write_text(path, self.to_rules())

    def summary(self) -> dict[str, Any]:
        """Plain data, for JSON."""
        evidence = ("support", "exceptions", "confidence", "p_value")
        rules = [
            {"rule": str(found), "soft": found.rule.soft, **{name: getattr(found, name) for name in evidence}}
            for found in self
        ]
        return {**vars(self), "rules": rules}

    def __repr__(self) -> str:
        return self.to_rules().rstrip("\n")


class _Passed(NamedTuple):
    clause: Clause
    support: int
    exceptions: int
    log_p: float
    soft: bool


def mine(
    table: Any,
    *,
    k: int | None = None,
    tolerance: float = 0.0,
    alpha: float = 0.01,
    min_support: int = 1,
    columns: Iterable[str] | str | None = None,
    ignore: Iterable[str] | str = (),
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Mined:
    """The implications, exclusions and at-least-one rules that hold in a table.

    Args:
        table: a CSV, TSV or Parquet file, a data frame, or an array. Columns of truth values or of a few
            categories are used, and a row counts for a rule only if none of the rule's cells is missing.
        k: the most literals in a rule. By default 3, or 2 where that would be too many to try.
        tolerance: the share of a rule's support that may break it. Such a rule is marked `soft`.
        alpha: a bound on the chance of getting any rule at all from independent columns.
        min_support: the fewest rows that must put a rule to the test.
        columns: names or globs of the columns to use; by default all.
        ignore: names or globs of the columns to leave out.
        timeout: seconds, or None for no limit.

    Returns:
        The rules with their evidence. None follows from the others.
    """
    _check(k, tolerance, alpha)
    limits, items = Limits(timeout), items_of(table, columns, ignore)
    atoms = len(items.atoms)
    k = k or (2 if _excess(items, 3, tolerance) else 3)
    if cause := _excess(items, k, tolerance):
        raise LimitError(f"{cause}; {'lower k, or ' * (k > 2)}choose fewer columns")
    sizes = range(2, min(k, atoms) + 1)
    thresholds = {size: alpha / len(sizes) / _candidates(atoms, size) for size in sizes}
    passed = _passing(items, thresholds, tolerance, min_support, limits) if sizes else []
    passed.sort(key=_preference)
    rules = (
        MinedRule(as_rule(clause, items.atoms, soft=soft), support, exceptions, math.exp(log_p))
        for clause, support, exceptions, log_p, soft in _without_implied(passed, items, limits)
    )
    return Mined(tuple(rules), items.rows, tolerance, thresholds, items.skipped)


def _check(k: int | None, tolerance: float, alpha: float) -> None:
    if k is not None and not (isinstance(k, Integral) and 2 <= k <= MAX_LITERALS):
        raise InputError(f"k is a number of literals from 2 to {MAX_LITERALS}, not {k!r}")
    if not 0 <= tolerance < 0.5:
        raise InputError(f"the tolerance is a share of rows, from 0 to below 0.5, not {tolerance!r}")
    if not 0 < alpha <= 1:
        raise InputError(f"alpha is a probability above 0, not {alpha!r}")


def _candidates(atoms: int, size: int) -> int:
    return math.comb(atoms, size) * 2**size


def _excess(items: Items, k: int, tolerance: float) -> str | None:
    """Why the search would take too long, if it would.

    Each start of a clause costs a pass over the rows. A last literal is dismissed as soon as it has too many
    exceptions: at once without a tolerance, and otherwise after about twice that share of the rows.
    """
    atoms, words = len(items.atoms), items.rows / 64
    rules = sum(_candidates(atoms, size) for size in range(2, k + 1))
    starts = sum(_candidates(atoms, size) for size in range(1, k))
    if rules > MAX_CANDIDATES:
        return f"{atoms:,} columns and categories give over {MAX_CANDIDATES:,} rules of up to {k} literals"
    if (starts + rules * 2 * tolerance) * words > MAX_WORK:
        return f"{rules:,} rules of up to {k} literals are too many to try on {items.rows:,} rows"
    return None


def _passing(
    items: Items, thresholds: dict[int, float], tolerance: float, min_support: int, limits: Limits
) -> list[_Passed]:
    true, known = (bitsets(np.array(rows).T) for rows in (items.true, items.known))
    false, numbers = np.concatenate((known & ~true, true)), np.arange(1, len(true) + 1)
    order = np.argsort(np.bitwise_count(false.view(np.uint64)).sum(axis=1), kind="stable")
    literals, logs = np.r_[numbers, -numbers][order], log_factorials(items.rows)
    bits = Bitsets(false[order], known[np.abs(literals) - 1], np.abs(literals), logs, np.zeros((0, 0), bool))
    log_choices = logs[-1] - logs - logs[::-1]  # a support of s has a p-value of at least 1 / C(rows, s)
    tables, room = [], MAX_PASSING
    for size, threshold in thresholds.items():
        least = int(np.argmax(log_choices >= -math.log(threshold) - 1e-9))
        demands = Demands(size, float(tolerance), int(max(least, min_support, 1)), math.log(threshold))
        if size > 2:
            bits = bits._replace(pairs=false_together(bits.false, demands.support))
        for first in range(len(literals)):
            limits.check()
            if len(found := clauses_from(first, bits, demands, room)):
                tables.append(found)
            if (room := room - len(found)) < 0:
                cause = f"over {MAX_PASSING:,} rules pass, before those that the others imply are removed"
                raise LimitError(f"{cause}; lower k or the tolerance, or choose fewer columns")
    return [found for table in tables for found in _decoded(table, literals)]


def _decoded(table: Scores, literals: Ints) -> Iterator[_Passed]:
    clauses = literals[table[:, :SUPPORT].astype(int)].tolist()
    for clause, (support, exceptions, log_p) in zip(clauses, table[:, SUPPORT:].tolist(), strict=True):
        yield _Passed(sorted(clause, key=abs), int(support), int(exceptions), log_p, exceptions > 0)


def _preference(found: _Passed) -> tuple[Any, ...]:
    """Of rules that imply each other we keep the short, the sure, those with one conclusion, the strong."""
    conclusions = sum(literal > 0 for literal in found.clause)
    return len(found.clause), found.exceptions / found.support, abs(conclusions - 1), round(found.log_p, 6)


def _without_implied(passed: list[_Passed], items: Items, limits: Limits) -> list[_Passed]:
    """A soft rule is never enforced, so it cannot stand in for a hard one."""

    def needed(group: list[_Passed], given: list[_Passed]) -> list[_Passed]:
        known = items.given + [found.clause for found in given]
        places = irredundant([found.clause for found in group], len(items.atoms), limits, known)
        return [group[place] for place in places]

    exact = _softened(needed([found for found in passed if not found.soft], []), items, limits)
    kept = exact + needed([found for found in passed if found.soft], exact)
    return sorted(kept, key=lambda found: (found.soft, len(found.clause), -found.support))


def _softened(rules: list[_Passed], items: Items, limits: Limits) -> list[_Passed]:
    """Hard rules must leave every row a way to fill its empty cells, or `fit` would refuse the table.

    A row with `a`, not `c` and no `b` breaks neither `a -> b` nor `b -> c`, but it breaks the two together.
    """
    clauses = [found.clause for found in rules]
    rows = items.partial_rows({abs(literal) for clause in clauses for literal in clause})
    weak = in_the_way(clauses, rows, len(items.atoms), limits, items.given)
    return [found._replace(soft=place in weak) for place, found in enumerate(rules)]
