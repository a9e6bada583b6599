"""`fit`, `predict` and `check`."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tollens.cli.formulas import Json
from tollens.core.errors import InputError

app = typer.Typer()


class OnViolation(StrEnum):
    stop = "stop"
    drop = "drop"
    unlabel = "unlabel"


Table = Annotated[Path, Argument(help="A CSV, TSV or Parquet file.")]
Ids = Annotated[list[str] | None, Option("--id", help="A column to copy to the output: a name or a glob.")]
_RULES = Option(help="A file of rules, one on each line.")


@app.command()
def fit(
    table: Table,
    target: Annotated[list[str], Option(help="A column to predict: a name or a glob, such as 'y_*'.")],
    output: Annotated[Path, Option("-o", "--output", help="The model's folder.")],
    rules: Annotated[Path | None, _RULES] = None,
    ids: Annotated[list[str] | None, Option("--id", help="A column that predict copies; no input.")] = None,
    ignore: Annotated[list[str] | None, Option(help="A column that is no input.")] = None,
    categorical: Annotated[list[str] | None, Option(help="A column that holds categories.")] = None,
    on_violation: Annotated[
        OnViolation, Option(help="What to do with labelled rows that break a rule.")
    ] = OnViolation.stop,
    compare: Annotated[bool, Option(help="Also train without the rules, for the report.")] = True,
    seed: Annotated[int, Option(min=0, max=2**62, help="The same seed gives the same model.")] = 0,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model in the folder.")] = False,
    as_json: Json = False,
) -> None:
    """Train a model whose predictions never break the rules. Options for columns can be repeated."""
    from tollens.tables import fit_file

    outcome = fit_file(
        table,
        rules,
        output,
        targets=target,
        ids=ids or (),
        ignore=ignore or (),
        categorical=categorical or (),
        on_violation=on_violation.value,
        seed=seed,
        compare=compare,
        overwrite=overwrite,
        say=lambda line: None if as_json else print(line, flush=True),
    )
    from tollens.tables import report  # only now, so that a slip in an option is reported at once

    if as_json:
        print(json.dumps({"model": str(output), **report.summary(outcome)}))
        return
    scores = ["", report.score_table(outcome), ""] if outcome.held_out else []
    print(*outcome.notes, *scores, f"Wrote the model to {output}, with {output / 'report.html'}.", sep="\n")


@app.command()
def predict(
    model: Annotated[Path, Argument(help="The folder that fit wrote.")],
    table: Table,
    output: Annotated[
        Path | None,
        Option("-o", "--output", help="A .csv, .tsv or .parquet file.", show_default="standard output"),
    ] = None,
    ids: Ids = None,
    as_json: Json = False,
) -> None:
    """Predict every row of a table. Exits with 1 if the rules leave a row no valid output."""
    from tollens.tables import predict_file

    if as_json and output is None:
        raise InputError("--json prints a summary, so name a file for the predictions with -o")
    counts = predict_file(model, table, output, ids=ids or ())
    if as_json:
        print(json.dumps(counts))
    else:
        kinds = (
            f"{name.replace('_', ' ')}: {count:,}"
            for name, count in counts.items()
            if count or name == "rows"
        )
        print(f"tollens: {', '.join(kinds)}", file=sys.stderr)
    raise typer.Exit(int(counts["no_valid_output"] > 0))


@app.command()
def check(
    table: Table,
    rules: Annotated[Path, _RULES],
    output: Annotated[
        Path | None, Option("-o", "--output", help="Save every violation to this file.")
    ] = None,
    ids: Ids = None,
    as_json: Json = False,
) -> None:
    """List the rows of a table that break rules. Exits with 1 if one breaks a rule that is not soft."""
    from tollens.tables import check_file

    findings = check_file(table, rules, output, ids=ids or ())
    print(json.dumps(findings.summary()) if as_json else findings)
    raise typer.Exit(int(findings.broken > 0))
