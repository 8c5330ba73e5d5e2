"""Runs inside the sandbox: reads one job at a time from standard input, and writes a line of JSON for each."""

import gc
import marshal
import os
import pickle
import sys
from typing import Any

import msgspec

from detlab import checks as course_checks
from detlab.checks.engine.running import attempt, crash_of
from detlab.checks.engine.stand_ins import stand_in
from detlab.checks.engine.values import as_numbers
from detlab.grading.jobs import Job, Reply, packed, sent


class _NoShell:
    """Takes magics and shell lines, and does nothing."""

    def __getattr__(self, name: str) -> Any:
        return lambda *_, **__: None


def main() -> None:
    jobs, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]), int(sys.argv[1])))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.set_threshold(200_000)  # collecting takes a fifth of the time that torch needs to load
    reply = b"{}"
    while True:
        replies.write(reply + b"\n")
        replies.flush()
        reply = msgspec.json.encode(_run(pickle.load(jobs)))  # from the marker, which is trusted


def _run(job: Job) -> Reply:
    stand_ins = {name: stand_in(name, reference) for name, reference in job.stand_ins.items()}
    vars(course_checks).update(stand_ins=stand_ins, adapters=job.adapters)
    notebook: dict[str, Any] = {"__name__": "__main__", "get_ipython": _NoShell, "display": print}
    crash = None
    for code in job.code:
        if job.replaces_earlier:
            notebook.update(stand_ins)
        try:
            exec(marshal.loads(code), notebook)
        except BaseException as error:
            crash = crash or crash_of(error, notebook)
    if job.result not in notebook:
        return Reply("missing", crash)
    answer = notebook[job.result]
    if answer is ...:
        return Reply("open", crash)
    if job.cases is not None and callable(answer):
        outcomes, style = attempt(answer, job.cases, job.rules)
        return Reply("function", crash, outcomes=[*map(sent, outcomes)], style=style)
    items = list(answer) if isinstance(answer, list | tuple) else [answer]
    if (numbers := as_numbers(answer)) is None and all(isinstance(item, str | int) for item in items):
        return Reply("value", crash, words=answer if isinstance(answer, str) else [*map(str, items)])
    return Reply("value", crash, packed(numbers))


if __name__ == "__main__":
    main()
