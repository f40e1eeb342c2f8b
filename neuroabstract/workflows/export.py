"""Stores as files that other tools read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from neuroabstract.core.brain import BrainAxis
from neuroabstract.core.design import RUN, SESSION, SUBJECT
from neuroabstract.core.errors import InputError, check_choice, errors_in
from neuroabstract.core.options import PathLike
from neuroabstract.core.options.regions import MIN_COVERAGE
from neuroabstract.core.patterns import Subject
from neuroabstract.core.progress import track
from neuroabstract.geometry.block import usable_features
from neuroabstract.io.inputs import InputOptions
from neuroabstract.io.maps import write_image
from neuroabstract.io.record import image_metadata, recorded
from neuroabstract.io.subjects import as_subjects
from neuroabstract.io.tables import write_table
from neuroabstract.regions.choose import region_set
from neuroabstract.regions.sets import RegionSet


def export(
    stores: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    to: str = "table",
    regions: Any = "glasser",
) -> list[Path]:
    """Write the betas of `run_glm` for other tools.

    Parameters
    ----------
    stores
        The output folder of `run_glm`, or some of its stores.
    out
        The folder to write into.
    to : {"table", "dscalar"}
        `table` writes `activations.tsv`: a row per observation, and the mean of each region.
        `dscalar` writes a file per subject (NIfTI for volumes) and their `conditions.tsv`.
    regions
        The regions of the table, as for `parallelism`.

    Returns
    -------
    list of Path
        The files written.

    Examples
    --------
    >>> fitted = na.run_glm("my-study", factors=["a", "b"])
    >>> [path.name for path in na.export(fitted.folder, "tables", regions="all")]
    ['activations.tsv']
    """
    check_choice("to", to, ("table", "dscalar"))
    subjects = as_subjects(InputOptions(stores))
    if not subjects[0].factors:
        raise InputError(f"{subjects[0].origin} is not a store. Give the output of run-glm.")
    chosen = region_set(regions)
    simulated = any(subject.provenance.get("simulated") for subject in subjects)
    record = {"simulated": simulated, "inputs": [subject.origin for subject in subjects]}
    record |= {"settings": {"to": to, "region_set": chosen.name if to == "table" else None}}
    with recorded(Path(out), "export", record, replaces=False) as folder:
        tables, meta = [], image_metadata("Betas", simulated=simulated)
        for subject in track(subjects, len(subjects), "Subjects"):
            table = _activations(subject, chosen) if to == "table" else subject.conditions
            tables.append(table.assign(**{SUBJECT: subject.name}).set_index(SUBJECT))
            if to == "dscalar":
                patterns, rows = subject.load(), table[[RUN, *subject.factors]].to_dict("records")
                brain = cast(BrainAxis, patterns.features)
                names = [", ".join(f"{key}={value}" for key, value in row.items()) for row in rows]
                write_image(folder / Path(subject.origin).stem, patterns.data, names, brain, meta)
        name = "activations.tsv" if to == "table" else "conditions.tsv"
        write_table(pd.concat(tables).reset_index(), folder / name, "%.7g")
        return sorted(Path(out) / path.name for path in folder.iterdir())


def _activations(subject: Subject, chosen: RegionSet) -> pd.DataFrame:
    patterns = subject.load()
    with errors_in(subject.origin):
        regions = chosen.join(patterns.features, patterns.data.shape[1]).regions
    usable = usable_features(patterns.data)
    means = np.full((len(patterns.data), len(regions)), np.nan)
    for r, members in enumerate(regions.members):
        columns = members[usable[members]]
        size = len(members) if regions.sizes is None else regions.sizes[r]
        if len(columns) >= max(1, MIN_COVERAGE * size):
            means[:, r] = patterns.data[:, columns].mean(axis=1, dtype=np.float64)
    keys = subject.conditions.columns.intersection([SESSION, RUN, *subject.factors])
    return subject.conditions[keys].join(pd.DataFrame(means, columns=list(regions.names)))
