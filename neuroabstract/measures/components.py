"""How much of a region's code each main effect, interaction and model RDM explains."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from neuroabstract.analysis.loop import run
from neuroabstract.analysis.measure import Analysis, Measure, Plan
from neuroabstract.analysis.on_geometry import on_geometry
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.replicates import SUMS, Replicated
from neuroabstract.analysis.sample import Sample
from neuroabstract.core.arrays import Floats, Ints, mean_of_scores, number_rows
from neuroabstract.core.axes import TERM, Axis
from neuroabstract.core.declared import option
from neuroabstract.core.errors import InputError, errors_in, named
from neuroabstract.core.limits import MAX_COMPONENT_VALUES
from neuroabstract.core.options.regions import in_a_record
from neuroabstract.core.record import RegionRecord
from neuroabstract.geometry.contrasts import View
from neuroabstract.geometry.grams import Grams, centred
from neuroabstract.geometry.terms import terms_of
from neuroabstract.inference.engine import Scores
from neuroabstract.io.models import model_distances, named_models
from neuroabstract.measures.strength import LEAST_Z, TOO_WEAK, lacking
from neuroabstract.results.region_result import RegionResult


@dataclass(frozen=True, eq=False, kw_only=True)
class ComponentOptions(Options):
    """See `components`."""

    models: Any = option(
        None,
        "Your own RDMs, each as one more term. A file holds a square matrix of squared distances, "
        "whose rows are named in columns for some of the factors. In Python also a dict of arrays "
        "or DataFrames.",
        form="repeated",
        metavar="NAME=FILE",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["models"] = named_models(self.models)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"models": {k: in_a_record(x) for k, x in self.models.items()}}


def _plan(measure: Measure, sample: Sample, options: ComponentOptions) -> Plan:
    design, cells = sample.design, number_rows(np.vstack([own.levels for own in sample.cells]))[0]
    if (
        size := (2 ** len(design.factors) + len(options.models)) * len(cells) ** 2
    ) > MAX_COMPONENT_VALUES:
        raise InputError(
            f"Terms × cells × cells is {size:,} and the limit is {MAX_COMPONENT_VALUES:,}. Use "
            "fewer factors or levels."
        )
    terms = {":".join(design.factors[f] for f in term): term for term in terms_of(cells.shape[1])}
    alike = [(level[:, None] == level) - 1 / len(np.unique(level)) for level in cells.T]
    kernels = {name: np.prod([alike[f] for f in term], axis=0) for name, term in terms.items()}
    for name, model in options.models.items():
        if name in kernels:
            raise InputError(f"'{name}' is a term already. Give the model another name.")
        with errors_in(f"Model {name}"):
            distances = model_distances(model, design.labels(cells), in_order=_is_sorted(sample))
            kernels[name] = -distances / 2
            if not _independent(centred(np.array([*kernels.values()])))[-1]:
                raise InputError(
                    "It is a sum of the factors' terms and any earlier models, and so can explain "
                    f"nothing of its own. Leave it out, or name fewer {named('factors')}."
                )
    every = np.array([*kernels.values()])

    @cache
    def forms(levels: bytes) -> Floats:
        own = np.frombuffer(levels, int).reshape(-1, cells.shape[1])
        places = number_rows(np.vstack([cells, own]))[1][len(cells) :]
        return _forms(centred(every[:, places[:, None], places]))

    summary = partial(_summary, forms)
    plan = on_geometry(partial(_scores, summary), lambda _: Axis.of(TERM, kernels), crossed=True)
    views = [[View(term[0])] if len(term) == 1 else [] for term in terms.values()]
    return replace(
        plan(measure, sample, options),
        views=views + [[View(None)]] * len(options.models),
        replicated=Replicated(summary, _shares, _tested, two_sided=False),
    )


def _is_sorted(sample: Sample) -> bool:
    """Whether the conditions first list the cells in the order of their levels."""
    each = zip(sample.cells, sample.rows, strict=True)
    firsts = (np.unique(own.of_row[np.argsort(rows)], return_index=True)[1] for own, rows in each)
    return all((np.diff(first) > 0).all() for first in firsts)


def _independent(kernels: Floats) -> Ints:
    """Which of some (n_terms, n, n) are no sum of earlier ones."""
    flat, kept = kernels.reshape(len(kernels), -1), np.zeros(len(kernels), int)
    for term, own in enumerate(flat):
        rest = own - np.linalg.lstsq(flat[kept > 0].T, own)[0] @ flat[kept > 0]
        kept[term] = np.linalg.norm(rest) > 1e-6 * np.linalg.norm(own) > 1e-15 * np.abs(own).max()
    return kept


def _forms(kernels: Floats) -> Floats:
    """The weights of the products in each term's variance over the cells, by least squares."""
    kept, forms = _independent(kernels) > 0, np.full(kernels.shape, np.nan)
    fit = np.linalg.pinv(kernels[kept].reshape(kept.sum(), -1)).T.reshape(kernels[kept].shape)
    forms[kept] = fit * kernels[kept].trace(0, 1, 2)[:, None, None] / kernels.shape[1]
    return forms


def _summary(forms: Callable[[bytes], Floats], grams: Grams) -> Floats:
    """(n_terms + 1, n_regions): the variances per feature, and the noise in their sum or NaN."""
    cells, gram = (
        (grams.repeated.cells, grams.crossed) if grams.repeated else (grams.cells, grams.plain)
    )
    own, n = forms(cells.levels.tobytes()), np.where(grams.n_features, grams.n_features, np.nan)
    whole = np.nansum(own, axis=0)
    noise = np.tensordot(grams.noise, whole @ whole) if grams.repeated else np.nan * n
    return np.vstack([np.tensordot(own, gram, ((1, 2), (1, 2))), noise / n]) / n


def _scores(summary: Callable[[Grams], Floats], grams: Grams) -> Scores:
    sums = summary(grams)
    sums[:, ~grams.plain.any(axis=(1, 2))] = np.nan
    return Scores(_shares(sums[None])["share"], {"variance": sums[:-1]}, {SUMS: sums})


def _shares(each: Floats) -> dict[str, Floats]:
    """Ratios of means over subjects, since one subject's own ratio is unstable."""
    variances = mean_of_scores(each[:, :-1])
    total = np.nansum(variances, axis=0)
    return {"share": variances / np.where(total == 0, np.nan, total)}


def _tested(each: Floats) -> list[Floats]:
    """A plain variance holds noise, and so shows nothing."""
    size = np.fmax.reduce(np.abs(each[:, :-1]), axis=(0, 1), initial=1e-300)
    return list((each[:, :-1] / size + 0 * each[:, -1:]).round(12).swapaxes(0, 1)[:, :, None])


def _pooled(each: Sequence[Scores]) -> dict[str, Floats]:
    sums = np.array([scores.details[SUMS] for scores in each])
    mean, n = mean_of_scores(sums), np.isfinite(sums[:, -1]).sum(axis=0).clip(1)
    is_clear = np.nansum(mean[:-1], axis=0) > LEAST_Z * np.sqrt(np.nan_to_num(abs(mean[-1])) / n)
    return {"share": np.where(is_clear, _shares(sums)["share"], np.nan)}


def _conclude(analysis: Analysis) -> None:
    absent, unscored = np.isnan(analysis.columns["share"]), np.isnan(analysis.values)
    for which, reason in (
        (unscored, "the patterns do not vary, or the cells do not tell the term from earlier ones"),
        (absent & ~unscored, TOO_WEAK),
    ):
        analysis.not_computed += lacking(
            "share", which, analysis.places.sites, analysis.plan.targets, reason
        )


def _methods(record: RegionRecord) -> str:
    models = record["settings"]["models"]
    return (
        "The inner products between the centred conditions were regressed on those that each main "
        f"effect and interaction{' and each model RDM' * bool(models)} implies. A term's share was "
        "its variance, averaged over subjects, as a part of the sum of all (compare Allefeld and "
        "Haynes 2014). Where conditions were repeated, the products were cross-validated."
    )


COMPONENTS = Measure(
    name="components",
    column="share",
    title="Components of the code",
    label="Share of the variance",
    meaning="A share is the part of the reliable differences between conditions that one main "
    "effect, interaction or model explains.",
    plan=_plan,
    pooled=_pooled,
    conclude=_conclude,
    options=ComponentOptions,
    chance=0,
    over_replicates=True,
    levels=("subject", "pseudo-population"),
    methods=_methods,
    references=(
        "Allefeld and Haynes 2014, Searchlight-based multi-voxel pattern analysis of fMRI by "
        "cross-validated MANOVA, NeuroImage 89, doi:10.1016/j.neuroimage.2013.11.043",
    ),
    extras={"variance": ("Variance per feature", "")},
    examples=("sub-*.npy --conditions conditions.tsv --factors finger,hand --models use=use.tsv",),
)


@COMPONENTS.public(ComponentOptions)
def components(options: ComponentOptions) -> RegionResult:
    """Divide the reliable variance between the cells among main effects, interactions and models.

    A parallel code lies in the main effects, and a conjunctive one also in the interactions.
    Repeats are cross-validated, so noise adds to no term, and a share can stray below 0.

    Returns
    -------
    RegionResult
        A row per region and `term`, such as `finger` or `finger:hand`, with its `share`, an
        interval, its `variance`, and the `p` of that being above 0.

    Examples
    --------
    >>> cells = {"colour": ["blue", "blue", "red", "red"], "shape": ["o", "x", "o", "x"]}
    >>> oblong = np.array([[0, 0], [0, 1], [2, 0], [2, 1]])
    >>> table = na.components(oblong, cells, factors=list(cells)).table
    >>> dict(zip(table["term"], abs(table["share"]).round(2)))
    {'colour': 0.8, 'shape': 0.2, 'colour:shape': 0.0}
    """
    return run(COMPONENTS, options)
