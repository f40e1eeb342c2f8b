"""The mean inner products between cells, over the pairs of observations that share no noise.

Two observations are *apart* if they differ in group and in item. The sum over such pairs is that
over all pairs, less that over pairs of one group or of one item, plus that over pairs of both. Each
of those terms needs only sums of observations, so no two single ones have to be multiplied.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import helmert

from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.core.design import Design
from neuroabstract.geometry.block import whitener
from neuroabstract.geometry.cells import Cells, partitions
from neuroabstract.geometry.crossvalidated import Repeated

_MOST_MULTIPLIED = 512


class Apart(NamedTuple):
    """The terms of the sum. A *bundle* is the observations of one cell in one *set*, such as a run.

    Attributes
    ----------
    of_row : (n_terms, n_observations)
        The bundle of each observation, or -1 for one that is left out.
    cell : (n_bundles,)
    bounds, signs
        Set number k has the bundles from `bounds[k]` up to `bounds[k + 1]`, and counts so.
    """

    of_row: Ints
    cell: Ints
    bounds: Ints
    signs: Floats

    @classmethod
    def of(cls, cell: Ints, labels: Ints) -> "Apart":
        """From each observation's cell, or -1, and the (n_observations, n) `Sharing.labels`."""
        used, columns = cell >= 0, range(labels.shape[1])
        terms = list(chain(*(combinations(columns, size) for size in range(len(columns) + 1))))
        alike = np.concatenate([number_rows(labels[used][:, term])[1] for term in terms])
        term = np.arange(len(terms)).repeat(used.sum())
        keys, bundle = number_rows(np.column_stack([term, alike, np.tile(cell[used], len(terms))]))
        of_row = np.full((len(terms), len(cell)), -1)
        of_row[:, used] = bundle.reshape(len(terms), -1)
        starts = np.unique(number_rows(keys[:, :2])[1], return_index=True)[1]
        signs = (-1.0) ** np.array(list(map(len, terms)))[keys[starts, 0]]
        return cls(of_row, keys[:, 2].copy(), np.r_[starts, len(keys)], signs)


class Summer:
    """Sums the products of the pairs that are apart.

    Attributes
    ----------
    bundles : (n_bundles, n_observations)
        What sums the observations of each.
    """

    def __init__(self, apart: Apart) -> None:
        term, row = np.nonzero(apart.of_row >= 0)
        entries = np.ones(len(row)), (apart.of_row[term, row], row)
        self.bundles = sparse.csr_array(entries, (len(apart.cell), apart.of_row.shape[1]))
        self._n_cells, self._batches, sizes = apart.cell.max() + 1, [], np.diff(apart.bounds)
        for size in np.unique(sizes):
            sets = apart.bounds[:-1][sizes == size, None] + np.arange(size)
            entry = apart.cell[sets][:, :, None] * self._n_cells + apart.cell[sets][:, None]
            signs = apart.signs[sizes == size].repeat(size**2), (entry.ravel(), range(entry.size))
            self._batches.append((sets, sparse.csc_array(signs, (self._n_cells**2, entry.size))))

    def __call__(self, values: Floats) -> Floats:
        """From (n_observations, n_features) to (n_cells, n_cells)."""
        return self.multiplied((self.bundles @ values)[None])[0]

    def multiplied(self, sums: Floats) -> Floats:
        """From (n_regions, n_bundles, n_features) to (n_regions, n_cells, n_cells)."""
        total = np.zeros((len(sums), self._n_cells**2))
        for sets, adder in self._batches:
            each = sums.take(sets, axis=1)
            total += (adder @ (each @ each.swapaxes(2, 3)).reshape(len(sums), -1).T).T
        return total.reshape(len(sums), self._n_cells, -1)

    @property
    def n_pairs(self) -> Floats:
        """(n_cells, n_cells): how many pairs are apart."""
        return self(np.ones((self.bundles.shape[1], 1)))


@dataclass(frozen=True, eq=False)
class Repeats:
    """How one subject's observations repeat their cells.

    Attributes
    ----------
    apart, n_pairs
        Of the `repeated` cells. Other observations are left out.
    labels : (n_observations, n)
        What must differ between two observations: the group, and any items.
    partition : (n_observations,)
    """

    repeated: Repeated
    apart: Apart
    n_pairs: Floats
    labels: Ints
    partition: Ints

    @classmethod
    def from_design(cls, design: Design) -> "Repeats | None":
        """None if no cell has two observations that are apart. Incomplete ones are left out."""
        labels = design.shared.labels
        while len(rows := np.flatnonzero(design.complete)):
            cells = Cells.from_design(design)
            if len(cells) == len(rows):
                break
            apart = Apart.of(cells.of_row, labels)
            lacking = (n_pairs := Summer(apart).n_pairs) == 0
            if not lacking.any():
                partition = np.full(len(design), -1)
                partition[rows] = partitions(design[rows])
                repeated = Repeated(cells, partition.max() * (len(cells) - 1))
                return cls(repeated, apart, n_pairs, labels, partition)
            dropped = lacking.diagonal() if lacking.trace() else np.triu(lacking).any(axis=0)
            design = design.only(~dropped[cells.of_row])
        return None

    @cached_property
    def n_partitions(self) -> int:
        """How many partitions there are."""
        return int(self.partition.max()) + 1

    @cached_property
    def by_partition(self) -> tuple[Ints, Floats]:
        """Each observation's cell and partition as one number, or -1. And the count of each."""
        cell, n = self.repeated.cells.of_row, self.n_partitions
        of_row = np.where(cell < 0, -1, cell * n + self.partition)
        counts = np.bincount(of_row[cell >= 0], minlength=len(self.repeated.cells) * n)
        return of_row, counts.reshape(-1, n).astype(float)

    @cached_property
    def is_even(self) -> bool:
        """Whether the products are just those between partitions, which are all alike."""
        counts = self.by_partition[1]
        between = np.outer(*[counts.sum(axis=1)] * 2) - counts @ counts.T
        return bool((counts == counts[:, :1]).all()) and np.array_equal(between, self.n_pairs)

    @property
    def noise_scale(self) -> float:
        """What turns the spread between partitions into the `noise` of `Grams`.

        That takes noise to be alike in all cells and independent between them. It errs on the
        large side where there are many partitions and little signal.
        """
        n = self.n_partitions
        return 4 / (n * (n - 1) * max(1, len(self.repeated.cells) - 1))

    def centred(self, values: Floats) -> Floats:
        """About the mean of the observations that are used."""
        values = values - values[0]
        return values - self.shares @ values

    @cached_property
    def shares(self) -> Floats:
        """(n_observations,): the weights of that mean."""
        return (used := self.repeated.cells.of_row >= 0) / used.sum()

    @property
    def are_few(self) -> bool:
        """Whether it is quickest to multiply the single observations."""
        most = min(3 * len(self.repeated.cells), _MOST_MULTIPLIED)
        return len(self.labels) <= most and not self.is_even

    def among(self, inner: Floats) -> tuple[Floats, Floats]:
        """`crossed` and `noise`, from the (n_regions, n, n) products of centred observations."""
        apart, members, means, contrasts = self._maps
        spread = means @ inner @ contrasts.T
        crossed = members @ (inner * apart) @ members.T / self.n_pairs
        return crossed, self.noise_scale * spread @ spread.swapaxes(1, 2).copy()

    @cached_property
    def _maps(self) -> tuple[Floats, Floats, Floats, Floats]:
        cells, n = self.repeated.cells, len(self.labels)
        means, deviations = self.by_partitions(np.eye(n))
        contrasts = (helmert(self.n_partitions) @ deviations).reshape(-1, n)
        apart = (self.labels[:, None] != self.labels).all(axis=2) * 1.0
        return apart, (cells.of_row == np.arange(len(cells))[:, None]) * 1.0, means, contrasts

    def by_partitions(self, values: Floats) -> tuple[Floats, Floats]:
        """The cells' means, and what each partition would move them by if all were like that one.

        They are (n_cells, n_features) and (n_cells, n_partitions, n_features), about the mean cell.
        """
        counts, n = self.by_partition[1], self.n_partitions
        sums, sizes = (self._adder @ values).reshape(len(counts), n, -1), counts.sum(axis=1)
        mean = sums.sum(axis=1) / sizes[:, None]
        sums -= counts[..., None] * mean[:, None]
        sums *= (n / sizes)[:, None, None]
        sums -= sums.mean(axis=0)
        return mean - mean.mean(axis=0), sums

    def products(self, values: Floats, normalize: str | None) -> Floats:
        """Multiply some of a region's features. The results for other features add to these.

        Returns (n_cells, 1 + n_partitions, n_cells): the cross-validated Gram matrix, and then for
        each partition the mean patterns times its deviations from them.

        Each partition meets the others under noise estimated from those others alone. An estimate
        that had seen both sides of a product would tie their noise together.
        """
        cell, (counts, n) = self.repeated.cells.of_row, (self.by_partition[1], self.n_partitions)
        values = self.centred(values)
        mean, deviations = self.by_partitions(values)
        products = np.zeros((len(counts), 1 + n, len(counts)))
        if not normalize:
            products[:, 0] = self.summer(values) / self.n_pairs
            products[:, 1:] = (mean @ deviations.transpose(1, 2, 0)).swapaxes(0, 1)
            return products
        members, n_pairs = np.eye(len(counts))[cell], np.zeros_like(self.n_pairs)
        for number in range(n):
            own, others = self.partition == number, (self.partition != number) & (cell >= 0)
            whiten = whitener(values[others], cell[others], normalize)
            apart = (self.labels[own, None] != self.labels[others]).all(axis=2)
            inner = whiten(values[own]) @ whiten(values[others]).T
            products[:, 0] += members[own].T @ (inner * apart) @ members[others]
            n_pairs += members[own].T @ apart @ members[others]
            products[:, 1 + number] = whiten(mean) @ whiten(deviations[:, number]).T
        products[:, 0] /= np.maximum(n_pairs, 1)
        return products

    def condensed(self, products: Floats) -> tuple[Floats, Floats]:
        """The `crossed` and the `noise` of `Grams`, from the products of a whole region."""
        gram, spread = products[:, 0], products[:, 1:].reshape(len(products), -1)
        return (gram + gram.T) / 2, self.noise_scale * spread @ spread.T

    @cached_property
    def summer(self) -> Summer:
        """Of the pairs that are `apart`."""
        return Summer(self.apart)

    @cached_property
    def _adder(self) -> sparse.csr_array:
        of_row, counts = self.by_partition
        rows = np.flatnonzero(of_row >= 0)
        return sparse.csr_array((rows * 0 + 1.0, (of_row[rows], rows)), (counts.size, len(of_row)))
