"""A deformable object that needs no download: a top, trousers and shoes, each a little out of place."""

import numpy as np

from detlab.datasets.garments import GARMENT_CLASSES, SPLITS, Garments, load_garments
from detlab.datasets.scenes import (
    Scenes,
    as_scenes,
    cluttered_canvas,
    cropped_to_lit,
    cut_out,
    free_spot,
    paste,
)

SIZE = 192
TOPS = ["T-shirt", "pullover", "coat", "shirt"]
SHOES = ["sandal", "sneaker", "ankle boot"]


def mannequin_scenes(count: int, split: str = "train", *, seed: int = 0) -> Scenes:
    """One or two mannequins among loose garments. Half of them carry two bags, which make their box wider."""
    garments = load_garments(split)
    rng = np.random.RandomState([seed, SPLITS.index(split), 1])
    canvases = np.empty((count, SIZE, SIZE), np.uint8)
    per_scene = []
    for index in range(count):
        canvas = cluttered_canvas(rng, garments.images, SIZE, scraps=20)
        for _ in range(9):
            loose = _garment(rng, garments, GARMENT_CLASSES, rng.randint(30, 60)) // 2  # in the shadows
            paste(canvas, loose, rng.randint(SIZE - loose.shape[1]), rng.randint(SIZE - loose.shape[0]))
        boxes: list[list[int]] = []
        for _ in range(rng.randint(1, 3)):
            figure = _mannequin(rng, garments, height=rng.randint(100, 165))
            spot = free_spot(rng, figure, SIZE, boxes)
            if spot:
                boxes.append(paste(canvas, figure, *spot))
        canvases[index] = canvas
        per_scene.append((boxes, [1] * len(boxes)))
    return as_scenes(canvases, per_scene)


def _garment(rng: np.random.RandomState, garments: Garments, kinds: list[str], size: int) -> np.ndarray:
    kind = kinds[rng.randint(len(kinds))]
    members = np.flatnonzero(garments.labels == GARMENT_CLASSES.index(kind))
    return cut_out(garments.images[rng.choice(members)], size)


def _mannequin(rng: np.random.RandomState, garments: Garments, height: int) -> np.ndarray:
    # Kinds, size, centre x and centre y, all in mannequin heights.
    pieces = [(["trousers"], 0.48, 0.0, 0.64), (TOPS, 0.4, 0, 0.2), (SHOES, 0.26, 0, 0.93)]
    if rng.rand() < 0.5:
        pieces += [(["bag"], 0.24, x, 0.52) for x in (-0.28, 0.28)]
    sheet = np.zeros((2 * height, 2 * height), np.uint8)
    for kinds, size, x, y in pieces:
        patch = _garment(rng, garments, kinds, round(size * height))
        jitter = rng.uniform(-1, 1, 2) * [0.07, 0.04]
        centre = (np.array([x + 1, y + 0.5]) + jitter) * height  # in the sheet's pixels
        half_size = np.divide(patch.shape[::-1], 2)
        left, top = np.rint(centre - half_size).astype(int)
        paste(sheet, patch, left, top)
    return cropped_to_lit(sheet)
