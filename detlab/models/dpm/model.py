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
    # (parts, rows, columns, 32)
    parts: np.ndarray = field(default_factory=lambda: np.zeros((0, 6, 6, CHANNELS), np.float32))
    # (parts, 2): part cells from the root's corner
    anchors: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), int))
    # (parts, 4): weights on (dx, dy, dx², dy²), where d is a part's position minus its anchor
    costs: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    # (2,): added to the score in the finest root octave, and in the others
    scale_prior: np.ndarray = field(default_factory=lambda: np.zeros(2))
    # (2 x parts + 3, 4); or no rows, to report the root's box
    box_weights: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))

    @property
    def root_size(self) -> tuple[int, int]:
        """Its width and height, in cells."""
        rows, columns, _ = self.root.shape
        return columns, rows

    @property
    def beta(self) -> np.ndarray:
        """What training learns, in the order of `placement_features`."""
        return np.concatenate([self.root.ravel(), self.parts.ravel(), self.costs.ravel(), [self.bias]])

    def with_beta(self, beta: np.ndarray) -> "Component":
        """A copy whose learned weights are these."""
        ends = np.cumsum([self.root.size, self.parts.size, self.costs.size])
        root, parts, costs, bias = np.split(beta, ends)
        return replace(
            self,
            root=root.reshape(self.root.shape).astype(np.float32),
            parts=parts.reshape(self.parts.shape).astype(np.float32),
            costs=costs.reshape(-1, 4),
            bias=float(bias[0]),
        )


@dataclass(frozen=True, eq=False)
class Model:
    """The components of one class, and how a photo is searched for them."""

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
        sizes = [component.root_size for component in self.components]
        columns, rows = np.max(sizes, axis=0).tolist()
        return columns, rows

    @property
    def part_count(self) -> int:
        """How many parts each component has."""
        return len(self.components[0].parts)

    def without_box_prediction(self) -> "Model":
        """A copy that reports the roots' own boxes."""
        return replace(self, components=[replace(c, box_weights=np.zeros((0, 4))) for c in self.components])

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `load_detector` opens."""
        settings = {setting.name: getattr(self, setting.name) for setting in fields(self)}
        settings["components"] = len(self.components)
        arrays = {
            f"{index}.{name}": np.asarray(value)
            for index, component in enumerate(self.components)
            for name, value in asdict(component).items()
        }
        write_model(Path(path).expanduser(), SavedModel("dpm", settings, arrays))


def restore_model(saved: SavedModel) -> Model:
    """The model that `Model.save` wrote."""
    settings = dict(saved.settings)
    count = settings.pop("components")
    return Model([_restore_component(saved, index) for index in range(count)], **settings)


def _restore_component(saved: SavedModel, index: int) -> Component:
    arrays = {}
    for entry in fields(Component):
        array = saved.arrays[f"{index}.{entry.name}"]
        # Some files hold float16, in which the search cannot compute.
        arrays[entry.name] = array.astype(np.float32) if array.dtype == np.float16 else array
    bias = float(arrays.pop("bias"))
    anchors = arrays.pop("anchors").astype(int)
    return Component(bias=bias, anchors=anchors, **arrays)


def mirrored(features: np.ndarray) -> np.ndarray:
    """A filter or feature map (rows, columns, 32) as it would be for the mirrored picture."""
    return np.ascontiguousarray(features[:, ::-1, MIRRORED_CHANNELS])
