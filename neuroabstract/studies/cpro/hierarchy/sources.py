"""Brains and networks in one form: PS by stage, where a stage is a system, region or layer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from neuroabstract.core.errors import InputError, counted, errors_in, listed, named
from neuroabstract.core.options import PathLike
from neuroabstract.core.regions import TIME
from neuroabstract.io.record import paths_among
from neuroabstract.io.tables import loose
from neuroabstract.regions.atlas import parcel_key
from neuroabstract.regions.gradients import parcels, systems_of_networks
from neuroabstract.results.result import Result
from neuroabstract.results.saved import one_result

SYSTEMS = ("sensory", "association", "motor")

_LEAST_PARCELS = 3
_ABOUT_P = ("p cannot reach", "A random geometry", "The null ")
"""The warnings of `ps` that concern only its p-values, which are not used here."""


@dataclass(frozen=True, eq=False)
class Source:
    """A brain, or networks of one kind.

    Attributes
    ----------
    values
        `factor`, `stage`, `unit` (a parcel, subject or seed) and `ps`, stage by stage.
    pairs
        The same for each pair of levels.
    warnings
        What its result was warned of, and what was left out of it here.
    """

    name: str
    values: pd.DataFrame
    pairs: pd.DataFrame
    result: Result
    warnings: Sequence[str] = ()

    @property
    def is_map(self) -> bool:
        """Whether its units are parcels, which have a place on the cortex."""
        return "gradient" in self.values

    @property
    def stages(self) -> list[str]:
        return list(self.values["stage"].unique())

    @property
    def factors(self) -> list[str]:
        """Those that have a score."""
        return list(self.values.dropna(subset="ps")["factor"].unique())

    def of(self, factor: str) -> pd.DataFrame:
        """The values of one factor."""
        return self.values[self.values["factor"] == factor]

    def profiles(self, factor: str) -> pd.DataFrame:
        """Units by stages."""
        table = self.of(factor).pivot(index="unit", columns="stage", values="ps")
        return table.reindex(columns=self.stages)


def brain_source(
    given: Result | PathLike, order: Sequence[str], gradient: "pd.Series[float]"
) -> Source:
    """Regions in the order given, or else networks or parcels by their system."""
    result = one_result(given, ["ps"])
    with errors_in("".join(paths_among(given))):
        _check_static(result)
        regions = list(result.table["region"].unique())
        if order:
            return _by_subject(result, _in_order(order, regions))
        systems = {loose(name): system for name, system in systems_of_networks().items()}
        stages = {region: systems.get(loose(region), "") for region in regions}
        if set(stages.values()) == set(SYSTEMS):
            return _by_subject(result, {r: s for s in SYSTEMS for r in regions if stages[r] == s})
        return _by_parcel(result, gradient)


def _check_static(result: Result) -> None:
    if TIME in result.table:
        raise InputError(
            "It has a score at each time, and a hierarchy needs one. Run ps on a single window or "
            "checkpoint."
        )


def _carried(result: Result, owner: str) -> list[str]:
    lines = [line for line in result.record["warnings"] if not line.startswith(_ABOUT_P)]
    return [f"In the {owner}'s result: {line}" for line in lines]


def _sorted(table: pd.DataFrame, stages: Sequence[str]) -> pd.DataFrame:
    return table.sort_values("stage", key=lambda column: column.map(stages.index), kind="stable")


def _in_order(order: Sequence[str], regions: list[str]) -> dict[str, str]:
    spelled = {loose(region): region for region in regions}
    for name in order:
        if loose(name) not in spelled:
            raise InputError(
                f"The brain has no region '{name}'. Choose {named('order')} from "
                f"{listed(regions, 20)}."
            )
    chosen = [name if name in regions else spelled[loose(name)] for name in order]
    if len(set(chosen)) < max(2, len(chosen)):
        raise InputError(f"{named('order')} needs at least two regions, each named once.")
    return dict(zip(chosen, chosen, strict=True))


def _by_subject(result: Result, stages: dict[str, str]) -> Source:
    """Each subject's mean over the regions of a stage. A group mean counts as one subject."""

    def staged(table: pd.DataFrame) -> pd.DataFrame:
        parts = (table[table["region"] == r].assign(stage=stage) for r, stage in stages.items())
        return pd.concat(parts)

    scores = result.table.assign(subject="group mean")
    if result.record["settings"]["level"] == "subject":
        scores = result.tables["ps_subjects"]
    scores = staged(scores.rename(columns={"subject": "unit"}))
    values = scores.groupby(["factor", "stage", "unit"], sort=False)["ps"].mean().reset_index()
    if unscored := set(stages.values()) - set(values.dropna(subset="ps")["stage"]):
        raise InputError(
            f"The brain has no score in {listed(sorted(unscored))}. Give an {named('order')} of "
            "regions that have."
        )
    pairs = staged(result.tables["ps_pairs"])
    return Source("brain", values, pairs, result, _carried(result, "brain"))


def _by_parcel(result: Result, gradient: "pd.Series[float]") -> Source:
    """The parcels that have a score, with their system, place and gradient."""
    places = parcels().assign(gradient=gradient).rename(columns={"system": "stage"})

    def placed(table: pd.DataFrame) -> pd.DataFrame:
        joined = table.assign(key=table["region"].map(parcel_key)).join(places, "key", "inner")
        return _sorted(joined, SYSTEMS).dropna(subset="ps").rename(columns={"region": "unit"})

    values = placed(result.table)
    counts = pd.crosstab(values["factor"], values["stage"]).reindex(columns=SYSTEMS, fill_value=0)
    if counts.empty or counts.to_numpy().min() < _LEAST_PARCELS:
        raise InputError(
            f"The brain needs scores in at least {_LEAST_PARCELS} Glasser parcels of each system, "
            f"or in the regions of cabnp or systems. For others, list them from first to last in "
            f"{named('order')}. It has {listed(result.table['region'].unique())}."
        )
    warnings, regions = _carried(result, "brain"), result.table["region"].unique()
    if unknown := [region for region in regions if parcel_key(region) not in places.index]:
        number = counted(len(unknown), "region")
        warnings.insert(0, f"Left out {number} with no Glasser name ({listed(unknown, 3)}).")
    return Source("brain", values, placed(result.tables["ps_pairs"]), result, warnings)


def network_sources(
    trained: Result | PathLike | None, untrained: Result | PathLike | None
) -> list[Source]:
    """No source, the trained networks, or those and then the untrained ones."""
    if trained is None:
        if untrained is not None:
            raise InputError("Untrained networks are a control. Give the trained ones too.")
        return []
    result = one_result(trained, ["layers", "ps"])
    with errors_in("".join(paths_among(trained))):
        source = _network("trained", result, _carried(result, "network"))
    if untrained is None:
        has_control = "vanilla" in list(result.table.get("regime", []))
        return [source, _network("untrained", result, [])] if has_control else [source]
    result = one_result(untrained, ["layers", "ps"])
    with errors_in("".join(paths_among(untrained))):
        control = _network("untrained", result, _carried(result, "untrained network"))
        if set(control.stages) != set(source.stages):
            raise InputError(
                f"The untrained layers ({listed(control.stages)}) are not the trained ones "
                f"({listed(source.stages)}). Record the same layers in both, under the same names."
            )
    if control.stages != source.stages:
        values, pairs = (_sorted(table, source.stages) for table in (control.values, control.pairs))
        control = replace(control, values=values, pairs=pairs)
    return [source, control]


def _network(name: str, result: Result, warnings: list[str]) -> Source:
    """A result of `ann layers`, or one of `ps` with a subject for each seed."""
    _check_static(result)
    if "layers" in result.tables:
        regime = _regime(name, result.table["regime"].unique())
        values, pairs = (
            table[table["regime"] == regime].assign(
                stage=lambda t: "layer " + t["layer"].astype(str),
                unit=lambda t: t["seed"].astype(str),
            )
            for table in (result.table, result.tables["layers_pairs"])
        )
    else:
        names = {"region": "stage", "subject": "unit"}
        values, pairs = (
            result.tables[n].rename(columns=names) for n in ("ps_subjects", "ps_pairs")
        )
    layers = values["stage"]
    if layers.nunique() < 2 or layers.map(parcel_key).isin(parcels().index).any():
        raise InputError("The network's regions must be at least two layers, in order.")
    return Source(name, values, pairs, result, warnings)


def _regime(name: str, regimes: Iterable[str]) -> str:
    """The one that stands for the trained or for the untrained networks."""
    regimes = [regime for regime in regimes if (regime == "vanilla") == (name == "untrained")]
    if len(regimes) != 1 and "combined" not in regimes:
        raise InputError(
            f"There must be one {name} regime, or combined, and there is {listed(regimes)}. "
            "Run `ann layers` with its default regimes."
        )
    return "combined" if "combined" in regimes else regimes[0]
