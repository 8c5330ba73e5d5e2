"""Everything that the lessons import. Each name loads on first use, so `import helpers` is instant."""

from importlib import import_module
from typing import Any

_HOMES = {
    "detlab.checkpoints": ["checkpoint", "load_checkpoint"],
    "detlab.checks": ["check", "yours"],
    "detlab.detectors": ["load_detector"],
    "detlab.dpm.context": ["ContextRescorer"],
    "detlab.dpm.deformation": ["distance_transform"],
    "detlab.dpm.hog": ["hog"],
    "detlab.dpm.pictures": ["draw_component", "draw_hog", "draw_placements"],
    "detlab.dpm.search": ["Search"],
    "detlab.dpm.training": ["DpmTrainer"],
    "detlab.drawing": ["draw_boxes", "BLUE", "GREEN", "ORANGE", "PINK", "RED", "SKY", "YELLOW"],
    "detlab.errors": ["DownloadError", "LabelError"],
    "detlab.evaluation": ["evaluate"],
    "detlab.evaluation.sides": ["read_both"],
    "detlab.finetune.audit": ["audit_labels"],
    "detlab.finetune.plan": ["plan_detector"],
    "detlab.finetune.split": ["split_labels", "three_sets"],
    "detlab.finetune.training": ["fine_tune", "start_model"],
    "detlab.finetune.views": ["Views"],
    "detlab.garments": ["GARMENT_CLASSES", "load_garments"],
    "detlab.labels": ["read_labels", "write_labels"],
    "detlab.labels.table": ["labels_from_tensors"],
    "detlab.mannequins": ["mannequin_scenes"],
    "detlab.pedestrians": ["penn_fudan"],
    "detlab.photos": ["load_photo"],
    "detlab.scenes": ["SCENE_CLASSES", "garment_scenes"],
    "detlab.widgets.labeller": ["Labeller"],
    "helpers.demos": ["iou_demo", "nms_demo", "part_demo", "threshold_demo"],
    "helpers.plots": [
        "panels",
        "show",
        "show_detections",
        "show_hits",
        "show_labels",
        "show_overlap",
        "show_plane",
    ],
    "helpers.samples": ["crowded_rail", "dpm_ablation", "gallery_photo", "personal_boxes", "scenes_on_disk"],
    "helpers.stages": ["faster_rcnn_stages"],
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'helpers' has no attribute {name!r}")
    return getattr(import_module(_HOME_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
