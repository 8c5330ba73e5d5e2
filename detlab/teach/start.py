"""`detlab start`: a folder of one's own to work in, and JupyterLab on it."""

import os
import subprocess
import sys
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from uuid import uuid4

from detlab.core.errors import CourseError
from detlab.core.files import write_whole
from detlab.core.paths import COURSE
from detlab.teach.lessons import NOTEBOOKS, SOLUTIONS, notebook_bytes, notebooks_in, read_notebook
from detlab.teach.versions import digest, origin, parse_notebook, stamp

REPLACED = ".replaced"
_OUTDATED = "Kept yours, though there is a newer version, in"
_DAMAGED = "Kept, though it cannot be read as a notebook, in"


def copy_course(folder: Path) -> None:
    """Copies what is missing, and updates what the student has not changed."""
    needs_advice = False
    for part in (NOTEBOOKS, SOLUTIONS):
        lessons = notebooks_in(COURSE / part)
        if not lessons:
            raise CourseError(f"There are no lessons in {COURSE / part}. Install the course again.")
        done: defaultdict[str, list[str]] = defaultdict(list)
        for lesson in lessons:
            done[_update(folder / part / lesson.name, lesson)].append(lesson.stem)
        for verb, names in done.items():
            print(f"{verb} {folder / part}: {', '.join(names)}", flush=True)
        needs_advice |= _OUTDATED in done or _DAMAGED in done
    if needs_advice:
        print("To get the new version of a notebook that was kept, rename yours and start again.", flush=True)


def _update(path: Path, lesson: Path) -> str:
    """Says what it did."""
    newest = stamp(read_notebook(lesson))
    if path.exists() and not path.stat().st_size:
        # A failed save empties the file. Jupyter's checkpoint is then all that is left, until the next save.
        checkpoint = path.parent / ".ipynb_checkpoints" / f"{path.stem}-checkpoint.ipynb"
        saved = parse_notebook(checkpoint.read_bytes()) if checkpoint.is_file() else None
        if saved and digest(saved) != origin(saved, lesson):
            write_whole(path, checkpoint.read_bytes())
            return "Restored an empty file from Jupyter's checkpoint in"
    if not path.exists() or not path.stat().st_size:
        write_whole(path, notebook_bytes(newest))
        return "Copied to"

    content = path.read_bytes()
    if (copy := parse_notebook(content)) is None:
        return _DAMAGED
    if digest(copy) == digest(newest):
        return "Up to date in"
    if digest(copy) != origin(copy, lesson):
        return "Kept yours in" if origin(copy, lesson) == digest(newest) else _OUTDATED
    # Its text is all ours, but its outputs may have taken the student an hour.
    write_whole(path.parent / REPLACED / f"{path.stem}-{uuid4().hex[:8]}.ipynb", content)
    write_whole(path, notebook_bytes(newest))
    return "Updated in"


def open_lab(folder: Path) -> int:
    if find_spec("jupyterlab") is None:
        raise CourseError(
            f"The lessons are in {folder}, but JupyterLab is not installed. "
            'In the course\'s folder, run: pip install ".[lab]"'
        )
    first = notebooks_in(folder / NOTEBOOKS)[0].name
    command = [sys.executable, "-m", "jupyterlab", f"--LabApp.default_url=/lab/tree/{NOTEBOOKS}/{first}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in a container, where Jupyter would refuse to start
        command.append("--allow-root")
    # Hides nbgrader's Validate button, which would call every wrong answer right.
    settings = [str(Path(__file__).with_name("jupyter")), os.environ.get("JUPYTER_CONFIG_PATH")]
    environment = os.environ | {"JUPYTER_CONFIG_PATH": os.pathsep.join(filter(None, settings))}
    with subprocess.Popen(command, cwd=folder, env=environment) as lab:
        while True:
            try:
                return lab.wait()
            except KeyboardInterrupt:  # JupyterLab gets the Ctrl-C too, and asks whether to shut down
                continue
