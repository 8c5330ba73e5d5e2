"""Notebooks of a few cells, for testing the tools that handle lessons."""

from nbformat.v4 import new_code_cell, new_notebook

from detlab.core.files import write_whole
from detlab.teach.lessons import notebook_bytes

ANSWER = "def double(x):\n    ### BEGIN SOLUTION\n    return 2 * x\n    ### END SOLUTION"


def code(source, *tags):
    return new_code_cell(source, metadata={"tags": list(tags)})


def answer(source=ANSWER):
    return new_code_cell(source, metadata={"nbgrader": {"solution": True, "grade_id": "double"}})


def write_lesson(course, *cells, name="01_tiny", **metadata):
    path = course / "solutions" / f"{name}.ipynb"
    write_whole(path, notebook_bytes(new_notebook(cells=list(cells), metadata=metadata)))
    return path


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8", newline="\n")
