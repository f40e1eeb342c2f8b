"""Random streams."""

import numpy as np


def named_rng(seed: int, *name: object) -> np.random.Generator:
    """A random stream of its own for each name, so that nothing depends on what else is drawn."""
    return np.random.default_rng([seed, *"\0".join(map(str, name)).encode()])
