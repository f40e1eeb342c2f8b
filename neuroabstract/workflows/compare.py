"""Relating subjects' scores to their group, or to another measure of them."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.analysis.tables import cluster_table, tidy
from neuroabstract.analysis.testing import finished, second_level
from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.core.axes import Axis
from neuroabstract.core.catalogue import MEASURES
from neuroabstract.core.declared import REQUIRED, option, takes
from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import InputError, errors_in, listed, named, warn
from neuroabstract.core.options import CorrectionOptions
from neuroabstract.core.record import Compared, Naming, RegionRecord
from neuroabstract.inference.ratio_difference import Ratios
from neuroabstract.io.inputs import bare_subject
from neuroabstract.io.record import paths_among
from neuroabstract.measures.strength import COMPARED, NUMERATOR, SHAPE, STRENGTH, WORDS, Comparison
from neuroabstract.results.region_result import RegionResult
from neuroabstract.results.result import made_from
from neuroabstract.results.saved import one_result, saved_results
from neuroabstract.workflows import participants
from neuroabstract.workflows.between_subjects import BetweenSubjects
from neuroabstract.workflows.participants import Predictor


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
    names, quantity = np.array(source.record["subjects"]), measured["column"]
    sites, targets = source._axes()
    wanted = [NUMERATOR, STRENGTH, NUMERATOR if quantity == SHAPE else quantity]
    values = _as_arrays(source, wanted, sites.names)
    scored = ~np.isnan(values[2]).all(axis=(1, 2)) | np.isnan(values[2]).all()
    names, unscored, values = names[scored], names[~scored].tolist(), values[:, scored]
    test = _test(options, names.tolist())
    predictor = test.predictor
    comparison = Comparison(
        source._view.measure, quantity, test.statistic, test.ask, partial(test.ask, robust=True)
    )

    values = values[:, None, predictor.known]
    by_side = np.where(predictor.members[..., None, None], values, np.nan)
    halves, scores = by_side[:2], by_side[2]
    tests = second_level(sites, options)
    rows = [
        comparison.test(tests, scores[:, :, f], halves[:, :, :, f]) for f in range(len(targets))
    ]
    found = finished(rows, options)
    n_subjects = (~np.isnan(scores)).sum(axis=(0, 1))
    scores = Ratios(*halves).contributions if quantity == SHAPE else scores
    means = zip(predictor.groups, mean_of_scores(scores, 1), strict=False)
    columns = found | {f"mean_{group}": mean for group, mean in means} | {"n_subjects": n_subjects}
    tables = {"compare": tidy(sites, targets, columns)}
    if "cluster" in found:
        tables["compare_clusters"] = cluster_table(
            tables["compare"], test.statistic, targets, two_sided=True
        )
    kept, absent = names[predictor.known].tolist(), names[predictor.absent].tolist()
    tables["compare_subjects"] = _subjects(sites, targets, kept, predictor, scores)

    compared: Any = {k: v for k, v in source.record.items() if k in Compared.__annotations__}
    compared["settings"] = compared["settings"] | {"level": "subject"}  # Whose scores these are.
    reasons = np.where(predictor.absent, "no value for", "another value of")
    lines = [f"No value for {predictor.column} in subject {listed(absent)}."] if absent else []
    lines += [f"Subject {listed(unscored)} has no {quantity} in any region."] if unscored else []
    lines += test.unreachable(options)
    if source.record["settings"].get("measure") not in WORDS:  # As that of a contrast may be.
        lines += comparison.cautions(found, sites.names, targets.names)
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
        method=test.method(options, robust=quantity == SHAPE),
        tests={},
        test_sentences=[
            *(words for name, words in COMPARED.items() if name == quantity),
            *test.sentences(options, robust=quantity == SHAPE),
            *comparison.sentences(found),
        ],
        left_out=[{"subject": name, "reason": f"no {quantity}"} for name in unscored]
        + [
            {"subject": str(names[n]), "reason": f"{reasons[n]} {predictor.column}"}
            for n in np.flatnonzero(~predictor.known)
        ],
        not_computed=comparison.not_computed(found, sites.names, targets.names),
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
    if source.subjects.empty:
        raise InputError(
            "A pseudo-population has one score for all of its sessions, so there are no subjects' "
            f"scores to compare. Run {source._name} again with {named('level', 'subject')}."
        )
    if source.record["settings"]["level"] not in ("subject", "group-mean"):
        raise InputError("Scores across subjects depend on each other. Use the subject level.")
    measured = source.record["measure"]
    contrasted = source.record["settings"].get("measure")
    if wanted in (None, measured["name"], measured["column"], contrasted):
        return source, measured
    if contrasted:
        raise InputError(
            f"The contrast is of {contrasted}. Run contrast again with {named('measure', wanted)}, "
            "and compare that."
        )
    if wanted not in WORDS:
        choices = listed([measured["name"], *WORDS])
        raise InputError(f"{named('measure')} is '{wanted}'; choose one of {choices}.")
    needed = source.subjects.get(NUMERATOR if wanted == SHAPE else STRENGTH)
    if needed is None or needed.isna().all():
        raise InputError(
            f"The {measured['name']} result has no {wanted} to compare. Run ps on data in which "
            "conditions are repeated, with this release, and compare that."
        )
    label = WORDS[wanted][0]
    return source, Naming(name=measured["name"], column=wanted, title=label, label=label)


def _test(options: CompareOptions, names: list[str]) -> BetweenSubjects:
    given, column = options.participants, options.groups or options.score or ""
    origin = given if isinstance(given, str | os.PathLike) else ""
    path, adjusted = Path(origin or "The participants"), list(dict.fromkeys(options.covariates))
    if column in adjusted:
        raise InputError(f"The covariate '{column}' is the same as what is tested. Leave it out.")
    with errors_in(origin):
        cells = participants.of_subjects(given, [column, *adjusted], names)
        if options.groups:
            predictor = participants.as_groups(cells[column], options.values)
        else:
            predictor = participants.as_score(cells[column], path)
        kept = np.array(names)[predictor.known].tolist()
        covariates = participants.as_covariates(cells.loc[predictor.known, adjusted], kept, path)
        return BetweenSubjects(
            predictor, covariates, participants.linear_model(predictor, covariates)
        )


def _as_arrays(result: RegionResult, columns: list[str], regions: Sequence[str]) -> Floats:
    """(n_columns, n_subjects, n_factors, n_regions), with NaN for a column that is not there.

    Rows are found by their keys, since a saved table may have been sorted.
    """
    factors, subjects = result._view.factors, pd.Index(result.record["subjects"]).map(bare_subject)
    table = result._view.keyed(result.subjects)
    if f"{STRENGTH}_first" in table:  # Beside a contrast stands that of the signal.
        table[STRENGTH] = table[f"{STRENGTH}_first"] - table[f"{STRENGTH}_second"]
    table[SUBJECT] = table[SUBJECT].map({s: bare_subject(s) for s in table[SUBJECT].unique()})
    wanted = pd.MultiIndex.from_product([subjects, factors, regions])
    values = table.set_index([SUBJECT, "factor", "region"]).reindex(index=wanted, columns=columns)
    return values.to_numpy(float).T.reshape(len(columns), len(subjects), len(factors), -1)


def _subjects(
    sites: Axis, targets: Axis, names: list[str], by: Predictor, scores: Floats
) -> pd.DataFrame:
    table, n_rows = (
        tidy(sites, targets, {"value": mean_of_scores(scores)}, names),
        len(sites) * len(targets),
    )
    if by.groups:
        return table.assign(group=np.take(by.groups, by.values.astype(int)).repeat(n_rows))
    return table.assign(score=by.values.repeat(n_rows))
