"""`detlab refresh`."""

import argparse
from pathlib import Path

HELP = "run the solutions, store their outputs, and build"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The lessons to run, and the downloads that they must have."""
    parser.add_argument("lessons", nargs="*", metavar="LESSON", help="such as 04; default: all")
    parser.add_argument(
        "--require", nargs="+", default=[], metavar="NAME", help="downloads that must not be left out"
    )


def run(options: argparse.Namespace) -> None:
    """Refresh the course in the current folder."""
    from detlab.teach.refresh import refresh

    refresh(Path.cwd(), options.lessons, options.require)
