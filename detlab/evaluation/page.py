"""A report as text and as HTML."""

from html import escape
from typing import NamedTuple

import pandas as pd

from detlab.core.files import html_page
from detlab.evaluation.analysis import Analysis


class Section(NamedTuple):
    """One part of a report, before it is made into text or HTML."""

    heading: str
    note: str = ""
    table: pd.DataFrame | None = None


def summary_section(report: Analysis) -> Section:
    """The protocol's own figures."""
    note = "-1 means that there is no true box of that kind." if -1 in report.summary.values() else ""
    return Section(report.title, note, pd.DataFrame([report.summary]))


def sections(report: Analysis, miss_cost: float = 1, false_alarm_cost: float = 1) -> list[Section]:
    """The whole report, but for its pictures."""
    truth, detections, images, _ = report.comparison
    sizes = f"{len(images)} images, {len(truth.image)} true boxes, {len(detections.row)} detections"
    low, high = report.interval()
    costs = f"a miss costs {miss_cost:g} and a false alarm {false_alarm_cost:g}"
    return [
        summary_section(report),
        Section(
            "How sure",
            f"{sizes}. The 95% bootstrap interval of {report.headline} is {low:.3f} to {high:.3f}.",
        ),
        Section("Classes", table=report.per_class[report.per_class["boxes"] > 0].reset_index()),
        Section(f"Errors at IoU {report.iou:g}", table=report.errors.reset_index()),
        Section("Best threshold", f"If {costs}, keep {report.best_threshold(miss_cost, false_alarm_cost)}."),
    ]


def as_text(parts: list[Section]) -> str:
    """For a terminal."""
    paragraphs = []
    for heading, note, table in parts:
        lines = [heading]
        if table is not None:
            lines.append(table.to_string(index=False, float_format="{:.3f}".format))
        if note:
            lines.append(note)
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)


def as_html(parts: list[Section]) -> str:
    """For a notebook, which is told not to read a class name with $ signs as a formula."""
    html = []
    for heading, note, table in parts:
        cells = "" if table is None else table.to_html(index=False, border=0, float_format="{:.3f}".format)
        html.append(f"<h3>{escape(heading)}</h3>{cells}<p>{escape(note)}</p>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(html)}</div>'


def as_page(parts: list[Section], pictures: dict[str, str]) -> str:
    """`pictures` holds base64 PNGs by their description."""
    figures = [
        f'<h3>{name}</h3><img alt="{name}" src="data:image/png;base64,{png}">'
        for name, png in pictures.items()
    ]
    return html_page("Detection report", as_html(parts) + "".join(figures))
