"""What the names and types of columns say about keys. The data then has to bear it out."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from xdmsql.schema.layout import INTEGER_TYPES, NUMBER_TYPES, Column, ForeignKey, Table
from xdmsql.schema.nouns import row_noun

MAX_KEY_CANDIDATES = 4  # of one table

Words = tuple[str, ...]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")
_POINTERS = ("id", "key", "fk", "pk", "sk", "ref")  # endings that may stand for any other
_ENDINGS = (*_POINTERS, "uuid", "guid", "code", "cd", "no", "nr", "num", "number")
_TABLE_MARKS = {"dim", "d", "fact", "fct", "f", "tbl", "t", "stg", "raw", "v", "vw", "view", "dataset", "table"}
_STAFF = {"employee", "emp", "staff", "user", "person", "worker"}
_SUPERIORS = {"manager", "mgr", "supervisor", "boss", "reportsto"}
_STAFF_ROLES = {*_SUPERIORS, "rep", "representative", "salesperson", "agent", "owner", "assignee", "assignedto", "by"}


class Evidence(IntEnum):
    """Why a column may refer to a key, from the weakest reason to the strongest."""

    VALUES = 0  # both are text
    ROLE = 1  # reports_to, and a table of employees
    KEY_NAME = 2  # it is called what the key is
    TABLE_NAME = 3  # it is called after the key's table


@dataclass(frozen=True)
class Link:
    """A foreign key that `table` may have. Of those for one column, the highest `rank` wins."""

    table: str
    key: ForeignKey
    rank: tuple[Evidence, int, bool]  # with the letters of the name that matched, and whether the endings agree


class KeyNames:
    """The names of some tables and their columns, as words."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._tables = {table.name: table for table in tables}
        words = [_words(table.name) for table in tables]
        shared = set(words[0]).intersection(*words[1:]) | _TABLE_MARKS
        self._nouns = {table.name: _nouns(own, shared) for table, own in zip(tables, words, strict=True)}
        self._parts = {table.name: _column_parts(table) for table in tables}

    def key_candidates(self, table: Table) -> list[Column]:
        """List the columns that may name a table's rows: those called like its key, and its first one."""
        own = [column for column in table.columns if _family(column) and self.is_own_id(table.name, column.name)]
        own.sort(key=lambda column: self._parts[table.name][column.name][1] not in _POINTERS)
        first = table.columns[0]
        if first not in own and _family(first) and (self.is_id(table.name, first.name) or _family(first) != "number"):
            own.append(first)
        return own[:MAX_KEY_CANDIDATES]

    def is_id(self, table: str, column: str) -> bool:
        return bool(self._parts[table][column][1])

    def is_own_id(self, table: str, column: str) -> bool:
        stem, ending = self._parts[table][column]
        return bool(ending) and (not stem or "".join(stem) in self._nouns[table])

    def links(self, table: Table, keys: "KeyIndex") -> Iterator[Link]:
        """List the foreign keys that the names of a table's columns suggest.

        A column called after its own table, as campaigns.campaign_id is, can refer only to another, if it repeats.
        """
        for column in table.columns:
            stem, ending = self._parts[table.name][column.name]
            is_named_after_table = "".join(stem) in self._nouns[table.name]
            is_unique = (table.name, column.name) in keys.get((Evidence.KEY_NAME, "".join(stem) + ending), ())
            for target, reference, evidence, letters in self._named_keys(table.name, stem, ending, keys):
                wanted = self._parts[target][reference][1]
                if (
                    _family(column) == _family(self._tables[target].column(reference))
                    and (target, reference) != (table.name, column.name)
                    and not (is_named_after_table and (target == table.name or is_unique))
                    and (ending in (wanted, "", *_POINTERS) or _family(column) != "number")
                ):
                    key = ForeignKey((column.name,), target, (reference,), found=True)
                    yield Link(table.name, key, (evidence, letters, ending == wanted))

    def index(self, keys: Collection[tuple[str, str]]) -> "KeyIndex":
        """File unique columns, each given with its table, under the names by which others may refer to them."""
        index: KeyIndex = defaultdict(list)
        for table, column in keys:
            stem, ending = self._parts[table][column]
            if self.is_own_id(table, column) or not any(self.is_own_id(t, c) for t, c in keys if t == table):
                for noun in self._nouns[table]:
                    index[Evidence.TABLE_NAME, noun].append((table, column))
                if not stem or self.is_own_id(table, column):
                    index[Evidence.ROLE, table].append((table, column))
                    if self._nouns[table] & _STAFF:
                        index[Evidence.ROLE, ""].append((table, column))
            if stem:
                index[Evidence.KEY_NAME, "".join(stem) + ending].append((table, column))
        return index

    def _named_keys(
        self, table: str, stem: Words, ending: str, keys: "KeyIndex"
    ) -> Iterator[tuple[str, str, Evidence, int]]:
        # Words before the name tell a role, as in home_team_id. Without an ending, the name must be all there is.
        for name in ("".join(stem[start:]) for start in range(len(stem) if ending else 1)):
            if ending or row_noun(name) == name:  # `laps` is a count
                named = keys.get((Evidence.TABLE_NAME, name), ())
                yield from ((*key, Evidence.TABLE_NAME, len(name)) for key in named)
            yield from (
                (*key, Evidence.KEY_NAME, len(name)) for key in keys.get((Evidence.KEY_NAME, name + ending), ())
            )
        roles = {"".join(stem[-1:]), "".join(stem[-2:])}
        if stem == ("parent",) or (roles & _SUPERIORS and self._nouns[table] & _STAFF):
            yield from ((*key, Evidence.ROLE, 1) for key in keys.get((Evidence.ROLE, table), ()))
        elif roles & _STAFF_ROLES and (ending or roles & {"by", "assignedto", *_SUPERIORS}):
            yield from ((*key, Evidence.ROLE, 0) for key in keys.get((Evidence.ROLE, ""), ()))


KeyIndex = dict[tuple[Evidence, str], list[tuple[str, str]]]


def is_text(column: Column) -> bool:
    return _family(column) in ("text", "uuid")


def _family(column: Column) -> str:
    """Name the types that can join a column, or none if it can be no key. A data frame's ids may be floats."""
    if column.type in (*INTEGER_TYPES, *NUMBER_TYPES):
        return "number"
    return column.type if column.type in ("text", "uuid", "date") else ""


def _words(name: str) -> Words:
    return tuple(word.lower() for word in _WORD.findall(name))


def _nouns(words: Words, marks: Collection[str]) -> set[str]:
    """List what a table's rows may be called, without such marks as dim_ or a prefix that all tables have."""
    phrases = {" ".join(words), " ".join(word for word in words if word not in marks)}
    return {noun.replace(" ", "") for phrase in phrases if phrase for noun in (phrase, row_noun(phrase))}


def _column_parts(table: Table) -> dict[str, tuple[Words, str]]:
    """Split each column's name into its stem, and an ending such as id. A short prefix that all have is dropped."""
    names = {column.name: _words(column.name) for column in table.columns}
    firsts = {words[0] if len(words) > 1 and len(words[0]) <= 2 else "" for words in names.values()}
    has_prefix = len(names) > 2 and len(firsts) == 1 and firsts.isdisjoint(("", "id"))
    return {name: _stem_and_ending(words[1:] if has_prefix else words) for name, words in names.items()}


def _stem_and_ending(words: Words) -> tuple[Words, str]:
    if words and words[-1] in _ENDINGS:
        return words[:-1], words[-1]
    if words and words[0] in ("id", "fk"):
        return words[1:], words[0]
    if words and (joined := re.fullmatch(r"(.{3,}?)(id|key|code|no|number)", words[-1])):
        return (*words[:-1], joined[1]), joined[2]
    return words, ""
