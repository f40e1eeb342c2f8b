"""Cross-validated accuracy where counts are unequal, so that each fold has weights of its own."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.regions import group_columns
from neuroabstract.decoding.balance import Weights
from neuroabstract.decoding.classifiers import Classifier, Labellings, correctness
from neuroabstract.decoding.folds import Fold, Labels

_CHUNK = 1 << 21
"""Observations × classes × labellings × regions worked on at a time."""


def by_weights(
    regions: Sequence[Floats],
    folds: Sequence[Fold],
    weights: Weights,
    tested: sparse.csr_array,
    homes: Ints | None,
    classifier: Classifier,
) -> Callable[[Labels], Floats]:
    """Prepare some regions' (n_observations, n_features) for any labelling.

    The result gives the mean recall of the classes, as (n_subjects, n_shuffles, n_regions).

    With `homes`, the partitions of data that are `without_baselines`. The plain mean that was taken
    off a partition leans toward its frequent cells, so its test patterns are moved to where the
    mean of its cell means would have put them. That changes how their spread depends on their
    label, which only a linear classifier is blind to.
    """

    def right(classes: Ints, n_classes: int, bundle: Ints, strata: Ints) -> Floats:
        """(n_regions, n_observations, n_labellings), from the bundles' classes and strata."""
        size, first = np.bincount(bundle), np.unique(bundle, return_index=True)[1]
        summing = sparse.csr_array((np.ones(len(bundle)), (bundle, np.arange(len(bundle)))))
        sums = [summing @ values for values in regions]
        if homes is not None:
            centres = [_centres(own, size, homes[first], weights.centre[strata]) for own in sums]
        if by_means := classifier.has_kernel and not classifier.normalize:
            means = [own / size[:, None] for own in sums]
        found = np.zeros((len(regions), len(bundle), classes.shape[1]))
        for (train, test, _), of_stratum in zip(folds, weights.train, strict=True):
            rows = np.unique(bundle[train]) if by_means else bundle[train]
            shares = of_stratum[strata[rows]] * (size[rows, None] if by_means else 1)
            labels, truth = Labellings(classes[rows], n_classes), classes[bundle[test]]
            if homes is not None:
                mix = np.bincount(homes[train], of_stratum[weights.strata[train]], homes.max() + 1)
                places, place = np.unique(homes[test], return_inverse=True)
            for r, values in enumerate(regions):
                shift = None
                if homes is not None and mix.any():
                    origin = np.einsum("h,hqf->qf", mix / mix.sum(), centres[r])
                    shift = origin - centres[r][places], place
                seen = means[r][rows] if by_means else values[train]
                evidence = _evidence(classifier, seen, labels, shares, values[test], shift)
                found[r, test] = correctness(evidence, truth, 1e-12)
        return found

    def accuracy(labels: Labels) -> Floats:
        bundle, _, levels, splits, strata = labels
        n_classes, n_shuffles = int(splits.max()) + 1, levels.shape[1]
        step = max(1, _CHUNK // (len(bundle) * n_classes * len(splits) * len(regions)))
        found = np.empty((tested.shape[0], n_shuffles, len(regions)))
        for part in (slice(start, start + step) for start in range(0, n_shuffles, step)):
            classes = splits.T.take(levels[:, part], axis=0).reshape(len(levels), -1)
            own = strata if strata.shape[1] == 1 else strata[:, part].repeat(len(splits), axis=1)
            labellings = Labellings(classes[bundle], n_classes)
            credit = labellings.recall_weights(tested, weights.test[own[bundle]])
            whole = np.maximum(tested @ credit, 1e-300)
            for r, correct in enumerate(right(classes, n_classes, bundle, own)):
                recall = tested @ (correct * credit) / whole
                found[:, part, r] = recall.reshape(len(found), -1, len(splits)).mean(axis=2)
        return found

    return accuracy


def _centres(sums: Floats, size: Ints, home: Ints, shares: Floats) -> Floats:
    """(n_homes, n_labellings or 1, n_features): the weighted mean of each home's observations."""
    each = group_columns(home, int(home.max()) + 1)
    return np.array([(shares[b] / (size[b] @ shares[b])).T @ sums[b] for b in each])


def _evidence(
    classifier: Classifier,
    train: Floats,
    labels: Labellings,
    shares: Floats,
    test: Floats,
    shift: tuple[Floats, Ints] | None,
) -> Floats:
    """(n_classes, n_test, n_labellings). A `shift` has those of some homes, and each one's home."""
    n_classes, n = labels.n_classes, labels.classes.shape[1]
    if isinstance(classifier.rule, str):
        rule, offsets = classifier.linear_rule(train)(labels.one_hot, shares)
        evidence = (test @ rule.T + offsets).reshape(len(test), n_classes, n)
        if shift is not None:
            moved = np.einsum("cqf,hqf->hcq", rule.reshape(n_classes, n, -1), shift[0])
            evidence += moved[shift[1]]
        return evidence.swapaxes(0, 1)
    predicted = np.empty((len(test), n), int)
    for q in range(n):
        own = q % shares.shape[1]
        seen = test if shift is None else test + shift[0][shift[1], own]
        predicted[:, [q]] = classifier.predictions(
            train, labels.classes[:, [q]], seen, shares[:, [own]]
        )
    return (predicted == np.arange(n_classes)[:, None, None]).astype(float)
