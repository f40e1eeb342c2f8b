"""Tests whose statistic is a weighted sum of summaries. A draw replaces the weights.

So one draw serves every site, and a thousand of them are one matrix product.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from math import factorial, prod
from typing import NamedTuple

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints, number_rows
from neuroabstract.core.scratch import Waiting
from neuroabstract.inference.correction import Correction, against_null, p_values

_PIECE, _KEPT, _LEAST_DRAWS = 1 << 18, 1 << 21, 16


class Weights(NamedTuple):
    """The (n,) weights as observed, and what draws (n_draws, n) others.

    No test with them alone can give a p below `floor`. Weights of one `stream` get the same random
    numbers, and all others are drawn independently.
    """

    observed: Floats
    draw: Callable[[np.random.Generator, int], Floats]
    floor: float = 0
    stream: int | None = None


@dataclass(frozen=True, eq=False)
class DrawnTest:
    """The sum of some terms, each of weights times (n, n_sites) summaries in which NaN is none."""

    terms: Sequence[tuple[Weights, Waiting]]
    n_draws: int
    seed: Sequence[int]

    @property
    def floor(self) -> float:
        """The lowest p that the design and the number of draws allow."""
        streams = {
            (w.stream, w.stream is None and n): w.floor for n, (w, _) in enumerate(self.terms)
        }
        return max(prod(streams.values()), 1 / (1 + self.n_draws))

    @property
    def observed(self) -> Floats:
        """(n_sites,), and NaN where no term has a summary."""
        each, lacking = self._read
        total = sum(w.observed @ x for (w, _), x in zip(self.terms, each, strict=True))
        return np.where(lacking, np.nan, total)

    @cached_property
    def _read(self) -> tuple[list[Floats], Bools]:
        """The summaries with 0 for NaN, and the sites that have none."""
        each, lacking = [], []
        for x in (np.asarray(x) for _, x in self.terms):
            lacking.append((gaps := np.isnan(x)).all(axis=0))
            each.append(np.where(gaps, 0, x) if gaps.any() else x)
        return each, np.all(lacking, axis=0)

    def null(self, step: int = 0) -> Iterator[Floats]:
        """The same pieces of shape (n, n_sites) at each call."""
        streams = [
            (0, n) if w.stream is None else (1, w.stream) for n, (w, _) in enumerate(self.terms)
        ]
        rngs = [np.random.default_rng([*self.seed, *stream]) for stream in streams]
        step = step or _step([self])
        for start in range(0, self.n_draws, step):
            n, parts = (
                min(step, self.n_draws - start),
                zip(self.terms, rngs, self._read[0], strict=True),
            )
            yield reduce(np.add, (w.draw(rng, n) @ x for (w, _), rng, x in parts))

    def at(self, sites: Ints) -> "DrawnTest":
        """The same test of fewer sites."""
        return replace(self, terms=[(w, np.asarray(x)[:, sites]) for w, x in self.terms])


def carried_out(
    tests: Sequence[DrawnTest], *, step_down: bool, correct: Correction | None
) -> list[dict[str, Floats]]:
    """Each one's `p`, `p_fwe` and any `cluster`, with the sites of all as one family."""
    tests = [replace(test) for test in tests]  # What these read leaves memory with them.

    def drawn() -> Iterator[Floats]:
        each = zip(*(test.null(_step(tests)) for test in tests), strict=True)
        return (np.hstack(pieces) if pieces[1:] else pieces[0] for pieces in each)

    observed = np.concatenate([test.observed for test in tests])
    null = list(drawn()).__iter__ if len(observed) * tests[0].n_draws <= _KEPT else drawn
    if correct:
        p, centre, scale = against_null(observed, null())
        z = ((piece - centre) * scale for piece in null())
        found = {"p": p} | correct((observed - centre) * scale, z, False)
    else:
        found = dict(
            zip(("p", "p_fwe"), p_values(observed, null, step_down=step_down), strict=True)
        )
    parts = {key: x.reshape(len(tests), -1) for key, x in found.items()}
    return [
        {key: x[n] if key == "cluster" else x[n].clip(test.floor) for key, x in parts.items()}
        for n, test in enumerate(tests)
    ]


def _step(tests: Sequence[DrawnTest]) -> int:
    return max(_LEAST_DRAWS, _PIECE // sum(max(max(x.shape) for _, x in t.terms) for t in tests))


def sign_flips(n: int) -> Weights:
    """For one summary of each of `n` independent units, which is as likely negative as positive."""
    return Weights(np.ones(n), lambda rng, size: _signs(rng, size, n), 0.5 ** min(n, 99))


def between_pieces(partition: Ints, *, flip: bool) -> Weights:
    """For the upper triangle of independent pieces' products: their mean across partitions.

    The pieces' signs are flipped. Few pieces have too few signs, and are rotated into each other,
    which is exact for Gaussian noise (Langsrud 2005) and conservative where they differ in size.
    """
    n, apart = len(partition), partition[:, None] != partition
    a, b = np.triu_indices(n)
    observed = 2 * apart[a, b] / apart.sum()

    def draw(rng: np.random.Generator, size: int) -> Floats:
        if flip:
            signs = _signs(rng, size, n)
            return signs[:, a] * signs[:, b] * observed
        axis = rng.standard_normal((size, n))
        outer = axis[:, a] * axis[:, b] / (axis**2).sum(axis=1, keepdims=True)
        return (n * outer - (a == b)) * (2 - (a == b)) / (n * (n - 1))

    return Weights(observed, draw, 0.5 ** (n - 1) * flip)


def rotations(overlap: Floats, main: Floats) -> Weights:
    """For the upper triangle of the products of some contrasts: the power along the main effect.

    A draw takes the power along a random subspace of the same size (Langsrud 2005).

    Parameters
    ----------
    overlap : (n, n)
        The products that the contrasts would have if all cells were unrelated.
    main : (n, n_contrasts)
        The sums of them that are the main effect.
    """
    sizes, axes = np.linalg.eigh(overlap)
    root, axes = np.sqrt(sizes[sizes > 1e-9]), axes[:, sizes > 1e-9]
    space, strengths, _ = np.linalg.svd((axes * root).T @ main, full_matrices=False)
    space, (a, b) = space[:, strengths > 1e-9], np.triu_indices(len(overlap))

    def along(spaces: Floats) -> Floats:
        spaces = axes / root @ spaces
        return (spaces @ spaces.swapaxes(1, 2))[:, a, b] * (2 - (a == b))

    def draw(rng: np.random.Generator, size: int) -> Floats:
        return along(np.linalg.qr(rng.standard_normal((size, *space.shape)))[0])

    return Weights(along(space[None])[0], draw)


def rotations_within(spaces: Sequence[Floats], direction: Floats, rows: Floats) -> Weights:
    """For the upper triangle of the products of some `rows`: the power along a direction.

    A draw turns each of the orthogonal spaces in itself, and so turns all directions alike.
    """
    a, b = np.triu_indices(len(rows))

    def along(directions: Floats) -> Floats:
        weights = directions @ rows.T
        return weights[:, a] * weights[:, b] * (2 - (a == b))

    def draw(rng: np.random.Generator, size: int) -> Floats:
        turned = np.zeros((size, len(direction)))
        for space in spaces:
            q, r = np.linalg.qr(rng.standard_normal((size, len(space), len(space))))
            turned += (q * np.sign(r.diagonal(0, 1, 2))[:, None]) @ (space @ direction) @ space
        return along(turned)

    return Weights(along(direction[None])[0], draw)


def dealt(level: Ints, stratum: Ints, places: Ints, n_all: int) -> Weights:
    """For the products between items, above the diagonal: their sum over pairs of the same level.

    A draw deals the items of each stratum to the levels anew. It puts all `n_all` items in a random
    order, and these are at `places` among them. So subjects with the same items are dealt alike.
    """
    (a, b), home = np.triu_indices(len(level), 1), np.argsort(stratum, kind="stable")

    def draw(rng: np.random.Generator, size: int) -> Floats:
        order = np.argsort(stratum + rng.random((size, n_all))[:, places], axis=1)
        moved = np.empty_like(order)
        np.put_along_axis(moved, order, level[home][None], axis=1)
        return (moved[:, a] == moved[:, b]) * 1.0

    counts = np.zeros((level.max() + 1, stratum.max() + 1), int)
    np.add.at(counts, (level, stratum), 1)
    alike = np.bincount(number_rows(counts[counts.any(axis=1)])[1])
    n_same, n_orders = (
        prod(map(factorial, x)) for x in ([*counts.flat, *alike], counts.sum(axis=0))
    )
    return Weights((level[a] == level[b]) * 1.0, draw, n_same / n_orders, stream=0)


def _signs(rng: np.random.Generator, *shape: int) -> Floats:
    return np.where(rng.random(shape) < 0.5, -1.0, 1.0)
