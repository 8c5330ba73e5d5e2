"""Trained weights for the models that lessons build themselves, so that a lecture need not wait for training."""

from pathlib import Path

import torch

from detlab.core.errors import ModelError
from detlab.core.paths import DATA
from detlab.models.saved import SavedModel, arrays_of, read_model, write_model


def checkpoint(name: str) -> Path:
    """The file of a shipped checkpoint, such as "08 parts"."""
    return DATA / "checkpoints" / f"{name.replace(' ', '_')}.safetensors"


def load_checkpoint(model: torch.nn.Module, name: str) -> object:
    """Load shipped weights into a lesson's network. Returns what its training run had returned."""
    saved = read_model(checkpoint(name))
    try:
        saved.load_into(model)
    except RuntimeError:
        raise ModelError("The checkpoint is for the lesson's own network. Train your changed one.") from None
    return saved.settings.get("returned")


def save_checkpoint(model: torch.nn.Module, name: str, returned: object = None) -> None:
    """Replace a shipped checkpoint. `returned` must fit in JSON."""
    write_model(checkpoint(name), SavedModel("weights", {"returned": returned}, arrays_of(model)))
