"""Remake `dpm-person` from the Penn-Fudan train split."""

from detlab.core.paths import MODELS
from detlab.datasets.catalogue import penn_fudan
from detlab.models.dpm.training import DpmTrainer


def person_trainer(components: int) -> DpmTrainer:
    """Its settings were chosen on a third of the train split."""
    train = penn_fudan("train")
    return DpmTrainer(train.photos(), train.boxes_by_image(), "person", components=components)


def main() -> None:
    """Train two components of eight parts."""
    person_trainer(components=2).run().save(MODELS / "dpm-person.safetensors")


if __name__ == "__main__":
    main()
