"""What all readers need: text of a bounded size, numbers and box orders."""

import codecs
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from detlab.core.errors import LabelError, OptionError
from detlab.labels.table import Locator

MAX_MEGABYTES = 2048  # for a file that holds a whole data set; COCO's training file has 450
MAX_MEGABYTES_PER_IMAGE = 16
HEAD_BYTES = 2**16
BOX_ORDERS = [f"{scale}{order}" for scale in ("", "relative-") for order in ("xyxy", "xywh", "cxcywh")]
_THOUSANDS_OR_DECIMALS = re.compile(r"-?[1-9]\d{0,2}[,.]\d{3}")


def read_bytes(path: Path, megabytes: int = MAX_MEGABYTES) -> bytes:
    """A file, unless it is too large."""
    if path.stat().st_size > megabytes * 2**20:
        raise LabelError(f"{path} is larger than the limit of {megabytes} MB for such a file.")
    return path.read_bytes()


def read_text(path: Path, megabytes: int = MAX_MEGABYTES) -> str:
    """A UTF-8 file, with or without a byte-order mark."""
    try:
        return read_bytes(path, megabytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LabelError(f"{path}, line {line}: this is not UTF-8 text. Save it again as UTF-8.") from error


def read_head(path: Path) -> str:
    """The start of a file, to tell its format by. Without its zeros, UTF-16 is known too, and so gets its message."""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES).replace(b"\0", b"").decode("utf-8-sig", "ignore")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor comments."""
    for number, line in enumerate(text.splitlines(), 1):
        if line.replace(",", " ").replace(";", " ").strip() and not line.lstrip().startswith("#"):
            yield number, line


def decode_json(path: Path, schema: Any, format: str) -> Any:
    """The file as msgspec builds it for that schema."""
    text = read_bytes(path).removeprefix(codecs.BOM_UTF8)
    try:
        return msgspec.json.decode(text, type=schema, strict=False)
    except msgspec.ValidationError as error:
        raise LabelError(f"{path} is not in {format} format: {error}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if undefined := re.search(rb"[\[:,]\s*-?(NaN|Infinity)", text):  # Python's json writes these
            box = max(text.count(b'"bbox"', 0, undefined.start()), 1)
            raise LabelError(f"{path}, box {box} or the next: a value is {undefined[1].decode()}.") from None
        raise LabelError(f"{path} is not valid UTF-8 JSON: {error}.") from error
    except RecursionError:
        raise LabelError(f"{path} is nested too deeply to be a {format} file.") from None


def foreign_format(path: Path, name: str) -> LabelError:
    """The refusal of a format that is known but not read."""
    return LabelError(f"{path} is in {name} format. Export it as COCO JSON, YOLO, Pascal VOC XML or CSV.")


def parse_numbers(rows: Sequence[Sequence[str]], width: int, locate: Locator) -> np.ndarray:
    """(rows, width). A comma is a decimal mark, unless the file leaves room for doubt."""
    try:
        return np.array(rows, float).reshape(-1, width)
    except ValueError:
        cells = [cell.strip() for row in rows for cell in row]
    commas = [cell for cell in cells if "," in cell]
    # Only a comma that cannot mark thousands, in a file without points, shows what commas mean there.
    is_settled = not all(map(_THOUSANDS_OR_DECIMALS.fullmatch, commas)) and not any(
        "." in cell for cell in cells
    )
    doubtful = [i for i, cell in enumerate(cells) if _THOUSANDS_OR_DECIMALS.fullmatch(cell)]
    if commas and doubtful and not is_settled:
        raise LabelError(
            f"{locate(doubtful[0] // width)}: {cells[doubtful[0]]!r} may be written with decimals or thousands. "
            "Write numbers as 1234.5."
        )
    values = np.empty(len(cells))
    for index, cell in enumerate(cells):
        try:
            values[index] = float(cell.replace(",", "."))
        except ValueError:
            problem = f"{cell[:40]!r} is not a number" if cell else "a number is missing"
            raise LabelError(f"{locate(index // width)}: {problem}.") from None
    return values.reshape(-1, width)


def to_corners(boxes: np.ndarray, order: str) -> np.ndarray:
    """xyxy, still in the file's own units."""
    if order not in BOX_ORDERS:
        raise OptionError(f"box_order must be one of yolo, {', '.join(BOX_ORDERS)}, not {order!r}.")
    start, size = boxes[:, :2], boxes[:, 2:]
    if order.endswith("cxcywh"):
        return np.hstack([start - size / 2, start + size / 2])
    return np.hstack([start, start + size]) if order.endswith("xywh") else boxes


def turned_boxes(boxes: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The boxes (N, 4) around boxes that are turned about their centres, as CVAT lets users do."""
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    angles = np.radians(degrees)[:, None]
    reach = halves * np.abs(np.cos(angles)) + halves[:, ::-1] * np.abs(np.sin(angles))
    return np.where(angles == 0, boxes, np.hstack([centres - reach, centres + reach]))


def require_relative(boxes: np.ndarray, locate: Locator) -> None:
    """Refuse pixels where values from 0 to 1 are expected."""
    # Boxes may stick out of the picture a little.
    if len(rows := np.flatnonzero((np.abs(boxes) > 1.5).any(1))):
        raise LabelError(
            f"{locate(rows[0])}: {np.abs(boxes[rows[0]]).max():g} looks like pixels, but values from 0 to 1 are "
            "expected. If all boxes are in pixels, give their box_order: xyxy, xywh or cxcywh."
        )


def number_text(value: float) -> str:
    """The shortest spelling that reads back as the same number."""
    return repr(float(value)).removesuffix(".0")
