"""What all figures share."""

import io
from collections.abc import Mapping
from dataclasses import dataclass

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """A figure that pyplot does not track, and that shows itself in Jupyter all the same."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=100)
        return image.getvalue()


@dataclass(frozen=True)
class Caption:
    """The words of a figure of regions: its title, its values' name, and what is significant."""

    title: str
    label: str
    threshold: str


def legend(axes: Axes, entries: Mapping[str, Artist]) -> None:
    """Add a legend whose labels are plain text, whatever a user put in them."""
    drawn = axes.legend(entries.values(), len(entries) * ["-"], frameon=False)
    for text, label in zip(drawn.get_texts(), entries, strict=True):
        text.set(text=label, parse_math=False)
