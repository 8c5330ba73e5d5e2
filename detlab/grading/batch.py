"""Marking a whole folder: the table of grades, and a page of feedback for each file."""

import os
import re
import secrets
import shlex
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import pandas as pd
from tqdm import tqdm

from detlab.core.errors import CourseError
from detlab.core.files import spreadsheet_text, write_whole
from detlab.core.paths import COURSE
from detlab.grading.assignment import Assignment, load_assignment
from detlab.grading.exports import Export, Wanted, read_export
from detlab.grading.feedback import feedback_page
from detlab.grading.gradebook import EXTRA, NEEDS_REVIEW, OK, read_grades, write_gradebook
from detlab.grading.marking import Marked, Marker
from detlab.grading.roster import Roster
from detlab.grading.sandbox import Sandbox
from detlab.grading.students import CANVAS, Student, identify, may_be_notebook
from detlab.grading.submissions import Submission, find_submissions
from detlab.teach.lessons import SOLUTIONS, notebooks_in
from detlab.teach.versions import is_unchanged, parse_notebook

MAX_AT_ONCE = 4  # each may take 2 GB


def grade(
    source: Path,
    lesson: str,
    out: Path,
    confined: bool = True,
    seconds: float = 30,
    seed: int | None = None,
    gradebook: Path | None = None,
    column: str | None = None,
    new_column: str | None = None,
) -> pd.DataFrame:
    """Writes the table `out` and, beside it, the feedback and a filled copy of the `gradebook` export."""
    feedback = out.with_name(f"{out.stem}_feedback")
    for path in (out, feedback):
        if path.exists():
            raise CourseError(
                f"{path} exists, and may hold marks that you edited. Name another --out, or delete it."
            )
    assignment, submissions = load_assignment(lesson), find_submissions(source)
    if gradebook:  # it may have been saved among the submissions
        submissions = [each for each in submissions if (source / each.file).resolve() != gradebook.resolve()]
    lessons = [path.stem for path in [assignment.path, *notebooks_in(COURSE / SOLUTIONS)]]
    students = identify([submission.file for submission in submissions], lessons)
    wanted = Wanted(assignment.path.stem, sum(task.points for task in assignment.tasks), column, new_column)
    export = _checked_export(gradebook, wanted, students) if gradebook else None
    seed = secrets.randbits(48) if seed is None else seed
    private = [
        (source if source.is_dir() else source.parent),
        assignment.path.parent,
        Path.cwd(),
        Path.home(),
        *([gradebook.parent] if gradebook else []),
    ]
    with TemporaryDirectory() as stage:
        marker = Marker(assignment, Sandbox(Path(stage), confined, seconds, private), seed)
        marker.require_sound_solution()

        def mark(submission: Submission) -> Marked:
            try:
                return marker.mark(submission.read())
            except CourseError as reason:
                return Marked({}, [str(reason)])
            except Exception as error:  # one file must never cost the others their marks
                return Marked({}, [f"marking it failed with {type(error).__name__}"])

        with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_AT_ONCE)) as pool:
            results = list(tqdm(pool.map(mark, submissions), "marking", len(submissions), unit="file"))

    extra = _settle_several_files(assignment, submissions, students, results)
    rows = []
    for at, (submission, student, marked) in enumerate(zip(submissions, students, results)):
        row = {"file": submission.file, "student": student.name} | _grades(assignment, marked)
        if marker.is_personal:
            row["student_id"] = marked.student_id
        if at in extra:
            row |= {"status": EXTRA, "feedback": ""}
        else:
            plain_name = re.sub(r"[^\w-]+", "_", student.name)[:50]
            page = feedback / f"{at + 1:03}_{plain_name}.html"
            write_whole(page, feedback_page(assignment, student.name, marked).encode(errors="replace"))
            row["feedback"] = page.relative_to(out.parent).as_posix()
        rows.append(row | {"gradebook_id": student.id})
    table = pd.DataFrame(rows, dtype=object)
    # Excel needs the byte-order mark to show names in other scripts.
    write_whole(out, spreadsheet_text(table).encode("utf-8-sig", errors="replace"))
    doubtful = (table["status"] == NEEDS_REVIEW).sum()
    print(f"Marked {len(table)} files, of which {doubtful} need review. Grades: {out}. Feedback: {feedback}.")
    print(f"To mark with the same hidden cases again: --seed {seed}")
    if export:
        write_gradebook(export, read_grades(out), out)
        again = ["detlab", "gradebook", str(out), str(gradebook)]
        if export.system == CANVAS:
            again += ["--new-column" if new_column else "--column", export.table.header[export.column]]
        print(f"To bring in the rows that you then review and set to {OK}: {shlex.join(again)}")
    return table


def _checked_export(path: Path, wanted: Wanted, students: list[Student]) -> Export:
    """A wrong export should be told before the slow marking."""
    export = read_export(path, wanted)
    if not any(map(Roster(export).find, students)):
        raise CourseError(
            f"No file matches a student in {path}. Is it this class's, and this assignment's? If so, mark "
            "without --gradebook, fill in the column gradebook_id, and run `detlab gradebook`."
        )
    print(f"Grades will go in {export.table.header[export.column]!r}, out of {export.maximum:g}.", flush=True)
    return export


def _settle_several_files(
    assignment: Assignment, submissions: list[Submission], students: list[Student], results: list[Marked]
) -> set[int]:
    """The files that cannot change their student's grade. They lose their marks, and rivals gain a doubt."""
    files_of: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for at, student in enumerate(students):
        files_of[student.key].append(at)
    extra = set()
    for files in files_of.values():
        marked = [at for at in files if results[at].marks]
        solutions = [at for at in marked if SOLUTIONS in PurePosixPath(submissions[at].file).parts[-2:-1]]
        # A zip of the whole work folder holds our solution too.
        ours = [at for at in solutions if _is_our_solution(assignment, submissions[at])]
        own = [at for at in marked if at not in ours]
        for at in set(solutions) - set(ours if own else ()):
            results[at].doubts.append(f"it comes from the folder {SOLUTIONS}")
        if not own:
            continue
        first = _grades(assignment, results[own[0]])
        # Without an id, a second notebook may be a namesake's.
        repeats = [at for at in own[1:] if students[at].id and _grades(assignment, results[at]) == first]
        others = [at for at in files if at not in marked and _is_other_work(submissions[at], results[at])]
        for at in [*ours, *repeats, *others]:
            results[at] = Marked({}, [f"the student's grade comes from {submissions[own[0]].file}"])
            extra.add(at)
        rivals = [at for at in files if at not in extra]
        for at in rivals if len(rivals) > 1 else ():
            results[at].doubts.append("another file has the same student's name")

    by_id = Counter(marked.student_id.strip().casefold() for marked in results)
    for result in results:
        if result.student_id and by_id[result.student_id.strip().casefold()] > 1:
            result.doubts.append("another file has the same STUDENT_ID")
    return extra


def _is_our_solution(assignment: Assignment, submission: Submission) -> bool:
    notebook = parse_notebook(submission.read())
    return notebook is not None and is_unchanged(notebook, assignment.path)


def _is_other_work(submission: Submission, marked: Marked) -> bool:
    """A damaged notebook or zip is not: it may be the one that was meant to count."""
    could_count = may_be_notebook(submission.file) or submission.file.lower().endswith(".zip")
    return not could_count or any("wrong lesson" in doubt for doubt in marked.doubts)


def _grades(assignment: Assignment, marked: Marked) -> dict[str, object]:
    doubts = marked.doubts + [
        f"{name}: {doubt}" for name, mark in marked.marks.items() for doubt in mark.doubts
    ]
    points = {
        task.name: marked.marks[task.name].points if marked.marks else None for task in assignment.tasks
    }
    known = [value for value in points.values() if value is not None]
    return {
        "status": NEEDS_REVIEW if doubts else OK,
        "score": sum(known) if known else None,
        "max_score": sum(task.points for task in assignment.tasks),
        **points,
        "reason": "; ".join(doubts),
    }
