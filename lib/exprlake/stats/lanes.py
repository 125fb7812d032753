"""A short vector of doubles for Numba kernels: scalar-looking code that solves ``WIDTH`` problems at once.

Sparse algorithms take steps too short for the auto-vectoriser, whose set-up costs more than the step.
A ``Lanes`` value is one SIMD register (or a few), and ``+ - * /`` on it are single instructions.
Work arrays come from ``workspace``: row ``i`` holds item ``i`` of every problem.
"""

import operator
from typing import Any

import numpy as np
from numba import types

from exprlake.stats.jit import cgutils, intrinsic, ir, kernel, models, overload, register_model

WIDTH = 16
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"Lanes{WIDTH}")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, _VECTOR))


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    rows = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(rows.data, _VECTOR.as_pointer()), [row], inbounds=True)


def _as_vector(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if value_type == _LANES:
        return value
    scalar = context.cast(builder, value, value_type, types.float64)
    vector = ir.Constant(_VECTOR, ir.Undefined)
    for lane in range(WIDTH):
        vector = builder.insert_element(vector, scalar, ir.IntType(32)(lane))
    return vector


@intrinsic
def load(_: Any, rows: Any, row: Any) -> Any:
    """Row ``row`` of a workspace, unchecked."""
    return _LANES(rows, row), lambda *call: call[1].load(_row_pointer(*call), align=8)


@intrinsic
def store(_: Any, rows: Any, row: Any, value: Any) -> Any:
    """Set row ``row`` of a workspace to lanes, or to one number, unchecked."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = _as_vector(context, builder, arguments[2], value)
        builder.store(vector, _row_pointer(context, builder, signature, arguments), align=8)

    return types.void(rows, row, value), build


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return _LANES(value), lambda context, builder, _, given: _as_vector(context, builder, given[0], value)


@intrinsic
def log(_: Any, value: Any) -> Any:
    """The natural logarithm of each lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.log.v{WIDTH}f64")
        return builder.call(function, arguments)

    return _LANES(value), build


def _define(instruction: str, *operators: Any) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pair = [_as_vector(context, builder, *x) for x in zip(arguments, signature.args, strict=True)]
            return getattr(builder, instruction)(*pair, flags=("contract",))

        return _LANES(left, right), build

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares this signature with the lambda's
        return (lambda left, right: apply(left, right)) if _LANES in (left, right) else None

    for python_operator in operators:
        overload(python_operator)(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)


@kernel(inline="always")
def add(rows: Any, row: int, value: Any) -> None:
    """Add lanes, or one number, to row ``row`` of a workspace, unchecked."""
    store(rows, row, load(rows, row) + value)


@kernel(inline="always")
def clear(rows: np.ndarray) -> None:
    """Set a whole workspace to zero."""
    for row in range(len(rows)):
        store(rows, row, 0.0)


@kernel
def workspace(rows: int) -> np.ndarray:
    """Zeros of shape ``(rows, WIDTH)``, aligned so that no row straddles a cache line."""
    buffer = np.zeros(rows * WIDTH + 8)
    skip = (64 - np.int64(buffer.ctypes.data) % 64) % 64 // 8
    return buffer[skip : skip + rows * WIDTH].reshape((rows, WIDTH))
