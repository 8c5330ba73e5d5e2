"""The course as others install it: from a wheel or a git address, outside the checkout, and on Colab's versions."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell

import detlab
from detlab.cli import main
from detlab.core.paths import COURSE
from detlab.teach.lessons import find_solutions, read_notebook

COLAB = {
    "numpy": "2.1.3", "pandas": "2.2.3", "matplotlib": "3.10.0", "pillow": "11.3.0",
    "ipython": "7.34.0", "ipywidgets": "7.7.1", "ipykernel": "6.17.1", "anywidget": "0.9.21", "scipy": "1.16.3",
}  # fmt: skip


def call(*command, cwd=None):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def environment(folder, *requirements):
    """A new one without the course. It borrows our other packages, since torch alone takes gigabytes."""
    venv.create(folder / "env", symlinks=True, with_pip=True)
    (folder / "borrowed").mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(word in entry.name for word in ("detection_lab", "detlab", "nbgrader")):
            (folder / "borrowed" / entry.name).symlink_to(entry)
    next((folder / "env").glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(
        str(folder / "borrowed")
    )
    python = folder / "env/bin/python"
    if requirements:
        call(python, "-m", "pip", "install", "--quiet", "--no-compile", *requirements)
    return python


def run_in(python, notebook, folder):
    spec = folder.parent / "kernels" / "own" / "kernel.json"
    spec.parent.mkdir(parents=True, exist_ok=True)
    command = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec.write_text(json.dumps({"argv": command, "display_name": "own", "language": "python"}))
    client = NotebookClient(notebook, kernel_name="own")
    client.create_kernel_manager().kernel_spec_manager = KernelSpecManager(kernel_dirs=[str(spec.parents[1])])
    clean = {name: value for name, value in os.environ.items() if name not in ("MPLBACKEND", "PYTHONPATH")}
    return client.execute(cwd=str(folder), env=clean)


def lesson(number):
    notebook = read_notebook(find_solutions(COURSE, [number])[0])
    for cell in notebook.cells:
        cell.source = cell.source.replace("TRAIN = True", "TRAIN = False")
    return notebook


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fork") / "course"
    shutil.copytree(
        COURSE, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "work", "site", "dist")
    )
    call("git", "init", "--initial-branch", "main", cwd=folder)
    call("git", "add", ".", cwd=folder)
    call(
        "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "test", cwd=folder
    )
    return folder


@pytest.fixture(scope="module")
def wheel(repository):
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", repository.parent, repository)
    return next(repository.parent.glob("*.whl"))


@pytest.fixture(scope="module")
def colab(tmp_path_factory):
    return environment(
        tmp_path_factory.mktemp("colab"), *(f"{name}=={version}" for name, version in COLAB.items())
    )


@pytest.mark.extended
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_elsewhere_it_starts_and_runs(source, wheel, repository, tmp_path):
    python = environment(tmp_path, wheel if source == "wheel" else f"git+{repository.as_uri()}")
    start = [python.with_name("detlab"), "start", "mine", "--no-open"]
    call(*start, cwd=tmp_path)
    own = tmp_path / "mine/notebooks/03_nms.ipynb"
    run_in(python, read_notebook(own), own.parent)
    own.write_text("my work")
    assert "Kept yours" in call(*start, cwd=tmp_path) and own.read_text() == "my work"


@pytest.mark.extended
@pytest.mark.parametrize("number", [path.name[:2] for path in find_solutions(COURSE)])
def test_a_lesson_alone_on_colabs_versions(number, colab, wheel, tmp_path):
    """The first of these also installs the course. All of them try the switch that skips training."""
    folder, notebook = tmp_path / "content", lesson(number)
    folder.mkdir()
    shutil.copy(wheel, folder)
    versions = (
        f"from importlib.metadata import version\nassert {{n: version(n) for n in {[*COLAB]}}} == {COLAB}"
    )
    notebook.cells.append(new_code_cell(f"{versions}\nassert 'site-packages' in helpers.__file__"))
    run_in(colab, notebook, folder)


@pytest.mark.extended
def test_the_first_cell_explains_what_is_wrong(tmp_path):
    notebook, folder = lesson("01"), tmp_path / "content"
    del notebook.cells[2:]
    folder.mkdir()
    with pytest.raises(CellExecutionError, match="AssertionError.*Upload"):
        run_in(environment(tmp_path), notebook, folder)
    (folder / "helpers.py").touch()
    with pytest.raises(
        CellExecutionError, match="Another module called `helpers` hides the course's: .*helpers.py"
    ):
        run_in(sys.executable, notebook, folder)


def test_every_lesson_asks_for_this_version():
    cells = [
        read_notebook(path).cells[1].source.split("\n\nimport detlab\n") for path in find_solutions(COURSE)
    ]
    assert (
        len({install for install, _ in cells}) == 1 and f"detection_lab-{detlab.__version__}-" in cells[0][0]
    )
    assert all(f'detlab.ready("{detlab.__version__}")' in imports for _, imports in cells)


def test_a_fork_gets_badges_and_install_lines(tmp_path, monkeypatch):
    shutil.copytree(
        COURSE / "solutions", tmp_path / "solutions", ignore=shutil.ignore_patterns("0[2-9]*", "1*")
    )
    monkeypatch.chdir(tmp_path)

    def built(*options):
        assert main(["build", *options]) == main(["build", "--check"]) == 0
        title, set_up = read_notebook(tmp_path / "notebooks/01_box_notation.ipynb").cells[:2]
        return title.source + set_up.source

    call("git", "init", "--initial-branch", "spring")
    text = built("--repo", "first/fork")
    assert "/github/first/fork/blob/spring/notebooks/01_box_notation.ipynb" in text
    assert 'source = "git+https://github.com/first/fork@spring"' in text
    call("git", "remote", "add", "origin", "https://me:TOKEN@github.com/uni/lab.git")
    assert built() == text
    text = built("--wheel", "https://example.com/detection_lab-0.1.0-py3-none-any.whl")
    assert text.count("Open in Colab") == 1 and "uni/lab" in text and 'source = "https://example.com/' in text
    assert "TOKEN" not in text and main(["build", "--repo", 'a/b"; import os']) == 1


def test_fetch_reports_what_is_present_and_missing(outside_downloads, monkeypatch, capsys):
    monkeypatch.setenv("DETLAB_WITHOUT", "fasterrcnn,detr,resnet18,leaning_tower,pottery")
    assert main(["fetch"]) == 1
    states = {line.split()[1]: line.split()[0] for line in capsys.readouterr().out.splitlines()}
    assert (states["pennfudan"], states["person"], states["detr"]) == ("present", "present", "MISSING")
