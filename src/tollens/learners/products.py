"""The trainer's matrix products. They use no BLAS, so no thread count or BLAS build can change a result.

All take `LANES` columns of the right factor at a time, lay them out in a table that fits the first-level
cache, and sweep the left factor over it with a tile of sums in registers. They write whole tiles: `out`
needs room for a multiple of `TILE` rows and of `LANES` columns.

A left factor of zeros and ones goes by the method of the Four Russians: one look-up among the 16 sums of
four rows of the right factor replaces four multiplications. The *code* of four bits is 8 times the number
that they spell, lowest bit first; 8 is the most that an x86 address scales to a table row for free.
"""

from typing import Any, NamedTuple

import numpy as np

from tollens.core.jit import kernel
from tollens.learners.simd import (
    BYTES,
    LANES,
    TILE,
    at,
    fill,
    fma,
    interleave_bits,
    load,
    registers,
    store,
    transpose_bytes,
    view,
    zeros,
)

GROUP = 4  # bits that one look-up stands for
CHUNK = 512  # inputs whose gradients are computed together
BLOCK = 512  # rows that are worked on together, since they fit the second-level cache
_TABLE_GROUPS = 25
_SPAN = _TABLE_GROUPS * GROUP  # rows of the right factor that one table of sums covers
_WORD = 8  # codes in a 64-bit word, which one load fetches
_SPAN_WORDS = -(-_TABLE_GROUPS // _WORD)
_DEPTH = _TABLE_GROUPS * 2**GROUP // 2  # rows of the right factor that the table holds, two tiles wide


class Room(NamedTuple):
    """The products' scratch space."""

    table: np.ndarray
    words: np.ndarray


def make_room(batch_size: int) -> Room:
    """Scratch space for products over at most `batch_size` examples."""
    words = max((batch_size + _WORD) * _SPAN_WORDS, _TABLE_GROUPS * CHUNK // _WORD)
    return Room(zeros(_TABLE_GROUPS, 2**GROUP * LANES), zeros(1, words, np.int64))


@kernel(inner=True, forceinline=True)
def _resume(tile: np.ndarray, out: np.ndarray, row: int, column: int, started: bool) -> None:
    for t in range(TILE):
        store(tile, t, 0, load(out, row + t, column) if started else fill(0.0))


@kernel(inner=True, forceinline=True)
def _save(tile: np.ndarray, out: np.ndarray, row: int, column: int) -> None:
    for t in range(TILE):
        store(out, row + t, column, load(tile, t, 0))


@kernel(inner=True)
def multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray, room: Room) -> None:
    """`out = left @ right`. Where registers allow, two tiles share each load from `left`."""
    inner, columns = right.shape
    for first in range(0, len(out), BLOCK):
        for start in range(0, inner, _DEPTH):
            count, column = min(_DEPTH, inner - start), 0
            while column < columns:
                both = TILE == 8 and columns - column > LANES
                for shift in range(0, LANES + both, LANES):
                    copy = view(room.table, 0, shift, (count, LANES), (2 * LANES, 1))
                    _copy_columns(right, start, column + shift, copy)
                if both:
                    _sweep(left, room.table, out, (first, start, count, column), True)
                else:
                    _sweep(left, room.table, out, (first, start, count, column), False)
                column += LANES + both * LANES


@kernel(inner=True, forceinline=True)
def _sweep(left: Any, table: Any, out: Any, part: tuple[int, int, int, int], both: bool) -> None:
    """Add the share of `count` columns of `left` from `start`, to a block of `out` at `first`, `column`."""
    first, start, count, column = part
    tile, second, last = registers(), registers(), len(out) - 1
    for row in range(first, min(first + BLOCK, len(out)), TILE):
        _resume(tile, out, row, column, start > 0)
        _resume(second, out, row, column + LANES, both and start > 0)
        for k in range(count):
            a, b = load(table, 0, 2 * k * LANES), load(table, 0, (2 * k + 1) * LANES)
            for t in range(TILE):
                factor = fill(at(left, min(row + t, last), start + k))
                store(tile, t, 0, fma(factor, a, load(tile, t, 0)))
                store(second, t, 0, fma(factor, b, load(second, t, 0)))
        _save(tile, out, row, column)
        if both:  # otherwise LLVM drops the second tile altogether
            _save(second, out, row, column + LANES)


@kernel(inner=True)
def _copy_columns(matrix: np.ndarray, start: int, column: int, copy: np.ndarray) -> None:
    """A whole vector may run on into the next rows, but never past the end of the matrix."""
    whole = 0
    if matrix.strides[1] == matrix.itemsize:
        excess = max(column + LANES - matrix.shape[1], 0) * matrix.itemsize
        whole = max(min(len(copy), len(matrix) - start + -excess // matrix.strides[0]), 0)
    for k in range(whole):
        store(copy, k, 0, load(matrix, start + k, column))
    for k in range(whole, len(copy)):
        store(copy, k, 0, fill(0.0))
    for lane in range(min(LANES, matrix.shape[1] - column)):
        for k in range(whole, len(copy)):
            copy[np.uintp(k), np.uintp(lane)] = at(matrix, start + k, column + lane)


def row_codes(bits: np.ndarray) -> np.ndarray:
    """The codes along each row of a table of bytes, in `_SPAN_WORDS` words for each span."""
    codes = np.zeros((len(bits), -(-bits.shape[1] // _SPAN) * _SPAN_WORDS), np.int64)
    _spell(bits.view(np.uint32), codes.view(np.uint8))
    return codes


@kernel(_nrt=False)
def _spell(groups: np.ndarray, codes: np.ndarray) -> None:
    """One multiplication gathers the four bytes of a group into bits 3 to 6 of its highest."""
    for row in range(len(groups)):
        for span, start in enumerate(range(0, groups.shape[1], _TABLE_GROUPS)):
            for g in range(min(_TABLE_GROUPS, groups.shape[1] - start)):
                code = np.uint32(at(groups, row, start + g) * 0x08102040) >> 24
                codes[row, np.uintp(span * _SPAN_WORDS * _WORD + g)] = code


@kernel(inner=True)
def multiply_rows(
    codes: np.ndarray, rows: np.ndarray, right: np.ndarray, out: np.ndarray, room: Room
) -> None:
    """`out = bits[rows] @ right`, where `codes` is `row_codes(bits)`."""
    blocks, stride = (len(rows) + _WORD - 1) // _WORD, _SPAN_WORDS * _WORD
    words = view(room.words, 0, 0, (blocks, stride), (stride, 1))
    for span, start in enumerate(range(0, len(right), _SPAN)):
        for word in range((min(_SPAN, len(right) - start) - 1) // (GROUP * _WORD) + 1):
            for row in range(len(rows)):
                place = np.uintp((row >> 3) * stride + word * _WORD + (row & 7))
                room.words[0, place] = at(codes, rows[row], span * _SPAN_WORDS + word)
            for block in range(blocks):
                store(words, block, word * _WORD, transpose_bytes(load(words, block, word * _WORD)))
        _look_up(words, right, start, out, room.table)


@kernel(inner=True)
def multiply_columns(
    bits: np.ndarray, rows: np.ndarray, right: np.ndarray, out: np.ndarray, room: Room
) -> None:
    """`out = bits[rows].T @ right`, for at most `CHUNK` columns of `bits`."""
    last, blocks = len(rows) - 1, CHUNK // _WORD
    for start in range(0, len(rows), _SPAN):
        for group, row in enumerate(range(start, min(start + _SPAN, len(rows)), GROUP)):
            a, b, c, d = (
                rows[row],
                rows[min(row + 1, last)],
                rows[min(row + 2, last)],
                rows[min(row + 3, last)],
            )
            for i in range(0, len(out), BYTES):
                codes = interleave_bits(
                    load(bits, a, i), load(bits, b, i), load(bits, c, i), load(bits, d, i)
                )
                store(room.words, 0, group * blocks + (i >> 3), codes)
        _look_up(view(room.words, 0, 0, (blocks, _TABLE_GROUPS), (1, blocks)), right, start, out, room.table)


@kernel(inner=True)
def _look_up(words: np.ndarray, right: np.ndarray, start: int, out: np.ndarray, table: np.ndarray) -> None:
    """Add the share of one span of rows of `right`. `words[i, g]` has group g's codes for 8 rows from 8i."""
    groups = (min(_SPAN, len(right) - start) + GROUP - 1) // GROUP
    tile = registers()
    for column in range(0, right.shape[1], LANES):
        for g in range(groups):
            _sum_subsets(right, start + g * GROUP, column, table, g)
        for block in range((len(out) + TILE - 1) // TILE):
            row = block * TILE
            _resume(tile, out, row, column, start > 0)
            for g in range(groups):
                codes = at(words, row >> 3, g) >> 8 * (row & 7)
                for t in range(TILE):
                    store(tile, t, 0, load(tile, t, 0) + load(table, g, 2 * (codes >> 8 * t & 0xFF)))
            _save(tile, out, row, column)


@kernel(inner=True, forceinline=True)
def _row_or_zero(matrix: np.ndarray, row: int, column: int) -> Any:
    return load(matrix, row, column) if row < len(matrix) else fill(0.0)


@kernel(inner=True, forceinline=True)
def _sum_subsets(matrix: np.ndarray, row: int, column: int, table: np.ndarray, group: int) -> None:
    a, b = load(matrix, row, column), _row_or_zero(matrix, row + 1, column)
    c, d = _row_or_zero(matrix, row + 2, column), _row_or_zero(matrix, row + 3, column)
    slot = 0
    for high in (fill(0.0), c, d, c + d):
        store(table, group, slot, high)
        store(table, group, slot + LANES, high + a)
        store(table, group, slot + 2 * LANES, high + b)
        store(table, group, slot + 3 * LANES, high + (a + b))
        slot += 4 * LANES
