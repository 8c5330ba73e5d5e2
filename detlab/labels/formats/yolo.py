"""One text file to an image, and one box to a line.

YOLO     see yolo_rows.py
others   class [score] and a box in a `box_order` that the user names
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from math import prod
from pathlib import Path

import numpy as np
import pandas as pd

from detlab.core.errors import LabelError
from detlab.core.notes import tell
from detlab.labels.class_names import class_number, folders_near, read_yaml
from detlab.labels.formats import yolo_rows
from detlab.labels.image_names import AMBIGUOUS, MISSING, ImageIndex, plain
from detlab.labels.request import Request, some
from detlab.labels.sizes import box_scales, with_sizes
from detlab.labels.table import Labels, Locator, make_labels
from detlab.labels.text import (
    MAX_MEGABYTES_PER_IMAGE,
    numbered_lines,
    parse_numbers,
    read_text,
    require_relative,
    to_corners,
)

_NUMBER = re.compile(r"[-+]?([\d.,]*\d[\d.,]*(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


def has_rows(head: str) -> bool:
    """An empty file has them too: it is a photo with no objects."""
    lines = [line for _, line in islice(numbered_lines(head[:2000]), 3)]
    return not lines or any(map(_looks_like_row, lines))


def keypoint_count(yaml: Path) -> int:
    """How many numbers of each row are keypoints, by a data.yaml's `kpt_shape`. 0 for any other file."""
    if yaml.suffix.lower() not in (".yaml", ".yml") or "kpt_shape" not in read_text(yaml, megabytes=1):
        return 0
    shape = read_yaml(yaml).get("kpt_shape", ["0"])
    if not isinstance(shape, list) or not all(isinstance(size, str) and size.isdecimal() for size in shape):
        raise LabelError(f"{yaml}: `kpt_shape` should be a list of two whole numbers.")
    return prod(map(int, shape))


def read_rows(files: Sequence[Path], request: Request) -> Labels:
    """The files of a folder that has no data.yaml to say which belong."""
    if request.is_for_scoring:
        if request.sizes is not None and request.sizes["width"].notna().all():
            request = replace(request, photos=None)  # pictures that lie near detections may be smaller copies
    elif request.path.is_dir() and request.photos and not request.photos.folder and not has_scores(files):
        files = sorted([*files, *_files_of_other_photos(files, request)], key=str)
    nearby = (yaml for folder in folders_near(request.root) for yaml in folder.glob("data.y*ml"))
    keypoints = request.keypoints or next(map(keypoint_count, nearby), 0)
    return read_files(files, request, keypoints)


def read_files(files: Sequence[Path], request: Request, keypoints: int, splits: Sequence[str] = ()) -> Labels:
    """A file that does not exist stands for a photo with no objects."""
    order = request.box_order or "yolo"
    is_relative = order == "yolo" or order.startswith("relative")
    images = with_sizes(request.images_of_files(files), request.sizes)
    if splits:
        images["split"] = splits
    images["labelled"] = [file.exists() for file in files]
    if is_relative:
        files, images = _without_orphans(files, images, request)
    names, rows, file_of, locate = _split_lines(files)

    extra = {}
    if order == "yolo":
        rows = yolo_rows.without_keypoints(rows, keypoints, locate)
        is_truth = bool(splits) and not request.is_for_scoring
        if tracks := yolo_rows.track_ids(rows, file_of, is_truth):
            rows = [row if track < 0 else row[:-1] for row, track in zip(rows, tracks)]
            extra["track"] = np.array(tracks)
        rows = yolo_rows.boxes_around_polygons(rows, locate)
    corners, score = _boxes_and_scores(_table(rows, locate), order, locate)
    image = images.index[file_of]
    if is_relative:
        corners = corners * box_scales(images, image, locate)

    classes = {name: _class_of(name) for name in set(names)}
    labels = make_labels(
        image,
        np.array([classes[name] for name in names], object),
        corners,
        score=score,
        extra=extra,
        images=images,
        locate=locate,
    )
    labels.numbering, labels.keypoints = "YOLO", keypoints
    return labels


def _boxes_and_scores(
    values: np.ndarray, order: str, locate: Locator
) -> tuple[np.ndarray, np.ndarray | None]:
    """From (N, 4) or (N, 5) to xyxy (N, 4), still in the file's units, and any scores (N,)."""
    has_score = values.shape[1] == 5
    if order != "yolo":
        boxes = values[:, -4:]
        if order.startswith("relative"):
            require_relative(boxes, locate)
        return to_corners(boxes, order), values[:, 0] if has_score else None
    require_relative(values[:, :4], locate)
    if has_score:
        yolo_rows.require_score_last(values, locate)
    return to_corners(values[:, :4], "cxcywh"), values[:, 4] if has_score else None


def _class_of(text: str) -> str | int:
    number = class_number(text)
    return text if number is None else number


def has_scores(files: Sequence[Path]) -> bool:
    """Judged by one row. A detector's silence about a photo does not show that it was run on it."""
    first = next((file for file in files if file.stat().st_size), None)
    rows = _split_lines([first])[1] if first else []
    return bool(rows) and len(rows[0]) == 5 and not rows[0][-1].isdecimal()


def _files_of_other_photos(files: Sequence[Path], request: Request) -> list[Path]:
    """By YOLO's rule a photo without a label file has no objects, so a detection on it is false."""
    photos = request.images_of_files(files)["path"]
    pairs = {(file.parent, photo.parent) for file, photo in zip(files, photos) if isinstance(photo, Path)}
    taken = {(photo.parent, plain(photo.stem)) for photo in photos if isinstance(photo, Path)}
    others: dict[Path, Path] = {}
    for labels, folder in sorted(pairs):
        for photo in request.photos.photos_in(folder) if request.photos else ():
            if (folder, plain(photo.stem)) not in taken:
                others.setdefault(photo, labels / f"{photo.stem}.txt")
    return list(others.values())


def _without_orphans(
    files: Sequence[Path], images: pd.DataFrame, request: Request
) -> tuple[Sequence[Path], pd.DataFrame]:
    """Values from 0 to 1 mean nothing without their photo, but a few lost photos must not cost the whole set."""
    is_orphan = images["width"].isna().to_numpy(copy=True)
    if request.sizes is not None and is_orphan.any():
        rows = ImageIndex(request.sizes).find_each(images.index.tolist())
        if request.is_for_scoring and len(unclear := np.flatnonzero(is_orphan & (rows == AMBIGUOUS))):
            raise LabelError(
                f"{files[unclear[0]]} could be for several of the truth's images. Name one `split`."
            )
        is_orphan &= rows == MISSING  # any other is an image of the truth, whose size it does not know
    if is_orphan.all() or not is_orphan.any():
        return files, images
    orphans = [file for file, lost in zip(files, is_orphan) if lost and file.exists() and file.stat().st_size]
    if orphans and request.is_for_scoring and not request.split:
        raise LabelError(
            f"{orphans[0]}: the truth has no such image, or several. Are the two from different splits? "
            "To score only one, name it: `split`."
        )
    if orphans:
        names = some([file.name for file in orphans])
        tell(f"Label files left out, as their photo is missing or unreadable: {len(orphans)} ({names}).")
    return [file for file, lost in zip(files, is_orphan) if not lost], images[~is_orphan]


def _split_lines(files: Sequence[Path]) -> tuple[list[str], yolo_rows.Rows, list[int], Locator]:
    """Each row's class, its numbers and its file, and a way back to its line."""
    names, rows, file_of, line_of = [], [], [], []
    for index, file in enumerate(files):
        lines = list(numbered_lines(read_text(file, MAX_MEGABYTES_PER_IMAGE))) if file.exists() else []
        has_title = len(lines) > 1 and not re.search(r"[\s,;][-.]*\d+[\s,;.]", lines[0][1])
        for number, line in lines[has_title:]:
            name, *numbers = _fields(line)
            names.append(name)
            rows.append(numbers)
            file_of.append(index)
            line_of.append(number)
    return names, rows, file_of, lambda row: f"{files[file_of[row]]}, line {line_of[row]}"


def _fields(line: str) -> list[str]:
    """The class, which may have spaces in it, and then the numbers."""
    fields = line.replace(";", " ").replace(", ", " ").split()
    if len(fields) < 5:
        fields = line.replace(",", " ").split()
    if not fields[0].isdecimal():
        while len(fields) > 5 and not _NUMBER.fullmatch(fields[1]):
            fields[:2] = [" ".join(fields[:2])]
    return fields


def _looks_like_row(line: str) -> bool:
    """A row that has lost a value counts, so that it is reported and not passed over."""
    is_number = [bool(_NUMBER.fullmatch(field[:40])) for field in _fields(line)[:5]]
    return (len(is_number) == 5 and all(is_number[1:])) or (len(is_number) >= 3 and all(is_number))


def _table(rows: yolo_rows.Rows, locate: Locator) -> np.ndarray:
    width = len(rows[0]) if rows else 4
    for row, values in enumerate(rows):
        if len(values) not in (4, 5):
            raise LabelError(
                f"{locate(row)}: expected a class, four numbers for its box, and perhaps a score."
            )
        if len(values) != width:
            raise LabelError(
                f"{locate(row)}: of this line and {locate(0)}, only one has a score. Is a value missing?"
            )
    return parse_numbers(rows, width, locate)
