"""Remake the fine-tuned Faster R-CNN of lessons 11 and 12, from the Penn-Fudan train split."""

from detlab.core.paths import MODELS
from detlab.datasets.catalogue import penn_fudan
from detlab.models.compact import compact
from detlab.training.fine_tuning import fine_tune
from detlab.training.split import split_labels


def main() -> None:
    """Fine-tune as lesson 11 does."""
    path = MODELS / "pedestrians.safetensors"
    train, validation = split_labels(penn_fudan("train"), 0.12)
    run = fine_tune(train, validation, path, start="resnet18")
    run.path.replace(path)  # fine_tune never overwrites, so it chose another name
    compact(path)


if __name__ == "__main__":
    main()
