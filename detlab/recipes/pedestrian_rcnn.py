"""Remake the fine-tuned Faster R-CNN of lessons 11 and 12, from the Penn-Fudan train split."""

from detlab.finetune.split import split_labels
from detlab.finetune.training import fine_tune
from detlab.paths import MODELS
from detlab.pedestrians import penn_fudan


def main() -> None:
    path = MODELS / "pedestrians.safetensors"
    fine_tune(*split_labels(penn_fudan("train"), 0.12), path, start="resnet18").path.replace(path)


if __name__ == "__main__":
    main()
