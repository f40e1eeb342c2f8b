"""One seeded network: its pretraining, its practice of whole contexts, and its scores."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, count
from typing import Self

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from neuroabstract.core.arrays import Floats, mean_of_scores
from neuroabstract.core.design import Design
from neuroabstract.core.errors import InputError, named
from neuroabstract.core.seeds import named_rng
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.parallelism import pair_scores
from neuroabstract.studies.cpro.networks import tasks
from neuroabstract.studies.cpro.networks.compiled import CompiledNetwork
from neuroabstract.studies.cpro.networks.experiments import Experiment, Row
from neuroabstract.studies.cpro.networks.modules import ModuleNetwork
from neuroabstract.studies.cpro.networks.settings import REGIMES, NetworkSettings
from neuroabstract.studies.cpro.networks.store import Job, Models
from neuroabstract.studies.cpro.task import CONTEXTS, FACTORS, FINGERS, N_PRACTICED

_DESIGN = Design.from_table(pd.DataFrame(CONTEXTS, columns=list(FACTORS)), FACTORS)
_CELLS = Cells.from_design(_DESIGN)
_PAIRS = [(f, *pair) for n, f in enumerate(FACTORS) for pair in combinations(_DESIGN.levels[n], 2)]
_MASTERED, _PRACTISED = 0.99, 0.9


def train(
    experiment: Experiment, settings: NetworkSettings, device: str, job: Job, keep: bool
) -> tuple[Job, list[Row], Models]:
    """Run a regime and seed, and return them with their rows and any models that are kept."""
    (regime, seed), threads = job, torch.get_num_threads()
    torch.set_num_threads(1)  # Rounding depends on their number.
    try:
        with threadpool_limits(1, "blas"), torch.inference_mode(False), torch.random.fork_rng([]):
            learner = Learner(settings, device, regime, seed, kept={} if keep else None)
            rows = [{"regime": regime, "seed": seed} | row for row in experiment.rows(learner)]
    finally:
        torch.set_num_threads(threads)
    return job, rows, learner.kept or {}


@dataclass
class Learner:
    """All its randomness comes from its seed, regime and name, whatever the experiment.

    Attributes
    ----------
    kept
        Where it puts the weights of each finished network, by the ending of their file.
    samples, converged
        The trials presented so far, repeats included, and whether every stop rule was met.
    """

    settings: NetworkSettings
    device: str
    regime: str
    seed: int
    kept: Models | None
    name: tuple[object, ...] = ()

    def __post_init__(self) -> None:
        self._rng = named_rng(self.seed, self.regime, *self.name)
        asked = self.settings.model, self.settings.activation, self.settings.optimizer, self.device
        kind = CompiledNetwork if asked == (None, "relu", "adam", "cpu") else ModuleNetwork
        self.network = kind(self.settings, self._rng, self.device)
        self.order = tasks.order_of_contexts(self.seed)
        self.samples, self.converged = 0, True

    def another(self, *name: object) -> Self:
        """An untrained network with randomness of its own."""
        return replace(self, name=name)

    def continued(self, *name: object) -> Self:
        """A copy with randomness of its own, so that one pretraining serves several runs."""
        other = self.another(*name)
        other.network.module.load_state_dict(self.network.module.state_dict())
        other.samples, other.converged = self.samples, self.converged
        return other

    def pretrain(self, rounds: int | None = None) -> Self:
        """Train each stage to its stop rule, or for so many rounds of one update per task."""
        update = self.network.trainer(self.settings.learning_rate)
        for stage in REGIMES[self.regime]:
            for _ in range(rounds or self.settings.max_rounds):
                right = self._present(update, tasks.batches(stage, self.settings.inputs))
                mastered = min(right) >= _MASTERED
                if (stage, self.settings.stop) == ("simple", "released"):
                    # The released code tests sensory-motor the wrong way round, and the paper's
                    # numbers come from it.
                    mastered = right[0] >= _MASTERED >= right[1]
                if mastered and rounds is None:
                    break
            else:
                self.converged &= rounds is not None
        return self

    def practise(self, size: int) -> Iterator[tuple[int, bool]]:
        """Train on the first contexts, in a new order each epoch, for as long as the caller reads.

        Yields the epoch's number, and whether every context was more than 90% right in it.
        """
        contexts = tasks.batches("contexts", self.settings.inputs)
        update = self.network.trainer(self.settings.learning_rate / 10)
        for epoch in count(1):
            shuffled = [contexts[number] for number in self._rng.permutation(self.order[:size])]
            yield epoch, min(self._present(update, shuffled)) > _PRACTISED

    def master(self, size: int) -> int:
        """Practise to the criterion or to the limit, and return the number of epochs."""
        limit = self.settings.max_epochs
        epochs, mastered = next((n, met) for n, met in self.practise(size) if met or n == limit)
        self.converged &= mastered
        return epochs

    def accuracy(self, readout: str | None = None) -> Floats:
        """(n_contexts,): percent correct, without dropout."""
        scores, readout = [], readout or self.settings.readout
        for task in tasks.batches("contexts", self.settings.inputs):
            logits = self.network.outputs(task.inputs)
            _check_finite(logits)
            logits[:, len(FINGERS) :] = 0 if readout == "zeroed" else -np.inf
            scores.append(100 * np.mean(logits.argmax(axis=1) == task.targets))
        return np.array(scores)

    def held_out_accuracy(self, size: int = 0, readout: str | None = None) -> float:
        """The mean over the contexts that are neither trained on nor among the practised four."""
        return self.accuracy(readout)[self.order[max(size, N_PRACTICED) :]].mean()

    def scores(self, size: int = 0, ending: str = "") -> dict[str, float]:
        """Finish a network that has learned so many contexts, and add its held-out `accuracy`."""
        return {"accuracy": self.held_out_accuracy(size)} | self.finish(ending)

    def finish(self, ending: str = "") -> dict[str, float]:
        """Keep the weights if they are wanted, and return `samples` and `converged`."""
        if self.kept is not None:
            state = self.network.module.state_dict()
            self.kept[ending] = {name: state[name].numpy(force=True).copy() for name in state}
        return {"samples": self.samples, "converged": self.converged}

    def mean_ps(self, *, noise: bool = True) -> float:
        """The mean of `parallelism` over pairs of levels, and then over factors and layers."""
        return self.parallelism(noise=noise).groupby(["factor", "layer"])["ps"].mean().mean()

    def parallelism(self, *, noise: bool = True) -> pd.DataFrame:
        """`ps` of the rules alone, with noise on all inputs, by pair of levels and `layer`."""
        clean = tasks.batches("rules", self.settings.inputs)[0].inputs
        rng, draws = named_rng(self.seed, self.regime, *self.name, "noise"), []
        for _ in range(self.settings.ps_draws if noise else 1):
            noisy = clean + noise * self.settings.ps_noise * rng.standard_normal(clean.shape)
            hidden = self.network.hidden(noisy)
            means = (_CELLS.means(values.astype(float) - values[0]) for values in hidden)
            grams = np.dstack([of_layer @ of_layer.T for of_layer in means])
            draws.append(np.vstack([pair_scores(grams, grid) for grid in _CELLS.grids]))
        ps = mean_of_scores(np.array(draws))
        rows = [(*_PAIRS[pair], layer + 1, ps[pair, layer]) for pair, layer in np.ndindex(ps.shape)]
        return pd.DataFrame(rows, columns=["factor", "level_a", "level_b", "layer", "ps"])

    def _present(
        self, update: Callable[[tasks.Task], float], batches: Sequence[tasks.Task]
    ) -> list[float]:
        """Make one update on each, and return the share of each that was right."""
        right = list(map(update, batches))
        _check_finite(right)
        self.samples += sum(len(task.targets) for task in batches)
        return right


def _check_finite(values: Floats | Sequence[float]) -> None:
    if not np.isfinite(values).all():
        raise InputError(
            "Training diverged: a network's outputs are no longer numbers. Give a smaller "
            f"{named('learning_rate')}."
        )
