"""Seconds and peak memory of each feature, through the call or command that users make, on small and large inputs.

Each runs in a process of its own. Name some groups (`reading marking`), or none for all.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import helpers
from benchmarks.measuring import coco_sized_problem, watched
from detlab.core.downloads import is_available
from detlab.core.paths import COURSE

Case = tuple[str, str, str]  # name, set-up and the timed statement; or name, "$" and a detlab command
_TIMER = "import time, helpers\n{0}\nstart = time.perf_counter()\n{1}\nprint(time.perf_counter() - start)"


def starting(folder: Path) -> Iterator[Case]:
    yield "import helpers", "import sys; del sys.modules['helpers']", "import helpers"
    for name, answer in [("iou", "iou"), ("unbeaten", "showdown")]:
        set_up = f"import torch, torchvision, pandas\nfrom detlab.checks.{answer} import {name}"
        yield f"the first check: {name}", set_up, f"assert helpers.check('{name}', {name})"


def reading(folder: Path) -> Iterator[Case]:
    for images in (100, 5000):
        truth, detections = coco_sized_problem(folder / str(images), images)
        for side, labels in zip(("truth", "detections"), helpers.read_both(truth, detections)):
            for format in ("coco", "csv", "yolo", "voc"):
                path = truth.with_name(f"{side}.{'json' if format == 'coco' else format}")
                helpers.write_labels(labels.drop(columns="crowd", errors="ignore"), path, format)
                if side == "detections":
                    yield (
                        f"read {len(labels):,} boxes: {format}",
                        "helpers.read_labels",
                        f"helpers.read_labels({str(path)!r})",
                    )
        yield f"detlab eval, {images} images", "$", f"eval {truth} {detections}"
        yield (
            f"detlab eval, {images} images in YOLO",
            "$",
            f"eval {truth.parent}/truth.yolo {truth.parent}/detections.yolo",
        )
        yield (
            f"detlab eval --html, {images} images",
            "$",
            f"eval {truth} {detections} --html {folder}/page.html",
        )


def detecting(folder: Path) -> Iterator[Case]:
    loaders = {
        name: f"helpers.load_detector('{name}')" for name in ["hog-person", "dpm-person", "pedestrians"]
    }
    loaders |= {
        name: f"helpers.load_detector('{name}')" for name in ["inriaperson", "detr"] if is_available(name)
    }
    # Its time hardly depends on its weights: the head always gets 1,000 proposals.
    loaders["COCO Faster R-CNN, random weights"] = (
        "TorchvisionDetector(tamed(resnet50_faster_rcnn(91)), [], '')"
    )
    imports = "from detlab.models.faster_rcnn import *\nfrom benchmarks.measuring import tamed"
    for name, loader in loaders.items():
        for size in [(500, 400), (4000, 3000)]:
            set_up = (
                f"{imports}\nphoto = helpers.load_photo('china').resize({size})\nrun = {loader}\nrun(photo)"
            )
            yield f"{name}, {size[0]} x {size[1]}", set_up, "run(photo)"
    yield "detlab detect, 6 photos", "$", f"detect {COURSE}/data/photos --model dpm-person"


def training(folder: Path) -> Iterator[Case]:
    if is_available("pennfudan") and is_available("resnet18"):
        set_up = "import torchvision\ntrain = helpers.penn_fudan('train')"
        yield (
            "fine_tune",
            set_up,
            f"helpers.fine_tune(*helpers.split_labels(train, 0.12), {str(folder / 'model')!r})",
        )
        yield (
            "DpmTrainer",
            set_up,
            "helpers.DpmTrainer(train.photos(), train.boxes_by_image(), components=2).run()",
        )


def marking(folder: Path) -> Iterator[Case]:
    for count in (1, 100):
        (folder / str(count)).mkdir()
        for number in range(count):
            source = "notebooks" if number % 5 == 4 else "solutions"
            shutil.copy(COURSE / source / "02_iou.ipynb", folder / str(count) / f"student{number}.ipynb")
        yield (
            f"detlab grade, {count} of lesson 02",
            "$",
            f"grade {folder}/{count} --lesson 02 --out {folder}/{count}.csv",
        )
    yield "detlab site", "$", f"site --out {folder}/site"


def main(*names: str) -> None:
    for group in (starting, reading, detecting, training, marking):
        with TemporaryDirectory() as folder:
            for name, set_up, timed in group(Path(folder)) if group.__name__ in names or not names else ():
                command = [sys.executable, "-c", _TIMER.format(set_up, timed)]
                if set_up == "$":
                    command = [str(Path(sys.executable).with_name("detlab")), *timed.split()]
                done, seconds, gigabytes = watched(
                    partial(subprocess.run, command, capture_output=True, check=True)
                )
                seconds = seconds if set_up == "$" else float(done.stdout.split()[-1])
                print(f"{name:<50}{seconds:8.3f} s {gigabytes:5.2f} GB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
