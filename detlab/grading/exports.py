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
    start = [plain(cell) for cell in row[:3]]
    return start[:2] == ["student", "id"] or start == ["lastname", "firstname", "id"]


def _is_moodle(row: list[str], below: list[str]) -> bool:
    """Its headings are in the instructor's language, so it is told by `Participant 123` in any language."""
    if min(len(row), len(below)) < 5 or not all(map(str.strip, row[:5])):
        return False
    return bool(_PARTICIPANT.fullmatch(below[0].strip())) and not re.search(r"\d", row[0])


def _canvas(table: Table, wanted: Wanted) -> Export:
    section = table.column("Section")
    if section is None:
        raise CourseError(f"{table.path} lacks the column Section, which Canvas needs. Export it again.")
    row_names = [plain(row[0]) for row in table.rows]
    if "pointspossible" not in row_names:
        raise CourseError(f"{table.path} lacks the row Points Possible. Export it again.")
    points_row = row_names.index("pointspossible")

    students = _canvas_students(table, section, points_row)
    if wanted.new_column is None:
        column = _choose(table, wanted)
    else:
        column = _add_assignment(table, wanted.new_column.strip(), section)
        table.rows[points_row][column] = f"{wanted.max_score:g}"
    return _export(CANVAS, table, students, column, (points_row, column))


def _canvas_students(table: Table, section: int, points_row: int) -> list[Enrolled]:
    id_column = 1 if plain(table.header[0]) == "student" else 2  # after one or two columns of names
    logins = [at for at in range(id_column + 1, section) if plain(table.header[at]).startswith("sis")]
    students = []
    for at, row in enumerate(table.rows):
        name = " ".join(row[:id_column]).strip()
        student_id = row[id_column].strip()
        if at == points_row or not (name or student_id):  # the row that says "Manual Posting" has neither
            continue
        if not student_id.isdecimal():
            raise CourseError(f"{table.place(at)}: {row[id_column]!r} is no Canvas ID.")
        students.append(Enrolled(at, student_id, name, [row[login] for login in logins]))
    return students


def _canvas_assignments(table: Table) -> dict[int, re.Match[str]]:
    """By column, its heading: the groups are the title and the number."""
    assignments = {}
    for at, heading in enumerate(table.header):
        match = _CANVAS_ASSIGNMENT.fullmatch(heading.strip())
        if match and not _CANVAS_TOTAL.search(heading):
            assignments[at] = match
    return assignments


def _add_assignment(table: Table, title: str, section: int) -> int:
    """Inserts an empty column after the other assignments, and gives its place."""
    assignments = _canvas_assignments(table)
    taken = [*table.header, *(match[1] for match in assignments.values())]
    is_reserved = _CANVAS_TOTAL.search(title) or _CANVAS_ASSIGNMENT.fullmatch(title)
    if is_reserved or not plain(title) or plain(title) in map(plain, taken):
        raise CourseError(f"Canvas would not take {title!r} for a new assignment. Choose another title.")
    # Without any, it goes last: custom columns must stay next to Section.
    column = max(section, *assignments) + 1 if assignments else len(table.header)
    table.header.insert(column, title)
    for row in table.rows:
        row.insert(column, "")
    return column


def _choose(table: Table, wanted: Wanted) -> int:
    assignments = _canvas_assignments(table)
    if wanted.column is not None:
        fits = [at for at, heading in assignments.items() if _is_called(heading, wanted.column)]
    elif len(assignments) == 1:
        fits = list(assignments)
    else:
        fits = [at for at, heading in assignments.items() if _is_about(heading[1], wanted.lesson)]
    if len(fits) != 1:
        headings = "; ".join(heading[0] for heading in assignments.values()) or "none"
        raise CourseError(
            f"Which column of {table.path} is this assignment? Name it by its title or number with --column, or add "
            f"one with --new-column TITLE. It has: {headings}."
        )
    return fits[0]


def _is_called(heading: re.Match[str], name: str) -> bool:
    title, number = heading.groups()
    return plain(name) in (plain(heading[0]), plain(title), plain(number))


def _is_about(title: str, lesson: str) -> bool:
    """The title "HW 1: IoU" is about lesson 02_iou, but "Homework 2" is not about homework_1."""
    needed = _words(lesson)
    if re.match(r"\d+_\D", lesson):
        needed = {word for word in needed if not word.isdecimal()}
    return bool(needed) and needed <= _words(title)


def _words(text: str) -> set[str]:
    return {word.lstrip("0") for word in re.findall(r"\d+|[^\W\d_]+", text.casefold())}


def _moodle(table: Table, wanted: Wanted) -> Export:
    if wanted.column is not None or wanted.new_column is not None:
        raise CourseError(f"{table.path} is Moodle's, and holds one assignment. Name no column for it.")
    maximum = _maximum_column(table)
    if plain(table.header[0]) == "identifier" and table.column("Last modified (grade)") is None:
        raise CourseError(f"{table.path} lacks Last modified (grade), which Moodle needs. Download it again.")
    is_anonymous = plain(table.header[1]) in _STATUS
    name_column = 0 if is_anonymous else 1
    numbers = [at for at in (table.column("ID number"), table.column("Username")) if at is not None]
    students = []
    for at, row in enumerate(table.rows):
        participant = _PARTICIPANT.fullmatch(row[0].strip())
        if not participant:
            raise CourseError(f"{table.place(at)}: {row[0]!r} is no Moodle identifier.")
        codes = [row[number] for number in numbers] + [cell for cell in row[:maximum] if "@" in cell]
        # "Grade can be changed" comes next, or after the state of a marking workflow.
        locked = any(plain(cell) in _NO for cell in row[maximum + 1 : maximum + 3])
        students.append(Enrolled(at, participant[2], row[name_column].strip(), codes, locked))
    return _export(MOODLE, table, students, maximum - 1, (0, maximum))


def _maximum_column(table: Table) -> int:
    """Where the maximum grade stands. It is told by its English heading, or else by its values."""
    named = table.column("Maximum grade")
    if named is not None and table.column("Grade") == named - 1:
        maxima = {table.number(row, named) for row in range(len(table.rows))}
        if len(maxima) > 1:
            raise CourseError(f"{table.path} has more than one maximum grade. Download it again.")
        return named

    columns = [{cell.strip() for cell in cells} for cells in zip(*table.rows)]
    fits = [at for at in range(2, len(columns) - 1) if _may_be_maximum(columns, at)]
    if len(fits) != 1 or plain(table.header[0]) == "identifier":
        raise CourseError(
            f"{table.path} has no column of grades with the maximum grade next to it. It must be a grading "
            "worksheet as Moodle wrote it, of an assignment that is graded in points and not on a scale."
        )
    return fits[0]


def _may_be_maximum(columns: list[set[str]], at: int) -> bool:
    """In any language: the same number in every row, after the grades and before a word."""
    grades = columns[at - 1] - {"", "-"}
    are_numbers = all(map(_NUMBER.fullmatch, grades | columns[at]))
    words_follow = all(cell[:1].isalpha() for cell in columns[at + 1])
    return len(columns[at]) == 1 and are_numbers and words_follow


def _export(
    system: str, table: Table, students: list[Enrolled], column: int, maximum_at: tuple[int, int]
) -> Export:
    row, at = maximum_at
    cell = table.rows[row][at]
    maximum = table.number(row, at) if cell.strip() else 0
    if not maximum:
        title = table.header[column]
        raise CourseError(f"{table.path}: {title!r} is worth no points. Give it some in {system}.")
    decimal_mark = "," if "," in cell else "."
    return Export(system, table, students, column, maximum, decimal_mark)
