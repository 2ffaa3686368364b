"""Everyday values that one row gives, seen as further columns of its relation.

They are parts of dates, one date against another, whether a value is missing, and the members of arrays and JSON.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdmsql.errors import InputError, listed
from xdmsql.schema.layout import EXAMPLE
from xdmsql.steps import Sql, Step, array, literal, sql

JSON, TEXTS, NUMBERS = "jsonb", "text[]", "numeric[]"  # what a column with members is read as
CONTAINERS = (JSON, TEXTS, NUMBERS)

SAMPLED_ROWS = 5000
MAX_DEPTH = 6  # of the objects and arrays around a member
MAX_MEMBERS = 40  # paths of one column, and likewise the values that its arrays are searched for
_SAMPLED_DOCUMENTS = 1000

_FLOAT = "double precision"
_NUMBERS_IN = "jsonb_path_query({document}, {numbers}) member"
# By function: its type, its words and its SQL. A truth is the text true or false, as a boolean column is.
_FUNCTIONS = {
    "hour": ("integer", "hour of {0}", "date_part('hour', {0})::integer"),
    "weekday": ("text", "weekday of {0}", "to_char({0}, 'FMDay')"),
    "month": ("text", "month of {0}", "to_char({0}, 'FMMonth')"),
    "days": (_FLOAT, "days from {0} to {1}", "((date_part('epoch', {1}) - date_part('epoch', {0})) / 86400)"),
    "since": (_FLOAT, "days since {0}", "((date_part('epoch', {moment}) - date_part('epoch', {0})) / 86400)"),
    "missing": ("text", "{0} is missing", "({0} IS NULL)::text"),
    "text": ("text", "{0}", "({document} #>> {keys})"),
    "number": ("numeric", "{0}", "jsonb_path_query_first({document}, {numbers})::numeric"),
    "has": ("text", "{0} has {value}", "({document} @? {equal} IS TRUE)::text"),
    "length": ("integer", "number of {0}", "jsonb_array_length(jsonb_path_query_array({document}, {members}))"),
    "sum": ("numeric", "sum of {0}", f"(SELECT sum(member::numeric) FROM {_NUMBERS_IN})"),
    "max": ("numeric", "highest of {0}", f"(SELECT max(member::numeric) FROM {_NUMBERS_IN})"),
}
_OF_DATES = ("hour", "weekday", "month", "days", "since")


@dataclass(frozen=True)
class DerivedColumn:
    """A value that is computed from some columns of one row."""

    function: str
    columns: tuple[str, ...]
    container: str = ""  # one of CONTAINERS, where the value comes from the column's members
    path: tuple[str, ...] = ()  # the keys that lead to those, through any arrays on the way
    member: str = ""  # what `has` looks for, as JSON

    @property
    def type(self) -> str:
        return _FUNCTIONS[self.function][0]

    @property
    def is_truth(self) -> bool:
        return self.function in ("missing", "has")

    @property
    def words(self) -> str:
        """The value in plain words: a noun such as "hour of placed", or for a truth a clause, "tags has vip"."""
        names = (" ".join((column, *self.path)).replace("_", " ") for column in self.columns)
        member = json.loads(self.member or '""')
        return _FUNCTIONS[self.function][1].format(*names, value=member if isinstance(member, str) else self.member)

    def code(self, values: Mapping[str, str], types: Mapping[str, str]) -> str:
        """Write the value from the SQL and the type of each column. A date that `values` hides stays hidden in it.

        The days since a date go up to the moment, which `values` has as EXAMPLE.
        """
        given = [values[column] for column in self.columns]
        if self.function in _OF_DATES:  # in UTC, whatever the zone of the session that runs an export
            zoned = (types[column] == "timestamptz" for column in self.columns)
            given = [
                f"({code} AT TIME ZONE 'UTC')" if has_zone else f"{code}::timestamp"
                for code, has_zone in zip(given, zoned, strict=True)
            ]
        members = "$" + "".join(f".{json.dumps(key, ensure_ascii=False)}" for key in self.path) + "[*]"
        return _FUNCTIONS[self.function][2].format(
            *given,
            moment=values.get(EXAMPLE),
            document=_document(given[0], self.container),
            keys=array(self.path, "text").code,
            members=literal(members).code,
            numbers=literal(f'{members} ? (@.type() == "number")').code,
            equal=literal(f"{members} ? (@ == {self.member})").code,
        )

    def attributes(self) -> dict[str, str]:
        """Give the attributes of the XML element that stands for this in a stored model."""
        written = {"Function": self.function, "Of": json.dumps(self.columns, ensure_ascii=False)}
        if self.container:
            written |= {"Container": self.container, "Path": json.dumps(self.path, ensure_ascii=False)}
        return written | ({"Member": self.member} if self.member else {})

    @classmethod
    def from_attributes(cls, written: Mapping[str, str], types: Mapping[str, str]) -> "DerivedColumn":
        """Read what `attributes` gave, for a relation whose columns have these types."""
        function, container, member = (written.get(name, "") for name in ("Function", "Container", "Member"))
        if function not in _FUNCTIONS:
            raise InputError(f"A derived column's Function is one of {listed(_FUNCTIONS, 20)}, not {function!r}.")
        try:
            columns, path, value = map(json.loads, (written.get("Of", ""), written.get("Path", "[]"), member or "null"))
        except ValueError:
            raise InputError(f"Of, Path and Member of a derived column ({function}) must be JSON.") from None
        is_valid = (
            all(isinstance(names, list) and all(isinstance(name, str) for name in names) for names in (columns, path))
            and len(columns) == (2 if function == "days" else 1)
            and types.keys() >= set(columns)
            and (function not in _OF_DATES or all(types[c].startswith(("date", "timestamp")) for c in columns))
            and container in (("",) if function in (*_OF_DATES, "missing") else CONTAINERS)
            and (function != "since" or EXAMPLE in types)
            and isinstance(value, str | int | float) == (function == "has")
        )
        if not is_valid:
            raise InputError(f"The derived column {function} of {written['Of']} does not fit its relation's columns.")
        return cls(function, tuple(columns), container, tuple(path), member)


def _document(code: str, container: str) -> str:
    """Read a column with members as jsonb, whether it has its own type or is a copy as text."""
    return f"{code}::jsonb" if container == JSON else f"to_jsonb({code}::{container})"


def varying(rows: Sql, values: Sequence[str]) -> Step:
    """Tell for each value of the row `source` whether it takes two different values in the first rows."""
    differ = (f"min(v{number}) <> max(v{number})" for number in range(len(values)))
    return Step(
        "varying",
        "SELECT ARRAY[{differ}] FROM (SELECT {values} FROM (SELECT * FROM {rows} source LIMIT {most}) source) sample",
        differ=Sql(", ".join(differ)),
        values=Sql(", ".join(f"{value} AS v{number}" for number, value in enumerate(values))),
        rows=rows,
        most=SAMPLED_ROWS,
    )


def common_members(rows: Sql, value: str, container: str) -> Step:
    """List the commonest paths to simple members in the first rows, and the commonest values in the arrays there.

    A row has the path, whether it passes an array, whether all its members are numbers, and a value or else null.
    """
    sample = "SELECT {document} AS value FROM {rows} source WHERE {value} IS NOT NULL LIMIT {most}"
    return Step(
        "common_members",
        """
        WITH RECURSIVE member (holder, path, in_array, value, depth) AS (
            SELECT row_number() OVER (), '{{}}'::text[], false, value, 0 FROM ({sample}) sample
            UNION ALL
            SELECT holder, path || inside.key, in_array OR inside.key = '{{}}', inside.value, depth + 1
            FROM member, LATERAL (
                SELECT ARRAY[key] AS key, value
                FROM jsonb_each(CASE jsonb_typeof(member.value) WHEN 'object' THEN member.value END)
                UNION ALL
                SELECT '{{}}', value
                FROM jsonb_array_elements(CASE jsonb_typeof(member.value) WHEN 'array' THEN member.value END)
            ) inside
            WHERE depth < {depth}
        ), simple AS (SELECT * FROM member WHERE jsonb_typeof(value) IN ('string', 'number', 'boolean'))
        (SELECT path, bool_or(in_array), bool_and(jsonb_typeof(value) = 'number'), NULL::text
         FROM simple GROUP BY path HAVING count(DISTINCT holder) > 1
         ORDER BY count(DISTINCT holder) DESC, path COLLATE "C" LIMIT {most})
        UNION ALL
        (SELECT path, true, false, min(value::text)
         FROM simple WHERE in_array AND length(value::text) <= 100 GROUP BY path, value
         HAVING count(DISTINCT holder) > greatest((SELECT max(holder) FROM simple) / 100, 1)
         ORDER BY count(DISTINCT holder) DESC, path COLLATE "C", min(value::text) COLLATE "C" LIMIT {most})
        """,
        sample=sql(
            sample, document=Sql(_document(value, container)), rows=rows, value=Sql(value), most=_SAMPLED_DOCUMENTS
        ),
        depth=MAX_DEPTH,
        most=MAX_MEMBERS,
    )
