"""What the labels decide before training: the input size and the anchors."""

import numpy as np

from detlab.core.errors import LabelError
from detlab.labels.table import Labels
from detlab.models.faster_rcnn import Blueprint


def plan_detector(labels: Labels) -> Blueprint:
    """Photos are scaled so that nine objects in ten span 32 pixels or more, and anchors take the boxes' shapes."""
    sides = labels[["x2", "y2"]].to_numpy(float) - labels[["x1", "y1"]].to_numpy(float)
    short = labels.images[["width", "height"]].min(axis=1).loc[labels["image"]].to_numpy(float)
    width, height = (sides / short[:, None])[(sides > 0).all(1) & (short > 0)].T
    if not len(width):
        raise LabelError("There is no box to learn from, on a photo of known size.")
    sizes = np.sqrt(width * height)
    side = int(np.clip(32 * np.ceil(1 / np.quantile(sizes, 0.1)), 224, 640))
    anchor_sizes = np.quantile(sizes * side, [0.05, 0.35, 0.65, 0.95]).clip(8).round()
    ratios = np.quantile(height / width, [0.1, 0.5, 0.9]).clip(1 / 16, 16).round(2)
    classes = ["background", *map(str, labels.classes)]
    return Blueprint(classes, "resnet18", side, 3 * side, anchor_sizes.tolist(), ratios.tolist())
