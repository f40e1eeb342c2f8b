"""Leaving a model as it was, whatever its own code does when it is evaluated."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from itertools import accumulate, chain
from typing import Any

import torch
from torch import Tensor, nn

from neuroabstract.core.errors import InputError

_MOST_BYTES = 2**30
"""Tensors are copied from the smallest up, so that a large model is not held twice."""


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Put a model in evaluation mode, and afterwards put back all that this or running changed."""
    if any(map(nn.parameter.is_lazy, chain(model.parameters(), model.buffers()))):
        raise InputError("The model has lazy layers that have no weights yet. Run it once first.")
    modes = [(module, module.training) for module in model.modules()]
    with unchanged(model, model.parameters()):
        try:
            model.eval()
        except NotImplementedError as error:
            raise InputError(
                "The model has no evaluation mode, as when it is compiled by torch.export. Give "
                "the torch.nn.Module that it was made from."
            ) from error
        try:
            yield
        finally:
            for module, mode in modes:  # Its own `train` may have something to undo.
                if module.training != mode:
                    module.train(mode)


@contextmanager
def unchanged(model: nn.Module, weights: Iterable[Tensor] = ()) -> Iterator[None]:
    """Put back the modules' attributes, and the values of these weights and of other tensors."""
    holders: list[Any] = [vars(module) for module in model.modules()]
    values = [value for attributes in holders for value in attributes.values()]
    holders += [value for value in values if isinstance(value, dict | list | set)]
    tensors = sorted(filter(_is_plain, chain(weights, model.buffers(), values)), key=_size)
    with ExitStack() as undo:
        undo.callback(_refill, [(holder, copy(holder) if holder else ()) for holder in holders])
        for tensor, total in zip(tensors, accumulate(map(_size, tensors)), strict=True):
            saved = tensor.data.to("cpu", copy=True) if total <= _MOST_BYTES else None
            undo.callback(_put_back, tensor, tensor.data, saved, tensor.requires_grad)
        yield


def _is_plain(value: object) -> bool:
    if not (isinstance(value, Tensor) and type(value) in (Tensor, nn.Parameter)):
        return False
    return value.layout == torch.strided and not (value.is_meta or value.is_nested)


def _size(tensor: Tensor) -> int:
    return tensor.numel() * tensor.element_size()


def _refill(pairs: Iterable[tuple[Any, Any]]) -> None:
    for holder, content in pairs:
        holder.clear()
        (holder.extend if isinstance(holder, list) else holder.update)(content)


def _put_back(tensor: Tensor, data: Tensor, saved: Tensor | None, requires_grad: bool) -> None:
    if tensor.requires_grad != requires_grad:
        tensor.requires_grad_(requires_grad)
    if saved is not None and not torch.equal(tensor.data.cpu(), saved):
        tensor.data = data.copy_(saved)
