"""Copies and near-copies among photos, found by their names and by their pixels.

Each function takes the `.images` of a table of labels. A photo that is missing or damaged is judged by its name alone.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from pathlib import Path, PurePath

import numpy as np
import pandas as pd
import torch
from scipy.cluster.hierarchy import DisjointSet

from detlab.core.errors import CourseError
from detlab.training.likeness import CANDIDATES, alike_pictures, glance, same_pictures

Pair = tuple[str, str]  # names of photos

# Roboflow calls each copy of cat.jpg cat_jpg.rf.<hash>.jpg, and adds to that name when it is uploaded again.
_EXPORTED = re.compile(r"(.+?)(?:_(?:jpe?g|png|bmp|webp|heic|tiff?))*[._-]rf[._-][0-9a-f]{6,}.*")
_COMMON_NAME = re.compile(r"(image|img|photo|picture|frame|download|untitled|unnamed|screenshot|default)s?")
MAX_NAMESAKES = 12  # a name that more photos share says nothing about them


def seniority(name: object) -> tuple[int, str, str]:
    """Sorts an original before its copies: "a" before "a copy", and "frame9" before "frame10"."""
    file = PurePath(_composed(name))
    return len(file.stem), file.name, str(name)


def identities(images: pd.DataFrame) -> dict[str, str]:
    """What each photo is called wherever it lies, and however it is exported. A common name needs its folder too."""
    sources = {name: _source(name) for name in images.index}
    counts = Counter(sources.values())
    return {
        name: source if _is_telling(source, counts) else _composed(name) for name, source in sources.items()
    }


def find_copies(images: pd.DataFrame) -> set[Pair]:
    """Enough pairs of copies and near-copies to link each photo to all of its own, perhaps through others."""
    pairs = set(_namesakes(images, images))
    names, thumbnails = _thumbnails(images)
    if names:
        pairs |= {(names[a], names[b]) for a, b in same_pictures(thumbnails, thumbnails)}
    searching = list(range(len(names)))
    while searching:
        groups = grouped(images.index, pairs)
        number_of = {name: number for number, group in enumerate(groups) for name in group}
        numbers = torch.tensor([number_of[name] for name in names])  # (N,): each photo's group
        found = alike_pictures(thumbnails[searching], thumbnails, (numbers[searching], numbers))
        found = [(searching[a], b) for a, b in found if numbers[searching[a]] != numbers[b]]
        pairs |= {(names[a], names[b]) for a, b in found}
        # A photo with many twins, as in a video, may have more than one search can show.
        twin_counts = Counter(a for a, _ in found)
        searching = [a for a, count in twin_counts.items() if count >= CANDIDATES // 2]
    return {(a, b) for a, b in pairs if a != b}


def grouped(names: Iterable[str], pairs: Iterable[Pair]) -> list[set[str]]:
    """The names, in groups that the pairs link."""
    groups = DisjointSet(names)
    for first, second in pairs:
        if first in groups and second in groups:
            groups.merge(first, second)
    return groups.subsets()


def twins(images: pd.DataFrame, others: pd.DataFrame) -> list[str]:
    """The photos of `images` that have a copy or near-copy among `others`."""
    found = {name for name, _ in _namesakes(images, others)} | set(same_photos(images, others))
    names, thumbnails = _thumbnails(images)
    other_names, gallery = _thumbnails(others)
    if names and other_names:  # both ways, since the search zooms in but not out
        found |= {names[index] for index, _ in alike_pictures(thumbnails, gallery)}
        found |= {names[index] for _, index in alike_pictures(gallery, thumbnails)}
    return [name for name in images.index if name in found]


def same_photos(images: pd.DataFrame, others: pd.DataFrame) -> dict[str, str]:
    """For each photo that is one of `others`, at most saved again, resized, mirrored or turned: which one."""
    names, thumbnails = _thumbnails(images)
    other_names, gallery = _thumbnails(others)
    if not names or not other_names:
        return {}
    return {names[a]: other_names[b] for a, b in same_pictures(thumbnails, gallery)}


def _namesakes(images: pd.DataFrame, others: pd.DataFrame) -> list[Pair]:
    """Pairs that an export made from one photo. Plain files of one name, in two folders, are no such pair."""
    counts = Counter(_source(name) for name in {*images.index, *others.index})
    by_source: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, table in enumerate([images, others]):
        for name in table.index:
            by_source[_source(name)][side].append(name)
    pairs = []
    for source, (ours, theirs) in by_source.items():
        if _is_telling(source, counts):
            pairs += [(a, b) for a, b in product(ours, theirs) if _is_exported(a) or _is_exported(b)]
    return pairs


def _is_exported(name: object) -> bool:
    return bool(_EXPORTED.fullmatch(str(name).casefold()))


def _composed(name: object) -> str:
    """macOS stores Hangul and accents in pieces. A photo must keep its side on another computer."""
    return unicodedata.normalize("NFC", str(name))


def _source(name: object) -> str:
    file = PurePath(_composed(name).casefold())
    exported = _EXPORTED.fullmatch(file.name)
    return exported[1] if exported else file.stem


def _is_telling(source: str, counts: Counter[str]) -> bool:
    return counts[source] <= MAX_NAMESAKES and not _COMMON_NAME.fullmatch(source)


def _thumbnails(images: pd.DataFrame) -> tuple[list[str], torch.Tensor]:
    """The photos that can be read, in an order that does not depend on the table's, and their thumbnails."""
    paths = images.reindex(columns=["path"])["path"].dropna()
    thumbnails = {}
    for name in sorted(paths.index, key=seniority):
        with suppress(CourseError, OSError):
            thumbnails[name] = glance(Path(paths[name])).thumbnail
    stack = np.array(list(thumbnails.values()))  # (N, SIDE, SIDE)
    return list(thumbnails), torch.from_numpy(stack)
