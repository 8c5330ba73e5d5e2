"""The two kinds of exercise: predict a value, and write or repair a function."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from detlab.checks.engine import watchdog
from detlab.checks.engine.diagnosis import Trial, most_telling, recognised_mistake, symptom, value_text
from detlab.checks.engine.result import Result, Status
from detlab.checks.engine.running import Attempt, Outcome, Rules, attempt, call, gradient, wants_gradient
from detlab.checks.engine.values import Adapter, AnyFunction, Case, agree, as_numbers, is_tensor, shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Case", "Exercise", "Function", "Prediction"]
Picture = Callable[["Axes", Case, np.ndarray | None, np.ndarray], None]  # axes, case, got, expected


@dataclass(frozen=True)
class Prediction:
    """The student works out a value."""

    name: str
    expected: Any
    why: str  # shown once the answer is right
    nudge: str  # shown for a wrong answer that is none of the mistakes
    mistakes: Mapping[str, Any] = field(default_factory=dict)  # message: the value that it leads to
    tolerance: float = 0.005
    read: Callable[[Any], Any] = lambda answer: answer  # turns other spellings into numbers

    def check(self, answer: object, seed: int = 0) -> Result:
        if answer is ...:
            return Result("not attempted", "Replace the three dots with your prediction.")
        value, expected = as_numbers(self.read(answer)), np.array(self.expected, float)
        kind = "a list of numbers" if expected.ndim else "one number"
        if value is None or not np.isfinite(value).all():
            return Result("wrong", f"The answer should be {kind}, but it is {shown(answer)}.")
        if agree(value, expected, self.tolerance):
            return Result("right", self.why)
        for message, mistaken in self.mistakes.items():
            if agree(value, np.array(mistaken, float), self.tolerance):
                return Result("wrong", message)
        if value.ndim != expected.ndim and (expected.ndim or value.size != 1):
            return Result("wrong", f"The answer should be {kind}.")
        return Result("wrong", self.nudge)


@dataclass(frozen=True)
class Function:
    """The student writes or repairs a function, which must agree with the reference on all cases."""

    name: str
    reference: AnyFunction
    cases: Callable[[np.random.Generator], Iterable[Case]]  # edge cases and seeded random ones
    why: str
    mistakes: Mapping[str, AnyFunction] = field(default_factory=dict)  # message: a function that makes it
    starter: AnyFunction | None = None  # in a find-the-bug exercise, what the student is given
    forbidden: Sequence[str] = ()  # functions of torch, torchvision or SciPy that would do the exercise
    draw: Picture | None = None
    tolerance: float = 1e-4
    any_length: bool = False  # the length is part of the answer, not a matter of shape
    differentiable: Sequence[int] = ()  # the tensor arguments whose gradient must be right too
    tensor_dtype: str = ""  # if the result must be a tensor of one type, such as "float32"

    @property
    def rules(self) -> Rules:
        return Rules(self.name, tuple(self.forbidden), tuple(self.differentiable))

    def check(self, answer: object, seed: int = 0) -> Result:
        if answer is ...:
            return Result("not attempted", "Write the function in the cell above.")
        if not callable(answer):
            return Result(
                "wrong", f"The answer is {shown(answer)}. Pass the function itself, without calling it."
            )
        cases = self.drawn_cases(seed)
        return self.judge(cases, attempt(answer, cases, self.rules))

    def drawn_cases(self, seed: int) -> list[Case]:
        """Smallest first. Seed 0 gives those of the notebook's check."""
        return sorted(self.cases(np.random.default_rng(seed)), key=_size)

    def judge(self, cases: Sequence[Case], attempted: Attempt) -> Result:
        """Needs only what the answer returned, so the answer itself may have run in another process."""
        trials = [
            Trial(case, call(self.reference, case), got) for case, got in zip(cases, attempted.outcomes)
        ]
        if trials[-1].got.ends_attempt:
            return self._cut_short(trials[-1])
        if failures := [trial for trial in trials if not self._same(trial.got, trial.expected)]:
            return self._diagnose(trials, failures)
        if fault := self._fault_beyond_values(trials):
            return Result("wrong", f"The values are right, but {fault}")
        return Result(
            "right", f"All {len(trials)} cases agree. {self.why}", adapter=self._adapter(trials, attempted)
        )

    def _same(self, got: Outcome, other: Outcome) -> bool:
        if got.is_undefined or other.is_undefined:
            return got.is_undefined and other.is_undefined
        if got.crash and other.crash:
            return got.crash.kind == other.crash.kind
        return agree(got.value, other.value, self.tolerance)

    def _cut_short(self, trial: Trial) -> Result:
        if trial.got.shortcut:
            return Result(
                "wrong", f"It calls {trial.got.shortcut}, which does the exercise for you. Write it yourself."
            )
        if trial.got.crash and trial.got.crash.is_stub:
            advice = "It, or a function that it calls, still has `raise NotImplementedError`."
            return Result("not attempted", advice)
        problem = f"It was still running after {watchdog.SECONDS_PER_CALL:g} seconds. Does a loop never end?"
        return self._with_evidence("crashed", problem, trial)

    def _diagnose(self, trials: list[Trial], failures: list[Trial]) -> Result:
        if self.starter and all(self._same(trial.got, call(self.starter, trial.case)) for trial in trials):
            return self._with_evidence(
                "not attempted", "The function still has its bug.", most_telling(failures)
            )
        message, explained = recognised_mistake(trials, self.mistakes, self._same)
        trial = most_telling(explained or failures)
        diagnosis = f"{message} {symptom(trial, trials, self.any_length)}".strip()
        return self._with_evidence("crashed" if trial.got.crash else "wrong", diagnosis, trial)

    def _fault_beyond_values(self, trials: list[Trial]) -> str:
        if any(trial.got.changed_input for trial in trials):
            return "the function changes its input. Work on a copy."
        if self.tensor_dtype and any(
            (t.got.family, t.got.dtype) != ("tensor", self.tensor_dtype) for t in trials
        ):
            return f"a network needs them as a tensor of type {self.tensor_dtype}."
        sample = [trial for number, trial in enumerate(trials) if wants_gradient(number, len(trials))]
        if self.differentiable and not all(map(self._has_right_gradient, sample)):
            return (
                "their gradient is missing or wrong, so a network cannot learn through them. "
                "Use only torch operations, and no `detach` or `item`."
            )
        return ""

    def _has_right_gradient(self, trial: Trial) -> bool:
        expected = gradient(self.reference, trial.case, self.differentiable)
        if expected is None or not expected.size or not np.isfinite(expected).all():
            return True
        return agree(trial.got.gradient, expected, 1e-4 + 1e-3 * np.abs(expected).max())

    def _with_evidence(self, status: Status, diagnosis: str, trial: Trial) -> Result:
        got, expected = trial.got, np.asarray(trial.expected.value)
        parameters = inspect.signature(self.reference).parameters
        lines = [f"{name} = {shown(value)}" for name, value in zip(parameters, trial.case)]
        if not got.crash:
            lines.append(f"yours:    {value_text(got)}")
        elif got.crash.kind != "TooSlow":
            lines.append(f"yours:    {got.crash.kind}: {got.crash.message}")
        lines.append(f"expected: {value_text(trial.expected)}")
        if got.crash and got.crash.line:
            lines.append(f"It stopped in line {got.crash.line}: {got.crash.code}")
        if got.printed:
            lines += ["It printed:", got.printed.rstrip()]

        is_drawable = got.value is not None and got.value.shape == expected.shape and not got.is_undefined

        def draw(ax: "Axes") -> None:
            if self.draw:
                self.draw(ax, trial.case, got.value if is_drawable else None, expected)

        return Result(status, diagnosis, "\n".join(lines), draw if self.draw else None, got.crash)

    def _adapter(self, trials: list[Trial], attempted: Attempt) -> Adapter:
        def form(outcome: Outcome) -> tuple[object, ...]:
            return (
                outcome.family,
                outcome.shape,
                outcome.dtype if outcome.family == "tensor" else "",
            )

        model = trials[len(trials) // 2].expected
        differs = any(
            form(trial.got) != form(trial.expected) for trial in trials if all(trial.expected.shape)
        )
        takes_tensors = any(map(is_tensor, trials[0].case))
        return Adapter(
            attempted.style,
            model.family if differs else "",
            model.dtype,
            model.shape == (),
            takes_tensors,
        )


Exercise = Prediction | Function


def _size(case: Case) -> tuple[bool, int, bool, float]:
    """Sorts small, whole-numbered cases first. An empty input shows little, so it goes last."""
    parts = [np.ravel(np.asarray(as_numbers(argument), float)) for argument in case]
    values = np.concatenate(parts)
    return not all(map(len, parts)), len(values), bool((values % 1).any()), float(np.abs(values).sum())
