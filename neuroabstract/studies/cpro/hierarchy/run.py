"""The depth of a network beside the hierarchy of the cortex."""

import numpy as np
import pandas as pd

from neuroabstract.core.declared import takes
from neuroabstract.core.errors import InputError, listed, named, warn
from neuroabstract.io.record import paths_among
from neuroabstract.regions.gradients import GRADIENTS, is_builtin, read_gradient
from neuroabstract.results.result import Result, made_from
from neuroabstract.studies.cpro.hierarchy import statistics
from neuroabstract.studies.cpro.hierarchy.result import (
    HierarchyOptions,
    HierarchyRecord,
    HierarchyResult,
)
from neuroabstract.studies.cpro.hierarchy.sources import Source, brain_source, network_sources


@takes(HierarchyOptions)
def hierarchy(options: HierarchyOptions) -> Result:
    """Follow PS over the cortex's systems or over regions in order, and over a network's layers.

    The preset normalises as (PS - min) / max, and judges systems by the plain t-test.

    Returns
    -------
    A result with the table `hierarchy`, which has a row for each source, factor and stage. Others
    end in `_values`, `_pairs`, `_tests`, for parcels `_gradient`, and for networks
    `_correspondence`.

    Examples
    --------
    >>> na.hierarchy("ps", permutations=20).table["stage"].unique().tolist()
    ['sensory', 'association', 'motor']
    """
    gradient = read_gradient(options.gradient, options.gradient_map)
    brain = brain_source(options.brain, options.order, gradient)
    if not brain.is_map and options.gradient != GRADIENTS[0]:
        raise InputError(f"Only Glasser parcels lie on a gradient. Leave out {named('gradient')}.")
    networks = network_sources(options.network, options.untrained)
    sources = [brain, *networks]
    factors = [f for f in brain.factors if all(f in source.factors for source in networks)]
    if not factors:
        raise InputError(
            f"The brain's factors ({listed(brain.factors)}) are not the network's "
            f"({listed(networks[0].factors)}). Name them alike."
        )
    tables = _scores(sources, factors, published=bool(options.preset))
    if brain.is_map:
        spun = statistics.spinner(options.permutations, options.seed)
        maps = {f: spun(brain.of(f)) for f in factors}
    else:
        subjects = {f: brain.profiles(f) for f in factors}
        maps = {f: np.vstack([ps.mean(), ps]) for f, ps in subjects.items()}
    tables["hierarchy_tests"] = pd.DataFrame(statistics.stage_tests(sources, maps))
    if brain.is_map:
        placed = {f: brain.of(f).dropna(subset="gradient") for f in factors}
        tables["hierarchy_gradient"] = pd.DataFrame(
            {"factor": f} | statistics.along_gradient(spun(rows), rows["gradient"].to_numpy())
            for f, rows in placed.items()
        )
    if networks:
        tables["hierarchy_correspondence"] = statistics.correspondence(brain, networks, maps)
    cautions = [line for source in sources for line in source.warnings]
    if unshared := sorted({f for source in sources for f in source.factors} - set(factors)):
        cautions.append(f"Left out {listed(unshared)}, which the brain or the network lacks.")
    if networks and len(brain.stages) == 2:
        cautions.append("Over two regions r can only be 1 or -1. Give three or more.")
    warn(cautions)
    record = HierarchyRecord(
        simulated=any(source.result.record["simulated"] for source in sources),
        inputs=paths_among(options.brain, options.network, options.untrained),
        made_from=made_from(*(source.result for source in sources)),
        settings=options.settings() | {"gradient": str(options.gradient)},
        builtin_gradient=is_builtin(options.gradient),
        warnings=cautions,
    )
    return HierarchyResult(tables, record)


def _scores(sources: list[Source], factors: list[str], published: bool) -> dict[str, pd.DataFrame]:
    """The tables of PS: by stage, by parcel, subject or seed, and by pair of levels."""
    keys = ["source", "factor", "stage"]
    values = pd.concat(s.of(f).assign(source=s.name) for s in sources for f in factors)
    values = values.filter([*keys, "unit", "ps", "gradient"]).reset_index(drop=True)
    ps = values.groupby(["source", "factor"])["ps"]
    low, high = ps.transform("min"), ps.transform("max")
    span = high if published else high - low  # Ito et al. 2022 divide by the maximum.
    values["normalized"] = (values["ps"] - low) / span.where(span > 0)
    stages = values.groupby(keys, sort=False)
    table = stages[["ps", "normalized"]].mean()
    table = table.assign(se=stages["normalized"].sem(), n=stages["ps"].count())
    pairs = pd.concat(
        s.pairs[s.pairs["factor"] == f].assign(source=s.name) for s in sources for f in factors
    )
    means = pairs.groupby([*keys, "level_a", "level_b"], sort=False)["ps"].mean()
    tables = {"hierarchy": table.reset_index(), "hierarchy_values": values}
    return tables | {"hierarchy_pairs": means.reset_index()}
