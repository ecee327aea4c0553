"""Vectors of any width for Numba. LLVM cuts them into AVX-512, AVX2 or NEON registers.

Arithmetic and comparisons work between two vectors, or a vector and a scalar. A width is an integer literal, or
a tuple of that length: a tuple's length is part of its type, so one kernel compiles for several widths.
"""

import itertools
import math
import operator
import platform
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
HAS_AVX512 = "+avx512f" in _FEATURES
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _aligned(allocate: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    def aligned(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
        """Allocate on a cache line, so that no vector straddles two."""
        size = int(math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
        raw = allocate(size + 64, np.uint8)
        start = -raw.ctypes.data % 64
        return raw[start : start + size].view(dtype).reshape(shape)

    return aligned


aligned_zeros, aligned_empty = _aligned(np.zeros), _aligned(np.empty)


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
def on_stack(_: Any, size: Any, dtype: Any) -> Any:
    """A small uninitialised array on a cache line, which lasts until the calling function returns."""
    kind, item_size = types.Array(dtype.dtype, 1, "C"), dtype.dtype.bitwidth // 8

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        with builder.goto_entry_block():
            data = builder.alloca(context.get_data_type(kind.dtype), size.literal_value)
        data.align = 64
        shape, strides = [_I64(size.literal_value)], [_I64(item_size)]
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None)
        return array._getvalue()

    return kind(size, dtype), emit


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
            return builder.select(_comparison(comparison)(builder, vector.dtype, a, b), a, b)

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
def multiply_add(_: Any, first: Any, second: Any, added: Any) -> Any:
    """In one instruction, where the processor has one."""
    name = f"llvm.fmuladd.v{added.lanes}f32"
    return added(first, second, added), lambda context, builder, _, args: _call(builder, name, args[2].type, *args)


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
def cast(_: Any, vector: Any, dtype: Any) -> Any:
    """Floats to floats of another size, or unsigned integers likewise."""
    result = Vector(dtype.dtype, vector.lanes)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        widen, narrow = (
            (builder.fpext, builder.fptrunc) if isinstance(vector.dtype, types.Float) else (builder.zext, builder.trunc)
        )
        convert = widen if result.dtype.bitwidth > vector.dtype.bitwidth else narrow
        return convert(args[0], context.get_value_type(result))

    return result(vector, dtype), emit


@intrinsic
def view(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, as lanes of another type."""
    result = Vector(dtype.dtype, vector.lanes * vector.dtype.bitwidth // dtype.dtype.bitwidth)
    return result(vector, dtype), lambda context, builder, _, args: builder.bitcast(
        args[0], context.get_value_type(result)
    )


@intrinsic
def shift_in(_: Any, vector: Any, mask: Any) -> Any:
    """Halve even bytes, and set their top bits where the mask holds. As a rounded mean, that is one instruction."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        wide = ir.VectorType(ir.IntType(16), vector.lanes)
        one = ir.Constant(wide, [1] * vector.lanes)
        total = builder.add(builder.zext(args[0], wide), builder.zext(builder.sext(args[1], args[0].type), wide))
        return builder.trunc(builder.lshr(builder.add(total, one), one), args[0].type)

    return vector(vector, mask), emit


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


@intrinsic
def join(_: Any, first: Any, second: Any) -> Any:
    return Vector(first.dtype, 2 * first.lanes)(first, second), lambda context, builder, _, args: _join(builder, args)


def _zipped(builder: Any, first: Any, second: Any, run: int, dtype: Any) -> list[Any]:
    """Take runs of lanes from each vector in turn: from the low halves of their 16-byte parts, then the high halves."""
    lanes = np.arange(2 * first.type.count).reshape(2, -1, 2, 64 // dtype.bitwidth // run, run)
    halves = lanes.transpose(2, 1, 3, 0, 4)  # (half, part, run, vector, lane)
    return [_pick(builder, first, second, half.ravel().tolist()) for half in halves]


@intrinsic
def transpose(_: Any, vectors: Any) -> Any:
    """Interleave a power of two of vectors lane by lane, into as many vectors.

    Each 16-byte part is done on its own, and stays in its place, since moving lanes between those is slow.
    """

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        groups, run, dtype = [[own] for own in cgutils.unpack_tuple(builder, args[0])], 1, vectors.dtype.dtype
        while len(groups) > 1:
            pairs = (zip(*pair, strict=True) for pair in itertools.batched(groups, 2, strict=True))
            groups = [[own for both in pair for own in _zipped(builder, *both, run, dtype)] for pair in pairs]
            run *= 2
        return context.make_tuple(builder, vectors, groups[0])

    return vectors(vectors), emit


def _shuffle(order_of: Callable[[int], Iterable[int]]) -> Any:
    @intrinsic
    def shuffle(_: Any, vector: Any) -> Any:
        order = list(order_of(vector.lanes))
        result = Vector(vector.dtype, len(order))
        return result(vector), lambda context, builder, _, args: _pick(builder, args[0], args[0], order)

    return shuffle


evens = _shuffle(lambda lanes: range(0, lanes, 2))
odds = _shuffle(lambda lanes: range(1, lanes, 2))
low_half = _shuffle(lambda lanes: range(lanes // 2))
high_half = _shuffle(lambda lanes: range(lanes // 2, lanes))
each_twice = _shuffle(lambda lanes: (lane // 2 for lane in range(2 * lanes)))
each_four_times = _shuffle(lambda lanes: (lane // 4 for lane in range(4 * lanes)))
transpose_four = _shuffle(lambda lanes: (lane % 4 * 4 + lane // 4 for lane in range(lanes)))
rotate_four = _shuffle(lambda lanes: ((lane + 4) % lanes for lane in range(lanes)))


def _join(builder: Any, parts: list[Any]) -> Any:
    """A power of two of vectors, end to end."""
    while len(parts) > 1:
        lanes = range(2 * parts[0].type.count)
        parts = [_pick(builder, low, high, lanes) for low, high in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _entries(context: Any, builder: Any, kinds: Any, args: Any, entry: Any, per_entry: int) -> list[Any]:
    """Load what `gather`'s arguments name, one at a time, which on most processors beats their own gather.

    An entry of type `entry` is so many of the table's elements. Loads are the limit, so the indices are read eight
    bytes at once and then shifted apart.
    """
    (table, start, indices, at, _), bits, lanes = args, kinds[2].dtype.bitwidth, _width(kinds[4])
    words = builder.bitcast(_address(context, builder, kinds[2], indices, at, lanes), _I64.as_pointer())
    first = builder.bitcast(_address(context, builder, kinds[0], table, start, per_entry), entry.as_pointer())
    entries = []
    for lane in range(lanes):
        word, shift = divmod(lane * bits, 64)
        shifted = builder.lshr(builder.load(builder.gep(words, [_I32(word)]), align=1), _I64(shift))
        index = builder.and_(shifted, _I64(2**bits - 1))
        if context.enable_boundscheck:
            place = builder.add(start, builder.mul(index, _I64(per_entry)))
            _address(context, builder, kinds[0], table, place, per_entry)
        entries.append(builder.load(builder.gep(first, [index]), align=1))
    return entries


def _vector_of(builder: Any, scalars: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(scalars[0].type, len(scalars)), None)
    for lane, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, _I32(lane))
    return vector


@intrinsic(prefer_literal=True)
def gather(_: Any, table: Any, start: Any, indices: Any, at: Any, lanes: Any) -> Any:
    """table[start + indices[at : at + lanes]]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entry = context.get_data_type(table.dtype)
        return _vector_of(builder, _entries(context, builder, signature.args, args, entry, 1))

    return Vector(table.dtype, _width(lanes))(table, types.intp, indices, types.intp, lanes), emit


@intrinsic(prefer_literal=True)
def gather_pairs(_: Any, table: Any, start: Any, indices: Any, at: Any, lanes: Any) -> Any:
    """The float32 at `start` + twice each index, and the ones after them, for the price of one `gather`."""
    result = types.UniTuple(Vector(table.dtype, _width(lanes)), 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = _entries(context, builder, signature.args, args, ir.DoubleType(), 2)
        # In this order, parting them moves nothing between the halves of an AVX register.
        order = [eight + lane for eight in range(0, len(pairs), 8) for lane in (0, 1, 4, 5, 2, 3, 6, 7)]
        floats = ir.VectorType(ir.FloatType(), 2 * len(pairs))
        both = builder.bitcast(_vector_of(builder, [pairs[lane] for lane in order]), floats)
        parted = [_pick(builder, both, both, (2 * lane + second for lane in order)) for second in (0, 1)]
        return context.make_tuple(builder, result, parted)

    return result(table, types.intp, indices, types.intp, lanes), emit


def _byte_shuffle() -> tuple[str, int]:
    """The processor's instruction, if it has one, and how many bytes it takes at once."""
    if platform.machine().lower() in ("aarch64", "arm64"):
        return "llvm.aarch64.neon.tbl1.v16i8", 16
    if "+avx2" in _FEATURES:
        return "llvm.x86.avx2.pshuf.b", 32
    return "llvm.x86.ssse3.pshuf.b.128" if "+ssse3" in _FEATURES else "", 16


@intrinsic
def shuffle_bytes(_: Any, table: Any, indices: Any) -> Any:
    """table[indices], for a vector of 16 bytes and a multiple of 32 indices below 16."""
    result, (instruction, step) = Vector(table.dtype, indices.lanes), _byte_shuffle()

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        entries = _pick(builder, args[0], args[0], (lane % 16 for lane in range(step)))

        def look_up(wanted: Any) -> Any:
            if instruction:
                return _call(builder, instruction, entries.type, entries, wanted)
            places = (builder.extract_element(wanted, _I32(lane)) for lane in range(step))
            return _vector_of(builder, [builder.extract_element(entries, place) for place in places])

        parts = (_pick(builder, args[1], args[1], range(at, at + step)) for at in range(0, result.lanes, step))
        return _join(builder, list(map(look_up, parts)))

    return result(table, indices), emit


@intrinsic
def permute(_: Any, table: Any, start: Any, indices: Any) -> Any:
    """table[start + indices % 32] for 16, 32 or 64 float32 lanes, looked up in registers. It needs AVX-512."""
    result = Vector(types.float32, indices.lanes)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        entries = builder.load(_address(context, builder, table, args[0], args[1], 32), align=1)
        low, high = _pick(builder, entries, entries, range(16)), _pick(builder, entries, entries, range(16, 32))
        parts = []
        for first in range(0, result.lanes, 16):
            wanted = builder.zext(_pick(builder, args[2], args[2], range(first, first + 16)), ir.VectorType(_I32, 16))
            parts.append(_call(builder, "llvm.x86.avx512.vpermi2var.ps.512", low.type, low, wanted, high))
        return _join(builder, parts)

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
        return emit(builder, vector.dtype, *operands)

    for operation in operations:
        type_callable(operation)(declare)
        for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(operation, *kinds)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, dtype, a, b: getattr(builder, "f" * isinstance(dtype, types.Float) + name)(a, b)


def _comparison(sign: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(sign, a, b)
        return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(sign, a, b)

    return emit


_define([operator.add, operator.iadd], _arithmetic("add"))
_define([operator.sub], _arithmetic("sub"))
_define([operator.mul], _arithmetic("mul"))
_define([operator.truediv], _arithmetic("div"))
_define([operator.rshift], _arithmetic("lshr"))
_define([operator.and_], _arithmetic("and_"))
for _operation, _sign in ((operator.lt, "<"), (operator.le, "<="), (operator.gt, ">"), (operator.ge, ">=")):
    _define([_operation], _comparison(_sign), compares=True)
