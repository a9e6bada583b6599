"""`tollens check`: which rows of a table break which rules."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, final

import numpy as np
import pyarrow as pa

from tollens.core.errors import InputError
from tollens.core.files import StrPath
from tollens.core.table import column_names, stream_table
from tollens.core.table_columns import Columns, Names
from tollens.core.table_writer import table_writer
from tollens.exact.truth import Evaluator, each_rule, names_in, refuse_unknown_names, respelled
from tollens.exact.verdicts import Verdicts
from tollens.syntax import Rule, parse_rules

_ROWS_SHOWN, _ROWS_KEPT = 20, 10_000
_VERDICTS_AT_ONCE = 1 << 25


@contextmanager
def about(table: StrPath) -> Iterator[None]:
    """Put the table's name on any error that names no file."""
    try:
        yield
    except InputError as error:
        if error.source is None and not hasattr(error, "clash"):
            error.args, error.source = (f"{table}: {error}",), table
        raise


def refuse_replacing(output: StrPath | None, *inputs: StrPath) -> None:
    """Raise if the output is one of the command's own inputs."""
    for source in inputs if output is not None and Path(output).exists() else ():
        if Path(source).exists() and Path(source).samefile(str(output)):
            raise InputError("the output would replace an input; choose another name", source=output)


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
    """Rows in all, rows that break a rule that is not soft, and other rows that leave one undecided."""

    rules: list[RuleFinding]
    rows: int = 0
    broken: int = 0
    undecided: int = 0

    def add(self, verdicts: Verdicts, numbers: np.ndarray) -> None:
        """Count some more rows."""
        broken, undecided = verdicts.broken, verdicts.undecided
        hard = np.array([not finding.rule.soft for finding in self.rules], bool)
        failed = broken[:, hard].any(axis=1)
        self.rows += len(numbers)
        self.broken += int(failed.sum())
        self.undecided += int((undecided[:, hard].any(axis=1) & ~failed).sum())
        for finding, breaks, open_rows in zip(self.rules, broken.T, undecided.T, strict=True):
            finding.broken += int(np.count_nonzero(breaks))
            finding.undecided += int(np.count_nonzero(open_rows))
            finding.rows += numbers[breaks][: _ROWS_KEPT - len(finding.rows)].tolist()

    def summary(self) -> dict[str, Any]:
        """The findings as JSON holds them."""
        rules = [
            {"rule": f.rule.label, "line": f.rule.line, "soft": f.rule.soft}
            | {"broken": f.broken, "undecided": f.undecided, "rows": f.rows}
            for f in self.rules
        ]
        return {"rows": self.rows, "broken": self.broken, "undecided": self.undecided, "rules": rules}

    def __str__(self) -> str:
        total = f"{self.broken:,} of {_rows(self.rows)} {'breaks' if self.broken == 1 else 'break'} a rule."
        if self.undecided:
            total += f" In {_rows(self.undecided)}, a rule is undecided because it needs an empty cell."
        return "\n".join([*(str(f) for f in self.rules if f.broken or f.undecided), total])


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def check_file(
    table: StrPath, rules: StrPath, output: StrPath | None = None, *, ids: Sequence[str] = ()
) -> Findings:
    """Check a table of any length. `output` gets a line for each violation, with the row's `ids`."""
    refuse_replacing(output, table, rules)
    header = Names(column_names(table))
    parsed = respelled(parse_rules(Path(rules)), header)
    if not parsed:
        raise InputError("there is no rule in it", source=rules)
    refuse_unknown_names(parsed, header.all, f"a column of {table}")
    findings = Findings([RuleFinding(rule) for rule in parsed])
    with about(table), ExitStack() as stack:
        copied = header.matching(ids, "--id")
        write = None if output is None else stack.enter_context(table_writer(output))
        unread = set(header.all).difference(*each_rule(parsed, names_in))
        for frame in stream_table(table, verbatim=unread, most_rows=1 + _VERDICTS_AT_ONCE // len(parsed)):
            verdicts = Evaluator(Columns(frame), len(frame)).verdicts(parsed)
            findings.add(verdicts, frame.index.to_numpy())
            if write:
                write(_listed(verdicts, parsed, frame, copied))
    return findings


def _listed(verdicts: Verdicts, rules: Sequence[Rule], frame: Any, ids: Sequence[str]) -> pa.Table:
    rows, which = np.nonzero(verdicts.broken)
    arrays = [
        frame.index.to_numpy()[rows],
        *(pa.array(frame[name]).take(rows) for name in ids),
        pa.array(verdicts.rules).take(which),
        pa.array([rule.line for rule in rules]).take(which),
        pa.array([rule.soft for rule in rules]).take(which),
    ]
    return pa.table(arrays, ["row", *ids, "rule", "line", "soft"])
