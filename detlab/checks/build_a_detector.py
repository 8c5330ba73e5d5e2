"""Lesson 10."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from detlab.checks.exercise import Case, Exercise, Function, Prediction
from detlab.checks.shared import CLEARANCE, clear_cases, clear_of, random_boxes, tensor

STRIDE = 8  # pixels from one cell to the next
TYPICAL = 24  # the side of a box whose size code is 0
REACH = 6  # how far from a box's middle a cell's centre may lie


def assign(centres: Tensor, boxes: Tensor, reach: float = REACH, norm: float = torch.inf) -> Tensor:
    """For each cell, the index of the nearest box, or -1 if that is out of reach."""
    distance, nearest = _distances(centres, boxes, norm).min(1)  # (cells,) each
    return torch.where(distance <= reach, nearest, -1)


def _distances(centres: Tensor, boxes: Tensor, norm: float = torch.inf) -> Tensor:
    centres, boxes = tensor(centres), tensor(boxes)
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2  # (boxes, 2)
    offsets = centres[:, None] - middles  # (cells, boxes, 2)
    return offsets.norm(norm, dim=2)  # (cells, boxes)


def decode(codes: Tensor, centres: Tensor, stride: float = STRIDE, half: float = 0.5) -> Tensor:
    """The boxes that codes (N, 4) stand for, at cells with these centres (N, 2)."""
    middle = centres + codes[:, :2] * stride  # (N, 2)
    size = codes[:, 2:].exp() * TYPICAL  # (N, 2)
    return torch.cat([middle - size * half, middle + size * half], 1)  # (N, 4)


def focal_loss(p: Tensor, is_object: Tensor, gamma: float = 2, alpha: float = 0.25) -> Tensor:
    """The cross-entropy of each probability, turned down where it is nearly right."""
    right = torch.where(is_object, p, 1 - p)  # the probability of the true answer
    weight = torch.where(is_object, alpha, 1 - alpha)
    return -weight * (1 - right) ** gamma * right.log()


def candidates(scores: Tensor, threshold: float) -> Tensor:
    """A row (cell, class) for each of the scores (cells, classes) above the threshold."""
    return (torch.as_tensor(scores) > threshold).nonzero()  # (K, 2)


def _grids(rng: np.random.Generator) -> Iterator[Case]:
    def grid() -> Case:
        columns, rows = rng.integers(2, 5, 2)
        xs = (torch.arange(columns) + 0.5) * STRIDE  # (columns,)
        ys = (torch.arange(rows) + 0.5) * STRIDE  # (rows,)
        centres = torch.cartesian_prod(xs, ys)  # (cells, 2)
        count = int(rng.integers(1, 5))
        return centres, random_boxes(rng, count, span=18, whole=False)

    def has_no_ties(centres: Tensor, boxes: Tensor) -> bool:
        distances = _distances(centres, boxes).sort().values  # (cells, boxes), nearest first
        leads = distances[:, :2].diff()  # of the nearest box over the second
        return clear_of(distances, REACH) and bool((leads > CLEARANCE).all())

    row = tensor([[4, 4], [12, 4], [20, 4]])
    yield row, tensor([[0, 0, 20, 10]])  # just within reach of the first cell
    yield row.flip(1), tensor([[0, 0, 10, 20]])
    yield row, tensor([[0, 0, 20.125, 10]])  # just out of its reach
    yield row, tensor([[2, 2, 16, 16]])  # within reach in x and in y, but not in a straight line
    # The nearest, not the first or the last.
    yield row, tensor([[13, 2, 21, 6], [6, 6, 10, 10], [20, 1, 24, 5]])
    yield row, tensor([[9, 0, 13, 10], [10, 2, 22, 12], [40, 40, 50, 44]])
    yield from clear_cases(12, grid, has_no_ties)


def _codes(rng: np.random.Generator) -> Iterator[Case]:
    yield tensor([[0.5, 0, 0, 0]]), tensor([[20, 20]])
    yield tensor([[-0.5, 0.25, 0.5, -1], [3, -2, -3, 2.5]]), tensor([[4, 12], [92, 36]])
    for count in range(2, 12):
        codes = rng.normal(0, 0.5, (count, 4)).round(2)
        cells = rng.integers(0, 12, (count, 2))
        yield tensor(codes), tensor((cells + 0.5) * STRIDE)


def _probabilities(rng: np.random.Generator) -> Iterator[Case]:
    yield tensor([0.9, 0.2]), torch.tensor([True, False])
    yield tensor([0.02, 0.5, 0.7]), torch.tensor([True, True, True])
    yield tensor([0.98, 0.3, 0.6]), torch.tensor([False, False, False])
    for count in range(4, 14):
        p = rng.uniform(0.02, 0.98, count).round(2)
        is_object = rng.random(count) < 0.4
        yield tensor(p), torch.from_numpy(is_object)


def _score_tables(rng: np.random.Generator) -> Iterator[Case]:
    def table() -> Case:
        cells, classes = rng.integers(3, 7, 2)
        scores = rng.random((cells, classes)).round(2)
        return tensor(scores), round(rng.uniform(0.05, 0.9), 2)

    yield tensor([[0.6, 0.4], [0, 0.1]]), 0.3
    yield tensor([[0.25, 0.5], [0.75, 0.1]]), 0.5  # a score equals the threshold
    yield tensor([[0.6, 0.4], [0.7, 0.1]]), 0.8  # no candidate
    yield tensor([[0.01, 0.2, 0.045], [0.055, 0.9, 0.4], [0, 0, 0.02], [0.3, 0, 0]]), 0.05
    yield from clear_cases(10, table, clear_of)


def _best_class_only(scores: Tensor, threshold: float) -> Tensor:
    is_best = torch.arange(scores.shape[1]) == scores.argmax(1, keepdim=True)  # (cells, classes)
    return candidates(scores * is_best, threshold)


EXERCISES: list[Exercise] = [
    Prediction(
        "output_count",
        2016,
        why="12 x 12 cells, with 10 scores and 4 box numbers each.",
        nudge="First count the cells. Then count the numbers that one cell gives.",
        mistakes={"That leaves out the boxes.": 1440, "That has 12 cells. The grid is 12 by 12.": 168},
    ),
    Function(
        "assign",
        lambda centres, boxes: assign(centres, boxes),
        _grids,
        why="Each object gets one to four cells, and all the others learn to say nothing.",
        mistakes={
            "Every cell gets a box. Those out of reach should get -1.": lambda c, b: assign(c, b, torch.inf),
            "It uses the straight-line distance. Take the larger of |dx| and |dy|.": (
                lambda c, b: assign(c, b, norm=2)
            ),
            "A distance of exactly 6 pixels counts too.": lambda c, b: assign(c, b, REACH - 1e-4),
            "It measures to the box's corner, not its centre.": lambda c, b: assign(c, b[:, :2].repeat(1, 2)),
        },
    ),
    Function(
        "decode",
        lambda codes, centres: decode(codes, centres),
        _codes,
        why="Whatever the network outputs, exp makes the size positive.",
        tolerance=1e-3,
        differentiable=[0],
        mistakes={
            "The offset is in strides, so it must be multiplied by STRIDE.": (
                lambda k, c: decode(k, c, stride=1)
            ),
            "The boxes are twice too large. An edge lies half a size from the centre.": (
                lambda k, c: decode(k, c, half=1)
            ),
            "That is cxcywh. Return the corners.": (
                lambda k, c: torch.cat([c + k[:, :2] * STRIDE, k[:, 2:].exp() * TYPICAL], 1)
            ),
        },
    ),
    Function(
        "focal_loss",
        lambda p, is_object: focal_loss(p, is_object),
        _probabilities,
        why="What is already nearly right now counts for almost nothing.",
        forbidden=["sigmoid_focal_loss"],
        mistakes={
            "The factor (1 - q)² is missing: that is weighted cross-entropy.": (
                lambda p, y: focal_loss(p, y, gamma=0)
            ),
            "The weights are swapped. Objects get 0.25.": lambda p, y: focal_loss(p, y, alpha=0.75),
            "The sign is wrong. A logarithm of a probability is negative.": lambda p, y: -focal_loss(p, y),
        },
    ),
    Function(
        "candidates",
        candidates,
        _score_tables,
        why="A second guess costs little at a low score, and it gives its class a chance of recall.",
        starter=_best_class_only,
        any_length=True,
        mistakes={
            "The columns are swapped. Each row is (cell, class).": lambda s, t: candidates(s, t).flip(1),
            "A score equal to the threshold is no candidate.": lambda s, t: (s >= t).nonzero(),
            "It ignores `threshold` and always uses 0.3.": lambda s, t: candidates(s, 0.3),
        },
    ),
]
