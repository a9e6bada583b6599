"""DIMACS as it exists in the wild. A kernel reads the clauses, and Python the few other lines."""

import re
from array import array
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tollens.boolean.cnf import MAX_CLAUSES, MAX_LITERALS, MAX_VARIABLES, Cnf, Ints
from tollens.boolean.gates import Gates, without_constants
from tollens.boolean.scanner import Body, scan
from tollens.boolean.streams import read_blocks, source_of
from tollens.core.errors import InputError
from tollens.core.files import StrPath

_NUMBER = r"[-+]?(\d{1,2000}/0{0,9}[1-9]\d{0,2000}|(\d{1,400}(\.\d{0,400})?|\.\d{1,400})(e[-+]?\d{1,3})?)"
_MAXSAT = "this is a MaxSAT (WCNF) file, whose clauses have costs; it has no model count"
# What a web page, a paper or a word processor makes of a space and a minus sign.
_TYPESET = {"\u00a0": b" ", "\u202f": b" ", "\u2212": b"-", "\u2013": b"-"}


def read(path: StrPath, all_variables: bool) -> Cnf:
    """The formula in a DIMACS file, or in rule text: a `.rules` file, or `-` without a DIMACS header."""
    source, rest = source_of(path), read_blocks(path)
    first = next(rest, b"")
    blocks = chain([first], rest)
    is_named = ".rules" in map(str.lower, Path(path).suffixes[-2:])
    if is_named or (str(path) == "-" and first.strip() and not _looks_like_dimacs(first)):
        from tollens.boolean.rules import read_rules

        return read_rules(blocks, source)
    return _Reader(source, all_variables).formula(blocks)


def _looks_like_dimacs(block: bytes) -> bool:
    return bool(
        re.search(rb"(?i)[\r\n][ \t]*(p[ \t]+\w+[ \t]+\d|p[ \t]+w?cnf|(h[ \t]+)?-?\d)", b"\n" + _plain(block))
    )


def _plain(block: bytes) -> bytes:
    if not block.isascii():
        for typeset, plain in _TYPESET.items():
            block = block.replace(typeset.encode(), plain)
    return block


class _Place(NamedTuple):
    """An offset in a block. Lines within it are counted only for a message."""

    lines_before: int = 0
    block: bytes = b""
    offset: int = 0

    @property
    def line(self) -> int:
        return self.lines_before + len((self.block[: self.offset] + b".").splitlines())


class _Reader:
    """What a file has said so far."""

    def __init__(self, source: str, all_variables: bool) -> None:
        self.source, self.all_variables = source, all_variables
        self.header: tuple[int, int] | None = None
        self.literals, self.starts = array("i"), array("q", [0])
        self.projection: set[int] | None = None
        self.weights: dict[int, Fraction] = {}
        self.xors: list[list[int]] = []
        self.place = _Place()
        self.largest = (0, self.place, "")  # the largest variable named, where, and by what

    def formula(self, blocks: Iterator[bytes]) -> Cnf:
        self._read_blocks(map(_plain, blocks))
        for _ in blocks:  # what follows a trailer is ignored, but a checksum comes at the very end
            pass
        if self.header is None:
            raise self._refusal("this is not DIMACS: it has no 'p cnf VARIABLES CLAUSES' line")
        (variables, promised), (largest, self.place, what) = self.header, self.largest
        if largest > variables:
            raise self._error(f"{what} names variable {largest}, but the header declares {variables}")
        formula = Cnf((), variables, projection=self.projection, weights=self.weights).replace(
            literals=np.asarray(self.literals), starts=self._checked_starts(promised), source=self.source
        )
        if not self.xors:
            return formula
        gates = Gates(variables)
        return gates.attach(formula, without_constants(chain.from_iterable(map(gates.odd, self.xors))))

    def _read_blocks(self, blocks: Iterable[bytes]) -> None:
        lines = 0
        for block in blocks:
            self._check_growth()
            body = scan(block)
            for start, end in body.other_lines:
                self.place = _Place(lines, block, start)
                self._read_line(block[start:end].decode(errors="replace"))
            self.place = _Place(lines, block, body.largest_offset)
            self._add_clauses(body)
            if word := block[body.stop : body.stop + 30].decode(errors="replace"):
                self.place = _Place(lines, block, body.stop)
                if word[0] == "%" and self.header:
                    return
                raise self._unexpected(re.split(r"[ \t\r\n]", word)[0])
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))

    def _add_clauses(self, body: Body) -> None:
        self._note_variable(body.largest, "a clause")
        if len(self.literals) + len(body.literals) > MAX_LITERALS:
            raise self._refusal(f"it has over {MAX_LITERALS:,} literals, which is the limit")
        self.starts.frombytes((body.ends.astype(np.int64) + len(self.literals)).tobytes())
        self.literals.frombytes(body.literals.tobytes())

    @property
    def _found(self) -> int:
        return len(self.starts) - 1 + len(self.xors)

    def _check_growth(self) -> None:
        """Stop early, so that a file takes no more memory than its header asks for."""
        if self.header is None and self._found:
            raise self._refusal("this is not DIMACS: it has no 'p cnf VARIABLES CLAUSES' line at its start")
        if self.header and self._found > self.header[1] + 1:
            raise self._refusal(f"the header declares {self.header[1]:,} clauses, but the file has more")

    def _checked_starts(self, promised: int) -> Ints:
        """The clauses' bounds, if their number is the header's. A file cut short must not pass."""
        starts, found = np.frombuffer(self.starts, np.int64), self._found
        if starts[-1] < len(self.literals):
            cause = f"the last clause has no closing 0, after {found:,} of the header's {promised:,} clauses"
            raise self._refusal(f"{cause}; is the file cut short?")
        if found == promised + 1 and len(starts) > 1 and starts[-1] == starts[-2]:  # a stray final 0
            return starts[:-1]
        if found != promised:
            hint = "; is the file cut short, or does a clause lack its closing 0?" if found < promised else ""
            raise self._refusal(f"the header declares {promised:,} clauses, but the file has {found:,}{hint}")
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
        if header[1] > MAX_CLAUSES:
            raise self._error(f"the header declares {header[1]:,} clauses; the limit is {MAX_CLAUSES:,}")
        if self.header not in (None, header):
            raise self._error("this header disagrees with an earlier one")
        self.header = header

    def _read_projection(self, words: list[str]) -> None:
        variables = self._integers(words[:-1] if words[-1:] == ["0"] else words, "the projection")
        if min(variables, default=1) < 1:
            raise self._error(f"a projection lists variables, and {min(variables)} is not one")
        self.projection = self.projection or set()
        self.projection.update(variables)

    def _read_weight(self, words: list[str], cachet: bool) -> None:
        if len(words) < 2 or words[2:] not in ([], ["0"]) or not re.fullmatch(_NUMBER, words[1]):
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
        self._note_variable(max(map(abs, numbers), default=0), what)
        return numbers

    def _note_variable(self, variable: int, what: str) -> None:
        """The header may come after a projection or a weight, so the largest variable is checked last."""
        if variable > self.largest[0]:
            self.largest = variable, self.place, what

    def _unexpected(self, word: str) -> InputError:
        if self.header is None:
            return self._error(
                f"this is not DIMACS: {word!r} comes before any 'p cnf' line "
                "(comments start with 'c', and a file of rule text is named *.rules)"
            )
        return self._error(f"{word!r} is not a literal; clauses are integers, separated by spaces")

    def _error(self, cause: str) -> InputError:
        return InputError(cause, source=self.source, line=self.place.line)

    def _refusal(self, cause: str) -> InputError:
        return InputError(cause, source=self.source)
