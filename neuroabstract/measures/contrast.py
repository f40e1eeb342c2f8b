"""A paired contrast of a measure, between two subsets of each subject's trials or two regions."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, TypeAlias, cast

import numpy as np

from neuroabstract.analysis.contexts import stacked
from neuroabstract.analysis.loop import run, second_level
from neuroabstract.analysis.measure import (
    Analysis,
    Measure,
    Plan,
    check_crossed,
    each_factor,
    measure_named,
)
from neuroabstract.analysis.on_folds import ClassifierOptions
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.shelf import Shelf
from neuroabstract.analysis.sources import Loaded
from neuroabstract.core.arrays import Bools, Floats, Ints, mean_of_scores
from neuroabstract.core.declared import declarations, option, revised
from neuroabstract.core.errors import InputError, counted, errors_in, listed, named
from neuroabstract.core.record import RegionRecord
from neuroabstract.core.regions import Places
from neuroabstract.geometry.subject import Held, grams_of, observations_of
from neuroabstract.inference.engine import Job, Scores, carry_out
from neuroabstract.inference.null import Null
from neuroabstract.inference.second_level import SecondLevel
from neuroabstract.measures import sides
from neuroabstract.measures.parallelism import PS
from neuroabstract.measures.populations import Part, pseudo_values
from neuroabstract.measures.shattering import ShatterOptions
from neuroabstract.measures.strength import (
    COMPARED,
    GAIN,
    NUMERATOR,
    SHAPE,
    STRENGTH,
    WORDS,
    Comparison,
    Signals,
)
from neuroabstract.results.region_result import RegionResult

_Side: TypeAlias = tuple[Bools, Plan]
"""Some of a subject's observations, and the measure as it is set up for them."""

ENDS = "first", "second"

_SESSIONS = (
    "On each side, the sessions' features were set side by side as one pseudo-population. Each "
    "session was left out in turn, and its pseudo-value took the place of a subject (Tukey 1958)."
)

_NAMES = {
    "ps": "PS",
    SHAPE: "cross-validated PS",
    STRENGTH: "signal",
    "decode": "decoding accuracy",
    "ccgp": "CCGP",
    "shatter": "shattering accuracy",
    "dimension": "dimensionality",
}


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
        (), "Two regions, or two windows of time such as 0:0.2,0.2:0.4.", metavar="A,B"
    )
    splits: int = revised(ShatterOptions, "splits", help="For shatter: the most splits to use.")

    without_subjects: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.by is None) != bool(self.between) or (self.values and self.between):
            raise InputError(
                f"Say what to contrast: two subsets of trials with {named('by')}, or two regions "
                f"or windows with {named('between')}."
            )
        if len(self.between) not in (0, 2):
            raise InputError(f"{named('between')} takes two, and has {len(self.between)}.")
        taken = declarations(_measure(self.measure).options)
        for name, declared in declarations(ShatterOptions).items():
            if name not in taken and getattr(self, name) != declared.default:
                raise InputError(f"{self.measure} has no use for {named(name)}. Leave it out.")


def _measure(name: str) -> Measure:
    return PS if name in WORDS else measure_named(name)


def _comparison(options: ContrastOptions) -> Comparison:
    def paired(tests: SecondLevel, scores: Floats) -> dict[str, Floats]:
        return tests.paired(scores[0] - scores[1])

    return Comparison(_measure(options.measure), options.measure, "difference", paired, paired)


def _plan(measure: Measure, sample: Sample, options: ContrastOptions) -> Plan:
    if options.measure in ("ps", SHAPE):
        check_crossed(sample, "PS")
    if options.by in sample.design.factors:
        raise InputError(
            f"'{options.by}' is a factor, so its subsets have no cell in common. Leave it out "
            f"of {named('factors')}, or give {named('by')} another column."
        )
    names, thins = tuple(options.between), options.measure not in WORDS
    words = f"between {'windows' if sides.is_windows(names) else 'regions'}"
    members: list[Bools] = [np.ones((2, len(design)), bool) for design in sample.designs]
    if options.by is not None:
        members, names = sides.subsets(sample, options.by, options.values)
        words = f"by {options.by}"
    repeats = list(map(sides.matched_repeats, sample.designs, members))
    draws = _thinned(sample, members, names, options) if thins else [[] for _ in members]
    plans = [plan for pairs in draws for pair in pairs for _, plan in pair]
    lines = [*dict.fromkeys(line for plan in plans for line in plan.warnings)]
    lines += _check_subjects(sample, draws if thins else repeats, options)
    name = _NAMES[options.measure]
    title = f"{name[0].upper()}{name[1:]} {words} ({' less '.join(names)})"
    naming = measure.naming | {"title": title, "label": f"Difference in {name}"}
    record: dict[str, object] = {"measure": naming, "sides": list(names)}
    if empty := sides.empty_cells(sample, members, names):
        record["empty_cells"] = empty
        lines.append(_about_cells(empty, len(sample.subjects), options))
    targets = plans[0].targets if plans else each_factor(sample.design)

    def places_of(given: Places) -> Places:
        return sides.between(given, names) if options.between else given

    def both_of(subject: Loaded) -> list[Held | None]:
        if options.between:
            return [sides.side_of(subject, name) for name in names]
        return [observations_of(subject.held, f"A contrast {words}") for _ in ENDS]

    def scores(number: int, both: Sequence[Held], places: Places, sites: Ints) -> Scores:
        def score(held: Held, side: _Side) -> Floats:
            job = next(side[1].jobs([Loaded(0, sides.among(held, side[0]), places)]))
            return carry_out(job, [], options.n_jobs).values

        each = zip(both, repeats[number], strict=False)
        found = [sides.signals_of(grams_of(*own, options.cleaning), options.n_jobs) for own in each]
        drawn = [list(map(score, both, pair)) for pair in draws[number]]
        values = np.reshape(drawn, (-1, 2, len(targets), len(sites)))
        return _difference(options, values, found, both if options.between else both[:1])

    def jobs(subjects: Iterable[Loaded]) -> Iterator[Job]:
        for subject in subjects:
            places, both = places_of(subject.places), cast(list[Held], both_of(subject))
            n = len(places.outer)
            yield Job(partial(scores, subject.number, both, places), n, n, subject.number)

    def jobs_of_sessions(subjects: Iterable[Loaded]) -> Iterator[Job]:
        sessions, found = list(subjects), []
        places = places_of(Places.of_sessions([session.places for session in sessions]))
        for side, name in enumerate(names):
            parts = []
            for number, _, own in sessions:
                rows = [pair[side][0] for pair in draws[number][:1]]
                rows = rows if thins else [design.complete for design in repeats[number][side:][:1]]
                if rows and (held := both_of(sessions[number])[side]):
                    own = (
                        places_of(own) if not options.between or sides.is_windows(names) else places
                    )
                    parts.append(Part(number, rows[0], Loaded(number, held, own)))
            inner = replace(_measure(options.measure), beside=False) if thins else None
            with errors_in(f"Side {name}"):
                found.append(pseudo_values(inner, options, sample, parts, places))
        for number in range(len(sessions)):
            own_values = [{key: x[number] for key, x in side.items()} for side in found]
            values = [side.pop("values") for side in own_values if thins]
            shape = -1, 2, len(targets), len(places.outer)
            counts = [side.pop("n_features") for side in own_values][: 2 - bool(options.by)]
            done = _difference(options, np.reshape(values, shape), own_values, ())
            done.details["n_features"] = done.details["n_expected"] = np.sum(counts, axis=0)
            yield Job(partial(_as_it_is, done), shape[-1], shape[-1], number)

    return Plan(
        targets=targets,
        jobs=jobs if options.level == "subject" else jobs_of_sessions,
        places=places_of,
        null=measure.null(options),
        warnings=lines,
        record=record,
    )


def _as_it_is(scores: Scores, sites: Ints) -> Scores:
    return scores


def _difference(
    options: ContrastOptions,
    values: Floats,
    signals: Sequence[dict[str, Floats]],
    each: Sequence[Held],
) -> Scores:
    """From one subject's (n_draws, 2, n_targets, n_sites) values, and each side's `signals_of`.

    Its details are `sides` (2, n_targets, n_sites), the scores averaged over the draws, and
    `halves` (2, 2, n_targets, n_sites), each side's numerator of `ps_cv` and its signal. Each
    context's signal is under `signal_first` and `signal_second`.
    """
    parts, details = np.full((2, *values.shape[1:]), np.nan), dict[str, Floats]()
    for side, own in enumerate(signals):
        found = own.pop("halves")
        by_factor = found.shape[1] == values.shape[2]
        parts[:, side] = found if by_factor else mean_of_scores(found, 1)[:, None]
        details |= {key.replace("/", f"_{ENDS[side]}/", 1): x for key, x in own.items()}
    values, none = parts[1:] if options.measure in WORDS else values, np.zeros(values.shape[-1])
    counts = [held.n_features for held in each]
    sparse = np.any([h.coverage.too_sparse(n) for h, n in zip(each, counts, strict=True)], 0)
    # A score needs its partner, on the second axis.
    values, parts = (np.where(sparse, np.nan, x + 0 * x[:, ::-1]) for x in (values, parts))
    first, second = means = mean_of_scores(values)
    details |= {"sides": means, "halves": parts, "n_features": none + np.sum(counts, 0)}
    details["n_expected"] = none + np.sum([held.coverage.n_expected for held in each], 0)
    return Scores(first - second, _of_sides(options, means, parts), details)


def _thinned(
    sample: Sample, members: Sequence[Bools], names: Sequence[str], options: ContrastOptions
) -> list[list[list[_Side]]]:
    """For each subject and draw, the two sides. A subject who cannot have a score has no draws."""
    inner, errors = replace(_measure(options.measure), beside=False), []
    chosen = replace(options, test="permutation", level="subject", pseudo_trials=None)
    # So that it need have no chance level.
    found: list[list[list[_Side]]] = [[] for _ in members]

    def side(number: int, rows: Bools, name: str) -> _Side:
        with errors_in(f"Among the trials with {options.by} {name}" if options.by else ""):
            return rows, inner.planned(sample.some([number], [rows]), chosen)

    for number, (design, both) in enumerate(zip(sample.designs, members, strict=True)):
        pairs = sides.matched_subsets(design, both, np.random.default_rng([options.seed, number]))
        try:
            found[number] = [list(map(side, [number] * 2, pair, names)) for pair in pairs]
        except InputError as error:
            errors.append(error)
    if errors and not any(found) and options.measure != "ps":
        raise errors[0]
    return found


def _of_sides(options: ContrastOptions, scores: Floats, halves: Floats) -> dict[str, Floats]:
    name = options.measure if options.measure in WORDS else _measure(options.measure).column
    both = {name: scores, STRENGTH: halves[1]} | ({NUMERATOR: halves[0]} if name == SHAPE else {})
    return {f"{key}_{end}": x[side] for key, x in both.items() for side, end in enumerate(ENDS)}


def _test(analysis: Analysis, nulls: Sequence[Null]) -> list[dict[str, Floats]]:
    options, each = cast(ContrastOptions, analysis.options), list(analysis.each)
    means = np.stack([scores.details["sides"] for scores in each], axis=1)
    parts = np.stack([scores.details["halves"] for scores in each], axis=2)
    test, tests, rows = _comparison(options).test, second_level(analysis.places.sites, options), []
    for t in range(means.shape[2]):
        top, signal = parts[:, :, :, t]
        lengths = np.array([stacked(each, f"{STRENGTH}_{end}", t) for end in ENDS])
        signals = Signals(top, signal, lengths + 0 * signal[:, :, None])
        rows.append(test(tests, means[:, :, t], signals))
        if options.measure == SHAPE:  # A subject's score is known only once everyone's signal is.
            means[:, :, t] = signals.ratios.contributions
            rows[-1] |= {f"{GAIN}_{end}": x for end, x in zip(ENDS, signals.gains, strict=True)}
    for scores, own in zip(each, means.swapaxes(0, 1), strict=True):
        scores.columns.update(_of_sides(options, own, scores.details["halves"]))
        scores.columns.update({"difference": own[0] - own[1]} if options.measure == SHAPE else {})
    analysis.each = analysis.tested = Shelf().add(*each)
    return rows


def _conclude(analysis: Analysis) -> None:
    comparison = _comparison(cast(ContrastOptions, analysis.options))
    found = analysis.test, analysis.places.sites, analysis.plan.targets
    analysis.warnings += comparison.cautions(*found)
    analysis.not_computed += comparison.not_computed(*found)
    analysis.record["test_sentences"] = [
        *[_SESSIONS] * (analysis.options.level != "subject"),
        "The differences were tested against 0 by a two-sided t-test, whose p came from the t "
        "distribution.",
        *comparison.sentences(analysis.test),
    ]


def _check_subjects(sample: Sample, pairs: Sequence[Sized], options: ContrastOptions) -> list[str]:
    """Warn of those who have no pair of sides, or refuse if nobody has."""
    lacking = [s.name for s, found in zip(sample.subjects, pairs, strict=True) if not found]
    need, fix = "trials on both sides", "Choose subsets that occur in the same cells"
    if options.measure in WORDS:
        need, fix = "two runs on both sides", f"Give more runs, or use {named('measure', 'ps')}"
    if len(lacking) == len(pairs):
        raise InputError(f"Too few cells have {need} to compute {_NAMES[options.measure]}. {fix}.")
    return [f"Subject {listed(lacking, 3)} has too few cells with {need}."] if lacking else []


def _about_cells(empty: list[dict[str, Any]], n_subjects: int, options: ContrastOptions) -> str:
    """Warn of cells that one side lacks, or refuse if it does so in everyone."""
    worst = max(empty, key=lambda entry: len(entry["subjects"]))
    problem = f"No trial of {worst['cell']} has {options.by} {worst['side']}"
    if len(worst["subjects"]) == n_subjects and options.measure != "ps":
        raise InputError(
            f"{problem}, and the sides need the same cells. Add those trials, or leave the cell "
            f"out: with {named('select')}, or by giving its trials n/a for {options.by}."
        )
    n_cells = counted(sum(len(entry["subjects"]) for entry in empty), "cell")
    return (
        f"{problem} in subject {listed(worst['subjects'], 3)}. Cells that a side lacks were left "
        f"out of both: {n_cells}, summed over subjects."
    )


def _methods(record: RegionRecord) -> str:
    settings, inner = record["settings"], _measure(record["settings"]["measure"])
    what = inner.methods(record) if callable(inner.methods) else inner.methods.format_map(settings)
    if settings["measure"] in WORDS:
        what = f"{what} {COMPARED[SHAPE]}" if settings["measure"] == SHAPE else COMPARED[STRENGTH]
    which = f" ({' less '.join(record['sides'])})" if "sides" in record else ""
    if settings["between"]:
        kind = "windows of time" if sides.is_windows(settings["between"]) else "regions"
        return f"{what} It was contrasted between two {kind}{which}."
    thinned = "thinned at random where their counts in a cell differed"
    thinned += " (the mean of ten draws)" * (settings["level"] == "subject")
    return (
        f"{what} It was contrasted between two subsets of trials by {settings['by']}{which}, "
        f"{'in the cells that both repeat' if settings['measure'] in WORDS else thinned}."
    )


CONTRAST = Measure(
    name="contrast",
    column="difference",
    title="Contrast of PS",
    label="Difference in PS",
    meaning="The difference is that of one measure between two subsets of trials or two regions, "
    "the first less the second.",
    plan=_plan,
    test=_test,
    conclude=_conclude,
    options=ContrastOptions,
    chance=0,
    levels=("subject", "pseudo-population"),
    pools_itself=True,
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
    """Test whether a measure differs between two subsets of trials, two regions or two windows.

    The difference, first less second, is tested over subjects, or over the sessions of a
    pseudo-population. To claim that a code is more
    abstract, contrast `ps_cv`: plain PS and accuracy also rise with the strength of the signal,
    whose own contrast is shown beside theirs. For those, each cell is thinned at random until both
    subsets have as many runs, blocks, trials and items of it.

    Returns
    -------
    RegionResult
        A row per region and factor, with the `difference`, its interval, `t`, `p` and `p_fwe`.

    Examples
    --------
    >>> trials = {"a": [0, 0, 1, 1] * 2, "b": [0, 1] * 4, "day": [1] * 4 + [2] * 4}
    >>> noise = list(np.random.default_rng(0).normal(size=(8, 8, 20)))
    >>> na.contrast(noise, trials, factors=["a", "b"], by="day", values=[2, 1])
    PS by day (2 less 1) in 8 subjects, 1 region (all)
    ...
    """
    return run(CONTRAST, options)
