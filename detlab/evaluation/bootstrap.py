"""How much a score depends on which images happened to be in the test set."""

from typing import NamedTuple

import numpy as np

from detlab.evaluation.arrays import Comparison
from detlab.evaluation.average_precision import HIT, IGNORED, Scores, class_slices, envelope_area

VALUES_AT_ONCE = 4_000_000


class _Ranking(NamedTuple):
    """One class's detections, best first, and its true boxes."""

    detection_images: np.ndarray  # (D,)
    hits: np.ndarray  # positions among the D
    truth_images: np.ndarray  # (T,)


def resampled_maps(comparison: Comparison, scores: Scores, draws: int, seed: int) -> np.ndarray:
    """The mAP of `draws` test sets, each drawn from the images with replacement; NaN for one with no true box.

    Matching happens within an image, so it is not redone: an image drawn twice simply counts twice.
    """
    rng = np.random.default_rng(seed)
    images = len(comparison.images)
    rankings = _rankings(comparison, scores)
    longest = max((len(ranking.detection_images) for ranking in rankings), default=0)
    batch = max(VALUES_AT_ONCE // max(images, longest, 1), 1)
    totals = np.zeros(draws)
    known = np.zeros(draws)  # how many classes have a true box in each draw
    for start in range(0, draws, batch):
        stop = min(start + batch, draws)
        copies = _draw_copies(rng, images, stop - start)  # (batch, images)
        for detection_images, hits, truth_images in rankings:
            weights = copies.take(detection_images, axis=1)  # (batch, D)
            tries = weights.cumsum(1, dtype=np.int32)[:, hits]  # (batch, hits)
            found = weights[:, hits].cumsum(1)  # (batch, hits)
            true_boxes = copies[:, truth_images].sum(1)  # (batch,)
            totals[start:stop] += envelope_area(found, tries, true_boxes[:, None], scores.recalls)
            known[start:stop] += true_boxes > 0
    return totals / np.where(known, known, np.nan)


def _rankings(comparison: Comparison, scores: Scores) -> list[_Ranking]:
    judged = scores.outcome != IGNORED
    image = scores.ranked.image[judged]
    is_hit = scores.outcome[judged] == HIT
    truth = comparison.truth.take(scores.counts)
    slices = class_slices(scores.ranked.label[judged], len(comparison.classes))
    return [
        _Ranking(image[rows], np.flatnonzero(is_hit[rows]), truth.image[truth.label == label])
        for label, rows in enumerate(slices)
    ]


def _draw_copies(rng: np.random.Generator, images: int, draws: int) -> np.ndarray:
    """(draws, images): how often each image is picked."""
    copies = np.empty((draws, images), np.int32)
    for draw in range(draws):
        picks = rng.integers(max(images, 1), size=images)
        copies[draw] = np.bincount(picks, minlength=images)
    return copies
