"""The `detlab` command. Each subcommand imports what it needs when it runs, so that none waits for torch."""

import argparse
import io
import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path

from detlab.errors import CourseError


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = _parser().parse_args(arguments)
    try:
        return options.run(options) or 0
    except (CourseError, OSError) as error:
        print("detlab:", *str(error).splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="detlab", description="Detection Lab: an object-detection course.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    start = commands.add_parser("start", help="copy or update the lessons, and open JupyterLab on them")
    start.add_argument("folder", nargs="?", default="work", type=Path, metavar="DIR", help="default: work")
    start.add_argument("--no-open", action="store_true", help="only copy the lessons")
    start.set_defaults(run=_start)

    detect = commands.add_parser("detect", help="run a detector, and write image,label,score,x1,y1,x2,y2")
    detect.add_argument(
        "photos", nargs="+", type=Path, metavar="PHOTO", help="a photo, or a folder with its subfolders"
    )
    detect.add_argument(
        "--model", required=True, metavar="M", help="a name, such as coco or dpm-person, or a file"
    )
    detect.add_argument("--out", type=Path, metavar="FILE", help="a new CSV; default: standard output")
    detect.add_argument("--pictures", type=Path, metavar="DIR", help="also save each photo with its boxes")
    detect.add_argument("--threshold", type=float, help="lowest score; the default suits evaluation")
    detect.add_argument("--fast", action="store_true", help="for a DPM: search fewer scales")
    detect.set_defaults(run=_detect)

    score = commands.add_parser("eval", help="score detections against the truth, and say why AP is lost")
    score.add_argument("truth", type=Path, metavar="TRUTH", help="a label file or folder")
    score.add_argument("detections", type=Path, metavar="DETECTIONS", help="in the same or another format")
    score.add_argument("--protocol", default="coco", type=str.lower, choices=["coco", "voc", "voc07"])
    score.add_argument("--iou", type=float, default=0.5, metavar="T", help="for voc and voc07; default: 0.5")
    score.add_argument("--json", action="store_true", help="print only the summary, as JSON")
    score.add_argument(
        "--html", type=Path, metavar="FILE", help="also write the report as one page, with pictures"
    )
    score.add_argument("--miss-cost", type=float, default=1, metavar="COST", help="for the best threshold")
    score.add_argument("--false-alarm-cost", type=float, default=1, metavar="COST")
    score.add_argument("--classes", type=Path, metavar="FILE", help="names for numbered classes")
    score.add_argument("--photos", type=Path, metavar="DIR", help="if they are not beside the labels")
    score.add_argument(
        "--sizes", type=Path, metavar="FILE", help="a CSV of image sizes, if there are no photos"
    )
    score.add_argument(
        "--box-order",
        metavar="ORDER",
        help="for text lists: xyxy, xywh, relative-cxcywh, ...; or one for each side: yolo,xywh",
    )
    score.add_argument("--split", help="score only this split of the truth: train, val or test")
    score.add_argument(
        "--class-shift", type=int, metavar="N", help="is added to the detections' class numbers"
    )
    score.add_argument("--image-numbers", choices=["ids", "names"], help="what they are in the detections")
    score.add_argument("--images", choices=["all", "detected"], help="which of the truth's images count")
    score.set_defaults(run=_eval)

    build = commands.add_parser("build", help="derive notebooks/ from solutions/")
    build.add_argument("--check", action="store_true", help="write nothing, and fail if they have drifted")
    build.add_argument(
        "--repo", metavar="OWNER/NAME", help="write Colab badges and install lines for this GitHub fork"
    )
    build.add_argument("--wheel", metavar="URL", help="have the lessons install from this wheel")
    build.set_defaults(run=_build)

    commands.add_parser(
        "fetch", help="download all that the lessons need, and report what is missing"
    ).set_defaults(run=_fetch)

    site = commands.add_parser("site", help="build a searchable site and slides, which work offline")
    site.add_argument("--out", type=Path, default="site", metavar="DIR", help="default: site")
    site.set_defaults(run=_site)

    grade = commands.add_parser("grade", help="mark a folder or zip of notebooks")
    grade.add_argument(
        "folder", type=Path, metavar="FOLDER", help="as Canvas, Moodle or Colab gives it; or a zip"
    )
    grade.add_argument(
        "--lesson", required=True, help="such as 02, or the solution notebook of your own assignment"
    )
    grade.add_argument("--out", type=Path, default="grades.csv", metavar="FILE", help="default: grades.csv")
    grade.add_argument("--seconds", type=float, default=30, help="the limit for one exercise; default: 30")
    grade.add_argument("--seed", type=int, help="repeats an earlier run's hidden cases; default: new ones")
    grade.add_argument(
        "--no-sandbox", action="store_true", help="let submissions reach your files and the network"
    )
    grade.add_argument(
        "--gradebook", type=Path, metavar="EXPORT", help="also fill a copy of this CSV from Canvas or Moodle"
    )
    grade.set_defaults(run=_grade)

    gradebook = commands.add_parser("gradebook", help="fill a copy of a Canvas or Moodle export with grades")
    gradebook.add_argument(
        "grades", type=Path, metavar="GRADES", help="from `detlab grade`, as you reviewed it"
    )
    gradebook.add_argument("export", type=Path, metavar="EXPORT", help="a CSV from Canvas or Moodle")
    gradebook.set_defaults(run=_gradebook)
    for command in (grade, gradebook):
        column = command.add_mutually_exclusive_group()
        column.add_argument(
            "--column", metavar="TITLE", help="for Canvas: the assignment, by title or number"
        )
        column.add_argument("--new-column", metavar="TITLE", help="for Canvas: add an assignment")

    refresh = commands.add_parser("refresh", help="run the solutions, store their outputs, and build")
    refresh.add_argument("lessons", nargs="*", metavar="LESSON", help="such as 04; default: all")
    refresh.add_argument(
        "--require", nargs="+", default=[], metavar="NAME", help="downloads that must not be left out"
    )
    refresh.set_defaults(run=_refresh)
    return parser


def _start(options: argparse.Namespace) -> int:
    from detlab.teach.start import copy_course, open_lab

    folder = options.folder.expanduser()
    copy_course(folder)
    return 0 if options.no_open else open_lab(folder)


def _detect(options: argparse.Namespace) -> int:
    from detlab.detect import Pictures, check_outputs
    from detlab.detectors import load_detector
    from detlab.detectors.batch import detect_all, named_photos
    from detlab.files import write_new
    from detlab.labels.formats.csv_file import csv_text

    photos = named_photos(options.photos)
    check_outputs(options.out, options.pictures, photos)
    threshold = {} if options.threshold is None else {"threshold": options.threshold}
    with redirect_stdout(sys.stderr):  # a note about a stand-in must not land in the table
        detector = load_detector(options.model, fast=options.fast, **threshold)
    if threshold:
        detector.display_threshold = options.threshold
    pictures = Pictures(options.pictures, detector) if options.pictures else None
    found = detect_all(detector, photos, pictures)
    if options.out:
        write_new(options.out, csv_text(found).encode())
    else:
        sys.stdout.write(csv_text(found))
    return int(len(found.images) < len(photos) or bool(pictures and pictures.failed))


def _eval(options: argparse.Namespace) -> None:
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


def _build(options: argparse.Namespace) -> None:
    from detlab.teach.address import github_remote, has_address, write_address
    from detlab.teach.build import build, check

    course, repository = Path.cwd(), options.repo
    if options.check:
        return check(course)
    if not repository and (options.wheel or not has_address(course)):
        repository = github_remote(course)
    if repository or options.wheel:
        write_address(course, repository, options.wheel)
    return build(course)


def _fetch(options: argparse.Namespace) -> int:
    from detlab.teach.fetch import fetch_all

    return int(not fetch_all())


def _site(options: argparse.Namespace) -> None:
    _require_teach_extra("myst_nb", "furo", "latex2mathml")
    from detlab.paths import COURSE
    from detlab.teach.site import build_site

    build_site(COURSE, options.out)


def _grade(options: argparse.Namespace) -> None:
    _require_teach_extra("nbgrader")
    from detlab.grading.batch import grade

    if (options.column or options.new_column) and not options.gradebook:
        raise CourseError("--column and --new-column need the export that they apply to: --gradebook EXPORT.")
    grade(
        options.folder,
        options.lesson,
        options.out,
        confined=not options.no_sandbox,
        seconds=options.seconds,
        seed=options.seed,
        gradebook=options.gradebook,
        column=options.column,
        new_column=options.new_column,
    )


def _gradebook(options: argparse.Namespace) -> None:
    from detlab.grading.exports import Wanted, read_export
    from detlab.grading.gradebook import read_grades, write_gradebook

    grades = read_grades(options.grades)
    export = read_export(options.export, Wanted("", grades[0].max_score, options.column, options.new_column))
    write_gradebook(export, grades, options.grades)


def _require_teach_extra(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise CourseError(
            'This needs the instructor\'s extra. Install the course again with it: pip install ".[teach]"'
        )


def _refresh(options: argparse.Namespace) -> None:
    from detlab.teach.refresh import refresh

    refresh(Path.cwd(), options.lessons, options.require)
