"""Patterns that have given distances, for where only the distances were published.

Squared Euclidean distances D fix the inner products of the centred patterns, G = -HDH / 2
(Torgerson 1952), and so every cosine between coding vectors. The rows of the square root of G are
patterns with just those distances. Cross-validated distances can give G negative eigenvalues, whose
root is kept beside that of the positive ones, so that G is had back as it was. Those of other
distances come from rounding, and are set to 0.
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
"""The key of a provenance which says that the features stand for nothing, and for which kind."""

CROSS_VALIDATED = "cross-validated"

DISTANCES = (
    "The patterns are a symmetric matrix, as distances or correlations are. Give observations × "
    "features; squared Euclidean distances go through from_rsatoolbox, as RDMs."
)

_KINDS = dict.fromkeys(
    ["squared euclidean", "sqeuclidean", "squared mahalanobis", "none"], "squared"
)
_KINDS |= {"crossnobis": CROSS_VALIDATED, "correlation": "correlation", "cosine": "cosine"}
_SAID = {
    CROSS_VALIDATED: "Cross-validated distances were taken as they are, for every inner product.",
    "squared": "Inner products came from squared Euclidean distances.",
    "correlation": "Inner products came from correlation distances, so they are those of patterns "
    "with a mean of 0 and a length of 1.",
    "cosine": "Inner products came from cosine distances, so they are those of patterns with a "
    "length of 1.",
}
_ROUNDING, _MOST_NEGATIVE = 1e-6, 0.1
"""The negative eigenvalues' sum as a share of the positive ones': warned of, and refused."""

_NEED_FEATURES: dict[str, object] = {"remove_mean": False, "level": "subject", "features": ()}
_NEED_FEATURES |= dict.fromkeys(["normalize", "regions", "window", "sliding"])


def from_rdms(rdms: Any) -> list[Patterns]:
    """The `Patterns` of each subject of rsatoolbox's `RDMs`, with any regions and times."""
    measure = " ".join(str(rdms.dissimilarity_measure).casefold().replace("_", " ").split())
    if (kind := _KINDS.get(measure)) is None:
        raise InputError(
            f"The distances are '{rdms.dissimilarity_measure}', which fix no angle between coding "
            "vectors. If they are squared Euclidean, or once you have squared them, set "
            f"dissimilarity_measure to one of: {listed(key for key in _KINDS if key != 'none')}."
        )
    conditions = pd.DataFrame(rdms.pattern_descriptors).drop(columns="index", errors="ignore")
    (keys, matrices), n = _keyed(rdms), len(conditions)
    width = 2 * n if kind == CROSS_VALIDATED else n
    region_of, names = pd.factorize(keys["region"])
    times, time_of = np.unique(keys[TIME], return_inverse=True)
    subject_of, subjects = pd.factorize(keys[SUBJECT])
    if len(keys) != len(subjects) * len(names) * len(times) or keys.duplicated().any():
        raise InputError(
            f"There are {len(keys)} RDMs, and each subject needs one for each region and time. "
            "Choose some with `subset`, or tell them apart by the descriptors subj and roi."
        )
    members = np.arange(len(names) * width).reshape(-1, width)
    data, negative = np.empty((len(subjects), n, members.size, len(times))), np.empty(len(keys))
    for i, matrix in enumerate(matrices):
        with errors_in(f"RDM {i} (subject {subjects[subject_of[i]]})"):
            coordinates, negative[i] = _embedded(matrix, signed=width > n)
        data[subject_of[i]][:, members[region_of[i]], time_of[i]] = coordinates
    return [
        Patterns(
            own if len(times) > 1 else own[..., 0],
            conditions,
            regions=Regions(list(names), list(members)),
            subject=subject,
            simulated=bool(np.any((rdms.descriptors | rdms.rdm_descriptors).get("simulated"))),
            times=times if len(times) > 1 else None,
            provenance=_provenance(kind, measure, negative.max()),
        )
        for subject, own in zip(subjects, data, strict=True)
    ]


def _provenance(kind: str, measure: str, negative: float) -> dict[str, Any]:
    lines = []
    if measure == "none":
        lines.append("The RDMs have no dissimilarity_measure, and were taken as squared Euclidean.")
    if negative > _ROUNDING:
        lines.append(
            "No patterns have exactly these distances, so the nearest ones were used: negative "
            f"eigenvalues of the inner products, up to {100 * negative:.2g}% of the positive ones, "
            "were set to 0. That can move PS either way, and most for a weakly coded factor."
        )
    return {MATCHED: True, FROM_DISTANCES: kind, "features": _SAID[kind], "warnings": lines}


def check_options(options: object) -> None:
    """Refuse what needs the features themselves, which distances do not hold."""
    for keyword, plain in _NEED_FEATURES.items():
        value = getattr(options, keyword, plain)
        if not (value is plain or (isinstance(value, str | tuple) and value == plain)):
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


def _keyed(rdms: Any) -> tuple[pd.DataFrame, Floats]:
    """The RDMs by their subject, region and time. Those of a subject's sessions are averaged."""
    given = {str(key).casefold(): cells for key, cells in rdms.rdm_descriptors.items()}
    given |= {new: given[old] for old, new in key_names(given).items()}
    region = next((given[key] for key in ("region", "roi", "area", "layer") if key in given), "all")
    keys = pd.DataFrame({"region": region, TIME: given.get(TIME, 0.0)}, index=range(rdms.n_rdm))
    numbers = [f"{number + 1:02}" for number in keys.groupby(["region", TIME]).cumcount()]
    keys[SUBJECT] = list(map(str, given.get(SUBJECT, numbers)))
    keys, matrices = keys.astype({"region": str}), rdms.get_matrices()
    sessions = {key: given[key] for key in ("session", "ses", "run") if key in given}
    if keys.assign(**sessions).duplicated().any():
        return keys, matrices
    each = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
    means = [matrices[each == number].mean(axis=0) for number in range(each.max() + 1)]
    return keys.drop_duplicates(ignore_index=True), np.array(means)


def _embedded(distances: Floats, *, signed: bool) -> tuple[Floats, float]:
    """Coordinates, and the share of negative eigenvalues that they leave out."""
    if not np.isfinite(distances).all():
        raise InputError("Some distances are missing. Keep the conditions that have them all.")
    centring = np.eye(len(distances)) - 1 / len(distances)
    strengths, axes = np.linalg.eigh(-centring @ distances @ centring / 2)
    roots = [(axes * np.sqrt((sign * strengths).clip(0))) @ axes.T for sign in (1, -1)]
    if signed:
        return np.hstack(roots), 0
    negative = -strengths.clip(max=0).sum() / max(strengths.clip(0).sum(), 1e-300)
    if negative > _MOST_NEGATIVE:
        cause = "some are negative" if distances.min() < 0 else "they break Euclidean geometry"
        raise InputError(
            f"No patterns have these distances: {cause}, and their inner products have "
            f"eigenvalues from {strengths[0]:.3g} to {strengths[-1]:.3g}. If they are "
            "cross-validated, set dissimilarity_measure to crossnobis."
        )
    return roots[0], float(negative)
