"""Writing a table of boxes in any of the four common formats."""

import shutil
from os import PathLike
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

import pandas as pd

from detlab.core.errors import LabelError, OptionError
from detlab.core.files import spreadsheet_text, write_whole
from detlab.core.photos import PHOTO_SUFFIXES
from detlab.labels.formats.coco import coco_bytes
from detlab.labels.formats.csv_file import csv_text
from detlab.labels.formats.data_yaml import yolo_files
from detlab.labels.formats.voc import voc_files
from detlab.labels.sizes import SIZES_FILE
from detlab.labels.table import Labels, as_labels, refuse


def write_labels(labels: pd.DataFrame, path: str | PathLike[str], format: str | None = None) -> Path:
    """`format` is "coco" or "csv" for a file, whose suffix is enough, and "yolo" or "voc" for a folder.

    A folder of truth gets copies of the photos. Nothing that exists is overwritten.
    """
    path = Path(path).expanduser()
    labels = as_labels(labels)
    format = (format or {".json": "coco", ".csv": "csv"}.get(path.suffix.lower(), "")).lower()
    if format not in ("coco", "csv", "yolo", "voc"):
        raise OptionError(f"Name the format of {path}: coco, csv, yolo or voc.")
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise LabelError(f"{path} exists already. Choose another name, or delete it first.")
    refuse(labels, ~labels["image"].isin(labels.images.index), "{image!r} is not in the table's `.images`.")
    labels = labels.copy()
    labels.classes = list(dict.fromkeys([*labels.classes, *labels["label"]]))  # some may have been renamed
    if format in ("coco", "csv"):
        write_whole(path, coco_bytes(labels) if format == "coco" else csv_text(labels).encode())
    else:
        _write_folder(labels, path, format)
    return path


def _write_folder(labels: Labels, path: Path, format: str) -> None:
    stems = _stems(labels.images.index)
    paths = labels.images.get("path", ()) if "score" not in labels else ()
    photos = {stem: photo for stem, photo in zip(stems, paths) if isinstance(photo, Path)}
    photo_names = [
        _photo_name(stem, photos.get(stem, name)) for stem, name in zip(stems, labels.images.index)
    ]
    files = (yolo_files if format == "yolo" else voc_files)(labels, stems, photo_names)
    if format == "yolo":
        if len(photos) < len(stems):
            files[SIZES_FILE] = spreadsheet_text(labels.images[["width", "height"]].assign(image=photo_names))
        if flagged := int(labels.filter(["difficult", "crowd"]).any(axis=1).sum()):
            print(
                f"YOLO cannot mark a box as difficult or a crowd, so {flagged} such boxes become ordinary ones."
            )
    path.absolute().parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.absolute().parent, prefix=".") as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        for name, text in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(text.encode())
        folder = draft / ("images" if format == "yolo" else "JPEGImages")
        for stem, photo in photos.items():
            folder.mkdir(exist_ok=True)
            shutil.copyfile(photo, folder / f"{stem}{photo.suffix}")
        if path.is_dir():
            path.rmdir()
        draft.rename(path)


def _photo_name(stem: str, original: Path | str | int) -> str:
    """The stem with the photo's suffix, if it had one."""
    return stem if stem == original else stem + Path(str(original)).suffix


def _folder_names(path: PureWindowsPath) -> list[str]:
    return [part for part in path.parent.parts if part not in (path.anchor, "..")]


def _stems(names: pd.Index) -> list[str]:
    """A plain file name for each image, so that none can lead out of the folder."""
    paths = [PureWindowsPath(str(name)) for name in names]
    stems = [path.stem if path.suffix.lower() in PHOTO_SUFFIXES else path.name for path in paths]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = ["_".join([*_folder_names(path), stem]) for path, stem in zip(paths, stems)]
    taken = pd.Index(stems).str.casefold().duplicated() if stems else []
    for name, stem, is_taken in zip(names, stems, taken):
        if is_taken or not stem or stem.startswith("."):
            raise LabelError(f"The image {name!r} cannot have a label file of its own. Rename it.")
    return stems
