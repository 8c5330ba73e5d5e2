"""The feature extractors of the course's Faster R-CNNs. Each gives one feature map, with a stride of 8.

`crop_size` is the side of RoIAlign's output, and `sampling` holds arguments of torchvision's `FasterRCNN`.
"""

import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.functional import interpolate
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torchvision.models import resnet18
from torchvision.ops import Conv2dNormActivation

from detlab.core.downloads import fetch


class GarmentBackbone(nn.Sequential):
    """Six small convolutions, trained from scratch on the garment scenes."""

    out_channels, crop_size = 96, 5
    sampling = {
        "rpn_pre_nms_top_n_train": 200,
        "rpn_post_nms_top_n_train": 50,
        "rpn_pre_nms_top_n_test": 200,
        "rpn_post_nms_top_n_test": 50,
        "box_batch_size_per_image": 24,
        "box_positive_fraction": 0.5,
    }

    def __init__(self) -> None:
        layers = [(3, 24, 2), (24, 32, 1), (32, 64, 2), (64, 64, 1), (64, 96, 2), (96, 96, 1)]
        blocks = [Conv2dNormActivation(inputs, outputs, stride=stride) for inputs, outputs, stride in layers]
        super().__init__(*blocks)


class ResNetBackbone(nn.Module):
    """ResNet-18 up to `layer3`, frozen, and a small neck that learns to merge its last two stages."""

    out_channels, crop_size = 64, 7
    # A large object attracts hundreds of anchors. With fewer proposals, the small objects beside it get none.
    sampling = {
        "rpn_pre_nms_top_n_train": 1500,
        "rpn_post_nms_top_n_train": 150,
        "rpn_pre_nms_top_n_test": 6000,
        "rpn_post_nms_top_n_test": 300,
        "rpn_fg_iou_thresh": 0.55,
        "box_batch_size_per_image": 32,
        "box_positive_fraction": 0.3,
    }

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        resnet = resnet18().eval()
        if pretrained:
            resnet.load_state_dict(load_file(fetch("resnet18") / "model.safetensors"))
        _fold_batch_norms(resnet)
        self.early = nn.Sequential(resnet.conv1, resnet.relu, resnet.maxpool, resnet.layer1, resnet.layer2)
        self.late = resnet.layer3
        self.requires_grad_(False)
        self.dropout = nn.Dropout2d(0.15)
        self.fine = Conv2dNormActivation(128, 64, 1)
        self.coarse = nn.Sequential(
            Conv2dNormActivation(256, 96, 1),
            Conv2dNormActivation(96, 96),
            Conv2dNormActivation(96, 64, dilation=2),
        )
        self.merge = Conv2dNormActivation(64, 64)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Images (N, 3, H, W) to features (N, 64, H/8, W/8)."""
        images = images.contiguous(memory_format=torch.channels_last)
        early = self.early(images)  # (N, 128, H/8, W/8)
        late = self.late(early)  # (N, 256, H/16, W/16)
        coarse = self.coarse(self.dropout(late))  # (N, 64, H/16, W/16)
        fine = self.fine(self.dropout(early))  # (N, 64, H/8, W/8)
        return self.merge(fine + interpolate(coarse, scale_factor=2))


def _fold_batch_norms(module: nn.Module) -> None:
    """A frozen batch norm is a fixed scale and shift, which the convolution before it can do for free."""
    children = list(module.named_children())
    for (name, child), (next_name, following) in zip(children, children[1:]):
        if isinstance(child, nn.Conv2d) and isinstance(following, nn.BatchNorm2d):
            setattr(module, name, fuse_conv_bn_eval(child, following))
            setattr(module, next_name, nn.Identity())
    for child in module.children():
        _fold_batch_norms(child)


BACKBONES: dict[str, type[GarmentBackbone] | type[ResNetBackbone]] = {
    "garments": GarmentBackbone,
    "resnet18": ResNetBackbone,
}
