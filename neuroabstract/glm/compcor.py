"""Anatomical CompCor from a volume series, for pipelines that write no table of it."""

from pathlib import Path

import numpy as np

from neuroabstract.core.arrays import Bools, Floats, Ints
from neuroabstract.core.errors import InputError
from neuroabstract.glm.regressors import detrend
from neuroabstract.io import images
from neuroabstract.io.files import reading


def tissue_components(volume: Path, segmentation: Path, n: int) -> dict[str, Floats]:
    """Compute (n_frames, n) components for white matter (`WM`) and the ventricles (`CSF`).

    As in Ito et al. 2022, they are the leading eigenvectors of the frame × frame correlation matrix
    of detrended voxels, inside masks eroded by one voxel.
    """
    from nibabel.processing import resample_from_to
    from scipy.ndimage import binary_erosion

    image = images.open_nifti(volume)
    with reading(segmentation, "a segmentation"):
        grid = image.shape[:3], image.affine
        labels = np.asarray(resample_from_to(images.open_nifti(segmentation), grid, 0).dataobj)
    masks = {name: binary_erosion(mask) for name, mask in _tissues(labels).items()}
    both = masks["WM"] | masks["CSF"]
    series = images.read_masked(volume, both)
    components = {}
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
        components[name] = leading * np.sign(leading[np.abs(leading).argmax(axis=0), range(n)])
    return components


def _tissues(labels: Ints) -> dict[str, Bools]:
    """FreeSurfer's labels: `aseg` has one per hemisphere's white matter, and `wmparc` many."""
    white = np.isin(labels, [2, 41]) | ((labels >= 3000) & (labels <= 5002))
    return {"WM": white, "CSF": np.isin(labels, [4, 14, 15, 43])}
