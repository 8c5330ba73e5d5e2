"""The course's versions of earlier exercises, standing in for a student's, so that one mistake costs one point."""

import inspect
from collections.abc import Iterator, Mapping
from functools import wraps
from types import CodeType
from typing import Any

from detlab.checks.engine.values import AnyFunction
from detlab.checks.engine.watchdog import current_watchdog


def stand_in(exercise: str, reference: AnyFunction) -> AnyFunction:
    """The course's version. It may serve later exercises, but is no answer to its own."""

    def course_version(*case: Any, **options: Any) -> Any:
        watchdog = current_watchdog()
        if watchdog is None:
            return reference(*case, **options)
        if watchdog.exercise == exercise:
            watchdog.shortcut = f"the course's version of {exercise}"
        was_paused, watchdog.is_paused = watchdog.is_paused, True  # what it calls is not the student's doing
        try:
            return reference(*case, **options)
        finally:
            watchdog.is_paused = was_paused

    return course_version


def with_stand_ins(answer: AnyFunction, stand_ins: Mapping[str, AnyFunction]) -> AnyFunction:
    """The answer, with those names in its notebook meaning the stand-ins for as long as it runs."""
    if not stand_ins or not globals_of(answer):
        return answer
    notebook = globals_of(answer)

    @wraps(answer)
    def supported(*case: Any, **options: Any) -> Any:
        own = {name: notebook[name] for name in stand_ins if name in notebook}
        notebook.update(stand_ins)
        try:
            return answer(*case, **options)
        finally:
            for name in stand_ins:
                del notebook[name]
            notebook.update(own)

    return supported


def globals_of(answer: object) -> dict[str, Any]:
    """The notebook that defined the answer."""
    return getattr(inspect.unwrap(answer), "__globals__", {}) if callable(answer) else {}


def names_reached(answer: AnyFunction) -> set[str]:
    """The names that it looks up, itself or through other functions of its notebook."""
    notebook, functions = globals_of(answer), [answer]
    names: set[str] = set()
    while functions:
        code = getattr(inspect.unwrap(functions.pop()), "__code__", None)
        new = {name for part in nested_code(code) for name in part.co_names} - names if code else set()
        names |= new
        functions += [notebook[name] for name in new if globals_of(notebook.get(name)) is notebook]
    return names


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of all functions, classes and comprehensions in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)
