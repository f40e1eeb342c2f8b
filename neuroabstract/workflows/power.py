"""The simulated power of the default test of PS, against the number of subjects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from neuroabstract.analysis.loop import open_nulls, shuffles_of
from neuroabstract.analysis.measure import check_crossed
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.planned import DesignOptions, planned_sample
from neuroabstract.analysis.sources import PatternSource
from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.core.declared import option, takes
from neuroabstract.core.errors import InputError, counted
from neuroabstract.core.options import CoresOption, SeedOption
from neuroabstract.core.patterns import Patterns, Subject
from neuroabstract.core.record import Record
from neuroabstract.geometry.cells import Cells
from neuroabstract.inference.correction import ALPHA, TIE
from neuroabstract.inference.engine import carry_out
from neuroabstract.inference.null import Null
from neuroabstract.measures.parallelism import PS
from neuroabstract.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_VALUES = 200_000_000
_WANTED = 0.8


@dataclass(frozen=True, eq=False, kw_only=True)
class PowerOptions(CoresOption, SeedOption, DesignOptions):
    """See `power`."""

    effect: float = option(0.1, "The SD of a level's pattern, over that of the noise.", span=(0,))
    subjects: int = option(30, "The most to try. They take the designs in turn.", span=(1, 1_000))
    features: int = option(165, "The independent features of a region.", span=(1, 10_000))
    n_regions: int = option(360, "The regions that the test is corrected over.", span=(1, 10_000))
    simulations: int = option(200, "The number of simulated studies.", span=(1, 10_000))


@takes(PowerOptions)
def power(options: PowerOptions) -> Result:
    """Simulate how often `parallelism` would find a parallel code, with 1 to `subjects` subjects.

    One region has a parallel code for every factor, and the rest of the family only noise. Noise is
    independent between features and observations, so for fMRI give fewer `features` than a parcel
    has vertices. Choose `effect` so that the column `ps` matches a pilot's.

    Returns
    -------
    Result
        A row per number of `subjects` and factor, with the `power`, its `se`, and the mean `ps`.

    Examples
    --------
    >>> design = pd.DataFrame(np.ndindex(3, 3), columns=["a", "b"])
    >>> na.power(design, factors=["a", "b"], subjects=2, n_regions=4, simulations=10).table
       subjects factor  power  ...
    """
    planned = planned_sample(options)
    check_crossed(planned, "PS")
    factors, n_coded = list(planned.design.factors), options.simulations
    n_regions = n_coded + options.n_regions - 1
    n_cells = max(map(len, planned.cells[: options.subjects]))
    if n_cells * options.features * n_regions > _MOST_VALUES:
        raise InputError(
            f"Cells × features × (regions + simulations) is over {_MOST_VALUES:,}. Ask for fewer."
        )
    rng, subjects, rows, scores = np.random.default_rng(options.seed), [], [], []

    def simulated(means: Cells, cells: pd.DataFrame) -> Patterns:
        data = rng.standard_normal((len(means), n_regions * options.features), dtype=np.float32)
        data /= np.sqrt(means.weights)[:, None]
        coded = data[:, : n_coded * options.features]
        for levels, n_levels in zip(means.levels.T, means.n_levels, strict=True):
            coded += options.effect * rng.standard_normal((n_levels, coded.shape[1]))[levels]
        return Patterns(data, cells)

    for number, means in enumerate(islice(cycle(planned.cells), options.subjects)):
        cells = pd.DataFrame(means.levels, columns=factors)
        subjects.append(Subject(str(number), "", cells, partial(simulated, means, cells)))
    labels = np.arange(n_regions).repeat(options.features)
    test = Options(None, factors=factors, regions=labels, seed=options.seed)
    source = PatternSource(subjects, test)
    plan = replace(PS, beside=False).planned(source.sample, test)
    nulls = open_nulls(shuffles_of(plan, test, len(subjects)), n_regions)
    for job in plan.jobs(source):
        scores.append(carry_out(job, nulls, options.n_jobs).values)
        observed = mean_of_scores(np.array(scores))
        for factor, null, ps in zip(factors, nulls, observed, strict=True):
            rate = _rejected(ps, null, n_coded)
            error = np.sqrt(rate * (1 - rate) / n_coded)
            rows.append((len(scores), factor, rate, error, ps[:n_coded].mean()))
    table = pd.DataFrame(rows, columns=["subjects", "factor", "power", "se", "ps"])
    record = Record(simulated=True, settings=options.settings(), warnings=[])
    return PowerResult({"power": table}, record)


def _rejected(observed: Floats, null: Null, n_coded: int) -> float:
    """The share of coded regions that are significant, each in a family with all uncoded ones."""
    if np.isnan(observed).any():
        return np.nan
    values = np.vstack([observed, *null.means()])
    z = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), TIE)
    highest = np.maximum(z[:, :n_coded], z[:, n_coded:].max(axis=1, initial=-np.inf)[:, None])
    return float(((highest >= z[0, :n_coded] - 1e-6).mean(axis=0) <= ALPHA).mean())


class PowerResult(Result):
    """See `power`."""

    _options = PowerOptions

    def __repr__(self) -> str:
        lines = [self._title()]
        width = self.table["factor"].str.len().max()
        for factor, rows in self.table.groupby("factor", sort=False):
            last, short = rows.iloc[-1], rows["subjects"][~(rows["power"] >= _WANTED)]
            text = f"{last['power']:.0%} with {counted(last['subjects'], 'subject')}"
            if last["power"] >= _WANTED:
                text = f"{_WANTED:.0%} from {counted(max([0, *short]) + 1, 'subject')}; {text}"
            text = f"{text} (mean PS {last['ps']:.3f})" if pd.notna(last["ps"]) else "no score"
            lines.append(f"  {factor:<{width}}  {text}")
        return "\n".join(lines)

    def _plot(self, kind: str) -> "Figure":
        from neuroabstract.viz.study import plot_power

        return plot_power(self.table, self._title(), _WANTED)

    def _methods(self) -> Iterator[str]:
        settings = self.record["settings"]
        yield (
            f"Power was estimated from {counted(settings['simulations'], 'simulation')} of a "
            f"parallel code (effect {settings['effect']:g}) in {settings['features']} features "
            "with independent noise, with family-wise error controlled over "
            f"{counted(settings['n_regions'], 'region')} by a permutation test (Westfall and "
            "Young 1993)."
        )

    def _title(self) -> str:
        settings = self.record["settings"]
        return (
            f"Simulated power at effect {settings['effect']:g}, with {settings['features']} "
            f"features, corrected over {counted(settings['n_regions'], 'region')}"
        )
