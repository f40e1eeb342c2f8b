"""Running a model on its inputs: in batches, with their padding taken off.

Many models number tokens from the start of the batch, or read padding like any token. So inputs of
equal length are run together without it, and no pattern depends on what shares its batch.
"""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.backends import mha
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from neuroabstract.ann import padding
from neuroabstract.ann.padding import Stream, marker
from neuroabstract.ann.state import unchanged
from neuroabstract.core.errors import InputError, listed

_OF_DECODER = "decoder_input", "tgt"
_COMPILED = "_orig_mod"
"""The name under which `torch.compile` holds a module."""


class Inputs:
    """A model with its arguments. A batch is a tensor of the numbers of rows of one length.

    Attributes
    ----------
    modules
        The model's parts by name.
    streams
        The sequences among the arguments, each with its padding.
    tokens : (n, n_tokens) or None
        Those that the user chose to pool.
    time_first
        Whether the model gets its batch on the second axis.
    is_ambiguous
        Whether either of the first two axes could be the observations.
    lacks_decoder, encoder_only
        Whether the model has a decoder that is given nothing, and whether that is passed over.
    own_padding
        What the model has added in the present run.
    """

    def __init__(
        self, model: nn.Module, given: Any, n: int, tokens: Any, batch_axis: int | None
    ) -> None:
        self.model: Any = getattr(model, _COMPILED, model)
        self.n = n
        if isinstance(self.model, torch.jit.ScriptModule):
            raise InputError(
                "The model is compiled by TorchScript, which hides its layers. Give the "
                "torch.nn.Module that it was made from."
            )
        parts = self.model.named_modules(remove_duplicate=False)
        self.modules = {plain_name(name): module for name, module in parts}
        self._taken = inspect.signature(self.model.forward).parameters
        self._by_name = isinstance(given, Mapping)
        tensors = _as_tensors(self.model, given, [*self._taken])
        first = next((t for name, t in tensors.items() if not marker(name)[0]), torch.empty(n))
        is_sequence = first.ndim > 2 or (first.ndim == 2 and not first.is_floating_point())
        self.is_ambiguous = batch_axis is None and first.shape[:2] == (n, n)
        if batch_axis is None:
            batch_axis = int(is_sequence and len(first) != n and first.shape[1] == n)
        self.time_first = bool(batch_axis)
        self._tensors = {name: self._turned(name, tensor) for name, tensor in tensors.items()}
        if wrong := [len(tensor) for tensor in self._tensors.values() if len(tensor) != n]:
            raise InputError(
                f"The inputs have {wrong[0]:,} rows but the conditions table has {n:,}. Give a row "
                "for each input."
            )
        has_decoder = any(name.startswith(_OF_DECODER) for name in self._taken)
        feeds_decoder = any(name.startswith((*_OF_DECODER, "labels")) for name in tensors)
        self.lacks_decoder, self.encoder_only = has_decoder and not feeds_decoder, False
        self.streams = padding.streams_of(self._tensors, has_decoder=has_decoder)
        self._drop_masks_not_taken()
        self.tokens = None if tokens is None else self._checked(tokens)
        self.own_padding = padding.OwnPadding(padding.declared_ids(self.model))

    def batches(self, size: int) -> list[Tensor]:
        """Every row once. The longest come last."""
        each = [stream.fed.sum(dim=1) for stream in self.streams] or [torch.ones(self.n)]
        keys = torch.stack([torch.stack(each).sum(dim=0), *each], dim=1)
        lengths, kinds = keys.unique(dim=0, return_inverse=True)
        groups = (torch.where(kinds == kind)[0] for kind in range(len(lengths)))
        return [rows for group in groups for rows in group.split(size)]

    def run(
        self,
        rows: Tensor,
        names: Iterable[str],
        keep: Callable[..., None],
        shorter: Stream | None = None,
    ) -> None:
        """Evaluate copies of a batch, and call `keep(rows, name, output)` in the named layers.

        The stream that is to be `shorter` loses its last token.
        """

        def hook(name: str, module: nn.Module, _inputs: Any, output: Any) -> None:
            keep(rows, name, _first_tensor(output, module))

        device = next(chain(self.model.parameters(), self.model.buffers()), torch.empty(0)).device
        batch = {name: self._cut(rows, name, shorter) for name in self._tensors}
        given = {name: self._turned(name, tensor).to(device) for name, tensor in batch.items()}
        with ExitStack() as undo, unchanged(self.model), torch.no_grad():
            if self.streams:
                undo.enter_context(self.own_padding)
            for name in names:
                if not isinstance(layer := self.modules[name], torch.jit.ScriptModule):
                    undo.enter_context(layer.register_forward_hook(partial(hook, name)))
            # Both of these would run past the layers' hooks.
            undo.callback(mha.set_fastpath_enabled, mha.get_fastpath_enabled())
            mha.set_fastpath_enabled(False)
            if "torch._dynamo" in sys.modules:  # It is slow to load, and compiling has loaded it.
                undo.enter_context(torch.compiler.set_stance("force_eager"))
            part = self.model.get_encoder() if self.encoder_only else self.model
            part(**given) if self._by_name else part(*given.values())

    def owns_all(self, stream: Stream) -> bool:
        """Whether the model has no other input."""
        return self._tensors.keys() <= stream.axes.keys()

    def is_ids(self, stream: Stream) -> bool:
        """Whether a stream without a mask is surely one of tokens."""
        first = self._tensors[stream.name]
        return first.ndim == 2 and not first.is_floating_point()

    def unmasked_padding(self) -> Iterator[str]:
        """A warning for ids that look padded and have no mask."""
        for name in (s.name for s in self.streams if not s.is_marked and self.is_ids(s)):
            is_decoder = name.startswith((*_OF_DECODER, "labels"))
            # A decoder may start with the id of padding.
            ids = self._tensors[name][:, is_decoder and self._tensors[name].shape[1] > 1 :]
            if (found := padding.filler(ids, padding.declared_ids(self.model))) is not None:
                yield (
                    f"The inputs look padded with id {found}, and there is no mask, so the padding "
                    "is read and pooled like words. Give the inputs as a dict with "
                    f"{'a `decoder_attention_mask`' if is_decoder else 'an `attention_mask`'}."
                )

    def _cut(self, rows: Tensor, name: str, shorter: Stream | None) -> Tensor:
        batch = self._tensors[name][rows]
        for stream in (stream for stream in self.streams if name in stream.axes):
            fewer = int(stream is shorter)
            for axis in stream.axes[name]:
                batch = stream.cut(rows, batch, axis, fewer)
            batch = batch if stream.axes[name] else batch - fewer
        return batch

    def _turned(self, name: str, tensor: Tensor) -> Tensor:
        """Between batch first and time first. Masks are batch first even where inputs are not."""
        turns = self.time_first and tensor.ndim > 1 and marker(name)[0] in ("", "other")
        return tensor.transpose(0, 1) if turns else tensor

    def _drop_masks_not_taken(self) -> None:
        """A model that takes no mask needs none once padding is off. It must get what it needs."""
        taken = self._taken
        is_open = any(p.kind == p.VAR_KEYWORD for p in taken.values())
        if self._by_name and not is_open:
            for name in {name for name in self._tensors if marker(name)[0]} - taken.keys():
                del self._tensors[name]
                self._by_name = self._tensors.keys() <= taken.keys()
        is_needed = (p.default is p.empty and "VAR" not in p.kind.name for p in taken.values())
        needed = [name for name, needs in zip(taken, is_needed, strict=True) if needs]
        by_place = needed[len(self._tensors) :]
        if absent := [n for n in needed if n not in self._tensors] if self._by_name else by_place:
            raise InputError(
                f"The model also needs {listed(absent)}. Give the inputs as a dict with all of "
                "them, or give only a part of the model, such as its encoder."
            )

    def _checked(self, tokens: Any) -> Tensor:
        chosen = _as_tensor(tokens).cpu()
        if not (chosen.ndim == 2 and len(chosen) == self.n and (chosen == chosen.bool()).all()):
            shapes = (s.real.shape for s in self.streams)
            shape = next(shapes, next(iter(self._tensors.values())).shape)
            raise misfit_tokens(shape[:2])
        return chosen.bool()


def misfit_tokens(shape: Iterable[int]) -> InputError:
    """The error for `tokens` that are not a mask of this shape."""
    return InputError(
        "`tokens` must be True or False for each token of each input, padding included: "
        f"{' × '.join(map(str, shape))} values."
    )


def plain_name(name: str) -> str:
    """A layer has the same name whether or not it is compiled."""
    return ".".join(part for part in name.split(".") if part != _COMPILED)


def _first_tensor(output: Any, module: nn.Module) -> Tensor:
    """One without axes, if there is none."""
    while isinstance(output, Mapping | tuple | list) and len(output):
        if isinstance(output, PackedSequence):
            output = pad_packed_sequence(output, getattr(module, "batch_first", True))
        output = next(iter(output.values() if isinstance(output, Mapping) else output))
    return output if isinstance(output, Tensor) and not output.is_nested else torch.empty(())


def _as_tensor(value: Any) -> Tensor:
    """An empty one, if it cannot be."""
    try:
        return torch.as_tensor(value)
    except (TypeError, ValueError, RuntimeError):
        return torch.empty(0)


def _as_tensors(model: nn.Module, inputs: Any, names: list[str]) -> dict[str, Tensor]:
    """Arguments that are given by position get the `names` in turn."""
    if not isinstance(inputs, Mapping):
        values = inputs if isinstance(inputs, tuple) else (inputs,)
        inputs = dict(zip(chain(names, map(str, range(len(values)))), values, strict=False))
    tensors = {name: _as_tensor(value) for name, value in inputs.items()}
    if not tensors or not all(tensor.ndim and tensor.numel() for tensor in tensors.values()):
        raise InputError(
            "Give the inputs as a tensor, or a tuple or dict of tensors, with a row per "
            "observation. Tokenise and pad text first."
        )
    dtype = next((p.dtype for p in model.parameters() if p.is_floating_point()), None)
    return {k: t.to(dtype) if dtype and t.is_floating_point() else t for k, t in tensors.items()}
