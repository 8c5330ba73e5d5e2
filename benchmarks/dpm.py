"""DPM accuracy and speed on Penn-Fudan, in yardsticks.

A yardstick is the median time of OpenCV's HOG people detector on the same photos, on one thread.
"""

import resource
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np

import helpers
from detlab.datasets.catalogue import penn_fudan


def timed(detector: Callable[[Any], Any], photos: list[Any]) -> tuple[list[Any], float]:
    detector(photos[0])
    results, seconds = [], []
    for photo in photos:
        start = time.perf_counter()
        results.append(detector(photo))
        seconds.append(time.perf_counter() - start)
    return results, median(seconds)


def opencv_seconds(photos: list[Any]) -> float:
    cv2: Any = __import__("cv2")  # its type stubs lack the HOG detector
    cv2.setNumThreads(1)
    people = cv2.HOGDescriptor()
    people.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
    arrays = [np.asarray(photo) for photo in photos]
    return timed(
        lambda a: people.detectMultiScale(a, winStride=(8, 8), padding=(32, 32), scale=1.05), arrays
    )[1]


def main(split: str = "test", *names: str) -> None:
    truth = penn_fudan(split)
    photos = [helpers.load_photo(path) for path in truth.photos()]
    yardstick = opencv_seconds(photos)
    print(f"{split} split; one yardstick is {yardstick:.3f} s")
    for name in names or ("inriaperson", "person", "dpm-person"):
        for fast in (False, True):
            detector = helpers.load_detector(name, fast=fast)
            found, seconds = timed(detector, photos)
            detections = helpers.labels_from_tensors(found, detector.classes, truth.images.index)
            ap = helpers.evaluate(truth, detections, "voc").summary["mAP"]
            print(
                f"{name:<12} fast={fast!s:<6} AP {ap:.4f} {seconds:.3f} s {seconds / yardstick:5.2f} yardsticks"
            )
    seconds = timed(helpers.load_detector("inriaperson"), [photos[0].resize((4000, 3000))])[1]
    print(
        f"12 megapixels: {seconds:.1f} s; peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
