"""`Lanes`: sixteen float32 values that Numba kernels treat as one number.

LLVM turns each operation into whatever vector instructions the processor has. Its automatic vectoriser
cannot keep a tile of sums in registers, which is where the trainer's speed comes from. Lanes take the
arithmetic operators, with plain numbers too. Indices are neither checked nor wrapped around.
"""

import ctypes
import operator
import platform
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

from tollens.core.jit import kernel

LANES = 16
BYTES = 4 * LANES
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Rows of sums that a product keeps in registers. It changes the speed, never the result.
TILE = 8 if "+avx512f" in _FEATURES else 4

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)


def padded(size: int, unit: int = LANES) -> int:
    """`size`, rounded up to a multiple of `unit`."""
    return -(-size // unit) * unit


def zeros(rows: int, columns: int, dtype: type = np.float32) -> np.ndarray:
    """A matrix that starts on a cache line: loads that straddle two take twice as long."""
    size = rows * columns * np.dtype(dtype).itemsize
    raw = np.zeros(size + BYTES, np.uint8)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % BYTES
    return np.ndarray((rows, columns), dtype, raw, start)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_lanes = _LanesType()


def _broadcast(builder: Any, vector_type: Any, scalar: Any) -> Any:
    first = builder.insert_element(vector_type(None), scalar, _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments of a call as vectors: a plain number fills every lane."""
    return [
        value
        if kind == _lanes
        else _broadcast(builder, _FLOATS, context.cast(builder, value, kind, types.float32))
        for value, kind in zip(values, signature.args, strict=True)
    ]


def _elementwise(emit: Callable[..., Any], result: Any = _lanes) -> Any:
    """A function for kernels, made from `emit(builder, *vectors)`, which writes its instructions."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature, values))

    by_arity = {
        1: lambda _, a: (result(a), generate),
        2: lambda _, a, b: (result(a, b), generate),
        3: lambda _, a, b, c: (result(a, b, c), generate),
        4: lambda _, a, b, c, d: (result(a, b, c, d), generate),
    }
    return intrinsic(by_arity[emit.__code__.co_argcount - 1])


def _llvm(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v16f32"), vectors)


def _ints(value: int) -> Any:
    return _INTS([value] * LANES)


def _sum(builder: Any, vector: Any) -> Any:
    """Add halves together, in an order that no processor changes."""
    for half in (8, 4, 2, 1):
        upper = _INTS([(lane + half) % LANES for lane in range(LANES)])
        vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, upper))
    return builder.extract_element(vector, _INT(0))


def _first(builder: Any, vector: Any, count: Any) -> Any:
    wanted = builder.fcmp_ordered("<", _FLOATS([float(lane) for lane in range(LANES)]), count)
    return builder.select(wanted, vector, _FLOATS(None))


def _power_of_two(builder: Any, exponent: Any) -> Any:
    biased = builder.add(builder.fptosi(exponent, _INTS), _ints(127))
    return builder.bitcast(builder.shl(biased, _ints(23)), _FLOATS)


def _exponent(builder: Any, positive: Any) -> Any:
    biased = builder.lshr(builder.bitcast(positive, _INTS), _ints(23))
    return builder.sitofp(builder.sub(biased, _ints(127)), _FLOATS)


def _interleave(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    merged = _INTS(None)
    for shift, vector in enumerate((a, b, c, d), start=3):
        merged = builder.or_(merged, builder.shl(builder.bitcast(vector, _INTS), _ints(shift)))
    return builder.bitcast(merged, _FLOATS)


def _transpose(builder: Any, vector: Any) -> Any:
    square = builder.bitcast(vector, ir.VectorType(ir.IntType(8), BYTES))
    places = ir.VectorType(_INT, BYTES)([8 * (place % 8) + place // 8 for place in range(BYTES)])
    return builder.bitcast(builder.shuffle_vector(square, square, places), _FLOATS)


fill = _elementwise(lambda builder, a: a)
fma = _elementwise(lambda builder, a, b, c: _llvm(builder, "fmuladd", a, b, c))
sqrt = _elementwise(lambda builder, a: _llvm(builder, "sqrt", a))
# Both hand on a NaN in their first argument.
at_least = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
at_most = _elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
where_positive = _elementwise(
    lambda builder, test, a: builder.select(builder.fcmp_ordered(">", test, _FLOATS(None)), a, _FLOATS(None))
)
total = _elementwise(_sum, types.float32)
first = _elementwise(_first)  # first(lanes, count) zeroes the lanes from `count` on
interleave_bits = _elementwise(_interleave)  # 64 bytes of 0 or 1, four times, become 8 * (a + 2b + 4c + 8d)
transpose_bytes = _elementwise(_transpose)  # of 8 rows of 8
_round = _elementwise(lambda builder, a: _llvm(builder, "rint", a))
_two_to = _elementwise(_power_of_two)
_floor_log2 = _elementwise(_exponent)


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    operation = _elementwise(lambda builder, a, b: getattr(builder, instruction)(a, b))

    @overload(symbol, jit_options={"no_cfunc_wrapper": True, "forceinline": True})
    def _(a, b):  # type: ignore[no-untyped-def]  # Numba compares this signature with the lambda's
        return (lambda a, b: operation(a, b)) if _lanes in (a, b) else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Where `matrix[row, column]` lies, for a call that starts with those three."""
    kind = signature.args[0]
    matrix = context.make_array(kind)(context, builder, values[0])
    indices = [context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2)]
    return cgutils.get_item_pointer(context, builder, kind, matrix, indices)


def _vector_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(_address(context, builder, signature, values), _FLOATS.as_pointer())


@intrinsic
def at(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column]`, without the test for negative indices."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values))

    return matrix.dtype(matrix, row, column), generate


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The 64 bytes that start at `matrix[row, column]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_vector_address(context, builder, signature, values), align=1)

    return _lanes(matrix, row, column), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Overwrite the 64 bytes that start at `matrix[row, column]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _vector_address(context, builder, signature, values), align=1)
        return context.get_dummy_value()

    return types.none(matrix, row, column, _lanes), generate


@intrinsic
def view(_: Any, matrix: Any, row: Any, column: Any, shape: Any, steps: Any) -> Any:
    """The matrix of this `shape` that starts at `matrix[row, column]`, with strides of `steps` items.

    Slices and transposes would each have a type of their own, and compile their callees again.
    """
    kind = types.Array(matrix.dtype, 2, "A")
    pair = types.UniTuple(types.intp, 2)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = context.make_array(kind)(context, builder)
        size = context.get_constant(types.intp, matrix.dtype.bitwidth // 8)
        strides = [builder.mul(step, size) for step in cgutils.unpack_tuple(builder, values[4])]
        data = _address(context, builder, signature, values)
        context.populate_array(
            result, data=data, shape=values[3], strides=strides, itemsize=size, meminfo=None
        )
        return result._getvalue()

    return kind(matrix, types.intp, types.intp, pair, pair), generate


@intrinsic
def registers(_: Any) -> Any:
    """An unset `TILE` by `LANES` matrix on the stack, which LLVM moves into registers."""
    kind = types.Array(types.float32, 2, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        matrix = context.make_array(kind)(context, builder)
        stack = cgutils.alloca_once(builder, ir.ArrayType(_FLOATS, TILE))
        shape, strides = (
            [context.get_constant(types.intp, n) for n in pair] for pair in [(TILE, LANES), (BYTES, 4)]
        )
        data = builder.bitcast(stack, matrix.data.type)
        context.populate_array(matrix, data=data, shape=shape, strides=strides, itemsize=4, meminfo=None)
        return matrix._getvalue()

    return kind(), generate


FLUSH_DENORMALS = 0x8040


@intrinsic
def set_denormals(_: Any, mode: Any) -> Any:
    """Set this thread's handling of numbers below 1e-38, and return the mode to restore.

    The weights and moments of a dead unit decay to such numbers, on which x86 processors are up to a
    hundred times slower. Others need no help.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if platform.machine().lower() not in ("x86_64", "amd64"):
            return values[0]
        slot = cgutils.alloca_once(builder, _INT)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
        read, write = (
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.sse.{name}mxcsr")
            for name in ("st", "ld")
        )
        builder.call(read, [builder.bitcast(slot, cgutils.voidptr_t)])
        before = builder.load(slot)
        builder.store(builder.or_(builder.and_(before, _INT(~FLUSH_DENORMALS)), values[0]), slot)
        builder.call(write, [builder.bitcast(slot, cgutils.voidptr_t)])
        return builder.and_(before, _INT(FLUSH_DENORMALS))

    return types.int32(types.int32), generate


@kernel(inner=True, forceinline=True)
def exp(x: Any) -> Any:
    """e to the x, to float32 rounding: a power of two times a Taylor series."""
    x = at_most(at_least(x, -87.0), 87.0)
    twos = _round(x * 1.4426950408889634)
    rest = fma(twos, 2.1219444005469057e-4, fma(twos, -0.693359375, x))  # ln 2, in two exact parts
    series = fma(fma(fma(rest, 1 / 720, 1 / 120), rest, 1 / 24), rest, 1 / 6)
    return fma(fma(fma(series, rest, 0.5), rest, 1.0), rest, 1.0) * _two_to(twos)


@kernel(inner=True, forceinline=True)
def log(x: Any) -> Any:
    """The natural logarithm of positive numbers, by the series of 2 artanh((m - 1) / (m + 1))."""
    twos = _floor_log2(x * 1.4142135623730951)
    mantissa = x / _two_to(twos)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = fma(fma(fma(square, 2 / 7, 2 / 5), square, 2 / 3), square, 2.0)
    return fma(twos, 0.6931471805599453, series * ratio)
