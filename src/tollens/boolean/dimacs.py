"""DIMACS as it exists in the wild. A kernel reads the clauses, and Python the few other lines."""

import codecs
import re
import sys
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from importlib import import_module
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tollens.boolean.cnf import MAX_LITERALS, MAX_VARIABLES, Cnf, Ints
from tollens.boolean.gates import Gates, without_constants
from tollens.boolean.scanner import scan
from tollens.core.errors import InputError
from tollens.core.files import StrPath, atomic_path

MAX_BYTES = 1 << 30

_MAGIC = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "lzma", b"BZh": "bz2"}
_SUFFIXES = {".gz": "gzip", ".xz": "lzma", ".bz2": "bz2"}
_NUMBER = re.compile(r"[-+]?(\d{1,400}/0*[1-9]\d{0,400}|(\d{1,400}\.?\d{0,400}|\.\d{1,400})(e[-+]?\d{1,3})?)")
_MAXSAT = "this is a MaxSAT (WCNF) file, whose clauses have costs; it has no model count"


def read(path: StrPath, all_variables: bool) -> Cnf:
    """The formula in a DIMACS file, or in rule text: a `.rules` file, or `-` without a DIMACS header."""
    piped = str(path) == "-"
    source = "standard input" if piped else str(path)
    data = read_bytes(path)
    suffixes = [suffix.lower() for suffix in Path(path).suffixes]
    headless = piped and not re.search(rb"(?im)^\s*(p\s+w?cnf|(h\s+)?-?\d)", data)
    if (".rules" in suffixes[-2:] or headless) and data.strip():  # an empty file is refused, as DIMACS
        return _read_rules(data, source)
    return _Reader(data, source, all_variables).formula()


def _read_rules(data: bytes, source: str) -> Cnf:
    try:
        return Cnf.from_rules(data.decode()).replace(source=source)
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text; save it as UTF-8", source=source) from None
    except InputError as error:
        raise InputError(
            str(error).removeprefix(f"line {error.line}: "), source=source, line=error.line
        ) from None


def read_bytes(path: StrPath) -> bytes:
    """A file's contents, decompressed, without a byte-order mark."""
    from lzma import LZMAError

    try:
        with sys.stdin.buffer if str(path) == "-" else Path(path).open("rb") as file:
            data = _read_to_limit(file)
        for magic, module in _MAGIC.items():
            if data.startswith(magic):
                data = _read_to_limit(import_module(module).open(BytesIO(data)))
    except (OSError, EOFError, zlib.error, LZMAError) as error:
        raise InputError(
            f"cannot read it: {getattr(error, 'strerror', None) or error}", source=path
        ) from None
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("this is UTF-16 text; save it as UTF-8", source=path)
    return data.removeprefix(codecs.BOM_UTF8)


def _read_to_limit(file: BinaryIO) -> bytes:
    blocks: list[bytes] = []
    while block := file.read(1 << 24):
        blocks.append(block)
        if len(blocks) << 24 > MAX_BYTES:
            raise OSError(f"it holds over {MAX_BYTES >> 30} GiB of text, which is the limit")
    return b"".join(blocks)


@dataclass
class _Reader:
    """What the lines other than clauses have said so far."""

    data: bytes
    source: str
    all_variables: bool
    header: tuple[int, int] | None = None
    projection: list[int] | None = None
    weights: dict[int, Fraction] = field(default_factory=dict)
    xors: list[list[int]] = field(default_factory=list)
    largest: tuple[int, int, str] = (0, 0, "")  # the largest variable named, where, and by what
    offset: int = 0

    def formula(self) -> Cnf:
        body = scan(self.data)
        for self.offset, end in body.other_lines:
            self._read_line(self.data[self.offset : end].decode(errors="replace"))
        if body.bad_offset >= 0:
            self.offset = body.bad_offset
            word = self.data[self.offset : self.offset + 30].split()[0].decode(errors="replace")
            raise self._unexpected(word)
        if self.header is None:
            raise InputError(
                "this is not DIMACS: it has no 'p cnf VARIABLES CLAUSES' line", source=self.source
            )
        variables, promised = self.header
        largest, self.offset, what = max(self.largest, (body.largest, body.largest_offset, "a clause"))
        if largest > variables:
            raise self._error(f"{what} names variable {largest}, but the header declares {variables}")
        if len(body.literals) > MAX_LITERALS:
            raise InputError(f"it has over {MAX_LITERALS:,} literals, which is the limit", source=self.source)
        formula = Cnf((), variables, projection=self.projection, weights=self.weights).replace(
            literals=body.literals,
            starts=self._checked(body.starts, len(body.literals), promised),
            source=self.source,
        )
        if not self.xors:
            return formula
        gates = Gates(variables)
        return gates.attach(formula, without_constants(chain.from_iterable(map(gates.odd, self.xors))))

    def _checked(self, starts: Ints, literals: int, promised: int) -> Ints:
        """The clauses' bounds, if their number is the header's. A file cut short must not pass."""
        found = len(starts) - 1 + len(self.xors)
        if starts[-1] < literals:
            cause = f"the last clause has no closing 0, after {found:,} of the header's {promised:,} clauses"
            raise InputError(f"{cause}; is the file cut short?", source=self.source)
        if found == promised + 1 and len(starts) > 1 and starts[-1] == starts[-2]:  # a stray final 0
            return starts[:-1]
        if found != promised:
            hint = "; is the file cut short, or does a clause lack its closing 0?" if found < promised else ""
            cause = f"the header declares {promised:,} clauses, but the file has {found:,}{hint}"
            raise InputError(cause, source=self.source)
        return starts

    def _read_line(self, line: str) -> None:
        match line.lower().split():
            case ["p", "wcnf", *_] | ["h", *_]:
                raise self._error(_MAXSAT)
            case ["p", *words]:
                self._read_header(words)
            case ["c", "ind", *words] if words and not re.match(r"[-+]?\d", words[0]):
                pass  # a comment that happens to start with the word
            case ["c", "ind", *words] | ["c", "p", "show", *words]:
                if not self.all_variables:
                    self._read_projection(words)
            case ["c", "p", "weight", *words] | ["w", *words]:
                self._read_weight(words, cachet=line[0] in "wW")
            case [first, *words] if re.fullmatch(r"x-?\d*", first):
                literals = self._integers([first[1:], *words] if first[1:] else words, "an XOR line")
                if literals[-1:] != [0] or 0 in literals[:-1]:
                    raise self._error("an XOR line is 'x', its literals, and one closing 0")
                self.xors.append(literals[:-1])
            case [first, *_] if not first.startswith("c"):
                raise self._unexpected(line.split()[0][:30])

    def _read_header(self, words: list[str]) -> None:
        if words[:1] in (["edge"], ["col"]):
            raise self._error("this is a graph, not a formula; see 'tollens generate colouring --graph'")
        if len(words) != 3 or words[0] != "cnf" or not all(re.fullmatch("[0-9]{1,30}", w) for w in words[1:]):
            raise self._error("the header must be 'p cnf VARIABLES CLAUSES'")
        header = int(words[1]), int(words[2])
        if header[0] > MAX_VARIABLES:
            raise self._error(f"the header declares {header[0]:,} variables; the limit is {MAX_VARIABLES:,}")
        if self.header not in (None, header):
            raise self._error("this header disagrees with an earlier one")
        self.header = header

    def _read_projection(self, words: list[str]) -> None:
        variables = self._integers(words[:-1] if words[-1:] == ["0"] else words, "the projection")
        if min(variables, default=1) < 1:
            raise self._error(f"a projection lists variables, and {min(variables)} is not one")
        self.projection = self.projection or []
        self.projection += variables

    def _read_weight(self, words: list[str], cachet: bool) -> None:
        if len(words) < 2 or words[2:] not in ([], ["0"]) or not _NUMBER.fullmatch(words[1]):
            raise self._error("a weight line gives one literal and one number")
        (literal,), weight = self._integers(words[:1], "a weight"), Fraction(words[1])
        if literal == 0:
            raise self._error("a weight line names 0, which is not a literal")
        if cachet and weight == -1:  # Cachet's mark for a variable without weights
            weight = self.weights[-literal] = Fraction(1)
        if self.weights.setdefault(literal, weight) != weight:
            raise self._error(f"literal {literal} already has another weight")

    def _integers(self, words: list[str], what: str) -> list[int]:
        for word in words:
            if not re.fullmatch(r"[-+]?[0-9]{1,30}", word):
                raise self._error(f"{what} has {word[:30]!r} where an integer belongs")
        numbers = [int(word) for word in words]
        self.largest = max(self.largest, (max(map(abs, numbers), default=0), self.offset, what))
        return numbers

    def _unexpected(self, word: str) -> InputError:
        if self.header is None:
            return self._error(
                f"this is not DIMACS: {word!r} comes before any 'p cnf' line "
                "(comments start with 'c', and a file of rule text is named *.rules)"
            )
        return self._error(f"{word!r} is not a literal; clauses are integers, separated by spaces")

    def _error(self, cause: str) -> InputError:
        line = len((self.data[: self.offset] + b".").splitlines())
        return InputError(cause, source=self.source, line=line)


def write(formula: Cnf, path: StrPath, comments: Iterable[str]) -> None:
    """Write a formula. Its auxiliaries become variables outside the projection."""
    data = to_text(formula, comments).encode()
    if module := _SUFFIXES.get(Path(path).suffix.lower()):
        data = import_module(module).compress(data)
    with atomic_path(path) as scratch:
        scratch.write_bytes(data)


def to_text(formula: Cnf, comments: Iterable[str] = ()) -> str:
    """A formula as DIMACS."""
    lines = [f"c {line}" for comment in comments for line in comment.splitlines()]
    lines.append(f"p cnf {formula.width} {len(formula)}")
    if formula.projection is not None or formula.auxiliaries:
        shown = np.arange(1, formula.variables + 1) if formula.projection is None else formula.projection
        lines.append(" ".join(["c p show", *map(str, shown), "0"]))
    lines += (f"c p weight {literal} {weight} 0" for literal, weight in sorted(formula.weights.items()))
    lines += (" ".join([*map(str, clause), "0"]) for clause in formula)
    return "\n".join(lines) + "\n"
