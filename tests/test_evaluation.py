import json
import random

import pandas as pd
import pytest
import torch
from coco_files import A, B, C, write_coco
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from detlab.core.errors import LabelError
from detlab.evaluation import evaluate, overlap
from detlab.labels import read_labels

SETS = ["coco_val2014_100", "padilla_7_images", "review_toy_cats", "voc100_many_formats"]


def close(value):
    return pytest.approx(value, abs=1e-9, rel=0)


@pytest.mark.parametrize("name", SETS)
def test_reference_sets(outside_data, name):
    folder = outside_data / "evaluation" / name
    expected = json.loads((folder / "expected.json").read_text())
    truth, detections = read_labels(folder / "gt.json"), read_labels(folder / "dt.json")
    report = evaluate(truth, detections)
    assert report.summary == close(expected["coco"]["stats"])
    assert report.per_class["AP"].dropna().to_dict() == close(expected["coco"]["per_class_AP"])
    for case in expected.get("voc", []):
        boxes = truth.drop(columns="difficult") if "counted" in case.get("difficult", "") else truth
        assert evaluate(boxes, detections, "voc", case["iou"]).summary == close({"mAP": case["all_point"]})
        # `eleven_point` is a Python port's. MATLAB differs from exact tenths only at a recall of 0.3.
        devkit = case["variants"]["eleven_point_with_exact_tenths"]
        assert evaluate(boxes, detections, "voc07", case["iou"]).summary == close({"mAP": devkit})


def random_problem(rng):
    """Boxes on a coarse grid, so that scores, IoUs, areas and thresholds often tie."""
    step = rng.choice([8, 16, 0.7, 3.3])

    def box():
        return [round(step * rng.randint(*span), 2) for span in [(0, 5), (0, 5), (0, 8), (1, 8)]]

    def label():
        return {"category_id": rng.randint(1, 3)}

    truth = [
        (rng.randint(1, 4), box(), label() | {"iscrowd": int(rng.random() < 0.15)} | area)
        for area in rng.choices([{}, {}, {"area": 32**2}, {"area": 500}], k=rng.randint(1, 40))
    ]
    count = rng.choice([1, 30, 200, 1800])
    return truth, [(rng.randint(2, 5), box(), rng.randint(1, 9) / 10, label()) for _ in range(count)]


@pytest.mark.parametrize("seed", range(60))
def test_random_problems_equal_pycocotools(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(overlap, "PAIRS_AT_ONCE", 97)
    truth, detections = write_coco(tmp_path, *random_problem(random.Random(seed)), images=6, classes=4)
    coco = COCO(truth)
    reference = COCOeval(coco, coco.loadRes(str(detections)), "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()
    assert list(evaluate(truth, detections).summary.values()) == close(list(reference.stats))


def headline(files):
    """COCO AP, VOC all-point AP and VOC 11-point AP."""
    return [next(iter(evaluate(*files, protocol).summary.values())) for protocol in ("coco", "voc", "voc07")]


def test_a_detection_on_an_empty_image_is_a_false_positive(tmp_path):
    assert headline(write_coco(tmp_path, [(1, A)], [(2, A, 0.9), (1, A, 0.8)], images=2)) == close([0.5] * 3)


def test_no_detections(tmp_path):
    files = write_coco(tmp_path, [(1, A)], [])
    assert list(evaluate(*files).summary.values()) == [0, 0, 0, -1, 0, -1, 0, 0, 0, -1, 0, -1]
    assert headline(files) == [0, 0, 0]


def test_no_truth(tmp_path):
    assert headline(write_coco(tmp_path, [], [(1, A, 0.9)])) == [-1, -1, -1]


def test_annotation_id_zero_can_be_matched(tmp_path):
    files = write_coco(tmp_path, [(1, A, {"id": 0}), (1, B, {"id": 1})], [(1, A, 0.9), (1, B, 0.8)])
    summary = evaluate(*files).summary
    assert (summary["AP"], summary["AR100"]) == close((1, 1))


def test_tied_scores(tmp_path):
    assert headline(write_coco(tmp_path, [(1, A)], [(1, A, 0.5), (1, B, 0.5)])) == close([1] * 3)
    assert headline(write_coco(tmp_path, [(1, A)], [(1, B, 0.5), (1, A, 0.5)])) == close([0.5] * 3)
    assert headline(write_coco(tmp_path, [(2, A)], [(2, A, 0.5), (1, B, 0.5)], images=2)) == close(
        [0.5, 1, 1]
    )


def test_more_than_100_objects(tmp_path):
    boxes = [[20 * (i % 15), 20 * (i // 15), 10, 10] for i in range(150)]
    files = write_coco(tmp_path, [(1, b) for b in boxes], [(1, b, 1 - i / 1000) for i, b in enumerate(boxes)])
    summary = evaluate(*files).summary
    assert [summary[name] for name in ("AP", "AR1", "AR10", "AR100")] == close(
        [67 / 101, 1 / 150, 1 / 15, 2 / 3]
    )
    assert headline(files)[1] == close(1)


def test_difficult_objects_are_neither_counted_nor_deleted(tmp_path):
    truth = [(1, A), (1, B, {"difficult": 1}), (1, C, {"difficult": 1})]
    assert headline(write_coco(tmp_path, truth, [(1, B, 0.9), (1, B, 0.85), (1, A, 0.8)]))[1:] == close(
        [1, 1]
    )


def test_iou_equal_to_the_threshold_is_a_match(tmp_path):
    assert (
        evaluate(*write_coco(tmp_path, [(1, [0, 0, 10, 10])], [(1, [0, 0, 10, 5], 0.9)])).summary["AP50"] == 1
    )


def test_tensors_and_plain_tables_score_like_files(tmp_path):
    files = write_coco(tmp_path, [(1, A), (2, B)], [(1, A, 0.6), (2, C, 0.9), (2, B, 0.3)], images=2)
    a, b, c = ([x, y, x + w, y + h] for x, y, w, h in (A, B, C))
    truth = [{"boxes": torch.tensor([box]), "labels": torch.tensor([1])} for box in (a, b)]
    found = [
        {"boxes": torch.tensor([a]), "labels": torch.tensor([1]), "scores": torch.tensor([0.6])},
        {"boxes": [c, b], "labels": [1, 1], "scores": [0.9, 0.3]},
    ]
    assert evaluate(truth, found).summary == evaluate(*files).summary
    assert evaluate(files[0], pd.DataFrame(read_labels(files[1]))).summary == evaluate(*files).summary
    with pytest.raises(LabelError, match="truth for 2 images, but detections for 1"):
        evaluate(truth, found[:1])


def test_selecting_rows_keeps_the_empty_images(tmp_path):
    truth, detections = write_coco(tmp_path, [(1, A), (2, B)], [(2, B, 0.9), (1, A, 0.8)], images=2)
    truth = read_labels(truth)
    assert evaluate(truth[truth.image == "1.jpg"], detections, "voc").summary == {"mAP": 0.5}


@pytest.mark.parametrize(
    ("detection", "message"),
    [
        ((7, A, 0.9), r"detections.json, box 2: the truth has no image 7"),
        ((1, A, 0.9, {"category_id": 0}), r"detections.json, box 2: the truth has no class 0"),
        ((1, [5, 5, -2, 4], 0.9), r"detections.json, box 2: .* negative width"),
        ((1, A, None), r"detections.json, box 2: the score is missing"),
    ],
)
def test_detections_that_would_give_a_wrong_score_are_refused(tmp_path, detection, message):
    with pytest.raises(LabelError, match=message):
        evaluate(*write_coco(tmp_path, [(1, A)], [(1, A, 0.5), detection]))


@pytest.mark.parametrize("options", [{"protocol": "yolo"}, {"iou": 50}, {"iou": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match="must be"):
        evaluate([], [], **options)
