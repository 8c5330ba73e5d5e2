"""DPM accuracy and speed on Penn-Fudan, in yardsticks.

A yardstick is the median time of OpenCV's HOG people detector on the same photos, on one thread.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from statistics import median
from typing import TypeVar

import numpy as np
from PIL import Image

import helpers
from benchmarks.measuring import own_peak_gigabytes
from detlab.datasets.catalogue import penn_fudan

Photo = TypeVar("Photo")
Found = TypeVar("Found")


def timed(detector: Callable[[Photo], Found], photos: list[Photo]) -> tuple[list[Found], float]:
    """The detections in each photo, and the median seconds."""
    detector(photos[0])  # the first call may compile
    results, seconds = [], []
    for photo in photos:
        start = time.perf_counter()
        results.append(detector(photo))
        seconds.append(time.perf_counter() - start)
    return results, median(seconds)


def opencv_seconds(photos: list[Image.Image]) -> float:
    """One yardstick."""
    cv2 = import_module("cv2")  # its type stubs lack the HOG detector
    cv2.setNumThreads(1)
    people = cv2.HOGDescriptor()
    people.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
    detect = partial(people.detectMultiScale, winStride=(8, 8), padding=(32, 32), scale=1.05)
    _, seconds = timed(detect, [np.asarray(photo) for photo in photos])
    return seconds


def main(split: str = "test", *names: str) -> None:
    """Print a line for each detector, with and without `fast`, and one for a large photo."""
    truth = penn_fudan(split)
    photos = [helpers.load_photo(path) for path in truth.photos()]
    yardstick = opencv_seconds(photos)
    print(f"{split} split; one yardstick is {yardstick:.3f} s")
    names = names or ("inriaperson", "person", "dpm-person")
    for name in names:
        for fast in (False, True):
            detector = helpers.load_detector(name, fast=fast)
            found, seconds = timed(detector, photos)
            detections = helpers.labels_from_tensors(found, detector.classes, truth.images.index)
            ap = helpers.evaluate(truth, detections, "voc").summary["mAP"]
            speed = f"{seconds:.3f} s {seconds / yardstick:5.2f} yardsticks"
            print(f"{name:<12} fast={fast!s:<6} AP {ap:.4f} {speed}")
    large = photos[0].resize((4000, 3000))
    _, seconds = timed(helpers.load_detector("inriaperson"), [large])
    print(f"12 megapixels: {seconds:.1f} s; peak {own_peak_gigabytes():.2f} GB")


if __name__ == "__main__":
    main(*sys.argv[1:])
