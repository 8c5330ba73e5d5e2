"""What `evaluate` returns: the analysis, with its pictures and pages.

Pictures import matplotlib only when one is drawn, since that would double the time that `detlab eval` takes.
"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from detlab.core.files import write_whole
from detlab.core.photos import AnyPhoto
from detlab.evaluation import page
from detlab.evaluation.analysis import Analysis

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report(Analysis):
    """The scores of some detections. It shows itself in a notebook; docs/labels.md lists its parts."""

    def plot_curves(self) -> "Figure":
        """Precision against recall, for each class."""
        from detlab.evaluation.figures import curves

        return curves(self)

    def plot_confusion(self, threshold: float | None = None) -> "Figure":
        """True class against detected class. The default threshold is `best_threshold()`'s."""
        from detlab.evaluation.figures import confusion

        return confusion(self, self.best_threshold().threshold if threshold is None else threshold)

    def plot_errors(self, examples: int = 4, photos: Sequence[AnyPhoto] | None = None) -> "Figure":
        """The most confident errors of each kind. `photos`, one to an image, replaces the labels' own files."""
        from detlab.evaluation.figures import gallery

        return gallery(self, examples, photos)

    def text(self, miss_cost: float = 1, false_alarm_cost: float = 1) -> str:
        """All the tables, as `detlab eval` prints them."""
        return page.as_text(page.sections(self, miss_cost, false_alarm_cost))

    def save_html(self, path: str | PathLike[str], miss_cost: float = 1, false_alarm_cost: float = 1) -> None:
        """One page that holds its own pictures."""
        sections = page.sections(self, miss_cost, false_alarm_cost)
        pictures = self._pictures(self.best_threshold(miss_cost, false_alarm_cost).threshold)
        write_whole(Path(path), page.as_page(sections, pictures).encode())

    def __repr__(self) -> str:
        return page.as_text([page.summary_section(self)])

    def _ipython_display_(self) -> None:
        from IPython.display import display

        sections = page.sections(self)
        display({"text/plain": page.as_text(sections), "text/html": page.as_html(sections)}, raw=True)
        for description, png in self._pictures(self.best_threshold().threshold).items():
            display({"text/plain": description, "image/png": png}, raw=True)

    def _pictures(self, threshold: float) -> dict[str, str]:
        """Base64 PNGs by their description."""
        from detlab.drawing import png_base64

        return {
            "Precision-recall curves": png_base64(self.plot_curves()),
            "Confusion matrix": png_base64(self.plot_confusion(threshold)),
            "Examples of each kind of error": png_base64(self.plot_errors()),
        }
