"""The convex step of the latent SVM: positives have a fixed placement, negatives keep several.

minimise  |beta|² / 2  +  C x sum over examples of  max(0, 1 - y x best score of its placements)
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import Bounds, minimize
from threadpoolctl import threadpool_limits

from detlab.evaluation.overlap import run_starts


class Placement(NamedTuple):
    """One way to lay a component over an example, and the features that it then sees."""

    example: Hashable  # placements of one example compete, and only the best is penalised
    sign: int  # +1 or -1
    component: int
    features: np.ndarray


class Solution(NamedTuple):
    """The weights of each component, and how good they are."""

    betas: list[np.ndarray]
    objective_before: float
    objective: float
    scores: np.ndarray  # of each placement


def fit_svm(
    placements: Sequence[Placement],
    betas: list[np.ndarray],
    c: float,
    units: list[np.ndarray],
    bounds: list[np.ndarray],
    iterations: int = 150,
) -> Solution:
    """Each list has an entry for each component. A weight is measured in its `unit`, and `bounds` are (2, D)."""
    rows, matrices = [], []  # for each component: which placements are its own, and their features (own, D)
    for component, beta in enumerate(betas):
        own = [row for row, placement in enumerate(placements) if placement.component == component]
        features = np.array([placements[row].features for row in own], np.float32)
        rows.append(own)
        matrices.append(torch.from_numpy(features.reshape(-1, len(beta))))
    example = _example_numbers(placements)  # (placements,)
    sign = np.array([placement.sign for placement in placements], np.float32)
    unit = np.concatenate(units)
    cuts = np.cumsum([len(beta) for beta in betas])[:-1]  # between the components' weights

    def score(weights: np.ndarray) -> np.ndarray:
        scores = np.empty(len(placements))
        for own, matrix, beta in zip(rows, matrices, np.split(weights * unit, cuts)):
            scores[own] = (matrix @ torch.from_numpy(beta).float()).numpy()
        return scores

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = score(weights)
        order = np.lexsort((-scores, example))
        best = order[run_starts(example[order])]  # each example's best placement
        is_violated = sign[best] * scores[best] < 1
        pull = np.zeros(len(placements), np.float32)  # the slope of the hinge, by score
        pull[best] = np.where(is_violated, -sign[best], 0)
        slopes = [torch.from_numpy(pull[own]) @ matrix for own, matrix in zip(rows, matrices)]
        slope = torch.cat(slopes).numpy()  # the same, by weight
        hinge = (np.abs(pull) + pull * scores).sum()  # 1 - sign x score, where it is violated
        value = np.square(weights).sum() / 2 + c * hinge
        gradient = weights + c * slope * unit
        return value, gradient

    start = np.concatenate(betas) / unit
    # SciPy's BLAS threads and torch's would spin against each other on the same cores.
    with threadpool_limits(1, "blas"):
        result = minimize(
            objective,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(*np.concatenate(bounds, axis=1) / unit),
            options={"maxiter": iterations, "ftol": 1e-6},
        )
    before, _ = objective(start)
    return Solution(np.split(result.x * unit, cuts), float(before), float(result.fun), score(result.x))


def _example_numbers(placements: Sequence[Placement]) -> np.ndarray:
    """Equal numbers for the placements of one example."""
    numbers: dict[Hashable, int] = {}
    keys = [(placement.sign, placement.example) for placement in placements]
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
