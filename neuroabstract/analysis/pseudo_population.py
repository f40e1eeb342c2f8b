"""Separately recorded sessions, side by side as one population.

Trials are matched by cell. The features of one session always come from the same real trials, so
they keep their noise correlations.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.arrays import Floats, number_rows
from neuroabstract.core.design import RUN
from neuroabstract.core.errors import InputError, counted, errors_in, listed, named
from neuroabstract.core.order import usual_order
from neuroabstract.core.patterns import Patterns, Subject
from neuroabstract.core.record import RegionRecord
from neuroabstract.core.regions import group_columns
from neuroabstract.core.seeds import named_rng
from neuroabstract.core.times import check_same_times
from neuroabstract.regions.side_by_side import SideBySide

_MOST_AVERAGES, _MOST_FOLDS = 10, 20


class PseudoPopulation:
    """The sample of one subject that stands for all sessions, and the options to analyse it with.

    A measure of cell means gets averages that use every trial. Any other gets single trials.

    Attributes
    ----------
    sessions
        Those that it was made from.
    n_trials
        The pseudo-trials of each cell.
    """

    def __init__(self, measure: Measure, sample: Sample, options: Options) -> None:
        cells = number_rows(np.vstack([units.levels for units in sample.units]))[0]
        fewest = [int(u.weights.min()) if len(u) == len(cells) else 0 for u in sample.units]
        self._sample, self._options, self._averages = sample, options, measure.averages_runs
        self._regions = SideBySide(options, sample.subjects)
        self._used = [n >= (options.pseudo_trials or 1) for n in fewest]
        self.sessions = [s for s, used in zip(sample.subjects, self._used, strict=True) if used]
        if not self.sessions:
            raise InputError(
                f"No session has {counted(options.pseudo_trials or 1, 'trial')} in each of the "
                f"{len(cells):,} cells. Keep the levels that they share with {named('select')}."
            )
        counts = [n for n, used in zip(fewest, self._used, strict=True) if used]
        self.n_trials = options.pseudo_trials or min(counts)
        self.n_trials = min(self.n_trials, _MOST_AVERAGES) if self._averages else self.n_trials

        levels = zip(sample.design.factors, sample.design.levels, cells.T, strict=True)
        table = pd.DataFrame({f: pd.Categorical.from_codes(c, pd.Index(n)) for f, n, c in levels})
        table = table.loc[table.index.repeat(self.n_trials)].reset_index(drop=True)
        if self.n_trials > 1:
            table[RUN] = table.index % self.n_trials % _MOST_FOLDS
        patterns = self._side_by_side(table)
        provenance = {"simulated": sample.simulated}
        population = Subject("pseudo-population", "", table, lambda: patterns, (), provenance)
        self.sample = Sample([population], sample.design.factors, {})
        self.sample.left_out, self.sample.warnings = [*sample.left_out], [*sample.warnings]
        self._remark(fewest, counts)
        self.sample.warnings += self._regions.warnings
        done: Any = dict.fromkeys(("regions", "region_names", "mask", "mesh", "pseudo_trials"))
        self.options = replace(options, level="subject", centre_runs=False, **done)

    def describe(self, record: RegionRecord, tables: dict[str, pd.DataFrame]) -> None:
        """Make a result speak of the sessions, none of which has a score of its own."""
        name = record["measure"]["name"]
        record["subjects"] = [session.name for session in self.sessions]
        record["pseudo_trials"] = self.n_trials
        record["region_set"] = self._regions.about
        tables[name]["n_subjects"] *= len(self.sessions)
        del tables[f"{name}_subjects"]

    def _side_by_side(self, table: pd.DataFrame) -> Patterns:
        parts: list[Floats] = []
        loaded, times = self._sample.load(centre_runs=self._options.centre_runs), None
        for (session, patterns), design, units, used in zip(
            loaded, self._sample.designs, self._sample.units, self._used, strict=True
        ):
            if not used:
                self._regions.pass_over(session, patterns)
                continue
            if parts:
                with errors_in(session.origin or f"Session {session.name}"):
                    check_same_times(patterns.times, times, "session")
            times = patterns.times
            self._regions.add(session, patterns)
            rng = named_rng(self._options.seed, "pseudo-trials", session.name)
            order = usual_order(design, patterns.conditions)
            cells = group_columns(units.of_row[order], len(units))
            trials = [rng.permutation(order[rows]) for rows in cells]
            parts.append(np.concatenate([self._drawn(patterns.data[rows]) for rows in trials]))
        regions = self._regions.joined()
        return Patterns(np.concatenate(parts, axis=1), table, regions=regions, times=times)

    def _drawn(self, trials: Floats) -> Floats:
        return even_averages(trials, self.n_trials) if self._averages else trials[: self.n_trials]

    def _remark(self, fewest: Sequence[int], counts: Sequence[int]) -> None:
        subjects, sample = self._sample.subjects, self.sample
        if lacking := [s.name for s, used in zip(subjects, self._used, strict=True) if not used]:
            least = self._options.pseudo_trials
            reason = f"a cell has fewer than {least} trials" if least else "a cell has no trial"
            sample.left_out += [{"subject": name, "reason": reason} for name in lacking]
            sample.warnings.append(f"Left out session {listed(lacking, 5)}, where {reason}.")
        if (
            not self._averages
            and 2 * self.n_trials < np.median(counts)
            and not self._options.pseudo_trials
        ):
            sample.warnings.append(
                f"Session {subjects[list(fewest).index(self.n_trials)].name} limits every cell to "
                f"{counted(self.n_trials, 'pseudo-trial')}. Ask for more with "
                f"{named('pseudo_trials')}, which leaves such sessions out."
            )


def even_averages(trials: Floats, n: int) -> Floats:
    """Deal trials into `n` averages whose noise is uncorrelated, and whose mean is that of all.

    Where the trials do not divide evenly, the plain averages are turned by the small rotation that
    gives them equal weight. Orthogonality keeps their noise uncorrelated.
    """
    share = np.arange(len(trials)) % n == np.arange(n)[:, None]
    counts = share.sum(axis=1)
    have, want = np.sqrt(counts / len(trials)), np.full(n, n**-0.5)
    rotation = (
        np.eye(n)
        + 2 * np.outer(want, have)
        - np.outer(have + want, have + want) / (1 + have @ want)
    )
    weights = np.sqrt(n / len(trials)) * rotation @ (share / np.sqrt(counts)[:, None])
    return np.tensordot(weights, trials, axes=1)
