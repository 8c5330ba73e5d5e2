"""Halving the size of a shipped model, for the recipes. What users save is never rounded."""

from pathlib import Path

import numpy as np

from detlab.models.saved import read_model, write_model

MAX_ERROR = 1e-3  # as a share of an array's length; float16 keeps about three digits


def compact(path: Path) -> None:
    """Rewrite a saved network with its filters and weight matrices in float16. They are nearly all of its bytes."""
    saved = read_model(path)
    if saved.kind == "dpm":  # it is small anyway, and rounding can send a part to another cell
        return
    arrays = {name: _halved(array) for name, array in saved.arrays.items()}
    if any(arrays[name].dtype != array.dtype for name, array in saved.arrays.items()):
        write_model(path, saved._replace(arrays=arrays))


def _halved(array: np.ndarray) -> np.ndarray:
    """Vectors stay exact: a batch norm divides by its variances, and the smallest would round to 0."""
    if array.dtype != np.float32 or array.ndim < 2:
        return array
    with np.errstate(over="ignore"):  # a value that is too large fails the test below
        rounded = array.astype(np.float16)
    error = np.linalg.norm(rounded - array)
    return rounded if error <= MAX_ERROR * np.linalg.norm(array) else array
