"""The experiments of "Understanding Boolean Function Learnability on Deep Neural Networks"."""

from concurrent.futures import Executor
from pathlib import Path

from tollens.core.errors import InputError, suggest
from tollens.core.files import StrPath
from tollens.studies import pages
from tollens.studies.paper import phase, table1, table3, table4
from tollens.studies.paper.experiment import Request
from tollens.studies.running import Resources, run

EXPERIMENTS = {"table1": table1.plan, "table3": table3.plan, "table4": table4.plan, "phase": phase.plan}


def reproduce(
    experiment: str,
    *,
    output: StrPath | None = None,
    data: StrPath | None = None,
    full: bool = False,
    formulas: int | None = None,
    seed: int = 0,
    timeout: float | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    show_progress: bool = True,
) -> pages.Findings:
    """Run one of the paper's experiments.

    Args:
        experiment: "table1", "table3", "table4" or "phase".
        data: the folder of third-party files. Without it, formulas are generated where they can be.
        full: as many formulas as the paper had, in place of a quick few.
        formulas: how many for each row or cell. A larger number later adds to the same `output`.
        timeout: seconds to sample each formula with a guarantee.
        output: a folder for the store, `results.csv` and `report.html`. The same call resumes there.
        seed: it decides every random choice, the generated formulas included.
        executor: where to run; by default, in a process for each core.
        workers: how many processes, or how many jobs the executor runs at once.
        show_progress: whether to draw a progress bar, on a terminal or in a notebook.

    Returns:
        The findings, which print our figures beside the paper's.
    """
    if experiment not in EXPERIMENTS:
        raise InputError(f"there is no experiment {experiment!r}{suggest(experiment, EXPERIMENTS)}")
    request = Request(None if data is None else Path(data), full, formulas, seed, timeout)
    plan = EXPERIMENTS[experiment](request)
    with run(
        plan.subjects, plan.design, output, Resources(executor, workers, show_progress), plan.label
    ) as store:
        folder = None if output is None else Path(output)
        return pages.publish(folder, store, plan.design, plan.title, plan.compare(store))
