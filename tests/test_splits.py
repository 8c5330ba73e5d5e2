"""Splits share no picture, and stay put."""

from pathlib import Path
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

import helpers
from detlab.labels.table import image_table, make_labels
from detlab.training.copies import find_copies, grouped
from detlab.training.split import sample_photos

EDITS = {
    "same": lambda photo: photo,
    "resized": lambda photo: photo.resize((100, 100)),
    "mirrored": ImageOps.mirror,
    "turned": lambda photo: photo.rotate(90, expand=True),
    "brightened": lambda photo: ImageEnhance.Brightness(photo).enhance(1.3),
    "blurred": lambda photo: photo.filter(ImageFilter.GaussianBlur(1.5)),
    "noisy": lambda photo: Image.blend(photo, picture(999, photo.size, grain=1), 0.2),
    "cropped": lambda photo: photo.crop((20, 2, 158, 106)),
    "tilted": lambda photo: photo.rotate(12, Image.Resampling.BILINEAR),
}


def picture(seed, size=(160, 120), grain=8):
    """Blotches: all such pictures have the same brightness and texture."""
    levels = np.random.default_rng(seed).integers(0, 220, (size[1] // grain, size[0] // grain), np.uint8)
    return Image.fromarray(levels).resize(size, Image.Resampling.BICUBIC)


def table(names, label="cat", **columns):
    label = [label] * len(names) if isinstance(label, str) else label
    return make_labels(names, label, [[0, 0, 9, 9]] * len(names), images=image_table(names, **columns))


def on_disk(folder, photos, **columns):
    for name, photo in photos.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        photo.save(folder / name)
    width, height = zip(*(photo.size for photo in photos.values()))
    return table(list(photos), path=[folder / name for name in photos], width=width, height=height, **columns)


def names(labels):
    return set(labels.images.index)


def twice(labels, first=0.2, second=0.12):
    rest, test = helpers.split_labels(labels, first)
    return *helpers.split_labels(rest, second), test


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_copy_is_found_without_a_hint_from_its_name(tmp_path, edit):
    photos = {f"{number}.jpg": picture(number) for number in range(12)}
    photos |= {f"{number + 50}.jpg": EDITS[edit](picture(number)) for number in range(6)}
    groups = grouped(photos, find_copies(on_disk(tmp_path, photos).images))
    assert {frozenset(group) for group in groups if len(group) > 1} == {
        frozenset([f"{number}.jpg", f"{number + 50}.jpg"]) for number in range(6)
    }


@pytest.mark.parametrize("split", [twice, helpers.three_sets])
@pytest.mark.parametrize("pattern", ["p{0}_jpg.rf.{1:032x}.jpg", "image_jpg.rf.{1:032x}.jpg", "{1:x}.jpg"])
def test_augmented_copies_stay_on_one_side(tmp_path, split, pattern):
    rng, photos, source = np.random.default_rng(0), {}, {}
    for number in range(40):
        for edit in rng.choice(list(EDITS), 3, replace=False):
            name = pattern.format(number, rng.integers(2**60))
            photos[name], source[name] = EDITS[edit](picture(number)), number
    parts = split(on_disk(tmp_path, photos))
    sources = [{source[name] for name in names(part)} for part in parts]
    assert sum(map(len, sources)) == 40 and sum(len(part.images) for part in parts) == 120
    assert 3 <= len(sources[1]) <= 9 and 3 <= len(sources[2]) <= 14


def test_an_exports_names_link_copies_that_pixels_cannot():
    labels = table([f"p{number}_jpg.rf.{copy}{number:031x}.jpg" for number in range(60) for copy in "abc"])
    assert sum(len({name.split("_")[0] for name in names(part)}) for part in twice(labels)) == 60


@pytest.mark.parametrize("second", [0.12, 0.2])
def test_two_splits_in_a_row_both_get_their_share(second):
    _, validation, test = twice(table([f"{number}.jpg" for number in range(3000)]), 0.2, second)
    assert len(test.images) / 3000 == pytest.approx(0.2, abs=0.025)
    assert len(validation.images) / 2400 == pytest.approx(second, abs=0.025)


@given(st.sets(st.integers(0, 999), min_size=16, max_size=60), st.sets(st.integers(0, 999), max_size=60))
def test_more_photos_never_move_a_training_photo_to_the_held_side(old, new):
    kept, _ = helpers.split_labels(table([f"{number}.jpg" for number in old]))
    _, held = helpers.split_labels(table([f"{number}.jpg" for number in sorted(old | new, reverse=True)]))
    assert not names(kept) & names(held)


def test_a_side_does_not_depend_on_order_folder_or_company():
    files = [f"{number}.jpg" for number in range(300)]
    before = helpers.three_sets(table(files))
    after = helpers.three_sets(table([f"moved/{name}" for name in files[::-2]]))
    for old, new in zip(before, after):
        assert {Path(name).name for name in names(new)} == names(old) & set(files[::-2])


def test_new_near_copies_follow_their_originals(tmp_path):
    photos = {f"{number}.jpg": picture(number) for number in range(40)}
    before = helpers.three_sets(on_disk(tmp_path, photos))
    photos |= {f"edit of {name}": EDITS["tilted"](photo) for name, photo in photos.items()}
    for old, new in zip(before, helpers.three_sets(on_disk(tmp_path, photos))):
        assert names(new) == names(old) | {f"edit of {name}" for name in names(old)}


def test_a_photo_that_links_two_sides_moves_nothing_out_of_training(tmp_path):
    photos = {f"{number}.jpg": picture(number) for number in range(60)}
    kept, held = helpers.split_labels(on_disk(tmp_path, photos))
    first, second = min(held.images.index, key=len), kept.images.index[-1]
    photos["blend.jpg"] = Image.blend(photos[first], photos[second], 0.5)
    assert {first, second, "blend.jpg"} <= names(helpers.split_labels(on_disk(tmp_path, photos))[0])


def test_bursts_of_one_scene_are_one_group(tmp_path):
    scene = picture(0, (400, 120))
    photos = {f"{x}_{n}.png": scene.crop((x, 0, x + 160, 120)) for x in (0, 8, 16) for n in range(12)}
    assert len(grouped(photos, find_copies(on_disk(tmp_path, photos).images))) == 1


def test_a_single_video_is_cut_with_a_gap(tmp_path):
    scene = picture(0, (640, 120))
    frames = {f"frame{n}.jpg": scene.crop((8 * n, 0, 8 * n + 160, 120)) for n in range(60)}
    kept, held = (
        [int(name[5:-4]) for name in names(part)] for part in helpers.split_labels(on_disk(tmp_path, frames))
    )
    assert sorted(held) == list(range(48, 60)) and 36 <= max(kept) < 47


@given(st.lists(st.tuples(st.integers(0, 9), st.sampled_from("abcd")), max_size=20), st.integers(0, 9))
def test_a_split_keeps_every_class_for_training(rows, seed):
    image, label = zip(*rows, (10, "e"), (11, "e"))
    labels = make_labels(image, label, [[0, 0, 5, 5]] * len(image), images=image_table(range(13)))
    kept, held = helpers.split_labels(labels, 0.5, seed)
    assert sorted([*kept.images.index, *held.images.index]) == list(range(13))
    assert set(kept["label"]) == set(label) and len(held)


@given(st.integers(0, 999))
def test_a_class_with_four_photos_can_be_scored(seed):
    labels = table([f"{number}.jpg" for number in range(44)], ["cat"] * 40 + ["dog"] * 4)
    assert all("dog" in set(part["label"]) for part in helpers.split_labels(labels, 0.12, seed))


def test_given_splits_are_kept_and_their_twins_leave_training(tmp_path, capsys):
    photos = {f"{number}.jpg": picture(number) for number in range(20)}
    photos["0.jpg"], photos["1.jpg"] = EDITS["cropped"](photos["19.jpg"]), photos["18.jpg"]
    photos["14.jpg"] = EDITS["mirrored"](photos["17.jpg"])
    labels = on_disk(tmp_path, photos, split=["train"] * 13 + [""] + ["val"] * 3 + ["test"] * 3)
    parts = helpers.three_sets(helpers.audit_labels(labels)[0])
    for part, numbers in zip(parts, [range(2, 14), [15, 16], [17, 18, 19]]):
        assert names(part) == {f"{number}.jpg" for number in numbers}
    assert "1 training photos with a twin in test, such as 0.jpg" in capsys.readouterr().out


def test_only_the_missing_split_is_made():
    files = [f"{number}.jpg" for number in range(100)]
    train, validation, test = helpers.three_sets(table(files, split=["train"] * 80 + ["val"] * 20))
    assert names(validation) == set(files[80:]) and names(train) | names(test) == set(files[:80])
    assert 8 <= len(test.images) <= 24


def test_a_named_test_folder_is_the_test_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = on_disk(tmp_path / "mine", {f"{number}.jpg": picture(number) for number in range(20)})
    on_disk(tmp_path / "exam", {"0.jpg": picture(50), "1.jpg": picture(7)})
    Path("exam/labels.csv").write_text("image,label,x1,y1,x2,y2\n0.jpg,cat,1,1,9,9\n1.jpg,cat,1,1,9,9")
    train, validation, test = helpers.three_sets(labels, "exam")
    assert names(test) == {"0.jpg", "1.jpg"} and names(train) | names(validation) == names(labels) - {"7.jpg"}
    with pytest.raises(helpers.LabelError, match="Every training photo"):
        helpers.three_sets(labels, labels)
    with pytest.raises(helpers.LabelError, match="same names"):
        helpers.three_sets(labels, table(["a.jpg"], "dog"))


def test_the_validation_sample_is_stable_and_covers_the_classes():
    labels = table([f"{number}.jpg" for number in range(400)], ["cat"] * 200 + ["dog"] * 198 + ["fox"] * 2)
    sample = sample_photos(labels, 100)
    counts = sample["label"].value_counts()
    assert len(sample.images) == 100 and counts["fox"] == 2 and min(counts["cat"], counts["dog"]) > 35
    assert names(sample_photos(labels.only(list(labels.images.index[::-1])), 100)) == names(sample)


def test_distinct_photos_are_not_lumped(outside_downloads):
    assert not find_copies(helpers.penn_fudan("train").images)


def test_a_photo_keeps_its_side_however_its_hangul_is_stored():
    def held(form):
        photos = table([normalize(form, f"고양이 {number}.jpg") for number in range(60)])
        return {normalize("NFC", name) for name in names(helpers.split_labels(photos)[1])}

    assert held("NFD") == held("NFC")


def test_a_test_split_without_labels_is_made_anew():
    labels = table([f"{number}.jpg" for number in range(40)], split=["train"] * 30 + ["test"] * 10)
    sets = helpers.three_sets(labels.iloc[:30])
    assert len(sets.test) >= 3
    assert set().union(*map(names, sets)) == set(labels.images.index[:30])
