"""Remake the fine-tuned Faster R-CNN of lessons 11 and 12, from the Penn-Fudan train split."""

from detlab.core.paths import MODELS
from detlab.datasets.catalogue import penn_fudan
from detlab.training.fine_tuning import fine_tune
from detlab.training.split import split_labels


def main() -> None:
    path = MODELS / "pedestrians.safetensors"
    fine_tune(*split_labels(penn_fudan("train"), 0.12), path, start="resnet18").path.replace(path)


if __name__ == "__main__":
    main()
