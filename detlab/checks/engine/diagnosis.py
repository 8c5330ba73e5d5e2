"""Saying what is wrong with a function: its symptom, the case that shows it best, and perhaps its cause."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from detlab.checks.engine.running import Outcome, call
from detlab.checks.engine.values import AnyFunction, Case, as_numbers, shown

Comparison = Callable[[Outcome, Outcome], bool]


class Trial(NamedTuple):
    """One case, with what the reference and the answer made of it."""

    case: Case
    expected: Outcome
    got: Outcome


def recognised_mistake(
    trials: Sequence[Trial], mistakes: Mapping[str, AnyFunction], same: Comparison
) -> tuple[str, list[Trial]]:
    """The message of the one mistake that the evidence singles out, and the failures that it explains."""
    failing = {number for number, trial in enumerate(trials) if not same(trial.got, trial.expected)}
    crashed = {number for number in failing if trials[number].got.crash or trials[number].got.is_undefined}
    alike = {message: _trials_like(mistake, trials, same) for message, mistake in mistakes.items()}

    def fits(message: str) -> bool:
        unexplained = set(range(len(trials))) - alike[message]
        if not unexplained:
            return True
        # A student may make two mistakes at once. But many mistakes give 0 for most cases, so that proves nothing.
        are_few = len(unexplained) < len(trials) / 5
        is_second_mistake = any(unexplained - crashed <= other for other in alike.values())
        results = {shown(trials[number].got.value) for number in alike[message] & failing}
        return are_few and is_second_mistake and len(results) > 1

    counts = {message: len(alike[message]) for message in mistakes if fits(message)}
    best = [message for message, count in counts.items() if count == max(counts.values())]
    if len(best) != 1:
        return "", []
    explained = sorted(alike[best[0]] & failing)
    return best[0], [trials[number] for number in explained]


def _trials_like(mistake: AnyFunction, trials: Sequence[Trial], same: Comparison) -> set[int]:
    """The numbers of those in which the answer gave what the mistake gives."""
    return {number for number, trial in enumerate(trials) if same(trial.got, call(mistake, trial.case))}


def most_telling(failures: Sequence[Trial]) -> Trial:
    """The first, which is the smallest, among those that are not special cases. An empty box shows little."""

    def is_special(trial: Trial) -> bool:
        boxes = [box for box in map(as_numbers, trial.case) if box is not None and box.shape == (4,)]
        return any(box[0] == box[2] and box[1] == box[3] for box in boxes)

    return min(failures, key=is_special)


def symptom(trial: Trial, trials: Sequence[Trial], any_length: bool) -> str:
    """One sentence that gives nothing of the cases away."""
    got = trial.got
    expected = np.asarray(trial.expected.value)
    if got.crash:
        return f"It raised {got.crash.kind}."
    if got.type_name == "NoneType":
        return "It returned None. Is a `return` missing?"
    wanted = _shape_name(expected.shape)
    if got.value is None:
        return f"It should return {wanted}, but its {got.type_name} is not that."
    is_one_number = expected.ndim == 0 and got.value.size == 1
    if any_length and got.value.size and expected.size and got.value.ndim != expected.ndim:
        return f"It should return something like {wanted}, not {_shape_name(got.value.shape)}."
    if not any_length and got.value.shape != expected.shape and not is_one_number:
        return f"It should return {wanted}, but returns {_shape_name(got.value.shape)}."
    if got.is_undefined:
        return "It returned NaN or infinity."
    values = [other.got.value for other in trials]
    is_constant = all(value is not None and np.array_equal(value, got.value) for value in values)
    if len(trials) > 1 and is_constant:
        return "It returns the same, whatever the input."
    return "At least one result is wrong."


def value_text(outcome: Outcome) -> str:
    """What a call returned, as the evidence shows it."""
    if outcome.value is None:
        return outcome.text
    return shown(outcome.value.astype(bool) if outcome.dtype == "bool" else outcome.value)


def _shape_name(shape: tuple[int, ...]) -> str:
    if not shape:
        return "one number"
    return f"a list of {shape[0]}" if len(shape) == 1 else f"an array of shape {shape}"
