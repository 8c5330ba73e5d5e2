import os
from pathlib import Path

import pytest
from hypothesis import settings
from label_files import write_files

os.environ.setdefault("MPLBACKEND", "agg")
settings.register_profile("course", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("course")


@pytest.fixture(scope="session")
def outside_data():
    folder = os.environ.get("DETLAB_TEST_DATA")
    if not folder:
        pytest.skip("DETLAB_TEST_DATA is not set, so the outside reference data is not available")
    return Path(folder)


@pytest.fixture
def outside_downloads(outside_data, monkeypatch):
    """Has Penn-Fudan and the DPM authors' models found in the outside data, so that nothing is downloaded."""
    monkeypatch.setenv(
        "DETLAB_DATA", os.pathsep.join(map(str, [outside_data, outside_data / "dpm" / "models"]))
    )
    monkeypatch.setenv("DETLAB_WITHOUT", "")


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Writes files into a new working directory, and returns that as a relative path, as users give them."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return write_files
