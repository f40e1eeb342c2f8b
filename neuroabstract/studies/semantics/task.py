"""The task: given an item and a context, name the item's common features and that context's own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.errors import InputError, check_count, errors_in, listed
from neuroabstract.core.limits import MAX_ITEMS, MAX_TARGETS
from neuroabstract.core.options.inputs import path_of
from neuroabstract.io.tables import UNNAMED, labels, loose, numbers, read_table

_HALVES, _PAIRS, _LEAVES = (np.eye(n).repeat(8 // n, axis=1) for n in (2, 4, 8))
BLOCKS = {
    "tree": [_HALVES, _PAIRS, _LEAVES],
    "ring": [np.roll((0, 0.33, 0.66, 1, 1, 0.66, 0.33, 0), -shift) for shift in range(14)],
    "cross": [_HALVES, _PAIRS[:, [0, 2, 1, 3, 4, 6, 5, 7]], _LEAVES],
}
"""The features of eight items, after one that they all have."""

_SUMMARIES = "total", "totals", "grand_total", "sum", "mean", "average"


class Task:
    """Sample c × n_items + i is item i in context c.

    Attributes
    ----------
    common : (n_features, n_items)
        What holds in every context. `levels` has it in orthogonal parts, one per distinct singular
        value and strongest first: for the tree its mean, halves, pairs and leaves.
    inputs : (n_items + n_contexts, n_samples)
        The item's one-hot code on top of the context's.
    targets : (n_outputs, n_samples)
        The common features, and then each context's.
    context, owner
        The context of each sample, and of each output or -1 for a common one.
    samples
        The labels of contexts and items in tables.
    """

    def __init__(self, items: Sequence[str], common: Floats, *blocks: Floats) -> None:
        self.items, self.common, self.n_contexts = items, common, (n := len(blocks))
        self.samples = {"context": range(1, n + 1), "item": items}
        self.context = np.arange(n).repeat(len(items))
        self.owner = np.arange(-1, n).repeat(list(map(len, (common, *blocks))))
        self.inputs = np.vstack([np.tile(np.eye(len(items)), n), np.eye(n)[:, self.context]])
        self.targets = np.vstack([np.tile(common, n), block_diag(*blocks)])
        left, values, right = np.linalg.svd(common, full_matrices=False)
        rounded = (values / values[0]).round(6)
        groups = [rounded == value for value in np.unique(rounded[rounded > 0])[::-1]]
        self.levels = [left[:, group] * values[group] @ right[group] for group in groups]

    def on(self, gate: str) -> Bools:
        """For each sample. A gate has a digit per context: `011` is off in the first only."""
        return np.array(list(gate))[self.context] == "1"


def build_task(common: Any, blocks: Sequence[Any]) -> Task:
    """Each block is one of `BLOCKS`, a table file, a DataFrame or an array, features by items.

    Blocks with names for their items are matched by those, and the others by position.
    """
    given = [common, *blocks]
    origins = [path_of(block) or f"block {number}" for number, block in enumerate(given)]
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
        if not table.shape[1] == len(items) == len(set(own)) or set(own) != set(keys):
            raise InputError(
                f"{origins[number]} has {table.shape[1]} items, and they are not the {len(items)} "
                f"of {origins[first]} ({listed(items, 4)}). Give every block, the common one too, "
                "the same columns, each with a name of its own."
            )
        matrices.append(table.set_axis(own, axis=1)[keys].to_numpy(dtype=float))
    check_count("The number of features", sum(map(len, matrices)), 1, MAX_TARGETS)
    if not any(np.ptp(matrix, axis=1).any() for matrix in matrices[1:]):
        raise InputError(
            f"No feature of {listed(dict.fromkeys(origins[1:]))} differs between items, so there "
            "is nothing for a context to gate. Give blocks that tell items apart."
        )
    return Task(items, *matrices)


def _table(block: Any) -> pd.DataFrame:
    if isinstance(block, str) and block.casefold() in BLOCKS:
        return pd.DataFrame(np.vstack([np.ones(8), *BLOCKS[block.casefold()]]))
    if not path_of(block):
        return pd.DataFrame(block).drop(columns="feature", errors="ignore")
    if not Path(block).exists():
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
    return values
