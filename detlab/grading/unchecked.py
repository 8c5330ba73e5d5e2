"""Takes the place of `detlab.checks` in the sandbox. The worker fills in what is known of earlier exercises."""

from detlab.checks.engine.result import Result
from detlab.checks.engine.values import Adapter, AnyFunction

stand_ins: dict[str, AnyFunction] = {}
adapters: dict[str, Adapter] = {}


def check(exercise: str, answer: object) -> Result:
    """Marks come from the marker's own checks. This one only lets the notebook go on as it did."""
    return Result("wrong" if exercise in stand_ins else "right", "")


def yours(exercise: str, answer: AnyFunction) -> AnyFunction:
    """The function that the notebook's own `yours` would have given."""
    if exercise in stand_ins:
        return stand_ins[exercise]
    return adapters[exercise].around(answer) if exercise in adapters else answer
