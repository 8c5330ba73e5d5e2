"""What `evaluate` returns. Everything beyond the summary is computed when it is first asked for."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from detlab.evaluation import error_kinds, page
from detlab.evaluation.average_precision import HIT, IGNORED, Scores, class_slices
from detlab.evaluation.bootstrap import resampled_maps
from detlab.evaluation.operating_point import OperatingPoint, cheapest_threshold, confusion_counts
from detlab.evaluation.problem import Problem
from detlab.files import write_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLES = {
    "coco": "COCO protocol (IoU 0.50 to 0.95, 101 points)",
    "voc": "VOC protocol (IoU {iou:g}, all points)",
    "voc07": "VOC 2007 protocol (IoU {iou:g}, 11 points)",
}


class Report:
    """Curves, errors, thresholds and intervals are taken at one IoU: `iou`, which for COCO is 0.5."""

    def __init__(self, problem: Problem, protocol: str, iou: float, scores: Scores) -> None:
        self.problem, self.protocol, self.iou, self.scores = problem, protocol, iou, scores
        self.title = TITLES[protocol].format(iou=iou)
        self.headline = "AP50" if protocol == "coco" else "mAP"  # the figure at that one IoU
        self.summary = scores.summary
        self.per_class = pd.DataFrame(scores.per_class, index=pd.Index(problem.classes, name="class"))

    @property
    def hits(self) -> np.ndarray:
        """For each detection that was scored, in the order given: is it a true positive?"""
        hits = np.zeros(self.problem.detections.row.max(initial=-1) + 1, bool)
        hits[self.scores.ranked.row] = self.scores.outcome == HIT
        return hits[self.problem.detections.row]

    @cached_property
    def curves(self) -> dict[Any, pd.DataFrame]:
        """For each class that has true boxes: score, precision and recall after each detection."""
        curves, ranked = {}, self.scores.ranked
        rows = class_slices(ranked.label, len(self.problem.classes))
        for name, own, boxes in zip(self.problem.classes, rows, self.per_class["boxes"]):
            if boxes:
                judged = self.scores.outcome[own] != IGNORED
                found = np.cumsum(self.scores.outcome[own][judged] == HIT)
                columns = {"precision": found / np.arange(1, len(found) + 1), "recall": found / boxes}
                curves[name] = pd.DataFrame({"score": ranked.score[own][judged], **columns})
        return curves

    @cached_property
    def sorted_errors(self) -> error_kinds.Errors:
        return error_kinds.find_errors(self.problem, self.scores, self.iou)

    @cached_property
    def errors(self) -> pd.DataFrame:
        """Each kind of error: how many there are, and the AP that mending only those would gain."""
        errors, rows = self.sorted_errors, {}
        for name, meaning in error_kinds.KINDS.items():
            count = len(errors.missed) if name == "missed" else int((errors.kind == name).sum())
            mended = error_kinds.map_without(name, self.problem, self.scores, errors)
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
        counts = confusion_counts(self.problem, self.scores, self.iou, threshold)
        names = [*self.problem.classes, "(nothing)"]
        table = pd.DataFrame(counts, pd.Index(names, name="truth"), pd.Index(names, name="detected"))
        used = np.append((counts.sum(0) + counts.sum(1))[:-1] > 0, True)
        return table.iloc[used, used]

    def interval(
        self, versus: "Report | None" = None, draws: int = 1000, seed: int = 0
    ) -> tuple[float, float]:
        """A 95% bootstrap interval over images for the headline figure, or for its lead over another report's."""
        values = resampled_maps(self.problem, self.scores, draws, seed)
        if versus:
            same_rules = (self.protocol, self.iou) == (versus.protocol, versus.iou)
            if not same_rules or not self.problem.images.index.equals(versus.problem.images.index):
                raise ValueError(
                    "Two reports can be compared only on the same images, under the same protocol."
                )
            values -= resampled_maps(versus.problem, versus.scores, draws, seed)
        low, high = (-1, -1) if np.isnan(values).all() else np.nanquantile(values, [0.025, 0.975])
        return float(low), float(high)

    def plot_curves(self) -> "Figure":
        return _figures().curves(self)

    def plot_confusion(self, threshold: float | None = None) -> "Figure":
        return _figures().confusion(self, self.best_threshold().threshold if threshold is None else threshold)

    def plot_errors(self, examples: int = 4, photos: Sequence[Any] | None = None) -> "Figure":
        """The most confident errors of each kind. `photos`, one to an image, replaces the labels' own files."""
        return _figures().gallery(self, examples, photos)

    def text(self, miss_cost: float = 1, false_alarm_cost: float = 1) -> str:
        return page.as_text(page.sections(self, miss_cost, false_alarm_cost))

    def save_html(self, path: str | PathLike[str], miss_cost: float = 1, false_alarm_cost: float = 1) -> None:
        """One page that holds its own pictures."""
        write_whole(Path(path), page.as_page(self, miss_cost, false_alarm_cost).encode())

    def __repr__(self) -> str:
        return page.as_text([page.summary_section(self)])

    def _ipython_display_(self) -> None:
        from IPython.display import display

        sections = page.sections(self)
        display({"text/plain": page.as_text(sections), "text/html": page.as_html(sections)}, raw=True)
        for description, png in page.pictures(self, self.best_threshold().threshold).items():
            display({"text/plain": description, "image/png": png}, raw=True)


def _figures() -> Any:
    from detlab.evaluation import figures  # matplotlib would double the time that `detlab eval` takes

    return figures
