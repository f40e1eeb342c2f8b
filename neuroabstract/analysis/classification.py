"""The options and the binding of measures that classify observations."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import numpy as np

from neuroabstract.analysis import design_remarks
from neuroabstract.analysis.beside import Beside
from neuroabstract.analysis.measure import Measure
from neuroabstract.analysis.options import Options
from neuroabstract.analysis.sample import Sample
from neuroabstract.analysis.scoring import Scoring, check_crossed
from neuroabstract.core.arrays import Bools, Floats, Ints, number_rows
from neuroabstract.core.declared import option, revised
from neuroabstract.core.design import Design
from neuroabstract.core.errors import InputError, check_choice, listed, named
from neuroabstract.core.limits import MAX_OBSERVATIONS
from neuroabstract.decoding import stack
from neuroabstract.decoding.classifiers import FAST, Classifier
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.features import usable_features
from neuroabstract.geometry.partitions import partitions
from neuroabstract.inference.decoding_scorer import DecodingScorer, Trials, shuffled_keys
from neuroabstract.inference.engine import Scorer, Scores
from neuroabstract.inference.group_mean import GroupMean
from neuroabstract.inference.signal_scorer import signal_columns
from neuroabstract.io.files import check_space

logger = logging.getLogger(__name__)

SUBJECT_FOLDS = _ITEM_FOLDS = 10
_CLASSIFIERS = (*FAST, "svm", "logistic")


def _penalty_in_words(settings: Mapping[str, Any]) -> str:
    is_ridge = settings.get("classifier") == "ridge"
    return f"The ridge penalty was {settings['alpha']:g}." if is_ridge else ""


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassifierOptions(Options):
    """See `decode`."""

    classifier: Any = option(
        FAST[0],
        "The first three are fast. The others, and in Python any scikit-learn classifier, are "
        "fitted anew for each fold and shuffle.",
        choices=_CLASSIFIERS,
    )
    alpha: float = option(Classifier.alpha, "The penalty of ridge.", methods=_penalty_in_words)
    average: bool = option(
        False,
        "Classify the mean of each cell in each partition, and not single observations.",
        methods="Repeats of a condition that were held out together were averaged first.",
    )
    normalize: str | None = revised(
        Options,
        "normalize",
        help="Z-score, or also whiten, by each fold's training data.",
        methods={
            "feature": "In each fold, every feature was z-scored by its mean and SD in the "
            "training data.",
            "shrinkage": "In each fold, patterns were centred and whitened by the mean and a "
            "shrunk estimate of the covariance of the training data (Chen et al. 2010).",
        },
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.alpha < math.inf:
            raise InputError(f"{named('alpha')} is {self.alpha}; give a positive number.")
        if not hasattr(self.classifier, "get_params"):
            check_choice("classifier", self.classifier, _CLASSIFIERS)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"classifier": " ".join(str(self.classifier).split())}


class Classification(Scoring):
    """Accuracy in held-out partitions, and for a measure of abstraction in held-out contexts."""

    splits: Ints | None = None

    def __init__(
        self,
        measure: Measure,
        sample: Sample,
        options: ClassifierOptions,
        designs: Sequence[Design] = (),
    ) -> None:
        self._across = options.level == "across-subjects"
        if options.null == "within" and not (self._across or "within" in measure.nulls):
            raise InputError(
                "The null `within` relabels all runs alike, which leaves a conjunctive code "
                "decodable. Use within-run."
            )
        super().__init__(measure, sample, options)
        self._classifier = Classifier(
            checked_rule(options.classifier), options.alpha, options.normalize
        )
        divide = partial(_dealt, seed=options.seed) if self._deals_items() else partitions
        designs = [
            replace(design, runs=None if self._across else divide(design))
            for design in designs or sample.designs
        ]
        each = [Cells.from_design(design, by_run=True) for design in designs]
        self._averaged = each if options.average else None
        self._keys = [
            units.keys
            if options.average
            else np.column_stack([design.codes, units.keys[units.of_row, -1]])
            for design, units in zip(designs, each, strict=True)
        ]
        self._group = None
        self._stack: Any = None
        if options.level == "group-mean":
            self._group = GroupMean([u.averaged() for u in each] if options.average else each)
        self._check()
        rows = [replace(designs[0], codes=keys[:, :-1], runs=keys[:, -1]) for keys in self._keys]
        watches = measure.about_abstraction and len(rows) > 1 and options.permutations > 0
        self._beside = Beside(rows, remove_mean=options.remove_mean, watches=watches)

    def scorer(self, subject: int) -> Scorer:
        keys = self._keys[subject]
        scorer = self._scorer(keys, keys[:, -1], np.full(len(keys), subject))
        return self._beside.around(scorer, subject)

    def take_in(self, subject: int, scores: Scores) -> None:
        self._beside.take_in(subject, scores)

    def columns(self, each: Sequence[Scores]) -> dict[str, Floats]:
        return super().columns(each) | signal_columns(each)

    def could_be_shared(self, p_shared: Floats) -> Bools:
        return self._beside.geometry.could_be_shared(p_shared)

    def shuffled_keys(self, factor: int, null: str) -> list[Ints]:
        tested = [self._group.units.keys] if self._group else self._keys
        return [shuffled_keys(keys[:, :-1], keys[:, -1], factor, null)[0] for keys in tested]

    def observations(self, subject: int, data: Floats) -> Floats:
        return self._averaged[subject].means(data) if self._averaged else data

    def pool(self, subject: int, data: Floats) -> None:
        if self._group:
            self._group.add(subject, data)
            return
        if not subject:
            self._stack = _empty_stack(list(map(len, self._keys)), data.shape[1])
        data = np.where(usable_features(data), data, np.nan)
        if isinstance(self._stack, stack.Stack):
            self._stack.append(data)
        else:
            start = sum(map(len, self._keys[:subject]))
            self._stack[start : start + len(data)] = data

    def pooled(self) -> tuple[DecodingScorer, Floats]:
        if self._group:
            keys = self._group.units.keys
            return self._scorer(keys, keys[:, -1], np.zeros(len(keys), int)), self._group.data
        n = len(self._keys)
        subject = np.repeat(np.arange(n), list(map(len, self._keys)))
        fold = subject * min(n, SUBJECT_FOLDS) // n
        return self._scorer(np.vstack(self._keys), fold, subject), self._stack

    def record_keys(self) -> dict[str, Any]:
        partitions = [] if self._across else [keys[:, -1] for keys in self._keys]
        return super().record_keys() | runs_in_sets(self.sample.designs, partitions)

    def cautions(self) -> list[str]:
        lines = []
        if self.splits is None and not all(map(_is_balanced, self.sample.units)):
            lines.append(
                "The levels do not all come with the same mix of contexts, so the other factors' "
                "codes can move accuracy away from chance. Only the permutation test allows for it."
            )
        if self._across:
            return lines
        lines += design_remarks.repeats_without_runs(self.sample)
        pairs = zip(self.sample.subjects, self._keys, strict=True)
        single = [subject.name for subject, keys in pairs if not keys[:, -1].any()]
        if single and self.sample.design.runs is not None:
            generalises = self.measure.about_abstraction
            outcome = "training and testing share its noise" if generalises else "no score"
            lines.append(f"Subject {listed(single, 3)} has a single run, so {outcome}.")
        return lines

    def _scorer(self, keys: Ints, partition: Ints, subject: Ints) -> DecodingScorer:
        trials, generalises = (
            Trials(keys[:, :-1], partition, subject),
            self.measure.about_abstraction,
        )
        return DecodingScorer(trials, self._classifier, self.cleaning, generalises, self.splits)

    def _deals_items(self) -> bool:
        """Whether a model's items, each a cell of its own, are to be dealt into partitions."""
        sample = self.sample
        if sample.repeats != "items" or self._across or self.measure.about_abstraction:
            return False
        if any(units.weights.max() > 1 for units in sample.units):
            return False
        if not self.measure.per_factor:
            raise InputError(
                "Shattering tests each cell on items that it did not train on, and each cell has "
                "one. Name fewer factors, so that the other columns give each cell several items."
            )
        if self.options.null == "within-run":
            raise InputError(
                "Each cell has one item, so the null within-run has next to nothing to move. "
                f"Use {named('null', 'free')}."
            )
        self.null = "free"
        return True

    def _check(self) -> None:
        if self.options.shuffle == "shared" and self.null != "within":
            raise InputError(
                f"The null {self.null} has no shared shuffles. Leave out {named('shuffle')}."
            )
        if self._across and len(self.sample.subjects) < 2:
            raise InputError("The level across-subjects needs at least two subjects.")
        if (most := max(map(len, self._keys))) > MAX_OBSERVATIONS:
            raise InputError(
                f"A subject has {most:,} observations and the limit for classifying is "
                f"{MAX_OBSERVATIONS:,}. Use {named('average', True)}."
            )
        if self.measure.about_abstraction:
            check_crossed(self.sample, self.measure.name.upper())
        elif not (self._across or any(keys[:, -1].any() for keys in self._keys)):
            raise InputError(
                "Decoding holds out runs, and no subject has two. Add a `run` column that marks "
                f"repeats, or use {named('level', 'across-subjects')}."
            )


def _empty_stack(n_rows: Sequence[int], n_features: int) -> Floats | stack.Stack:
    dtype = np.dtype(np.float32 if n_features > 10_000 else np.float64)  # Whole brains are large.
    if (size := sum(n_rows) * n_features * dtype.itemsize) <= stack.IN_MEMORY:
        return np.empty((sum(n_rows), n_features), dtype)
    check_space(Path(gettempdir()), size, "Set TMPDIR to a larger disk")
    return stack.Stack(n_rows, n_features, dtype)


def _dealt(design: Design, seed: int) -> Ints:
    """Partitions for items that are each a cell. The order of the rows does not matter."""
    n = len(design)
    order = np.random.default_rng(seed).permutation(n)
    return order[number_rows(design.codes)[1]] % min(_ITEM_FOLDS, max(2, n // 4))


def checked_rule(classifier: Any) -> Any:
    if classifier in FAST:
        return classifier
    logger.info("This classifier is fitted anew for every shuffle. Ridge is far quicker.")
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    if classifier == "svm":
        # Centring leaves the SVM's solution as it is. With a large offset, libsvm's
        # single-precision kernel loses the digits that it needs to converge.
        return make_pipeline(StandardScaler(with_std=False), SVC(kernel="linear"))
    if classifier == "logistic":
        return OneVsRestClassifier(LogisticRegression(solver="liblinear", random_state=0))
    return classifier


def _is_balanced(units: Cells) -> bool:
    """Whether each factor is independent of the others in the counts of the cells."""
    total = units.weights.sum()
    shares = [np.bincount(levels, units.weights)[levels] / total for levels in units.levels.T]
    return np.allclose(np.prod(shares, axis=0) * total, units.weights)


def runs_in_sets(designs: Sequence[Design], partitions: Sequence[Ints]) -> dict[str, bool]:
    """What a record gains if a fold held out several runs at once."""
    in_sets = any(
        design.runs is not None and len(np.unique(design.runs)) > len(np.unique(partition))
        for design, partition in zip(designs, partitions, strict=False)
    )
    return {"runs_in_sets": True} if in_sets else {}
