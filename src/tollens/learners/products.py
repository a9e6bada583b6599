"""The trainer's matrix products. They use no BLAS, so no thread count or BLAS build can change a result.

All take `LANES` columns of the right factor at a time, lay them out in a table that fits the first-level
cache, and sweep the left factor over it with a tile of sums in registers. They write whole tiles: `left`
and `out` need room for a multiple of `TILE` rows, and `out` for a multiple of `LANES` columns.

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
    view,
    zeros,
)

GROUP = 4  # bits that one look-up stands for
CHUNK = 512
_TABLE_GROUPS = 25
_SPAN = _TABLE_GROUPS * GROUP
_TABLE_ROWS = _TABLE_GROUPS * 2**GROUP


class Room(NamedTuple):
    """The products' scratch space."""

    table: np.ndarray
    codes: np.ndarray


def make_room(batch_size: int) -> Room:
    """Scratch space for products over at most `batch_size` examples."""
    codes = max((batch_size + TILE) * BYTES, _TABLE_GROUPS * CHUNK)
    return Room(zeros(_TABLE_GROUPS, 2**GROUP * LANES), zeros(1, codes, np.uint8))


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
    """`out = left @ right`."""
    inner, columns = right.shape
    tile, table = registers(), room.table
    for start in range(0, inner, _TABLE_ROWS):
        count = min(_TABLE_ROWS, inner - start)
        for column in range(0, columns, LANES):
            _copy_columns(right, start, count, column, table)
            for row in range(0, len(out), TILE):
                _resume(tile, out, row, column, start > 0)
                for k in range(count):
                    factor = load(table, 0, k * LANES)
                    for t in range(TILE):
                        store(tile, t, 0, fma(at(left, row + t, start + k), factor, load(tile, t, 0)))
                _save(tile, out, row, column)


@kernel(inner=True)
def _copy_columns(matrix: np.ndarray, start: int, count: int, column: int, table: np.ndarray) -> None:
    if matrix.strides[1] == matrix.itemsize:
        for k in range(count):
            store(table, 0, k * LANES, load(matrix, start + k, column))
        return
    for k in range(count):
        store(table, 0, k * LANES, fill(0.0))
    for lane in range(min(LANES, matrix.shape[1] - column)):
        for k in range(count):
            table[0, np.uintp(k * LANES + lane)] = at(matrix, start + k, column + lane)


@kernel(inner=True)
def multiply_rows(
    codes: np.ndarray, rows: np.ndarray, right: np.ndarray, out: np.ndarray, room: Room
) -> None:
    """`out = bits[rows] @ right`, where `codes` are the codes of the rows of `bits`."""
    for start in range(0, len(right), _SPAN):
        for row in range(len(rows)):
            store(room.codes, 0, row * BYTES, load(codes, rows[row], start // GROUP))
        gathered = view(room.codes, 0, 0, (len(rows), _TABLE_GROUPS), (BYTES, 1))
        _look_up(gathered, right, start, out, room.table)


@kernel(inner=True)
def multiply_columns(
    bits: np.ndarray, rows: np.ndarray, right: np.ndarray, out: np.ndarray, room: Room
) -> None:
    """`out = bits[rows].T @ right`, for at most `CHUNK` columns of `bits`."""
    last = len(rows) - 1
    for start in range(0, len(rows), _SPAN):
        for row in range(start, min(start + _SPAN, len(rows)), GROUP):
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
                store(room.codes, 0, (row - start) // GROUP * CHUNK + i, codes)
        _look_up(view(room.codes, 0, 0, (len(out), _TABLE_GROUPS), (1, CHUNK)), right, start, out, room.table)


@kernel(inner=True, forceinline=True)
def _look_up(codes: np.ndarray, right: np.ndarray, start: int, out: np.ndarray, table: np.ndarray) -> None:
    """Add the share of `_SPAN` rows of `right`, from `start`. Inlined, so that its strides are constants."""
    groups = (min(_SPAN, len(right) - start) + GROUP - 1) // GROUP
    tile = registers()
    for column in range(0, right.shape[1], LANES):
        for g in range(groups):
            _sum_subsets(right, start + g * GROUP, column, table, g)
        for row in range(0, len(out), TILE):
            _resume(tile, out, row, column, start > 0)
            for g in range(groups):
                for t in range(TILE):
                    store(tile, t, 0, load(tile, t, 0) + load(table, g, 2 * at(codes, row + t, g)))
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
