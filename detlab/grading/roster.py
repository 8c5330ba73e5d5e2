"""Which student of an export handed in a file. In doubt, nobody did."""

import re
import unicodedata
from collections import defaultdict
from itertools import product

from detlab.grading.exports import Enrolled, Export
from detlab.grading.students import MOODLE, Student


class Roster:
    """Looks up by id, or else by a whole name, student number or login that only one student has."""

    def __init__(self, export: Export) -> None:
        self.export = export
        self.by_id = {student.id: student for student in export.students}
        self.by_spelling: defaultdict[str, set[str]] = defaultdict(set)
        self.by_word: defaultdict[str, set[str]] = defaultdict(set)
        for student in export.students:
            for spelling in _spellings(student):
                self.by_spelling[spelling].add(student.id)
            for word in _words(student.name):
                self.by_word[word].add(student.id)

    def find(self, student: Student) -> Enrolled | None:
        """The one student that this can be. An id without a system is one that the instructor typed."""
        if not student.id or student.system not in ("", self.export.system):
            return self._by_name(student.name)
        found = self.by_id.get(student.id)
        # Moodle numbers a group's folder like a student's, so the name must agree too.
        if found and student.system == MOODLE and not self._is_called(found, student.name):
            return None
        return found

    def _by_name(self, name: str) -> Enrolled | None:
        spelling = _spelling(name)
        ids = self.by_spelling.get(spelling, set())
        # `liang` spells Li Ang, but may as well be Liang Wei.
        rivals = self.by_word.get(spelling, set()) - ids
        if len(ids) == 1 and not rivals:
            return self.by_id[min(ids)]
        return None

    def _is_called(self, student: Enrolled, name: str) -> bool:
        spelling = _spelling(name)
        identifier = _spelling(self.export.table.rows[student.row][0])
        if identifier in (spelling, spelling + student.id):  # as under anonymous marking
            return True
        words = set(_words(student.name))
        return bool(words) and (words <= set(_words(name)) or spelling in _spellings(student))


def _words(text: str) -> list[str]:
    without_accents = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    spaced = "".join(sign if unicodedata.category(sign)[0] in "LMN" else " " for sign in without_accents)
    return spaced.split()


def _spelling(text: str) -> str:
    return "".join(_words(text))


def _spellings(student: Enrolled) -> set[str]:
    """The name with the family name first or last, a code, or both; all without spaces."""
    words = _words(student.name)
    names = {"".join(words[at:] + words[:at]) for at in range(len(words))}
    logins = [code.partition("@")[0] for code in student.codes]
    codes = {_spelling(code) for code in [*student.codes, *logins]}
    both = set()
    for name, code in product(names, codes):
        both |= {name + code, code + name}
    return (names | codes | both) - {""}
