"""The COCO protocol: ten IoU thresholds, four size ranges, and at most 100 detections to an image and class."""

import numpy as np

from detlab.evaluation.arrays import Comparison
from detlab.evaluation.average_precision import (
    COCO_RECALLS,
    HIT,
    IGNORED,
    MISS,
    Scores,
    class_aps,
    mean_of_known,
)
from detlab.evaluation.overlap import Pairs, box_areas, count_earlier_equals, overlapping_pairs, run_starts

THRESHOLDS = np.linspace(0.5, 0.95, 10)
AREA_RANGES = {"": (0, 1e10), "s": (0, 32**2), "m": (32**2, 96**2), "l": (96**2, 1e10)}
MAX_DETECTIONS = 100


def score_coco(comparison: Comparison) -> Scores:
    truth, found, classes = comparison.truth, comparison.detections, len(comparison.classes)
    # Class by class, since sorting is quicker while its data fit the processor's cache.
    by_class = np.argsort(found.label.astype(np.min_scalar_type(classes)), kind="stable")
    members = np.split(by_class, np.cumsum(np.bincount(found.label))[:-1])
    order = np.concatenate([rows[np.lexsort((found.image[rows], -found.score[rows]))] for rows in members])
    place = count_earlier_equals(
        (found.image * classes + found.label)[order]
    )  # 0: best of its image and class
    ranked, place = found.take(order[place < MAX_DETECTIONS]), place[place < MAX_DETECTIONS]

    groups = ranked.image * classes + ranked.label
    truth_groups = truth.image * classes + truth.label
    pairs = overlapping_pairs(ranked.corners, groups, truth.corners, truth_groups, THRESHOLDS[0], truth.crowd)
    turns = _in_turns(pairs, groups)
    truth_areas = np.where(np.isnan(truth.area), box_areas(truth.corners), truth.area)
    areas = box_areas(ranked.corners)

    ap, recall = {}, {}  # each entry is (classes, thresholds)
    for size, (low, high) in reversed(AREA_RANGES.items()):  # all sizes last: the report keeps that outcome
        counts = ~truth.crowd & (low <= truth_areas) & (truth_areas <= high)
        unmatched = np.where((low <= areas) & (areas <= high), MISS, IGNORED).astype(np.int8)
        outcome, partner = _match(turns, unmatched, counts, truth.crowd)
        true_boxes = np.bincount(truth.label[counts], minlength=classes)
        ap[size] = np.transpose([class_aps(row, ranked.label, true_boxes, COCO_RECALLS) for row in outcome])
        threshold, hit = np.nonzero(outcome == HIT)
        for name, limit in {size: MAX_DETECTIONS}.items() if size else {"1": 1, "10": 10, "100": 100}.items():
            cells = (ranked.label[hit] * len(THRESHOLDS) + threshold)[place[hit] < limit]
            hits = np.bincount(cells, minlength=ap[size].size).reshape(ap[size].shape)
            recall[name] = hits / np.where(true_boxes, true_boxes, np.nan)[:, None]

    per_class = {"AP": ap[""].mean(1), "AP50": ap[""][:, 0], "AP75": ap[""][:, 5]}
    figures = per_class | {f"AP{size}": ap[size] for size in "sml"}
    figures |= {f"AR{name}": recall[name] for name in ("1", "10", "100", "s", "m", "l")}
    summary = {name: mean_of_known(values) for name, values in figures.items()}
    return Scores(
        summary, {"boxes": true_boxes, **per_class}, ranked, outcome[0], partner, counts, COCO_RECALLS
    )


def _in_turns(pairs: Pairs, groups: np.ndarray) -> list[Pairs]:
    """Split the pairs so that turn k holds the k-th detection of each image and class, best overlap last.

    Detections in one turn never compete for a box, so a whole turn can be matched at once.
    """
    detections, index = np.unique(pairs.detection, return_inverse=True)
    turn = count_earlier_equals(groups[detections])[index]
    order = np.lexsort((pairs.iou, pairs.detection, turn))
    return [pairs.take(rows) for rows in np.split(order, run_starts(turn[order]))[1:]]


def _match(
    turns: list[Pairs], unmatched: np.ndarray, counts: np.ndarray, crowd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each detection takes the free box that it overlaps most.

    Returns the outcomes (thresholds, detections), and the box that each took at the first threshold.
    """
    partner = np.full(len(unmatched), -1)
    outcome = np.tile(unmatched, (len(THRESHOLDS), 1))
    free = np.ones((len(THRESHOLDS), len(counts)), bool)
    for pairs in turns:
        size = len(pairs.iou)
        # A box that counts beats any that does not, whatever the overlaps.
        preference = np.arange(size) + size * counts[pairs.truth]
        allowed = (pairs.iou >= THRESHOLDS[:, None]) & free[:, pairs.truth]
        best = np.maximum.reduceat(np.where(allowed, preference, -1), run_starts(pairs.detection), axis=1)
        threshold, chosen = np.nonzero(best >= 0)[0], pairs.take(best[best >= 0] % size)
        outcome[threshold, chosen.detection] = np.where(counts[chosen.truth], HIT, IGNORED)
        free[threshold, chosen.truth] = crowd[chosen.truth]  # a crowd absorbs any number of detections
        partner[chosen.detection[threshold == 0]] = chosen.truth[threshold == 0]
    return outcome, partner
