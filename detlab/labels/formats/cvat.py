"""CVAT's own XML, "for images" and "for video". Each shape becomes the box around it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from detlab.core.errors import LabelError
from detlab.labels.image_names import distinct_names
from detlab.labels.request import Request
from detlab.labels.splits import split_name
from detlab.labels.table import Labels, make_labels
from detlab.labels.text import MAX_MEGABYTES, turned_boxes
from detlab.labels.xml_tree import first_tag, read_xml

_SHAPES = ("box", "polygon", "ellipse", "mask")  # points, lines and tags outline no object


def is_cvat(head: str) -> bool:
    """Pascal VOC's outermost tag lacks the s."""
    return first_tag(head) == "annotations"


def read_cvat(files: Sequence[Path], request: Request) -> Labels:
    """One file, with all its images or frames."""
    (file,) = files
    document = read_xml(file, MAX_MEGABYTES // 4)
    try:
        frames = list(_frames(document))
        shapes = [(row, shape) for row, frame in enumerate(frames) for shape in frame if shape.tag in _SHAPES]
        corners = [_box_around(shape) for _, shape in shapes]
        described = [
            (frame.attrib["name"], float(frame.get("width") or "nan"), float(frame.get("height") or "nan"))
            for frame in frames
        ]
    except (KeyError, ValueError) as error:
        raise LabelError(
            f"{file}: an image or shape lacks an attribute, or has a wrong one: {error}."
        ) from None

    subsets = [frame.get("subset", "") for frame in frames]
    images = pd.DataFrame(described, columns=["image", "width", "height"]).set_index("image")
    images["split"] = ["" if subset == "default" else split_name(subset) for subset in subsets]
    images = request.with_photos(images, file)
    # Each task of a project may have its own frame_000000.
    images = images.set_axis(
        distinct_names(list(images.index), [file.parent / s / file.name for s in subsets])
    )
    used = [shape.get("label", "") for _, shape in shapes]
    declared = [(name.text or "").strip() for name in document.iterfind("meta/*/labels/label/name")]
    return make_labels(
        images.index[[row for row, _ in shapes]],
        used,
        corners,
        images=images.rename_axis("image"),
        classes=list(dict.fromkeys([*declared, *used])),
        locate=lambda row: f"{file}, a shape on {images.index[shapes[row][0]]}",
    )


def _frames(document: Element) -> Iterator[Element]:
    """The <image> elements. A video has tracks instead, whose shapes are dealt out to their frames."""
    yield from document.iterfind("image")
    size = {side: document.findtext(f".//original_size/{side}", "") for side in ("width", "height")}
    frames: dict[int, Element] = {}
    for track in document.iterfind("track"):
        for shape in track:
            if shape.get("outside") != "1":
                number = int(shape.attrib["frame"])
                frame = frames.setdefault(number, Element("image", size, name=f"frame_{number:06}"))
                frame.append(Element(shape.tag, shape.attrib, label=track.get("label", "")))
    yield from (frames[number] for number in sorted(frames))


def _box_around(shape: Element) -> np.ndarray:
    def numbers(*names: str) -> np.ndarray:
        return np.array([shape.attrib[name] for name in names], float)

    degrees = float(shape.get("rotation", 0))
    if shape.tag == "box":
        return turned_boxes(numbers("xtl", "ytl", "xbr", "ybr")[None], np.array([degrees]))[0]
    if shape.tag == "mask":
        corner = numbers("left", "top")
        return np.concatenate([corner, corner + numbers("width", "height")])
    if shape.tag == "ellipse":
        centre, radii, angle = numbers("cx", "cy"), numbers("rx", "ry"), np.radians(degrees)
        reach = np.hypot(radii * np.cos(angle), radii[::-1] * np.sin(angle))
        return np.concatenate([centre - reach, centre + reach])
    points = np.array([point.split(",") for point in shape.attrib["points"].split(";")], float)
    return np.concatenate([points.min(0), points.max(0)])
