"""A CSV file as people save it: any separator, title rows above the header, and numbers spelled their way."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from detlab.core.errors import LabelError
from detlab.core.files import unguarded
from detlab.labels.text import parse_numbers, read_text

Spellings = Mapping[str, str]  # for each column, the headings that it goes by
HEADER_WITHIN = 50  # lines
_DELIMITERS = ",;\t|"
_BLANKS = {"", "nan", "na", "n/a", "null", "none"}
_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")


class Sheet(NamedTuple):
    """The rows of a file, as text, with the place of each known column."""

    path: Path
    header: list[str]
    columns: dict[str, int]
    rows: list[list[str]]
    lines: list[int]
    delimiter: str
    has_header: bool

    def locate(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def candidates(self, spellings: Spellings, name: str) -> list[int]:
        """All the places that could be this column, best first."""
        headings = [_plain(cell) for cell in self.header]
        return [headings.index(spelling) for spelling in spellings[name].split() if spelling in headings]

    def unknown_columns(self, spellings: Spellings) -> list[int]:
        known = {"", *" ".join(spellings.values()).split()}
        return [at for at, cell in enumerate(self.header) if _plain(cell) not in known]

    def texts(self, name: str) -> list[str]:
        at = self.columns[name]
        cells = [row[at] for row in self.rows]
        plain = {cell: unguarded(cell.strip()) for cell in set(cells)}
        return [plain[cell] for cell in cells]

    def numbers(self, names: list[str], blank: str = "") -> np.ndarray:
        """(rows, columns)"""
        at = [self.columns[name] for name in names]
        return parse_numbers([[row[i] or blank for i in at] for row in self.rows], len(names), self.locate)

    def pixel_counts(self, names: list[str]) -> np.ndarray:
        """No photo is 2.000 pixels wide, so that is two thousand."""
        columns = [self.texts(name) for name in names]
        whole = {cell: cell or "nan" for column in columns for cell in set(column)}
        whole |= {cell: re.sub(r"\D", "", cell) for cell in whole if _THOUSANDS.fullmatch(cell)}
        return parse_numbers(
            [[whole[cell] for cell in row] for row in zip(*columns)], len(names), self.locate
        )

    def require_no_thousands(self, names: list[str]) -> None:
        """A spreadsheet that separates with semicolons may write 1400 as 1.400."""
        if self.delimiter == ",":
            return
        at = [self.columns[name] for name in names]
        pointed = [
            (row, cells[i].strip()) for row, cells in enumerate(self.rows) for i in at if "." in cells[i]
        ]
        if pointed and all(_THOUSANDS.fullmatch(cell) for _, cell in pointed):
            row, cell = pointed[0]
            raise LabelError(
                f"{self.locate(row)}: {cell!r} may be written with decimals or thousands. Write numbers as 1234.5."
            )

    def flags(self, name: str) -> np.ndarray:
        meanings = dict.fromkeys(["", "0", "0.0", "false", "no"], False)
        meanings |= dict.fromkeys(["1", "1.0", "true", "yes"], True)
        cells = [cell.lower() for cell in self.texts(name)]
        for row, cell in enumerate(cells):
            if cell not in meanings:
                raise LabelError(f"{self.locate(row)}: `{name}` should be 0 or 1, not {cell!r}.")
        return np.array([meanings[cell] for cell in cells], bool)

    def parted(self, names: list[str]) -> tuple["Sheet", "Sheet"]:
        """The rows that have something in these columns, and those that have not."""
        first, *others = (self.columns[name] for name in names)
        blank = {
            number
            for number, row in enumerate(self.rows)
            if row[first].strip().lower() in _BLANKS
            and all(row[at].strip().lower() in _BLANKS for at in others)
        }
        return self._only([n for n in range(len(self.rows)) if n not in blank]), self._only(sorted(blank))

    def _only(self, rows: list[int]) -> "Sheet":
        return self._replace(rows=[self.rows[row] for row in rows], lines=[self.lines[row] for row in rows])


def columns_of(header: list[str], spellings: Spellings) -> dict[str, int]:
    """The best place for each column that the header has."""
    headings = [_plain(cell) for cell in header]
    found = {name: [word for word in words.split() if word in headings] for name, words in spellings.items()}
    return {name: headings.index(words[0]) for name, words in found.items() if words}


def first_rows(head: str) -> Iterator[list[str]]:
    """The first rows, under each separator in turn."""
    for delimiter in _DELIMITERS:
        with suppress(csv.Error):
            yield from islice(csv.reader(io.StringIO(head, newline=None), delimiter=delimiter), HEADER_WITHIN)


def read_sheet(
    path: Path,
    spellings: Spellings,
    is_header: Callable[[list[str]], bool],
    wanted: str,
    missing_header: Callable[[list[str]], list[str] | None] = lambda row: None,
) -> Sheet:
    """`missing_header` gives the header that a row of data implies, for a file that has none."""
    text = read_text(path)
    start = "".join(islice(io.StringIO(text[: 2**20], newline=None), HEADER_WITHIN))
    for delimiter in _DELIMITERS:
        try:
            rows = list(csv.reader(io.StringIO(start), delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            continue
        if headers := [number for number, row in enumerate(rows) if is_header(row)]:
            return _read_rows(path, text, delimiter, rows[headers[0]], spellings, headers[0] + 1, True)
        if header := next(filter(None, map(missing_header, rows)), None):
            first = next(number for number, row in enumerate(rows) if row and "." in row[0])
            return _read_rows(path, text, delimiter, header, spellings, first, False)
    raise LabelError(
        f"{path}: none of the first {HEADER_WITHIN} lines is a header with the columns {wanted}."
    )


def _read_rows(
    path: Path,
    text: str,
    delimiter: str,
    header: list[str],
    spellings: Spellings,
    skip: int,
    has_header: bool,
) -> Sheet:
    sheet = Sheet(path, header, columns_of(header, spellings), [], [], delimiter, has_header)
    headings = [_plain(cell) for cell in header]
    if twice := [header[at] for at in sheet.columns.values() if headings.count(headings[at]) > 1]:
        raise LabelError(f"{path} has two columns called {twice[0]!r}.")
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in islice(reader, skip, None):
            if len(row) > len(header) and any(map(str.strip, row[len(header) :])):
                raise LabelError(
                    f"{path}, line {reader.line_num}: there are more values than the header has columns. "
                    f"Does one of them hold a {delimiter!r}?"
                )
            if any(map(str.strip, row)) and row != header:  # joined files repeat their header
                sheet.rows.append(row + [""] * (len(header) - len(row)))
                sheet.lines.append(reader.line_num)
    except csv.Error as error:
        raise LabelError(
            f"{path}, line {reader.line_num}: {error}. Is a quotation mark left open?"
        ) from error
    return sheet


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())
