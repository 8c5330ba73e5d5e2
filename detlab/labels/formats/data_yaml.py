"""YOLO data sets: the layout that a data.yaml describes, and writing one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from detlab.core.errors import LabelError
from detlab.core.files import absolute, files_under
from detlab.core.notes import tell
from detlab.core.photos import find_photos
from detlab.labels.class_names import read_yaml
from detlab.labels.formats.yolo import has_rows, keypoint_count, read_files
from detlab.labels.image_names import plain
from detlab.labels.request import Request
from detlab.labels.sizes import box_scales
from detlab.labels.splits import SPLITS, images_by_split, parts_of_split, split_name, split_of_folder
from detlab.labels.table import CORNERS, Labels
from detlab.labels.text import number_text, numbered_lines, read_head, read_text


def is_yaml(file: Path | None) -> bool:
    """By its suffix."""
    return file is not None and file.suffix.lower() in (".yaml", ".yml")


def is_data_yaml(head: str) -> bool:
    """Ultralytics' args.yaml, which lies beside predictions, has `val:` too, but no classes."""
    lines = head.lower().replace("\r", "\n")
    keys = set(re.findall(r"^[\"']?(\w+)[\"']?\s*:", lines, re.MULTILINE))
    return bool(keys & {"names", "nc"}) and bool(keys & {*SPLITS, "default"})


def read_data_yaml(files: Sequence[Path], request: Request) -> Labels:
    """Its `download` entry, which is a script, is never run."""
    (yaml,) = files
    settings = read_yaml(yaml)
    entries = _entries(yaml, settings)
    files_of = _files_by_split(
        yaml, str(settings.get("path", "")), _wanted(yaml, entries, request.split), request.split
    )

    # A file that serves several splits is held out, unless that would leave nothing to train on.
    is_unsplit = not request.split and files_of.get("train") == files_of.get("val")
    split_of: dict[Path, str] = {}
    for split in sorted(files_of, key=lambda split: (split == "val", split == "test")):
        name = "" if is_unsplit and split in ("train", "val") else split
        split_of |= dict.fromkeys(files_of[split], name)
    label_files = sorted(split_of, key=str)
    if not any(file.exists() for file in label_files):
        raise LabelError(f"{yaml}: none of its images has a label file, such as {label_files[0]}.")
    splits = [split_of[file] for file in label_files]
    return read_files(label_files, replace(request, box_order=None), keypoint_count(yaml), splits)


def _wanted(yaml: Path, entries: dict[str, list[str]], split: str | None) -> dict[str, list[str]]:
    if not entries:
        raise LabelError(f"{yaml} has no `train` or `val`.")
    if not split:
        return entries
    wanted = {name: paths for name, paths in entries.items() if name in parts_of_split(split)}
    if not wanted:
        raise LabelError(f"{yaml} has no split {split!r}. It has: {', '.join(entries)}.")
    return wanted


def _files_by_split(
    yaml: Path, root: str, entries: dict[str, list[str]], asked_for: str | None
) -> dict[str, list[Path]]:
    """A folder that is missing is an error only if the user asked for it, or if nothing else is there."""
    files_of: dict[str, list[Path]] = {}
    missing = []
    for split, paths in entries.items():
        for path in paths:
            if place := _find(yaml, root, path):
                files_of.setdefault(split, []).extend(_label_files(place, absolute(yaml).parent))
            elif split != "test" or asked_for:  # Roboflow names a test split even where there is none
                missing.append(path)
    if not any(files_of.values()) or (missing and asked_for):
        absent = missing[0] if missing else "a folder"
        raise LabelError(f"{yaml} names {absent}, which is not there or is empty. Correct it.")
    if missing:
        tell(f"{yaml} names {' and '.join(missing)}, which is not there. The rest is read.")
    return files_of


def _entries(yaml: Path, settings: dict[str, object]) -> dict[str, list[str]]:
    """The paths of each split. CVAT names a list for each subset, whatever the user called it."""
    entries: dict[str, list[str]] = {}
    for key, value in settings.items():
        is_subset = isinstance(value, str) and value.lower() == f"{key}.txt"
        if (key in SPLITS or is_subset) and value not in ("", "null", "~", []):
            paths = value if isinstance(value, list) else [value]
            if not all(isinstance(path, str) for path in paths):
                raise LabelError(f"{yaml}: `{key}` should be a path, or a list of paths.")
            entries.setdefault("" if key == "default" else split_name(key), []).extend(map(str, paths))
    return entries


def _find(yaml: Path, root: str, entry: str) -> Path | None:
    """Paths often date from another machine, and Roboflow's start with a ../ that leads nowhere."""
    home, given = absolute(yaml).parent, Path(root.replace("\\", "/"), entry.replace("\\", "/"))
    split = split_of_folder(Path(*given.parts[-2:]))
    tails = [tail for tail in _tails(given) if split_of_folder(Path(*tail.parts[-2:])) == split]
    places = [absolute(home / path) for path in [given, *tails]]
    places.sort(key=lambda place: not place.is_relative_to(home))
    return next((place for place in places if place.exists() or _labels_for(place).exists()), None)


def _label_files(place: Path, home: Path) -> list[Path]:
    """For a folder or a list of photos. A photo without labels gets the name that its file would have."""
    if place.is_file():
        lines = (line.strip().replace("\\", "/") for _, line in numbered_lines(read_text(place)))
        folders: dict[Path, Path] = {}
        photos = [Path(line) for line in lines]
        for folder in {photo.parent for photo in photos}:
            moved = [place.parent / folder, *(home / tail for tail in _tails(folder))]
            found = (path for path in moved if path.exists() or _labels_for(path).exists())
            folders[folder] = _labels_for(absolute(next(found, moved[0])))
        return [folders[photo.parent] / f"{photo.stem}.txt" for photo in photos]

    labels = _labels_for(place)
    wanted = [labels / photo.relative_to(place).with_suffix(".txt") for photo in find_photos(place)[0]]
    files = {plain(file): file for file in wanted}
    for file in files_under(labels):
        if file.suffix.lower() == ".txt" and (plain(file) in files or has_rows(read_head(file))):
            files[plain(file)] = file
    return list(files.values())


def _tails(path: Path) -> Iterator[Path]:
    """a/b/c gives b/c and c."""
    return (Path(*path.parts[start:]) for start in range(1, len(path.parts)))


def _labels_for(photos: Path) -> Path:
    """Ultralytics' rule: the last folder called images becomes labels. Without one, they lie together."""
    parts = photos.parts
    at = max((index for index, part in enumerate(parts) if part.lower() == "images"), default=None)
    if at is None:
        return photos
    places = [Path(*parts[:at], name, *parts[at + 1 :]) for name in ("labels", "Labels")]
    for place in places:
        if place.exists():
            return place
    return photos if any(photos.glob("*.txt")) else places[0]


def yolo_files(labels: Labels, stems: list[str], photo_names: list[str]) -> dict[str, str]:
    """The text of each file of a YOLO data set, by its path."""
    import yaml

    scales = box_scales(labels.images, labels["image"], lambda row: labels.locate(labels.index[row]))
    corners = labels[CORNERS].to_numpy(float) / scales
    columns = [(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]]
    boxes = [" ".join(map(number_text, box)) for box in np.column_stack(columns)]
    if "score" in labels:  # always with a point, since a whole number in that place is a track id
        boxes = [f"{box} {score}" for box, score in zip(boxes, labels["score"].astype(float))]
    number = {name: index for index, name in enumerate(labels.classes)}
    lines = [f"{number[name]} {box}\n" for name, box in zip(labels["label"], boxes)]
    files = {
        f"labels/{stem}.txt": "".join(lines[row] for row in rows)
        for stem, rows in zip(stems, labels.rows_by_image())
    }
    splits = images_by_split(labels)
    for split, rows in splits.items():
        files[f"{split}.txt"] = "".join(f"./images/{photo_names[row]}\n" for row in rows)
    places = {split: f"{split}.txt" for split in splits} or {"train": "images", "val": "images"}
    settings = {**places, "names": dict(enumerate(map(str, labels.classes)))}
    return files | {"data.yaml": yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)}
