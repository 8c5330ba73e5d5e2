"""A data set's own splits: reading them from folders, file names and lists, and choosing one."""

import re
from pathlib import Path

import numpy as np

from detlab.core.errors import LabelError
from detlab.labels.image_names import MISSING, ImageIndex
from detlab.labels.table import Labels
from detlab.labels.text import read_bytes

SPLITS = {
    "train": "train", "training": "train",
    "val": "val", "valid": "val", "validation": "val",
    "test": "test", "testing": "test",
}  # fmt: skip
# CVAT's obj_valid_data and COCO's train2017 are splits, but test_tubes is not.
_SPLIT_FOLDER = re.compile(
    r"(?:(?:obj|images|labels)[_ -])?([a-z]+?)(?:[_ -]?(?:\d+|data|set|images?|labels?|annotations?))?"
)


def split_name(name: str) -> str:
    """One spelling for each split: "Validation" and "valid" are "val"."""
    name = name.strip().lower()
    return SPLITS.get(name, name)


def parts_of_split(split: str) -> list[str]:
    """Pascal VOC's "trainval" is two splits."""
    return ["train", "val"] if split == "trainval" else [split]


def split_of_folder(folder: Path) -> str:
    """The split that the innermost folder with such a name stands for, or ""."""
    words = (_SPLIT_FOLDER.fullmatch(part.lower()) for part in reversed(folder.parts))
    return next((SPLITS[word[1]] for word in words if word and word[1] in SPLITS), "")


def split_of_file(file: Path) -> str:
    """The split of a file that holds many images' labels, such as instances_val2017.json or valid/boxes.csv."""
    named = {SPLITS[word] for word in re.findall("[a-z]+", file.stem.lower()) if word in SPLITS}
    return named.pop() if len(named) == 1 else split_of_folder(file.parent)


def split_of_place(path: Path) -> str:
    """The split that a path belongs to as a whole, such as valid/labels."""
    end = Path(*path.absolute().parts[-2:])
    return split_of_folder(end) if path.is_dir() else split_of_file(end)


def split_lists(folder: Path) -> dict[str, Path]:
    """The files that list a split's images: Pascal VOC's ImageSets, or Darknet's train.txt and valid.txt."""
    for home in (folder, folder.absolute().parent):
        for place in (home / "ImageSets" / "Main", home / "ImageSets"):
            if files := sorted(place.glob("[!.]*.[tT][xX][tT]")):
                return {split_name(file.stem): file for file in files}
    home = folder.absolute().parent if folder.name.lower() in ("labels", "annotations") else folder
    files = sorted(home.glob("[tTvV]*.[tT][xX][tT]"))
    return {split_name(file.stem): file for file in files if file.stem.lower() in (*SPLITS, "trainval")}


def listed_rows(listing: Path, index: ImageIndex) -> np.ndarray:
    """The rows of the images that a list names. VOC's lists for one class put -1, 0 or 1 after each name."""
    text = read_bytes(listing).decode("utf-8-sig", "replace")  # a test.txt may be a stray file of any kind

    def row_of(line: str) -> int:
        row = index.find(line)  # the whole line first, since a photo may be called "cat 1"
        return index.find(re.sub(r"\s+(-1|0|1)$", "", line)) if row == MISSING else row

    rows = np.array([row_of(line.strip()) for line in text.splitlines() if line.strip()], int)
    return np.unique(rows[rows >= 0])


def note_splits(labels: Labels, root: Path, lists: dict[str, Path]) -> None:
    """Fill in `.images["split"]`. A list outranks the labels' own word, and that outranks a photo's folder."""
    images, root = labels.images, root.absolute()
    splits = np.array(images.get("split", [""] * len(images)), object)
    folder_splits: dict[Path, str] = {}
    for row, photo in enumerate(images.get("path", ())):
        if not splits[row] and isinstance(photo, Path):
            if (folder := photo.parent) not in folder_splits:
                is_inside = folder.is_relative_to(root)
                folder_splits[folder] = split_of_folder(folder.relative_to(root)) if is_inside else ""
            splits[row] = folder_splits[folder]
    index = ImageIndex(images)
    # An image in several lists counts for the last of these.
    for name, split in [("trainval", "train"), ("train", "train"), ("test", "test"), ("val", "val")]:
        if name in lists:
            splits[listed_rows(lists[name], index)] = split
    labels.images = images.assign(split=splits)


def images_by_split(labels: Labels) -> dict[str, np.ndarray]:
    """The rows of `.images` in train, val and test, for a writer. An image of no such split goes to train."""
    splits = labels.images.reindex(columns=["split"])["split"]
    splits = splits.where(splits.isin(["val", "test"]), "train").to_numpy()
    rows = {split: np.flatnonzero(splits == split) for split in ("train", "val", "test")}
    rows = {split: own for split, own in rows.items() if len(own)}
    return rows if len(rows) > 1 else {}


def one_split(labels: Labels, split: str, source: object) -> Labels:
    """The images of that split. To return all of them instead would give a wrong score."""
    splits = labels.images.get("split")
    known = [] if splits is None else [name for name in splits.dropna().unique() if name]
    wanted = parts_of_split(split)
    if not set(wanted) & set(known):
        advice = f"It has: {', '.join(known)}." if known else "It has no splits at all, so leave `split` out."
        raise LabelError(f"{source} has no split {split!r}. {advice}")
    return labels.only(list(labels.images.index[labels.images["split"].isin(wanted)]))
