"""Which places of a layer's output are pooled: those of real tokens, and of the chosen ones."""

from collections.abc import Iterator, Sequence
from math import prod

import torch
from torch import Tensor, nn

from neuroabstract.ann.inputs import Inputs, misfit_tokens
from neuroabstract.ann.layout import Call
from neuroabstract.ann.padding import Stream, check_not_empty
from neuroabstract.core.errors import InputError, counted

_STRIDING = nn.Conv1d, nn.AvgPool1d, nn.MaxPool1d


class Places:
    """Matches one layer's places to the tokens of the streams that it follows."""

    def __init__(self, call: Call, calls: Sequence[Call], inputs: Inputs) -> None:
        self._name, self._inputs = call.name or "model", inputs
        self._losses = {s: n for s, n in call.losses.items() if n} or call.losses
        earlier = (each.module for each in calls[: calls.index(call) + 1])
        strides = (torch.tensor(m.stride).item() for m in earlier if isinstance(m, _STRIDING))
        self._stride = int(prod(strides))

    def pooled(self, rows: Tensor, shape: Sequence[int]) -> Tensor:
        """(n_rows, n_places): True for those to pool, of a batch whose places have this shape."""
        tokens, size = self._inputs.tokens, prod(shape)
        fitting = [s for s in self._losses if tokens is None or s.real.shape == tokens.shape]
        found = [m for s in fitting if len(shape) == 1 for m in self._matches(s, rows, size)]
        if found and all(torch.equal(marks, found[0]) for marks in found):
            return found[0]
        if tokens is None:
            if not (found or any(self._may_hide_padding(s, rows, shape) for s in self._losses)):
                return torch.ones(len(rows), size, dtype=torch.bool)
        elif tokens.shape[1] == size and not any(self._losses[stream] == 1 for stream in fitting):
            check_not_empty(tokens, "`tokens`")
            return tokens[rows]
        elif stream := next((s for s in self._losses if s.fed[rows[0]].sum() == size), None):
            raise misfit_tokens(stream.real.shape)
        given = [f" for {counted(int(s.fed[rows[0]].sum()), 'token')}" for s in self._losses]
        raise InputError(
            f"Layer '{self._name}' gives {' × '.join(map(str, shape))} places{''.join(given[:1])}, "
            "and it does not show which are tokens and which padding. Check feature_axis, give "
            f"`tokens` as a mask of its {size} places for each input, or choose another layer."
        )

    def _matches(self, stream: Stream, rows: Tensor, size: int) -> Iterator[Tensor]:
        """Its tokens as they were fed or as the model padded them, perhaps after strides."""
        chosen = stream.real
        if self._inputs.tokens is not None:
            check_not_empty(chosen := chosen & self._inputs.tokens, "`tokens`")
        fed = stream.cut(rows, chosen[rows])
        added = self._added(stream, fed.shape[1])
        forms = [fed, *(nn.functional.pad(fed, sides) for sides in added)]
        if self._inputs.tokens is None:
            forms += [marks[:, :: self._stride] for marks in forms]
        fitting = (marks for marks in forms if marks.shape[1] == size and marks.any(dim=1).all())
        return iter([fed]) if fed.shape[1] == size else fitting

    def _added(self, stream: Stream, n: int) -> list[list[int]]:
        """The padding that the model put before and after so many tokens."""
        own = self._inputs.own_padding
        # What it joins on whatever the length is a token, even if it holds zeros.
        added = own.padded | (set() if self._losses[stream] in (1, None) else own.joined)
        return [sides for size, *sides in added if size == n]

    def _may_hide_padding(self, stream: Stream, rows: Tensor, shape: Sequence[int]) -> bool:
        """More places than tokens are none if they grow evenly with them, as with a class token."""
        real = stream.cut(rows, stream.real[rows])
        n, loss = real.shape[1], self._losses[stream]
        if len(shape) > 1:
            return not real.all() or any(n + sum(own) in shape for own in self._added(stream, n))
        is_even = loss is None or (loss > 0 and loss * (n - 1) <= shape[0])
        return not real.all() or (shape[0] > n and not is_even)
