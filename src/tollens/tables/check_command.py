"""`tollens check`: which rows of a table break which rules."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, final

import numpy as np
import pyarrow as pa

from tollens.core.errors import InputError
from tollens.core.files import StrPath, refuse_replacing
from tollens.core.table.arrays import texts, to_arrow
from tollens.core.table.columns import Columns, Names
from tollens.core.table.reading import Part, TableFile, about
from tollens.core.table.writer import table_writer
from tollens.exact.lowering import tested_values
from tollens.exact.truth import Evaluator, each_rule, names_in, refuse_unknown_names, respelled
from tollens.exact.verdicts import FALSE, TRUE, UNKNOWN, Verdicts
from tollens.syntax import Rule, parse_rules
from tollens.tables.safeguards import has_value, own_name, refuse_replacing_data, slip_note

_ROWS_SHOWN, _ROWS_KEPT = 20, 10_000
_VERDICTS_AT_ONCE = 1 << 25


@final
@dataclass
class RuleFinding:
    """How one rule fared. `rows` are the first 10,000 that break it, as a spreadsheet numbers them."""

    rule: Rule
    broken: int = 0
    undecided: int = 0
    rows: list[int] = field(default_factory=list)

    def __str__(self) -> str:
        shown = ", ".join(map(str, self.rows[:_ROWS_SHOWN]))
        more = f" and {self.broken - _ROWS_SHOWN:,} more" if self.broken > _ROWS_SHOWN else ""
        parts = [f"{'row' if self.broken == 1 else 'rows'} {shown}{more}"] if self.broken else []
        parts += [f"undecided in {_rows(self.undecided)}"] if self.undecided else []
        return f"{'[soft] ' * self.rule.soft}{self.rule.label}: {'; '.join(parts)}"


@final
@dataclass
class Findings:
    """What `check` found. It prints as the command's output.

    Attributes:
        rules: How each rule fared.
        rows: The rows in all.
        broken: The rows that break a rule that is not soft.
        undecided: The other rows that leave such a rule undecided.
        notes: Values in the rules that look like slips.
    """

    rules: list[RuleFinding]
    rows: int = 0
    broken: int = 0
    undecided: int = 0
    notes: list[str] = field(default_factory=list)

    def add(self, verdicts: Verdicts, numbers: np.ndarray) -> None:
        """Count some more rows."""
        worst = np.full(len(numbers), TRUE, np.int8)
        for finding, truths in zip(self.rules, verdicts.truths.T, strict=True):
            breaks = truths == FALSE
            finding.broken += int(np.count_nonzero(breaks))
            finding.undecided += int(np.count_nonzero(truths == UNKNOWN))
            if len(finding.rows) < min(finding.broken, _ROWS_KEPT):
                finding.rows += numbers[breaks][: _ROWS_KEPT - len(finding.rows)].tolist()
            if not finding.rule.soft:
                np.minimum(worst, truths, out=worst)
        self.rows += len(numbers)
        self.broken += int(np.count_nonzero(worst == FALSE))
        self.undecided += int(np.count_nonzero(worst == UNKNOWN))

    def summary(self) -> dict[str, Any]:
        """The findings as JSON holds them."""
        rules = [
            {"rule": f.rule.label, "line": f.rule.line, "soft": f.rule.soft}
            | {"broken": f.broken, "undecided": f.undecided, "rows": f.rows}
            for f in self.rules
        ]
        counts = {"rows": self.rows, "broken": self.broken, "undecided": self.undecided}
        return {**counts, "rules": rules, "notes": self.notes}

    def __str__(self) -> str:
        total = f"{self.broken:,} of {_rows(self.rows)} {'breaks' if self.broken == 1 else 'break'} a rule."
        if self.undecided:
            total += f" In {_rows(self.undecided)}, a rule is undecided because it needs an empty cell."
        return "\n".join([*(str(f) for f in self.rules if f.broken or f.undecided), *self.notes, total])


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def check_file(
    table: StrPath, rules: StrPath, output: StrPath | None = None, *, ids: Sequence[str] = ()
) -> Findings:
    """Check a table of any length against rules.

    Args:
        table: A CSV, TSV or Parquet file.
        rules: A file of row rules.
        output: A table to write, with a line for each violation.
        ids: Names or globs of columns to copy to the output.

    Returns:
        The counts and the rows, for each rule and in all.
    """
    refuse_replacing(output, table, rules)
    file = TableFile(table)
    header = Names(file.names)
    if not (parsed := respelled(parse_rules(Path(rules)), header)):
        raise InputError("there is no rule in it", source=rules)
    refuse_unknown_names(parsed, header.all, f"a column of {table}")
    used = set().union(*each_rule(parsed, names_in))
    refuse_replacing_data(output, used, ["rule"])
    findings = Findings([RuleFinding(rule) for rule in parsed])
    unseen = {pair: "" for rule in parsed for pair in tested_values(rule.formula)}
    with about(table), ExitStack() as stack:
        copied = header.matching(ids, "--id")
        write = None if output is None else stack.enter_context(table_writer(output))
        for part in file.parts({*used, *copied}, most_rows=1 + _VERDICTS_AT_ONCE // len(parsed)):
            columns = Columns(part)
            verdicts = Evaluator(columns, len(part)).verdicts(parsed)
            findings.add(verdicts, part.index)
            unseen = {
                (name, value): note or slip_note(columns[name], value)
                for (name, value), note in unseen.items()
                if not has_value(columns[name], value)
            }
            if write:
                write(_listed(verdicts, parsed, part, copied))
    findings.notes = list(filter(None, unseen.values()))
    return findings


def _listed(verdicts: Verdicts, rules: Sequence[Rule], part: Part, ids: Sequence[str]) -> pa.Table:
    rows, which = np.nonzero(verdicts.broken)
    own = {
        "row": to_arrow(part.index[rows]),
        "rule": pa.DictionaryArray.from_arrays(to_arrow(which), texts(verdicts.rules)),
        "line": to_arrow(np.array([rule.line for rule in rules])[which]),
        "soft": to_arrow(np.array([rule.soft for rule in rules])[which]),
    }
    first, *rest = [(own_name(name, ids), array) for name, array in own.items()]
    return pa.table(
        dict([first, *((name, part.batch.column(name).take(to_arrow(rows))) for name in ids), *rest])
    )
