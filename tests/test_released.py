"""The promises: what was written against release 0.1.0, or stored with it, works on today's code."""

import ast
import csv
import json
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import nbformat
import pytest
import torch
from installing import call, run_in
from lesson_runs import SHORTER, downloads_for, edited, printed, verdicts, without_training
from safetensors.torch import load_file
from torchvision.ops import box_iou

import helpers
from detlab.cli import main
from detlab.core.paths import COURSE
from detlab.models import lesson_weights
from detlab.teach.lessons import code_cells, find_solutions, is_answer, read_notebook

RELEASE = "88c0f0a"
each_lesson = pytest.mark.parametrize("number", [f"{number:02}" for number in range(1, 13)])
needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")

# The release's own code runs this. It trains and saves two models, and detects with those and the shipped ones.
SAVE_AND_DETECT = """
import json, pathlib, sys
import detlab, helpers
assert detlab.__version__ == "0.1.0"
out = pathlib.Path(sys.argv[1])
garments, mannequins = helpers.garment_scenes(12), helpers.mannequin_scenes(6)
labels = helpers.scenes_on_disk(garments, helpers.SCENE_CLASSES, out)
helpers.fine_tune(*helpers.split_labels(labels), out / "my_garments.safetensors", steps=30, start="garments")
trainer = helpers.DpmTrainer(mannequins.images, [t["boxes"] for t in mannequins.targets], cache_size=200)
trainer.run(parts=2).save(out / "my_mannequin.safetensors")

from detlab.photos import as_photo
as_photo(garments.images[0]).save(out / "garments.png")
as_photo(mannequins.images[0]).save(out / "mannequin.png")
found = {}
for path in [*out.glob("*.safetensors"), *pathlib.Path("data").resolve().glob("*/*.safetensors")]:
    if not path.name.startswith(("06", "10")):
        photo = out / ("garments.png" if "garments" in path.name else "mannequin.png")
        photo = "astronaut" if "pe" in path.stem else photo  # the models of people
        is_network = "garments" in path.name or "pedestrians" in path.name
        detector = helpers.load_detector(path, threshold=0.05 if is_network else -1.5)
        lists = {key: values.tolist() for key, values in detector(photo).items()}
        found[str(path)] = lists | {"photo": str(photo), "threshold": detector.threshold, "classes": detector.classes}
(out / "found.json").write_text(json.dumps(found))
"""


@pytest.fixture(scope="session")
def released(made_once):
    """The folder of the release's files."""
    search = ["git", "cat-file", "-e", f"{RELEASE}^{{commit}}"]
    if not shutil.which("git") or subprocess.run(search, cwd=COURSE, capture_output=True).returncode:
        pytest.skip(f"this is no clone with the release, commit {RELEASE}, in its history")

    def unpack(folder):
        call("git", "archive", "--output", folder / "release.tar", RELEASE, cwd=COURSE)
        call("tar", "-xf", "release.tar", cwd=folder)

    return made_once("released", unpack)


def answered(solution):
    """The student's copy of it, with the right answers typed in."""
    copy = read_notebook(solution.parents[1] / "notebooks" / solution.name)
    for cell, solved in zip(copy.cells, read_notebook(solution).cells, strict=True):
        if is_answer(cell):
            cell.source = re.sub(r"(?m)^ *(### .* SOLUTION|# starter:.*)\n?", "", solved.source)
    return copy


def grade(notebook, lesson):
    """Hands it in, in the working directory, and gives its row of the grades."""
    Path("in").mkdir()
    nbformat.write(notebook, "in/ann.ipynb")
    assert main(["grade", "in", "--lesson", lesson, "--out", "grades.csv"]) == 0
    (row,) = csv.DictReader(Path("grades.csv").read_text(encoding="utf-8-sig").splitlines())
    return row


def released_docs(released):
    pages = [*released.glob("*.md"), *released.glob("docs/*.md"), released / "data/README.md"]
    return "\n".join(page.read_text(encoding="utf-8") for page in pages)


@pytest.mark.extended
@each_lesson
def test_a_released_solution_runs_within_its_own_tolerances(released, number, tmp_path):
    notebook = without_training(read_notebook(find_solutions(released, [number])[0]))
    run_in(sys.executable, notebook, tmp_path / "work", downloads_for(notebook))
    assert {name: text for name, text in verdicts(notebook).items() if "✓ Right." not in text} == {}


@pytest.mark.extended
def test_the_released_lesson_on_fine_tuning_trains(released, tmp_path):
    """Its tolerance is for the full training, and has to go."""
    notebook = read_notebook(find_solutions(released, ["11"])[0])
    edited(notebook, SHORTER | {r"assert abs\(ap50 .*": "pass"})
    run_in(sys.executable, notebook, tmp_path / "work", downloads_for(notebook))
    text = "".join(map(printed, code_cells(notebook)))
    assert "saved as my_detector.safetensors" in text
    assert float(re.search(r"AP50 ≈([\d.]+)", text)[1]) > 0.1


@pytest.mark.extended
@needs_sandbox
@each_lesson
def test_an_answered_released_notebook_earns_full_marks(released, number, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notebook = answered(find_solutions(released, [number])[0])
    points = sum(cell.metadata.get("nbgrader", {}).get("points", 0) for cell in notebook.cells)
    row = grade(notebook, number)
    assert (float(row["score"]), float(row["max_score"]), row["status"]) == (points, points, "ok"), row


@pytest.mark.extended
@needs_sandbox
def test_a_private_assignment_copied_from_the_release(released, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(released / "examples/homework", tmp_path / "private"))
    assert main(["build", "--check"]) == 0
    handed_out = answered(Path("solutions/homework_1.ipynb"))
    shutil.rmtree("notebooks")
    assert main(["build"]) == main(["build", "--check"]) == 0

    edited(handed_out, {'STUDENT_ID = ""': 'STUDENT_ID = "s1"'})
    run_in(sys.executable, handed_out, tmp_path / "student")
    row = grade(handed_out, "solutions/homework_1.ipynb")
    assert (row["score"], row["max_score"], row["status"]) == ("3", "3", "ok"), row


@pytest.mark.extended
def test_released_models_detect_as_they_did(released, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(released))
    call(sys.executable, "-c", SAVE_AND_DETECT, tmp_path, cwd=released)
    found = json.loads((tmp_path / "found.json").read_text())
    assert len(found) == 13
    for path, before in found.items():
        detector = helpers.load_detector(path, threshold=before["threshold"])
        now = detector(before["photo"])
        assert detector.classes == before["classes"] and before["scores"], path
        then = {key: torch.tensor(before[key]) for key in ("boxes", "labels", "scores")}
        if Path(path).stem == "pedestrians":  # its box voting used to leave duplicates
            is_duplicate = (box_iou(then["boxes"], then["boxes"]).triu(1) > 0.5).any(0)
            then = {key: values[~is_duplicate] for key, values in then.items()}
        for key, values in then.items():
            assert now[key].flatten().tolist() == pytest.approx(values.flatten().tolist(), abs=1e-3), path


@pytest.mark.parametrize("name", ["06_recipe", "06_robust", "10_one_stage"])
def test_a_released_checkpoint_loads_whole(released, name, monkeypatch):
    weights = load_file(released / f"data/checkpoints/{name}.safetensors")
    network = torch.nn.Module()
    for key, values in weights.items():
        *layers, leaf = key.split(".")
        holder = network
        for layer in layers:
            if not hasattr(holder, layer):
                holder.add_module(layer, torch.nn.Module())
            holder = holder.get_submodule(layer)
        holder.register_buffer(leaf, torch.full(values.shape, torch.nan))
    monkeypatch.setattr(lesson_weights, "DATA", released / "data")
    helpers.load_checkpoint(network, name)
    torch.testing.assert_close(dict(network.state_dict()), weights, rtol=0, atol=0, check_dtype=False)


def test_every_released_name_exists(released):
    module = ast.parse((released / "helpers/__init__.py").read_text(encoding="utf-8"))
    homes = next(ast.literal_eval(line.value) for line in module.body if isinstance(line, ast.Assign))
    names = {name for names in homes.values() for name in names}
    assert len(names) == 59
    names |= set(re.findall(r"\bhelpers\.(?!py\b)(\w+)", released_docs(released)))
    assert [name for name in names if not hasattr(helpers, name)] == []


def test_every_released_attribute_of_a_report_exists(released):
    page = (released / "docs/labels.md").read_text(encoding="utf-8")
    rows = "".join(re.findall(r"(?m)^\| (`\..*?) \|", page))
    names = set(re.findall(r"`\.(\w+)", rows))
    truth = {"boxes": torch.tensor([[0.0, 0, 9, 9]]), "labels": torch.tensor([1])}
    report = helpers.evaluate([truth], [truth | {"scores": torch.tensor([0.9])}])
    assert len(names) == 12
    assert [name for name in names if not hasattr(report, name)] == []


def test_every_released_command_and_option_exists(released, capsys):
    usages = re.findall(r"(?m)(?:`|^|bin/)detlab ([a-z]+)([^`\n]*)", released_docs(released))
    assert len({command for command, _ in usages}) == 8
    for command, arguments in usages:
        with pytest.raises(SystemExit) as ending:
            main([command, "--help"])
        known = re.findall(r"--[a-z-]+", capsys.readouterr().out)
        assert ending.value.code == 0
        assert set(re.findall(r"--[a-z-]+", arguments)) <= set(known), command


def test_every_released_recipe_is_still_a_command(released):
    """test_recipes.py runs them."""
    recipes = set(re.findall(r"detlab\.recipes\.\w+", released_docs(released)))
    assert len(recipes) == 10
    for recipe in recipes:
        assert '__name__ == "__main__"' in Path(find_spec(recipe).origin).read_text(encoding="utf-8")
