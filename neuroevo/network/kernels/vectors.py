"""What kernels do with vectors besides arithmetic. So they are vectorised by construction."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, registry
from numba.extending import register_jitable

from neuroevo.network.kernels.vector_type import (
    VectorType,
    address_of,
    align_stack,
    as_vector,
    as_vectors,
    call_llvm,
    primitive,
    shuffle,
)

Vector: TypeAlias = Any
Array: TypeAlias = np.ndarray[Any, Any]

_FEATURES = registry.cpu_target.target_context.codegen().magic_tuple()[2].split(",")
REGISTERS, REGISTER_BYTES = (32, 64) if "+avx512f" in _FEATURES else (16, 32)
DOUBLES = REGISTER_BYTES // 8  # the float64 values in a register
# A kernel is told its width by a tuple's length, which is part of its type. Four registers a
# vector give four independent chains of arithmetic, enough to hide the latency of each.
NARROW = (0,)
WIDE = (0, 0, 0, 0)


def lanes(dtype: Any, width: tuple[int, ...] = WIDE) -> int:
    """How many values a vector holds."""
    return len(width) * REGISTER_BYTES // int(np.dtype(dtype).itemsize)


@register_jitable  # type: ignore[untyped-decorator]
def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = 1
    for length in shape:
        size *= length
    raw = np.zeros(size + 16, dtype)
    start = -np.int64(raw.ctypes.data) % 64 // raw.itemsize
    return raw[start : start + size].reshape(shape)


@primitive
def zeros(typing: Any, array: Any, width: Any) -> Any:
    """A vector of zeros of the array's dtype."""
    vector = VectorType(array.dtype, lanes(str(array.dtype), tuple(range(width.count))))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        align_stack(builder)  # every kernel that holds vectors passes here
        return ir.Constant(context.get_value_type(vector), None)

    return vector(array, width), emit


@primitive
def is_wide(typing: Any, vector: Any) -> Any:
    """Known while compiling, so the other case is left out."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant(types.boolean, vector.count > lanes(str(vector.dtype), NARROW))

    return types.boolean(vector), emit


@primitive
def item(typing: Any, array: Any, index: Any) -> Any:
    """`array[index]`, without the cost of allowing for negative indices."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, array, values[0], index, values[1])
        return context.unpack_value(builder, array.dtype, address)

    return array.dtype(array, index), emit


@primitive
def put(typing: Any, array: Any, index: Any, number: Any) -> Any:
    """`array[index] = number`, likewise."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, array, values[0], index, values[1])
        builder.store(context.cast(builder, values[2], number, array.dtype), address)

    return types.void(array, index, number), emit


@primitive
def load(typing: Any, like: Any, array: Any, index: Any) -> Any:
    """A vector of the type of `like`, from `array[index]` onwards along the last axis."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, array, values[1], index, values[2], like.count)
        pointer = builder.bitcast(address, context.get_value_type(like).as_pointer())
        return builder.load(pointer, align=1)

    return like(like, array, index), emit


@primitive
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector to `array[index]` onwards along the last axis."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, array, values[0], index, values[1], vector.count)
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=1)

    return types.void(array, index, vector), emit


@primitive
def spread(typing: Any, like: Any, array: Any, index: Any) -> Any:
    """A vector with `array[index]` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, array, values[1], index, values[2])
        return as_vector(context, builder, builder.load(address), array.dtype, like)

    return like(like, array, index), emit


@primitive
def gather(typing: Any, like: Any, array: Any, rows: Any, lag: Any, column: Any) -> Any:
    """A vector with `array[rows[lane] - lag, column]` in each lane."""
    place = types.UniTuple(types.intp, 2)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.Constant(context.get_value_type(like), ir.Undefined)
        first = context.make_array(rows)(context, builder, values[2]).data
        for lane in map(values[3].type, range(like.count)):
            row = builder.sub(builder.load(builder.gep(first, [lane])), values[3])
            index = cgutils.pack_array(builder, [row, values[4]])
            address = address_of(context, builder, array, values[1], place, index)
            vector = builder.insert_element(vector, builder.load(address), lane)
        return vector

    return like(like, array, rows, types.intp, types.intp), emit


def _registers(builder: Any, value: Any, dtype: Any) -> list[Any]:
    size = lanes(str(dtype), NARROW)
    starts = range(0, value.type.count, size)
    return [shuffle(builder, value, list(range(start, start + size))) for start in starts]


@primitive
def accumulate(typing: Any, array: Any, index: Any, left: Any, right: Any) -> Any:
    """Add `left * right`, folded to one register, to the narrow vector at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lefts, rights = (_registers(builder, value, left.dtype) for value in values[2:])
        size = lefts[0].type.count
        address = address_of(context, builder, array, values[0], index, values[1], size)
        pointer = builder.bitcast(address, lefts[0].type.as_pointer())
        total = builder.load(pointer, align=1)
        for pair in zip(lefts, rights, strict=True):
            total = call_llvm(builder, "fmuladd", *pair, total)
        builder.store(total, pointer, align=1)

    return types.void(array, index, left, right), emit


@primitive
def transpose(typing: Any, source: Any, corner: Any, target: Any, place: Any) -> Any:
    """Copy a square, one register wide, from `source[corner]` to `target[place]`, transposed."""
    size = lanes(str(source.dtype), NARROW)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def rows(kind: Any, array: Any, kinds: Any, index: Any) -> Iterator[Any]:
            for row in range(size):
                top = builder.extract_value(index, 0)
                moved = builder.insert_value(index, builder.add(top, top.type(row)), 0)
                address = address_of(context, builder, kind, array, kinds, moved, size)
                register = ir.VectorType(context.get_value_type(kind.dtype), size)
                yield builder.bitcast(address, register.as_pointer())

        square = [builder.load(row, align=1) for row in rows(source, values[0], corner, values[1])]
        half = size // 2
        for _ in range(half.bit_length()):  # each round interleaves the two halves of the rows
            square = [
                shuffle(builder, top, [at + i // 2 + i % 2 * size for i in range(size)], bottom)
                for top, bottom in zip(square[:half], square[half:], strict=True)
                for at in (0, half)
            ]
        for value, row in zip(square, rows(target, values[2], place, values[3]), strict=True):
            builder.store(value, row, align=1)

    return types.void(source, corner, target, place), emit


@primitive
def lane_sum(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, by halves, so in a fixed order."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[0]
        while (half := value.type.count // 2) > 0:
            low = shuffle(builder, value, list(range(half)))
            value = builder.fadd(low, shuffle(builder, value, list(range(half, 2 * half))))
        return builder.extract_element(value, ir.IntType(32)(0))

    return vector.dtype(vector), emit


@primitive
def sum_shares(typing: Any, vector: Any, period: Any) -> Any:
    """In each lane, the sum of the lanes that lie a multiple of `period`, a power of two, away."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total, gap = cgutils.alloca_once_value(builder, values[0]), vector.count
        while gap := gap // 2:
            with builder.if_then(builder.icmp_signed("<=", values[1], values[1].type(gap))):
                value = builder.load(total)
                swapped = shuffle(builder, value, [lane ^ gap for lane in range(vector.count)])
                builder.store(builder.fadd(value, swapped), total)
        return builder.load(total)

    return vector(vector, period), emit


@primitive
def where(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    """Choose lane by lane. One of the two choices may be a number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *as_vectors(context, builder, (yes, no), values[1:]))

    return (yes if isinstance(yes, VectorType) else no)(condition, yes, no), emit


@primitive
def any_lane(typing: Any, condition: Any) -> Any:
    """Whether a comparison holds in any lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.IntType(condition.count)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], bits), bits(0))

    return types.boolean(condition), emit


@primitive
def fused(typing: Any, vector: Any, factor: Any, addend: Any) -> Any:
    """`vector * factor + addend`, rounded once on every processor."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, "fma", *as_vectors(context, builder, signature.args, values))

    return vector(vector, factor, addend), emit


@primitive
def by_precision(typing: Any, like: Any, single: Any, double: Any) -> Any:
    """One of two values, chosen by a vector's dtype while compiling."""
    position = 1 if like.dtype == types.float32 else 2

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return values[position]

    return (like, single, double)[position](like, single, double), emit


@primitive
def held(typing: Any, like: Any, number: Any) -> Any:
    """A constant in every lane, hidden from LLVM, which would load it afresh in every turn."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = context.cast(builder, values[1], number, like.dtype)
        bits = builder.bitcast(value, ir.IntType(like.dtype.bitwidth))
        same = ir.InlineAsm(ir.FunctionType(bits.type, [bits.type]), "", "=r,0")
        hidden = builder.call(same, [bits], attrs=["readnone", "nounwind"])
        return as_vector(context, builder, builder.bitcast(hidden, value.type), like.dtype, like)

    return like(like, number), emit


@primitive
def keep_rolled(typing: Any) -> Any:
    """Keep LLVM from unrolling the loop around this call, which costs a short loop dearly."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        nothing = ir.FunctionType(ir.VoidType(), [])
        marker = cgutils.get_or_insert_function(builder.module, nothing, "llvm.sideeffect")
        builder.call(marker, [], attrs=["convergent"])

    return types.void(), emit


@primitive
def polynomial(typing: Any, vector: Any, coefficients: Any) -> Any:
    """Horner's rule, with the highest power's coefficient first."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total, *rest = (
            as_vector(context, builder, number, coefficients.dtype, vector)
            for number in cgutils.unpack_tuple(builder, values[1])
        )
        for coefficient in rest:
            total = call_llvm(builder, "fmuladd", total, values[0], coefficient)
        return total

    return vector(vector, coefficients), emit


@primitive
def shift_bits(typing: Any, vector: Any, places: Any) -> Any:
    """Shift each float's bit pattern left, or right if the constant `places` is negative."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = VectorType(types.Integer.from_bitwidth(vector.dtype.bitwidth), vector.count)
        bits = builder.bitcast(values[0], context.get_value_type(whole))
        count = as_vector(context, builder, values[1], places, whole)
        zero = ir.Constant(bits.type, None)
        shifted = builder.select(
            builder.icmp_signed("<", count, zero),
            builder.lshr(bits, builder.sub(zero, count)),
            builder.shl(bits, count),
        )
        return builder.bitcast(shifted, values[0].type)

    return vector(vector, places), emit


def _bitwise(instruction: str) -> Callable[..., Any]:
    def definition(typing: Any, vector: Any, other: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            bits = ir.VectorType(ir.IntType(vector.dtype.bitwidth), vector.count)
            operands = as_vectors(context, builder, signature.args, values)
            result = getattr(builder, instruction)(*(builder.bitcast(v, bits) for v in operands))
            return builder.bitcast(result, values[0].type)

        return vector(vector, other), emit

    return primitive(definition)


or_bits = _bitwise("or_")
xor_bits = _bitwise("xor")


@primitive
def magnitude(typing: Any, vector: Any) -> Any:
    """The absolute value."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, "fabs", values[0])

    return vector(vector), emit


@primitive
def square_root(typing: Any, vector: Any) -> Any:
    """Of each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, "sqrt", values[0])

    return vector(vector), emit


@primitive
def wrapped_angle(typing: Any, vector: Any) -> Any:
    """Each lane brought into [-pi, pi] by the maths library: exact at any size, but slow."""

    def wrap(angle: float) -> float:
        return math.atan2(math.sin(angle), math.cos(angle))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory = cgutils.alloca_once_value(builder, values[0])
        first = builder.bitcast(memory, values[0].type.element.as_pointer())
        with cgutils.for_range(builder, context.get_constant(types.intp, vector.count)) as loop:
            lane = builder.gep(first, [loop.index])
            scalar = vector.dtype(vector.dtype)
            builder.store(
                context.compile_internal(builder, wrap, scalar, [builder.load(lane)]), lane
            )
        return builder.load(memory)

    return vector(vector), emit
