"""Augmented views: they follow their seed alone, and their boxes are fit to train on."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from detlab.labels.table import CORNERS, as_labels
from detlab.training.views import Views

SIDE = 64


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    """A red object left of a blue one, on grey, in a wide and in a tall photo. The green one is a crowd."""
    folder = tmp_path_factory.mktemp("photos")
    objects = {"red": (10, 30, 40, 70), "blue": (55, 30, 90, 70), "lime": (30, 75, 70, 95)}
    sizes = {"tall.png": (100, 170), "wide.png": (150, 100)}
    rows = []
    for name, size in sizes.items():
        photo = Image.new("RGB", size, "grey")
        for colour, box in objects.items():
            photo.paste(colour, box)
            rows.append((name, colour, *box, colour == "lime"))
        photo.save(folder / name)
    table = as_labels(pd.DataFrame(rows, columns=["image", "label", *CORNERS, "crowd"]))
    table.images["path"] = [folder / name for name in sizes]
    table.classes = ["red", "lime", "blue"]  # in the order of the channels
    return table


@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6))
def test_each_box_is_tight_around_its_object_and_no_crowd_has_one(labels, seed):
    for image, target in zip(*Views(labels, SIDE, seed=seed).batch(4)):
        assert image.shape == (3, SIDE, SIDE) and 0 <= image.min() < image.max() <= 1
        assert type(target["boxes"]) is torch.Tensor and target["boxes"].dtype == torch.float32
        assert 2 not in target["labels"]
        for box, label in zip(target["boxes"], target["labels"]):
            rows, columns = torch.nonzero(image[label - 1] - image.amin(0) > 0.4).T
            painted = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            np.testing.assert_allclose(box, painted, atol=1.5)


def test_views_follow_their_seed_and_leave_torchs_alone(labels):
    torch.manual_seed(1)
    before = torch.get_rng_state()
    first = Views(labels, SIDE, seed=3).batch(6)
    assert torch.equal(torch.get_rng_state(), before)
    torch.manual_seed(2)
    torch.testing.assert_close(Views(labels, SIDE, seed=3).batch(6), first, rtol=0, atol=0)
    assert not torch.equal(Views(labels, SIDE, seed=4).batch(6)[0][0], first[0][0])


@pytest.mark.parametrize(("flip", "orders"), [(True, {True, False}), (False, {True})])
def test_left_and_right_change_places_only_with_flip(labels, flip, orders):
    _, targets = Views(labels, SIDE, flip).batch(40)
    pairs = [target["boxes"] for target in targets if len(target["boxes"]) == 2]
    assert {bool(red[0] < blue[0]) for red, blue in pairs} == orders
