"""The labeller's file: the photos that a student changed, laid over a folder's other labels.

Format 1 was a copy of all the folder's labels. Format 2 holds only the changes, and has a column that says so.
docs/labeller.md describes both.
"""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from detlab.core.files import files_under, spreadsheet_text
from detlab.labels.table import CORNERS, FLAGS, Labels, image_table, make_labels

DRAWN_FILE = "drawn_labels.csv"
_FORMAT_COLUMN = "drawn_format"


class Box(NamedTuple):
    """A box as a value: two boxes with the same fields are the same box."""

    label: str
    x1: float
    y1: float
    x2: float
    y2: float
    difficult: bool = False
    crowd: bool = False
    area: float | None = None


class DrawnPhoto(NamedTuple):
    """One photo of the file. Without boxes, it is marked as having no objects."""

    name: str  # its path from the folder
    width: float
    height: float
    boxes: tuple[Box, ...]


def is_whole_copy(file: Path) -> bool:
    """Whether this is a format-1 file, which makes sense without the folder's other labels."""
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.read(2**16).replace(b"\0", b"")  # a spreadsheet may have saved it as UTF-16
    return _FORMAT_COLUMN.encode() not in start.lower()


def drawn_text(photos: Iterable[DrawnPhoto], *, whole_copy: bool = False) -> str:
    """The file's content: a row for each box, and a row without a box for each empty photo."""
    rows = []
    for photo in sorted(photos, key=lambda photo: photo.name):
        about = {"image": photo.name, "width": photo.width, "height": photo.height}
        rows += [about | box._asdict() for box in photo.boxes] or [about]
    table = pd.DataFrame(rows, columns=["image", *Box._fields, "width", "height"])
    table[FLAGS] = table[FLAGS].eq(True).astype(int)
    table = table.drop(columns=[name for name in [*FLAGS, "area"] if not table[name].any()])
    if not whole_copy:
        table[_FORMAT_COLUMN] = 2
    return spreadsheet_text(table)


def image_files(labels: Labels, folder: Path) -> list[Path]:
    """Each image's file with links resolved, or where it would be if it is missing."""
    paths = labels.images.get("path", [None] * len(labels.images))
    return [
        (path if isinstance(path, Path) else folder / str(name)).resolve()
        for name, path in zip(labels.images.index, paths)
    ]


def labelled_boxes(labels: Labels | None, folder: Path) -> dict[Path, tuple[Box, ...]]:
    """The boxes of each labelled photo, by its resolved file."""
    if labels is None:
        return {}
    is_labelled = labels.images.get("labelled", [True] * len(labels.images))
    photos = zip(image_files(labels, folder), _boxes_by_image(labels), is_labelled)
    return {file: boxes for file, boxes, labelled in photos if labelled}


def drawn_photos(originals: Labels | None, drawn: Labels, folder: Path) -> dict[Path, DrawnPhoto]:
    """What the file changes, by each photo's resolved file."""
    whole_copy = is_whole_copy(folder / DRAWN_FILE)
    own_boxes = labelled_boxes(originals, folder)
    names = _current_names(originals, drawn, folder, whole_copy, set(own_boxes))
    class_names = _class_names(originals)
    sizes = drawn.images[["width", "height"]].to_numpy(float).tolist()

    photos: dict[Path, DrawnPhoto] = {}
    for name, (width, height), boxes in zip(names, sizes, _boxes_by_image(drawn)):
        file = (folder / name).resolve()
        boxes = tuple(box._replace(label=class_names.get(box.label, box.label)) for box in boxes)
        earlier = photos[file].boxes if file in photos else ()  # format 1 may have two names for a photo
        photos[file] = DrawnPhoto(name, width, height, earlier + boxes)
    if not whole_copy:
        return photos

    changed = {}
    for file, photo in photos.items():
        if file not in own_boxes or Counter(photo.boxes) != Counter(own_boxes[file]):
            # Each format-1 save doubled the boxes of a photo that had two names.
            changed[file] = photo._replace(boxes=tuple(dict.fromkeys(photo.boxes)))
    return changed


def lay_over(originals: Labels | None, drawn: Labels, folder: Path) -> Labels:
    """The originals, but with the drawn photos' boxes. `.images["drawn"]` says which photos those are."""
    if originals is None or "score" in originals:  # detections that lie in the folder are no labels
        originals = make_labels([], [], [])
    folder = folder.absolute()
    photos = drawn_photos(originals, drawn, folder)
    images, files = _all_images(originals, photos, folder)

    own_class = {str(name): name for name in originals.classes}  # a bare number stays a number
    rows = [
        {"image": name, **box._asdict(), "label": own_class.get(box.label, box.label)}
        for name, file in zip(images.index, files)
        if file in photos
        for box in photos[file].boxes
    ]
    kept = pd.DataFrame(originals[~originals["image"].isin(images.index[images["drawn"]])])
    columns = list(dict.fromkeys([*kept.columns, *(name for name in Box._fields if name in drawn)]))
    parts = [part for part in (kept, pd.DataFrame(rows, columns=columns)) if len(part)]
    table = pd.concat(parts or [kept], ignore_index=True).reindex(columns=columns)
    for flag in table.columns.intersection(FLAGS):
        table[flag] = table[flag].eq(True)

    def locate(row: int) -> str:
        if row < len(kept):
            return originals.locate(kept.index[row])
        return f"{folder / DRAWN_FILE}, {rows[row - len(kept)]['image']}"

    new_classes = sorted({row["label"] for row in rows} - set(originals.classes))
    labels = Labels(table.astype({name: float for name in [*CORNERS, "area"] if name in table}))
    labels.images, labels.locate, labels.numbering = images, locate, originals.numbering
    labels.classes = [*originals.classes, *new_classes]
    labels.class_ids = _continued(originals.class_ids, new_classes) if len(originals.class_ids) else []
    return labels


def _all_images(
    originals: Labels, photos: dict[Path, DrawnPhoto], folder: Path
) -> tuple[pd.DataFrame, list[Path]]:
    """The originals' images and then the new ones, and the resolved file of each."""
    own, files = originals.images, image_files(originals, folder)
    known = set(files)
    new_files = [file for file in photos if file not in known]
    # The originals may use a new photo's name for another one, which lies in a subfolder.
    new_names = [photos[file].name for file in new_files]
    new_names = [f"./{name}" if name in own.index else name for name in new_names]
    files += new_files

    images = image_table([*own.index, *new_names])
    for column in own:
        images[column] = [*own[column], *[None] * len(new_names)]
    if "id" in own:
        images["id"] = _continued(own["id"].tolist(), new_names)
    images["split"] = [*own.get("split", [""] * len(own)), *[""] * len(new_names)]
    images["drawn"] = np.array([file in photos for file in files], bool)
    images["labelled"] = images["drawn"] | (images["labelled"].eq(True) if "labelled" in own else True)

    paths = [*own.get("path", [None] * len(own)), *[None] * len(new_names)]
    sizes = images[["width", "height"]].to_numpy(float, copy=True)
    for row in np.flatnonzero(images["drawn"]):
        photo = photos[files[row]]
        if not isinstance(paths[row], Path) and files[row].is_file():
            paths[row] = folder / photo.name
        if photo.width > 0 and photo.height > 0:
            sizes[row] = photo.width, photo.height
    return images.assign(width=sizes[:, 0], height=sizes[:, 1], path=paths), files


def _continued(ids: Sequence[int | str], names: Sequence[str]) -> list[int | str]:
    """The ids, and an unused one for each new name."""
    numbers = [number for number in ids if not isinstance(number, str)]
    if len(numbers) < len(ids):
        return [*ids, *names]
    first = max(numbers, default=0) + 1
    return [*ids, *range(first, first + len(names))]


def _boxes_by_image(labels: Labels) -> list[tuple[Box, ...]]:
    table = pd.DataFrame(labels).reindex(columns=Box._fields)
    flags = table[FLAGS].eq(True).to_numpy().tolist()
    corners = table[CORNERS].to_numpy(float).tolist()
    areas = [None if pd.isna(area) else float(area) for area in table["area"]]
    boxes = [
        Box._make([str(label), *xyxy, *flag, area])
        for label, xyxy, flag, area in zip(table["label"], corners, flags, areas)
    ]
    return [tuple(boxes[row] for row in rows) for rows in labels.rows_by_image()]


def _class_names(originals: Labels | None) -> dict[str, str]:
    """Boxes may have been drawn on a YOLO set before its numbers were given names."""
    if originals is None or originals.numbering != "YOLO":
        return {}
    names = [str(name) for name in originals.classes]
    return {str(number): name for number, name in zip(originals.class_ids, names) if str(number) not in names}


def _current_names(
    originals: Labels | None, drawn: Labels, folder: Path, whole_copy: bool, labelled: set[Path]
) -> list[str]:
    """Each drawn photo's path from the folder. A photo that cannot be found keeps its name."""
    names = [str(name) for name in drawn.images.index]
    lost = {name for name in names if not (folder / name).is_file()}
    if not lost:
        return names

    # From the weakest evidence to the strongest. Only format 1 used the readers' names for photos.
    listed = {(folder / name).resolve() for name in names}
    guesses = _paths_by_name(drawn) if whole_copy else {}
    found = {name: file for name, file in guesses.items() if file.resolve() not in listed}
    # A photo that has labels of its own is not the lost one, except in format 1, which copied them.
    taken = set() if whole_copy else labelled | listed
    endings = _files_by_ending(folder)
    for name in lost:
        ending = _comparable(name)
        in_images = f"/{ending}".replace("/labels/", "/images/")[1:]  # format 1 named the label file's folder
        files = endings.get(ending) or endings.get(in_images, [])
        if len(files) == 1 and files[0].resolve() not in taken:
            found[name] = files[0]
    if whole_copy and originals is not None:
        found |= _paths_by_name(originals)
    moved = {name: Path(os.path.relpath(found[name], folder)).as_posix() for name in lost & found.keys()}
    return [moved.get(name, name) for name in names]


def _paths_by_name(labels: Labels) -> dict[str, Path]:
    paths = zip(labels.images.index, labels.images.get("path", ()))
    return {str(name): path for name, path in paths if isinstance(path, Path)}


def _files_by_ending(folder: Path) -> dict[str, list[Path]]:
    """images/train/a.jpg is listed under that path, under train/a.jpg and under a.jpg."""
    endings: dict[str, list[Path]] = {}
    for file in files_under(folder):
        parts = file.relative_to(folder).parts
        for start in range(len(parts)):
            endings.setdefault(_comparable("/".join(parts[start:])), []).append(file)
    return endings


def _comparable(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").strip().casefold()
