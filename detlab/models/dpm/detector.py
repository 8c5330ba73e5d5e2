"""A DPM behind the common detector interface."""

import numpy as np
import torch
from PIL import Image

from detlab.core.photos import AnyPhoto, as_photo, shrunk
from detlab.models.detector import Detections, Detector
from detlab.models.dpm.boxes import box_prediction_inputs, clip, suppress_covered
from detlab.models.dpm.model import Model
from detlab.models.dpm.search import Search, Windows

MAX_PIXELS = 1_000_000  # larger photos are shrunk to this; time and memory grow with the pixels


def within_limit(photo: Image.Image) -> tuple[Image.Image, np.ndarray]:
    """The photo to search, and the factors (4,) that take its boxes back to the original."""
    scale = (MAX_PIXELS / (photo.width * photo.height)) ** 0.5
    return shrunk(photo, scale, resample=Image.Resampling.BOX)


class DpmDetector(Detector):
    """Scores are SVM margins, not probabilities: about -1 on hard background, and above 0 on a clear object."""

    display_threshold = -0.3

    def __init__(
        self, model: Model, name: str = "DPM", threshold: float | None = None, fast: bool = False
    ) -> None:
        self.model = model
        self.name = name
        self.fast = fast
        self.classes = ["background", model.label]
        self.threshold = model.threshold if threshold is None else threshold

    def detect(self, photo: Image.Image) -> Detections:
        """What `explain` finds, without the parts."""
        placed = self.explain(photo)
        return {key: placed[key] for key in ("boxes", "labels", "scores")}

    def explain(self, photo: AnyPhoto) -> Detections:
        """Detections, best first, with their `roots` (N, 4), `parts` (N, parts, 4) and `components` (N,)."""
        photo, factors = within_limit(as_photo(photo))
        fits = self._fits(photo)
        if not fits.any():  # nothing can be found, and a long strip's padding would fill the memory
            photo = Image.new("RGB", (1, 1))
        search = Search(self.model, photo, self.fast)
        windows = search.windows(self.threshold)
        windows = windows.take(fits[windows.component])
        roots, parts = search.root_boxes(windows), search.part_boxes(windows)
        boxes = self._predict_boxes(windows, roots, parts, photo.size)
        keep = suppress_covered(boxes, windows.score)
        return {
            "boxes": torch.from_numpy(boxes[keep] * factors).float(),
            "roots": torch.from_numpy(roots[keep] * factors).float(),
            "parts": torch.from_numpy(parts[keep] * factors).float(),
            "labels": torch.ones(len(keep), dtype=torch.int64),
            "scores": torch.from_numpy(windows.score[keep]),
            "components": torch.from_numpy(windows.component[keep]),
        }

    def _fits(self, photo: Image.Image) -> np.ndarray:
        """For each component: is the photo as large as its root? If not, it would score little but padding."""
        cell = self.model.cell // 2 if self.model.extra_octave else self.model.cell
        root_sizes = np.array([component.root_size for component in self.model.components])  # (components, 2)
        return (root_sizes * cell <= photo.size).all(1)

    def _predict_boxes(
        self, windows: Windows, roots: np.ndarray, parts: np.ndarray, photo_size: tuple[int, int]
    ) -> np.ndarray:
        inputs, boxes, unit = box_prediction_inputs(roots, parts, photo_size)
        for index, component in enumerate(self.model.components):
            if len(component.box_weights):
                own = windows.component == index
                boxes[own] += inputs[own] @ component.box_weights * unit[own]
        return clip(boxes, photo_size)
