"""Relating subjects' scores to their group, or to another measure of them."""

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
from neuroabstract.inference.ratio import Ratios
from neuroabstract.io.names import bare_subject
from neuroabstract.io.record import paths_among
from neuroabstract.measures.strength import COMPARED, NUMERATOR, SHAPE, STRENGTH, WORDS, Comparison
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

    Two groups get Welch's t, and a score Pearson's r, both two-sided. Covariates, or more groups,
    make it a linear model. Family-wise error is controlled by permuting the subjects. To claim that
    a code is more abstract, compare `ps_cv`: plain PS and accuracy also rise with the strength of
    the signal, whose own comparison is shown beside theirs.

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
    columns = [NUMERATOR, STRENGTH, NUMERATOR if quantity == SHAPE else quantity]
    values, names = _as_arrays(source, columns, sites, targets), pd.Index(source.record["subjects"])
    scored = ~np.isnan(values[2]).all(axis=(1, 2)) | np.isnan(values[2]).all()
    with errors_in(path_of(options.participants)):
        by, covariates, reasons = _participants(options, names[scored].tolist())
        plain, robust = (between.BetweenSubjects(by, covariates, robust=r) for r in (False, True))
    test, kept = robust if quantity == SHAPE else plain, by.index.tolist()
    comparison = Comparison(source._view.measure, quantity, test.statistic, plain.ask, robust.ask)

    by_side = np.where(test.members[..., None, None], values[:, None, names.isin(kept)], np.nan)
    halves, scores, tests = by_side[:2], by_side[2], second_level(sites, options)
    rows = [comparison.test(tests, scores[:, :, t], halves[..., t, :]) for t in range(len(targets))]
    found, counts = finished(rows, options), {"n_subjects": (~np.isnan(scores)).sum(axis=(0, 1))}
    scores = Ratios(*halves).contributions if quantity == SHAPE else scores
    means = {f"mean_{name}": mean_of_scores(scores[n]) for n, name in enumerate(test.groups)}
    tables = {"compare": (main := tidy(sites, targets, found | means | counts))}
    if "cluster" in found:
        tables["compare_clusters"] = cluster_table(main, test.statistic, targets, two_sided=True)
    each = {"value": mean_of_scores(scores)}
    each["group" if test.groups else "score"] = by.to_numpy()[:, None, None]
    tables["compare_subjects"] = tidy(sites, targets, each, kept)

    compared: Any = {k: v for k, v in source.record.items() if k in Compared.__annotations__}
    compared["settings"] = compared["settings"] | {"level": "subject"}  # Whose scores these are.
    absent = [name for name, reason in reasons.items() if reason.startswith("no value")]
    unscored = dict.fromkeys(names[~scored], f"no {quantity}")
    lines = [f"No value for {by.name} in subject {listed(absent)}."] if absent else []
    lines += [f"Subject {listed(unscored)} has no {quantity} in any region."] if unscored else []
    lines += test.unreachable(options)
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


def _as_arrays(result: RegionResult, columns: list[str], sites: Axis, targets: Axis) -> Floats:
    """(n_columns, n_subjects, n_targets, n_sites), with NaN for a column that is not there.

    Rows are found by their keys, since a saved table may have been sorted.
    """
    table, whose = result.subjects.copy(), pd.Series(result.record["subjects"], name=SUBJECT)
    if f"{STRENGTH}_first" in table:  # Beside a contrast stands that of the signal.
        table[STRENGTH] = table[f"{STRENGTH}_first"] - table[f"{STRENGTH}_second"]
    table[SUBJECT] = table[SUBJECT].map({s: bare_subject(s) for s in table[SUBJECT].unique()})
    family = sites.keys[result.record["axes"]["family"]]
    keys = crossed(whose.map(bare_subject).to_frame(), targets.keys, family)
    values = table.set_index(list(keys)).reindex(pd.MultiIndex.from_frame(keys), columns=columns)
    return values.to_numpy(float).T.reshape(len(columns), len(whose), len(targets), len(sites))
