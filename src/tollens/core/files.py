"""Reading text and writing outputs, so that a failure names its cause and loses nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path to write to; it replaces `path` only if the block ends without an error.

    The scratch name keeps the suffix, for writers that choose a format by it. A device or a pipe
    (`/dev/stdout`) cannot be replaced, and is written directly.
    """
    target = Path(path)
    if target.is_char_device() or target.is_fifo():
        yield target
        return
    target = target.resolve()
    scratch = target.with_name(f".{target.stem[:100]}.{os.urandom(4).hex()}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror or error}", source=path) from None


def write_text(path: StrPath, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
