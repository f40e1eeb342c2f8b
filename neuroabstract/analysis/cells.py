"""The binding of measures that depend on a region only through its cell means."""

from collections.abc import Sequence
from functools import cached_property

from neuroabstract.analysis.beside import Beside
from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.scoring import Scoring
from neuroabstract.core.arrays import Floats, Ints, mean_of_scores
from neuroabstract.core.errors import InputError, named
from neuroabstract.geometry.cells import Cells
from neuroabstract.inference.engine import Scorer, Scores
from neuroabstract.inference.gram_scorer import GramScorer, Statistic
from neuroabstract.inference.group_mean import GroupMean
from neuroabstract.inference.signal_scorer import signal_columns


class CellScoring(Scoring):
    """With the levels `subject` and `group-mean`, and nulls `within`, `within-run` and `free`.

    A measure gives its `statistic`, or a faster scorer of its own.
    """

    shuffles_whole_cells = True
    statistic: Statistic

    def __init__(self, measure: Measure, sample: Sample, options: Options) -> None:
        super().__init__(measure, sample, options)
        self.units = sample.units_by_run() if self.null == "within-run" else sample.units
        self.group = GroupMean(self.units) if options.level == "group-mean" else None
        if options.normalize and self.group:
            raise InputError("Noise is normalised in each subject. Use the subject level.")
        if options.normalize and any(units.weights.max() < 2 for units in sample.units):
            raise InputError(
                "Noise is estimated from repeats, and there are none. Leave out "
                f"{named('normalize')}."
            )

    def scorer(self, subject: int) -> Scorer:
        scorer = self._scorer(self.units[subject], subject, self.noise_groups(subject))
        return self._beside.around(scorer, subject)

    def take_in(self, subject: int, scores: Scores) -> None:
        self._beside.take_in(subject, scores)

    def columns(self, each: Sequence[Scores]) -> dict[str, Floats]:
        found = signal_columns(each)
        if found and not self.measure.per_factor:
            found = {"signal": mean_of_scores(found["signal"])[None]}
        return super().columns(each) | found

    @cached_property
    def _beside(self) -> Beside:
        return Beside(self.sample.designs, remove_mean=self.options.remove_mean, watches=False)

    def noise_groups(self, subject: int) -> Ints | None:
        """Noise is what varies inside these. Shuffles must keep them whole."""
        by_run = self.null == "within-run"
        return self.sample.designs[subject].runs if by_run else self.sample.units[subject].of_row

    def shuffled_keys(self, factor: int, null: str) -> list[Ints]:
        return [units.keys for units in ([self.group.units] if self.group else self.units)]

    def pool(self, subject: int, data: Floats) -> None:
        assert self.group is not None
        self.group.add(subject, data)

    def pooled(self) -> tuple[Scorer, Floats]:
        assert self.group is not None
        return self._scorer(self.group.units, 0, None), self.group.data

    def _scorer(self, units: Cells, subject: int, noise_groups: Ints | None) -> Scorer:
        return GramScorer(self.statistic, units, subject, self.cleaning, noise_groups)
