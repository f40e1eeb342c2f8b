"""The figure class that all plots return."""

import io

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """A figure that pyplot does not track, and that shows itself in Jupyter all the same."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=100)
        return image.getvalue()
