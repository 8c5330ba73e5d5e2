"""The distance transform: for every anchor at once, the best that a part can do by moving."""

import numpy as np
from numba import njit


def displacement_features(displacements: np.ndarray) -> np.ndarray:
    """(..., 2) to (..., 4): dx, dy, dx², dy²."""
    return np.concatenate([displacements, displacements**2], axis=-1)


def distance_transform(responses: np.ndarray, costs: np.ndarray, reach: int) -> np.ndarray:
    """Responses (rows, columns, parts) and costs (parts, 4) to the best of response minus cost, within `reach`.

    The cost is a sum of an x and a y term, so one pass along each axis does it, in time linear in the cells.
    """
    moves = np.arange(-reach, reach + 1)[:, None]
    rows, columns, parts = responses.shape
    across, down = (
        np.tile((moves * costs[:, axis] + moves**2 * costs[:, axis + 2]).astype(np.float32), columns)
        for axis in (0, 1)
    )
    flat = np.ascontiguousarray(responses, np.float32).reshape(rows, -1)
    return _two_passes(flat, across, down, parts).reshape(responses.shape)


def best_positions(responses: np.ndarray, costs: np.ndarray, reach: int, anchors: np.ndarray) -> np.ndarray:
    """Where each part goes from its anchor (..., parts, 2). Only the few windows that matter need this."""
    rows, columns, parts = responses.shape
    moves = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
    positions = anchors[..., None, :] + moves
    x, y = positions[..., 0], positions[..., 1]
    gains = responses[y.clip(0, rows - 1), x.clip(0, columns - 1), np.arange(parts)[:, None]]
    inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    return (
        anchors + moves[np.where(inside, gains - costs @ displacement_features(moves).T, -np.inf).argmax(-1)]
    )


@njit(cache=True, nogil=True)
def _two_passes(responses: np.ndarray, across: np.ndarray, down: np.ndarray, parts: int) -> np.ndarray:
    rows, length = responses.shape
    reach = len(across) // 2
    result, line = np.empty_like(responses), np.empty(length, np.float32)
    for y in range(rows):
        line[:] = -np.inf
        for dy in range(max(-reach, -y), min(reach + 1, rows - y)):
            _improve(line, responses[y + dy], down[dy + reach])
        result[y] = -np.inf
        for dx in range(-reach, reach + 1):
            _improve(result[y, max(-dx, 0) * parts :], line[max(dx, 0) * parts :], across[dx + reach])
    return result


@njit(cache=True, nogil=True, inline="always")
def _improve(best: np.ndarray, responses: np.ndarray, costs: np.ndarray) -> None:
    for i in range(min(len(best), len(responses))):
        gain = responses[i] - costs[i]
        best[i] = gain if gain > best[i] else best[i]
