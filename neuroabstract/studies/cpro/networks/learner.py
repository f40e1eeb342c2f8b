"""One seeded network: its pretraining, its practice of whole contexts, and its scores."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from neuroabstract.core.arrays import Floats, Ints, mean_of_scores
from neuroabstract.core.design import Design
from neuroabstract.core.seeds import named_rng
from neuroabstract.geometry.cells import Cells
from neuroabstract.geometry.grams import gram_of_means
from neuroabstract.geometry.parallelism import pair_scores
from neuroabstract.studies.cpro.networks import tasks
from neuroabstract.studies.cpro.networks.modules import ModuleNetwork
from neuroabstract.studies.cpro.networks.network import Batch, Network, check_finite
from neuroabstract.studies.cpro.networks.settings import REGIMES, NetworkSettings
from neuroabstract.studies.cpro.rules import FINGERS
from neuroabstract.studies.cpro.task import CONTEXTS, FACTORS

DESIGN = Design.from_table(pd.DataFrame(CONTEXTS, columns=list(FACTORS)), FACTORS)

_CELLS = Cells.from_design(DESIGN)
_MASTERED, _PRACTISED = 0.99, 0.9


class Learner:
    """All its randomness comes from its seed and its name."""

    def __init__(self, settings: NetworkSettings, device: str, seed: int, *name: object) -> None:
        self._settings, self._seed, self._name = settings, seed, name
        self._inputs, self._device, self._rng = settings.inputs, device, named_rng(seed, *name)
        self.network: Any = (
            Network(settings.inputs, settings.rates, self._rng, settings.width)
            if settings.is_fast and device == "cpu"
            else ModuleNetwork(settings, self._rng, device)
        )
        self.samples, self.converged = 0, True

    def pretrain(self, regime: str, rounds: int | None = None) -> "Learner":
        """Train each stage to its stop rule, or for so many rounds of one update per task."""
        update = self.network.trainer(self._settings.learning_rate)
        for stage in REGIMES[regime]:
            batches = [self.network.batch(task) for task in tasks.stage(stage, self._inputs)]
            for _ in range(rounds or self._settings.max_rounds):
                self._present(update, batches)
                if rounds is None and self._mastered(stage, batches):
                    break
            else:
                self.converged &= rounds is not None
        return self

    def continued(self, *name: object) -> "Learner":
        """A copy with randomness of its own, so that one pretraining serves several runs."""
        other = Learner(self._settings, self._device, self._seed, *self._name, *name)
        other.network.copy(self.network)
        other.samples, other.converged = self.samples, self.converged
        return other

    def practise(self, contexts: Ints) -> Iterator[tuple[int, bool]]:
        """Train on whole contexts, in a new order each epoch, for as long as the caller reads on.

        Yields the epoch's number, and whether every context was more than 90% right in it.
        """
        every = tasks.contexts(self._inputs)
        batches = [self.network.batch(every[context]) for context in contexts]
        update = self.network.trainer(self._settings.learning_rate / 10)
        for epoch in count(1):
            self._present(update, [batches[i] for i in self._rng.permutation(len(batches))])
            yield epoch, all(batch.accuracy() > _PRACTISED for batch in batches)

    def accuracy(self, readout: str | None = None) -> Floats:
        """Percent correct in each context, without dropout."""
        scores, readout = [], readout or self._settings.readout
        for task in tasks.contexts(self._inputs):
            logits = self.network.outputs(task.inputs)
            check_finite(logits)
            logits[:, len(FINGERS) :] = 0 if readout == "zeroed" else -np.inf
            scores.append(100 * np.mean(logits.argmax(axis=1) == task.targets))
        return np.array(scores)

    def parallelism(self, *, noise: bool = True) -> Floats:
        """(n_factors, n_level_pairs, n_layers): PS of the rules alone, with noise on all units."""
        clean = tasks.rules_alone(self._inputs)
        rng, draws = named_rng(self._seed, *self._name, "noise"), []
        for _ in range(self._settings.ps_draws):
            noisy = clean + noise * self._settings.ps_noise * rng.standard_normal(clean.shape)
            hidden = self.network.hidden(noisy)
            grams = np.dstack([gram_of_means(values.astype(float), _CELLS) for values in hidden])
            draws.append([pair_scores(grams, grid) for grid in _CELLS.grids])
        return mean_of_scores(np.array(draws))

    def costs(self) -> dict[str, int | bool]:
        """The trials presented so far, repeats included, and whether every stop rule was met."""
        return {"samples": self.samples, "converged": self.converged}

    def _present(self, update: Callable[[Batch], None], batches: Sequence[Batch]) -> None:
        for batch in batches:
            update(batch)
            self.samples += batch.size

    def _mastered(self, stage: str, batches: Sequence[Batch]) -> bool:
        if (stage, self._settings.stop) == ("simple", "released"):
            # The released code tests sensory-motor the wrong way round, and the paper's numbers
            # come from it.
            return batches[0].accuracy() >= _MASTERED >= batches[1].accuracy()
        return all(batch.accuracy() >= _MASTERED for batch in batches)
