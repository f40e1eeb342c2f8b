"""Products that the default test needs beside those of cells: of pieces of the data, and of items.

Both are made from the observations, and a stored geometry keeps them under their `name`.
"""

import zlib
from collections.abc import Iterable
from functools import cached_property
from math import comb
from typing import TypeAlias
from urllib.parse import quote

import numpy as np
from scipy import sparse
from scipy.linalg import helmert

from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.core.design import Design
from neuroabstract.core.regions import group_columns
from neuroabstract.geometry.batches import gram
from neuroabstract.geometry.cells import Cells, partitions, pieces
from neuroabstract.geometry.contrasts import View
from neuroabstract.geometry.repeats import Apart, Summer

_MOST_ITEMS = 64


class PieceProducts:
    """The contrasts of a view in each independent piece of one subject's data, multiplied.

    Attributes
    ----------
    partition : (n_pieces,)
        The partition that each piece is part of.
    n_free
        The degrees of freedom of the noise.
    """

    def __init__(self, design: Design, view: View) -> None:
        self._design, self._view, self._cells = design, view, Cells.from_design(design)
        self._piece = pieces(design)
        self.partition = number_rows(np.column_stack([self._piece, partitions(design)]))[0][:, 1]
        self.n_free = len(design) - len(self._cells)
        self.name = _name("pieces", (design.factors[f] for f in view[:2] if f is not None))
        self._upper = np.triu_indices(len(self.partition))
        self.size = 2 * len(self._upper[0]) + 1

    def add_rows(self, values: Floats, rows: dict[str, Floats]) -> None:
        """What it multiplies, from centred (n_observations, n_features) values."""
        n_contexts = self._view.shape(self._cells.n_levels, len(self._cells))[1]
        each = self._contrasts @ values
        each = each.reshape(len(self.partition), -1, n_contexts, values.shape[1])
        turned = np.moveaxis(helmert(n_contexts, full=True) @ each, (0, 2), (2, 0))
        rows[f"main {self.name}"], rows[f"rest {self.name}"] = turned[0], turned[1:]
        rows[f"mean {self.name}"] = each.mean(axis=0).reshape(-1, values.shape[1])
        if "noise" not in rows:
            rows["means"] = self._cells.means(values)
            rows["noise"] = values - rows["means"][self._cells.of_row]

    def __call__(self, rows: dict[str, Floats]) -> Floats:
        """For a `Batch`: the upper triangles of two (n_pieces, n_pieces) matrices, and a number.

        The first has the products along the main effect, and the second those of all contrasts. The
        number is the mean squared cosine between the contrasts and the noise, which is one over the
        dimensions in which a pattern can lie by chance.
        """
        main, rest, mean = (rows[f"{part} {self.name}"] for part in ("main", "rest", "mean"))
        noise, (a, b) = rows["noise"], self._upper
        if "power" not in rows:  # All views share it.
            power = _squares(noise)
            rows["power"] = np.where(power > 1e-20 * _squares(rows["means"]), power, np.nan)
        size = _squares(mean) * rows["power"]
        cosine = _squares(noise.swapaxes(1, 2) @ mean) / np.where(size > 0, size, np.nan)
        along = gram(main)[:, a, b]
        return np.column_stack([along, along + gram(rest)[:, a, b] if rest.size else along, cosine])

    def unpacked(self, products: Floats) -> tuple[Floats, Floats, Floats]:
        """From (n, n_regions) to the two matrices and the number."""
        (a, b), n = self._upper, len(self.partition)
        matrices = np.empty((2, n, n, products.shape[1]))
        matrices[:, a, b] = matrices[:, b, a] = products[:-1].reshape(2, len(a), -1)
        return matrices[0], matrices[1], products[-1]

    @cached_property
    def _contrasts(self) -> sparse.csr_array:
        """(n_pieces × n_contrasts × n_contexts, n_observations)."""
        cells, found = self._cells, []
        for rows in group_columns(self._piece, len(self.partition)):
            held, cell, counts = np.unique(
                cells.of_row[rows], return_inverse=True, return_counts=True
            )
            means = sparse.csr_array(
                (1 / counts[cell], (cell, rows)), (len(held), len(self._piece))
            )
            if self._view.factor is None:  # All pieces need the same contrasts, of what they hold.
                weights = self._view.contrasts(cells.levels, cells.n_levels).toarray()[:, held]
                found.append(
                    sparse.csr_array(weights - weights.mean(axis=1, keepdims=True)) @ means
                )
            else:
                found.append(self._view.contrasts(cells.levels[held], cells.n_levels) @ means)
        return sparse.csr_array(sparse.vstack(found))


class ItemProducts:
    """The mean products between the items of one column, over pairs from different groups.

    Many items are gathered, by their names, into fewer of the same levels.

    Attributes
    ----------
    names : (n_items,)
    levels : (n_items, n_factors)
        The level of each, and -1 for a factor whose levels they are crossed with.
    """

    def __init__(self, design: Design, column: str) -> None:
        names, first, item = np.unique(
            design.shared.items[column], return_index=True, return_inverse=True
        )
        levels = design.codes[first]
        levels = np.where((levels[item] == design.codes).all(axis=0), levels, -1)
        kinds, kind = number_rows(levels)
        share = np.arange(len(names))
        if len(names) > (most := max(2, _MOST_ITEMS // len(kinds))) * len(kinds):
            share = np.array([zlib.crc32(name.encode()) % most for name in names])
        _, first, bundle = np.unique(
            kind * len(names) + share, return_index=True, return_inverse=True
        )
        self._item, self._groups = np.argsort(np.argsort(first))[bundle][item], design.shared.groups
        self.names, self.levels = names[np.sort(first)], levels[np.sort(first)]
        self.name = _name("items", [column])
        self.size = comb(len(self.names), 2)

    def add_rows(self, values: Floats, rows: dict[str, Floats]) -> None:
        """What it multiplies, from centred (n_observations, n_features) values."""
        rows[self.name] = self._sums[0].bundles @ values

    def __call__(self, rows: dict[str, Floats]) -> Floats:
        """For a `Batch`: above the diagonal, centred and of length 1. A pair that lacks is 0."""
        summer, n_pairs, (a, b) = self._sums
        products = summer.multiplied(rows[self.name].swapaxes(1, 2))[:, a, b]
        products, known = products / np.maximum(n_pairs, 1), n_pairs > 0
        products = known * (products - products.sum(axis=1, keepdims=True) / max(1, known.sum()))
        length = np.linalg.norm(products, axis=1, keepdims=True)
        return products / np.where(length > 0, length, 1)

    @cached_property
    def _sums(self) -> tuple[Summer, Floats, tuple[Ints, ...]]:
        summer = Summer(Apart.of(self._item, self._groups[:, None]))
        upper = np.triu_indices(len(self.names), 1)
        return summer, summer.n_pairs[upper], upper


Products: TypeAlias = PieceProducts | ItemProducts


def _squares(each: Floats) -> Floats:
    flat = each.reshape(len(each), 1, -1)
    return (flat @ flat.swapaxes(1, 2)).ravel()


def _name(kind: str, columns: Iterable[str]) -> str:
    return ",".join([kind, *(quote(column, safe="") for column in columns)])
