"""Accuracy and reaction time by practice and rule overlap, and the effect of exposure to a rule."""

import numpy as np
import pandas as pd
from scipy import stats

from neuroabstract.core.design import SUBJECT
from neuroabstract.inference.correction import false_discovery_rate
from neuroabstract.studies.cpro.task import FACTORS, RULES

CONDITIONS = ("practiced", "novel", "overlap2", "overlap1", "novel_by_trials", "overall")

_CONTRASTS = (("practiced", "novel"), ("practiced", "overlap2"), ("overlap2", "overlap1"))


def by_subject(trials: pd.DataFrame) -> pd.DataFrame:
    """Percent correct and the mean correct reaction time, in first miniblocks and in all trials.

    `novel` is the unweighted mean of the two overlap groups, as in the paper.
    """
    scores = pd.DataFrame(
        {"accuracy": 100.0 * trials["correct"], "rt": trials["rt"].where(trials["correct"])}
    )
    scores = scores.where(trials["first"], axis=0).join(scores.add_suffix("_all_trials"))
    novel = ~trials["practiced"]
    chosen = {
        "practiced": ~novel,
        "overlap2": novel & (trials["overlap"] == 2),
        "overlap1": novel & (trials["overlap"] == 1),
        "novel_by_trials": novel,
        "overall": novel | ~novel,
    }
    means = {
        name: scores.where(rows, axis=0).groupby(trials[SUBJECT]).mean()
        for name, rows in chosen.items()
    }
    means["novel"] = (means["overlap2"] + means["overlap1"]) / 2
    table = pd.concat({name: means[name] for name in CONDITIONS}, names=["condition"])
    return table.swaplevel().reset_index().sort_values(SUBJECT, kind="stable", ignore_index=True)


def by_condition(subjects: pd.DataFrame) -> pd.DataFrame:
    """The means over subjects."""
    groups = subjects.drop(columns=SUBJECT).groupby("condition", sort=False)
    spread = groups["accuracy"].agg(accuracy_sd="std", n_subjects="count")
    return groups.mean().join(spread).reset_index()


def contrasts(subjects: pd.DataFrame) -> pd.DataFrame:
    """Two-sided Wilcoxon signed-rank tests between conditions."""
    rows = []
    for measure in subjects.columns.drop([SUBJECT, "condition"]):
        wide = subjects.pivot(index=SUBJECT, columns="condition", values=measure)
        for first, second in _CONTRASTS:
            # Rounded, so that equal differences are ties whatever the order of the arithmetic.
            differences = (wide[first] - wide[second]).dropna().round(9)
            p = stats.wilcoxon(differences).pvalue if differences.any() else np.nan
            rows.append((measure, first, second, differences.mean(), p))
    return pd.DataFrame(rows, columns=["measure", "first", "second", "difference", "p"])


def exposures(trials: pd.DataFrame) -> pd.DataFrame:
    """First-miniblock accuracy in each novel context, once for each of its three rules.

    `exposure` numbers a subject's novel contexts that use the rule, in order of appearance.
    """
    novel = trials[trials["first"] & ~trials["practiced"]]
    accuracy = 100.0 * novel.groupby([SUBJECT, *FACTORS], sort=False)["correct"].mean()
    table = accuracy.reset_index(name="accuracy").melt(
        [SUBJECT, "accuracy"], list(FACTORS), "factor", "rule"
    )
    return table.assign(exposure=table.groupby([SUBJECT, "rule"]).cumcount() + 1)


def exposure_effects(table: pd.DataFrame) -> pd.DataFrame:
    """The points of accuracy gained per exposure, with p and Benjamini and Hochberg's q.

    The paper's test pools all subjects in one regression. That ignores which trials share a
    subject, so `p_subjects` and `q_subjects` come from a t-test on each subject's own slope.
    """
    rows = []
    for factor, rule in [(name, value) for name, values in RULES.items() for value in values]:
        of_rule = table[table["rule"] == rule]
        subjects = (seen for _, seen in of_rule.groupby(SUBJECT) if len(seen) > 1)
        slopes = np.round([np.polyfit(s["exposure"], s["accuracy"], 1)[0] for s in subjects], 9)
        p_subjects = stats.ttest_1samp(slopes, 0).pvalue if len(set(slopes)) > 1 else np.nan
        rows.append((rule, factor, *_regression(of_rule), p_subjects))
    effects = pd.DataFrame(rows, columns=["rule", "factor", "slope", "p", "p_subjects"])
    effects.insert(4, "q", false_discovery_rate(effects["p"].to_numpy()))
    return effects.assign(q_subjects=false_discovery_rate(effects["p_subjects"].to_numpy()))


def _regression(rows: pd.DataFrame) -> tuple[float, float]:
    if len(rows) < 3 or rows["exposure"].nunique() < 2:
        return np.nan, np.nan
    if rows["accuracy"].nunique() < 2:
        return 0.0, np.nan
    fit = stats.linregress(rows["exposure"], rows["accuracy"])
    return fit.slope, fit.pvalue
