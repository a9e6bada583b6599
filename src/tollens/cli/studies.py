"""`study` and `reproduce`."""

import json
import sys
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from tollens.cli.formulas import Json, Sampler
from tollens.core.errors import InputError

if TYPE_CHECKING:
    from tollens.studies.pages import Findings

app = typer.Typer()

_FAILURES_SHOWN = 10
_LEARNERS, _PROTOCOL, _DATASETS, _RUN = "Learners", "Protocol", "Datasets", "Running"


class Experiment(StrEnum):
    table1 = "table1"
    table3 = "table3"
    table4 = "table4"
    phase = "phase"


class Negatives(StrEnum):
    uniform = "uniform"
    near = "near"
    mixed = "mixed"


class Format(StrEnum):
    csv = "csv"
    npz = "npz"


def _option(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


Output = Annotated[
    Path | None,
    Option(
        "-o", "--output", help="The folder for results.csv and report.html. The same command resumes there."
    ),
]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same results, with any workers.")]
Workers = Annotated[
    int | None, _option(_RUN, "How many at once.", "-j", "--workers", min=1, show_default="all cores")
]
Scheduler = Annotated[str | None, _option(_RUN, "Run on this Dask scheduler.", metavar="ADDRESS")]


@app.command()
def study(
    formulas: Annotated[list[Path], Argument(help="Formulas or saved datasets: files, or folders of them.")],
    output: Output = None,
    seed: Seed = 0,
    as_json: Json = False,
    learner: Annotated[
        list[str] | None,
        _option(
            _LEARNERS,
            "mlp, mlp-logistic, mlp-tanh, valiant, tree, forest or package.module:factory. Repeatable.",
            show_default="mlp",
        ),
    ] = None,
    layers: Annotated[
        str | None, _option(_LEARNERS, "The MLP's hidden layers.", show_default="200,100")
    ] = None,
    k: Annotated[int, _option(_LEARNERS, "Valiant's longest clause.", "-k", "--k", min=1)] = 3,
    folds: Annotated[int | None, _option(_PROTOCOL, "Folds of cross-validation.", show_default="5")] = None,
    hold_out: Annotated[float | None, _option(_PROTOCOL, "Test on this share of the rows, once.")] = None,
    neurons: Annotated[
        bool, _option(_PROTOCOL, "Find the fewest neurons that score 100%.", "--neurons")
    ] = False,
    curve: Annotated[str | None, _option(_PROTOCOL, "A learning curve at these sizes: 20,100,500.")] = None,
    repeats: Annotated[int | None, _option(_PROTOCOL, "Repeats of the curve.", show_default="5")] = None,
    iid: Annotated[
        bool, _option(_PROTOCOL, "Independent draws for the curve, and the PAC bound.", "--iid")
    ] = False,
    models: Annotated[int, _option(_DATASETS, "Distinct models for each formula.")] = 500,
    non_models: Annotated[int, _option(_DATASETS, "Uniform non-models for each formula.")] = 500,
    negatives: Annotated[
        Negatives, _option(_DATASETS, "Uniform non-models, near misses (one flip from a model), or both.")
    ] = Negatives.uniform,
    near_per_model: Annotated[int, _option(_DATASETS, "Near misses for each model, if any.")] = 8,
    sampler: Annotated[Sampler, _option(_DATASETS, "As for 'sample'.")] = Sampler.auto,
    timeout: Annotated[float, _option(_DATASETS, "Seconds to sample each formula.")] = 600,
    heuristic_fallback: Annotated[
        bool, _option(_DATASETS, "After a time-out, sample with no guarantee.", "--heuristic-fallback")
    ] = False,
    save_datasets: Annotated[
        Format | None, _option(_DATASETS, "Keep each dataset in the output folder.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Test how well learners learn formulas from their models and non-models."""
    from tollens.studies import estimators, protocols
    from tollens.studies.datasets import Sampling
    from tollens.studies.running import Resources, conduct
    from tollens.studies.work import Design

    if neurons and layers:
        raise InputError("--neurons chooses the hidden layer, so --layers does not go with it")
    hidden = _numbers(layers, "--layers") or estimators.PAPER_LAYERS
    learners = {name: estimators.learner(name, layers=hidden, k=k) for name in learner or ["mlp"]}
    if curve is not None:
        options = {"sizes": _numbers(curve, "--curve"), "repeats": repeats, "iid": iid, "test": hold_out}
        protocol = _protocol(protocols.LearningCurve, "--curve", options, folds=folds, neurons=neurons)
    elif hold_out is not None:
        others = {"folds": folds, "neurons": neurons, "repeats": repeats, "iid": iid}
        protocol = _protocol(protocols.HoldOut, "--hold-out", {"test": hold_out}, **others)
    else:
        kind = protocols.NeuronSearch if neurons else protocols.KFold
        protocol = _protocol(
            kind, "cross-validation; it is for --curve", {"folds": folds}, repeats=repeats, iid=iid
        )
    sampling = Sampling(
        models, non_models, negatives.value, near_per_model, sampler.value, timeout, heuristic_fallback
    )
    design = Design(
        estimators.learners_of(learners), protocol, sampling, seed, save_datasets and save_datasets.value
    )
    with _executor(scheduler) as executor:
        findings = conduct(formulas, design, output, Resources(executor, workers))
    if set(findings.statuses) == {"unreadable"}:
        raise InputError(findings.failures[0]["detail"])
    _show(findings, output, as_json)


@app.command()
def reproduce(
    experiment: Annotated[
        Experiment, Argument(help="Which of the paper's experiments.", case_sensitive=False)
    ],
    output: Output = None,
    data: Annotated[
        Path | None, Option(envvar="TOLLENS_DATA", help="The folder of third-party formulas and datasets.")
    ] = None,
    full: Annotated[bool, Option("--full", help="As many formulas as the paper had.")] = False,
    formulas: Annotated[
        int | None,
        Option("-n", "--formulas", help="Formulas for each row or cell.", show_default="a quick few"),
    ] = None,
    timeout: Annotated[
        float | None,
        Option(
            help="Seconds to sample a formula with a guarantee.",
            show_default="600; 5 in table1 unless --full",
        ),
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run an experiment of the learnability paper, and print our figures beside the paper's."""
    from tollens import studies

    size: dict[str, Any] = {
        "data": data,
        "full": full,
        "formulas": formulas,
        "timeout": timeout,
        "seed": seed,
    }
    with _executor(scheduler) as executor:
        findings = studies.reproduce(
            experiment.value, output=output, executor=executor, workers=workers, **size
        )
    _show(findings, output, as_json)


def _numbers(text: str | None, option: str) -> list[int] | None:
    try:
        return None if text is None else [int(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{option} takes whole numbers with commas between them, not {text!r}") from None


def _protocol(kind: Any, name: str, options: dict[str, Any], **others: Any) -> Any:
    """No option is ignored in silence."""
    for option, value in others.items():
        if value is not None and value is not False:
            raise InputError(f"--{option} does not go with {name}")
    return kind(**{option: value for option, value in options.items() if value is not None})


def _executor(scheduler: str | None) -> Any:
    from tollens.studies.execution import dask_executor

    return nullcontext() if scheduler is None else dask_executor(scheduler)


def _show(findings: "Findings", output: Path | None, as_json: bool) -> None:
    print(json.dumps({"summary": findings.summary, "statuses": findings.statuses}) if as_json else findings)
    unexpected = (row for row in findings.failures if row["status"] != "too_few_models")
    lines = dict.fromkeys(f"{row['formula']}: {row['status']}: {row['detail']}" for row in unexpected)
    for line in list(lines)[:_FAILURES_SHOWN]:
        print(f"tollens: {line}", file=sys.stderr)
    if unscored := findings.unscored:
        print(f"tollens: {unscored}", file=sys.stderr)
    if output is not None:
        print(f"tollens: wrote {output / 'results.csv'} and {output / 'report.html'}", file=sys.stderr)
