"""The six experiments of Ito et al. 2022: how each trains a network, and what it makes of all."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from neuroabstract.core.errors import check_count
from neuroabstract.studies.cpro.networks import statistics
from neuroabstract.studies.cpro.networks.statistics import Tables, between_regimes, t_test
from neuroabstract.studies.cpro.task import CONTEXTS, N_PRACTICED, overlap

if TYPE_CHECKING:
    from neuroabstract.studies.cpro.networks.learner import Learner

Row = dict[str, Any]

_CHANCE = 25.0


@dataclass
class Experiment(ABC):
    """Its fields are the options that it alone takes, and `methods` is its part of that paragraph.

    `regimes`, `seeds` and `hidden_layers` are the paper's, and so the defaults.
    """

    title: ClassVar[str]
    methods: ClassVar[str]
    regimes: ClassVar[tuple[str, ...]]
    seeds: ClassVar[int] = 40
    hidden_layers: ClassVar[int] = 2

    @abstractmethod
    def rows(self, learner: "Learner") -> Iterator[Row]:
        """Train a new network, and score it."""

    @abstractmethod
    def tables(self, rows: pd.DataFrame) -> Tables:
        """Summarise and test the rows of all networks."""

    def findings(self, table: pd.DataFrame) -> dict[str, Any]:
        """Single numbers for the record, from the main table."""
        return {}


class ZeroShot(Experiment):
    title = "Zero-shot generalisation after pretraining"
    methods = "Accuracy was then measured in 60 novel contexts with no further training."
    regimes = "vanilla", "primitives", "simple", "combined"

    def rows(self, learner: "Learner") -> Iterator[Row]:
        learner.pretrain()
        yield learner.scores() | {
            "ps": learner.mean_ps(),
            "accuracy_motor_only": learner.held_out_accuracy(readout="motor-only"),
            "ps_no_noise": learner.mean_ps(noise=False),
        }

    def tables(self, rows: pd.DataFrame) -> Tables:
        tests = [
            t_test("accuracy", "", regime, "chance", "one-sample t", accuracy - _CHANCE)
            for regime, accuracy in rows.groupby("regime", sort=False)["accuracy"]
        ]
        tests += between_regimes(rows, ["accuracy", "ps"])
        measures = ["accuracy", "accuracy_motor_only", "ps", "ps_no_noise", "samples"]
        return statistics.tables(rows, [], measures, tests)


class Practice(Experiment):
    title = "Generalisation from four practised contexts"
    methods = (
        "Networks then learned four contexts that used each rule once, and were tested on the "
        "other 60. Novel accuracy was the mean of those that share one and two rules with them."
    )
    regimes = "vanilla", "primitives", "simple"

    def rows(self, learner: "Learner") -> Iterator[Row]:
        epochs = learner.pretrain().master(N_PRACTICED)
        practiced = [CONTEXTS[context] for context in learner.order[:N_PRACTICED]]
        accuracy, shared = learner.accuracy(), np.array([overlap(c, practiced) for c in CONTEXTS])
        three, two, one = (accuracy[shared == n].mean() for n in (3, 2, 1))
        novel = (two + one) / 2
        row = {"practiced": three, "novel": novel, "overlap2": two, "overlap1": one}
        yield row | {"gap": three - novel, "epochs": epochs} | learner.finish()

    def tables(self, rows: pd.DataFrame) -> Tables:
        tests = [
            t_test("accuracy", str(regime), a, b, "paired t", networks[a] - networks[b])
            for regime, networks in rows.groupby("regime", sort=False)
            for a, b in (("practiced", "novel"), ("overlap2", "overlap1"))
        ]
        measures = ["practiced", "novel", "overlap2", "overlap1", "gap"]
        tests += between_regimes(rows, ["novel", "gap"])
        return statistics.tables(rows, [], measures, tests)


class Efficiency(Experiment):
    title = "Samples needed to generalise"
    methods = (
        "Networks without pretraining learned 60 contexts and were tested on the other 4, and "
        "pretrained ones learned none and were tested on 60. We counted the samples that each took."
    )
    regimes = "vanilla", "combined"

    def rows(self, learner: "Learner") -> Iterator[Row]:
        learner.pretrain()
        if size := 60 if learner.regime == "vanilla" else 0:
            learner.master(size)
        yield {"size": size} | learner.scores(size)

    def tables(self, rows: pd.DataFrame) -> Tables:
        measures = ["accuracy", "samples"]
        return statistics.tables(rows, [], measures, between_regimes(rows, measures))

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
    seeds = 10

    sizes: Sequence[int] = (4, 5, 6, 7, 8, 10, 12, 20, 40, 60)
    epochs: int = 200

    def __post_init__(self) -> None:
        self.sizes = _counts("sizes", self.sizes, N_PRACTICED, len(CONTEXTS) - 1)

    def rows(self, learner: "Learner") -> Iterator[Row]:
        """One run per size serves both stop rules: it is scored where each would have ended it."""
        learner.pretrain()
        for rule in ("criterion", "fixed"):
            yield {"rule": rule, "size": 0, "epochs": 0} | learner.scores(ending="_size-0")
        for size in self.sizes:
            copy, waiting = learner.continued("size", size), {"criterion", "fixed"}
            for epoch, mastered in copy.practise(size):
                ends = {
                    "criterion": mastered or epoch == learner.settings.max_epochs,
                    "fixed": epoch == self.epochs,
                }
                for rule in sorted(filter(ends.get, waiting)):
                    waiting.remove(rule)
                    row = {"rule": rule, "size": size, "epochs": epoch}
                    met = copy.converged and (mastered or rule == "fixed")
                    yield row | copy.scores(size, f"_size-{size}_{rule}") | {"converged": met}
                if not waiting:
                    break

    def tables(self, rows: pd.DataFrame) -> Tables:
        rows = rows.sort_values("rule", kind="stable", ignore_index=True)
        rows["inefficiency"] = pd.concat([_inefficiency(runs) for _, runs in rows.groupby("rule")])
        tests = []
        for (rule, size), runs in rows.groupby(["rule", "size"]):
            tests += between_regimes(runs, ["accuracy", "inefficiency"], f"{rule}, size {size}")
        measures = ["accuracy", "samples", "inefficiency"]
        return statistics.tables(rows, ["rule", "size"], measures, tests)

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

    rounds: Sequence[int] = range(10, 301, 10)

    def __post_init__(self) -> None:
        self.rounds = _counts("rounds", self.rounds, 1)

    def rows(self, learner: "Learner") -> Iterator[Row]:
        for rounds in self.rounds:
            new = learner.another(rounds).pretrain(rounds)
            yield {"rounds": rounds, "ps": new.mean_ps()} | new.scores(ending=f"_rounds-{rounds}")

    def tables(self, rows: pd.DataFrame) -> Tables:
        tests = []
        for regime, networks in rows.dropna(subset="ps").groupby("regime", sort=False):
            means = networks.groupby("rounds")[["ps", "accuracy"]].mean()
            tests += [
                statistics.correlation(f"{regime}, means of budgets", "Pearson r", means),
                statistics.correlation(f"{regime}, means of budgets", "Spearman r", means),
                statistics.correlation(f"{regime}, single networks", "Pearson r", networks),
            ]
        return statistics.tables(rows, ["rounds"], ["accuracy", "ps"], tests)


class Layers(Experiment):
    title = "PS by hidden layer"
    methods = "PS was then compared between layers."
    regimes = "vanilla", "combined"
    hidden_layers = 3

    def rows(self, learner: "Learner") -> Iterator[Row]:
        scores = learner.pretrain().scores()
        return (pair | scores for pair in learner.ps_of_pairs())

    def tables(self, rows: pd.DataFrame) -> Tables:
        keys, tests = ["regime", "seed", "layer", "factor"], []
        table = rows.groupby(keys, sort=False)["ps"].mean().reset_index()
        for (regime, factor), networks in table.groupby(["regime", "factor"], sort=False):
            ps = networks.pivot(index="seed", columns="layer", values="ps").add_prefix("layer ")
            for a, b in combinations(ps.columns, 2):
                tests.append(t_test("ps", f"{regime}, {factor}", a, b, "paired t", ps[a] - ps[b]))
        scores = rows[["regime", "seed", "accuracy", "samples", "converged"]]
        return statistics.tables(table, ["factor", "layer"], ["ps"], tests) | {
            "_pairs": rows[[*keys, "level_a", "level_b", "ps"]],
            "_networks": scores.drop_duplicates(ignore_index=True),
        }


EXPERIMENTS: dict[str, type[Experiment]] = {
    "zero-shot": ZeroShot,
    "practice": Practice,
    "efficiency": Efficiency,
    "incremental": Incremental,
    "dynamics": Dynamics,
    "layers": Layers,
}


def _counts(name: str, values: Sequence[int], least: int, most: int | None = None) -> list[int]:
    for value in np.ravel(values).tolist() or [None]:
        check_count(f"One of the {name}", value, least, most)
    return np.unique(values).tolist()


def _inefficiency(runs: pd.DataFrame) -> "pd.Series[float]":
    """Samples over held-out accuracy, each scaled by its extremes among these runs."""
    gain = runs["accuracy"] - runs["accuracy"].min()
    return runs["samples"] / runs["samples"].max() / (gain / gain.max() + 0.05)
