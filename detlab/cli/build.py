"""`detlab build`."""

import argparse
from pathlib import Path

HELP = "derive notebooks/ from solutions/"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Whether only to check, and where the lessons install from."""
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if they have drifted")
    parser.add_argument(
        "--repo", metavar="OWNER/NAME", help="write Colab badges and install lines for this GitHub fork"
    )
    parser.add_argument("--wheel", metavar="URL", help="have the lessons install from this wheel")


def run(options: argparse.Namespace) -> None:
    """Build the course in the current folder. Lessons that name no source get that of its GitHub remote."""
    from detlab.teach.address import github_remote, has_address, write_address
    from detlab.teach.build import build, check

    course = Path.cwd()
    if options.check:
        check(course)
        return
    repository = options.repo
    if not repository and (options.wheel or not has_address(course)):
        repository = github_remote(course)
    if repository or options.wheel:
        write_address(course, repository, options.wheel)
    build(course)
