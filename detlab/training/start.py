"""The model that fine-tuning starts from."""

from dataclasses import replace

from torchvision.models.detection.faster_rcnn import FasterRCNN, FastRCNNPredictor

from detlab.core.downloads import OptionalDownload, fetch
from detlab.core.errors import OptionError
from detlab.labels.table import Labels
from detlab.models.backbones import ResNetBackbone
from detlab.models.catalogue import load_detector
from detlab.models.coco import coco_faster_rcnn
from detlab.models.faster_rcnn import Blueprint, TorchvisionDetector, build_faster_rcnn
from detlab.training.plan import plan_detector

LEARNING_RATES = {"resnet18": 2e-3, "garments": 2e-3, "coco": 1e-4}  # by start


def start_model(labels: Labels, start: str | None = None) -> tuple[FasterRCNN, Blueprint]:
    """A pretrained backbone, with new heads for these labels. `start` is "resnet18", "coco" or "garments"."""
    if start is None:
        with OptionalDownload("The backbone of the garment model stands in.") as download:
            fetch("resnet18")
        start = "garments" if download.failed else "resnet18"
    if start not in LEARNING_RATES:
        raise OptionError(f"start must be one of {', '.join(LEARNING_RATES)}, not {start!r}.")
    blueprint = replace(plan_detector(labels), backbone=start)
    if start == "coco":  # it keeps its own anchors, which its proposal network has learned
        model = coco_faster_rcnn(fetch("fasterrcnn"))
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
