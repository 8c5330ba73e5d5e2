"""The course's versions of earlier exercises, standing in for a student's, so that one mistake costs one point."""

import gc
from collections.abc import Iterator, Mapping
from functools import partial, wraps
from types import CodeType, FunctionType, MethodType

from detlab.checks.engine.values import AnyFunction
from detlab.checks.engine.watchdog import current_watchdog


def stand_in(exercise: str, reference: AnyFunction) -> AnyFunction:
    """The course's version. It may serve later exercises, but is no answer to its own."""

    def course_version(*case: object, **options: object) -> object:
        watchdog = current_watchdog()
        if watchdog is None:
            return reference(*case, **options)
        if watchdog.exercise == exercise:
            watchdog.shortcut = f"the course's version of {exercise}"
        was_paused = watchdog.is_paused
        watchdog.is_paused = True  # what it calls is not the student's doing
        try:
            return reference(*case, **options)
        finally:
            watchdog.is_paused = was_paused

    return course_version


def with_stand_ins(answer: AnyFunction, stand_ins: Mapping[str, AnyFunction]) -> AnyFunction:
    """The answer, with those names in its notebook meaning the stand-ins for as long as it runs."""
    notebook = globals_of(answer)
    if not stand_ins or not notebook:
        return answer

    @wraps(answer)
    def supported(*case: object, **options: object) -> object:
        own = {name: notebook[name] for name in stand_ins if name in notebook}
        notebook.update(stand_ins)
        try:
            return answer(*case, **options)
        finally:
            for name in stand_ins:
                del notebook[name]
            notebook.update(own)

    return supported


def globals_of(answer: object) -> dict[str, object]:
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
        for function in _functions_in(waiting.pop()):
            if function.__globals__ is not notebook:
                continue
            for code in nested_code(function.__code__):
                new = set(code.co_names) - names
                waiting += [notebook[name] for name in new if name in notebook]
                names |= new
    return names


def _functions_in(value: object) -> list[FunctionType]:
    """The plain functions that a decorated function, a partial, a class or an object is made of."""
    waiting = [value]
    seen = {}  # by id, since not every part can be hashed
    while waiting:
        part = waiting.pop()
        if id(part) not in seen:
            seen[id(part)] = part
            waiting += _parts_of(part)
    functions = [part for part in seen.values() if isinstance(part, FunctionType)]
    return [function for function in functions if not hasattr(function, "__wrapped__")]


def _parts_of(value: object) -> list[object]:
    """What it holds that may be, or may hold, a function."""
    if callable(value) and hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    match value:
        case FunctionType():
            closure = value.__closure__ or ()
            defaults = value.__defaults__ or ()
            return [held for held in [*gc.get_referents(*closure), *defaults] if callable(held)]
        case partial():
            return [held for held in [*value.args, *value.keywords.values(), value.func] if callable(held)]
        case MethodType():
            return [value.__self__, value.__func__]
        case classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case type() if value.__module__ == "__main__":
            return [*value.__bases__, *vars(value).values()]
    return [type(value)] if type(value).__module__ == "__main__" else []


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of all functions, classes and comprehensions in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)
