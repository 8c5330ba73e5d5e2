"""A folder that is being labelled: what each photo's labels are now, and changing them safely."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from detlab.core.errors import CourseError, LabelError
from detlab.core.files import write_whole
from detlab.core.photos import find_photos
from detlab.labels import read_labels
from detlab.labels.drawn import (
    DRAWN_FILE,
    Box,
    DrawnPhoto,
    drawn_photos,
    drawn_text,
    is_whole_copy,
    labelled_boxes,
)
from detlab.labels.layers import drawn_above, read_originals

LOCK_SECONDS = 10


class PhotoLabels(NamedTuple):
    """A photo with no boxes is not labelled yet, unless it is marked as empty."""

    boxes: tuple[Box, ...] = ()
    empty: bool = False


def merged(current: PhotoLabels, before: PhotoLabels, after: PhotoLabels) -> PhotoLabels:
    """`current` with the change from `before` to `after`, so that what others did meanwhile stays."""
    removed = Counter(before.boxes) - Counter(after.boxes)
    added = Counter(after.boxes) - Counter(before.boxes)
    # `|` takes the larger count, so a box that both sides added is there once.
    boxes = (Counter(current.boxes) - removed) | Counter({box: after.boxes.count(box) for box in added})
    empty = current.empty if before.empty == after.empty else after.empty
    return PhotoLabels(tuple(boxes.elements()), empty and not boxes)


class LabelFolder:
    """The folder's own labels are read once. The drawn ones are read again whenever their file has changed.

    files    each photo's resolved file, by its path from the folder
    skipped  the paths of the files that are neither photos nor labels
    """

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise CourseError(f"There is no folder at {folder}.")
        folder = folder.resolve()  # the kernel may change its directory later
        photos, skipped = find_photos(folder)
        # A file further out would have the last word on these photos, so the changes go there.
        outer_files = list(drawn_above(folder))
        if outer_files:
            folder = outer_files[-1].parent
        self.folder = folder
        self.files = {photo.relative_to(folder).as_posix(): photo.resolve() for photo in photos}
        self.skipped = [file.relative_to(folder).as_posix() for file in skipped]
        self._file = folder / DRAWN_FILE
        self._content: bytes | None = None
        self._drawn: dict[Path, DrawnPhoto] = {}
        self._originals = read_originals(folder)
        # Other labels may be there but unreadable, and only format 1 is read without them.
        self._stays_whole_copy = self._originals is None and is_whole_copy(self._file)
        if self._originals is not None and "score" in self._originals:
            if not self._file.is_file():
                raise LabelError(f"{folder} holds detections. Move them elsewhere, or remove their scores.")
            self._originals = None
        self._own_boxes = labelled_boxes(self._originals, folder)
        self.refresh()

    def classes(self) -> list[str]:
        """The folder's own classes, used or not, and then those that were drawn."""
        own = [] if self._originals is None else map(str, self._originals.classes)
        drawn = sorted({box.label for photo in self._drawn.values() for box in photo.boxes})
        return list(dict.fromkeys([*own, *drawn]))

    def own_labels(self, name: str) -> PhotoLabels:
        """What the folder's other label files say about this photo."""
        boxes = self._own_boxes.get(self.files[name])
        return PhotoLabels() if boxes is None else PhotoLabels(boxes, empty=not boxes)

    def labels(self, name: str) -> PhotoLabels:
        """What counts for this photo, as of the last `refresh` or `change`."""
        photo = self._drawn.get(self.files[name])
        return self.own_labels(name) if photo is None else PhotoLabels(photo.boxes, empty=not photo.boxes)

    def refresh(self) -> None:
        """Take in what another labeller, or a spreadsheet, has saved."""
        content = self._file.read_bytes() if self._file.exists() else None
        if content == self._content:
            return
        if content is None:
            self._drawn = {}
        else:
            drawn = read_labels(self._file)
            if "score" in drawn:
                raise LabelError(f"{self._file} holds detections. Rename it, or remove their scores.")
            self._drawn = drawn_photos(self._originals, drawn, self.folder)
        self._content = content

    def change(self, name: str, size: tuple[int, int], before: PhotoLabels, after: PhotoLabels) -> None:
        """Save one edit of a photo of that (width, height). If this raises, nothing has changed."""
        with FileLock(self.folder / f".{DRAWN_FILE}.lock", timeout=LOCK_SECONDS):
            self.refresh()
            labels = merged(self.labels(name), before, after)
            own = self.own_labels(name)
            is_as_found = Counter(labels.boxes) == Counter(own.boxes) and labels.empty == own.empty
            drawn = dict(self._drawn)
            if is_as_found or labels == PhotoLabels():
                drawn.pop(self.files[name], None)
            else:
                drawn[self.files[name]] = DrawnPhoto(name, *size, labels.boxes)
            self._write(drawn)

    def _write(self, drawn: dict[Path, DrawnPhoto]) -> None:
        if drawn:
            content = drawn_text(drawn.values(), whole_copy=self._stays_whole_copy).encode()
            write_whole(self._file, content)
        else:
            content = None
            self._file.unlink(missing_ok=True)
        self._drawn = drawn
        self._content = content
