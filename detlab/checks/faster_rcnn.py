"""Lesson 04."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from detlab.checks.box_notation import Box, xyxy_to_cxcywh
from detlab.checks.exercise import Case, Exercise, Function, Prediction
from detlab.checks.shared import (
    clear_cases,
    clear_of,
    draw_named,
    draw_result_box,
    random_box,
    random_boxes,
    random_scores,
    tensor,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def to_input(pixels: np.ndarray) -> Tensor:
    """From bytes (H, W, 3) to floats (3, H, W) between 0 and 1."""
    return torch.tensor(pixels).permute(2, 0, 1) / 255


def confident_boxes(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    """Those of the boxes (N, 4) whose scores (N,) are above the threshold."""
    return torch.as_tensor(boxes)[torch.as_tensor(scores) > threshold]


def apply_deltas(anchor: ArrayLike, deltas: ArrayLike) -> tuple[float, ...]:
    """The box that the deltas dx, dy, dw, dh make of an anchor."""
    anchor, deltas = np.asarray(anchor, float), np.asarray(deltas, float)
    size = anchor[2:] - anchor[:2]  # (2,)
    centre = anchor[:2] + size / 2 + deltas[:2] * size  # (2,)
    half = size * np.exp(deltas[2:]) / 2  # (2,)
    box = np.concatenate([centre - half, centre + half])  # (4,)
    return tuple(box.tolist())


def _pictures(rng: np.random.Generator) -> Iterator[Case]:
    yield (np.array([[[255, 0, 51], [102, 204, 153]]], np.uint8),)
    yield (np.arange(10, 190, 10, dtype=np.uint8).reshape(3, 2, 3),)  # neither black nor white
    yield (np.eye(3, dtype=np.uint8).reshape(3, 1, 3),)  # so dark that it seems to be scaled already
    for height, width in [(2, 4), (3, 3), (5, 2), (4, 6)]:
        yield (rng.integers(0, 256, (height, width, 3), dtype=np.uint8),)


def _detections(rng: np.random.Generator) -> Iterator[Case]:
    def detections() -> Case:
        count = int(rng.integers(4, 9))
        return random_boxes(rng, count), random_scores(rng, count), round(rng.uniform(0.1, 0.9), 2)

    boxes = tensor([[0, 0, 2, 2], [3, 0, 5, 2], [6, 1, 8.5, 4]])
    yield boxes[:2], tensor([0.75, 0.5]), 0.5  # a score equals the threshold
    yield boxes[:2], tensor([0.3, 0.2]), 0.9
    yield boxes, tensor([0.255, 0.1, 0.9]), 0.25  # not sorted by score
    yield from clear_cases(12, detections, lambda _, scores, threshold: clear_of(scores, threshold))


def _nudges(rng: np.random.Generator) -> Iterator[Case]:
    yield from [((2, 2, 6, 4), (0.0, 0.0, 0.0, 0.0)), ((2, 2, 6, 4), (1.0, 0.0, 0.0, 0.0))]
    yield (1, 2, 6, 5), (0.5, -0.25, 0.7, -0.4)
    yield (-20, -6.5, 11, 40), (-1.5, 2.0, -0.8, 1.6)  # anchors stick out of the picture
    for _ in range(12):
        anchor = random_box(rng, 30)
        deltas = rng.uniform(-0.6, 0.6, 4).round(2)
        yield anchor, tuple(deltas.tolist())


def _draw_scores(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    boxes, scores, _ = case
    draw_named(ax, {f"{score:.2f}": box for box, score in zip(boxes, scores)})


def _pixel_shift(anchor: Box, deltas: Box) -> Box:
    _, _, width, height = xyxy_to_cxcywh(anchor)
    dx, dy, dw, dh = deltas
    return apply_deltas(anchor, (dx / width, dy / height, dw, dh))


EXERCISES: list[Exercise] = [
    Function(
        "to_input",
        to_input,
        _pictures,
        why="reshape keeps the numbers in their order and only regroups them. Moving an axis takes permute.",
        starter=lambda pixels: torch.tensor(pixels).reshape(3, *pixels.shape[:2]) / 255,
        forbidden=["to_tensor"],
        tensor_dtype="float32",
        mistakes={
            "The values run to 255. The model expects 0 to 1.": lambda pixels: to_input(pixels) * 255,
            "Height and width are swapped. The order is channels, height, width.": (
                lambda pixels: to_input(pixels).mT
            ),
            "The channels are still last.": lambda pixels: pixels / 255,
        },
    ),
    Function(
        "confident_boxes",
        confident_boxes,
        _detections,
        why="One mask selects from boxes, labels and scores alike.",
        draw=_draw_scores,
        any_length=True,
        mistakes={
            "It keeps the doubtful boxes and drops the confident ones.": lambda b, s, t: b[s < t],
            "It keeps a score equal to the threshold. Keep those above it.": lambda b, s, t: b[s >= t],
            "That is the mask. Use it to select the boxes.": lambda b, s, t: s > t,
        },
    ),
    Prediction(
        "anchor_count",
        864,
        why="12 x 12 positions with 6 anchors each, whatever the picture shows.",
        nudge="How many cells does the feature map have, and how many anchors sit on each?",
        mistakes={
            "That is the number of cells. Each has several anchors.": 144,
            "Every size comes in every shape, so multiply the two counts.": 720,
            "Anchors sit on the cells of the feature map, not on every pixel.": 96 * 96 * 6,
            "That is one row of the feature map.": 72,
        },
    ),
    Function(
        "apply_deltas",
        apply_deltas,
        _nudges,
        why="The same deltas mean the same relative change for an anchor of any size.",
        forbidden=["decode_single"],
        tolerance=1e-3,
        draw=draw_result_box,
        mistakes={
            "dx and dy are taken as pixels. They count in anchor widths and heights.": _pixel_shift,
            "That is the new centre and size. Convert them back to corners.": (
                lambda a, d: xyxy_to_cxcywh(apply_deltas(a, d))
            ),
            "The size is scaled by 1 + dw, not by exp(dw).": (
                lambda a, d: apply_deltas(a, (*d[:2], *np.log1p(d[2:])))
            ),
            "The shift uses the new size. It counts in the anchor's own width and height.": (
                lambda a, d: apply_deltas(a, (*np.multiply(d[:2], np.exp(d[2:])), *d[2:]))
            ),
        },
    ),
]
