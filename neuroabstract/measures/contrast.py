"""A paired contrast of a measure, between two subsets of each subject's trials or two regions."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from neuroabstract.analysis import design_remarks
from neuroabstract.analysis.classification import ClassifierOptions
from neuroabstract.analysis.clusters import second_level
from neuroabstract.analysis.measure import Measure, measure_named
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.run import run
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.scoring import Scoring, check_crossed
from neuroabstract.core.arrays import Bools, Floats, mean_of_scores
from neuroabstract.core.declared import declarations, option, revised
from neuroabstract.core.errors import InputError, counted, listed, named
from neuroabstract.core.record import RegionRecord
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.parallelism import has_pair
from neuroabstract.inference.contrast_scorer import (
    ContrastScorer,
    OfRows,
    matched_repeats,
    matched_subsets,
    only,
)
from neuroabstract.inference.engine import Scorer, Scores
from neuroabstract.inference.ps_scorer import ParallelismScorer
from neuroabstract.inference.ratio_difference import Ratios
from neuroabstract.inference.second_level import SecondLevel
from neuroabstract.inference.signal_scorer import SignalScorer, WithGeometry
from neuroabstract.measures.parallelism import PS
from neuroabstract.measures.shattering import ShatterOptions
from neuroabstract.measures.sides import Between, empty_cells, subsets
from neuroabstract.measures.strength import COMPARED, SHAPE, STRENGTH, WORDS, Comparison
from neuroabstract.results.region_result import RegionResult

_NAMES = {
    "ps": "PS",
    SHAPE: "cross-validated PS",
    STRENGTH: "signal",
    "decode": "decoding accuracy",
    "ccgp": "CCGP",
    "shatter": "shattering accuracy",
    "dimension": "dimensionality",
}
_OF_MEASURES = [name for name in declarations(ShatterOptions) if name not in declarations(Options)]


@dataclass(frozen=True, eq=False, kw_only=True)
class ContrastOptions(ClassifierOptions):
    """See `contrast`."""

    measure: str = option(
        "ps",
        "What is contrasted. ps_cv is the shape of a code and signal its strength. The others "
        "depend on both.",
        choices=tuple(_NAMES),
    )
    by: str | None = option(
        None,
        "The column that tells the subsets apart. Unless a column has that name, `half` contrasts "
        "the late half of each cell's repeats with the early half.",
        form="sides",
    )
    values: Sequence[Any] | None = option(
        None, "The two values. By default the column's only two, in sorted order.", form="python"
    )
    between: Sequence[str] = option(
        (), "Two regions, in the place of two subsets.", metavar="REGION,REGION"
    )
    splits: int = revised(ShatterOptions, "splits", help="For shatter: the most splits to use.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.by is None) != bool(self.between) or (self.values and self.between):
            raise InputError(
                f"Say what to contrast: two subsets of trials with {named('by')}, or two regions "
                f"with {named('between')}."
            )
        if len(self.between) not in (0, 2):
            raise InputError(f"{named('between')} takes two regions, and has {len(self.between)}.")
        taken, declared = declarations(_measure(self.measure).options), declarations(type(self))
        for name in _OF_MEASURES:
            if name not in taken and getattr(self, name) != declared[name].default:
                raise InputError(f"{self.measure} has no use for {named(name)}. Leave it out.")


def _measure(name: str) -> Measure:
    return PS if name in WORDS else measure_named(name)


def _paired(tests: SecondLevel, sides: Floats) -> dict[str, Floats]:
    return tests.paired(sides[0] - sides[1])


class _Contrast(Scoring):
    options: ContrastOptions

    def __init__(self, measure: Measure, sample: Sample, options: ContrastOptions) -> None:
        self._inner = inner = _measure(options.measure)
        super().__init__(replace(measure, averages_runs=inner.averages_runs), sample, options)
        self._comparison = Comparison(inner, options.measure, "difference", _paired, _paired)
        self._lines: list[str] = []
        self._keys: dict[str, Any] = {}
        if options.measure in ("ps", SHAPE):
            check_crossed(sample, "PS")
        if options.by in sample.design.factors:
            raise InputError(
                f"'{options.by}' is a factor, so its subsets have no cell in common. Leave it out "
                f"of {named('factors')}, or give {named('by')} another column."
            )
        if options.by is None:
            self.joining = Between(self.joining, options.between)
            self._names, words = tuple(options.between), "between regions"
            draws = [[2 * [np.ones(len(design), bool)]] for design in sample.designs]
            whole = [splits[0] for splits in draws]
        else:
            sides, self._names = subsets(sample, options.by, options.values)
            whole, words = [[side == 0, side == 1] for side in sides], f"by {options.by}"
            draws = [
                matched_subsets(design, side, np.random.default_rng([options.seed, number]))
                for number, (design, side) in enumerate(zip(sample.designs, sides, strict=True))
            ]
        name = _NAMES[options.measure]
        self.naming["title"] = f"{name[0].upper()}{name[1:]} {words} ({' less '.join(self._names)})"
        self.naming["label"] = f"Difference in {name}"
        self._repeats = list(map(matched_repeats, sample.designs, whole))
        self._draws = None if options.measure in WORDS else self._scorers(draws)
        self._check_subjects(name)
        if options.by is not None:
            self._check_cells(empty_cells(sample, sides))

    def scorer(self, subject: int) -> ContrastScorer:
        signals = [SignalScorer(repeats, self.cleaning) for repeats in self._repeats[subject]]
        regions = self.joining.sides if isinstance(self.joining, Between) else ()
        draws = None if self._draws is None else self._draws[subject]
        return ContrastScorer(draws, signals, len(self.factors), regions)

    def test(self, each: Sequence[Scores]) -> list[dict[str, Floats]]:
        options, regions = self.options, self.joining.regions
        tests = second_level(regions, options)
        sides = np.stack([scores.details["sides"] for scores in each], axis=1)
        halves = np.stack([scores.details["halves"] for scores in each], axis=2)
        if options.measure == SHAPE:  # A subject's score is known only once everyone's signal is.
            for scores, of_sides in zip(
                each, Ratios(*halves).contributions.swapaxes(0, 1), strict=True
            ):
                scores.details["sides"] = of_sides
        rows = [
            self._comparison.test(tests, sides[:, :, f], halves[:, :, :, f])
            for f in range(len(self.factors))
        ]
        test = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        self._keys |= {
            "sides": list(self._names),
            "not_computed": self._comparison.not_computed(test, regions.names, self.factors),
            "test_sentences": [
                "The differences were tested against 0 by a two-sided t-test, whose p came from "
                "the t distribution.",
                *self._comparison.sentences(test),
            ],
        }
        return rows

    def columns(self, each: Sequence[Scores]) -> dict[str, Floats]:
        name = self.options.measure if self.options.measure in WORDS else self._inner.column
        first, second = mean_of_scores(np.array([scores.details["sides"] for scores in each]))
        loud = mean_of_scores(np.array([scores.details["halves"][1] for scores in each]))
        found = {"difference": first - second, f"{name}_first": first, f"{name}_second": second}
        return found | {f"{STRENGTH}_first": loud[0], f"{STRENGTH}_second": loud[1]}

    def record_keys(self) -> dict[str, Any]:
        return self._keys

    def cautions(self) -> list[str]:
        return self._lines

    def cautions_after(self, analysis: Any) -> list[str]:
        return self._comparison.cautions(analysis.test, analysis.regions.names, self.factors)

    def _scorers(self, draws: list[list[list[Bools]]]) -> list[list[list[Scorer]]]:
        """For each subject and draw, what scores each side. None are for one with too few cells."""
        designs = self.sample.designs
        if self._inner is PS:
            units = [
                [[Cells.from_design(only(design, rows)) for rows in pair] for pair in splits]
                for design, splits in zip(designs, draws, strict=True)
            ]
            return [
                [[ParallelismScorer(side, 0, self.cleaning) for side in pair] for pair in splits]
                if splits and any(map(has_pair, splits[0][0].grids))
                else []
                for splits in units
            ]
        found: list[list[list[Scorer]]] = [[[] for _ in splits] for splits in draws]
        numbers = [number for number, splits in enumerate(draws) if splits]
        for draw, side in np.ndindex(max(map(len, draws)), 2):
            rows = {number: draws[number][draw % len(draws[number])][side] for number in numbers}
            scoring = self._bound(rows, self._names[side])
            for place, number in enumerate(numbers):
                if draw < len(draws[number]):
                    observations = partial(scoring.observations, place)
                    scorer = scoring.scorer(place)
                    scorer = scorer.scorer if isinstance(scorer, WithGeometry) else scorer
                    found[number][draw].append(OfRows(scorer, rows[number], observations))
        return found

    def _bound(self, rows: dict[int, Bools], side: str) -> Scoring:
        """The measure, set up for these observations of these subjects."""
        options, inner, sample = self.options, self._inner, copy(self.sample)
        sample.subjects = [sample.subjects[number] for number in rows]
        sample.designs = [sample.designs[n][np.flatnonzero(kept)] for n, kept in rows.items()]
        sample.units = list(map(Cells.from_design, sample.designs))
        names = declarations(inner.options).keys() & {*_OF_MEASURES, "remove_mean", "seed"}
        chosen = inner.options(options.patterns, **{key: getattr(options, key) for key in names})
        try:
            scoring = inner.bind(inner, sample, chosen)
        except InputError as error:
            where = f"Among the trials with {options.by} {side}: " if options.by else ""
            raise InputError(f"{where}{error}") from error
        self.factors = scoring.factors
        self._lines += [line for line in scoring.cautions() if line not in self._lines]
        return scoring

    def _check_subjects(self, name: str) -> None:
        options, pairs = self.options, self._draws or self._repeats
        lacking = [
            s.name for s, splits in zip(self.sample.subjects, pairs, strict=True) if not splits
        ]
        both = f"both {options.by} {' and '.join(self._names)}"
        if len(lacking) == len(pairs) and self._draws:
            raise InputError(
                f"Too few cells have trials with {both} to compute {name} at equal counts. Choose "
                "subsets that occur in the same cells."
            )
        if len(lacking) == len(pairs):
            raise InputError(
                f"{options.measure} multiplies patterns of different runs, and no cell comes in two"
                f"{f' for {both}' if options.by else ''}. Give more runs, or use "
                f"{named('measure', 'ps')}."
            )
        if lacking:
            need = "with both kinds of trial" if self._draws else "in two runs on both sides"
            self._lines.append(f"Subject {listed(lacking, 3)} has too few cells {need}.")
        if options.measure in WORDS:
            self._lines += design_remarks.repeats_without_runs(self.sample)

    def _check_cells(self, empty: dict[tuple[str, int], list[str]]) -> None:
        """Plain PS has always gone on without such a cell, even if it is empty in everyone."""
        if not empty:
            return
        (cell, side), subjects = max(empty.items(), key=lambda entry: len(entry[1]))
        by = self.options.by
        problem = f"No trial of {cell} has {by} {self._names[side]}"
        if len(subjects) == len(self.sample.subjects) and self.options.measure != "ps":
            raise InputError(
                f"{problem}, and the sides need the same cells. Add those trials, or leave the "
                f"cell out: with {named('select')}, or by giving its trials n/a for {by}."
            )
        self._keys["empty_cells"] = [
            {"cell": name, "side": self._names[side], "subjects": subjects}
            for (name, side), subjects in empty.items()
        ]
        self._lines.append(
            f"{problem} in subject {listed(subjects, 3)}. Cells that a side lacks were left out of "
            f"both: {counted(sum(map(len, empty.values())), 'cell')}, summed over subjects."
        )


def _methods(record: RegionRecord) -> str:
    settings, inner = record["settings"], _measure(record["settings"]["measure"])
    what = inner.methods(record) if callable(inner.methods) else inner.methods.format_map(settings)
    if settings["measure"] in WORDS:
        what = f"{what} {COMPARED[SHAPE]}" if settings["measure"] == SHAPE else COMPARED[STRENGTH]
    words = "between regions" if settings["between"] else f"by {settings['by']}"
    sides = record["measure"]["title"].partition(f" {words} (")[2].removesuffix(")")
    if settings["between"]:
        return f"{what} It was contrasted between two regions ({sides})."
    thinned = "thinned at random where their counts in a cell differed (the mean of ten draws)"
    return (
        f"{what} It was contrasted between two subsets of trials by {settings['by']} ({sides}), "
        f"{'in the cells that both repeat' if settings['measure'] in WORDS else thinned}."
    )


CONTRAST = Measure(
    name="contrast",
    column="difference",
    title="Contrast of PS",
    label="Difference in PS",
    bind=_Contrast,
    options=ContrastOptions,
    per_factor=True,
    chance=0,
    nulls=(),
    levels=("subject",),
    two_sided=True,
    methods=_methods,
    references=measure_named("dimension").references,
    refuses={"normalize": "Thinned subsets may have no repeats to estimate the noise from."},
    examples=(
        "--by session=2,1 --measure ps_cv",
        "--between Visual2,Default --region-set cabnp --measure ps_cv",
        "--by accuracy=1,0 --measure decode",
        "--by half",
    ),
)


@CONTRAST.public(ContrastOptions)
def contrast(options: ContrastOptions) -> RegionResult:
    """Test whether a measure differs between two subsets of trials, or between two regions.

    The difference, first less second, is tested over subjects. To claim that a code is more
    abstract, contrast `ps_cv`: plain PS and accuracy also rise with the strength of the signal,
    whose own contrast is shown beside theirs. For those, each cell is thinned at random to the same
    count in both subsets.

    Examples
    --------
    >>> trials = {"a": [0, 0, 1, 1] * 2, "b": [0, 1] * 4, "day": [1] * 4 + [2] * 4}
    >>> noise = list(np.random.default_rng(0).normal(size=(8, 8, 20)))
    >>> na.contrast(noise, trials, factors=["a", "b"], by="day", values=[2, 1])
    PS by day (2 less 1) in 8 subjects, 1 region (all)
    ...
    """
    return run(CONTRAST, options)
