"""The numbers of a report. Everything beyond the summary is computed when it is first asked for."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from detlab.evaluation import error_kinds
from detlab.evaluation.arrays import Comparison
from detlab.evaluation.average_precision import HIT, IGNORED, Scores, class_slices
from detlab.evaluation.bootstrap import resampled_maps
from detlab.evaluation.operating_point import OperatingPoint, cheapest_threshold, confusion_counts

TITLES = {
    "coco": "COCO protocol (IoU 0.50 to 0.95, 101 points)",
    "voc": "VOC protocol (IoU {iou:g}, all points)",
    "voc07": "VOC 2007 protocol (IoU {iou:g}, 11 points)",
}


class Analysis:
    """Curves, errors, thresholds and intervals are taken at one IoU: `iou`, which for COCO is 0.5."""

    def __init__(self, comparison: Comparison, protocol: str, iou: float, scores: Scores) -> None:
        self.comparison, self.protocol, self.iou, self.scores = comparison, protocol, iou, scores
        self.title = TITLES[protocol].format(iou=iou)
        self.headline = "AP50" if protocol == "coco" else "mAP"  # the figure at that one IoU
        self.summary = scores.summary
        self.per_class = pd.DataFrame(scores.per_class, index=pd.Index(comparison.classes, name="class"))

    @property
    def hits(self) -> np.ndarray:
        """For each detection that was scored, in the order given: is it a true positive?"""
        hits = np.zeros(self.comparison.detections.row.max(initial=-1) + 1, bool)
        hits[self.scores.ranked.row] = self.scores.outcome == HIT
        return hits[self.comparison.detections.row]

    @cached_property
    def curves(self) -> dict[Any, pd.DataFrame]:
        """For each class that has true boxes: score, precision and recall after each detection."""
        curves, ranked = {}, self.scores.ranked
        rows = class_slices(ranked.label, len(self.comparison.classes))
        for name, own, boxes in zip(self.comparison.classes, rows, self.per_class["boxes"]):
            if boxes:
                judged = self.scores.outcome[own] != IGNORED
                found = np.cumsum(self.scores.outcome[own][judged] == HIT)
                columns = {"precision": found / np.arange(1, len(found) + 1), "recall": found / boxes}
                curves[name] = pd.DataFrame({"score": ranked.score[own][judged], **columns})
        return curves

    @cached_property
    def sorted_errors(self) -> error_kinds.Errors:
        return error_kinds.find_errors(self.comparison, self.scores, self.iou)

    @cached_property
    def errors(self) -> pd.DataFrame:
        """Each kind of error: how many there are, and the AP that mending only those would gain."""
        errors, rows = self.sorted_errors, {}
        for name, meaning in error_kinds.KINDS.items():
            count = len(errors.missed) if name == "missed" else int((errors.kind == name).sum())
            mended = error_kinds.map_without(name, self.comparison, self.scores, errors)
            rows[name] = count, max(mended - self.summary[self.headline], 0), meaning
        return pd.DataFrame(
            rows.values(), pd.Index(rows, name="error"), ["count", f"{self.headline} lost", "meaning"]
        )

    def best_threshold(self, miss_cost: float = 1, false_alarm_cost: float = 1) -> OperatingPoint:
        """The one confidence threshold, for all classes, at which the errors cost least in total."""
        return cheapest_threshold(self.scores, miss_cost, false_alarm_cost)

    def confusion(self, threshold: float | None = None) -> pd.DataFrame:
        """Rows are the truth, and columns what was detected. The default threshold is `best_threshold()`'s."""
        threshold = self.best_threshold().threshold if threshold is None else threshold
        counts = confusion_counts(self.comparison, self.scores, self.iou, threshold)
        names = [*self.comparison.classes, "(nothing)"]
        table = pd.DataFrame(counts, pd.Index(names, name="truth"), pd.Index(names, name="detected"))
        used = np.append((counts.sum(0) + counts.sum(1))[:-1] > 0, True)
        return table.iloc[used, used]

    def interval(
        self, versus: "Analysis | None" = None, draws: int = 1000, seed: int = 0
    ) -> tuple[float, float]:
        """A 95% bootstrap interval over images for the headline figure, or for its lead over another report's."""
        values = resampled_maps(self.comparison, self.scores, draws, seed)
        if versus:
            same_rules = (self.protocol, self.iou) == (versus.protocol, versus.iou)
            if not same_rules or not self.comparison.images.index.equals(versus.comparison.images.index):
                raise ValueError(
                    "Two reports can be compared only on the same images, under the same protocol."
                )
            values -= resampled_maps(versus.comparison, versus.scores, draws, seed)
        low, high = (-1, -1) if np.isnan(values).all() else np.nanquantile(values, [0.025, 0.975])
        return float(low), float(high)
