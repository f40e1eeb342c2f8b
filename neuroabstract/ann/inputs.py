"""Running a model on its inputs: in batches, with their padding taken off.

Many models number tokens from the start of the batch, or read padding like any token. So inputs of
equal length are run together without it, and no pattern depends on what shares its batch.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch.backends import mha

from neuroabstract.core.errors import InputError

_REAL_WHERE = {"attention_mask": True, "src_key_padding_mask": False, "key_padding_mask": False}
"""The names of masks, and the value that marks a real token in each."""


class Inputs:
    """A model with its arguments. A batch is a tensor of the numbers of rows of one length.

    Attributes
    ----------
    real, chosen : (n, n_tokens) or None
        True where there is no padding, and for the tokens to pool, if there is any mask.
    time_first
        Whether the model gets its batch on the second axis.
    is_ambiguous
        Whether either of the first two axes could be the observations.
    fed : (n, n_tokens)
        The tokens that the model gets: those from the first real one to the last.
    """

    def __init__(
        self, model: torch.nn.Module, given: Any, n: int, tokens: Any, batch_axis: int | None
    ) -> None:
        self.model, self._by_name, self.n = model, isinstance(given, Mapping), n
        self._taken = inspect.signature(model.forward).parameters
        self._names: dict[int | str, int | str] = dict(enumerate(self._taken))
        tensors = _as_tensors(model, given)
        first = next(iter(tensors.values()))
        is_sequence = first.ndim > 2 or (first.ndim == 2 and not first.is_floating_point())
        self.is_ambiguous = batch_axis is None and first.shape[:2] == (n, n)
        if batch_axis is None:
            batch_axis = int(is_sequence and len(first) != n and first.shape[1] == n)
        self.time_first = bool(batch_axis)
        self._tensors = {key: self._turned(key, tensor) for key, tensor in tensors.items()}
        if wrong := [len(tensor) for tensor in self._tensors.values() if len(tensor) != n]:
            raise InputError(
                f"The inputs have {wrong[0]:,} rows but the conditions table has {n:,}. Give a row "
                "for each input."
            )
        self.real = self._padding_mask()
        real = torch.ones(n, 1) if self.real is None else self.real
        self.fed = (real.cumsum(1) > 0) & (real.flip(1).cumsum(1).flip(1) > 0)
        self.chosen = self.real if tokens is None else self._checked(tokens)
        if self.chosen is not None and len(empty := torch.where(~self.chosen.any(dim=1))[0]):
            raise InputError(
                f"{'The mask' if tokens is None else '`tokens`'} leaves no token in row "
                f"{int(empty[0])} of the inputs, counted from 0. Mark one that is not padding."
            )

    def batches(self, size: int) -> list[Tensor]:
        """Every row once. The longest come last."""
        lengths = self.fed.sum(dim=1)
        groups = (torch.where(lengths == length)[0] for length in lengths.unique())
        return [rows for group in groups for rows in group.split(size)]

    def run(self, rows: Tensor, names: Iterable[str], keep: Callable[..., None]) -> None:
        """Evaluate copies of a batch, and call `keep(rows, name, output)` in the named layers."""

        def hook(name: str, _module: torch.nn.Module, _inputs: Any, output: Any) -> None:
            while isinstance(output, Mapping | tuple | list) and len(output):
                output = next(iter(output.values() if isinstance(output, Mapping) else output))
            is_plain = isinstance(output, Tensor) and not output.is_nested
            keep(rows, name, output if is_plain else torch.empty(()))

        device = next(chain(self.model.parameters(), self.model.buffers()), torch.empty(0)).device
        batch = {key: self.cut(rows, tensor, key) for key, tensor in self._tensors.items()}
        given = {key: self._turned(key, tensor).to(device) for key, tensor in batch.items()}
        with ExitStack() as undo, torch.no_grad():  # The model stays as it was.
            for name in names:
                layer = self.model.get_submodule(name)
                if not isinstance(layer, torch.jit.ScriptModule):  # It takes no hooks.
                    undo.enter_context(layer.register_forward_hook(partial(hook, name)))
            for module in self.model.modules():
                undo.callback(setattr, module, "training", module.training)
            undo.callback(mha.set_fastpath_enabled, mha.get_fastpath_enabled())
            mha.set_fastpath_enabled(False)  # It would run past the layers' hooks.
            self.model.eval()
            self.model(**given) if self._by_name else self.model(*given.values())

    def unmasked_padding(self) -> int | None:
        """An id that fills the rows out at one end and occurs nowhere else, if no mask hides it."""
        ids = next(iter(self._tensors.values()))
        if self.real is not None or ids.ndim != 2 or ids.is_floating_point():
            return None
        config = getattr(self.model, "config", None)
        declared = [getattr(module, "padding_idx", None) for module in self.model.modules()]
        declared += [getattr(config, name, None) for name in ("pad_token_id", "eos_token_id")]
        for from_end in (ids, ids.flip(1)):
            for candidate in from_end[:, 0].unique().tolist():
                found = from_end == candidate
                filled = found.cumprod(dim=1).sum(dim=1)
                # One such id at the end of some rows could as well be a word.
                if filled.max() >= (1 if candidate in declared else 2) and (
                    filled.min() < filled.max() < ids.shape[1] and filled.sum() == found.sum()
                ):
                    return candidate
        return None

    def _turned(self, key: int | str, tensor: Tensor) -> Tensor:
        """Between batch first and time first. Masks are batch first even where inputs are not."""
        turns = self.time_first and tensor.ndim > 1 and self._names.get(key, key) not in _REAL_WHERE
        return tensor.transpose(0, 1) if turns else tensor

    def _padding_mask(self) -> Tensor | None:
        """A model that takes no mask is not given it, and needs none once padding is off."""
        taken = self._taken
        for key, mask in self._tensors.items():
            if (name := self._names.get(key, key)) in _REAL_WHERE and mask.ndim == 2:
                if name not in taken and all(p.kind != p.VAR_KEYWORD for p in taken.values()):
                    del self._tensors[key]
                    self._by_name = self._tensors.keys() <= taken.keys()
                return (mask.cpu() != 0) == _REAL_WHERE[name]
        return None

    def _checked(self, tokens: Any) -> Tensor:
        shape = (next(iter(self._tensors.values())) if self.real is None else self.real).shape
        chosen = _as_tensor(tokens).cpu()
        fits = chosen.shape == shape or (self.real is None and chosen.shape[:1] == shape[:1])
        if not (fits and chosen.ndim == 2 and ((chosen == 0) | (chosen == 1)).all()):
            raise InputError(
                "`tokens` must be True or False for each token of each input, padding included: "
                f"{' × '.join(map(str, shape[:2]))} values."
            )
        return chosen.bool() if self.real is None else chosen.bool() & self.real

    def cut(self, rows: Tensor, tensor: Tensor, key: int | str = "") -> Tensor:
        """A copy of a batch's rows of a tensor, less the padding if it has a value a token."""
        by_token = self.real is not None and tensor.shape[:2] == self.real.shape
        if not by_token or tensor.ndim > 3 or str(key).startswith(("decoder_", "encoder_")):
            return tensor[rows]
        return tensor[rows][self.fed[rows]].unflatten(0, (len(rows), -1))


def _as_tensor(value: Any) -> Tensor:
    """An empty one, if it cannot be."""
    try:
        return torch.as_tensor(value)
    except (TypeError, ValueError, RuntimeError):
        return torch.empty(0)


def _as_tensors(model: torch.nn.Module, inputs: Any) -> dict[Any, Tensor]:
    if not isinstance(inputs, Mapping):
        inputs = dict(enumerate(inputs if isinstance(inputs, tuple) else [inputs]))
    tensors = {key: _as_tensor(value) for key, value in inputs.items()}
    if not tensors or not all(tensor.ndim and tensor.numel() for tensor in tensors.values()):
        raise InputError(
            "Give the inputs as a tensor, or a tuple or dict of tensors, with a row per "
            "observation. Tokenise and pad text first."
        )
    dtype = next((p.dtype for p in model.parameters() if p.is_floating_point()), None)
    return {k: t.to(dtype) if dtype and t.is_floating_point() else t for k, t in tensors.items()}
