"""The network experiments of Ito et al. 2022: the call, and its result."""

import warnings
from collections.abc import Iterator
from dataclasses import fields
from importlib.metadata import version
from itertools import product
from typing import TYPE_CHECKING, Any, NotRequired

import pandas as pd

from neuroabstract.ann import check_torch
from neuroabstract.core.declared import takes
from neuroabstract.core.errors import counted, joined, named, warn
from neuroabstract.core.options import PathLike
from neuroabstract.core.record import Record
from neuroabstract.results.result import Result
from neuroabstract.studies.cpro.behavior import behavior
from neuroabstract.studies.cpro.networks.experiments import EXPERIMENTS
from neuroabstract.studies.cpro.networks.settings import (
    ACTIVATIONS,
    OPTIMIZERS,
    REGIMES,
    SHAPE,
    AnnOptions,
    NetworkSettings,
)
from neuroabstract.studies.cpro.networks.store import trained
from neuroabstract.studies.cpro.task import PUBLISHED_ACCURACY

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = {"ps": ".3f", "ps_no_noise": ".3f", "samples": ",.0f"}
_STAGES = {"primitives": "single rules", "simple": "pairs of rules"}
_STOPS = {
    "released": "pairs of rules until the logic-sensory task was 99% right and the sensory-motor "
    "task was not above that, as in the authors' code",
    "all-99": "pairs of rules until both tasks were 99% right",
}
_READOUTS = {
    "zeroed": "The answer was the largest output once TRUE and FALSE were set to 0.",
    "motor-only": "The answer was the largest of the four fingers' outputs.",
}


class NetworkRecord(Record):
    """`findings` hold the sample ratio or the crossover, and `models` the files."""

    experiment: str
    torch: str
    findings: dict[str, Any]
    models: NotRequired[list[str]]
    people: NotRequired[dict[str, Any]]


@takes(AnnOptions)
def run_ann(options: AnnOptions) -> Result:
    """Train the networks of Ito et al. 2022, or any others, on C-PRO and its pretraining tasks.

    The defaults follow the authors' code where it differs from their text. A seed's result does
    not depend on the other seeds or regimes.

    Returns
    -------
    A result whose tables are named after the experiment: the rows of each seed, and with the
    endings `_summary` and `_tests` their means and uncorrected two-sided tests.

    Examples
    --------
    >>> list(na.run_ann("zero-shot", seeds=1, regimes=["vanilla"]).tables)
    ['zero_shot', 'zero_shot_summary', 'zero_shot_tests']
    """
    check_torch()
    from neuroabstract.studies.cpro.networks.modules import examined  # It loads torch.

    kind = EXPERIMENTS[options.experiment]
    experiment = kind(**_given(options, kind))
    given: Any = {"hidden_layers": kind.hidden_layers} | _given(options, NetworkSettings)
    network, fingerprint = examined(NetworkSettings(**given))
    people = _people(options.events) if options.experiment == "practice" else None
    seeds, seed = options.seeds or kind.seeds, options.seed
    regimes = list(dict.fromkeys(options.regimes or kind.regimes))
    jobs = list(product(regimes, range(seed, seed + seeds)))
    rows, files = trained(experiment, network, fingerprint, jobs, options)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # Of too few seeds.
        tables = experiment.tables(rows)
    settings = {"seeds": seeds, "seed": seed, "regimes": regimes, "device": options.device}
    settings |= network.settings() | vars(experiment)
    if network.model is not None:
        name = getattr(network.model, "__name__", type(network.model).__name__)
        settings |= dict.fromkeys(SHAPE) | {"model": name}
    record = NetworkRecord(
        simulated=False,
        experiment=options.experiment,
        settings=settings,
        torch=version("torch"),
        warnings=_unconverged(rows, network),
        models=files,
        findings=experiment.findings(tables[""]),
    )
    if people:
        record["people"] = people
    warn(record["warnings"])
    name = options.experiment.replace("-", "_")
    return NetworkResult({name + ending: table for ending, table in tables.items()}, record)


def _given(options: AnnOptions, kind: type[Any]) -> dict[str, Any]:
    """The options that are given, of those that a dataclass has fields for."""
    values = {field.name: getattr(options, field.name) for field in fields(kind)}
    return {name: value for name, value in values.items() if value is not None}


def _unconverged(rows: pd.DataFrame, network: NetworkSettings) -> list[str]:
    short = rows.loc[~rows["converged"], ["regime", "seed"]].drop_duplicates()
    line = (
        f"{counted(len(short), 'network')} reached max_rounds or max_epochs before the stop rule. "
        "Their rows have converged = False, and count in every mean."
    )
    if network.stop == "released" and any("simple" in REGIMES[name] for name in short["regime"]):
        line += (
            " The released rule never ends if sensory-motor is mastered first: try "
            f"{named('stop', 'all-99')}."
        )
    return [line] if len(short) else []


def _people(events: PathLike | None) -> dict[str, Any]:
    """People's accuracy in each condition, and its `source`."""
    accuracy, source = dict(PUBLISHED_ACCURACY), "published"
    if events is not None:
        result = behavior(events)
        accuracy = {row["condition"]: row["accuracy"] for _, row in result.table.iterrows()}
        source = "simulated" if result.record["simulated"] else "your events"
    gap = accuracy["practiced"] - accuracy["novel"]
    return {"source": source, "accuracy": accuracy | {"gap": gap}}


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
        from neuroabstract.studies.cpro import figures

        return getattr(figures, f"plot_{self._name}")(self.table, self.record, self._title())

    def _title(self) -> str:
        """It names the network if that is not of the paper's kind."""
        settings = self.record["settings"]
        shape = settings["hidden_layers"], settings["width"], settings["activation"]
        parts = [EXPERIMENTS[self.record["experiment"]].title]
        if settings["model"]:
            parts.append(f"model {settings['model']}")
        elif shape not in ((2, 128, "relu"), (3, 128, "relu")):
            parts.append(_layers(settings))
        return ", ".join([*parts, counted(settings["seeds"], "seed")])

    def _methods(self) -> Iterator[str]:
        record, tests = self.record, self._parts()["tests"]
        settings, experiment = record["settings"], record["experiment"]
        regimes = joined(
            f"{name} ({' and then '.join(map(_STAGES.__getitem__, REGIMES[name])) or 'none'})"
            for name in settings["regimes"]
        )
        yield (
            f"Following Ito et al. 2022, we ran {counted(settings['seeds'], 'network')} (seeds "
            f"from {settings['seed']}) under each regime of pretraining: {regimes}."
        )
        yield f"Each had {settings['inputs']} inputs and {_architecture(settings)}."
        yield from _training(record)
        lists = {key: joined(settings.get(key, ())) for key in ("sizes", "rounds")}
        yield EXPERIMENTS[experiment].methods.format_map({**settings, **lists})
        yield _READOUTS[settings["readout"]]
        if "ps" in self.table:
            layers = f"the layers {joined(settings['layers'])}"
            where = layers if settings["model"] else "each hidden layer"
            noise = f"under input noise of SD {settings['ps_noise']:g} "
            noise += f"({counted(settings['ps_draws'], 'draw')})"
            mean = "" if experiment == "layers" else ", and averaged over rules and layers"
            yield (
                f"The parallelism score (Bernardi et al. 2020) was measured in {where} for the "
                f"rules alone, {noise if settings['ps_noise'] else 'without noise'}{mean}."
            )
        if "people" in record:
            yield f"People's accuracy ({record['people']['source']}) was set beside the networks'."
        if len(made := tests.dropna(subset="p")["test"].unique()):
            yield f"The tests ({joined(made)}) were two-sided and uncorrected."

    def _means(self) -> str:
        rows = self._parts()["summary"]
        keys, across = rows.columns.drop(["mean", "sd", "n"]), "measure"
        if self._name == "incremental":
            rows, across = rows[rows["measure"] == "accuracy"], "regime"
        elif self._name == "dynamics":
            budgets = rows["rounds"].unique()[::-1]
            rows = rows[rows["rounds"].isin(budgets[:: -(-len(budgets) // 6)])]
        elif self._name == "layers":
            rows, across = rows.assign(layer="layer " + rows["layer"].astype(str)), "layer"
        rows = rows.assign(text=[_cell(row) for _, row in rows.iterrows()])
        index = [key for key in keys if key not in ("measure", across)]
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


def _layers(settings: dict[str, Any]) -> str:
    units = ACTIVATIONS[settings["activation"]].replace("Identity", "linear")
    layers = counted(settings["hidden_layers"], "hidden layer")
    return f"{layers} of {settings['width']} {units} units"


def _architecture(settings: dict[str, Any]) -> str:
    if settings["model"]:
        return f"the architecture {settings['model']}"
    first, later = settings["dropout"]
    if first == later or settings["hidden_layers"] == 1:
        return f"{_layers(settings)}, with " + (f"dropout of {first:g}" if first else "no dropout")
    return f"{_layers(settings)}, with dropout of {first:g} in the first and {later:g} after it"


def _training(record: NetworkRecord) -> Iterator[str]:
    settings, experiment = record["settings"], record["experiment"]
    stages = {stage for regime in settings["regimes"] for stage in REGIMES[regime]}
    practised = experiment in ("practice", "incremental")
    practised |= experiment == "efficiency" and "vanilla" in settings["regimes"]
    if stages or practised:
        yield (
            f"They were trained with {OPTIMIZERS[settings['optimizer']]} on the cross-entropy, in "
            f"torch {record['torch']} (device: {settings['device']})."
        )
    if stages:
        ends = {"primitives": "single rules until every task was 99% right"}
        ends["simple"] = _STOPS[settings["stop"]]
        until = f": {'; '.join(ends[stage] for stage in sorted(stages))} "
        until += f"(at most {counted(settings['max_rounds'], 'round')} each)"
        rate = f"Pretraining ran at a learning rate of {settings['learning_rate']:g}"
        yield f"{rate}." if experiment == "dynamics" else f"{rate}{until}."
    if practised:
        yield (
            f"Whole contexts were learned at a rate of {settings['learning_rate'] / 10:g}, to the "
            "criterion that each was more than 90% right (at most "
            f"{counted(settings['max_epochs'], 'epoch')})."
        )
    if record["warnings"]:
        yield "Networks that reached such a limit were kept in every mean."
