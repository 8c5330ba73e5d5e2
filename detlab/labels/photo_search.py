"""Finding the photos that label files describe."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath

from detlab.core.errors import LabelError
from detlab.core.files import absolute, files_under
from detlab.core.photos import PHOTO_SUFFIXES, PICTURE_ENDING, find_photos
from detlab.labels.image_names import image_key, plain
from detlab.labels.splits import split_of_folder

Listing = dict[str, list[Path]]  # photos by their stem

MAX_NEIGHBOURS = 12  # a folder with more folders than this, such as Downloads, is not one data set
_PHOTO_FOLDERS = {"images", "jpegimages", "pngimages", "photos", "pictures", "img", "imgs", "image", "frames"}
_LABEL_FOLDERS = {"labels", "label", "annotations", "annotation", "xml", "xmls"}
_NOT_PHOTOS = ("mask", "segmentation", "depth", "thumb")  # pictures that share the photos' names


class PhotoSearch:
    """Looks in `folder` if the user names one, and else outward from the labels. All paths are absolute."""

    def __init__(self, folder: Path | None = None) -> None:
        if folder and not folder.is_dir():
            raise LabelError(f"There is no folder of photos at {folder}.")
        self.folder = folder and absolute(folder)
        self._listings: dict[Path, tuple[Listing, list[Path]]] = {}

    def find(self, names: Sequence[str], labels: Path, split: str = "") -> list[Path | None]:
        """The photo of each name in a folder of labels. `split` settles which a.jpg is meant."""
        labels = absolute(labels)
        if self.folder:
            return [self._in_named_folder(name, labels, split) for name in names]
        found: list[Path | None] = [None] * len(names)
        has_folders = any("/" in name or "\\" in name for name in names)
        for places in self._usual_places(labels):
            if not has_folders and not self._has_photos(places):
                continue
            found = [path or self._among(name, places, split) for name, path in zip(names, found)]
            if all(found):
                break
        if any(found):
            return found
        # A folder of any name counts only if it has most of the photos, since a few names may agree by chance.
        places = self._other_places(labels)
        if not has_folders and not self._has_photos(places):
            return found
        guessed = [self._among(name, places, split) for name in names]
        return guessed if 2 * sum(map(bool, guessed)) >= len(names) else found

    def photos_in(self, folder: Path) -> list[Path]:
        """The photos that lie directly in a folder, one for each stem."""
        return [photos[0] for photos in self._list(folder)[0].values()]

    def _usual_places(self, labels: Path) -> Iterator[list[Path]]:
        yield [labels]
        twins = [twin for name, twin in self._twins(labels) if name in _PHOTO_FOLDERS]
        usual = [*twins, *(inner for inner in self._folders(labels) if plain(inner.name) in _PHOTO_FOLDERS)]
        yield from ([place] for place in usual)
        yield [inner for place in usual for inner in self._folders(place)]
        if plain(labels.name) in _LABEL_FOLDERS:
            yield [labels.parent]

    def _other_places(self, labels: Path) -> list[Path]:
        places = list(self._folders(labels))
        if len(self._folders(labels.parent)) <= MAX_NEIGHBOURS:
            levels = 2 if split_of_folder(Path(labels.name)) else 1
            places += [twin for _, twin in self._twins(labels, levels) if not self._has_labels(twin)]
        for place in list(places):
            if len(self._folders(place)) <= MAX_NEIGHBOURS:
                places += self._folders(place)
        places = [place for place in places if not any(word in plain(place.name) for word in _NOT_PHOTOS)]
        return [*dict.fromkeys(places), labels.parent]

    def _twins(self, labels: Path, levels: int = 0) -> Iterator[tuple[str, Path]]:
        """The same path with one folder swapped for a sibling: labels/val gives images/val."""
        parts = labels.parts
        usual = [at for at, part in enumerate(parts) if plain(part) in _LABEL_FOLDERS][-1:]
        last = range(len(parts) - 1, max(len(parts) - 1 - (levels or 2), 0), -1)
        for at in dict.fromkeys(last if levels else [*usual, *last]):
            for sibling in self._folders(Path(*parts[:at])):
                if sibling.name != parts[at]:
                    yield plain(sibling.name), sibling.joinpath(*parts[at + 1 :])

    def _among(self, name: str, places: list[Path], split: str) -> Path | None:
        given = PureWindowsPath(name)  # splits at either kind of slash
        if len(given.parts) > 1:
            roots = [root for place in places for root in (place, place.parent)]
            if path := next(filter(None, (_photo_at(root, given) for root in roots)), None):
                return path
        key = image_key(name)
        namesakes = [path for place in places for path in self._list(place)[0].get(key, [])]
        found = _likeliest(given, namesakes, split)
        if len(found) > 1 and found[0].parent == found[1].parent:
            raise LabelError(f"The labels of {name} could be for {found[0]} or for {found[1]}.")
        return found[0] if len(found) == 1 else None

    def _in_named_folder(self, name: str, labels: Path, split: str) -> Path | None:
        given = PureWindowsPath(name)
        if self.folder and (path := _photo_at(self.folder, given)):
            return path
        found = self._whole_folder.get(image_key(name), [])
        found = _likeliest(given, found, split)
        if len(found) > 1:
            raise LabelError(f"The labels of {name} in {labels} could be for {found[0]} or for {found[1]}.")
        return found[0] if found else None

    @cached_property
    def _whole_folder(self) -> Listing:
        return _by_stem(files_under(self.folder) if self.folder else [])

    def _folders(self, folder: Path) -> list[Path]:
        return self._list(folder)[1]

    def _has_photos(self, places: list[Path]) -> bool:
        return any(self._list(place)[0] for place in places)

    def _has_labels(self, folder: Path) -> bool:
        """Then it is a data set of its own, whose 0001.jpg is another photo."""
        files = (file for file in folder.glob("[!.]*") if not plain(file.name).startswith("readme"))
        return any(file.suffix.lower() in (".txt", ".xml", ".json", ".csv") for file in files)

    def _list(self, folder: Path) -> tuple[Listing, list[Path]]:
        if folder not in self._listings:
            _, folders, files = next(os.walk(folder), ("", [], []))
            photos = _by_stem(folder / name for name in sorted(files) if _is_photo(name))
            shown = [folder / name for name in sorted(folders) if not name.startswith((".", "__"))]
            self._listings[folder] = photos, shown
        return self._listings[folder]


def label_files_beside(photos: Path) -> list[Path]:
    """For images/val or JPEGImages: the files in labels/val or Annotations that are named after its photos."""
    parts = absolute(photos).parts
    wanted = {(photo.parent.relative_to(photos), image_key(photo.name)) for photo in find_photos(photos)[0]}
    twins = [
        sibling.joinpath(*parts[at + 1 :])
        for at in range(max(len(parts) - 2, 1), len(parts))
        if plain(parts[at]) in _PHOTO_FOLDERS
        for sibling in sorted(Path(*parts[:at]).glob("*"))
        if plain(sibling.name) in _LABEL_FOLDERS
    ]
    return [
        file
        for twin in twins
        for file in files_under(twin)
        if (file.parent.relative_to(twin), image_key(file.name)) in wanted
    ]


def _is_photo(name: str) -> bool:
    name = name.lower()
    has_suffix = "." + name.rpartition(".")[2] in PHOTO_SUFFIXES
    return has_suffix and not name.startswith(".") and not name.endswith(PICTURE_ENDING)


def _photo_at(root: Path, name: PureWindowsPath) -> Path | None:
    path = root / name.as_posix()
    return absolute(path) if _is_photo(path.name) and path.is_file() else None


def _by_stem(files: Iterable[Path]) -> Listing:
    photos: Listing = {}
    for file in files:
        if _is_photo(file.name):
            photos.setdefault(image_key(file.name), []).append(file)
    return photos


def _likeliest(name: PureWindowsPath, photos: list[Path], split: str) -> list[Path]:
    """Of photos with one stem, those of the right split, with the name's own suffix and folder."""
    if len(photos) < 2:
        return photos
    split = split_of_folder(Path(*name.parts[-3:-1])) or split
    if split:
        splits = [split_of_folder(Path(*photo.parts[-3:-1])) for photo in photos]
        in_split = [photo for photo, own in zip(photos, splits) if own == split]
        in_none = [photo for photo, own in zip(photos, splits) if not own]
        photos = in_split or in_none
    if len(photos) > 1:
        photos = [photo for photo in photos if plain(photo.name) == plain(name.name)] or photos
        photos = [photo for photo in photos if photo.parent.name == name.parent.name] or photos
    return photos
