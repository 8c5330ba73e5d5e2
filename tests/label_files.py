"""Small label files and photos for tests."""

import json
from pathlib import Path

from PIL import Image

from detlab.labels.table import CORNERS

# Photos are 200 x 100. The YOLO boxes A and B are P and Q in pixels.
PHOTO = (200, 100)
A, B = "0.5 0.5 0.2 0.4", "0.15 0.2 0.2 0.2"
P, Q = (80, 30, 120, 70), (10, 10, 50, 30)


def write_files(contents):
    """Text is written as it is, a list or dict as JSON, and (width, height[, EXIF orientation]) as a photo."""
    for name, content in contents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, tuple):
            exif = Image.Exif()
            if content[2:]:
                exif[274] = content[2]
            Image.new("RGB", content[:2]).save(name, exif=exif)
        else:
            Path(name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return Path()


def boxes(labels):
    table = labels.assign(image=labels["image"].astype(str).str.removesuffix(".jpg")).round(2)
    return sorted(table.filter(["image", "label", "score", *CORNERS]).itertuples(index=False, name=None))


def xywh(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def coco(rows, classes=("animals", "fox", "owl"), first_class=0, first_image=0):
    """From (photo, class number, xyxy). By default as Roboflow writes it, with its project as class 0."""
    ids = {name: id for id, name in enumerate(dict.fromkeys(row[0] for row in rows), first_image)}
    return {
        "categories": [{"id": id, "name": name} for id, name in enumerate(classes, first_class)],
        "images": [{"id": id, "file_name": name, "width": 200, "height": 100} for name, id in ids.items()],
        "annotations": [
            {"id": id, "image_id": ids[name], "category_id": label, "bbox": xywh(box)}
            for id, (name, label, box) in enumerate(rows)
        ],
    }


def results(rows, **more):
    return [{"image_id": i, "category_id": c, "bbox": xywh(box), "score": 0.9, **more} for i, c, box in rows]


def voc(objects, size=PHOTO):
    edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format
    items = "".join(
        f"<object><name>{name}</name><bndbox>{edges(*box)}</bndbox></object>" for name, box in objects
    )
    return f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>{items}</annotation>"
