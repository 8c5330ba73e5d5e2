"""Random inputs and pictures of failing inputs, for several lessons' checkers.

A mark must not depend on the seed. So an exercise's fixed cases catch the wrong answers, and sit exactly on each
boundary that its task states. Its random cases, always equally many, keep clear of ties that the task leaves open.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from detlab.checks.exercise import Case

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from torch import Tensor

CLEARANCE = 1e-3  # far more than float32 or an epsilon in a denominator can move a value


def clear_cases(count: int, draw: Callable[[], Case], is_clear: Callable[..., bool]) -> Iterator[Case]:
    """Draws until so many cases are clear of ties. `is_clear` takes the arguments of a case."""
    for _ in range(count):
        case = draw()
        while not is_clear(*case):
            case = draw()
        yield case


def all_differ(values: ArrayLike) -> bool:
    """No rounding could change their order."""
    gaps = np.diff(np.sort(values))
    return bool((gaps > CLEARANCE).all())


def clear_of(values: ArrayLike, limit: float) -> bool:
    """No rounding could move one of them across the limit."""
    distances = np.abs(np.asarray(values) - limit)
    return bool((distances > CLEARANCE).all())


def random_box(rng: np.random.Generator, span: int = 12, whole: bool = True) -> tuple[float, ...]:
    """One box. Its corner and its sides are at most `span`, and its sides at least 1."""
    return tuple(random_box_array(rng, 1, span, whole)[0].tolist())


def random_boxes(rng: np.random.Generator, count: int, span: int = 12, whole: bool = True) -> Tensor:
    """Boxes like `random_box`'s, as a tensor (count, 4)."""
    return tensor(random_box_array(rng, count, span, whole))


def random_box_array(rng: np.random.Generator, count: int, span: int = 12, whole: bool = True) -> np.ndarray:
    """Boxes like `random_box`'s, as an array (count, 4)."""
    decimals = 0 if whole else 2
    corners = rng.uniform(0, span, (count, 2)).round(decimals)
    sizes = rng.uniform(1, span, (count, 2)).round(decimals)
    return np.hstack([corners, corners + sizes]).round(2)


def random_scores(rng: np.random.Generator, count: int) -> Tensor:
    """Scores (count,). No two are equal, since any order of equal scores would be right."""
    percents = rng.choice(np.arange(1, 100), count, replace=False)
    return tensor(percents / 100)


def tensor(values: ArrayLike | Sequence[object]) -> Tensor:
    """As float32. Importing torch here spares the lessons that need none."""
    import torch

    return torch.as_tensor(values, dtype=torch.float32)


def draw_named(
    ax: Axes, solid: Mapping[str, ArrayLike], dashed: Mapping[str, ArrayLike] | None = None
) -> None:
    """Boxes with their names, on squared paper."""
    from detlab import drawing

    dashed = dashed or {}
    solid_boxes = [np.asarray(box) for box in solid.values()]
    dashed_boxes = [np.asarray(box) for box in dashed.values()]
    drawing.draw_plane(ax, solid_boxes + dashed_boxes)
    drawing.draw_boxes(ax, solid_boxes, list(solid), fill=0.15)
    if dashed:
        drawing.draw_boxes(ax, dashed_boxes, list(dashed), drawing.BLUE, "--")


def draw_two_boxes(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    """The picture for a function of two boxes."""
    draw_named(ax, {"a": case[0], "b": case[1]})


def draw_result_box(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    """The picture for a function that returns a box."""
    yours = {} if got is None else {"yours": got}
    draw_named(ax, yours, {"expected": expected})


def draw_scored_boxes(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    """The picture for a function whose first arguments are boxes and their scores."""
    boxes, scores = case[:2]
    draw_named(ax, named_by_score(boxes, scores))


def named_by_score(boxes: Tensor, scores: Tensor) -> dict[str, Tensor]:
    """Each box, under its index and its score."""
    return {f"{i}: {score:.2f}": box for i, (box, score) in enumerate(zip(boxes, scores))}


def draw_sequences(
    ax: Axes, name: str, given: ArrayLike, got: np.ndarray | None, expected: np.ndarray
) -> None:
    """The picture for a function from one sequence, called `name`, to another of the same length."""
    ax.plot(given, "o:", label=name)
    ax.plot(expected, label="expected")
    if got is not None:
        ax.plot(got, "x--", label="yours")
    ax.legend()
