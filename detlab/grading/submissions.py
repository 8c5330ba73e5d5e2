"""Finding the notebooks in a folder or zip, and whose they are."""

import io
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

from detlab.errors import CourseError
from detlab.files import files_under

MAX_MEGABYTES = 100  # for a notebook, or a zip inside a zip
MAX_FILES = 10_000
_TOO_LARGE = f"the file is larger than {MAX_MEGABYTES} MB"
_ZIP_ERRORS = (BadZipFile, UnicodeDecodeError, RuntimeError, EOFError, zlib.error)
_MOODLE = re.compile(r"(?:^|/)([^/]+?)_\d+_assignsubmission_")
_CANVAS = re.compile(r"(?:^|/)([^/_]+)_(?:late_)?\d{3,}_\d{3,}_", re.IGNORECASE)
_COPY = re.compile(
    r"^(copy|kopie|copia|copie) (of|von|de) |\.ipynb|의 사본| のコピー|的副本|\(\d+\)|-\d$", re.IGNORECASE
)


class Submission(NamedTuple):
    file: str  # relative to what the instructor named
    read: Callable[[], bytes]  # raises CourseError with the reason


def find_submissions(source: Path) -> list[Submission]:
    """Every file, so that a student who handed in a PDF gets a row too. Zips are read in place."""
    if not source.exists():
        raise CourseError(f"There is no folder or zip at {source}.")
    found: list[Submission] = []
    for file in files_under(source, follow_links=False) if source.is_dir() else [source]:
        name = file.relative_to(source).as_posix() if source.is_dir() else file.name
        if file.is_symlink() and file != source:
            found.append(Submission(name, partial(_refuse, "it is a link to another file")))
        elif file.suffix.lower() == ".zip":
            found += _in_zip(file, f"{name}/" if source.is_dir() else "", depth=0)
        else:
            found.append(Submission(name, partial(_read_file, file)))
        if len(found) > MAX_FILES:
            raise CourseError(f"{source} holds more than {MAX_FILES} files. Is it the right folder?")
    if not found:
        raise CourseError(f"There are no files in {source}.")
    return sorted(
        (s._replace(file=unicodedata.normalize("NFC", s.file)) for s in found), key=lambda s: s.file
    )


def student_name(file: str, lesson: str) -> str:
    """From a name as Moodle or Canvas gives it; otherwise what is left without the lesson's name."""
    if match := _MOODLE.search(file) or _CANVAS.search(file):
        return match[1]
    path = PurePosixPath(file)
    own = re.sub(re.escape(lesson).replace("_", "[_ -]"), "", _COPY.sub("", path.name), flags=re.IGNORECASE)
    return own.strip(" _-.()") or path.parent.name.removesuffix(".zip") or path.stem


def _in_zip(archive: Path | io.BytesIO, prefix: str, depth: int) -> Iterator[Submission]:
    try:
        zipped = ZipFile(archive, metadata_encoding="utf-8")
    except _ZIP_ERRORS:
        reason = "the zip is damaged, or its names are not UTF-8: unpack it first"
        yield Submission(prefix.rstrip("/") or getattr(archive, "name", ""), partial(_refuse, reason))
        return
    for member in zipped.infolist()[: MAX_FILES + 1]:
        parts = member.filename.replace("\\", "/").split("/")
        if member.is_dir() or any(part.startswith((".", "__MACOSX")) and part.strip(".") for part in parts):
            continue
        submission = Submission(prefix + "/".join(parts), partial(_read_member, zipped, member))
        if submission.file.lower().endswith(".zip") and not depth:
            try:
                yield from _in_zip(io.BytesIO(submission.read()), f"{submission.file}/", depth + 1)
                continue
            except CourseError:
                pass  # reading it again gives its row the reason
        yield submission


def _read_file(file: Path) -> bytes:
    try:
        return _refuse(_TOO_LARGE) if file.stat().st_size > MAX_MEGABYTES * 2**20 else file.read_bytes()
    except OSError as error:
        return _refuse(f"the file cannot be opened ({error.strerror})")


def _read_member(zipped: ZipFile, member: ZipInfo) -> bytes:
    if member.file_size > MAX_MEGABYTES * 2**20:
        return _refuse(_TOO_LARGE)
    try:
        with zipped.open(member) as file:
            return file.read(member.file_size)
    except (*_ZIP_ERRORS, OSError):
        return _refuse("its copy in the zip is damaged or encrypted")


def _refuse(reason: str) -> bytes:
    raise CourseError(reason)
