"""Reading the mixture models of the authors' release 5 (MATLAB files)."""

from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy.io import loadmat

from detlab.core.errors import ModelError
from detlab.models.dpm.model import Component, Model, mirrored

MAX_BYTES = 20 * 2**20  # the largest published model has 0.3 MB
Struct: TypeAlias = Any  # a MATLAB struct, whose fields only the file knows. Its indices count from 1.


def read_authors_model(path: Path) -> Model:
    """The model in a file such as person_final.mat."""
    if path.stat().st_size > MAX_BYTES:
        raise ModelError(f"{path} is larger than {MAX_BYTES >> 20} MB, which no DPM is.")
    try:
        model = loadmat(path, squeeze_me=True, struct_as_record=False, variable_names=["model"])["model"]
        if model.type != "M":
            raise ModelError(
                f"{path} is a grammar model. Only mixture models, such as person_final.mat, can be run."
            )
        components = np.size(model.rules[model.start - 1])
        return Model(
            [_component(model, index) for index in range(components)],
            label=str(getattr(model, "class")).removeprefix("inria"),
            cell=int(model.sbin),
            interval=int(model.interval),
            extra_octave=bool(model.features.extra_octave),
            threshold=min(-1.1, float(model.thresh)),
        )
    except ModelError:
        raise
    except Exception as error:  # SciPy raises a dozen kinds for damaged files
        raise ModelError(f"{path} is not a release-5 DPM mixture model, or it is damaged.") from error


def _component(model: Struct, index: int) -> Component:
    rule = np.atleast_1d(model.rules[model.start - 1])[index]
    root, *parts = (model.rules[symbol - 1] for symbol in np.atleast_1d(rule.rhs))
    fields: dict[str, np.ndarray] = {}
    if parts:
        fields["parts"] = np.stack([_filter(model, part) for part in parts])
        fields["anchors"] = np.stack(rule.anchor[1:])[:, :2].astype(int)
        fields["costs"] = np.array([_cost(model, part) for part in parts])
    if hasattr(model, "bboxpred"):
        edges = np.atleast_1d(model.bboxpred)[index]
        fields["box_weights"] = np.stack([edges.x1, edges.y1, edges.x2, edges.y2], axis=1).astype(float)
    bias = float(_weights(model, rule.offset)[0] * model.features.bias)
    return Component(_filter(model, root), bias, scale_prior=_weights(model, rule.loc)[1:], **fields)


def _weights(model: Struct, reference: Struct) -> np.ndarray:
    return np.atleast_1d(model.blocks[reference.blocklabel - 1].w).astype(float)


def _filter(model: Struct, placing_rule: Struct) -> np.ndarray:
    symbol = model.symbols[placing_rule.rhs - 1]
    entry = model.filters[symbol.filter - 1]
    rows, columns = entry.size.astype(int)
    values = _weights(model, entry).reshape(rows, columns, -1, order="F")  # MATLAB stores column by column
    values = values.astype(np.float32, order="C")
    return mirrored(values) if entry.flip else values


def _cost(model: Struct, placing_rule: Struct) -> list[float]:
    """Their displacement is ours with the sign reversed."""
    deformation = getattr(placing_rule, "def")
    xx, x, yy, y = _weights(model, deformation)
    if deformation.flip:
        x = -x
    return [-x, -y, xx, yy]
