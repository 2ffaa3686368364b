"""Reading attached tables so that values which the server takes as equal have the same text.

Operators compare values by their text, in work tables that know nothing of users' types. So a column such as a citext
is read in the commonest spelling of each value, and a column that refers to a key is read in that key's spelling.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from xdmsql.errors import LimitError
from xdmsql.schema.layout import COLUMN_TYPES, Attachment, Column, Equality, ForeignKey, QualifiedName, Respelled, Table
from xdmsql.schema.names import sql_name, unused
from xdmsql.steps import Sql, all_of, identifier, joined, sql, union_all

_Place = tuple[str, str]  # a table and its column

# Each scan of a table costs the planner memory for all its columns, so further columns share scans.
_MOST_SINGLE_SCANS = _MOST_SHARED_SCANS = 12
_MOST_SCANS = 100  # with those of keys and arrays, which share none
_FIRST_MARK = 10_000  # of the numbers, all as long, that keep apart the columns of a shared scan

_TOKEN = re.compile(r'"(?>[^"]|"")*+"|\w+|[-+*/<>=~!@#%^&|`?]+|\S')
_SYNTAX = re.findall(
    r"\S+",
    """
    ALL AND ARRAY AS BY CASE COLLATE DESC ELSE END FROM GROUP JOIN LEFT LIMIT OFFSET ON ORDER ORDINALITY OVER PARTITION
    SELECT THEN UNION WHEN WHERE WITH array coalesce count first_value jsonb_object_agg min true unnest
    ( ) [ ] , . : * + = <> && || ->> ?|
    """,
)
_NAMES = {"member", "ordinality", "pg_catalog", "rank", "source", "spelled", "spelling", "target", "usual", "variants"}
_NAMES.update(word for kind in COLUMN_TYPES for word in kind.split())
_OTHER_NAME = re.compile(r'"(?>[^"]|"")++"|variant[0-9]*|[0-9]+')


@dataclass(frozen=True)
class Comparison:
    """What the equality of a column's values, or of its members, depends on."""

    type: QualifiedName
    equality: Equality | None  # None where the values' text is all that counts
    has_variants: bool  # equal values can have different texts
    has_collation: bool  # other than the database's
    is_unique: bool  # a primary key by itself
    is_period: bool  # the last column of a key WITHOUT OVERLAPS

    def as_key(self, *, is_array: bool) -> "Comparison":
        """Adapt the comparison to a key. Joins compare a jsonb or an array by its text, with any trailing zeros."""
        schema, name = self.type
        if schema == "pg_catalog" and (name == "jsonb" or (is_array and name in ("numeric", "float4", "float8"))):
            return replace(self, equality=Equality(self.type), has_variants=True)
        return self


def respelled(tables: Sequence[Table], comparisons: Mapping[_Place, Comparison]) -> tuple[Table, ...]:
    """Give each of an item's attached tables the rows that a statement reads in its place."""
    item = _Item(tables, comparisons)
    return tuple(item.respelled(table.name) for table in tables)


class _Item:
    def __init__(self, tables: Sequence[Table], comparisons: Mapping[_Place, Comparison]) -> None:
        self._declared = {table.name: table for table in tables}
        self._comparisons = dict(comparisons)
        self._tables = dict(self._declared)
        self._rows = {table.name: _source(table).own_rows for table in tables}
        self._period_tables: dict[str, set[str]] = {table.name: set() for table in tables}
        for table in tables:
            self._add_periods(table)
        links = [
            ((table.name, own), (key.table, other))
            for table in self._tables.values()
            for key in table.foreign_keys
            for own, other in zip(key.columns, key.references, strict=True)
            if (table.name, own) in self._comparisons and (key.table, other) in self._comparisons
        ]
        self._keys = _keys_by_column(links)
        for name, column in self._keys:
            is_array = self._tables[name].column(column).is_array
            self._comparisons[name, column] = self._comparisons[name, column].as_key(is_array=is_array)

    def respelled(self, name: str) -> Table:
        table, read = self._tables[name], set(self._period_tables[name])
        columns, values, joins = [], [], list[Sql]()
        is_changed, shared = bool(read), self._shared_scans(table, joins)
        for column in table.columns:
            place, value = (name, column.name), sql("source.{name}", name=identifier(column.name))
            own = self._comparisons.get(place)
            keys = self._keys.get(place, [place])
            deciding = self._comparisons.get(keys[0])
            text = value
            if own and deciding:
                if column.name in shared:
                    text = shared[column.name]
                elif self._has_variants(place):
                    places = list(dict.fromkeys([*keys, place]))
                    read.update(one for other, _ in places for one in (other, *self._period_tables[other]))
                    text = self._usual_spelling(value, column, places, joins)
                elif deciding.equality and deciding.equality != own.equality and not column.is_array:
                    text = sql("{value}::{type}", value=deciding.equality.applied(value), type=Sql(column.type))
                if column.type.startswith("text") and (own.has_collation or text is not value):
                    text = sql("{value}::{type}", value=value, type=Sql(column.type)) if text is value else text
                    text = sql('{text} COLLATE "default"', text=text)
                if column.type.startswith("text"):
                    column = replace(column, equality=deciding.equality)
            is_changed |= text is not value
            columns.append(replace(column, any_scale=True) if column.type.startswith("jsonb") else column)
            values.append(sql("{text} AS {name}", text=text, name=identifier(column.name)))
        table = replace(table, columns=tuple(columns))
        if not is_changed:
            return table
        rows = sql(
            "(SELECT {values} FROM {rows} source {joins})",
            values=joined(", ", values),
            rows=self._rows[name],
            joins=joined(" ", joins),
        )
        rows = Sql(re.sub(r"\n *", " ", rows.code))  # on one line, as the SQL of patterns is
        source, others = _source(table), tuple(self._declared[other] for other in sorted(read - {name}))
        return replace(table, source=Respelled(source.relations, source.query, rows, self._declared[name], others))

    def _has_variants(self, place: _Place) -> bool:
        own, key = self._comparisons.get(place), self._keys.get(place, [place])[0]
        return bool(own and self._comparisons[key].has_variants and not (key == place and own.is_unique))

    def _shared_scans(self, table: Table, joins: list[Sql]) -> dict[str, Sql]:
        """Write the columns that get no scan of their own in their usual spellings, and add the joins for that."""
        varying = [column for column in table.columns if self._has_variants((table.name, column.name))]
        plain = [column for column in varying if not column.is_array and (table.name, column.name) not in self._keys]
        sharing = plain[_MOST_SINGLE_SCANS:]
        if len(varying) - len(sharing) > _MOST_SCANS:
            raise LimitError(
                f"{table.name} has too many keys and arrays of types such as citext, whose values have several "
                f"spellings; the limit is {_MOST_SCANS - _MOST_SINGLE_SCANS}. Attach a --query with fewer columns."
            )
        by_equality: dict[Equality, list[Column]] = defaultdict(list)
        for column in sharing:
            equality = self._comparisons[table.name, column.name].equality
            assert equality
            by_equality[equality].append(column)
        size, texts = len(sharing) // _MOST_SHARED_SCANS + 1, {}
        for equality, alike in by_equality.items():
            for group in (alike[start : start + size] for start in range(0, len(alike), size)):
                alias, spellings = Sql(f"variant{len(joins) + 1}"), [_spelling(column) for column in group]
                variants = _shared_variants(self._rows[table.name], spellings, equality)
                joins.append(sql("LEFT JOIN {variants} {alias} ON true", variants=variants, alias=alias))
                for mark, (column, spelling) in enumerate(zip(group, spellings, strict=True), _FIRST_MARK + 1):
                    template = "coalesce({alias}.usual ->> ({mark}::text || {spelling}), {spelling})::{type}"
                    texts[column.name] = sql(template, alias=alias, mark=mark, spelling=spelling, type=Sql(column.type))
        return texts

    def _usual_spelling(self, value: Sql, column: Column, places: Sequence[_Place], joins: list[Sql]) -> Sql:
        """Write a column's value in its usual spelling, and add the join that this takes."""
        variants, kind = self._variants(places), Sql(column.type)
        if column.is_array:
            usual = sql(
                "(SELECT pg_catalog.jsonb_object_agg(spelling, usual) FROM {variants} variant)", variants=variants
            )
            # Only an array with a variant is made again, since that loses its dimensions.
            template = """
                (SELECT CASE WHEN usual ?| {value}::text[] THEN array(
                            SELECT coalesce(usual ->> member, member) COLLATE "C"
                            FROM pg_catalog.unnest({value}::text[]) member
                        )::{type} ELSE {value}::{type} END
                 FROM (SELECT {usual} AS usual OFFSET 0) variants)
                """
            return sql(template, value=value, usual=usual, type=kind)
        alias, spelling = Sql(f"variant{len(joins) + 1}"), _spelling(column)
        join = "LEFT JOIN {variants} {alias} ON {alias}.spelling = {spelling}"
        joins.append(sql(join, variants=variants, alias=alias, spelling=spelling))
        return sql("coalesce({alias}.usual, {spelling})::{type}", alias=alias, spelling=spelling, type=kind)

    def _variants(self, places: Sequence[_Place]) -> Sql:
        """Pair each rarer spelling in these columns with the commonest in the first column that has the value."""
        equality = self._comparisons[places[0]].equality
        assert equality

        def spellings(rank: int, place: _Place) -> Sql:
            value, rows = sql("source.{name}", name=identifier(place[1])), sql("{r} source", r=self._rows[place[0]])
            if self._tables[place[0]].column(place[1]).is_array:
                # In the select list, unnest does not take a row apart.
                value, rows = (
                    Sql("member"),
                    sql("(SELECT pg_catalog.unnest({v}) AS member FROM {r}) source", v=value, r=rows),
                )
            return sql(
                'SELECT {rank} AS rank, {value}::text COLLATE "C" AS spelling, count(*) FROM {rows} GROUP BY 2',
                rank=rank,
                value=value,
                rows=rows,
            )

        # PARTITION BY finds the type's own equality on any search path. GROUP BY lets the planner drop an unused join.
        return sql(
            """
            (SELECT spelling, min(usual) AS usual
             FROM (SELECT spelling,
                          pg_catalog.first_value(spelling)
                              OVER (PARTITION BY {value} ORDER BY rank, count DESC, spelling) AS usual
                   FROM ({spellings}) spelled) spelled
             WHERE spelling <> usual GROUP BY spelling)
            """,
            value=equality.applied(Sql("spelling")),
            spellings=union_all(spellings(rank, place) for rank, place in enumerate(places)),
        )

    def _add_periods(self, table: Table) -> None:
        """Turn each temporal foreign key into a plain one, over a new column with the period that it refers to."""
        columns, keys, added = list(table.columns), [], []
        for key in table.foreign_keys:
            period = self._comparisons.get((key.table, key.references[-1]))
            if period and period.is_period and all((table.name, name) in self._comparisons for name in key.columns):
                name = unused(sql_name(f"{key.table}_{key.references[-1]}"), [column.name for column in columns])
                columns.append(Column(name, "text"))
                added.append(sql("{period} AS {name}", period=self._referenced_period(key), name=identifier(name)))
                self._comparisons[table.name, name] = replace(period, is_unique=False, is_period=False)
                self._period_tables[table.name].add(key.table)
                keys.append(replace(key, columns=(*key.columns[:-1], name)))
            else:
                keys.append(key)
        if added:
            own = (sql("source.{name}", name=identifier(column.name)) for column in table.columns)
            values = joined(", ", [*own, *added])
            self._rows[table.name] = sql("(SELECT {values} FROM {r} source)", values=values, r=self._rows[table.name])
            self._tables[table.name] = replace(table, columns=tuple(columns), foreign_keys=tuple(keys))

    def _referenced_period(self, key: ForeignKey) -> Sql:
        """Select the period that contains a row's own, or the first of those that contain it together."""
        matches = []
        for own, other in zip(key.columns[:-1], key.references[:-1], strict=True):
            value, comparison = sql("source.{name}", name=identifier(own)), self._comparisons.get((key.table, other))
            if comparison and comparison.equality:
                value = comparison.equality.applied(value)
            elif comparison and comparison.has_collation:
                value = sql('{value} COLLATE "default"', value=value)  # so that the key's collation decides
            matches.append(sql("target.{other} = {value}", other=identifier(other), value=value))
        return sql(
            "(SELECT target.{period} FROM {rows} target WHERE {matches} AND target.{period} && source.{own} "
            "ORDER BY 1 LIMIT 1)",
            period=identifier(key.references[-1]),
            rows=_source(self._declared[key.table]).own_rows,
            matches=all_of(matches),
            own=identifier(key.columns[-1]),
        )


def _spelling(column: Column) -> Sql:
    return sql('source.{name}::text COLLATE "C"', name=identifier(column.name))


def _shared_variants(rows: Sql, spellings: Sequence[Sql], equality: Equality) -> Sql:
    """Select one jsonb that gives the usual spelling for each rarer one, which follows the mark of its column."""
    return sql(
        """
        (SELECT pg_catalog.jsonb_object_agg(rank::text || spelling, usual) AS usual
         FROM (SELECT rank, spelling,
                      pg_catalog.first_value(spelling)
                          OVER (PARTITION BY rank, {value} ORDER BY count DESC, spelling) AS usual
               FROM (SELECT member.ordinality + {first} AS rank, member.member AS spelling, count(*)
                     FROM {rows} source, pg_catalog.unnest(ARRAY[{spellings}]) WITH ORDINALITY member
                     GROUP BY 1, 2) spelled) spelled
         WHERE spelling <> usual)
        """,
        value=equality.applied(Sql("spelling")),
        first=_FIRST_MARK,
        rows=rows,
        spellings=joined(", ", spellings),
    )


def _keys_by_column(links: Sequence[tuple[_Place, _Place]]) -> dict[_Place, list[_Place]]:
    """For each column that foreign keys tie to others, list the referenced ones; first those that refer to none."""
    tied: dict[_Place, set[_Place]] = {}
    for own, other in links:
        group = tied.setdefault(other, {other})
        group |= tied.get(own, {own})
        tied.update(dict.fromkeys(group, group))
    referring, referenced = {own for own, _ in links}, {other for _, other in links}
    return {place: sorted(group & referenced, key=lambda key: (key in referring, key)) for place, group in tied.items()}


def _source(table: Table) -> Attachment:
    assert isinstance(table.source, Attachment)
    return table.source


def only_respells(code: str) -> bool:
    """Tell whether a subquery has only the words that this module writes, and so calls none of a user's functions."""
    tokens, depth = _TOKEN.findall(code), 0
    for token, following in zip(tokens, [*tokens[1:], ""], strict=True):
        depth += (token == "(") - (token == ")")
        is_known = token in _SYNTAX or (following != "(" and (token in _NAMES or _OTHER_NAME.fullmatch(token)))
        if not is_known or (depth > 0) != bool(following):
            return False
    return tokens[:2] == ["(", "SELECT"] and depth == 0
