"""`detlab fetch`."""

import argparse

HELP = "download all that the lessons need, and report what is missing"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(options: argparse.Namespace) -> int:
    """Fetch them all. The status is 1 if one is still missing."""
    from detlab.teach.fetch import fetch_all

    return 0 if fetch_all() else 1
