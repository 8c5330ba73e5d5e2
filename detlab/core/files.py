"""Listing and writing files safely: never half a file, and users' text stays text."""

import os
import re
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

# A spreadsheet would run such a cell as a formula. An apostrophe in front keeps it text.
_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])")
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse } th, td { padding: 2px 10px; text-align: right; border-bottom: 1px solid #ddd }
img { max-width: 100% } pre { white-space: pre-wrap } h1, h3, p, pre, div { overflow-wrap: anywhere }
table { display: block; overflow-x: auto; overflow-wrap: normal }
"""


def absolute(path: Path) -> Path:
    """Without any `..`. Unlike `resolve`, it does not follow links out of a data set."""
    return Path(os.path.normpath(path.absolute()))


def write_whole(path: Path, content: bytes) -> None:
    """Write by way of a hidden draft, so that an interruption leaves the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}.part")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_new(path: Path, content: bytes) -> None:
    """Like `write_whole`, but it raises FileExistsError rather than replace a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(exist_ok=False)  # claims the name
    try:
        write_whole(path, content)
    except BaseException:
        path.unlink()
        raise


def files_under(folder: Path, follow_links: bool = True) -> list[Path]:
    """All files at any depth, but not the hidden ones that Jupyter and macOS leave.

    A folder that links lead to is listed once, and under its own name if that lies inside `folder`.
    """
    files: list[Path] = []
    seen = set(Path(folder).resolve().parents)  # a link upward would bring in all that lies around the folder
    tops = [Path(folder)]
    for top in tops:  # the list grows by each link that is met
        for parent, folders, names in os.walk(top):
            real = Path(parent).resolve()
            if real in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
            if follow_links:
                tops += [Path(parent, name) for name in folders if Path(parent, name).is_symlink()]
            files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(files, key=str)


def spreadsheet_text(table: "pd.DataFrame") -> str:
    """The table as CSV, in which no cell can be taken for a formula."""

    def guarded(cell: object) -> object:
        return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    table = table.astype(object)
    for name in table:
        table.loc[:, name] = np.array([guarded(cell) for cell in table[name]], object)
    return table.rename(columns=guarded).to_csv(index=False, lineterminator="\n")


def unguarded(cell: str) -> str:
    """A cell as it was before `spreadsheet_text` guarded it."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def html_page(title: str, body: str) -> str:
    """A page that needs no other file. `title` is plain text, and `body` is HTML."""
    viewport = '<meta name="viewport" content="width=device-width, initial-scale=1">'
    head = f'<meta charset="utf-8">{viewport}<title>{escape(title)}</title><style>{_STYLE}</style>'
    return f'<!doctype html><html lang="en">{head}<h1>{escape(title)}</h1>{body}</html>'
