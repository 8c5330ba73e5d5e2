"""Reading a Canvas gradebook export or a Moodle grading worksheet: who is in it, and where their grades go."""

import re
from pathlib import Path
from typing import NamedTuple

from detlab.core.errors import CourseError
from detlab.grading.students import CANVAS, MOODLE
from detlab.grading.tables import Table, plain, read_table

_WANTED = (
    "a Canvas gradebook export (Grades > Export) or a Moodle grading worksheet "
    "(the assignment's submissions > Download grading worksheet), with its columns in their order"
)
_CANVAS_ASSIGNMENT = re.compile(r"(.*) \((\d+)\)")
_CANVAS_TOTAL = re.compile(r"(Current|Final|Override) (Score|Points|Grade)")  # the importer skips these
_PARTICIPANT = re.compile(r"([^\W\d]\D*)(\d+)")
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_NO = {"no", "nein", "non", "não", "nee", "нет", "아니오", "아니요", "いいえ", "否"}
_STATUS = {"status", "statut", "estado", "stato", "статус", "상태", "ステータス", "状态"}


class Enrolled(NamedTuple):
    """A student in the export."""

    row: int
    id: str
    name: str
    codes: list[str]  # student number, login, e-mail address
    locked: bool = False


class Export(NamedTuple):
    """The whole file, and the column that is to be filled."""

    system: str
    table: Table
    students: list[Enrolled]
    column: int
    maximum: float
    decimal_mark: str


class Wanted(NamedTuple):
    """Which of Canvas's assignments to fill. Without `column` or `new_column`, it is told by the `lesson`."""

    lesson: str
    max_score: float
    column: str | None = None
    new_column: str | None = None


def read_export(path: Path, wanted: Wanted) -> Export:
    """Refuses a file that could not be filled, or that its own system would not take back."""
    table = read_table(path, lambda row, below: _is_canvas(row) or _is_moodle(row, below), _WANTED)
    export = _canvas(table, wanted) if _is_canvas(table.header) else _moodle(table, wanted)
    lines: dict[str, int] = {}
    for student in export.students:
        line = table.lines[student.row]
        if lines.setdefault(student.id, line) != line:
            raise CourseError(f"{path}, line {line}: the id {student.id} is on line {lines[student.id]} too.")
    if not export.students:
        raise CourseError(f"There are no students in {path}.")
    return export


def _is_canvas(row: list[str]) -> bool:
    start = [*map(plain, row[:3])]
    return start[:2] == ["student", "id"] or start == ["lastname", "firstname", "id"]


def _is_moodle(row: list[str], below: list[str]) -> bool:
    """Its headings are in the instructor's language, so it is told by `Participant 123` in any language."""
    if min(len(row), len(below)) < 5 or not all(map(str.strip, row[:5])):
        return False
    return bool(_PARTICIPANT.fullmatch(below[0].strip())) and not re.search(r"\d", row[0])


def _canvas(table: Table, wanted: Wanted) -> Export:
    ids = 1 if plain(table.header[0]) == "student" else 2
    if (section := table.column("Section")) is None:
        raise CourseError(f"{table.path} lacks the column Section, which Canvas needs. Export it again.")
    points = next((at for at, row in enumerate(table.rows) if plain(row[0]) == "pointspossible"), None)
    if points is None:
        raise CourseError(f"{table.path} lacks the row Points Possible. Export it again.")
    logins = [at for at in range(ids + 1, section) if plain(table.header[at]).startswith("sis")]
    students = []
    for at, row in enumerate(table.rows):
        name = " ".join(row[:ids]).strip()
        if at == points or not (name or row[ids].strip()):  # the row that says "Manual Posting" has neither
            continue
        if not row[ids].strip().isdecimal():
            raise CourseError(f"{table.path}, line {table.lines[at]}: {row[ids]!r} is no Canvas ID.")
        students.append(Enrolled(at, row[ids].strip(), name, [row[login] for login in logins]))

    assignments = {
        at: match
        for at, heading in enumerate(table.header)
        if (match := _CANVAS_ASSIGNMENT.fullmatch(heading.strip())) and not _CANVAS_TOTAL.search(heading)
    }
    if wanted.new_column is None:
        column = _choose(table.path, assignments, wanted)
    else:
        column = max([section, *assignments]) + 1
        taken = [*table.header, *(match[1] for match in assignments.values())]
        title = wanted.new_column.strip()
        is_reserved = _CANVAS_TOTAL.search(title) or _CANVAS_ASSIGNMENT.fullmatch(title)
        if is_reserved or plain(title) in ["", *map(plain, taken)]:
            raise CourseError(f"Canvas would not take {title!r} for a new assignment. Choose another title.")
        column = column if assignments else len(table.header)  # custom columns must stay next to Section
        table.header.insert(column, title)
        for at, row in enumerate(table.rows):
            row.insert(column, f"{wanted.max_score:g}" if at == points else "")
    return _export(CANVAS, table, students, column, (points, column))


def _choose(path: Path, assignments: dict[int, re.Match[str]], wanted: Wanted) -> int:
    def words(text: str) -> set[str]:
        return {word.lstrip("0") for word in re.findall(r"\d+|[^\W\d_]+", text.casefold())}

    if wanted.column is not None:
        fits = [
            at
            for at, match in assignments.items()
            if plain(wanted.column) in map(plain, [match[0], *match.groups()])
        ]
    else:
        lesson = words(wanted.lesson)
        topic = {word for word in lesson if not word.isdecimal()}
        # "HW 1: IoU" is lesson 02_iou, but "Homework 2" is not homework_1.
        needed = topic if re.match(r"\d+_\D", wanted.lesson) else lesson
        fits = [at for at, match in assignments.items() if needed and needed <= words(match[1])]
        if len(assignments) == 1:
            fits = [*assignments]
    if len(fits) != 1:
        raise CourseError(
            f"Which column of {path} is this assignment? Name it by its title or number with --column, or add "
            f"one with --new-column TITLE. It has: {'; '.join(m[0] for m in assignments.values()) or 'none'}."
        )
    return fits[0]


def _moodle(table: Table, wanted: Wanted) -> Export:
    if wanted.column is not None or wanted.new_column is not None:
        raise CourseError(f"{table.path} is Moodle's, and holds one assignment. Name no column for it.")
    maximum = _maximum_column(table)
    if plain(table.header[0]) == "identifier" and table.column("Last modified (grade)") is None:
        raise CourseError(f"{table.path} lacks Last modified (grade), which Moodle needs. Download it again.")
    is_anonymous = plain(table.header[1]) in _STATUS
    numbers = [at for at in (table.column("ID number"), table.column("Username")) if at is not None]
    students = []
    for at, row in enumerate(table.rows):
        if not (participant := _PARTICIPANT.fullmatch(row[0].strip())):
            raise CourseError(f"{table.path}, line {table.lines[at]}: {row[0]!r} is no Moodle identifier.")
        codes = [row[number] for number in numbers] + [cell for cell in row[:maximum] if "@" in cell]
        # "Grade can be changed" comes next, or after the state of a marking workflow.
        locked = any(plain(cell) in _NO for cell in row[maximum + 1 : maximum + 3])
        students.append(Enrolled(at, participant[2], row[0 if is_anonymous else 1].strip(), codes, locked))
    return _export(MOODLE, table, students, maximum - 1, (0, maximum))


def _maximum_column(table: Table) -> int:
    """In any language: the same number in every row, after the grades and before a word."""
    columns = [{cell.strip() for cell in cells} for cells in zip(*table.rows)]
    fits = [
        at
        for at in range(2, len(columns) - 1)
        if len(columns[at]) == 1
        and all(map(_NUMBER.fullmatch, (columns[at - 1] - {"", "-"}) | columns[at]))
        and all(cell[:1].isalpha() for cell in columns[at + 1])
    ]
    if (named := table.column("Maximum grade")) is not None and table.column("Grade") == named - 1:
        if len({table.number(row, named) for row in range(len(table.rows))}) > 1:
            raise CourseError(f"{table.path} has more than one maximum grade. Download it again.")
        return named
    if len(fits) != 1 or plain(table.header[0]) == "identifier":
        raise CourseError(
            f"{table.path} has no column of grades with the maximum grade next to it. It must be a grading "
            "worksheet as Moodle wrote it, of an assignment that is graded in points and not on a scale."
        )
    return fits[0]


def _export(
    system: str, table: Table, students: list[Enrolled], column: int, maximum_at: tuple[int, int]
) -> Export:
    row, at = maximum_at
    if not table.rows[row][at].strip() or not (maximum := table.number(row, at)):
        raise CourseError(
            f"{table.path}: {table.header[column]!r} is worth no points. Give it some in {system}."
        )
    return Export(system, table, students, column, maximum, "," if "," in table.rows[row][at] else ".")
