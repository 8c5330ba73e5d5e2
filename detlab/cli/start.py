"""`detlab start`."""

import argparse
from pathlib import Path

HELP = "copy or update the lessons, and open JupyterLab on them"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The folder to work in, and whether to open it."""
    parser.add_argument("folder", nargs="?", default="work", type=Path, metavar="DIR", help="default: work")
    parser.add_argument("--no-open", action="store_true", help="only copy the lessons")


def run(options: argparse.Namespace) -> int:
    """Copy the lessons, and run JupyterLab until it is shut down."""
    from detlab.teach.start import copy_course, open_lab

    folder = options.folder.expanduser()
    copy_course(folder)
    return 0 if options.no_open else open_lab(folder)
