"""Lesson 07."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from detlab.checks.exercise import Case, Exercise, Function, Prediction
from detlab.checks.shared import clear_cases, clear_of, draw_sequences

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def cell_histogram(dx: ArrayLike, dy: ArrayLike) -> np.ndarray:
    """The lengths of a cell's gradients, added up in 9 bins of orientation."""
    dx, dy = np.asarray(dx), np.asarray(dy)
    return _votes(np.arctan2(dy, dx), np.hypot(dx, dy))


def filter_response(features: ArrayLike, weights: ArrayLike) -> np.ndarray:
    """The score of a filter (h, w, C) at each place where it fits on the features (H, W, C)."""
    features, weights = np.asarray(features), np.asarray(weights)
    windows = sliding_window_view(features, weights.shape)  # (H - h + 1, W - w + 1, 1, h, w, C)
    return (windows * weights).sum((2, 3, 4, 5))  # (H - h + 1, W - w + 1)


def deformation_cost(
    dx: float | np.ndarray, dy: float | np.ndarray, weights: np.ndarray
) -> np.ndarray | float:
    """What a part pays for a move from its anchor. A later answer may pass whole arrays of moves."""
    return weights[0] * dx + weights[1] * dy + weights[2] * dx**2 + weights[3] * dy**2


def distance_transform(response: ArrayLike, linear: float, quadratic: float) -> np.ndarray:
    """For each anchor in a row, the best response less the cost of moving there."""
    return _gains(np.asarray(response), linear, quadratic).max(1)


def mixture_score(component_scores: ArrayLike) -> np.ndarray:
    """The best of the scores (components, H, W) at each place."""
    return np.asarray(component_scores).max(axis=0)


def _votes(
    radians: np.ndarray, weights: np.ndarray, snap: Callable[[np.ndarray], np.ndarray] = np.rint
) -> np.ndarray:
    bins = snap(np.degrees(radians) / 20).astype(int) % 9  # (H, W)
    return np.bincount(np.ravel(bins), np.ravel(weights), minlength=9)  # (9,)


def _gains(response: np.ndarray, linear: float, quadratic: float) -> np.ndarray:
    positions = np.arange(len(response))
    moves = positions - positions[:, None]  # (anchor, position)
    return response - linear * moves - quadratic * moves**2  # (anchor, position)


def _gradients(rng: np.random.Generator) -> Iterator[Case]:
    def cell() -> Case:
        height, width = rng.integers(2, 9, 2)
        dx, dy = rng.normal(0, 9, (2, height, width)).round(2)
        return dx, dy

    def has_no_ties(dx: np.ndarray, dy: np.ndarray) -> bool:
        degrees = np.degrees(np.arctan2(dy, dx))
        return clear_of(degrees % 20, 10)

    for x, y in [(3, 0), (3, 4), (-3, -4), (-9, 1), (4, -3)]:
        yield np.array([[x]], float), np.array([[y]], float)
    # Half a degree to each side of the border between two bins, all the way round. Several votes share a bin.
    upper_half = [9.5, 10.5, 69.5, 70.5, 169.5, 170.5]
    lower_half = [-9.5, -10.5, -109.5, -110.5, -169.5, -170.5]
    angles = np.radians([upper_half, lower_half])  # (2, 6)
    lengths = np.arange(1, 13).reshape(2, 6) / 4
    yield lengths * np.cos(angles), lengths * np.sin(angles)
    yield from clear_cases(10, cell, has_no_ties)


def _maps(rng: np.random.Generator) -> Iterator[Case]:
    yield np.array([[1.0, 0, 2], [3, -1, 0]])[..., None], np.array([[2.0, -1]])[..., None]
    yield np.arange(-6, 18).reshape(4, 3, 2) % 7 / 4, np.arange(-5, 7).reshape(3, 2, 2) / 2
    yield np.arange(-4.0, 8).reshape(2, 2, 3), np.arange(12.0, 0, -1).reshape(2, 2, 3)  # it just fits
    for rows, columns, height, width, channels in [(3, 4, 2, 2, 1), (5, 7, 3, 2, 3), (6, 5, 1, 3, 4)] * 3:
        features = rng.integers(-6, 7, (rows, columns, channels)) / 2
        weights = rng.integers(-6, 7, (height, width, channels)) / 2
        yield features, weights


def _moves(rng: np.random.Generator) -> Iterator[Case]:
    yield 2, -1, np.array([1.0, 2, 3, 4])
    yield -3, 5, np.array([0.5, -0.25, 0.1, 0.3])
    yield 1, -2, np.array([-0.6, 0.4, 0.05, 0.02])  # the move earns more than it costs
    for _ in range(12):
        dx, dy = rng.integers(-4, 5, 2).tolist()
        yield dx, dy, rng.uniform(0.01, 0.3, 4).round(2)


def _responses(rng: np.random.Generator) -> Iterator[Case]:
    yield np.array([0.0, 0, 9, 0]), 0.0, 1.0
    yield np.array([0.0, 5, 0]), 1.0, 2.0
    yield np.array([-4.0, -1]), 0.0, 1.0
    yield np.array([9.5, *np.zeros(11)]), -0.2, 0.05  # worth a move across the whole row
    yield np.array([-45.0, -40, -42.5, -30]), 0.25, 0.5
    for count in range(4, 14):
        linear, quadratic = rng.uniform([-0.3, 0.02], [0.3, 0.6]).round(2).tolist()
        yield rng.normal(0, 2, count).round(1), linear, quadratic


def _components(rng: np.random.Generator) -> Iterator[Case]:
    yield (np.array([[[3.0, -2]], [[-1, 1]]]),)
    # Each component wins somewhere.
    yield (np.array([[[0.5, -2], [1, -7]], [[-1, -0.5], [0, -3]], [[-4, -1], [2.5, -5]]]),)
    yield (np.array([[[1.5], [-2], [0], [4], [-1]]]),)  # a single component
    for n in range(2, 8):
        shape = n % 3 + 2, n, n + 1  # (components, H, W)
        yield (rng.normal(0, 1, shape).round(1),)


def _draw_bins(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    ax.bar(20 * np.arange(9), expected, 16, alpha=0.4, label="expected")
    if got is not None:
        ax.plot(20 * np.arange(9), got, "kx", label="yours")
    ax.set(xlabel="orientation (degrees)", ylabel="votes")
    ax.legend()


def _draw_transform(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    draw_sequences(ax, "response", case[0], got, expected)
    ax.set(xlabel="position", ylabel="score")


def _draw_map(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    ax.imshow(expected, cmap="Blues", alpha=0.4)
    for (y, x), value in np.ndenumerate(expected):
        yours = "" if got is None else f"\n({got[y, x]:g})"
        ax.text(x, y, f"{value:g}{yours}", ha="center", va="center")
    ax.set(title="expected (yours)", xticks=[], yticks=[])


EXERCISES: list[Exercise] = [
    Function(
        "cell_histogram",
        cell_histogram,
        _gradients,
        why="Where in the cell an edge lies is forgotten, so a small shift changes little.",
        tolerance=1e-3,
        draw=_draw_bins,
        mistakes={
            "Every pixel casts one vote. A vote should weigh as much as the gradient is long.": (
                lambda dx, dy: _votes(np.arctan2(dy, dx), np.ones_like(dx))
            ),
            "dx and dy are swapped: arctan2 takes dy first.": lambda dx, dy: cell_histogram(dy, dx),
            "Angles are rounded down. Each goes to the nearest bin.": (
                lambda dx, dy: _votes(np.arctan2(dy, dx), np.hypot(dx, dy), np.floor)
            ),
            "The votes are squared lengths. Take the root.": (
                lambda dx, dy: _votes(np.arctan2(dy, dx), dx**2 + dy**2)
            ),
            "The angles are still in radians, so every vote lands in bin 0.": (
                lambda dx, dy: _votes(np.zeros_like(dx), np.hypot(dx, dy))
            ),
        },
    ),
    Function(
        "filter_response",
        filter_response,
        _maps,
        why="A convolution layer computes just this, with learned features in place of HOG.",
        draw=_draw_map,
        mistakes={
            "The last row and column of positions are missing: there are H - h + 1 rows.": (
                lambda f, w: filter_response(f, w)[:-1, :-1]
            ),
            "The filter is flipped, as in a true convolution. Lay it on as it is.": (
                lambda f, w: filter_response(f, w[::-1, ::-1])
            ),
            "It takes the mean of the products, not their sum.": lambda f, w: filter_response(f, w) / w.size,
        },
    ),
    Function(
        "deformation_cost",
        deformation_cost,
        _moves,
        why="The squares make the spring stiff, and the linear terms shift its resting point.",
        mistakes={
            "The weights are in another order. They go with dx, dy, dx², dy².": (
                lambda dx, dy, w: deformation_cost(dx, dy, w[[0, 2, 1, 3]])
            ),
            "The linear terms lost their sign. Left and right may cost differently.": (
                lambda dx, dy, w: deformation_cost(abs(dx), abs(dy), w)
            ),
            "Return the cost itself. It is subtracted later.": lambda dx, dy, w: -deformation_cost(dx, dy, w),
        },
    ),
    Prediction(
        "part_moves",
        1,
        why="It gains 0.5 and pays 0.1. The strongest response is not worth the 0.9 that it costs to reach.",
        nudge="Work out response minus cost for each of the four places.",
        mistakes={
            "That place responds most, but what does it cost to get there?": 3,
            "Staying is free, but a small move may gain more than it costs.": 0,
        },
    ),
    Function(
        "distance_transform",
        distance_transform,
        _responses,
        why="Each peak spreads into a hill, from which nearby anchors can profit.",
        draw=_draw_transform,
        mistakes={
            "The displacement has the wrong sign. It is the position minus the anchor.": (
                lambda r, linear, quadratic: distance_transform(r, -linear, quadratic)
            ),
            "The cost is added. It should be subtracted.": lambda r, a, b: distance_transform(r, -a, -b),
            "These are the best positions. Return the best values.": (
                lambda r, a, b: _gains(r, a, b).argmax(1)
            ),
            "The search starts from 0, so a best value below 0 is lost.": (
                lambda r, a, b: distance_transform(r, a, b).clip(0)
            ),
        },
    ),
    Function(
        "mixture_score",
        mixture_score,
        _components,
        why="An object has one view at a time, so the other components are expected to fail.",
        starter=lambda scores: np.mean(scores, axis=0),
        mistakes={
            "A sum still lets the wrong view outvote the right one.": lambda scores: np.sum(scores, axis=0)
        },
        draw=_draw_map,
    ),
]
