"""A methods paragraph: the sentences on an analysis of regions, and their references."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import cast

from neuroabstract.core import claims
from neuroabstract.core.axes import FACTOR, TIME, TRAIN, target_noun
from neuroabstract.core.errors import counted, joined
from neuroabstract.core.groups import OBSERVATION, STRETCH
from neuroabstract.core.measure import Description
from neuroabstract.core.options import CORRECTIONS, NULLS, OVER_NEIGHBOURS, SHUFFLES
from neuroabstract.core.record import RegionRecord, Shuffling, unit_of
from neuroabstract.decoding.pseudo_trials import N_DRAWS
from neuroabstract.glm.record import first_level_sentences
from neuroabstract.inference.correction import ALPHA
from neuroabstract.report.works import WORKS
from neuroabstract.viz.view import View

GROUPS = {OBSERVATION: "repeats", STRETCH: "stretches of time"}
"""The plurals that an `s` does not make."""


def region_sentences(view: View) -> Iterator[str]:
    """From series to corrected p-values."""
    record, measure = view.record, view.measure
    measured, settings = record.get("compared", record), record["settings"]
    if "first_level" in measured:
        yield from first_level_sentences(measured["first_level"])
    yield from _sample(view)
    if "methods" in record["region_set"]:
        yield record["region_set"]["methods"]
    yield from measure.options.sentences(measured["settings"] | {"time_unit": view.time.name})
    if "pseudo_trials" in record:
        yield _pseudo_population(record, measure)
    sentence = measure.methods
    if isinstance(sentence, str):
        yield sentence.format_map(measured["settings"])
    else:
        yield sentence(cast(RegionRecord, {**record, **measured}))
    yield from (words for name, (_, words) in measure.extras.items() if words and view.knows(name))
    if measure.accuracies and view.knows(f"{measure.column}_low"):
        yield (
            "The 95% interval of an accuracy spanned both the t interval over any three or more "
            "subjects and the interval of Wilson 1927 for half as many independent observations."
        )
    if not view.knows("p"):
        yield "No test was made."
        return
    yield from record.get("test_sentences") or [_test(record, measure)]
    if settings["fdr"] or view.knows("p_fwe"):
        yield from _correction(view)


def groups_in_words(record: RegionRecord) -> str:
    """For a summary: what was kept apart. Empty if the record does not say."""
    if "groups" not in record:
        return ""
    groups, n = record["groups"], len(record["groups"]["unrepeated"])
    if n >= len(record["subjects"]):
        return "" if "distances" in record else "No cell is repeated, so plain products were used."
    plain = f" Plain products in {counted(n, unit_of(record))} with no repeats." if n else ""
    return f"Groups: {_groups(record)}. Items: {joined(groups['items']) or 'none'}.{plain}"


def n_lost(record: RegionRecord) -> dict[str, int]:
    """How many of each `observation` and `feature` were left out, if any, summed over subjects."""
    nouns = "observation", "feature"
    sums = {noun: sum(entry.get(f"{noun}s", 0) for entry in record["left_out"]) for noun in nouns}
    return {noun: n for noun, n in sums.items() if n}


def _groups(record: RegionRecord) -> str:
    return joined((GROUPS.get(unit, f"{unit}s") for unit in record["groups"]["units"]), "or")


def _kinds(record: RegionRecord) -> list[str]:
    used = {kind for test in record["tests"].values() for kind in test.get("kinds", ())}
    return [kind for kind in claims.KINDS if kind in used]


def _default_test(record: RegionRecord, measure: Description) -> Iterator[str]:
    kinds, settings, groups = _kinds(record), record["settings"], record["groups"]
    if set(kinds) & {claims.SUBJECTS, claims.CHANCE, claims.OWN_CONTEXTS}:
        within = " within each level of each other factor in turn"
        within *= measure.about_abstraction and record["axes"]["targets"] == [FACTOR]
        products = f"inner products only between different {_groups(record)}"
        products += f" and different items ({joined(groups['items'])})" * bool(groups["items"])
        if len(groups["unrepeated"]) >= len(record["subjects"]):
            products = "plain inner products, as no condition was repeated"
            products = "those inner products" if "distances" in record else products
        yield f"The test used orthonormal contrasts of the levels{within}, and {products}."
    yield from (claims.KINDS[kind][1].format(unit=unit_of(record)) for kind in kinds)
    if set(kinds) - {*claims.BY_FORMULA, claims.JACKKNIFE}:
        yield f"There were {settings['permutations']:,} draws (seed {settings['seed']})."
    if len(set(kinds) - {claims.JACKKNIFE}) > 1 or (
        measure.about_abstraction and len(record["factors"]) > 2
    ):
        yield "The p-value was the largest of these tests' (Berger 1982), also after correction."
    if claims.CONTEXTS in kinds:
        yield "A code was abstract if it passed all, and aligned if all but that of contexts."


def _correction(view: View) -> Iterator[str]:
    record = view.record
    settings, targets, kinds = record["settings"], record["axes"]["targets"], _kinds(record)
    sizes = {"region": len(view.regions), view.time.noun: len(view.axes.get(TIME, [0]))}
    parts = [counted(n, noun) for noun, n in sizes.items() if n > 1]
    parts += [f"{len(view.axes[TRAIN]) ** 2:,} pairs of train and test"] if view.transfers else []
    over = target_noun(targets, plural=True) if targets and settings["family"] != "regions" else ""
    if not (family := joined([*parts, *filter(None, [over])])):
        return
    family += f", for each {target_noun(targets)}," if targets and not over else ""
    if settings["fdr"]:
        rule = f"{family.rstrip(',')} (Benjamini and Hochberg 1995)"
        yield f"The false discovery rate was controlled at {ALPHA} over {rule}."
        return
    as_named = record["tests"] or settings["correction"] in OVER_NEIGHBOURS
    statistic = (
        f"z under the {'draws' if kinds else 'shuffles'}"
        if record["tests"]
        else "the test statistic"
    )
    rule = CORRECTIONS[settings["correction"] if as_named else "step-down"]
    rule = rule.format(statistic=statistic, cluster_threshold=settings["cluster_threshold"])
    if not record["tests"]:
        kind = "permutations of subjects" if "compared" in record else "sign flips"
        rule += f", under {kind} (at most {settings['permutations']:,}; seed {settings['seed']})"
    pools = settings["correction"] in OVER_NEIGHBOURS and claims.PIECES in kinds
    if {claims.CHANCE, claims.T_TEST} & set(kinds) and not pools:
        draws = set(kinds) - {*claims.BY_FORMULA, claims.PIECES, claims.JACKKNIFE}
        rule = f"{rule}, and for the test without draws by " * bool(draws) + "the rule of Holm 1979"
    apart = bool(over) and "spans_targets" not in record
    rules = [rule] * bool(parts or not apart) + [f"Bonferroni's rule over {over}"] * apart
    yield f"Family-wise error was controlled at {ALPHA} over {family} by {', and '.join(rules)}."


def _sample(view: View) -> Iterator[str]:
    record, unit = view.record, unit_of(view.record)
    factors = joined(f"{f} ({len(levels)} levels)" for f, levels in record["factors"].items())
    regions = record["region_set"]
    source = f" ({regions['citation'].partition(', ')[0]})" if "citation" in regions else ""
    where = f"the region set {regions['name']}{source}"
    where = "all features as one region" if regions["name"] == "all" else where
    yield f"We analysed {factors} in {counted(len(record['subjects']), unit)}, with {where}."
    scored = view.table.dropna(subset=view.column)
    if "distances" in record:
        yield record["features"]
    elif "n_features" in scored and len(sizes := scored["n_features"]):
        span = " to ".join(dict.fromkeys(f"{int(n):,}" for n in (min(sizes), max(sizes))))
        mean = f", on average over {unit}s" * (unit == "subject" and len(record["subjects"]) > 1)
        region = "The region" if len(view.regions) == 1 else "A region"
        yield f"{region} had {span} feature{'s' * (span != '1')}{mean}."
    if view.timed or view.across == TIME:
        times = view.axes[TIME if view.timed else TRAIN]
        span = view.time.words(times[0], times[-1])
        yield f"The analysis was repeated at {counted(len(times), view.time.noun)} ({span})."
    lost: Counter[str] = Counter()
    for entry in record["left_out"]:
        lost[entry["reason"]] += entry.get("observations", 0)
    if reasons := "; ".join(f"{n:,}: {reason}" for reason, n in (+lost).items()):
        n = counted(lost.total(), "observation")
        yield f"We left out {n}, summed over {unit}s ({reasons})."


def _pseudo_population(record: RegionRecord, measure: Description) -> str:
    n, seed = record["pseudo_trials"], record["settings"]["seed"]
    first = "The features of all sessions were set side by side as one pseudo-population"
    if not n:
        return f"{first}, whose inner products were the sums of the sessions' own."
    if measure.averages_runs or ("folds" in record and not record["folds"]["groups"]):
        how = f"all trials of each condition were dealt into {counted(n, 'average')}"
        return f"{first}. In each session, {how}, the same for all of its features."
    how = f"{counted(n, 'trial')} of each condition were drawn once, without replacement"
    if "folds" in record:
        how = (
            f"{counted(n, 'trial')} of each condition were drawn for training, with repetition if "
            f"there were fewer, and others for testing, {N_DRAWS} times over"
        )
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
    if settings["null"] is None:
        return " ".join(_default_test(record, measure))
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
    how = "drawing at random" if settings["null"] == "geometric" else "permuting"
    return f"{statistic} was tested by {how} {moved} ({counts}; seed {settings['seed']})."


def shuffles_in_words(test: Shuffling) -> str:
    """`1,000 draws`, `1,000 shuffles`, or `all 24 labellings`."""
    if "kinds" in test:
        return counted(test["shuffles"], "draw")
    if test["exact"]:
        return f"all {test['shuffles'] + 1:,} labellings"
    return counted(test["shuffles"], "shuffle")


def cited_in(text: str, others: Iterable[str]) -> list[str]:
    """The references of a text. `others` are more of them, each as `Author year, title`."""
    works = dict(work.partition(", ")[::2] for work in others) | WORKS
    return [f"{key}, {works[key]}." for key in sorted(works) if key and key in text]
