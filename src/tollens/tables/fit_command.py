"""`tollens fit`: from a table and its rules to a model's folder."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tollens.core.errors import InputError
from tollens.core.files import StrPath
from tollens.core.table.columns import Names
from tollens.core.table.reading import TableFile, about
from tollens.exact.truth import each_rule, names_in, respelled
from tollens.syntax import Rule, parse_rules
from tollens.tables.folder import check_free, save_model

if TYPE_CHECKING:
    from tollens.tables.fitting import Outcome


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
) -> "Outcome":
    """Train on a table, and write the model's folder with its report.

    Args:
        table: A CSV, TSV or Parquet file.
        rules: A file of row rules, or None.
        output: The model's folder.
        targets: Names or globs of the columns to predict. A target that only the rules name needs no column.
        ids: Columns that are no inputs, and that `predict` copies.
        ignore: Other columns that are no inputs.
        categorical: Columns that hold categories, whatever they look like.
        on_violation: For labelled rows that break a rule: `"stop"`, `"drop"` them, or `"unlabel"` them.
        seed: The same seed gives the same model.
        compare: Also train without the rules, for the report.
        overwrite: Replace a model in the folder.
        say: Gets the inferred types, a line at a time, before training starts.

    Returns:
        The model, its scores on held-out rows, and notes.
    """
    check_free(output, overwrite)
    file = TableFile(table)
    header = Names(file.names)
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
        frame = file.frame(verbatim={*copied, *ignored}.difference(*each_rule(parsed, names_in)))
        frame = frame.reindex(columns=list(dict.fromkeys([*header.all, *outputs])))

    # Only now, so that a slip in an option is reported before these have loaded.
    from tollens.report import render_page
    from tollens.tables.fitting import fit
    from tollens.tables.preparation import prepare
    from tollens.tables.report import blocks, type_lines

    with about(table):
        problem = prepare(frame, inputs, outputs, parsed, as_classes, on_violation)
    for line in type_lines(problem):
        say(line)
    outcome = fit(problem, seed=seed, compare=compare and bool(parsed), ids=copied, show_progress=True)
    page = render_page(f"Fit of {Path(table).name}", blocks(outcome))
    save_model(outcome.ruled.model, output, overwrite=overwrite, report=page)
    return outcome


def _targets(header: Names, rules: Sequence[Rule], patterns: Sequence[str]) -> list[str]:
    """A glob finds columns only, so that a slip in the rules cannot become a target."""
    in_rules = Names(name for names in each_rule(rules, names_in) for name in names)
    found = {pattern: None if header.find(pattern) else in_rules.find(pattern) for pattern in patterns}
    columns = header.matching([pattern for pattern, name in found.items() if name is None], "--target")
    return columns + list(dict.fromkeys(filter(None, found.values())))
