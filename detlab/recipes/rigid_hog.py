"""Remake lesson 12's rigid templates: one root with hard negatives, and no parts."""

from detlab.core.paths import MODELS
from detlab.datasets.mannequins import mannequin_scenes
from detlab.models.dpm.training import DpmTrainer
from detlab.recipes.dpm_person import person_trainer


def main() -> None:
    images, targets = mannequin_scenes(200)
    mannequins = DpmTrainer(list(images), [target["boxes"] for target in targets], "mannequin")
    for trainer in (person_trainer(components=1), mannequins):
        trainer.train_roots()
        trainer.mine(2)
        trainer.model.save(MODELS / f"hog-{trainer.model.label}.safetensors")


if __name__ == "__main__":
    main()
