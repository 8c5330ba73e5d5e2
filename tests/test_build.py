"""`detlab build` and `detlab refresh`."""

import re
import subprocess
import sys
from dataclasses import replace

import pytest
from nbformat.v4 import new_markdown_cell, new_output
from tiny_lessons import ANSWER, answer, code, edit, write_lesson

from detlab.cli import main
from detlab.core.downloads import DOWNLOADS
from detlab.core.paths import COURSE
from detlab.teach.lessons import NOTEBOOKS, code_cells, find_solutions, read_notebook
from detlab.teach.outputs import machine_path
from detlab.teach.student_copy import BEGIN, BEGIN_HIDDEN, END, END_HIDDEN, STUB, without_answers

PICTURE = "import matplotlib.pyplot as plt\nplt.plot([1]);"


@pytest.fixture
def course(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def copy(course):
    write_lesson(course, code("x = 1"), answer())
    assert main(["build"]) == 0
    return course / "notebooks" / "01_tiny.ipynb"


def complaint(capsys, *arguments):
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    return line


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (ANSWER, f"def double(x):\n    {STUB}"),
        (f"{BEGIN}\n# starter: guess = ...\nguess = 4\n{END}", "guess = ..."),
        (f"if a:\n  {BEGIN}\n  # starter: if b:\n  # starter:   c\n  d\n  {END}", "if a:\n  if b:\n    c"),
        (f"{BEGIN}\na\n{END}\nb\n{BEGIN}\nc\n{END}", f"{STUB}\nb\n{STUB}"),
    ],
)
def test_a_region_becomes_its_starter_or_a_stub(source, expected):
    assert without_answers(source) == expected


@pytest.mark.parametrize(
    "cell",
    [
        answer(f"{BEGIN}\nx = 1"),
        answer(f"x = 1\n{END}"),
        answer(f"{BEGIN}\n{BEGIN}\n{END}"),
        answer(f"{ANSWER}\n## begin solution\nx = 1\n## end solution"),
        answer("x = 1"),
        code(ANSWER),
        new_markdown_cell(ANSWER),
        code(f"{BEGIN_HIDDEN}\nassert x"),
        code(f"assert x\n{END_HIDDEN}"),
        code("# begin hidden test\nassert x\n# end hidden test"),
    ],
)
def test_bad_markers_name_the_notebook_and_cell(course, capsys, cell):
    write_lesson(course, code("pass"), cell)
    assert "01_tiny.ipynb, cell 2" in complaint(capsys, "build")
    assert not (course / "notebooks").exists()


def test_hidden_tests_stay_in_the_solution(course, copy):
    hidden = f"    {BEGIN_HIDDEN}\n    assert x\n    {END_HIDDEN}"
    write_lesson(course, code(f"for x in xs:\n{hidden}\n    print(x)\n\n{hidden}"))
    assert main(["build"]) == 0
    assert read_notebook(copy).cells[0].source == "for x in xs:\n    print(x)"


@pytest.mark.parametrize("solution", find_solutions(COURSE), ids=lambda path: path.stem)
def test_no_copy_asserts_a_trained_figure(solution):
    _, *cells = code_cells(read_notebook(COURSE / NOTEBOOKS / solution.name))  # the first asserts a wheel
    trains = any(re.search(r"\bTRAIN\b", cell.source) for cell in cells)
    # Elsewhere, an assertion that two ways of computing agree holds on any machine.
    at_risk = [cell.source for cell in cells if trains or "≈" in cell.source]
    assert [source for source in at_risk if re.search(r"(?m)^\s*assert\b|HIDDEN", source)] == []


def test_a_copy_keeps_ids_and_nothing_of_a_run(course, copy):
    cell = answer()
    cell.update(execution_count=1, outputs=[new_output("stream", text="secret")])
    cell.metadata.execution = {"iopub.status.idle": "secret"}
    write_lesson(course, cell, widgets={"state": "secret"})
    assert main(["build"]) == 0
    assert "secret" not in copy.read_text(encoding="utf-8")
    (copied,) = read_notebook(copy).cells
    assert (copied.id, copied.execution_count) == (cell.id, None)
    assert copied.metadata.nbgrader == cell.metadata.nbgrader


def test_building_is_deterministic(copy):
    first = copy.read_bytes()
    copy.unlink()
    assert main(["build"]) == main(["build", "--check"]) == 0
    assert copy.read_bytes() == first


def test_check_reports_drift_and_build_mends_it(course, copy, capsys):
    edit(course / "solutions" / copy.name, "x = 1", "x = 2")
    (course / "notebooks" / "03_old.ipynb").write_bytes(copy.read_bytes())
    write_lesson(course, answer(), name="02_new")
    line = complaint(capsys, "build", "--check")
    for drift in ("01_tiny.ipynb is changed", "02_new.ipynb is missing", "03_old.ipynb is extra"):
        assert drift in line
    assert "x = 1" in copy.read_text(encoding="utf-8")
    assert main(["build"]) == main(["build", "--check"]) == 0


@pytest.mark.parametrize("name", ["01_tiny.ipynb", "my_notes.ipynb"])
def test_a_students_work_is_never_overwritten_or_removed(copy, capsys, name):
    edit(copy, STUB, "return x + x")
    work = copy.replace(copy.with_name(name))
    assert name in complaint(capsys, "build")
    assert "return x + x" in work.read_text(encoding="utf-8")


@pytest.mark.parametrize("content", ["", "[]", "{}", "<<<<<<< HEAD"])
def test_a_damaged_notebook_is_one_line(course, copy, capsys, content):
    (course / "solutions" / copy.name).write_text(content)
    assert "cannot be read as a notebook" in complaint(capsys, "build")


def test_build_outside_the_course_says_where_to_run_it(course, capsys):
    assert "Run this in the course's folder" in complaint(capsys, "build")


def test_build_does_not_import_torch(copy):
    script = "import sys, detlab.cli; detlab.cli.main(['build']); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split()[-1] == "False"


def test_refresh_stores_tidy_outputs_and_builds(course, monkeypatch):
    (course / "pottery.jpg").touch()
    monkeypatch.setitem(DOWNLOADS, "pottery", replace(DOWNLOADS["pottery"], sha256=None))
    monkeypatch.setenv("DETLAB_DATA", str(course))
    monkeypatch.setenv("DETLAB_WITHOUT", "detr")
    path = write_lesson(
        course,
        code("from tqdm.auto import tqdm\nprint(1, flush=True)\nlist(tqdm(range(2)))\nprint(2)"),
        code("import os\nwithout = os.environ['DETLAB_WITHOUT']\n'detr' in without, 'pottery' in without"),
        code(PICTURE),
        code(PICTURE, "restricted-photo"),
        detlab={"downloads": ["detr", "pottery"]},
    )
    other = write_lesson(course, code("1 / 0"), name="02_other")
    assert main(["refresh", "1"]) == main(["build", "--check"]) == 0

    notebook = read_notebook(path)
    bars, pinned, free, restricted = (cell.outputs for cell in notebook.cells)
    assert [output.text for output in bars] == ["1\n2\n"]
    assert pinned[0].data["text/plain"] == "(True, False)"
    assert "image/png" in free[0].data and list(restricted[0].data) == ["text/plain"]
    assert notebook.metadata.detlab.stored_with == ["pottery"]
    assert "widgets" not in notebook.metadata and "version" not in notebook.metadata.language_info
    assert not any("execution" in cell.metadata for cell in notebook.cells)
    assert read_notebook(other).cells[0].execution_count is None


@pytest.mark.parametrize(
    ("source", "arguments", "expected"),
    [
        ("1 / 0", [], "ZeroDivisionError"),
        ("import nbformat\nprint(nbformat.__file__)", [], "a path of this machine"),
        ("1", ["--require", "fasterrcnn"], "Could not get fasterrcnn"),
        ("1", ["--require", "yolo"], "There is no download yolo"),
        ("1", ["09"], "There is no lesson 09"),
    ],
)
def test_a_failed_refresh_changes_nothing(course, capsys, monkeypatch, source, arguments, expected):
    monkeypatch.setenv("DETLAB_WITHOUT", "fasterrcnn")
    path = write_lesson(course, code(source))
    before = path.read_bytes()
    assert expected in complaint(capsys, "refresh", *arguments)
    assert path.read_bytes() == before


def test_machine_paths_are_told_from_addresses_and_pictures():
    assert machine_path({"text": ['File "/home/ada/a.py']}) == "/home/ada/a.py"
    assert machine_path(r"C:\Users\ada\a.py") == r"C:\Users\ada\a.py"
    assert machine_path(["https://example.org/home/a", "iVBOR/usr/w0K", "../solutions/02_iou.ipynb"]) is None
