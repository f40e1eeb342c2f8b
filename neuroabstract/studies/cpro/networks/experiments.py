"""The six experiments of Ito et al. 2022: how each trains a network, and what it makes of all."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
import pandas as pd
from scipy import stats

from neuroabstract.studies.cpro.task import CONTEXTS, N_PRACTICED, overlap

if TYPE_CHECKING:
    from neuroabstract.studies.cpro.networks.learner import Learner

Row = dict[str, Any]
Test = tuple[object, ...]

_CHANCE = 25.0
_TESTS = ["measure", "among", "first", "second", "test", "estimate", "t", "df", "p"]


@dataclass
class Experiment(ABC):
    """Its fields are the options that it alone takes, and `methods` is its part of that paragraph.

    `regimes`, `seeds` and `hidden_layers` are the paper's, and so the defaults. The summary has
    the `measures` by regime and by `keys`.
    """

    title: ClassVar[str]
    methods: ClassVar[str]
    regimes: ClassVar[tuple[str, ...]]
    measures: ClassVar[tuple[str, ...]]
    keys: ClassVar[tuple[str, ...]] = ()
    seeds: ClassVar[int] = 40
    hidden_layers: ClassVar[int] = 2

    @abstractmethod
    def rows(self, learner: "Learner") -> Iterator[Row]:
        """Train a new network, and score it."""

    def tests(self, rows: pd.DataFrame) -> Iterator[Test]:
        """Rows of `_TESTS`. An `estimate` is first less second, or a correlation."""
        return _between_regimes(rows, self.measures)

    def tables(self, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """By the endings of their names: the rows, their means, and the tests.

        A test that has too few seeds, or no spread, gets NaN.
        """
        long = rows.melt(["regime", *self.keys], list(self.measures), var_name="measure")
        groups = long.groupby(["regime", *self.keys, "measure"], sort=False)["value"]
        summary = groups.agg(mean="mean", sd="std", n="count").reset_index()
        tests = pd.DataFrame(self.tests(rows), columns=_TESTS).replace([np.inf, -np.inf], np.nan)
        return {"": rows, "_summary": summary, "_tests": tests}

    def findings(self, table: pd.DataFrame) -> dict[str, Any]:
        """Single numbers for the record, from the main table."""
        return {}


class ZeroShot(Experiment):
    title = "Zero-shot generalisation after pretraining"
    methods = "Accuracy was then measured in 60 novel contexts with no further training."
    regimes = "vanilla", "primitives", "simple", "combined"
    measures = "accuracy", "accuracy_motor_only", "ps", "ps_no_noise", "samples"

    def rows(self, learner: "Learner") -> Iterator[Row]:
        row = learner.pretrain().scores() | {"ps": learner.mean_ps()}
        row["accuracy_motor_only"] = learner.held_out_accuracy(readout="motor-only")
        yield row | {"ps_no_noise": learner.mean_ps(noise=False)}

    def tests(self, rows: pd.DataFrame) -> Iterator[Test]:
        for regime, accuracy in rows.groupby("regime", sort=False)["accuracy"]:
            yield "accuracy", None, regime, "chance", "one-sample t", *_t_test(accuracy - _CHANCE)
        yield from _between_regimes(rows, ["accuracy", "ps"])


class Practice(Experiment):
    title = "Generalisation from four practised contexts"
    methods = (
        "Networks then learned four contexts that used each rule once, and were tested on the "
        "other 60. Novel accuracy was the mean of those that share one and two rules with them."
    )
    regimes = "vanilla", "primitives", "simple"
    measures = "practiced", "novel", "overlap2", "overlap1", "gap"

    def rows(self, learner: "Learner") -> Iterator[Row]:
        epochs = learner.pretrain().master(N_PRACTICED)
        practiced = [CONTEXTS[context] for context in learner.order[:N_PRACTICED]]
        accuracy, shared = learner.accuracy(), np.array([overlap(c, practiced) for c in CONTEXTS])
        three, two, one = (accuracy[shared == n].mean() for n in (3, 2, 1))
        novel = (two + one) / 2
        row = {"practiced": three, "novel": novel, "overlap2": two, "overlap1": one}
        yield row | {"gap": three - novel, "epochs": epochs} | learner.finish()

    def tests(self, rows: pd.DataFrame) -> Iterator[Test]:
        for regime, networks in rows.groupby("regime", sort=False):
            for a, b in (("practiced", "novel"), ("overlap2", "overlap1")):
                yield "accuracy", regime, a, b, "paired t", *_t_test(networks[a] - networks[b])
        yield from _between_regimes(rows, ["novel", "gap"])


class Efficiency(Experiment):
    title = "Samples needed to generalise"
    methods = (
        "Networks without pretraining learned 60 contexts and were tested on the other 4, and "
        "pretrained ones learned none and were tested on 60. We counted the samples that each took."
    )
    regimes = "vanilla", "combined"
    measures = "accuracy", "samples"

    def rows(self, learner: "Learner") -> Iterator[Row]:
        learner.pretrain()
        if size := 60 if learner.regime == "vanilla" else 0:
            learner.master(size)
        yield {"size": size} | learner.scores(size)

    def findings(self, table: pd.DataFrame) -> dict[str, Any]:
        samples = table.groupby("regime", sort=False)["samples"].mean()
        ratios = samples.get("vanilla", np.nan) / samples.drop("vanilla", errors="ignore")
        return {"sample_ratio": ratios.dropna().to_dict()}


@dataclass
class Incremental(Experiment):
    title = "Generalisation by the number of contexts learned"
    methods = (
        "Networks then learned sets of {sizes} contexts, both to a criterion and for {epochs} "
        "epochs, and were tested on the rest."
    )
    regimes = "vanilla", "primitives", "simple"
    measures, keys = ("accuracy", "samples", "inefficiency"), ("rule", "size")
    seeds = 10

    sizes: Sequence[int] = (4, 5, 6, 7, 8, 10, 12, 20, 40, 60)
    epochs: int = 200

    def rows(self, learner: "Learner") -> Iterator[Row]:
        """One run per size serves both stop rules: it is scored where each would have ended it."""
        learner.pretrain()
        for rule in ("criterion", "fixed"):
            yield {"rule": rule, "size": 0, "epochs": 0} | learner.scores(ending="_size-0")
        for size in self.sizes:
            copy, waiting = learner.continued("size", size), {"criterion", "fixed"}
            for epoch, mastered in copy.practise(size):
                stops = mastered or epoch == learner.settings.max_epochs
                for rule, ends in (("criterion", stops), ("fixed", epoch == self.epochs)):
                    if ends and rule in waiting:
                        waiting.remove(rule)
                        row = {"rule": rule, "size": size, "epochs": epoch}
                        met = copy.converged and (mastered or rule == "fixed")
                        yield row | copy.scores(size, f"_size-{size}_{rule}") | {"converged": met}
                if not waiting:
                    break

    def tests(self, rows: pd.DataFrame) -> Iterator[Test]:
        for (rule, size), runs in rows.groupby(["rule", "size"]):
            yield from _between_regimes(runs, ["accuracy", "inefficiency"], f"{rule}, size {size}")

    def tables(self, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Inefficiency is samples over accuracy, each scaled by its extremes under a stop rule."""
        rows = rows.sort_values("rule", kind="stable", ignore_index=True)
        gain = rows["accuracy"] - rows.groupby("rule")["accuracy"].transform("min")
        cost, gain = (x / x.groupby(rows["rule"]).transform("max") for x in (rows["samples"], gain))
        return super().tables(rows.assign(inefficiency=cost / (gain + 0.05)))

    def findings(self, table: pd.DataFrame) -> dict[str, Any]:
        """For each stop rule, the first size at which vanilla is less efficient than simple."""
        found = {}
        for rule, runs in table.groupby("rule"):
            means = runs.pivot_table("inefficiency", "size", "regime")
            means = means.reindex(columns=["vanilla", "simple"])
            worse = means.index[means["vanilla"] > means["simple"]]
            found[str(rule)] = {"crossover": int(worse[0]) if len(worse) else None}
        return found


@dataclass
class Dynamics(Experiment):
    title = "PS and zero-shot accuracy through pretraining"
    methods = (
        "Each stage of pretraining ran for a fixed number of rounds ({rounds}), in a new "
        "network each time, and PS was correlated with zero-shot accuracy in 60 novel contexts."
    )
    regimes = ("combined",)
    measures, keys = ("accuracy", "ps"), ("rounds",)

    rounds: Sequence[int] = tuple(range(10, 301, 10))

    def rows(self, learner: "Learner") -> Iterator[Row]:
        for rounds in self.rounds:
            new = learner.another(rounds).pretrain(rounds)
            yield {"rounds": rounds, "ps": new.mean_ps()} | new.scores(ending=f"_rounds-{rounds}")

    def tests(self, rows: pd.DataFrame) -> Iterator[Test]:
        for regime, networks in rows.dropna(subset="ps").groupby("regime", sort=False):
            means = networks.groupby("rounds")[["ps", "accuracy"]].mean()
            for among, points, test, correlate in (
                ("means of budgets", means, "Pearson r", stats.pearsonr),
                ("means of budgets", means, "Spearman r", stats.spearmanr),
                ("single networks", networks, "Pearson r", stats.pearsonr),
            ):
                df = max(0, len(points) - 2)
                r, p = correlate(points["ps"], points["accuracy"]) if df else (np.nan, np.nan)
                yield "correlation", f"{regime}, {among}", "ps", "accuracy", test, r, np.nan, df, p


class Layers(Experiment):
    title = "PS by hidden layer"
    methods = "PS was then compared between layers."
    regimes = "vanilla", "combined"
    measures, keys = ("ps",), ("factor", "layer")
    hidden_layers = 3

    def rows(self, learner: "Learner") -> Iterator[Row]:
        scores = learner.pretrain().scores()
        return (pair | scores for pair in cast(list[Row], learner.parallelism().to_dict("records")))

    def tests(self, rows: pd.DataFrame) -> Iterator[Test]:
        for (regime, factor), networks in rows.groupby(["regime", "factor"], sort=False):
            ps = networks.pivot(index="seed", columns="layer", values="ps").add_prefix("layer ")
            for a, b in combinations(ps.columns, 2):
                yield "ps", f"{regime}, {factor}", a, b, "paired t", *_t_test(ps[a] - ps[b])

    def tables(self, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        keys = ["regime", "seed", "layer", "factor"]
        tables = super().tables(rows.groupby(keys, sort=False)["ps"].mean().reset_index())
        tables["_pairs"] = rows[[*keys, "level_a", "level_b", "ps"]]
        scores = rows[["regime", "seed", "accuracy", "samples", "converged"]]
        return tables | {"_networks": scores.drop_duplicates(ignore_index=True)}


EXPERIMENTS: dict[str, type[Experiment]] = {
    "zero-shot": ZeroShot,
    "practice": Practice,
    "efficiency": Efficiency,
    "incremental": Incremental,
    "dynamics": Dynamics,
    "layers": Layers,
}


def _between_regimes(rows: pd.DataFrame, columns: Sequence[str], among: str = "") -> Iterator[Test]:
    pairs = combinations(rows.groupby("regime", sort=False), 2)
    for measure, ((earlier, first), (later, second)) in product(columns, pairs):
        test = _t_test(second[measure], first[measure])
        yield measure, among or None, later, earlier, "two-sample t", *test


def _t_test(*samples: "pd.Series[float]") -> tuple[float, float, float, float]:
    """The estimate, t, df and two-sided p of one sample against 0, or of two against each other."""
    one, *other = (sample.dropna() for sample in samples)
    found = stats.ttest_ind(one, *other) if other else stats.ttest_1samp(one, 0)
    p = found.pvalue if np.isfinite(found.statistic) else np.nan
    return one.mean() - sum(sample.mean() for sample in other), found.statistic, found.df, p
