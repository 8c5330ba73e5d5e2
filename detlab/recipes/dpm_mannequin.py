"""Remake the mannequin DPM of lesson 07."""

from detlab.core.paths import MODELS
from detlab.datasets.mannequins import mannequin_scenes
from detlab.models.dpm.training import DpmTrainer


def mannequin_trainer(components: int, negative_iou: float) -> DpmTrainer:
    """A trainer for 200 scenes of the train split."""
    images, targets = mannequin_scenes(200)
    boxes = [target["boxes"] for target in targets]
    return DpmTrainer(list(images), boxes, "mannequin", components=components, negative_iou=negative_iou)


def main() -> None:
    """Train two components of six parts."""
    # With a lower negative_iou, the narrow component never learns to leave mannequins with bags to the wide one.
    trainer = mannequin_trainer(components=2, negative_iou=0.5)
    trainer.run(parts=6).save(MODELS / "dpm-mannequin.safetensors")


if __name__ == "__main__":
    main()
