"""Putting the image tables of several sets of labels together, for `pd.concat`."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

# What a column means for the images of a table that does not have it.
_DEFAULTS = {"split": "", "labelled": True, "drawn": False, "orientation": 1}


class _Photo(NamedTuple):
    """What is known of an image besides its name. Either may be empty."""

    path: Path | str
    split: str

    def differs_from(self, other: "_Photo") -> bool:
        if self.path and other.path:
            return self.path != other.path
        return bool(self.split and other.split) and self.split != other.split


def names_for_clashes(tables: list[pd.DataFrame]) -> list[dict[str, str]]:
    """Two sets may each have a 0001.jpg. For each table, the names that need their split or folder in front."""
    photo_of: dict[str, _Photo] = {}
    renamings = []
    for number, images in enumerate(tables, 1):
        renamed = {}
        for name, path, split in images.reindex(columns=["path", "split"]).fillna("").itertuples():
            photo = _Photo(path, split)
            if photo_of.setdefault(name, photo).differs_from(photo):
                longer = f"{split or path.parent.name}/{name}"
                if photo_of.get(longer, photo) != photo:
                    longer = f"{number}/{longer}"
                renamed[name] = longer
                photo_of[longer] = photo
        renamings.append(renamed)
    return renamings


def joined_images(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Each image once, as the first table that has it describes it."""
    images = pd.concat(tables)
    images = images[~images.index.duplicated()].copy()
    for column in images.columns.intersection(list(_DEFAULTS)):
        images[column] = [_DEFAULTS[column] if pd.isna(value) else value for value in images[column]]
    return images
