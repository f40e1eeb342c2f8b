"""How one subject's observations repeat their cells."""

from dataclasses import dataclass, replace

import numpy as np

from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.core.design import Design
from neuroabstract.geometry.block import whitener
from neuroabstract.geometry.cells import Cells, partitions
from neuroabstract.geometry.crossvalidated import Repeated


@dataclass(frozen=True, eq=False)
class Repeats:
    """How one subject's observations repeat their cells.

    Attributes
    ----------
    by_partition
        The `repeated` cells in each partition. Other observations are left out.
    cell, partition : (n_observations,)
    """

    repeated: Repeated
    by_partition: Cells
    cell: Ints
    partition: Ints

    @classmethod
    def from_design(cls, design: Design) -> "Repeats | None":
        """None if no cell comes in two partitions. Incomplete observations are left out."""
        if not len(rows := np.flatnonzero(design.complete)):
            return None
        cell, partition = np.full((2, len(design)), -1)
        cell[rows], partition[rows] = number_rows(design.codes[rows])[1], partitions(design[rows])
        pairs = number_rows(np.column_stack([cell, partition])[rows])[0]
        everywhere = np.bincount(pairs[:, 0]) == partition.max() + 1
        if not (partition.max() and everywhere.any()):
            return None
        design = replace(design.only(everywhere[cell]), runs=partition)
        repeated = Repeated(Cells.from_design(design), partition.max() * (everywhere.sum() - 1))
        return cls(repeated, Cells.from_design(design, by_run=True), cell, partition)

    @property
    def n_partitions(self) -> int:
        """How many partitions there are."""
        return len(self.by_partition) // len(self.repeated.cells)

    @property
    def noise_scale(self) -> float:
        """What turns the spread between partitions into the `noise` of `Grams`.

        That takes noise to be alike in all cells and independent between them. It errs on the
        large side where there are many partitions and little signal.
        """
        n = self.n_partitions
        return 4 / (n * (n - 1) * max(1, len(self.repeated.cells) - 1))

    def products(self, values: Floats, normalize: str | None) -> Floats:
        """Multiply some of a region's features. The results for other features add to these.

        Returns (n_cells, 1 + n_partitions, n_cells): the cross-validated Gram matrix, and then for
        each partition the mean patterns times its deviations from them.

        Each partition meets the others under noise estimated from those others alone. An estimate
        that had seen both sides of a product would tie their noise together.
        """
        n_cells, n = len(self.repeated.cells), self.n_partitions
        means = self.by_partition.means(values).reshape(n_cells, n, -1)
        deviations = means - means.mean(axis=0)
        mean = deviations.mean(axis=1)
        deviations -= mean[:, None]
        products = np.zeros((n_cells, 1 + n, n_cells))
        if not normalize:  # The sum below, with the terms that then cancel left out.
            flat = deviations.reshape(n_cells, -1)
            products[:, 0] = mean @ mean.T - flat @ flat.T / (n * (n - 1))
            products[:, 1:] = (mean @ deviations.transpose(1, 2, 0)).swapaxes(0, 1)
            return products
        for number in range(n):
            others = self.partition != number
            whiten = whitener(values[others], self.cell[others], normalize)
            common, deviation = whiten(mean), whiten(deviations[:, number])
            products[:, 0] += (common + deviation) @ (common - deviation / (n - 1)).T / n
            products[:, 1 + number] = common @ deviation.T
        return products

    def condensed(self, products: Floats) -> tuple[Floats, Floats]:
        """The `crossed` and the `noise` of `Grams`, from the products of a whole region."""
        gram, spread = products[:, 0], products[:, 1:].reshape(len(products), -1)
        return (gram + gram.T) / 2, self.noise_scale * spread @ spread.T
