"""From placements to reported boxes: box prediction, and the DPM's own kind of NMS."""

import numpy as np


def clip(boxes: np.ndarray, photo_size: tuple[int, int]) -> np.ndarray:
    return boxes.clip(0, photo_size * 2)


def box_prediction_inputs(
    roots: np.ndarray, parts: np.ndarray, photo_size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The inputs (N, 2 x parts + 3), the clipped roots (N, 4), and the unit (N, 4) in which each edge moves."""
    start, filters = clip(roots, photo_size), np.concatenate([roots[:, None], parts], axis=1)
    unit = np.maximum(start[:, 2:] - start[:, :2] - 1, 1)  # the authors measure between end pixels
    offsets = (
        (filters[..., :2] + filters[..., 2:] - (start[:, :2] + start[:, 2:])[:, None]) / 2 / unit[:, None]
    )
    inputs = np.hstack([offsets.reshape(len(roots), 2 * filters.shape[1]), np.ones((len(roots), 1))])
    return inputs, start, np.tile(unit, 2)


def suppress_covered(boxes: np.ndarray, scores: np.ndarray, limit: float = 0.5) -> np.ndarray:
    """Greedy NMS in which a box goes when a kept box covers more than `limit` of its own area."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    waiting, kept = np.argsort(-scores, kind="stable"), []
    waiting = waiting[(boxes[waiting, 2:] > boxes[waiting, :2]).all(1)]
    while len(waiting):
        best, others = boxes[waiting[0]], boxes[waiting]
        kept.append(waiting[0])
        shared = (np.minimum(best[2:], others[:, 2:]) - np.maximum(best[:2], others[:, :2])).clip(0).prod(1)
        waiting = waiting[1:][(shared <= limit * areas[waiting])[1:]]
    return np.array(kept, int)
