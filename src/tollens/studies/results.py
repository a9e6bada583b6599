"""The columns of a study's results, and the statuses that explain a missing score."""

import csv
import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from tollens.core.files import StrPath, atomic_path
from tollens.core.table.cells import FORMULA_START

Row = dict[str, Any]

# A spreadsheet that expects semicolons or tabs starts a new cell at each, whatever the quotes.
_CELL_WITH_FORMULA = re.compile(rf"(^|[;\t\n])(?=\"*{FORMULA_START})")

COLUMNS: dict[str, type] = {
    "formula": str,
    "family": str,
    "learner": str,
    "status": str,
    "sampler": str,
    "positives": int,
    "negatives": int,
    "accuracy": float,
    "balanced_accuracy": float,
    "f1": float,
    "recall": float,
    "near_miss_rejected": float,
    "perfect": int,
    "neurons": int,
    "train_size": int,
    "repeat": int,
    "pac_accuracy": float,
    "tested": int,
    "tested_positives": int,
    "near_misses": int,
    "variables": int,
    "clauses": int,
    "log2_models": float,
    "guarantee": str,
    "seed": int,
    "detail": str,
}


class Status(StrEnum):
    """`ok`, or why there is no score."""

    OK = "ok"
    UNREADABLE = "unreadable"
    UNSATISFIABLE = "unsatisfiable"
    TIMED_OUT = "timed_out"
    TOO_LARGE = "too_large"
    TOO_FEW_MODELS = "too_few_models"
    TOO_FEW_NON_MODELS = "too_few_non_models"
    TOO_FEW_ROWS = "too_few_rows"
    LEARNER_FAILED = "learner_failed"
    CRASHED = "crashed"


class Unscored(Exception):
    """A formula, or one learner on it, gets no score. It becomes a row, and never stops the study."""

    def __init__(self, status: Status, detail: str) -> None:
        super().__init__(status, detail)
        self.columns: Row = {"status": status.value, "detail": printable(detail), "perfect": 0}


def printable(text: str) -> str:
    """Text that can be stored: a file's name need not be UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def write_csv(path: StrPath, rows: Iterable[Row]) -> None:
    """Write the rows atomically, one at a time."""
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMNS)
        writer.writerows([_inert(row[column]) for column in COLUMNS] for row in rows)


def _inert(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a name such as `=cmd.cnf`."""
    return _CELL_WITH_FORMULA.sub(r"\1'", cell.replace("\r", "\n")) if isinstance(cell, str) else cell
