"""Which parcels hold which code, and the patterns that follow."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats
from neuroabstract.core.seeds import named_rng
from neuroabstract.regions.builtin import builtin_atlas
from neuroabstract.workflows.simulation.scanner import grayordinates

_N_PARCELS = 20
_CONJUNCTIVE_SD = 4
"""A level's mean over C-PRO's 16 contexts is then as strong as a parallel code."""

_HOME_SYSTEMS = {"logic_rule": "association", "sensory_rule": "sensory", "motor_rule": "motor"}


class Codes:
    """20 Glasser parcels with a parallel code for each factor, and 20 with a conjunctive one.

    C-PRO's rules go to the systems in which the paper found them. A conjunctive parcel has an
    unrelated pattern for every cell, so it is conjunctive for every factor. `truth` has the `code`
    of each `region` and `factor`.
    """

    def __init__(self, factors: Sequence[str], seed: int) -> None:
        self._factors, self._seed = list(factors), seed
        glasser, systems = builtin_atlas("glasser"), builtin_atlas("systems")
        system_of = np.array([systems.names[systems.of_name[name]] for name in glasser.names])
        codes = pd.DataFrame("none", pd.Index(glasser.names, name="region"), self._factors)
        free, rng = np.ones(len(codes), dtype=bool), named_rng(seed, "truth")
        size = min(_N_PARCELS, len(codes) // (2 * len(factors) + 2))
        for factor in factors:
            home = _HOME_SYSTEMS.get(factor)
            allowed = free if home is None else free & (system_of == home)
            chosen = rng.choice(np.flatnonzero(allowed), size, replace=False)
            free[chosen] = False
            codes.loc[codes.index[chosen], factor] = "parallel"
        codes.iloc[rng.choice(np.flatnonzero(free), size, replace=False)] = "conjunctive"
        self.truth = codes.reset_index().melt("region", var_name="factor", value_name="code")
        parcels = glasser.join(grayordinates(), len(grayordinates())).regions
        self._members = dict(zip(parcels.names, parcels.members, strict=True))

    def patterns(self, subject: str, events: pd.DataFrame) -> Floats:
        """(n_events, n_columns). A parallel pattern has SD 1 per vertex.

        Parallel codes are the same in all subjects, and conjunctive ones are drawn anew for each.
        """
        values = np.zeros((len(events), len(grayordinates())), dtype=np.float32)
        for (code, factor), rows in self.truth.query("code != 'none'").groupby(["code", "factor"]):
            columns = np.concatenate([self._members[name] for name in rows["region"]])
            sd = 1 if code == "parallel" else _CONJUNCTIVE_SD
            for event, (_, cell) in enumerate(events[self._factors].iterrows()):
                name = (factor, cell[str(factor)]) if code == "parallel" else (subject, *cell)
                rng = named_rng(self._seed, "code", *name)
                values[event, columns] = sd * rng.standard_normal(len(columns))
        return values
