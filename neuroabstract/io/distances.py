"""Patterns that have given distances, for where only the distances were published.

Squared Euclidean distances D fix the inner products of the centred patterns, G = -HDH / 2
(Torgerson 1952), and so every cosine between coding vectors. The rows of the square root of G are
patterns with just those distances. Cross-validated or rounded distances can give G negative
eigenvalues. Setting them to 0 gives the nearest G that patterns can have.
"""

from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.design import SUBJECT
from neuroabstract.core.errors import InputError, errors_in, listed, named
from neuroabstract.core.patterns import MATCHED, Patterns
from neuroabstract.core.regions import TIME, Regions
from neuroabstract.io.names import key_names

FROM_DISTANCES = "from_distances"
"""The key of a provenance which says that the features stand for nothing."""

DISTANCES = (
    "The patterns are a symmetric matrix, as distances or correlations are. Give observations × "
    "features; squared Euclidean distances go through from_rsatoolbox, as RDMs."
)

_SQUARED = ("squared euclidean", "sqeuclidean", "squared mahalanobis", "crossnobis")
_ROUNDING, _MOST_NEGATIVE = 1e-6, 0.1
"""The negative eigenvalues' sum as a share of the positive ones': warned of, and refused."""

_NEED_FEATURES = {"remove_mean": False, "normalize": None, "regions": None, "level": "subject"}


def from_rdms(rdms: Any) -> list[Patterns]:
    """The `Patterns` of each subject of rsatoolbox's `RDMs`, with any regions and times."""
    measure = " ".join(str(rdms.dissimilarity_measure).casefold().replace("_", " ").split())
    if rdms.dissimilarity_measure is not None and measure not in _SQUARED:
        raise InputError(
            f"The distances are '{rdms.dissimilarity_measure}', and only squared Euclidean ones "
            "fix the angles between coding vectors. If they are those, or once you have squared "
            f"them, set dissimilarity_measure to one of: {listed(_SQUARED)}."
        )
    conditions = pd.DataFrame(rdms.pattern_descriptors).drop(columns="index", errors="ignore")
    keys, n = _keys(rdms), len(conditions)
    region_of, names = pd.factorize(keys["region"])
    times, time_of = np.unique(keys[TIME], return_inverse=True)
    subject_of, subjects = pd.factorize(keys[SUBJECT])
    if len(keys) != len(subjects) * len(names) * len(times) or keys.duplicated().any():
        raise InputError(
            f"There are {len(keys)} RDMs, and each subject needs one for each region and time. "
            "Choose some with `subset`, or tell them apart by the descriptors subj and roi."
        )
    members = np.arange(len(names) * n).reshape(-1, n)
    data, negative = np.empty((len(subjects), n, members.size, len(times))), np.empty(len(keys))
    for i, matrix in enumerate(rdms.get_matrices()):
        with errors_in(f"RDM {i} (subject {subjects[subject_of[i]]})"):
            coordinates, negative[i] = _embedded(matrix)
        data[subject_of[i]][:, members[region_of[i]], time_of[i]] = coordinates
    return [
        Patterns(
            own if len(times) > 1 else own[..., 0],
            conditions,
            regions=Regions(list(names), list(members)),
            subject=subject,
            simulated=bool(np.any((rdms.descriptors | rdms.rdm_descriptors).get("simulated"))),
            times=times if len(times) > 1 else None,
            provenance=_provenance(rdms.dissimilarity_measure, negative.max()),
        )
        for subject, own in zip(subjects, data, strict=True)
    ]


def _provenance(measure: str | None, negative: float) -> dict[str, Any]:
    how, lines = "that have exactly the given distances", []
    if measure is None:
        lines.append("The RDMs have no dissimilarity_measure, and were taken as squared Euclidean.")
    if negative > _ROUNDING:
        how = "whose distances are nearest to the given ones"
        lines.append(
            "No patterns have exactly these distances, so the nearest ones were used: negative "
            f"eigenvalues of the inner products, up to {100 * negative:.2g}% of the positive ones, "
            "were set to 0. That can move PS either way, and most for a weakly coded factor."
        )
    about = {"features": f"Features: coordinates {how}.", "warnings": lines}
    return {MATCHED: True, FROM_DISTANCES: True, **about}


def check_options(options: object) -> None:
    """Refuse what needs the features themselves, which distances do not hold."""
    for keyword, plain in _NEED_FEATURES.items():
        value = getattr(options, keyword, plain)
        if not (value is plain or (isinstance(value, str) and value == plain)):
            raise InputError(
                f"{named(keyword)} needs the features, and these patterns were made from "
                "distances. Leave it out."
            )


def is_distances(patterns: Patterns) -> bool:
    """Whether the data are symmetric, or half of such a matrix, and less plain than a code."""
    n = len(patterns.data)
    if patterns.data.shape != (n, n) or n < 3 or FROM_DISTANCES in patterns.provenance:
        return False
    values = np.nan_to_num(patterns.data, posinf=0)
    close = 1e-6 * np.abs(values).max()
    is_half = not (np.triu(values).any() and np.tril(values).any())
    is_symmetric = np.abs(values - values.T).max() <= close
    if not (is_half or is_symmetric):
        return False
    is_hollow = is_symmetric and np.abs(values.diagonal()).max() <= close
    return len(np.unique((values + values.T)[np.triu_indices(n, 1)])) > (1 if is_hollow else n)


def _keys(rdms: Any) -> pd.DataFrame:
    """The subject, the region and the time of each RDM."""
    given = {str(key).casefold(): cells for key, cells in rdms.rdm_descriptors.items()}
    given |= {new: given[old] for old, new in key_names(given).items()}
    region = next((given[key] for key in ("region", "roi", "area", "layer") if key in given), "all")
    keys = pd.DataFrame({"region": region, TIME: given.get(TIME, 0.0)}, index=range(rdms.n_rdm))
    numbers = [f"{number + 1:02}" for number in keys.groupby(["region", TIME]).cumcount()]
    keys[SUBJECT] = list(map(str, given.get(SUBJECT, numbers)))
    return keys.astype({"region": str})


def _embedded(distances: Floats) -> tuple[Floats, float]:
    """Coordinates, and the share of negative eigenvalues that they leave out."""
    if not np.isfinite(distances).all():
        raise InputError("Some distances are missing. Keep the conditions that have them all.")
    centring = np.eye(len(distances)) - 1 / len(distances)
    strengths, axes = np.linalg.eigh(-centring @ distances @ centring / 2)
    negative = -strengths.clip(max=0).sum() / max(strengths.clip(0).sum(), 1e-300)
    if negative > _MOST_NEGATIVE:
        cause = "some are negative" if distances.min() < 0 else "they break Euclidean geometry"
        raise InputError(
            f"No patterns have these distances: {cause}, and their inner products have "
            f"eigenvalues from {strengths[0]:.3g} to {strengths[-1]:.3g}. Cross-validated "
            "distances can do so where the signal is weak. A cosine is "
            "then not defined. Give the mean RDM of the subjects, distances that are not "
            "cross-validated, or the patterns."
        )
    return (axes * np.sqrt(strengths.clip(0))) @ axes.T, float(negative)
