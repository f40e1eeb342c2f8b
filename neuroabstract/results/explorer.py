"""From the tables of analyses of regions to what the explorer shows."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.axes import as_label
from neuroabstract.core.regions import TIME, Footprint
from neuroabstract.report.explorer import Explorer
from neuroabstract.results.intervals import with_interval
from neuroabstract.results.kinds import Tables
from neuroabstract.results.region_view import RegionView
from neuroabstract.viz.places import SIDES, Hemisphere, anatomy_behind, region_volume

_KINDS = {"p": "p", "p_fwe": "p", "p_fdr": "p", "prevalence": "share", "signal": "share"}
_DIGITS = 3


def explorer(results: Mapping[str, tuple[RegionView, Tables]]) -> Explorer:
    """Each result goes by a name, and its tables by the endings of theirs."""
    from neuroabstract.viz.figure import scale_colours

    meshes: list[dict[str, Any]] = []
    found = [_result(name, *parts, meshes) for name, parts in results.items()]
    return Explorer(found, meshes, scale_colours())


def _result(
    name: str, view: RegionView, tables: Tables, meshes: list[dict[str, Any]]
) -> dict[str, Any]:
    """Values are in the order of `view.regions`. Nulls and geometries go by their number there."""
    columns = {view.column: view.record["measure"]["label"]} | view.columns
    kind = "accuracy" if "chance" in view.table else None if view.has_chance else "share"
    kinds, footprint = _KINDS | {view.column: kind}, view.footprint
    rows, interval = with_interval(view, tables, view.shown) if view.timed else (view.shown, "")
    geometry = None
    if "geometry" in tables:
        points = tables["geometry"].dropna().sort_values("cell")
        places = np.array(_listed(points[["x", "y"]].T))
        geometry = {number: places[:, at].tolist() for number, at in _numbered(points, view)}
    return {
        "name": name,
        "title": view.title,
        "threshold": view.threshold,
        "interval": interval,
        "twoSided": view.two_sided,
        "undivided": view.undivided,
        "axes": {key: list(map(as_label, labels)) for key, labels in view.axes.items()},
        "times": view.axes.get(TIME),
        "networks": [view.networks[place] for place in view.places] if view.networks else None,
        "sides": [_side(*hemisphere, meshes) for hemisphere in view.hemispheres.items()],
        "volume": _volume(footprint) if footprint and view.in_volume else None,
        "dense": bool(footprint and footprint.dense),
        "measures": [
            {"column": column, "label": label, "kind": kinds.get(column)}
            for column, label in columns.items()
        ],
        "factors": [
            _values(rows[rows["factor"] == factor], [*columns]) | _details(view, tables, factor)
            for factor in view.factors
        ],
        "geometry": geometry,
    }


def _values(rows: pd.DataFrame, columns: list[str]) -> dict[str, Any]:
    shown = [c for c in rows if re.sub("_(low|high)$", "", str(c)) in (*columns, "chance")]
    return {
        "values": {column: _listed(rows[column]) for column in shown},
        "band": _listed(rows[["low", "high"]].T) if "low" in rows else None,
        "significant": rows["significant"].astype(int).tolist(),
        "highest": int(rows["strength"].fillna(-np.inf).argmax()),
    }


def _details(view: RegionView, tables: Tables, factor: str) -> dict[str, Any]:
    found: dict[str, Any] = {"name": factor}
    if "null" in tables:
        bins = tables["null"][tables["null"]["factor"] == factor]
        values = bins[["low", "high", "count"]].to_numpy(float)
        found["nulls"] = {number: _histogram(*values[at].T) for number, at in _numbered(bins, view)}
    if "geometry" in tables:
        from neuroabstract.viz.figure import colours
        from neuroabstract.viz.region import coding_steps, contexts

        design = tables["cells"].pivot(index="cell", columns="factor", values="level")
        level, names = pd.factorize(design[factor])
        found |= {"level": level.tolist(), "levels": list(map(str, names))}
        found |= {"colours": colours(len(names)), "steps": coding_steps(design, factor).tolist()}
        found["contexts"] = [[name, at.tolist()] for name, at in contexts(design, factor).items()]
    return found


def _numbered(table: pd.DataFrame, view: RegionView) -> list[tuple[str, Any]]:
    """Each region's number, and the positions of its rows."""
    numbers = pd.Index(view.regions).get_indexer(pd.Index(table["region"]))
    return [(str(number), at) for number, at in table.groupby(numbers).indices.items()]


def _histogram(low: Floats, high: Floats, count: Floats) -> dict[str, Any]:
    """Bins of one width, side by side from `start`. The table leaves out the empty ones."""
    start, width = low.min(), max((high - low).mean(), 1e-6)
    counts = np.bincount(np.rint((low - start) / width).astype(int), count).astype(int)
    return {"start": start, "width": float(f"{width:.4g}"), "count": counts.tolist()}


def _side(structure: str, hemisphere: Hemisphere, meshes: list[dict[str, Any]]) -> dict[str, Any]:
    """Its mesh joins the others unless an earlier result has the same."""
    points = hemisphere.points.astype(float)
    points = np.rint(points * 10_000 / np.ptp(points, axis=0).max()).astype(int)
    mesh = {"points": points.T.tolist(), "faces": hemisphere.triangles.T.tolist()}
    meshes += [] if mesh in meshes else [mesh]
    name = SIDES.get(structure, "Left")
    return {"name": name, "mesh": meshes.index(mesh), "at": hemisphere.region_at.tolist()}


def _volume(footprint: Footprint) -> dict[str, Any]:
    image = region_volume(footprint)
    anatomy = anatomy_behind(image)
    coarse = anatomy and anatomy.slicer[::2, ::2, ::2]
    return _grid(image, np.asarray(image.dataobj) - 1) | {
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
