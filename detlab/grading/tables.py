"""The CSV files of grading, as they come back from a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from detlab.core.errors import CourseError
from detlab.labels.text import parse_numbers, read_text

MAX_MEGABYTES = 50


class Table(NamedTuple):
    """A CSV file's header and rows, with the line of each row. Each cell is kept as it was written."""

    path: Path
    header: list[str]
    rows: list[list[str]]
    lines: list[int]

    def column(self, heading: str) -> int | None:
        """Its place, whatever the case and spacing."""
        headings = [plain(cell) for cell in self.header]
        if headings.count(plain(heading)) > 1:
            raise CourseError(f"{self.path} has two columns called {heading!r}.")
        return headings.index(plain(heading)) if plain(heading) in headings else None

    def place(self, row: int) -> str:
        """The file and the line of a row, for an error message."""
        return f"{self.path}, line {self.lines[row]}"

    def number(self, row: int, column: int) -> float:
        """The points in a cell, with a decimal point or a decimal comma."""
        place = self.place(row)
        cell = self.rows[row][column]
        numbers = parse_numbers([[cell]], 1, lambda _: place)  # (1, 1)
        value = float(numbers[0, 0])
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
        rows, lines, is_whole = _split(text, delimiter)
        for at, (row, below) in enumerate(pairwise([*rows, []])):
            if not is_header(row, below):
                continue
            if not is_whole:
                raise CourseError(f"{path}, line {lines[-1] + 1}: a quotation mark is out of place.")
            return _table(path, row, rows[at + 1 :], lines[at + 1 :])
    raise CourseError(f"{path} is not {wanted}.")


def _split(text: str, delimiter: str) -> tuple[list[list[str]], list[int], bool]:
    """The rows that are not blank, the line on which each ends, and whether all the text could be read."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    rows = []
    lines = []
    try:
        for row in reader:
            if any(map(str.strip, row)):
                rows.append(row)
                lines.append(reader.line_num)
    except csv.Error:
        return rows, lines, False
    return rows, lines, True


def _table(path: Path, header: list[str], rows: list[list[str]], lines: list[int]) -> Table:
    while not header[-1].strip():
        header = header[:-1]
    table = Table(path, header, [], [])
    for row, line in zip(rows, lines):
        if any(map(str.strip, row[len(header) :])):
            raise CourseError(f"{path}, line {line}: there are more values than the header has columns.")
        padding = [""] * (len(header) - len(row))
        cells = row[: len(header)] + padding
        if cells != header:  # joined files repeat their header
            table.rows.append(cells)
            table.lines.append(line)
    return table
