"""From one notebook to a mark for each exercise.

First every answer meets the cases of the notebook's own check, so that marking sees what the student saw, and feedback
can quote a crash. Only then do those that passed meet the hidden cases, of which no message comes back.
"""

import marshal
import re
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from detlab.checks import with_stand_in_note
from detlab.checks.engine.result import Result
from detlab.checks.engine.running import Crash, Rules
from detlab.checks.engine.values import Case
from detlab.checks.exercise import Exercise, Function
from detlab.core.errors import CourseError
from detlab.grading.assignment import Assignment, Task
from detlab.grading.jobs import Job
from detlab.grading.judging import judge_reply
from detlab.grading.sandbox import Sandbox, Stopped, Worker
from detlab.grading.script import ANSWER, Script, Version

PUBLIC_SEED = 0
GUESSES = 2  # versions of a private exercise's answer that are tried, since its student cannot see its check


class Mark(NamedTuple):
    points: float | None  # None: a person must decide
    verdict: Result | None  # without its evidence, which shows a case
    doubts: list[str]
    crash: Crash | None = None


class Marked(NamedTuple):
    marks: dict[str, Mark]
    doubts: list[str]  # about the file as a whole
    student_id: str = ""


class Marker:
    """Marks any number of notebooks for one assignment, each in a process of its own."""

    def __init__(self, assignment: Assignment, sandbox: Sandbox, seed: int) -> None:
        self.assignment, self.sandbox, self.seed = assignment, sandbox, seed
        self.question = cache(self._question)
        solution = Script(assignment.path.read_bytes())
        self.is_personal = solution.literal("STUDENT_ID") is not None
        answer_cells = {task.name for task in assignment.tasks}
        self.given = {s.source for s in solution.statements if solution.ids[s.cell] not in answer_cells}

    def require_sound_solution(self) -> None:
        """If the solution itself cannot earn full marks here, no student's marks would mean anything."""
        marked = self.mark(self.assignment.path.read_bytes())
        for name, mark in marked.marks.items():
            if not mark.points and not (mark.verdict and mark.verdict.passed):
                cause = "; ".join(mark.doubts) or (mark.verdict.diagnosis if mark.verdict is not None else "")
                raise CourseError(
                    f"Nothing was marked, since {self.assignment.path} itself fails {name}: {cause}"
                )
        if not marked.marks:
            raise CourseError(f"Nothing was marked. {self.assignment.path}: {marked.doubts[0]}.")

    def mark(self, content: bytes) -> Marked:
        script = Script(content)
        if not self._is_this_assignment(script):
            return Marked({}, [f"it does not look like {self.assignment.path.stem}: is it the wrong lesson?"])
        student_id = str(script.literal("STUDENT_ID") or "")[:200] if self.is_personal else ""
        doubts = ["STUDENT_ID is not filled in"] if self.is_personal and not student_id.strip() else []
        with Worker(self.sandbox) as worker:
            return Marked(_Submission(self, script, student_id, worker).marks(), doubts, student_id)

    def _question(self, name: str, student_id: str, seed: int) -> tuple[Exercise, list[Case]]:
        exercise = self.assignment.exercise(name, student_id)
        return exercise, exercise.drawn_cases(seed) if isinstance(exercise, Function) else []

    def _is_this_assignment(self, script: Script) -> bool:
        """Cell metadata tells. Where it is lost, the checks or the answers' names do."""
        tasks, code = self.assignment.tasks, "\n".join(script.sources)
        if any(script.ids) and any(task.name in script.ids for task in tasks):
            return True
        if checked := set(re.findall(r"""\bcheck\(\s*["'](\w+)["']""", code)):
            return any(task.name in checked for task in tasks)
        defined = {name for statement in script.statements for name in statement.binds}
        return not any(script.ids) and any(task.variable in defined for task in tasks)


class _Submission:
    """The marking of one notebook. What is known of its earlier answers decides how the later ones are run."""

    def __init__(self, marker: Marker, script: Script, student_id: str, worker: Worker) -> None:
        self.marker, self.script, self.student_id, self.worker = marker, script, student_id, worker
        self._marks: dict[Task, Mark] = {}
        self._passing: dict[Task, Version] = {}
        self._sent: set[Task] = set()  # those whose right version the process has seen

    def marks(self) -> dict[str, Mark]:
        for task in self.marker.assignment.tasks:
            self._marks[task], version = self._on_public_cases(task)
            if version and isinstance(self._exercise(task), Function):
                self._passing[task] = version
        for task, version in list(self._passing.items()):
            if task in self._sent:  # the process could have kept the right version
                self.worker.stop()
                self._sent.clear()
            mark = self._with_right_earlier_answers(task, version, self.marker.seed)
            self._marks[task] = mark._replace(crash=mark.crash and replace(mark.crash, message=""))
            if not mark.verdict:
                del self._passing[task]
        return {task.name: mark for task, mark in self._marks.items()}

    def _exercise(self, task: Task) -> Exercise:
        return self.marker.question(task.name, self.student_id, PUBLIC_SEED)[0]

    def _on_public_cases(self, task: Task) -> tuple[Mark, Version | None]:
        """The first version that passes; or else the mark of the latest one that was attempted."""
        is_private = self.marker.assignment.is_private(task.name, self.student_id)
        versions = self.script.versions(task.name, task.variable, self.marker.given)
        failures = []
        for version in versions[:GUESSES] if is_private else versions:
            mark = self._with_right_earlier_answers(task, version, PUBLIC_SEED)
            if mark.verdict and mark.verdict.passed:
                return mark, version
            failures.append(mark)

        names = {task.variable, *versions[0].names}
        earlier = {other.variable for other in self._marks}  # their stand-ins serve
        if error := self.script.syntax_error_about(task.name, names - earlier):
            return Mark(None, None, ["its cell has a syntax error"], error), None
        attempted = (
            mark for mark in failures if mark.verdict is None or mark.verdict.status != "not attempted"
        )
        mark = next(attempted, failures[0])
        doubts = list(dict.fromkeys(doubt for failure in failures for doubt in failure.doubts))
        if mark.verdict is not None and mark.verdict.status == "not attempted" and self._is_in_text(task):
            doubts.append("an answer seems to stand in a text cell")
        crash = mark.crash
        if crash and is_private:  # its first cases are hidden too
            crash = replace(crash, message=re.sub(r"\d+", "…", crash.message))
        return Mark(None if doubts else 0, mark.verdict, doubts, crash), None

    def _with_right_earlier_answers(self, task: Task, version: Version, seed: int) -> Mark:
        """As the notebook's check does: as it stands, and if that fails, with stand-ins for what it builds on."""
        used = [other for other in self._earlier(task) if other.variable in version.names]
        failing = [other for other in used if other not in self._passing]
        mark = self._run(task, version, seed, failing, replaces_earlier=False)
        replaced = [other for other in used if not self._passes_in(other, version)]
        if mark.verdict or not replaced:
            return mark
        mark = self._run(task, version, seed, replaced, replaces_earlier=True)
        if mark.verdict is None:
            return mark
        verdict = with_stand_in_note(mark.verdict, [other.name for other in replaced])
        return mark._replace(verdict=verdict)

    def _run(
        self, task: Task, version: Version, seed: int, replaced: list[Task], replaces_earlier: bool
    ) -> Mark:
        exercise, cases = self.marker.question(task.name, self.student_id, seed)
        stand_ins, adapters = {}, {}
        for other in self._earlier(task):
            earlier, verdict = self._exercise(other), self._marks[other].verdict
            if other in replaced and isinstance(earlier, Function):
                stand_ins[other.variable] = earlier.reference
                self._sent.add(other)
            elif verdict and verdict.adapter:
                adapters[other.name] = verdict.adapter
        job = Job(
            [marshal.dumps(statement.code) for statement in version.statements],
            ANSWER,
            cases if isinstance(exercise, Function) else None,
            exercise.rules if isinstance(exercise, Function) else Rules(),
            stand_ins,
            adapters,
            replaces_earlier,
        )
        try:
            verdict, doubts, crash = judge_reply(self.worker.run(job), exercise, cases)
        except Stopped as reason:
            return Mark(None, None, [str(reason)])
        if verdict is None:
            is_defined = any(task.variable in statement.binds for statement in version.statements)
            doubts = (
                doubts if is_defined and doubts else [f"`{task.variable}` is not defined before its check"]
            )
            return Mark(None, None, doubts, self.script.placed(crash) if crash and is_defined else None)
        if not verdict.passed and version.has_hidden_code:
            doubts.append("it uses `exec` or a magic whose effect marking cannot follow")
        points = task.points if verdict.passed else None if doubts else 0
        shown = Result(verdict.status, verdict.diagnosis, adapter=verdict.adapter)
        return Mark(points, shown, doubts, crash and self.script.placed(crash))

    def _earlier(self, task: Task) -> list[Task]:
        tasks = self.marker.assignment.tasks
        return [other for other in tasks[: tasks.index(task)] if isinstance(self._exercise(other), Function)]

    def _passes_in(self, task: Task, version: Version) -> bool:
        """An answer may have passed in one cell, and its name mean another function by now."""
        passed = self._passing[task].definition(task.variable) if task in self._passing else None
        return passed is not None and passed is version.definition(task.variable)

    def _is_in_text(self, task: Task) -> bool:
        definition = re.compile(rf"^(def {task.variable}\(|{task.variable} = )", re.MULTILINE)
        return any(map(definition.search, self.script.texts))
