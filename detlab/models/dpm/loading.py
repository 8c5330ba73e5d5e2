"""A DPM detector from a file."""

from pathlib import Path

from detlab.models.dpm.detector import DpmDetector
from detlab.models.dpm.model import restore_model
from detlab.models.saved import SavedModel


def load_saved_dpm(
    saved: SavedModel, name: str, threshold: float | None = None, fast: bool = False
) -> DpmDetector:
    """One that the course trained."""
    model = restore_model(saved)
    kind = "DPM" if model.part_count else "Rigid HOG"
    return DpmDetector(model, f"{kind} ({name})", threshold, fast)


def load_authors_dpm(path: Path, threshold: float | None = None, fast: bool = False) -> DpmDetector:
    """One of the authors' .mat files."""
    from detlab.models.dpm.authors import read_authors_model  # only this needs SciPy's reader

    name = path.stem.removesuffix("_final")
    return DpmDetector(read_authors_model(path), f"authors' DPM ({name})", threshold, fast)
