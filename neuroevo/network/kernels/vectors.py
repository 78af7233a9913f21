"""A numba type for a short vector of floats that lives in registers.

Kernels do ordinary arithmetic on these, so they are vectorised by construction. The type is
LLVM's generic vector, which LLVM maps to whatever the processor has.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, registry
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)

Vector: TypeAlias = Any
Array: TypeAlias = np.ndarray[Any, Any]

_FEATURES = registry.cpu_target.target_context.codegen().magic_tuple()[2].split(",")
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32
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


class VectorType(types.Type):  # type: ignore[misc]
    """`count` floats, or the truth values from comparing them."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    primitive: Callable[..., Any] = intrinsic(definition)
    return primitive


def _shuffle(builder: Any, value: Any, indices: list[int], other: Any = None) -> Any:
    selector = ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), indices)
    return builder.shuffle_vector(value, other or ir.Constant(value.type, ir.Undefined), selector)


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: VectorType) -> Any:
    """A vector as it is, or a number in every lane."""
    if isinstance(kind, VectorType):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    number = context.cast(builder, value, kind, vector.dtype)
    return _shuffle(
        builder, builder.insert_element(empty, number, ir.IntType(32)(0)), [0] * vector.count
    )


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    vector = next(kind for kind in kinds if isinstance(kind, VectorType))
    return [_spread(context, builder, v, k, vector) for v, k in zip(values, kinds, strict=True)]


def _call(builder: Any, name: str, *values: Any) -> Any:
    """Call one of LLVM's own vector functions."""
    kind = values[0].type
    suffix = f"v{kind.count}{kind.element.intrinsic_name}"
    signature = ir.FunctionType(kind, [kind] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _define_operator(symbol: Any, emit: Callable[[Any, Any, Any], Any], compares: bool) -> None:
    def typing(context: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            vector = left if isinstance(left, VectorType) else right
            if not isinstance(vector, VectorType):
                return None
            return VectorType(types.boolean, vector.count) if compares else vector

        return result

    def lowering(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, values))

    type_callable(symbol)(typing)
    for kinds in ((VectorType,) * 2, (VectorType, types.Number), (types.Number, VectorType)):
        lower_builtin(symbol, *kinds)(lowering)


def _arithmetic(name: str) -> Callable[[Any, Any, Any], Any]:
    # Fusing a product into a sum is the only liberty taken: NaN and infinity keep their meaning.
    return lambda builder, left, right: getattr(builder, name)(left, right, flags=["contract"])


def _comparison(sign: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: builder.fcmp_ordered(sign, left, right)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _arithmetic(_instruction), compares=False)
    _define_operator(getattr(operator, f"i{_name}"), _arithmetic(_instruction), compares=False)
_define_operator(operator.lt, _comparison("<"), compares=True)
_define_operator(operator.gt, _comparison(">"), compares=True)


def _address(
    context: Any, builder: Any, kind: Any, array: Any, kinds: Any, index: Any, count: int = 1
) -> Any:
    """The address of `count` elements along the last axis. Axes left out are at zero."""
    given = cgutils.unpack_tuple(builder, index)
    indices = [context.cast(builder, i, k, types.intp) for i, k in zip(given, kinds, strict=True)]
    indices += [context.get_constant(types.intp, 0)] * (kind.ndim - len(indices))
    structure = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:  # only under NUMBA_BOUNDSCHECK=1
        last = [*indices[:-1], builder.add(indices[-1], indices[-1].type(count - 1))]
        for each in (indices, last):
            cgutils.get_item_pointer(context, builder, kind, structure, each, boundscheck=True)
    return cgutils.get_item_pointer(context, builder, kind, structure, indices)


@_primitive
def zeros(typing: Any, array: Any, width: Any) -> Any:
    """A vector of zeros of the array's dtype."""
    vector = VectorType(array.dtype, lanes(str(array.dtype), tuple(range(width.count))))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return ir.Constant(context.get_value_type(vector), None)

    return vector(array, width), emit


@_primitive
def load(typing: Any, like: Any, array: Any, index: Any) -> Any:
    """A vector of the type of `like`, from `array[index]` onwards along the last axis."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[1], index, values[2], like.count)
        pointer = builder.bitcast(address, context.get_value_type(like).as_pointer())
        return builder.load(pointer, align=1)

    return like(like, array, index), emit


@_primitive
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector to `array[index]` onwards along the last axis."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], index, values[1], vector.count)
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=1)

    return types.void(array, index, vector), emit


@_primitive
def spread(typing: Any, like: Any, array: Any, index: Any) -> Any:
    """A vector with `array[index]` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[1], index, values[2])
        return _spread(context, builder, builder.load(address), array.dtype, like)

    return like(like, array, index), emit


def _registers(builder: Any, value: Any, dtype: Any) -> list[Any]:
    size = lanes(str(dtype), NARROW)
    starts = range(0, value.type.count, size)
    return [_shuffle(builder, value, list(range(start, start + size))) for start in starts]


@_primitive
def accumulate(typing: Any, array: Any, index: Any, left: Any, right: Any) -> Any:
    """Add `left * right`, folded to one register, to the narrow vector at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lefts, rights = (_registers(builder, value, left.dtype) for value in values[2:])
        size = lefts[0].type.count
        address = _address(context, builder, array, values[0], index, values[1], size)
        pointer = builder.bitcast(address, lefts[0].type.as_pointer())
        total = builder.load(pointer, align=1)
        for pair in zip(lefts, rights, strict=True):
            total = _call(builder, "fmuladd", *pair, total)
        builder.store(total, pointer, align=1)

    return types.void(array, index, left, right), emit


@_primitive
def transpose(typing: Any, source: Any, corner: Any, target: Any, place: Any) -> Any:
    """Copy a square, one register wide, from `source[corner]` to `target[place]`, transposed."""
    size = lanes(str(source.dtype), NARROW)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def rows(kind: Any, array: Any, kinds: Any, index: Any) -> Iterator[Any]:
            for row in range(size):
                top = builder.extract_value(index, 0)
                moved = builder.insert_value(index, builder.add(top, top.type(row)), 0)
                address = _address(context, builder, kind, array, kinds, moved, size)
                register = ir.VectorType(context.get_value_type(kind.dtype), size)
                yield builder.bitcast(address, register.as_pointer())

        square = [builder.load(row, align=1) for row in rows(source, values[0], corner, values[1])]
        half = size // 2
        for _ in range(half.bit_length()):  # each round interleaves the two halves of the rows
            square = [
                _shuffle(builder, top, [at + i // 2 + i % 2 * size for i in range(size)], bottom)
                for top, bottom in zip(square[:half], square[half:], strict=True)
                for at in (0, half)
            ]
        for value, row in zip(square, rows(target, values[2], place, values[3]), strict=True):
            builder.store(value, row, align=1)

    return types.void(source, corner, target, place), emit


@_primitive
def lane_sum(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, by halves, so in a fixed order."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[0]
        while (half := value.type.count // 2) > 0:
            low = _shuffle(builder, value, list(range(half)))
            value = builder.fadd(low, _shuffle(builder, value, list(range(half, 2 * half))))
        return builder.extract_element(value, ir.IntType(32)(0))

    return vector.dtype(vector), emit


@_primitive
def where(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    """Choose lane by lane. One of the two choices may be a number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *_operands(context, builder, (yes, no), values[1:]))

    return (yes if isinstance(yes, VectorType) else no)(condition, yes, no), emit


@_primitive
def any_lane(typing: Any, condition: Any) -> Any:
    """Whether a comparison holds in any lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.IntType(condition.count)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], bits), bits(0))

    return types.boolean(condition), emit


@_primitive
def fused(typing: Any, vector: Any, factor: Any, addend: Any) -> Any:
    """`vector * factor + addend`, rounded once on every processor."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "fma", *_operands(context, builder, signature.args, values))

    return vector(vector, factor, addend), emit


@_primitive
def by_precision(typing: Any, like: Any, single: Any, double: Any) -> Any:
    """One of two values, chosen by a vector's dtype while compiling."""
    position = 1 if like.dtype == types.float32 else 2

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return values[position]

    return (like, single, double)[position](like, single, double), emit


@_primitive
def polynomial(typing: Any, vector: Any, coefficients: Any) -> Any:
    """Horner's rule, with the highest power's coefficient first."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total, *rest = (
            _spread(context, builder, number, coefficients.dtype, vector)
            for number in cgutils.unpack_tuple(builder, values[1])
        )
        for coefficient in rest:
            total = _call(builder, "fmuladd", total, values[0], coefficient)
        return total

    return vector(vector, coefficients), emit


@_primitive
def shift_bits(typing: Any, vector: Any, places: Any) -> Any:
    """Shift each float's bit pattern left, or right if the constant `places` is negative."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = VectorType(types.Integer.from_bitwidth(vector.dtype.bitwidth), vector.count)
        bits = builder.bitcast(values[0], context.get_value_type(whole))
        count = _spread(context, builder, values[1], places, whole)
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
            operands = _operands(context, builder, signature.args, values)
            result = getattr(builder, instruction)(*(builder.bitcast(v, bits) for v in operands))
            return builder.bitcast(result, values[0].type)

        return vector(vector, other), emit

    return _primitive(definition)


or_bits = _bitwise("or_")
xor_bits = _bitwise("xor")


@_primitive
def magnitude(typing: Any, vector: Any) -> Any:
    """The absolute value."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "fabs", values[0])

    return vector(vector), emit


@_primitive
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
