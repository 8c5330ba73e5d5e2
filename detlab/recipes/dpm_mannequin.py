"""Remake the mannequin DPM of lesson 07."""

from detlab.core.paths import MODELS
from detlab.datasets.mannequins import mannequin_scenes
from detlab.models.dpm.training import DpmTrainer


def main() -> None:
    images, targets = mannequin_scenes(200)
    # With a lower negative_iou, the narrow component never learns to leave mannequins with bags to the wide one.
    trainer = DpmTrainer(
        list(images), [target["boxes"] for target in targets], "mannequin", components=2, negative_iou=0.5
    )
    trainer.run(parts=6).save(MODELS / "dpm-mannequin.safetensors")


if __name__ == "__main__":
    main()
