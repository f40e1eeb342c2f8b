"""The task: given an item and a context, name the item's common features and that context's own."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.errors import InputError, check_count, errors_in, listed
from neuroabstract.core.limits import MAX_ITEMS, MAX_TARGETS
from neuroabstract.io.tables import UNNAMED, labels, loose, numbers, read_table

BLOCKS = ("tree", "ring", "cross")

_SUMMARIES = "total", "totals", "grand_total", "sum", "mean", "average"
_N_ITEMS = 8
_RING = (0, 0.33, 0.66, 1, 1, 0.66, 0.33, 0)


@dataclass(frozen=True, eq=False)
class Task:
    """Sample c × n_items + i is item i in context c.

    Attributes
    ----------
    common, blocks : (n_features, n_items)
        What holds in every context, and what holds in each one alone.
    """

    items: tuple[str, ...]
    common: Floats
    blocks: tuple[Floats, ...]

    @property
    def n_contexts(self) -> int:
        return len(self.blocks)

    @cached_property
    def context(self) -> Ints:
        """The context of each sample."""
        return np.arange(self.n_contexts).repeat(len(self.items))

    @cached_property
    def inputs(self) -> Floats:
        """The item's one-hot code on top of the context's, with a column per sample."""
        items = np.tile(np.eye(len(self.items)), self.n_contexts)
        return np.vstack([items, np.eye(self.n_contexts)[:, self.context]])

    @cached_property
    def targets(self) -> Floats:
        """The common features, and then each context's, with a column per sample."""
        return np.vstack([np.tile(self.common, self.n_contexts), block_diag(*self.blocks)])

    @cached_property
    def owner(self) -> Ints:
        """The context of each row of `targets`, and -1 for a common one."""
        return np.arange(-1, self.n_contexts).repeat(list(map(len, (self.common, *self.blocks))))

    def on(self, gate: str) -> Bools:
        """Whether a gate is on, for each sample."""
        return np.array(list(gate))[self.context] == "1"

    def samples(self) -> pd.DataFrame:
        """The `item` and `context` of each sample. Contexts count from 1."""
        return pd.DataFrame({"item": self.items * self.n_contexts, "context": self.context + 1})


def build_task(common: Any, blocks: Sequence[Any]) -> Task:
    """Each block is one of `BLOCKS`, a table file, a DataFrame or an array, features by items.

    Blocks with names for their items are matched by those, and the others by position.
    """
    given = [common, *blocks]
    origins = [g if isinstance(g, str | os.PathLike) else f"block {n}" for n, g in enumerate(given)]
    tables = []
    for block, origin in zip(given, origins, strict=True):
        with errors_in(origin):
            tables.append(_checked(_table(block)))
    named = [n for n, table in enumerate(tables) if not isinstance(table.columns, pd.RangeIndex)]
    first = min(named, default=0)
    items = list(map(str, tables[first] if named else range(1, tables[first].shape[1] + 1)))
    keys, matrices = list(map(loose, items)), []
    for number, table in enumerate(tables):
        own = list(map(loose, table)) if number in named else keys
        if table.shape[1] != len(items) or set(own) != set(keys):
            raise InputError(
                f"{origins[number]} has {table.shape[1]} items, and they are not the {len(items)} "
                f"of {origins[first]} ({listed(items, 4)}). Give every block, the common one too, "
                "the same columns."
            )
        matrices.append(table.set_axis(own, axis=1)[keys].to_numpy(dtype=float))
    check_count("The number of features", sum(map(len, matrices)), 1, MAX_TARGETS)
    if not any(np.ptp(matrix, axis=1).any() for matrix in matrices[1:]):
        raise InputError(
            f"No feature of {listed(dict.fromkeys(origins[1:]))} differs between items, so there "
            "is nothing for a context to gate. Give blocks that tell items apart."
        )
    return Task(tuple(items), matrices[0], tuple(matrices[1:]))


def _table(block: Any) -> pd.DataFrame:
    if isinstance(block, str) and block.casefold() in BLOCKS:
        return pd.DataFrame(_builtin(block.casefold()))
    if not isinstance(block, str | os.PathLike):
        return pd.DataFrame(block).drop(columns="feature", errors="ignore")
    if not os.path.lexists(block):
        raise InputError(f"{block} is neither a file nor a built-in block ({listed(BLOCKS)}).")
    text = read_table(Path(block), ["feature"])
    if "feature" not in text.columns and not text.columns[0].startswith(UNNAMED):
        raise InputError(
            f"{block} has no column 'feature'. Give a row per feature, with its name in that "
            "column and then a column per item."
        )
    for name in (*text.columns, *text.get("feature", text.iloc[:, 0])):
        if loose(name) in _SUMMARIES:
            raise InputError(f"'{name}' looks like a spreadsheet's summary. Remove or rename it.")
    text = text.drop(columns=[c for c in text.columns if c == "feature" or c.startswith(UNNAMED)])
    return pd.DataFrame(numbers(text, Path(block)), columns=labels(text.columns.to_series()))


def _checked(table: pd.DataFrame) -> pd.DataFrame:
    check_count("The number of items", table.shape[1], 3, MAX_ITEMS)
    values = table.apply(pd.to_numeric, errors="coerce").astype(float)
    if len(gaps := np.argwhere(~np.isfinite(values.to_numpy()))):
        row, column = gaps[0]
        raise InputError(
            f"Feature {row + 1} has no number for item '{table.columns[column]}'. "
            "Write 0 where an item lacks a feature."
        )
    if not values.to_numpy().any():
        raise InputError("No item has any feature. Give at least one value other than 0.")
    if not table.columns.map(loose).is_unique:
        raise InputError("Two items have the same name. Rename one.")
    return values


def _builtin(name: str) -> Floats:
    everyone = np.ones((1, _N_ITEMS))
    if name == "ring":
        return np.vstack([everyone, *(np.roll(_RING, -shift) for shift in range(14))])
    pairs = np.eye(4).repeat(2, axis=1)
    if name == "cross":
        pairs = pairs[:, [0, 2, 1, 3, 4, 6, 5, 7]]
    return np.vstack([everyone, np.eye(2).repeat(4, axis=1), pairs, np.eye(_N_ITEMS)])
