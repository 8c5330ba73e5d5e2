"""Cutting a lesson's page into slides."""

from collections.abc import Iterator
from html import escape
from pathlib import Path

from bs4 import BeautifulSoup, Tag

from detlab.core.files import write_whole

MAX_WEIGHT = 850  # about the characters of prose that fit a slide


def write_deck(path: Path, body: str) -> None:
    """Write the HTML of a lesson's page as one file of slides."""
    page = BeautifulSoup(body, "html.parser")
    for link in page.select("a.headerlink, style, span.target:empty"):
        link.decompose()
    deck = "".join(f"<section>{slide}</section>" for slide in _slides(page))
    title = page.h1.get_text() if page.h1 else path.stem
    template = Path(__file__).with_name("slides.html").read_text(encoding="utf-8")
    html = template.replace("TITLE", escape(title)).replace("SLIDES", deck)
    write_whole(path, html.encode())


def _slides(page: BeautifulSoup) -> list[str]:
    """A slide starts at each heading, and wherever the last one is full."""
    slides = []
    heading = ""
    filled = 0  # the weight on the last slide
    for block in _blocks(page):
        if block.name in ("h1", "h2", "h3"):
            heading = block.get_text()
            slides.append(str(block))
            filled = 0
            continue
        _fold_code(block, page)
        weight = _weight(block)
        overflows = filled > 0 and filled + weight > MAX_WEIGHT
        if overflows or not slides:
            slides.append(f"<header>{escape(heading)}</header>")
            filled = 0
        slides[-1] += str(block)
        filled += weight
    return slides


def _blocks(parent: Tag) -> Iterator[Tag]:
    for child in parent.find_all(recursive=False):
        if child.name == "section":
            yield from _blocks(child)
        elif child.get_text().strip() or child.find("img"):
            yield child


def _fold_code(block: Tag, page: BeautifulSoup) -> None:
    """Folds the code of a cell that has outputs: on a slide, the result comes first."""
    code = block.select_one(".cell_input")
    if code and block.select_one(".cell_output"):
        fold = code.wrap(page.new_tag("details"))
        fold.insert(0, page.new_tag("summary", string="Code"))


def _weight(block: Tag) -> int:
    """The room that it takes, in characters of prose."""
    prose = 0
    if not block.select("pre, table"):
        folded = sum(len(fold.get_text()) for fold in block.select("details"))
        prose = len(block.get_text()) - folded
    listings = [pre for pre in block.select("pre") if not pre.find_parent("details")]
    lines = sum(listing.get_text().count("\n") for listing in listings)
    pictures = len(block.select("img"))
    table_rows = len(block.select("tr"))
    margin = 40
    return prose + 400 * pictures + 30 * lines + 55 * table_rows + margin
