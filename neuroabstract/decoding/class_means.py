"""Cross-validated accuracy of the nearest mean and of correlation, as a compiled kernel.

It is for many regions or many observations. Three things keep a labelling cheap:

- Observations that always share a label are summed once, into *bundles*.
- A fold's class sums are those of everything, less the held-out partition and context.
- Only differences between classes decide, so k classes take k - 1 products with each pattern.

The plain reference is `Classifier.model`, and `tests/geometry/test_kernels.py` holds this to it.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numba.typed import List

from neuroabstract.core.arrays import Floats, Ints
from neuroabstract.core.lanes import WIDTH, compiled, helper, load, splat, store
from neuroabstract.decoding.classifiers import Classifier
from neuroabstract.decoding.folds import Labels, Parts
from neuroabstract.geometry.kernels import centre, end_to_end, multiply, region_values

_SUMS, _SUMS_IF_LARGE = 64, 128
"""Labellings × classes worked on at a time: more where the patterns do not stay in the cache."""

_LARGE = 1024

_CONSTANT = 1e-12
"""A feature whose SD is below this share of its mean differs by rounding alone."""

_NONE = 1e-7
"""A class with less weight than this is absent, but for rounding."""

_Regions: TypeAlias = Sequence[tuple[Floats, Floats, Floats, Floats, Ints]]
"""What does not depend on the labels: each region's `_arranged` patterns, their `_scaling`, the
packed test patterns of all parts, and where each part's begin."""


def by_class_means(
    data: Floats,
    members: Sequence[Ints],
    parts: Parts,
    subject: Ints,
    shares: Floats,
    classifier: Classifier,
    remove_mean: bool,
) -> Callable[[Labels], Floats]:
    """Prepare some regions, each with a usable feature, for any labelling.

    `shares` weigh the observations, in training and in accuracy. The result gives the mean recall
    of the classes, as (n_subjects, n_shuffles, n_regions).
    """
    subject, correlate = subject[parts.order] - subject.min(), classifier.rule == "correlation"
    shares, steps = shares[parts.order], (remove_mean, bool(classifier.normalize), correlate)
    regions = _prepare(data, *end_to_end(members, data.shape[1]), parts, shares, *steps)

    def accuracy(labels: Labels) -> Floats:
        labels = labels._replace(bundle=labels.bundle[parts.order])
        out = np.zeros((len(members), labels.levels.shape[1], subject.max() + 1))
        _classify(regions, parts, labels, subject, shares, correlate, out)
        return out.T / len(labels.splits)

    return accuracy


@compiled
def _prepare(
    data: Floats,
    columns: Ints,
    starts: Ints,
    parts: Parts,
    shares: Floats,
    remove_mean: bool,
    z_score: bool,
    correlate: bool,
) -> _Regions:
    regions, bounds = List(), parts.bounds
    first = np.zeros(len(bounds), np.intp)
    for k in range(len(bounds) - 1):
        first[k + 1] = first[k] - (bounds[k] - bounds[k + 1]) // WIDTH
    for r in range(len(starts) - 1):
        values = region_values(data, columns[starts[r] : starts[r + 1]], remove_mean)
        x = _arranged(values, parts.order, correlate and not z_score)
        shift, scale = _scaling(x, parts, z_score)
        probes, seen = np.zeros((first[-1], values.shape[1], WIDTH)), np.empty(values.shape[1])
        for k in range(len(bounds) - 1):  # The test patterns as each fold sees them, packed.
            for i in range(bounds[k + 1] - bounds[k]):
                source, lane = x[bounds[k] + i], probes[first[k] + i // WIDTH, :, i % WIDTH]
                for f in range(len(seen)):
                    seen[f] = (source[f] - shift[k, f]) * scale[k, f]
                if correlate:
                    centre(seen)
                for f in range(len(seen)):
                    lane[f] = seen[f]
        for row in range(len(x)):
            for f in range(x.shape[1]):
                x[row, f] *= shares[row]
        regions.append((x, shift, scale, probes, first))
    return regions


@compiled
def _classify(
    regions: _Regions,
    parts: Parts,
    labels: Labels,
    subject: Ints,
    shares: Floats,
    correlate: bool,
    out: Floats,
) -> None:
    n_splits, n_classes = len(labels.splits), labels.splits.max() + 1
    n_labellings, (n_contexts, n_partitions) = out.shape[1] * n_splits, parts.tested.shape
    step = max(1, (_SUMS_IF_LARGE if len(subject) > _LARGE else _SUMS) // n_classes)
    for r in range(len(out)):
        x, shift, scale, probes, first = regions[r]
        bundles = np.zeros((len(labels.levels), x.shape[1]))
        for row in range(len(x)):
            for f in range(x.shape[1]):
                bundles[labels.bundle[row], f] += x[row, f]

        # Class sums in each partition, and last in all: of none, all, and the contexts that train.
        shape = n_partitions + 1, min(step, n_labellings) * n_classes, x.shape[1]
        nothing, whole, rest = np.zeros(shape), np.empty(shape), np.empty(shape)
        weights, each, size = np.empty(shape[1:]), np.arange(len(bundles)), probes.shape[1]
        for start in range(0, n_labellings, step):
            m = min(step, n_labellings - start)
            classes, hits = _classes(labels, start, m), np.zeros((out.shape[2], m, n_classes, 2))
            _sum(nothing, 1.0, bundles, classes, each, labels.bounds, n_classes, whole)
            bias, used = np.empty((m, n_classes)), weights[: m * (n_classes - 1)]
            for context in range(n_contexts):
                bounds = parts.bounds[context * n_partitions : (context + 1) * n_partitions + 1]
                if parts.holds_out_contexts:
                    _sum(whole, -1.0, x, classes, labels.bundle, bounds, n_classes, rest)
                sums = rest if parts.holds_out_contexts else whole
                for p in range(n_partitions):
                    if parts.tested[context, p]:
                        k, test = context * n_partitions + p, slice(bounds[p], bounds[p + 1])
                        less = sums[p] if parts.holds_out_partitions else nothing[p]
                        _rule(sums[-1], less, shift[k], scale[k], size, correlate, used, bias)
                        panels = probes[first[k] : first[k + 1]]
                        bundle, who = labels.bundle[test], subject[test]
                        _test(used, bias, panels, classes, bundle, who, shares[test], hits)
            for j in range(m):
                _add_recall(hits, j, out[r, (start + j) // n_splits])


@helper
def _arranged(values: Floats, order: Ints, centre_rows: bool) -> Floats:
    """In the parts' order, padded to whole vectors, and without an offset that costs digits.

    The last column is 1, so that a sum of rows says how many they were.
    """
    n, n_features = values.shape
    x, mean = np.zeros((n, (n_features // WIDTH + 1) * WIDTH)), np.zeros(n_features)
    for row in range(0 if centre_rows else n):
        for f in range(n_features):
            mean[f] += values[row, f] * (1 / n)
    for row in range(n):
        source, x[row, -1] = values[order[row]], 1
        for f in range(n_features):
            x[row, f] = source[f] - mean[f]
        if centre_rows:
            centre(x[row, :n_features])
    return x


@helper
def _scaling(x: Floats, parts: Parts, z_score: bool) -> tuple[Floats, Floats]:
    """For each part, the mean and one over the SD of what its fold trains on; or 0 and 1."""
    n_parts, n_partitions, width = parts.tested.size, parts.tested.shape[1], x.shape[1]
    shift, scale = np.zeros((n_parts, width)), np.ones((n_parts, width))
    for k in range(n_parts):
        scale[k, -1] = 0
    if not z_score:
        return shift, scale
    means, squares = np.zeros((n_parts, width)), np.zeros((n_parts, width))
    for k in range(n_parts):
        part = x[parts.bounds[k] : parts.bounds[k + 1]]
        for row in range(len(part)):
            for f in range(width):
                means[k, f] += part[row, f] * (1 / len(part))
        for row in range(len(part)):
            for f in range(width):
                squares[k, f] += (part[row, f] - means[k, f]) ** 2
    for k in range(n_parts):
        count, mean, square = 0, shift[k], np.zeros(width)
        for other in range(n_parts):
            size = parts.bounds[other + 1] - parts.bounds[other]
            by_partition = parts.holds_out_partitions and other % n_partitions == k % n_partitions
            by_context = parts.holds_out_contexts and other // n_partitions == k // n_partitions
            if not size or by_partition or by_context:
                continue
            share, count = size / (count + size), count + size
            for f in range(width):  # Chan, Golub and LeVeque 1979.
                step = means[other, f] - mean[f]
                mean[f] += step * share
                square[f] += squares[other, f] + step * step * (share * (count - size))
        for f in range(width):
            spread = np.sqrt(square[f] / max(1, count - 1))
            scale[k, f] = 1 / spread if spread > _CONSTANT * abs(mean[f]) else 0
    return shift, scale


@helper
def _classes(labels: Labels, start: int, m: int) -> Ints:
    """(n_bundles, m), for the labellings from `start` on. The split changes fastest."""
    classes = np.empty((len(labels.levels), m), np.uint16)
    for j in range(m):
        shuffle, split = divmod(start + j, len(labels.splits))
        for b in range(len(classes)):
            classes[b, j] = labels.splits[split, np.uint16(labels.levels[b, shuffle])]
    return classes


@helper
def _sum(
    base: Floats,
    sign: float,
    x: Floats,
    classes: Ints,
    bundle: Ints,
    bounds: Ints,
    n_classes: int,
    out: Floats,
) -> None:
    """out = base + sign * the sums of each labelling's classes, by partition and last in all.

    Partition p holds `x[bounds[p] : bounds[p + 1]]`, and `x[i]` has the classes of `bundle[i]`.
    """
    n_sums, n, total = classes.shape[1] * n_classes, x.shape[1] // WIDTH, out[-1]
    for v in range(n_sums * n):
        store(total, v, splat(0.0))
    for p in range(len(bounds) - 1):
        members = np.empty((n_sums, bounds[p + 1] - bounds[p]), np.intp)
        found, before, after = np.zeros(n_sums, np.uintp), base[p], out[p]
        for i in range(bounds[p], bounds[p + 1]):
            for j in range(classes.shape[1]):
                q = np.uintp(j * n_classes + classes[bundle[i], j])
                members[q, found[q]] = i * n
                found[q] += np.uintp(1)
        for k in range(n_sums):
            for v0 in range(0, n, 3):  # Three sums at a time do not wait for each other.
                v1, v2 = min(v0 + 1, n - 1), min(v0 + 2, n - 1)
                sum0 = sum1 = sum2 = splat(0.0)
                for member in range(found[k]):
                    at = members[k, member]
                    sum0 = sum0 + load(x, at + v0)
                    sum1 = sum1 + load(x, at + v1)
                    sum2 = sum2 + load(x, at + v2)
                store(after, k * n + v0, load(before, k * n + v0) + sum0 * sign)
                store(after, k * n + v1, load(before, k * n + v1) + sum1 * sign)
                store(after, k * n + v2, load(before, k * n + v2) + sum2 * sign)
            for v in range(k * n, (k + 1) * n):
                store(total, v, load(total, v) + load(after, v))


@helper
def _rule(
    every: Floats,
    less: Floats,
    shift: Floats,
    scale: Floats,
    n_features: int,
    correlate: bool,
    weights: Floats,
    bias: Floats,
) -> None:
    """Fill in the weights and the bias. A class's evidence is weights @ pattern + bias.

    The training sums are `every - less`. The first class's weights are taken off the others', and
    are left out.
    """
    (m, n_classes), n = bias.shape, len(shift) // WIDTH
    means, gains = np.empty((n_classes, len(shift))), np.empty(n_classes)
    for j in range(m):
        for c in range(n_classes):
            q = j * n_classes + c
            count = every[q, -1] - less[q, -1]
            share, total, squares = 1 / max(count, _NONE), splat(0.0), splat(0.0)
            for v in range(n):
                mean = load(every, q * n + v) - load(less, q * n + v)
                mean = (mean * share - load(shift, v)) * load(scale, v)
                store(means, c * n + v, mean)
                total, squares = total + mean, squares + mean * mean
            gains[c], bias[j, c] = 2, -np.sum(squares)
            if correlate:
                squared = np.sum(squares) - np.sum(total) ** 2 / n_features
                gains[c], bias[j, c] = 1 / np.sqrt(squared) if squared > 0 else 0, 0
            if count < _NONE:
                gains[c], bias[j, c] = 0, -np.inf
        for v in range(n):
            store(means, v, load(means, v) * gains[0])
        for c in range(1, n_classes):
            q, gain = j * (n_classes - 1) + c - 1, gains[c]
            for v in range(n):
                store(weights, q * n + v, load(means, c * n + v) * gain - load(means, v))


@helper
def _test(
    weights: Floats,
    bias: Floats,
    probes: Floats,
    classes: Ints,
    bundle: Ints,
    subject: Ints,
    shares: Floats,
    hits: Floats,
) -> None:
    """Add to `hits`, (n_subjects, m, n_classes, 2), how many were right and how many were tested.

    Tied classes share the hit.
    """
    m, n_classes = bias.shape
    products, evidence = np.empty((len(weights), WIDTH)), np.empty((n_classes, WIDTH))
    for panel in range(len(probes)):
        multiply(weights, probes[panel], products, 0)
        for j in range(m):
            best = splat(bias[j, 0])
            store(evidence, 0, best)
            for c in range(1, n_classes):
                of_class = load(products, j * (n_classes - 1) + c - 1) + bias[j, c]
                store(evidence, c, of_class)
                best = np.maximum(best, of_class)
            n_wins = splat(0.0)
            for c in range(n_classes):
                n_wins = n_wins + (load(evidence, c) == best)
            share = 1 / n_wins
            for c in range(n_classes):
                store(evidence, c, (load(evidence, c) == best) * share)
            for lane in range(min(WIDTH, len(bundle) - panel * WIDTH)):
                row = np.uintp(panel * WIDTH + lane)
                who, c = np.uintp(subject[row]), classes[np.uintp(bundle[row]), j]
                hits[who, j, c, 0] += evidence[c, lane] * shares[row]
                hits[who, j, c, 1] += shares[row]


@helper
def _add_recall(hits: Floats, j: int, out: Floats) -> None:
    """Add each subject's mean recall of the classes that were tested."""
    for who in range(len(hits)):
        total, n_tested = 0.0, 0
        for c in range(hits.shape[2]):
            total += hits[who, j, c, 0] / max(hits[who, j, c, 1], _NONE)
            n_tested += hits[who, j, c, 1] > 0
        out[who] += total / max(n_tested, 1)
