"""Formats that are recognised only to say what to export instead."""

from collections.abc import Callable, Sequence
from pathlib import Path

from detlab.labels.request import Request
from detlab.labels.table import Labels
from detlab.labels.text import foreign_format


def is_labelme(head: str) -> bool:
    """One file to an image, with `shapes`."""
    return '"shapes"' in head and ('"shape_type"' in head or '"imagePath"' in head)


def is_label_studio(head: str) -> bool:
    """Its own JSON, JSON-MIN and CSV, as opposed to its COCO, VOC and YOLO exports."""
    return '"rectanglelabels"' in head and '"original_width"' in head


def is_open_images(head: str) -> bool:
    """Its header has a column IsGroupOf."""
    return "isgroupof" in head[:500].lower()


def refusal(name: str) -> Callable[[Sequence[Path], Request], Labels]:
    """A reader that refuses."""

    def read(files: Sequence[Path], request: Request) -> Labels:
        raise foreign_format(files[0], name)

    return read
