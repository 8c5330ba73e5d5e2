"""Lesson 09."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from detlab.checks.exercise import Case, Exercise, Function, Prediction

LOCATION, CLASS, DUPLICATE, BOTH, BACKGROUND = range(5)


def error_kind(same: float, other: float) -> int:
    """The kind of a false positive, from its best IoU with a box of its own class, and of another."""
    if 0.1 <= same < 0.5:
        return LOCATION
    if other >= 0.5:
        return CLASS
    if same >= 0.5:
        return DUPLICATE
    if other >= 0.1:
        return BOTH
    return BACKGROUND


def total_cost(scores: ArrayLike, hits: ArrayLike, objects: int, threshold: float, miss_cost: float) -> float:
    """What a threshold costs, if a false alarm costs 1."""
    kept = np.asarray(hits)[np.asarray(scores) > threshold]  # (K,)
    false_alarms = len(kept) - kept.sum()
    misses = objects - kept.sum()
    return float(false_alarms + miss_cost * misses)


def drawn_recall(hits: ArrayLike, objects: ArrayLike, drawn: ArrayLike) -> float:
    """The recall over the drawn images, from each image's counts of hits and objects."""
    hits, objects, drawn = np.asarray(hits), np.asarray(objects), np.asarray(drawn)
    return float(hits[drawn].sum() / objects[drawn].sum())


def _overlaps(rng: np.random.Generator) -> Iterator[Case]:
    yield from product([0, 0.099, 0.1, 0.3, 0.499, 0.5, 1], repeat=2)  # on each limit, and just below it
    yield from map(tuple, rng.uniform(0, 0.8, (10, 2)).round(3).tolist())


def _rankings(rng: np.random.Generator) -> Iterator[Case]:
    yield np.array([0.9, 0.8, 0.2]), np.array([True, False, True]), 3, 0.5, 2.0
    for is_hit in (True, False):  # a score equals the threshold
        yield np.array([0.9, 0.75, 0.2]), np.array([True, is_hit, False]), 4, 0.75, 3.0
    yield np.array([0.4, 0.3, 0.1]), np.array([True, False, True]), 2, 0.9, 5.0  # nothing is kept
    # Not sorted by score.
    yield np.array([0.1, 0.255, 0.9, 0.2, 0.6, 0.4]), np.array([0, 1, 1, 0, 0, 1], bool), 7, 0.25, 0.25
    for count in range(4, 16):
        scores = rng.random(count).round(2)
        hits = rng.random(count) < 0.5
        threshold = int(rng.integers(10, 90)) / 100 + 0.005  # between any two scores
        objects = int(hits.sum() + rng.integers(1, 4))
        miss_cost = int(rng.integers(1, 17)) / 2
        yield scores, hits, objects, threshold, miss_cost


def _draws(rng: np.random.Generator) -> Iterator[Case]:
    yield np.array([1, 0, 2]), np.array([1, 2, 2]), np.array([0, 0, 1])
    # One image is empty.
    yield np.array([3, 1, 0, 2, 0]), np.array([4, 5, 0, 2, 1]), np.array([3, 1, 2, 1, 1])
    for count in range(4, 16):
        objects = rng.integers(1, 6, count)
        hits = rng.integers(0, objects + 1)
        drawn = rng.integers(0, count, count)
        yield hits, objects, drawn


EXERCISES: list[Exercise] = [
    Prediction(
        "deleted_difficult",
        1 / 3,
        why="Both detections of B are now false positives, and they outrank the only hit.",
        nudge="Mark each detection as a hit or a false positive, with only A in the truth.",
        mistakes={
            "That is with B ignored. Once it is deleted, nothing excuses its detections.": 1,
            "That has one false positive before A. There are two.": 0.5,
            "Close. Give two decimals.": 0.3,
        },
    ),
    Prediction(
        "capped_recall",
        0.4,
        why="The other 150 detections are dropped before matching, so their cars count as missed.",
        nudge="Recall is hits divided by true boxes.",
        mistakes={
            "That is the precision. The limit drops detections, but no true boxes.": 1,
            "Give a fraction, not a percentage.": 40,
        },
        tolerance=5e-4,  # one car more or less is 0.004
    ),
    Function(
        "error_kind",
        error_kind,
        _overlaps,
        why="Every false positive now has exactly one kind.",
        mistakes={
            "A value exactly on a limit falls on the wrong side.": (
                lambda s, o: error_kind(s - 1e-9, o - 1e-9)
            ),
            "It tests for `class` before `location`. The order of the rows matters.": (
                lambda s, o: CLASS if o >= 0.5 else error_kind(s, o)
            ),
            "It tests for `duplicate` before `class`. The order of the rows matters.": (
                lambda s, o: DUPLICATE if s >= 0.5 else error_kind(s, o)
            ),
        },
    ),
    Function(
        "total_cost",
        total_cost,
        _rankings,
        why="Raising the threshold trades false alarms for misses.",
        mistakes={
            "It forgets the objects that no detection found at any score.": (
                lambda s, h, n, t, cost: total_cost(s, h, h.sum(), t, cost)
            ),
            "It counts false alarms below the threshold too.": (
                lambda s, h, n, t, cost: total_cost(s, h, n, t, cost) + (~h[s <= t]).sum()
            ),
            "A score equal to the threshold is not above it.": (
                lambda s, h, n, t, cost: total_cost(s, h, n, t - 1e-9, cost)
            ),
            "The two costs are swapped.": lambda s, h, n, t, cost: cost * total_cost(s, h, n, t, 1 / cost),
        },
    ),
    Function(
        "drawn_recall",
        drawn_recall,
        _draws,
        why="An image that is drawn twice counts twice. That is where the variation comes from.",
        starter=lambda hits, objects, drawn: drawn_recall(hits, objects, np.unique(drawn)),
        mistakes={
            "It averages each image's recall, so an object in a busy image counts for less.": (
                lambda hits, objects, drawn: (hits / objects)[drawn].mean()
            ),
            "The objects must be drawn too, like the hits.": lambda h, o, drawn: h[drawn].sum() / o.sum(),
        },
    ),
]
