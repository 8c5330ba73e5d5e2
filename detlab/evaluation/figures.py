"""A report's pictures."""

from collections.abc import Sequence
from contextlib import suppress
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from detlab.core.errors import CourseError
from detlab.drawing import BLUE, ORANGE, SKY, NotebookFigure, draw_boxes, draw_photo, draw_plane
from detlab.evaluation.analysis import Analysis
from detlab.evaluation.error_kinds import KINDS

MOST_CLASSES = 30  # more would not be legible


def curves(report: Analysis) -> NotebookFigure:
    ap = report.per_class["AP50" if report.protocol == "coco" else "AP"].dropna()
    names = ap.nsmallest(MOST_CLASSES).index
    columns = min(max(len(names), 2), 5)
    rows = max(ceil(len(names) / columns), 1)
    figure = NotebookFigure((2.2 * columns, 1.9 * rows + 0.7))
    for number, name in enumerate(names, 1):
        ax, curve = figure.add_subplot(rows, columns, number), report.curves[name]
        ax.plot(curve["recall"], curve["precision"], ".-" if len(curve) < 30 else "-", color=BLUE)
        ax.set(xlim=(-0.02, 1.02), ylim=(0, 1.05))
        ax.set_title(f"{_short(name)}: {ap[name]:.2f}", size=10, parse_math=False)
    part = f"; the {len(names)} worst of {len(ap)}" if len(names) < len(ap) else ""
    figure.suptitle(f"Classes by AP at IoU {report.iou:g}{part}")
    figure.supxlabel("recall")
    figure.supylabel("precision")
    return figure


def confusion(report: Analysis, threshold: float) -> NotebookFigure:
    table = report.confusion(threshold)
    counts = table.to_numpy()
    faults = (counts.sum(0) + counts.sum(1) - 2 * counts.diagonal())[:-1]
    shown = np.append(np.sort(np.argsort(-faults, kind="stable")[:MOST_CLASSES]), len(faults))
    shares = (counts / np.maximum(counts.sum(1, keepdims=True), 1))[np.ix_(shown, shown)]
    figure = NotebookFigure((2.6 + 0.36 * len(shown),) * 2)
    ax, names = figure.subplots(), [_short(name) for name in table.index[shown]]
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts[np.ix_(shown, shown)]):
        if count:
            ink = "white" if shares[row, column] > 0.5 else "black"
            ax.text(column, row, str(count), ha="center", va="center", size=8, color=ink)
    ax.set_xticks(range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor", parse_math=False)
    ax.set_yticks(range(len(names)), names, parse_math=False)
    part = f"\nthe {MOST_CLASSES} classes with most errors" if len(faults) > MOST_CLASSES else ""
    ax.set(xlabel="detected as", ylabel="truth", title=f"Scores above {threshold:.3g}{part}")
    return figure


def gallery(report: Analysis, examples: int, photos: Sequence[Any] | None) -> NotebookFigure:
    comparison, ranked, errors = report.comparison, report.scores.ranked, report.sorted_errors
    kinds = [kind for kind in KINDS if report.errors.loc[kind, "count"]]
    figure = NotebookFigure((2.5 * examples, 2.5 * len(kinds) + 0.5))
    figure.suptitle("Solid: the detection. Dashed: the true box." if kinds else "No errors.")
    for line, kind in enumerate(kinds):
        rows = np.flatnonzero(errors.kind == kind)
        rows = rows[np.argsort(-ranked.score[rows], kind="stable")][:examples]
        cases: Any = (
            [(-1, box) for box in errors.missed[:examples]]
            if kind == "missed"
            else zip(rows, errors.target[rows])
        )
        for column, (row, box) in enumerate(cases):
            ax = figure.add_subplot(len(kinds), examples, line * examples + column + 1)
            image = ranked.image[row] if row >= 0 else comparison.truth.image[box]
            found, true = (
                ranked.corners[[row] * int(row >= 0)],
                comparison.truth.corners[[box] * int(box >= 0)],
            )
            _backdrop(ax, report, image, photos, np.vstack([found, true]))
            if box >= 0:
                draw_boxes(ax, true, [_short(comparison.classes[comparison.truth.label[box]])], SKY, "--")
            if row >= 0:
                draw_boxes(
                    ax,
                    found,
                    [f"{_short(comparison.classes[ranked.label[row]])} {ranked.score[row]:.2f}"],
                    ORANGE,
                )
            ax.set_title(_short(comparison.images.index[image]), size=8, parse_math=False)
            ax.set(xlabel="", ylabel="")
            ax.set_ylabel("" if column else kind, size=13)
    return figure


def _backdrop(
    ax: Axes, report: Analysis, image: int, photos: Sequence[Any] | None, boxes: np.ndarray
) -> None:
    """The photo around the boxes or, without a readable photo, squared paper."""
    photo = report.comparison.images.iloc[image].get("path") if photos is None else photos[image]
    if photo is not None and not isinstance(photo, float):
        with suppress(CourseError, OSError):
            draw_photo(ax, photo)
            size = np.array([ax.get_xlim()[1], ax.get_ylim()[0]])
            low, high = boxes[:, :2].min(0), boxes[:, 2:].max(0)
            view = np.minimum(max(2 * (high - low).max(), 32), size)
            left, top = np.clip((low + high - view) / 2, 0, size - view)
            ax.set(xlim=(left, left + view[0]), ylim=(top + view[1], top))
            return
    draw_plane(ax, boxes)


def _short(name: Any) -> str:
    return str(name) if len(str(name)) <= 24 else f"…{str(name)[-23:]}"
