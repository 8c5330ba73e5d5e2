"""Training views of labelled photos: random crops, scales, flips and lighting, with boxes that follow."""

from functools import lru_cache

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageOps

from detlab.core.boxes import mirrored_boxes
from detlab.core.photos import load_photo, shrunk
from detlab.labels.table import CORNERS, Labels

MIN_VISIBLE = 0.4
ZOOM = 1.35  # at most, in or out
CACHE_PIXELS = 150_000_000


def crop_boxes(boxes: np.ndarray, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The boxes as seen through the window, and which of them show enough to be kept."""
    corner, far = np.tile(window[:2], 2), np.tile(window[2:], 2)
    seen = boxes.clip(corner, far) - corner
    before, after = ((b[:, 2:] - b[:, :2]).prod(1) for b in (boxes, seen))
    return seen, (after >= MIN_VISIBLE * before) & (after > 0)


class Views:
    """Photos are decoded once and kept small, since a phone photo takes longer to decode than to train on."""

    def __init__(self, labels: Labels, side: int, flip: bool = True, seed: int = 0) -> None:
        self.side, self.flip, self.rng = side, flip, np.random.default_rng(seed)
        self._paths, self._rows = labels.photos(), labels.rows_by_image()
        self._corners = labels[CORNERS].to_numpy(float)
        self._ids = labels["label"].map({name: i for i, name in enumerate(labels.classes, 1)}).to_numpy(int)
        self._is_crowd = np.broadcast_to(np.asarray(labels.get("crowd", False), bool), len(labels))
        self._queue: list[int] = []
        self.small = lru_cache(CACHE_PIXELS // (3 * side**2))(self._small)

    def _small(self, index: int) -> tuple[Image.Image, np.ndarray]:
        """The photo, and the factors (4,) that take its boxes there."""
        photo = load_photo(self._paths[index])
        scale = ZOOM * self.side / min(photo.size)
        small, _ = shrunk(photo, scale, resample=Image.Resampling.BILINEAR, reducing_gap=2)
        return small, np.tile(np.divide(small.size, photo.size), 2)

    def batch(self, count: int) -> tuple[list[torch.Tensor], list[dict[str, torch.Tensor]]]:
        """Every photo has its turn before any has a second."""
        while len(self._queue) < count:
            self._queue += self.rng.permutation(len(self._paths)).tolist()
        images, targets = zip(*(self.view(self._queue.pop(0)) for _ in range(count)))
        return list(images), list(targets)

    def view(self, index: int) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        (photo, factors), rows = self.small(index), self._rows[index]
        rows = rows[~self._is_crowd[rows]]
        extent = np.rint(
            min(photo.size) * ZOOM ** self.rng.uniform(-1, 1, 1) * self.rng.uniform(0.9, 1.1, 2)
        ).clip(1)
        corner = np.rint(self.rng.random(2) * (photo.size - extent))
        window = np.concatenate([corner, corner + extent])
        boxes, kept = crop_boxes(self._corners[rows] * factors, window)
        boxes = boxes[kept] * np.tile(self.side / extent, 2)
        photo = photo.crop(tuple(window)).resize((self.side, self.side), Image.Resampling.BILINEAR)
        if self.flip and self.rng.random() < 0.5:
            photo, boxes = (ImageOps.mirror(photo), mirrored_boxes(boxes, self.side))
        photo = ImageEnhance.Brightness(photo).enhance(self.rng.uniform(0.75, 1.25))
        is_box = (boxes[:, 2:] - boxes[:, :2] >= 1).all(1)
        target = {
            "boxes": torch.tensor(boxes[is_box]).float(),
            "labels": torch.tensor(self._ids[rows][kept][is_box]),
        }
        return torch.from_numpy(np.array(photo)).permute(2, 0, 1) / 255, target
