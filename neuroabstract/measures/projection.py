"""Each observation's place on each factor's coding axis, which was estimated without it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from neuroabstract.analysis.loop import run
from neuroabstract.analysis.measure import Analysis, Measure, Plan, check_crossed, each_factor
from neuroabstract.analysis.on_folds import ClassifierOptions, about_folds
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.sources import Loaded
from neuroabstract.core.arrays import Floats, Ints, number_rows
from neuroabstract.core.axes import crossed
from neuroabstract.core.declared import option
from neuroabstract.core.design import SUBJECT, Design, label_columns
from neuroabstract.core.errors import InputError, named
from neuroabstract.core.limits import MAX_PROJECTIONS
from neuroabstract.core.record import RegionRecord
from neuroabstract.decoding.balance import centred_evenly
from neuroabstract.decoding.folds import Fold, fairly_ordered, folds, with_items
from neuroabstract.geometry.block import Block, Cleaning
from neuroabstract.geometry.cells import Cells, partitions
from neuroabstract.geometry.slopes import sloped
from neuroabstract.geometry.subject import observations_of
from neuroabstract.inference.engine import Job, Scores
from neuroabstract.measures.decoding import held_out
from neuroabstract.results.region_result import RegionResult

PROJECTION = "projection"


@dataclass(frozen=True, eq=False, kw_only=True)
class ProjectionOptions(ClassifierOptions):
    """See `project`."""

    without_context: bool = option(
        False, "Estimate each observation's axis from the other contexts alone."
    )


def _plan(measure: Measure, sample: Sample, options: ProjectionOptions) -> Plan:
    held = [with_items([d], [partitions(fairly_ordered(d))])[0] for d in sample.designs]
    if options.without_context:
        check_crossed(sample, named("without_context", True))
    elif not any(own.any() for own in held):
        raise InputError(
            "An observation's axis is estimated from other repeats, and no cell has two. Add "
            f"repeats, or give {named('without_context', True)}."
        )
    targets = each_factor(sample.design)

    def jobs(subjects: Iterable[Loaded]) -> Iterator[Job]:
        for number, given, places in subjects:
            size = sum(map(len, sample.designs)) * len(places.sites) * len(targets)
            if size > MAX_PROJECTIONS:
                raise InputError(
                    f"Observations × regions × factors is {size:,} and the limit is "
                    f"{MAX_PROJECTIONS:,}. Use fewer regions, or wider windows of time."
                )
            block, design, own = (
                observations_of(given, measure.name),
                sample.designs[number],
                held[number],
            )
            runs = options.runs_to_centre(design)
            block = replace(block, data=centred_evenly(block.data, design.codes, runs, own[:, 0]))
            contexts = (number_rows(np.delete(design.codes, f, 1))[1] for f in range(len(targets)))
            each = [
                folds(own, context if options.without_context else None) for context in contexts
            ]
            score = partial(_scores, block, design, each, Cleaning(options.remove_mean))
            yield Job(score, len(block.members), 32, number)

    record = about_folds(sample.designs, held, options)
    return Plan(targets=targets, jobs=jobs, null=measure.null(options), record=record)


def _scores(
    whole: Block, design: Design, each: list[list[Fold]], cleaning: Cleaning, sites: Ints
) -> Scores:
    """Its details have the (n_observations, n_factors, n_sites) projections."""
    block, cells = whole[sites].compact(), Cells.from_design(design)
    n_features = np.array(list(map(len, block.members)))
    values = np.hstack([cleaning.cleaned(block.data[:, own]) for own in block.members])
    in_site = np.eye(len(sites)).repeat(n_features, axis=0)
    found = np.full((len(design), len(each), len(sites)), np.nan)
    for f, (level, own) in enumerate(zip(design.codes.T, each, strict=True)):
        for train, test, _ in own:
            trained = Cells.from_design(design[train])
            means = trained.means(sloped(values[train], design[train], by_group=False))
            toward = np.ones_like(level) if cells.n_levels[f] == 2 else level
            for end in np.unique(toward[test]):
                rows, (axis, origin) = test[toward[test] == end], _axis(trained, f, end) @ means
                length = np.sqrt(axis**2 @ in_site)
                found[rows, f] = (
                    (values[rows] - origin) * axis @ in_site / np.where(length, length, np.nan)
                )
    found[..., block.coverage.too_sparse(n_features)] = np.nan
    signs = np.where(np.array(cells.n_levels) == 2, 2 * design.codes - 1, 1)[..., None]
    by_cell = pd.DataFrame((found * signs).reshape(len(design), -1)).groupby(cells.of_row)
    spread = by_cell.var().mean() if cells.weights.max() > 1 else by_cell.mean().var()
    separation = 2 * by_cell.mean().mean() / np.sqrt(spread.where(spread > 0))
    details = {PROJECTION: found.astype(np.float32)} | block.coverage.details(n_features)
    return Scores(separation.to_numpy().reshape(len(each), -1), details=details)


def _axis(cells: Cells, factor: int, level: int) -> Floats:
    """(2, n_cells) weights: from the other levels to this one, and the point halfway between."""
    grid = cells.grids[factor]
    grid, ends = grid[grid[:, level] >= 0], np.zeros((2, len(cells) + 1))
    others = np.delete(grid, level, axis=1)
    ends[0, grid[:, level]], ends[1, others] = 1, 1 / (others >= 0).sum(axis=1, keepdims=True)
    return np.array([[1, -1], [0.5, 0.5]]) @ ends[:, :-1] / max(1, len(grid))


def _conclude(analysis: Analysis) -> None:
    """Lay out the observations in the order of the input, each with its conditions."""
    sample, parts = analysis.source.sample, []
    keys = crossed(analysis.places.sites.keys, analysis.plan.targets.keys)
    taken = [SUBJECT, "row", *keys, PROJECTION]
    for subject, rows, scores in zip(sample.subjects, sample.rows, analysis.each, strict=True):
        order = np.argsort(rows)
        own = (
            label_columns(subject.conditions)
            .iloc[rows[order]]
            .drop(columns=SUBJECT, errors="ignore")
        )
        own = own.rename(columns={name: f"{name}_condition" for name in taken})
        table = crossed(
            pd.DataFrame({SUBJECT: [subject.name]}), keys, own.assign(row=1 + rows[order])
        )
        table[PROJECTION] = scores.details[PROJECTION][order].T.ravel().astype(float)
        parts.append(table[[*taken, *own]])
    table = pd.concat(parts, ignore_index=True)
    categories = set(sample.design.factors) - set(analysis.options.numeric)
    for name in (
        table.columns.drop(taken).difference(list(categories)) if sample.subjects[0].origin else ()
    ):
        with suppress(ValueError, TypeError):  # So that a reaction time is a number.
            table[name] = pd.to_numeric(table[name])
    analysis.first_table = table


def _methods(record: RegionRecord) -> str:
    source = f"{held_out(record)}{' and contexts' * record['settings']['without_context']}"
    return (
        "A factor's axis ran from the mean pattern of its first level to that of its second or, if "
        "it had more, from the other levels to an observation's own, with all conditions weighed "
        f"equally. Observations were projected on it in {source}, measured from its midpoint"
        f"{' after the runs had been centred' * record['folds']['centred']}. Separation was the "
        "distance between the ends on the axis over the SD within conditions."
    )


PROJECT = Measure(
    name="project",
    column="separation",
    title="Projections",
    label="Separation on the axis (d-prime)",
    short="d-prime",
    meaning="A projection is a trial's place on a factor's coding axis. d-prime is how far apart "
    "the levels lie on it, in SDs of the trials.",
    plan=_plan,
    conclude=_conclude,
    options=ProjectionOptions,
    chance=None,
    levels=("subject",),
    averages_runs=False,
    methods=_methods,
    refuses=dict.fromkeys(
        ["classifier", "alpha", "average", "normalize"],
        "The axis is the difference of the mean patterns, in their own units.",
    ),
    examples=("sub-*-epo.fif --factors colour,shape", "--region-set cabnp --without-context"),
)


@PROJECT.public(ProjectionOptions)
def project(options: ProjectionOptions) -> RegionResult:
    """Place each observation on each factor's coding axis, estimated without its group and item.

    With two levels, or a numeric factor, the axis runs from the first level to the second, and 0 is
    halfway. With more it runs from the other levels to the observation's own. A projection is in
    the units of the patterns. Over time it gives each trial's trajectory.

    Returns
    -------
    RegionResult
        A row per subject, region, factor and observation, with its `row` in the input, its
        `projection` and the columns of its conditions. The table `project_summary` has the
        `separation` of the levels in each region, which maps and `compare` use.

    Examples
    --------
    >>> trials = {"run": [1, 1, 2, 2], "hand": ["left", "right"] * 2, "rt": [0.4, 0.5, 0.7, 0.3]}
    >>> patterns = np.array([[-1, 5], [1, 5], [-3, 5], [3, 5]])
    >>> na.project(patterns, trials, factors=["hand"]).table[["projection", "rt"]].to_numpy().T
    array([[-1. ,  1. , -3. ,  3. ],
           [ 0.4,  0.5,  0.7,  0.3]])
    """
    return run(PROJECT, options)
