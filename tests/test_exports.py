"""Folders as Roboflow, CVAT, Ultralytics and Kaggle lay them out, read as they are."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_files import PHOTO, A, B, P, Q, boxes, coco, voc
from PIL import Image, ImageOps

from detlab.core.errors import LabelError
from detlab.evaluation import evaluate
from detlab.labels import read_labels, write_labels
from detlab.labels.sizes import upright_boxes

FOX, OWL = ("a", "fox", *P), ("b", "owl", *Q)
YAML = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnc: 2\nnames: ['fox', 'owl']\n"
BESIDE = {"train/a.jpg": PHOTO, "valid/b.jpg": PHOTO}
IN_IMAGES = {"train/images/a.jpg": PHOTO, "valid/images/b.jpg": PHOTO}
CVAT_IMAGES = {"images/Train/a.jpg": PHOTO, "images/Validation/b.jpg": PHOTO}
TF_HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"


def createml(name, label, x, y, width, height):
    box = {"x": x, "y": y, "width": width, "height": height}
    return [{"image": name, "annotations": [{"label": label, "coordinates": box}]}]


EXPORTS = {
    "Roboflow YOLOv8": IN_IMAGES
    | {"data.yaml": YAML, "train/labels/a.txt": f"0 {A}", "valid/labels/b.txt": f"1 {B}"},
    "Roboflow YOLOv8 OBB": IN_IMAGES
    | {"data.yaml": YAML, "train/labels/a.txt": "0 .5 .3 .6 .5 .5 .7 .4 .5"}
    | {"valid/labels/b.txt": "1 .05 .1 .25 .1 .25 .3 .05 .3"},
    "Roboflow YOLOv5 OBB": IN_IMAGES
    | {"data.yaml": YAML, "train/labelTxt/a.txt": "100 30 120 50 100 70 80 50 fox 0"}
    | {"valid/labelTxt/b.txt": "10 10 50 10 50 30 10 30 owl 0"},
    "Roboflow COCO": BESIDE
    | {"train/_annotations.coco.json": coco([("a.jpg", 1, P)])}
    | {"valid/_annotations.coco.json": coco([("b.jpg", 2, Q)])},
    "Roboflow VOC": BESIDE | {"train/a.xml": voc([("fox", P)]), "valid/b.xml": voc([("owl", Q)])},
    "Roboflow Darknet": BESIDE
    | {"train/a.txt": f"0 {A}", "valid/b.txt": f"1 {B}"}
    | dict.fromkeys(["train/_darknet.labels", "valid/_darknet.labels"], "fox\nowl"),
    "Roboflow Keras": BESIDE
    | {"train/_annotations.txt": "a.jpg 80,30,120,70,0\n", "valid/_annotations.txt": "b.jpg 10,10,50,30,1\n"}
    | dict.fromkeys(["train/_classes.txt", "valid/_classes.txt"], "fox\nowl"),
    "Roboflow TensorFlow": BESIDE
    | {"train/_annotations.csv": TF_HEADER + "\na.jpg,200,100,fox,80,30,120,70"}
    | {"valid/_annotations.csv": TF_HEADER + "b.jpg,200,100,owl,10,10,50,30"},
    "Roboflow RetinaNet": BESIDE
    | {
        "train/_annotations.csv": "\na.jpg,80,30,120,70,fox",
        "valid/_annotations.csv": "b.jpg,10,10,50,30,owl",
    },
    "Roboflow CreateML": BESIDE
    | {"train/_annotations.createml.json": createml("a.jpg", "fox", 100, 50, 40, 40)}
    | {"valid/_annotations.createml.json": createml("b.jpg", "owl", 30, 20, 40, 20)},
    "CVAT Ultralytics, with tracks": CVAT_IMAGES
    | {"data.yaml": "Train: Train.txt\nValidation: Validation.txt\nnames:\n  0: fox\n  1: owl\npath: .\n"}
    | {"Train.txt": "data/images/Train/a.jpg\n", "Validation.txt": "data/images/Validation/b.jpg\n"}
    | {"labels/Train/a.txt": f"0 {A} 0", "labels/Validation/b.txt": f"1 {B} 1"},
    "CVAT YOLO 1.1": {"obj_train_data/a.jpg": PHOTO, "obj_valid_data/b.jpg": PHOTO, "obj.names": "fox\nowl\n"}
    | {"obj_train_data/a.txt": f"0 {A}", "obj_valid_data/b.txt": f"1 {B}", "obj.data": "classes = 2"}
    | {"train.txt": "data/obj_train_data/a.jpg", "valid.txt": "data/obj_valid_data/b.jpg"},
    "CVAT COCO": CVAT_IMAGES
    | {"annotations/instances_Train.json": coco([("a.jpg", 1, P)], ["fox", "owl"], 1, 1)}
    | {"annotations/instances_Validation.json": coco([("b.jpg", 2, Q)], ["fox", "owl"], 1, 1)},
    "CVAT VOC": {"JPEGImages/a.jpg": PHOTO, "JPEGImages/b.jpg": PHOTO, "labelmap.txt": "fox:1,2,3::"}
    | {"Annotations/a.xml": voc([("fox", P)]), "Annotations/b.xml": voc([("owl", Q)])}
    | {
        "ImageSets/Main/Train.txt": "a\n",
        "ImageSets/Main/Validation.txt": "b\n",
        "ImageSets/Main/fox_Train.txt": "a 1",
    },
    "CVAT for images": CVAT_IMAGES
    | {
        "annotations.xml": """<annotations><version>1.1</version>
        <image name="a.jpg" subset="Train" width="200" height="100"><tag label="day"/>
          <polygon label="fox" points="80,30;120,40;100,70"/></image>
        <image name="b.jpg" subset="Validation" width="200" height="100">
          <box label="owl" xtl="20" ytl="0" xbr="40" ybr="40" rotation="90"/></image></annotations>"""
    },
    "Darknet lists": {"obj/a.jpg": PHOTO, "obj/b.jpg": PHOTO, "obj/a.txt": f"0 {A}", "obj/b.txt": f"1 {B}"}
    | {"train.txt": "C:\\set\\obj\\a.jpg\r\n", "val.txt": "/else/obj/b.jpg", "classes.txt": "fox\nowl"},
    "COCO's own": {"train2017/a.jpg": PHOTO, "val2017/b.jpg": PHOTO}
    | {"annotations/instances_train2017.json": coco([("a.jpg", 1, P)])}
    | {"annotations/instances_val2017.json": coco([("b.jpg", 2, Q)])},
    "CSVs in data/": {"pics/a.jpg": PHOTO, "pics/b.jpg": PHOTO}
    | {"data/train_labels.csv": TF_HEADER + "a.jpg,200,100,fox,80,30,120,70"}
    | {"data/val_labels.csv": TF_HEADER + "b.jpg,200,100,owl,10,10,50,30"},
}
STRAYS = {
    "README.roboflow.txt": "Resize to 640 x 640\n1 2 3 4 5",
    "to do.txt": "Label 20 more by Friday",
    "empty.txt": "",
    "notes.json": {"categories": [{"id": 0, "name": "fox"}], "info": {}},
    "results.csv": "epoch,loss\n1,0.5",
    "args.yaml": "val: true\ntask: detect",
    "found.csv": "image,label,score,x1,y1,x2,y2\na.jpg,fox,0.5,1,1,9,9",
    "project.xml": "<project/>",
}


def inside(folder, contents):
    return {f"{folder}/{name}": content for name, content in contents.items()}


@pytest.mark.parametrize("strays", [{}, STRAYS], ids=["clean", "with strays"])
@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_gives_its_boxes_photos_and_splits(files, export, strays):
    folder = files(inside("my set", EXPORTS[export] | strays)) / "my set"
    labels = read_labels(folder)
    assert boxes(labels) == [FOX, OWL]
    assert labels.images["split"].to_dict() == {"a.jpg": "train", "b.jpg": "val"}
    assert [photo.is_absolute() and photo.is_file() for photo in labels.photos()] == [True, True]
    assert labels.images[["width", "height"]].to_numpy().tolist() == [[200, 100]] * 2
    assert boxes(read_labels(folder, split="Valid")) == [OWL]
    for split in ("test", "tset"):
        with pytest.raises(
            LabelError, match=f"no split '{split}'. It has: train, val|test/images, which is not"
        ):
            read_labels(folder, split=split)


@pytest.mark.parametrize("export", EXPORTS)
def test_detections_on_one_split_are_scored_on_that_split(files, export):
    header = "image,label,score,x1,y1,x2,y2\n"
    found = {
        "val.csv": header + "b.jpg,owl,.9,10,10,50,30",
        "all.csv": header + "b,owl,.9,10,10,50,30\na,owl,1,1,1,9,9",
    }
    files(inside("set", EXPORTS[export]) | inside("out", found))
    assert evaluate("set", "out/val.csv").summary["AP"] == pytest.approx(1)
    assert evaluate("set", "out/all.csv", split="val").summary["AP"] == pytest.approx(1)
    assert evaluate(read_labels("set"), "out/all.csv", split="val").summary["AP"] == pytest.approx(1)
    assert evaluate("set", "out/val.csv", images="all").summary["AP"] == pytest.approx(0.5)


@pytest.mark.parametrize("target", ["boxes.json", "boxes.csv", "yolo", "voc"])
def test_splits_survive_writing(files, target):
    labels = read_labels(files(inside("set", EXPORTS["Roboflow VOC"])) / "set")
    back = read_labels(write_labels(labels, f"out/{target}", None if "." in target else target))
    assert back.images["split"].to_dict() == {"a.jpg": "train", "b.jpg": "val"}


def test_each_split_may_have_its_own_photo_of_one_name(files):
    files(
        {"set/images/Train/a.jpg": PHOTO, "set/images/Test/a.jpg": PHOTO}
        | {"set/annotations/instances_Train.json": coco([("a.jpg", 1, P)])}
        | {"set/annotations/instances_Test.json": coco([("a.jpg", 2, Q)])}
    )
    labels = read_labels("set")
    photos = labels.images["path"].loc[labels["image"]]
    assert {label: photo.parent.name for label, photo in zip(labels["label"], photos)} == {
        "fox": "Train",
        "owl": "Test",
    }
    rows = "images/Train/a.jpg,fox,.9,80,30,120,70\nimages/Test/a.jpg,owl,.9,10,10,50,30"
    files({"found.csv": "image,label,score,x1,y1,x2,y2\n" + rows})
    for split in (None, "test"):
        assert evaluate("set", "found.csv", split=split).summary["AP"] == pytest.approx(1)


@pytest.mark.parametrize("more", ["validation: images/v\nnc: 2", "val: images/v\ntest: null\nnc: 2"])
def test_a_data_yaml_without_names(files, more):
    photos = {"images/t/a.jpg": PHOTO, "images/v/b.jpg": PHOTO}
    files(
        photos
        | {"data.yaml": f"train: images/t\n{more}", "labels/t/a.txt": f"0 {A}", "labels/v/b.txt": f"1 {B}"}
    )
    assert boxes(read_labels("data.yaml")) == boxes(read_labels(".")) == [("a", 0, *P), ("b", 1, *Q)]
    assert boxes(read_labels(".", classes=["fox", "owl"], split="val")) == [OWL]


def test_an_export_with_only_a_training_split(files, capsys):
    files({"data.yaml": YAML, "train/images/a.jpg": PHOTO, "train/labels/a.txt": f"0 {A}"})
    assert boxes(read_labels(".")) == [FOX]
    assert "valid/images, which is not there" in capsys.readouterr().err


def test_cvat_video_tracks(files):
    box = '<box frame="{}" outside="{}" xtl="80" ytl="30" xbr="120" ybr="70"/>'.format
    files({"a.xml": f'<annotations><track label="fox">{box(3, 0)}{box(4, 1)}</track></annotations>'})
    assert boxes(read_labels("a.xml")) == [("frame_000003", "fox", *P)]


@pytest.mark.parametrize("labels", ["annots", "Annotations", "xml files", "data"])
@pytest.mark.parametrize("photos", ["images", "Bilder", "JPEGImages"])
def test_photos_are_found_in_a_sibling_folder(files, labels, photos):
    files({f"set/{labels}/a.xml": voc([("fox", P)]), f"set/{photos}/a.jpg": PHOTO, "set/masks/a.png": PHOTO})
    for path in ("set", f"set/{labels}", f"set/{labels}/a.xml"):
        assert read_labels(path).photos()[0].parent.name == photos


def test_another_data_sets_photos_are_not_taken(files):
    files({"foxes/a.xml": voc([("fox", P)]), "owls/a.xml": voc([("owl", Q)]), "owls/a.jpg": PHOTO})
    assert read_labels("foxes").images["path"].isna().all()


def test_a_label_file_without_its_photo_is_named_and_left_out(files, capsys):
    files(
        {
            "images/a.jpg": PHOTO,
            "images/new.jpg": PHOTO,
            "labels/a.txt": f"0 {A}",
            "labels/gone.txt": f"0 {B}",
        }
    )
    labels = read_labels(".", classes=["fox"])
    assert boxes(labels) == [FOX] and labels.images["labelled"].to_dict() == {"a.jpg": True, "new.jpg": False}
    assert "gone.txt" in capsys.readouterr().err


def test_a_spoiled_label_file_is_not_taken_for_a_note(files):
    files({"a.jpg": PHOTO, "b.jpg": PHOTO, "a.txt": f"0 {A}", "b.txt": "fox in the middle"})
    with pytest.raises(LabelError, match="b.txt, line 1"):
        read_labels(".")


def test_a_split_that_cannot_be_honoured_is_an_error(files):
    files({"set/a.xml": voc([("fox", P)]), "valid/_annotations.coco.json": coco([("b.jpg", 2, Q)])})
    for path in ("set", "set/a.xml", "valid", "valid/_annotations.coco.json"):
        with pytest.raises(LabelError, match="no split 'test'"):
            read_labels(path, split="test")
    assert boxes(read_labels("valid", split="val")) == [OWL]


def test_bccd_and_aquarium(outside_data):
    for path in (outside_data / "BCCD", outside_data / "BCCD" / "Annotations"):
        counts = {
            name: len(read_labels(path, split=name).photos()) for name in ("train", "val", "test", "trainval")
        }
        assert counts == {"train": 205, "val": 87, "test": 72, "trainval": 292}
    test = read_labels(outside_data / "BCCD", split="test")
    found = pd.DataFrame(test).drop(columns="difficult").assign(score=0.9)
    assert evaluate(outside_data / "BCCD", found).summary == evaluate(test, found).summary
    aquarium = read_labels(outside_data / "aquarium")
    assert aquarium.images["split"].value_counts().to_dict() == {"train": 448, "val": 127}
    assert len(aquarium) == 3324 + 909


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("image,xmin,xmax,ymin,ymax,cell_type\na.jpg,80,120,30,70,fox", {}),
        ("image_id,file_name,class,name,x1,y1,x2,y2\n7,a.jpg,3,fox,80,30,120,70", {}),
        ("name,label,category_name,x1,y1,x2,y2\na.jpg,3,fox,80,30,120,70", {}),
        ("image,name,class,x1,y1,x2,y2\n7,a.jpg,0,80,30,120,70", {"classes": ["fox", "owl"]}),
        ("image,xmin,ymin,xmax,ymax\na.jpg,80,30,120,70", {"classes": ["fox"]}),
        ("a.jpg,80,30,120,70,fox\nempty.jpg,,,,,", {"box_order": "xyxy"}),
        ("a.jpg;fox;80;30;40;40", {"box_order": "xywh"}),
    ],
)
def test_other_peoples_columns(files, text, options):
    assert boxes(read_labels(files({"x.csv": text}) / "x.csv", **options)) == [FOX]


def test_a_row_that_says_nothing_was_seen(files):
    header = "image_id,class_name,class_id,rad_id,x_min,y_min,x_max,y_max\n"
    labels = read_labels(files({"x.csv": header + "aa11,Nothing seen,9,R1,,,,\na,fox,0,R1,80,30,120,70"}))
    assert (boxes(labels), list(labels.images.index), labels.classes) == ([FOX], ["a", "aa11"], ["fox"])
    with pytest.raises(LabelError, match="line 2: a number is missing"):
        read_labels(files({"x.csv": header + "b,fox,0,R1,,,,\na,fox,0,R1,80,30,120,70"}))


def test_thousands_in_a_spreadsheet(files):
    files({"set/a.txt": "0 0.75 0.6 0.1 0.3", "sizes.csv": "image;width;height\na.jpg;2.000;1.500"})
    assert boxes(read_labels("set", sizes="sizes.csv")) == [("a", 0, 1400, 675, 1600, 1125)]
    files({"x.csv": "image;label;x1;y1;x2;y2\na.jpg;fox;1.400;675;1.600;900"})
    with pytest.raises(LabelError, match="line 2: '1.400' may be written with decimals or thousands"):
        read_labels("x.csv")


@given(st.integers(2, 8), st.integers(0, 10), st.integers(0, 5), st.integers(1, 9), st.integers(1, 4))
def test_boxes_turn_as_pillow_turns_the_photo(orientation, x, y, width, height):
    photo = Image.new("L", (20, 10))
    photo.paste(255, (x, y, x + width, y + height))
    photo.getexif()[274] = orientation
    upright = ImageOps.exif_transpose(photo)
    turned = upright_boxes(np.array([[x, y, x + width, y + height]]), orientation, np.array(upright.size))
    assert tuple(turned[0]) == upright.getbbox()


@pytest.mark.parametrize(
    ("truth", "detection"),
    [
        ({"a.xml": voc([("owl", Q)])}, (70, 10, 90, 50)),
        ({"a.json": coco([("a.jpg", 2, Q)])}, (70, 10, 90, 50)),
        ({"a.json": coco([("a.jpg", 2, Q)])}, Q),  # the detector ignored EXIF too
        ({"a.xml": voc([("owl", (70, 10, 90, 50))], size=(100, 200))}, (70, 10, 90, 50)),
        ({"a.xml": voc([("owl", (10, 150, 50, 190))])}, (10, 150, 50, 190)),  # only the size is as stored
    ],
)
def test_labels_of_a_photo_that_exif_turns(files, truth, detection):
    found = "image,label,score,x1,y1,x2,y2\na.jpg,owl,0.9,{},{},{},{}".format(*detection)
    files(inside("set", truth | {"a.jpg": (*PHOTO, 6)}) | {"found.csv": found})
    assert evaluate("set", "found.csv").summary["AP"] == pytest.approx(1)
    assert read_labels("set").images[["width", "height"]].to_numpy().tolist() == [[100, 200]]


def test_concat_keeps_images_and_classes(files):
    files({"x/a.xml": voc([("fox", P)]), "x/a.jpg": PHOTO, "x/empty.xml": voc([])})
    files({"y/a.txt": f"1 {B}", "y/a.jpg": PHOTO, "y/classes.txt": "bat\nowl"})
    one, other = read_labels("x"), read_labels("y")
    both = pd.concat([one, other])
    assert boxes(both) == [FOX, ("y/a", "owl", *Q)]
    assert (list(both.images.index), both.classes) == (["a.jpg", "empty", "y/a.jpg"], ["fox", "bat", "owl"])
    assert boxes(other) == [("a", "owl", *Q)]
    for table in (
        pd.concat([one, one]),
        pd.concat([one, pd.DataFrame({"x": [1]})], axis=1),
        one.merge(one[["image"]]),
    ):
        assert list(table.images.index) == ["a.jpg", "empty"]


def test_boxes_that_were_drawn_in_a_subfolder_count(files):
    drawn = "image,label,x1,y1,x2,y2,drawn_format\nb.jpg,fox,1,1,9,9,2"
    labels = read_labels(files(EXPORTS["Roboflow COCO"] | {"valid/drawn_labels.csv": drawn}), split="val")
    assert boxes(labels) == [("b", "fox", 1, 1, 9, 9)]


@pytest.mark.parametrize("target", ["voc", "coco", "csv"])
def test_joining_sets_marks_no_box_as_a_crowd_or_as_difficult(files, target):
    files(inside("coco", EXPORTS["Roboflow COCO"]) | inside("yolo", EXPORTS["Roboflow YOLOv8"]))
    joined = pd.concat([read_labels("coco/train"), read_labels("yolo/valid")])
    assert boxes(joined[~joined["crowd"] & ~joined["difficult"]]) == [FOX, OWL]
    back = read_labels(write_labels(joined, f"out.{target}".replace("coco", "json"), target))
    assert not back.filter(["crowd", "difficult"]).any(axis=None)
    assert back.images["split"].to_dict() == {"a.jpg": "train", "b.jpg": "val"}


def test_a_split_column_tells_photos_of_one_name_apart(files):
    rows = "image,split,label,x1,y1,x2,y2\na.jpg,train,fox,80,30,120,70\na.jpg,valid,owl,10,10,50,30\n"
    files({"two/boxes.csv": rows, "two/images/train/a.jpg": PHOTO, "two/images/valid/a.jpg": PHOTO})
    files({"one/boxes.csv": rows, "one/a.jpg": PHOTO})
    labels = read_labels("two")
    assert boxes(labels) == [("train/a", "fox", *P), ("valid/a", "owl", *Q)]
    assert [photo.parent.name for photo in labels.photos()] == ["train", "valid"]
    assert boxes(read_labels("one")) == [("a", "fox", *P), ("a", "owl", *Q)]


def test_a_listed_name_may_end_like_a_voc_flag(files):
    files({f"Annotations/{name}.xml": voc([("fox", P)]) for name in ("cat", "cat 1", "dog")})
    labels = read_labels(files({"ImageSets/Main/test.txt": "cat 1\ndog -1\n"}))
    assert labels.images["split"].to_dict() == {"cat": "", "cat 1": "test", "dog": "test"}


@pytest.mark.parametrize("path", [".", "..", "../labels", "../../valid/images"])
def test_a_part_is_read_from_its_photos_and_by_any_relative_path(files, monkeypatch, path):
    monkeypatch.chdir(files(EXPORTS["Roboflow YOLOv8"]) / "valid/images")
    labels = read_labels(path)
    assert boxes(labels) == [OWL]
    assert labels.images["split"].tolist() == ["val"]


def test_photos_do_not_take_the_labels_of_other_photos(files):
    files({"images/a.jpg": PHOTO, "labels/b.txt": f"0 {A}"})
    with pytest.raises(LabelError, match="holds no labels"):
        read_labels("images")


@pytest.mark.parametrize(
    "export",
    [
        {"result.json": coco([("../media/upload/3/%EC%97%AC%EC%9A%B0%201.jpg", 1, P)])},
        {"labels/%EC%97%AC%EC%9A%B0%201.txt": f"0 {A}", "classes.txt": "fox"},
    ],
)
def test_label_studio_spells_names_as_in_a_web_address(files, export):
    files(inside("set", export | {"images/여우 1.jpg": PHOTO}))
    files({"found.csv": "image,label,score,x1,y1,x2,y2\n여우 1.jpg,fox,.9,80,30,120,70"})
    assert [photo.name for photo in read_labels("set").photos()] == ["여우 1.jpg"]
    assert evaluate("set", "found.csv").summary["AP"] == pytest.approx(1)


def test_label_studios_own_format_is_named(files):
    box = {"original_width": 200, "value": {"x": 40, "rectanglelabels": ["fox"]}}
    with pytest.raises(LabelError, match="Label Studio's own format. Export it as COCO"):
        read_labels(files({"project-1.json": [{"annotations": [{"result": [box]}]}]}))


def test_detections_are_not_scored_on_a_namesake_in_another_split(files):
    files({f"set/{split}/a.jpg": PHOTO for split in ("train", "valid")})
    files({"set/train/a.xml": voc([("fox", P)]), "set/valid/a.xml": voc([("fox", Q)])})
    files({"found.csv": "image,label,score,x1,y1,x2,y2\ntrain/a.jpg,fox,.9,80,30,120,70"})
    files({"predict/labels/a.txt": f"0 {B} 0.9"})
    with pytest.raises(LabelError, match="from different splits"):
        evaluate("set", "found.csv", split="val")
    assert evaluate("set", "found.csv", split="train").summary["AP"] == pytest.approx(1)
    with pytest.raises(LabelError, match="Name one `split`"):
        evaluate("set", "predict", classes=["fox"])
    assert evaluate("set", "predict", classes=["fox"], split="val").summary["AP"] == pytest.approx(1)


@pytest.mark.parametrize("names", ["classes.txt", "data.yaml"])
def test_each_subfolder_may_number_its_classes_in_its_own_way(files, names):
    for day, photo, box, classes in [("mon", "a", A, ["fox"]), ("tue", "b", B, ["owl", "fox"])]:
        text = "\n".join(classes) if names == "classes.txt" else f"train: images\nnames: {classes}"
        files(inside(day, {f"images/{photo}.jpg": PHOTO, f"labels/{photo}.txt": f"0 {box}", names: text}))
    assert boxes(read_labels(".")) == [FOX, OWL]


@pytest.mark.parametrize("score", ["", " 0.9"])
def test_ultralytics_runs_inside_a_set_are_not_its_truth(files, score):
    files({"images/a.jpg": PHOTO, "labels/a.txt": f"0 {A}", "classes.txt": "fox"})
    files(inside("runs/detect/predict", {"a.jpg": PHOTO, "labels/a.txt": f"0 {B}{score}"}))
    assert boxes(read_labels(".")) == [FOX]


@pytest.mark.parametrize("export", ["Roboflow VOC", "Roboflow COCO", "Roboflow Darknet"])
def test_an_export_inside_a_set_does_not_hide_its_labels(files, export):
    files(inside("set", EXPORTS[export]))
    write_labels(read_labels("set", split="val"), "set/export", "yolo")
    with pytest.raises(LabelError, match="several sets of labels"):
        read_labels("set")
    assert boxes(read_labels("set/export")) == [OWL]
