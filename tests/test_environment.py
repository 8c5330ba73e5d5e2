import tomllib

import yaml

from detlab.core.paths import COURSE

CONDA_NAMES = {"torch": "pytorch-cpu", "matplotlib": "matplotlib-base"}


def test_conda_environment_is_in_step_with_pyproject():
    project = tomllib.loads((COURSE / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    bounds = [line.split(">=") for line in project["dependencies"] + project["optional-dependencies"]["lab"]]
    environment = yaml.safe_load((COURSE / "environment.yml").read_text(encoding="utf-8"))
    python, *packages, pip, course = environment["dependencies"]
    assert sorted(packages) == sorted(f"{CONDA_NAMES.get(name, name)}>={bound}" for name, bound in bounds)
    assert (pip, course) == ("pip", {"pip": ["-e ."]})
    assert int(python.removeprefix("python=3.")) >= int(project["requires-python"].removeprefix(">=3."))
