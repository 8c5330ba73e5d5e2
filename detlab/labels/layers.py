"""Laying every drawn_labels.csv that bears on a folder over its other labels."""

from dataclasses import replace
from pathlib import Path

from detlab.core.errors import LabelError, NoLabelsError
from detlab.core.files import absolute, files_under
from detlab.core.photos import find_photos
from detlab.labels.class_names import Names, name_classes
from detlab.labels.drawn import DRAWN_FILE, image_files, is_whole_copy, lay_over
from detlab.labels.formats.csv_file import read_csv
from detlab.labels.label_sets import read_named
from detlab.labels.options import make_request
from detlab.labels.request import Request
from detlab.labels.sizes import with_sizes
from detlab.labels.table import Labels


def read_with_drawn(request: Request, names: Names | None) -> Labels:
    """A student may label train/ and read the whole set, or the reverse. The outermost file has the last word."""
    files = _nested_drawn_files(request.path)
    if (request.path / DRAWN_FILE).is_file():
        files.append(request.path / DRAWN_FILE)
    if not files and not drawn_above(request.path):
        originals: Labels | None = read_named(request, names)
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


def _nested_drawn_files(folder: Path) -> list[Path]:
    """Innermost first."""
    files = [file for file in files_under(folder) if file.name == DRAWN_FILE and file.parent != folder]
    return sorted(files, key=lambda file: -len(file.parts))


def _originals(request: Request, names: Names | None) -> Labels | None:
    try:
        return read_named(replace(request, split=None), names)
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
