"""What is to be marked: a lesson of the course, or an instructor's own notebook with its checks."""

import re
import runpy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from nbformat import NotebookNode

from detlab.checks import find_exercise
from detlab.checks.exercise import Exercise
from detlab.core.errors import CourseError
from detlab.core.paths import COURSE
from detlab.teach.lessons import find_solutions, read_notebook


class _Role(msgspec.Struct):
    """A cell's nbgrader metadata."""

    grade_id: str = ""
    grade: bool = False
    solution: bool = False
    points: int | float | None = None


class Task(NamedTuple):
    name: str
    variable: str  # that holds the answer
    points: float
    heading: str  # as the notebook has it, such as "Try it yourself 3"


class Assignment(NamedTuple):
    path: Path
    tasks: list[Task]
    private: Callable[[str], Sequence[Exercise]] | None  # from a student's id to the checks

    def is_private(self, name: str, student_id: str) -> bool:
        """Whether its check is the instructor's, which students cannot run."""
        return self.private is not None and any(
            exercise.name == name for exercise in self.private(student_id)
        )

    def exercise(self, name: str, student_id: str) -> Exercise:
        own = {exercise.name: exercise for exercise in self.private(student_id)} if self.private else {}
        try:
            return own.get(name) or find_exercise(name)
        except ValueError:
            raise CourseError(
                f"The exercise {name!r} has no check in {self.path.with_suffix('.py')}."
            ) from None


def load_assignment(lesson: str) -> Assignment:
    path = Path(lesson).expanduser()
    path = path.absolute() if path.is_file() else find_solutions(COURSE, [lesson])[0]
    notebook = read_notebook(path)
    roles = _roles(path, notebook)
    checks = {
        role.grade_id: (cell, role.points or 0) for cell, role in zip(notebook.cells, roles) if role.grade
    }
    tasks = []
    heading = ""
    for cell, role in zip(notebook.cells, roles):
        if cell.cell_type == "markdown":
            headings = re.findall(r"^(?:#{2,6} +(.+)|\*\*(\d+)\.?\*\*)", cell.source, re.MULTILINE)
            heading = next((title or f"Task {number}" for title, number in reversed(headings)), heading)
        if not role.solution:
            continue
        name = role.grade_id
        if f"check-{name}" not in checks:
            raise CourseError(f"{path}: the answer {name!r} needs a graded cell with the id check-{name}.")
        check, points = checks[f"check-{name}"]
        call = re.search(r"helpers\.check\([^,]+,\s*(\w+)", check.source)
        tasks.append(Task(name, call[1] if call else name, points, heading))
    if not tasks:
        raise CourseError(f"{path} has no answer cells.")
    module = path.with_suffix(".py")
    return Assignment(path, tasks, runpy.run_path(str(module))["exercises"] if module.is_file() else None)


def _roles(path: Path, notebook: NotebookNode) -> list[_Role]:
    invalid = f"{path} is no valid nbgrader assignment"
    try:
        roles = [msgspec.convert(cell.metadata.get("nbgrader", {}), _Role) for cell in notebook.cells]
    except msgspec.ValidationError as error:
        raise CourseError(f"{invalid}: {error}.") from error
    ids = [role.grade_id for role in roles if role.grade or role.solution]
    for role in roles:
        if (role.grade or role.solution) and (not role.grade_id or ids.count(role.grade_id) > 1):
            raise CourseError(f"{invalid}: the grade_id {role.grade_id!r} is empty or used twice.")
        if role.grade and (role.points is None or role.points < 0):
            raise CourseError(f"{invalid}: {role.grade_id} needs 0 or more points.")
    return roles
