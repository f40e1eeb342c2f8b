"""Each kind of figure of an analysis of regions. `plot`, its help, `save` and the report follow."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

from neuroabstract.core.axes import FACTOR, REGION, TIME
from neuroabstract.viz.view import View


@dataclass(frozen=True)
class Kind:
    """A figure. The function `plot_<name>` draws it from a `Selection`.

    Attributes
    ----------
    module
        Where that function is. It is imported, with Matplotlib, only to draw.
    shows
        Its words in the help and the report.
    has
        Whether a result can draw it.
    takes
        The axes on which a user may choose one position.
    saved, reported
        Whether `save` writes it even if it is not the main figure, and whether the report has it.
    """

    module: str
    shows: str
    has: Callable[[View], object]
    takes: tuple[str, ...] = (TIME,)
    _: KW_ONLY
    saved: bool = False
    reported: bool = True


def _with(ending: str) -> Callable[[View], bool]:
    return lambda view: not view.part(ending).empty


def _of_factors(ending: str) -> Callable[[View], bool]:
    return lambda view: view.record["axes"]["targets"] == [FACTOR] and _with(ending)(view)


def _courses(view: View) -> bool:
    return view.timed and not view.transfers


_SITE = REGION, TIME

KINDS = {
    "transfer": Kind(
        "matrix",
        "training in one context and testing in another",
        lambda view: view.transfers,
        _SITE,
    ),
    "transfer-cosine": Kind(
        "matrix",
        "the cosines between the coding directions of those contexts",
        lambda view: view.transfers and view.knows("cosine"),
        _SITE,
        saved=True,
    ),
    "time": Kind("time", "the course over time", _courses, (REGION,)),
    "regions-by-time": Kind(
        "time",
        "each region at each time",
        lambda view: _courses(view) and view.regions[1:],
        (),
        saved=True,
    ),
    "cortex": Kind(
        "cortex", "a map on the cortical surface", lambda view: view.hemispheres, saved=True
    ),
    "flat": Kind(
        "cortex",
        "the flattened cortex",
        lambda view: any(side.standard for side in view.hemispheres),
        reported=False,
    ),
    "slices": Kind("volume", "cuts through the volume", lambda view: view.in_volume, saved=True),
    "glass": Kind("volume", "the volume seen through the brain", lambda view: view.in_volume),
    "networks": Kind(
        "bars", "parcels by network", lambda view: len(view.networks) > 12 and not view.transfers
    ),
    "bars": Kind(
        "bars",
        "the best regions",
        lambda view: not view.transfers and (view.regions[1:] or not view.timed),
    ),
    "subjects": Kind(
        "subjects",
        "each subject's values in a contrast or a comparison",
        lambda view: {"compared", "sides"} & view.record.keys() and _with("subjects")(view),
        _SITE,
        saved=True,
    ),
    "pairs": Kind("matrix", "PS for each pair of levels", _of_factors("pairs"), _SITE),
    "ps-cv": Kind(
        "shape", "cross-validated PS with its interval", lambda view: view.knows("ps_cv")
    ),
    "shape": Kind(
        "shape",
        "cross-validated PS against signal",
        lambda view: view.knows("ps_cv") and view.knows("signal"),
    ),
    "cosines": Kind("matrix", "the cosines between contexts", _of_factors("cosines"), _SITE),
    "null": Kind("site", "the shuffled scores beside the observed one", _with("null"), _SITE),
    "geometry": Kind("site", "the cells with their coding vectors", _of_factors("geometry"), _SITE),
    "geometry-3d": Kind(
        "site", "the cells in three dimensions", _of_factors("geometry"), _SITE, reported=False
    ),
}
"""By name. A result's main figure is the first that it has."""

IN_WORDS = "; ".join(f"{name}: {kind.shows}" for name, kind in KINDS.items())
"""Every kind with what it shows, for help."""


def heading(name: str) -> str:
    """Of a figure in the report, with the name that `plot` takes."""
    return f"{KINDS[name].shows[0].upper()}{KINDS[name].shows[1:]} ({name})"
