"""Drawing boxes in a notebook: the kernel's side. It answers each request of labeller_link.js."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from detlab.core.errors import CourseError
from detlab.core.photos import data_url, load_photo, shrunk
from detlab.drawing import PALETTE, YELLOW
from detlab.labels.drawn import Box
from detlab.widgets.label_folder import LabelFolder, PhotoLabels

SHOWN_SIDE = 1600
Message = dict[str, Any]  # JSON, to or from the browser


def _source(*names: str) -> str:
    return "\n".join(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in names)


class Labeller(anywidget.AnyWidget):
    """Draw boxes on a folder's photos. Every change is saved at once, to `drawn_labels.csv` in that folder.

    The folder's other label files stay untouched, and `read_labels(folder)` lays the changes over them.
    See docs/labeller.md.
    """

    _esm = _source("labeller_link.js", "labeller_canvas.js", "labeller.js")  # anywidget loads one module
    _css = _source("labeller.css")
    photos: traitlets.List[str] = traitlets.List().tag(sync=True)
    skipped: traitlets.List[str] = traitlets.List().tag(sync=True)
    classes: traitlets.List[str] = traitlets.List().tag(sync=True)
    colors = traitlets.List([*PALETTE, YELLOW]).tag(sync=True)

    def __init__(self, folder: str | PathLike[str], classes: Sequence[str]) -> None:
        self._folder = LabelFolder(Path(folder).expanduser())
        self._sizes: dict[str, tuple[int, int]] = {}  # of the photos shown so far
        self._last_saved: dict[str, int] = {}  # for each view of this widget, the number of its last edit
        photos, skipped = list(self._folder.files), self._folder.skipped
        if not photos:
            others = f" These files are not read as photos: {', '.join(skipped[:5])}." if skipped else ""
            raise CourseError(f"There are no photos to label in {folder}.{others}")
        super().__init__(
            photos=photos, skipped=skipped, classes=_all_classes(classes, self._folder.classes())
        )
        self.on_msg(lambda _widget, request, _buffers: self.send(self.answer(request)))

    def __repr__(self) -> str:
        return f"A labeller for {len(self.photos)} photos. Run this cell to use it."

    def answer(self, request: Message) -> Message:
        """The reply to a request to "show" a photo, to "edit" one, or to "ping". It repeats the request's id."""
        reply = {"view": request["view"], "number": request["number"]}
        try:
            if request["kind"] == "show":
                return reply | self._show(request["photo"])
            if request["kind"] == "edit":
                return reply | self._edit(request)
        except (CourseError, OSError) as error:
            return reply | {"error": str(error)}
        return reply

    def _show(self, name: str | None) -> Message:
        self._folder.refresh()
        if name is None:
            unlabelled = (photo for photo in self.photos if self._folder.labels(photo) == PhotoLabels())
            name = next(unlabelled, self.photos[0])
        try:
            photo = load_photo(self._folder.folder / name)
        except (CourseError, OSError) as error:
            return self._state(name) | {"unreadable": str(error)}
        self._sizes[name] = photo.size
        shown, _ = shrunk(photo, SHOWN_SIDE / max(photo.size))
        return self._state(name) | {"picture": data_url(shown, "jpeg", quality=88), "size": photo.size}

    def _edit(self, request: Message) -> Message:
        name, view = request["photo"], request["view"]
        if name not in self._sizes:
            raise CourseError(f"{name} has not been shown, so it cannot be changed.")
        if request["number"] > self._last_saved.get(view, 0):  # or else it came twice
            before, after = _from_browser(request["before"]), _from_browser(request["after"])
            self._folder.change(name, self._sizes[name], before, after)
            self._last_saved[view] = request["number"]
        return self._state(name)

    def _state(self, name: str) -> Message:
        return {
            "photo": name,
            "labels": _for_browser(self._folder.labels(name)),
            "own": _for_browser(self._folder.own_labels(name)),
            "labelled": [self._folder.labels(photo) != PhotoLabels() for photo in self.photos],
        }


def _all_classes(given: Sequence[str], known: list[str]) -> list[str]:
    """The given names first. One that the folder has in another letter case takes the folder's spelling."""
    if isinstance(given, str):
        given = [given]
    names = [str(name).strip() for name in given]
    spelling = {name.casefold(): name for name in known}
    names = [name if name in known else spelling.get(name.casefold(), name) for name in names if name]
    if not names and not known:
        raise CourseError('Name at least one class, as in Labeller(folder, ["cat"]).')
    return list(dict.fromkeys([*names, *known]))


def _for_browser(labels: PhotoLabels) -> Message:
    return {"boxes": [box._asdict() for box in labels.boxes], "empty": labels.empty}


def _from_browser(labels: Message) -> PhotoLabels:
    return PhotoLabels(tuple(Box(**box) for box in labels["boxes"]), labels["empty"])
