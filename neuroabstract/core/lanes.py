"""A short vector of doubles for numba kernels, most often with one region in each lane.

Numba vectorises a plain loop over regions only behind run-time checks, and keeps its sums in
memory. With this type they stay in registers, which about halves the shuffle kernel's time. LLVM
maps it onto whatever vector unit the processor has.

Each operation is written in NumPy, which runs under `NUMBA_DISABLE_JIT`, and names the
instructions that kernels get in its place. Vectors also have `+`, `-`, `*` and `/`.
"""

import logging
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from math import prod
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.extending import lower_builtin, models, register_model, type_callable

from neuroabstract.core.arrays import Floats

logger = logging.getLogger(__name__)

WIDTH = 8

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_ZEROS, _ONES = _VECTOR(None), _VECTOR(WIDTH * [1.0])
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
    """The type of a vector inside a kernel."""


_LANES = _Lanes("Lanes")
register_model(_Lanes)(partial(models.PrimitiveModel, be_type=_VECTOR))


def _emitted(result: numba.types.Type, emit: Callable[..., ir.Value]) -> Callable[[F], F]:
    """In kernels, a call becomes `emit(builder, *arguments)`. An array comes as its vectors."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: list[Any]) -> ir.Value:
        def argument(kind: numba.types.Type, value: ir.Value) -> ir.Value:
            if isinstance(kind, numba.types.Array):
                data = context.make_array(kind)(context, builder, value).data
                return builder.bitcast(data, _VECTOR.as_pointer())
            is_index = isinstance(kind, numba.types.Integer)
            return context.cast(builder, value, kind, numba.intp) if is_index else value

        emitted = emit(builder, *map(argument, signature.args, values))
        return context.get_dummy_value() if result == numba.none else emitted

    def declare(plain: F) -> F:
        type_callable(plain)(lambda context: wraps(plain)(lambda *kinds: result))
        lower_builtin(plain, numba.types.VarArg(numba.types.Any))(lower)
        return plain

    return declare


def _emit_splat(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    first = builder.insert_element(_ZEROS, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, _ZEROS, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _emit_sum(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    terms = [builder.extract_element(vector, ir.IntType(32)(lane)) for lane in range(WIDTH)]
    while half := len(terms) // 2:
        terms = list(map(builder.fadd, terms[:half], terms[half:]))
    return terms[0]


def _emit_root(builder: ir.IRBuilder, vector: ir.Value, least: ir.Value) -> ir.Value:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    root = builder.module.declare_intrinsic(f"llvm.sqrt.v{WIDTH}f64", (), kind)
    is_above = builder.fcmp_ordered(">", vector, least)
    return builder.select(is_above, builder.call(root, [vector]), _VECTOR(WIDTH * [np.nan]))


@_emitted(_LANES, lambda b, array, i: b.load(b.gep(array, [i]), align=8))
def load(array: Floats, i: int) -> Floats:
    """Vector number i of a C-ordered (..., WIDTH) array. Kernels do not check the bounds."""
    return array.reshape(-1, WIDTH)[i].copy()


@_emitted(numba.none, lambda b, array, i, vector: b.store(vector, b.gep(array, [i]), align=8))
def store(array: Floats, i: int, vector: Floats) -> None:
    """The reverse of `load`."""
    array.reshape(-1, WIDTH)[i] = vector


@_emitted(_LANES, _emit_splat)
def splat(number: float) -> Floats:
    """A float in every lane."""
    return np.full(WIDTH, number)


@_emitted(numba.float64, _emit_sum)
def sum_of_lanes(vector: Floats) -> float:
    """Add up the lanes."""
    return float(vector.sum())


@_emitted(_LANES, _emit_root)
def root_above(vector: Floats, least: Floats) -> Floats:
    """The square root in the lanes that are above `least`, and NaN in the others."""
    return np.sqrt(np.where(vector > least, vector, np.nan))


@_emitted(_LANES, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
def larger(x: Floats, y: Floats) -> Floats:
    """The larger in each lane."""
    return np.maximum(x, y)


@_emitted(_LANES, lambda b, x, y: b.select(b.fcmp_ordered("==", x, y), _ONES, _ZEROS))
def is_equal(x: Floats, y: Floats) -> Floats:
    """1 in the lanes where they are, and 0 in the others."""
    return (x == y).astype(float)


@_emitted(_LANES, lambda b, test, x: b.select(b.fcmp_ordered("==", test, test), x, _ZEROS))
def unless_nan(test: Floats, x: Floats) -> Floats:
    """`x`, with 0 in the lanes where `test` is NaN."""
    return np.where(np.isnan(test), 0, x)


def _define(operation: Callable[..., Any], instruction: str) -> None:
    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: list[Any]) -> ir.Value:
        return getattr(builder, instruction)(*values, flags=["contract"])

    type_callable(operation)(lambda context: lambda x, y: _LANES if x == y == _LANES else None)
    lower_builtin(operation, _Lanes, _Lanes)(lower)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
