"""The widget behind every demo: pictures, shapes on top, things to drag, and perhaps a slider."""

import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import anywidget
import numpy as np
import traitlets
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from PIL import Image

from detlab.core.photos import data_url
from detlab.drawing import NotebookFigure, draw_boxes, png_base64

Bundle = dict[str, object]  # what a notebook can show, by MIME type


class Shape(NamedTuple):
    """Something to draw over a demo's pictures."""

    kind: str  # "box", "line" or "text"
    points: ArrayLike  # x, y, x, y, ... in the demo's pixels
    color: str = "black"
    dashed: bool = False
    fill: float = 0
    text: str = ""
    anchor: str = "start"
    handle: str = ""  # the entry of the state, an (x, y), that dragging this box changes


def text(x: float, y: float, words: str, anchor: str = "start") -> Shape:
    """Words whose "start", "middle" or "end" lies at (x, y)."""
    return Shape("text", (x, y), text=words, anchor=anchor)


class Demo(anywidget.AnyWidget):
    """`draw` takes the state's entries as keywords, and returns shapes and a caption."""

    _esm = Path(__file__).with_name("canvas.js").read_text(encoding="utf-8")
    question = traitlets.Unicode().tag(sync=True)
    size = traitlets.Tuple().tag(sync=True)
    slider = traitlets.Tuple().tag(sync=True)  # name, lowest, highest and step of the state's `value`
    pictures: traitlets.List[dict[str, object]] = traitlets.List().tag(sync=True)
    state = traitlets.Dict().tag(sync=True)
    frame = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        draw: Callable[..., tuple[list[Shape], str]],
        photos: Sequence[tuple[Image.Image, Sequence[float]]] = (),
        **traits: object,
    ) -> None:
        self._draw = draw
        self._photos = photos
        pictures = [{"href": data_url(photo, "png"), "box": list(box)} for photo, box in photos]
        super().__init__(pictures=pictures, **traits)

    @traitlets.observe("state")
    def _redraw(self, _: object) -> None:
        shapes, caption = self._draw(**self.state)
        self.frame = {"shapes": [_as_json(shape) for shape in shapes], "caption": caption}

    def _repr_mimebundle_(self, **options: Bundle) -> tuple[Bundle, Bundle]:
        """A still picture comes along, for readers without a kernel."""
        bundle, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        description = f"A live demo. {self.question}"
        still = {"text/plain": description, "image/png": png_base64(self._still())}
        alt_text = f"{description} {self.frame['caption']}"
        return bundle | still, metadata | {"image/png": {"alt": alt_text}}

    def _still(self) -> NotebookFigure:
        width, height = self.size
        figure = NotebookFigure((width / 80, height / 80 + 1))
        ax = figure.subplots()
        for photo, (x1, y1, x2, y2) in self._photos:
            ax.imshow(photo, extent=(x1, x2, y2, y1))
        for entry in self.frame["shapes"]:
            _draw_shape(ax, Shape(**entry))
        ax.set(xlim=(0, width), ylim=(height, 0), aspect="equal", xticks=[], yticks=[], frame_on=False)
        ax.set_title(textwrap.fill(self.question, width // 8), size=10, weight="bold", parse_math=False)
        ax.set_xlabel(f"{self.frame['caption']}\n(Run this cell to move things.)", parse_math=False)
        return figure


def _as_json(shape: Shape) -> dict[str, object]:
    points = np.ravel(shape.points).round(1).tolist()
    return shape._replace(points=points)._asdict()


def _draw_shape(ax: Axes, shape: Shape) -> None:
    """As canvas.js draws it in the browser."""
    style = "--" if shape.dashed else "-"
    points = np.reshape(shape.points, (-1, 2))
    if shape.kind == "box":
        draw_boxes(ax, points, colors=shape.color, style=style, fill=shape.fill, width=1.5)
    elif shape.kind == "line":
        ax.plot(*points.T, style, color=shape.color, linewidth=1.5)
    else:
        x, y = points[0]
        side = {"start": "left", "middle": "center", "end": "right"}[shape.anchor]
        plate = {"facecolor": "white", "edgecolor": "none", "pad": 0.5, "alpha": 0.8}
        ax.text(x, y, shape.text, ha=side, size=9, bbox=plate, zorder=5, parse_math=False)
