"""Run All for each lesson, or those named (`02 06`): seconds, peak memory, and the figures that it trained."""

import sys
from functools import partial

from benchmarks.measuring import watched
from detlab.core.downloads import is_available
from detlab.core.paths import COURSE
from detlab.teach.execute import run_all
from detlab.teach.lessons import code_cells, find_solutions, read_notebook


def main() -> None:
    """Run each lesson with the downloads that can be had."""
    for lesson in find_solutions(COURSE, sys.argv[1:]):
        wanted = read_notebook(lesson).metadata.get("detlab", {}).get("downloads", [])
        available = [name for name in wanted if is_available(name)]
        notebook, seconds, gigabytes = watched(partial(run_all, lesson, available))
        print(f"{lesson.stem:<28}{seconds:6.1f} s {gigabytes:5.2f} GB", *available, flush=True)
        outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
        printed = "".join(output.get("text", "") for output in outputs)
        for line in printed.splitlines():
            if "≈" in line or "trained in" in line:
                print("   ", line)


if __name__ == "__main__":
    main()
