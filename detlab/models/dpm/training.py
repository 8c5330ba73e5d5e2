"""Learning a DPM from boxes alone: part positions, and the exact root position, are latent."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple
from zlib import crc32

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image, ImageOps
from torchvision.ops import box_iou
from tqdm.auto import tqdm

from detlab.core.boxes import mirrored_boxes
from detlab.core.errors import LabelError
from detlab.core.photos import AnyPhoto, as_photo
from detlab.evaluation.overlap import count_earlier_equals
from detlab.models.dpm.boxes import box_prediction_inputs, clip
from detlab.models.dpm.detector import DpmDetector, within_limit
from detlab.models.dpm.hog import CHANNELS
from detlab.models.dpm.initialisation import aspects, root_shape, split_by_aspect, warped_features, with_parts
from detlab.models.dpm.model import Component, Model
from detlab.models.dpm.search import Search, Windows
from detlab.models.dpm.svm import Placement, fit_svm

POSITIVE_IOU = 0.7
MARGIN = -1.0  # a negative that scores above this is hard
MIN_QUADRATIC_COST = 0.01  # keeps every deformation cost convex


class Picture(NamedTuple):
    """A training photo or its mirror image, with its true boxes (N, 4)."""

    number: int  # twice the photo's index, plus 1 if it is mirrored
    photo: Image.Image
    boxes: np.ndarray


class Round(NamedTuple):
    """One row of a trainer's history."""

    stage: str
    positives: int
    new_negatives: int
    cached_negatives: int
    objective_before: float  # both on this round's cache
    objective: float


class HardNegative(NamedTuple):
    """A background window that scored high."""

    score: float
    photo: Image.Image
    box: np.ndarray


class DpmTrainer:
    """Call the steps in order, or `run()` for all of them. `model` is always the current model.

    `photos` may be paths, which are read as needed. `boxes` has an (N, 4) array for each photo.
    A window is background if its IoU with every box is below `negative_iou`.
    """

    def __init__(
        self,
        photos: Sequence[AnyPhoto],
        boxes: Sequence[ArrayLike],
        label: str = "object",
        *,
        components: int = 1,
        cell: int = 8,
        c: float = 0.005,
        cache_size: int = 6000,
        negative_iou: float = 0.35,
        seed: int = 0,
    ) -> None:
        self.photos = photos
        self.boxes = [np.asarray(found, float).reshape(-1, 4) for found in boxes]
        self.c = c
        self.cache_size = cache_size
        self.rng = np.random.default_rng(seed)
        self.negative_iou = negative_iou
        every_box = np.concatenate([np.empty((0, 4)), *self.boxes])
        if len(photos) != len(boxes):
            raise LabelError(f"There are {len(photos)} photos, but boxes for {len(boxes)}.")
        if len(every_box) < components or not (every_box[:, 2:] > every_box[:, :2]).all():
            raise LabelError(
                f"Training needs at least {components} {label} boxes, each with a width and a height."
            )
        groups = split_by_aspect(every_box, components)
        shapes = [root_shape(every_box[group], cell) for group in groups]
        roots = [np.zeros((rows, columns, CHANNELS), np.float32) for rows, columns in shapes]
        self.model = Model([Component(root) for root in roots], label, cell)
        self._aspect_limits = [aspects(every_box[group]).max() for group in groups[:-1]]
        self._cost_bounds = [(-np.inf, -np.inf, MIN_QUADRATIC_COST, MIN_QUADRATIC_COST), (np.inf,) * 4]
        self._positives: list[Placement] = []
        self._negatives: dict[Hashable, Placement] = {}
        self.history: list[Round] = []
        self.hardest: list[HardNegative] = []  # of the latest round

    def run(self, parts: int = 8) -> Model:
        """All the steps: roots, hard negatives, latent positives, parts and box prediction."""
        self.train_roots()
        self.mine(2)
        self.mine(3, relabel=True)
        if parts:
            self.add_parts(parts)
            self.mine(5, relabel=True)
        self.fit_box_prediction()
        return self.model

    def detector(self, threshold: float | None = None, fast: bool = False) -> DpmDetector:
        """The model as it is now, ready to be called with a photo."""
        return DpmDetector(self.model, f"DPM ({self.model.label})", threshold, fast)

    def train_roots(self) -> None:
        """An ordinary SVM for each component: its stretched boxes against random windows."""
        wanted = max(self.cache_size // (8 * len(self.photos)), 1)
        for picture in self._pictures("roots"):
            for index, box in enumerate(picture.boxes):
                component = int(np.searchsorted(self._aspect_limits, aspects(box[None])[0]))
                self._positives.append(self._warped(picture, box, (picture.number, index), +1, component))
            if len(self._negatives) < self.cache_size:
                self._cache_random_negatives(picture, wanted)
        self._optimise("roots", len(self._negatives))

    def mine(self, rounds: int = 1, relabel: bool = False) -> None:
        """Each round adds hard negatives to the cache and retrains. `relabel` also places the positives anew."""
        if self.model.part_count:
            stage = "parts"
        elif relabel:
            stage = "latent"
        else:
            stage = "hard negatives"
        for _ in range(rounds):
            self.hardest = []
            positives = []
            cached = len(self._negatives)
            pictures = 2 * len(self.photos)
            share = max((self.cache_size - cached) // pictures, 1)
            for picture, search in self._searches(stage):
                room = self.cache_size - len(self._negatives)
                self._cache_hard_negatives(picture, search, min(share, room))
                if relabel:
                    positives += _placed_positives(picture, search)
            if relabel:
                self._positives = positives
            self._optimise(stage, len(self._negatives) - cached)

    def add_parts(self, count: int = 8, movement: str = "quadratic", reach: int = 4) -> None:
        """`movement` is "quadratic" (a learned cost), "free" (no cost within `reach` cells) or "rigid"."""
        if movement not in ("quadratic", "free", "rigid"):
            raise ValueError(f"movement must be quadratic, free or rigid, not {movement!r}.")
        narrowest = min(min(component.root_size) for component in self.model.components)
        side = min(6, narrowest + 1)
        components = [with_parts(component, count, side) for component in self.model.components]
        if movement != "quadratic":
            components = [replace(component, costs=0 * component.costs) for component in components]
            self._cost_bounds = [(0, 0, 0, 0), (0, 0, 0, 0)]
        self.model = replace(self.model, components=components, reach=0 if movement == "rigid" else reach)
        self._positives, self._negatives = [], {}  # their features have no parts

    def fit_box_prediction(self) -> None:
        """Ridge regression from where the root and parts landed to the edges of the true box."""
        samples = []
        for picture, search in self._searches("box prediction"):
            windows, indices = _latent_positives(picture, search, at_least=0.5)
            roots, parts = search.root_boxes(windows), search.part_boxes(windows)
            inputs, start, unit = box_prediction_inputs(roots, parts, picture.photo.size)
            shifts = (picture.boxes[indices] - start) / unit  # (N, 4)
            samples.append((windows.component, inputs, shifts))
        chosen, inputs, shifts = (np.concatenate(column) for column in zip(*samples))
        components = []
        for index, component in enumerate(self.model.components):
            x, y = inputs[chosen == index], shifts[chosen == index]
            weights = np.linalg.solve(x.T @ x + 0.1 * np.eye(x.shape[1]), x.T @ y)
            components.append(replace(component, box_weights=weights))
        self.model = replace(self.model, components=components)

    def _pictures(self, stage: str) -> Iterator[Picture]:
        """Every photo and its mirror image, in a new order, so that a full cache shuts out other ones each time."""
        order = self.rng.permutation(len(self.photos)).tolist()
        for index in tqdm(order, desc=stage, leave=False):
            photo, factors = within_limit(as_photo(self.photos[index]))
            boxes = self.boxes[index] / factors
            yield Picture(2 * index, photo, boxes)
            flipped = mirrored_boxes(boxes, photo.width)
            yield Picture(2 * index + 1, ImageOps.mirror(photo), flipped)

    def _searches(self, stage: str) -> Iterator[tuple[Picture, Search]]:
        for picture in self._pictures(stage):
            yield picture, Search(self.model, picture.photo, fast=True)

    def _warped(
        self, picture: Picture, box: np.ndarray, key: Hashable, sign: int, component: int
    ) -> Placement:
        shape = self.model.components[component].root.shape
        features = warped_features(picture.photo, box, shape, self.model.cell)
        return Placement(key, sign, component, np.append(features, np.float32(1)))

    def _cache_random_negatives(self, picture: Picture, tries: int) -> None:
        for index in range(tries):
            component = int(self.rng.integers(len(self.model.components)))
            size = np.multiply(self.model.components[component].root_size, self.model.cell)
            corner = self.rng.uniform(0, np.maximum(picture.photo.size - size, 1))
            box = np.concatenate([corner, corner + size])
            if _ious(box[None], picture.boxes).max(initial=0) < self.negative_iou:
                key = picture.number, index
                self._negatives[key] = self._warped(picture, box, key, -1, component)

    def _cache_hard_negatives(self, picture: Picture, search: Search, most: int) -> None:
        windows = search.windows(MARGIN, every_component=True)
        boxes = clip(search.root_boxes(windows), picture.photo.size)
        best_iou = _ious(boxes, picture.boxes).max(1, initial=0)  # (windows,)
        background = np.flatnonzero(best_iou < self.negative_iou)
        ranked = background[np.argsort(-windows.score[background], kind="stable")]
        rows = _in_turns(ranked, windows.component)[: 3 * most]
        windows = windows.take(rows)
        limit = len(self._negatives) + most
        features = search.placement_features(windows)
        for component, level, cell, phi in zip(windows.component, windows.level, windows.cell, features):
            # One window is one example. With its parts elsewhere it is another placement of that example.
            # The key is the content, since blank windows are all alike and one of them says it all.
            if len(self._negatives) < limit:
                placement = Placement((picture.number, level, *cell), -1, component, phi)
                self._negatives.setdefault((component, crc32(phi.data)), placement)
        if len(rows) and picture.number % 2 == 0:  # its mirror image would show nothing new
            self.hardest.append(HardNegative(float(windows.score[0]), picture.photo, boxes[rows[0]]))
            self.hardest = sorted(self.hardest, key=lambda negative: -negative.score)[:12]

    def _optimise(self, stage: str, new_negatives: int) -> None:
        if not self._positives or not self._negatives:
            raise LabelError(
                f"Found {len(self._positives)} usable objects and {len(self._negatives)} background windows, but "
                f"training needs both. Objects must span three cells of {self.model.cell} pixels, "
                "and leave some background."
            )
        components = self.model.components
        units, bounds = zip(*map(self._units_and_bounds, components))
        placements = [*self._negatives.values(), *self._positives]
        betas = [component.beta for component in components]
        solution = fit_svm(placements, betas, self.c, list(units), list(bounds))
        trained = [component.with_beta(beta) for component, beta in zip(components, solution.betas)]
        self.model = replace(self.model, components=trained)
        counts = len(self._positives), new_negatives, len(self._negatives)
        self.history.append(Round(stage, *counts, solution.objective_before, solution.objective))
        self._halve_cache(solution.scores[: len(self._negatives)])

    def _halve_cache(self, scores: np.ndarray) -> None:
        """Make room for the next round. Easy negatives do not affect the solution, so they go first."""
        cached = list(self._negatives.items())
        ranked = np.argsort(-scores, kind="stable")
        kept = _in_turns(ranked, np.array([placement.component for _, placement in cached]))
        easy = kept[3 * self.cache_size // 8 :]  # a view, so this shuffles the end of `kept`
        self.rng.shuffle(easy)  # a few easy ones stay too, or old mistakes come back
        self._negatives = dict(cached[i] for i in kept[: self.cache_size // 2])

    def _units_and_bounds(self, component: Component) -> tuple[np.ndarray, np.ndarray]:
        """The bias is penalised less than a filter weight, and a deformation cost more."""
        filters = component.root.size + component.parts.size
        parts = len(component.parts)
        units = np.concatenate([np.ones(filters), np.full(4 * parts, 0.3), [10]])
        free = np.array([[-np.inf], [np.inf]])
        bounds = np.hstack([np.tile(free, filters), np.tile(self._cost_bounds, parts), free])  # (2, D)
        # If lying outside the photo could be rewarded, empty windows would flood the cache whenever it forgot them.
        bounds[1, CHANNELS - 1 : filters : CHANNELS] = 0
        return units, bounds


def _latent_positives(
    picture: Picture, search: Search, at_least: float = POSITIVE_IOU
) -> tuple[Windows, list[int]]:
    """For each true box, the best window that overlaps it enough; and which boxes have one."""
    windows = search.windows(-np.inf, every_component=True)
    boxes = clip(search.root_boxes(windows), picture.photo.size)
    close = _ious(boxes, picture.boxes) >= at_least  # (windows, true boxes)
    indices = np.flatnonzero(close.any(0))
    scores = np.where(close[:, indices], windows.score[:, None], -np.inf)  # (windows, indices)
    return windows.take(scores.argmax(0)), indices.tolist()


def _placed_positives(picture: Picture, search: Search) -> list[Placement]:
    windows, indices = _latent_positives(picture, search)
    placed = zip(indices, windows.component, search.placement_features(windows))
    return [Placement((picture.number, index), +1, component, phi) for index, component, phi in placed]


def _in_turns(ranked: np.ndarray, components: np.ndarray) -> np.ndarray:
    """Each component's best, then each one's second, and so on. One left without negatives would accept anything."""
    return ranked[np.argsort(count_earlier_equals(components[ranked]), kind="stable")]


def _ious(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return box_iou(torch.from_numpy(a).float(), torch.from_numpy(b).float()).numpy()
