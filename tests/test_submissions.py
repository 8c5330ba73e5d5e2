"""Finding submitted files, and whose they are."""

import os
import sys
import unicodedata
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detlab.grading.students import identify
from detlab.grading.submissions import find_submissions

LESSONS = ["01_box_notation", "02_iou"]


def names(*files):
    return [student.name for student in identify(files, LESSONS)]


@pytest.mark.parametrize(
    ("file", "name", "id"),
    [
        ("kimminjun_LATE_10234_998877_02_iou-1.ipynb", "kimminjun", "10234"),
        ("all.zip/leeann_57_998877_work.zip/work/notebooks/02_iou.ipynb", "leeann", "57"),
        ("leeann_57_text.html", "leeann", "57"),
        ("José Núñez_4711_assignsubmission_file_/my work.ipynb", "José Núñez", "4711"),
        ("Ann Lee_4711_assignsubmission_file_02_iou.ipynb", "Ann Lee", "4711"),
        ("Ann Lee_4711_assignsubmission_file/ann_1234_5678_x.ipynb", "Ann Lee", "4711"),
        ("Participant_88_assignsubmission_file_/02_iou.ipynb", "Participant 88", "88"),
        ("Copy of 02_iou - Ann Lee.ipynb", "Ann Lee", ""),
        ("Copy of Copy of 02 iou (Ann Lee)", "Ann Lee", ""),
        ("김민준/02_iou.ipynb의 사본", "김민준", ""),
        ("김민준_02_iou_최종 - 복사본.ipynb", "김민준", ""),
        ("s123_02_IOU (1).ipynb", "s123", ""),
        ("02_iou-20241234.ipynb", "20241234", ""),
        ("choi_01_box_notation-1.ipynb", "choi", ""),
        ("choi/02_iou_final_v2.ipynb", "choi", ""),
        ("seo.zip/work/solutions/01_box_notation.ipynb", "seo", ""),
        ("seo.zip/my project/02_iou.ipynb", "seo", ""),
        ("HW1-20270104T101500Z-001.zip/HW1/seo/Colab Notebooks/02_iou.ipynb", "seo", ""),
        ("hw1_2024_12345_jung.ipynb", "2024_12345_jung", ""),
        ("cv_2024_12345_jung.ipynb", "cv_2024_12345_jung", ""),
        ("02_iou.ipynb", "02_iou", ""),
    ],
)
def test_student_names(file, name, id):
    (student,) = identify([file], LESSONS)
    assert (student.name, student.id) == (name, id)


def test_a_name_is_read_among_the_others():
    assert names("02_iou_choi.ipynb", "02_iou_choi-1.ipynb", "seat-1.ipynb") == ["choi", "choi", "seat-1"]
    assert names("seo/02_iou.ipynb", "seo/essay.pdf", "kim_02_iou.pdf") == ["seo", "seo", "kim"]
    assert names("a.zip/kim/02_iou.ipynb", "a.zip/seo/02_iou.ipynb", "a.zip/x.pdf") == ["kim", "seo", "x.pdf"]
    canvas = ["kim_2024_555_a.ipynb", "lee_1999_556_a.ipynb", "seo_2101_557_a.ipynb"]
    assert [student.id for student in identify(canvas, LESSONS)] == ["2024", "1999", "2101"]


def test_namesakes_with_ids_are_two_students():
    files = [f"Ann Lee_{id}_assignsubmission_file/02_iou.ipynb" for id in (1, 2)]
    assert len({student.key for student in identify(files, LESSONS)}) == 2


PIECES = ["/", ".", "..", "_", "-1", " ", "02_iou", ".ipynb", ".zip", ".pdf", "kim", "work", "1234"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join), max_size=5))
def test_any_file_gets_a_student_whatever_the_order(files):
    assert names(*files) == names(*files[::-1])[::-1]
    assert len(names(*files)) == len(files)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("김민준", "cp949"),
        ("김똠방", "cp949"),
        ("Müller", "cp437"),
        ("José Núñez", "cp437"),
        ("Weiß", "cp437"),
        (unicodedata.normalize("NFD", "김민준 é"), "utf-8"),  # macOS sets no flag
    ],
)
def test_zips_from_any_system(tmp_path, name, encoding):
    raw, path = name.encode(encoding), tmp_path / "all.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{'#' * len(raw)}/02_iou.ipynb", "unflagged")
        archive.writestr("Ж/02_iou.ipynb", "flagged")
    path.write_bytes(path.read_bytes().replace(b"#" * len(raw), raw))
    assert {found.file: found.read() for found in find_submissions(path)} == {
        unicodedata.normalize("NFC", name) + "/02_iou.ipynb": b"unflagged",
        "Ж/02_iou.ipynb": b"flagged",
    }


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_korean_zip_that_was_unpacked_on_linux(tmp_path):
    (tmp_path / os.fsdecode("김민준.ipynb".encode("cp949"))).touch()
    assert [found.file for found in find_submissions(tmp_path)] == ["김민준.ipynb"]
