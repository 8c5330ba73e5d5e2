"""The fine-tuning loop."""

import math
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import torch
from torchvision.models.detection.faster_rcnn import FasterRCNN, FastRCNNPredictor
from tqdm.auto import trange

from detlab.detectors import load_detector
from detlab.detectors.backbones import ResNetBackbone
from detlab.detectors.base import best_device
from detlab.detectors.coco import coco_faster_rcnn
from detlab.detectors.faster_rcnn import Blueprint, TorchvisionDetector, build_faster_rcnn
from detlab.downloads import fetch
from detlab.errors import DownloadError, LabelError, OptionError
from detlab.evaluation import evaluate
from detlab.finetune.audit import audit_labels, print_problems
from detlab.finetune.copies import same_photos, twins
from detlab.finetune.model_file import ModelFile
from detlab.finetune.plan import plan_detector
from detlab.finetune.split import sample_photos
from detlab.finetune.views import Views
from detlab.labels.table import Labels

BATCH, CHECKS, MAX_VALIDATION_PHOTOS = 2, 6, 100
LEARNING_RATES = {"resnet18": 2e-3, "garments": 2e-3, "coco": 1e-4}


class Run(NamedTuple):
    """What `fine_tune` returns."""

    path: Path  # of the best model
    history: pd.DataFrame  # at each check: the mean training loss, and AP50 and AP on the validation photos


def start_model(labels: Labels, start: str | None = None) -> tuple[FasterRCNN, Blueprint]:
    """A pretrained backbone, with new heads for these labels. `start` is "resnet18", "coco" or "garments"."""
    if start is None:
        try:
            fetch(start := "resnet18")
        except DownloadError as error:
            print(f"{error} The backbone of the garment model stands in.")
            start = "garments"
    if start not in LEARNING_RATES:
        raise OptionError(f"start must be one of {', '.join(LEARNING_RATES)}, not {start!r}.")
    blueprint = replace(plan_detector(labels), backbone=start)
    if start == "coco":  # it keeps its own anchors, which its proposal network has learned
        model = coco_faster_rcnn()
        model.backbone.body.requires_grad_(False)
        model.roi_heads.box_predictor = FastRCNNPredictor(1024, len(blueprint.classes))
        return model, replace(blueprint, short_side=800, long_side=1333)
    model = build_faster_rcnn(blueprint)
    if start == "resnet18":
        model.backbone = ResNetBackbone(pretrained=True)
    else:
        garments = load_detector("garments")
        assert isinstance(garments, TorchvisionDetector)
        model.backbone = garments.model.backbone
    return model, blueprint


def fine_tune(
    train: Labels,
    validation: Labels,
    path: str | PathLike[str] = "my_detector.safetensors",
    *,
    steps: int = 1100,
    start: str | None = None,
    flip: bool = True,
    seed: int = 0,
) -> Run:
    """Whenever the validation AP is the best so far the model is saved, so an interruption loses little.

    If `path` exists, a number is added to the name. Set `flip=False` if mirroring changes a class, as for arrows.
    """
    if steps < 10:
        raise OptionError(f"steps must be at least 10, not {steps}.")
    file = ModelFile(Path(path).expanduser())
    train, validation = _checked_sets(train, validation)
    torch.manual_seed(seed)
    model, blueprint = start_model(train, start)
    blueprint = replace(blueprint, mirrored=flip)
    detector = TorchvisionDetector(model, blueprint.classes, "training", shrink=True)
    views = Views(train, blueprint.short_side, flip, seed)

    history: list[tuple[int, float, float, float]] = []
    best = -math.inf
    try:
        for step, loss in _train(model, views, steps, LEARNING_RATES[blueprint.backbone]):
            summary = evaluate(validation, detector.on(validation)).summary
            history.append((step, loss, summary["AP50"], summary["AP"]))
            if file.path is None or summary["AP"] >= best:
                best = summary["AP"]
                file.save(model, blueprint)
    except KeyboardInterrupt:
        if file.path is None:
            print("Interrupted before the first check, so no model was saved.")
            raise
        print(f"Interrupted. The best model so far is in {file.path}.")
    assert file.path is not None
    return Run(file.path, pd.DataFrame(history, columns=["step", "loss", "AP50", "AP"]).set_index("step"))


def _checked_sets(train: Labels, validation: Labels) -> tuple[Labels, Labels]:
    """Both sets audited, and the validation photos cut down to those that are scored."""
    train, problems = audit_labels(train)
    validation, more = audit_labels(validation)
    print_problems(problems)
    print_problems(more[~more["action"].str.startswith("kept")])
    if copies := same_photos(validation.images, train.images):
        name, original = next(iter(copies.items()))
        raise LabelError(
            f"{len(copies)} photos are among both the training and the validation photos: {name} is the same "
            f"picture as {original}. `helpers.three_sets` makes sets that share none."
        )
    validation = sample_photos(validation, MAX_VALIDATION_PHOTOS)
    if alike := twins(validation.images, train.images):
        print(
            f"{len(alike)} validation photos, such as {alike[0]}, are much like training photos, so the validation "
            "score will flatter. `helpers.three_sets` keeps such photos on one side."
        )
    validation.classes = list(dict.fromkeys([*train.classes, *validation.classes]))
    return train, validation


def _train(model: FasterRCNN, views: Views, steps: int, learning_rate: float) -> Iterator[tuple[int, float]]:
    """Pauses at each check, with the model ready to detect, and gives the step and the mean loss since the last."""
    device = best_device()
    trained = [weights for weights in model.parameters() if weights.requires_grad]
    optimizer = torch.optim.AdamW(trained, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, learning_rate, total_steps=steps, pct_start=0.15, anneal_strategy="linear"
    )
    checks = {round(steps * number / CHECKS) for number in range(1, CHECKS + 1)}
    recent = []
    for step in trange(1, steps + 1, desc="fine-tuning", leave=False):
        images, targets = views.batch(BATCH)
        targets = [{key: value.to(device) for key, value in target.items()} for target in targets]
        losses = model.train()([image.to(device) for image in images], targets)
        loss = sum(losses.values()) + losses["loss_box_reg"]  # counted twice, for tighter boxes
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        recent.append(loss.item())
        if step in checks:
            model.eval()
            yield step, sum(recent) / len(recent)
            recent = []
