"""A methods paragraph: the sentences on an analysis of regions, and the works that any can cite."""

from collections.abc import Collection, Iterable, Iterator
from typing import cast

from neuroabstract.core.axes import REGION, TIME, TRAIN, target_noun
from neuroabstract.core.errors import counted, joined
from neuroabstract.core.measure import Description
from neuroabstract.core.options import CORRECTIONS, NULLS, OVER_NEIGHBOURS, SHUFFLES
from neuroabstract.core.record import RegionRecord, Shuffling, unit_of
from neuroabstract.decoding.pseudo_trials import N_DRAWS
from neuroabstract.glm.record import first_level_sentences
from neuroabstract.inference.correction import ALPHA

_IN_A_FAMILY = {REGION: "regions", TIME: "times", TRAIN: "pairs of train and test"}

_WORKS = {
    "Alexander-Bloch et al. 2018": "On testing for spatial correspondence between maps of human "
    "brain structure and function, NeuroImage 178, doi:10.1016/j.neuroimage.2018.05.070",
    "Allefeld et al. 2016": "Valid population inference for information-based imaging: from the "
    "second-level t-test to prevalence inference, NeuroImage 141, "
    "doi:10.1016/j.neuroimage.2016.07.040",
    "Benjamini and Hochberg 1995": "Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing, Journal of the Royal Statistical Society B 57, "
    "doi:10.1111/j.2517-6161.1995.tb02031.x",
    "Bernardi et al. 2020": "The geometry of abstraction in the hippocampus and prefrontal "
    "cortex, Cell 183, doi:10.1016/j.cell.2020.09.031",
    "Bullmore et al. 1999": "Global, voxel, and cluster tests, by theory and permutation, for a "
    "difference between two groups of structural MR images of the brain, IEEE Transactions on "
    "Medical Imaging 18, doi:10.1109/42.750253",
    "Chen et al. 2010": "Shrinkage algorithms for MMSE covariance estimation, IEEE Transactions "
    "on Signal Processing 58, doi:10.1109/TSP.2010.2053029",
    "Crawford and Howell 1998": "Comparing an individual's test score against norms derived from "
    "small samples, The Clinical Neuropsychologist 12, doi:10.1076/clin.12.4.482.7241",
    "Fieller 1954": "Some problems in interval estimation, Journal of the Royal Statistical "
    "Society B 16, doi:10.1111/j.2517-6161.1954.tb00159.x",
    "Glasser et al. 2016": "A multi-modal parcellation of human cerebral cortex, Nature 536, "
    "doi:10.1038/nature18933",
    "Ito et al. 2022": "Compositional generalization through abstract representations in human "
    "and artificial neural networks, NeurIPS 35, doi:10.48550/arXiv.2209.07431",
    "Jarvis et al.": "A mathematical theory of context controlled semantic development. Its long "
    "version is Make haste slowly: a theory of emergent structured mixed selectivity in feature "
    "learning ReLU networks, ICLR 2025, doi:10.48550/arXiv.2503.06181",
    "Ji et al. 2019": "Mapping the human brain's cortical-subcortical functional network "
    "organization, NeuroImage 185, doi:10.1016/j.neuroimage.2018.10.006",
    "MacKinnon and White 1985": "Some heteroskedasticity-consistent covariance matrix estimators "
    "with improved finite sample properties, Journal of Econometrics 29, "
    "doi:10.1016/0304-4076(85)90158-7",
    "Margulies et al. 2016": "Situating the default-mode network along a principal gradient of "
    "macroscale cortical organization, PNAS 113, doi:10.1073/pnas.1608282113",
    "Mumford et al. 2012": "Deconvolving BOLD activation in event-related designs for multivoxel "
    "pattern classification analyses, NeuroImage 59, doi:10.1016/j.neuroimage.2011.08.076",
    "Rissman et al. 2004": "Measuring functional connectivity during distinct stages of a "
    "cognitive task, NeuroImage 23, doi:10.1016/j.neuroimage.2004.06.035",
    "Saxe et al. 2014": "Exact solutions to the nonlinear dynamics of learning in deep linear "
    "neural networks, ICLR, doi:10.48550/arXiv.1312.6120",
    "Smith and Nichols 2009": "Threshold-free cluster enhancement: addressing problems of "
    "smoothing, threshold dependence and localisation in cluster inference, NeuroImage 44, "
    "doi:10.1016/j.neuroimage.2008.03.061",
    "Vos de Wael et al. 2020": "BrainSpace: a toolbox for the analysis of macroscale gradients in "
    "neuroimaging and connectomics datasets, Communications Biology 3, "
    "doi:10.1038/s42003-020-0794-7",
    "Walther et al. 2016": "Reliability of dissimilarity measures for multi-voxel pattern "
    "analysis, NeuroImage 137, doi:10.1016/j.neuroimage.2015.12.012",
    "Westfall and Young 1993": "Resampling-based multiple testing: examples and methods for "
    "p-value adjustment, Wiley",
    "Winkler et al. 2014": "Permutation inference for the general linear model, NeuroImage 92, "
    "doi:10.1016/j.neuroimage.2014.01.060",
}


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
        return record["method"]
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


def cited_in(text: str, others: Iterable[str]) -> list[str]:
    """The references of a text. `others` are more of them, each as `Author year, title`."""
    works = dict(work.partition(", ")[::2] for work in others) | _WORKS
    return [f"{key}, {works[key]}." for key in sorted(works) if key and key in text]
