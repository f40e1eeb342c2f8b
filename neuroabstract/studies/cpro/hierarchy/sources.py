"""Brains and networks in one form: PS by stage, where a stage is a system, region or layer."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import NamedTuple

import pandas as pd

from neuroabstract.core.errors import InputError, counted, errors_in, listed, named
from neuroabstract.core.options import PathLike
from neuroabstract.core.regions import TIME
from neuroabstract.io.record import paths_among
from neuroabstract.io.tables import loose
from neuroabstract.regions.atlas import parcel_key
from neuroabstract.regions.builtin import parcels, systems_of_networks
from neuroabstract.results.result import Result
from neuroabstract.results.saved import one_result

SYSTEMS = ("sensory", "association", "motor")

_LEAST_PARCELS = 3
_OWNERS = {"brain": "brain", "trained": "network", "untrained": "untrained network"}
_ABOUT_P = ("p cannot reach", "A random geometry", "The null ")
"""The warnings of `ps` that concern only its p-values, which are not used here."""


class Source(NamedTuple):
    """A brain, or networks of one kind, with the result that it was read from.

    `values` has `factor`, `stage`, `unit` (a parcel, subject or seed), `ps` and for parcels their
    `gradient`, with the stages in order. `pairs` has the same for each pair of levels.
    """

    values: pd.DataFrame
    pairs: pd.DataFrame
    result: Result


def brain_source(
    given: Result | PathLike, order: Sequence[str], gradient: "pd.Series[float]"
) -> Source:
    """Regions in the order given, or else networks or parcels by their system."""
    with _opened(given, "ps") as result:
        regions = result.table[["region"]].drop_duplicates()
        if order:
            chosen = _in_order(order, regions["region"].tolist())
            return _by_subject(result, pd.DataFrame({"region": chosen, "stage": chosen}))
        systems = {loose(name): system for name, system in systems_of_networks().items()}
        networks = regions.assign(stage=regions["region"].map(loose).map(systems))
        if set(networks["stage"]) == set(SYSTEMS):
            return _by_subject(result, _sorted(networks, SYSTEMS))
        known = parcels().assign(gradient=gradient).rename(columns={"system": "stage"})
        keyed = regions.assign(key=regions["region"].map(parcel_key))
        return _by_parcel(result, _sorted(keyed.join(known, "key", "inner"), SYSTEMS))


def network_sources(
    trained: Result | PathLike | None, untrained: Result | PathLike | None
) -> dict[str, Source]:
    """The `trained` and the `untrained` networks, as far as there are any."""
    if trained is None:
        if untrained is not None:
            raise InputError("Untrained networks are a control. Give the trained ones too.")
        return {}
    with _opened(trained, "layers", "ps") as result:
        sources = {"trained": _network("trained", result)}
    if untrained is not None:
        with _opened(untrained, "layers", "ps") as result:
            values, pairs, _ = _network("untrained", result)
            own, layers = values["stage"].unique(), sources["trained"].values["stage"].unique()
            if set(own) != set(layers):
                raise InputError(
                    f"The untrained layers ({listed(own)}) are not the trained ones "
                    f"({listed(layers)}). Record the same layers in both, under the same names."
                )
        sources["untrained"] = Source(_sorted(values, layers), _sorted(pairs, layers), result)
    elif "vanilla" in list(result.table.get("regime", [])):
        sources["untrained"] = _network("untrained", result)
    return sources


def side_by_side(sources: dict[str, Source]) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """All `values` and all `pairs` of the shared factors, by `source`, and what to warn of."""
    own, *others = (s.values.dropna(subset="ps")["factor"].unique() for s in sources.values())
    factors = [factor for factor in own if all(factor in theirs for theirs in others)]
    if not factors:
        raise InputError(
            f"The brain's factors ({listed(own)}) are not the network's ({listed(others[0])}). "
            "Name them alike."
        )
    brain, cautions = sources["brain"], []
    regions = brain.result.table["region"].unique() if "gradient" in brain.values else []
    if unknown := [region for region in regions if parcel_key(region) not in parcels().index]:
        number = counted(len(unknown), "region")
        cautions.append(f"Left out {number} with no Glasser name ({listed(unknown, 3)}).")
    for name, (_, _, result) in sources.items():
        if name != "untrained" or result is not sources["trained"].result:  # `ann layers` is both.
            lines = (line for line in result.record["warnings"] if not line.startswith(_ABOUT_P))
            cautions += [f"In the {_OWNERS[name]}'s result: {line}" for line in lines]
    if unshared := sorted(set(own).union(*others) - set(factors)):
        cautions.append(f"Left out {listed(unshared)}, which the brain or the network lacks.")
    if others and brain.values["stage"].nunique() == 2:
        cautions.append("Over two regions r can only be 1 or -1. Give three or more.")
    order = pd.DataFrame(product(sources, factors), columns=["source", "factor"])
    values = pd.concat(source.values.assign(source=name) for name, source in sources.items())
    pairs = pd.concat(source.pairs.assign(source=name) for name, source in sources.items())
    return order.merge(values), order.merge(pairs), cautions


@contextmanager
def _opened(given: Result | PathLike, *names: str) -> Iterator[Result]:
    """A result with one of these names. Errors about it start with its path."""
    result = one_result(given, names)
    with errors_in("".join(paths_among(given))):
        if TIME in result.table:
            raise InputError(
                "It has a score at each time, and a hierarchy needs one. Run ps on a single "
                "window or checkpoint."
            )
        yield result


def _sorted(table: pd.DataFrame, stages: Iterable[str]) -> pd.DataFrame:
    return pd.DataFrame({"stage": list(stages)}).merge(table)


def _in_order(order: Sequence[str], regions: list[str]) -> list[str]:
    spelled = {loose(region): region for region in regions}
    if absent := [name for name in order if loose(name) not in spelled]:
        raise InputError(
            f"The brain has no region '{absent[0]}'. Choose {named('order')} from "
            f"{listed(regions, 20)}."
        )
    chosen = [name if name in regions else spelled[loose(name)] for name in order]
    if len(set(chosen)) < max(2, len(chosen)):
        raise InputError(f"{named('order')} needs at least two regions, each named once.")
    return chosen


def _by_subject(result: Result, places: pd.DataFrame) -> Source:
    """Each subject's mean over the regions of a stage. A group mean counts as one subject."""
    scores = result.table.assign(unit="group mean")
    if result.record["settings"]["level"] == "subject":
        scores = result.tables["ps_subjects"].rename(columns={"subject": "unit"})
    units = places.merge(scores).groupby(["factor", "stage", "unit"], sort=False)
    values = units["ps"].mean().reset_index()
    if unscored := set(places["stage"]) - set(values.dropna(subset="ps")["stage"]):
        raise InputError(
            f"The brain has no score in {listed(sorted(unscored))}. Give an {named('order')} of "
            "regions that have."
        )
    return Source(values, places.merge(result.tables["ps_pairs"]), result)


def _by_parcel(result: Result, places: pd.DataFrame) -> Source:
    """The parcels that have a score, with their system, place and gradient."""
    values, pairs = (
        places.merge(table, on="region").dropna(subset="ps").rename(columns={"region": "unit"})
        for table in (result.table, result.tables["ps_pairs"])
    )
    counts = pd.crosstab(values["factor"], values["stage"]).reindex(columns=SYSTEMS, fill_value=0)
    if counts.empty or counts.to_numpy().min() < _LEAST_PARCELS:
        raise InputError(
            f"The brain needs scores in at least {_LEAST_PARCELS} Glasser parcels of each system, "
            f"or in the regions of cabnp or systems. For others, list them from first to last in "
            f"{named('order')}. It has {listed(result.table['region'].unique())}."
        )
    return Source(values, pairs, result)


def _network(name: str, result: Result) -> Source:
    """A result of `ann layers`, or one of `ps` with a subject for each seed."""
    if "layers" in result.tables:
        is_control = name == "untrained"
        regimes = [r for r in result.table["regime"].unique() if (r == "vanilla") == is_control]
        if len(regimes) != 1 and "combined" not in regimes:
            raise InputError(
                f"There must be one {name} regime, or combined, and there is {listed(regimes)}. "
                "Run `ann layers` with its default regimes."
            )
        regime = "combined" if "combined" in regimes else regimes[0]
        values, pairs = (
            table.assign(stage="layer " + table["layer"].astype(str))[table["regime"] == regime]
            for table in (result.table, result.tables["layers_pairs"])
        )
        values = values.assign(unit=values["seed"].astype(str))
    else:
        values = result.tables["ps_subjects"].rename(columns={"region": "stage", "subject": "unit"})
        pairs = result.tables["ps_pairs"].rename(columns={"region": "stage"})
    layers = values["stage"]
    if layers.nunique() < 2 or layers.map(parcel_key).isin(parcels().index).any():
        raise InputError("The network's regions must be at least two layers, in order.")
    return Source(values, pairs, result)
