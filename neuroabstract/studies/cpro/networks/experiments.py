"""What each experiment of Ito et al. 2022 does with one seed of one regime."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from neuroabstract.core.arrays import Floats, Ints, mean_of_scores
from neuroabstract.core.errors import InputError
from neuroabstract.core.seeds import named_rng
from neuroabstract.studies.cpro.networks.learner import DESIGN, Learner
from neuroabstract.studies.cpro.networks.settings import Plan
from neuroabstract.studies.cpro.rules import overlap
from neuroabstract.studies.cpro.task import CONTEXTS, RULES

Row = dict[str, Any]

_N_PRACTICED = 4
_N_MOST = 60


def device_kind(device: str) -> str:
    """Refuse a device that torch cannot compute on here, and name its kind."""
    try:
        torch.zeros(1, device=device).item()
    except (AssertionError, ImportError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0][:120]
        raise InputError(f"The device '{device}' cannot be used ({cause}). Try cpu.") from error
    return torch.device(device).type


class Trained(NamedTuple):
    """One regime and seed: its rows of results, and any weights, by the endings of their files."""

    job: tuple[str, int]
    rows: list[Row]
    weights: dict[str, Any]


def train(plan: Plan, regime: str, seed: int, device: str, *, keep: bool) -> Trained:
    """One thread is used, since rounding depends on their number."""
    threads, run = torch.get_num_threads(), _Seed(plan, regime, seed, device, keep)
    torch.set_num_threads(1)
    try:
        with (
            threadpool_limits(1, "blas"),
            torch.inference_mode(False),
            torch.random.fork_rng(devices=[]),
        ):
            rows = getattr(run, plan.experiment.replace("-", "_"))()
            rows = [{"regime": regime, "seed": seed} | row for row in rows]
    finally:
        torch.set_num_threads(threads)
    return Trained((regime, seed), rows, run.weights)


def order_of_contexts(seed: int) -> Ints:
    """All contexts in the order of learning. The first four use each rule exactly once."""
    rng, shape = named_rng(seed, "contexts"), tuple(map(len, RULES.values()))
    practiced = np.ravel_multi_index([rng.permutation(n) for n in shape], shape)
    return np.r_[practiced, rng.permutation(np.setdiff1d(range(len(CONTEXTS)), practiced))]


@dataclass(frozen=True)
class _Seed:
    """A seed and regime give the same pretrained network in every experiment."""

    plan: Plan
    regime: str
    seed: int
    device: str
    keep: bool
    weights: dict[str, Any] = field(default_factory=dict)

    def zero_shot(self) -> Iterator[Row]:
        learner = self._pretrained()
        novel = order_of_contexts(self.seed)[_N_PRACTICED:]
        yield self._scores(learner) | {
            "ps": _overall(learner.parallelism()),
            "accuracy_motor_only": learner.accuracy("motor-only")[novel].mean(),
            "ps_no_noise": _overall(learner.parallelism(noise=False)),
        }

    def practice(self) -> Iterator[Row]:
        learner, practiced = self._pretrained(), order_of_contexts(self.seed)[:_N_PRACTICED]
        epochs = self._practise(learner, practiced)
        accuracy, shared = learner.accuracy(), overlap(DESIGN.codes, DESIGN.codes[practiced])
        three, two, one = (accuracy[shared == n].mean() for n in (3, 2, 1))
        novel = (two + one) / 2
        row = {"practiced": three, "novel": novel, "overlap2": two, "overlap1": one}
        yield row | {"gap": three - novel, "epochs": epochs} | self._finished(learner)

    def efficiency(self) -> Iterator[Row]:
        learner, size = self._pretrained(), _N_MOST if self.regime == "vanilla" else 0
        if size:
            self._practise(learner, order_of_contexts(self.seed)[:size])
        yield {"size": size} | self._scores(learner, size)

    def incremental(self) -> Iterator[Row]:
        """One run per size serves both stop rules: it is scored where each would have ended it."""
        pretrained = self._pretrained()
        for rule in ("criterion", "fixed"):
            yield {"rule": rule, "size": 0, "epochs": 0} | self._scores(pretrained, 0, "_size-0")
        for size in self.plan.sizes:
            learner, waiting = pretrained.continued("size", size), {"criterion", "fixed"}
            for epoch, mastered in learner.practise(order_of_contexts(self.seed)[:size]):
                ends = {
                    "criterion": mastered or epoch == self.plan.network.max_epochs,
                    "fixed": epoch == self.plan.epochs,
                }
                for rule in sorted(filter(ends.get, waiting)):
                    waiting.remove(rule)
                    row = {"rule": rule, "size": size, "epochs": epoch}
                    met = learner.converged and (mastered or rule == "fixed")
                    scores = self._scores(learner, size, f"_size-{size}_{rule}")
                    yield row | scores | {"converged": met}
                if not waiting:
                    break

    def dynamics(self) -> Iterator[Row]:
        for rounds in self.plan.rounds:
            learner = self._new(rounds).pretrain(self.regime, rounds)
            scores = self._scores(learner, 0, f"_rounds-{rounds}")
            yield {"rounds": rounds, "ps": _overall(learner.parallelism())} | scores

    def layers(self) -> Iterator[Row]:
        learner = self._pretrained()
        scores, ps = self._scores(learner), learner.parallelism()
        for factor, levels, of_factor in zip(DESIGN.factors, DESIGN.levels, ps, strict=True):
            for (a, b), of_pair in zip(combinations(levels, 2), of_factor, strict=True):
                for layer, value in enumerate(of_pair, start=1):
                    keys = {"layer": layer, "factor": factor, "level_a": a, "level_b": b}
                    yield keys | {"ps": value} | scores

    def _new(self, *name: object) -> Learner:
        return Learner(self.plan.network, self.device, self.seed, self.regime, *name)

    def _pretrained(self) -> Learner:
        return self._new().pretrain(self.regime)

    def _practise(self, learner: Learner, contexts: Ints) -> int:
        limit = self.plan.network.max_epochs
        epochs, mastered = next(
            (n, met) for n, met in learner.practise(contexts) if met or n == limit
        )
        learner.converged &= mastered
        return epochs

    def _scores(self, learner: Learner, size: int = 0, ending: str = "") -> Row:
        """Accuracy is on the contexts that are neither trained on nor among the practised four."""
        held_out = order_of_contexts(self.seed)[max(size, _N_PRACTICED) :]
        return {"accuracy": learner.accuracy()[held_out].mean()} | self._finished(learner, ending)

    def _finished(self, learner: Learner, ending: str = "") -> Row:
        if self.keep:
            self.weights[ending] = learner.network.state()
        return learner.costs()


def _overall(ps: Floats) -> float:
    return float(mean_of_scores(mean_of_scores(ps, axis=1).ravel()))
