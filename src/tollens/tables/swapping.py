"""Replacing a folder in one step, so that a reader or a crash finds the old one or the new one."""

import ctypes
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from tollens.core.errors import InputError
from tollens.core.files import copy_access, flush_to_disk, scratch_beside

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2

Result = TypeVar("Result")


def steadily(folder: Path, read: Callable[[], Result]) -> Result:
    """What `read` gives, or raises, in a call during which no other run replaced the folder."""
    while True:
        before = _identity(folder)
        try:
            result = read()
        except (InputError, OSError):
            if _identity(folder) == before:
                raise
        else:
            if _identity(folder) == before:
                return result


def _identity(folder: Path) -> tuple[int, int] | None:
    """The number alone would not do, since a deleted folder's is soon used again."""
    with suppress(OSError):
        return (status := folder.stat()).st_ino, status.st_ctime_ns
    return None


@contextmanager
def atomic_folder(target: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a new folder to fill. If the block ends without an error, it takes the place of `target`.

    Without `overwrite`, it replaces only an empty folder.
    """
    scratch = scratch_beside(target, ".new")
    try:
        scratch.mkdir(parents=True)
        copy_access(target, scratch)
        yield scratch
        for file in scratch.iterdir():
            flush_to_disk(file)
            copy_access(target / file.name, file)
        if not (overwrite and target.exists()):
            scratch.rename(target)  # fails if another run has put a model there
        elif not _exchange(scratch, target):
            _replace_in_two_steps(scratch, target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two names atomically, if the system can. Python has no call for it."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return bool(rename and rename(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE) == 0)


def _replace_in_two_steps(new: Path, target: Path) -> None:
    """A crash between them leaves the old folder whole, under a hidden name."""
    old = scratch_beside(target, ".old")
    try:
        target.rename(old)
        new.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(old, ignore_errors=True)
