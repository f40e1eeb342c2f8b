"""Patterns from the layers of a torch model."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, overload

import numpy as np

from neuroabstract.ann import check_torch
from neuroabstract.ann.dominance import dominance
from neuroabstract.core.arrays import Floats
from neuroabstract.core.declared import as_names
from neuroabstract.core.errors import InputError, check_choice, check_count, listed, refusal, warn
from neuroabstract.core.patterns import TIME_UNIT, Patterns
from neuroabstract.core.regions import Regions
from neuroabstract.io.conditions import as_table

_POOLS = ("mean", "max", "first", "last", "flatten", "none")


@overload
def layer_patterns(
    model: Sequence[Any], inputs: Any, conditions: Any, **options: Any
) -> list[Patterns]: ...
@overload
def layer_patterns(model: Any, inputs: Any, conditions: Any, **options: Any) -> Patterns: ...
def layer_patterns(  # type: ignore[misc]
    model: Any,
    inputs: Any,
    conditions: Any,
    *,
    layers: Sequence[str] = (),
    pool: str | int | Callable[[Any], Any] = "mean",
    tokens: Any = None,
    feature_axis: int | None = None,
    batch_axis: int | None = None,
    batch_size: int = 64,
    subject: str | None = None,
) -> Patterns | list[Patterns]:
    """Record the outputs of a model's layers, as `Patterns` in which each layer is a region.

    The model runs in evaluation mode and without gradients, on its own device, and is left as it
    was. Of a tuple or dict that a layer returns, the first tensor is used.

    Parameters
    ----------
    model
        Any `torch.nn.Module`. A dict from training step to a copy of the model at that step makes
        the steps the patterns' times. A list of either, one for each seed, gives a list of
        `Patterns`, which are analysed like subjects.
    inputs
        A tensor with a row per observation, a tuple of such arguments, or a dict of keyword
        arguments, as a tokeniser returns. Padding that a mask or `lengths` marks is taken off
        before the model runs, and what the model adds itself is not pooled.
    conditions
        A table with a row per observation.
    layers
        Names from `model.named_modules()`, or shell patterns such as `h.*`, in which `*` does not
        cross a dot. With a pattern, layers come in the order in which they run.
    pool : {"mean", "max", "first", "last", "flatten", "none"}, int or function
        What to do with tokens, steps or positions in space. `none` keeps tokens or steps as time.
        A number picks one, from 0, or from -1 at the end. A function gets a layer's output, batch
        first and without padding, and returns a row of features for each input.
    tokens : (n_observations, n_tokens)
        True for the tokens to pool, such as a word of interest. By default all but the padding.
    feature_axis
        The axis that is not pooled, where the layers before do not show it.
    batch_axis : {0, 1}
        The axis of the inputs that runs over observations, where their shape does not show it.
    subject
        The name to use in result tables. Seeds are numbered after it.

    Returns
    -------
    `Patterns` of (n_observations, n_units), with the layers side by side, and for steps or
    checkpoints with a last axis of times. A list of models gives a list of them.

    Examples
    --------
    >>> import torch
    >>> model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU())
    >>> cells = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]})
    >>> na.layer_patterns(model, torch.eye(4), cells, layers=["*"]).regions.names
    ('0', '1')
    """
    check_torch()
    from neuroabstract.ann.activations import Pooling, activations

    check_count("batch_size", batch_size, 1)
    check_choice("batch_axis", batch_axis, (None, 0, 1))
    is_position = isinstance(pool, Integral) and not isinstance(pool, bool)
    if not (is_position or callable(pool) or (isinstance(pool, str) and pool in _POOLS)):
        raise refusal("pool", pool, f"choose one of {listed(_POOLS)}, a position or a function")
    table, names = as_table(conditions), as_names(layers)
    how = Pooling(pool, tokens, feature_axis, batch_axis, batch_size)
    several = isinstance(model, list | tuple)
    seeds = [_checkpoints(seed, pool) for seed in (model if several and model else [model])]
    patterns = []
    for number, checkpoints in enumerate(seeds, start=1):
        found = [activations(m, inputs, len(table), names, how) for m in checkpoints.values()]
        (data, *later), regions = _side_by_side([each.layers for each in found])
        times: Any = np.arange(data.shape[-1]) if pool == "none" else None
        if None not in checkpoints:
            data, times = np.dstack([data, *later]), list(checkpoints)
        # Of the checkpoints that a unit or token rules, the first stands for all.
        ruled = (list(dominance(each.layers, each.outliers, table)) for each in found)
        cautions = [*found[0].cautions, *next(filter(None, ruled), [])]
        name = f"{subject or ''}{number:02}" if several else subject
        about: Any = {"subject": name, "times": times, "independent": True}
        provenance = {"warnings": cautions, "features": found[0].features}
        if times is not None:
            provenance[TIME_UNIT] = "position" if None in checkpoints else "checkpoint"
        patterns.append(Patterns(data, table, regions=regions, provenance=provenance, **about))
    warn(dict.fromkeys(line for each in patterns for line in each.provenance["warnings"]))
    return patterns if several else patterns[0]


def _checkpoints(model: Any, pool: Any) -> dict[Any, Any]:
    """Models in the order of their training steps. A single one is under None."""
    if not isinstance(model, Mapping):
        return {None: model}
    if not model or not all(isinstance(step, Real) for step in model):
        raise InputError(
            "A dict of models goes by training step, as in {0: untrained, 500: trained}. For "
            "saved weights, load each into a copy of the model first."
        )
    if len(set(map(id, model.values()))) < len(model):
        raise InputError("Two checkpoints are the same object. Keep a copy.deepcopy at each step.")
    if pool == "none":
        raise InputError("Checkpoints and pool='none' cannot both be time. Choose another pool.")
    return {step: model[step] for step in sorted(model)}


def _side_by_side(checkpoints: Sequence[dict[str, Floats]]) -> tuple[list[Floats], Regions]:
    """Each checkpoint's layers as one array, and the columns of each layer."""
    shapes = [{name: v.shape[1:] for name, v in layers.items()} for layers in checkpoints]
    if any(other != shapes[0] for other in shapes) or len({s[1:] for s in shapes[0].values()}) > 1:
        raise InputError(
            "The layers differ in name or size from one checkpoint to another, or in their numbers "
            "of steps. Record them apart."
        )
    widths = [shape[0] for shape in shapes[0].values()]
    members = np.split(np.arange(sum(widths)), np.cumsum(widths)[:-1])
    # No size to fall short of: most units of a sparse layer may be silent.
    regions = Regions(list(shapes[0]), members, sizes=np.zeros(len(widths), dtype=int))
    return [np.hstack([layers[name] for name in shapes[0]]) for layers in checkpoints], regions
