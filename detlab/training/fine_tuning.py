"""`fine_tune`: train on the labels, check on the validation photos, and keep the best model."""

import math
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import torch
from torchvision.models.detection.faster_rcnn import FasterRCNN

from detlab.core.errors import OptionError
from detlab.evaluation import evaluate
from detlab.labels.table import Labels
from detlab.models.faster_rcnn import TorchvisionDetector
from detlab.training.loop import Schedule, train_faster_rcnn
from detlab.training.model_file import ModelFile
from detlab.training.start import LEARNING_RATES, start_model
from detlab.training.validation import checked_sets
from detlab.training.views import Views

BATCH, CHECKS = 2, 6


class Run(NamedTuple):
    """What `fine_tune` returns."""

    path: Path  # of the best model
    history: pd.DataFrame  # at each check: the mean training loss, and AP50 and AP on the validation photos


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
    train, validation = checked_sets(train, validation)
    torch.manual_seed(seed)
    model, blueprint = start_model(train, start)
    blueprint = replace(blueprint, mirrored=flip)
    detector = TorchvisionDetector(model, blueprint.classes, "training", shrink=True)
    views = Views(train, blueprint.short_side, flip, seed)
    schedule = Schedule(steps, LEARNING_RATES[blueprint.backbone], box_weight=2)

    history: list[tuple[int, float, float, float]] = []
    best = -math.inf
    try:
        for step, loss in _checks(model, views, schedule):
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


def _checks(model: FasterRCNN, views: Views, schedule: Schedule) -> Iterator[tuple[int, float]]:
    """Trains, and pauses at each check with the model ready to detect. Gives the step and the recent mean loss."""
    checks = {round(schedule.steps * number / CHECKS) for number in range(1, CHECKS + 1)}
    recent = []
    losses = train_faster_rcnn(model, lambda _: views.batch(BATCH), schedule, "fine-tuning")
    for step, loss in enumerate(losses, 1):
        recent.append(loss)
        if step in checks:
            model.eval()
            yield step, sum(recent) / len(recent)
            recent = []
