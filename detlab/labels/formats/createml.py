"""Apple's CreateML JSON, as Roboflow and labelImg write it. x and y are a box's centre."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from detlab.labels.request import Request
from detlab.labels.table import Labels, image_table, make_labels
from detlab.labels.text import decode_json, to_corners


class _Box(msgspec.Struct):
    x: float
    y: float
    width: float
    height: float


class _Annotation(msgspec.Struct):
    label: str
    coordinates: _Box


class _Image(msgspec.Struct):
    image: str
    annotations: list[_Annotation] = []


def is_createml(head: str) -> bool:
    """A list of images, whose boxes have `coordinates`."""
    return head.lstrip().startswith("[") and '"image"' in head and '"coordinates"' in head


def read_createml(files: Sequence[Path], request: Request) -> Labels:
    """One file, with all its images."""
    (file,) = files
    entries: list[_Image] = decode_json(file, list[_Image], "CreateML")
    boxes = [(entry.image, box) for entry in entries for box in entry.annotations]
    numbers = np.reshape([msgspec.structs.astuple(box.coordinates) for _, box in boxes], (-1, 4))
    images = image_table(list(dict.fromkeys(entry.image for entry in entries)))
    return make_labels(
        [image for image, _ in boxes],
        [box.label.strip() for _, box in boxes],
        to_corners(numbers, "cxcywh"),
        images=request.with_photos(images, file),
        locate=lambda row: f"{file}, box {row + 1}",
    )
