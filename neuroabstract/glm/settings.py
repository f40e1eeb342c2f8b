"""The choices that define a first-level model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neuroabstract.core.declared import declarations, option
from neuroabstract.core.errors import InputError, named
from neuroabstract.core.options import EventOptions
from neuroabstract.glm.events import COLUMN_OPTIONS

HRFS = {"spm": "the SPM", "glover": "Glover's", "ito2022": "the once-per-frame SPM"}
METHODS = {
    "lsa": "all at once (Rissman et al. 2004)",
    "lss": "each in a model of its own (Mumford et al. 2012)",
}
NOISE_MODELS = {"ols": "ordinary", "ar1": "AR(1)-prewhitened"}

_MODEL = "the model"


@dataclass(frozen=True, eq=False, kw_only=True)
class GlmSettings(EventOptions):
    """All that the betas depend on, besides the input files."""

    confounds: Sequence[str] = option(
        ("default",),
        "Models (default, motion, 24p, 36p, acompcor, ito2022, none), columns of the confounds "
        "table, and families such as motion_outlier*.",
        section=_MODEL,
    )
    rt: str | None = option(
        None,
        "A column of reaction times. Adds one regressor, of boxcars that last as long.",
        methods="One more regressor modelled reaction time ({value}).",
        metavar="COLUMN",
        section=_MODEL,
    )
    censor_fd: float | None = option(
        None,
        "Leave out frames whose framewise displacement exceeds this many mm.",
        methods="Frames with a framewise displacement over {value} mm were left out.",
        span=(0.01,),
        section=_MODEL,
    )
    hrf_model: str = option("spm", "The haemodynamic response.", choices=HRFS, section=_MODEL)
    method: str = option(
        "lsa", "All events at once, or a model for each.", choices=METHODS, section=_MODEL
    )
    noise_model: str = option("ols", "Of the residuals.", choices=NOISE_MODELS, section=_MODEL)
    joint: bool = option(False, "Fit all runs in one model.", refusal="Only a preset joins runs.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.joint and (self.method, self.noise_model) != ("lsa", "ols"):
            raise InputError(
                "The preset is one ordinary least-squares model of all events. "
                f"Leave out {named('preset')} to use lss or ar1."
            )

    def as_stored(self) -> dict[str, Any]:
        """As JSON holds them. Lookups go by their file's name, which holds if they are moved."""
        found = {name: getattr(self, name) for name in declarations(GlmSettings)}
        found["lookup"] = [Path(name).name for name in self.settings()["lookup"]]
        used = {name: value for name, value in found.items() if value or name not in COLUMN_OPTIONS}
        return json.loads(json.dumps(used))
