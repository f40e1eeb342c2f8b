"""Slow definitions, written from the formulas and sharing no code with the package."""

from itertools import combinations, permutations, product

import numpy as np
import pandas as pd


def factorial(*n_levels, runs=None):
    """A full design with factors a, b, c..., and optionally a `run` column."""
    names = list("abcde"[: len(n_levels)])
    cells = pd.DataFrame(product(*map(range, n_levels)), columns=names)
    if runs is None:
        return cells
    return pd.concat([cells.assign(run=run) for run in range(runs)], ignore_index=True)


def additive(conditions, factors, n_features, rng):
    """A perfectly parallel code for each of the factors."""
    return sum(
        rng.normal(size=(conditions[f].max() + 1, n_features))[conditions[f]] for f in factors
    )


def conjunctive(conditions, factors, n_features, rng):
    """An unrelated pattern for every cell."""
    cell = conditions.groupby(list(factors)).ngroup()
    return rng.normal(size=(cell.max() + 1, n_features))[cell]


def coding_vectors(data, conditions, factor, factors):
    """For each pair of levels, the difference of cell means in each context that has both."""
    rows = {}
    contexts = conditions[[f for f in factors if f != factor]].itertuples(index=False)
    for row, key in enumerate(zip(conditions[factor], contexts, strict=True)):
        rows.setdefault(key, []).append(row)
    means = {key: np.asarray(data, float)[which].mean(axis=0) for key, which in rows.items()}
    return {
        (a, b): {
            c: means[a, c] - means[b, c] for level, c in means if level == a and (b, c) in means
        }
        for a, b in combinations(sorted(set(conditions[factor])), 2)
    }


def pair_ps(data, conditions, factor, factors):
    scores = {}
    for pair, by_context in coding_vectors(data, conditions, factor, factors).items():
        vectors = list(by_context.values())
        if len(vectors) >= 2 and all(v.any() for v in vectors):
            cosines = [u @ v / np.sqrt((u @ u) * (v @ v)) for u, v in combinations(vectors, 2)]
            scores[pair] = np.mean(cosines)
    return scores


def ps(data, conditions, factor, factors):
    scores = list(pair_ps(data, conditions, factor, factors).values())
    return np.mean(scores) if scores else np.nan


def crossed_gram(data, cells, labels, metric=None):
    """Mean products of the cells' rows that differ in every label. `metric(m)` weighs group m."""
    labels, found = np.reshape(labels, (len(data), -1)), {}
    data = data - data.mean(axis=0)
    weights = {m: metric(m) if metric else np.eye(data.shape[1]) for m in set(labels[:, 0])}
    for i, j in permutations(range(len(data)), 2):
        if (labels[i] != labels[j]).all():
            for key in (cells[i], cells[j]), (cells[j], cells[i]):
                found.setdefault(key, []).append(data[i] @ weights[labels[i, 0]] @ data[j])
    return {key: np.mean(each) for key, each in found.items()}


def crossed_products(data, conditions, factor, factors, labels, metric=None):
    """For each two contexts, per feature, over level pairs."""
    cell = conditions.groupby(list(factors)).ngroup().to_numpy()
    gram, n = crossed_gram(data, cell, labels, metric), cell.max() + 1
    gram = np.array([[gram[c, d] for d in range(n)] for c in range(n)])
    pairs, products = coding_vectors(np.eye(n)[cell], conditions, factor, factors), {}
    for contexts in pairs.values():
        for i, j in product(contexts, repeat=2):
            products.setdefault((i, j), []).append(contexts[i] @ gram @ contexts[j])
    return {key: len(pairs) * np.mean(each) / data.shape[1] for key, each in products.items()}


def cross_validated(*given):
    """`parallel_signal` and `signal`."""
    products = crossed_products(*given)
    return np.array(
        [np.mean([x for (i, j), x in products.items() if (i == j) == same]) for same in (0, 1)]
    )


def cosine_and_gain(subjects):
    """`ps_cv` and `gain_ratio`, from each subject's `crossed_products`."""
    products = {key: np.mean([own[key] for own in subjects]) for key in subjects[0]}
    lengths = {i: np.sqrt(x) for (i, j), x in products.items() if i == j}
    pairs = list(permutations(lengths, 2))
    cosine = sum(products[pair] for pair in pairs) / sum(lengths[i] * lengths[j] for i, j in pairs)
    return cosine, min(lengths.values()) / max(lengths.values())


def corrected(values, step_down):
    """Family-wise p from (labellings, regions) scores, of which row 0 is the observed one."""
    if not step_down:
        return np.array([np.mean(values.max(axis=1) >= v - 1e-9) for v in values[0]])
    z = (values - values.mean(axis=0)) / values.std(axis=0)
    p, floor = np.empty(values.shape[1]), 0
    remaining = list(np.argsort(-z[0]))
    while remaining:
        floor = max(floor, np.mean(z[:, remaining].max(axis=1) >= z[0, remaining[0]] - 1e-9))
        p[remaining.pop(0)] = floor
    return p


def within_sampling_error(n_rejected, n_tests, rate=0.05):
    """Whether a count is no more than 2.58 standard errors (one-sided p = .005) above a rate."""
    return n_rejected / n_tests <= rate + 2.58 * np.sqrt(rate * (1 - rate) / n_tests)


def cell_weights(conditions, factors, rows):
    """Among some rows, each cell weighs the same, and so does each of its runs of the same size."""
    size = conditions.groupby([*factors, "run"])["run"].transform("size").to_numpy()
    per_run = conditions.groupby([*factors, "run"]).size().groupby("run").mean()
    weights = (per_run[conditions["run"]].to_numpy() / size)[rows]
    cell = conditions.groupby(factors).ngroup().to_numpy()[rows]
    weights /= np.bincount(cell, weights)[cell]
    return weights / weights.mean()


def centred(data, runs, weights=None):
    """Each run's mean is taken off, and the mean of all is put back."""
    runs, weights = np.asarray(runs), np.ones(len(data)) if weights is None else weights
    means = {run: np.average(data[runs == run], 0, weights[runs == run]) for run in set(runs)}
    return data - np.array([means[run] for run in runs]) + data.mean(axis=0)
