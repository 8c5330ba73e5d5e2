"""Following a notebook's cells as they run, so that a check never judges what a failed cell left behind."""

import ast
import re
import sys
import traceback
from typing import TYPE_CHECKING, NamedTuple

from detlab.checks.engine.result import Result
from detlab.checks.engine.values import AnyFunction

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

_DEFINITION = re.compile(r"^(?:[ \t]*def[ \t]+(\w+)|(?:%time[ \t]+)?(\w+)[ \t]*=(?!=))", re.MULTILINE)
_CHECK = re.compile(r"""\b(?:check|yours)\(\s*["'](\w+)["']\s*,\s*([^\W\d]\w*)\s*\)""")
_followers: dict[object, "CellFollower"] = {}


class NotDefined:
    """Holds a name's place, so that its check can explain what a bare NameError would not."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, *_: object, **__: object) -> None:
        """Fail as the missing name would have."""
        raise NameError(f"name {self.name!r} is not defined")

    def __repr__(self) -> str:
        return f"<{self.name} is not defined yet>"


class _Failure(NamedTuple):
    left_behind: object
    evidence: str


class CellFollower:
    """Listens to an IPython shell, and remembers which names its cells failed to define."""

    def __init__(self, shell: "InteractiveShell") -> None:
        self._shell = shell
        self.notebook = shell.user_ns
        self._failures: dict[str, _Failure] = {}
        self._names_by_cell: dict[str | None, set[str]] = {}
        self._expressions: dict[str, tuple[object, str]] = {}  # by name: its value, and the code that made it
        shell.events.register("pre_run_cell", self._before)
        shell.events.register("post_run_cell", self._after)

    def failure(self, exercise: str, answer: object) -> Result | None:
        """The verdict, if the cell that should have defined this answer did not."""
        name = self._failed_name(exercise, answer)
        if name:
            advice = f"The cell that defines `{name}` did not run. Mend it, run it, and check again."
            return Result("crashed", advice, self._failures[name].evidence)
        if isinstance(answer, NotDefined):
            advice = f"`{answer.name}` is not defined: its cell did not run, or gives it another name."
            return Result("not attempted", advice)
        return None

    def calculation(self, name: str, answer: object) -> AnyFunction | None:
        """A function that works the value out again, if it came from a plain assignment."""
        value, expression = self._expressions.get(name, (None, ""))
        if not expression or value is not answer:
            return None
        return eval(f"lambda: ({expression})", self.notebook)

    def _failed_name(self, exercise: str, answer: object) -> str | None:
        """The name under which a failed cell left this answer behind."""
        if isinstance(answer, NotDefined):
            return answer.name if answer.name in self._failures else None
        # Equal small numbers are one object, so another name's failure counts only for a function.
        names = [exercise, *self._failures] if callable(answer) else [exercise]
        for name in names:
            if name in self._failures and self._failures[name].left_behind is answer:
                return name
        return None

    def _before(self, cell: "ExecutionInfo") -> None:
        for _, name in _CHECK.findall(cell.raw_cell):
            self.notebook.setdefault(name, NotDefined(name))

    def _after(self, run: "ExecutionResult | None") -> None:
        if run is None or run.info is None:
            return
        source = run.info.raw_cell
        cell_id = getattr(run.info, "cell_id", None)
        statements, meant = self._parse(source, cell_id)

        error = run.error_before_exec or run.error_in_exec
        if error:
            line = _line_reached(error, self.notebook) if run.error_in_exec else 0
            finished = [statement for statement in statements if (statement.end_lineno or 0) < line]
            defined = _names_bound(finished)
            for name in meant - defined:
                self._failures[name] = _Failure(self.notebook.get(name), _described(error))
        else:
            finished = statements
            defined = _names_bound(finished) | _names_in_text(source)
            if cell_id:
                self._names_by_cell[cell_id] = meant

        for name in defined:
            self._failures.pop(name, None)
        self._remember_expressions(finished)

    def _parse(self, source: str, cell_id: str | None) -> tuple[list[ast.stmt], set[str]]:
        """A cell's statements, and the names that it is meant to define."""
        try:
            statements = ast.parse(self._shell.transform_cell(source)).body
        except (SyntaxError, ValueError, RecursionError):
            # The error may have spoiled the name itself, so what this cell defined before counts too.
            return [], _names_in_text(source) | self._names_by_cell.get(cell_id, set())
        return statements, _names_bound(statements)

    def _remember_expressions(self, statements: list[ast.stmt]) -> None:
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
            for target in statement.targets:
                variables = [node for node in ast.walk(target) if isinstance(node, ast.Name)]
                names |= {node.id for node in variables if isinstance(node.ctx, ast.Store)}
    return names


def _names_in_text(source: str) -> set[str]:
    return {function or variable for function, variable in _DEFINITION.findall(source)}


def _line_reached(error: BaseException, notebook: dict[str, object]) -> int:
    frames = traceback.walk_tb(error.__traceback__)
    return next((line for frame, line in frames if frame.f_globals is notebook), 0)


def _described(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        code = (error.text or "").strip()
        return f"line {error.lineno}: {code}\n{type(error).__name__}: {error.msg}"
    return f"{type(error).__name__}: {str(error)[:300]}".rstrip(": ")
