"""Histograms of oriented gradients."""

import numpy as np
from numba import njit

from detlab.core.photos import AnyPhoto, as_photo
from detlab.models.dpm.resize import round_half_up

CHANNELS = 32  # 18 signed orientations, 9 unsigned, 4 energies, and a flag for "outside the photo"
_ANGLES = np.radians(20 * np.arange(9))
_COS, _SIN = np.cos(_ANGLES).round(4), np.sin(_ANGLES).round(4)
_CAP, _HALF, _ENERGY_WEIGHT = np.float32(0.2), np.float32(0.5), np.float32(0.2357)

# Where each channel of a mirrored picture comes from.
MIRRORED_CHANNELS = np.r_[(9 - np.arange(18)) % 18, 18 + (9 - np.arange(9)) % 9, 29, 30, 27, 28, 31]


def colour_planes(photo: AnyPhoto) -> np.ndarray:
    """The photo as floats (3, H, W), from 0 to 255."""
    pixels = np.asarray(as_photo(photo))  # (H, W, 3)
    return np.ascontiguousarray(pixels.transpose(2, 0, 1), float)


def hog(photo: AnyPhoto, cell: int = 8, values: int = 31) -> np.ndarray:
    """(rows, columns, values) for the cells of a photo, less its outer ring: 31 values (2010) or 36 (2008)."""
    if values not in (31, 36):
        raise ValueError(f"values must be 31 or 36, not {values}.")
    strength, direction = gradients(colour_planes(photo))
    if values == 31:
        return padded_features(strength, direction, cell, (0, 0))[..., :31]
    signed = cell_histograms(strength, direction, cell)  # (rows + 2, columns + 2, 18)
    inner = signed[1:-1, 1:-1]
    unsigned = inner[..., :9] + inner[..., 9:]  # (rows, columns, 9)
    blocks = _block_normalisers(signed)  # (rows + 1, columns + 1)
    normalisers = [blocks[1:, 1:], blocks[:-1, 1:], blocks[1:, :-1], blocks[:-1, :-1]]
    normalised = [unsigned * normaliser[..., None] for normaliser in normalisers]
    return np.minimum(np.concatenate(normalised, axis=2), _CAP)


def padded_features(
    strength: np.ndarray, direction: np.ndarray, cell: int, padding: tuple[int, int]
) -> np.ndarray:
    """All 32 channels, with `padding` (x, y) cells on each side that only have the outside flag."""
    histograms = cell_histograms(strength, direction, cell)
    return _normalise(histograms, _block_normalisers(histograms), *padding)


def cell_histograms(strength: np.ndarray, direction: np.ndarray, cell: int) -> np.ndarray:
    """(rows, columns, 18): the gradient strength of each cell in each direction."""
    rows, columns = (max(round_half_up(size / cell), 2) for size in strength.shape)
    return _vote(strength, direction, cell, rows, columns)


@njit(cache=True, nogil=True)
def gradients(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's gradient in its strongest colour: the length, and the nearest of 18 directions."""
    _, height, width = planes.shape
    strength = np.zeros((height, width), np.float32)
    direction = np.zeros((height, width), np.uint8)
    for y in range(1, height - 1):
        # From 0 and without branches, so that the compiler can use vector instructions.
        for x in range(width - 2):
            dx = dy = 0.0
            energy = -1.0
            for c in range(3):
                across = planes[c, y, x + 2] - planes[c, y, x]
                down = planes[c, y + 1, x + 1] - planes[c, y - 1, x + 1]
                squared = across * across + down * down
                stronger = squared > energy
                dx = across if stronger else dx
                dy = down if stronger else dy
                energy = squared if stronger else energy
            best = 0.0
            nearest = 0
            for o in range(9):
                along = _COS[o] * dx + _SIN[o] * dy
                closer = abs(along) > best
                signed = o if along > 0 else o + 9
                nearest = signed if closer else nearest
                best = abs(along) if closer else best
            strength[y, x + 1] = np.sqrt(np.float32(energy))
            direction[y, x + 1] = nearest
    return strength, direction


@njit(cache=True, nogil=True)
def _vote(strength: np.ndarray, direction: np.ndarray, cell: int, rows: int, columns: int) -> np.ndarray:
    """(rows, columns, 18). Each pixel shares its vote between the four nearest cells."""
    height, width = strength.shape
    # A spare cell on every side takes the shares that fall outside.
    position = (np.arange(max(rows, columns) * cell) + 0.5) / cell + 0.5
    first = position.astype(np.uint32)
    share = (position - first).astype(np.float32)
    histograms = np.zeros((rows + 2, (columns + 2) * 18), np.float32)
    line = np.empty((columns + 2, 18), np.float32)
    for y in range(1, rows * cell - 1):
        line[:] = 0
        source = max(min(y, height - 2), 0)
        votes, bins = strength[source], direction[source]
        for x in range(1, columns * cell - 1):
            pixel = np.uint32(max(min(x, width - 2), 0))
            right = votes[pixel] * share[x]
            line[first[x], bins[pixel]] += votes[pixel] - right
            line[first[x] + np.uint32(1), bins[pixel]] += right
        flat = line.ravel()
        above, below = histograms[first[y]], histograms[first[y] + 1]
        lower = share[y]
        for i in range(len(flat)):
            above[i] += flat[i] - flat[i] * lower
            below[i] += flat[i] * lower
    return histograms.reshape(rows + 2, columns + 2, 18)[1:-1, 1:-1]


@njit(cache=True, nogil=True, fastmath=True)
def _block_normalisers(histograms: np.ndarray) -> np.ndarray:
    """One for each 2 x 2 block of cells."""
    rows, columns, _ = histograms.shape
    energy = np.zeros((rows, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            total = np.float32(0)
            for o in range(9):
                unsigned = histograms[y, x, o] + histograms[y, x, o + 9]
                total += unsigned * unsigned
            energy[y, x] = total
    blocks = np.empty((rows - 1, columns - 1), np.float32)
    for y in range(rows - 1):
        for x in range(columns - 1):
            total = energy[y, x] + energy[y, x + 1] + energy[y + 1, x] + energy[y + 1, x + 1]
            blocks[y, x] = np.float32(1) / np.sqrt(total + np.float32(0.0001))
    return blocks


@njit(cache=True, nogil=True, fastmath=True)
def _normalise(histograms: np.ndarray, blocks: np.ndarray, pad_x: int, pad_y: int) -> np.ndarray:
    rows, columns = histograms.shape[0] - 2, histograms.shape[1] - 2
    features = np.zeros((rows + 2 * pad_y, columns + 2 * pad_x, CHANNELS), np.float32)
    features[:, :, 31] = 1
    # A row of cells is worked on channel by channel, so that the inner loops are long and regular.
    values = np.empty((27, columns), np.float32)
    result = np.zeros((CHANNELS, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            for o in range(9):
                one_way, other_way = histograms[y + 1, x + 1, o], histograms[y + 1, x + 1, o + 9]
                values[o, x] = one_way
                values[o + 9, x] = other_way
                values[o + 18, x] = one_way + other_way
        result[:] = 0
        for k in range(4):  # the blocks down-right, up-right, down-left and up-left
            normaliser = blocks[y + 1 - k % 2, 1 - k // 2 :]
            for o in range(27):
                weight = _ENERGY_WEIGHT if o < 18 else np.float32(0)
                for x in range(columns):
                    capped = min(values[o, x] * normaliser[x], _CAP)
                    result[o, x] += _HALF * capped
                    result[27 + k, x] += weight * capped
        target = features[y + pad_y, pad_x:]
        for x in range(columns):
            for channel in range(CHANNELS):
                target[x, channel] = result[channel, x]
    return features
