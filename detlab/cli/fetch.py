"""`detlab fetch`."""

import argparse

HELP = "download all that the lessons need, and report what is missing"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(options: argparse.Namespace) -> int:
    from detlab.teach.fetch import fetch_all

    return int(not fetch_all())
