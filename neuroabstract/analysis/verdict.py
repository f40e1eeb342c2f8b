"""Which tests make up the default one for a measure and a level, and the columns that they give."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.special import ndtr

from neuroabstract.analysis import claims
from neuroabstract.analysis.claims import Claim, Columns, Tests, strictest
from neuroabstract.analysis.evidence import MANY_SUBJECTS, Witness
from neuroabstract.analysis.measure import Analysis, Measure, Plan
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.population import Population
from neuroabstract.analysis.sources import Source
from neuroabstract.core.arrays import Floats, Ints, mean_of_scores
from neuroabstract.core.axes import FACTOR, Axis
from neuroabstract.core.record import Shuffling
from neuroabstract.core.workers import in_threads
from neuroabstract.geometry.contrasts import View, against_others
from neuroabstract.inference.correction import Correction
from neuroabstract.inference.draws import DrawnTest, sign_flips

_N_BINS = 25


def views_of(measure: Measure, plan: Plan, factors: Sequence[str]) -> Sequence[Sequence[View]]:
    """For each target, or as the plan has them, the views in which its factor is tested."""
    if plan.views or measure.about_abstraction:
        return plan.views or against_others(len(factors))
    return [
        [View(factors.index(name) if FACTOR in plan.targets.keys else None)]
        for name in plan.targets.names
    ]


class DefaultTest:
    """A measure of geometry is tested on the evidence alone. An accuracy must also be above chance.

    Attributes
    ----------
    of_accuracy
        How that is shown: by the signs of many `subjects`, by shuffled `labels` where the evidence
        cannot speak for the classifier, or else by a plain bound on the `accuracy`. Empty for a
        measure of geometry.
    """

    def __init__(self, measure: Measure, source: Source, plan: Plan, options: Options) -> None:
        pooled = source if isinstance(source, Population) else None
        sample, self._options = (pooled.given if pooled else source).sample, options
        self._views, self._is_abstract = (
            views_of(measure, plan, sample.design.factors),
            measure.about_abstraction,
        )
        self.of_accuracy, across = "", options.level == "across-subjects"
        if not measure.averages_runs:
            is_many = options.level == "subject" and len(sample.subjects) >= MANY_SUBJECTS
            needs_labels = across or plan.spread or plan.null == "free"
            self.of_accuracy = (
                claims.SUBJECTS if is_many else claims.LABELS if needs_labels else claims.ACCURACY
            )
        self.witness = Witness(
            sample,
            [view for views in self._views for view in views],
            options.metric,
            options.n_jobs,
            sessions=pooled.used if pooled else None,
            only_items=not self._is_abstract and (across or self.of_accuracy == claims.SUBJECTS),
        )

    def scopes(self) -> list[str]:
        """What each target's p can speak for. The design alone decides that."""
        reaches = partial(claims.reaches_new_contexts, self.witness)
        sampled = self._options.contexts == "sampled"
        return [
            claims.NEW if sampled and any(map(reaches, own)) else claims.THESE
            for own in self._views
        ]

    def columns(
        self,
        analysis: Analysis,
        shuffled: Sequence[Columns],
        correct: Callable[[Axis], Correction | None],
    ) -> list[Columns]:
        """Each target's, given those of any shuffles. The analysis learns what was tested."""
        options, places, spread = self._options, analysis.source.places, analysis.plan.spread
        tests = Tests(self.witness, places, options.permutations, options.seed)
        sampled = self._is_abstract and options.contexts == "sampled"
        found = [tests.claim(views, new_contexts=sampled) for views in self._views]
        combine = partial(strictest, whole_clusters=options.correction == "cluster")
        if spread:
            self._carry_out(found, correct(places.outer))
            parts = [combine([x for _, x in claim.columns], len(places.outer)) for claim in found]
            p, p_fwe = (
                spread(np.array([part[key] for part in parts]), len(analysis.places.sites))
                for key in ("p", "p_fwe")
            )
            kinds = [kind for claim in found for kind in claim.kinds]
            found = [
                Claim(computed=[(k, {"p": a, "p_fwe": b}) for k in dict.fromkeys(kinds)])
                for a, b in zip(p, p_fwe, strict=True)
            ]
        for target, claim in enumerate(found):
            if self.of_accuracy == claims.SUBJECTS:
                terms = [(sign_flips(len(analysis.each)), self._excess(analysis, target))]
                claim.drawn.append(
                    (
                        claims.SUBJECTS,
                        DrawnTest(terms, options.permutations, [options.seed, target]),
                    )
                )
            elif self.of_accuracy == claims.LABELS:
                claim.computed.append((claims.LABELS, shuffled[target]))
        self._carry_out(found, correct(analysis.places.sites))

        rows = []
        for target, (claim, values) in enumerate(zip(found, analysis.values, strict=True)):
            every = claim.columns
            if self.of_accuracy == claims.ACCURACY:
                p = (
                    self._above_chance(analysis, target)
                    + 0 * combine([x for _, x in every], len(values))["p"]
                )
                every.append((claims.ACCURACY, {"p": p, "p_fwe": p}))
            row = combine([x for _, x in every], len(values))
            if self._is_abstract:
                aligned = combine([x for kind, x in every if kind != claims.CONTEXTS], len(values))
                row |= {"p_aligned": aligned["p"], "p_aligned_fwe": aligned["p_fwe"]}
            rows.append({key: x if key == "cluster" else x + 0 * values for key, x in row.items()})
            self._note(analysis, target, claim, [kind for kind, _ in every])
        if all(claim.drawn for claim in found):
            analysis.histograms = [_histogram(claim, analysis.detailed) for claim in found]
        return rows

    def _carry_out(self, each: Sequence[Claim], correct: Correction | None) -> None:
        step_down, jobs = (
            self._options.correction == "step-down",
            [(c, t) for c in each for _, t in c.drawn],
        )
        is_large = bool(correct) or any(test.terms[0][1].shape[1] > 2_000 for _, test in jobs)
        done = in_threads(
            lambda job: job[1].columns(step_down=step_down, correct=correct),
            jobs,
            self._options.n_jobs if is_large else 1,
        )
        for (claim, _), columns in zip(jobs, done, strict=True):
            claim.results.append(columns)

    def _excess(self, analysis: Analysis, target: int) -> Floats:
        """(n_subjects, n_sites): accuracy less chance, but for those whose factor is confounded."""
        name, sample = analysis.plan.targets.names[target], self.witness.sample
        excess = np.array([s.values[target] - s.columns["chance"][target] for s in analysis.each])
        excess[[bool(design.shared.confound(name or None)) for design in sample.designs]] = np.nan
        return excess.round(12)

    def _above_chance(self, analysis: Analysis, target: int) -> Floats:
        """As if all observations were independent. The evidence allows for what they share."""
        sizes = [len(self.witness.sample.designs[number]) for number in self.witness.each]
        n = sum(sizes) if self._options.level == "subject" else max(sizes)
        chance = mean_of_scores(np.array([s.columns["chance"][target] for s in analysis.tested]))
        return ndtr((chance - analysis.values[target]) / np.sqrt(chance * (1 - chance) / n))

    def _note(self, analysis: Analysis, target: int, claim: Claim, kinds: Sequence[str]) -> None:
        name, n_draws = analysis.plan.targets.names[target], self._options.permutations
        floors = {test.floor: kind for kind, test in claim.drawn}
        floors |= (
            {analysis.tests[name]["smallest_p"]: claims.LABELS} if name in analysis.tests else {}
        )
        floor = max(floors, default=1 / (1 + n_draws))
        analysis.tests[name] = Shuffling(
            shuffles=n_draws,
            exact=False,
            smallest_p=floor,
            regions_in_family=int((~np.isnan(analysis.values[target])).sum()),
            kinds=list(dict.fromkeys(kinds)),
            limited_by=floors.get(floor, ""),
        )


def _histogram(claim: Claim, sites: Ints) -> Callable[[], tuple[Floats, ...]]:
    """For each site, the draws of the test with the largest p, and what was observed. All are z."""
    tests = [test.at(sites) for _, test in claim.drawn]
    weakest = np.nan_to_num([columns["p"][sites] for columns in claim.results]).argmax(axis=0)

    @cache
    def make() -> tuple[Floats, ...]:
        edges, counts = np.full((len(sites), _N_BINS + 1), np.nan), np.zeros((len(sites), _N_BINS))
        observed = np.full(len(sites), np.nan)
        for number, test in enumerate(tests):
            if len(own := np.flatnonzero(weakest == number)):
                test = replace(test.at(own), n_draws=min(test.n_draws, 10_000))
                values = np.vstack([test.observed, *test.null()])
                z = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)
                for site, column in zip(own, z.T, strict=True):
                    if not np.isnan(column[0]):
                        observed[site] = column[0]
                        counts[site], edges[site] = np.histogram(column[1:], _N_BINS)
        return edges, counts, observed

    return make
