"""Patterns as bitmaps of trees, with a bit for each tree's id.

A tree is plain if no frequent label stands twice in it, as in a record with optional fields. A pattern has at most one
embedding there, so whether it occurs follows from how its labels lie to each other, two at a time.

Those relations come from slices: for each label, a bitmap for each bit of its node's keys. ANDing and ORing the
slices of two labels compares their keys in all trees at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

from xdmsql.compile.subtrees.node_arrays import uncompressed
from xdmsql.compile.subtrees.scope_lists import BY_INDEX, Minima
from xdmsql.steps import Relation, Sql, Step, array, joined, sql


class Tables(NamedTuple):
    slices: Relation  # by `label`: the trees where it is `present` and `repeated`, its `firsts` and `others`
    pairs: Relation  # the plain trees where a `later` label lies below an `earlier` one if `nested`, or else after it
    patterns: Relation  # the plain trees that hold each. Pattern 0 has the trees that are not plain.


class Meeting(NamedTuple):
    """A pattern's bitmap, as the AND of those of two smaller patterns and of a pair."""

    pattern: int
    one: int
    other: int
    earlier: int
    later: int
    nested: bool
    fewest: int  # trees, without which it cannot be frequent


def empty_tables() -> list[Step]:
    columns = {
        "slices": "0 AS label, {bits} AS present, {bits} AS repeated, {bits}[] AS firsts, {bits}[] AS others",
        "pairs": "0 AS earlier, 0 AS later, false AS nested, {bits} AS bits",
        "pattern_bitmaps": "0 AS pattern, {bits} AS bits",
    }
    return [Step(name, f"SELECT {one} LIMIT 0", bits=Sql("NULL::varbit")) for name, one in columns.items()]


def prepare_tables(tables: Tables) -> Step:
    statements = [
        uncompressed(tables.slices, ("present", "repeated", "firsts", "others")),
        uncompressed(tables.pairs, ("bits",)),
        uncompressed(tables.patterns, ("bits",)),
        sql("CREATE UNIQUE INDEX ON {table} (earlier, later, nested)", table=tables.pairs),
        sql("CREATE UNIQUE INDEX ON {table} (pattern)", table=tables.patterns),
    ]
    return Step("prepare_tables", "{statements}", statements=joined(";\n", statements))


def every_nth(trees: Relation, nth: int) -> Sql:
    """Make a query for a sample of trees, which a hash keeps from following a cycle in them."""
    return sql("SELECT * FROM {trees} tree WHERE hashint4(id) % {nth} = 0", trees=trees, nth=nth)


def plain_share(scopes: Sql) -> Step:
    """Find the share of some trees' nodes that lie in plain ones."""
    template = """
        SELECT coalesce(sum(nodes) FILTER (WHERE nodes = labels) / sum(nodes), 0)::float8
        FROM (SELECT count(*) AS nodes, count(DISTINCT label) AS labels FROM ({scopes}) node GROUP BY tree) tree
        """
    return Step("plain_share", template, scopes=scopes)


def label_slices(
    tables: Tables, labels: Sequence[int], scopes: Sql, trees: int, key_bits: Sequence[int], *, induced: bool
) -> Step:
    """Store the slices of some labels' nodes. The `others` are those of `last`, or if `induced` of `parent`."""
    keys = "first", "other"

    def word(key: str, bit: int, value: str) -> str:
        return f"coalesce(bit_or(bit) FILTER (WHERE {key} & {2**bit} {value}), 0)"

    def whole(column: str) -> str:
        return f"('x' || encode(string_agg(int8send({column}), ''), 'hex'))::varbit"

    words = [f"{word(key, bit, '> 0')} AS {key}{bit}" for key in keys for bit in key_bits]
    # Two nodes of a tree differ in some bit of their keys, and not only in the sign.
    repeated = [f"({word('first', bit, '> 0')} & {word('first', bit, '= 0')})" for bit in key_bits[:-1]]
    arrays = [f"ARRAY[{', '.join(whole(f'{key}{bit}') for bit in key_bits)}]" for key in keys]
    step = Step(
        "label_slices",
        """
        INSERT INTO {slices}
        SELECT label, {wholes}
        FROM (SELECT label, bit_or(bit) AS present, {repeated} AS repeated, {words}
              FROM (SELECT label, tree >> 6 AS place, 1::bigint << (~tree & 63) AS bit, first, {other} AS other
                    FROM ({scopes}) node
                    UNION ALL
                    SELECT label, generate_series(0, {last_place}), 0, NULL, NULL FROM unnest({labels}) label) node
              GROUP BY label, place ORDER BY label, place) word
        GROUP BY label
        """,
        slices=tables.slices,
        wholes=Sql(", ".join([whole("present"), whole("repeated"), *arrays])),
        repeated=Sql(" | ".join(repeated)),
        words=Sql(", ".join(words)),
        other=Sql("parent" if induced else "last"),
        scopes=scopes,
        last_place=trees >> 6,
        labels=array(labels, "integer"),
    )
    return step.with_settings(enable_mergejoin="off", enable_sort="off")


def label_bitmaps(tables: Tables, minima: Minima) -> Step:
    """Store the bitmaps of single nodes and of the trees that are not plain, and count them by class."""
    found = """
        WITH repeating AS MATERIALIZED (SELECT bit_or(repeated) AS bits FROM {slices})
        SELECT 0, bits FROM repeating UNION ALL SELECT label, present & ~bits FROM {slices}, repeating
        """
    return _storing("label_bitmaps", tables, sql(found, slices=tables.slices), minima)


def repeating_trees(tables: Tables, trees: Relation) -> Step:
    """Select the trees that are not plain."""
    template = "SELECT id, first, last FROM {trees} tree WHERE get_bit({bits}, id) = 1"
    return Step("repeating_trees", template, trees=trees, bits=_bitmap(tables.patterns, Sql("0")))


def label_pairs(tables: Tables, labels: Sequence[int], least: int, width: int, *, induced: bool) -> Step:
    """Store and list the pairs of some labels with themselves and with later ones, if they may be in `least` trees.

    Each of the labels' keys has `width` slices.
    """
    if induced:
        order = sql("{less} AS starts_first", less=_is_less("a.firsts", "b.firsts", width))
        forms = [
            sql("~({differs})", differs=_differs("a.firsts", "b.others", width)),
            sql("~({differs})", differs=_differs("b.firsts", "a.others", width)),
            Sql("starts_first"),
            Sql("~starts_first"),
        ]
    else:
        order = sql(
            "{firsts} AS starts_first, {lasts} AS ends_first",
            firsts=_is_less("a.firsts", "b.firsts", width),
            lasts=_is_less("a.others", "b.others", width),
        )
        tests = "starts_first & ~ends_first", "ends_first & ~starts_first", "starts_first & ends_first"
        forms = list(map(Sql, (*tests, "~(starts_first | ends_first)")))
    ends = "a.label, b.label, true", "b.label, a.label, true", "a.label, b.label, false", "b.label, a.label, false"
    rows = (sql("({ends}, plain & ({form}))", ends=Sql(one), form=form) for one, form in zip(ends, forms, strict=True))
    return Step(
        "label_pairs",
        """
        INSERT INTO {pairs}
        SELECT pair.*
        FROM (SELECT label, present || B'' AS present, firsts || '{{}}' AS firsts, others || '{{}}' AS others
              FROM {slices} WHERE label = ANY ({labels}) OFFSET 0) a,
        LATERAL (SELECT label, a.present & present AS together, firsts || '{{}}' AS firsts, others || '{{}}' AS others
                 FROM {slices} WHERE CASE WHEN label > a.label THEN bit_count(a.present & present) >= {least} END
                 OFFSET 0) b,
        LATERAL (SELECT together & ~{repeating} AS plain, bit_count(together & {repeating}) AS unsure, {order}
                 OFFSET 0) compared,
        LATERAL (VALUES {rows}) pair (earlier, later, nested, bits)
        WHERE bit_count(pair.bits) + unsure >= {least}
        UNION ALL
        SELECT label, label, unnest(ARRAY[true, false]), NULL
        FROM {slices} WHERE label = ANY ({labels}) AND bit_count(repeated) >= {least}
        RETURNING earlier, later, nested
        """,
        pairs=tables.pairs,
        slices=tables.slices,
        labels=array(labels, "integer"),
        least=least,
        repeating=_bitmap(tables.patterns, Sql("0")),
        order=order,
        rows=joined(", ", rows),
    ).with_settings(enable_memoize="off")


def _is_less(one: str, other: str, width: int) -> Sql:
    """Subtract two keys from their lowest slice up, and take the last slice of the difference as its sign."""
    borrow = f"({other}[1] & ~{one}[1])"
    for number in range(2, width):
        x, y = f"{one}[{number}]", f"{other}[{number}]"
        borrow = f"((({borrow} # {y}) | ({x} # {y})) # {x})"
    return Sql(f"({borrow} # {one}[{width}] # {other}[{width}])")


def _differs(one: str, other: str, width: int) -> Sql:
    return Sql(" | ".join(f"({one}[{number}] # {other}[{number}])" for number in range(1, width + 1)))


def met_bitmaps(tables: Tables, minima: Minima, meetings: Sequence[Meeting]) -> Step:
    """Store the bitmaps of new patterns that have their fewest trees, and count them by class."""
    columns = joined(", ", (array(map(int, column), "integer") for column in zip(*meetings, strict=True)))
    found = sql(
        """
        SELECT wanted, bits
        FROM (SELECT wanted, fewest,
                     (SELECT bits FROM {patterns} WHERE pattern = one)
                     & (SELECT bits FROM {patterns} WHERE pattern = other)
                     & (SELECT bits FROM {pairs} WHERE (earlier, later, nested) = (a, b, below = 1)) AS bits
              FROM unnest({columns}) meeting (wanted, one, other, a, b, below, fewest) OFFSET 0) met
        WHERE bit_count(bits) >= fewest
        """,
        patterns=tables.patterns,
        pairs=tables.pairs,
        columns=columns,
    )
    return _storing("met_bitmaps", tables, found, minima).with_settings(**BY_INDEX)


def _storing(name: str, tables: Tables, found: Sql, minima: Minima) -> Step:
    by_class = "ARRAY(SELECT bit_count(substring(bits FROM unnest({starts}) FOR unnest({sizes}))))"
    starts = array((end + 2 for end in (0, *minima.ends[:-1])), "integer")
    counts = sql(by_class, starts=starts, sizes=array(minima.sizes, "integer"))
    return Step(
        name,
        "INSERT INTO {patterns}\n{found}\nRETURNING pattern, {counts}",
        patterns=tables.patterns,
        found=found,
        counts=counts if len(minima.sizes) > 1 else Sql("ARRAY[bit_count(bits)]"),
    )


def _bitmap(patterns: Relation, pattern: Sql) -> Sql:
    """Joining no bits fetches a stored bitmap once, and not at each use."""
    return sql("(SELECT bits || B'' FROM {patterns} WHERE pattern = {pattern})", patterns=patterns, pattern=pattern)


def holders(patterns: Relation, pattern: Sql, after: Sql, until: Sql) -> Sql:
    """Make a query for the ids of a pattern's plain trees in a range, by summing the runs of zeros between them."""
    return sql(
        """
        SELECT ({after} + sum(octet_length(zeros) + 1) OVER (ROWS UNBOUNDED PRECEDING))::integer
        FROM (SELECT unnest(trim_array(string_to_array(
                         substring(bits FROM {after} + 2 FOR {until} - {after})::text COLLATE "C" || '0', '1'), 1))
              FROM {patterns} WHERE pattern = {pattern}) run (zeros)
        """,
        patterns=patterns,
        pattern=pattern,
        after=after,
        until=until,
    )
