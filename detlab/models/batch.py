"""Running a detector over many photos, for `detector.on` and for `detlab detect`."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import pandas as pd
import torch
from PIL import Image
from tqdm import tqdm

from detlab.core.errors import CourseError, OptionError
from detlab.core.files import absolute
from detlab.core.notes import tell
from detlab.core.photos import PICTURE_ENDING, find_photos, load_photo
from detlab.labels.table import Labels, image_table, labels_from_tensors

Detections = dict[str, torch.Tensor]  # boxes (N, 4), labels (N,) and scores (N,)
PhotoSource = Labels | str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def named_photos(source: PhotoSource) -> dict[str, Path | None]:
    """Each photo's file, by its name in the table. None stands for a labelled photo that was not found."""
    if isinstance(source, Labels):
        paths = source.images.reindex(columns=["path"])["path"]
        return {name: None if pd.isna(path) else Path(path) for name, path in paths.items()}
    places = _as_paths(source)
    # A photo that is named twice, by itself and by its folder, counts once.
    photos = {absolute(photo): photo for place in places for photo in _photos_at(place)}
    if not photos:
        raise CourseError("No photo was given.")
    names = [photo.name for photo in photos]
    if len({name.casefold() for name in names}) < len(names):
        root = os.path.commonpath(photos)  # as read_labels names the images of the truth
        names = [photo.relative_to(root).as_posix() for photo in photos]
    # A name from an old zip may not be valid Unicode, and then no table could hold it.
    names = [name.encode(errors="backslashreplace").decode() for name in names]
    return dict(zip(names, photos.values()))


def detect_all(
    detector: Callable[[Image.Image], Detections],
    title: str,
    classes: list[str],
    photos: Mapping[str, Path | None],
    after_each: Callable[[str, Image.Image, Detections], None] | None = None,
) -> Labels:
    """A photo that fails is named and left out of `.images`, so that it does not cost the others."""
    found = {}
    paths, widths, heights = [], [], []
    failure = None
    for name, path in tqdm(photos.items(), desc=title, leave=False, disable=None):
        try:
            if path is None:
                raise CourseError(f"The photo {name!r} was not found beside its labels.")
            photo = load_photo(path)
            found[name] = detector(photo)
        except (CourseError, RuntimeError, MemoryError) as error:  # torch's lack of memory is a RuntimeError
            tell(str(error) if isinstance(error, CourseError) else f"{path} was left out: {error!r}")
            failure = error
            continue
        paths.append(path.absolute() if path.exists() else path)  # or it is a shipped photo's name
        widths.append(photo.width)
        heights.append(photo.height)
        if after_each:
            after_each(name, photo, found[name])
    if failure and not found:
        raise CourseError("None of the photos could be searched.") from failure
    table = labels_from_tensors(list(found.values()), classes, list(found))
    table.images = image_table(list(found), width=widths, height=heights, path=paths)
    return table


def _as_paths(source: object) -> list[Path]:
    given = [source]
    if isinstance(source, Iterable) and not isinstance(source, str | pd.DataFrame):
        given = list(source)
    paths = [path for path in given if isinstance(path, str | os.PathLike)]
    if len(paths) < len(given):
        raise OptionError(
            "Expected a table from read_labels, a folder, or paths of photos. "
            "For a picture in memory, call detector(picture)."
        )
    return [Path(path).expanduser() for path in paths]


def _photos_at(place: Path) -> list[Path]:
    if place.name.lower().endswith(PICTURE_ENDING):  # as a shell's * brings in
        tell(f"Skipped {place}, which shows earlier detections.")
        return []
    if not place.is_dir():
        return [place]
    photos, skipped = find_photos(place)
    for path in skipped:
        tell(f"Skipped {path}, which is in no photo format that the course reads.")
    if not photos:
        raise CourseError(f"There is no photo in {place}.")
    return photos
