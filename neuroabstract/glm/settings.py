"""The choices that define a first-level model."""

from dataclasses import dataclass

from neuroabstract.core.errors import InputError, check_choice
from neuroabstract.glm.events import EventRule
from neuroabstract.glm.regressors import HRFS

METHODS = ("lsa", "lss")
NOISE_MODELS = ("ols", "ar1")


@dataclass(frozen=True)
class GlmSettings:
    """Everything besides the input files that the betas depend on. See `run_glm`.

    Attributes
    ----------
    joint
        Fit all of a subject's runs in one model, as Ito et al. 2022 did.
    """

    events: EventRule
    confounds: tuple[str, ...] = ("default",)
    hrf_model: str = "spm"
    method: str = "lsa"
    noise_model: str = "ols"
    censor_fd: float | None = None
    joint: bool = False

    def __post_init__(self) -> None:
        check_choice("hrf_model", self.hrf_model, HRFS)
        check_choice("method", self.method, METHODS)
        check_choice("noise_model", self.noise_model, NOISE_MODELS)
        if self.censor_fd is not None and not self.censor_fd > 0:
            raise InputError(f"censor_fd is {self.censor_fd}; give a positive number of mm.")
        if self.joint and (self.method, self.noise_model) != ("lsa", "ols"):
            raise InputError(
                "The preset ito2022 is one ordinary least-squares model of all events. "
                "Leave out the preset to use lss or ar1."
            )
