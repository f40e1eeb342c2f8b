"""The searchlight over M/EEG sensors, and how they lie when they are seen from above."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from neuroabstract.core.arrays import Floats
from neuroabstract.core.axes import REGION
from neuroabstract.core.design import in_natural_order
from neuroabstract.core.errors import InputError, errors_in, listed
from neuroabstract.core.patterns import SENSORS, Features, Subject
from neuroabstract.core.regions import Regions
from neuroabstract.io.features import matching
from neuroabstract.regions.searchlight import NAME, Searchlight
from neuroabstract.regions.sets import Joined, RegionSet

_XYZ = ["x", "y", "z"]
_SAME_PLACE = 0.5
"""In mm. MEG has up to three channels at one place."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SensorSearchlight(RegionSet):
    """A region around each sensor, the same for all subjects. `joined` has it among `features`."""

    features: Sequence[str]
    joined: Joined

    @classmethod
    def of(cls, asked: Searchlight, subjects: Sequence[Subject], wanted: Sequence[str]) -> Self:
        """Centres are the sensors that at least half of the subjects have, be they good or bad."""
        from neuroabstract.regions.neighbours import within_radius

        if asked.size:
            raise InputError(f"The data are sensors, so give the searchlight a radius: {NAME}:4cm.")
        table = pd.concat(_features(subject, wanted) for subject in subjects)
        each = table.groupby("feature").agg(channel=("channel", "first"), n=("channel", "size"))
        at = table.groupby("feature")[_XYZ].mean().to_numpy()
        is_usual = 2 * each["n"].to_numpy() >= len(subjects)
        if not is_usual.any():
            raise InputError("No channel is in half of the subjects. Name their channels alike.")
        channels = each["channel"].tolist()
        order = sorted(np.flatnonzero(is_usual), key=lambda f: in_natural_order(channels[f]))
        alike = within_radius(at[order], at[order], _SAME_PLACE)
        centres = [order[n] for n, others in enumerate(alike) if others[0] == n]
        members = within_radius(at[centres], at, asked.radius)
        if all(len({channels[f] for f in near}) == 1 for near in members):
            gaps = np.linalg.norm(at[centres, None] - at[centres], axis=2)
            usual = np.median(np.sort(gaps)[:, :2].max(axis=1))
            raise InputError(
                f"Sensors are about {usual / 10:.1f} cm apart, so each searchlight of "
                f"{asked.radius / 10:g} cm holds only one. Give a larger radius."
            )
        keys = pd.DataFrame(at[centres].round(3) + 0.0, columns=_XYZ)
        regions = Regions(
            [channels[centre] for centre in centres],
            members,
            sizes=np.array([is_usual[near].sum() for near in members]),
            keys=keys,
            neighbours=adjacency(keys.to_numpy()),
        )
        line = (
            f"Each sensor's searchlight held the channels within {asked.radius / 10:g} cm of it, "
            "by their mean positions over subjects."
        )
        rule = "Two searchlights were neighbours if a Delaunay triangulation joined their sensors."
        joined = Joined(regions, [line], neighbours_in_words=rule)
        return cls(name=asked.name, about={SENSORS: "yes"}, features=[*each.index], joined=joined)

    def join(self, features: Features, n_features: int, subject: str = "") -> Joined:
        assert isinstance(features, tuple)
        columns, regions = (
            pd.Index(features).get_indexer(pd.Index(self.features)),
            self.joined.regions,
        )
        members = [found[found >= 0] for found in map(columns.take, regions.members)]
        return self.joined._replace(regions=replace(regions, members=members))


def _features(subject: Subject, wanted: Sequence[str]) -> pd.DataFrame:
    """Each `feature` that is wanted, with its `channel` and where that is."""
    rows = [
        (feature, channel, *(sensor["at"] or 3 * [np.nan]))
        for channel, sensor in subject.provenance[SENSORS].items()
        for feature in sensor["features"]
    ]
    table = pd.DataFrame(rows, columns=["feature", "channel", *_XYZ])
    names = table["feature"].tolist()
    table = table[np.any([matching(names, pattern) for pattern in wanted or "*"], axis=0)]
    lost = [name for e in subject.provenance["left_out_of_input"] for name in e.get("names", ())]
    unplaced = table.loc[table["x"].isna() & ~table["channel"].isin(lost), "channel"].unique()
    with errors_in(subject.origin or f"Subject {subject.name}"):
        if len(unplaced):
            raise InputError(
                f"The searchlight needs the position of each channel, and {listed(unplaced, 4)} "
                "have none. Give the epochs theirs, as with epochs.set_montage('standard_1020')."
            )
    return table.dropna()


def sensors_of(table: pd.DataFrame, region_set: Mapping[str, Any]) -> pd.DataFrame | None:
    """`x`, `y` and `z` by region, if a result's regions are searchlights of several sensors."""
    if SENSORS not in region_set or "x" not in table or table[REGION].nunique() < 2:
        return None
    return table.drop_duplicates(REGION).set_index(REGION)[_XYZ]


def from_above(points: Floats) -> Floats:
    """(n, 2): right and forward. The distance from the middle grows with the angle from the top."""
    x, y, z = points.T
    reach = np.linalg.norm(points, axis=1) * np.arctan2(np.hypot(x, y), z) / (np.pi / 2)
    return (reach * np.array([np.cos(turn := np.arctan2(y, x)), np.sin(turn)])).T


def adjacency(points: Floats) -> sparse.csr_array:
    """(n, n): which sensors share an edge of their triangulation, as MNE has it for EEG."""
    from scipy.spatial import Delaunay

    n, order = len(points), np.lexsort(points.T)  # So that no tie hangs on the order of a table.
    # The joggle lets sensors lie in a line.
    flat = from_above(points[order])
    triangles = order[Delaunay(flat, qhull_options="QJ").simplices] if n > 3 else [order]
    links = np.zeros((n, n), bool)
    for a, b in (pair for corners in triangles for pair in combinations(corners, 2)):
        links[a, b] = links[b, a] = True
    return sparse.csr_array(links)
