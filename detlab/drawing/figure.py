"""Figures that need no screen."""

import base64
import io

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """A figure that needs no pyplot, and so no screen, and still shows itself as a cell's result."""

    def __init__(self, inches: tuple[float, ...]) -> None:
        super().__init__((inches[0], inches[1]), dpi=80, layout="constrained")

    def _repr_png_(self) -> str:
        return png_base64(self)


def png_base64(figure: Figure) -> str:
    """The figure as a PNG, in the form that notebooks and web pages embed."""
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return base64.b64encode(png.getvalue()).decode()
