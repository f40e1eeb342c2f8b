"""The options of the experiments on C-PRO networks."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from neuroabstract.core.declared import REQUIRED, Declared, declarations, option, revised
from neuroabstract.core.errors import InputError, check_choice, check_count, listed, named
from neuroabstract.core.limits import MAX_SEEDS, MAX_WIDTH
from neuroabstract.core.options import CoresOption, PathLike
from neuroabstract.studies.cpro.networks.experiments import EXPERIMENTS
from neuroabstract.studies.cpro.task import CONTEXTS, N_PRACTICED

REGIMES = {
    "vanilla": (),
    "primitives": ("primitives",),
    "simple": ("simple",),
    "combined": ("primitives", "simple"),
    "reversed": ("simple", "primitives"),
}
"""The stages of pretraining, in order."""

ACTIVATIONS = {
    "relu": "ReLU",
    "gelu": "GELU",
    "elu": "ELU",
    "leaky-relu": "LeakyReLU",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "linear": "Identity",
}
OPTIMIZERS = {"adam": "Adam", "adamw": "AdamW", "rmsprop": "RMSprop", "sgd": "SGD"}
"""Both with torch's names."""

SHAPE = ("width", "activation", "dropout")
"""With its depth, what a user's own model settles for itself."""

_MOST_LAYERS, _MOST_WEIGHTS = 100, 100_000_000
_of_network = partial(option, section="the network")
_hinge = partial(option, section="what the results hinge on")


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Declared):
    """The defaults are those of the code behind Ito et al. 2022."""

    hidden_layers: int = _of_network(2, "Their number.", span=(1, _MOST_LAYERS))
    inputs: int = _hinge(
        27,
        "With 28 each rule has its own unit. None is left for NOT, so negated pretraining is "
        "dropped.",
        choices=(27, 28),
    )
    dropout: Any = _hinge(
        (0.2, 0.5), "One rate, or those of the first and the later hidden layers.", form="numbers"
    )
    stop: str = _hinge(
        "released",
        "End the simple tasks when logic-sensory reaches 99% and sensory-motor is not above it, as "
        "the authors' code does, or when both reach 99%, as their text says.",
        choices=("released", "all-99"),
    )
    readout: str = _hinge(
        "zeroed",
        "Set the TRUE and FALSE outputs to 0 before choosing the largest, or ignore them.",
        choices=("zeroed", "motor-only"),
    )
    ps_noise: float = _hinge(1.0, "The SD of noise on the inputs, for PS.", span=(0,))
    ps_draws: int = _hinge(1, "The draws of that noise to average.", span=(1, 1000))
    max_rounds: int = option(2000, "Where a stage of pretraining gives up.", span=(1,))
    max_epochs: int = option(2000, "Where the practice of contexts gives up.", span=(1,))
    width: int = _of_network(128, "The units of each hidden layer.", span=(1, MAX_WIDTH))
    activation: str = _of_network("relu", "Of those units.", choices=ACTIVATIONS)
    optimizer: str = _of_network("adam", "With torch's defaults.", choices=OPTIMIZERS)
    learning_rate: float = _of_network(
        1e-3, "In pretraining. Whole contexts are learned at a tenth of it.", span=(1e-12, 100)
    )
    model: Any = option(
        None,
        "Your own network: a function of `n_inputs` and `n_outputs` that returns a new torch "
        "module, from trials × inputs to trials × logits. It is called for each seed.",
        form="python",
    )
    layers: Sequence[str] = option(
        (),
        "Where to measure PS in that model, as for `layer_patterns`. By default its activation "
        "functions, or without any its parts with weights, but for the last.",
        form="python",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        rates = np.array(self.dropout, dtype=float, ndmin=1).tolist()
        if len(rates) not in (1, 2) or not all(0 <= p < 1 for p in rates):
            raise InputError(
                f"{named('dropout')} is {self.dropout}; give one rate for all hidden layers, or "
                "two for the first and the later ones, each at least 0 and below 1."
            )
        vars(self).update(dropout=(rates[0], rates[-1]), ps_noise=float(self.ps_noise))
        if self.model is None and (n := (self.hidden_layers or 1) * self.width**2) > _MOST_WEIGHTS:
            raise InputError(
                f"The network would have about {n:,} weights, and the limit is {_MOST_WEIGHTS:,}. "
                f"Give a smaller {named('width')}."
            )

    @property
    def rates(self) -> tuple[float, ...]:
        """The dropout rate of each hidden layer."""
        return self.dropout[:1] + self.dropout[1:] * (self.hidden_layers - 1)


@dataclass(frozen=True, eq=False)
class AnnOptions(NetworkSettings, CoresOption):
    """See `run_ann`."""

    experiment: str = option(REQUIRED, f"One of {listed(EXPERIMENTS)}.", choices=EXPERIMENTS)
    _: KW_ONLY
    seeds: int | None = option(
        None, "Networks per regime: 40, and for incremental 10.", span=(1, MAX_SEEDS)
    )
    seed: int = option(0, "The first one's seed.", span=(0,))
    regimes: Sequence[str] = option((), f"Of {listed(REGIMES)}. By default the paper's.")
    hidden_layers: int = revised(
        NetworkSettings, "hidden_layers", default=None, help="By default 2, and for layers 3."
    )
    sizes: Sequence[int] | None = option(
        None, "For incremental: numbers of contexts, from 4 to 63."
    )
    epochs: int | None = option(None, "For incremental: the fixed budget (200).", span=(1,))
    rounds: Sequence[int] | None = option(None, "For dynamics: lengths of pretraining (10 to 300).")
    events: PathLike | None = option(
        None, "For practice: a C-PRO dataset whose behaviour to show in place of the published one."
    )
    checkpoints: PathLike | None = option(
        None, "A folder that keeps finished seeds, so that the same call resumes.", form="python"
    )
    keep_models: bool = option(
        False, "Save each network's weights in `models`, beside the kept seeds.", recorded=False
    )
    device: str = option("cpu", "A torch device, such as cuda. Any but cpu gets one process.")

    def __post_init__(self) -> None:
        super().__post_init__()
        owners = [
            (["sizes", "epochs"], self.experiment == "incremental", "incremental"),
            (["rounds"], self.experiment == "dynamics", "dynamics"),
            (["events"], self.experiment == "practice", "practice"),
            (["keep_models"], self.checkpoints is not None, "a run with `checkpoints`"),
            (["layers"], self.model is not None, "your own `model`"),
            (["hidden_layers", *SHAPE], self.model is None, "our networks, and not of a `model`"),
        ]
        declared = declarations(AnnOptions)
        for names, applies, owner in owners:
            changed = [n for n in names if not np.array_equal(vars(self)[n], declared[n].default)]
            if changed and not applies:
                raise InputError(f"{named(changed[0])} is an option of {owner}. Leave it out.")
        for regime in self.regimes:
            check_choice("regime", regime, REGIMES)
        for name, span in {"sizes": (N_PRACTICED, len(CONTEXTS) - 1), "rounds": (1, None)}.items():
            if (counts := vars(self)[name]) is not None:
                for count in np.ravel(counts).tolist() or [None]:
                    check_count(f"One of the {name}", count, *span)
                vars(self)[name] = np.unique(counts).tolist()
