"""Finding the notebooks in a folder or zip."""

import io
import os
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

from detlab.core.errors import CourseError
from detlab.core.files import files_under

MAX_MEGABYTES = 100  # for a notebook, or a zip inside a zip
MAX_FILES = 10_000
_TOO_LARGE = f"the file is larger than {MAX_MEGABYTES} MB"
_ZIP_ERRORS = (BadZipFile, UnicodeDecodeError, RuntimeError, EOFError, zlib.error)
_UTF8_FLAG = 0x800


class Submission(NamedTuple):
    """A handed-in file, which is read only when its turn comes."""

    file: str  # relative to what the instructor named
    read: Callable[[], bytes]  # raises CourseError with the reason


def find_submissions(source: Path) -> list[Submission]:
    """Every file, so that a student who handed in a PDF gets a row too. Zips are read in place."""
    if not source.exists():
        raise CourseError(f"There is no folder or zip at {source}.")
    submissions = _in_folder(source) if source.is_dir() else _in_lone_file(source)
    found = []
    for submission in submissions:
        name = unicodedata.normalize("NFC", submission.file)
        found.append(submission._replace(file=name))
        if len(found) > MAX_FILES:
            raise CourseError(f"{source} holds more than {MAX_FILES} files. Is it the right folder?")
    if not found:
        raise CourseError(f"There are no files in {source}.")
    return sorted(found, key=lambda submission: submission.file)


def _in_folder(folder: Path) -> Iterator[Submission]:
    for file in files_under(folder, follow_links=False):
        relative = file.relative_to(folder).as_posix()
        name = _decoded(os.fsencode(relative))
        if file.is_symlink():
            yield Submission(name, partial(_refuse, "it is a link to another file"))
        elif file.suffix.lower() == ".zip":
            yield from _in_zip(file, f"{name}/", depth=0)
        else:
            yield Submission(name, partial(_read_file, file))


def _in_lone_file(file: Path) -> Iterator[Submission]:
    if file.suffix.lower() == ".zip":
        yield from _in_zip(file, "", depth=0)
    else:
        name = _decoded(os.fsencode(file.name))
        yield Submission(name, partial(_read_file, file))


def _decoded(name: bytes) -> str:
    """A name whose encoding nothing states: UTF-8 from macOS and Linux, or the code page of a Windows."""
    with suppress(UnicodeDecodeError):
        return name.decode()
    with suppress(UnicodeDecodeError):
        korean = name.decode("cp949")
        # Müller in cp437 is valid cp949 too, but gives a rare syllable. The common ones lie in this range.
        codes = [letter.encode("cp949") for letter in korean if not letter.isascii()]
        common = sum(0xB0 <= first <= 0xC8 and second > 0xA0 for first, second in codes)
        if common >= len(codes) / 2:
            return korean
    return name.decode("cp437")


def _member_name(member: ZipInfo) -> str:
    if member.flag_bits & _UTF8_FLAG:
        return member.filename
    return _decoded(member.orig_filename.encode("cp437"))  # zipfile has read the bytes as cp437


def _in_zip(archive: Path | io.BytesIO, prefix: str, depth: int) -> Iterator[Submission]:
    try:
        zipped = ZipFile(archive)
    except _ZIP_ERRORS:
        name = prefix.rstrip("/") or str(getattr(archive, "name", ""))
        yield Submission(name, partial(_refuse, "the zip is damaged"))
        return
    for member in zipped.infolist()[: MAX_FILES + 1]:
        parts = _member_name(member).replace("\\", "/").split("/")
        is_folder = not parts[-1]
        is_hidden = any(part.startswith((".", "__MACOSX")) and part.strip(".") for part in parts)
        if is_folder or is_hidden:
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
        if file.stat().st_size > MAX_MEGABYTES * 2**20:
            return _refuse(_TOO_LARGE)
        return file.read_bytes()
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
