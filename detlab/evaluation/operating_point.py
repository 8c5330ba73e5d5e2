"""The detector at one confidence threshold: choosing it, and what is confused with what."""

from typing import NamedTuple

import numpy as np

from detlab.core.errors import OptionError
from detlab.evaluation.arrays import Comparison
from detlab.evaluation.average_precision import HIT, IGNORED, Scores
from detlab.evaluation.error_kinds import pairs_in_image


class OperatingPoint(NamedTuple):
    """How the detector does at one threshold."""

    threshold: float  # keep detections that score above it
    precision: float
    recall: float
    false_alarms: int
    misses: int
    cost: float

    def __repr__(self) -> str:
        return (
            f"scores above {self.threshold:.3g}: precision {self.precision:.2f}, recall {self.recall:.2f} "
            f"({self.false_alarms} false alarms, {self.misses} misses, cost {self.cost:g})"
        )


def cheapest_threshold(scores: Scores, miss_cost: float, false_alarm_cost: float) -> OperatingPoint:
    """The threshold at which misses and false alarms cost least in total."""
    if not (0 <= miss_cost < np.inf and 0 <= false_alarm_cost < np.inf):
        raise OptionError(f"Costs must be finite and at least 0, not {miss_cost} and {false_alarm_cost}.")
    judged = scores.outcome != IGNORED
    objects = int(scores.counts.sum())
    # A threshold cannot part equal scores. Entry k of what follows keeps the k highest distinct ones.
    negated, level = np.unique(-scores.ranked.score[judged], return_inverse=True)
    hits_at_level = np.bincount(level, scores.outcome[judged] == HIT)  # (levels,)
    kept = np.append(0, np.bincount(level).cumsum())  # (levels + 1,)
    hits = np.append(0, hits_at_level.cumsum()).astype(int)
    misses = objects - hits
    false_alarms = kept - hits
    costs = miss_cost * misses + false_alarm_cost * false_alarms
    k = int(costs.argmin())
    return OperatingPoint(
        threshold=_threshold_that_keeps(k, -negated),
        precision=float(hits[k] / max(kept[k], 1)),
        recall=float(hits[k] / max(objects, 1)),
        false_alarms=int(false_alarms[k]),
        misses=int(misses[k]),
        cost=float(costs[k]),
    )


def _threshold_that_keeps(count: int, scores: np.ndarray) -> float:
    """Exactly `count` of these distinct, falling scores lie above it."""
    if not len(scores):
        return 0.0
    if count == len(scores):
        return float(scores[-1] - max(abs(scores[-1]), 1e-9) / 100)
    last_kept = scores[max(count - 1, 0)]
    return float((last_kept + scores[count]) / 2)


def confusion_counts(comparison: Comparison, scores: Scores, iou: float, threshold: float) -> np.ndarray:
    """(true class, detected class). The last row and column stand for "nothing".

    Hits come first, so that the diagonal agrees with the AP's matching. Other detections then take, best first,
    an object of another class that is still unfound.
    """
    ranked, truth = scores.ranked, comparison.truth
    nothing = len(comparison.classes)
    is_hit = scores.outcome == HIT
    kept = (ranked.score > threshold) & (scores.outcome != IGNORED)
    true_class = np.where(is_hit, ranked.label, nothing)  # (D,)
    taken = set(scores.partner[kept & is_hit].tolist())
    pairs = pairs_in_image(comparison, scores, np.flatnonzero(kept & ~is_hit), iou)
    pairs = pairs.take(ranked.label[pairs.detection] != truth.label[pairs.truth])
    pairs = pairs.take(np.argsort(-ranked.score[pairs.detection], kind="stable"))
    for detection, box in zip(pairs.detection.tolist(), pairs.truth.tolist()):
        if box not in taken and true_class[detection] == nothing:
            true_class[detection] = truth.label[box]
            taken.add(box)
    counts = np.zeros((nothing + 1, nothing + 1), int)
    np.add.at(counts, (true_class[kept], ranked.label[kept]), 1)
    counts[:-1, -1] = scores.per_class["boxes"] - counts[:-1].sum(1)
    return counts
