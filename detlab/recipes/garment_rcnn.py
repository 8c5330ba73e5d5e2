"""Remake the small Faster R-CNN of lessons 04 and 05."""

import torch

from detlab.core.paths import MODELS
from detlab.datasets.scenes import SCENE_CLASSES, garment_scenes
from detlab.models.compact import compact
from detlab.models.detector import best_device
from detlab.models.faster_rcnn import Blueprint, build_faster_rcnn, save_faster_rcnn
from detlab.training.loop import Batch, Schedule, train_faster_rcnn

STEPS, BATCH = 4_000, 16
BLUEPRINT = Blueprint(SCENE_CLASSES, "garments", 96, 96, anchor_sizes=[20, 32], anchor_ratios=[0.5, 1, 2])


def main() -> None:
    """Train from random weights, on new scenes at every step."""
    torch.manual_seed(0)
    model = build_faster_rcnn(BLUEPRINT).to(best_device(), memory_format=torch.channels_last)

    def batch_for(step: int) -> Batch:
        images, targets = garment_scenes(BATCH, "train", seed=step)
        return list(images), targets

    losses = list(train_faster_rcnn(model, batch_for, Schedule(STEPS, 3e-3, fall="cos"), "training"))
    print(f"The last loss was {losses[-1]:.3f}.")
    path = MODELS / "garments.safetensors"
    save_faster_rcnn(path, model, BLUEPRINT)
    compact(path)


if __name__ == "__main__":
    main()
