"""One run's confounds under fMRIPrep's current names, and the models that are made of them."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.errors import InputError, listed, named
from neuroabstract.glm.regressors import detrend
from neuroabstract.io import images
from neuroabstract.io.files import read_json, reading
from neuroabstract.io.tables import numbers, read_table

MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
DISPLACEMENT = "framewise_displacement"
MASK_OF_PREFIX = {"w": "WM", "c": "CSF", "a": "combined"}

_HEAD_RADIUS = 50.0
_OLD_NAMES = {"X": "trans_x", "Y": "trans_y", "Z": "trans_z", "stdDVARS": "std_dvars"}
_TISSUE_SIGNALS = ["csf", "white_matter", "global_signal"]
_EXPANSIONS = ("", "_derivative1", "_power2", "_derivative1_power2")
_N_COMBINED = 6
_N_PER_TISSUE = 5


class Confounds:
    """A table with a row per frame. Absent differences, squares and displacement are computed.

    `tissue` is a volume series and its segmentation, for aCompCor that the table lacks.
    """

    def __init__(self, path: Path, n_frames: int, tissue: tuple[Path, Path] | None = None) -> None:
        self.path, self._tissue = path, tissue
        self.warnings: list[str] = []
        self._components: dict[str, Floats] = {}
        if path.suffix == ".txt":
            self._table = _read_hcp_motion(path)
        else:
            self._table = read_table(path, [*MOTION, "RotX"])
            if "RotX" in self._table.columns:
                self._table = self._table.rename(columns=_current_name)
        if len(self._table) != n_frames:
            raise InputError(
                f"{path} has {len(self._table)} rows but its series has {n_frames} frames. "
                "Use the table that was made with the series."
            )
        self.names = [str(name) for name in self._table.columns]

    def regressors(self, terms: Sequence[str]) -> dict[str, Floats]:
        """(n_frames,) by name, for each term: a model, a column, or a family such as `cosine*`.

        A family may be empty in a run, but a named column must be there.
        """
        return {name: self.column(name) for term in terms for name in self._names_in(term)}

    def column(self, name: str) -> Floats:
        """One column. A gap in the first row, where a difference has no value, is filled with 0."""
        if name not in self.names:
            return self._computed(name)
        values = numbers(self._table[[name]], self.path)[:, 0]
        if re.search("derivative|displacement|dvars|rmsd", name):
            values[:1] = np.nan_to_num(values[:1])
        if not np.isfinite(values).all():
            line = self._table.index[~np.isfinite(values)][0]
            raise InputError(
                f"{self.path}, line {line}: column '{name}' has no value. "
                f"Fill it in, or choose {named('confounds')} without it."
            )
        return values

    @cached_property
    def non_steady(self) -> Bools:
        """The frames from before the signal settled."""
        flags = [self.column(n) for n in self.names if n.startswith("non_steady_state_outlier")]
        return np.reshape(flags, (-1, len(self._table))).sum(axis=0) > 0

    def displacement(self) -> Floats | None:
        """Framewise displacement in mm, if the table has it or the motion to compute it from."""
        for source in (self.column, self._computed):
            with suppress(InputError):
                return source(DISPLACEMENT)
        return None

    def _names_in(self, term: str) -> list[str]:
        match term:
            case "none":
                return []
            case "default":
                return MOTION + self._compcor("combined")[:_N_COMBINED]
            case "motion" | "24p" | "36p" | "acompcor" | "ito2022":
                names = MOTION + (_TISSUE_SIGNALS if term == "36p" else [])
                names += self._tissue_components() if term in ("acompcor", "ito2022") else []
                endings = [""] if term in ("motion", "acompcor") else _EXPANSIONS
                return [name + ending for name in names for ending in endings]
        if "*" in term:
            return [name for name in self.names if fnmatchcase(name.lower(), term.lower())]
        return [next((name for name in (term, _current_name(term)) if name in self.names), term)]

    def _compcor(self, mask: str) -> list[str]:
        """The aCompCor columns of `WM`, `CSF` or `combined`, the strongest first.

        Before release 21 all three are named alike, and only the sidecar tells them apart.
        """
        path = self.path.with_suffix(".json")
        sidecar, names = read_json(path) if os.path.lexists(path) else {}, []
        for name in self.names:
            if match := re.fullmatch(r"([wca])_comp_cor_(\d+)", name):
                about = sidecar.get(name, {})
                usable = about.get("Retained", True) and self._table[name].notna().any()
                if usable and about.get("Mask", MASK_OF_PREFIX[match[1]]) == mask:
                    names.append((int(match[2]), name))
        return [name for _, name in sorted(names)]

    def _tissue_components(self) -> list[str]:
        """Name the leading components of `WM` and `CSF`: the table's, or else the volume's."""
        names = {mask: self._compcor(mask)[:_N_PER_TISSUE] for mask in ("WM", "CSF")}
        if all(names.values()):
            found = {mask: list(map(self.column, names[mask])) for mask in names}
        elif self._tissue:
            found = _components_of_volume(*self._tissue)
        else:
            raise InputError(
                f"{self.path} has no aCompCor for white matter and CSF, and there is no volume "
                "with a segmentation to compute it from. Restore the table's JSON sidecar or the "
                f"volume, or choose other {named('confounds')}."
            )
        for mask, components in found.items():
            for number, values in enumerate(components):
                self._components[f"{mask.lower()}_comp_cor_{number:02}"] = values
            if len(components) < _N_PER_TISSUE:
                self.warnings.append(
                    f"fewer than {_N_PER_TISSUE} {mask} aCompCor components "
                    "(fMRIPrep keeps more with --return-all-components)"
                )
        return list(self._components)

    def _computed(self, name: str) -> Floats:
        if name in self._components:
            return self._components[name]
        if name.endswith("_power2"):
            return self.column(name.removesuffix("_power2")) ** 2
        if (base := name.removesuffix("_derivative1")) != name:
            change = _difference(values := self.column(base))
            if base in self._components:  # fMRIPrep pads unsteady frames with 0, which is no step.
                change[1:][(self.non_steady & (values == 0))[:-1]] = 0
            return change
        if name == DISPLACEMENT:
            return framewise_displacement(np.column_stack(list(map(self.column, MOTION))))
        raise InputError(
            f"{self.path} has no column '{name}'. Choose {named('confounds')} from its columns: "
            f"{listed(self.names)}."
        )


def framewise_displacement(motion: Floats) -> Floats:
    """(n_frames,) in mm, from (n_frames, 6) in mm and radians, as in Power et al. 2012."""
    return np.abs(_difference(motion)) @ np.repeat([1, _HEAD_RADIUS], 3)


def _difference(values: Floats) -> Floats:
    """Each frame less the one before, and 0 for the first."""
    return np.diff(values, axis=0, prepend=values[:1])


def _current_name(name: str) -> str:
    """Turn a CamelCase name of fMRIPrep's first releases into today's: `RotX` is `rot_x`."""
    return _OLD_NAMES.get(name) or re.sub(r"(?<=[a-z])(?=[A-Z\d])", "_", name).lower()


def _read_hcp_motion(path: Path) -> pd.DataFrame:
    with reading(path, "HCP motion parameters"):
        motion = np.loadtxt(path, ndmin=2, usecols=range(6))
    motion[:, 3:] = np.deg2rad(motion[:, 3:])
    return pd.DataFrame(motion, index=range(1, len(motion) + 1), columns=MOTION)


def _components_of_volume(volume: Path, segmentation: Path) -> dict[str, list[Floats]]:
    """Compute aCompCor of white matter and the ventricles, where a pipeline writes no table of it.

    As in Ito et al. 2022, they are the leading eigenvectors of the frame × frame correlation matrix
    of detrended voxels, inside masks eroded by one voxel.
    """
    from nibabel.processing import resample_from_to
    from scipy.ndimage import binary_erosion

    image = images.open_nifti(volume)
    with reading(segmentation, "a segmentation"):
        grid = image.shape[:3], image.affine
        labels = np.asarray(resample_from_to(images.open_nifti(segmentation), grid, 0).dataobj)
    # FreeSurfer's labels: `aseg` has one per hemisphere's white matter, and `wmparc` many.
    white = np.isin(labels, [2, 41]) | ((labels >= 3000) & (labels <= 5002))
    masks = {"WM": binary_erosion(white), "CSF": binary_erosion(np.isin(labels, [4, 14, 15, 43]))}
    both = masks["WM"] | masks["CSF"]
    series = images.read_masked(volume, both)
    components, n = {}, _N_PER_TISSUE
    for name, mask in masks.items():
        voxels = series[:, mask.ravel(order="F")[both.ravel(order="F")]]
        voxels = voxels[:, np.ptp(voxels, axis=0) > 0]
        if voxels.shape[1] <= n:
            raise InputError(
                f"{segmentation} leaves {voxels.shape[1]} usable {name} voxels after erosion, too "
                f"few for {n} components. Check that it has FreeSurfer's labels."
            )
        leading = np.linalg.eigh(np.corrcoef(detrend(voxels)))[1][:, : -n - 1 : -1]
        # An eigenvector's sign is arbitrary, and matters where runs share coefficients.
        components[name] = [v * np.sign(v[np.abs(v).argmax()]) for v in leading.T]
    return components
