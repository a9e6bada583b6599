"""Counts, rows and formulas as text."""

import csv
import decimal
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tollens.boolean.cnf import Cnf, Ints, Rows
from tollens.core.errors import InputError
from tollens.core.files import read_text, write_text
from tollens.core.progress import progress

_DIGITS = 17  # of a weighted count
_CLAUSES_AT_ONCE = 1 << 13


def number_text(number: int | Fraction) -> str:
    """An integer in full, at any length, or a fraction as a decimal."""
    with decimal.localcontext(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN) as context:
        top, bottom = _decimal(number.numerator), _decimal(number.denominator)
        if bottom == 1:
            return f"{top:f}"
        context.prec = _DIGITS
        return f"{top / bottom:g}"


def _decimal(number: int) -> decimal.Decimal:
    """By halves, since `str` refuses a long integer and takes quadratic time."""
    half = number.bit_length() // 2
    if half < 2000:
        return decimal.Decimal(number)
    return _decimal(number >> half) * decimal.Decimal(2) ** half + _decimal(number & ((1 << half) - 1))


def write_rows(file: BinaryIO, names: Sequence[str], rows: Rows) -> None:
    """CSV of 0 and 1. A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow("'" + n if n[:1] in "=+-@\t\r" else n for n in names)
    file.write(header.getvalue().encode())
    step = 1 + (1 << 22) // (len(names) + 1)
    for first in range(0, len(rows), step):
        block = rows[first : first + step]
        text = np.full((len(block), max(1, 2 * len(names))), ord(","), np.uint8)
        text[:, :-1:2] = block.view(np.uint8) + ord("0")
        text[:, -1] = ord("\n")
        file.write(text.tobytes())


def dimacs_blocks(formula: Cnf, comments: Iterable[str] = ()) -> Iterator[bytes]:
    """A formula as DIMACS, in pieces. Its auxiliaries become variables outside the projection."""
    lines = [f"c {line}\n" for comment in comments for line in comment.splitlines()]
    yield "".join([*lines, f"p cnf {formula.width} {len(formula)}\n"]).encode()
    if formula.projection is not None or formula.auxiliaries:
        shown = np.arange(1, formula.variables + 1) if formula.projection is None else formula.projection
        yield b"c p show " + _words(np.append(shown, 0))
    for literal, weight in sorted(formula.weights.items()):
        yield f"c p weight {literal} {weight} 0\n".encode()
    for first in range(0, len(formula), _CLAUSES_AT_ONCE):
        starts = formula.starts[first : first + _CLAUSES_AT_ONCE + 1]
        yield _words(np.insert(formula.literals[starts[0] : starts[-1]], starts[1:] - starts[0], 0))


def _words(numbers: Ints) -> bytes:
    """Each number and a space, or a line break after a 0: laid out in columns, which are then closed up."""
    rest = np.abs(numbers).astype(np.uint32)
    digits = len(str(rest.max()))
    text = np.empty((digits + 2, len(numbers)), np.uint8)
    text[0], text[-1] = (numbers < 0) * ord("-"), np.where(numbers, ord(" "), ord("\n"))
    for place in range(digits, 0, -1):
        tens = rest // 10
        text[place] = (rest - 10 * tens + ord("0")) * ((rest > 0) | (place == digits))
        rest = tens
    return text.T.tobytes().translate(None, b"\0")


def family(
    name: str, make: Callable[[np.random.Generator], Cnf], size: int, seed: int | None
) -> Iterator[str]:
    """The DIMACS text of each formula. Formula `i` depends on the seed and `i` alone, and records them."""
    root = np.random.SeedSequence(seed)
    for index in range(1, size + 1):
        formula = make(np.random.default_rng(root.spawn(1)[0]))
        yield b"".join(dimacs_blocks(formula, [f"{name}, seed {root.entropy!r}, formula {index}"])).decode()


def write_family(
    name: str, make: Callable[[np.random.Generator], Cnf], size: int, seed: int | None, folder: Path
) -> list[Path]:
    """Write a `family` into a folder, never over a different formula."""
    paths = []
    with progress("Generating", size) as advance:
        for index, text in enumerate(family(name, make, size, seed), 1):
            paths.append(path := folder / f"{name}-{index:04}.cnf")
            if path.exists() and read_text(path) != text:
                raise InputError(
                    "a different formula is already there; remove it or use another folder", source=path
                )
            write_text(path, text)
            advance()
    return paths
