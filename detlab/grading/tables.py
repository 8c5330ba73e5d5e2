"""The CSV files of grading, as they come back from a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from detlab.core.errors import CourseError
from detlab.labels.text import parse_numbers, read_text

MAX_MEGABYTES = 50


class Table(NamedTuple):
    """Each cell is kept as it was written."""

    path: Path
    header: list[str]
    rows: list[list[str]]
    lines: list[int]

    def column(self, heading: str) -> int | None:
        """Its place, whatever the case and spacing."""
        headings = [*map(plain, self.header)]
        if headings.count(plain(heading)) > 1:
            raise CourseError(f"{self.path} has two columns called {heading!r}.")
        return headings.index(plain(heading)) if plain(heading) in headings else None

    def number(self, row: int, column: int) -> float:
        """With a decimal point or a decimal comma."""
        place, cell = f"{self.path}, line {self.lines[row]}", self.rows[row][column]
        value = float(parse_numbers([[cell]], 1, lambda _: place)[0, 0])
        if not 0 <= value < math.inf:
            raise CourseError(f"{place}: {cell!r} is no number of points.")
        return value


def plain(text: str) -> str:
    """Only its letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", text.casefold())


def read_table(path: Path, is_header: Callable[[list[str], list[str]], bool], wanted: str) -> Table:
    """`is_header` gets a row and the one below it. Title rows and blank rows are left out."""
    if not path.is_file():
        raise CourseError(f"There is no file at {path}.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise CourseError(f"{path} is a workbook. Save it as CSV, in UTF-8.")
    text = read_text(path, MAX_MEGABYTES)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # Moodle puts whole essays in a cell
    for delimiter in ",;\t|":
        stream = io.StringIO(text, newline="")
        reader = csv.reader(stream, delimiter=delimiter, strict=True)
        rows: list[tuple[list[str], int]] = []
        problem = ""
        try:
            rows.extend((row, reader.line_num) for row in reader if any(map(str.strip, row)))
        except csv.Error:
            problem = f"{path}, line {rows[-1][1] + 1 if rows else 1}: a quotation mark is out of place."
        for at, (row, _) in enumerate(rows):
            if is_header(row, rows[at + 1][0] if at + 1 < len(rows) else []):
                if problem:
                    raise CourseError(problem)
                return _table(path, row, rows[at + 1 :])
    raise CourseError(f"{path} is not {wanted}.")


def _table(path: Path, header: list[str], rows: list[tuple[list[str], int]]) -> Table:
    while not header[-1].strip():
        header = header[:-1]
    table = Table(path, header, [], [])
    for row, line in rows:
        if any(map(str.strip, row[len(header) :])):
            raise CourseError(f"{path}, line {line}: there are more values than the header has columns.")
        cells = (row + [""] * len(header))[: len(header)]
        if cells != header:  # joined files repeat their header
            table.rows.append(cells)
            table.lines.append(line)
    return table
