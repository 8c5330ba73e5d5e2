"""The page that goes back to a student."""

from html import escape

from detlab.checks.engine.result import prose_html
from detlab.checks.engine.running import Crash
from detlab.core.files import html_page
from detlab.grading.assignment import Assignment
from detlab.grading.marking import Marked

# By words in the reason, the first that fits.
_NEXT_STEPS = {
    "wrong lesson": "Hand in your copy of {lesson}.ipynb, with its check cells.",
    "larger than": "Clear all outputs (Edit > Clear Outputs of All Cells), save, and hand it in again.",
    "characters of code": "Take out any data that you pasted into cells, and hand it in again.",
    "zip": "Hand in the .ipynb file itself, not in a zip.",
    "link": "Hand in the .ipynb file itself, not a link to it.",
    "cannot be": "Hand in the notebook as an .ipynb file. In JupyterLab: File > Download. In Colab: File > Download > "
    "Download .ipynb. Open the file once more to see that it is whole.",
}


def feedback_page(assignment: Assignment, student: str, marked: Marked) -> str:
    """It names each mistake and each crash's line, but shows no case and no solution."""
    title, who = f"Feedback on {assignment.path.stem}", escape(student)
    if not marked.marks:
        reason = "; ".join(marked.doubts)
        steps = (step for words, step in _NEXT_STEPS.items() if words in reason)
        step = next(steps, "Ask your instructor to look at the file.").format(lesson=assignment.path.stem)
        body = (
            f"<p>{who}: <b>Not marked</b> ({prose_html(reason)})</p><p><b>What to do:</b> {escape(step)}</p>"
        )
        return html_page(title, body)

    marks = [marked.marks[task.name] for task in assignment.tasks]
    score, most = sum(mark.points or 0 for mark in marks), sum(task.points for task in assignment.tasks)
    is_final = not marked.doubts and not any(mark.doubts for mark in marks)
    parts = [f"<p>{who}: <b>{score:g} of {most:g} points</b>{'' if is_final else ', before review'}</p>"]
    parts.append(_for_review(marked.doubts))
    for task, mark in zip(assignment.tasks, marks):
        name = f"<code>{escape(task.name)}</code>"
        heading = f"{escape(task.heading)} ({name})" if task.heading else name
        parts.append(
            f"<h3>{heading}: {'?' if mark.points is None else f'{mark.points:g}'} of {task.points:g}</h3>"
        )
        parts.append("" if mark.verdict is None else mark.verdict._repr_html_())
        parts += [_crash(mark.crash) if mark.crash else "", _for_review(mark.doubts)]
    return html_page(title, "".join(parts))


def _for_review(doubts: list[str]) -> str:
    return "".join(f"<p><i>For your instructor to review: {prose_html(doubt)}.</i></p>" for doubt in doubts)


def _crash(crash: Crash) -> str:
    lines = [f"Line {crash.line} of its cell: {crash.code}"] if crash.line else []
    if crash.kind != "TooSlow":
        lines.append(f"{crash.kind}: {crash.message}".rstrip(": "))
    text = "\n".join(lines)
    return f"<pre>{escape(text)}</pre>"
