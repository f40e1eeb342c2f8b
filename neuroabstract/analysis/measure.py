"""The three stages of a measure: its declaration, its plan for a sample, and its analysis.

A measure's file holds a `Measure`, from which its command, tables, figures and report follow. That
gives a `Plan`, which the loop carries out. The loop's numbers are an `Analysis`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from neuroabstract.analysis.options import Options, TestOptions
from neuroabstract.analysis.replicates import Replicated
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.shelf import Shelf
from neuroabstract.analysis.sources import Loaded, Source
from neuroabstract.core import catalogue
from neuroabstract.core.arrays import Floats, Ints, mean_of_scores
from neuroabstract.core.axes import FACTOR, UNNAMED, Axis
from neuroabstract.core.declared import Option, P, R, T, declarations, takes
from neuroabstract.core.design import Design
from neuroabstract.core.errors import InputError, check_choice, errors_in, listed, named
from neuroabstract.core.limits import MAX_DETAILED_REGIONS
from neuroabstract.core.measure import Description, described
from neuroabstract.core.options import OVER_NEIGHBOURS, CorrectionOptions
from neuroabstract.core.record import Shuffling
from neuroabstract.core.regions import Places
from neuroabstract.geometry.contrasts import View
from neuroabstract.geometry.grams import Grams, SubjectGrams
from neuroabstract.geometry.group import GroupGeometry
from neuroabstract.geometry.parallelism import has_pair
from neuroabstract.inference.engine import Job, Scores
from neuroabstract.inference.null import Null


@dataclass(frozen=True, eq=False, kw_only=True)
class Measure(Description):
    """Something that is computed in every region.

    Attributes
    ----------
    plan
        Sets it up for one sample: `on_geometry(function)`, or `on_folds` for a classifier.
    pooled
        From some subjects' scores to the columns that are not plain means of theirs.
    test
        From an analysis and its nulls to each target's columns, where `usual_test` does not serve.
    conclude
        Adds to a finished analysis what is particular to this measure.
    shows_geometry
        Whether its result has the group's geometry, as tables and figures.
    beside
        Whether cross-validated products and the group's geometry are gathered beside its values.
    over_replicates, pools_itself
        Whether its plan is `replicated`, and whether it takes a pseudo-population's sessions apart.
    nulls, nulls_across_subjects
        How its labels can be shuffled, the default first.
    refuses
        Options that it has no use for, with the reason.
    """

    plan: Callable[["Measure", Sample, Any], "Plan"]
    pooled: Callable[[Sequence[Scores]], dict[str, Floats]] = lambda each: {}
    test: Callable[["Analysis", Sequence[Null]], list[dict[str, Floats]]] | None = None
    conclude: Callable[["Analysis"], None] = lambda analysis: None
    shows_geometry: bool = False
    beside: bool = True
    over_replicates: bool = False
    pools_itself: bool = False
    nulls: tuple[str, ...] = ()
    nulls_across_subjects: tuple[str, ...] = ()
    levels: tuple[str, ...] = ("subject", "group-mean", "pseudo-population")
    corrections: tuple[str, ...] = ("step-down", "max", *OVER_NEIGHBOURS)
    options: type[Options] = Options
    refuses: Mapping[str, str] = field(default_factory=dict)
    examples: tuple[str, ...] = ("sub-*.npy --conditions conditions.tsv --factors finger,hand",)

    def public(self, options: Callable[P, T]) -> Callable[[Callable[[T], R]], Callable[P, R]]:
        """Give its public function the keywords. Naming their class again shows them to mypy."""
        return takes(options, self.name, self.offered)

    def planned(self, sample: Sample, options: Options) -> "Plan":
        """Check that the design and the options suit it, and set it up."""
        if options.test == "random-effects" and self.chance is None:
            raise InputError(
                f"{self.name} has no chance level for a t-test to compare it with. "
                f"Leave out {named('test')}."
            )
        check_choice("level", options.level, self.levels)
        check_choice("correction", options.correction, self.corrections)
        with sample.naming_losses():
            plan = self.plan(self, sample, options)
        if self.about_abstraction and FACTOR in plan.targets.keys:
            check_crossed(sample, self.name.upper())
        return plan

    def null(self, options: TestOptions) -> str:
        """The null that was asked for, or else the default at that level."""
        nulls = self.nulls_across_subjects if options.level == "across-subjects" else self.nulls
        if not nulls:
            return "sign flips" if self.is_tested else "none"
        check_choice("null", null := options.null or nulls[0], nulls)
        return null

    @property
    def is_tested(self) -> bool:
        """Whether it has a null for a permutation test, or a chance level for a t-test."""
        return bool(self.nulls) or self.chance is not None

    @property
    def has_default_test(self) -> bool:
        """Whether it claims that a code is abstract, that it can be read, or that it has a term."""
        is_claim = self.about_abstraction or not self.averages_runs
        return self.over_replicates or (bool(self.nulls) and is_claim)

    @property
    def offered(self) -> dict[str, Option]:
        """Its options, with its own choices, and with a reason on those that it lacks."""
        declared, refuses = dict(declarations(self.options)), dict(self.refuses)
        nulls = tuple(dict.fromkeys(self.nulls + self.nulls_across_subjects))
        narrowed = {"level": self.levels, "null": nulls, "correction": self.corrections}
        for name, choices in narrowed.items():
            declared[name] = replace(declared[name], choices=choices)
        if not self.nulls:
            reason = f"{self.name} has no null: no labels are shuffled."
            refuses |= dict.fromkeys(["null", "shuffle", "test"], reason)
            declared["correction"] = declarations(CorrectionOptions)["correction"]
            only = (
                "random-effects" if self.is_tested and not self.over_replicates else "permutation"
            )
            declared["test"] = replace(declared["test"], default=only)
        if not self.is_tested:
            reason = f"{self.name} has no chance level and no null, so there is nothing to test."
            refuses |= dict.fromkeys({"test", *declarations(CorrectionOptions)} - {"seed"}, reason)
            declared["permutations"] = replace(declared["permutations"], default=0)
        if "pseudo-population" not in self.levels:
            refuses["pseudo_trials"] = f"{self.name} takes no pseudo-population."
        if not self.about_abstraction:
            refuses["contexts"] = f"{self.name} makes no claim about contexts."
        if len(self.levels) == 1:
            refuses["level"] = f"{self.name} has only the level {self.levels[0]}."
        if not any(self.name in preset for preset in catalogue.PRESETS.values()):
            refuses["preset"] = f"No paper's choices are known for {self.name}."
        return {key: replace(item, refusal=refuses.get(key, "")) for key, item in declared.items()}


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """A measure, set up for the design of one sample before any data is read.

    Attributes
    ----------
    jobs
        From the subjects as they are loaded to a job for each, and then to one for any pool.
    places
        From the input's regions and times to those of the result.
    null, movable
        The null. And from a target and a null to the (n_patterns, n_factors + 1) levels and runs of
        the patterns that it moves, in each subject or pool that is tested.
    moves_cells
        Whether the null `free` lets any mean trade places with any other.
    group, grams
        The group's geometry, which fills as the jobs are done. And the means to read that again.
    views, spread
        For the default test, if they are not simply each target's: lists of views. And what takes
        their (n_lists, n_regions × n_times) p-values, and the number of sites, to those of each
        target and site.
    listeners
        A measure that computes the subjects' own Grams tells these of each block: whose it is, and
        of which regions.
    warnings, record, tables
        What the design gives reason to say.
    replicated
        For a measure that is tested over replicates: what they are of.
    n_slices
        The parts of the observations in each of which an accuracy is taken.
    """

    targets: Axis
    jobs: Callable[[Iterable[Loaded]], Iterator[Job]]
    places: Callable[[Places], Places] = lambda places: places
    null: str
    movable: Callable[[int, str], list[Ints]] = lambda target, null: []
    moves_cells: bool = False
    group: GroupGeometry | None = None
    grams: Callable[[Iterable[Loaded]], Iterable[SubjectGrams]] = lambda subjects: ()
    views: Sequence[Sequence[View]] = ()
    spread: Callable[[Floats, int], Floats] | None = None
    listeners: list[Callable[[int, Ints, Grams], None]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    record: dict[str, object] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    n_slices: int = 1
    replicated: Replicated | None = None


@dataclass(eq=False)
class Analysis:
    """The numbers of an analysis. A measure's `conclude` may add to the last ones.

    Attributes
    ----------
    each, tested
        The scores of every subject. And those whose mean is tested: the same, or one pool's.
    tests, histograms
        For each target that was tested by draws: how, and what gives the histograms of the
        `detailed` sites' nulls.
    test, spans_targets
        The (n_targets, n_sites) columns of any test, and whether its draws corrected over targets.
    reach
        For some columns, half the width of their intervals.
    blank
        Columns that have no meaning for this input.
    first_table
        One that stands for the result, if its table of sites is only a `summary` of that.
    tables, record, warnings, not_computed
        Further tables by the endings of their names, and what else the record should say.
    """

    measure: Measure
    options: Options
    source: Source
    plan: Plan
    places: Places
    each: Shelf
    tested: Shelf
    tests: dict[str, Shuffling] = field(default_factory=dict)
    histograms: list[Callable[[], tuple[Floats, ...]]] = field(default_factory=list)
    test: dict[str, Floats] = field(default_factory=dict)
    spans_targets: bool = False
    reach: dict[str, Floats] = field(default_factory=dict)
    blank: tuple[str, ...] = ()
    first_table: pd.DataFrame | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    record: dict[str, object] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    not_computed: list[dict[str, object]] = field(default_factory=list)

    @cached_property
    def values(self) -> Floats:
        """(n_targets, n_sites): the mean of the tested scores."""
        return self.tested.mean(lambda scores: scores.values)

    @cached_property
    def scored(self) -> list[bool]:
        """Whether each subject has a score anywhere."""
        return [not np.isnan(scores.values).all() for scores in self.each]

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """The (n_targets, n_sites) columns that describe the group, with its counts."""
        found = self.each.gathered(self.columns_of)
        if self.tested != self.each:
            found |= self.tested.gathered(self.columns_of) | {"n_subjects": found["n_subjects"]}
        return found

    def columns_of(self, each: Sequence[Scores]) -> dict[str, Floats]:
        """The same for any subjects and sites."""
        values, measure = np.array([scores.values for scores in each]), self.measure
        found = {measure.column: mean_of_scores(values)}
        if measure.chance and not isinstance(measure.chance, str):
            found["chance"] = np.full(values.shape[1:], measure.chance)
        found |= measure.pooled(each)
        for key in dict.fromkeys(key for scores in each for key in scores.columns):
            found[key] = mean_of_scores(
                np.array([s.columns[key] for s in each if key in s.columns])
            )
        found |= {key: np.nan * found[key] for key in self.blank}
        n_features = np.rint(np.mean([scores.details["n_features"] for scores in each], axis=0))
        return found | {"n_features": n_features[None], "n_subjects": (~np.isnan(values)).sum(0)}

    @cached_property
    def detailed(self) -> Ints:
        """The sites that have figures of their own: all, or the highest of each target in turn."""
        size = np.abs(self.values) if self.measure.two_sided else self.values
        by_rank = np.argsort(-np.nan_to_num(size, nan=-np.inf), axis=1, kind="stable").T.ravel()
        return np.sort(pd.unique(by_rank)[:MAX_DETAILED_REGIONS])


def measure_named(name: str) -> Measure:
    """The declaration behind a command."""
    return cast(Measure, described(name))


def each_factor(design: Design) -> Axis:
    """The targets of a measure that has a value for each factor."""
    return Axis.of(FACTOR, design.factors)


def all_cells(design: Design) -> Axis:
    """The one target of a measure of all cells together."""
    return UNNAMED


def check_crossed(sample: Sample, measure: str) -> None:
    """Refuse a design in which no factor can be compared across contexts."""
    factors = sample.design.factors
    if len(factors) == 1:
        raise InputError(
            f"{measure} compares a factor across the levels of others, and only '{factors[0]}' is "
            "named. Give at least two factors."
        )
    if not any(has_pair(grid) for cells in sample.cells for grid in cells.grids):
        with errors_in(sample.subjects[0].table_origin), sample.naming_losses():
            raise InputError(
                f"The factors {listed(factors)} are not crossed: no two levels of one occur "
                "together with two combinations of the others. Choose factors that are."
            )
