"""Scoring every window of a photo. Detection and training both go through `Search`."""

from typing import NamedTuple

import numpy as np
import torch
from numba import njit

from detlab.core.photos import AnyPhoto
from detlab.models.dpm.deformation import best_positions, displacement_features, distance_transform
from detlab.models.dpm.hog import CHANNELS
from detlab.models.dpm.model import Model
from detlab.models.dpm.pyramid import build_pyramid


class Windows(NamedTuple):
    """N places of a root."""

    score: np.ndarray  # (N,)
    component: np.ndarray  # (N,)
    level: np.ndarray  # (N,)
    cell: np.ndarray  # (N, 2): the root's top-left cell in its padded level

    def take(self, rows: np.ndarray | list[int]) -> "Windows":
        """The windows at these positions, or where this mask is true."""
        return Windows(*(column[rows] for column in self))


def filter_responses(features: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Features (rows, columns, C) and filters (F, h, w, C) to (rows - h + 1, columns - w + 1, F)."""
    image = torch.from_numpy(features[None]).permute(0, 3, 1, 2)  # (1, C, rows, columns)
    kernels = torch.from_numpy(filters).permute(0, 3, 1, 2)  # (F, C, h, w)
    responses = torch.conv2d(image, kernels)[0]  # (F, rows - h + 1, columns - w + 1)
    return responses.permute(1, 2, 0).contiguous().numpy()


class Search:
    """A model's scores all over one photo. `fast` uses half the levels, and leaves out any extra octave."""

    def __init__(self, model: Model, photo: AnyPhoto, fast: bool = False) -> None:
        self.model = model
        first_roots = -1 if model.extra_octave and not fast else 0
        interval = max(model.interval // 2, 1) if fast else model.interval
        first_octave = first_roots - 1 if model.part_count else first_roots  # parts lie an octave finer
        self.pyramid = build_pyramid(photo, model.cell, interval, first_octave, model.padding)

        # Filters of one size are applied together. Roots are padded with zeros to the largest.
        columns, rows = model.padding
        self._roots = np.zeros((len(model.components), rows, columns, CHANNELS), np.float32)
        for padded, component in zip(self._roots, model.components):
            padded[: component.root.shape[0], : component.root.shape[1]] = component.root
        self._parts = np.concatenate([component.parts for component in model.components])
        self._costs = np.concatenate([component.costs for component in model.components])
        self._anchors = np.stack([component.anchors for component in model.components]) - model.padding
        self._root_sizes = np.array([component.root_size for component in model.components])

        self.part_responses: dict[int, np.ndarray] = {}  # by root level: (rows, columns, components x parts)
        self.scores = {  # by root level: (components, rows, columns)
            index: self._score(index)
            for index, level in enumerate(self.pyramid.levels)
            if level.octave >= first_roots
        }

    def _score(self, index: int) -> np.ndarray:
        model = self.model
        level = self.pyramid.levels[index]
        features = level.features
        rows, columns, _ = features.shape
        spare_x, spare_y = self._root_sizes.max(0) - self._root_sizes.min(0)
        if spare_x or spare_y:  # a small root must reach the far edges, though it is padded to the largest
            features = np.pad(features, [(0, spare_y), (0, spare_x), (0, 0)])
        scores = filter_responses(features, self._roots).transpose(2, 0, 1).copy()  # (components, y, x)
        finest_octave = -1 if model.extra_octave else 0
        prior = 0 if level.octave == finest_octave else 1
        for score, component in zip(scores, model.components):
            width, height = component.root_size
            score += component.bias + component.scale_prior[prior]
            score[rows - height + 1 :] = -np.inf
            score[:, columns - width + 1 :] = -np.inf
        if model.part_count:
            responses = filter_responses(self.part_features(index), self._parts)
            self.part_responses[index] = responses
            after_moving = distance_transform(responses, self._costs, model.reach)
            _add_parts(scores, after_moving, self._anchors)
        return scores

    def part_features(self, root_level: int) -> np.ndarray:
        """The features (rows, columns, 32) at twice the resolution of a root's level."""
        return self.pyramid.levels[root_level - self.pyramid.interval].features

    def windows(self, threshold: float, every_component: bool = False) -> Windows:
        """Windows that score above the threshold. At each place only the best component counts, by default."""
        found = []
        for index, scores in self.scores.items():
            above = scores > threshold
            if not every_component:
                above &= scores == scores.max(0)
            component, y, x = np.nonzero(above)
            level = np.full(len(x), index)
            found.append(Windows(scores[component, y, x], component, level, np.stack([x, y], 1)))
        return Windows(*(np.concatenate(column) for column in zip(*found)))

    def anchor_cells(self, windows: Windows) -> np.ndarray:
        """(N, parts, 2), in the level of the parts."""
        return 2 * windows.cell[:, None] + self._anchors[windows.component]

    def part_cells(self, windows: Windows) -> np.ndarray:
        """(N, parts, 2): where the parts of these windows went."""
        cells = self.anchor_cells(windows)
        count = self.model.part_count
        if not count:
            return cells
        for level, component in set(zip(windows.level.tolist(), windows.component.tolist())):
            rows = np.flatnonzero((windows.level == level) & (windows.component == component))
            own = slice(component * count, (component + 1) * count)
            for batch in np.array_split(rows, len(rows) // 1000 + 1):
                responses = self.part_responses[level][..., own]
                cells[batch] = best_positions(responses, self._costs[own], self.model.reach, cells[batch])
        return cells

    def root_boxes(self, windows: Windows) -> np.ndarray:
        """(N, 4) in the photo's pixels, not clipped."""
        corner = windows.cell - self.pyramid.padding
        far_corner = corner + self._root_sizes[windows.component]
        return np.hstack([corner, far_corner]) * self._cell_pixels(windows)

    def part_boxes(self, windows: Windows, cells: np.ndarray | None = None) -> np.ndarray:
        """(N, parts, 4) in the photo's pixels, not clipped."""
        if cells is None:
            cells = self.part_cells(windows)
        _, height, width, _ = self._parts.shape
        corner = cells - self.pyramid.padding
        boxes = np.concatenate([corner, corner + (width, height)], axis=2)
        return boxes * self._cell_pixels(windows)[:, None] / 2

    def placement_features(self, windows: Windows) -> list[np.ndarray]:
        """Phi for each window, with its parts at their best: score = component.beta @ Phi + scale prior."""
        cells = self.part_cells(windows)
        moves = displacement_features(cells - self.anchor_cells(windows))  # (N, parts, 4)
        height, width = self._parts.shape[1:3]
        features = []
        for window, part_cells, move in zip(zip(*windows), cells, moves):
            _, component, level, (x, y) = window
            columns, rows = self._root_sizes[component]
            root = self.pyramid.levels[level].features[y : y + rows, x : x + columns]
            parts = [self.part_features(level)[y : y + height, x : x + width] for x, y in part_cells]
            features.append(np.concatenate([root, *parts, -move, [1]], axis=None, dtype=np.float32))
        return features

    def _cell_pixels(self, windows: Windows) -> np.ndarray:
        return np.array([level.cell_pixels for level in self.pyramid.levels])[windows.level, None]


@njit(cache=True, nogil=True)
def _add_parts(scores: np.ndarray, transformed: np.ndarray, anchors: np.ndarray) -> None:
    components, parts, _ = anchors.shape
    for y in range(scores.shape[1]):
        for c in range(components):
            for p in range(parts):
                row, left = 2 * y + anchors[c, p, 1], anchors[c, p, 0]
                for x in range(scores.shape[2]):
                    inside = 0 <= row < transformed.shape[0] and 0 <= 2 * x + left < transformed.shape[1]
                    scores[c, y, x] += transformed[row, 2 * x + left, c * parts + p] if inside else -np.inf
