"""Why AP is lost: six kinds of error, after TIDE (Bolya, Foley, Hays and Hoffman, ECCV 2020)."""

from typing import NamedTuple

import numpy as np

from detlab.evaluation.arrays import Comparison
from detlab.evaluation.average_precision import HIT, IGNORED, MISS, Scores, class_aps, mean_of_known
from detlab.evaluation.overlap import Pairs, count_earlier_equals, overlapping_pairs

BACKGROUND_IOU = 0.1
KINDS = {
    "class": "the right place, but the wrong class",
    "location": "the right class, but too little overlap",
    "both": "the wrong class, and too little overlap",
    "duplicate": "an object that was already found",
    "background": "no object near it",
    "missed": "no hit, and no error that could become one",
}


class Errors(NamedTuple):
    kind: np.ndarray  # for each ranked detection; "" if it is no false positive
    target: np.ndarray  # the true box that it was aiming at, or -1
    missed: np.ndarray  # indices of true boxes


def pairs_in_image(comparison: Comparison, scores: Scores, rows: np.ndarray, at_least: float) -> Pairs:
    """These ranked detections against the true boxes of any class, by detection and then by falling IoU."""
    found, truth = scores.ranked.take(rows), comparison.truth
    pairs = overlapping_pairs(
        found.corners + scores.last_pixel,
        found.image,
        truth.corners + scores.last_pixel,
        truth.image,
        at_least,
    )
    pairs = pairs._replace(detection=rows[pairs.detection]).take(scores.counts[pairs.truth])
    return pairs.take(np.lexsort((-pairs.iou, pairs.detection)))


def find_errors(comparison: Comparison, scores: Scores, iou: float) -> Errors:
    false = np.flatnonzero(scores.outcome == MISS)
    pairs = pairs_in_image(comparison, scores, false, min(BACKGROUND_IOU, iou))
    same_class = scores.ranked.label[pairs.detection] == comparison.truth.label[pairs.truth]

    def best(among: np.ndarray) -> Pairs:
        chosen = pairs.take(among)
        return chosen.take(np.unique(chosen.detection, return_index=True)[1])

    own, other = best(same_class), best(~same_class)
    kind, target = np.full(len(scores.outcome), "", object), np.full(len(scores.outcome), -1)
    kind[false] = "background"
    # Where several kinds fit, the later one in this list wins.
    for name, chosen in [
        ("both", other),
        ("duplicate", own.take(own.iou >= iou)),
        ("class", other.take(other.iou >= iou)),
        ("location", own.take(own.iou < iou)),
    ]:
        kind[chosen.detection], target[chosen.detection] = name, chosen.truth
    missed = scores.counts & ~scores.found
    missed[target[(kind == "class") | (kind == "location")]] = False
    return Errors(kind, target, np.flatnonzero(missed))


def map_without(name: str, comparison: Comparison, scores: Scores, errors: Errors) -> float:
    """The mAP if every error of one kind were mended, and nothing else changed."""
    labels, outcome, counts = scores.ranked.label.copy(), scores.outcome.copy(), scores.counts.copy()
    rows = np.flatnonzero(errors.kind == name)
    outcome[rows] = IGNORED
    if name in ("class", "location"):
        # The best attempt at an object that is still unfound becomes a hit. The others would be duplicates.
        rows = rows[np.argsort(-scores.ranked.score[rows], kind="stable")]
        rows = rows[(count_earlier_equals(errors.target[rows]) == 0) & ~scores.found[errors.target[rows]]]
        outcome[rows], labels[rows] = HIT, comparison.truth.label[errors.target[rows]]
    if name == "missed":
        counts[errors.missed] = False
    order = np.lexsort((-scores.ranked.score, labels)) if name == "class" else slice(None)
    true_boxes = np.bincount(comparison.truth.label[counts], minlength=len(comparison.classes))
    aps = np.array(class_aps(outcome[order], labels[order], true_boxes, scores.recalls))
    aps[(true_boxes == 0) & (scores.per_class["boxes"] > 0)] = (
        1  # every object was missed, and none is left to miss
    )
    return mean_of_known(aps)
