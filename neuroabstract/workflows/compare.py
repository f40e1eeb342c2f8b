"""Relating subjects' scores to their group, or to another measure of them."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.analysis.loop import finished, second_level
from neuroabstract.analysis.tables import cluster_table, tidy
from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.core.axes import Axis, crossed
from neuroabstract.core.catalogue import MEASURES
from neuroabstract.core.declared import REQUIRED, option, takes
from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import InputError, errors_in, listed, named, warn
from neuroabstract.core.options import CorrectionOptions
from neuroabstract.core.options.inputs import path_of
from neuroabstract.core.record import Compared, Naming, RegionRecord
from neuroabstract.io.names import bare_subject
from neuroabstract.io.record import paths_among
from neuroabstract.measures.contrast import ENDS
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
from neuroabstract.results.result import made_from
from neuroabstract.results.saved import one_result, saved_results
from neuroabstract.workflows import between_subjects as between


@dataclass(frozen=True, eq=False)
class CompareOptions(CorrectionOptions):
    """See `compare`."""

    result: Any = option(REQUIRED, "Of any measure, or its folder or main table.", recorded=False)
    participants: Any = option(
        REQUIRED, "A table with a row per `subject` or `participant_id`.", recorded=False
    )
    _: KW_ONLY
    groups: str | None = option(
        None, "A column of groups. Two give t, the first less the second, and more F.", form="sides"
    )
    values: Sequence[Any] | None = option(
        None, "The groups. By default all of the column's values, in sorted order.", form="python"
    )
    score: str | None = option(None, "A column of numbers, for Pearson's r.", metavar="COLUMN")
    covariates: Sequence[str] = option(
        (), "Columns to adjust for, such as age or motion. One without numbers holds categories."
    )
    measure: str | None = option(
        None,
        "What is compared: ps_cv for the shape of a code, signal for its strength, or by default "
        "the result's own measure. In a folder of several results, a measure's name picks one.",
        metavar="NAME",
    )


@takes(CompareOptions)
def compare(options: CompareOptions) -> RegionResult:
    """Test whether subjects' scores differ between groups, or go with another measure of them.

    Groups get Welch's t or F, which let them differ in spread, and a score gets Pearson's r. With
    covariates these come from a linear model. Family-wise error is controlled by permuting the
    subjects, and for groups also by flipping signs. To claim that a code is more abstract, compare
    `ps_cv`: plain PS and accuracy also rise with the strength of the signal, whose own comparison
    is shown beside theirs.

    Returns
    -------
    RegionResult
        A row per region and factor, with the effect as `difference`, `r` or `f`, `p` and `p_fwe`.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(6, 4, 20))
    >>> cells = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}
    >>> result = na.parallelism(noise, cells, factors=["a", "b"], permutations=0)
    >>> people = pd.DataFrame({"subject": range(1, 7), "age": [20, 31, 25, 47, 52, 38]})
    >>> na.compare(result, people, score="age")
    Parallelism against age in 6 subjects, 1 region (all)
    ...
    """
    if (options.groups is None) == (options.score is None):
        raise InputError(
            f"Name one column of the participants table: {named('groups')} or {named('score')}."
        )
    source, measured = _source(options)
    quantity, (sites, targets) = measured["column"], source._axes()
    table, names = _in_order(source, sites, targets), pd.Index(source.record["subjects"])
    shape = len(names), len(targets), len(sites)
    values = table[NUMERATOR if quantity == SHAPE else quantity].to_numpy(float).reshape(shape)
    scored = ~np.isnan(values).all(axis=(1, 2)) | np.isnan(values).all()
    of_change = source.record["settings"].get("measure") == SHAPE and quantity not in WORDS
    with errors_in(path_of(options.participants)):
        by, covariates, reasons = _participants(options, names[scored].tolist())
        plain, robust = (between.BetweenSubjects(by, covariates, robust=r) for r in (False, True))
    test, kept = robust if quantity == SHAPE or of_change else plain, by.index.tolist()
    comparison = Comparison(source._view.measure, quantity, test.statistic, test.ask, robust.ask)

    def by_side(columns: list[str], target: int) -> Floats:
        """(n_sides, n_subjects, n_columns, n_sites), with NaN for a column that is not there."""
        rows = np.arange(len(table)).reshape(shape)[names.isin(kept), target]
        found = table.iloc[rows.ravel()].reindex(columns=columns).to_numpy(float)
        found = found.reshape(*rows.shape, -1).swapaxes(1, 2)
        return np.where(test.members[..., None, None], found, np.nan)

    def signals(target: int, end: str = "") -> Signals:
        """A result without the contexts' own signals has just their mean."""
        contexts = [str(x) for x in table if re.fullmatch(rf"{STRENGTH}{end}_\d+", str(x))]
        parts = by_side([NUMERATOR + end, STRENGTH + end, *(contexts or [STRENGTH + end])], target)
        score = None if test.groups else by.to_numpy()
        return Signals(parts[:, :, 0], parts[:, :, 1], parts[:, :, 2:], score)

    rows, each_target, tests = [], [], second_level(sites, options)
    has_contexts = f"{STRENGTH}_first_1" in table or f"{STRENGTH}_1" in table
    for t in range(len(targets)):
        own, parts = by_side([quantity], t)[:, :, 0], signals(t)
        if of_change and has_contexts:  # Each group has its own lengths, on each side.
            own = np.subtract(*(signals(t, f"_{end}").ratios.contributions for end in ENDS))
        rows.append(comparison.test(tests, own, parts))
        own = parts.ratios.contributions if quantity == SHAPE else own
        means = {"mean": mean_of_scores(own, 1)}
        means |= {GAIN: parts.gains} if quantity == SHAPE else {}
        rows[-1] |= {f"{k}_{g}": x[n] for k, x in means.items() for n, g in enumerate(test.groups)}
        each_target.append(mean_of_scores(own))
    found = finished(rows, options)
    counts = {"n_subjects": (~np.isnan(values[names.isin(kept)])).sum(axis=0)}
    tables = {"compare": (main := tidy(sites, targets, found | counts))}
    if "cluster" in found:
        tables["compare_clusters"] = cluster_table(main, test.statistic, targets, two_sided=True)
    each = {"value": np.stack(each_target, axis=1)}
    each["group" if test.groups else "score"] = by.to_numpy()[:, None, None]
    tables["compare_subjects"] = tidy(sites, targets, each, kept)

    compared: Any = {k: v for k, v in source.record.items() if k in Compared.__annotations__}
    compared["settings"] = compared["settings"] | {"level": "subject"}  # Whose scores these are.
    absent = [name for name, reason in reasons.items() if reason.startswith("no value")]
    unscored = dict.fromkeys(names[~scored], f"no {quantity}")
    lines = [f"No value for {by.name} in subject {listed(absent)}."] if absent else []
    lines += [f"Subject {listed(unscored)} has no {quantity} in any region."] if unscored else []
    lines += test.unreachable(options)
    if (quantity == SHAPE or of_change) and not has_contexts:
        lines.append(
            f"This {source._name} result is from an earlier release, whose ps_cv also fell when "
            f"the code was only weaker in one context. Run {source._name} again."
        )
    if source.record["settings"].get("measure") not in WORDS:  # As that of a contrast may be.
        lines += comparison.cautions(found, sites, targets)
    words = [COMPARED[quantity]] if quantity in COMPARED else []
    record = RegionRecord(
        simulated=source.record["simulated"],
        axes=source.record["axes"],
        factors=source.record["factors"],
        region_set=source.record["region_set"],
        measure=test.naming(measured),
        compared=compared | {"measure": measured},
        inputs=paths_among(options.result, options.participants),
        made_from=made_from(source),
        subjects=kept,
        settings={"level": "subject"} | options.settings(),
        method=test.method(options),
        tests={},
        test_sentences=[*words, *test.sentences(options), *comparison.sentences(found)],
        left_out=[{"subject": name, "reason": why} for name, why in (unscored | reasons).items()],
        not_computed=comparison.not_computed(found, sites, targets),
        warnings=lines,
    )
    warn(lines)
    return RegionResult(tables, record, source._view.footprint)


def _source(options: CompareOptions) -> tuple[RegionResult, Naming]:
    """The result, and the naming of what is compared in it."""
    wanted, results = options.measure, saved_results(options.result, list(MEASURES))
    chosen = [r for r in results if r._name == ("ps" if wanted in WORDS else wanted)] or results
    source = chosen[0] if len(chosen) == 1 else one_result(options.result, list(MEASURES))
    assert isinstance(source, RegionResult)
    settings, measured = source.record["settings"], source.record["measure"]
    if source.subjects.empty or settings["level"] not in ("subject", "group-mean"):
        raise InputError(
            f"At the level {settings['level']}, subjects have no independent scores to compare. "
            f"Run {source._name} again with {named('level', 'subject')}."
        )
    own = settings.get("measure") or measured["name"]  # A contrast is of another measure.
    if wanted in (None, own, measured["name"], measured["column"]):
        return source, measured
    filled = source.subjects.dropna(axis=1, how="all")
    others = [name for name in WORDS if (NUMERATOR if name == SHAPE else name) in filled]
    if wanted not in others:
        raise InputError(
            f"The {source._name} result has no {wanted} to compare; choose one of "
            f"{listed([own, *others])}. For ps_cv or signal, run ps on data in which conditions "
            f"are repeated, or contrast with that {named('measure')}."
        )
    label = WORDS[wanted][0]
    return source, Naming(name=measured["name"], column=wanted, title=label, label=label)


def _participants(
    options: CompareOptions, subjects: list[str]
) -> tuple[between.Column, list[between.Column], dict[str, str]]:
    """The predictor by subject, the covariates, and why each other subject cannot be compared."""
    column, adjusted = options.groups or options.score or "", dict.fromkeys(options.covariates)
    path = Path(path_of(options.participants) or "The table of participants")
    rows = between.rows_of(subjects, options.participants, [column, *adjusted], path)
    if options.groups:
        values = between.as_groups(rows[column], options.values)
    else:
        values = between.as_numbers(rows[column], path).dropna()
    covariates = [between.as_covariate(rows.loc[values.dropna().index], c, path) for c in adjusted]
    by = values.set_axis(rows[SUBJECT][values.index])
    why = {s: f"{'another value of' if s in by else 'no value for'} {column}" for s in subjects}
    return by.dropna(), covariates, {s: why[s] for s in subjects if pd.isna(by.get(s))}


def _in_order(result: RegionResult, sites: Axis, targets: Axis) -> pd.DataFrame:
    """The subjects' rows, by subject, then target, then site.

    They are found by their keys, since a saved table may have been sorted.
    """
    table, whose = result.subjects.copy(), pd.Series(result.record["subjects"], name=SUBJECT)
    if f"{STRENGTH}_first" in table:  # Beside a contrast stands that of the signal.
        table[STRENGTH] = table[f"{STRENGTH}_first"] - table[f"{STRENGTH}_second"]
    table[SUBJECT] = table[SUBJECT].map({s: bare_subject(s) for s in table[SUBJECT].unique()})
    family = sites.keys[result.record["axes"]["family"]]
    keys = crossed(whose.map(bare_subject).to_frame(), targets.keys, family)
    return table.set_index(list(keys)).reindex(pd.MultiIndex.from_frame(keys))
