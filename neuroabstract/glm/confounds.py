"""Confound models: named sets of nuisance regressors, and the user's own columns."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from neuroabstract.core.arrays import Floats
from neuroabstract.core.errors import InputError, named
from neuroabstract.glm.confound_table import MOTION, ConfoundTable, backward_difference
from neuroabstract.glm.regressors import detrend
from neuroabstract.io import images
from neuroabstract.io.files import reading

_TISSUE_SIGNALS = ["csf", "white_matter", "global_signal"]
_EXPANSIONS = ("", "_derivative1", "_power2", "_derivative1_power2")
_N_COMBINED = 6
_N_PER_TISSUE = 5


def confound_columns(
    terms: Sequence[str], table: ConfoundTable, tissue: tuple[Path, Path] | None
) -> tuple[dict[str, Floats], list[str]]:
    """Build the regressors of each term: a model, a column, or a family such as `cosine*`.

    A family may be empty in a run, but a named column must be there. Returns the columns by name,
    and warnings.
    """
    columns: dict[str, Floats] = {}
    warnings: list[str] = []
    for term in terms:
        columns |= {name: table.column(name) for name in _names(term, table)}
        tissues = _tissue_components(table, tissue) if term in ("acompcor", "ito2022") else {}
        for mask, components in tissues.items():
            for number, values in enumerate(components):
                name = f"{mask.lower()}_comp_cor_{number:02}"
                columns |= _expanded(name, values, table) if term == "ito2022" else {name: values}
            if len(components) < _N_PER_TISSUE:
                warnings.append(
                    f"fewer than {_N_PER_TISSUE} {mask} aCompCor components "
                    "(fMRIPrep keeps more with --return-all-components)"
                )
    return columns, warnings


def _names(term: str, table: ConfoundTable) -> list[str]:
    match term:
        case "none":
            return []
        case "default":
            return MOTION + table.compcor("combined")[:_N_COMBINED]
        case "motion" | "acompcor":
            return MOTION
        case "24p" | "ito2022":
            return [name + suffix for name in MOTION for suffix in _EXPANSIONS]
        case "36p":
            return [name + suffix for name in MOTION + _TISSUE_SIGNALS for suffix in _EXPANSIONS]
    return table.matching(term)


def _tissue_components(
    table: ConfoundTable, tissue: tuple[Path, Path] | None
) -> dict[str, list[Floats]]:
    """The leading aCompCor components of `WM` and of `CSF`: the table's, or else the volume's."""
    names = {mask: table.compcor(mask)[:_N_PER_TISSUE] for mask in ("WM", "CSF")}
    if all(names.values()):
        return {mask: list(map(table.column, names[mask])) for mask in names}
    if tissue is None:
        raise InputError(
            f"{table.path} has no aCompCor for white matter and CSF, and there is no volume with a "
            "segmentation to compute it from. Restore the table's JSON sidecar or the volume, or "
            f"choose other {named('confounds')}."
        )
    return _components_of_volume(*tissue)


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


def _expanded(name: str, values: Floats, table: ConfoundTable) -> dict[str, Floats]:
    """Add differences and squares. fMRIPrep pads unsteady frames with 0, which is no step."""
    change = backward_difference(values)
    change[np.r_[False, (table.non_steady & (values == 0))[:-1]]] = 0
    forms = values, change, values**2, change**2
    return {name + suffix: form for suffix, form in zip(_EXPANSIONS, forms, strict=True)}
