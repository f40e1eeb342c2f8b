"""The plan of a measure that is a function of each region's geometry."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from neuroabstract.analysis import design_remarks
from neuroabstract.analysis.beside import MOST_CELLS, watched, with_signal
from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.plan import Plan, each_factor
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.axes import Axis
from neuroabstract.core.design import Design
from neuroabstract.core.errors import InputError, named
from neuroabstract.geometry.cells import GroupMean
from neuroabstract.geometry.features import Cleaning
from neuroabstract.geometry.grams import Grams, SubjectGrams, from_patterns
from neuroabstract.geometry.group import GroupGeometry
from neuroabstract.geometry.subject import Held, grams_of, observations_of
from neuroabstract.inference.engine import Job, Scores
from neuroabstract.inference.shuffles import Draw


@dataclass(frozen=True)
class on_geometry:
    """Plans a measure for the levels `subject`, `group-mean` and `pseudo-population`.

    Attributes
    ----------
    function
        From a block of regions to their (n_targets, n_regions) values, or to `Scores`. Unless those
        have a quicker way, it is called again for each shuffle.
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
        tested = [GroupMean(cells).cells] if pools else cells
        check_normalisable(sample, options.cleaning, pools=pools)
        if options.correction == "ito2022" and null != "free":
            raise InputError("The correction ito2022 goes with the null `free`. Try `max` instead.")
        seed = options.seed if options.correction == "ito2022" else None
        group = GroupGeometry(tested) if measure.about_abstraction and measure.beside else None
        crossed = measure.beside and (self.crossed or max(map(len, sample.cells)) <= MOST_CELLS)

        def geometries(subjects: Iterable[Held]) -> Iterator[tuple[int | None, SubjectGrams]]:
            mean = GroupMean(cells)
            for number, held in enumerate(subjects):
                if pools:
                    block = observations_of(held, named("level", "group-mean"))
                    mean.add(number, block.data)
                design = sample.designs[number]
                yield (
                    number,
                    grams_of(held, design, options.cleaning, by_run=by_run, crossed=crossed),
                )
            if pools:
                block = replace(block, data=mean.data)
                yield None, from_patterns(block, mean.cells, None, options.cleaning)

        def jobs(subjects: Iterable[Held]) -> Iterator[Job]:
            for subject, grams in geometries(subjects):
                is_tested = subject is None or not pools
                with watched(grams, group if is_tested else None) as read:
                    score = partial(self._scores, read, targets, seed)
                    yield Job(score, len(grams), grams.width, subject, is_tested)

        return Plan(
            targets=targets,
            jobs=jobs,
            null=null,
            movable=lambda target, null: [some.keys for some in tested],
            moves_cells=True,
            group=group,
            grams=lambda subjects: (g for s, g in geometries(subjects) if s is None or not pools),
            warnings=design_remarks.repeats_without_runs(sample)
            if self.crossed and crossed
            else [],
        )

    def _scores(
        self, read: Callable[[Ints], Grams], targets: Axis, seed: int | None, regions: Ints
    ) -> Scores:
        """With a `seed`, each region's cells are relabelled before any shuffles that are drawn."""
        grams = read(regions)
        scores = self._evaluated(grams)
        scores.values[:, grams.coverage.too_sparse(grams.n_features)] = np.nan

        def shuffled(draw: Draw, scored: Bools) -> Floats:
            start, quick = grams, scores.shuffled
            if seed is not None and not draw.shuffles.exact:
                start = _scrambled(grams, [[seed, region] for region in regions.tolist()])
                quick = self._evaluated(start).shuffled
            if quick:
                return quick(draw, scored)
            each = (self._evaluated(start.relabelled(source)) for source in draw.sources)
            return np.nan_to_num([found.values[draw.target] for found in each])

        details = scores.details | grams.coverage.details(grams.n_features)
        return with_signal(replace(scores, details=details, shuffled=shuffled), grams, targets)

    def _evaluated(self, grams: Grams) -> Scores:
        with np.errstate(divide="ignore", invalid="ignore"):
            found = self.function(grams)
        return found if isinstance(found, Scores) else Scores(np.atleast_2d(found))


def check_normalisable(sample: Sample, cleaning: Cleaning, *, pools: bool = False) -> None:
    """Refuse to normalise by noise that cannot be estimated."""
    if cleaning.normalize and pools:
        raise InputError("Noise is normalised in each subject. Use the subject level.")
    if cleaning.normalize and any(cells.weights.max() < 2 for cells in sample.cells):
        raise InputError(
            f"Noise is estimated from repeats, and there are none. Leave out {named('normalize')}."
        )


def _scrambled(grams: Grams, seeds: list[list[int]]) -> Grams:
    """So that regions no longer share their shuffles."""
    orders = (np.random.default_rng(seed).permutation(len(grams.cells)) for seed in seeds)
    moved = [
        gram[order[:, None], order] for gram, order in zip(grams.of_means, orders, strict=True)
    ]
    return replace(grams, of_means=np.array(moved), repeated=None)
