"""A deformable object that needs no download: a top, trousers and shoes, each a little out of place."""

import numpy as np
from PIL import Image

from detlab.datasets.garments import GARMENT_CLASSES, SPLITS, Garments, load_garments
from detlab.datasets.scenes import LIT, Scenes, as_scenes, cluttered_canvas, cut_out, free_spot, paste

SIZE = 192
TOPS, SHOES = ["T-shirt", "pullover", "coat", "shirt"], ["sandal", "sneaker", "ankle boot"]


def mannequin_scenes(count: int, split: str = "train", *, seed: int = 0) -> Scenes:
    """One or two mannequins among loose garments. Half of them carry two bags, which make their box wider."""
    garments = load_garments(split)
    rng = np.random.RandomState([seed, SPLITS.index(split), 1])
    canvases, per_scene = np.empty((count, SIZE, SIZE), np.uint8), []
    for index in range(count):
        canvas = cluttered_canvas(rng, garments.images, SIZE, scraps=20)
        for _ in range(9):
            loose = _garment(rng, garments, GARMENT_CLASSES, rng.randint(30, 60)) // 2  # in the shadows
            paste(canvas, loose, rng.randint(SIZE - loose.shape[1]), rng.randint(SIZE - loose.shape[0]))
        boxes: list[list[int]] = []
        for _ in range(rng.randint(1, 3)):
            figure = _mannequin(rng, garments, height=rng.randint(100, 165))
            if spot := free_spot(rng, figure, SIZE, boxes):
                boxes.append(paste(canvas, figure, *spot))
        canvases[index] = canvas
        per_scene.append((boxes, [1] * len(boxes)))
    return as_scenes(canvases, per_scene)


def _garment(rng: np.random.RandomState, garments: Garments, kinds: list[str], size: int) -> np.ndarray:
    members = np.flatnonzero(garments.labels == GARMENT_CLASSES.index(kinds[rng.randint(len(kinds))]))
    return cut_out(garments.images[rng.choice(members)], size)


def _mannequin(rng: np.random.RandomState, garments: Garments, height: int) -> np.ndarray:
    # Kinds, size, centre x and centre y, all in mannequin heights.
    pieces = [(["trousers"], 0.48, 0.0, 0.64), (TOPS, 0.4, 0, 0.2), (SHOES, 0.26, 0, 0.93)]
    if rng.rand() < 0.5:
        pieces += [(["bag"], 0.24, x, 0.52) for x in (-0.28, 0.28)]
    sheet = np.zeros((2 * height, 2 * height), np.uint8)
    for kinds, size, x, y in pieces:
        patch = _garment(rng, garments, kinds, round(size * height))
        centre = (np.array([x + 1, y + 0.5]) + rng.uniform(-1, 1, 2) * [0.07, 0.04]) * height
        paste(sheet, patch, *np.rint(centre - np.divide(patch.shape[::-1], 2)).astype(int))
    figure = Image.fromarray(sheet)
    return np.asarray(figure.crop(Image.fromarray(sheet > LIT).getbbox()))
