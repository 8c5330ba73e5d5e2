"""What is to be marked: a lesson of the course, or an instructor's own notebook with its checks."""

import re
import runpy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from nbgrader.nbgraderformat import MetadataValidator, ValidationError
from nbgrader.utils import is_grade, is_solution

from detlab.checks import find_exercise
from detlab.checks.exercise import Exercise
from detlab.errors import CourseError
from detlab.paths import COURSE
from detlab.teach.lessons import find_solutions, read_notebook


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
    try:
        MetadataValidator().validate_nb(notebook)
    except ValidationError as error:
        raise CourseError(f"{path} is no valid nbgrader assignment: {error.message}") from error
    checks = {cell.metadata.nbgrader.grade_id: cell for cell in notebook.cells if is_grade(cell)}
    tasks = []
    heading = ""
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            headings = re.findall(r"^(?:#{2,6} +(.+)|\*\*(\d+)\.?\*\*)", cell.source, re.MULTILINE)
            heading = next((title or f"Task {number}" for title, number in reversed(headings)), heading)
        if not is_solution(cell):
            continue
        name = cell.metadata.nbgrader.grade_id
        if (check := checks.get(f"check-{name}")) is None:
            raise CourseError(f"{path}: the answer {name!r} needs a graded cell with the id check-{name}.")
        call = re.search(r"helpers\.check\([^,]+,\s*(\w+)", check.source)
        tasks.append(Task(name, call[1] if call else name, check.metadata.nbgrader.points, heading))
    if not tasks:
        raise CourseError(f"{path} has no answer cells.")
    module = path.with_suffix(".py")
    return Assignment(path, tasks, runpy.run_path(str(module))["exercises"] if module.is_file() else None)
