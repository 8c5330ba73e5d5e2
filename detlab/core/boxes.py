"""Box arithmetic that several parts share. Boxes are (N, 4) xyxy."""

from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    import torch

Boxes = TypeVar("Boxes", np.ndarray, "torch.Tensor")


def mirrored_boxes(boxes: Boxes, width: float) -> Boxes:
    """As they lie in the mirror image of a photo of that width."""
    mirrored = boxes[:, [2, 1, 0, 3]]
    mirrored[:, ::2] = width - mirrored[:, ::2]
    return mirrored
