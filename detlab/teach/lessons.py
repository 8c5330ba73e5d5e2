"""Finding, reading and writing lesson notebooks."""

from collections.abc import Sequence
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from detlab.core.errors import CourseError

SOLUTIONS, NOTEBOOKS = "solutions", "notebooks"


def notebooks_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.ipynb"))


def find_solutions(course: Path, lessons: Sequence[str] = ()) -> list[Path]:
    """The solutions named by number ("4", "04"), name or path. All of them when none is named."""
    solutions = notebooks_in(course / SOLUTIONS)
    if not solutions:
        raise CourseError(f"There are no lessons in {course / SOLUTIONS}. Run this in the course's folder.")
    chosen: set[Path] = set()
    for lesson in lessons:
        name = Path(lesson).stem.zfill(2)
        matches = {path for path in solutions if name in (path.stem, path.stem.split("_")[0])}
        if not matches:
            raise CourseError(
                f"There is no lesson {lesson}. Lessons: {', '.join(p.stem for p in solutions)}."
            )
        chosen |= matches
    return sorted(chosen) or solutions


def read_notebook(path: Path) -> NotebookNode:
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise CourseError(f"{path} cannot be read as a notebook.") from error


def notebook_bytes(notebook: NotebookNode) -> bytes:
    return (nbformat.writes(notebook) + "\n").encode()


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def has_tag(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])


def is_answer(cell: NotebookNode) -> bool:
    return bool(cell.metadata.get("nbgrader", {}).get("solution"))


def name_cell(path: Path, notebook: NotebookNode, cell: NotebookNode) -> str:
    label = cell.metadata.get("nbgrader", {}).get("grade_id") or cell.get("id")
    return f"{path.name}, cell {notebook.cells.index(cell) + 1} ({label})"


def forget_session(notebook: NotebookNode) -> None:
    """Remove the metadata that tells when, and on which machine, a notebook ran."""
    notebook.metadata.pop("widgets", None)
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    for cell in notebook.cells:
        for key in ("execution", "ExecuteTime"):
            cell.metadata.pop(key, None)
