"""FashionMNIST, in three splits that share no garment."""

from functools import cache
from typing import NamedTuple

import numpy as np

from detlab.core.paths import GARMENTS

GARMENT_CLASSES = [
    "T-shirt", "trousers", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot",
]  # fmt: skip
SPLITS = ("train", "validation", "test")
# Rows of the official training file that are held out, in the subset and in the full set alike.
VALIDATION_ROWS = slice(8_000, 10_000)


class Garments(NamedTuple):
    """Small grey pictures of one garment each, and their classes."""

    images: np.ndarray  # (N, 28, 28) uint8
    labels: np.ndarray  # (N,) indices into GARMENT_CLASSES


def load_garments(split: str = "train", full: bool = False) -> Garments:
    """The shipped subset, or with `full=True` all of FashionMNIST, which torchvision downloads."""
    if split not in SPLITS:
        raise ValueError(f"split must be one of {', '.join(SPLITS)}, not {split!r}.")
    read = official_garments if full else _shipped
    images, labels = read("test" if split == "test" else "train")
    if split == "validation":
        images, labels = images[VALIDATION_ROWS].copy(), labels[VALIDATION_ROWS]
    elif split == "train":
        images, labels = np.delete(images, VALIDATION_ROWS, axis=0), np.delete(labels, VALIDATION_ROWS)
    else:
        images = images.copy()  # the shipped arrays are cached, and callers may write to theirs
    return Garments(images, labels.astype(np.int64))


def official_garments(part: str) -> Garments:
    """The official "train" (60,000) or "test" (10,000) file."""
    from torchvision.datasets import FashionMNIST

    from detlab.core.downloads import cache_folder, local_copy

    copy = local_copy("FashionMNIST")
    dataset = FashionMNIST(copy.parent if copy else cache_folder(), train=part == "train", download=True)
    return Garments(dataset.data.numpy(), dataset.targets.numpy())


@cache
def _shipped(part: str) -> Garments:
    with np.load(GARMENTS) as arrays:
        return Garments(arrays[f"{part}_images"], arrays[f"{part}_labels"])
