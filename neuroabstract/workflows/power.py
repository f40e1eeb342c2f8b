"""The simulated power of the default test of PS, against the numbers of subjects and contexts."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, cycle, islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from neuroabstract.analysis.claims import Claim, Tests, reaches_new_contexts
from neuroabstract.analysis.evidence import Witness
from neuroabstract.analysis.made_up import Code, MadeUp, covariance
from neuroabstract.analysis.measure import check_crossed
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.planned import DesignOptions, planned_sample
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.arrays import Bools, Floats, mean_of_scores
from neuroabstract.core.claims import CONTEXTS, MANY_SUBJECTS, NEW, THESE
from neuroabstract.core.declared import option, takes
from neuroabstract.core.design import RUN
from neuroabstract.core.errors import InputError, check_count, counted
from neuroabstract.core.options import CoresOption, SeedOption
from neuroabstract.core.patterns import Subject
from neuroabstract.core.progress import track
from neuroabstract.core.record import Record
from neuroabstract.geometry.cells import Cells, partitions
from neuroabstract.geometry.contrasts import against_others
from neuroabstract.inference.correction import ALPHA, TIE
from neuroabstract.inference.engine import carry_out
from neuroabstract.measures.parallelism import PS
from neuroabstract.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_VALUES = 200_000_000
_MOST_CONTEXTS, _MOST_RUNS = 64, 4
_WANTED = 0.8


@dataclass(frozen=True, eq=False, kw_only=True)
class PowerOptions(CoresOption, SeedOption, DesignOptions):
    """See `power`."""

    effect: float = option(0.1, "The SD of a level's pattern, over that of the noise.", span=(0,))
    parallelism: float = option(
        0.7, "The true cosine of the coding vectors, as a pilot's ps_cv gives it.", span=(0.01, 1)
    )
    contexts: Sequence[int] = option(
        (2, 3, 4, 6, 8, 12),
        "The numbers of contexts to try, with as many trials as the design has.",
    )
    subjects: int = option(30, "The most to try. They take the designs in turn.", span=(1, 1_000))
    features: int = option(165, "The features of a region.", span=(1, 10_000))
    n_regions: int = option(360, "The regions that the test is corrected over.", span=(1, 10_000))
    simulations: int = option(200, "The number of simulated studies.", span=(1, 10_000))

    def __post_init__(self) -> None:
        super().__post_init__()
        for n in self.contexts:
            check_count("contexts", n, 2, _MOST_CONTEXTS)


@takes(PowerOptions)
def power(options: PowerOptions) -> Result:
    """Simulate how often `parallelism` would find a code, by the numbers of subjects and contexts.

    One region has a code for every factor, and the rest of the family only noise. Noise drifts, has
    a baseline in each run, and is correlated between features. The code differs in strength between
    subjects, who share the geometry of its part that is not parallel. Choose `effect` so that the
    column `ps` matches a pilot's.

    Returns
    -------
    Result
        A row per number of `subjects` and factor, with the `power`, its `se`, the mean `ps`, the
        `scope` and `power_aligned`. The table `power_contexts` has the same for the most subjects,
        with a row per number of `contexts` and factor.

    Examples
    --------
    >>> design = pd.DataFrame(np.ndindex(3, 3), columns=["a", "b"])
    >>> few = {"subjects": 2, "contexts": [4], "n_regions": 4, "simulations": 10}
    >>> na.power(design, factors=["a", "b"], **few).table
       subjects factor  power  ...
    """
    planned = planned_sample(options)
    check_crossed(planned, "PS")
    factors, rng = planned.design.factors, np.random.default_rng(options.seed)
    tables, noise, sizes = [], [], []
    for design, onsets in islice(
        cycle(zip(planned.designs, planned.onsets, strict=True)), options.subjects
    ):
        means = Cells.from_design(replace(design, runs=partitions(design)), by_run=True)
        _check_size(len(means), options)
        tables.append(pd.DataFrame(means.keys, columns=[*map(str, range(len(factors))), RUN]))
        noise.append(covariance(design, onsets, means.of_row, rng))
        sizes.append((len(design), min(_MOST_RUNS, means.keys[:, -1].max() + 1)))
    rows = _rows(tables, noise, options, len(factors), range(1, len(tables) + 1))
    table = pd.DataFrame(rows).replace({"factor": {str(f): name for f, name in enumerate(factors)}})
    for factor in factors:
        if all(design.shared.confound(factor) for design in planned.designs):
            table.loc[table["factor"] == factor, ["power", "se", "power_aligned"]] = np.nan

    (n_trials, n_runs), n, tried = np.median(sizes, axis=0).astype(int), options.subjects, []
    for n_contexts in track(sorted(set(options.contexts)), len(set(options.contexts)), "Contexts"):
        found = {}
        for n_levels in set(map(len, planned.design.levels)):
            grid = pd.DataFrame(np.ndindex(n_levels, n_contexts, n_runs), columns=["0", "1", RUN])
            _check_size(len(grid), options)
            own = np.eye(len(grid)) * len(grid) / n_trials
            (found[n_levels],) = _rows([grid] * n, [own] * n, options, 1, [n])
        each = zip(factors, planned.design.levels, strict=True)
        tried += [{"contexts": n_contexts} | found[len(x)] | {"factor": f} for f, x in each]
    record = Record(simulated=True, settings=options.settings(), warnings=[])
    by_contexts = {"power_contexts": pd.DataFrame(tried)} if tried else {}
    return PowerResult({"power": table} | by_contexts, record)


def _check_size(n_means: int, options: PowerOptions) -> None:
    if n_means * options.features * (options.simulations + options.n_regions) > _MOST_VALUES:
        raise InputError(
            f"Cells × repeats × features × (regions + simulations) is over {_MOST_VALUES:,}. Ask "
            "for fewer."
        )


def _rows(
    tables: Sequence[pd.DataFrame],
    noise: Sequence[Floats],
    options: PowerOptions,
    n_tested: int,
    counts: Sequence[int],
) -> Iterator[dict[str, Any]]:
    """For each count of subjects and each of the first factors. All simulations run at once."""
    factors, n_coded = [str(name) for name in tables[0].columns[:-1]], options.simulations
    test, views = Options(None, factors=factors, seed=options.seed), against_others(len(factors))
    code = Code(n_coded, options.effect, options.parallelism)
    shape = n_coded + options.n_regions - 1, options.features
    # Few subjects leave other evidence than many do.
    for wanted in (
        [n for n in counts if n < MANY_SUBJECTS],
        [n for n in counts if n >= MANY_SUBJECTS],
    ):
        if not wanted:
            continue
        sample = Sample(
            [Subject(str(n), "", t) for n, t in enumerate(tables[: wanted[-1]])], factors, {}
        )
        source = MadeUp(sample, shape, options.seed, code, noise)
        witness = Witness(sample, [*chain(*views[:n_tested])], test.cleaning, options.n_jobs)
        plan, scores = replace(PS, shows_geometry=False).planned(sample, test), []
        plan.listeners.append(witness.see)
        for n, subject in enumerate(track(source, wanted[-1], "Subjects"), 1):
            (own,) = (
                carry_out(job, [], options.n_jobs) for job in plan.jobs(witness.passing([subject]))
            )
            scores.append(own.values[:, :n_coded])
            so_far = copy(witness)
            so_far.each = dict(islice(witness.each.items(), n))
            for f in range(n_tested if n in wanted else 0):
                claim = Tests(so_far, source.places, test).claim(views[f], new_contexts=True)
                passed = list(_passed(claim, n_coded, options.n_regions))
                aligned = [x for kind, x in passed if kind != CONTEXTS]
                rate = np.all([x for _, x in passed], axis=0).mean() if passed else np.nan
                is_new = any(reaches_new_contexts(so_far, view) for view in views[f])
                yield {
                    "subjects": n,
                    "factor": factors[f],
                    "power": rate,
                    "se": np.sqrt(rate * (1 - rate) / n_coded),
                    "ps": mean_of_scores(np.array(scores))[f].mean(),
                    "scope": NEW if is_new else THESE,
                    "power_aligned": np.all(aligned, axis=0).mean() if aligned else np.nan,
                }


def _passed(claim: Claim, n_coded: int, n_regions: int) -> Iterator[tuple[str, Bools]]:
    """For each test, the coded regions that pass it, each in a family with all uncoded ones."""
    for number, (kind, test) in enumerate(claim.drawn):
        values = np.vstack([test.observed, *test.null()])
        z = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), TIE)
        others = z[:, : 0 if number in claim.uncorrected else None][:, n_coded:]
        highest = np.maximum(z[:, :n_coded], others.max(axis=1, initial=-np.inf)[:, None])
        yield kind, (highest >= z[0, :n_coded] - 1e-6).mean(axis=0).clip(test.floor) <= ALPHA
    yield from ((kind, x["p"][:n_coded] * n_regions <= ALPHA) for kind, x in claim.computed)


class PowerResult(Result):
    """See `power`."""

    _options = PowerOptions

    def __repr__(self) -> str:
        lines, tried = [self._title()], self.tables.get("power_contexts")
        for factor, rows in self.table.groupby("factor", sort=False):
            if pd.isna((last := rows.iloc[-1])["power"]):
                lines.append(f"  {factor} cannot be tested in this design.")
                continue
            lines.append(f"  {factor} has a mean PS of {last['ps']:.3f}.")
            is_new = last.get("scope") == NEW
            claims = (
                {"abstract": "power", "aligned": "power_aligned"}
                if is_new
                else {"aligned": "power"}
            )
            lines += [
                f"    As {word}: {_enough(rows, x, 'subject')}." for word, x in claims.items()
            ]
            if tried is not None and len(own := tried.query("factor == @factor and scope == @NEW")):
                n = counted(last["subjects"], "subject")
                lines.append(f"    In new contexts, with {n}: {_enough(own, 'power', 'context')}.")
        return "\n".join(lines)

    def _plot(self, kind: str) -> "Figure":
        from neuroabstract.viz.study import plot_power

        return plot_power(list(self.tables.values()), self._title(), _WANTED)

    def _methods(self) -> Iterator[str]:
        settings = self.record["settings"]
        code = f"a parallel code (effect {settings['effect']:g})"
        noise, test = "independent noise", "a permutation test"
        if "scope" in self.table:  # Earlier results are of shuffled labels.
            code = f"a code (effect {settings['effect']:g}, cosine {settings['parallelism']:g})"
            noise = "noise that drifted, differed between runs and was correlated between features"
            test = "the default test of parallelism"
        yield (
            f"Power was estimated from {counted(settings['simulations'], 'simulation')} of {code} "
            f"in {settings['features']} features with {noise}, with family-wise error controlled "
            f"over {counted(settings['n_regions'], 'region')} in {test} (Westfall and Young 1993)."
        )

    def _title(self) -> str:
        settings = self.record["settings"]
        return (
            f"Simulated power at effect {settings['effect']:g}, with {settings['features']} "
            f"features, corrected over {counted(settings['n_regions'], 'region')}"
        )


def _enough(rows: pd.DataFrame, column: str, noun: str) -> str:
    """From how many on the power is as wanted, or else what it is with the most."""
    counts, rates = rows[f"{noun}s"].to_numpy(), rows[column].to_numpy()
    if not (lasting := np.minimum.accumulate(rates[::-1])[::-1] >= _WANTED).any():
        return f"only {rates[-1]:.0%} with {counted(counts[-1], noun)}"
    return f"{_WANTED:.0%} from {counted(counts[lasting][0], noun)}"
