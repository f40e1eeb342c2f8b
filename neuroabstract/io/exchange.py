"""Patterns from and to rsatoolbox datasets and nilearn images. Neither is imported until needed."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.brain import BrainAxis, Structure
from neuroabstract.core.errors import InputError
from neuroabstract.core.options.inputs import path_of
from neuroabstract.core.patterns import MATCHED, Features, Patterns, in_order_of
from neuroabstract.core.regions import TIME
from neuroabstract.io import hcp, images
from neuroabstract.io.conditions import as_table, read_conditions
from neuroabstract.io.distances import from_rdms
from neuroabstract.io.maps import as_volumes
from neuroabstract.io.matching import in_order_of_names
from neuroabstract.io.names import numbers_in, stem
from neuroabstract.io.readers.maps import SIMULATED, says_simulated

_PLACE = ("structure", "place", "n_vertices")
_GRID = "brain"


def from_rsatoolbox(dataset: Any) -> Any:
    """Take an rsatoolbox `Dataset` or `TemporalDataset` as `Patterns`, or `RDMs` as a list of them.

    The observation descriptors become the conditions. The descriptor `subject` or `subj` names the
    subject, and the channel descriptor `name` the features. Call the descriptor of independent
    repeats `run`.

    RDMs may be squared Euclidean, squared Mahalanobis, crossnobis, correlation or cosine distances.
    Crossnobis distances give the cross-validated products as they are, and so `ps_cv`. The others
    give the plain ones, and so the PS of the patterns behind them. The descriptors `roi` and `time`
    tell a subject's RDMs apart, and those of each `session` are averaged.

    Returns
    -------
    Patterns or list of Patterns
        A list for a list of datasets, and for `RDMs` one with an entry for each subject.

    Examples
    --------
    >>> from rsatoolbox.data import Dataset
    >>> na.from_rsatoolbox(Dataset(np.eye(2), {"subj": 7}, {"hand": ["l", "r"]})).subject
    '7'
    """
    if isinstance(dataset, list | tuple) and all(hasattr(item, "measurements") for item in dataset):
        return list(map(from_rsatoolbox, dataset))
    if hasattr(dataset, "dissimilarities"):
        return from_rdms(dataset)
    if not hasattr(dataset, "measurements"):
        raise InputError(f"A {type(dataset).__name__} is not a Dataset or RDMs of rsatoolbox.")
    columns = {key: list(values) for key, values in dataset.obs_descriptors.items()}
    subject = dataset.descriptors.get("subject", dataset.descriptors.get("subj"))
    described = columns | dataset.descriptors  # Merging moves one that differs to the rows.
    return Patterns(
        dataset.measurements,
        pd.DataFrame(columns, index=range(len(dataset.measurements))),
        features=_features_of(dataset),
        subject=None if subject is None else str(subject),
        times=getattr(dataset, "time_descriptors", {}).get(TIME),
        provenance={MATCHED: True},
        simulated=bool(np.any(described.get("simulated", False))),
        independent=bool(np.any(described.get("independent", False))),
    )


def to_rsatoolbox(patterns: Patterns) -> Any:
    """Make an rsatoolbox `Dataset`, from which `from_rsatoolbox` gives back the same patterns.

    Returns
    -------
    rsatoolbox.data.Dataset
        With measurements (n_observations, n_features), or a `TemporalDataset` if there are times.

    Examples
    --------
    >>> na.to_rsatoolbox(na.Patterns(np.eye(2), pd.DataFrame({"hand": ["l", "r"]}))).n_obs
    2
    """
    from rsatoolbox.data import Dataset, TemporalDataset

    features, channels = patterns.features, {}
    about: dict[str, Any] = {} if patterns.subject is None else {"subject": patterns.subject}
    about |= {flag: True for flag in ("simulated", "independent") if getattr(patterns, flag)}
    if isinstance(features, BrainAxis):
        places = [(s.name, i, s.n_vertices) for s in features.structures for i in s.indices]
        channels = dict(zip(_PLACE, map(np.array, zip(*places, strict=True)), strict=True))
        # As text, because rsatoolbox copies each descriptor into a single cell.
        grid = {k: np.asarray(v).tolist() for k, v in vars(features).items() if k != "structures"}
        about[_GRID] = json.dumps(grid)
    elif features is not None:
        channels = {"name": np.array(features)}
    rows = {str(name): column.tolist() for name, column in patterns.conditions.items()}
    values = patterns.data.astype(np.float64)
    if patterns.times is None:
        return Dataset(values, about, rows, channels)
    return TemporalDataset(values, about, rows, channels, {TIME: patterns.times})


def from_nilearn(image: Any, conditions: Any, *, subject: str | None = None) -> Patterns:
    """Take a 4-D NIfTI image, a list of 3-D ones, or a `SurfaceImage`: a map per observation.

    Paths serve as well as images and as a table. If a column names the files, it joins them.

    Returns
    -------
    Patterns
        With data of shape (n_maps, n_voxels or n_vertices), and the place of each feature.

    Examples
    --------
    >>> import nibabel as nib
    >>> image = nib.Nifti1Image(np.ones((3, 3, 3, 2)), np.eye(4))
    >>> na.from_nilearn(image, pd.DataFrame({"hand": ["l", "r"]})).data.shape
    (2, 27)
    """
    given = list(image) if isinstance(image, list | tuple | Iterator) else [image]
    parts = [images.read_maps(Path(x)) if path_of(x) else images.maps_in(x) for x in given]
    if not parts or any(brain != parts[0][1] for _, brain in parts[1:]):
        raise InputError("The images are not on one grid or mesh. Resample them first.")
    data, brain = parts[0]
    data = np.vstack([values for values, _ in parts]) if parts[1:] else data
    simulated, about = any(map(says_simulated, given)), {}
    if path_of(conditions):
        conditions = read_conditions(Path(conditions), ())
    if len(given) > 1 and all(map(path_of, given)):
        paths = [Path(path) for path in given]
        names = [[p.as_posix() for p in paths], [p.name for p in paths], [*map(stem, paths)]]
        if (by_name := in_order_of_names(as_table(conditions), names)) is not None:
            conditions, about = by_name, {MATCHED: True}
        elif (numbers := numbers_in(paths)) is not None and any(falls := np.diff(numbers) < 0):
            raise InputError(
                f"{paths[falls.argmax()]} comes before {paths[falls.argmax() + 1]}. Sort the files "
                "by number, or name them in a column of the conditions."
            )
    return Patterns(
        data, conditions, features=brain, subject=subject, simulated=simulated, provenance=about
    )


def to_nilearn(patterns: Patterns, mesh: Any = None) -> Any:
    """Make a 4-D NIfTI image of volume data, or a `SurfaceImage` of the cortex of surface data.

    `mesh` is needed for any but the 32k fsLR surface.

    Returns
    -------
    nibabel.Nifti1Image or nilearn.surface.SurfaceImage
        With a map for each observation. Places without data are NaN.

    Examples
    --------
    >>> import nibabel as nib
    >>> image = nib.Nifti1Image(np.ones((3, 3, 3, 2)), np.eye(4))
    >>> na.to_nilearn(na.from_nilearn(image, pd.DataFrame({"hand": ["l", "r"]}))).shape
    (3, 3, 3, 2)
    """
    brain = patterns.features
    if not isinstance(brain, BrainAxis):
        raise InputError("The patterns do not say where their features lie, so they make no image.")
    if patterns.times is not None:
        raise InputError("An image has no axis for time. Take one moment, or read a `window`.")
    if not brain.meshes:
        image = as_volumes(patterns.data, brain)
        image.header["descrip"] = f"Patterns {SIMULATED}" if patterns.simulated else "Patterns"
        return image
    from nilearn.surface import InMemoryMesh, SurfaceImage

    sides = {side: name for side, name in images.NILEARN_SIDES.items() if name in brain.meshes}
    wholes = {side: images.whole_mesh(name, brain.meshes[name]) for side, name in sides.items()}
    parts = {side: in_order_of(whole, patterns.data, brain).T for side, whole in wholes.items()}
    if mesh is None and not hcp.on_fslr(brain):
        raise InputError("The patterns are not on the 32k fsLR surface. Give their `mesh`.")
    if mesh is None:
        mesh = {side: InMemoryMesh(*hcp.mesh(name, "inflated")) for side, name in sides.items()}
    image = SurfaceImage(mesh, parts)
    image.simulated = patterns.simulated  # It has no header.
    return image


def _features_of(dataset: Any) -> Features:
    channels, about = dataset.channel_descriptors, dataset.descriptors
    if not set(_PLACE) <= set(channels):
        return channels.get("name")
    places = pd.DataFrame({key: channels[key] for key in _PLACE})
    stretch = (places["structure"] != places["structure"].shift()).cumsum()
    structures = tuple(
        Structure(str(name), part["place"].to_numpy(), int(part["n_vertices"].iloc[0]))
        for (_, name), part in places.groupby([stretch, "structure"])
    )
    earlier = {key: about.get(key) for key in ("shape", "affine")}  # As older datasets hold it.
    grid = json.loads(about[_GRID]) if _GRID in about else earlier
    if grid["shape"] is not None:
        grid |= {"shape": tuple(grid["shape"]), "affine": np.array(grid["affine"])}
    return BrainAxis(structures, **grid)
