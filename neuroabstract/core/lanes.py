"""A short vector of doubles for numba kernels, most often with one region in each lane.

Numba vectorises a plain loop over regions only behind run-time checks, and keeps its sums in
memory. With this type they stay in registers, which about halves the shuffle kernel's time. LLVM
maps it onto whatever vector unit the processor has.
"""

import logging
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import prod
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.extending import intrinsic, models, overload, register_model

from neuroabstract.core.arrays import Floats

logger = logging.getLogger(__name__)

WIDTH = 8

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_CACHE_LINE = 64

F = TypeVar("F", bound=Callable[..., Any])

_jit: Any = partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)


class _FirstUse(event.Listener):
    """Says why the first large analysis after installing pauses."""

    said = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("neuroabstract.") and not self.said:
            self.said = True
            logger.info("Compiling for this processor. That takes some seconds, and is kept.")

    def on_end(self, ended: Any) -> None:
        return


event.register("numba:compile", _FirstUse())


def compiled(function: F) -> F:
    """Compile a kernel on first use, and keep it on disk where that is possible."""
    kernel = _jit(function, nogil=True)
    # No folder can be written, as in some containers, or NUMBA_DISABLE_JIT left it as it was.
    with suppress(RuntimeError, AttributeError):
        kernel.enable_caching()
    return kernel


def helper(function: F) -> F:
    """Compile a function that only kernels call. That is quicker, but Python must not call it."""
    return _jit(function, no_cpython_wrapper=True)


def zeros(*shape: int) -> Floats:
    """An array of (*shape, WIDTH) whose vectors do not straddle cache lines."""
    size = prod(shape) * WIDTH
    memory = np.zeros(size + _CACHE_LINE // 8)
    start = -memory.ctypes.data % _CACHE_LINE // 8
    return memory[start : start + size].reshape(*shape, WIDTH)


def tiled(grams: Floats) -> Floats:
    """Rearrange (n_regions, n, n) as (n_tiles, n, n, WIDTH), with zeros in the spare lanes."""
    tiles = zeros(-(-len(grams) // WIDTH), *grams.shape[1:])
    flat = np.ascontiguousarray(grams).reshape(len(grams), -1)
    _fill(flat, tiles.reshape(len(tiles), -1, WIDTH))
    return tiles


@compiled
def _fill(rows: Floats, tiles: Floats) -> None:
    for start in range(0, rows.shape[1], 128):  # A piece of a tile stays in the first cache.
        for r in range(len(rows)):
            row, lane = rows[r, start : start + 128], tiles[r // WIDTH, start:, r % WIDTH]
            for k in range(len(row)):
                lane[k] = row[k]


class _Lanes(numba.types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _Lanes()


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Any) -> None:
        super().__init__(manager, lanes, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])


def _load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _LANES(array, numba.intp), emit


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return numba.none(array, numba.intp, value), emit


def _splat(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(_VECTOR, None)
        for lane in range(WIDTH):
            vector = builder.insert_element(vector, arguments[0], ir.IntType(32)(lane))
        return vector

    return _LANES(numba.float64), emit


def _unless_nan(_: Any, test: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_number = builder.fcmp_ordered("==", arguments[0], arguments[0])
        return builder.select(is_number, arguments[1], ir.Constant(_VECTOR, None))

    return _LANES(test, value), emit


def _larger(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _LANES(left, right), emit


def _is_equal(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        ones, none = ir.Constant(_VECTOR, WIDTH * [1.0]), ir.Constant(_VECTOR, None)
        return builder.select(builder.fcmp_ordered("==", *arguments), ones, none)

    return _LANES(left, right), emit


def _sum_of_lanes(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = [builder.extract_element(arguments[0], ir.IntType(32)(i)) for i in range(WIDTH)]
        while half := len(terms) // 2:
            terms = list(map(builder.fadd, terms[:half], terms[half:]))
        return terms[0]

    return numba.float64(vector), emit


load: Any = intrinsic(_load)
"""`load(array, i)`: vector number i of a C-ordered (..., WIDTH) array. Bounds are not checked."""

store: Any = intrinsic(_store)
"""`store(array, i, vector)`: the reverse of `load`."""

splat: Any = intrinsic(_splat)
"""`splat(number)`: the number in every lane."""

unless_nan: Any = intrinsic(_unless_nan)
"""`unless_nan(test, vector)`: the vector, with 0 in the lanes where `test` is NaN."""

larger: Any = intrinsic(_larger)
"""`larger(a, b)`: the larger in each lane."""

is_equal: Any = intrinsic(_is_equal)
"""`is_equal(a, b)`: 1 in the lanes where they are, and 0 in the others."""

sum_of_lanes: Any = intrinsic(_sum_of_lanes)
"""`sum_of_lanes(vector)`: a number."""


def _define(operation: Any, instruction: str) -> None:
    def typed(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return _LANES(left, right), emit

    apply: Any = intrinsic(typed)
    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
    # The same in plain NumPy, for a debugger or for coverage.
    load = lambda array, i: array.reshape(-1, WIDTH)[i].copy()  # noqa: E731
    store = lambda array, i, vector: np.copyto(array.reshape(-1, WIDTH)[i], vector)  # noqa: E731
    splat = partial(np.full, WIDTH)
    unless_nan = lambda test, vector: np.where(np.isnan(test), 0, vector)  # noqa: E731
    larger, sum_of_lanes = np.maximum, np.sum
    is_equal = lambda a, b: (a == b).astype(float)  # noqa: E731

_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
