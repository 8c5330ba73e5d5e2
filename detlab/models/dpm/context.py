"""Context rescoring: how far to believe a detection, given what else was found in the picture."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from detlab.evaluation import evaluate
from detlab.models.dpm.svm import Placement, fit_svm

Found = Mapping[str, torch.Tensor]


class ContextRescorer:
    """One SVM to a class, with a quadratic kernel, on a detection's score and box and each class's best score.

    Fit it on pictures that the detectors were not trained on: on their own they are too sure of themselves.
    """

    def __init__(
        self,
        detections: Sequence[Found],
        truth: Sequence[Found],
        sizes: Sequence[tuple[int, int]],
        c: float = 1.0,
    ) -> None:
        labels = torch.cat([found["labels"] for found in detections]).numpy()
        self.labels = np.unique(labels).tolist()
        features = np.concatenate([self._features(found, size) for found, size in zip(detections, sizes)])
        signs = np.where(evaluate(truth, detections, "voc").hits, 1, -1)
        length = features.shape[1]
        unbounded = np.full((2, length), [[-np.inf], [np.inf]])
        self.weights = {}
        for label in self.labels:
            examples = [Placement(i, signs[i], 0, features[i]) for i in np.flatnonzero(labels == label)]
            solution = fit_svm(examples, [np.zeros(length)], c, units=[np.ones(length)], bounds=[unbounded])
            self.weights[label] = solution.betas[0]

    def __call__(self, found: Found, size: tuple[int, int]) -> dict[str, torch.Tensor]:
        """The same boxes with new scores, best first. A class that it was not fitted on keeps its scores."""
        scores = found["scores"].clone()
        features = self._features(found, size)
        for label, weights in self.weights.items():
            own = found["labels"] == label
            scores[own] = torch.from_numpy(features[own.numpy()] @ weights).float()
        order = scores.argsort(descending=True, stable=True)
        rescored = {**found, "scores": scores}
        return {key: value[order] for key, value in rescored.items()}

    def _features(self, found: Found, size: tuple[int, int]) -> np.ndarray:
        width, height = size
        labels = found["labels"].numpy()  # (N,)
        squashed = torch.sigmoid(2 * found["scores"]).numpy()  # (N,)
        corners = found["boxes"].numpy() / (width, height, width, height)  # (N, 4)
        best = [squashed[labels == label].max(initial=0) for label in self.labels]
        context = np.tile(best, (len(labels), 1))  # (N, classes)
        plain = np.column_stack([squashed, corners, context, np.ones(len(labels))])  # (N, classes + 6)
        first, second = np.triu_indices(plain.shape[1])
        return plain[:, first] * plain[:, second]  # every product of two: the quadratic kernel, written out
