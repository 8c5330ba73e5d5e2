"""Telling the user what was left out, without stopping."""

import sys

from tqdm import tqdm


def tell(message: str) -> None:
    """One line on standard error, which keeps clear of a progress bar, and of a table on standard output."""
    tqdm.write(f"detlab: {message}", file=sys.stderr)
