"""Every detector behind one call: a photo in; boxes, labels and scores out."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from detlab import dpm_checksums
from detlab.detectors.base import Detector
from detlab.detectors.saved import SavedModel, read_model
from detlab.downloads import fetch
from detlab.errors import DownloadError, ModelError
from detlab.paths import MODELS


def load_detector(name_or_path: str | PathLike[str], **options: Any) -> Detector:
    """A detector by name or from a file. See docs/reference.md for the names and options."""
    if name_or_path in ("coco", "fasterrcnn", "detr"):
        return _load_coco(str(name_or_path), **options)
    shipped = {path.stem: path for path in sorted(MODELS.glob("*.safetensors"))}
    if name_or_path in dpm_checksums.SHA256:
        return _load_authors_dpm(fetch(str(name_or_path)), **options)
    path = shipped.get(str(name_or_path), Path(name_or_path).expanduser())
    if not path.is_file():
        names = ", ".join(["coco", "fasterrcnn", "detr", *shipped, *dpm_checksums.SHA256])
        raise ModelError(f"{name_or_path} is neither a file nor one of these detectors: {names}.")
    return (_load_authors_dpm if path.suffix.lower() == ".mat" else _load_saved)(path, **options)


def _load_authors_dpm(path: Path, **options: Any) -> Detector:
    from detlab.dpm.authors import read_authors_model
    from detlab.dpm.detector import DpmDetector

    return DpmDetector(
        read_authors_model(path), f"authors' DPM ({path.stem.removesuffix('_final')})", **options
    )


def _load_saved(path: Path, **options: Any) -> Detector:
    saved = read_model(path)
    if saved.kind == "dpm":
        from detlab.dpm.detector import DpmDetector
        from detlab.dpm.model import restore_model

        dpm = _restored(restore_model, saved, path)
        return DpmDetector(dpm, f"{'DPM' if dpm.part_count else 'Rigid HOG'} ({path.stem})", **options)
    _refuse_fast(path, options)
    from detlab.detectors.faster_rcnn import TorchvisionDetector, TwoLookDetector, restore_faster_rcnn

    model = _restored(restore_faster_rcnn, saved, path)
    classes, name = saved.settings["classes"], f"Faster R-CNN ({path.stem})"
    if saved.settings["backbone"] == "resnet18":  # it is quick enough to look twice
        return TwoLookDetector(model, classes, name, saved.settings["mirrored"], **options)
    return TorchvisionDetector(model, classes, name, shrink=True, **options)


def _refuse_fast(model: object, options: dict[str, Any]) -> None:
    if options.pop("fast", False):
        raise ModelError(f"`fast` is an option of DPMs, and {model} is not one.")


def _restored(restore: Callable[[SavedModel], Any], saved: SavedModel, path: Path) -> Any:
    try:
        return restore(saved)
    except ModelError as error:
        raise ModelError(f"{path} cannot be used: {error}. Train it again.") from None
    except (KeyError, TypeError, RuntimeError) as error:
        raise ModelError(f"{path} is damaged: its weights do not fit its description.") from error


def _load_coco(name: str, **options: Any) -> Detector:
    _refuse_fast(name, options)
    from detlab.detectors.coco import Detr, load_coco_faster_rcnn

    if name != "detr":
        try:
            return load_coco_faster_rcnn(**options)
        except DownloadError as error:
            if name == "fasterrcnn":
                raise
            print(f"{error} DETR stands in.")
    return Detr(**options)
