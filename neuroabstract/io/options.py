"""The options that say what the patterns are."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from neuroabstract.core.declared import REQUIRED, option
from neuroabstract.core.errors import refusal
from neuroabstract.core.options.inputs import ConditionOptions, PathLike
from neuroabstract.core.times import as_pair, as_times

_TIME = "time"


def _averaging(settings: Mapping[str, Any]) -> str:
    window, sliding = settings.get("window"), settings.get("sliding")
    span = " from {} up to {}".format(*window.split(":")) if window else ""
    if not sliding:
        return f"Activity was averaged over the times{span}." if window else ""
    width, step = sliding.split(":")
    return (
        f"Activity{span} was averaged in windows of width {width} that started {step} apart, "
        "each named by its start."
    )


@dataclass(frozen=True, eq=False)
class InputOptions(ConditionOptions):
    """Where the patterns come from."""

    patterns: Any = option(
        REQUIRED,
        "A run-glm folder, pattern files or folders, SPM's folders, MNE epochs, or a table of "
        "activations or of files, read one subject at a time. In Python also observations × "
        "features or `Patterns`, or a list or dict with one per subject.",
        metavar="INPUT",
        form="words",
        recorded=False,
    )
    conditions: Any = option(
        None,
        "A table or `Design` with a row per observation, or a list of them. A `run` column marks "
        "independent repeats, and a `subject` column says whose each row is.",
        flag="--conditions",
        metavar="TABLE",
        recorded=False,
    )
    _: KW_ONLY
    template: PathLike | None = option(
        None,
        "An image that says where the columns of .npy or GLMsingle files lie.",
        metavar="IMAGE",
        recorded=False,
    )
    features: Sequence[str] = option(
        (),
        "The columns or channels to analyse, by name or as shell patterns such as 'L_*'. By "
        "default all that look like activity.",
        methods="Only the features named {value} were used.",
    )
    times: Any = option(
        None,
        "The first time and the step of arrays that are observations × features × times. In "
        "Python also the time of each step.",
        metavar="START:STEP",
        section=_TIME,
    )
    window: Any = option(
        None,
        "Average over the times from A up to, but not including, B.",
        methods=_averaging,
        metavar="A:B",
        section=_TIME,
    )
    sliding: Any = option(
        None,
        "Average in windows of this width, which start a step apart and lie inside any window. "
        "Each is named by its start.",
        metavar="WIDTH:STEP",
        section=_TIME,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for keyword, form in (("window", "A:B"), ("sliding", "WIDTH:STEP")):
            if (given := getattr(self, keyword)) is None:
                continue
            first, second = as_pair(keyword, given, form)
            if keyword == "window" and first >= second:
                raise refusal(keyword, given, "that window is empty, so give A:B with A below B")
            if keyword == "sliding" and min(first, second) <= 0:
                raise refusal(keyword, given, "give WIDTH:STEP, both above 0")
            vars(self)[keyword] = f"{first:.12g}:{second:.12g}"
        if self.times is not None:
            times = as_times(self.times, 1).tolist()
            vars(self)["times"] = self.times if isinstance(self.times, str) else times
