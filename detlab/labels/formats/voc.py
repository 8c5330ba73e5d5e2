"""Pascal VOC XML, one file to an image. Coordinates are taken as written, as labelling tools write them."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import pandas as pd

from detlab.core.errors import LabelError
from detlab.labels.image_names import distinct_names, image_key, plain
from detlab.labels.request import Request
from detlab.labels.splits import images_by_split, split_of_place
from detlab.labels.table import CORNERS, Labels, make_labels
from detlab.labels.text import (
    MAX_MEGABYTES_PER_IMAGE,
    foreign_format,
    number_text,
    parse_numbers,
    turned_boxes,
)
from detlab.labels.xml_tree import first_tag, read_xml

_EDGES = ["xmin", "ymin", "xmax", "ymax"]


def is_voc(head: str) -> bool:
    """By the outermost tag."""
    return first_tag(head) == "annotation"


def read_voc(files: Sequence[Path], request: Request) -> Labels:
    """Truth, or detections if the objects have a <score>."""
    stated_names, sizes, places = [], [], []
    names, flags, scores, rows = [], [], [], []
    for index, file in enumerate(files):
        annotation = _parse(file)
        stated_names.append(PureWindowsPath(_text(annotation, "filename")).name)
        sizes.append([_text(annotation, f"size/{side}") or "0" for side in ("width", "height")])
        # Only the objects themselves: a person's <part>s have boxes too.
        for number, item in enumerate(annotation.iterfind("object"), 1):
            box = item.find("bndbox")
            places.append((index, number))
            names.append(_text(item, "name"))
            flags.append(_text(item, "difficult").lower() in ("1", "true", "yes"))
            scores.append([_text(item, "score") or _text(item, "confidence")])
            rows.append([*(_text(item if box is None else box, edge) for edge in _EDGES), _rotation(item)])

    def locate(row: int) -> str:
        return f"{files[places[row][0]]}, object {places[row][1]}"

    images = _image_table(files, stated_names, request)
    images[["width", "height"]] = parse_numbers(sizes, 2, lambda row: f"{files[row]}, <size>")
    values = parse_numbers(rows, 5, locate)
    has_score = any(score for (score,) in scores)
    return make_labels(
        images.index[[index for index, _ in places]],
        names,
        turned_boxes(values[:, :4], values[:, 4]),
        score=parse_numbers(scores, 1, locate)[:, 0] if has_score else None,
        extra={} if has_score else {"difficult": np.array(flags, bool)},
        images=images,
        locate=locate,
    )


def _image_table(files: Sequence[Path], stated_names: list[str], request: Request) -> pd.DataFrame:
    """<filename> goes stale when photos are renamed, so it counts only for a photo that no file is named after."""
    images = request.images_of_files(files)
    paths = [path if isinstance(path, Path) else None for path in images["path"]]
    taken = set(paths)
    lost: dict[Path, list[int]] = {}
    for row, file in enumerate(files):
        if paths[row] is None and stated_names[row]:
            lost.setdefault(file.parent, []).append(row)
    for folder, rows in lost.items():
        found = request.find_photos([stated_names[row] for row in rows], folder, split_of_place(folder))
        for row, path in zip(rows, found):
            if path not in taken:
                paths[row] = path
                taken.add(path)
    names = [
        path.name if path else name if image_key(name) == plain(file.stem) else file.stem
        for path, name, file in zip(paths, stated_names, files)
    ]
    return images.assign(path=paths).set_axis(distinct_names(names, files)).rename_axis("image")


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _rotation(item: Element) -> str:
    """CVAT writes a turned box as if it were upright, and the angle as an attribute."""
    attributes = item.find("attributes")
    angles = [
        _text(entry, "value")
        for entry in ([] if attributes is None else attributes)
        if _text(entry, "name") == "rotation"
    ]
    return angles[0] if angles and re.fullmatch(r"-?[\d.]+", angles[0]) else "0"


def _parse(file: Path) -> Element:
    annotation = read_xml(file, MAX_MEGABYTES_PER_IMAGE)
    if annotation.tag != "annotation":
        raise LabelError(
            f"{file} starts with <{annotation.tag}>, but Pascal VOC XML starts with <annotation>."
        )
    if annotation.find("object/polygon") is not None and annotation.find("object/bndbox") is None:
        raise foreign_format(file, "LabelMe")
    return annotation


def voc_files(labels: Labels, stems: list[str], photo_names: list[str]) -> dict[str, str]:
    """The text of each file of a VOC data set, by its path."""

    def add(parent: Element, tag: str, **children: str | float) -> Element:
        element = SubElement(parent, tag)
        for name, value in children.items():
            SubElement(element, name).text = value if isinstance(value, str) else number_text(value)
        return element

    files, boxes = {}, labels.to_dict("records")
    sizes = labels.images[["width", "height"]].fillna(0).itertuples(index=False)
    for stem, name, (width, height), rows in zip(stems, photo_names, sizes, labels.rows_by_image()):
        annotation = Element("annotation")
        SubElement(annotation, "filename").text = name
        add(annotation, "size", width=width, height=height, depth=3)
        for box in (boxes[row] for row in rows):
            ignored = any(box.get(flag) for flag in ("difficult", "crowd"))
            detail = {"score": box["score"]} if "score" in box else {"difficult": ignored}
            item = add(annotation, "object", name=str(box["label"]), **detail)
            add(item, "bndbox", **{edge: box[corner] for edge, corner in zip(_EDGES, CORNERS)})
        indent(annotation)
        files[f"Annotations/{stem}.xml"] = tostring(annotation, "unicode") + "\n"
    for split, rows in images_by_split(labels).items():
        files[f"ImageSets/Main/{split}.txt"] = "".join(f"{stems[row]}\n" for row in rows)
    return files
