"""Which photos show the same picture, judged by small grey thumbnails.

A coarse search finds each photo's likeliest twins, and roughly how they were turned, zoomed and shifted. Each such pair
is then lined up exactly. Unrelated photos can share their coarse shapes, but not their fine detail as well.
"""

from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter1d
from torch import Tensor
from torch.nn.functional import affine_grid, avg_pool2d, grid_sample, normalize

from detlab.core.photos import load_photo

SIDE = 64  # of a thumbnail
COARSE, MEDIUM, FINE = 2.6, 1.4, 0.8  # the blur at which each kind of detail is seen, in pixels
MIDDLE = 0.7  # the share of each side that is compared: crops and rotations spoil the rim
CANDIDATES = 8  # for each photo
LIKENESS = 0.65  # unrelated photos stay below 0.55, and most copies reach 0.8
SAME_LEVELS = 8  # of 255: saving a photo again changes no patch of it by more
PHOTO_BATCH, GALLERY_BATCH, PAIR_BATCH = 8, 1024, 256

Groups = tuple[Tensor, Tensor]


class Glance(NamedTuple):
    """What is remembered of a photo."""

    size: tuple[int, int]  # upright
    thumbnail: np.ndarray  # (SIDE, SIDE) grey levels


def glance(path: Path) -> Glance:
    """Decodes the photo, unless it is unchanged since the last time. A bad photo raises `CourseError`."""
    status = path.stat()
    return _glance(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(20_000)
def _glance(path: Path, *version: int) -> Glance:
    photo = load_photo(path)
    thumbnail = photo.convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return Glance(photo.size, np.asarray(thumbnail))


def same_pictures(photos: Tensor, gallery: Tensor) -> list[tuple[int, int]]:
    """Positions in two stacks of thumbnails that differ only as by saving again, resizing, mirroring or turning."""
    patches = avg_pool2d(gallery.float(), 4).flatten(1)  # (G, P)
    pairs: list[tuple[int, int]] = []
    for batch in torch.arange(len(photos)).split(PAIR_BATCH):
        own = avg_pool2d(photos[batch].float(), 4)
        for mirrored, turns in product([own, own.mT], range(4)):
            view = mirrored.rot90(turns, (1, 2)).flatten(1)  # (B, P)
            distances = torch.cdist(view, patches)  # (B, G)
            nearest = distances.topk(min(CANDIDATES, len(gallery)), largest=False).indices  # (B, CANDIDATES)
            differences = (view[:, None] - patches[nearest]).abs()  # (B, CANDIDATES, P)
            is_same = differences.amax(2) <= SAME_LEVELS
            rows = is_same.nonzero()[:, 0]
            pairs += zip(batch[rows].tolist(), nearest[is_same].tolist())
    return pairs


def alike_pictures(photos: Tensor, gallery: Tensor, groups: Groups | None = None) -> list[tuple[int, int]]:
    """Positions of near-copies in two stacks of thumbnails: for each photo, its closest few in the gallery.

    `groups` numbers the photos of both stacks. Pairs with equal numbers are known already, and give way to others.
    """
    first, second, warps = _candidates(photos, gallery, groups)
    pairs: list[tuple[int, int]] = []
    for batch in torch.arange(len(first)).split(PAIR_BATCH):
        likeness = _likeness(photos[first[batch]], gallery[second[batch]], warps[batch])
        alike = batch[likeness >= LIKENESS]
        pairs += zip(first[alike].tolist(), second[alike].tolist())
    return pairs


def _candidates(photos: Tensor, gallery: Tensor, groups: Groups | None) -> tuple[Tensor, Tensor, Tensor]:
    """Positions (N,) in `photos` and (N,) in `gallery`, and the warps (N, 2, 3) that roughly match them."""
    warps = _trial_warps()  # (W, 2, 3)
    points = 10
    grid = _grid(warps, points).flatten(1, 2)  # (W, P, 2)
    plain = torch.cat([_middle(_detail(batch, COARSE), points) for batch in gallery.split(PAIR_BATCH)])
    plain = _unit(plain.flatten(1))  # (G, P)
    count = min(CANDIDATES, len(gallery))
    nearest = torch.empty(len(photos), count, dtype=torch.long)
    chosen = torch.empty_like(nearest)
    for batch in torch.arange(len(photos)).split(PHOTO_BATCH):
        detail = _detail(photos[batch], COARSE)
        views = _unit(grid_sample(detail[None], grid[None], align_corners=False)[0])  # (B, W, P)
        scores = torch.cat([(views @ part.T).amax(1) for part in plain.split(GALLERY_BATCH)], 1)  # (B, G)
        if groups:
            scores[groups[0][batch, None] == groups[1]] = -1
        nearest[batch] = scores.topk(count).indices
        by_warp = views @ plain[nearest[batch]].mT  # (B, W, count)
        chosen[batch] = by_warp.argmax(1)
    own = torch.arange(len(photos)).repeat_interleave(count)
    return own, nearest.flatten(), warps[chosen.flatten()]


def _likeness(photos: Tensor, others: Tensor, warps: Tensor) -> Tensor:
    """The correlation (N,) of the pairs' fine detail, once they are lined up."""
    for blur, points in [(COARSE, 16), (MEDIUM, 24)]:
        target = _middle(_detail(others, blur), points)  # (N, points, points)
        warps = _lined_up(_detail(photos, blur), target, warps)
    points = round(MIDDLE * SIDE)
    wanted = _middle(_detail(others, FINE), points).flatten(1)  # (N, P)
    seen = _seen(_detail(photos, FINE), warps, points).flatten(1)  # (N, P)
    likeness = (_unit(seen) * _unit(wanted)).sum(1)
    # A lone shape on a plain ground can be slid onto any like it. That it is a copy shows only if it needs no sliding.
    is_plain = (wanted.abs() > 0.1).float().mean(1) < 0.4
    has_moved = (warps - warps.round()).abs().amax((1, 2)) > 0.02
    return likeness.masked_fill(is_plain & has_moved, 0)


def _lined_up(detail: Tensor, wanted: Tensor, warps: Tensor) -> Tensor:
    """Better warps (N, 2, 3) from `detail` (N, SIDE, SIDE) to `wanted` (N, S, S), by Lucas-Kanade steps."""
    points = wanted.shape[1]
    x, y = _grid(torch.eye(2, 3)[None], points)[0].unbind(2)  # (S, S)
    slope_y, slope_x = torch.gradient(wanted, spacing=2 * MIDDLE / points, dim=(1, 2))
    effects = torch.stack([slope * place for slope in (slope_x, slope_y) for place in (x, y, 1)], 1)
    effects = effects.flatten(2)  # (N, 6, P): how each number of a warp changes each point
    solver = torch.linalg.solve(effects @ effects.mT + torch.eye(6), effects)  # (N, 6, P)
    for _ in range(5):
        error = (wanted - _seen(detail, warps, points)).flatten(1)  # (N, P)
        step = (solver @ error[:, :, None]).view(-1, 2, 3)
        warps = warps + warps[:, :, :2] @ step
    return warps


def _trial_warps() -> Tensor:
    """(W, 2, 3): mirrored or not, in each quarter turn, and then tilted, zoomed and shifted a little."""
    angles = np.radians(np.add.outer([0, 90, 180, 270], [0, -11, 11, -22, 22])).ravel()
    shifts = [0, -0.13, 0.13]  # a side runs from -1 to 1
    warps = []
    for mirror, angle, zoom, right, down in product([1, -1], angles, [1, 0.85], shifts, shifts):
        cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
        warps.append([[mirror * cos, -sin, right], [mirror * sin, cos, down]])
    return torch.tensor(warps, dtype=torch.float32)


def _detail(thumbnails: Tensor, blur: float) -> Tensor:
    """(N, SIDE, SIDE) shapes of one size, at even contrast, so that neither lighting nor one bold edge counts."""
    grey = thumbnails.float()
    detail = _blurred(grey, blur) - _blurred(grey, 2 * blur)
    contrast = _blurred(detail**2, 3 * blur)
    return detail / (contrast + 1).sqrt()


def _blurred(pictures: Tensor, blur: float) -> Tensor:
    weights = torch.from_numpy(gaussian_filter1d(np.eye(SIDE, dtype=np.float32), blur, axis=0))
    return weights @ pictures @ weights.T


def _grid(warps: Tensor, points: int) -> Tensor:
    """(N, points, points, 2): where each warp takes the points of a picture's middle."""
    middle = warps * torch.tensor([MIDDLE, MIDDLE, 1])
    return affine_grid(middle, [len(warps), 1, points, points], align_corners=False)


def _seen(pictures: Tensor, warps: Tensor, points: int) -> Tensor:
    return grid_sample(pictures[:, None], _grid(warps, points), align_corners=False)[:, 0]


def _middle(pictures: Tensor, points: int) -> Tensor:
    return _seen(pictures, torch.eye(2, 3).expand(len(pictures), 2, 3), points)


def _unit(vectors: Tensor) -> Tensor:
    """Centred and of length 1, so that a dot product is a correlation. What is blank stays near 0."""
    return normalize(vectors - vectors.mean(-1, keepdim=True), dim=-1, eps=0.1)
