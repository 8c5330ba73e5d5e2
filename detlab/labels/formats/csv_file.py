"""CSV with a row for each box. The course's own has image,label,score,x1,y1,x2,y2; truth has no score."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from detlab.core.errors import LabelError
from detlab.core.files import spreadsheet_text
from detlab.core.photos import PHOTO_SUFFIXES
from detlab.labels.class_names import class_number
from detlab.labels.request import Request
from detlab.labels.sheet import Sheet, columns_of, first_rows, read_sheet
from detlab.labels.sizes import box_scales, with_sizes
from detlab.labels.splits import split_name
from detlab.labels.table import CORNERS, Labels, image_table, make_labels
from detlab.labels.text import require_relative, to_corners

# Each column's spellings, best first, in lower case and without punctuation.
_SPELLINGS = {
    "image": "image filename imagename file imagepath filepath path img imgname photo frame imageid name",
    "label": "label classname class labelname categoryname category name cls classid categoryid labelid",
    "score": "score confidence conf probability",
    "x1": "x1 xmin left bboxx", "y1": "y1 ymin top bboxy", "x2": "x2 xmax right", "y2": "y2 ymax bottom",
    "cx": "cx xcenter xcentre centerx xc", "cy": "cy ycenter ycentre centery yc", "x": "x", "y": "y",
    "w": "bboxwidth boxwidth w width", "h": "bboxheight boxheight h height",
    "width": "imagewidth imgwidth width", "height": "imageheight imgheight height",
    "difficult": "difficult", "crowd": "crowd iscrowd", "area": "area", "split": "split subset",
}  # fmt: skip
_LAYOUTS = {"xyxy": CORNERS, "xywh": ["x1", "y1", "w", "h"], "cxcywh": ["cx", "cy", "w", "h"], "": [*"xywh"]}
# The header that a file without one must be, by which of its cells are text and which are numbers.
_HEADERS = {
    "tnnnnt": "image x y w h label",
    "ttnnnn": "image label x y w h",
    "tnnnnn": "image x y w h label",
    "tnntnnnn": "image imagewidth imageheight label x y w h",
}
_NUMBER = re.compile(r"[-+\d.,\s]+([eE][-+]?\d+)?")
_ROBOFLOW_FILE = "_annotations.csv"  # without a header, it is RetinaNet's, which has corners


def has_boxes(head: str) -> bool:
    """Whether one of the first rows is a header for boxes, or a box."""
    return any(_is_header(row) or _missing_header(row) for row in first_rows(head))


def read_csv(files: Sequence[Path], request: Request) -> Labels:
    """A row with an image's name and no box is an image with no objects."""
    (file,) = files
    wanted = "image, label, x1, y1, x2, y2, and score for detections"
    sheet = read_sheet(file, _SPELLINGS, _is_header, wanted, _missing_header)
    given = request.box_order or ""
    box, order = _box_columns(sheet, given)
    _choose_name_columns(sheet, request.only_class)
    sheet = _with_namesakes_apart(sheet, request)
    images = request.with_photos(_images(sheet), file)

    sheet, empty = sheet.parted(box)
    names = sheet.texts("label") if "label" in sheet.columns else [request.only_class or ""] * len(sheet.rows)
    _require_no_lost_box(empty, set(names))
    is_scored = "score" in sheet.columns and (not sheet.rows or any(sheet.texts("score")))
    values = sheet.numbers([*box, "score"] if is_scored else box)  # (rows, 4 or 5)
    image = sheet.texts("image")
    corners = to_corners(values[:, :4], order)
    # One box_order may be meant for the other side of an evaluation, so pixels stay pixels.
    if given.startswith(("relative", "yolo")) and np.median(np.append(values[:, :4], 0)) <= 1:
        require_relative(values[:, :4], sheet.locate)
        corners = corners * box_scales(with_sizes(images, request.sizes), image, sheet.locate)
    else:
        sheet.require_no_thousands(box)
    extra: dict[str, np.ndarray] = {
        name: sheet.flags(name) for name in ("difficult", "crowd") if name in sheet.columns
    }
    if "area" in sheet.columns:
        extra["area"] = sheet.numbers(["area"], blank="nan")[:, 0]
    score = values[:, 4] if is_scored else None
    return make_labels(image, names, corners, score=score, extra=extra, images=images, locate=sheet.locate)


def read_sizes(path: Path) -> pd.DataFrame:
    """An image table from a CSV of image, width and height."""

    def is_header(row: list[str]) -> bool:
        return {"image", "width", "height"} <= columns_of(row, _SPELLINGS).keys()

    return _images(read_sheet(path, _SPELLINGS, is_header, "image, width, height"))


def _is_header(row: list[str]) -> bool:
    columns = columns_of(row, _SPELLINGS)
    return "image" in columns and any(columns.keys() >= set(names) for names in _LAYOUTS.values())


def _missing_header(row: list[str]) -> list[str] | None:
    """The header for a row that is a box already."""
    if not row or not _is_photo(row[0]):
        return None
    kinds = "".join("n" if _NUMBER.fullmatch(cell) else "t" for cell in row if cell.strip())
    return _HEADERS[kinds].split() if kinds in _HEADERS else None


def _is_photo(name: str) -> bool:
    return "." + name.strip().lower().rpartition(".")[2] in PHOTO_SUFFIXES and "." in name


def _box_columns(sheet: Sheet, given: str) -> tuple[list[str], str]:
    """The four columns of the box, and their order."""
    order, box = next((order, box) for order, box in _LAYOUTS.items() if sheet.columns.keys() >= set(box))
    if "w" in box and sheet.columns["w"] == sheet.columns.get("width"):
        del sheet.columns["width"]  # it is the box's
    given = "cxcywh" if given == "yolo" else given
    if not sheet.has_header:
        order = "xyxy" if sheet.path.name == _ROBOFLOW_FILE else given
        if not order:
            raise LabelError(
                f"{sheet.path} has no header. Add one, or give the box_order: xyxy, xywh or cxcywh."
            )
    elif not order:
        order = given
        if not order.endswith(("xywh", "cxcywh")):
            raise LabelError(
                f"{sheet.path}: x and y may be the corner or the centre. Give the box_order: xywh or cxcywh."
            )
    return box, order


def _choose_name_columns(sheet: Sheet, only_class: str | None) -> None:
    """A name beats a number, since a number means something only beside the list that it came from."""

    def cells(at: int) -> set[str]:
        return {row[at].strip() for row in sheet.rows[:1000]} - {""}

    def are_numbers(at: int) -> bool:
        return all(class_number(cell) is not None for cell in cells(at))

    def are_photos(at: int) -> bool:
        return bool(cells(at)) and all(map(_is_photo, cells(at)))

    plain_name = sheet.candidates({"name": "name"}, "name")  # of a class or of an image
    images = [at for at in sheet.candidates(_SPELLINGS, "image") if at not in plain_name or are_photos(at)]
    image = min(images or plain_name, key=lambda at: (not are_photos(at), are_numbers(at)))
    labels = [
        at
        for at in sheet.candidates(_SPELLINGS, "label")
        if at != image and not (at in plain_name and are_photos(at))
    ]
    unknown = [at for at in sheet.unknown_columns(_SPELLINGS) if cells(at)]
    if not labels and not only_class:
        texts = [at for at in unknown if not all(re.fullmatch(r"[-+\d.,e]+", cell) for cell in cells(at))]
        hinted = [at for at in unknown if re.search("class|label|type|categ", sheet.header[at].lower())]
        labels = texts or hinted
        if len(labels) != 1:
            raise LabelError(
                f"{sheet.path}: which column is the class? Call it `label`. If all boxes are of one class, "
                "give its name as `classes`."
            )
    sheet.columns["image"] = image
    sheet.columns.pop("label", None)
    if labels:
        sheet.columns["label"] = min(labels, key=are_numbers)


def _with_namesakes_apart(sheet: Sheet, request: Request) -> Sheet:
    """Each split may have a 0001.jpg of its own. Unless they are one photo, each gets its split in front."""
    if "split" not in sheet.columns:
        return sheet
    pairs = list(zip(sheet.texts("image"), sheet.texts("split")))
    distinct = pd.DataFrame(list(dict.fromkeys(pairs)), columns=["image", "split"])
    shared = distinct[distinct["image"].duplicated(keep=False) & distinct["split"].ne("")]
    shared = shared.assign(split=shared["split"].map(split_name)).drop_duplicates().set_index("image")
    photos = request.with_photos(shared, sheet.path).groupby("image")["path"]
    is_several = (photos.size() > 1) & (photos.nunique() != 1)
    several, at = set(is_several.index[is_several]), sheet.columns["image"]
    rows = [
        [*row[:at], f"{split}/{name}", *row[at + 1 :]] if name in several and split else row
        for row, (name, split) in zip(sheet.rows, pairs)
    ]
    return sheet._replace(rows=rows)


def _images(sheet: Sheet) -> pd.DataFrame:
    names = sheet.texts("image")
    if "" in names:
        raise LabelError(f"{sheet.locate(names.index(''))}: the image's name is missing.")
    table = image_table(names)
    if {"width", "height"} <= sheet.columns.keys():
        table[["width", "height"]] = sheet.pixel_counts(["width", "height"])
    if "split" in sheet.columns:
        table["split"] = [split_name(split) for split in sheet.texts("split")]
    return table.groupby("image").first()


def _require_no_lost_box(empty: Sheet, classes: set[str]) -> None:
    """A row without a box may say "No finding" for a class. With a real class, its numbers were lost."""
    for row, name in enumerate(empty.texts("label") if "label" in empty.columns else []):
        if name and name in classes:
            raise LabelError(f"{empty.locate(row)}: a number is missing.")


def csv_text(labels: Labels) -> str:
    """Images without a box get a row too. Truth also keeps its flags, and its images' sizes and splits."""
    table = pd.DataFrame(labels[[name for name in ["image", "label", "score", *CORNERS] if name in labels]])
    about_images = labels.images[[]]
    if "score" not in labels:
        for name in ("difficult", "crowd", "area"):
            if name in labels and labels[name].any():
                table[name] = labels[name] if name == "area" else labels[name].eq(True).astype(int)
        about_images = labels.images[["width", "height"]].dropna(axis=1, how="all")
        if "split" in labels.images and labels.images["split"].any():
            about_images = about_images.assign(split=labels.images["split"])
    empty = labels.images.index.difference(labels["image"])
    if len(empty):
        table = pd.concat([table.astype({"label": object}), empty.to_frame(name="image")], ignore_index=True)
    return spreadsheet_text(table.join(about_images, on="image") if about_images.size else table)
