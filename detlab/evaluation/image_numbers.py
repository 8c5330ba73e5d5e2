"""Which of the truth's images each detection is on, and which images the detector was run on at all."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from detlab.core.errors import LabelError
from detlab.evaluation.arrays import Comparison, DetectionArrays, TruthArrays
from detlab.evaluation.evidence import count_sightings, is_far_better, most_confident
from detlab.labels.image_names import AMBIGUOUS, MISSING, ImageIndex, plain
from detlab.labels.request import some
from detlab.labels.splits import split_of_folder
from detlab.labels.table import Labels

FEW_IMAGES = 10


def image_readings(names: list[object], images: pd.DataFrame, are_ids: bool) -> dict[str, np.ndarray]:
    """The truth's row for each name, under each way to read the names. The likelier way comes first."""
    by_name = ImageIndex(images).find_each(names)
    by_id = rows_by_id(names, images)
    unknown_names, unknown_ids = (by_name < 0).sum(), (by_id < 0).sum()
    if (by_id == MISSING).all():
        return {"names": by_name}
    prefers_ids = unknown_ids < unknown_names or (unknown_ids == unknown_names and are_ids)
    return {"ids": by_id, "names": by_name} if prefers_ids else {"names": by_name, "ids": by_id}


def rows_by_id(names: Sequence[object], images: pd.DataFrame) -> np.ndarray:
    """The truth's row that has each name as its id, or MISSING, or AMBIGUOUS."""
    ids = [str(id).removesuffix(".0") for id in images.get("id", ())]
    row_of: dict[str, int] = {}
    for row, id in enumerate(ids):
        row_of[id] = AMBIGUOUS if id in row_of else row  # each split's file counts from the start
    return np.array([row_of.get(str(name), MISSING) for name in names], int)


def within_own_split(names: list[object], rows: np.ndarray, images: pd.DataFrame) -> np.ndarray:
    """The rows, but MISSING where train/0001.jpg was taken for the 0001.jpg of another split."""

    def split_in(name: object) -> str:
        folders = plain(name).split("/")[-3:-1]
        return split_of_folder(Path(*folders))

    own = images.reindex(columns=["path", "split"]).fillna("")
    splits = [{split_in(name), split_in(path), split} for name, path, split in own.itertuples()]
    fits = [row < 0 or split_in(name) in {"", *splits[row]} for name, row in zip(names, rows)]
    return np.where(fits, rows, MISSING)


def require_best_images(
    found: Labels, truth: TruthArrays, detections: DetectionArrays, others: dict[str, np.ndarray]
) -> None:
    """Refuse if the detections miss on their images, and hit on others. `others` has an image for each, by advice."""
    sample = most_confident(detections)
    hits = count_sightings(truth, sample)
    for advice, images in others.items():
        if (images >= 0).mean() > 0.9 and (images != detections.image).any():
            other = count_sightings(truth, sample._replace(image=images[sample.row]))
            is_clean_sweep = not hits and other == len(truth.image) > 1
            if is_far_better(other, hits) or is_clean_sweep:
                raise LabelError(
                    f"{found.origin or 'The detections'}: they cover {hits} objects, but would cover {other} {advice}"
                )


def scored_images(comparison: Comparison, is_mentioned: np.ndarray, images: str | None) -> np.ndarray:
    """For each image, whether it counts. A detector has not missed the objects of a photo that it never saw."""
    if images == "detected":
        return is_mentioned
    if images == "all" or not is_mentioned.any():
        return np.ones_like(is_mentioned)
    splits = comparison.images.get("split", pd.Series("", comparison.images.index)).fillna("")
    counts = splits.isin(splits[is_mentioned]).to_numpy()
    has_objects = counts & (np.bincount(comparison.truth.image, minlength=len(counts)) > 0)
    passed_over = comparison.images.index[has_objects & ~is_mentioned]
    if len(passed_over) >= FEW_IMAGES and 2 * len(passed_over) > has_objects.sum():
        raise LabelError(
            f"The detections do not mention {len(passed_over)} of the {has_objects.sum()} images that have objects "
            f'({some(passed_over)}). If the detector was not run on those, name its `split` or pass images="detected" '
            '(--images detected). If it was, and found nothing, pass images="all".'
        )
    return counts
