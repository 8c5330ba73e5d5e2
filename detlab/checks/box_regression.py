"""Lesson 06."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from detlab.checks.exercise import Case, Exercise, Function, Prediction
from detlab.checks.shared import draw_result_box, tensor

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def smooth_l1(error: Tensor, beta: float) -> Tensor:
    """The loss of each error: a parabola up to `beta`, and a line beyond."""
    error = torch.as_tensor(error)
    parabola = 0.5 * error**2 / beta
    line = error.abs() - 0.5 * beta
    return torch.where(error.abs() < beta, parabola, line)


def lit_box(image: Tensor) -> tuple[float, ...]:
    """The smallest box around the pixels of an image (H, W) that are above 0."""
    rows, columns = torch.nonzero(image > 0, as_tuple=True)
    return float(columns.min()), float(rows.min()), float(columns.max() + 1), float(rows.max() + 1)


def soft_argmax(scores: Tensor) -> Tensor:
    """For each row of scores (B, L), the expected position, from 0 to 1."""
    weights = scores.softmax(-1)  # (B, L)
    positions = torch.linspace(0, 1, scores.shape[-1], device=scores.device)  # (L,)
    return weights @ positions  # (B,)


def _errors(rng: np.random.Generator) -> Iterator[Case]:
    yield from [(tensor([0.5, -2]), 1.0), (tensor([0.1, -0.3]), 0.2)]
    yield tensor([0, 1.9, -2, 2.1, -0.7, 40]), 2.0  # on both sides of beta, and on it
    for count, beta in enumerate([0.1, 0.5, 1.0, 3.0] * 3, start=3):
        yield tensor(rng.normal(0, beta, count).round(2)), beta


def _pictures(rng: np.random.Generator) -> Iterator[Case]:
    yield (tensor([[0, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]]),)
    yield (tensor([[0, 1, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0]]),)  # it touches every edge
    # Two pixels apart, one of them faint.
    yield (tensor([[0, 0, 0, 0, 0], [0, 0, 0, 0.004, 0], [0, 0, 0, 0, 0], [0, 1, 0, 0, 0]]),)
    for _ in range(10):
        height, width = rng.integers(5, 13, 2)
        image = np.zeros((height, width))
        brightness = rng.choice([0.2, 0.6, 1], 3)
        rows = rng.integers(height, size=3)
        columns = rng.integers(width, size=3)
        image[rows, columns] = brightness
        yield (tensor(image),)


def _profiles(rng: np.random.Generator) -> Iterator[Case]:
    yield from [(tensor([[0, 9, 9]]),), (tensor([[0, 0, 0], [0, 0, 9]]),)]
    yield from [(tensor([[-1, 0.5], [2, -3]]),), (tensor([[-20, -22, -19, -25], [14, 11, 15, 12]]),)]
    for n in range(12):
        shape = n % 3 + 2, n + 4  # (B, L)
        yield (tensor(rng.normal(0, 2, shape).round(1)),)


def _draw_lit(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    height, width = case[0].shape
    ax.imshow(case[0].numpy(), cmap="gray", extent=(0, width, height, 0))
    draw_result_box(ax, case, got, expected)


def _draw_loss(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    errors, beta = case
    sweep = torch.linspace(-1.2, 1.2, 100) * errors.abs().max()  # (100,)
    ax.plot(sweep, smooth_l1(sweep, beta), label="expected")
    if got is not None:
        ax.plot(errors, got, "x", label="yours")
    ax.set(xlabel="error", ylabel="loss")
    ax.legend()


EXERCISES: list[Exercise] = [
    Function(
        "smooth_l1",
        smooth_l1,
        _errors,
        why="The parabola and the line meet at beta with the same height and slope.",
        forbidden=["smooth_l1_loss", "huber_loss"],
        draw=_draw_loss,
        mistakes={
            "A large negative error takes the wrong branch. Compare its absolute value with beta.": (
                lambda e, beta: torch.where(e < beta, 0.5 * e**2 / beta, e.abs() - 0.5 * beta)
            ),
            "The parabola is not divided by beta, so the two pieces do not meet.": (
                lambda e, beta: torch.where(e.abs() < beta, 0.5 * e**2, e.abs() - 0.5 * beta)
            ),
            "Return one loss for each error, not their mean.": lambda e, beta: smooth_l1(e, beta).mean(),
        },
    ),
    Prediction(
        "loss_ratio",
        0.5,
        why="Every error is below beta = 1, so only the parabola, 0.5 x error squared, is ever used.",
        nudge="The coordinates run from 0 to 1. Which branch of the smooth L1 loss do their errors take?",
        mistakes={
            "They have the same shape here, but look at the factor in front of the square.": 1,
            "That is MSE divided by smooth L1.": 2,
        },
    ),
    Function(
        "lit_box",
        lit_box,
        _pictures,
        why="Pixel 5 covers the stretch from 5 to 6, so a box that holds it must end at 6.",
        starter=lambda image: np.subtract(lit_box(image), [0, 0, 1, 1]),
        draw=_draw_lit,
        mistakes={
            "Rows and columns are swapped: the column is x.": lambda image: lit_box(image.T),
            "All four edges moved. Only the far ones were wrong.": (
                lambda image: np.add(lit_box(image), [1, 1, 0, 0])
            ),
        },
    ),
    Function(
        "soft_argmax",
        soft_argmax,
        _profiles,
        why="It has a gradient, and it can land between two positions.",
        differentiable=[0],
        mistakes={
            "That is the hard argmax, which has no gradient and cannot land between positions.": (
                lambda s: s.argmax(-1) / (s.shape[-1] - 1)
            ),
            "The positions run from 0 to L - 1. They should run from 0 to 1.": (
                lambda s: soft_argmax(s) * (s.shape[-1] - 1)
            ),
            "The last position is (L - 1) / L. It should be 1.": (
                lambda s: soft_argmax(s) * (1 - 1 / s.shape[-1])
            ),
            "The softmax runs across the batch. It should run along each row.": (
                lambda s: s.softmax(0) @ torch.linspace(0, 1, s.shape[-1])
            ),
        },
    ),
]
