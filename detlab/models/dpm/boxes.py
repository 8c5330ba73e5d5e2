"""From placements to reported boxes: box prediction, and the DPM's own kind of NMS."""

import numpy as np


def clip(boxes: np.ndarray, photo_size: tuple[int, int]) -> np.ndarray:
    """The boxes (N, 4), cut off at the edges of a photo of that (width, height)."""
    width, height = photo_size
    return boxes.clip(0, (width, height, width, height))


def box_prediction_inputs(
    roots: np.ndarray, parts: np.ndarray, photo_size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The inputs (N, 2 x parts + 3), the clipped roots (N, 4), and the unit (N, 4) in which each edge moves."""
    start = clip(roots, photo_size)  # (N, 4)
    filters = np.concatenate([roots[:, None], parts], axis=1)  # (N, 1 + parts, 4)
    unit = np.maximum(start[:, 2:] - start[:, :2] - 1, 1)  # (N, 2); the authors measure between end pixels
    centres = (filters[..., :2] + filters[..., 2:]) / 2  # (N, 1 + parts, 2)
    start_centres = (start[:, :2] + start[:, 2:]) / 2  # (N, 2)
    offsets = (centres - start_centres[:, None]) / unit[:, None]
    flat = offsets.reshape(len(roots), 2 * filters.shape[1])
    inputs = np.hstack([flat, np.ones((len(roots), 1))])
    return inputs, start, np.tile(unit, 2)


def suppress_covered(boxes: np.ndarray, scores: np.ndarray, limit: float = 0.5) -> np.ndarray:
    """Greedy NMS in which a box goes when a kept box covers more than `limit` of its own area."""
    sides = boxes[:, 2:] - boxes[:, :2]  # (N, 2)
    areas = sides.prod(1)
    waiting = np.argsort(-scores, kind="stable")
    waiting = waiting[(sides[waiting] > 0).all(1)]
    kept = []
    while len(waiting):
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        others = boxes[waiting]
        start = np.maximum(boxes[best, :2], others[:, :2])
        end = np.minimum(boxes[best, 2:], others[:, 2:])
        shared = (end - start).clip(0).prod(1)
        waiting = waiting[shared <= limit * areas[waiting]]
    return np.array(kept, int)
