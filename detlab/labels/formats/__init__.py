"""The label formats. To add one, give it a file here and a row in FORMATS."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from detlab.labels.formats import coco, createml, csv_file, cvat, data_yaml, dota, keras, pennfudan, voc, yolo
from detlab.labels.formats.foreign import is_label_studio, is_labelme, is_open_images, refusal
from detlab.labels.request import Request
from detlab.labels.table import Labels


class Format(NamedTuple):
    """How to recognise and read one format."""

    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[str], bool]  # from the start of a file
    read: Callable[[Sequence[Path], Request], Labels]
    file_for_each_image: bool = False
    states_sizes: bool = False  # of the photos, as the labelling tool saw them
    is_supported: bool = True


_JSON, _XML, _CSV, _TEXT = (".json",), (".xml",), (".csv", ".tsv"), (".txt",)
DATA_YAML = Format("YOLO", (".yaml", ".yml"), data_yaml.is_data_yaml, data_yaml.read_data_yaml)
TEXT_ROWS = Format("YOLO", _TEXT, yolo.has_rows, yolo.read_rows, file_for_each_image=True)

# A file goes to the first row that recognises it, so the usual format of each suffix comes last.
FORMATS = [
    Format("LabelMe", _JSON, is_labelme, refusal("LabelMe"), is_supported=False),
    Format("Label Studio", _JSON + _CSV, is_label_studio, refusal("Label Studio's own"), is_supported=False),
    Format("Open Images", _CSV, is_open_images, refusal("Open Images"), is_supported=False),
    Format("CreateML JSON", _JSON, createml.is_createml, createml.read_createml),
    Format("COCO JSON", _JSON, coco.is_coco, coco.read_coco, states_sizes=True),
    Format("CVAT XML", _XML, cvat.is_cvat, cvat.read_cvat, states_sizes=True),
    Format("Pascal VOC XML", _XML, voc.is_voc, voc.read_voc, file_for_each_image=True, states_sizes=True),
    Format("CSV", _CSV, csv_file.has_boxes, csv_file.read_csv, states_sizes=True),
    Format("Penn-Fudan", _TEXT, pennfudan.is_penn_fudan, pennfudan.read_penn_fudan, file_for_each_image=True),
    Format("YOLO Keras", _TEXT, keras.is_keras, keras.read_keras),
    Format("DOTA", _TEXT, dota.is_dota, dota.read_dota, file_for_each_image=True),
    TEXT_ROWS,
    DATA_YAML,
]
