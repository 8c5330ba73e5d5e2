"""Every kind of model detects the same before and after saving, and files with float16 weights still open."""

from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import helpers
from detlab.core.downloads import fetch
from detlab.core.errors import DownloadError, ModelError
from detlab.core.paths import DATA, MODELS
from detlab.core.photos import load_photo
from detlab.models import lesson_weights
from detlab.models.catalogue import load_detector
from detlab.models.compact import compact
from detlab.models.dpm.detector import DpmDetector
from detlab.models.faster_rcnn import Blueprint, TorchvisionDetector, build_faster_rcnn, save_faster_rcnn
from detlab.models.saved import SavedModel, arrays_of, read_model, write_model

COCO_START = Blueprint(["background", "a", "b"], "coco", 96, 160, [], [])  # small, to be quick


def assert_same(before, after):
    assert len(before["scores"].unique()) > 1
    torch.testing.assert_close(after, before, rtol=0, atol=0)


def nudge(network):
    """Shipped weights may fit float16 already, and then rounding could not show. Trained ones do not."""
    torch.manual_seed(0)
    for weights in network.state_dict().values():
        if weights.is_floating_point():
            weights *= 1 + 1e-3 * torch.rand_like(weights)


@pytest.mark.parametrize("name", ["dpm-mannequin", "hog-mannequin", "person"])
def test_a_dpm_detects_the_same_after_saving(tmp_path, request, name):
    if name == "person":  # the authors' model
        request.getfixturevalue("outside_downloads")
    model = load_detector(name).model
    components = [component.with_beta(component.beta * 1.0003) for component in model.components]
    model = replace(model, components=components, threshold=-1.5)
    model.save(tmp_path / "mine.safetensors")
    photo = helpers.mannequin_scenes(1, "test").images[0]
    assert_same(
        DpmDetector(model).explain(photo), load_detector(tmp_path / "mine.safetensors").explain(photo)
    )


@pytest.mark.parametrize("name", ["garments", "pedestrians"])
def test_a_faster_rcnn_detects_the_same_after_saving(tmp_path, name):
    detector = load_detector(name, threshold=0.001)
    nudge(detector.model)
    blueprint = Blueprint(**read_model(MODELS / f"{name}.safetensors").settings)
    save_faster_rcnn(tmp_path / "mine.safetensors", detector.model, blueprint)
    photo = load_photo("astronaut")
    assert_same(detector(photo), load_detector(tmp_path / "mine.safetensors", threshold=0.001)(photo))


@pytest.mark.parametrize("name", ["06_recipe", "06_robust", "10_one_stage"])
def test_a_lesson_checkpoint_keeps_every_digit(tmp_path, monkeypatch, name):
    def network(scale):
        holder = torch.nn.Module()
        for key, weights in load_file(DATA / "checkpoints" / f"{name}.safetensors").items():
            holder.register_buffer(key.replace(".", "_"), weights.float() * scale)
        return holder

    monkeypatch.setattr(lesson_weights, "DATA", tmp_path)
    trained, fresh = network(1.0003), network(0)
    lesson_weights.save_checkpoint(trained, name, [0.5])
    assert lesson_weights.load_checkpoint(fresh, name) == [0.5]
    torch.testing.assert_close(fresh.state_dict(), trained.state_dict(), rtol=0, atol=0)


@pytest.fixture(scope="module")
def coco_start():
    """The architecture of start="coco", on DETR's real ResNet-50, some of whose variances are tiny."""
    try:
        detr = load_file(fetch("detr") / "model.safetensors")
    except DownloadError as error:
        pytest.skip(str(error))
    torch.manual_seed(0)
    model = build_faster_rcnn(COCO_START)
    body = model.backbone.body
    body.load_state_dict({key: detr[f"model.backbone.conv_encoder.model.{key}"] for key in body.state_dict()})
    assert (body.bn1.running_var.half() == 0).any()
    return TorchvisionDetector(model, COCO_START.classes, "before", shrink=True)


def test_the_coco_start_detects_the_same_after_saving(coco_start, tmp_path):
    save_faster_rcnn(tmp_path / "mine.safetensors", coco_start.model, COCO_START)
    assert_same(coco_start("coffee"), load_detector(tmp_path / "mine.safetensors")("coffee"))


def save_as_float16(path, model, **changed):
    arrays = {key: array.astype(np.float16) for key, array in (arrays_of(model) | changed).items()}
    write_model(path, SavedModel("faster_rcnn", asdict(COCO_START), arrays))


def test_a_coco_start_with_float16_weights_is_mended(coco_start, tmp_path):
    save_as_float16(tmp_path / "old.safetensors", coco_start.model)
    mended = load_detector(tmp_path / "old.safetensors")
    pixels = torch.from_numpy(np.array(load_photo("coffee").resize((192, 128)))).permute(2, 0, 1) / 64 - 2
    with torch.no_grad():
        before, after = (d.model.backbone(pixels[None].to(d.device)) for d in (coco_start, mended))
    for level in before:
        assert (after[level] - before[level]).norm() < 0.01 * before[level].norm()
    assert mended("coffee")["scores"][:5] == pytest.approx(coco_start("coffee")["scores"][:5], abs=0.01)


def test_a_lost_variance_that_matters_is_refused(coco_start, tmp_path):
    lost = {"backbone.body.bn1.running_var": np.zeros(64)}
    save_as_float16(tmp_path / "old.safetensors", coco_start.model, **lost)
    with pytest.raises(ModelError, match="old.safetensors cannot be used: rounding"):
        load_detector(tmp_path / "old.safetensors")


def test_a_model_whose_training_diverged_is_refused(tmp_path):
    saved = read_model(MODELS / "garments.safetensors")
    saved.arrays["rpn.head.cls_logits.bias"][0] = np.nan
    write_model(tmp_path / "nan.safetensors", saved)
    with pytest.raises(ModelError, match="nan.safetensors cannot be used: some of its weights"):
        load_detector(tmp_path / "nan.safetensors")


def test_a_recipe_halves_a_networks_matrices_and_nothing_else(tmp_path):
    rng = np.random.default_rng(0)
    arrays = {"filter": rng.normal(size=(8, 9)).astype(np.float32), "variance": np.full(8, 1e-9, np.float32)}
    for kind, expected in [("weights", np.float16), ("dpm", np.float32)]:
        write_model(tmp_path / kind, SavedModel(kind, {}, arrays))
        compact(tmp_path / kind)
        stored = read_model(tmp_path / kind).arrays
        assert stored["filter"].dtype == expected and np.array_equal(stored["variance"], arrays["variance"])
