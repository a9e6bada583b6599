"""`tollens fit` and `tollens predict`: from files to files."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from tollens.core.errors import InputError
from tollens.core.files import StrPath
from tollens.core.progress import progress
from tollens.core.table import column_names, read_table, stream_table
from tollens.core.table_columns import Columns, Names
from tollens.core.table_writer import table_writer
from tollens.exact.truth import each_rule, names_in, respelled
from tollens.report import render_page
from tollens.syntax import Rule, parse_rules
from tollens.tables.checking import about, refuse_replacing
from tollens.tables.features import width_of
from tollens.tables.fitting import Outcome, fit
from tollens.tables.folder import check_free, load_model, model_files, save_model
from tollens.tables.model import IMPOSSIBLE, OK, UNDECIDED, Model
from tollens.tables.preparation import prepare
from tollens.tables.report import blocks, type_lines

_VALUES_AT_ONCE = 1 << 24


def fit_file(
    table: StrPath,
    rules: StrPath | None,
    output: StrPath,
    *,
    targets: Sequence[str],
    ids: Sequence[str] = (),
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    on_violation: str = "stop",
    seed: int = 0,
    compare: bool = True,
    overwrite: bool = False,
    say: Callable[[str], None] = lambda line: None,
) -> Outcome:
    """Train on a table, and write the model's folder with its report. `say` gets the inferred types at once.

    Columns are chosen by name or glob. A target that only the rules name needs no column.
    """
    check_free(output, overwrite)
    header = Names(column_names(table))
    parsed = [] if rules is None else respelled(parse_rules(Path(rules)), header)
    with about(table):
        outputs = _targets(header, parsed, targets)
        copied, ignored = header.matching(ids, "--id"), header.matching(ignore, "--ignore")
        if both := set(outputs).intersection(copied):
            raise InputError(f"{min(both)!r} is both a target and an id")
        others = {*outputs, *copied, *ignored}
        inputs = [name for name in header.all if name not in others]
        outputs = [name for name in outputs if name not in set(ignored)] if ignored else outputs
        as_classes = set(Names([*header.all, *outputs]).matching(categorical, "--categorical"))
        frame = read_table(table, verbatim={*copied, *ignored}.difference(*each_rule(parsed, names_in)))
        frame = frame.reindex(columns=list(dict.fromkeys([*header.all, *outputs])))
        problem = prepare(frame, inputs, outputs, parsed, as_classes, on_violation)
    for line in type_lines(problem):
        say(line)
    outcome = fit(problem, seed=seed, compare=compare and bool(parsed), ids=copied, show_progress=True)
    save_model(
        outcome.ruled.model,
        output,
        overwrite=overwrite,
        report=render_page(f"Fit of {Path(table).name}", blocks(outcome)),
    )
    return outcome


def _targets(header: Names, rules: Sequence[Rule], patterns: Sequence[str]) -> list[str]:
    """A glob finds columns only, so that a slip in the rules cannot become a target."""
    in_rules = Names(name for names in each_rule(rules, names_in) for name in names)
    found = {pattern: None if header.find(pattern) else in_rules.find(pattern) for pattern in patterns}
    columns = header.matching([pattern for pattern, name in found.items() if name is None], "--target")
    return columns + list(dict.fromkeys(filter(None, found.values())))


def predict_file(
    model: StrPath, table: StrPath, output: StrPath | None = None, *, ids: Sequence[str] = ()
) -> dict[str, int]:
    """Write predictions for a table of any length, and count the rows by status.

    `ids` are copied beside the model's own id columns. With no `output` they go to standard output.
    """
    refuse_replacing(output, table, *model_files(model))
    fitted, header = load_model(model), Names(column_names(table))
    counts: Counter[str] = Counter()
    with about(table), table_writer(output) as write, progress("Predicting", None) as advance:
        copied = _copied(fitted, header, ids)
        unread = set(header.all).difference(map(header.find, fitted.needs))
        step = 1 + _VALUES_AT_ONCE // (width_of(fitted.features) + len(fitted.targets.labels))
        # With no id, only its place ties a prediction to its row, so a row of empty cells keeps its place.
        for frame in stream_table(table, verbatim=unread, keep_empty=not copied, most_rows=step):
            result = fitted.table(Columns(frame), copied)
            for entry in pc.value_counts(result.columns[-1]).to_pylist():
                counts[entry["values"].partition(":")[0]] += entry["counts"]
            write(
                pa.table(
                    [*(pa.array(frame[name]) for name in copied), *result.columns],
                    [*copied, *result.column_names],
                )
            )
            advance(len(frame))
    named = {"ok": counts[OK], "undecided": counts[UNDECIDED], "no_valid_output": counts[IMPOSSIBLE]}
    return {"rows": counts.total(), **named}


def _copied(model: Model, header: Names, patterns: Sequence[str]) -> list[str]:
    copied = list(
        dict.fromkeys([*filter(None, map(header.find, model.ids)), *header.matching(patterns, "--id")])
    )
    written = {name + ending for name in model.targets.names for ending in ("", "_probability")}
    if both := written.intersection(copied):
        raise InputError(f"{min(both)!r} cannot be copied, since a prediction has that name")
    return copied
