"""Remake the FashionMNIST subset: the first 10,000 training and the first 2,000 test garments."""

import numpy as np

from detlab.core.paths import GARMENTS
from detlab.datasets.garments import official_garments


def main() -> None:
    """Cut the subset from the official files, which are downloaded if need be."""
    train, test = official_garments("train"), official_garments("test")
    np.savez_compressed(
        GARMENTS,
        train_images=train.images[:10_000],
        train_labels=train.labels[:10_000].astype(np.uint8),
        test_images=test.images[:2_000],
        test_labels=test.labels[:2_000].astype(np.uint8),
    )


if __name__ == "__main__":
    main()
