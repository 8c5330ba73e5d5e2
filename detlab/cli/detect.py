"""`detlab detect`."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

HELP = "run a detector, and write image,label,score,x1,y1,x2,y2"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The photos, the detector, and where the results go."""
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
    """Detect in all photos. The status is 1 if a photo was left out, or its picture was not saved."""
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

    table = csv_text(found)
    if options.out:
        write_new(options.out, table.encode())
    else:
        sys.stdout.write(table)
    lacks_photos = len(found.images) < len(photos)
    lacks_pictures = pictures is not None and pictures.failed
    return 1 if lacks_photos or lacks_pictures else 0
