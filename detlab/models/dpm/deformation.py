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
    rows, columns, parts = responses.shape
    moves = np.arange(-reach, reach + 1)[:, None]  # (moves, 1)
    x_costs = moves * costs[:, 0] + moves**2 * costs[:, 2]  # (moves, parts)
    y_costs = moves * costs[:, 1] + moves**2 * costs[:, 3]
    across = np.tile(x_costs.astype(np.float32), columns)  # (moves, columns x parts)
    down = np.tile(y_costs.astype(np.float32), columns)
    flat = np.ascontiguousarray(responses, np.float32).reshape(rows, -1)  # (rows, columns x parts)
    return _two_passes(flat, across, down, parts).reshape(responses.shape)


def best_positions(responses: np.ndarray, costs: np.ndarray, reach: int, anchors: np.ndarray) -> np.ndarray:
    """Where each part goes from its anchor (..., parts, 2). Only the few windows that matter need this."""
    rows, columns, parts = responses.shape
    side = 2 * reach + 1
    moves = np.indices((side, side)).reshape(2, -1).T - reach  # (moves, 2)
    move_costs = costs @ displacement_features(moves).T  # (parts, moves)
    positions = anchors[..., None, :] + moves  # (..., parts, moves, 2)
    x, y = positions[..., 0], positions[..., 1]
    inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    gains = responses[y.clip(0, rows - 1), x.clip(0, columns - 1), np.arange(parts)[:, None]]
    best = np.where(inside, gains - move_costs, -np.inf).argmax(-1)  # (..., parts)
    return anchors + moves[best]


@njit(cache=True, nogil=True)
def _two_passes(responses: np.ndarray, across: np.ndarray, down: np.ndarray, parts: int) -> np.ndarray:
    rows, length = responses.shape
    reach = len(across) // 2
    result = np.empty_like(responses)
    line = np.empty(length, np.float32)  # one row, after the best move up or down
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
