"""HOG features of a photo at many scales."""

from concurrent.futures import ThreadPoolExecutor
from math import floor, log2
from typing import NamedTuple

import numpy as np
import torch

from detlab.core.photos import AnyPhoto
from detlab.models.dpm.hog import colour_planes, gradients, padded_features
from detlab.models.dpm.resize import shrink


class Level(NamedTuple):
    """The features at one scale."""

    features: np.ndarray  # (rows, columns, 32), padded
    cell_pixels: float  # the side of one cell, in the photo's pixels
    octave: int  # 0 starts at the photo's own resolution; -1 at twice that


class Pyramid(NamedTuple):
    """The features at every scale."""

    levels: list[Level]  # finest first; level l - interval has twice the resolution of level l
    interval: int
    padding: tuple[int, int]  # cells (x, y) before the photo's top-left corner
    photo_size: tuple[int, int]


def build_pyramid(
    photo: AnyPhoto,
    cell: int = 8,
    interval: int = 10,
    first_octave: int = -1,
    padding: tuple[int, int] = (0, 0),
) -> Pyramid:
    """`interval` levels to an octave, down to where the photo is five cells across."""
    planes = colour_planes(photo)
    _, height, width = planes.shape
    steps = max(interval, 1 + floor(interval * log2(min(height, width) / (5 * cell))))
    margin = (padding[0] + 1, padding[1] + 1)  # one more for the outer ring, which HOG drops

    def octaves(step: int) -> list[Level]:
        scale = 1 / (2 ** (1 / interval)) ** step
        scaled = shrink(planes, scale)
        levels: list[Level] = []
        octave_count = len(range(step, steps, interval))
        for octave in range(first_octave, octave_count):
            if octave > 0:
                scaled = shrink(scaled, 0.5)
            if octave > 0 or not levels:
                strength, direction = gradients(scaled)
            # Finer octaves use smaller cells on the same gradients: enlarging the photo would add nothing.
            level_cell = cell // 2 ** max(-octave, 0)
            features = padded_features(strength, direction, level_cell, margin)
            levels.append(Level(features, cell / scale * 2.0**octave, octave))
        return levels

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        levels = [level for chain in pool.map(octaves, range(interval)) for level in chain]
    return Pyramid(sorted(levels, key=lambda level: level.cell_pixels), interval, padding, (width, height))
