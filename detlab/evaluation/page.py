"""A report as text and as HTML."""

from html import escape
from typing import NamedTuple

import pandas as pd

from detlab.core.files import html_page
from detlab.evaluation.analysis import Analysis


class Section(NamedTuple):
    heading: str
    note: str = ""
    table: pd.DataFrame | None = None


def summary_section(report: Analysis) -> Section:
    note = "-1 means that there is no true box of that kind." if -1 in report.summary.values() else ""
    return Section(report.title, note, pd.DataFrame([report.summary]))


def sections(report: Analysis, miss_cost: float = 1, false_alarm_cost: float = 1) -> list[Section]:
    comparison, (low, high) = report.comparison, report.interval()
    counts = len(comparison.images), len(comparison.truth.image), len(comparison.detections.row)
    sizes = "{} images, {} true boxes, {} detections".format(*counts)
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
    def lines(heading: str, note: str, table: pd.DataFrame | None) -> list[str]:
        return [
            heading,
            "" if table is None else table.to_string(index=False, float_format="{:.3f}".format),
            note,
        ]

    return "\n\n".join("\n".join(filter(None, lines(*part))) for part in parts)


def as_html(parts: list[Section]) -> str:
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
