"""Following a notebook's cells as they run, so that a check never judges what a failed cell left behind."""

import ast
import re
import sys
import traceback
from typing import Any, NamedTuple

from detlab.checks.engine.result import Result
from detlab.checks.engine.values import AnyFunction

_DEFINITION = re.compile(r"^(?:[ \t]*def[ \t]+(\w+)|(?:%time[ \t]+)?(\w+)[ \t]*=(?!=))", re.MULTILINE)
_CHECK = re.compile(r"""\b(?:check|yours)\(\s*["'](\w+)["']\s*,\s*([^\W\d]\w*)\s*\)""")
_followers: dict[object, "CellFollower"] = {}


class NotDefined:
    """Holds a name's place, so that its check can explain what a bare NameError would not."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, *_: object, **__: object) -> None:
        raise NameError(f"name {self.name!r} is not defined")

    def __repr__(self) -> str:
        return f"<{self.name} is not defined yet>"


class _Failure(NamedTuple):
    left_behind: object
    evidence: str


class CellFollower:
    """Listens to an IPython shell."""

    def __init__(self, shell: Any) -> None:
        self._shell, self.notebook = shell, shell.user_ns
        self._failures: dict[str, _Failure] = {}
        self._names_by_cell: dict[str | None, set[str]] = {}
        self._expressions: dict[str, tuple[object, str]] = {}
        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)

    def failure(self, exercise: str, answer: object) -> Result | None:
        """The verdict, if the cell that should have defined this answer did not."""
        for name in [answer.name] if isinstance(answer, NotDefined) else [exercise, *self._failures]:
            failure = self._failures.get(name)
            # Equal small numbers are one object, so another name's failure counts only for a function.
            is_meant = failure and failure.left_behind is answer and (name == exercise or callable(answer))
            if failure and (is_meant or isinstance(answer, NotDefined)):
                advice = f"The cell that defines `{name}` did not run. Mend it, run it, and check again."
                return Result("crashed", advice, failure.evidence)
        if isinstance(answer, NotDefined):
            advice = f"`{answer.name}` is not defined: its cell did not run, or gives it another name."
            return Result("not attempted", advice)
        return None

    def calculation(self, name: str, answer: object) -> AnyFunction | None:
        """A function that works the value out again, if it came from a plain assignment."""
        value, expression = self._expressions.get(name, (None, ""))
        return eval(f"lambda: ({expression})", self.notebook) if expression and value is answer else None

    def _before(self, cell: Any) -> None:
        for _, name in _CHECK.findall(cell.raw_cell):
            self.notebook.setdefault(name, NotDefined(name))

    def _after(self, run: Any) -> None:
        if run is None or run.info is None:
            return
        source, cell_id = run.info.raw_cell, getattr(run.info, "cell_id", None)
        error = run.error_before_exec or run.error_in_exec
        try:
            statements = ast.parse(self._shell.transform_cell(source)).body
        except (SyntaxError, ValueError, RecursionError):
            # The error may have spoiled the name itself, so what this cell defined before counts too.
            statements, meant = [], _names_in_text(source) | self._names_by_cell.get(cell_id, set())
        else:
            meant = _names_bound(statements)
        if error:
            line = _line_reached(error, self.notebook) if run.error_in_exec else 0
            statements = [statement for statement in statements if (statement.end_lineno or 0) < line]
            for name in meant - _names_bound(statements):
                self._failures[name] = _Failure(self.notebook.get(name), _described(error))
        elif cell_id:
            self._names_by_cell[cell_id] = meant

        for name in _names_bound(statements) | (set() if error else _names_in_text(source)):
            self._failures.pop(name, None)
        for statement in statements:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    self._expressions[name] = self.notebook.get(name), ast.unparse(value)


def follow_cells() -> CellFollower | None:
    """The follower of this notebook, started on the first call. None outside a notebook."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is not None and shell not in _followers:
        _followers[shell] = CellFollower(shell)
    return _followers.get(shell)


def _names_bound(statements: list[ast.stmt]) -> set[str]:
    names = set()
    for statement in statements:
        if isinstance(statement, ast.FunctionDef):
            names.add(statement.name)
        elif isinstance(statement, ast.Assign):
            names |= {
                node.id
                for target in statement.targets
                for node in ast.walk(target)
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
            }
    return names


def _names_in_text(source: str) -> set[str]:
    return {function or variable for function, variable in _DEFINITION.findall(source)}


def _line_reached(error: BaseException, notebook: dict[str, object]) -> int:
    frames = traceback.walk_tb(error.__traceback__)
    return next((line for frame, line in frames if frame.f_globals is notebook), 0)


def _described(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"line {error.lineno}: {(error.text or '').strip()}\n{type(error).__name__}: {error.msg}"
    return f"{type(error).__name__}: {str(error)[:300]}".rstrip(": ")
