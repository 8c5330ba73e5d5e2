"""`detlab eval`."""

import argparse
import json
from dataclasses import fields
from pathlib import Path

from detlab.core.errors import CourseError

HELP = "score detections against the truth, and say why AP is lost"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The two sides, the protocol, and what to tell where the files leave it open."""
    parser.add_argument("truth", type=Path, metavar="TRUTH", help="a label file or folder")
    parser.add_argument("detections", type=Path, metavar="DETECTIONS", help="in the same or another format")
    parser.add_argument("--protocol", default="coco", type=str.lower, choices=["coco", "voc", "voc07"])
    parser.add_argument("--iou", type=float, default=0.5, metavar="T", help="for voc and voc07; default: 0.5")
    parser.add_argument("--json", action="store_true", help="print only the summary, as JSON")
    parser.add_argument(
        "--html", type=Path, metavar="FILE", help="also write the report as one page, with pictures"
    )
    parser.add_argument("--miss-cost", type=float, default=1, metavar="COST", help="for the best threshold")
    parser.add_argument("--false-alarm-cost", type=float, default=1, metavar="COST")
    parser.add_argument("--classes", type=Path, metavar="FILE", help="names for numbered classes")
    parser.add_argument("--photos", type=Path, metavar="DIR", help="if they are not beside the labels")
    parser.add_argument(
        "--sizes", type=Path, metavar="FILE", help="a CSV of image sizes, if there are no photos"
    )
    parser.add_argument(
        "--box-order",
        metavar="ORDER",
        help="for text lists: xyxy, xywh, relative-cxcywh, ...; or one for each side: yolo,xywh",
    )
    parser.add_argument("--split", help="score only this split of the truth: train, val or test")
    parser.add_argument(
        "--class-shift", type=int, metavar="N", help="is added to the detections' class numbers"
    )
    parser.add_argument("--image-numbers", choices=["ids", "names"], help="what they are in the detections")
    parser.add_argument("--images", choices=["all", "detected"], help="which of the truth's images count")


def run(options: argparse.Namespace) -> None:
    """Print the report or its summary, and write the page if one is asked for."""
    from detlab.evaluation import evaluate
    from detlab.evaluation.sides import Options

    if options.protocol == "coco" and options.iou != 0.5:
        raise CourseError("--iou applies to --protocol voc and voc07. COCO averages over ten thresholds.")
    if options.html and options.html.suffix.lower() not in (".html", ".htm"):
        raise CourseError(f"--html names the page to write, but {options.html} does not end in .html.")
    reading = {field.name: getattr(options, field.name) for field in fields(Options)}
    report = evaluate(options.truth, options.detections, options.protocol, options.iou, **reading)
    costs = options.miss_cost, options.false_alarm_cost
    print(json.dumps(report.summary) if options.json else report.text(*costs))
    if options.html:
        report.save_html(options.html, *costs)
