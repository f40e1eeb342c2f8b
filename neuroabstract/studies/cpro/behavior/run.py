"""The behavioural results of a C-PRO study."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import counted, listed, warn
from neuroabstract.core.options import PathLike
from neuroabstract.core.record import Record
from neuroabstract.inference.correction import ALPHA
from neuroabstract.io.record import earlier_record
from neuroabstract.results.result import Result
from neuroabstract.studies.cpro.behavior import statistics
from neuroabstract.studies.cpro.behavior.trials import read_trials
from neuroabstract.studies.cpro.task import CONTEXTS, FACTORS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    subjects, exposures = statistics.by_subject(trials), statistics.exposures(trials)
    curves = exposures.groupby(["factor", "rule", "exposure"])["accuracy"].mean()
    tables = {
        "behavior": statistics.by_condition(subjects),
        "behavior_subjects": subjects,
        "behavior_tests": statistics.contrasts(subjects),
        "exposure": statistics.exposure_effects(exposures),
        "exposure_curves": curves.reset_index(),
    }
    cautions = []
    if misscored := trials.loc[trials["misscored"], SUBJECT].tolist():
        cautions.append(
            f"{counted(len(misscored), 'trial')} marked Correct had another key than the rules ask "
            f"for (subject {listed(dict.fromkeys(misscored), 3)}). The marks were used."
        )
    n_contexts = trials.drop_duplicates([SUBJECT, *FACTORS])[SUBJECT].value_counts(sort=False)
    n_trials = trials[SUBJECT].value_counts(sort=False)
    short = (n_contexts < len(CONTEXTS)) | (n_trials < n_trials.max())
    if short.any():
        cautions.append(
            f"Subject {listed(short.index[short], 3)} lacks trials or contexts. If early runs are "
            "missing, later miniblocks are taken for first ones."
        )
    warn(cautions)
    record: BehaviorRecord = {
        "simulated": earlier_record(Path(bids_dir), "dataset_description").get("Simulated") is True,
        "inputs": [str(bids_dir)],
        "subjects": list(trials[SUBJECT].unique()),
        "trials": len(trials),
        "settings": {"miniblocks": "first", "rt": "mean of correct trials, in ms"},
        "warnings": cautions,
    }
    return BehaviorResult(tables, record)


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
        from neuroabstract.studies.cpro.behavior.figures import plot_behavior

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
