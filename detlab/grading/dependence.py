"""Which statements can bear on an answer. Marking runs only those, and so repeats no training.

The lesson's own statements are known: one counts if the answer reads a name that it sets. A student's may do anything,
so one also counts if it touches data that the answer uses, or the settings of a library that the answer uses.
A call of a training loop, as in a lesson's cell that the student edited, counts only if the answer reads its result.
"""

import ast
from collections.abc import Collection, Sequence

from detlab.grading.statements import EVERYTHING, Statement


def needed(
    statements: Sequence[Statement], wanted: Collection[str], given: Collection[str]
) -> list[Statement]:
    """To know the wanted names after these statements. `given` has the source of each of the lesson's own."""
    search = _Search(statements)
    for name in wanted:
        search.look_up(name, len(statements))
    own = [index for index, statement in enumerate(statements) if statement.source not in given]
    for index in search.setters.get(EVERYTHING, []):
        search.choose(index)
    while True:
        search.finish()
        bystanders = search.with_side_effects(own)
        if not bystanders:
            return [statements[index] for index in sorted(search.chosen)]
        for index in bystanders:
            search.choose(index)
            if statements[index].defines_function:  # a decorator may have put it where the answer finds it
                for name in statements[index].uses:
                    search.look_up(name, index)


class _Search:
    def __init__(self, statements: Sequence[Statement]) -> None:
        self.statements = statements
        self.chosen: set[int] = set()
        self.looked_up: dict[str, int] = {}  # each name, and the last place at which it is needed
        self._waiting: list[tuple[str, int]] = []
        self._seen: set[tuple[str, int]] = set()
        self._reached: dict[int, set[str]] = {}
        self.setters: dict[str, list[int]] = {}
        for index, statement in enumerate(statements):
            for name in statement.binds | statement.changes:
                self.setters.setdefault(name, []).append(index)

    def look_up(self, name: str, place: int) -> None:
        if (name, place) not in self._seen:
            self._seen.add((name, place))
            self._waiting.append((name, place))
            self.looked_up[name] = max(place, self.looked_up.get(name, 0))

    def choose(self, index: int) -> None:
        if index not in self.chosen:
            self.chosen.add(index)
            statement = self.statements[index]
            # A function's body is looked at where the function is needed, not where it is defined.
            for name in _read_at_once(statement):
                self.look_up(name, index)

    def finish(self) -> None:
        while self._waiting:
            name, place = self._waiting.pop()
            for index in self._sources(name, place):
                self.choose(index)
                if self.statements[index].defines_function:
                    for inner in self.statements[index].uses:
                        self.look_up(inner, place)
                elif self.statements[index].makes_data:  # it may hold functions, as `my_iou = iou` does
                    for inner in self.statements[index].uses:
                        for source in self._sources(inner, index):
                            if self.statements[source].defines_function:
                                for innermost in self.statements[source].uses:
                                    self.look_up(innermost, place)

    def with_side_effects(self, own: list[int]) -> list[int]:
        """The student's statements that may change what the chosen ones compute, though they bind no name of theirs."""
        chosen = [self.statements[index] for index in self.chosen]
        libraries = {name for statement in chosen if statement.is_import for name in statement.binds}
        draws_random = any(
            statement.makes_data and statement.binds and statement.draws_random for statement in chosen
        )
        made_at: dict[str, int] = {}  # the student's data, which a call may change in place
        for index in own:
            if index in self.chosen and self.statements[index].makes_data:
                made_at = dict.fromkeys(self.statements[index].binds, index) | made_at

        def has_effect(index: int) -> bool:
            statement = self.statements[index]
            if statement.only_defines and not isinstance(statement.node, ast.ClassDef):
                return False
            names = self._names_reached(index)
            called = [self.statements[source] for name in names for source in self._sources(name, index)]
            if any(function.is_training_loop for function in called):
                return False
            return (
                statement.is_opaque
                or any(
                    made_at.get(name, index) < index < self.looked_up.get(name, len(self.statements))
                    for name in names
                )
                or any(function.binds_later & self.looked_up.keys() for function in called)
                or (statement.is_setting and bool(statement.changes & libraries))
                or (draws_random and statement.draws_random)
            )

        return [index for index in own if index not in self.chosen and has_effect(index)]

    def _sources(self, name: str, place: int) -> list[int]:
        """The statements that may have given the name the value that it has at that place."""
        sources = []
        for index in reversed(self.setters.get(name, [])):
            if index < place:
                sources.append(index)
                if name in self.statements[index].replaces:
                    # The lesson's helpers.show(...) and torch.manual_seed(0) do not bind the library's name.
                    return [index] if self.statements[index].is_import else sources
        return sources

    def _names_reached(self, index: int) -> set[str]:
        """The names that a statement reads, itself or through the functions that it calls."""
        if index not in self._reached:
            names, waiting = set(), list(self.statements[index].uses)
            while waiting:
                if (name := waiting.pop()) not in names:
                    names.add(name)
                    sources = (self.statements[source] for source in self._sources(name, index))
                    waiting += [
                        inner for source in sources if source.defines_function for inner in source.uses
                    ]
            self._reached[index] = names
        return self._reached[index]


def _read_at_once(statement: Statement) -> Collection[str]:
    node = statement.node
    if not isinstance(node, ast.FunctionDef):
        return statement.uses
    header = [*node.decorator_list, node.args, *filter(None, [node.returns])]
    return {part.id for piece in header for part in ast.walk(piece) if isinstance(part, ast.Name)}
