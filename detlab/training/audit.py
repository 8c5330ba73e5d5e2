"""Faults in labels that are legal in their file, but would spoil training."""

from collections import Counter
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd

from detlab.core.errors import CourseError, LabelError
from detlab.core.photos import MAX_MEGAPIXELS
from detlab.labels.table import CORNERS, Labels, as_labels
from detlab.training.copies import seniority
from detlab.training.likeness import glance

FEW_BOXES = 5
Problem = tuple[str, str, str]  # where, what, and what was done about it


def audit_labels(labels: Labels) -> tuple[Labels, pd.DataFrame]:
    """The labels that are fit to train on, and a table of the problems found and what was done about each."""
    labels = as_labels(labels)
    if "score" in labels:
        raise LabelError("These labels have scores, so they are detections. Training needs the truth.")
    problems: list[Problem] = []
    for audit in (_audit_unlabelled, _audit_photos, _audit_boxes, _audit_classes):
        labels, found = audit(labels)
        problems += found
    return labels, pd.DataFrame(problems, columns=["where", "problem", "action"])


def print_problems(problems: pd.DataFrame) -> None:
    """A line for each row of the audit's table."""
    for where, problem, action in problems.to_numpy():
        print(f"{where}: {problem} ({action})")


def labelled_so_far(labels: Labels) -> Labels:
    """Without the photos that still wait for the labeller. There, only the student can call a photo empty."""
    flags = labels.images.reindex(columns=["labelled", "drawn"])
    is_waiting = flags["labelled"].eq(False) & flags["drawn"].eq(False)
    if is_waiting.all():
        raise LabelError("No photo is labelled yet.")
    return labels.only(list(flags.index[~is_waiting]))


def _audit_unlabelled(labels: Labels) -> tuple[Labels, list[Problem]]:
    done = labelled_so_far(labels)
    waiting = labels.images.index.difference(done.images.index)
    has_no_file = done.images.reindex(columns=["labelled"])["labelled"].eq(False)
    problems = []
    for names, problem, action in [
        (waiting, "photos that are not labelled yet", "photos left out"),
        (done.images.index[has_no_file], "photos without a label file", "kept as background"),
    ]:
        if len(names):
            problems.append((names[0], f"{problem}: {len(names)}, such as this one", action))
    return done, problems


def _audit_photos(labels: Labels) -> tuple[Labels, list[Problem]]:
    images = labels.images
    with_boxes = set(labels["image"])
    sides = images.reindex(columns=["split"])["split"]

    def claim(name: str) -> tuple[object, ...]:
        """Of equal files the first stays: one that is held out, then one with boxes, then the original."""
        return sides[name] != "test", sides[name] != "val", name not in with_boxes, seniority(name)

    seen: dict[bytes, str] = {}
    faults = {name: _photo_fault(name, images.loc[name], seen) for name in sorted(images.index, key=claim)}
    problems = [(name, faults[name], "photo left out") for name in images.index if faults[name]]
    if len(problems) == len(images):
        raise LabelError(
            f"None of the photos can be used. {problems[0][0]}: {problems[0][1]}. "
            "If they lie elsewhere, name their folder: `photos`."
        )
    return labels.only([name for name in images.index if not faults[name]]), problems


def _audit_boxes(labels: Labels) -> tuple[Labels, list[Problem]]:
    labels = labels.copy()
    corners = labels[CORNERS].to_numpy(float)  # (N, 4)
    sizes = labels.images.loc[labels["image"], ["width", "height"]]  # (N, 2)
    inside = corners.clip(0, np.tile(sizes, 2))
    labels[CORNERS] = inside
    is_empty = (inside[:, 2:] - inside[:, :2] < 1).any(1)
    is_copy = labels.duplicated(["image", "label", *CORNERS]).to_numpy() & ~is_empty
    sticks_out = (np.abs(corners - inside) > 2).any(1) & ~is_empty
    problems = []
    for rows, problem, action in [
        (is_empty, "has no area inside the photo", "box left out"),
        (is_copy, "is listed twice", "copy left out"),
        (sticks_out, "sticks out of the photo", "box clipped"),
    ]:
        for box in labels[rows].itertuples():
            problems.append((box.image, f"a box of class {box.label} {problem}", action))
    return labels[~is_empty & ~is_copy], problems


def _audit_classes(labels: Labels) -> tuple[Labels, list[Problem]]:
    labels = labels.copy()
    problems = []
    counts = Counter(labels["label"])
    labels.classes = [name for name in dict.fromkeys([*labels.classes, *counts]) if name in counts]
    labels.class_ids = []
    spellings: dict[str, str] = {}
    for name in labels.classes:
        if counts[name] < FEW_BOXES:
            problem = f"this class has only {counts[name]} of the {FEW_BOXES} boxes that it needs at least"
            problems.append((name, problem, "kept"))
        letters = "".join(filter(str.isalnum, str(name).casefold()))
        first = spellings.setdefault(letters, name)
        if first != name:
            problems.append((name, f"this class is spelled much like {first}", "kept apart"))
    return labels, problems


def _photo_fault(name: str, image: pd.Series, seen: dict[bytes, str]) -> str:
    path = image.get("path")
    if not isinstance(path, Path) or not path.is_file():
        return "the photo was not found"
    try:
        size = glance(path).size
    except CourseError:
        return f"the photo is damaged or unreadable, or has more than {MAX_MEGAPIXELS} megapixels"
    if size != (image["width"], image["height"]):
        return (
            f"the labels are for {image['width']:g} x {image['height']:g} pixels, but upright the photo has "
            f"{size[0]} x {size[1]}: it was rotated or resized"
        )
    first = seen.setdefault(sha256(path.read_bytes()).digest(), name)
    return "" if first == name else f"the same photo as {first}"
