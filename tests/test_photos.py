"""Photos as cameras, phones and instruments save them, and the folders that they lie in."""

import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin

from detlab.core.errors import CourseError
from detlab.core.files import files_under
from detlab.core.photos import (
    PHOTO_SUFFIXES,
    as_photo,
    find_photos,
    load_photo,
    stored_size_and_orientation,
    upright_size,
)

PHOTO = load_photo("coffee").resize((96, 64))
GREY = np.asarray(ImageOps.autocontrast(PHOTO.convert("L")))


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


def exif_with(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes()


def encoded(kind, **options):
    file = io.BytesIO()
    PHOTO.save(file, kind, **options)
    return file.getvalue()


def png_chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


@pytest.mark.parametrize("suffix", sorted(PHOTO_SUFFIXES))
def test_every_listed_kind_of_photo_is_found_and_read(tmp_path, suffix):
    path = tmp_path / f"IMG_1{suffix.upper()}"
    PHOTO.save(path)
    assert find_photos(tmp_path) == ([path], [])
    assert upright_size(path) == PHOTO.size
    assert difference(load_photo(path), PHOTO) < 8


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "heic"])
def test_a_photo_is_turned_upright_exactly_once(tmp_path, suffix, orientation):
    path, stored = tmp_path / f"a.{suffix}", PHOTO.convert("L")
    stored.copy().save(path, exif=exif_with(orientation))
    stored.info["exif"] = exif_with(orientation)
    upright = ImageOps.exif_transpose(stored).convert("RGB")
    assert upright_size(path) == upright.size
    assert difference(as_photo(load_photo(path)), upright) < 8
    header = (upright.size, 1) if suffix == "heic" else (stored.size, orientation)
    assert stored_size_and_orientation(path) == header


def test_exif_may_follow_the_pixels_of_a_png(tmp_path):
    png, path = encoded("PNG"), tmp_path / "a.png"
    path.write_bytes(png[:-12] + png_chunk(b"eXIf", exif_with(6)[6:]) + png[-12:])
    assert upright_size(path) == load_photo(path).size == (64, 96)


@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", exif_with(0), exif_with(9)])
def test_faulty_exif_does_not_cost_the_photo(tmp_path, exif):
    PHOTO.save(tmp_path / "a.png", exif=exif)
    assert upright_size(tmp_path / "a.png") == load_photo(tmp_path / "a.png").size == PHOTO.size


@pytest.mark.parametrize(
    ("suffix", "dtype", "black", "white"),
    [
        ("tif", "float32", 0, 1),
        ("tif", "float32", 0, 255),
        ("tif", "float32", -40, 3000),
        ("tif", "float32", 0, 1e-4),
        ("tif", "int32", 0, 65535),
        ("tif", "int32", -1e9, 2e9),
        ("tif", ">u2", 0, 65535),
        ("tif", "uint16", 29000, 31000),
        ("png", "uint16", 0, 65535),
        ("png", "uint16", 0, 4095),
        ("pgm", "uint16", 0, 1023),
    ],
)
def test_deep_grey_shows_its_picture(tmp_path, suffix, dtype, black, white):
    values = (black + GREY / 255 * (white - black)).astype(dtype)
    values[0, 0] = np.nan if dtype == "float32" else np.iinfo(values.dtype).max  # a faulty pixel
    Image.fromarray(values).save(tmp_path / f"a.{suffix}")
    assert difference(load_photo(tmp_path / f"a.{suffix}").convert("L"), GREY) < 4


def test_unsigned_32_bit_grey_does_not_wrap_around(tmp_path):
    file = io.BytesIO()
    Image.fromarray((GREY.astype(np.uint32) << 24).view(np.int32)).save(file, "TIFF")
    signed, unsigned = (struct.pack("<HHIH", TiffImagePlugin.SAMPLEFORMAT, 3, 1, kind) for kind in (2, 1))
    assert signed in file.getvalue()
    (tmp_path / "a.tif").write_bytes(file.getvalue().replace(signed, unsigned))
    assert difference(load_photo(tmp_path / "a.tif").convert("L"), GREY) < 4


def test_a_png_with_a_damaged_chunk_is_named(tmp_path):
    png = encoded("PNG")
    start = png.index(b"IDAT") + 4
    halves = png_chunk(b"IDAT", png[start : start + 100]) + png_chunk(b"\0\1\2\3", png[start + 100 : -16])
    (tmp_path / "a.png").write_bytes(png[: start - 8] + halves + png[-12:])
    with pytest.raises(CourseError, match="a.png cannot be read"):
        load_photo(tmp_path / "a.png")


@pytest.mark.parametrize("content", [b"", b"<html>", b"P6 x y 255 ", encoded("PNG")[:20], None])
def test_what_is_no_photo_has_no_size(tmp_path, content):
    if content is not None:
        (tmp_path / "a.png").write_bytes(content)
    assert upright_size(tmp_path / "a.png") is None
    with pytest.raises(CourseError, match="a.png"):
        load_photo(tmp_path / "a.png")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "GIF", "WEBP", "AVIF", "HEIF"])
def test_a_damaged_photo_loads_at_its_stated_size_or_is_refused(tmp_path, kind):
    whole, path = encoded(kind, exif=exif_with(6)), tmp_path / "a.jpg"

    @given(st.integers(0, 600), st.binary(min_size=1, max_size=4))
    def check(place, noise):
        path.write_bytes(whole[:place] + noise + whole[place + len(noise) :])
        size = upright_size(path)
        try:
            assert load_photo(path).size == size
        except CourseError as error:
            assert "a.jpg" in str(error)

    check()


def test_photos_are_found_at_any_depth_and_other_media_are_named(tmp_path):
    photos, skipped = ["a.jpg", "day 2/more/b.HEIC"], ["c.CR2", "day 2/d.MOV", "e.pdf", "scan"]
    others = ["README", "a.txt", "data.yaml", "m.safetensors", "._a.jpg", "a.jpg.detections.png", "Thumbs.db"]
    for name in photos + skipped + others:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert find_photos(tmp_path) == ([tmp_path / n for n in photos], [tmp_path / n for n in skipped])


def test_linked_folders_are_followed_once(tmp_path):
    for name in ["store/a.jpg", "set/labels/a.txt", "unrelated/b.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    links = {"set/images": "store", "store/back": "set", "set/alias": "set/labels", "set/up": "."}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert files_under(tmp_path / "set") == [tmp_path / "set/images/a.jpg", tmp_path / "set/labels/a.txt"]
    assert files_under(tmp_path / "set", follow_links=False) == [tmp_path / "set/labels/a.txt"]
