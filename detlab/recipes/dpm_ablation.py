"""Remake the results file of lesson 08: the papers' ablations, trained and tested on Penn-Fudan."""

from copy import copy

import pandas as pd

from detlab.core.paths import DATA
from detlab.datasets.catalogue import penn_fudan
from detlab.evaluation import evaluate
from detlab.models.catalogue import load_detector
from detlab.models.detector import Detector
from detlab.models.dpm.detector import DpmDetector
from detlab.recipes.dpm_person import person_trainer


def main() -> None:
    """Add the papers' ideas one at a time, and score each model on the test split."""
    test = penn_fudan("test")
    rows = []

    def measure(model: str, detector: Detector) -> None:
        found = detector.on(test)
        voc = evaluate(test, found, "voc")
        low, high = voc.interval()
        coco = evaluate(test, found)
        rows.append((model, voc.summary["mAP"], low, high, coco.summary["AP"]))
        print(*rows[-1], flush=True)

    roots = person_trainer(components=1)
    roots.train_roots()
    roots.mine(2)
    measure("root", roots.detector())
    roots.mine(3, relabel=True)
    measure("+ latent", roots.detector())
    for model, movement, reach in [
        ("rigid parts", "rigid", 0),
        ("free parts", "free", 2),
        ("+ parts", "quadratic", 4),
    ]:
        trainer = copy(roots)
        trainer.add_parts(8, movement, reach)
        trainer.mine(5, relabel=True)
        measure(model, trainer.detector())

    shipped = load_detector("dpm-person")
    assert isinstance(shipped, DpmDetector)
    measure("+ mixture", DpmDetector(shipped.model.without_box_prediction()))
    measure("+ box prediction", shipped)
    table = pd.DataFrame(rows, columns=["model", "AP", "low", "high", "COCO AP"])
    table.to_csv(DATA / "dpm_ablation.csv", index=False, float_format="%.4f", lineterminator="\n")


if __name__ == "__main__":
    main()
