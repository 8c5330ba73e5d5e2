"""Shrinking by area averaging.

Flat regions give gradients that tie between two orientations, and the last bit then decides. So this sums in the
same order as the authors' detector, in float64, which no library's resize does.
"""

import numpy as np
from numba import njit


def round_half_up(value: float) -> int:
    """As C rounds. Python's `round` takes a half to the even side."""
    return int(value + 0.5)


def shrink(planes: np.ndarray, scale: float) -> np.ndarray:
    """(3, H, W) to (3, H x scale, W x scale), for a scale of at most 1."""
    if scale == 1:
        return planes
    _, height, width = planes.shape
    rows, row_weights = _taps(height, max(round_half_up(height * scale), 1))
    columns, column_weights = _taps(width, max(round_half_up(width * scale), 1))
    return _resample(planes, rows, row_weights, columns, column_weights)


@njit(cache=True, nogil=True)
def _taps(old: int, new: int) -> tuple[np.ndarray, np.ndarray]:
    """Source pixels and their weights, each (taps, new)."""
    step = old / new
    taps = int(np.ceil(step)) + 1
    sources = np.zeros((taps, new), np.uint32)
    weights = np.zeros((taps, new))
    for i in range(new):
        start = i * step
        for tap in range(taps):
            source = int(start) + tap
            overlap = min(start + step, source + 1) - max(start, source)
            if overlap > 0.001:
                sources[tap, i] = source
                weights[tap, i] = overlap * (new / old)
    return sources, weights


@njit(cache=True, nogil=True)
def _resample(
    planes: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
) -> np.ndarray:
    result = np.zeros((3, rows.shape[1], columns.shape[1]))
    line = np.empty(planes.shape[2])
    for channel in range(3):
        for y in range(rows.shape[1]):
            line[:] = 0
            for tap in range(len(rows)):
                source, weight = planes[channel, rows[tap, y]], row_weights[tap, y]
                for x in range(len(line)):
                    line[x] += weight * source[x]
            target = result[channel, y]
            for tap in range(len(columns)):
                for x in range(len(target)):
                    target[x] += column_weights[tap, x] * line[columns[tap, x]]
    return result
