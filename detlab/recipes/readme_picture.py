"""Remake the README's picture, from a stored output of lesson 07."""

import base64

from detlab.core.paths import COURSE
from detlab.teach.lessons import code_cells, find_solutions, read_notebook


def main() -> None:
    """Copy the picture of the best detections."""
    lesson = read_notebook(find_solutions(COURSE, ["07"])[0])
    cell = next(cell for cell in code_cells(lesson) if "best detection" in cell.source)
    picture = cell.outputs[-1].data["image/png"]
    (COURSE / "docs" / "people.png").write_bytes(base64.b64decode(picture))


if __name__ == "__main__":
    main()
