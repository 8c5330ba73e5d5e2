"""A quick look at where detections land, to tell a poor detector from files that do not fit together."""

import numpy as np

from detlab.evaluation.arrays import DetectionArrays, TruthArrays
from detlab.evaluation.overlap import overlapping_pairs

SAMPLE = 3000


def most_confident(detections: DetectionArrays) -> DetectionArrays:
    """At most SAMPLE of them, best first. Their `row` is their place among all."""
    rows = np.arange(len(detections.score))
    if len(rows) > SAMPLE:
        rows = np.argpartition(-detections.score, SAMPLE)[:SAMPLE]
    rows = rows[np.argsort(-detections.score[rows], kind="stable")]
    return detections.take(rows)._replace(row=rows)


def sightings(truth: TruthArrays, ranked: DetectionArrays) -> tuple[np.ndarray, np.ndarray]:
    """For each true box that a detection of any class covers: the best such detection's row, and the true class."""
    ranked = ranked.take(ranked.image >= 0)
    pairs = overlapping_pairs(ranked.corners, ranked.image, truth.corners, truth.image, at_least=0.5)
    boxes, first = np.unique(pairs.truth, return_index=True)
    return ranked.row[pairs.detection[first]], truth.label[boxes]


def count_sightings(truth: TruthArrays, ranked: DetectionArrays) -> int:
    """How many true boxes a detection of any class covers."""
    rows, _ = sightings(truth, ranked)
    return len(rows)


def is_far_better(other: int, ours: int) -> bool:
    """Twice as many successes, and by more than chance would give."""
    return other > 2 * ours and other - ours > 3 * np.sqrt(other + ours)
