"""The compiled parts of a training step, in single precision.

ReLU and dropout leave most activations and errors at zero, so a product that skips zeros does less
than half the work of a dense one. Each kernel's docstring gives it in plain NumPy.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.lanes import compiled

BLOCK = 64
"""Columns whose sums stay in registers."""

_LINE = 16
_DEPTH = 160
"""The most rows of a block that are in use at once, so that they stay near the first cache."""


def row_length(n_columns: int) -> int:
    """Whole blocks and one more cache line, without which the rows would evict each other."""
    return -(-n_columns // BLOCK) * BLOCK + _LINE


def aligned(size: int) -> Floats:
    """Zeros that start on a cache line."""
    memory = np.zeros(size + _LINE, np.float32)
    return memory[-memory.ctypes.data // 4 % _LINE :][:size]


def matrix(n_rows: int, n_columns: int) -> Floats:
    """Zeros with spare columns, as `multiply` needs on its right and for its result."""
    return aligned(n_rows * row_length(n_columns)).reshape(n_rows, -1)


@compiled
def multiply(left: Floats, right: Floats, out: Floats, add: bool) -> None:
    """`out = add * out + left[:, : len(right)] @ right`, in whole blocks of columns."""
    n_pieces = -(-len(right) // _DEPTH)
    places, counts = np.empty((len(out), _DEPTH), np.uint8), np.empty(len(out), np.intp)
    for piece in range(n_pieces):
        start, stop = piece * len(right) // n_pieces, (piece + 1) * len(right) // n_pieces
        factors, rows = left[:, start:stop], right[start:stop]
        bits = factors.view(np.int32)  # Whole numbers are quicker to compare.
        for i in range(len(out)):
            n = np.uintp(0)
            for k in range(np.uintp(stop - start)):
                places[i, n] = k
                n += np.uintp(bits[i, k] != 0)
            counts[i] = n
        for column in range(0, out.shape[1] - BLOCK + 1, BLOCK):
            for i in range(len(out)):
                _add_rows(factors, rows, out, places, counts[i], i, column, add or piece > 0)


def _add_rows(
    left: Floats, right: Floats, out: Floats, places: Ints, n: int, i: int, column: int, add: bool
) -> None:
    """Kernels get `_in_registers` in place of this."""
    chosen, block = places[i, :n], slice(column, column + BLOCK)
    out[i, block] = left[i, chosen] @ right[chosen, block] + (out[i, block] if add else 0)


def _typed(
    _: Any, left: Any, right: Any, out: Any, places: Any, n: Any, i: Any, column: Any, add: Any
) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def at(argument: int, *index: Any) -> Any:
            kind = signature.args[argument]
            array = context.make_array(kind)(context, builder, values[argument])
            return cgutils.get_item_pointer(context, builder, kind, array, index)

        vector, (n, i, column, add) = ir.VectorType(ir.FloatType(), BLOCK), values[4:]
        target = builder.bitcast(at(2, i, column), vector.as_pointer())
        total = cgutils.alloca_once_value(builder, vector(None))
        with builder.if_then(add):
            builder.store(builder.load(target, align=4), total)
        with cgutils.for_range(builder, n) as loop:
            k = builder.zext(builder.load(at(3, i, loop.index)), n.type)
            row = builder.load(builder.bitcast(at(1, k, column), vector.as_pointer()), align=4)
            factor = builder.insert_element(vector(None), builder.load(at(0, i, k)), n.type(0))
            factor = builder.shuffle_vector(factor, factor, ir.VectorType(ir.IntType(32), BLOCK)(0))
            term = builder.fmul(factor, row, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        builder.store(builder.load(total), target, align=4)

    return numba.none(left, right, out, places, *3 * [numba.intp], numba.boolean), emit


_in_registers: Any = intrinsic(_typed)
overload(_add_rows, strict=False)(lambda *_: lambda *given: _in_registers(*given))


@compiled
def rectify(hidden: Floats, width: int, kept: Ints, start: int, gain: float) -> None:
    """`hidden = maximum(hidden, 0) * mask * gain`, with a constant 1 after the units.

    The mask of trial t and unit u is `kept.T.flat[start + t + u * len(kept)]`.
    """
    zero, scale = np.float32(0), np.float32(gain)
    for t in range(len(hidden)):
        first, row = divmod(start + t, len(kept))
        mask = kept[row][first:]
        for u in range(width):
            scaled = hidden[t, u] * (scale * np.float32(mask[u]))
            hidden[t, u] = zero if scaled <= zero else scaled
        hidden[t, width] = 1


@compiled
def pass_back(errors: Floats, hidden: Floats, width: int, gain: float) -> None:
    """`errors *= gain * (hidden > 0)`: a unit that ReLU or dropout silenced has no error."""
    zero, scale = np.float32(0), np.float32(gain)
    for t in range(len(hidden)):
        for u in range(width):
            scaled = errors[t, u] * scale
            errors[t, u] = scaled if hidden[t, u] > zero else zero


@compiled
def to_errors(logits: Floats, targets: Ints, n_trials: int) -> float:
    """`logits = (softmax(logits) - one_hot(targets)) / n_trials`.

    Returns the number of trials that were right, or NaN if an output is not a number.
    """
    n_right = 0.0
    for t in range(len(targets)):
        row, total = logits[t], np.float32(0)
        largest = row[0]
        for k in range(len(row)):
            largest = max(largest, row[k])
        n_right += row[targets[t]] == largest
        for k in range(len(row)):
            row[k] = np.exp(row[k] - largest)
            total += row[k]
        share = 1 / (total * n_trials)
        for k in range(len(row)):
            row[k] *= share
        row[targets[t]] -= 1 / n_trials
        n_right += 0 * total
    return n_right


@compiled
def adam_step(
    weights: Floats, gradient: Floats, mean: Floats, square: Floats, rate: float, step: int
) -> None:
    """One update by Adam with torch's defaults (Kingma and Ba 2015). Steps count from 1."""
    unbias = (1 - 0.999**step) ** 0.5
    size, floor = np.float32(rate * unbias / (1 - 0.9**step)), np.float32(1e-8 * unbias)
    for k in range(len(weights)):
        mean[k] += np.float32(0.1) * (gradient[k] - mean[k])
        square[k] = np.float32(0.999) * square[k] + np.float32(0.001) * gradient[k] * gradient[k]
        weights[k] -= size * mean[k] / (np.sqrt(square[k]) + floor)
