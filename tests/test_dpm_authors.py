"""Agreement with the authors' own detector, whose outputs are in the outside reference data."""

import json

import numpy as np
import pytest
from scipy.io import loadmat, savemat

import helpers
from detlab.core.errors import DownloadError, ModelError
from detlab.models.dpm.authors import read_authors_model
from detlab.models.dpm.hog import colour_planes, hog
from detlab.models.dpm.resize import shrink
from detlab.models.dpm.search import Search


@pytest.fixture
def folder(outside_data):
    return outside_data / "dpm"


@pytest.mark.parametrize("crop", ["crop_a", "crop_b"])
def test_features_and_pyramid(folder, crop):
    photo, expected = folder / "images" / f"{crop}.png", np.load(folder / f"features_{crop}.npz")
    for cell in (4, 8):
        np.testing.assert_allclose(hog(photo, cell), expected[f"hog_sbin{cell}"][..., :31], atol=1e-5, rtol=0)
    if "resized" in expected:
        resized = shrink(colour_planes(photo), float(expected["resize_scale"]))
        np.testing.assert_array_equal(resized.transpose(1, 2, 0), expected["resized"])
    for name in ("car", "inriaperson"):
        levels = Search(read_authors_model(folder / "models" / f"{name}_final.mat"), photo).pyramid.levels
        assert [list(level.features.shape) for level in levels] == expected[f"pyramid_{name}_shapes"].tolist()
        np.testing.assert_allclose(
            [8 / level.cell_pixels for level in levels], expected[f"pyramid_{name}_scales"]
        )


@pytest.mark.parametrize("name", ["inriaperson", "person", "car", "bicycle"])
def test_detections(folder, name):
    reference = json.loads((folder / f"detections_{name}.json").read_text())
    detector = helpers.load_detector(folder / reference["model"], threshold=reference["threshold"])
    for entry in reference["images"]:
        photo = helpers.load_photo((folder.parent if "Penn" in entry["image"] else folder) / entry["image"])
        assert (
            len(Search(detector.model, photo).windows(reference["threshold"]).score)
            == entry["count_before_nms"]
        )
        found = detector.explain(photo)
        assert len(found["scores"]) == entry["count_after_nms"] == len(detector(photo)["scores"])
        for i, expected in enumerate(entry["after_nms"]):
            assert found["scores"][i] == pytest.approx(expected["score"], abs=1e-4)
            assert found["components"][i] + 1 == expected["component"]
            for ours, theirs in [("boxes", "predicted_box"), ("roots", "root_box"), ("parts", "part_boxes")]:
                np.testing.assert_allclose(found[ours][i].numpy() + [1, 1, 0, 0], expected[theirs], atol=0.01)


def test_loading_by_class_name_checks_the_sum(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("DETLAB_WITHOUT", "")
    monkeypatch.setenv("DETLAB_DATA", str(folder / "models"))
    assert helpers.load_detector("car").classes == ["background", "car"]
    (tmp_path / "car_final.mat").write_bytes((folder / "models" / "bicycle_final.mat").read_bytes())
    monkeypatch.setenv("DETLAB_DATA", str(tmp_path))
    with pytest.raises(DownloadError, match="checksum"):
        helpers.load_detector("car")


def test_a_grammar_model_is_refused(folder, tmp_path):
    model = loadmat(folder / "models" / "person_final.mat")["model"]
    model["type"][0, 0] = np.array(["G"])
    savemat(tmp_path / "grammar.mat", {"model": model})
    with pytest.raises(ModelError, match="is a grammar model"):
        helpers.load_detector(tmp_path / "grammar.mat")


def test_files_that_are_no_model_are_refused(tmp_path):
    savemat(tmp_path / "numbers.mat", {"x": np.eye(3)})
    savemat(tmp_path / "hollow.mat", {"model": {"type": "M"}})
    (tmp_path / "text.MAT").write_text("hello")
    (tmp_path / "empty.mat").touch()
    for path in tmp_path.iterdir():
        with pytest.raises(ModelError, match=f"{path.name} is not a release-5"):
            helpers.load_detector(path)
