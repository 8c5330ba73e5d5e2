"""Lesson 02."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from detlab.checks.exercise import Case, Exercise, Function, Prediction
from detlab.checks.shared import draw_named, draw_two_boxes, random_box, random_boxes, tensor

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from torch import Tensor

Box = Sequence[float]
Measure = Callable[[Box, Box], float]
TORCHVISION_IOUS = ["box_iou", "_box_inter_union", "generalized_box_iou", "_loss_inter_union"]


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def _gaps(a: Box, b: Box) -> tuple[float, float]:
    """Width and height of the overlap; negative where the boxes are apart."""
    width = min(a[2], b[2]) - max(a[0], b[0])
    height = min(a[3], b[3]) - max(a[1], b[1])
    return width, height


def _hull(a: Box, b: Box) -> Box:
    """The smallest box around both."""
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def intersection(a: Box, b: Box) -> float:
    """The area that two boxes share."""
    width, height = _gaps(a, b)
    return max(width, 0) * max(height, 0)


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _union(a: Box, b: Box) -> float:
    return _area(a) + _area(b) - intersection(a, b)


def iou(a: Box, b: Box) -> float:
    """Intersection over union. It is 0 for two empty boxes."""
    return _ratio(intersection(a, b), _union(a, b))


def pairwise_iou(a: Tensor, b: Tensor) -> Tensor:
    """The IoUs (N, M) of boxes (N, 4) with boxes (M, 4)."""
    return _table(iou)(a, b)


def giou(a: Box, b: Box) -> float:
    """The IoU, less the share of the box around both that neither covers."""
    hull_area = _area(_hull(a, b))
    empty_area = hull_area - _union(a, b)
    return iou(a, b) - _ratio(empty_area, hull_area)


def _table(measure: Measure) -> Callable[[Tensor, Tensor], Tensor]:
    """From a measure of two boxes to one of two lists of boxes."""

    def table(a: Tensor, b: Tensor) -> Tensor:
        rows, columns = tensor(a).tolist(), tensor(b).tolist()
        values = [measure(row, column) for row in rows for column in columns]
        return tensor(values).reshape(len(a), len(b))  # (N, M)

    return table


def _with_overlap(overlap: Callable[[float, float], float]) -> Measure:
    """An IoU that gets its intersection from the two gaps in some other way."""

    def measure(a: Box, b: Box) -> float:
        shared = overlap(*_gaps(a, b))
        return _ratio(shared, _area(a) + _area(b) - shared)

    return measure


def _misreading(read: Callable[[float, float, float, float], Box]) -> Measure:
    """An IoU that takes each box's four numbers for something else."""
    return lambda a, b: iou(read(*a), read(*b))


def _pairs(rng: np.random.Generator) -> Iterator[Case]:
    yield (0, 0, 3, 2), (1, 1, 5, 3)
    yield (0, 0, 2, 2), (4, 0, 6, 2)  # apart in x only
    yield (0, 4, 3, 6), (1, 0, 2, 3)  # apart in y only
    yield (0, 0, 2, 2), (3, 3, 5, 5)  # apart in both
    yield (7, 1, 9, 4), (1, 6, 4, 8)
    yield (0, 0, 4, 4), (4, 0, 8, 4)  # touching
    yield (1, 2, 5, 7), (1, 2, 5, 7)
    yield (2, 2, 4, 5), (0, 0, 9, 8)
    yield (1, 2, 12, 10), (3, 5, 7, 6)
    yield (-9, -7, -2, -1), (-5, -8, 3, -3)
    yield (130, 90, 420, 310), (100, 50, 380, 260)
    yield (0.1, 0.15, 0.3, 0.4), (0.2, 0.25, 0.45, 0.35)  # a union far below 1
    for n in range(20):
        yield random_box(rng, 12, whole=n < 10), random_box(rng, 12, whole=n < 10)


def _pairs_with_empty_boxes(rng: np.random.Generator) -> Iterator[Case]:
    yield from [((7, 9, 7, 9), (7, 9, 7, 9)), ((7, 9, 7, 9), (0, 0, 20, 20))]
    yield from [((2, 3, 12, 15), (7, 9, 7, 9)), ((7, 2, 7, 12), (3, 9, 11, 9))]  # a line has no area either
    yield from _pairs(rng)


def _box_lists(rng: np.random.Generator) -> Iterator[Case]:
    yield tensor([[0, 0, 4, 4]]), tensor([[2, 0, 6, 4], [5, 5, 7, 7]])
    yield tensor([[1, 2, 6, 5], [0, 7, 3, 9], [-4, -3, 3, 2]]), tensor([[-2, -1, 4, 4]])
    yield tensor([[1, 2, 5, 9], [3, 1, 9, 4]]), tensor([[2, 3, 7, 6], [1, 2, 5, 9]])  # a square table
    yield tensor([[0.1, 0.15, 0.3, 0.4]]), tensor([[0.2, 0.25, 0.45, 0.35], [0.5, 0.1, 0.9, 0.3]])
    for n in range(10):
        rows, columns = rng.integers(2, 6, 2)
        yield random_boxes(rng, rows, whole=n < 5), random_boxes(rng, columns, whole=n < 5)


def _draw_lists(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    a, b = case
    solid = {f"a[{i}]": box for i, box in enumerate(a)}
    dashed = {f"b[{i}]": box for i, box in enumerate(b)}
    draw_named(ax, solid, dashed)


EXERCISES: list[Exercise] = [
    Function(
        "intersection",
        intersection,
        _pairs,
        why="Two negative sides multiply to a positive area, so each side needs its own floor at 0.",
        tolerance=1e-3,
        starter=lambda a, b: max(float(np.prod(_gaps(a, b))), 0),
        forbidden=TORCHVISION_IOUS,
        draw=draw_two_boxes,
        mistakes={
            "Boxes that are apart now get a negative or a made-up area.": lambda a, b: np.prod(_gaps(a, b)),
            "abs() turns the gap between two boxes into an overlap.": lambda a, b: abs(np.prod(_gaps(a, b))),
        },
    ),
    Function(
        "iou",
        iou,
        _pairs_with_empty_boxes,
        why="That includes boxes that are apart, touching, nested, equal and empty.",
        forbidden=TORCHVISION_IOUS,
        draw=draw_two_boxes,
        mistakes={
            "The intersection is not clamped: boxes that are apart get a negative width or height.": (
                _with_overlap(lambda w, h: w * h)
            ),
            "Clamp the width and the height separately: two negative sides make a positive area.": (
                _with_overlap(lambda w, h: max(w * h, 0))
            ),
            "abs() is no clamp: it counts the gap between the boxes as overlap.": (
                _with_overlap(lambda w, h: abs(w * h))
            ),
            "The intersection is counted twice in the union: it lies in both areas.": (
                lambda a, b: _ratio(intersection(a, b), _area(a) + _area(b))
            ),
            "It adds +1 pixel to each side, as Pascal VOC does. Our coordinates are continuous.": (
                _misreading(lambda x1, y1, x2, y2: (x1, y1, x2 + 1, y2 + 1))
            ),
            "x and y are swapped for one of the boxes. The order is x1, y1, x2, y2.": (
                lambda a, b: iou(a, (b[1], b[0], b[3], b[2]))
            ),
            "x and y are mixed up: it reads a box as x1, x2, y1, y2.": (
                _misreading(lambda x1, y1, x2, y2: (x1, x2, y1, y2))
            ),
            "It reads the boxes as xywh. The last two numbers are a corner.": (
                _misreading(lambda x, y, w, h: (x, y, x + w, y + h))
            ),
            "It divides by the box around both. The union leaves out that box's empty corners.": (
                lambda a, b: _ratio(intersection(a, b), _area(_hull(a, b)))
            ),
            "It divides by the first box's area, not by the union.": (
                lambda a, b: _ratio(intersection(a, b), _area(a))
            ),
            "It divides by the smaller area, not by the union.": (
                lambda a, b: _ratio(intersection(a, b), min(_area(a), _area(b)))
            ),
            "min and max are swapped: that gives the box around both, not the part they share.": (
                lambda a, b: _ratio(_area(_hull(a, b)), _area(a) + _area(b) - _area(_hull(a, b)))
            ),
            "It divides with //, which rounds the ratio down.": lambda a, b: iou(a, b) // 1,
            "Two empty boxes have a union of 0, so it divides by zero. Our answer there is 0.": (
                lambda a, b: intersection(a, b) / _union(a, b)
            ),
        },
    ),
    Prediction(
        "nested_iou",
        0.04,
        why="The union is the large box, so lying wholly inside it does not make a small box a good fit.",
        nudge="Find the two areas first. What is the union when one box lies inside the other?",
        mistakes={
            "All of the small box is covered, but IoU divides by the union, not by the smaller box.": 1,
            "That counts the small box twice in the union.": 4 / 104,
            "That compares side lengths. IoU compares areas.": 0.2,
        },
        tolerance=1e-4,
    ),
    Function(
        "pairwise_iou",
        pairwise_iou,
        _box_lists,
        why="From here on we use torchvision's box_iou, which works the same way.",
        forbidden=TORCHVISION_IOUS,
        draw=_draw_lists,
        mistakes={
            "The table is transposed: rows belong to the first list.": lambda a, b: pairwise_iou(b, a),
            "The sides are not clamped at 0 before they are multiplied.": (
                _table(_with_overlap(lambda w, h: w * h))
            ),
            "The unions still hold each intersection twice.": (
                _table(lambda a, b: _ratio(intersection(a, b), _area(a) + _area(b)))
            ),
        },
    ),
    Function(
        "giou",
        giou,
        _pairs,
        why="It keeps falling toward -1 as the boxes move apart.",
        forbidden=["generalized_box_iou", "generalized_box_iou_loss"],
        draw=draw_two_boxes,
        mistakes={
            "The empty share is added. It is a penalty.": lambda a, b: 2 * iou(a, b) - giou(a, b),
            "That is the GIoU loss, 1 - GIoU.": lambda a, b: 1 - giou(a, b),
            "The empty area is divided by the union, not by the enclosing box.": (
                lambda a, b: iou(a, b) - _ratio(_area(_hull(a, b)) - _union(a, b), _union(a, b))
            ),
        },
    ),
]
