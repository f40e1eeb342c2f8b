"""Several factors in one label, as in `look_neg`."""

import re
from collections.abc import Sequence
from statistics import mode

import pandas as pd

from neuroabstract.core.errors import named, refusal

_PART = r"\{([^{}:]*)(?::([1-9]\d{0,2}))?\}"
_MOST_PARTS = 12


class Packing:
    """A column and the form of its labels, read from text such as `trial_type={cue}_{valence}`.

    A named part never holds the text that stands next to it in the form. `{}` passes over anything,
    and `{cue:2}` is two characters long. `names` are the columns that it makes.
    """

    def __init__(self, text: str) -> None:
        self.column, _, self.form = (part.strip() for part in text.partition("="))
        pieces = re.split(_PART, self.form)
        fixed, names, widths = pieces[::3], [*map(str.strip, pieces[1::3])], pieces[2::3]
        self.names = [name for name in names if name]
        if not (self.column and self.names) or re.search("[{}]", "".join(fixed)):
            raise refusal("split", text, "give a column and its form, as in trial_type={a}_{b}")
        if len(set(self.names)) < len(self.names) or len(names) > _MOST_PARTS:
            raise refusal("split", text, f"give up to {_MOST_PARTS} parts, each named once")
        between = fixed[1:-1]
        if not all(map(any, zip(widths, between, widths[1:], strict=False))):
            raise refusal("split", text, "give parts that touch a width, as in {a:1}{b}")
        self._strict = self._lax = re.escape(fixed[0])
        for i, (name, width, after) in enumerate(zip(names, widths, fixed[1:], strict=True)):
            stops = "".join(f"(?!{re.escape(s)})" for s in between[max(0, i - 1) : i + 1] if s)
            self._strict += _part(name, width, stops) + re.escape(after)
            self._lax += _part(name, width, "") + re.escape(after)

    def unpack(self, label: str) -> dict[str, str] | None:
        """The parts of a label by name, or None if it does not have this form."""
        match = re.fullmatch(self._strict, label, re.IGNORECASE)
        return dict(zip(self.names, map(str.strip, match.groups()), strict=True)) if match else None

    def is_ambiguous(self, label: str) -> bool:
        """Whether a label fails to match only because it has more parts than the form."""
        return not self.unpack(label) and bool(re.fullmatch(self._lax, label, re.IGNORECASE))


def _part(name: str, width: str | None, stops: str) -> str:
    """The regular expression of a part. `stops` must hold at each character of a named one."""
    body = f".{{{width}}}" if width else f"(?:{stops}.)+" if name else ".*"
    return f"({body})" if name else body


def split_hint(conditions: pd.DataFrame, absent: Sequence[str]) -> str:
    """A sentence with the `split` that would make these factors, if a column looks packed."""
    for name, column in sorted(conditions.items(), key=lambda item: item[0] != "trial_type"):
        labels = [x for x in column.dropna().unique()[:1000] if isinstance(x, str)]
        cut = [re.split(r"([_/ :|.,-]+)", x) for x in labels if not re.fullmatch(r"[-\d.,]+", x)]
        shape = mode([tuple(pieces[1::2]) for pieces in cut if len(pieces) > 1] or [()])
        alike = [pieces for pieces in cut if tuple(pieces[1::2]) == shape]
        levels = [set(piece) for piece in zip(*alike, strict=True)]
        varying = [i for i, seen in enumerate(levels) if len(seen) > 1]
        recurring = [i for i in varying if len(levels[i]) < len(alike)]
        if len(recurring) < max(2, len(absent)):
            continue
        names = dict(zip(recurring, absent or ["first", "second"], strict=False))
        form = (f"{{{names.get(i, '')}}}" if i in varying else x for i, x in enumerate(alike[0]))
        typed = f"{name}={''.join(form)}"
        flag = named("split", typed).replace(f" {typed}", f" '{typed}'")
        return f" If labels such as '{''.join(alike[0])}' hold them in that order, add {flag}."
    return ""
