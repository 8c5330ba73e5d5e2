"""`helpers`: thin, instant, visible to editors, and documented. import-linter keeps its imports one-way."""

import ast
import inspect
import re
import subprocess
import sys

import jedi
import pytest

import helpers
from detlab.core.paths import COURSE


def test_it_is_thin_and_loads_nothing_heavy_unasked():
    code = "import sys, helpers; print('numpy' in sys.modules); helpers.evaluate; helpers.check('iou', ...)"
    printed = subprocess.check_output(
        [sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True
    ).split()
    assert printed[0] == "False" and "detlab.evaluation" in printed
    assert not {"torch", "matplotlib"} & set(printed)
    assert sum(len(path.read_bytes().splitlines()) for path in (COURSE / "helpers").glob("*.py*")) <= 800


def test_the_stub_and_the_module_have_the_same_names():
    stub = ast.parse((COURSE / "helpers/__init__.pyi").read_text(encoding="utf-8"))
    assert sorted(alias.name for line in stub.body for alias in line.names) == helpers.__all__


@pytest.mark.parametrize("name", helpers.__all__)
def test_each_name_has_a_docstring_and_a_line_in_the_reference(name):
    value = getattr(helpers, name)
    if inspect.isfunction(value) or inspect.isclass(value):
        assert value.__doc__ and not value.__doc__.startswith(f"{name}(")
    assert re.search(rf"helpers\.{name}\b", (COURSE / "docs/reference.md").read_text(encoding="utf-8"))


def test_an_editor_completes_every_name():
    script = jedi.Script("import helpers\nhelpers.", project=jedi.Project(COURSE))
    assert {completion.name for completion in script.complete()} >= set(helpers.__all__)


@pytest.mark.extended
def test_mypy_finds_a_wrong_name_and_a_wrong_argument(monkeypatch, tmp_path):
    monkeypatch.chdir(COURSE)
    code = "import helpers\nhelpers.load_detecter(1, 2, 3)\nhelpers.load_detector(1)"
    (tmp_path / "use.py").write_text(code)
    report = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path / "use.py"], capture_output=True, text=True
    ).stdout
    assert 'no attribute "load_detecter"' in report and "incompatible type" in report
