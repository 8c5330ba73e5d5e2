"""What the labels decide before training: the input size and the anchors."""

import numpy as np

from detlab.core.errors import LabelError
from detlab.labels.table import Labels
from detlab.models.faster_rcnn import Blueprint


def plan_detector(labels: Labels) -> Blueprint:
    """Photos are scaled so that nine objects in ten span 32 pixels or more, and anchors take the boxes' shapes."""
    sides = labels[["x2", "y2"]].to_numpy(float) - labels[["x1", "y1"]].to_numpy(float)  # (N, 2)
    short_sides = labels.images[["width", "height"]].min(axis=1)
    short = short_sides.loc[labels["image"]].to_numpy(float)  # (N,): of each box's photo
    is_usable = (sides > 0).all(1) & (short > 0)
    width, height = (sides[is_usable] / short[is_usable, None]).T
    if not len(width):
        raise LabelError("There is no box to learn from, on a photo of known size.")
    sizes = np.sqrt(width * height)
    small = np.quantile(sizes, 0.1)  # as a share of the photo's short side
    side = int(np.clip(32 * np.ceil(1 / small), 224, 640))
    anchor_sizes = np.quantile(sizes * side, [0.05, 0.35, 0.65, 0.95]).clip(8).round()
    ratios = np.quantile(height / width, [0.1, 0.5, 0.9]).clip(1 / 16, 16).round(2)
    classes = ["background", *map(str, labels.classes)]
    return Blueprint(classes, "resnet18", side, 3 * side, anchor_sizes.tolist(), ratios.tolist())
