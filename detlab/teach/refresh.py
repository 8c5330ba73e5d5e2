"""`detlab refresh`: run the solutions and store their outputs."""

from collections.abc import Sequence
from pathlib import Path

from nbformat import NotebookNode

from detlab.core.downloads import DOWNLOADS, fetch, is_available
from detlab.core.errors import CourseError
from detlab.core.files import write_whole
from detlab.teach.build import build
from detlab.teach.execute import run_all
from detlab.teach.lessons import (
    code_cells,
    find_solutions,
    forget_session,
    has_tag,
    name_cell,
    notebook_bytes,
    read_notebook,
)
from detlab.teach.outputs import machine_path, storable


def refresh(course: Path, lessons: Sequence[str] = (), require: Sequence[str] = ()) -> None:
    solutions = find_solutions(course, lessons)
    for name in _known(require):
        fetch(name)
    for solution in solutions:
        wanted = _known(read_notebook(solution).metadata.get("detlab", {}).get("downloads", []))
        available = [name for name in wanted if is_available(name)]
        absent = ", ".join(name for name in wanted if name not in available)
        print(f"Running {solution.name}" + (f" without {absent}" if absent else ""), flush=True)
        notebook = run_all(solution, available)
        if wanted:
            notebook.metadata.detlab.stored_with = available
        _store(solution, notebook, pictures=all(DOWNLOADS[name].may_repost for name in available))
    build(course)


def _store(path: Path, notebook: NotebookNode, pictures: bool) -> None:
    forget_session(notebook)
    for cell in code_cells(notebook):
        cell.outputs = storable(cell.outputs, pictures or not has_tag(cell, "restricted-photo"))
        # Blanking the path would hide a warning that every student sees, and no later run would match.
        if found := machine_path(cell.outputs):
            raise CourseError(f"{name_cell(path, notebook, cell)} prints a path of this machine: {found}")
    write_whole(path, notebook_bytes(notebook))


def _known(names: Sequence[str]) -> list[str]:
    if unknown := [name for name in names if name not in DOWNLOADS]:
        raise CourseError(f"There is no download {', '.join(unknown)}. Downloads: {', '.join(DOWNLOADS)}.")
    return list(names)
