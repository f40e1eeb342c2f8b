"""The two sides of a contrast in a pseudo-population, and what each session adds to them.

Leaving a session out of both sides gives its pseudo-value (Tukey 1958). Those average to the
population's own score and vary as independent sessions would, so they take the place of subjects.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.on_folds import ClassifierOptions
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.population import Population
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.sources import Loaded, Source
from neuroabstract.core.arrays import Bools, Floats
from neuroabstract.core.errors import InputError
from neuroabstract.core.progress import track
from neuroabstract.core.regions import Places
from neuroabstract.geometry.subject import SubjectGeometry, grams_of
from neuroabstract.inference.engine import carry_out
from neuroabstract.inference.second_level import LEAST_SUBJECTS
from neuroabstract.measures.sides import among, signals_of


class Part(NamedTuple):
    """What one session has on one side: some of its observations, in some regions."""

    number: int
    rows: Bools
    session: Loaded


class _Kept(Source):
    def __init__(self, sample: Sample, sessions: Sequence[Loaded]) -> None:
        super().__init__(sample)
        self._sessions = sessions

    def __iter__(self) -> Iterator[Loaded]:
        return (session._replace(number=n) for n, session in enumerate(self._sessions))


def pseudo_values(
    measure: Measure | None,
    options: ClassifierOptions,
    sample: Sample,
    parts: Sequence[Part],
    places: Places,
) -> dict[str, Floats]:
    """One side's `values` of any measure, `n_features` and `signals_of`, the sessions first."""
    whole = sample.some([part.number for part in parts], [part.rows for part in parts])
    plain = Options(
        None, level=options.level, remove_mean=options.remove_mean, n_jobs=options.n_jobs
    )
    observations = [own._replace(held=among(own.held, rows)) for _, rows, own in parts]
    geometries = observations
    if not options.remove_mean:  # Then they add, and are made once.
        each = zip(observations, whole.designs, strict=True)
        grams = ((own, grams_of(own.held, design, plain.cleaning)) for own, design in each)
        geometries = [own._replace(held=SubjectGeometry.gather(x, 1)) for own, x in grams]

    def scores(kept: Sequence[int]) -> dict[str, Floats]:
        def pooled(
            sessions: Sequence[Loaded], how: Options, *, averages: bool
        ) -> tuple[Sample, Loaded]:
            source = Population(
                _Kept(whole.some(kept), [sessions[n] for n in kept]), how, averages=averages
            )
            return source.sample, next(iter(source))

        own, one = pooled(geometries, plain, averages=True)
        found = signals_of(grams_of(one.held, own.designs[0], plain.cleaning), options.n_jobs)
        if measure:
            how = plain if measure.averages_runs else replace(options, test="permutation")
            own, one = (
                (own, one) if measure.averages_runs else pooled(observations, how, averages=False)
            )
            job = next(measure.planned(own, how).jobs([one]))
            found["values"] = carry_out(job, [], options.n_jobs).values
        return {key: places.filled(x, one.places) for key, x in found.items()}

    if len(parts) < LEAST_SUBJECTS:
        raise InputError(
            f"Only {len(parts)} sessions have it, and a test over sessions needs {LEAST_SUBJECTS}."
        )
    every, n = range(len(parts)), len(sample.subjects)
    centre = scores(every)
    without = {
        parts[out].number: scores([k for k in every if k != out])
        for out in track(every, len(parts), "Sessions")
    }
    counts = [places.filled(own.held.n_features * 1.0, own.places) for own in observations]
    found: dict[str, Floats] = {"n_features": np.tile(np.nansum(counts, axis=0), (n, 1))}
    for key, value in centre.items():
        each_out = np.array([without.get(k, centre).get(key, np.nan * value) for k in range(n)])
        deviations = (n - 1) * (each_out.mean(axis=0) - each_out)
        n_moved = (each_out != value).sum(axis=0)  # Sessions that lack a region change nothing.
        found[key] = np.where(
            (n_moved == 0) | (n_moved >= LEAST_SUBJECTS), value + deviations, np.nan
        )
    return found
