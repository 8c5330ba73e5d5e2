"""Photos in every form that users hand them over, as upright RGB."""

import base64
import io
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin
from pillow_heif import register_heif_opener

from detlab.core.errors import CourseError
from detlab.core.files import files_under
from detlab.core.paths import PHOTOS

if TYPE_CHECKING:
    import torch

register_heif_opener()

AnyPhoto: TypeAlias = "str | PathLike[str] | Image.Image | np.ndarray | torch.Tensor"

MAX_MEGAPIXELS = 80
PHOTO_SUFFIXES = {
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".png", ".gif", ".bmp", ".webp", ".avif",
    ".heic", ".heif", ".hif", ".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm", ".tga",
}  # fmt: skip
PICTURE_ENDING = ".detections.png"  # of a photo that `detlab detect` has drawn boxes on

# Labels, notes, code, models and what operating systems leave: nobody expects these to be read as photos.
_COMPANION_SUFFIXES = {
    ".txt", ".csv", ".tsv", ".xml", ".json", ".jsonl", ".yaml", ".yml", ".names", ".labels", ".data", ".cache",
    ".md", ".rst", ".html", ".log", ".py", ".pyc", ".ipynb", ".sh", ".toml", ".cfg",
    ".safetensors", ".pt", ".pth", ".onnx", ".mat", ".db", ".ini", ".lock", ".aae", ".xmp",
}  # fmt: skip
_COMPANION_NAMES = ("readme", "license", "licence", "copying")
_TO_UPRIGHT = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)


class MissingPhotoError(CourseError, FileNotFoundError):
    """A path at which there is no file."""


def find_photos(folder: Path) -> tuple[list[Path], list[Path]]:
    """The photos at any depth, sorted; and the skipped files that a user should hear of, such as RAW or video."""
    photos, skipped = [], []
    for path in files_under(folder):
        name, suffix = path.name.lower(), path.suffix.lower()
        if name.endswith(PICTURE_ENDING):
            continue
        if suffix in PHOTO_SUFFIXES:
            photos.append(path)
        elif suffix not in _COMPANION_SUFFIXES and not name.startswith(_COMPANION_NAMES):
            skipped.append(path)
    return photos, skipped


def load_photo(path: str | PathLike[str]) -> Image.Image:
    """An upright RGB photo, from a file or by the name of a shipped one, such as "coffee"."""
    file = Path(path).expanduser()
    if not file.is_file():
        shipped = {photo.stem: photo for photo in sorted(PHOTOS.glob("*.jpg"))}
        if str(path) not in shipped:
            raise MissingPhotoError(f"There is no photo at {path}. Shipped photos: {', '.join(shipped)}.")
        file = shipped[str(path)]
    try:
        # Given a name, Pillow would map the file to memory, which scrambles a sideways TIFF.
        with file.open("rb") as stream, Image.open(stream) as photo:
            if photo.width * photo.height <= MAX_MEGAPIXELS * 1e6:
                return as_photo(photo)
    except Image.DecompressionBombError:
        pass
    except Exception as error:  # Pillow's decoders raise SyntaxError, ValueError, EOFError and many more
        raise CourseError(f"{path} cannot be read as a photo. Save it again as JPEG or PNG.") from error
    raise CourseError(f"{path} has more than {MAX_MEGAPIXELS} megapixels. Save a smaller copy.")


def stored_size_and_orientation(path: Path) -> tuple[tuple[int, int], int] | None:
    """(width, height) as stored, and the EXIF orientation, 1 to 8. None if the header is no photo's.

    A HEIC photo has orientation 1: its decoder turns it upright, so no program sees it any other way.
    """
    try:
        with Image.open(path) as photo:
            if photo.format == "PNG" and _ends_with_exif(path):
                photo.load()
            orientation = _orientation(photo)
            is_turned = photo.format == "TIFF" and orientation in _SIDEWAYS  # Pillow gives its upright size
            return (photo.size[::-1] if is_turned else photo.size), orientation
    except Exception:  # as in load_photo
        return None


def upright_size(path: Path) -> tuple[int, int] | None:
    """(width, height) after EXIF rotation, from the header alone. None if the header is no photo's."""
    header = stored_size_and_orientation(path)
    if header is None:
        return None
    size, orientation = header
    return size[::-1] if orientation in _SIDEWAYS else size


def as_photo(photo: AnyPhoto) -> Image.Image:
    """From a path, a Pillow image, an (H, W[, C]) array or a ([C,] H, W) tensor. Floats run from 0 to 1."""
    if isinstance(photo, str | PathLike):
        return load_photo(photo)
    if not isinstance(photo, Image.Image):
        photo = Image.fromarray(_pixels(photo))
    photo.load()  # this turns a TIFF upright, and finds EXIF that follows a PNG's pixels
    orientation = _orientation(photo)
    if photo.mode.startswith(("I", "F")):  # convert() would clip these to black or white
        photo = _eight_bit_grey(photo)
    if photo.has_transparency_data:  # what lies under a transparent pixel is not part of the picture
        photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    photo = photo.convert("RGB")
    if orientation != 1:  # ImageOps.exif_transpose would fail on a fault in any other EXIF tag
        photo = photo.transpose(_TO_UPRIGHT[orientation])
        photo.info = {}  # or the next reader would turn it again
    return photo


def shrunk(
    photo: Image.Image,
    scale: float,
    resample: Image.Resampling | None = None,
    reducing_gap: float | None = None,
) -> tuple[Image.Image, np.ndarray]:
    """The photo at that scale, but never enlarged; and the factors (4,) that take its boxes back."""
    scale = min(scale, 1)
    width = max(round(photo.width * scale), 1)
    height = max(round(photo.height * scale), 1)
    small = photo.resize((width, height), resample, reducing_gap=reducing_gap)
    return small, np.array([photo.width / width, photo.height / height] * 2)


def data_url(photo: Image.Image, format: str, **options: int) -> str:
    """The photo as text that a browser can show. `format` is "png" or "jpeg"."""
    file = io.BytesIO()
    photo.save(file, format, **options)
    return f"data:image/{format};base64,{base64.b64encode(file.getvalue()).decode()}"


def _pixels(array: "np.ndarray | torch.Tensor") -> np.ndarray:
    """Bytes that Pillow takes: (H, W), (H, W, 3) or (H, W, 4)."""
    if hasattr(array, "detach"):  # a tensor; `isinstance` would need torch to be imported
        tensor = array.detach().cpu()
        array = tensor.movedim(0, -1) if tensor.ndim == 3 else tensor  # (C, H, W) to (H, W, C)
    pixels = np.asarray(array)
    if pixels.ndim not in (2, 3) or (pixels.ndim == 3 and pixels.shape[2] not in (1, 3, 4)):
        raise CourseError(f"Expected one grey, RGB or RGBA picture, but got shape {pixels.shape}.")
    if pixels.dtype != np.uint8:
        scale = 255 if pixels.dtype.kind in "fb" else 1
        pixels = np.rint(pixels * scale)
        if not 0 <= pixels.min() <= pixels.max() <= 255:
            raise CourseError("Pixel values must be floats from 0 to 1, or integers from 0 to 255.")
    if pixels.shape[2:] == (1,):
        pixels = pixels.squeeze(2)
    return pixels.astype(np.uint8)


def _orientation(photo: Image.Image) -> int:
    try:
        # The PNG plug-in's own getexif would decode every pixel.
        orientation = Image.Image.getexif(photo).get(ExifTags.Base.Orientation, 1)
    except Exception:  # damaged EXIF does not spoil the pixels
        return 1
    return int(orientation) if orientation in _TO_UPRIGHT else 1


def _ends_with_exif(png: Path) -> bool:
    """Some programs put EXIF, which is at most 64 kB, after the pixels. Pillow sees it only by decoding them."""
    with Path(png).open("rb") as file:
        length = file.seek(0, io.SEEK_END)
        file.seek(max(length - 70_000, 0))
        return b"eXIf" in file.read()


def _eight_bit_grey(photo: Image.Image) -> Image.Image:
    """Values that fill a usual range keep their brightness. Others, as of a 12-bit sensor, are stretched."""
    values = np.asarray(photo)
    is_unsigned = getattr(photo, "tag_v2", {}).get(TiffImagePlugin.SAMPLEFORMAT, (1,)) == (1,)
    if photo.format == "TIFF" and photo.mode == "I" and is_unsigned:  # Pillow takes all 32 bits as signed
        values = values.view(np.uint32)
    values = values.astype(np.float32)
    finite = values[np.isfinite(values)]
    if not finite.size:
        return Image.new("L", photo.size)
    black, white = _black_and_white(finite)
    spread = (white - black) or 1
    grey = np.nan_to_num(np.clip((values - black) / spread, 0, 1))  # (H, W), 0 to 1
    return Image.fromarray(np.rint(grey * 255).astype(np.uint8))


def _black_and_white(values: np.ndarray) -> tuple[float, float]:
    black, white = np.percentile(values, [0.1, 99.9])  # a few dead or hot pixels must not set the range
    if black == white:
        black, white = values.min(), values.max()
    for full in (1, 255, 65535):
        if black >= 0 and white <= full:
            fills_range = white - black >= full / 4 or white == black
            return (0, full) if fills_range else (black, white)
    return black, white
