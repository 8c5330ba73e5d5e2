"""The table that every reader returns, and the checks that every box must pass."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from detlab.core.errors import LabelError
from detlab.labels.joining import joined_images, names_for_clashes

CORNERS = ["x1", "y1", "x2", "y2"]
FLAGS = ["difficult", "crowd"]
Name = str | int  # of a class or an image: a file may give only numbers
BoxesOfImage = Mapping[
    str, Any
]  # `boxes` (N, 4), `labels` (N,) and `scores` (N,), as tensors, arrays or lists
Locator = Callable[[int], str]  # from a row number to a place that the user can find, for messages


def _row(number: int) -> str:
    return f"row {number}"


class Labels(pd.DataFrame):
    """A row for each box: image, label, score (detections only), x1, y1, x2, y2.

    `crowd`, `difficult` and `area` follow where the file has them. Selecting rows, `merge` and
    `pd.concat` keep these attributes:

    images     a row for each image, empty ones too, indexed by name; `width` and `height` may be NaN
    classes    the class names, used or not
    class_ids  the number that the file gives each class, if it numbers them
    numbering  whose numbers those are: "COCO", "YOLO" and a list of "results" count differently
    origin     the file that the labels came from, or the first of them
    keypoints  how many numbers of a YOLO row were keypoints, according to its data.yaml
    """

    _metadata = ["images", "classes", "class_ids", "numbering", "origin", "keypoints", "locate"]
    images: pd.DataFrame = pd.DataFrame()
    classes: Sequence[Name] = ()
    class_ids: Sequence[Name] = ()
    numbering: str = ""
    origin: Path | None = None
    keypoints: int = 0
    locate: Locator = staticmethod(_row)

    @property
    def _constructor(self) -> type["Labels"]:
        return Labels

    def __finalize__(self, other: Any, method: str | None = None, **options: object) -> "Labels":
        """pandas calls this to hand on the attributes. For `concat` and `merge`, it hands on none."""
        super().__finalize__(other, method, **options)
        if method == "merge":
            super().__finalize__(other.left)
        elif method == "concat" and "image" in self.columns and self.columns.is_unique:
            _join_attributes(self, list(getattr(other, "input_objs", None) or other.objs))
            _fill_flags(self)
        return self

    def only(self, images: Sequence[Name]) -> "Labels":
        """These images and their boxes, as for one split of a data set."""
        part = self[self["image"].isin(images)]
        part.images = self.images.loc[list(images)]
        return part

    def photos(self) -> list[Path]:
        """The file of each image."""
        paths = self.images["path"] if "path" in self.images else pd.Series(None, self.images.index)
        if paths.isna().any():
            raise LabelError(f"The photo {paths.index[paths.isna()][0]!r} was not found beside its labels.")
        return list(paths)

    def rows_by_image(self) -> list[np.ndarray]:
        """The positions of each image's boxes, for empty images too."""
        rows = self.groupby("image").indices
        return [rows.get(name, np.empty(0, int)) for name in self.images.index]

    def boxes_by_image(self) -> list[np.ndarray]:
        """An (N, 4) array for each image, empty ones too."""
        corners = self[CORNERS].to_numpy(float)
        return [corners[rows] for rows in self.rows_by_image()]


def _fill_flags(table: pd.DataFrame) -> None:
    """Rows from a table without flags get NaN, which Python and NumPy take for True."""
    for flag in FLAGS:
        if flag in table and table[flag].isna().any():
            table[flag] = table[flag].isin([True])


def _join_attributes(whole: Labels, parts: list[pd.DataFrame]) -> None:
    """Give tables that were put below each other the images and classes of them all."""
    known = {at: part for at, part in enumerate(parts) if isinstance(part, Labels) and len(part.images)}
    if not known:
        return
    first = next(iter(known.values()))
    for name in Labels._metadata:
        setattr(whole, name, getattr(first, name))
    if sum(map(len, parts)) != len(whole):  # they were put side by side
        return

    starts = np.cumsum([0, *map(len, parts)])
    names = whole["image"].to_numpy(object, copy=True)
    tables = []
    for at, renamed in zip(known, names_for_clashes([part.images for part in known.values()])):
        tables.append(known[at].images.rename(index=renamed))
        if renamed:
            rows = slice(starts[at], starts[at + 1])
            names[rows] = [renamed.get(name, name) for name in names[rows]]
            whole["image"] = names
    listed = {name for table in tables for name in table.index}
    if unlisted := [name for name in whole["image"].dropna().unique() if name not in listed]:
        tables.append(image_table(unlisted))
    whole.images = joined_images(tables)

    declared = [name for part in known.values() for name in part.classes]
    used = whole["label"].dropna().unique().tolist() if "label" in whole else []
    whole.classes = list(dict.fromkeys([*declared, *used]))
    for part in known.values():
        if list(part.classes) != whole.classes or list(part.class_ids) != list(first.class_ids):
            whole.class_ids = []
    whole.locate = _row


def image_table(names: Sequence[Name], **columns: object) -> pd.DataFrame:
    """A table for `Labels.images`. Sizes that are not given are NaN."""
    return pd.DataFrame({"width": np.nan, "height": np.nan, **columns}, index=pd.Index(names, name="image"))


def make_labels(
    image: ArrayLike,
    label: ArrayLike,
    corners: ArrayLike,
    *,
    score: ArrayLike | None = None,
    extra: Mapping[str, ArrayLike] | None = None,
    images: pd.DataFrame | None = None,
    classes: Sequence[Name] | None = None,
    class_ids: Sequence[Name] = (),
    locate: Locator = _row,
) -> Labels:
    """Build and check a table. Images and classes that are not given are those that the boxes name."""
    columns = {"image": image, "label": label}
    if score is not None:
        columns["score"] = np.asarray(score, float)
    columns |= dict(zip(CORNERS, np.asarray(corners, float).reshape(-1, 4).T))
    labels = Labels({**columns, **(extra or {})})
    labels.locate = locate
    check_boxes(labels)
    labels.images = image_table(sorted(labels["image"].unique(), key=str)) if images is None else images
    labels.classes = sorted(labels["label"].unique().tolist(), key=str) if classes is None else list(classes)
    labels.class_ids = list(class_ids)
    return labels


def labels_from_tensors(
    per_image: Sequence[BoxesOfImage],
    classes: Sequence[str] | None = None,
    images: Sequence[str] | None = None,
) -> Labels:
    """A table from torchvision's form: for each image a dict of `boxes`, `labels` and perhaps `scores`."""

    def joined(key: str, *shape: int) -> np.ndarray:
        arrays = [np.empty((0, *shape))]
        for entry in per_image:
            values = entry[key]
            plain = values.tolist() if hasattr(values, "tolist") else values  # a tensor may be on a GPU
            arrays.append(np.reshape(plain, (-1, *shape)))
        return np.concatenate(arrays)

    names: Sequence[Name] = list(range(len(per_image))) if images is None else list(images)
    ids = joined("labels").astype(int)  # (boxes,)
    has_scores = all("scores" in entry for entry in per_image)
    return make_labels(
        np.repeat(names, [len(entry["labels"]) for entry in per_image]),
        ids if classes is None else np.array(classes, object)[ids],
        joined("boxes", 4),
        score=joined("scores") if has_scores else None,
        images=image_table(names),
        classes=classes,
        class_ids=range(len(classes or ())),
    )


def as_labels(table: pd.DataFrame) -> Labels:
    """A checked table, from one that the user made, or may have changed since it was read."""
    if missing := [name for name in ["image", "label", *CORNERS] if name not in table]:
        raise LabelError(f"The table has no column {', '.join(missing)}.")
    if isinstance(table, Labels) and len(table.images):
        check_boxes(table)
        return table
    table = table.reset_index(drop=True)
    _fill_flags(table)
    extra = {name: table[name] for name in ("crowd", "difficult", "area") if name in table}
    return make_labels(table["image"], table["label"], table[CORNERS], score=table.get("score"), extra=extra)


def check_boxes(labels: Labels) -> None:
    """Refuse a box without a class, with a number that is none, or turned inside out."""
    refuse(labels, labels["label"].isna() | labels["label"].isin([""]), "the class is missing.")
    x1, y1, x2, y2 = corners = labels[CORNERS].to_numpy(float).T
    refuse(labels, ~np.isfinite(corners).all(0), "a coordinate is missing, NaN or infinite.")
    refuse(
        labels,
        (x2 < x1) | (y2 < y1),
        "the box ({x1:g}, {y1:g}, {x2:g}, {y2:g}) has a negative width or height. "
        "Its corners may be swapped, or its numbers may be in another order (xywh read as xyxy).",
    )
    if "score" in labels:
        refuse(
            labels, ~np.isfinite(labels["score"].to_numpy(float)), "the score is missing, NaN or infinite."
        )


def refuse(labels: Labels, faulty: ArrayLike, problem: str, **details: object) -> None:
    """Raise for the first faulty row, if any. `problem` may name columns and details in braces."""
    positions = np.flatnonzero(faulty)
    if len(positions):
        first = labels.iloc[positions[:1]]
        others = f" {len(positions) - 1} more rows are like it." if len(positions) > 1 else ""
        values = {str(key): value for key, value in first.to_dict("records")[0].items()}
        raise LabelError(f"{labels.locate(first.index[0])}: {problem.format(**values | details)}{others}")
