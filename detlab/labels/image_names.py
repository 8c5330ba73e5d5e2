"""Telling which image a name means, when every tool spells names in its own way."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from detlab.core.errors import LabelError

MISSING, AMBIGUOUS = -1, -2


def plain(name: object) -> str:
    """A name without its letter case, and with one spelling for slashes, accents and Hangul."""
    return unicodedata.normalize("NFC", str(name)).strip().casefold().replace("\\", "/")


def image_key(name: object) -> str:
    """What stays of an image's name from one tool to the next: no folder, suffix or letter case.

    Label Studio spells names as in a web address, with %20 for a space.
    """
    file = plain(unquote(str(name))).rpartition("/")[2]
    stem, dot, suffix = file.rpartition(".")
    is_suffix = dot and ((suffix.isalpha() and len(suffix) <= 4) or suffix == "jp2")
    return stem if is_suffix else file


def distinct_names(names: Sequence[str], files: Sequence[Path]) -> list[str]:
    """Bare names where they differ. Otherwise each gets the folder of its file in front."""
    if len(set(names)) == len(names):
        return list(names)
    folders = [file.absolute().parent for file in files]
    root = os.path.commonpath(folders)
    longer = [(folder.relative_to(root) / name).as_posix() for name, folder in zip(names, folders)]
    name, count = Counter(longer).most_common(1)[0]
    if count > 1:
        raise LabelError(f"{files[longer.index(name)]}: another label file describes {name} too.")
    return longer


class ImageIndex:
    """Finds the rows of an image table by names that may have other folders, suffixes or leading zeros."""

    def __init__(self, images: pd.DataFrame) -> None:
        self._images, self._names = images, images.index.tolist()
        self._exact = {name: row for row, name in enumerate(self._names)}

    def find(self, name: object) -> int:
        """The row, or MISSING, or AMBIGUOUS."""
        if name in self._exact:
            return self._exact[name]
        file, key = plain(name).rpartition("/")[2], image_key(name)
        spellings = [file, key, key.lstrip("0") if key.isdecimal() else key]  # 139 is 000139.jpg
        rows = next(
            (self._by_spelling[spelling] for spelling in spellings if spelling in self._by_spelling), []
        )
        rows = _best(rows, [self._shared_folders(name, row) for row in rows]) if len(rows) > 1 else rows
        return rows[0] if len(rows) == 1 else AMBIGUOUS if rows else MISSING

    def find_each(self, names: Sequence[object]) -> np.ndarray:
        """As `find`, but of train/a.jpg and val/a.jpg only the better fit can be the table's a.jpg."""
        rows = np.array([self.find(name) for name in names], int)
        shared = np.flatnonzero(pd.Index(rows).duplicated(keep=False) & (rows >= 0))
        rivals: dict[int, list[int]] = {}
        for at in shared.tolist():
            rivals.setdefault(int(rows[at]), []).append(at)
        for row, claims in rivals.items():
            claims = [at for at in claims if _folders(names[at])]
            if not claims:
                continue
            winners = _best(claims, [self._shared_folders(names[at], row) for at in claims])
            is_settled = len({_folders(names[at]) for at in winners}) == 1
            rows[claims] = MISSING
            rows[winners] = row if is_settled else AMBIGUOUS
        return rows

    @cached_property
    def _by_spelling(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(self._names):
            key = image_key(name)
            for spelling in {
                plain(name).rpartition("/")[2],
                key,
                key.lstrip("0") if key.isdecimal() else key,
            }:
                rows.setdefault(spelling, []).append(row)
        return rows

    @cached_property
    def _paths(self) -> list[object]:
        return list(self._images.get("path", self._names))

    def _shared_folders(self, name: object, row: int) -> tuple[int, int]:
        """How many folders the name shares with the row's name or photo: at their ends, and anywhere."""
        given = _folders(name)
        own = [_folders(self._names[row]), _folders(self._paths[row])]
        at_end = max(len(os.path.commonprefix([given[::-1], folders[::-1]])) for folders in own)
        return at_end, len(set(given) & {*own[0], *own[1][-3:]})


def _folders(name: object) -> tuple[str, ...]:
    return tuple(part for part in plain(name).split("/")[:-1] if part not in ("", ".", ".."))


def _best(candidates: list[int], fits: list[tuple[int, int]]) -> list[int]:
    best = max(fits)
    return [candidate for candidate, fit in zip(candidates, fits) if fit == best]
