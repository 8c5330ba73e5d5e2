"""Cutting a lesson's page into slides."""

from collections.abc import Iterator
from html import escape
from pathlib import Path

from bs4 import BeautifulSoup, Tag

from detlab.core.files import write_whole

MAX_WEIGHT = 850  # about the characters of prose that fit a slide


def write_deck(path: Path, body: str) -> None:
    page = BeautifulSoup(body, "html.parser")
    for link in page.select("a.headerlink, style, span.target:empty"):
        link.decompose()
    slides, heading, weight = [], "", 0
    for block in _blocks(page):
        is_heading, own = block.name in ("h1", "h2", "h3"), _weight(block, page)
        if is_heading:
            heading, weight = block.get_text(), 0
            slides.append(str(block))
            continue
        if not slides or (weight and weight + own > MAX_WEIGHT):
            slides.append(f"<header>{escape(heading)}</header>")
            weight = 0
        slides[-1] += str(block)
        weight += own
    template = Path(__file__).with_name("slides.html").read_text(encoding="utf-8")
    title = page.h1.get_text() if page.h1 else path.stem
    deck = "".join(f"<section>{slide}</section>" for slide in slides)
    write_whole(path, template.replace("TITLE", escape(title)).replace("SLIDES", deck).encode())


def _blocks(parent: Tag) -> Iterator[Tag]:
    for child in parent.find_all(recursive=False):
        if child.name == "section":
            yield from _blocks(child)
        elif child.get_text().strip() or child.find("img"):
            yield child


def _weight(block: Tag, page: BeautifulSoup) -> int:
    """Also folds the code of a cell that has outputs: on a slide, the result comes first."""
    code = block.select_one(".cell_input")
    if code and block.select_one(".cell_output"):
        fold, summary = page.new_tag("details"), page.new_tag("summary", string="Code")
        code.wrap(fold).insert(0, summary)
    folded = sum(len(fold.get_text()) for fold in block.select("details"))
    lines = sum(pre.get_text().count("\n") for pre in block.select("pre") if not pre.find_parent("details"))
    prose = len(block.get_text()) - folded if not block.select("pre, table") else 0
    return prose + 400 * len(block.select("img")) + 30 * lines + 55 * len(block.select("tr")) + 40
