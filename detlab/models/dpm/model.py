"""A mixture of star models, and its saved form."""

from dataclasses import asdict, dataclass, field, fields, replace
from os import PathLike
from pathlib import Path

import numpy as np

from detlab.models.dpm.hog import CHANNELS, MIRRORED_CHANNELS
from detlab.models.saved import SavedModel, write_model


@dataclass(frozen=True, eq=False)
class Component:
    """One view of the object: a root filter, and parts at twice its resolution."""

    root: np.ndarray  # (rows, columns, 32)
    bias: float = 0.0
    parts: np.ndarray = field(default_factory=lambda: np.zeros((0, 6, 6, CHANNELS), np.float32))
    anchors: np.ndarray = field(
        default_factory=lambda: np.zeros((0, 2), int)
    )  # part cells from the root's corner
    # Weights on (dx, dy, dx², dy²), where d is a part's position minus its anchor.
    costs: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    scale_prior: np.ndarray = field(
        default_factory=lambda: np.zeros(2)
    )  # in the finest root octave; in the others
    box_weights: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # none: report the root's box

    @property
    def beta(self) -> np.ndarray:
        """What training learns, in the order of `placement_features`."""
        return np.concatenate([self.root.ravel(), self.parts.ravel(), self.costs.ravel(), [self.bias]])

    def with_beta(self, beta: np.ndarray) -> "Component":
        root, parts, costs, bias = np.split(
            beta, np.cumsum([self.root.size, self.parts.size, self.costs.size])
        )
        return replace(
            self,
            root=root.reshape(self.root.shape).astype(np.float32),
            parts=parts.reshape(self.parts.shape).astype(np.float32),
            costs=costs.reshape(-1, 4),
            bias=float(bias[0]),
        )


@dataclass(frozen=True, eq=False)
class Model:
    components: list[Component]
    label: str = "object"
    cell: int = 8  # pixels
    interval: int = 10  # pyramid levels to an octave
    extra_octave: bool = False  # also look for objects of half the root's size
    reach: int = 4  # the cells that a part may move each way
    threshold: float = -1.1  # low enough for evaluation

    @property
    def padding(self) -> tuple[int, int]:
        """Enough cells (x, y) for any root to hang wholly over the photo's edge."""
        rows, columns, _ = np.max([component.root.shape for component in self.components], axis=0).tolist()
        return columns, rows

    @property
    def part_count(self) -> int:
        return len(self.components[0].parts)

    def without_box_prediction(self) -> "Model":
        return replace(self, components=[replace(c, box_weights=np.zeros((0, 4))) for c in self.components])

    def save(self, path: str | PathLike[str]) -> None:
        settings = {f.name: getattr(self, f.name) for f in fields(self)} | {
            "components": len(self.components)
        }
        arrays = {
            f"{index}.{name}": np.asarray(value)
            for index, component in enumerate(self.components)
            for name, value in asdict(component).items()
        }
        write_model(Path(path).expanduser(), SavedModel("dpm", settings, arrays))


def restore_model(saved: SavedModel) -> Model:
    def component(index: int) -> Component:
        stored = {f.name: saved.arrays[f"{index}.{f.name}"] for f in fields(Component)}
        # Some files hold float16, in which the search cannot compute.
        arrays = {name: a.astype(np.float32) if a.dtype == np.float16 else a for name, a in stored.items()}
        bias, anchors = float(arrays.pop("bias")), arrays.pop("anchors").astype(int)
        return Component(bias=bias, anchors=anchors, **arrays)

    settings = dict(saved.settings)
    return Model([component(index) for index in range(settings.pop("components"))], **settings)


def mirrored(features: np.ndarray) -> np.ndarray:
    """A filter or feature map (rows, columns, 32) as it would be for the mirrored picture."""
    return np.ascontiguousarray(features[:, ::-1, MIRRORED_CHANNELS])
