"""The queries behind `describe`: how many values there are, of what type, and a few of the commonest."""

from collections.abc import Collection, Sequence

from xdmsql.compile import columns
from xdmsql.compile.xpath.scalars import MOMENT_PATTERNS, NUMBER_PATTERN, WHITE_SPACE
from xdmsql.schema.layout import INTEGER_TYPES, TIMESTAMP_TYPES, DocumentLayout, Table
from xdmsql.schema.nodes import ATTRIBUTE_START, ATTRIBUTE_VALUE
from xdmsql.steps import Sql, Step, array, joined, lookup, sql, union_all

_SAMPLES = 3
_SAMPLE_LENGTH = 40
_MOST_SCANS = 64  # each walks a row up to its column, so their work grows with the square of the width
_SPELLED_ONE_WAY = (*INTEGER_TYPES, *TIMESTAMP_TYPES, "boolean", "date", "uuid")  # unlike 1.0 and 1.00, or 0 and -0
# A value has the bit of the first type that it fits, and a set of values has all their bits.
_INTEGER, _REAL, _BOOLEAN, _DATE, _STRING = 1, 2, 4, 8, 16
_TYPES = {_INTEGER: "Integer", _REAL: "Real", _INTEGER | _REAL: "Real", _BOOLEAN: "Boolean", _DATE: "Date"}


def column_profiles(table: Table, with_names: Collection[str] = (), *, rereadable: bool = False) -> Step:
    """Profile each column under its number. Of `with_names`, held as name=value, only the values count."""
    are_plain = not any(column.is_array or column.name in with_names for column in table.columns)
    if rereadable and are_plain and len(table.columns) <= _MOST_SCANS:
        width = len(table.columns)
        step = Step("profiles", "{each}", each=union_all(_profile(table, number) for number in range(width)))
        # Each column's groups keep their memory until the statement ends.
        return step.with_settings(work_mem=f"{min(_MOST_SCANS // width, 8)}MB")
    row, numbered = Sql("source"), list(enumerate(table.columns))
    plain = {number: columns.seen(row, column) for number, column in numbered if not column.is_array}
    keys, texts = [array(plain, "integer")], [sql("ARRAY[{texts}]::text[]", texts=joined(", ", plain.values()))]
    for number, column in ((number, column) for number, column in numbered if column.is_array):
        held = columns.typed(row, column)
        keys.append(sql("array_fill({n}, ARRAY[coalesce(cardinality({held}), 0)])", n=number, held=held))
        member = columns.as_text(Sql("member"), column)
        texts.append(sql("array(SELECT {text} FROM (SELECT unnest({held})) members (member))", text=member, held=held))
    named = array((number for number, column in numbered if column.name in with_names), "integer")
    values = sql(
        """
        SELECT key, ''::text AS name, CASE WHEN key = ANY ({named}) THEN {bare} ELSE value END AS value
        FROM (SELECT unnest({keys}) AS key, unnest({texts}) AS value FROM {rows} source) cell WHERE value IS NOT NULL
        """,
        named=named,
        bare=columns.without_name(Sql("value")),
        keys=joined(" || ", keys),
        texts=joined(" || ", texts),
        rows=columns.rows_of(table),
    )
    return _profiles(sql("SELECT *, 1 AS count FROM ({values}) cell", values=values), Sql("NULL"))


def _profile(table: Table, number: int) -> Sql:
    """Profile one column in a scan of its own, which costs less than taking rows apart and needs no full sort."""
    column, row = table.columns[number], Sql("source")
    grouping = "SELECT {value} AS value, count(*) FROM {rows} source WHERE {value} IS NOT NULL GROUP BY 1"
    if column.type in _SPELLED_ONE_WAY and not column.as_text:
        groups = sql(grouping, value=columns.typed(row, column), rows=columns.rows_of(table))
        text = columns.as_text(Sql("value"), column)
    else:
        groups, text = sql(grouping, value=columns.seen(row, column), rows=columns.rows_of(table)), Sql("value")
    if column.type == "text" or column.as_text:
        trimming = "SELECT nullif(btrim(value, {white}), '') AS value, sum(count)::bigint AS count FROM ({groups}) raw"
        groups = sql(trimming + " GROUP BY 1", white=WHITE_SPACE, groups=groups)
    return sql(
        """
        (WITH found AS MATERIALIZED ({groups})
         SELECT {number}, '', coalesce(sum(count), 0)::bigint, count(value), NULL,
                array(SELECT left(text, {length})
                      FROM (SELECT {text} COLLATE "C" AS text FROM found WHERE value IS NOT NULL
                            ORDER BY count DESC, 1 LIMIT {samples}) commonest)
         FROM found)
        """,
        groups=groups,
        number=number,
        text=text,
        length=_SAMPLE_LENGTH,
        samples=_SAMPLES,
    )


def node_profiles(layout: DocumentLayout, keys: Sequence[int]) -> Step:
    """Profile XML's values by their path's key, and by an attribute's local name or "" for the element itself."""
    # Equal texts are counted before they are taken apart. The element's own text goes first, as a pair with no name.
    values = sql(
        """
        SELECT ({keys})[path + 1] AS key, split_part(split_part(pair, {mark}, 1), ':', -1) AS name,
               split_part(pair, {mark}, 2) AS value, count
        FROM (SELECT path, pair COLLATE "C", count(*)
              FROM (SELECT path, unnest(string_to_array({mark} || text || attributes, {start})) AS pair
                    FROM {nodes} node) node
              GROUP BY 1, 2) node
        """,
        keys=array(keys, "integer"),
        nodes=layout.nodes,
        mark=ATTRIBUTE_VALUE,
        start=ATTRIBUTE_START,
    )
    return _profiles(values, type_of_values(Sql("value")))


def type_of_values(value: Sql) -> Sql:
    """Aggregate trimmed texts to the name of the type that fits them all, or to null if there are none."""
    return sql(
        """
        coalesce({types} ->> bit_or(
            CASE WHEN {value} IS NULL THEN NULL
                 WHEN ascii({value}) NOT BETWEEN ascii('-') AND ascii('9') THEN
                     CASE WHEN octet_length({value}) < 6 AND lower({value}) IN ('true', 'false') THEN {boolean}
                          ELSE {string} END
                 WHEN length({value}) <= 15 AND {value} ~ '^(0|-?[1-9][0-9]*)$' THEN {integer}
                 WHEN {value} ~ {number} AND {value} !~ '^(0[0-9]|[0-9]{{16}})' THEN {real}
                 WHEN {value} ~ {moment} THEN {date} ELSE {string} END)::text,
            CASE WHEN count({value}) > 0 THEN 'String' END)
        """,
        value=value,
        types=lookup({str(bits): name for bits, name in _TYPES.items()}),
        number=NUMBER_PATTERN,
        moment=MOMENT_PATTERNS["timestamptz"],
        integer=_INTEGER,
        real=_REAL,
        boolean=_BOOLEAN,
        date=_DATE,
        string=_STRING,
    )


def _profiles(values: Sql, kind: Sql) -> Step:
    return Step(
        "profiles",
        """
        SELECT key, name, sum(count)::bigint, count(value),
               {type},
               array_agg(left(value, {length}) ORDER BY place) FILTER (WHERE place <= {samples} AND value IS NOT NULL)
        FROM (SELECT *, row_number() OVER (PARTITION BY key, name ORDER BY value IS NULL, count DESC, value) AS place
              FROM (SELECT key, name COLLATE "C", nullif(btrim(value, {white}), '') COLLATE "C" AS value,
                           sum(count)::bigint AS count
                    FROM ({values}) found GROUP BY 1, 2, 3) found) found
        GROUP BY key, name
        """,
        values=values,
        white=WHITE_SPACE,
        type=kind,
        length=_SAMPLE_LENGTH,
        samples=_SAMPLES,
    )
