"""Which kind of code each region holds: abstract, aligned, decodable only, and so on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.axes import REGION
from neuroabstract.core.claims import NEW, THESE
from neuroabstract.core.declared import in_words
from neuroabstract.core.errors import InputError, joined, listed, named, warn
from neuroabstract.inference.correction import ALPHA
from neuroabstract.io.record import paths_among
from neuroabstract.results.codes import CodesResult
from neuroabstract.results.region_result import RegionResult
from neuroabstract.results.result import Result, made_from
from neuroabstract.results.saved import saved_results
from neuroabstract.viz.view import STRONG, View

_MEASURES = ("decode", "ps", "ccgp")

_FACTS = "abstract", "significant", "reversed", "untestable", "scored"


def codes(*results: Any) -> Result:
    """Sort regions by the kind of code that they hold for each factor.

    A region is `abstract` if every measure of abstraction given finds that, and `partly abstract`
    if only one of two does. It is `aligned` if that holds only for the contexts that were tried,
    and `reversed` if their coding vectors point against each other. It is `untestable` if a measure
    has no p, or one that cannot reach 0.05. Otherwise it is `decodable only` if decoding is
    significant, or else `neither`. Not being significant is no evidence that a code is absent.

    Parameters
    ----------
    results
        Of `decode`, and of `parallelism` or `ccgp` or both, or the folders they were saved to.

    Returns
    -------
    Result
        The rows of the results, each with its `code` and the corrected p of each measure. Its
        figures count the kinds, and show them on the brain or over time.

    Examples
    --------
    >>> trials = pd.DataFrame(np.ndindex(3, 2, 8), columns=["run", "a", "b"])
    >>> patterns = np.random.default_rng(0).normal(size=(6, 48, 20)) + trials[["a"]].to_numpy()
    >>> both = [f(patterns, trials, factors=["a", "b"]) for f in (na.parallelism, na.decode)]
    >>> na.codes(*both).table["code"].tolist()
    ['abstract', 'neither']
    """
    read = [result for given in results for result in saved_results(given, _MEASURES)]
    found = {result._name: result for result in read if isinstance(result, RegionResult)}
    if "decode" not in found or len(found) < max(2, len(read)):
        had = listed(result._name for result in read)
        raise InputError(f"Give one result of decode, and one of ps or ccgp or each. Found: {had}.")
    each = {name: _evidence(result._view) for name, result in found.items()}
    columns: dict[str, pd.Series[Any]] = {}
    for name, result in found.items():
        view = result._view
        if not (view.threshold or result.record["tests"]):
            raise InputError(f"The result of {name} has no p-values. Run it with permutations.")
        shown = [view.p, *[view.p_aligned] * bool(view.reaching)]
        columns |= {f"{name}_{p}": each[name][p] for p in shown}
    if len({frozenset(rows.index) for rows in each.values()}) > 1:
        raise InputError("The results differ in their regions or factors. Run them with the same.")
    table = pd.concat(columns, axis=1)
    of = {
        key: pd.concat({name: rows[key] for name, rows in each.items()}, axis=1) for key in _FACTS
    }
    abstract, aligned, opposed = (of[key].drop(columns="decode") for key in _FACTS[:3])
    rules = {
        "abstract": abstract.all(axis=1),
        "partly abstract": abstract.any(axis=1),
        "aligned": aligned.any(axis=1),
        "reversed": opposed.any(axis=1),
        "untestable": of["untestable"].any(axis=1),
        "decodable only": of["significant"]["decode"],
    }
    code = pd.Series(np.select([*rules.values()], list(rules), "neither"), table.index)
    table.insert(0, "code", code.where(of["scored"].all(axis=1)))
    first, *_ = found.values()
    if first._view.sensors is not None:
        table = table.join(first._view.sensors, on=REGION)
    record = {
        "simulated": any(result.record["simulated"] for result in read),
        "axes": first.record["axes"],
        "region_set": first.record["region_set"],
        "inputs": paths_among(*results),
        "made_from": made_from(*read),
        "settings": {"measures": list(found)},
        "scope": NEW if any(result._view.reaching for result in found.values()) else THESE,
        "warnings": (lines := _mismatches(found)),
    }
    warn(lines)
    return CodesResult({"codes": table.reset_index()}, record, first._view.footprint)


def _evidence(view: View) -> pd.DataFrame:
    """A result's rows by their keys, in its own order, with each of `_FACTS`."""
    axes, table = view.record["axes"], view.table
    floors = {name: test["smallest_p"] for name, test in view.record["tests"].items()}
    table = table.assign(
        abstract=(table["tier"] == STRONG) & bool(view.reaching),
        reversed=table.get("p_reversed_fwe", 1.0) <= ALPHA,
        untestable=table[view.p].isna() | (table["target"].map(floors).astype(float) > ALPHA),
        scored=table[view.column].notna(),
    )
    keys = [*axes["family"], *axes["targets"]]
    return view.main[keys].merge(table, "left").set_index(keys)


def _mismatches(results: Mapping[str, RegionResult]) -> list[str]:
    """Refuse results that ask different questions, and warn of those on different data."""
    records = [result.record for result in results.values()]
    levels = {name: result.record["settings"]["level"] for name, result in results.items()}
    if len({level == "subject" for level in levels.values()}) > 1:
        raise InputError(
            f"The results are of different levels ({listed(map(': '.join, levels.items()))}). A "
            "code in each subject need not be one that subjects share, so they cannot be "
            f"combined. Run all within subjects, or ps with {named('level', 'group-mean')}."
        )
    aspects = {
        "subjects": [sorted(record["subjects"]) for record in records],
        "region sets": [record["region_set"]["name"] for record in records],
        "selections": [in_words(record["settings"]["select"]) for record in records],
        "corrections": [record["settings"]["fdr"] for record in records],
    }
    differing = [name for name, (a, *rest) in aspects.items() if any(b != a for b in rest)]
    line = f"The results differ in their {joined(differing)}, which may decide a region's kind."
    return [line] if differing else []
