"""Which student of an export handed in a file. In doubt, nobody did."""

import re
import unicodedata
from collections import defaultdict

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
        """An id without a system is one that the instructor typed."""
        spelling = "".join(_words(student.name))
        if student.id and student.system in ("", self.export.system):
            found = self.by_id.get(student.id)
            if found is None or student.system != MOODLE:
                return found
            # Moodle numbers a group's folder like a student's, so the name must agree too.
            identifier = "".join(_words(self.export.table.rows[found.row][0]))
            is_anonymous = identifier in (spelling, spelling + found.id)
            words = set(_words(found.name))
            has_name = bool(words) and (words <= set(_words(student.name)) or spelling in _spellings(found))
            return found if is_anonymous or has_name else None
        ids = self.by_spelling.get(spelling, set())
        # `liang` spells Li Ang, but may as well be Liang Wei.
        if len(ids) == 1 and self.by_word.get(spelling, ids) <= ids:
            return self.by_id[min(ids)]
        return None


def _words(text: str) -> list[str]:
    without_accents = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    spaced = "".join(sign if unicodedata.category(sign)[0] in "LMN" else " " for sign in without_accents)
    return spaced.split()


def _spellings(student: Enrolled) -> set[str]:
    """The name with the family name first or last, a code, or both; all without spaces."""
    words = _words(student.name)
    names = {"".join(words[at:] + words[:at]) for at in range(len(words))}
    codes = {"".join(_words(part)) for code in student.codes for part in (code, code.partition("@")[0])}
    both = {spelling for name in names for code in codes for spelling in (name + code, code + name)}
    return (names | codes | both) - {""}
