"""A numba type for `WIDTH` numbers that the processor adds or multiplies at once.

Restarts of a fit do the same arithmetic on different numbers, so each takes one lane. The compiler
does not find this by itself in loops over matrices as small as 4 × 4. LLVM lowers the type to
whatever vector instructions the processor has.

An array of lanes is a C-contiguous float64 array of shape (n, WIDTH). Indices are not checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_ROWS = types.Array(types.float64, 2, "C")


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _VECTOR)


def _address(context: Any, builder: Any, rows: Any, index: Any) -> Any:
    data = context.make_array(_ROWS)(context, builder, rows).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [index])


@intrinsic
def _load(typing: Any, rows: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, *args), align=8)

    return _LANES(_ROWS, types.intp), emit


@intrinsic
def _store(typing: Any, rows: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, *args[:2]), align=8)

    return types.void(_ROWS, types.intp, _LANES), emit


@intrinsic
def _fill(typing: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.Constant(_VECTOR, None)
        for lane in range(WIDTH):
            vector = builder.insert_element(vector, args[0], ir.IntType(32)(lane))
        return vector

    return _LANES(types.float64), emit


def _define(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=("contract",))

        return _LANES(_LANES, _LANES), emit

    @overload(symbol)
    def _(left, right):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        return (lambda left, right: apply(left, right)) if left == right == _LANES else None


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

load: Any = _load
"""load(rows, i): row i as lanes."""
store: Any = _store
"""store(rows, i, lanes)"""
fill: Any = _fill
"""fill(number): the number in every lane."""
