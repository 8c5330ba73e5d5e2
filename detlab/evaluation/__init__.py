"""Scoring detections against the truth, by the rules of COCO or Pascal VOC."""

from typing import Unpack

from detlab.core.errors import OptionError
from detlab.evaluation.coco import score_coco
from detlab.evaluation.report import Report
from detlab.evaluation.sides import Keywords, Options, Side, read_comparison
from detlab.evaluation.voc import score_voc

PROTOCOLS = ("coco", "voc", "voc07")


def evaluate(
    truth: Side, detections: Side, protocol: str = "coco", iou: float = 0.5, **options: Unpack[Keywords]
) -> Report:
    """Each side is a path, a table from `read_labels`, or a list of torchvision-style dicts, one to an image.

    `iou` applies to "voc" (all points) and "voc07" (11 points); "coco" averages over ten thresholds.
    `options` are those of `read_labels`, and `class_shift`, `image_numbers` and `images`: see docs/labels.md.
    """
    protocol = protocol.lower()
    if protocol not in PROTOCOLS:
        raise OptionError(f"protocol must be one of {', '.join(PROTOCOLS)}, not {protocol!r}.")
    if not 0 < iou <= 1:
        raise OptionError(f"iou must be above 0 and at most 1, not {iou}.")
    _, _, comparison = read_comparison(truth, detections, Options(**options))
    if protocol == "coco":
        return Report(comparison, protocol, 0.5, score_coco(comparison))
    return Report(comparison, protocol, iou, score_voc(comparison, iou, eleven_points=protocol == "voc07"))
