"""Every balanced split of the cells: its decoding, its generalisation and its parallelism."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd

from neuroabstract.analysis.loop import joint_test, run
from neuroabstract.analysis.measure import Analysis, Measure, Plan
from neuroabstract.analysis.on_folds import ClassifierOptions, about_folds
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.sources import Loaded
from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores, number_rows
from neuroabstract.core.axes import DICHOTOMY, Axis, crossed
from neuroabstract.core.declared import option, revised
from neuroabstract.core.design import Design
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.core.limits import MAX_DICHOTOMIES, MAX_SPLIT_CELLS
from neuroabstract.core.record import RegionRecord
from neuroabstract.decoding.balance import centred_evenly
from neuroabstract.decoding.folds import fairly_ordered, with_items
from neuroabstract.decoding.pseudo_trials import Redrawn
from neuroabstract.decoding.splits import SplitDecoder, balanced_splits, n_balanced
from neuroabstract.geometry.block import Block, Cleaning
from neuroabstract.geometry.cells import partitions
from neuroabstract.geometry.contrasts import View, against_others
from neuroabstract.geometry.pairings import MOST_TRIED, best_parallelism
from neuroabstract.geometry.subject import observations_of
from neuroabstract.geometry.terms import terms_of
from neuroabstract.inference.engine import Job, Scores
from neuroabstract.inference.shuffles import Draw
from neuroabstract.measures.decoding import accuracy_in_words, classifier_in_words, held_out
from neuroabstract.results.region_result import RegionResult

_SCORES = "accuracy", "ccgp", "ps"

_IN_A_BAND = 100
"""Splits × draws, from whose mean and SD the band of a null comes. Draws are at most ten."""


@dataclass(frozen=True, eq=False, kw_only=True)
class DichotomyOptions(ClassifierOptions):
    """See `dichotomies`."""

    splits: int = option(
        130,
        "The most splits to score. Of more, those that are a factor or an interaction are kept, "
        "and the rest are sampled.",
        span=(1, MAX_DICHOTOMIES),
    )
    family: str = revised(
        ClassifierOptions,
        "family",
        default="regions-and-factors",
        help="Whether the error rate is controlled over the splits too.",
    )
    null: str | None = revised(
        ClassifierOptions,
        "null",
        help="In the place of the default test, compare CCGP with that of random geometries.",
    )


def _plan(measure: Measure, sample: Sample, options: DichotomyOptions) -> Plan:
    cells = number_rows(np.vstack([own.levels for own in sample.cells]))[0]
    if len(cells) % 2 or not 4 <= len(cells) <= MAX_SPLIT_CELLS:
        raise InputError(
            f"A dichotomy splits the cells in half, which needs an even number from 4 to "
            f"{MAX_SPLIT_CELLS}, and there are {len(cells):,}. Choose levels with "
            f"{named('select')}."
        )
    each = zip(sample.subjects, sample.cells, strict=True)
    if lacking := [subject.name for subject, own in each if len(own) < len(cells)]:
        raise InputError(
            f"Subject {listed(lacking, 5)} lacks some of the {len(cells)} cells, and a dichotomy "
            f"needs all. Leave them out, or keep the levels that all have with {named('select')}."
        )
    splits = _named_splits(sample.design, cells, options)
    sides, factors = np.array(list(splits.values())), sample.design.factors
    held = [with_items([d], [partitions(fairly_ordered(d))])[0] for d in sample.designs]

    def jobs(subjects: Iterable[Loaded]) -> Iterator[Job]:
        for number, given, _ in subjects:
            block, design = observations_of(given, measure.name), sample.designs[number]
            cell = sample.cells[number].of_row
            decoder = SplitDecoder(cell, held[number], sides, options.chosen_classifier)
            runs = options.runs_to_centre(design) if options.level == "subject" else None
            centre = partial(
                centred_evenly, codes=design.codes, runs=runs, homes=held[number][:, 0]
            )
            if runs is not None:
                block = replace(block, data=centre(block.data))
            yield Job(
                partial(_scores, block, decoder, options, number), len(block.members), 8, number
            )

    def views(name: str, side: Bools) -> list[View]:
        if name in factors and factors[1:]:  # The test of `ps`, which matches the contexts.
            return against_others(len(factors))[factors.index(name)]
        return [
            View(None, sides=tuple(map(tuple, cells[np.argsort(side, kind="stable")].tolist())))
        ]

    record = about_folds(sample.designs, held, options)
    if len(splits) < (n_all := n_balanced(len(cells))):
        record["features"] = (
            f"Of {n_all:,} splits, {len(splits):,} were sampled ({named('splits')})."
        )
    labels = sample.design.labels(cells).astype(str)
    names = [", ".join(f"{k}={x}" for k, x in row.items()) for row in labels.to_dict("records")]
    table = pd.DataFrame({"cell": range(1, len(cells) + 1), "levels": names})
    targets = Axis.of(DICHOTOMY, splits)
    return Plan(
        targets=targets,
        jobs=jobs,
        null=measure.null(options),
        views=[views(*split) for split in splits.items()],
        record=record,
        tables={"sides": crossed(targets.keys, table).assign(side=1 + sides.ravel())},
    )


def _named_splits(design: Design, cells: Ints, options: DichotomyOptions) -> dict[str, Bools]:
    """Each split by its name. The first cell is always on the first side, which is False."""
    known: dict[bytes, str] = {}
    of_two = [f for f, own in enumerate(cells.T) if len(np.unique(own)) == 2]
    for term in terms_of(len(of_two)):
        factors = [of_two[f] for f in term]
        side = (cells[:, factors] != cells[0, factors]).sum(axis=1) % 2 == 1
        if 2 * side.sum() == len(cells):
            known.setdefault(side.tobytes(), ":".join(design.factors[f] for f in factors))
    drawn = balanced_splits(len(cells), options.splits, np.random.default_rng(options.seed))
    others = sorted({(side != side[0]).tobytes() for side in drawn} - set(known))
    for key in others[: max(0, options.splits - len(known))]:
        first = ~np.frombuffer(key, bool)
        name, words = "split", np.flatnonzero(first) + 1
        for factor, levels, own in zip(design.factors, design.levels, cells.T, strict=True):
            if np.array_equal(np.isin(own, own[first]), first):
                name, words = factor, np.array(levels, object)[np.unique(own[first])]
        known[key] = f"{name} {'+'.join(map(str, words))}"
    return {name: np.frombuffer(key, bool) for key, name in known.items()}


def _scores(
    whole: Block, decoder: SplitDecoder, options: DichotomyOptions, subject: int, sites: Ints
) -> Scores:
    """Its details are the (2, 3, n_sites) mean and variance of each score's null."""
    block, sides, cleaning = whole[sites], decoder.sides, Cleaning(options.remove_mean)
    n_features = block.n_features
    found, bands = np.full((3, len(sides), len(sites)), np.nan), np.full((2, 3, len(sites)), np.nan)
    averager = np.eye(sides.shape[1])[:, decoder.cell] / np.bincount(decoder.cell)[:, None]

    def regions(some: Block) -> dict[int, Floats]:
        usable, some = ~block.coverage.too_sparse(n_features), some.compact()
        return {
            r: cleaning.cleaned(some.data[:, some.members[r]]) for r, ok in enumerate(usable) if ok
        }

    def parallelism(values: Floats) -> Floats:
        means = averager @ options.cleaning.whitened(values, decoder.cell)
        means -= means.mean(axis=0)
        return best_parallelism(means @ means.T, sides)

    def moved(values: Floats, rng: np.random.Generator) -> Floats:
        """Each cell's cloud keeps its shape and goes to a random place, as far apart as before."""
        means = averager @ values
        places = rng.standard_normal(means.shape)
        places *= np.sqrt(means.var(axis=0).sum() / places.var(axis=0).sum())
        return values + (places - means)[decoder.cell]

    own = regions(block)
    for r, values in own.items():
        found[:, :, r] = *decoder(values), parallelism(values)
        rng, null = np.random.default_rng([options.seed, subject, sites[r]]), []
        for _ in range(min(10, -(-_IN_A_BAND // len(sides))) if decoder.is_fast else 2):
            order = np.lexsort([rng.random(len(values)), *decoder.held.T])
            mixed = values[order][np.lexsort(decoder.held.T).argsort()]
            null.append([decoder(mixed)[0], decoder(x := moved(values, rng))[1], parallelism(x)])
        bands[..., r] = np.mean(null, axis=(0, 2)), np.var(null, axis=(0, 2))
    if isinstance(block, Redrawn) and own:
        of_draw = replace(
            decoder, cell=number_rows(block.codes)[1], held=block.held, only_last=True
        )
        each = [list(map(of_draw, regions(draw).values())) for draw in block.draws()]
        found[:2, :, list(own)] = np.mean(each, axis=0).transpose(1, 2, 0)

    @cache  # One random geometry serves all splits.
    def geometric(numbers: range) -> Floats:
        drawn = np.zeros((len(numbers), len(sides), len(sites)))
        for r, values in own.items():
            rng = np.random.default_rng([options.seed, subject, sites[r], 1 + numbers.start])
            drawn[..., r] = [decoder(moved(values, rng))[1] for _ in numbers]
        return drawn

    def shuffled(draw: Draw, scored: Bools) -> Floats:
        return geometric(draw.numbers)[:, draw.target].copy()

    columns = {"chance": 0.5 + 0 * found[1], "accuracy": found[0], "ps": found[2]}
    details = {"bands": bands} | block.coverage.details(n_features)
    return Scores(found[1], columns, details, shuffled)


def _conclude(analysis: Analysis) -> None:
    """Add the middle 95% of each null, for the mean over subjects."""
    each = np.array([scores.details["bands"] for scores in analysis.tested])
    mean, variance = mean_of_scores(each)
    reach = 1.96 * np.sqrt(variance / np.isfinite(each[:, 0]).sum(axis=0).clip(1))
    table = crossed(analysis.places.sites.keys, pd.DataFrame({"score": _SCORES}))
    analysis.tables["bands"] = table.assign(
        low=(mean - reach).T.ravel(), high=(mean + reach).T.ravel()
    )
    if all(np.isnan(scores.columns["accuracy"]).all() for scores in analysis.each):
        analysis.not_computed.append({"column": "accuracy", "reason": "no cell is repeated"})


def _methods(record: RegionRecord) -> str:
    n_cells = np.prod([len(levels) for levels in record["factors"].values()])
    tested = "" if record.get("repeats") == "none" else f" in {held_out(record)}"
    sentences = [
        f"The conditions were split in half in {len(record['tests']) or 'several'} ways (Bernardi "
        f"et al. 2020). Each split was decoded by {classifier_in_words(record)}{tested}. Its CCGP "
        "was the accuracy in one condition of each side that training had left out, averaged over "
        "all such pairs. Its PS was the mean cosine between the vectors that joined the sides, "
        f"under the best pairing{' that a local search found' * bool(n_cells > 2 * MOST_TRIED)}.",
        accuracy_in_words(record),
    ]
    if any("kinds" in test for test in record["tests"].values()):
        sentences.append(
            "A split that was a factor was tested within the levels of each other factor. For "
            "any other, the main effect was the split, all other contrasts of the conditions took "
            "the place of the interaction, and rotations kept to the terms of the design."
        )
    return " ".join(sentences)


DICHOTOMIES = Measure(
    name="dichotomies",
    column="ccgp",
    title="Dichotomies",
    label="CCGP",
    short="CCGP",
    meaning="A dichotomy splits the conditions in half. Its CCGP is how often a classifier names "
    "the side of conditions that it has not seen.",
    plan=_plan,
    test=joint_test,
    conclude=_conclude,
    options=DichotomyOptions,
    chance="chance",
    accuracies=("ccgp", "accuracy"),
    nulls=("geometric",),
    levels=("subject", "pseudo-population"),
    about_abstraction=True,
    averages_runs=False,
    methods=_methods,
    extras={"accuracy": ("Decoding accuracy", ""), "ps": ("Parallelism score", "")},
    refuses={
        "average": "Dichotomies are classified from single observations.",
        "shuffle": "Each subject has random geometries of their own.",
    },
    examples=("ses-*.npy --conditions trials.tsv --factors context,value,action",),
)


@DICHOTOMIES.public(DichotomyOptions)
def dichotomies(options: DichotomyOptions) -> RegionResult:
    """Score every way to split the cells in half: its decoding, its CCGP and its PS.

    Eight cells have 35 such dichotomies (Bernardi et al. 2020). One that is a factor takes its
    name, and one that is an interaction a name such as `a:b`. The others are named by the levels or
    the cells of their first side, which the table `dichotomies_sides` spells out.

    Returns
    -------
    RegionResult
        A row per region and `dichotomy`, with its `ccgp`, `accuracy`, `ps`, `p` and `p_fwe`. The
        error rate is controlled over regions and dichotomies together.

    Examples
    --------
    >>> cells = {"colour": ["red", "red", "blue", "blue"], "shape": ["o", "x", "o", "x"]}
    >>> square = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    >>> table = na.dichotomies(square, cells, factors=list(cells), permutations=0).table
    >>> dict(zip(table["dichotomy"], table["ps"].round(2)))
    {'colour': 1.0, 'shape': 1.0, 'colour:shape': -1.0}
    """
    return run(DICHOTOMIES, options)
