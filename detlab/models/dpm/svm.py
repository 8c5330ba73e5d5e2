"""The convex step of the latent SVM: positives have a fixed placement, negatives keep several.

minimise  |beta|² / 2  +  C x sum over examples of  max(0, 1 - y x best score of its placements)
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import Bounds, minimize
from threadpoolctl import threadpool_limits


class Placement(NamedTuple):
    example: Hashable  # placements of one example compete, and only the best is penalised
    sign: int  # +1 or -1
    component: int
    features: np.ndarray


class Solution(NamedTuple):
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
    rows = [[i for i, p in enumerate(placements) if p.component == k] for k in range(len(betas))]
    matrices = [
        torch.from_numpy(np.array([placements[i].features for i in own], np.float32).reshape(-1, len(beta)))
        for own, beta in zip(rows, betas)
    ]
    numbers: dict[Hashable, int] = {}
    example = np.array([numbers.setdefault((p.sign, p.example), len(numbers)) for p in placements])
    sign = np.array([p.sign for p in placements], np.float32)
    unit, cuts = np.concatenate(units), np.cumsum([len(beta) for beta in betas])[:-1]

    def score(weights: np.ndarray) -> np.ndarray:
        scores = np.empty(len(placements))
        for own, matrix, beta in zip(rows, matrices, np.split(weights * unit, cuts)):
            scores[own] = (matrix @ torch.from_numpy(beta).float()).numpy()
        return scores

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = score(weights)
        order = np.lexsort((-scores, example))
        best = order[np.flatnonzero(np.diff(example[order], prepend=-1))]
        pull = np.zeros(len(placements), np.float32)
        pull[best] = np.where(sign[best] * scores[best] < 1, -sign[best], 0)
        slope = np.concatenate(
            [(torch.from_numpy(pull[own]) @ matrix).numpy() for own, matrix in zip(rows, matrices)]
        )
        hinge = (np.abs(pull) + pull * scores).sum()
        return np.square(weights).sum() / 2 + c * hinge, weights + c * slope * unit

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
    return Solution(
        np.split(result.x * unit, cuts), float(objective(start)[0]), float(result.fun), score(result.x)
    )
