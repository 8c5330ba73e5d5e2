"""Where training starts. The objective has many local optima, so these guesses matter."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import avg_pool2d, interpolate

from detlab.models.dpm.hog import colour_planes, gradients, padded_features
from detlab.models.dpm.model import Component

MAX_ROOT_CELLS = 80
START_COST = (0, 0, 0.1, 0.1)


def aspects(boxes: np.ndarray) -> np.ndarray:
    """Width / height (N,) of boxes (N, 4)."""
    width, height = (boxes[:, 2:] - boxes[:, :2]).T
    return width / height


def split_by_aspect(boxes: np.ndarray, groups: int) -> list[np.ndarray]:
    """Indices of equally large groups, from the narrowest boxes to the widest."""
    return np.array_split(np.argsort(aspects(boxes), kind="stable"), groups)


def root_shape(boxes: np.ndarray, cell: int) -> tuple[int, int]:
    """(rows, columns): the group's typical shape, and small enough for four fifths of its boxes."""
    width, height = (boxes[:, 2:] - boxes[:, :2]).T / cell
    tallness = np.median(height / width)
    area = min(np.quantile(width * height, 0.2), MAX_ROOT_CELLS)
    rows = round((area * tallness) ** 0.5)
    columns = round((area / tallness) ** 0.5)
    return max(rows, 3), max(columns, 3)


def warped_features(photo: Image.Image, box: np.ndarray, shape: tuple[int, ...], cell: int) -> np.ndarray:
    """The HOG (rows, columns, 32) of a box that is stretched to fit a root."""
    rows, columns = shape[:2]
    ring = (box[2:] - box[:2]) / (columns, rows)  # HOG drops the outer cells
    x1, y1 = np.rint(box[:2] - ring).astype(int)
    x2, y2 = np.rint(box[2:] + ring).astype(int)
    ys = np.arange(y1, y2 + 1).clip(0, photo.height - 1)
    xs = np.arange(x1, x2 + 1).clip(0, photo.width - 1)
    patch = Image.fromarray(np.asarray(photo)[ys][:, xs])  # repeats the edge, where a crop would add black
    size = (columns + 2) * cell, (rows + 2) * cell
    patch = patch.resize(size, Image.Resampling.BILINEAR, (0, 0, max(x2 - x1, 1), max(y2 - y1, 1)))
    strength, direction = gradients(colour_planes(patch))
    return padded_features(strength, direction, cell, (0, 0))


def with_parts(component: Component, count: int, side: int) -> Component:
    """Cover the root's strongest positive weights, one part after another. Each starts as a copy of what it covers."""
    root = torch.from_numpy(component.root).permute(2, 0, 1)  # (32, rows, columns)
    fine = interpolate(root[None], scale_factor=2, mode="bicubic")[0]  # (32, 2 x rows, 2 x columns)
    energy = fine.clamp(min=0).square().sum(0, keepdim=True)  # (1, 2 x rows, 2 x columns)
    parts, anchors = [], []
    for _ in range(count):
        covered = avg_pool2d(energy, side, stride=1)[0]
        y, x = divmod(int(covered.argmax()), covered.shape[1])
        energy[:, y : y + side, x : x + side] *= 0.1  # not 0, so that a small root still ranks its places
        part = fine[:, y : y + side, x : x + side].permute(1, 2, 0).numpy()  # (side, side, 32)
        parts.append(0.1 * part / max(np.linalg.norm(part), 1e-9))
        anchors.append((x, y))
    costs = np.tile(START_COST, (count, 1))
    return replace(component, parts=np.array(parts, np.float32), anchors=np.array(anchors), costs=costs)
