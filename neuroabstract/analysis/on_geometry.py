"""The plan of a measure that is a function of each region's geometry.

Beside any measure, a classifier too, the cell means also give the signal and the group's geometry.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from math import comb

import numpy as np

from neuroabstract.analysis.contexts import lengths_of
from neuroabstract.analysis.measure import Measure, Plan, each_factor
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.sources import Loaded
from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores
from neuroabstract.core.axes import FACTOR, Axis
from neuroabstract.core.design import Design
from neuroabstract.core.errors import InputError, named
from neuroabstract.geometry.block import Cleaning
from neuroabstract.geometry.cells import GroupMean
from neuroabstract.geometry.grams import Grams, SubjectGrams, from_patterns
from neuroabstract.geometry.group import GroupGeometry
from neuroabstract.geometry.parallelism import has_pair
from neuroabstract.geometry.slopes import sloped
from neuroabstract.geometry.subject import grams_of, observations_of
from neuroabstract.inference.engine import Job, Scores
from neuroabstract.inference.ratio import halves
from neuroabstract.inference.shuffles import Draw

MOST_CELLS = 128
"""With more, the pairs of cells would cost more than a measure that does not need them."""


@dataclass(frozen=True)
class on_geometry:
    """Plans a measure for the levels `subject`, `group-mean` and `pseudo-population`.

    Attributes
    ----------
    function
        From a block of regions to their (n_targets, n_regions) values, or to `Scores`. Unless those
        have a quicker way, it is called again for each shuffle.
    targets
        From the design to what is scored at each site.
    crossed
        Whether it needs the cross-validated products.
    """

    function: Callable[[Grams], Floats | Scores]
    targets: Callable[[Design], Axis] = each_factor
    crossed: bool = False

    def __call__(self, measure: Measure, sample: Sample, options: Options) -> Plan:
        null, targets = measure.null(options), self.targets(sample.design)
        by_run, pools = null == "within-run", options.level == "group-mean"
        cells = sample.cells_by_run() if by_run else sample.cells
        tested, cleaning = [GroupMean(cells).cells] if pools else cells, options.cleaning
        if cleaning.normalize and pools:
            raise InputError("Noise is normalised in each subject. Use the subject level.")
        check_normalisable(sample, cleaning)
        if options.correction == "ito2022" and null != "free":
            raise InputError("The correction ito2022 goes with the null `free`. Try `max` instead.")
        seed = options.seed if options.correction == "ito2022" else None
        group = GroupGeometry(tested) if measure.shows_geometry and measure.beside else None
        crossed = measure.beside and (self.crossed or max(map(len, sample.cells)) <= MOST_CELLS)

        listeners: list[Callable[[int, Ints, Grams], None]] = []

        def geometries(subjects: Iterable[Loaded]) -> Iterator[tuple[int | None, SubjectGrams]]:
            """Each subject's, under their number. Then, under None, that of any group mean."""
            mean = GroupMean(cells)
            for number, held, _ in subjects:
                design = sample.designs[number]
                if pools:
                    block = observations_of(held, named("level", "group-mean"))
                    mean.add(number, sloped(block.data, design, by_group=False))
                yield number, grams_of(held, design, cleaning, by_run=by_run, crossed=crossed)
            if pools:
                block = replace(block, data=mean.data)
                yield None, from_patterns(block, mean.cells, None, cleaning)

        def jobs(subjects: Iterable[Loaded]) -> Iterator[Job]:
            for subject, grams in geometries(subjects):
                with _watched(grams, group if subject is None or not pools else None) as read:
                    if subject is not None and listeners:
                        read = partial(_told, read, subject, listeners)
                    score = partial(self._scores, read, targets, seed)
                    yield Job(score, len(grams), grams.width, subject)

        return Plan(
            targets=targets,
            jobs=jobs,
            null=null,
            movable=lambda target, null: [some.keys for some in tested],
            moves_cells=True,
            group=group,
            grams=lambda subjects: (g for s, g in geometries(subjects) if s is None or not pools),
            listeners=listeners if crossed else [],
        )

    def _scores(
        self, read: Callable[[Ints], Grams], targets: Axis, seed: int | None, regions: Ints
    ) -> Scores:
        """With a `seed`, each region's cells are relabelled before any shuffles that are drawn."""
        grams = read(regions)
        scores = self._evaluated(grams)
        scores.values[:, grams.coverage.too_sparse(grams.n_features)] = np.nan

        @cache  # It serves the draws of all targets.
        def scrambled(seed: int) -> tuple[Grams, Scores]:
            start = _scrambled(grams, [[seed, region] for region in regions.tolist()])
            return start, self._evaluated(start)

        def shuffled(draw: Draw, scored: Bools) -> Floats:
            start, at_start = grams, scores
            if seed is not None and not draw.shuffles.exact:
                start, at_start = scrambled(seed)
            if at_start.shuffled:
                return at_start.shuffled(draw, scored)
            each = (self._evaluated(start.relabelled(source)) for source in draw.sources)
            return np.nan_to_num([found.values[draw.target] for found in each])

        details = scores.details | grams.coverage.details(grams.n_features)
        return with_signal(replace(scores, details=details, shuffled=shuffled), grams, targets)

    def _evaluated(self, grams: Grams) -> Scores:
        with np.errstate(divide="ignore", invalid="ignore"):
            found = self.function(grams)
        return found if isinstance(found, Scores) else Scores(np.atleast_2d(found))


def _told(
    read: Callable[[Ints], Grams],
    subject: int,
    listeners: Iterable[Callable[[int, Ints, Grams], None]],
    regions: Ints,
) -> Grams:
    grams = read(regions)
    for listen in listeners:
        listen(subject, regions, grams)
    return grams


def check_normalisable(sample: Sample, cleaning: Cleaning) -> None:
    """Refuse to normalise by noise that cannot be estimated."""
    if cleaning.normalize and any(cells.weights.max() < 2 for cells in sample.cells):
        fix = f"Leave out {named('normalize')}"
        raise InputError(f"Noise is estimated from repeats, and there are none. {fix}.")


def with_signal(scores: Scores, grams: Grams, targets: Axis) -> Scores:
    """Add the signal and, for factors in contexts, what else the cross-validated PS is made of."""
    if grams.moments is None or grams.repeated is None:
        return scores
    top, bottom = halves(grams.moments)
    columns = {"signal": bottom}
    if list(targets.keys) != [FACTOR]:
        columns = {"signal": np.tile(mean_of_scores(bottom), (len(targets), 1))}
    elif any(map(has_pair, grams.repeated.cells.grids)):
        columns["parallel_signal"] = top
        if not any(key.startswith("signal/") for key in scores.details):
            scores = replace(scores, details=scores.details | lengths_of(grams))
    return replace(scores, columns=scores.columns | columns)


@contextmanager
def _watched(grams: SubjectGrams, group: GroupGeometry | None) -> Iterator[Callable[[Ints], Grams]]:
    """Give what reads blocks of a subject's geometry. At the end their distances join the group."""
    if group is None or not group.has_room_for(len(grams)):
        yield grams.__getitem__
        return
    distances = np.empty((comb(len(grams.cells.levels), 2), len(grams)))
    unseen = np.ones(len(grams), bool)

    def read(regions: Ints) -> Grams:
        block, span = grams[regions], slice(regions[0], regions[-1] + 1)
        distances[:, span], unseen[span] = block.distances, False
        return block

    yield read
    if unseen.any():  # They were scored by an earlier run.
        distances[:, unseen] = distances_in(grams, np.flatnonzero(unseen))
    group.add(grams.cells, distances)


def distances_in(grams: SubjectGrams, regions: Ints) -> Floats:
    """(n_pairs, n_regions): `Grams.distances` in any number of regions."""
    return np.hstack(grams.in_blocks(lambda block: grams[block].distances, regions, 1))


def _scrambled(grams: Grams, seeds: list[list[int]]) -> Grams:
    """So that regions no longer share their shuffles."""
    orders = (np.random.default_rng(seed).permutation(len(grams.cells)) for seed in seeds)
    moved = [gram[np.ix_(order, order)] for gram, order in zip(grams.of_means, orders, strict=True)]
    return replace(grams, of_means=np.array(moved), repeated=None)
