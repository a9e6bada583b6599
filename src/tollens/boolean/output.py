"""Writing counts, rows and families of formulas."""

import csv
import decimal
import io
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tollens.boolean.cnf import Cnf, Rows
from tollens.boolean.dimacs import to_text
from tollens.core.errors import InputError
from tollens.core.files import read_text, write_text
from tollens.core.progress import progress

_DIGITS = 17  # of a weighted count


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


def family(
    name: str, make: Callable[[np.random.Generator], Cnf], size: int, seed: int | None
) -> Iterator[str]:
    """The DIMACS text of each formula. Formula `i` depends on the seed and `i` alone, and records them."""
    root = np.random.SeedSequence(seed)
    for index, child in enumerate(root.spawn(size), 1):
        yield to_text(make(np.random.default_rng(child)), [f"{name}, seed {root.entropy!r}, formula {index}"])


def write_family(
    name: str, make: Callable[[np.random.Generator], Cnf], size: int, seed: int | None, folder: Path
) -> list[Path]:
    """Write a `family` into a folder, never over a different formula."""
    paths = [folder / f"{name}-{index:04}.cnf" for index in range(1, size + 1)]
    with progress("Generating", size) as advance:
        for path, text in zip(paths, family(name, make, size, seed), strict=True):
            if path.exists() and read_text(path) != text:
                raise InputError(
                    "a different formula is already there; remove it or use another folder", source=path
                )
            write_text(path, text)
            advance()
    return paths
