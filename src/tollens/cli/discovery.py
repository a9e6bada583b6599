"""`audit`, `extract` and `mine`."""

import csv
import json
import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from typer import Argument, Option

from tollens.cli.formulas import File, Json, Sampler, Timeout
from tollens.cli.studies import Negatives
from tollens.cli.tables import Table
from tollens.core.errors import InputError
from tollens.core.files import refuse_replacing

app = typer.Typer()


# How a learner is trained: as in a study, or by `refine`.
Training = StrEnum("Training", [*Negatives.__members__, "counterexamples"])  # type: ignore[misc]


class Reading(StrEnum):
    auto = "auto"
    logit = "logit"
    probability = "probability"


Model = Annotated[
    str | None, Option(help="Your trained model: package.module:factory, a DIMACS file or a .rules file.")
]
Learner = Annotated[
    str | None, Option(help="Or: a learner of `study` to train on the formula.", show_default="mlp")
]
Read = Annotated[Reading, Option("--model-output", help="What a module's or function's one output is.")]
Sampled = Annotated[Sampler, Option(help="As for `sample`.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same output.")]
Literals = Annotated[int, Option("-k", min=1, help="The most literals in a clause of Valiant's procedure.")]
Inputs = Annotated[
    str | None,
    Option("--variables", metavar="N|A,B,...", help="Your model's inputs: their number, or names in order."),
]
Positive = Annotated[str | None, Option(help="The class with which your classifier accepts a row.")]
_NEGATIVES = "The non-models that the learner is trained on."


@app.command()
def audit(
    file: File,
    model: Model = None,
    learner: Learner = None,
    negatives: Annotated[Training | None, Option(help=_NEGATIVES, show_default="uniform")] = None,
    output: Annotated[Path | None, Option("-o", "--output", help="Write an HTML page, with plots.")] = None,
    samples: Annotated[int, Option("-n", "--samples", min=1, help="Rows behind each estimate.")] = 1000,
    k: Literals = 3,
    variables: Inputs = None,
    reading: Read = Reading.auto,
    positive: Positive = None,
    sampler: Sampled = Sampler.auto,
    seed: Seed = 0,
    timeout: Timeout = 600,
    as_json: Json = False,
) -> None:
    """Test whether a model has learned a formula or a shortcut. Exits with 1 if it finds a counterexample."""
    from tollens import discovery

    refuse_replacing(output, file, model)
    shared: dict[str, Any] = {"sampler": sampler.value, "seed": seed, "timeout": timeout}
    subject = _subject(file, model, learner, negatives, "uniform", _inputs(variables), k=k, **shared)
    shared |= {"output": reading.value, "positive": positive, "variables": subject.variables}
    found = discovery.audit(
        subject.model, subject.formula, samples=samples, trained_on=subject.rows, **shared
    )
    print(json.dumps(found.summary()) if as_json else found)
    if output:
        found.write(output)
    raise typer.Exit(int(found.verdict == "not equivalent"))


@app.command()
def extract(
    file: Annotated[
        str | None, Argument(metavar="[FORMULA]", help="The true formula, to train on and to compare with.")
    ] = None,
    model: Model = None,
    learner: Learner = None,
    negatives: Annotated[Training | None, Option(help=_NEGATIVES, show_default="counterexamples")] = None,
    outputs: Annotated[
        list[Path] | None,
        Option(
            "-o", "--output", help="A .rules or .cnf file; can be repeated.", show_default="standard output"
        ),
    ] = None,
    examples: Annotated[
        Path | None, Option(help="A table of rows that your model accepts, to start from.")
    ] = None,
    k: Literals = 3,
    variables: Inputs = None,
    reading: Read = Reading.auto,
    positive: Positive = None,
    sampler: Sampled = Sampler.auto,
    seed: Seed = 0,
    timeout: Timeout = 600,
    as_json: Json = False,
) -> None:
    """Write a short CNF that says what a trained model accepts, and report its fidelity."""
    from tollens import discovery

    for path in outputs or []:
        refuse_replacing(path, file, model, examples)
    shared: dict[str, Any] = {"k": k, "seed": seed, "timeout": timeout}
    training = {"held_out": 0, "sampler": sampler.value, **shared}
    subject = _subject(file, model, learner, negatives, "counterexamples", _inputs(variables), **training)
    shared |= {"output": reading.value, "positive": positive, "variables": subject.variables}
    positives = None if subject.rows is None else subject.rows[subject.formula.satisfied_by(subject.rows)]
    found = discovery.extract(subject.model, subject.formula, examples=examples or positives, **shared)
    for path in outputs or []:
        found.write(path)
    if as_json or outputs:
        print(json.dumps(found.summary()) if as_json else found)
    else:
        print(found.to_rules(), end="", flush=True)
        print(found, file=sys.stderr)


@app.command()
def mine(
    table: Table,
    output: Annotated[
        Path | None, Option("-o", "--output", help="The rules file to write.", show_default="standard output")
    ] = None,
    columns: Annotated[
        list[str] | None, Option("--column", help="A column to use: a name or a glob.", show_default="all")
    ] = None,
    ignore: Annotated[list[str] | None, Option(help="A column to leave out: a name or a glob.")] = None,
    k: Annotated[
        int | None,
        Option("-k", help="The most literals in a rule.", show_default="3; 2 for thousands of columns"),
    ] = None,
    tolerance: Annotated[float, Option(help="The share of exceptions that a soft rule may have.")] = 0.0,
    alpha: Annotated[float, Option(help="The chance of any rule from independent columns.")] = 0.01,
    min_support: Annotated[int, Option(min=1, help="The fewest rows that must put a rule to the test.")] = 1,
    timeout: Timeout = 600,
    as_json: Json = False,
) -> None:
    """Write the rules that hold in a table, as a file for `fit` and `check`."""
    from tollens import discovery
    from tollens.discovery.wording import counted

    refuse_replacing(output, table)
    found = discovery.mine(
        table,
        k=k,
        tolerance=tolerance,
        alpha=alpha,
        min_support=min_support,
        columns=columns or None,
        ignore=ignore or (),
        timeout=timeout,
    )
    if output:
        found.write(output)
    if as_json or not output:
        print(json.dumps(found.summary()) if as_json else found)
    else:
        print(f"tollens: wrote {counted(len(found), 'rule')} to {output}", file=sys.stderr)


class _Subject(NamedTuple):
    """The model to examine, the formula or its path, the model's inputs, and its training rows if known."""

    model: Any
    formula: Any
    variables: int | Sequence[str] | None
    rows: Any = None


def _inputs(variables: str | None) -> int | list[str] | None:
    if variables is None:
        return None
    return int(variables) if variables.isdecimal() else next(csv.reader([variables], skipinitialspace=True))


def _subject(
    file: str | None,
    model: str | None,
    learner: str | None,
    negatives: Training | None,
    default: str,
    variables: int | list[str] | None,
    **options: Any,
) -> _Subject:
    from tollens.discovery.inputs import as_formula
    from tollens.studies.candidates import loaded, trained

    if model is not None:
        if learner is not None or negatives is not None:
            raise InputError("--model is already trained, so --learner and --negatives do not go with it")
        return _Subject(loaded(model), file and Path(file), variables)
    if file is None:
        raise InputError("give a formula to train a learner on, or your own --model")
    formula = as_formula(Path(file), variables=variables)
    subject, rows = trained(learner or "mlp", formula, str(negatives or default), **options)
    return _Subject(subject, formula, formula.names, rows)
