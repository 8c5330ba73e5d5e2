"""torchvision's Faster R-CNN, trained on COCO."""

from pathlib import Path

import torch
from torchvision.models.detection import FasterRCNN, FasterRCNN_ResNet50_FPN_Weights

from detlab.models.detector import Detector
from detlab.models.faster_rcnn import TorchvisionDetector, resnet50_faster_rcnn

COCO_CLASSES: list[str] = FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"]


def coco_faster_rcnn(file: Path) -> FasterRCNN:
    """The model of `fasterrcnn_resnet50_fpn(weights="COCO_V1")`, from a file whose checksum we verified."""
    weights = torch.load(file, map_location="cpu", weights_only=True)
    with torch.random.fork_rng():  # loading a model must not disturb the caller's seed
        model = resnet50_faster_rcnn(len(COCO_CLASSES))
    model.load_state_dict(weights)
    return model


def load_coco_faster_rcnn(file: Path, threshold: float = 0.05) -> Detector:
    """That model as a detector."""
    return TorchvisionDetector(coco_faster_rcnn(file), COCO_CLASSES, "Faster R-CNN (COCO)", threshold)
