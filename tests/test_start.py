"""`detlab start`."""

import sys

import pytest
from nbformat.v4 import new_markdown_cell, new_output
from tiny_lessons import answer, code, write_lesson

from detlab.cli import main
from detlab.teach import start, versions
from detlab.teach.build import build
from detlab.teach.lessons import notebook_bytes, read_notebook


@pytest.fixture(autouse=True)
def course(tmp_path, monkeypatch):
    course = tmp_path / "course"
    for name in ("01_tiny", "02_tiny"):
        write_lesson(course, answer(), name=name)
    build(course)
    monkeypatch.setattr(start, "COURSE", course)
    monkeypatch.chdir(tmp_path)
    return course


def contents(folder):
    return {path.relative_to(folder): read_notebook(path).cells for path in folder.glob("*/*.ipynb")}


def publish(course):
    write_lesson(course, code("newer = True"), answer())
    build(course)


def rewrite(path, change):
    notebook = read_notebook(path)
    change(notebook)
    path.write_bytes(notebook_bytes(notebook))
    return path.read_bytes()


def run(notebook):
    notebook.cells[0].update(execution_count=1, outputs=[new_output("stream", text="an hour's training")])
    notebook.cells.append(code(""))


each_part = pytest.mark.parametrize("part", ["notebooks", "solutions"])


def test_the_course_is_copied_to_work(course, tmp_path):
    assert main(["start", "--no-open"]) == 0
    assert contents(tmp_path / "work") == contents(course)


def test_starting_again_keeps_work_and_restores_what_is_missing(tmp_path, capsys):
    main(["start", "Übung 1", "--no-open"])
    mine, deleted = sorted((tmp_path / "Übung 1" / "notebooks").iterdir())
    mine.write_text("my work")
    deleted.unlink()
    capsys.readouterr()
    assert main(["start", "Übung 1", "--no-open"]) == 0
    assert mine.read_text() == "my work" and deleted.exists()
    kept, copied, _, advice = capsys.readouterr().out.splitlines()
    assert copied.startswith("Copied") and copied.endswith(": 02_tiny")
    assert "cannot be read" in kept and kept.endswith(": 01_tiny") and "rename yours" in advice


@each_part
def test_a_notebook_that_was_only_run_is_updated_when_there_is_a_newer_one(course, tmp_path, part):
    main(["start", "--no-open"])
    path = tmp_path / "work" / part / "01_tiny.ipynb"
    ran = rewrite(path, run)
    main(["start", "--no-open"])
    assert path.read_bytes() == ran
    publish(course)
    main(["start", "--no-open"])
    assert contents(tmp_path / "work") == contents(course)
    assert [old.read_bytes() for old in (path.parent / start.REPLACED).iterdir()] == [ran]


@each_part
@pytest.mark.parametrize(
    "change",
    [
        lambda notebook: notebook.cells.append(new_markdown_cell("my note")),
        lambda notebook: notebook.cells[0].update(source=notebook.cells[0].source + "  # why?"),
        lambda notebook: notebook.cells.pop(),
    ],
)
def test_a_changed_notebook_is_kept_and_named_once_it_is_outdated(course, tmp_path, capsys, part, change):
    main(["start", "--no-open"])
    path = tmp_path / "work" / part / "01_tiny.ipynb"
    mine = rewrite(path, change)
    main(["start", "--no-open"])
    assert "newer" not in capsys.readouterr().out
    publish(course)
    main(["start", "--no-open"])
    said = capsys.readouterr().out
    assert f"newer version, in {path.parent.relative_to(tmp_path)}: 01_tiny\n" in said and "rename" in said
    assert path.read_bytes() == mine


def test_a_solution_from_the_first_release_is_known_without_a_stamp(course, tmp_path, monkeypatch):
    old = write_lesson(tmp_path / "work", code("old = True"))
    monkeypatch.setitem(
        versions._FIRST_RELEASE, "solutions/01_tiny.ipynb", versions.digest(read_notebook(old))
    )
    main(["start", "--no-open"])
    assert contents(tmp_path / "work") == contents(course)


def test_an_empty_file_comes_back_from_its_checkpoint_or_the_course(course, tmp_path):
    main(["start", "--no-open"])
    worked, other = sorted((tmp_path / "work/notebooks").iterdir())
    mine = rewrite(worked, lambda notebook: notebook.cells.append(code("mine = 1")))
    (worked.parent / ".ipynb_checkpoints").mkdir()
    (worked.parent / ".ipynb_checkpoints/01_tiny-checkpoint.ipynb").write_bytes(mine)
    worked.write_bytes(b"")
    other.write_bytes(b"")
    main(["start", "--no-open"])
    assert worked.read_bytes() == mine
    assert other.read_bytes() == (course / "notebooks" / other.name).read_bytes()


def test_jupyterlab_opens_on_the_first_lesson(tmp_path, monkeypatch, capfd):
    (tmp_path / "jupyterlab.py").write_text("import os, sys; print(os.path.basename(os.getcwd()), *sys.argv)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    assert main(["start"]) == 0
    line = capfd.readouterr().out.splitlines()[-1]
    assert line.startswith("work ") and "notebooks/01_tiny.ipynb" in line


def test_a_missing_jupyterlab_names_the_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    assert main(["start"]) == 1
    assert '".[lab]"' in capsys.readouterr().err


def test_a_folder_that_cannot_be_made_is_one_line(tmp_path, capsys):
    (tmp_path / "work").touch()
    assert main(["start", "--no-open"]) == 1
    assert len(capsys.readouterr().err.splitlines()) == 1
