"""One pass over a block of a DIMACS file."""

from typing import NamedTuple

import numpy as np

from tollens.boolean.cnf import Ints
from tollens.core.jit import kernel

_SPACE, _TAB, _NEWLINE, _RETURN, _END_OF_FILE = b" \t\n\r\x1a"
_PERCENT, _PLUS, _MINUS, _ZERO, _NINE, _C, _I, _P = b"%+-09cip"
_LOWER_CASE = 0x20


class Body(NamedTuple):
    """A block's literals, where its clauses end among them, and where its other lines are."""

    literals: Ints
    ends: Ints
    other_lines: list[list[int]]
    largest: int
    largest_offset: int
    stop: int  # the offset of a word that is not a literal, or else the block's length


def scan(data: bytes) -> Body:
    """Read whole lines up to the end, a `%` trailer or a bad word. Plain comments are skipped."""
    most = len(data) // 2 + 2  # only the pages that get written take memory
    literals, starts, others = (np.empty(shape, np.int32) for shape in (most, most, (most, 2)))
    size, clauses, lines, *rest = _scan(np.frombuffer(data, np.uint8), literals, starts, others)
    return Body(literals[:size], starts[1 : clauses + 1], others[:lines].tolist(), *rest)


@kernel(_nrt=False)
def _scan(data: Ints, literals: Ints, starts: Ints, others: Ints) -> tuple[int, int, int, int, int, int]:
    size = clauses = lines = largest = largest_offset = at = starts[0] = 0
    line_start = True
    while at < len(data):
        byte, first = data[at], at
        if byte <= _SPACE and (byte in (_SPACE, _END_OF_FILE) or _TAB <= byte <= _RETURN):
            line_start |= _ends_line(byte)
            at += 1
        elif _ZERO <= byte <= _NINE or byte in (_MINUS, _PLUS):
            end, variable = _digits(data, at + (byte < _ZERO))
            if variable < 0:
                break
            at = end
            if variable > largest:
                largest, largest_offset = variable, first
            literals[size] = -variable if byte == _MINUS else variable
            size += variable != 0
            starts[clauses + 1] = size
            clauses += variable == 0
            line_start = False
        elif (line_start and byte != _PERCENT) or (byte == _C and starts[clauses] == size):
            while at < len(data) and not _ends_line(data[at]):
                at += 1
            if not _is_plain_comment(data, first, at):
                others[lines, 0], others[lines, 1] = first, at
                lines += 1
        else:
            break
    return size, clauses, lines, largest, largest_offset, at


@kernel(inner=True, _nrt=False)
def _digits(data: Ints, first: int) -> tuple[int, int]:
    """Where the word ends, and its value, or -1 if it is not a number of 1 to 18 digits."""
    at, value = first, 0
    while at < len(data) and _ZERO <= data[at] <= _NINE:
        value = 10 * value + (data[at] - _ZERO)
        at += 1
    whole = at == len(data) or data[at] <= _SPACE
    return at, value if whole and 0 < at - first <= 18 else -1


@kernel(inner=True, _nrt=False)
def _ends_line(byte: int) -> bool:
    return (byte == _NEWLINE) | (byte == _RETURN)


@kernel(inner=True, _nrt=False)
def _is_plain_comment(data: Ints, first: int, end: int) -> bool:
    """Whether this is a comment that can be neither `c ind` nor `c p`."""
    at = first + 1
    while at < end and data[at] <= _SPACE:
        at += 1
    letter = data[at] | _LOWER_CASE if at < end else 0
    return (data[first] | _LOWER_CASE == _C) & (letter != _I) & (letter != _P)
