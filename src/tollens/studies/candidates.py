"""The model that `audit` and `extract` examine on the command line: a named learner, or the user's own."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tollens.boolean import Cnf
from tollens.boolean.limits import DEFAULT_TIMEOUT
from tollens.core.errors import InputError, LimitError, UnsatisfiableError
from tollens.learners.examples import as_input
from tollens.studies.estimators import fresh, imported, learner, learners_of
from tollens.studies.results import Status, Unscored

_PICKLES = (".pkl", ".pickle", ".joblib", ".pt", ".pth", ".ckpt", ".safetensors", ".onnx")


class Trained(NamedTuple):
    """A fitted model, and the rows that it has seen."""

    model: Any
    rows: np.ndarray


def trained(
    name: str,
    formula: Cnf,
    negatives: str = "uniform",
    *,
    k: int = 3,
    held_out: float = 0.2,
    sampler: str = "auto",
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
) -> Trained:
    """A learner of `study`, trained on its kind of `negatives` or, with "counterexamples", by `refine`."""
    from tollens.discovery import refine
    from tollens.studies.datasets import Sampling

    estimator = learners_of({name: learner(name, k=k, public=True)})[name]
    if negatives == "counterexamples":
        found = refine(estimator, formula, held_out=held_out, sampler=sampler, seed=seed, timeout=timeout)
        return Trained(found.model, found.rows)
    try:
        dataset = Sampling(negatives=negatives, sampler=sampler, timeout=timeout).dataset(formula, seed)
    except Unscored as failure:
        kind = UnsatisfiableError if failure.columns["status"] == Status.UNSATISFIABLE else LimitError
        raise kind(failure.columns["detail"]) from None
    rows, labels = dataset.for_training()
    model = fresh(estimator, seed)
    model.fit(as_input(model, rows), labels.astype(int))
    return Trained(model, dataset.rows)


def loaded(source: str) -> Any:
    """A DIMACS or rules file; or `package.module:factory`, a function that returns a model."""
    if Path(source).suffix.lower() in _PICKLES:
        cause = (
            "saved models are not loaded here; load it in a function, and name that as package.module:factory"
        )
        raise InputError(cause, source=source)
    if Path(source).exists() or ":" not in source:
        return Cnf.read(source)
    return imported(source, "model")
