"""The Penn-Fudan pedestrian photos and their PASCAL 1.00 text annotations."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from detlab.core.errors import LabelError
from detlab.labels.request import Request
from detlab.labels.table import Labels, make_labels
from detlab.labels.text import MAX_MEGABYTES_PER_IMAGE, parse_numbers, read_text

_SIZE = re.compile(r"image size[^:\n]*:\s*(\d+)\s*x\s*(\d+)", re.I)
_BOX = re.compile(r".*:\s*\(([^,]*),([^)]*)\)\s*-\s*\(([^,]*),([^)]*)\)\s*")


def is_penn_fudan(head: str) -> bool:
    """It states the size of its image in words."""
    return bool(_SIZE.search(head[:2000])) and (
        "pascal annotation" in head[:200].lower() or "bounding box" in head.lower()
    )


def read_penn_fudan(files: Sequence[Path], request: Request) -> Labels:
    """Every box is a person."""
    sizes, places, boxes = [], [], []
    for index, file in enumerate(files):
        text = read_text(file, MAX_MEGABYTES_PER_IMAGE)
        if not (size := _SIZE.search(text[:2000])):
            raise LabelError(f"{file} has no line `Image size`, so it is no Penn-Fudan annotation.")
        sizes.append([*map(float, size.groups())])
        for number, line in enumerate(text.splitlines(), 1):
            if line.strip().lower().startswith("bounding box"):
                if not (box := _BOX.fullmatch(line[:500])):
                    raise LabelError(f"{file}, line {number}: expected a box like (160, 182) - (302, 431).")
                places.append((index, number))
                boxes.append(box.groups())

    def locate(row: int) -> str:
        return f"{files[places[row][0]]}, line {places[row][1]}"

    images = request.images_of_files(files)
    images[["width", "height"]] = np.array(sizes)
    corners = parse_numbers(boxes, 4, locate) - np.array([1, 1, 0, 0])  # the files count from 1, inclusively
    image = images.index[[index for index, _ in places]]
    return make_labels(image, "person", corners, images=images, classes=["person"], locate=locate)
