"""Vectors of any width for Numba. LLVM cuts them into AVX-512, AVX2 or NEON registers.

Arithmetic and comparisons work between two vectors, or a vector and a scalar. A width is an integer literal, or
a tuple of that length: a tuple's length is part of its type, so one kernel compiles for several widths.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

HAS_AVX512 = "+avx512f" in (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES)
_I32 = ir.IntType(32)


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Allocate on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"{dtype}x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _width(lanes: Any) -> int:
    return len(lanes) if isinstance(lanes, types.BaseTuple) else lanes.literal_value


def _pick(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    order = list(lanes)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(order)), order))


def _broadcast(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), None)
    single = builder.insert_element(empty, context.cast(builder, value, given, vector.dtype), _I32(0))
    return _pick(builder, single, empty, [0] * vector.lanes)


def _operands(context: Any, builder: Any, given: Any, values: Any, vector: Vector) -> list[Any]:
    return [_broadcast(context, builder, value, kind, vector) for value, kind in zip(values, given, strict=True)]


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: int) -> Any:
    """Point at `lanes` elements of a contiguous array, counted from its first element whatever its shape."""
    if kind.layout != "C":
        raise TypeError(f"vectors need a contiguous array, not {kind}")
    parts = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(lanes - 1))):
            cgutils.do_boundscheck(context, builder, end, parts.nitems)
    return builder.bitcast(builder.gep(parts.data, [index]), ir.VectorType(parts.data.type.pointee, lanes).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    vector = Vector(array.dtype, _width(lanes))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], vector.lanes), align=1)

    return vector(array, types.intp, lanes), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], vector.lanes), align=1)

    return types.void(array, types.intp, vector), emit


@intrinsic
def add_to(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], vector.lanes)
        builder.store(builder.fadd(builder.load(address, align=1), args[2]), address, align=1)

    return types.void(array, types.intp, vector), emit


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, lanes: Any) -> Any:
    vector = Vector(value, _width(lanes))
    return vector(value, lanes), lambda context, builder, _, args: _broadcast(context, builder, args[0], value, vector)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    vector = chosen if isinstance(chosen, Vector) else other

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(args[0], *_operands(context, builder, (chosen, other), args[1:], vector))

    return vector(mask, chosen, other), emit


def _extreme(comparison: str) -> Any:
    @intrinsic
    def extreme(_: Any, vector: Any, other: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            a, b = _operands(context, builder, (vector, other), args, vector)
            return builder.select(builder.fcmp_ordered(comparison, a, b), a, b)

        return vector(vector, other), emit

    return extreme


maximum, minimum = _extreme(">"), _extreme("<")


def _llvm_function(name: str) -> Any:
    @intrinsic
    def apply(_: Any, vector: Any) -> Any:
        full_name = f"llvm.{name}.v{vector.lanes}f{vector.dtype.bitwidth}"
        return vector(vector), lambda context, builder, _, args: _call(builder, full_name, args[0].type, args[0])

    return apply


sqrt, absolute = _llvm_function("sqrt"), _llvm_function("fabs")


@intrinsic
def exp(_: Any, vector: Any) -> Any:
    """e**x for float32 within [-80, 80], to a relative error below 1e-5: a power of two times a polynomial."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        floats, integers = args[0].type, ir.VectorType(_I32, vector.lanes)

        def constant(value: float) -> Any:
            return ir.Constant(floats, [value] * vector.lanes)

        rounder = constant(1.5 * 2**23)  # adding it leaves the nearest integer in the low bits
        shifted = builder.fadd(builder.fmul(args[0], constant(np.log2(np.e))), rounder)
        rest = builder.fsub(args[0], builder.fmul(builder.fsub(shifted, rounder), constant(np.log(2))))
        series = constant(1 / 120)
        for coefficient in (1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
            series = _call(builder, f"llvm.fmuladd.v{vector.lanes}f32", floats, series, rest, constant(coefficient))
        exponent = builder.shl(builder.bitcast(shifted, integers), ir.Constant(integers, [23] * vector.lanes))
        return builder.bitcast(builder.add(builder.bitcast(series, integers), exponent), floats)

    return vector(vector), emit


@intrinsic
def to_float(_: Any, vector: Any) -> Any:
    result = Vector(types.float32, vector.lanes)
    return result(vector), lambda context, builder, _, args: builder.uitofp(args[0], context.get_value_type(result))


@intrinsic
def lanes_of(_: Any, vector: Any) -> Any:
    return types.intp(vector), lambda context, builder, _, args: context.get_constant(types.intp, vector.lanes)


@intrinsic
def count(_: Any, mask: Any) -> Any:
    """How many lanes of a comparison hold."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.ctpop(builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), ir.IntType(64)))

    return types.int64(mask), emit


def _fold(builder: Any, value: Any, lanes: int) -> Any:
    while (size := value.type.count) > lanes:
        value = builder.fadd(
            *(_pick(builder, value, value, range(start, start + size // 2)) for start in (0, size // 2))
        )
    return value


@intrinsic(prefer_literal=True)
def fold(_: Any, vector: Any, lanes: Any) -> Any:
    """Add the vector's halves until `lanes` are left."""
    result = Vector(vector.dtype, _width(lanes))
    return result(vector, lanes), lambda context, builder, _, args: _fold(builder, args[0], result.lanes)


@intrinsic
def add_up(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.extract_element(_fold(builder, args[0], 1), _I32(0))

    return vector.dtype(vector), emit


@intrinsic(prefer_literal=True)
def tile(_: Any, vector: Any, lanes: Any) -> Any:
    """Repeat the whole vector up to `lanes`."""
    order = [lane % vector.lanes for lane in range(_width(lanes))]
    result = Vector(vector.dtype, len(order))
    return result(vector, lanes), lambda context, builder, _, args: _pick(builder, args[0], args[0], order)


@intrinsic
def interleave(_: Any, first: Any, second: Any) -> Any:
    order = [lane // 2 + lane % 2 * first.lanes for lane in range(2 * first.lanes)]
    result = Vector(first.dtype, len(order))
    return result(first, second), lambda context, builder, _, args: _pick(builder, args[0], args[1], order)


def _shuffle(order_of: Callable[[int], Iterable[int]]) -> Any:
    @intrinsic
    def shuffle(_: Any, vector: Any) -> Any:
        order = list(order_of(vector.lanes))
        result = Vector(vector.dtype, len(order))
        return result(vector), lambda context, builder, _, args: _pick(builder, args[0], args[0], order)

    return shuffle


evens = _shuffle(lambda lanes: range(0, lanes, 2))
odds = _shuffle(lambda lanes: range(1, lanes, 2))
each_twice = _shuffle(lambda lanes: (lane // 2 for lane in range(2 * lanes)))
each_four_times = _shuffle(lambda lanes: (lane // 4 for lane in range(4 * lanes)))
rotate_four = _shuffle(lambda lanes: ((lane + 4) % lanes for lane in range(lanes)))


@intrinsic
def gather(_: Any, table: Any, start: Any, indices: Any) -> Any:
    """table[start + indices], a lane at a time."""
    result = Vector(table.dtype, indices.lanes)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = ir.Constant(context.get_value_type(result), None)
        spilled = cgutils.alloca_once_value(builder, args[2])  # reloading a lane is cheaper than extracting it
        lanes = builder.bitcast(spilled, args[2].type.element.as_pointer())
        for lane in range(result.lanes):
            index = builder.add(args[1], builder.zext(builder.load(builder.gep(lanes, [_I32(lane)])), args[1].type))
            value = builder.load(_address(context, builder, table, args[0], index, 1), align=1)
            values = builder.insert_element(values, builder.extract_element(value, _I32(0)), _I32(lane))
        return values

    return result(table, types.intp, indices), emit


@intrinsic
def permute(_: Any, table: Any, start: Any, indices: Any) -> Any:
    """table[start + indices % 32] for up to 64 float32 lanes, looked up in registers. It needs AVX-512."""
    result = Vector(types.float32, indices.lanes)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        entries = builder.load(_address(context, builder, table, args[0], args[1], 32), align=1)
        low, high = _pick(builder, entries, entries, range(16)), _pick(builder, entries, entries, range(16, 32))
        parts = []
        for first in range(0, 64, 16):
            lanes = (lane % result.lanes for lane in range(first, first + 16))
            wanted = builder.zext(_pick(builder, args[2], args[2], lanes), ir.VectorType(_I32, 16))
            parts.append(_call(builder, "llvm.x86.avx512.vpermi2var.ps.512", low.type, low, wanted, high))
        halves = _pick(builder, parts[0], parts[1], range(32)), _pick(builder, parts[2], parts[3], range(32))
        return _pick(builder, *halves, range(result.lanes))

    return result(table, types.intp, indices), emit


def _define(operations: list[Any], emit: Callable[..., Any], compares: bool = False) -> None:
    def declare(_: Any) -> Callable[..., Any]:
        def result(a: Any, b: Any) -> Vector | None:
            vector = a if isinstance(a, Vector) else b
            if not isinstance(vector, Vector):
                return None
            return Vector(types.boolean, vector.lanes) if compares else vector

        return result

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = next(kind for kind in signature.args if isinstance(kind, Vector))
        operands = _operands(context, builder, signature.args, args, vector)
        return emit(builder, isinstance(vector.dtype, types.Float), *operands)

    for operation in operations:
        type_callable(operation)(declare)
        for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(operation, *kinds)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, floats, a, b: getattr(builder, "f" * floats + name)(a, b)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, floats, a, b: (builder.fcmp_ordered if floats else builder.icmp_unsigned)(sign, a, b)


_define([operator.add, operator.iadd], _arithmetic("add"))
_define([operator.sub], _arithmetic("sub"))
_define([operator.mul], _arithmetic("mul"))
_define([operator.truediv], _arithmetic("div"))
_define([operator.and_], _arithmetic("and_"))
for _operation, _sign in ((operator.lt, "<"), (operator.le, "<="), (operator.gt, ">"), (operator.ge, ">=")):
    _define([_operation], _comparison(_sign), compares=True)
