"""Which tokens of a model's arguments are padding, and where the model adds its own."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from neuroabstract.core.errors import InputError

_MARKS = {
    "attention": r"(?!global_|cross_)(.*?)attention_mask",
    "key_padding": r"(.*?)key_padding_mask",
    "lengths": r"(|.*?_)(?:seq_|sequence_|valid_)?len(?:gth)?s?",
    "padding": r"(.*?)pad(?:ding)?_mask",
    "other": r"(|.*?_)masks?",
}
"""The names of arguments that may mark padding, the surest first, each after its prefix."""

PIXELS = "pixel_mask"
"""It gives a stream for the rows of images, and one for their columns."""

_ADD_MASK = "Add an `attention_mask` with 1 for each real token. The model need not take it."
_NO_LABEL = -100


class Stream:
    """The arguments that run over the same tokens, such as a decoder's ids and their mask.

    Attributes
    ----------
    name
        The argument that marks the padding or, if none `is_marked`, the first.
    axes
        For each argument, the axes that run over the tokens. None do in one that holds lengths.
    real, fed : (n, n_tokens)
        What is no padding, and what the model gets: all from the first real token to the last.
    """

    def __init__(
        self, name: str, real: Tensor, axes: dict[str, list[int]], *, is_marked: bool = True
    ) -> None:
        self.name, self.real, self.axes, self.is_marked = name, real, axes, is_marked
        self.fed = (real.cumsum(1) > 0) & (real.flip(1).cumsum(1).flip(1) > 0)
        check_not_empty(real, f"`{name}`")

    def cut(self, rows: Tensor, batch: Tensor, axis: int = 1, fewer: int = 0) -> Tensor:
        """Keep the fed tokens of a batch of these rows, which have equally many."""
        fed, shape = self.fed[rows], [len(rows)] + [1] * (batch.ndim - 1)
        shape[axis] = int(fed[0].sum()) - fewer
        places = fed.int().argmax(dim=1)[:, None] + torch.arange(shape[axis])
        return batch.take_along_dim(places.view(shape).to(batch.device), axis)


def marker(name: str) -> tuple[str, str]:
    """The kind of mark that an argument's name suggests, if any, and its prefix."""
    found = ((kind, re.fullmatch(form, name)) for kind, form in _MARKS.items())
    return next(((kind, match[1].rstrip("_")) for kind, match in found if match), ("", ""))


def check_not_empty(marks: Tensor, what: str) -> None:
    """Refuse a mask that leaves an input nothing."""
    if len(empty := torch.where(~marks.any(dim=1))[0]):
        raise InputError(
            f"{what} leaves no token in row {int(empty[0])} of the inputs, counted from 0. Mark "
            "one that is not padding."
        )


def streams_of(tensors: Mapping[str, Tensor], *, has_decoder: bool) -> list[Stream]:
    """Sort a model's arguments, batch first, by the start of their names and by their shapes."""
    contents = [name for name in tensors if not marker(name)[0]]
    prefixes = {"decoder", "encoder", "tgt", "memory", "pixel"} | {marker(n)[1] for n in tensors}
    starts = {name: name for name in tensors}
    if has_decoder and "labels" in starts:
        starts["labels"] = "decoder"
    prefixes = {p for p in prefixes if any(starts[name].startswith(p) for name in contents)}
    prefixes -= {"src", "input", "x"}  # These are the main input, as is what has no prefix.
    sides: dict[str, dict[str, Tensor]] = {}
    for name, tensor in tensors.items():
        side = max(filter(starts[name].startswith, prefixes), key=len, default="")
        sides.setdefault(side, {})[name] = tensor
    return [s for side, own in sides.items() for s in _marked(own, side) or _unmarked(own)]


def _marked(tensors: dict[str, Tensor], side: str) -> list[Stream]:
    """Each mark takes the arguments that fit it, of those that no surer one has taken."""
    if (pixels := tensors.get(PIXELS)) is not None and pixels.ndim == 3:
        alike = [name for name, t in tensors.items() if t.shape[-2:] == pixels.shape[-2:]]
        lines = {-2: (pixels.cpu() != 0).any(dim=2), -1: (pixels.cpu() != 0).any(dim=1)}
        return [Stream(PIXELS, r, {key: [a] for key in alike}) for a, r in lines.items()]
    streams: list[Stream] = []
    free = dict(tensors)
    for kind, name in ((k, n) for k in _MARKS for n in tensors if marker(n)[0] == k):
        mask, contents = tensors[name].cpu(), [free[n] for n in free if not marker(n)[0]]
        if kind == "lengths":
            own = next((s for s in streams if s.real.sum(dim=1).tolist() == mask.tolist()), None)
            if own:
                own.axes[name] = []
                continue
        is_sure = kind in ("attention", "key_padding")
        if (streams and not is_sure and name not in free) or not (contents or is_sure):
            continue
        real = _of_lengths(name, mask, contents) if kind == "lengths" else _of_mask(name, mask)
        if real is None or any(torch.equal(real, stream.real) for stream in streams):
            continue
        axes = {key: found for key in free if (found := _axes(key, free[key], real.shape[1]))}
        if all(marker(key)[0] for key in axes):
            raise InputError(
                f"`{name}` marks {real.shape[1]} tokens, and no input is left that it could belong "
                "to. Give it their shape, and if there are several, start their names alike."
            )
        streams.append(Stream(name, real, axes | ({name: []} if kind == "lengths" else {})))
        free = {key: tensor for key, tensor in free.items() if key not in axes}
    labels = tensors.get("labels", torch.empty(0)).cpu()
    if side == "decoder" and [*tensors] == ["labels"] and (labels == _NO_LABEL).any():
        return [Stream("labels", labels != _NO_LABEL, {"labels": [1]})]
    return streams


def _unmarked(tensors: dict[str, Tensor]) -> Iterator[Stream]:
    """Ids, or steps × features either way round. They have no padding, but the model may add it."""
    name, first = next(iter(tensors.items()))
    if first.ndim == 3 or (first.ndim == 2 and not first.is_floating_point()):
        for axis, n in enumerate(first.shape[1:], start=1):
            axes = {key: [axis] for key, t in tensors.items() if t.shape[axis : axis + 1] == (n,)}
            yield Stream(name, torch.ones(len(first), n, dtype=torch.bool), axes, is_marked=False)


def _axes(name: str, tensor: Tensor, n_tokens: int) -> list[int]:
    """A mask may have the tokens on two axes, and a signal may have them after its channels."""
    axes = [axis for axis in range(1, tensor.ndim) if tensor.shape[axis] == n_tokens]
    if marker(name)[0]:
        return axes[-2:]
    return [axis for axis in axes[:1] if axis == 1 or tensor.ndim == 3]


def _of_mask(name: str, mask: Tensor) -> Tensor | None:
    """The real tokens, or None if it marks no padding."""
    kind = marker(name)[0]
    if mask.ndim < 2:
        return None
    if mask.ndim > 2:  # A row of keys for each query.
        mask = mask.reshape(len(mask), -1, mask.shape[-1] if mask.shape[-1] > 1 else mask.shape[-2])
    else:
        mask = mask[:, None]
    if kind in ("attention", "key_padding"):
        is_added = mask.is_floating_point() and mask.min() < 0  # It is added to attention's logits.
        return (mask != 0 if kind == "attention" and not is_added else mask == 0).any(dim=1)
    marks = mask[:, -1] != 0
    changes = marks.diff(dim=1).sum(dim=1)
    if not changes.any() or (kind == "other" and changes.max() > 1):
        return None
    if kind == "padding" and not changes.all():  # No input is all padding.
        return marks == marks[changes.argmin(), 0]
    raise InputError(f"`{name}` may mark padding, but does not say with which value. {_ADD_MASK}")


def _of_lengths(name: str, lengths: Tensor, contents: list[Tensor]) -> Tensor | None:
    if lengths.ndim != 1 or (lengths % 1).any():
        return None
    longest = int(lengths.max())
    sizes = [n for n in contents[0].shape[1:3] if n >= longest]
    if len(sizes := [longest] if longest in sizes else sizes) > 1:
        raise InputError(f"`{name}` could count along either axis of the inputs. {_ADD_MASK}")
    return torch.arange(sizes[0]) < lengths[:, None] if sizes else None


def declared_ids(model: nn.Module) -> set[int]:
    """The ids with which a model says that it is padded."""
    config = getattr(model, "config", None)
    ids = [getattr(module, "padding_idx", None) for module in model.modules()]
    ids += [getattr(config, name, None) for name in ("pad_token_id", "eos_token_id")]
    return {each for each in ids if isinstance(each, int)}


def filler(ids: Tensor, declared: Collection[int]) -> int | None:
    """The id that fills the rows out most at one end, of those that occur nowhere else."""
    counts = {}
    for from_end in (ids, ids.flip(1)):
        for candidate in from_end[:, 0].unique().tolist():
            found = from_end == candidate
            filled = found.cumprod(dim=1).sum(dim=1)
            # One such id at the end of some rows could as well be a word.
            if filled.max() >= (1 if candidate in declared else 2) and (
                filled.min() < filled.max() < ids.shape[1] and filled.sum() == found.sum()
            ):
                counts[candidate] = int(filled.sum())
    return max(counts, key=counts.__getitem__, default=None)


class OwnPadding(TorchFunctionMode):
    """Notes the padding that a model adds while it runs, as Longformer does to fill its windows.

    Each is (the size before, how many at the start, how many at the end). `padded` is by torch's
    `pad`, and `joined` by `cat`, with which a model also adds tokens of its own.
    """

    def __init__(self, declared: Collection[int]) -> None:
        super().__init__()
        self._fillers = {0, *declared}
        self.padded: set[tuple[int, int, int]] = set()
        self.joined: set[tuple[int, int, int]] = set()

    def __enter__(self) -> "OwnPadding":
        self.padded, self.joined = set(), set()
        return super().__enter__()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        made = func(*args, **kwargs)
        if func is nn.functional.pad and (kwargs.get("value") or 0) in self._fillers:
            sides = zip(args[0].shape[::-1], args[1][::2], args[1][1::2], strict=False)
            if made.dtype != torch.bool:  # A mask may grow for a token that the model adds.
                self.padded |= {(n, int(a), int(b)) for n, a, b in sides if min(a, b) >= 0 < a + b}
        elif func is torch.cat and args and len(args[0]) == 2 and all(t.numel() for t in args[0]):
            axis = args[1] if args[1:] else kwargs.get("dim", 0)
            (a, is_before), (b, is_after) = ((t.shape[axis], self._is_filler(t)) for t in args[0])
            if made.dtype != torch.bool and is_before != is_after:
                self.joined.add((b, a, 0) if is_before else (a, 0, b))
        return made

    def _is_filler(self, part: Tensor) -> bool:
        first, fillers = part[(0,) * part.ndim], {0} if part.is_floating_point() else self._fillers
        return first.item() in fillers and bool((part == first).all())
