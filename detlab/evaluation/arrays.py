"""Truth and detections as plain arrays, with one numbering of images and classes for both."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class TruthArrays(NamedTuple):
    image: np.ndarray
    label: np.ndarray
    corners: np.ndarray
    crowd: np.ndarray
    difficult: np.ndarray
    area: np.ndarray  # of the object's mask; NaN where the file gives none

    def take(self, rows: np.ndarray) -> "TruthArrays":
        return TruthArrays(*(column[rows] for column in self))


class DetectionArrays(NamedTuple):
    image: np.ndarray
    label: np.ndarray
    corners: np.ndarray
    score: np.ndarray
    row: np.ndarray  # the position in the user's table

    def take(self, rows: np.ndarray) -> "DetectionArrays":
        return DetectionArrays(*(column[rows] for column in self))


class Comparison(NamedTuple):
    truth: TruthArrays
    detections: DetectionArrays
    images: pd.DataFrame
    classes: list[str | int]

    def only(self, is_kept: np.ndarray) -> "Comparison":
        """These images, numbered anew. All detections must lie on them."""
        number = np.cumsum(is_kept) - 1
        truth = self.truth.take(is_kept[self.truth.image])
        truth = truth._replace(image=number[truth.image])
        detections = self.detections._replace(image=number[self.detections.image])
        return Comparison(truth, detections, self.images[is_kept], self.classes)
