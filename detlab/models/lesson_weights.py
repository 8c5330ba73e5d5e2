"""Trained weights for the models that lessons build themselves, so that a lecture need not wait for training."""

from pathlib import Path
from typing import Any

import torch

from detlab.core.errors import ModelError
from detlab.core.paths import DATA
from detlab.models.saved import SavedModel, arrays_of, read_model, write_model


def checkpoint(name: str) -> Path:
    return DATA / "checkpoints" / f"{name.replace(' ', '_')}.safetensors"


def load_checkpoint(model: torch.nn.Module, name: str) -> Any:
    """Returns what its training run had returned."""
    saved = read_model(checkpoint(name))
    try:
        saved.load_into(model)
    except RuntimeError:
        raise ModelError("The checkpoint is for the lesson's own network. Train your changed one.") from None
    return saved.settings.get("returned")


def save_checkpoint(model: torch.nn.Module, name: str, returned: Any = None) -> None:
    write_model(checkpoint(name), SavedModel("weights", {"returned": returned}, arrays_of(model)))
