"""The interactive map of regions, for notebooks and for the report. `explorer.js` draws it."""

import json
import re
from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex
from plotly.offline import get_plotlyjs

from neuroabstract.core.arrays import Floats
from neuroabstract.core.axes import TEST, TIME, TRAIN, as_label, target_noun
from neuroabstract.core.claims import CODES
from neuroabstract.core.regions import Footprint
from neuroabstract.report.templates import packed, render
from neuroabstract.viz.figure import SCALE, colours
from neuroabstract.viz.places import Hemisphere, anatomy_behind, region_volume
from neuroabstract.viz.site import coding
from neuroabstract.viz.view import View

_SHARES = "prevalence", "signal", "gain_ratio", "effective_features"
_DIGITS = 3


class Explorer:
    """Shows some results, each by its name, in a notebook.

    Attributes
    ----------
    results
        What `explorer.js` reads of each. Values, nulls and geometries go by the number of a site.
    meshes
        Those that the results lie on, each once.
    scale
        The colours of values, from the lowest to the highest, with 0 at the middle one.
    """

    plotly = staticmethod(get_plotlyjs)

    def __init__(self, views: Mapping[str, View]) -> None:
        self.meshes: list[dict[str, Any]] = []
        self.results = [self._result(name, view) for name, view in views.items()]
        self.uses_hcp = any(view.uses_hcp for view in views.values())
        self.scale = [to_hex(colour) for colour in colormaps[SCALE](np.linspace(0, 1, 129))]

    @property
    def data(self) -> str:
        """All that the script needs."""
        return packed(json.dumps(vars(self), separators=(",", ":"), allow_nan=False).encode())

    def _repr_html_(self) -> str:
        page = escape(render("base.html", name="explorer", explorer=self))
        height = 820 if any(result["times"] for result in self.results) else 700
        size = f'width="100%" height="{height}" frameborder="0"'
        return f'<iframe title="Explorer" sandbox="allow-scripts" {size} srcdoc="{page}"></iframe>'

    def _result(self, name: str, view: View) -> dict[str, Any]:
        columns, keys = {view.column: view.label} | view.columns, view.record["axes"]["targets"]
        signed = view.has_chance or (view.table["value"] < 0).any()
        kind = "accuracy" if "chance" in view.table else None if signed else "share"
        kinds = {
            c: "p" if re.match("p(_|$)", c) else "share" if c in _SHARES else None for c in columns
        }
        kinds |= dict.fromkeys(view.measure.accuracies, "accuracy")
        kinds[view.column], footprint = "category" if view.categories else kind, view.footprint
        return {
            "name": name,
            "title": view.title,
            "noun": target_noun(keys).capitalize() if keys else "",
            "keys": keys,
            "marks": view.marks,
            "categories": [[name, CODES[name]] for name in view.categories],
            "timeLabel": view.time.label,
            "timeWords": view.time.words(0),
            "acrossTime": view.across == TIME,
            "interval": view.interval if view.timed else "",
            "twoSided": view.two_sided,
            "undivided": view.undivided,
            "axes": {key: list(map(as_label, labels)) for key, labels in view.axes.items()},
            "times": view.axes.get(TIME),
            "networks": list(view.networks.values()) or None,
            "sides": list(map(self._side, view.hemispheres)),
            "volume": _volume(footprint) if footprint and view.in_volume else None,
            "dense": bool(footprint and footprint.dense),
            "measures": [
                {"column": column, "label": label, "kind": kinds[column]}
                for column, label in columns.items()
            ],
            "targets": [_target(view, target, [*columns]) for target in view.targets],
            "geometry": _geometry(view) if "geometry" in view.kinds else None,
        }

    def _side(self, hemisphere: Hemisphere) -> dict[str, Any]:
        """Its mesh joins the others unless an earlier result has the same."""
        points, triangles = hemisphere.mesh[0].astype(float), hemisphere.mesh[1]
        points = np.rint(points * 10_000 / np.ptp(points, axis=0).max()).astype(int)
        mesh = {"points": points.T.tolist(), "faces": triangles.T.tolist()}
        self.meshes += [] if mesh in self.meshes else [mesh]
        name, at = hemisphere.name or "Left", hemisphere.region_at.tolist()
        return {"name": name, "mesh": self.meshes.index(mesh), "at": at}


def _target(view: View, name: str, columns: list[str]) -> dict[str, Any]:
    rows, banded = view.targets[name].reset_index(drop=True), view.timed and view.interval
    shown = [c for c in rows if re.sub("_(low|high)$", "", str(c)) in (*columns, "chance")]
    claims = view.claims_of(name) if view.threshold else {}
    counted = rows["tier"][rows[TRAIN] != rows[TEST]] if view.transfers else rows["tier"]
    found: dict[str, Any] = {
        "name": name,
        "values": {column: _listed(rows[column]) for column in shown},
        "band": _listed(view.with_interval(rows)[["low", "high"]].T) if banded else None,
        "tier": rows["tier"].tolist(),
        "cluster": rows["cluster"].fillna(0).astype(int).tolist() if "cluster" in rows else None,
        "count": ", ".join(f"{(counted >= tier).sum():,} {word}" for tier, word in claims.items())
        + " away from training" * (view.transfers and bool(claims)),
        "highest": int(rows["strength"].fillna(-np.inf).argmax()),
    }
    if view.has("null"):
        bins = view.beside("null", rows).filter(["low", "high", "count", "observed"])
        values, of_site = bins.to_numpy(float), bins.groupby(level=0).indices
        found["nulls"] = {str(site): _histogram(*values[at].T) for site, at in of_site.items()}
    if "geometry" in view.kinds:
        levels, contexts, steps = coding(view, name)
        level, names = pd.factorize(levels)
        found |= {"level": level.tolist(), "levels": list(map(str, names))}
        found |= {"colours": colours(len(names)), "steps": steps.tolist()}
        found["contexts"] = [[words, cells.tolist()] for words, cells in contexts.items()]
    return found


def _geometry(view: View) -> dict[str, Any]:
    cells = view.beside("geometry", next(iter(view.targets.values()))).dropna().sort_values("cell")
    points, of_site = np.array(_listed(cells[["x", "y"]].T)), cells.groupby(level=0).indices
    return {str(site): points[:, at].tolist() for site, at in of_site.items()}


def _histogram(low: Floats, high: Floats, count: Floats, z: Floats | None = None) -> dict[str, Any]:
    """Bins of one width, side by side from `start`. The table leaves out the empty ones."""
    start, width = low.min(), max((high - low).mean(), 1e-6)
    counts = np.bincount(np.rint((low - start) / width).astype(int), count).astype(int)
    found = {"start": start, "width": float(f"{width:.4g}"), "count": counts.tolist()}
    return found | ({} if z is None else {"z": round(z[0], 3)})


def _volume(footprint: Footprint) -> dict[str, Any]:
    image = region_volume(footprint)
    anatomy = anatomy_behind(image)
    coarse = anatomy and anatomy.slicer[::2, ::2, ::2]
    return _grid(image, image.dataobj) | {
        "anatomy": coarse and _grid(coarse, np.rint(63 * coarse.get_fdata()))
    }


def _grid(image: Any, values: Any) -> dict[str, Any]:
    origin, step = image.affine[:3, 3].tolist(), np.diag(image.affine)[:3].tolist()
    at = values.astype(int).ravel().tolist()
    return {"shape": image.shape, "origin": origin, "step": step, "at": at}


def _listed(values: Any) -> list[Any]:
    """The digits that are shown, and None for what JSON cannot hold."""
    exact = values.to_numpy(float)
    with np.errstate(all="ignore"):
        scale = 10 ** (_DIGITS - 1 - np.floor(np.log10(np.abs(exact).clip(1e-300))))
        rounded = np.rint(exact * scale) / scale
    return np.where(np.isfinite(rounded), rounded, np.array(None)).tolist()
