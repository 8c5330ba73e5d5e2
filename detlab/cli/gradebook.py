"""`detlab gradebook`."""

import argparse
from pathlib import Path

from detlab.cli.shared import add_column_options

HELP = "fill a copy of a Canvas or Moodle export with grades"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The reviewed grades, the export, and its column to fill."""
    parser.add_argument("grades", type=Path, metavar="GRADES", help="from `detlab grade`, as you reviewed it")
    parser.add_argument("export", type=Path, metavar="EXPORT", help="a CSV from Canvas or Moodle")
    add_column_options(parser)


def run(options: argparse.Namespace) -> None:
    """Write a filled copy of the export beside the grades."""
    from detlab.grading.exports import Wanted, read_export
    from detlab.grading.gradebook import read_grades, write_gradebook

    grades = read_grades(options.grades)
    wanted = Wanted("", grades[0].max_score, options.column, options.new_column)
    export = read_export(options.export, wanted)
    write_gradebook(export, grades, options.grades)
