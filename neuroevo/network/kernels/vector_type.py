"""A numba type for a short vector of floats that lives in registers, and its arithmetic.

The type is LLVM's generic vector, which LLVM maps to whatever the processor has.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable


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


def primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels, from a definition that emits its LLVM instructions."""
    function: Callable[..., Any] = intrinsic(definition)
    return function


def align_stack(builder: Any) -> None:
    """Make the function's frame start on a cache line.

    LLVM otherwise spills registers to addresses that straddle two, which is three times slower.
    """
    with builder.goto_entry_block():
        slot = builder.alloca(ir.IntType(8))
        slot.align = 64
        # No instruction: it only keeps the slot from being optimised away.
        builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], True)


def shuffle(builder: Any, value: Any, indices: list[int], other: Any = None) -> Any:
    selector = ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), indices)
    return builder.shuffle_vector(value, other or ir.Constant(value.type, ir.Undefined), selector)


def as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: VectorType) -> Any:
    """A vector as it is, or a number in every lane."""
    if isinstance(kind, VectorType):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    number = context.cast(builder, value, kind, vector.dtype)
    return shuffle(
        builder, builder.insert_element(empty, number, ir.IntType(32)(0)), [0] * vector.count
    )


def as_vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    vector = next(kind for kind in kinds if isinstance(kind, VectorType))
    return [as_vector(context, builder, v, k, vector) for v, k in zip(values, kinds, strict=True)]


def call_llvm(builder: Any, name: str, *values: Any) -> Any:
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
        return emit(builder, *as_vectors(context, builder, signature.args, values))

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


def address_of(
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
