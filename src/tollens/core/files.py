"""Reading text and writing outputs, so that a failure names its cause and loses nothing."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tollens.core.errors import InputError

StrPath = str | os.PathLike[str]


def read_text(path: StrPath) -> str:
    """The contents of a UTF-8 file, with or without a byte-order mark."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text; save it as UTF-8", source=path, line=line) from None
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", source=path) from None


def refuse_replacing(output: StrPath | None, *inputs: StrPath | None) -> None:
    """Raise if the output is one of the command's own inputs."""
    for source in filter(None, inputs) if output is not None else ():
        with suppress(OSError):  # a file that is not there is in no danger
            if Path(source).is_file() and Path(source).samefile(str(output)):
                raise InputError("the output would replace an input; choose another name", source=output)


@contextmanager
def writing(path: StrPath) -> Iterator[None]:
    """Turn the system's refusal to write into an error that names `path`."""
    try:
        yield
    except BrokenPipeError:  # the reader has all that it wants
        raise
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror or error}", source=path) from None


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path to write to; it replaces `path` only if the block ends without an error.

    The new file has the old one's permissions, and is on the disk before it takes the name. The scratch
    name keeps the suffix, for writers that choose a format by it. A device or a pipe (`/dev/stdout`)
    cannot be replaced, and is written directly.
    """
    with writing(path):
        if (target := Path(path)).is_char_device() or target.is_fifo():
            yield target
            return
        target = target.resolve()
        scratch = scratch_beside(target, target.suffix)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if target.exists():
                _refuse_protected(target)
                scratch.touch(0o600)
                copy_access(target, scratch)
            yield scratch
            flush_to_disk(scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def _refuse_protected(target: Path) -> None:
    """A rename would get past a read-only file, and fail on a folder only when the work is done."""
    if target.is_dir() or not os.access(target, os.W_OK):
        code = errno.EISDIR if target.is_dir() else errno.EACCES
        raise OSError(code, os.strerror(code))


def scratch_beside(target: Path, suffix: str) -> Path:
    """A hidden name in the same folder, which no other run uses."""
    return target.with_name(f".{target.stem[:50]}.{os.urandom(4).hex()}{suffix}")


def copy_access(old: Path, new: Path) -> None:
    """Give `new` the group, owner and permissions of `old`, if it exists and as far as this user can."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            status = old.stat()
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    with suppress(OSError):
        shutil.copymode(old, new)


def flush_to_disk(path: Path) -> None:
    """Wait for a file's contents. Otherwise a power cut can leave its name on an empty file."""
    with path.open("ab") as file:
        os.fsync(file.fileno())


def write_text(path: StrPath, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
