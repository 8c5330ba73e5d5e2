"""Lesson 03."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from detlab.checks.exercise import Case, Exercise, Function, Prediction
from detlab.checks.iou import iou, pairwise_iou
from detlab.checks.shared import clear_cases, clear_of, draw_scored_boxes, random_boxes, random_scores, tensor

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TORCHVISION_NMS = ["nms", "batched_nms"]
_BOX_NUMBERS = {f"B{number}": number for number in range(1, 6)}


def _greedy(
    boxes: Tensor,
    scores: Tensor,
    threshold: float,
    order: Callable[[Tensor], Tensor] = lambda scores: scores.argsort(descending=True),
    rivals: Callable[[list[int], list[int]], list[int]] = lambda kept, seen: kept,
    too_close: Callable[[float, float], bool] = lambda overlap, threshold: overlap > threshold,
) -> Tensor:
    """NMS with its three decisions exposed, since each classic mistake changes one of them."""
    corners = boxes.tolist()
    kept: list[int] = []
    seen: list[int] = []
    for i in order(scores).tolist():
        overlaps = (iou(corners[i], corners[j]) for j in rivals(kept, seen))
        if not any(too_close(overlap, threshold) for overlap in overlaps):
            kept.append(i)
        seen.append(i)
    return torch.tensor(kept, dtype=torch.int64)


def nms(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    """The indices (K,) that survive of boxes (N, 4) with scores (N,), best first."""
    return _greedy(tensor(boxes), tensor(scores), threshold)


def per_class_nms(boxes: Tensor, scores: Tensor, labels: Tensor, threshold: float) -> Tensor:
    """As `nms`, but a box suppresses only those with its own label."""
    boxes, scores, labels = tensor(boxes), tensor(scores), torch.as_tensor(labels)
    kept = _class_by_class(boxes, scores, labels, threshold, local=False)  # (K,)
    return _best_first(kept, scores)


def soften(scores: Tensor, overlaps: Tensor, sigma: float) -> Tensor:
    """Soft-NMS: the scores (N,), each lowered by its box's IoU (N,) with the winner."""
    scores, overlaps = torch.as_tensor(scores), torch.as_tensor(overlaps)
    return scores * torch.exp(-(overlaps**2) / sigma)


def _class_by_class(boxes: Tensor, scores: Tensor, labels: Tensor, threshold: float, local: bool) -> Tensor:
    """With `local`, each index counts within its own class, which is the starter's bug."""
    kept = [torch.zeros(0, dtype=torch.int64)]
    for label in labels.unique():
        members = torch.where(labels == label)[0]
        chosen = nms(boxes[members], scores[members], threshold)
        kept.append(chosen if local else members[chosen])
    return torch.cat(kept)


def _best_first(kept: Tensor, scores: Tensor) -> Tensor:
    return kept[scores[kept].argsort(descending=True)]


def _scenes(rng: np.random.Generator) -> Iterator[Case]:
    yield tensor([]).reshape(0, 4), tensor([]), 0.5
    yield from _fixed_scenes()
    yield from _random_scenes(rng)


def _fixed_scenes() -> Iterator[Case]:
    pair = [[0, 0, 4, 4], [1, 0, 5, 4]]  # their IoU is 0.6
    far = [[10, 0, 14, 4], [11, 0, 15, 4]]  # and so is theirs
    yield tensor([[0, 0, 4, 4]]), tensor([0.3]), 0.5
    for threshold in (0.5, 0.59, 0.61):
        yield tensor(pair), tensor([0.6, 0.9]), threshold
    yield tensor([[0, 0, 4, 4], [6, 0, 9, 4]]), tensor([0.01, 0.9]), 0.5
    yield tensor([[0, 0, 2, 1], [0, 0, 1, 1]]), tensor([0.9, 0.8]), 0.5  # IoU equals the threshold
    yield tensor([*pair, [2, 0, 6, 4]]), tensor([0.9, 0.8, 0.7]), 0.5  # a chain
    yield tensor([*pair, *far]), tensor([0.6, 0.7, 0.9, 0.5]), 0.5  # the second winner has a round too
    yield tensor([far[0], *pair]), tensor([0.5, 0.7, 0.9]), 0.5
    yield tensor([*pair, *far]) / 16, tensor([0.2, 0.9, 0.4, 0.7]), 0.25  # fractions of a picture


def _random_scenes(rng: np.random.Generator) -> Iterator[Case]:
    def scene() -> Case:
        count = int(rng.integers(3, 10))
        return random_boxes(rng, count, 8), random_scores(rng, count), round(rng.uniform(0.1, 0.5), 2)

    def has_no_ties(boxes: Tensor, scores: Tensor, threshold: float) -> bool:
        return clear_of(pairwise_iou(boxes, boxes), threshold)

    return clear_cases(12, scene, has_no_ties)


def _labelled_scenes(rng: np.random.Generator) -> Iterator[Case]:
    for boxes, scores, threshold in _fixed_scenes():
        yield boxes, scores, torch.ones(len(boxes), dtype=torch.int64), threshold
    pile = tensor([[0, 0, 4, 4], [1, 0, 5, 4], [0, 1, 4, 5], [0, 0, 4, 5]])
    yield pile[:2], tensor([0.6, 0.9]), torch.tensor([1, 2]), 0.5
    yield pile[:3], tensor([0.6, 0.9, 0.7]), torch.tensor([1, 1, 2]), 0.5
    yield pile, tensor([0.6, 0.7, 0.9, 0.8]), torch.tensor([7, 0, 3, 7]), 0.5
    yield pile * 1000, tensor([0.9, 0.7, 0.6, 0.8]), torch.tensor([2, 1, 2, 1]), 0.25  # in a large photo
    for boxes, scores, threshold in _random_scenes(rng):
        labels = torch.from_numpy(rng.choice([0, 1, 5], len(boxes)))  # (N,)
        yield boxes, scores, labels, threshold


def _decays(rng: np.random.Generator) -> Iterator[Case]:
    yield tensor([0.8, 0.8]), tensor([0, 0.5]), 0.5
    yield tensor([0.3, 0.9, 0.02]), tensor([1, 0.1, 0.7]), 2.0
    for count in range(3, 13):
        yield random_scores(rng, count), random_scores(rng, count), round(rng.uniform(0.1, 1), 2)


def _draw_decay(ax: Axes, case: Case, got: np.ndarray | None, expected: np.ndarray) -> None:
    _, overlaps, _ = case
    ax.plot(overlaps, expected, "o", fillstyle="none", markersize=10, label="expected")
    if got is not None:
        ax.plot(overlaps, got, "x", label="yours")
    ax.set(xlabel="IoU with the winner", ylabel="new score")
    ax.legend()


def _box_numbers(answer: object) -> object:
    """Takes "B4" for 4."""
    if not isinstance(answer, list | tuple):
        return answer
    return [_BOX_NUMBERS.get(str(box), box) for box in answer]


EXERCISES: list[Exercise] = [
    Function(
        "nms",
        nms,
        _scenes,
        why="That includes no boxes, a chain of overlaps, and an IoU equal to the threshold.",
        forbidden=TORCHVISION_NMS,
        draw=draw_scored_boxes,
        any_length=True,
        mistakes={
            "The boxes are not sorted by score, so a weak box can remove a strong one.": (
                partial(_greedy, order=lambda scores: torch.arange(len(scores)))
            ),
            "The sort is ascending, so the weakest box wins. Start with the highest score.": (
                partial(_greedy, order=lambda scores: scores.argsort())
            ),
            "A suppressed box still suppresses others. Only kept boxes may do that.": (
                partial(_greedy, rivals=lambda kept, seen: seen)
            ),
            "Boxes are compared with the overall winner only. Every kept box gets a round.": (
                partial(_greedy, rivals=lambda kept, seen: kept[:1])
            ),
            "Each box is compared with the last kept box only, not with all of them.": (
                partial(_greedy, rivals=lambda kept, seen: kept[-1:])
            ),
            "It suppresses at an IoU equal to the threshold (>=). Ours, like torchvision's, only above it.": (
                partial(_greedy, too_close=lambda overlap, threshold: overlap >= threshold)
            ),
            "The comparison is the wrong way round: a box stays only if its IoU is at most the threshold.": (
                partial(_greedy, too_close=lambda overlap, threshold: overlap <= threshold)
            ),
            "It ignores `threshold` and always uses 0.5.": lambda b, s, t: nms(b, s, 0.5),
            "The right boxes are kept, but they should come best first.": (
                lambda b, s, t: nms(b, s, t).sort().values
            ),
            "These are positions in the sorted list. Return indices into the original one.": (
                lambda b, s, t: nms(b[s.argsort(descending=True)], s.sort(descending=True).values, t)
            ),
            "It returns the boxes themselves, not their indices.": lambda b, s, t: b[nms(b, s, t)],
        },
    ),
    Prediction(
        "swapped_scores",
        (4, 1),
        read=_box_numbers,
        why="The two groups never overlap, so the same boxes survive. Only their order changes.",
        nudge="Play the rounds by hand. Which box wins first now, and which boxes does it remove?",
        mistakes={
            "Those are the survivors, but NMS returns them best first.": (1, 4),
            "Count from B1, not from 0.": (3, 0),
        },
    ),
    Function(
        "per_class_nms",
        per_class_nms,
        _labelled_scenes,
        why="NMS numbers the boxes that it was given, so its indices must be mapped back to the full list.",
        starter=lambda b, s, labels, t: _best_first(_class_by_class(b, s, labels, t, local=True), s),
        forbidden=["batched_nms"],
        draw=draw_scored_boxes,
        any_length=True,
        mistakes={
            "Boxes of different classes suppress each other.": lambda b, s, labels, t: nms(b, s, t),
            "The right boxes are kept, but class by class. They should come best first.": (
                partial(_class_by_class, local=False)
            ),
        },
    ),
    Function(
        "soften",
        soften,
        _decays,
        why="No overlap leaves a score as it is, and more overlap costs more.",
        draw=_draw_decay,
        mistakes={
            "The IoU is not squared.": lambda s, o, sigma: soften(s, o.sqrt(), sigma),
            "The minus sign is missing, so overlap raises a score.": lambda s, o, sigma: soften(s, o, -sigma),
            "That is the factor alone. Multiply the score by it.": (
                lambda s, o, sigma: soften(s / s, o, sigma)
            ),
        },
    ),
]
