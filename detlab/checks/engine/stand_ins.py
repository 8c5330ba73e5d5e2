"""The course's versions of earlier exercises, standing in for a student's, so that one mistake costs one point."""

import gc
from collections.abc import Iterator, Mapping
from functools import partial, wraps
from types import CodeType, FunctionType, MethodType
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
    namespaces = [function.__globals__ for function in _functions_in(answer)]
    notebooks = (namespace for namespace in namespaces if namespace.get("__name__") == "__main__")
    return next(notebooks, namespaces[0] if namespaces else {})


def names_reached(answer: AnyFunction) -> set[str]:
    """The names that it looks up, itself or through other functions and classes of its notebook."""
    notebook = globals_of(answer)
    waiting: list[object] = [answer]
    names: set[str] = set()
    while waiting:
        own = [function for function in _functions_in(waiting.pop()) if function.__globals__ is notebook]
        new = {name for function in own for part in nested_code(function.__code__) for name in part.co_names}
        waiting += [notebook[name] for name in new - names if name in notebook]
        names |= new
    return names


def _functions_in(value: object) -> list[FunctionType]:
    """The plain functions that a decorated function, a partial, a class or an object is made of."""
    waiting, seen = [value], {}
    while waiting:
        if id(part := waiting.pop()) in seen:
            continue
        seen[id(part)] = part
        match part:
            case _ if callable(part) and hasattr(part, "__wrapped__"):
                waiting.append(part.__wrapped__)
            case FunctionType():
                held = [*gc.get_referents(*part.__closure__ or ()), *(part.__defaults__ or ())]
                waiting += filter(callable, held)
            case partial():
                waiting += filter(callable, [*part.args, *part.keywords.values(), part.func])
            case MethodType():
                waiting += [part.__self__, part.__func__]
            case classmethod():
                waiting.append(part.__func__)
            case property():
                waiting.append(part.fget)
            case type() if part.__module__ == "__main__":
                waiting += [*part.__bases__, *vars(part).values()]
            case _ if type(part).__module__ == "__main__":
                waiting.append(type(part))
    return [
        part for part in seen.values() if isinstance(part, FunctionType) and not hasattr(part, "__wrapped__")
    ]


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of all functions, classes and comprehensions in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)
