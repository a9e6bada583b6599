"""The SQLite file that holds a study. A formula's rows go in as one transaction, so a kill loses none."""

import json
import platform
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tollens.core.errors import InputError
from tollens.studies.results import COLUMNS, Row, Status
from tollens.studies.settings import difference

STORE = "study.sqlite"
VERSION = 1

_OUTPUTS = ("results.csv", "report.html", "figures/*.png", "figures/*.svg")  # what a run may replace
_TYPES = {str: "TEXT", int: "INTEGER", float: "REAL"}
_SCORES = [name for name in COLUMNS if name not in ("formula", "family")]
_SCHEMA = f"""
CREATE TABLE settings (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE runs (id INTEGER PRIMARY KEY, started TEXT DEFAULT CURRENT_TIMESTAMP, versions TEXT NOT NULL);
CREATE TABLE formulas (
    id INTEGER PRIMARY KEY, formula TEXT NOT NULL, family TEXT NOT NULL, digest TEXT NOT NULL,
    run INTEGER REFERENCES runs, seconds REAL, UNIQUE (family, formula));
CREATE TABLE scores (
    formula_id INTEGER NOT NULL REFERENCES formulas, line INTEGER NOT NULL,
    {", ".join(f"{name} {_TYPES[COLUMNS[name]]}" for name in _SCORES)},
    PRIMARY KEY (formula_id, line)) WITHOUT ROWID;
CREATE VIEW results AS
    SELECT {", ".join(COLUMNS)} FROM scores JOIN formulas ON formula_id = id ORDER BY formula_id, line;
PRAGMA user_version = {VERSION}
"""


class Store:
    """A study's settings and results. A formula is finished once its `run` is set."""

    def __init__(self, connection: sqlite3.Connection, place: str, settings: dict[str, Any]) -> None:
        self._db, self._place, self.settings = connection, place, settings
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._adopt_settings()
            self._run = self._db.execute("INSERT INTO runs (versions) VALUES (?)", [_versions()]).lastrowid
        self._db.execute("CREATE TEMP TABLE claimed (id INTEGER PRIMARY KEY)")

    def _adopt_settings(self) -> None:
        (stored_version,) = self._db.execute("PRAGMA user_version").fetchone()
        if not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
            for statement in _SCHEMA.split(";"):
                self._db.execute(statement)
        elif stored_version != VERSION:
            raise InputError(f"its {STORE} has format {stored_version}, not {VERSION}", source=self._place)
        stored = {
            name: json.loads(text) for name, text in self._db.execute("SELECT name, json FROM settings")
        }
        if change := difference(stored, self.settings, upgraded=self._is_upgraded()):
            if self._has_results():
                cause = (
                    f"it holds a study with other settings ({change}); repeat those, or choose another folder"
                )
                raise InputError(cause, source=self._place)
            self._db.execute("DELETE FROM scores")
            self._db.execute("DELETE FROM formulas")
        self._db.execute("DELETE FROM settings")
        pairs = [(name, json.dumps(value)) for name, value in self.settings.items()]
        self._db.executemany("INSERT INTO settings VALUES (?, ?)", pairs)

    def _is_upgraded(self) -> bool:
        """Whether the last run had another version of scikit-learn."""
        last = self._db.execute("SELECT versions FROM runs ORDER BY id DESC").fetchone()
        return last is not None and json.loads(last[0])["scikit-learn"] != version("scikit-learn")

    def _has_results(self) -> bool:
        """Mistakes in the files or in a learner are nothing to keep once the user has mended them."""
        mistakes = [Status.UNREADABLE.value, Status.LEARNER_FAILED.value]
        return bool(self._db.execute("SELECT 1 FROM scores WHERE status NOT IN (?, ?)", mistakes).fetchone())

    def claim(self, formula: str, family: str, digest: str) -> int | None:
        """The number under which to `record` this formula, or None if it is finished already.

        An unreadable file is tried again, since the user may have mended it.
        """
        key = (formula, family, digest)
        self._db.execute("INSERT OR IGNORE INTO formulas (formula, family, digest) VALUES (?, ?, ?)", key)
        number, same, status = self._db.execute(
            "SELECT id, digest = ?3, (SELECT status FROM scores WHERE formula_id = id) "
            "FROM formulas WHERE formula = ?1 AND family = ?2",
            key,
        ).fetchone()
        if not self._db.execute("INSERT OR IGNORE INTO claimed VALUES (?)", [number]).rowcount:
            raise InputError(f"two formulas of the family {family!r} are named {formula!r}")
        if status in (None, Status.UNREADABLE):
            self._db.execute("UPDATE formulas SET digest = ?, run = NULL WHERE id = ?", [digest, number])
            self._db.execute("DELETE FROM scores WHERE formula_id = ?", [number])
            return number
        if not same:
            cause = (
                f"it holds results for another {formula!r} of the family {family!r}; choose another folder"
            )
            raise InputError(cause, source=self._place)
        return None

    def record(self, number: int, rows: list[Row], seconds: float) -> None:
        """Keep one formula's rows for good."""
        values = [(number, line, *map(row.get, _SCORES)) for line, row in enumerate(rows)]
        with self._db:
            self._db.executemany(f"INSERT INTO scores VALUES (?, ?{', ?' * len(_SCORES)})", values)
            self._db.execute(
                "UPDATE formulas SET run = ?, seconds = ? WHERE id = ?", [self._run, seconds, number]
            )

    def rows(self) -> Iterator[Row]:
        """Every result, in the order in which the formulas were first given."""
        return (
            dict(zip(COLUMNS, values, strict=True)) for values in self._db.execute("SELECT * FROM results")
        )

    def versions(self) -> list[str]:
        """The software behind the results, once for each different set."""
        query = "SELECT DISTINCT versions FROM runs WHERE id IN (SELECT run FROM formulas)"
        found = (json.loads(text) for (text,) in self._db.execute(query))
        return [", ".join(f"{name} {number}" for name, number in each.items()) for each in found]


@contextmanager
def open_store(folder: Path | None, settings: dict[str, Any]) -> Iterator[Store]:
    """The store in `folder`, or a temporary one. Only one process at a time can have it."""
    try:
        with ExitStack() as stack:
            if folder is not None:
                stack.enter_context(_locked(folder))
            connection = sqlite3.connect(folder / STORE if folder else "", timeout=60)
            yield Store(stack.enter_context(closing(connection)), str(folder), settings)
    except sqlite3.Error as error:
        raise InputError(f"cannot use its {STORE}: {error}", source=folder) from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """SQLite's lock is portable, and dies with its process. On a file of its own it keeps no reader out."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make this folder: {error.strerror}", source=folder) from None
    if not (folder / STORE).exists():
        for pattern in _OUTPUTS:
            for path in folder.glob(pattern):
                cause = f"its {path.relative_to(folder)} is not from a study here; choose another folder"
                raise InputError(cause, source=folder)
    with closing(sqlite3.connect(folder / ".lock", timeout=0)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError("another study is running in this folder", source=folder) from None
            raise
        yield


def _versions() -> str:
    packages = {name: version(name) for name in ("tollens", "numpy", "numba", "scikit-learn", "python-sat")}
    return json.dumps(packages | {"python": platform.python_version()})
