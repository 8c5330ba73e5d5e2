"""Each image's size, and the boxes of photos that a tool labelled without turning them upright."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from detlab.core.errors import LabelError
from detlab.core.photos import stored_size_and_orientation, upright_size
from detlab.labels.image_names import ImageIndex
from detlab.labels.table import CORNERS, Labels, Locator

SIZES_FILE = "image_sizes.csv"
# By EXIF orientation: are x and y swapped, and is the upright picture then mirrored across, and down?
_TO_UPRIGHT = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


def with_sizes(images: pd.DataFrame, listed: pd.DataFrame | None) -> pd.DataFrame:
    """The table with the sizes that the labels left out or gave as 0: from the photo, or else from a list."""
    sizes = images[["width", "height"]].to_numpy(float, copy=True)
    paths = list(images.get("path", [None] * len(images)))
    for row in np.flatnonzero(~(sizes > 0).all(1)):
        sizes[row] = (isinstance(paths[row], Path) and upright_size(paths[row])) or np.nan
    unknown = np.flatnonzero(np.isnan(sizes).any(1))
    if listed is not None and len(unknown):
        rows = ImageIndex(listed).find_each(images.index[unknown].tolist())
        sizes[unknown[rows >= 0]] = listed[["width", "height"]].to_numpy(float)[rows[rows >= 0]]
    return images.assign(width=sizes[:, 0], height=sizes[:, 1])


def box_scales(
    images: pd.DataFrame, image: Sequence[object] | pd.Series | pd.Index, locate: Locator
) -> np.ndarray:
    """(N, 4): for each box, its image's width, height, width and height."""
    sizes = images[["width", "height"]].to_numpy(float)[images.index.get_indexer(image)]
    if len(rows := np.flatnonzero(~(sizes > 0).all(1))):
        raise LabelError(
            f"{locate(rows[0])}: values from 0 to 1 need the size of {list(image)[rows[0]]}, but that photo is missing "
            "or unreadable, and no other file gives its size. Name the folder of `photos`, or a CSV of `sizes`."
        )
    return np.tile(sizes, 2)


def turn_upright(labels: Labels) -> None:
    """Some tools ignore EXIF rotation. Their files give it away by stating the size of the photo as stored."""
    sizes = labels.images[["width", "height"]].to_numpy(float, copy=True)
    orientations: dict[int, int] = {}  # by image, where the stated size is the stored one
    for image, path in enumerate(labels.images["path"]):
        header = isinstance(path, Path) and sizes[image].min() > 0 and stored_size_and_orientation(path)
        if header and header[1] != 1 and header[0] == tuple(sizes[image]):
            orientations[image] = header[1]
    # A square or upside-down photo has one size either way, so it follows the others of its set.
    telling = [image for image, turn in orientations.items() if turn >= 5 and len(set(sizes[image])) == 2]
    if not telling:
        return
    corners, rows_of = labels[CORNERS].to_numpy(float, copy=True), labels.rows_by_image()
    # Other tools state the stored size, but draw on the upright photo. Their boxes leave the stored picture.
    own = [(corners[rows_of[image], 2:], sizes[image]) for image in telling]
    outside_stored = sum((far > size + 2).any(1).sum() for far, size in own)
    outside_upright = sum((far > size[::-1] + 2).any(1).sum() for far, size in own)
    for image, orientation in orientations.items():
        if orientation >= 5:
            sizes[image] = sizes[image, ::-1].copy()
        if outside_stored <= outside_upright:
            corners[rows_of[image]] = upright_boxes(corners[rows_of[image]], orientation, sizes[image])
    labels[CORNERS] = corners
    labels.images = labels.images.assign(width=sizes[:, 0], height=sizes[:, 1])
    labels.images["orientation"] = [orientations.get(image, 1) for image in range(len(sizes))]


def upright_boxes(boxes: np.ndarray, orientation: int, upright: np.ndarray) -> np.ndarray:
    """Boxes (N, 4) on a photo as stored, as they lie on the upright one of size `upright`."""
    swap, *mirror = _TO_UPRIGHT[orientation]
    points = boxes.reshape(-1, 2, 2)  # (boxes, corner, axis)
    points = points[..., ::-1] if swap else points
    points = np.where(mirror, upright - points, points)
    return np.sort(points, axis=1).reshape(-1, 4)
