"""The four live demos. Each has a question to answer by moving something."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision.ops import box_iou

from detlab.core.photos import as_photo
from detlab.drawing import BLUE, ORANGE, SKY, YELLOW, as_array
from detlab.evaluation import evaluate
from detlab.models.dpm.deformation import displacement_features
from detlab.models.dpm.search import Search
from detlab.widgets.canvas import Demo, Shape, text

Drawing = tuple[list[Shape], str]


def iou_demo() -> Demo:
    size = np.array([560, 300])

    def draw(**corners: list[float]) -> Drawing:
        boxes, shapes, grips = [], [], []
        for name, color in [("A", ORANGE), ("B", SKY)]:
            sides = np.clip(corners[f"{name} size"], 10, size - 20).round()
            corner = np.clip(corners[name], 0, size - sides).round()
            boxes.append([*corner, *corner + sides])
            shapes += [
                Shape("box", boxes[-1], color, fill=0.25, handle=name),
                text(corner[0] + 5, corner[1] + 16, name),
            ]
            grips.append(
                Shape("box", [corner + sides - 6, corner + sides + 6], color, fill=1, handle=f"{name} size")
            )
        a, b = np.array(boxes)
        start, end = np.maximum(a[:2], b[:2]), np.minimum(a[2:], b[2:])
        shared = (end - start).clip(0).prod()
        union = (a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared
        shapes += [Shape("box", [start, end], BLUE, dashed=True, fill=0.3)] if shared else []
        return shapes + grips, f"intersection {shared:,.0f} / union {union:,.0f} = IoU {shared / union:.2f}"

    return Demo(
        draw,
        question="Drag a box, or its corner. How small can B be, inside A, and still reach an IoU of 0.5?",
        size=tuple(size.tolist()),
        state={"A": [90, 50], "A size": [200, 150], "B": [210, 110], "B size": [200, 150]},
    )


def nms_demo(boxes: Any, scores: Any, threshold: float = 0.5) -> Demo:
    boxes, scores = as_array(boxes), as_array(scores)
    overlaps = box_iou(torch.tensor(boxes), torch.tensor(boxes)).numpy()
    fates: dict[int, str] = {}
    steps = [(dict(fates), "All boxes are waiting.")]
    for best in np.argsort(-scores, kind="stable"):
        if best not in fates:
            fates[best] = "kept"
            steps.append((dict(fates), f"B{best + 1} has the highest score of those waiting, so it is kept."))
            losers = [i for i in np.flatnonzero(overlaps[best] > threshold).tolist() if i not in fates]
            fates |= dict.fromkeys(losers, "dropped")
            names = ", ".join(f"B{i + 1} (IoU {overlaps[best, i]:.2f})" for i in losers)
            steps.append((dict(fates), f"B{best + 1} suppresses {names or 'nothing'}."))
    low = boxes[:, :2].min(0)
    shown = (boxes - np.tile(low, 2)) * (np.array([440, 220]) / (boxes[:, 2:].max(0) - low)).min() + 15
    looks = {"waiting": (ORANGE, False, 0.0), "kept": (BLUE, False, 0.25), "dropped": ("darkgray", True, 0.0)}

    def draw(value: int) -> Drawing:
        (state, caption), shapes = steps[int(value)], []
        for i, box in enumerate(shown):
            fate = state.get(i, "waiting")
            shapes += [
                Shape("box", box, *looks[fate]),
                text(490, 30 + 20 * i, f"B{i + 1}  {scores[i]:.2f}  {fate}"),
            ]
            shapes.append(text(box[0] + 4 + 24 * (i % 3), box[1] + 15, f"B{i + 1}"))
        return shapes, f"Step {int(value)}: {caption}"

    return Demo(
        draw,
        question=f"Step through NMS at a threshold of {threshold}. Before each step, say what will happen.",
        size=(640, 250),
        slider=("step", 0, len(steps) - 1, 1),
        state={"value": 0},
    )


def threshold_demo(photo: Any, found: dict[str, torch.Tensor], truth: dict[str, torch.Tensor]) -> Demo:
    photo, hits = as_photo(photo), evaluate([truth], [found]).hits
    order, scale, objects = np.argsort(-as_array(found["scores"])), 320 / max(photo.size), len(truth["boxes"])
    boxes, scores, hits = (
        as_array(found["boxes"])[order] * scale,
        as_array(found["scores"])[order],
        hits[order],
    )
    precision, recall = hits.cumsum() / np.arange(1, len(hits) + 1), hits.cumsum() / objects
    curve = np.column_stack([400 + 240 * recall, 280 - 250 * precision])
    fixed = [Shape("box", box * scale, "white", dashed=True) for box in as_array(truth["boxes"])]
    fixed += [Shape("line", [400, 30, 400, 280, 640, 280]), Shape("line", curve, "darkgray")]
    fixed += [text(400, 18, "precision", "middle"), text(392, 35, "1", "end"), text(392, 295, "0", "end")]
    fixed += [text(520, 305, "recall", "middle"), text(640, 297, "1", "middle")]

    def draw(value: float) -> Drawing:
        kept, shapes = int((scores > value).sum()), []
        for box, hit in zip(boxes[:kept], hits):
            name = text(box[0] + 2, box[1] + 13, "TP") if hit else text(box[2] - 2, box[3] - 4, "FP", "end")
            shapes += [Shape("box", box, SKY if hit else ORANGE), name]
        if not kept:
            return fixed, f"Above {value:.2f}: no detections, so recall is 0 and precision is undefined."
        shapes += [
            Shape("line", curve[:kept], BLUE),
            Shape("box", [curve[kept - 1] - 4, curve[kept - 1] + 4], BLUE, fill=1),
        ]
        counts = f"TP {hits[:kept].sum()}, FP {(~hits[:kept]).sum()}, FN {objects - hits[:kept].sum()}"
        return (
            fixed + shapes,
            f"Above {value:.2f}: {counts}; precision {precision[kept - 1]:.2f}, recall {recall[kept - 1]:.2f}",
        )

    return Demo(
        draw,
        [(photo, (0, 0, photo.width * scale, photo.height * scale))],
        question="Lower the threshold. Can recall ever fall? Can precision ever rise?",
        size=(660, 320),
        slider=("confidence threshold", 0.05, 1, 0.01),
        state={"value": 0.7},
    )


def part_demo(photo: Any, detector: Any) -> Demo:
    """The lowest part of the first component's best window, free to be dragged."""
    photo, model = as_photo(photo), detector.model
    search, scale = Search(model, photo), 340 / max(photo.size)
    windows = search.windows(-np.inf, every_component=True)
    windows = windows.take(windows.component == 0)
    best = windows.take([windows.score.argmax()])
    component, anchors = model.components[0], search.anchor_cells(best)
    part = int(component.anchors[:, 1].argmax())
    responses = search.part_responses[best.level[0]][..., part]
    home, (x, y) = search.part_boxes(best, anchors)[0, part] * scale, anchors[0, part]
    cell, reach = (home[2] - home[0]) / component.parts.shape[2], model.reach
    nearby = np.pad(responses, reach, mode="edge")[y : y + 2 * reach + 1, x : x + 2 * reach + 1]
    moves = np.stack(np.meshgrid(*[np.arange(-reach, reach + 1)] * 2), axis=-1)
    costs = displacement_features(moves) @ component.costs[part]
    maps = {"appearance": nearby, "minus cost": -costs, "sum": nearby - costs}
    tiles = {name: (360 + 104 * i, 120, 456 + 104 * i, 216) for i, name in enumerate(maps)}
    fixed = [
        Shape("box", search.root_boxes(best)[0] * scale, ORANGE),
        Shape("box", home, "white", dashed=True),
    ]
    fixed += [text(box[0] + 48, 110, name, "middle") for name, box in tiles.items()]
    fixed.append(text(512, 240, "for each move; bright is better", "middle"))

    def draw(shift: list[float]) -> Drawing:
        dx, dy = move = np.clip(np.rint(np.divide(shift, cell)), -reach, reach).astype(int)
        box, side = home + np.tile(move * cell, 2), 96 / len(nearby)
        shapes = [Shape("line", [(b[:2] + b[2:]) / 2 for b in (home, box)], YELLOW)]
        shapes.append(Shape("box", box, SKY, fill=0.15, handle="shift"))
        for tile in tiles.values():
            corner = np.add(tile[:2], (move + reach) * side)
            shapes.append(Shape("box", [corner, corner + side], ORANGE))
        gain, cost = nearby[dy + reach, dx + reach], costs[dy + reach, dx + reach]
        return (
            fixed + shapes,
            f"moved by ({dx}, {dy}) cells: appearance {gain:.2f} - cost {cost:.2f} = {gain - cost:.2f}",
        )

    def as_picture(values: np.ndarray) -> Image.Image:
        return as_photo((values - values.min()) / (np.ptp(values) or 1)).resize(
            (96, 96), Image.Resampling.NEAREST
        )

    return Demo(
        draw,
        [
            (photo, (0, 0, photo.width * scale, photo.height * scale)),
            *((as_picture(maps[n]), tiles[n]) for n in maps),
        ],
        question="Drag the blue part off its dashed anchor. Where is the sum highest, and what holds it there?",
        size=(670, 340),
        state={"shift": [0, 0]},
    )
