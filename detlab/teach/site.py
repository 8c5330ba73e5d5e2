"""`detlab site`: the lessons with their stored outputs, and the docs, as pages and slides that need no network."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace

from detlab.core.errors import CourseError
from detlab.core.files import write_whole
from detlab.teach.lessons import (
    NOTEBOOKS,
    SOLUTIONS,
    find_solutions,
    is_answer,
    notebook_bytes,
    read_notebook,
)
from detlab.teach.slides import write_deck
from detlab.teach.student_copy import without_answers

_MARK = ".detlab-site"
_SETTINGS = {
    "project": "Detection Lab",
    "html_title": "Detection Lab",
    "html_theme": "furo",
    "extensions": ["myst_nb", __name__],
    "nb_execution_mode": "off",
    "nb_code_prompt_show": "Show the solution",
    "nb_code_prompt_hide": "Hide the solution",
    "myst_enable_extensions": ["dollarmath"],
    "myst_heading_anchors": 3,
    "html_math_renderer": "mathml",
    "html_show_copyright": False,
    "html_copy_source": False,
    "html_show_search_summary": False,  # a page opened from a file may not fetch the others
    "html_theme_options": {"top_of_page_buttons": []},
    "suppress_warnings": ["myst.header", "toc.not_included"],
}


def build_site(course: Path, out: Path) -> None:
    if out.exists() and any(out.iterdir()) and not (out / _MARK).exists():
        raise CourseError(f"{out} holds other files. Name a new folder for the site.")
    write_whole(out / _MARK, b"")
    with TemporaryDirectory() as scratch, docutils_namespace():
        source = Path(scratch, "source")
        _gather(course, source)
        app = Sphinx(
            source, None, out, Path(scratch, "trees"), "html", confoverrides=dict(_SETTINGS), status=None
        )
        app.build(force_all=True)
    print(f"Open {out / 'index.html'}. Each lesson links to its slides.")


def setup(app: Sphinx) -> None:
    """Sphinx calls this. Browsers show MathML by themselves, so the maths needs no script."""

    def visit(translator: Any, node: nodes.Element) -> None:
        display = "block" if isinstance(node, nodes.math_block) else "inline"
        translator.body.append(convert(node.astext(), display=display))
        raise nodes.SkipNode

    def add_slides(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
        if page.startswith(f"{NOTEBOOKS}/"):
            name = f"{Path(page).name}.html"
            write_deck(Path(app.outdir, "slides", name), context["body"])
            context["body"] = (
                f'<p style="text-align:right"><a href="../slides/{name}">Slides</a></p>{context["body"]}'
            )

    app.add_html_math_renderer("mathml", (visit, None), (visit, None))
    app.connect("html-page-context", add_slides)


def _gather(course: Path, source: Path) -> None:
    for path in find_solutions(course):
        write_whole(source / NOTEBOOKS / path.name, notebook_bytes(_for_reading(read_notebook(path))))
    if (course / "docs").is_dir():
        shutil.copytree(course / "docs", source / "docs")
    for name in ("CONTRIBUTING.md", "CHANGELOG.md", "LICENSE", "data/README.md"):
        if (course / name).is_file():
            write_whole(source / name, (course / name).read_bytes())
    readme = (
        (course / "README.md").read_text(encoding="utf-8")
        if (course / "README.md").is_file()
        else "# Lessons"
    )
    contents = "".join(
        f"\n```{{toctree}}\n:hidden:\n:glob:\n:caption: {caption}\n\n{folder}/*\n```\n"
        for caption, folder in [("Lessons", NOTEBOOKS), ("Manual", "docs")]
        if (source / folder).is_dir()
    )
    write_whole(
        source / "index.md", (readme.replace(f"]({SOLUTIONS}/", f"]({NOTEBOOKS}/") + contents).encode()
    )


def _for_reading(notebook: NotebookNode) -> NotebookNode:
    """Each exercise as the student gets it, with its solution folded below. Set-up and check cells are left out."""
    cells = []
    set_up = next(cell for cell in notebook.cells if cell.cell_type == "code")
    for cell in notebook.cells:
        if is_answer(cell):
            solution = re.sub(r"(?m)^\s*(### (BEGIN|END) SOLUTION|# starter:.*)\n?", "", cell.source).rstrip()
            cells += [
                new_code_cell(without_answers(cell.source)),
                new_code_cell(solution, metadata={"tags": ["hide-input"]}),
            ]
        elif cell is not set_up and not cell.metadata.get("nbgrader", {}).get("grade"):
            cell.source = re.sub(r"\n\n\[(Solution|!\[Open in Colab)\].*", "", cell.source)
            cell.source = re.sub(r"(?m)^ *### (BEGIN|END) HIDDEN TESTS\n?", "", cell.source).rstrip()
            alts = [
                output.get("metadata", {}).get("image/png", {}).get("alt", "")
                for output in cell.get("outputs", [])
            ]
            cell.metadata["mystnb"] = {"image": {"alt": " ".join(filter(None, alts))}} if any(alts) else {}
            cells.append(cell)
    notebook.cells = cells
    return notebook
