from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy.optimize import minimize

import helpers
from detlab.core.errors import LabelError
from detlab.core.photos import as_photo
from detlab.models.dpm import detector as dpm_detector
from detlab.models.dpm.boxes import suppress_covered
from detlab.models.dpm.deformation import best_positions, distance_transform
from detlab.models.dpm.hog import colour_planes, gradients, hog, padded_features
from detlab.models.dpm.model import mirrored
from detlab.models.dpm.search import Search
from detlab.models.dpm.svm import Placement, fit_svm
from detlab.models.dpm.training import MIN_QUADRATIC_COST, DpmTrainer


@pytest.fixture(scope="module")
def mannequins():
    return helpers.load_detector("dpm-mannequin")


@pytest.fixture(scope="module")
def scene():
    return as_photo(helpers.mannequin_scenes(1, "test").images[0])


def ap50(detector, scenes):
    return helpers.evaluate(scenes.targets, [detector(image) for image in scenes.images]).summary["AP50"]


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 3), st.integers(0, 10), st.integers(0, 99))
def test_distance_transform_equals_brute_force(rows, columns, parts, reach, seed):
    rng = np.random.default_rng(seed)
    responses = rng.normal(size=(rows, columns, parts)).astype(np.float32)
    costs = np.hstack([rng.normal(0, 0.1, (parts, 2)), rng.uniform(0.01, 0.3, (parts, 2))])
    transformed = distance_transform(responses, costs, reach)
    for y, x in np.ndindex(rows, columns):
        positions = best_positions(responses, costs, reach, np.tile([x, y], (parts, 1)))
        for part in range(parts):
            gains = {
                (px, py): responses[py, px, part]
                - costs[part] @ [px - x, py - y, (px - x) ** 2, (py - y) ** 2]
                for py, px in np.ndindex(rows, columns)
                if max(abs(px - x), abs(py - y)) <= reach
            }
            assert transformed[y, x, part] == pytest.approx(max(gains.values()), abs=1e-5)
            assert tuple(positions[part]) == max(gains, key=gains.get)


def test_a_score_is_beta_dot_phi(mannequins, scene):
    search = Search(mannequins.model, scene)
    windows = search.windows(-np.inf, every_component=True)
    windows = windows.take(np.random.default_rng(0).choice(len(windows.score), 300))
    assert set(windows.component) == {0, 1}
    features = search.placement_features(windows)
    dots = [mannequins.model.components[k].beta @ phi for k, phi in zip(windows.component, features)]
    np.testing.assert_allclose(dots, windows.score, atol=1e-4)


def test_mirroring_features_equals_mirroring_the_photo():
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 64, 3), dtype=np.uint8))
    plain, flipped = (
        padded_features(*gradients(colour_planes(p)), 8, (1, 1)) for p in (photo, ImageOps.mirror(photo))
    )
    assert (
        np.abs(mirrored(plain) - flipped).mean() < 1e-3
    )  # an exactly vertical gradient ties, and may go either way


def test_the_36_values_sum_to_the_unsigned_channels(scene):
    old, new = hog(scene, values=36), hog(scene)
    np.testing.assert_allclose(old.reshape(*old.shape[:2], 4, 9).sum(2) / 2, new[..., 18:27], atol=1e-6)


def test_a_box_goes_when_half_of_itself_is_covered():
    boxes = np.array([[0, 0, 10, 10], [1, 1, 3, 3], [5, 0, 15, 10], [20, 20, 20, 30]])
    assert suppress_covered(boxes, np.array([4, 3, 2, 1])).tolist() == [0, 2]
    assert suppress_covered(boxes, np.array([3, 4, 2, 1])).tolist() == [1, 0, 2]


@pytest.mark.parametrize("size", [(1, 1), (3, 400), (400, 3), (30, 60), (300, 60)])
@pytest.mark.parametrize("fast", [False, True])
def test_a_photo_smaller_than_the_root_gives_nothing(size, fast):
    found = helpers.load_detector("dpm-person", threshold=-9, fast=fast)(
        helpers.load_photo("camera").resize(size)
    )
    assert found["boxes"].shape == (0, 4) and len(found["scores"]) == len(found["labels"]) == 0


def test_grey_rgba_and_rotated_files_give_the_same_boxes(mannequins, scene, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    scene.convert("L").save(tmp_path / "grey.png")
    scene.convert("RGBA").save(tmp_path / "rgba.png")
    scene.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "rotated.png", exif=exif)
    expected = mannequins(scene)["boxes"]
    assert len(expected) and all(
        torch.equal(mannequins(path)["boxes"], expected) for path in tmp_path.iterdir()
    )


def test_a_large_photo_is_answered_in_its_own_pixels(mannequins, scene, monkeypatch):
    monkeypatch.setattr(dpm_detector, "MAX_PIXELS", scene.width * scene.height)
    large = scene.resize((5 * scene.width, 5 * scene.height), Image.Resampling.NEAREST)
    torch.testing.assert_close(mannequins(large)["boxes"], 5 * mannequins(scene)["boxes"])


def test_the_svm_finds_the_minimum_that_a_quadratic_program_does():
    rng = np.random.default_rng(0)
    signs, features = np.repeat([1, -1, -1], 8), rng.normal(size=(24, 3)).astype(np.float32)
    examples = [*range(16), *range(8, 16)]  # each negative has two placements
    placements = [Placement(e, s, 0, phi) for e, s, phi in zip(examples, signs, features)]
    bounds = np.array([[-np.inf, -np.inf, 0.3], [np.inf] * 3])
    ours = fit_svm(placements, [np.ones(3)], 0.5, [np.ones(3)], [bounds])
    reference = minimize(
        lambda v: v[:3] @ v[:3] / 2 + 0.5 * v[3:].sum(),
        np.ones(19),
        bounds=[*bounds.T, *[(0, None)] * 16],
        constraints={"type": "ineq", "fun": lambda v: signs * (features @ v[:3]) - 1 + v[3:][examples]},
    )
    assert ours.objective == pytest.approx(reference.fun, rel=2e-3) and ours.betas[0][2] >= 0.3


def small_trainer(**options):
    images, targets = helpers.mannequin_scenes(16)
    return DpmTrainer(images, [target["boxes"] for target in targets], cache_size=500, **options)


def test_training_learns_and_its_model_survives_saving(tmp_path):
    trainer, scenes = small_trainer(components=2), helpers.mannequin_scenes(20, "validation")
    model = trainer.run(parts=4)
    assert len(trainer.history) == 11 and model.part_count == 4
    assert all(
        step.cached_negatives <= 500 and step.objective <= step.objective_before for step in trainer.history
    )
    assert all((component.costs[:, 2:] >= MIN_QUADRATIC_COST - 1e-9).all() for component in model.components)
    model.save(tmp_path / "mine.safetensors")
    trained = ap50(trainer.detector(), scenes)
    assert trained > 0.7
    assert ap50(helpers.load_detector(tmp_path / "mine.safetensors"), scenes) == pytest.approx(
        trained, abs=0.01
    )


def test_training_is_seeded():
    def roots(seed):
        trainer = small_trainer(seed=seed)
        trainer.train_roots()
        trainer.mine()
        return trainer.model.components[0].beta

    assert np.array_equal(roots(1), roots(1)) and not np.array_equal(roots(1), roots(2))


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [([[]], "at least 1"), ([[(5, 5, 5, 9)]], "a width and a height"), ([[(0, 0, 9, 9)], []], "boxes for 2")],
)
def test_unusable_labels_are_refused(scene, boxes, cause):
    with pytest.raises(LabelError, match=cause):
        DpmTrainer([scene], boxes)


def test_context_learns_which_class_goes_with_which():
    def picture(real):
        """A doubtful class 1, which is real exactly when class 2 is confidently there."""
        boxes, labels = torch.tensor([[0.0, 0, 9, 9], [20, 20, 29, 29]]), torch.tensor([1, 2])
        found = {
            "boxes": boxes,
            "labels": labels,
            "scores": torch.tensor([-0.1 if real else 0.1, 1 if real else -1]),
        }
        return found, {"boxes": boxes[: 2 * real], "labels": labels[: 2 * real]}

    found, truth = zip(*(picture(n % 2) for n in range(40)))
    rescore = helpers.ContextRescorer(found, truth, [(30, 30)] * 40)
    assert helpers.evaluate(truth, found, "voc").per_class.AP[1] == 0.5
    assert helpers.evaluate(truth, [rescore(entry, (30, 30)) for entry in found], "voc").per_class.AP[1] == 1


def test_moving_parts_earn_their_keep_in_the_mannequin_model(mannequins):
    scenes = helpers.mannequin_scenes(100, "validation")
    rigid = dpm_detector.DpmDetector(replace(mannequins.model, reach=0))
    assert ap50(mannequins, scenes) > max(0.88, ap50(rigid, scenes) + 0.05)


def penn_fudan_ap(name, **options):
    truth, detector = helpers.penn_fudan("test"), helpers.load_detector(name, **options)
    assert (len(truth.images), len(truth)) == (56, 142)
    found = detector.on(truth)
    return helpers.evaluate(truth, found, "voc").summary["mAP"]


def test_the_inria_model_scores_as_in_the_authors_code(outside_downloads, outside_data):
    peers = outside_data / "dpm" / "peers"
    theirs = helpers.evaluate(peers / "ground_truth_test.json", peers / "voc_dpm_inria.json", "voc")
    assert penn_fudan_ap("inriaperson") == pytest.approx(theirs.summary["mAP"], abs=1e-6)


def test_ap_targets_on_penn_fudan(outside_downloads):
    assert penn_fudan_ap("inriaperson", fast=True) >= 0.891
    assert penn_fudan_ap("dpm-person") >= 0.85
