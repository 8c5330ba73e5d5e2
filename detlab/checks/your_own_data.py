"""Lesson 11."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from detlab.checks.exercise import Case, Exercise, Function, Prediction
from detlab.checks.shared import clear_cases, clear_of, random_box_array
from detlab.training.views import crop_boxes


def held_out(image_of_box: ArrayLike, held_images: ArrayLike) -> np.ndarray:
    """For each box, whether its photo is among those held out."""
    return np.isin(image_of_box, held_images)


def visible_boxes(boxes: ArrayLike, window: ArrayLike) -> np.ndarray:
    """The boxes (N, 4) as a crop shows them, without those of which too little is left."""
    seen, kept = crop_boxes(np.asarray(boxes), np.asarray(window))
    return seen[kept]


def anchor_ratios(boxes: ArrayLike) -> np.ndarray:
    """A low, the median and a high ratio of height to width among the boxes (N, 4)."""
    widths, heights = _sizes(np.asarray(boxes)).T  # (N,) each
    return np.quantile(heights / widths, [0.1, 0.5, 0.9])


def _sizes(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]  # (N, 2)


def _shapes(rng: np.random.Generator) -> Iterator[Case]:
    """With 11, 21 or 41 boxes each quantile falls on a box, so the way of interpolating does not matter."""
    widths = [4, 1, 8, 2, 5, 10, 2, 4, 1, 5, 2]
    heights = [3, 9, 1, 3, 2, 2, 8, 4, 6, 15, 5]
    sizes = np.column_stack([widths, heights])  # (11, 2)
    corners = np.arange(22.0).reshape(11, 2)
    yield (np.hstack([corners, corners + sizes]),)
    yield (np.array([[0.1, 0.2, 0.1 + n / 25, 0.9 - n % 4 / 10] for n in range(1, 22)]),)
    for count in [11, 21, 41] * 2:
        yield (random_box_array(rng, count, 20, whole=False),)


def _splits(rng: np.random.Generator) -> Iterator[Case]:
    yield np.array([0, 0, 1, 2]), np.array([0, 2])
    yield np.array([1, 3, 3, 0, 1]), np.array([3])
    # Unsorted, and one photo has no boxes.
    yield np.array([40, 7, 12, 7, 3, 40, 25]), np.array([25, 99, 7, 3])
    for count in range(6, 18):
        image_of_box = rng.integers(0, 8, count)
        held_images = rng.choice(8, count % 4 + 1, replace=False)
        yield image_of_box, held_images


def _crops(rng: np.random.Generator) -> Iterator[Case]:
    def crop() -> Case:
        top_left = rng.integers(1, 9, 2)
        bottom_right = rng.integers(18, 30, 2)
        window = np.concatenate([top_left, bottom_right]).astype(float)  # (4,)
        count = int(rng.integers(3, 10))
        return random_box_array(rng, count, 20, whole=False), window

    def is_clear(boxes: np.ndarray, window: np.ndarray) -> bool:
        seen, _ = crop_boxes(boxes, window)
        shares = _sizes(seen).prod(1) / _sizes(boxes).prod(1)  # (N,)
        return clear_of(shares, 0.4)

    window = np.array([2.0, 1, 12, 21])
    yield np.array([[0.0, 2, 8, 6], [11, 2, 21, 6]]), window
    # Exactly 40% is left, and a little less.
    yield np.array([[8.0, 2, 18, 12], [8.125, 2, 18.125, 12]]), window
    # Past a corner: two negative sides make no area.
    yield np.array([[15.0, 24, 17, 26], [4, 5, 6, 9]]), window
    yield np.array([[14.0, 3, 18, 9], [3, 25, 8, 30]]), window  # nothing is left
    # Half of each side is a quarter.
    yield np.array([[7.0, 16, 17, 26], [4, 15, 9, 24], [3, -1, 7, 8]]), window
    yield np.array([[0, 0, 14, 22], [5.25, 6, 5.75, 6.5], [-20, -20, 40, 40]]), window  # large and tiny
    yield from clear_cases(12, crop, is_clear)


EXERCISES: list[Exercise] = [
    Function(
        "held_out",
        held_out,
        _splits,
        why="A photo goes to one side with all its boxes.",
        starter=lambda image_of_box, held_images: held_out(np.arange(len(image_of_box)), held_images),
        mistakes={
            "These are the boxes to train on. True should mean held out.": lambda i, held: ~held_out(i, held)
        },
    ),
    Function(
        "visible_boxes",
        visible_boxes,
        _crops,
        why="A sliver of an object would teach the model to fire on almost anything.",
        any_length=True,
        mistakes={
            "The boxes are still in the photo's pixels. Subtract the window's corner.": (
                lambda boxes, window: visible_boxes(boxes, window) + np.tile(window[:2], 2)
            ),
            "It keeps boxes of which too little is left.": lambda boxes, window: crop_boxes(boxes, window)[0],
            "A box with exactly 40% left is kept.": (
                lambda boxes, window: visible_boxes(boxes, window + [0, 0, -1e-9, 0])
            ),
            "The boxes stick out of the window. Clip them.": (
                lambda boxes, window: boxes[crop_boxes(boxes, window)[1]] - np.tile(window[:2], 2)
            ),
        },
    ),
    Function(
        "anchor_ratios",
        anchor_ratios,
        _shapes,
        why="Anchors that start near the true shapes leave less to learn.",
        mistakes={
            "That is width / height. torchvision wants height / width.": (
                lambda b: anchor_ratios(b[:, [1, 0, 3, 2]])
            ),
            "It divides y2 by x2. Subtract the corners first.": lambda b: anchor_ratios(b * [0, 0, 1, 1]),
        },
    ),
    Prediction(
        "head_outputs",
        20,
        why="Three classes and the background make 4 scores, and each has its own 4 box numbers.",
        nudge="Count the scores first, and remember label 0. Then add four numbers for each score.",
        mistakes={
            "That forgets the background, which is label 0.": 15,
            "That has one box for all classes. The head refines a box for each.": 8,
        },
    ),
]
