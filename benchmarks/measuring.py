"""What the benchmarks share: a stopwatch that also watches memory, and inputs of any size."""

import json
import resource
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import psutil

if TYPE_CHECKING:
    import torch

Result = TypeVar("Result")
Record = dict[str, object]  # one entry of a COCO file


def watched(work: Callable[[], Result]) -> tuple[Result, float, float]:
    """Its result, its seconds, and the peak gigabytes of the processes that it starts."""
    start = time.perf_counter()
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(work)
        pause = 0.1
        while wait([run], timeout=pause).not_done:
            with suppress(psutil.Error):
                children = psutil.Process().children(recursive=True)
                peak = max(peak, sum(child.memory_info().rss for child in children))
            # Looking often would slow two busy cores, so only short work is watched closely.
            if time.perf_counter() - start >= 1:
                pause = 0.5
    return run.result(), time.perf_counter() - start, peak / 1e9


def own_peak_gigabytes() -> float:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def coco_sized_problem(folder: Path, images: int) -> tuple[Path, Path]:
    """As in COCO: 80 classes of which one is common, 7 boxes to an image, a few crowds, and 100 detections each."""
    rng = np.random.default_rng(images)
    image_ids = range(1, images + 1)
    annotations: list[Record] = []
    results: list[Record] = []
    for image in image_ids:
        count = min(rng.geometric(1 / 8) - 1, 33)
        boxes, labels = _random_boxes(rng, count), _random_classes(rng, count)
        for box, label in zip(boxes.round(2).tolist(), labels.tolist()):
            fields = {
                "area": box[2] * box[3] * 0.6,
                "iscrowd": int(rng.random() < 0.01),
                "id": len(annotations) + 1,
            }
            annotations.append({"image_id": image, "category_id": label, "bbox": box, **fields})
        results += _random_detections(rng, image, boxes, labels)
    truth = {
        "info": {},
        "images": [{"id": n, "file_name": f"{n:012}.jpg", "width": 640, "height": 480} for n in image_ids],
        "categories": [{"id": n, "name": f"class {n}"} for n in range(1, 81)],
        "annotations": annotations,
    }
    folder.mkdir(exist_ok=True)
    (folder / "gt.json").write_text(json.dumps(truth))
    (folder / "dt.json").write_text(json.dumps(results))
    return folder / "gt.json", folder / "dt.json"


def _random_boxes(rng: np.random.Generator, count: int) -> np.ndarray:
    sides = np.exp(rng.uniform(2, 5.7, (count, 2)))
    corners = rng.random((count, 2)) * ([640, 480] - sides)
    return np.hstack([corners, sides])  # (count, 4) xywh


def _random_classes(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.where(rng.random(count) < 0.3, 1, rng.integers(1, 81, count))


def _random_detections(
    rng: np.random.Generator, image: int, true: np.ndarray, labels: np.ndarray
) -> list[Record]:
    """Three near each true box, of which the first tends to score high, and strays to make up 100."""
    near = np.tile(true, (3, 1))  # (3N, 4) xywh
    near += np.tile(near[:, 2:], 2) * rng.normal(0, 0.08, near.shape)
    strays = 100 - len(near)
    boxes = np.vstack([near, _random_boxes(rng, strays)]).round(2)  # (100, 4)
    classes = np.concatenate([np.tile(labels, 3), _random_classes(rng, strays)])
    powers = np.where(np.arange(100) < len(true), 0.5, 6)
    scores = (rng.random(100) ** powers).round(5)
    return [
        {"image_id": image, "category_id": label, "bbox": box, "score": score}
        for label, box, score in zip(classes.tolist(), boxes.tolist(), scores.tolist())
    ]


def tamed(model: "torch.nn.Module") -> "torch.nn.Module":
    """With random weights a ResNet's features explode, and its proposals collapse to a few."""
    for name, buffer in model.named_buffers():
        if name.endswith("running_var"):
            buffer.fill_(4)
    return model
