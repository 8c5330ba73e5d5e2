"""A look inside torchvision's Faster R-CNN, whose forward pass shows only the last stage."""

from dataclasses import dataclass

import torch
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.rpn import concat_box_prediction_layers

from detlab.models.detector import device_of


@dataclass
class Stages:
    """For A anchors, P proposals, C channels and K classes, of which the first is the background."""

    features: torch.Tensor  # (C, rows, columns)
    anchors: torch.Tensor  # (A, 4)
    objectness: torch.Tensor  # (A,)
    deltas: torch.Tensor  # (A, 4)
    proposals: torch.Tensor  # (P, 4)
    crops: torch.Tensor  # (P, C, side, side)
    class_scores: torch.Tensor  # (P, K)
    class_boxes: torch.Tensor  # (P, K, 4)


@torch.no_grad()
def faster_rcnn_stages(model: FasterRCNN, image: torch.Tensor) -> Stages:
    """What a one-level model computes for one image, up to the head. Boxes are in the resized image's pixels."""
    images, _ = model.transform([image.to(device_of(model))])
    features = model.backbone(images.tensors)  # (1, C, rows, columns)

    (anchors,) = model.rpn.anchor_generator(images, [features])
    logit_maps, delta_maps = model.rpn.head([features])
    logits, deltas = concat_box_prediction_layers(logit_maps, delta_maps)  # (A, 1) and (A, 4)
    (proposals,), _ = model.rpn(images, {"0": features})

    head = model.roi_heads
    crops = head.box_roi_pool({"0": features}, [proposals], images.image_sizes)
    class_logits, class_deltas = head.box_predictor(head.box_head(crops))  # (P, K) and (P, 4K)
    class_boxes = head.box_coder.decode(class_deltas, [proposals])
    return Stages(
        features=features[0].cpu(),
        anchors=anchors.cpu(),
        objectness=logits.flatten().sigmoid().cpu(),
        deltas=deltas.cpu(),
        proposals=proposals.cpu(),
        crops=crops.cpu(),
        class_scores=class_logits.softmax(1).cpu(),
        class_boxes=class_boxes.cpu(),
    )
