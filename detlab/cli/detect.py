"""`detlab detect`."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

HELP = "run a detector, and write image,label,score,x1,y1,x2,y2"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "photos", nargs="+", type=Path, metavar="PHOTO", help="a photo, or a folder with its subfolders"
    )
    parser.add_argument(
        "--model", required=True, metavar="M", help="a name, such as coco or dpm-person, or a file"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="a new CSV; default: standard output")
    parser.add_argument("--pictures", type=Path, metavar="DIR", help="also save each photo with its boxes")
    parser.add_argument("--threshold", type=float, help="lowest score; the default suits evaluation")
    parser.add_argument("--fast", action="store_true", help="for a DPM: search fewer scales")


def run(options: argparse.Namespace) -> int:
    from detlab.cli.detect_files import PictureWriter, check_outputs
    from detlab.core.files import write_new
    from detlab.labels.formats.csv_file import csv_text
    from detlab.models.batch import detect_all, named_photos
    from detlab.models.catalogue import load_detector

    photos = named_photos(options.photos)
    check_outputs(options.out, options.pictures, photos)
    threshold = {} if options.threshold is None else {"threshold": options.threshold}
    with redirect_stdout(sys.stderr):  # a note about a stand-in must not land in the table
        detector = load_detector(options.model, fast=options.fast, **threshold)
    if threshold:
        detector.display_threshold = options.threshold
    pictures = PictureWriter(options.pictures, detector) if options.pictures else None
    found = detect_all(detector, detector.name, detector.classes, photos, pictures)
    if options.out:
        write_new(options.out, csv_text(found).encode())
    else:
        sys.stdout.write(csv_text(found))
    return int(len(found.images) < len(photos) or bool(pictures and pictures.failed))
