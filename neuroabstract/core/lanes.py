"""A short vector of doubles for numba kernels, most often with one region in each lane.

Numba vectorises a plain loop over regions only behind run-time checks, and keeps its sums in
memory. With this type they stay in registers, which about halves the shuffle kernel's time. LLVM
maps it onto whatever vector unit the processor has.

In a kernel, a vector does what a NumPy array would under `+`, `-`, `*`, `/`, `==`, `>`, `np.sqrt`,
`np.maximum`, `np.where` and `np.sum`. So the same code runs under `NUMBA_DISABLE_JIT`.
"""

import logging
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from math import prod
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from neuroabstract.core.arrays import Floats

logger = logging.getLogger(__name__)

WIDTH = 8

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)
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


class _Cache(FunctionCache):
    """Kernels on disk. One that cannot be written or read there is just compiled each time."""

    @contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, UnpicklingError):
            # The index is written first, so it may now lead to the kernel of an older release.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()


def compiled(function: F) -> F:
    """Compile a kernel on first use, and keep it on disk where that is possible."""
    kernel = _jit(function, nogil=True)
    with suppress(RuntimeError):  # There is no folder to write to, as in some containers.
        kernel._cache = _Cache(function)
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


def load(array: Floats, i: int) -> Floats:
    """Vector number i of a C-ordered (..., WIDTH) array. Kernels do not check the bounds."""
    return array.reshape(-1, WIDTH)[i].copy()


def store(array: Floats, i: int, vector: Floats) -> None:
    """The reverse of `load`."""
    array.reshape(-1, WIDTH)[i] = vector


def splat(number: float) -> Floats:
    """A number in every lane. Operations on vectors do this to a number themselves."""
    return np.full(WIDTH, number, float)


class _Lanes(numba.types.Type):
    """The type of a vector inside a kernel."""


_LANES = _Lanes("Lanes")
register_model(_Lanes)(partial(models.PrimitiveModel, be_type=_VECTOR))


def _spread(context: Any, builder: ir.IRBuilder, kind: Any, _: Any, number: ir.Value) -> ir.Value:
    number = context.cast(builder, number, kind, numba.float64)
    first = builder.insert_element(_VECTOR(None), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


def _define(function: Any, n: int, emit: Callable[..., ir.Value], result: Any = _LANES) -> None:
    """In kernels, a call with a vector among its n arguments becomes `emit(builder, *vectors)`."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, kinds: Sequence[Any], keywords: object) -> Any:
            return result(*n * [_LANES]) if _LANES in kinds or function is splat else None

    infer_global(function)(Template)
    lower_builtin(function, *n * [_Lanes])(lambda _, builder, __, vectors: emit(builder, *vectors))


def _access(context: Any, builder: ir.IRBuilder, signature: Any, values: Sequence[Any]) -> ir.Value:
    array, i, *to_store = values
    data = context.make_array(signature.args[0])(context, builder, array).data
    address = builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [i])
    if not to_store:
        return builder.load(address, align=8)
    builder.store(*to_store, address, align=8)
    return context.get_dummy_value()


def _root(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    name, kind = f"llvm.sqrt.v{WIDTH}f64", ir.FunctionType(_VECTOR, [_VECTOR])
    return builder.call(builder.module.declare_intrinsic(name, (), kind), [vector])


def _sum(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    terms = [builder.extract_element(vector, _INDEX(lane)) for lane in range(WIDTH)]
    while half := len(terms) // 2:
        terms = list(map(builder.fadd, terms[:half], terms[half:]))
    return terms[0]


_define(operator.add, 2, partial(ir.IRBuilder.fadd, flags=["contract"]))
_define(operator.sub, 2, partial(ir.IRBuilder.fsub, flags=["contract"]))
_define(operator.mul, 2, partial(ir.IRBuilder.fmul, flags=["contract"]))
_define(operator.truediv, 2, ir.IRBuilder.fdiv)
_define(operator.eq, 2, lambda b, x, y: b.uitofp(b.fcmp_ordered("==", x, y), _VECTOR))
_define(operator.gt, 2, lambda b, x, y: b.uitofp(b.fcmp_ordered(">", x, y), _VECTOR))
_define(np.where, 3, lambda b, t, x, y: b.select(b.fcmp_ordered("!=", t, _VECTOR(None)), x, y))
_define(np.maximum, 2, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_define(np.sqrt, 1, _root)
_define(np.sum, 1, _sum, numba.float64)
_define(splat, 1, lambda b, x: x)

type_callable(load)(lambda context: lambda array, i: _LANES(array, numba.intp))
type_callable(store)(lambda context: lambda array, i, vector: numba.none(array, numba.intp, _LANES))
lower_builtin(load, numba.types.Array, numba.intp)(_access)
lower_builtin(store, numba.types.Array, numba.intp, _Lanes)(_access)
lower_cast(numba.types.Number, _Lanes)(_spread)
