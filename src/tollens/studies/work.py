"""The job that a worker does: one formula, every learner. It reads no file and writes none."""

import math
import sys
import time
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from threadpoolctl import ThreadpoolController

from tollens.boolean import Cnf
from tollens.core.errors import LimitError
from tollens.studies.datasets import Dataset, Sampling, within
from tollens.studies.protocols import Case, Protocol
from tollens.studies.results import Row, Status, Unscored
from tollens.studies.seeds import derive
from tollens.studies.subjects import Generated, Source


@dataclass(frozen=True)
class Design:
    """Everything but the formula that decides a result."""

    learners: dict[str, Any]
    protocol: Protocol
    sampling: Sampling
    seed: int
    save_datasets: str | None = None


@dataclass(frozen=True)
class Outcome:
    """One formula's rows of results, and its dataset if that is to be saved."""

    rows: list[Row]
    dataset: Dataset | None = None
    seconds: float = 0.0


def unscored(design: Design, failure: Unscored, facts: Row | None = None) -> list[Row]:
    """The same failure for every learner."""
    return [{"learner": name, **(facts or {}), **failure.columns} for name in design.learners]


@lru_cache(1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """The search is slow, so it is repeated only after an import, which may have brought a new pool."""
    return ThreadpoolController()


def one_thread() -> Any:
    """A context with one BLAS and OpenMP thread: the workers fill the cores, and results never vary."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


def evaluate(design: Design, source: Source, seed: int) -> Outcome:
    """Make the dataset and score every learner on it. Whatever fails becomes a status."""
    start, facts, dataset = time.perf_counter(), {"seed": seed}, None
    try:
        with one_thread():
            case = _case(design.sampling, source, seed, facts)
            dataset = case.dataset
            _require_enough(dataset, design.protocol.least)
            rows = [
                {"learner": name, "status": Status.OK.value, **facts, **row}
                for name, estimator in design.learners.items()
                for row in _score(design.protocol, estimator, case)
            ]
    except Unscored as failure:
        rows = unscored(design, failure, facts)
    except Exception as error:
        rows = unscored(design, _explained(error, Status.CRASHED), facts)
    return Outcome(rows, dataset if design.save_datasets else None, time.perf_counter() - start)


def _case(sampling: Sampling, source: Source, seed: int, facts: Row) -> Case:
    """`facts` gains each column as soon as it is known, so that a failure's row has them too."""
    if isinstance(source, Generated):
        draw = partial(source.generator, *source.arguments, seed=derive(seed, "formula"))
        source = within(sampling.timeout, draw)
    formula = source if isinstance(source, Cnf) else None
    if formula is not None:
        facts |= {"variables": formula.variables, "clauses": len(formula)}
    dataset = sampling.dataset(source, seed) if isinstance(source, Cnf) else source
    facts |= {
        "variables": dataset.rows.shape[1],
        "sampler": dataset.sampler,
        "guarantee": dataset.guarantee,
        "positives": dataset.positives,
        "negatives": dataset.negatives,
        "log2_models": math.log2(dataset.models) if dataset.models else None,
    }
    return Case(dataset, formula, sampling, seed)


def _require_enough(dataset: Dataset, least: int) -> None:
    if dataset.positives < least:
        raise Unscored(
            Status.TOO_FEW_MODELS, f"the protocol needs {least} models, and has {dataset.positives}"
        )
    if dataset.negatives < least:
        detail = f"the protocol needs {least} non-models, and has {dataset.negatives}"
        raise Unscored(Status.TOO_FEW_NON_MODELS, detail)


def _score(protocol: Protocol, estimator: Any, case: Case) -> list[Row]:
    try:
        return list(protocol.rows(estimator, case))
    except Unscored as failure:
        return [failure.columns]
    except Exception as error:
        return [_explained(error, Status.LEARNER_FAILED).columns]


def _explained(error: Exception, otherwise: Status) -> Unscored:
    if isinstance(error, LimitError | MemoryError):
        return Unscored(Status.TOO_LARGE, str(error) or "out of memory")
    return Unscored(otherwise, f"{type(error).__name__}: {error}"[:500])
