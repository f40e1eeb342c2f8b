"""The depth of a network beside the hierarchy of the cortex."""

from collections.abc import Iterator
from itertools import product

import pandas as pd

from neuroabstract.core.declared import takes
from neuroabstract.core.errors import InputError, counted, listed, named, warn
from neuroabstract.io.record import paths_among
from neuroabstract.regions.atlas import parcel_key
from neuroabstract.regions.builtin import GRADIENTS, is_builtin, parcels, read_gradient
from neuroabstract.results.result import Result, made_from
from neuroabstract.studies.cpro.hierarchy import statistics
from neuroabstract.studies.cpro.hierarchy.result import (
    HierarchyOptions,
    HierarchyRecord,
    HierarchyResult,
)
from neuroabstract.studies.cpro.hierarchy.sources import Source, brain_source, network_sources

_OWNERS = {"brain": "brain", "trained": "network", "untrained": "untrained network"}
_ABOUT_P = ("p cannot reach", "A random geometry", "The null ")
"""The warnings of `ps` that concern only its p-values, which are not used here."""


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
    if "gradient" not in brain.values and options.gradient != GRADIENTS[0]:
        raise InputError(f"Only Glasser parcels lie on a gradient. Leave out {named('gradient')}.")
    sources = {"brain": brain} | network_sources(options.network, options.untrained)
    own, *others = (s.values.dropna(subset="ps")["factor"].unique() for s in sources.values())
    factors = [factor for factor in own if all(factor in theirs for theirs in others)]
    if not factors:
        raise InputError(
            f"The brain's factors ({listed(own)}) are not the network's ({listed(others[0])}). "
            "Name them alike."
        )
    values = _stacked({name: source.values for name, source in sources.items()}, factors)
    pairs = _stacked({name: source.pairs for name, source in sources.items()}, factors)
    tables = statistics.scores(values, pairs, published=bool(options.preset))
    tables |= statistics.tests(values, options.permutations, options.seed)
    cautions, results = list(_cautions(sources)), [source.result for source in sources.values()]
    if unshared := sorted(set(own).union(*others) - set(factors)):
        cautions.append(f"Left out {listed(unshared)}, which the brain or the network lacks.")
    if others and brain.values["stage"].nunique() == 2:
        cautions.append("Over two regions r can only be 1 or -1. Give three or more.")
    warn(cautions)
    record = HierarchyRecord(
        simulated=any(result.record["simulated"] for result in results),
        inputs=paths_among(options.brain, options.network, options.untrained),
        made_from=made_from(*results),
        settings=options.settings() | {"gradient": str(options.gradient)},
        builtin_gradient=is_builtin(options.gradient),
        warnings=cautions,
    )
    return HierarchyResult(tables, record)


def _stacked(tables: dict[str, pd.DataFrame], factors: list[str]) -> pd.DataFrame:
    """The rows of these factors in one table, by `source` and then by factor."""
    rows = pd.concat(tables, names=["source"]).reset_index("source")
    return pd.DataFrame(product(tables, factors), columns=["source", "factor"]).merge(rows)


def _cautions(sources: dict[str, Source]) -> Iterator[str]:
    """The regions that are no parcels, and what each result was warned of."""
    brain = sources["brain"]
    regions = brain.result.table["region"].unique() if "gradient" in brain.values else []
    if unknown := [region for region in regions if parcel_key(region) not in parcels().index]:
        number = counted(len(unknown), "region")
        yield f"Left out {number} with no Glasser name ({listed(unknown, 3)})."
    for name, (_, _, result) in sources.items():
        if name != "untrained" or result is not sources["trained"].result:  # `ann layers` is both.
            lines = (line for line in result.record["warnings"] if not line.startswith(_ABOUT_P))
            yield from (f"In the {_OWNERS[name]}'s result: {line}" for line in lines)
