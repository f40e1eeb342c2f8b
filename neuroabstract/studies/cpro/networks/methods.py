"""What was done in a network experiment, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from neuroabstract.core.errors import counted, joined
from neuroabstract.studies.cpro.networks.experiments import EXPERIMENTS
from neuroabstract.studies.cpro.networks.settings import ACTIVATIONS, OPTIMIZERS, REGIMES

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


def unlike_the_paper(settings: Mapping[str, Any]) -> list[str]:
    """For titles: the network, if it is not of the paper's kind."""
    if settings["model"]:
        return [f"model {settings['model']}"]
    shape = settings["hidden_layers"], settings["width"], settings["activation"]
    return [] if shape in ((2, 128, "relu"), (3, 128, "relu")) else [_layers(settings)]


def sentences(record: Mapping[str, Any], tests: pd.DataFrame) -> Iterator[str]:
    """The methods paragraph."""
    settings, experiment = record["settings"], record["experiment"]
    regimes = joined(
        f"{name} ({' and then '.join(map(_STAGES.__getitem__, REGIMES[name])) or 'none'})"
        for name in settings["regimes"]
    )
    yield (
        f"Following Ito et al. 2022, we ran {counted(settings['seeds'], 'network')} (seeds from "
        f"{settings['seed']}) under each regime of pretraining: {regimes}."
    )
    yield f"Each had {settings['inputs']} inputs and {_architecture(settings)}."
    yield from _training(record)
    lists = {key: joined(settings.get(key, ())) for key in ("sizes", "rounds")}
    yield EXPERIMENTS[experiment].methods.format_map({**settings, **lists})
    yield _READOUTS[settings["readout"]]
    if experiment in ("zero-shot", "dynamics", "layers"):
        layers = f"the layers {joined(settings['layers'])}"
        where = layers if settings["model"] else "each hidden layer"
        noise = f"under input noise of SD {settings['ps_noise']:g} "
        noise += f"({counted(settings['ps_draws'], 'draw')})"
        mean = "" if experiment == "layers" else ", and averaged over rules and layers"
        yield (
            f"The parallelism score (Bernardi et al. 2020) was measured in {where} for the rules "
            f"alone, {noise if settings['ps_noise'] else 'without noise'}{mean}."
        )
    if "people" in record:
        yield f"People's accuracy ({record['people']['source']}) was set beside the networks'."
    if len(made := tests.dropna(subset="p")["test"].unique()):
        yield f"The tests ({joined(made)}) were two-sided and uncorrected."


def _layers(settings: Mapping[str, Any]) -> str:
    units = ACTIVATIONS[settings["activation"]].replace("Identity", "linear")
    layers = counted(settings["hidden_layers"], "hidden layer")
    return f"{layers} of {settings['width']} {units} units"


def _architecture(settings: Mapping[str, Any]) -> str:
    if settings["model"]:
        return f"the architecture {settings['model']}"
    first, later = settings["dropout"]
    if first == later or settings["hidden_layers"] == 1:
        return f"{_layers(settings)}, with " + (f"dropout of {first:g}" if first else "no dropout")
    return f"{_layers(settings)}, with dropout of {first:g} in the first and {later:g} after it"


def _training(record: Mapping[str, Any]) -> Iterator[str]:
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
