"""Grades going back into Canvas and Moodle."""

import csv
import io
import shlex
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from detlab.cli import main
from detlab.core.errors import CourseError
from detlab.core.paths import COURSE
from detlab.grading.exports import Wanted, read_export

CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Notes,Quiz (70),HW 1: IoU (71),Current Score,Final Score (2027)
,,,,,,,Manual Posting,,
    Points Possible,,,,,,3.00,10.00,(read only),(read only)
"Lee, Ann",101,0071,alee,A,"quiet, ""good""\",2.50,,83.33,19.23
"Lee, Ann",102,0072,alee2,A,,,,,0.00
"Núñez, José",103,0073,jn@example.org,A,,1.00,,33.33,7.69
김민준,104,0074,mj,B,,,,,0.00
"Li, Ang",105,0075,ali,B,,,EX,,0.00
"Liang, Wei",106,0076,wl,B,,,7.00,70.00,53.85
"""
MOODLE = """\
\ufeffIdentifier,Full name,Email address,Status,Grade,Maximum grade,Grade can be changed,\
Last modified (submission),Last modified (grade),Feedback comments
Participant 11,Ann Lee,a@example.org,Submitted,,100.00,Yes,"Monday, 4 January 2027, 9:00 AM",-,"two
lines"
Participant 12,Ann Lee,b@example.org,Submitted,,100.00,Yes,-,-,
Participant 13,Bo Kim,c@example.org,Submitted,,100.00,No,-,-,
"""
GERMAN_ANONYMOUS = """\
ID,Status,Bewertung,Bestwertung,Bewertung kann geändert werden,Zuletzt geändert (Bewertung)
Teilnehmer/in11,Abgegeben,,"12,50",Ja,-
Teilnehmer/in12,Abgegeben,,"12,50",Ja,-
"""
HEADER = "file,student,status,score,max_score,gradebook_id"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cells(text):
    return list(csv.reader(io.StringIO(text)))


def fill(export, *grades, options=(), header=HEADER):
    """The cells that differ in the filled copy, by the id of their row."""
    Path("export.csv").write_text(export, encoding="utf-8")
    Path("g.csv").write_text("\n".join([header, *grades]), encoding="utf-8")
    Path("g_gradebook.csv").unlink(missing_ok=True)
    assert main(["gradebook", "g.csv", "export.csv", *options]) == 0
    return changes(export, "g_gradebook.csv")


def changes(export, path):
    rows = zip(cells(export), cells(Path(path).read_text(encoding="utf-8")), strict=True)
    at = int(export.startswith("Student"))
    return {old[at]: b for old, new in rows for a, b in zip(old, new, strict=True) if a != b}


def test_canvas_is_filled_by_id_and_nothing_else_changes(capsys):
    filled = fill(
        CANVAS,
        "leeann_101_900_a.ipynb,leeann,ok,4,6,101",
        "leeann_102_901_a.ipynb,leeann,needs review,6,6,102",
        "renamed_103_902_a.ipynb,renamed,ok,0,6,103",
        "liang_105_903_a.ipynb,liang,ok,6,6,105",
        "liangwei_106_904_a.ipynb,liangwei,ok,6,6,106",
        "김민준_999_905_a.ipynb,김민준,ok,6,6,999",
        options=["--column", "71"],
    )
    assert filled == {"101": "6.67", "103": "0.00"}
    said = " ".join(capsys.readouterr().out.split())
    for note in (
        "review: Lee, Ann (102)",
        "id): 김민준_999",
        "a file: 김민준 (104)",
        "EX stays",
        "7.00 stays",
    ):
        assert note in said


@pytest.mark.parametrize(
    ("name", "id"),
    [
        ("jose_nunez", "103"),
        ("Núñez José", "103"),
        ("김민준", "104"),
        ("0072", "102"),
        ("alee", "101"),
        ("0072_Ann Lee", "102"),
        ("Ann Lee", None),
        ("jose", None),
        ("0072_김민준", None),
        ("liang", None),
        ("104", None),
    ],
)
def test_a_name_must_fit_one_student_wholly(name, id):
    export = CANVAS.replace("EX", "").replace("7.00", "")
    assert [*fill(export, f"a,{name},ok,1,1,", options=["--column", "hw 1: iou"])] == [id] * bool(id)


def test_moodle_keeps_namesakes_groups_and_locked_grades_apart(capsys):
    folders = ["Ann Lee_11", "Team A_12", "Bo Kim_13"]
    grades = [f"{name}_assignsubmission_file/a,{name[:-3]},ok,4,5,{name[-2:]}" for name in folders]
    assert fill(MOODLE, *grades) == {"Participant 11": "80.00"}
    assert "Locked in Moodle:\n  Bo Kim (13)" in capsys.readouterr().out
    assert fill(MOODLE, "Participant_12_assignsubmission_file/a,Participant 12,ok,1,5,12") == {
        "Participant 12": "20.00"
    }


def test_another_language_with_decimal_commas():
    grade = "Teilnehmerin_12_assignsubmission_file/a,Teilnehmerin 12,ok,1,2,12"
    assert fill(GERMAN_ANONYMOUS, grade) == {"Teilnehmer/in12": "6,25"}


def test_a_reviewer_types_an_id_and_picks_among_files():
    assert fill(MOODLE, "a,who,ok,1,2,12", "b,who,ok,2,2,12") == {}
    assert fill(MOODLE, "a,who,OK,1,2,12.0", "b,who,extra,2,2,12") == {"Participant 12": "50.00"}


@pytest.mark.parametrize("row", ["a,x,ok,1,2,1,1,", "a,x,ok,,2,,,", "a,x,ok,3,2,,,", "a,x,fine,2,2,1,1,"])
def test_a_slip_in_reviewing_names_its_line(row, capsys):
    Path("g.csv").write_text(f"file,student,status,score,max_score,iou,giou,reason\n{row}")
    assert main(["gradebook", "g.csv", "export.csv"]) == 1
    assert "g.csv, line 2" in capsys.readouterr().err


def test_a_new_column_has_its_points_possible():
    fill(CANVAS, "a,mj,ok,4,5,", options=["--column", "71"])
    assert main(["gradebook", "g.csv", "export.csv", "--new-column", "Lesson 2"]) == 0
    rows = cells(Path("g_gradebook_2.csv").read_text(encoding="utf-8"))
    assert [row.pop(8) for row in rows] == ["Lesson 2", "", "5", "", "", "", "4.00", "", ""]
    assert rows == cells(CANVAS)


@pytest.mark.parametrize(
    ("export", "wanted", "message"),
    [
        (CANVAS, Wanted("03_nms", 5), r"It has: Quiz \(70\); HW 1: IoU \(71\)\.$"),
        (CANVAS.replace("Quiz", "IoU quiz"), Wanted("02_iou", 5), "Which column"),
        (CANVAS.replace("HW 1: IoU", "Homework 2"), Wanted("homework_1", 5), "Which column"),
        (CANVAS, Wanted("", 5, new_column="Quiz"), "another title"),
        (CANVAS.replace("10.00", "0.00"), Wanted("02_iou", 5), "no points"),
        (CANVAS.replace(",102,", ",101,"), Wanted("02_iou", 5), "line 5: the id 101"),
        (CANVAS.replace('Wei"', "Wei"), Wanted("02_iou", 5), "line 9: a quotation mark"),
        (MOODLE.replace("Maximum grade", "Scale"), Wanted("", 5), "not on a scale"),
        (MOODLE.replace("(grade)", ""), Wanted("", 5), "Moodle needs"),
        ("First name,Last name,Quiz\nAnn,Lee,1", Wanted("", 5), "is not a Canvas"),
        ("", Wanted("", 5), "is not a Canvas"),
    ],
)
def test_an_export_that_cannot_be_filled_says_why(export, wanted, message):
    Path("e.csv").write_text(export, encoding="utf-8")
    with pytest.raises(CourseError, match=message):
        read_export(Path("e.csv"), wanted)


@settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=[*HealthCheck])
@given(
    export=st.sampled_from([CANVAS, MOODLE[1:], GERMAN_ANONYMOUS]),
    delimiter=st.sampled_from(",;\t"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    start=st.sampled_from(["", "\ufeff", "Grades of week 2\n\n"]),
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_an_export_reads_the_same_however_it_is_saved(export, delimiter, line_end, start, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([*cells(export), [""] * 3])
    Path("a.csv").write_bytes(export.encode())
    Path("b.csv").write_bytes((start + text.getvalue().replace("\r\n", line_end)).encode())
    clean, saved = (read_export(Path(name), Wanted("02_iou", 5)) for name in ("a.csv", "b.csv"))
    assert (saved.table.rows, saved[2:]) == (clean.table.rows, clean[2:])


def hand_in(files):
    for name, source in files.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_bytes(source if isinstance(source, bytes) else (COURSE / source).read_bytes())
    Path("in/export.csv").write_text(CANVAS, encoding="utf-8")
    return main(["grade", "in", "--lesson", "02", "--gradebook", "in/export.csv", "--no-sandbox"])


def test_another_classs_export_is_refused_before_marking(capsys):
    assert hand_in({"seo_999_900_02_iou.ipynb": b""}) == 1
    assert "No file matches" in capsys.readouterr().err and not Path("grades.csv").exists()


@pytest.mark.extended
def test_from_submissions_through_review_to_upload(capsys):
    right, blank = "solutions/02_iou.ipynb", "notebooks/02_iou.ipynb"
    files = {
        "leeann_101_900_02_iou.ipynb": (right, "ok"),
        "leeann_101_901_02_iou_again.ipynb": (right, "extra"),
        "leeann_101_902_essay.pdf": (b"%PDF", "extra"),
        "leeann_102_903_02_iou.ipynb": (blank, "needs review"),
        "leeann_102_904_02_iou-1.ipynb": (b'{"cells', "needs review"),
        "김민준/work/notebooks/02_iou.ipynb": (blank, "ok"),
        "김민준/work/notebooks/03_nms.ipynb": ("notebooks/03_nms.ipynb", "extra"),
        "김민준/work/solutions/02_iou.ipynb": (right, "extra"),
    }
    assert hand_in({name: source for name, (source, _) in files.items()}) == 0
    table = Path("grades.csv").read_text(encoding="utf-8-sig")
    statuses = {row["file"]: row["status"] for row in csv.DictReader(io.StringIO(table))}
    assert statuses == {name: status for name, (_, status) in files.items()}
    assert changes(CANVAS, "grades_gradebook.csv") == {"101": "10.00", "104": "0.00"}

    reviewed = table.replace("needs review,0", "ok,0").replace("needs review", "extra")
    Path("grades.csv").write_text(reviewed, encoding="utf-8")
    assert main(shlex.split(capsys.readouterr().out.splitlines()[-1].partition(": detlab ")[2])) == 0
    assert changes(CANVAS, "grades_gradebook_2.csv") == {"101": "10.00", "102": "0.00", "104": "0.00"}
