"""Lesson 05."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from detlab.checks.exercise import Case, Exercise, Function, Prediction
from detlab.checks.iou import iou, pairwise_iou
from detlab.checks.shared import (
    all_differ,
    clear_cases,
    clear_of,
    draw_named,
    draw_sequences,
    named_by_score,
    random_boxes,
    random_scores,
    tensor,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NONE_MISSED = (1, 3, 0)  # TP, FP, FN
_EXTRA_HIT = (2, 2, 1)


def _match(
    boxes: Tensor,
    scores: Tensor,
    truth: Tensor,
    threshold: float,
    by_score: bool = True,
    once: bool = True,
    second_choice: bool = True,
    best: bool = True,
    inclusive: bool = True,
    misses_take: bool = False,
) -> Tensor:
    """Matching with its decisions exposed, since each classic mistake changes one of them."""
    hits = torch.zeros(len(boxes), dtype=torch.bool)  # (N,)
    taken: set[int] = set()
    order = scores.argsort(descending=True) if by_score else torch.arange(len(boxes))  # (N,)
    for i in order.tolist():
        overlaps = [iou(boxes[i].tolist(), box) for box in truth.tolist()]
        close = [j for j, o in enumerate(overlaps) if o > threshold or (inclusive and o == threshold)]
        if best:
            close.sort(key=overlaps.__getitem__, reverse=True)
        if not second_choice:
            close = close[:1]
        free = [j for j in close if j not in taken] if once else close
        untaken = [j for j in range(len(truth)) if j not in taken]
        if free:
            hits[i] = True
            taken.add(free[0])
        elif misses_take and untaken:
            taken.add(max(untaken, key=overlaps.__getitem__))
    return hits


def match(boxes: Tensor, scores: Tensor, truth: Tensor, threshold: float) -> Tensor:
    """Which of the detections (N, 4), with scores (N,), find one of the true boxes (M, 4)."""
    return _match(tensor(boxes), tensor(scores), tensor(truth), threshold)


def precision_recall(hits: ArrayLike, n_truth: int) -> tuple[np.ndarray, np.ndarray]:
    """Both after each detection of a ranked list."""
    found = np.asarray(hits).cumsum()  # (N,)
    detections = np.arange(1, len(found) + 1)  # (N,)
    return found / detections, found / n_truth


def envelope(precision: ArrayLike) -> np.ndarray:
    """At each place in the list, the best precision from there on."""
    backward = np.asarray(precision)[::-1]  # (N,)
    return np.maximum.accumulate(backward)[::-1]


def average_precision(precision: ArrayLike, recall: ArrayLike) -> float:
    """The area under the envelope."""
    widths = np.diff(np.asarray(recall), prepend=0)  # (N,)
    return float(widths @ envelope(precision))


def _scenes(rng: np.random.Generator) -> Iterator[Case]:
    one = tensor([[0, 0, 4, 4]])
    two = tensor([[0, 0, 10, 4], [2, 0, 12, 4]])
    yield tensor([[0, 0, 4, 4], [1, 0, 5, 4]]), tensor([0.6, 0.9]), one, 0.5  # a duplicate, listed first
    # The IoU equals the threshold. The boxes are large, so that in float32 an epsilon in the union is lost.
    yield tensor([[0, 0, 40, 20]]), tensor([0.9]), 10 * one, 0.5
    yield tensor([[0, 0, 10, 4], [0, 0, 10, 5]]), tensor([0.9, 0.8]), two, 0.5  # needs its second choice
    yield tensor([[2, 0, 12, 4], [0, 0, 6, 4]]), tensor([0.9, 0.8]), two, 0.5  # the first fit is not the best
    yield tensor([[3, 0, 7, 4], [0, 0, 4, 4]]), tensor([0.9, 0.8]), one, 0.5  # a near miss comes first
    yield one, tensor([0.9]), one[:0], 0.5
    yield one[:0], tensor([]), one, 0.5
    for threshold in (0.3, 0.59, 0.61):  # the IoU is 0.6
        yield tensor([[1, 0, 5, 4]]), tensor([0.02]), one, threshold
    yield tensor([[2, 0, 6, 4]]), tensor([0.9]), one, 0.25
    three = tensor([[0, 0, 4, 4], [1, 0, 5, 4], [9, 0, 12, 4]])
    yield three, tensor([0.5, 0.9, 0.7]), three.flip(0)[[0, 2]], 0.5  # sorting twice does not unsort
    yield three[[2, 0, 1]] / 16, tensor([0.8, 0.3, 0.6]), three[1:] / 16, 0.5  # fractions of a picture
    yield from clear_cases(12, partial(_random_scene, rng), _has_no_ties)


def _random_scene(rng: np.random.Generator) -> Case:
    truth = random_boxes(rng, int(rng.integers(1, 5)), whole=False)  # (M, 4)
    count = int(rng.integers(2, 8))
    errors = tensor(rng.uniform(-0.45, 0.45, (count, 4)).round(2))
    targets = rng.integers(len(truth), size=count)  # (count,)
    boxes = truth[targets] + errors  # (count, 4)
    scores = random_scores(rng, count)
    threshold = float(rng.choice([0.3, 0.5, 0.75]))
    return boxes, scores, truth, threshold


def _has_no_ties(boxes: Tensor, scores: Tensor, truth: Tensor, threshold: float) -> bool:
    table = pairwise_iou(boxes, truth).numpy()  # (N, M)
    return clear_of(table, threshold) and all(all_differ(row[row > threshold]) for row in table)


def _rankings(rng: np.random.Generator) -> Iterator[Case]:
    yield np.array([True, False, True]), 4
    yield np.array([False, True, True]), 2
    yield np.zeros(4, bool), 2
    yield np.array([1, 0, 0, 1, 1, 0, 0, 0, 1, 0], bool), 7  # the envelope has several steps
    yield np.array([0, 0, 1, 0, 1, 1, 1], bool), 30
    for _ in range(12):
        hits = rng.random(rng.integers(4, 14)) < 0.6
        yield hits, int(hits.sum() + rng.integers(1, 4))


def _curves(rng: np.random.Generator) -> Iterator[Case]:
    return (precision_recall(*case) for case in _rankings(rng))


def _draw_scene(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    boxes, scores, truth, _ = case
    named_truth = {f"truth {i}": box for i, box in enumerate(truth)}
    draw_named(ax, named_by_score(boxes, scores), named_truth)


def _draw_curve(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    precision, recall = case
    heights = [0, *envelope(precision)]
    ax.fill_between([0, *recall], heights, step="pre", alpha=0.2, label="expected area")
    ax.plot(recall, precision, "o:", label="the input")
    ax.set(xlabel="recall", ylabel="precision", xlim=(-0.02, 1.02), ylim=(-0.02, 1.05))
    ax.legend()


def _draw_ranking(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    ax.plot(expected[1], expected[0], "o-", fillstyle="none", markersize=10, label="expected")
    if got is not None:
        ax.plot(got[1], got[0], "x--", label="yours")
    ax.set(xlabel="recall", ylabel="precision")
    ax.legend()


def _draw_envelope(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    draw_sequences(ax, "precision", case[0], got, expected)
    ax.set(xlabel="position in the list", ylabel="precision")


EXERCISES: list[Exercise] = [
    Prediction(
        "count_errors",
        (1, 3, 2),
        why="A badly placed or wrongly named box costs twice: it is a false positive, and its object stays unfound.",
        nudge="TP + FP must equal the number of detections, and TP + FN the number of objects.",
        mistakes={
            "The second box on the cat is a duplicate, and an object can be found only once.": (2, 2, 2),
            "A box that is too loose or wrongly named does not find its object: that object is missed.": _NONE_MISSED,
            "One hit too many. Test each detection for its class, its IoU and being a duplicate.": _EXTRA_HIT,
        },
    ),
    Function(
        "match",
        match,
        _scenes,
        why="The most confident detection chooses first, and each true box is used once.",
        draw=_draw_scene,
        mistakes={
            "A true box is matched twice. Once it is taken, a second detection on it is a false positive.": (
                partial(_match, once=False)
            ),
            "Detections choose in list order. They must choose in descending confidence.": (
                partial(_match, by_score=False)
            ),
            "A detection gives up when its best box is taken, as in Pascal VOC. Here it takes the best free one.": (
                partial(_match, second_choice=False)
            ),
            "A detection takes the first box that fits, not the one that it overlaps most.": (
                partial(_match, best=False)
            ),
            "An IoU equal to the threshold is a match here (>=), unlike in NMS.": (
                partial(_match, inclusive=False)
            ),
            "A detection that misses uses up a true box. Only a hit takes one.": (
                partial(_match, misses_take=True)
            ),
            "The flags are in score order. Return them in the order of `boxes`.": (
                lambda b, s, truth, t: match(b, s, truth, t)[s.argsort(descending=True)]
            ),
        },
    ),
    Function(
        "precision_recall",
        precision_recall,
        _rankings,
        why="Recall can only rise as the list grows. Precision goes both ways.",
        draw=_draw_ranking,
        mistakes={
            "Precision and recall are swapped.": lambda hits, n: precision_recall(hits, n)[::-1],
            "Recall is divided by the hits, so missed objects cost nothing. Divide by all true boxes.": (
                lambda hits, n: precision_recall(hits, hits.sum())
            ),
            "Precision is divided by the length of the whole list, not by the detections so far.": (
                lambda hits, n: (np.cumsum(hits) / len(hits), np.cumsum(hits) / n)
            ),
            "The count of detections starts at 0. The first row already has one.": (
                lambda hits, n: (np.cumsum(hits) / np.arange(len(hits)), np.cumsum(hits) / n)
            ),
        },
    ),
    Function(
        "envelope",
        envelope,
        lambda rng: ((precision,) for precision, _ in _curves(rng)),
        why="It looks toward higher recall, so it never rises.",
        starter=np.maximum.accumulate,
        draw=_draw_envelope,
        mistakes={
            "The list is reversed once, but not reversed back.": lambda precision: envelope(precision)[::-1],
            "That is the worst precision so far. The envelope is the best one still to come.": np.minimum.accumulate,
        },
    ),
    Function(
        "average_precision",
        average_precision,
        _curves,
        why="Recall that is never reached adds no area.",
        draw=_draw_curve,
        mistakes={
            "There is no envelope: this is the area under the raw zigzag.": (
                lambda p, r: np.diff(r, prepend=0) @ p
            ),
            "It uses the best precision so far. Has `envelope` been repaired?": (
                lambda p, r: np.diff(r, prepend=0) @ np.maximum.accumulate(p)
            ),
            "The strip from recall 0 is missing (np.trapezoid skips it). Add up rectangles.": (
                lambda p, r: np.diff(r) @ envelope(p)[1:]
            ),
            "It joins the points with sloping lines (the trapezoid rule). AP uses flat steps.": (
                lambda p, r: np.trapezoid([1, *p], [0, *r])
            ),
            "That is the mean precision over the rows. Weigh each row by the recall that it adds.": (
                lambda p, r: envelope(p).mean()
            ),
            "That is the 11-point AP. Use all points.": (
                lambda p, r: np.mean([p[r >= level].max(initial=0) for level in np.linspace(0, 1, 11)])
            ),
        },
    ),
]
