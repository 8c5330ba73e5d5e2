"""`read_labels`: from a path to one table, whatever the format."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from detlab.core.errors import LabelError, NoLabelsError
from detlab.core.files import absolute, files_under
from detlab.core.photos import find_photos
from detlab.labels.class_names import ClassSource, Names, class_names, name_classes, names_beside
from detlab.labels.drawn import DRAWN_FILE, image_files, is_whole_copy, lay_over
from detlab.labels.formats.csv_file import read_csv, read_sizes
from detlab.labels.formats.data_yaml import is_yaml
from detlab.labels.formats.yolo import keypoint_count
from detlab.labels.image_names import ImageIndex
from detlab.labels.photo_search import PhotoSearch
from detlab.labels.recognising import LabelSet, find_label_sets
from detlab.labels.request import Request
from detlab.labels.sizes import SIZES_FILE, turn_upright, with_sizes
from detlab.labels.splits import listed_rows, note_splits, one_split, split_lists, split_name, split_of_place
from detlab.labels.table import CORNERS, Labels, refuse

AnyPath = str | PathLike[str]


def read_labels(
    path: AnyPath,
    *,
    classes: ClassSource | None = None,
    photos: AnyPath | None = None,
    sizes: AnyPath | pd.DataFrame | None = None,
    box_order: str | None = None,
    split: str | None = None,
) -> Labels:
    """Truth or detections from a file or folder in any supported format. See docs/labels.md.

    classes    names for numbered classes: a list, a dict, or a names file
    photos     their folder, if they are not near the labels
    sizes      without photos: a CSV of image, width, height, or another table's `.images`
    box_order  where the format does not say: xyxy, xywh or cxcywh, perhaps with "relative-" in front
    split      only "train", "val" or "test"
    """
    request = make_request(path, classes, photos, sizes, box_order, split)
    return read_request(request, None if classes is None else class_names(classes))


def make_request(
    path: AnyPath,
    classes: ClassSource | None = None,
    photos: AnyPath | None = None,
    sizes: AnyPath | pd.DataFrame | None = None,
    box_order: str | None = None,
    split: str | None = None,
) -> Request:
    """`read_labels`' arguments, checked and in one form."""
    path = Path(path).expanduser()
    if not path.exists():
        raise LabelError(f"There is no file or folder at {path}.")
    if ".." in path.parts:  # the folders around it hold class names and splits, and are known by their names
        path = absolute(path)
    if sizes is None:
        root = (path if path.is_dir() else path.parent).absolute()
        nearby = (folder / SIZES_FILE for folder in [root, *root.parents[:3]])
        sizes = next((file for file in nearby if file.is_file()), None)
    names = [] if classes is None else list(class_names(classes).values())
    return Request(
        path,
        photos=PhotoSearch(Path(photos).expanduser() if photos else None),
        sizes=read_sizes(Path(sizes).expanduser()) if isinstance(sizes, str | PathLike) else sizes,
        box_order=box_order.strip().lower() if box_order else None,
        split=split_name(split) if split else None,
        only_class=names[0] if len(names) == 1 else None,
        keypoints=keypoint_count(Path(classes).expanduser()) if isinstance(classes, str | PathLike) else 0,
    )


def read_request(request: Request, names: Names | None) -> Labels:
    """The labels with names for their classes, under any that were drawn, and of the wanted split."""
    labels = _with_drawn(request, names)
    lists = {} if is_yaml(labels.origin) else split_lists(request.root)
    note_splits(labels, request.root, lists)
    if not labels.images["split"].any():  # valid/ stays held out when it is joined to train/
        labels.images["split"] = split_of_place(request.path)
    split = request.split
    if not split:
        return labels
    if split in lists and len(rows := listed_rows(lists[split], ImageIndex(labels.images))):
        return labels.only(list(labels.images.index[rows]))
    return one_split(labels, split, request.path)


def read_originals(folder: Path) -> Labels | None:
    """A folder's labels without what was drawn over them; None if it has none."""
    request = make_request(folder)
    labels = _originals(request, None)
    for file in _nested_drawn_files(folder):
        labels = _drawn_over(labels, _read_drawn(file, request), file)
    return labels


def drawn_above(folder: Path, originals: Labels | None = None) -> dict[Path, Labels]:
    """What was drawn on this folder's photos while a folder around it was labelled, by file, outermost last."""
    files = [above / DRAWN_FILE for above in absolute(folder).parents[:3]]
    files = [file for file in files if file.is_file()]
    if not files or not folder.is_dir():
        return {}
    photos = {photo.resolve() for photo in find_photos(folder)[0]}
    photos.update([] if originals is None else image_files(originals, folder))
    found = {}
    for file in files:
        drawn = _read_drawn(file, make_request(file))
        if names := [name for name in drawn.images.index if (file.parent / name).resolve() in photos]:
            found[file] = drawn.only(names)
    return found


def read_as_written(request: Request) -> Labels:
    """The labels with their classes as the files give them, which may be as numbers."""
    with _no_garbage_collection():
        parts = [(found, _read_set(found, request)) for found in find_label_sets(request)]
    # A folder may hold both truth and detections.
    parts = [
        (found, labels) for found, labels in parts if ("score" in labels) == request.is_for_scoring
    ] or parts
    if len(parts) == 1:
        return parts[0][1]
    _require_different_images(parts, request.path)
    tables = [labels for _, labels in parts]
    lists = [names_beside(labels, found.files[0].parent) for found, labels in parts]
    if len({tuple(names.items()) for names in lists if names}) > 1:  # class 0 is not the same in all
        for labels, names in zip(tables, lists):
            if names:
                name_classes(labels, names)
            labels.numbering = ""
    return pd.concat(tables, ignore_index=True)


def _named(request: Request, names: Names | None) -> Labels:
    labels = read_as_written(request)
    if not labels.class_ids and (names := names or names_beside(labels, request.root)):
        name_classes(labels, names)
    return labels


def _with_drawn(request: Request, names: Names | None) -> Labels:
    """A student may label train/ and read the whole set, or the reverse. The outermost file has the last word."""
    own = request.path / DRAWN_FILE
    files = _nested_drawn_files(request.path) + [own] * own.is_file()
    if not files and not drawn_above(request.path):
        originals: Labels | None = _named(request, names)
    else:
        originals = _originals(request, names)
    layers = {file: _read_drawn(file, request) for file in files} | drawn_above(request.path, originals)
    labels = originals
    for file, drawn in layers.items():
        labels = _drawn_over(labels, drawn, file)
    assert labels is not None
    if names and originals is None:
        name_classes(labels, names)
    return labels


def _nested_drawn_files(folder: Path) -> list[Path]:
    """Innermost first."""
    files = [file for file in files_under(folder) if file.name == DRAWN_FILE and file.parent != folder]
    return sorted(files, key=lambda file: -len(file.parts))


def _originals(request: Request, names: Names | None) -> Labels | None:
    try:
        return _named(replace(request, split=None), names)
    except LabelError as error:
        needs_no_others = is_whole_copy(request.path / DRAWN_FILE)
        if not isinstance(error, NoLabelsError) and not needs_no_others:
            raise
        return None


def _read_drawn(file: Path, request: Request) -> Labels:
    drawn = read_csv([file], replace(request, path=file, box_order=None))
    drawn.images = with_sizes(drawn.images, request.sizes)
    return drawn


def _drawn_over(originals: Labels | None, drawn: Labels, file: Path) -> Labels:
    labels = lay_over(originals, drawn, file.parent)
    if originals is not None:
        labels.origin, labels.keypoints = originals.origin, originals.keypoints
    return labels


def _read_set(found: LabelSet, request: Request) -> Labels:
    labels = found.format.read(found.files, request)
    labels.origin = next((file for file in found.files if file.stat().st_size), found.files[0])
    if "path" in labels.images:  # a list of results has only ids
        if found.format.states_sizes:
            turn_upright(labels)
        labels.images = with_sizes(labels.images, request.sizes)
    corners = labels[CORNERS].to_numpy(float)
    if corners.max(initial=0) <= 1.5 and (corners % 1).any():
        problem = (
            "all boxes lie between 0 and 1, but pixels are expected. Multiply them by the image's size or, "
            "for text and CSV files, give a box_order such as yolo or relative-xyxy."
        )
        refuse(labels, np.arange(len(labels)) == 0, problem)
    return labels


def _require_different_images(parts: list[tuple[LabelSet, Labels]], folder: Path) -> None:
    """Files of one format are one data set, as long as no two describe the same image."""
    first = parts[0][0]
    owners: dict[object, Path] = {}
    for found, labels in parts:
        images = labels.images.reindex(columns=["path", "split"]).fillna("")
        photos = [path or (name, split) for name, path, split in images.itertuples()]
        rivals = [owners[photo] for photo in photos if photo in owners]
        if found is not first and (rivals or found.format is not first.format or "score" in labels):
            raise LabelError(
                f"{folder} holds several sets of labels, such as {(rivals or first.files)[0]} and {found.files[0]}. "
                "Name one or its folder, or move the other out."
            )
        owners |= dict.fromkeys(photos, found.files[0])


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """The collector would walk through all rows again and again as they pile up, for a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
