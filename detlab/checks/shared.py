"""Random inputs and pictures of failing inputs, for several lessons' checkers.

A mark must not depend on the seed. So an exercise's fixed cases catch the wrong answers, and sit exactly on each
boundary that its task states. Its random cases, always equally many, keep clear of ties that the task leaves open.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from detlab.checks.exercise import Case

CLEARANCE = 1e-3  # far more than float32 or an epsilon in a denominator can move a value


def clear_cases(count: int, draw: Callable[[], Case], is_clear: Callable[..., bool]) -> Iterator[Case]:
    """Draws until so many cases are clear of ties. `is_clear` takes the arguments of a case."""
    return islice((case for case in iter(draw, None) if is_clear(*case)), count)


def all_differ(values: ArrayLike) -> bool:
    """No rounding could change their order."""
    return bool((np.diff(np.sort(values)) > CLEARANCE).all())


def clear_of(values: ArrayLike, limit: float) -> bool:
    """No rounding could move one of them across the limit."""
    return bool((np.abs(np.asarray(values) - limit) > CLEARANCE).all())


def random_box(rng: np.random.Generator, span: int = 12, whole: bool = True) -> tuple[float, ...]:
    """Its corner and its sides are at most `span`, and its sides at least 1."""
    return tuple(random_box_array(rng, 1, span, whole)[0].tolist())


def random_boxes(rng: np.random.Generator, count: int, span: int = 12, whole: bool = True) -> Any:
    """A tensor (count, 4)."""
    return tensor(random_box_array(rng, count, span, whole))


def random_box_array(rng: np.random.Generator, count: int, span: int = 12, whole: bool = True) -> np.ndarray:
    """An array (count, 4)."""
    corners, sizes = rng.uniform([[[0]], [[1]]], span, (2, count, 2)).round(0 if whole else 2)
    return np.hstack([corners, corners + sizes]).round(2)


def random_scores(rng: np.random.Generator, count: int) -> Any:
    """No two are equal, since any order of equal scores would be right."""
    return tensor((rng.choice(np.arange(1, 100), count, replace=False) / 100).tolist())


def tensor(values: Any) -> Any:
    """As float32. Importing torch here spares the lessons that need none."""
    import torch

    return torch.as_tensor(values, dtype=torch.float32)


def draw_named(ax: Any, solid: dict[str, Any], dashed: dict[str, Any] | None = None) -> None:
    from detlab import drawing

    boxes = solid | (dashed or {})
    drawing.draw_plane(ax, list(boxes.values()))
    drawing.draw_boxes(ax, list(solid.values()), list(solid), fill=0.15)
    if dashed:
        drawing.draw_boxes(ax, list(dashed.values()), list(dashed), drawing.BLUE, "--")


def draw_two_boxes(ax: Any, case: Case, got: Any, expected: Any) -> None:
    draw_named(ax, {"a": case[0], "b": case[1]})


def draw_result_box(ax: Any, case: Case, got: Any, expected: Any) -> None:
    draw_named(ax, {} if got is None else {"yours": got}, {"expected": expected})


def draw_scored_boxes(ax: Any, case: Case, got: Any, expected: Any) -> None:
    draw_named(ax, {f"{i}: {score:.2f}": box for i, (box, score) in enumerate(zip(case[0], case[1]))})
