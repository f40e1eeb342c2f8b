"""The sentences of a methods paragraph on an analysis of regions."""

from collections.abc import Collection, Iterator
from typing import cast

from neuroabstract.core.axes import REGION, TIME, TRAIN, target_noun
from neuroabstract.core.errors import counted, joined
from neuroabstract.core.measure import Description
from neuroabstract.core.options import CORRECTIONS, NULLS, OVER_NEIGHBOURS, SHUFFLES
from neuroabstract.core.record import RegionRecord, Shuffling, unit_of
from neuroabstract.glm.record import first_level_sentences
from neuroabstract.inference.correction import ALPHA

_IN_A_FAMILY = {REGION: "regions", TIME: "times", TRAIN: "pairs of train and test"}


def region_sentences(
    record: RegionRecord, measure: Description, columns: Collection[str]
) -> Iterator[str]:
    """From series to corrected p-values. `columns` are those of the main table that have values."""
    measured, settings = record.get("compared", record), record["settings"]
    if "first_level" in measured:
        yield from first_level_sentences(measured["first_level"])
    yield _sample(record)
    if "methods" in record["region_set"]:
        yield record["region_set"]["methods"]
    yield from measure.options.sentences(measured["settings"])
    if "pseudo_trials" in record:
        yield _pseudo_population(record, measure)
    sentence = measure.methods
    if isinstance(sentence, str):
        yield sentence.format_map(measured["settings"])
    else:
        yield sentence(cast(RegionRecord, {**record, **measured}))
    yield from (sentence for name, (_, sentence) in measure.extras.items() if name in columns)
    if "p" not in columns:
        yield "No test was made."
        return
    yield from record.get("test_sentences") or [_test(record, measure)]
    if settings["fdr"] or "p_fwe" in columns:
        yield _correction(record)


def _correction(record: RegionRecord) -> str:
    settings, targets = record["settings"], record["axes"]["targets"]
    family = joined(_IN_A_FAMILY[key] for key in record["axes"]["family"] if key in _IN_A_FAMILY)
    over = target_noun(targets, plural=True) if targets and settings["family"] != "regions" else ""
    if targets:
        family += f" and {over}" if over else f", for each {target_noun(targets)},"
    if settings["fdr"]:
        rule = f"{family.rstrip(',')} (Benjamini and Hochberg 1995)"
        return f"The false discovery rate was controlled at {ALPHA} over {rule}."
    as_named = record["tests"] or settings["correction"] in OVER_NEIGHBOURS
    statistic = "z under the shuffles" if record["tests"] else "the test statistic"
    rule = CORRECTIONS[settings["correction"] if as_named else "step-down"]
    rule = rule.format(statistic=statistic, cluster_threshold=settings["cluster_threshold"])
    if not record["tests"]:
        kind = "permutations of subjects" if "compared" in record else "sign flips"
        rule += f", under {kind} (at most {settings['permutations']:,}; seed {settings['seed']})"
    rule += f", and Bonferroni's rule over {over}" if over else ""
    return f"Family-wise error was controlled at {ALPHA} over {family} by {rule}."


def _sample(record: RegionRecord) -> str:
    factors = joined(f"{f} ({len(levels)} levels)" for f, levels in record["factors"].items())
    regions = record["region_set"]
    source = f" ({regions['citation'].partition(', ')[0]})" if "citation" in regions else ""
    where = f"the region set {regions['name']}{source}"
    where = "all features as one region" if regions["name"] == "all" else where
    sample = counted(len(record["subjects"]), unit_of(record))
    return f"We analysed {factors} in {sample}, with {where}."


def _pseudo_population(record: RegionRecord, measure: Description) -> str:
    n, seed = record["pseudo_trials"], record["settings"]["seed"]
    first = "The features of all sessions were set side by side as one pseudo-population"
    if not n:
        return f"{first}, whose inner products were the sums of the sessions' own."
    how = f"{counted(n, 'trial')} of each condition were drawn once, without replacement"
    if measure.averages_runs:
        how = f"all trials of each condition were dealt at random into {counted(n, 'average')}"
    return f"{first}. In each session, {how} (seed {seed}), the same for all of its features."


def _test(record: RegionRecord, measure: Description) -> str:
    settings = record["settings"]
    if "compared" in record:  # Earlier records have no sentences of their own.
        sides = record["measure"]["title"].rpartition(" by ")[2]
        if settings["groups"]:
            return f"Subjects' scores were compared by {sides} with Welch's two-sided t-test."
        return f"Subjects' scores were correlated with {settings['score']} (Pearson, two-sided)."
    if settings["test"] == "random-effects":
        sides, level = "two" if measure.two_sided else "one", "chance" if measure.chance else "0"
        return f"Subjects' scores were tested against {level} by a {sides}-sided t-test."
    statistic, moved = "The score", NULLS[settings["null"]]
    has_runs = record.get("repeats", "runs") == "runs" and "pseudo_trials" not in record
    if settings["null"] == "within" and has_runs and "repeats" in record:
        moved += ", alike in all runs"
    elif settings["null"] == "within-run" and not has_runs:
        moved = "a factor's levels separately within each set of repeats"
    elif settings["null"] == "within-run" and record.get("runs_in_sets"):
        moved = "a factor's levels separately within each set of runs that was held out together"
    elif settings["null"] == "free" and not measure.averages_runs:
        moved = "the labels of all observations that were held out together"
    if len(record["subjects"]) > 1 and settings["level"] in ("subject", "across-subjects"):
        statistic = "The mean score over subjects"
        moved += f", {SHUFFLES[settings['shuffle']]}"
    if settings["test"] == "prevalence":
        statistic = "For population prevalence (Allefeld et al. 2016), the lowest subject's score"
    if settings["null"] != "within" and not record["axes"]["targets"]:
        moved = moved.replace("a factor's levels", "the conditions")
    counts = joined(dict.fromkeys(map(shuffles_in_words, record["tests"].values())))
    return f"{statistic} was tested by permuting {moved} ({counts}; seed {settings['seed']})."


def shuffles_in_words(test: Shuffling) -> str:
    """`1,000 shuffles`, or `all 24 labellings`."""
    if test["exact"]:
        return f"all {test['shuffles'] + 1:,} labellings"
    return counted(test["shuffles"], "shuffle")
