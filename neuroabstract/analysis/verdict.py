"""Which tests make up the default one for a measure and a level, and the columns that they give."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain

import numpy as np
from scipy.special import ndtr

from neuroabstract.analysis.claims import Claim, Columns, Tests, reaches_new_contexts, strictest
from neuroabstract.analysis.evidence import Witness
from neuroabstract.analysis.measure import Analysis, Measure, Plan
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.population import Population
from neuroabstract.analysis.replicates import SUMS
from neuroabstract.analysis.sources import Source
from neuroabstract.core import claims
from neuroabstract.core.arrays import Floats, Ints, mean_of_scores
from neuroabstract.core.axes import FACTOR, Axis
from neuroabstract.core.claims import MANY_SUBJECTS
from neuroabstract.core.groups import ADJOINING
from neuroabstract.core.record import Shuffling
from neuroabstract.core.scratch import Waiting
from neuroabstract.core.workers import in_threads
from neuroabstract.geometry.contrasts import View, against_others
from neuroabstract.inference.correction import TIE, Correction, holm
from neuroabstract.inference.draws import DrawnTest, carried_out, sign_flips
from neuroabstract.inference.intervals import jackknife_reach
from neuroabstract.inference.second_level import LEAST_SUBJECTS

_N_BINS, _MANY_SITES = 25, 2_000
_P, _TESTED = ("p", "p_fwe"), "tested"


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
        How that is shown: by the signs of many subjects' `accuracies`, by shuffled `labels` where
        the evidence cannot speak for the classifier, or else by a plain bound on the `accuracy`.
        Empty for a measure of geometry.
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
                claims.ACCURACIES if is_many else claims.LABELS if needs_labels else claims.ACCURACY
            )
        # Groups that adjoin in time share some noise, which can lift an accuracy in everyone.
        adjoin = any(design.shared.unit in ADJOINING for design in sample.designs)
        is_enough = across or (self.of_accuracy == claims.ACCURACIES and not adjoin)
        self.witness = Witness(
            sample,
            [view for views in self._views for view in views],
            options.metric,
            options.n_jobs,
            sessions=pooled.used if pooled else None,
            only_items=measure.over_replicates or (is_enough and not self._is_abstract),
            replicated=plan.replicated,
        )

    def scopes(self) -> list[str]:
        """What each target's p can speak for. The design alone decides that."""
        reaches = partial(reaches_new_contexts, self.witness)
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
        options, sites = self._options, analysis.places.sites
        tests = Tests(self.witness, analysis.source.places, options)
        sampled = self._is_abstract and options.contexts == "sampled"
        found = [tests.claim(views, new_contexts=sampled) for views in self._views]
        beside = self._over_replicates(analysis, tests, found)
        if spread := analysis.plan.spread:
            outer = analysis.source.places.outer
            found = _spread(
                self._carried_out(found, outer, correct), len(outer), spread, len(sites)
            )
        for target, claim in enumerate(found):
            if self.of_accuracy == claims.ACCURACIES:
                terms = [(sign_flips(len(analysis.each)), self._excess(analysis, target))]
                test = DrawnTest(terms, options.permutations, [options.seed])
                claim.drawn.append((claims.ACCURACIES, test))
            elif self.of_accuracy == claims.LABELS:
                claim.computed.append((claims.LABELS, shuffled[target]))

        rows, pooling, analysis.spans_targets = [], correct(sites), options.spans_targets
        for target, claim in enumerate(self._carried_out(found, sites, correct)):
            if options.spans_targets:  # By Bonferroni's rule, as these have no draws to share.
                claim.computed = [
                    (kind, x | {"p_fwe": (x["p_fwe"] * len(found)).clip(0, 1)})
                    for kind, x in claim.computed
                ]
            if self.of_accuracy == claims.ACCURACY:
                others = strictest([x for _, x in claim.columns], len(sites))
                p = self._above_chance(analysis, target) + 0 * others["p"]
                claim.computed.append((claims.ACCURACY, {"p": p, "p_fwe": p}))
            lacking = 0 * analysis.values[target] + beside[target].pop(_TESTED, 0)
            every = [(k, x | {key: x[key] + lacking for key in _P}) for k, x in claim.columns]
            row = strictest([x for _, x in every], len(sites), pooling)
            if self._is_abstract:
                aligned = strictest([x for kind, x in every if kind != claims.CONTEXTS], len(sites))
                row |= {"p_aligned": aligned["p"], "p_aligned_fwe": aligned["p_fwe"]}
                opposed = np.fmin.reduce([np.nan * lacking, *claim.opposed]) + lacking
                n_tried = len(claim.opposed) * len(found) ** options.spans_targets
                row["p_reversed_fwe"] = holm(opposed * n_tried)
            rows.append(row)
            for name, reach in beside[target].items():
                analysis.reach.setdefault(name, np.full_like(analysis.values, np.nan))[target] = (
                    reach
                )
            self._note(analysis, target, claim)
        if any(claim.drawn for claim in found):
            analysis.histograms = [_histogram(claim, analysis.detailed) for claim in found]
        return rows

    def _over_replicates(
        self, analysis: Analysis, tests: Tests, each: Sequence[Claim]
    ) -> list[Columns]:
        """Add any such test. Returns how far intervals reach, and NaN where there is no test."""
        if not (how := analysis.plan.replicated):
            return [{} for _ in each]
        adds = self.witness.replicated is not None
        sums = tests.replicates() if adds else np.array([s.details[SUMS] for s in analysis.each])

        def estimates(some: Floats) -> Floats:
            with np.errstate(divide="ignore", invalid="ignore"):
                found = how.estimates(mean_of_scores(some)[None] if adds else some)
            names[:] = found
            return np.vstack(list(found.values()))

        names: list[str] = []
        found: list[Columns] = [{_TESTED: np.nan * row} for row in analysis.values]
        if len(sums) >= LEAST_SUBJECTS:
            reach = jackknife_reach(estimates, sums).reshape(len(names), len(each), -1)
            for t, (claim, values) in enumerate(zip(each, how.tested(sums), strict=True)):
                tests.add_replicated(claim, how, values)
                n = (~np.isnan(values).all(axis=1)).sum(axis=0)
                found[t] = {_TESTED: np.where(n >= LEAST_SUBJECTS, 0, np.nan)}
                found[t] |= dict(zip(names, reach[:, t], strict=True))
        for name, own in zip(analysis.plan.targets.names, found, strict=True):
            if np.isnan(own[_TESTED]).all():
                reason = "that takes three subjects with repeats, or the patterns of three repeats"
                analysis.not_computed.append({"column": "p", "factor": name, "reason": reason})
        return found

    def _carried_out(
        self, each: Sequence[Claim], sites: Axis, correct: Callable[[Axis], Correction | None]
    ) -> Sequence[Claim]:
        """Where the family spans the targets, all tests of one kind are corrected together."""
        options, families = self._options, defaultdict(list)
        for claim in each:
            for kind, test in claim.drawn:
                families[kind if options.spans_targets else test].append(test)

        def carry_out(tests: Sequence[DrawnTest]) -> list[Columns]:
            pooling = correct(Axis.of("test", range(len(tests))) * sites if tests[1:] else sites)
            return carried_out(tests, step_down=options.correction == "step-down", correct=pooling)

        n_jobs = options.n_jobs if options.clusters or len(sites) > _MANY_SITES else 1
        done = in_threads(carry_out, families.values(), n_jobs)
        found = dict(zip(chain(*families.values()), chain(*done), strict=True))
        for claim in each:
            claim.results = [found[test] for _, test in claim.drawn]
        return each

    def _excess(self, analysis: Analysis, target: int) -> Waiting:
        """(n_subjects, n_sites): accuracy less chance, but for those whose factor is confounded."""
        name, sample = analysis.plan.targets.names[target], self.witness.sample
        excess = np.empty((len(analysis.each), len(analysis.places.sites)))
        for own, scores in zip(excess, analysis.each, strict=True):
            own[:] = (scores.values[target] - scores.columns["chance"][target]).round(12)
        excess[[bool(design.confound(name)) for design in sample.designs]] = np.nan
        return self.witness.scratch.keep(excess)

    def _above_chance(self, analysis: Analysis, target: int) -> Floats:
        """As if all observations were independent. The evidence allows for what they share."""
        sizes = [len(self.witness.sample.designs[number]) for number in self.witness.each]
        n = sum(sizes) if self._options.level == "subject" else max(sizes)
        chance = analysis.tested.mean(lambda scores: scores.columns["chance"][target])
        return ndtr((chance - analysis.values[target]) / np.sqrt(chance * (1 - chance) / n))

    def _note(self, analysis: Analysis, target: int, claim: Claim) -> None:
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
            kinds=[*claim.kinds, *[claims.JACKKNIFE] * self.witness.jackknifes],
            limited_by=floors.get(floor, ""),
        )


def _spread(
    each: Sequence[Claim], n_outer: int, spread: Callable[[Floats, int], Floats], n_sites: int
) -> list[Claim]:
    """From the claims of a plan's lists of views to those of its targets."""
    parts = [strictest([x for _, x in claim.columns], n_outer) for claim in each]
    p, p_fwe = (spread(np.array([part[key] for part in parts]), n_sites) for key in _P)
    kinds = dict.fromkeys(kind for claim in each for kind in claim.kinds)
    return [
        Claim(computed=[(kind, dict(zip(_P, own, strict=True))) for kind in kinds])
        for own in zip(p, p_fwe, strict=True)
    ]


def _histogram(claim: Claim, sites: Ints) -> Callable[[], tuple[Floats, ...]]:
    """For each site, the draws of the test with the largest p, and what was observed. All are z."""
    tests = [test.at(sites) for _, test in claim.drawn]
    each = [columns["p"][sites] for columns in claim.results]
    weakest = np.nan_to_num([*each, np.zeros(len(sites))]).argmax(axis=0)

    @cache
    def make() -> tuple[Floats, ...]:
        edges, counts = np.full((len(sites), _N_BINS + 1), np.nan), np.zeros((len(sites), _N_BINS))
        observed = np.full(len(sites), np.nan)
        for number, test in enumerate(tests):
            if len(own := np.flatnonzero(weakest == number)):
                test = replace(test.at(own), n_draws=min(test.n_draws, 10_000))
                values = np.vstack([test.observed, *test.null()])
                z = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-12)
                own, z = own[~np.isnan(z[0])], z[:, ~np.isnan(z[0])]
                low, high = z[1:].min(axis=0) - TIE, z[1:].max(axis=0) + TIE
                observed[own], edges[own] = z[0], np.linspace(low, high, _N_BINS + 1).T
                bins = ((z[1:] - low) * (_N_BINS / (high - low))).astype(int) + _N_BINS * own
                counts += np.bincount(bins.ravel(), minlength=counts.size).reshape(counts.shape)
        return edges, counts, observed

    return make
