"""Roboflow's "YOLO v3 Keras" and "YOLO v4 PyTorch": a line for each photo, `a.jpg x1,y1,x2,y2,class ...`."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from detlab.core.errors import LabelError
from detlab.labels.request import Request
from detlab.labels.table import Labels, image_table, make_labels
from detlab.labels.text import numbered_lines, parse_numbers, read_text

_BOX = re.compile(r"(?:-?[\d.]+,){4}\d+")


def is_keras(head: str) -> bool:
    """A photo's name, and then a box with commas."""
    return bool(re.search(rf"\.[A-Za-z]{{3,4}} {_BOX.pattern}(\s|$)", head))


def read_keras(files: Sequence[Path], request: Request) -> Labels:
    """One file, with all its photos."""
    (file,) = files
    names, image, boxes, lines = [], [], [], []
    for number, line in numbered_lines(read_text(file)):
        words = line.split(" ")
        first_box = next((at for at, word in enumerate(words) if _BOX.fullmatch(word)), len(words))
        names.append(" ".join(words[:first_box]).strip())
        for word in filter(None, words[first_box:]):
            if not _BOX.fullmatch(word):
                raise LabelError(f"{file}, line {number}: {word[:40]!r} is not x1,y1,x2,y2,class.")
            image.append(names[-1])
            boxes.append(word.split(","))
            lines.append(number)

    def locate(row: int) -> str:
        return f"{file}, line {lines[row]}"

    values = parse_numbers(boxes, 5, locate)
    images = request.with_photos(image_table(list(dict.fromkeys(names))), file)
    label = np.array(values[:, 4].astype(int).tolist(), object)
    labels = make_labels(image, label, values[:, :4], images=images, locate=locate)
    labels.numbering = "YOLO"
    return labels
