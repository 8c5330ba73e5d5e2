"""How much a score depends on which images happened to be in the test set."""

import numpy as np

from detlab.evaluation.arrays import Comparison
from detlab.evaluation.average_precision import HIT, IGNORED, Scores, class_slices, envelope_area

VALUES_AT_ONCE = 4_000_000


def resampled_maps(comparison: Comparison, scores: Scores, draws: int, seed: int) -> np.ndarray:
    """The mAP of `draws` test sets, each drawn from the images with replacement; NaN for one with no true box.

    Matching happens within an image, so it is not redone: an image drawn twice simply counts twice.
    """
    rng, images, truth = np.random.default_rng(seed), len(comparison.images), comparison.truth
    judged = scores.outcome != IGNORED
    image, is_hit = scores.ranked.image[judged], scores.outcome[judged] == HIT
    per_class = [
        (image[rows], np.flatnonzero(is_hit[rows]), truth.image[scores.counts & (truth.label == label)])
        for label, rows in enumerate(class_slices(scores.ranked.label[judged], len(comparison.classes)))
    ]
    batch = max(VALUES_AT_ONCE // max([images, 1, *(len(found) for found, _, _ in per_class)]), 1)
    totals, known = np.zeros((2, draws))
    for start in range(0, draws, batch):
        drawn = slice(start, min(start + batch, draws))
        picks = (rng.integers(max(images, 1), size=images) for _ in range(start, drawn.stop))
        copies = np.array([np.bincount(pick, minlength=images) for pick in picks], np.int32)
        for found, hits, true_images in per_class:
            weights, true_boxes = copies.take(found, axis=1), copies[:, true_images].sum(1)
            tries = weights.cumsum(1, dtype=np.int32)[:, hits]
            totals[drawn] += envelope_area(
                weights[:, hits].cumsum(1), tries, true_boxes[:, None], scores.recalls
            )
            known[drawn] += true_boxes > 0
    return totals / np.where(known, known, np.nan)
