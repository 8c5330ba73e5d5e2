"""The widget behind every demo: pictures, shapes on top, things to drag, and perhaps a slider."""

import base64
import io
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import anywidget
import numpy as np
import traitlets
from PIL import Image

from detlab.drawing import NotebookFigure, draw_boxes, png_base64


class Shape(NamedTuple):
    kind: str  # "box", "line" or "text"
    points: Any  # x, y, x, y, ... in the demo's pixels
    color: str = "black"
    dashed: bool = False
    fill: float = 0
    text: str = ""
    anchor: str = "start"
    handle: str = ""  # the entry of the state, an (x, y), that dragging this box changes


def text(x: float, y: float, words: str, anchor: str = "start") -> Shape:
    return Shape("text", (x, y), text=words, anchor=anchor)


class Demo(anywidget.AnyWidget):
    """`draw` takes the state's entries as keywords, and returns shapes and a caption."""

    _esm = Path(__file__).with_name("canvas.js").read_text(encoding="utf-8")
    question = traitlets.Unicode().tag(sync=True)
    size = traitlets.Tuple().tag(sync=True)
    slider = traitlets.Tuple().tag(sync=True)  # name, lowest, highest and step of the state's `value`
    pictures: Any = traitlets.List().tag(sync=True)
    state: Any = traitlets.Dict().tag(sync=True)
    frame: Any = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        draw: Callable[..., tuple[list[Shape], str]],
        photos: Sequence[tuple[Image.Image, Sequence[float]]] = (),
        **traits: Any,
    ) -> None:
        self._draw, self._photos = draw, photos
        pictures = [{"href": _data_url(photo), "box": list(box)} for photo, box in photos]
        super().__init__(pictures=pictures, **traits)

    @traitlets.observe("state")
    def _redraw(self, _: Any) -> None:
        shapes, caption = self._draw(**self.state)
        plain = [
            shape._replace(points=np.ravel(shape.points).round(1).tolist())._asdict() for shape in shapes
        ]
        self.frame = {"shapes": plain, "caption": caption}

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """A still picture comes along, for readers without a kernel."""
        bundle, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        description = f"A live demo. {self.question}"
        still = {"text/plain": description, "image/png": png_base64(self._still())}
        return bundle | still, metadata | {"image/png": {"alt": f"{description} {self.frame['caption']}"}}

    def _still(self) -> NotebookFigure:
        width, height = self.size
        figure = NotebookFigure((width / 80, height / 80 + 1))
        ax = figure.subplots()
        for photo, (x1, y1, x2, y2) in self._photos:
            ax.imshow(photo, extent=(x1, x2, y2, y1))
        for shape in (Shape(**entry) for entry in self.frame["shapes"]):
            style, points = "--" if shape.dashed else "-", np.reshape(shape.points, (-1, 2))
            if shape.kind == "box":
                draw_boxes(ax, shape.points, colors=shape.color, style=style, fill=shape.fill, width=1.5)
            elif shape.kind == "line":
                ax.plot(*points.T, style, color=shape.color, linewidth=1.5)
            else:
                side = {"start": "left", "middle": "center", "end": "right"}[shape.anchor]
                plate = {"facecolor": "white", "edgecolor": "none", "pad": 0.5, "alpha": 0.8}
                ax.text(
                    points[0, 0],
                    points[0, 1],
                    shape.text,
                    ha=side,
                    size=9,
                    bbox=plate,
                    zorder=5,
                    parse_math=False,
                )
        ax.set(xlim=(0, width), ylim=(height, 0), aspect="equal", xticks=[], yticks=[], frame_on=False)
        ax.set_title(textwrap.fill(self.question, width // 8), size=10, weight="bold", parse_math=False)
        ax.set_xlabel(f"{self.frame['caption']}\n(Run this cell to move things.)", parse_math=False)
        return figure


def _data_url(photo: Image.Image) -> str:
    png = io.BytesIO()
    photo.save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
