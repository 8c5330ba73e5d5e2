"""`detlab fetch`: get everything that the lessons download, before class."""

from detlab.core.downloads import fetch
from detlab.core.errors import DownloadError
from detlab.core.paths import COURSE
from detlab.teach.lessons import find_solutions, read_notebook


def fetch_all() -> bool:
    """Whether all are present now."""
    users: dict[str, list[str]] = {}
    for path in find_solutions(COURSE):
        for name in read_notebook(path).metadata.get("detlab", {}).get("downloads", []):
            users.setdefault(name, []).append(path.name[:2])
    missing = 0
    for name, lessons in users.items():
        try:
            state, detail = "present", str(fetch(name))
        except DownloadError as error:
            state, detail, missing = "MISSING", str(error), missing + 1
        print(f"{state}  {name:<14} lessons {', '.join(lessons):<7} {detail}", flush=True)
    print(
        f"{len(users) - missing} of {len(users)} are present."
        + " The lessons will use stand-ins for the rest." * bool(missing)
    )
    return not missing
