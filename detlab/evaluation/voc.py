"""The Pascal VOC protocol."""

import numpy as np

from detlab.evaluation.arrays import Comparison
from detlab.evaluation.average_precision import (
    HIT,
    IGNORED,
    MISS,
    VOC07_RECALLS,
    Scores,
    class_aps,
    mean_of_known,
)
from detlab.evaluation.overlap import count_earlier_equals, overlapping_pairs, run_starts


def score_voc(comparison: Comparison, iou: float, eleven_points: bool) -> Scores:
    truth, classes = comparison.truth, len(comparison.classes)
    # Equal scores keep the order of the file.
    ranked = comparison.detections.take(
        np.lexsort((-comparison.detections.score, comparison.detections.label))
    )
    counts = ~(truth.difficult | truth.crowd)

    last_pixel = (0, 0, 1, 1)  # VOC counts both end pixels as inside the box
    pairs = overlapping_pairs(
        ranked.corners + last_pixel,
        ranked.image * classes + ranked.label,
        truth.corners + last_pixel,
        truth.image * classes + truth.label,
        at_least=iou,
    )
    # A detection goes for the box that it overlaps most, and has no second choice if that one is taken.
    pairs = pairs.take(np.lexsort((-pairs.iou, pairs.detection)))
    claims = pairs.take(run_starts(pairs.detection))
    is_first = count_earlier_equals(claims.truth) == 0
    outcome = np.full(len(ranked.score), MISS, np.int8)
    outcome[claims.detection] = np.where(counts[claims.truth], np.where(is_first, HIT, MISS), IGNORED)

    true_boxes = np.bincount(truth.label[counts], minlength=classes)
    recalls = VOC07_RECALLS if eleven_points else None
    ap = class_aps(outcome, ranked.label, true_boxes, recalls)
    partner = np.full(len(outcome), -1)
    partner[claims.detection] = claims.truth
    per_class = {"boxes": true_boxes, "AP": ap}
    return Scores(
        {"mAP": mean_of_known(ap)}, per_class, ranked, outcome, partner, counts, recalls, last_pixel
    )
