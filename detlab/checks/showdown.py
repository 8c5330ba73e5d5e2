"""Lesson 12."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from detlab.checks.exercise import Case, Exercise, Function


def unbeaten(aps: ArrayLike, seconds: ArrayLike) -> np.ndarray:
    """Which of N detectors have no rival that is both more accurate and faster."""
    aps, seconds = np.asarray(aps), np.asarray(seconds)
    is_better = aps > aps[:, None]  # (detector, rival)
    is_faster = seconds < seconds[:, None]  # (detector, rival)
    defeats = (is_better & is_faster).sum(1)  # (detector,)
    return defeats == 0


def most_disputed(errors: np.ndarray) -> int:
    """From errors (detectors, photos), the photo on which the best and the worst differ most."""
    gaps = np.ptp(errors, axis=0)  # (photos,)
    return int(gaps.argmax())


def _fields(rng: np.random.Generator) -> Iterator[Case]:
    yield np.array([0.5, 0.9, 0.7]), np.array([1.0, 2, 3])
    yield np.array([0.5, 0.5, 0.25]), np.array([2.0, 3, 4])  # equally accurate is not better
    yield np.array([0.5, 0.75, 0.25]), np.array([2.0, 2, 4])  # nor is equally fast
    yield np.array([0.5, 0.5, 0.75]), np.array([2.0, 2, 5])
    # A compromise is unbeaten.
    yield np.array([0.6, 0.3, 0.9, 0.59, 0.7]), np.array([0.2, 0.01, 30, 0.21, 0.5])
    for count in [4, 5, 6, 7, 8] * 2:
        yield rng.permutation(count) / 10, rng.permutation(count) + 1.0


def _error_tables(rng: np.random.Generator) -> Iterator[Case]:
    yield (np.array([[5, 0, 1], [6, 3, 1]]),)
    yield (np.array([[1, 5, 0, 7], [2, 2, 3, 4]]),)  # equal gaps
    yield (np.array([[0, 9, 3], [0, 8, 1], [4, 9, 6], [4, 7, 3]]),)  # the widest gap, not the widest spread
    yield (np.array([[12, 0], [20, 1], [15, 7]]),)
    for photos in range(4, 16):
        detectors = photos % 4 + 2
        own_errors = rng.integers(0, 6, (detectors, photos))
        common_errors = rng.integers(0, 9, photos)
        yield (own_errors + common_errors,)


EXERCISES: list[Exercise] = [
    Function(
        "unbeaten",
        unbeaten,
        _fields,
        why="Among the unbeaten ones, only your own needs can choose.",
        mistakes={
            "It drops a detector that is beaten on just one count.": (
                lambda aps, seconds: (aps == aps.max()) & (seconds == seconds.min())
            ),
            "The same rival must win on both counts.": (
                lambda aps, seconds: (aps == aps.max()) | (seconds == seconds.min())
            ),
            "More seconds are worse, not better.": lambda aps, seconds: unbeaten(aps, -seconds),
            "These are the beaten ones.": lambda aps, seconds: ~unbeaten(aps, seconds),
        },
    ),
    Function(
        "most_disputed",
        most_disputed,
        _error_tables,
        why="A photo on which all fail says little about how they differ.",
        mistakes={
            "That is the hardest photo, not the one with the widest gap.": (
                lambda errors: errors.sum(0).argmax()
            ),
            "That is a detector. Take the gap within each column.": lambda errors: most_disputed(errors.T),
        },
    ),
]
