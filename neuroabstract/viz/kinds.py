"""Each kind of figure of an analysis of regions. `plot`, its help, `save` and the report follow."""

from typing import NamedTuple

from neuroabstract.core.axes import FACTOR, REGION, TIME
from neuroabstract.viz.view import View


class Kind(NamedTuple):
    """A figure. The function `plot_<name>` draws it from a `Selection`.

    Attributes
    ----------
    module
        Where that function is. It is imported, with Matplotlib, only to draw.
    shows
        Its words in the help and the report.
    takes
        The axes on which a user may choose one position.
    saved, reported
        Whether `save` writes it even if it is not the main figure, and whether the report has it.
    """

    module: str
    shows: str
    takes: tuple[str, ...] = (TIME,)
    saved: bool = False
    reported: bool = True


_SITE = REGION, TIME

KINDS = {
    "transfer": Kind("matrix", "training in one context and testing in another", _SITE),
    "transfer-cosine": Kind("matrix", "the cosines between those contexts", _SITE, saved=True),
    "time": Kind("time", "the course over time", (REGION,)),
    "regions-by-time": Kind("time", "each region at each time", (), saved=True),
    "cortex": Kind("cortex", "a map on the cortical surface", saved=True),
    "flat": Kind("cortex", "the flattened cortex", reported=False),
    "slices": Kind("volume", "cuts through the volume", saved=True),
    "glass": Kind("volume", "the volume seen through the brain"),
    "networks": Kind("regions", "parcels by network"),
    "bars": Kind("regions", "the best regions"),
    "subjects": Kind("site", "each subject in a contrast or a comparison", _SITE, saved=True),
    "pairs": Kind("matrix", "PS for each pair of levels", _SITE),
    "ps-cv": Kind("regions", "cross-validated PS with its interval"),
    "shape": Kind("regions", "cross-validated PS against signal"),
    "cosines": Kind("matrix", "the cosines between contexts", _SITE),
    "null": Kind("site", "the shuffled scores beside the observed one", _SITE),
    "geometry": Kind("site", "the cells with their coding vectors", _SITE),
    "geometry-3d": Kind("site", "the cells in three dimensions", _SITE, reported=False),
}
"""By name. A result's main figure is the first that it has."""

IN_WORDS = "; ".join(f"{name}: {kind.shows}" for name, kind in KINDS.items())
"""Every kind with what it shows, for help."""


def kinds_of(view: View) -> tuple[str, ...]:
    """The kinds that follow from a result's axes, footprint, columns and tables."""
    of_factors, several = view.record["axes"]["targets"] == [FACTOR], len(view.regions) > 1
    has = {
        "transfer": view.transfers,
        "transfer-cosine": view.transfers and view.knows("cosine"),
        "time": view.timed and not view.transfers,
        "regions-by-time": view.timed and not view.transfers and several,
        "cortex": bool(view.hemispheres),
        "flat": any(side.standard for side in view.hemispheres),
        "slices": view.in_volume,
        "glass": view.in_volume,
        "networks": len(view.networks) > 12 and not view.transfers,
        "bars": not view.transfers and (several or not view.timed),
        "subjects": ("compared" in view.record or "sides" in view.record) and view.has("subjects"),
        "pairs": of_factors and view.has("pairs"),
        "ps-cv": view.knows("ps_cv"),
        "shape": view.knows("ps_cv") and view.knows("signal"),
        "cosines": of_factors and view.has("cosines"),
        "null": view.has("null"),
        "geometry": of_factors and view.has("geometry"),
        "geometry-3d": of_factors and view.has("geometry"),
    }
    return tuple(name for name in KINDS if has[name])


def heading(name: str) -> str:
    """Of a figure in the report, with the name that `plot` takes."""
    return f"{KINDS[name].shows[0].upper()}{KINDS[name].shows[1:]} ({name})"
