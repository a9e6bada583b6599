"""A text file, perhaps compressed or piped, as a stream of blocks: memory does not grow with its size."""

import codecs
import sys
import zlib
from collections.abc import Iterable, Iterator
from importlib import import_module
from io import BufferedReader
from pathlib import Path
from typing import Any

from tollens.core.errors import InputError
from tollens.core.files import StrPath, atomic_path

MAX_BYTES = 1 << 30
MAX_LINE = 100_000_000

_BLOCK = 1 << 20
_MAGIC = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "lzma", b"BZh": "bz2"}
_SUFFIXES = {".gz": "gzip", ".xz": "lzma", ".bz2": "bz2"}


def source_of(path: StrPath) -> str:
    """What messages call a file."""
    return "standard input" if str(path) == "-" else str(path)


def read_blocks(path: StrPath) -> Iterator[bytes]:
    """Runs of whole lines, decompressed and without a byte-order mark. `-` is standard input."""
    from lzma import LZMAError

    stdin: Any = sys.stdin
    try:
        if stdin is None and str(path) == "-":
            raise OSError("it is closed")
        with BufferedReader(stdin.buffer) if str(path) == "-" else Path(path).open("rb") as file:
            modules = [module for magic, module in _MAGIC.items() if file.peek(8).startswith(magic)]
            yield from _blocks(import_module(modules[0]).open(file) if modules else file)
    except (OSError, EOFError, zlib.error, LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read it: {cause}", source=source_of(path)) from None


def _blocks(file: BufferedReader) -> Iterator[bytes]:
    size = 0
    while block := file.read(_BLOCK):
        if not size and block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise OSError("this is UTF-16 text; save it as UTF-8")
        if len(end := file.readline(MAX_LINE)) == MAX_LINE:
            raise OSError(f"it has a line of over {MAX_LINE // 10**6} MB, which is the limit")
        size += len(block) + len(end)
        if size > MAX_BYTES:
            raise OSError(f"it holds over {MAX_BYTES >> 30} GiB of text, which is the limit")
        yield block.removeprefix(codecs.BOM_UTF8) + end


def write_blocks(path: StrPath, blocks: Iterable[bytes]) -> None:
    """Write a file atomically, compressed if its name says so."""
    module = _SUFFIXES.get(Path(path).suffix.lower(), "io")
    with atomic_path(path) as scratch, import_module(module).open(scratch, "wb") as file:
        file.writelines(blocks)
