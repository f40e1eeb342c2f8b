"""The result of a network experiment."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NotRequired

import pandas as pd

from neuroabstract.core.errors import counted
from neuroabstract.core.record import Record
from neuroabstract.results.result import Result
from neuroabstract.studies.cpro.networks.experiments import EXPERIMENTS
from neuroabstract.studies.cpro.networks.methods import sentences, unlike_the_paper
from neuroabstract.studies.cpro.networks.settings import NetworkSettings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = {"ps": ".3f", "ps_no_noise": ".3f", "samples": ",.0f"}


class NetworkRecord(Record):
    """`findings` hold the sample ratio or the crossover, and `models` the files."""

    experiment: str
    torch: str
    findings: dict[str, Any]
    models: NotRequired[list[str]]
    people: NotRequired[dict[str, Any]]


class NetworkResult(Result):
    """See `run_ann`."""

    record: NetworkRecord
    _options = NetworkSettings

    def __repr__(self) -> str:
        lines = [f"{self._title()}. Mean ± SD.", self._means(), *self._findings()]
        if files := self.record.get("models"):
            lines.append(f"Kept the weights of {counted(len(files), 'network')}, as {files[0]}.")
        return "\n".join(lines)

    def _plot(self, kind: str) -> "Figure":
        from neuroabstract.studies.cpro.networks import figures

        return getattr(figures, f"plot_{self._name}")(self.table, self.record, self._title())

    def _methods(self) -> Iterator[str]:
        return sentences(self.record, self.tables[f"{self._name}_tests"])

    def _title(self) -> str:
        settings = self.record["settings"]
        seeds = ", ".join([*unlike_the_paper(settings), counted(settings["seeds"], "seed")])
        return f"{EXPERIMENTS[self.record['experiment']].title}, {seeds}"

    def _means(self) -> str:
        rows = self.tables[f"{self._name}_summary"]
        rows = rows.assign(text=[_cell(row) for _, row in rows.iterrows()])
        index, across = ["regime"], "measure"
        if self._name == "incremental":
            rows, index, across = rows[rows["measure"] == "accuracy"], ["rule", "size"], "regime"
        elif self._name == "dynamics":
            budgets = rows["rounds"].unique()[::-1]
            rows = rows[rows["rounds"].isin(budgets[:: -(-len(budgets) // 6)])]
            index = ["regime", "rounds"]
        elif self._name == "layers":
            rows = rows.assign(layer="layer " + rows["layer"].astype(str))
            index, across = ["regime", "factor"], "layer"
        wide = rows.pivot_table("text", index, across, aggfunc="first", sort=False).reset_index()
        return wide.rename_axis(columns=None).to_string(index=False)

    def _findings(self) -> list[str]:
        found = self.record["findings"]
        match self._name:
            case "zero_shot":
                return [
                    "Accuracy is percent correct on the 60 novel contexts. Guessing gives 25, and "
                    "knowing the hand 50.",
                    "The results hinge on the readout and on the noise: see accuracy_motor_only "
                    "and ps_no_noise.",
                ]
            case "practice":
                people = self.record["people"]
                values = ", ".join(f"{key} {mean:.2f}" for key, mean in people["accuracy"].items())
                return [f"People ({people['source']}): {values}."]
            case "efficiency":
                return [
                    f"Vanilla, trained on 60 contexts, takes {ratio:.2f} times the samples of "
                    f"{regime} pretraining."
                    for regime, ratio in found["sample_ratio"].items()
                ]
            case "incremental":
                return ["The values are held-out accuracy."] + [
                    f"Under the {rule} rule, vanilla is first less efficient than simple at "
                    f"{of_rule['crossover']} contexts."
                    for rule, of_rule in found.items()
                    if of_rule["crossover"]
                ]
            case "dynamics":
                tests = self.tables["dynamics_tests"].dropna(subset="estimate")
                return [
                    f"{row.test} of PS and accuracy is {row.estimate:.2f} ({row.among})."
                    for row in tests.itertuples()
                ]
        accuracy = self.tables["layers_networks"].groupby("regime", sort=False)["accuracy"].mean()
        return [f"Zero-shot accuracy: {', '.join(f'{r} {a:.1f}' for r, a in accuracy.items())}."]


def _cell(row: "pd.Series[Any]") -> str:
    form = _FORMATS.get(row["measure"], ".2f")
    return " ± ".join(format(value, form) for value in row[["mean", "sd"]].dropna()) or "n/a"
