"""Lesson 01."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from detlab.checks.exercise import Case, Exercise, Function, Prediction
from detlab.checks.shared import draw_named, draw_result_box, random_box

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Box = Sequence[float]
_Y_FIRST = (200, 0, 400, 300)


def xyxy_to_cxcywh(box: Box) -> Box:
    """From two corners to the centre and the size."""
    x1, y1, x2, y2 = box
    return (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1


def yolo_to_xyxy(label: Box, width: float, height: float) -> Box:
    """From a centre and a size, as fractions of the picture, to two corners in pixels."""
    cx, cy, w, h = label
    return (cx - w / 2) * width, (cy - h / 2) * height, (cx + w / 2) * width, (cy + h / 2) * height


def flip_box(box: Box, width: float) -> Box:
    """The box in the mirror image of a picture of that width."""
    x1, y1, x2, y2 = box
    return width - x2, y1, width - x1, y2


def crop_box(box: Box, window: Box) -> Box:
    """The part of the box inside the window, measured from the window's corner."""
    x1, y1, x2, y2 = box
    left, top, right, bottom = window
    x1, x2 = _clamp(x1, left, right), _clamp(x2, left, right)
    y1, y2 = _clamp(y1, top, bottom), _clamp(y2, top, bottom)
    return x1 - left, y1 - top, x2 - left, y2 - top


def _clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def _origin(window: Box) -> np.ndarray:
    """What a crop subtracts from a box's four numbers."""
    left, top, _, _ = window
    return np.array([left, top, left, top])


def _crop_with_one_limit(box: Box, window: Box) -> np.ndarray:
    top_left = np.maximum(box[:2], window[:2])
    bottom_right = np.minimum(box[2:], window[2:])
    return np.concatenate([top_left, bottom_right]) - _origin(window)


def _boxes(rng: np.random.Generator) -> Iterator[Case]:
    yield from [((1, 2, 4, 7),), ((3, 3, 3, 3),), ((160, 120, 480, 360),)]
    yield from [((-30, -8, 5, -1),), ((0.12, 0.25, 0.57, 0.4),)]
    for n in range(12):
        yield (random_box(rng, 100, whole=n < 5),)


def _yolo_labels(rng: np.random.Generator) -> Iterator[Case]:
    yield from [((0.5, 0.25, 0.2, 0.1), 100, 40), ((0.5, 0.5, 1.0, 1.0), 640, 480)]
    yield (0.137, 0.811, 0.093, 0.305), 333, 517  # upright, with edges inside pixels
    for _ in range(12):
        cx, cy = rng.uniform(0.3, 0.7, 2).round(3).tolist()
        w, h = rng.uniform(0.05, 0.5, 2).round(3).tolist()
        width = int(rng.integers(100, 900))
        height = int(rng.integers(100, 900))
        yield (cx, cy, w, h), width, height


def _flips(rng: np.random.Generator) -> Iterator[Case]:
    yield from [((1, 2, 4, 5), 10), ((0, 3, 7, 20), 7), ((40.25, 0.5, 62.5, 9.75), 75)]
    for n in range(12):
        box = random_box(rng, 50, whole=n < 6)
        yield box, int(rng.integers(100, 200))


def _crops(rng: np.random.Generator) -> Iterator[Case]:
    window = (2, 1, 8, 9)
    yield (3, 4, 5, 6), window
    # These stick out.
    yield from [((0, 3, 5, 6), window), ((4, 3, 11, 12), window), ((-3, -2, 14, 13), window)]
    yield from [((10, 3, 13, 6), window), ((3, 11, 6, 14), window)]  # outside, on one side
    yield from [((1, 2, 3, 5), (6, 7, 12, 15)), ((20, 22, 25, 26), (6, 7, 12, 15))]  # outside, past a corner
    yield (10.25, 30.5, 250.75, 90.25), (20.5, 10.25, 200, 180)
    for n in range(12):
        yield random_box(rng, 40, whole=n < 6), random_box(rng, 40)


def _draw_centred(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    yours = {} if got is None else {"your numbers, drawn": yolo_to_xyxy(got.tolist(), 1, 1)}
    draw_named(ax, yours, {"box": case[0]})


EXERCISES: list[Exercise] = [
    Prediction(
        "bottom_left",
        (0, 200, 300, 400),
        why="y grows downward, so the bottom half has the large y values.",
        nudge="Write the top-left corner of that quarter first, then its bottom-right corner.",
        mistakes={
            "That is the top-left quarter: in a picture y = 0 is the top edge.": (0, 0, 300, 200),
            "That lists y before x. Boxes put x first, although arrays put the row first.": _Y_FIRST,
            "The last two numbers are a corner here, not a width and a height.": (0, 200, 300, 200),
        },
    ),
    Function(
        "xyxy_to_cxcywh",
        xyxy_to_cxcywh,
        _boxes,
        why="The centre is the mean of the corners, and the size is their difference.",
        forbidden=["box_convert", "_box_xyxy_to_cxcywh"],
        draw=_draw_centred,
        mistakes={
            "That is xywh: it starts at the top-left corner, not at the centre.": (
                lambda b: (b[0], b[1], b[2] - b[0], b[3] - b[1])
            ),
            "Half the size is the centre only for a box that starts at (0, 0).": (
                lambda b: ((b[2] - b[0]) / 2, (b[3] - b[1]) / 2, b[2] - b[0], b[3] - b[1])
            ),
            "The centre is rounded down. Use / and not //: a centre may lie inside a pixel.": (
                lambda b: ((b[0] + b[2]) // 2, (b[1] + b[3]) // 2, b[2] - b[0], b[3] - b[1])
            ),
            "The size is one too large. Our coordinates are edges, so nothing is added.": (
                lambda b: np.add(xyxy_to_cxcywh(b), [0, 0, 1, 1])
            ),
        },
    ),
    Function(
        "yolo_to_xyxy",
        yolo_to_xyxy,
        _yolo_labels,
        why="One label now serves for any size of the same picture.",
        tolerance=1e-3,
        draw=draw_result_box,
        mistakes={
            "Width and height are swapped: x goes with the width.": lambda b, w, h: yolo_to_xyxy(b, h, w),
            "The corners are still fractions of the picture, not pixels.": (
                lambda b, w, h: yolo_to_xyxy(b, 1, 1)
            ),
            "It takes the first two numbers for a corner. In YOLO they are the centre.": (
                lambda b, w, h: (b[0] * w, b[1] * h, (b[0] + b[2]) * w, (b[1] + b[3]) * h)
            ),
            "The box is twice too large: each edge is half the size away from the centre.": (
                lambda b, w, h: yolo_to_xyxy((b[0], b[1], 2 * b[2], 2 * b[3]), w, h)
            ),
            "The corners are rounded. Keep the fractions: an edge may lie inside a pixel.": (
                lambda b, w, h: np.round(yolo_to_xyxy(b, w, h))
            ),
            "The corners are cut to whole numbers. Leave out int(): an edge may lie inside a pixel.": (
                lambda b, w, h: np.trunc(yolo_to_xyxy(b, w, h))
            ),
            "These are pixels, but still a centre and a size, not two corners.": (
                lambda b, w, h: np.multiply(b, [w, h, w, h])
            ),
        },
    ),
    Function(
        "flip_box",
        flip_box,
        _flips,
        why="In a mirror the right edge becomes the left edge.",
        starter=lambda b, width: (width - b[0], b[1], width - b[2], b[3]),
        draw=draw_result_box,
        mistakes={
            "The box is one pixel off. Pixel indices flip with width - 1, but edges do not.": (
                lambda b, width: flip_box(b, width - 1)
            ),
        },
    ),
    Function(
        "crop_box",
        crop_box,
        _crops,
        why="A box that lay wholly outside ends up with no area, and should then be dropped.",
        draw=draw_result_box,
        mistakes={
            "The box is moved, but still sticks out of the crop.": lambda b, w: np.subtract(b, _origin(w)),
            "The box is cut to the window, but still measured from the old origin.": (
                lambda b, w: np.add(crop_box(b, w), _origin(w))
            ),
            "After the move the limits are the crop's width and height, not `right` and `bottom`.": (
                lambda b, w: np.clip(np.subtract(b, _origin(w)), 0, np.tile(w[2:], 2))
            ),
            "A box wholly outside the window comes out inverted. Hold each number within both limits.": (
                _crop_with_one_limit
            ),
        },
    ),
]
