"""Remake lesson 12's rigid templates: one root with hard negatives, and no parts."""

from detlab.core.paths import MODELS
from detlab.recipes.dpm_mannequin import mannequin_trainer
from detlab.recipes.dpm_person import person_trainer


def main() -> None:
    """Train one template for people, and one for mannequins."""
    for trainer in (person_trainer(components=1), mannequin_trainer(components=1, negative_iou=0.35)):
        trainer.train_roots()
        trainer.mine(2)
        trainer.model.save(MODELS / f"hog-{trainer.model.label}.safetensors")


if __name__ == "__main__":
    main()
