"""People's behaviour in C-PRO: by practice, by rule overlap and by exposure to each rule."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import stats

from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import counted, warn
from neuroabstract.core.options import PathLike
from neuroabstract.core.record import Record
from neuroabstract.inference.correction import ALPHA, false_discovery_rate
from neuroabstract.io.record import earlier_record
from neuroabstract.results.result import Result
from neuroabstract.studies.cpro.task import FACTORS, RULES
from neuroabstract.studies.cpro.trials import flaws, read_trials

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CONTRASTS = (("practiced", "novel"), ("practiced", "overlap2"), ("overlap2", "overlap1"))


class BehaviorRecord(Record):
    """`trials` is their number."""

    subjects: list[str]
    trials: int


def behavior(bids_dir: PathLike = ".") -> Result:
    """Score a C-PRO study's events by practice, by rule overlap and by exposure to each rule.

    As in Ito et al. 2022, the main figures count each context's first miniblock only. The columns
    that end in `_all_trials` count both. Trials are averaged within subjects first.

    Returns
    -------
    A result with the table `behavior`, which has a row for each condition, and with
    `behavior_subjects`, `behavior_tests`, `exposure` and `exposure_curves`.

    Examples
    --------
    >>> na.behavior("cpro").table["condition"].tolist()
    ['practiced', 'novel', 'overlap2', 'overlap1', 'novel_by_trials', 'overall']
    """
    trials = read_trials(Path(bids_dir))
    tables = _by_condition(trials) | _by_exposure(trials)
    record = BehaviorRecord(
        simulated=earlier_record(Path(bids_dir), "dataset_description").get("Simulated") is True,
        inputs=[str(bids_dir)],
        subjects=list(trials[SUBJECT].unique()),
        trials=len(trials),
        settings={"miniblocks": "first", "rt": "mean of correct trials, in ms"},
        warnings=list(flaws(trials)),
    )
    warn(record["warnings"])
    return BehaviorResult(tables, record)


def _by_condition(trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Percent correct and the mean correct reaction time, with Wilcoxon signed-rank tests.

    `novel` is the unweighted mean of the two overlap groups, as in the paper.
    """
    scores = trials[["accuracy"]].assign(rt=trials["rt"].where(trials["accuracy"] > 0))
    scores = scores.where(trials["first"], axis=0).join(scores.add_suffix("_all_trials"))

    def mean_in(chosen: "pd.Series[bool]") -> pd.DataFrame:
        return scores.where(chosen, axis=0).groupby(trials[SUBJECT]).mean()

    novel = ~trials["practiced"]
    two, one = (mean_in(novel & (trials["overlap"] == n)) for n in (2, 1))
    means = {"practiced": mean_in(~novel), "novel": (two + one) / 2}
    means |= {"overlap2": two, "overlap1": one, "novel_by_trials": mean_in(novel)}
    means["overall"] = scores.groupby(trials[SUBJECT]).mean()
    rows = []
    for measure, (first, second) in product(scores.columns, _CONTRASTS):
        # Rounded, so that equal differences are ties whatever the order of the arithmetic.
        differences = (means[first] - means[second])[measure].dropna().round(9)
        p = stats.wilcoxon(differences).pvalue if differences.any() else np.nan
        rows.append((measure, first, second, differences.mean(), p))
    tests = pd.DataFrame(rows, columns=["measure", "first", "second", "difference", "p"])
    subjects = pd.concat(means, names=["condition"]).swaplevel()
    groups = subjects.groupby("condition", sort=False)
    table = groups.mean().join(groups["accuracy"].agg(accuracy_sd="std", n_subjects="count"))
    subjects = subjects.reset_index().sort_values(SUBJECT, kind="stable", ignore_index=True)
    return {"behavior": table.reset_index(), "behavior_subjects": subjects, "behavior_tests": tests}


def _by_exposure(trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The points of accuracy gained with each novel context that uses a rule, in first miniblocks.

    The paper's test pools all subjects in one regression. That ignores which trials share a
    subject, so `p_subjects` comes from a t-test on each subject's own slope. Each q is Benjamini
    and Hochberg's.
    """
    novel = trials[trials["first"] & ~trials["practiced"]]
    contexts = novel.groupby([SUBJECT, *FACTORS], sort=False)["accuracy"].mean().reset_index()
    table = contexts.melt([SUBJECT, "accuracy"], list(FACTORS), "factor", "rule")
    table["exposure"] = table.groupby([SUBJECT, "rule"]).cumcount() + 1
    rows = []
    for factor, rule in [(name, value) for name, values in RULES.items() for value in values]:
        of_rule = table[table["rule"] == rule]
        subjects = (seen for _, seen in of_rule.groupby(SUBJECT) if len(seen) > 1)
        slopes = np.round([np.polyfit(s["exposure"], s["accuracy"], 1)[0] for s in subjects], 9)
        p_subjects = stats.ttest_1samp(slopes, 0).pvalue if len(set(slopes)) > 1 else np.nan
        rows.append((rule, factor, *_regression(of_rule), p_subjects))
    effects = pd.DataFrame(rows, columns=["rule", "factor", "slope", "p", "p_subjects"])
    effects.insert(4, "q", false_discovery_rate(effects["p"].to_numpy()))
    effects["q_subjects"] = false_discovery_rate(effects["p_subjects"].to_numpy())
    curves = table.groupby(["factor", "rule", "exposure"])["accuracy"].mean().reset_index()
    return {"exposure": effects, "exposure_curves": curves}


def _regression(rows: pd.DataFrame) -> tuple[float, float]:
    if len(rows) < 3 or rows["exposure"].nunique() < 2:
        return np.nan, np.nan
    if rows["accuracy"].nunique() < 2:
        return 0.0, np.nan
    fit = stats.linregress(rows["exposure"], rows["accuracy"])
    return fit.slope, fit.pvalue


class BehaviorResult(Result):
    """See `behavior`."""

    record: BehaviorRecord

    def __repr__(self) -> str:
        lines = [f"{self._title()}. As in the paper, each context's first miniblock counts."]
        lines.append(f"  {'':<16}{'first miniblocks':>20}{'all trials':>20}")
        for row in self.table.itertuples():
            cells = (row.accuracy, row.rt), (row.accuracy_all_trials, row.rt_all_trials)
            texts = (
                f"{accuracy:.2f}%  {rt:.0f} ms".replace("nan", "n/a") for accuracy, rt in cells
            )
            lines.append(f"  {row.condition!s:<16}" + "".join(f"{text:>20}" for text in texts))
        effects = self.tables["exposure"]
        pooled, apart = (
            ((effects[q] < ALPHA) & (effects["slope"] > 0)).sum() for q in ("q", "q_subjects")
        )
        lines.append(
            f"Accuracy rises with exposure for {pooled} of {len(effects)} rules (q < {ALPHA}, "
            f"subjects pooled), and for {apart} in a test over subjects."
        )
        return "\n".join(lines)

    def _plot(self, kind: str) -> "Figure":
        from neuroabstract.studies.cpro.figures import plot_behavior

        return plot_behavior(self.tables, f"{self._title()} (first miniblocks)")

    def _methods(self) -> Iterator[str]:
        record = self.record
        yield (
            f"We scored {counted(record['trials'], 'trial')} of the C-PRO task in "
            f"{counted(len(record['subjects']), 'subject')}, following Ito et al. 2022. Accuracy "
            "and the reaction time of correct trials were averaged within subjects over each "
            "context's first miniblock, and conditions were compared by uncorrected two-sided "
            "Wilcoxon tests. For each rule, accuracy in novel contexts was regressed on exposure "
            "with subjects pooled, and subjects' own slopes were tested by a t-test. Both tests "
            "were two-sided, with the false discovery rate controlled over rules (Benjamini and "
            "Hochberg 1995)."
        )

    def _title(self) -> str:
        subjects = counted(len(self.record["subjects"]), "subject")
        return f"{self._prefix()}C-PRO behaviour of {subjects}"
