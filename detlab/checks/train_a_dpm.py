"""Lesson 08."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from detlab.checks.exercise import Case, Exercise, Function, Prediction
from detlab.checks.shared import CLEARANCE, all_differ, clear_cases, random_box_array
from detlab.models.dpm.initialisation import split_by_aspect

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def svm_objective(beta: ArrayLike, scores: ArrayLike, signs: ArrayLike, c: float) -> float:
    """Half the squared length of the weights, plus `c` times the examples' hinge losses."""
    beta, scores, signs = np.asarray(beta), np.asarray(scores), np.asarray(signs)
    hinges = np.maximum(0, 1 - signs * scores)  # (N,)
    return float(beta @ beta / 2 + c * hinges.sum())


def narrow_half(boxes: ArrayLike) -> np.ndarray:
    """The indices of the narrower half of the boxes (N, 4), narrowest first."""
    narrow, _ = split_by_aspect(np.asarray(boxes), 2)
    return narrow


def hard_negatives(scores: ArrayLike, overlaps: ArrayLike) -> np.ndarray:
    """Which windows lie off the objects, and yet score above the margin."""
    return (np.asarray(scores) > -1) & (np.asarray(overlaps) < 0.5)


def latent_positive(scores: ArrayLike, overlaps: ArrayLike) -> int:
    """The best-scoring window among those that fit the true box."""
    fits = np.asarray(overlaps) >= 0.7  # (N,)
    return int(np.where(fits, scores, -np.inf).argmax())


def place_part(energy: ArrayLike, side: int) -> tuple[int, int]:
    """The top-left cell (x, y) of the square that covers most of the energy (H, W)."""
    covered = _covered(energy, side)
    y, x = divmod(int(covered.argmax()), covered.shape[1])
    return x, y


def _covered(energy: ArrayLike, side: int) -> np.ndarray:
    """The energy under the square, for each top-left cell."""
    squares = sliding_window_view(np.asarray(energy), (side, side))  # (rows, columns, side, side)
    return squares.sum((2, 3))  # (rows, columns)


def _examples(rng: np.random.Generator) -> Iterator[Case]:
    yield np.array([1.0, 2]), np.array([3.0, 0]), np.array([1, -1]), 2.0
    yield np.array([0.5, -1.5, 3]), np.array([0.25, -2, 1.5, -4, 1]), np.array([1, 1, -1, -1, 1]), 0.1
    for count in range(3, 15):
        beta = rng.normal(0, 1, count % 4 + 2).round(1)
        scores = rng.normal(0, 2, count).round(1)
        signs = rng.choice([-1, 1], count)
        yield beta, scores, signs, round(rng.uniform(0.1, 3), 2)


def _box_sets(rng: np.random.Generator) -> Iterator[Case]:
    def box_set() -> Case:
        count = 2 * int(rng.integers(2, 7))
        return (random_box_array(rng, count, span=50, whole=False),)

    def has_no_ties(boxes: np.ndarray) -> bool:
        widths, heights = (boxes[:, 2:] - boxes[:, :2]).T  # (N,) each
        return all_differ(widths / heights)

    yield (np.array([[0.0, 0, 2, 1], [1, 0, 4, 9]]),)
    yield (np.array([[9.0, 1, 10, 3], [0, 20, 6, 30], [30, 2, 33, 14], [5, 8, 13, 18]]),)  # all are upright
    corners = np.array([[1, 40], [35, 2], [0, 0], [12, 25], [50, 9], [3, 18]])
    sizes = np.array([[9, 2], [30, 20], [4, 1], [5, 4], [7, 1], [36, 12]])  # all are wide
    yield (np.hstack([corners, corners + sizes]) / 100,)
    yield from clear_cases(12, box_set, has_no_ties)


def _negatives(rng: np.random.Generator) -> Iterator[Case]:
    yield np.array([-2.0, -0.5, 3, 0.5]), np.array([0.2, 0.1, 0.6, 0.3])
    yield np.array([-1.01, -1, -0.99, -1, 6]), np.array([0.1, 0.2, 0.3, 0, 0])  # around the margin, and on it
    yield np.array([0.5, 0.5, 0.5, -3, 2]), np.array([0.49, 0.5, 0.51, 0.9, 1])  # likewise for the IoU
    for count in range(5, 17):
        yield rng.normal(-1, 1.5, count).round(2), rng.random(count).round(2)


def _positives(rng: np.random.Generator) -> Iterator[Case]:
    def windows() -> Case:
        count = int(rng.integers(5, 16))
        return rng.normal(-1, 1.5, count).round(2), rng.uniform(0.3, 1, count).round(2)

    yield np.array([-2.0, -0.5, -1.5]), np.array([0.9, 0.1, 0.8])
    yield np.array([1.0, 2, 3, 0]), np.array([0.9, 0.7, 0.69, 0.2])  # the best one has an IoU of just 0.7
    yield np.array([9.0, -30, -25, -40]), np.array([0.5, 0.75, 1, 0.8])
    yield np.array([0.5, -3, 0.4, 0.2]), np.array([0.71, 0.8, 0.95, 0])
    # The only one allowed is the worst.
    yield np.array([-0.5, 0.5, -0.25, -2]), np.array([0.1, 0.6, 0.3, 0.8])
    yield from clear_cases(12, windows, lambda scores, overlaps: all_differ(scores) and overlaps.max() > 0.7)


def _energies(rng: np.random.Generator) -> Iterator[Case]:
    def energies() -> Case:
        height, width = rng.integers(4, 9, 2)
        energy = rng.uniform(0, 9, (height, width)).round(1)
        return energy, int(rng.integers(2, 5))

    def has_one_best(energy: np.ndarray, side: int) -> bool:
        covered = _covered(energy, side)
        return np.count_nonzero(covered > covered.max() - CLEARANCE) == 1

    yield np.array([[3.0, 0, 2, 2], [0, 0, 2, 2]]), 2
    yield np.array([[1.0, 0, 0, 2], [0, 2, 1, 0], [3, 0, 1, 4]]), 1
    yield np.array([[7.0, 0, 0], [0, 0, 0], [0, 2, 2], [0, 2, 2]]), 2  # in the last row and column
    yield np.array([[3.0, 3, 0, 0], [3, 3, 1, 0], [0, 1, 5, 1], [0, 0, 2, 3]]), 2  # in the first
    slope = [
        [0, 1, 2, 1, 0, 0],
        [0, 2, 1, 3, 1, 0],
        [1, 2, 0, 1, 4, 0],
        [0, 0, 3, 2, 1, 1],
        [8, 0, 0, 0, 0, 2],
    ]
    yield np.array(slope) / 100, 3
    yield from clear_cases(10, energies, has_one_best)


def _draw_windows(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    scores, overlaps = case
    ax.scatter(overlaps, scores)
    for index, place in enumerate(zip(overlaps, scores)):
        ax.annotate(f" {index}", place)
    ax.set(xlabel="IoU with the true box", ylabel="score", xlim=(-0.05, 1.05))


def _draw_energy(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    from detlab.drawing import BLUE, ORANGE, draw_boxes

    energy, side = case
    height, width = energy.shape
    ax.imshow(energy, cmap="gray", extent=(0, width, height, 0))
    draw_boxes(ax, np.concatenate([expected, expected + side]), ["expected"], BLUE, "--")
    if got is not None:
        draw_boxes(ax, np.concatenate([got, got + side]), ["yours"], ORANGE)


EXERCISES: list[Exercise] = [
    Function(
        "svm_objective",
        svm_objective,
        _examples,
        why="An example beyond the margin costs nothing, so it could be left out.",
        mistakes={
            "The hinge has no floor, so easy examples earn a reward.": (
                lambda beta, s, y, c: beta @ beta / 2 + c * (1 - y * s).sum()
            ),
            "The hinge losses are averaged. Add them up.": (
                lambda beta, s, y, c: svm_objective(beta, s, y, c / len(s))
            ),
            "The factor 1/2 on the weights is missing.": (
                lambda beta, s, y, c: svm_objective(beta * 2**0.5, s, y, c)
            ),
        },
    ),
    Prediction(
        "latent_hinge",
        1.4,
        why="Only the best placement counts, and its score of 0.4 is 1.4 above the margin at -1.",
        nudge="First find f(x), the best score. Then put it into max(0, 1 - y f(x)), with y = -1.",
        mistakes={
            "That adds a loss for each placement. An example has one score: that of its best.": 2.1,
            "That is the loss for a positive. Here y = -1.": 0.6,
            "That uses the worst placement. The detector will pick the best one.": 0,
        },
    ),
    Function(
        "narrow_half",
        narrow_half,
        _box_sets,
        why="Shape is a free hint at the view: no one has to label it.",
        any_length=True,
        mistakes={
            "These are the widest boxes.": lambda boxes: narrow_half(boxes[:, [1, 0, 3, 2]]),
            "It sorts by width alone, which mixes up small and narrow.": (
                lambda boxes: np.argsort(boxes[:, 2] - boxes[:, 0])[: len(boxes) // 2]
            ),
            "It divides x2 by y2. The width is x2 - x1.": lambda boxes: narrow_half(boxes * [0, 0, 1, 1]),
            "The right boxes are chosen, but they should come narrowest first.": (
                lambda b: np.sort(narrow_half(b))
            ),
        },
    ),
    Function(
        "hard_negatives",
        hard_negatives,
        _negatives,
        why="A negative costs something above -1, although it is no false alarm until 0.",
        draw=_draw_windows,
        mistakes={
            "It takes only scores above 0. The hinge starts at -1.": lambda s, o: hard_negatives(s - 1, o),
            "It takes windows on the objects too, which would teach the model to miss them.": (
                lambda s, o: s > -1
            ),
            "A score of exactly -1 is on the margin, and has no loss.": lambda s, o: (s >= -1) & (o < 0.5),
            "An IoU of exactly 0.5 is not below 0.5.": lambda s, o: (s > -1) & (o <= 0.5),
            "These are the easy negatives.": lambda s, o: (s <= -1) & (o < 0.5),
        },
    ),
    Function(
        "latent_positive",
        latent_positive,
        _positives,
        why="Multiplying by a mask gives 0, and 0 beats every negative score.",
        starter=lambda s, o: np.argmax(s * (o >= 0.7)),
        draw=_draw_windows,
        mistakes={
            "It picks the best overlap. The model should choose, by its score.": lambda s, o: np.argmax(o),
            "An IoU of exactly 0.7 is allowed too.": lambda s, o: np.where(o > 0.7, s, -np.inf).argmax(),
            "That is a position among the allowed windows, not among all.": (
                lambda s, o: np.argmax(s[o >= 0.7])
            ),
        },
    ),
    Function(
        "place_part",
        place_part,
        _energies,
        why="Parts go where the root found the most to look for.",
        draw=_draw_energy,
        mistakes={
            "That is (row, column). Return (x, y).": lambda energy, side: place_part(energy, side)[::-1],
            "That is the single strongest cell. Sum over the whole part.": (
                lambda energy, side: place_part(energy, 1)
            ),
        },
    ),
]
