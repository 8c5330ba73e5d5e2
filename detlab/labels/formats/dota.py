"""DOTA, which is Roboflow's "YOLOv5 Oriented Bounding Boxes": four corners in pixels, the class, and a flag."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from detlab.core.errors import LabelError
from detlab.labels.request import Request
from detlab.labels.table import Labels, make_labels
from detlab.labels.text import MAX_MEGABYTES_PER_IMAGE, numbered_lines, parse_numbers, read_text

_ROW = re.compile(r"^((?:-?[\d.]+(?:e-?\d+)?[ \t]+){8})([^\W\d].*?)(?:[ \t]+([012]))?\s*$", re.MULTILINE)


def is_dota(head: str) -> bool:
    """Eight numbers, and then a name."""
    return bool(_ROW.search(head[:400]))


def read_dota(files: Sequence[Path], request: Request) -> Labels:
    """Each turned box becomes the box around it."""
    files = sorted({*files, *_empty_files_beside(files)}, key=str)
    rows, places = [], []
    for index, file in enumerate(files):
        for number, line in numbered_lines(read_text(file, MAX_MEGABYTES_PER_IMAGE)):
            if row := _ROW.match(line[:1000]):
                rows.append(row.groups())
                places.append((index, number))
            elif not line.startswith(("imagesource:", "gsd:")):
                raise LabelError(f"{file}, line {number}: expected eight numbers and a class.")

    def locate(row: int) -> str:
        return f"{files[places[row][0]]}, line {places[row][1]}"

    points = parse_numbers([numbers.split() for numbers, _, _ in rows], 8, locate).reshape(-1, 4, 2)
    images = request.images_of_files(files)
    return make_labels(
        images.index[[index for index, _ in places]],
        [name for _, name, _ in rows],
        np.hstack([points.min(1), points.max(1)]),
        extra={"difficult": np.array([flag in ("1", "2") for _, _, flag in rows], bool)},
        images=images,
        locate=locate,
    )


def _empty_files_beside(files: Sequence[Path]) -> list[Path]:
    """These are photos with no objects, which nothing in them marks as DOTA's."""
    folders = {file.parent for file in files}
    return [file for folder in folders for file in folder.glob("[!.]*.txt") if not file.stat().st_size]
