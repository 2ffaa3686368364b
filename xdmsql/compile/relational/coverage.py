"""The steps that find which individuals each of many atomsets covers.

Each independent part of an atomset gets one bitmap of individuals, and parts are combined by intersecting those.
"""

from collections.abc import Sequence

from xdmsql.compile.bit_packing import concatenated
from xdmsql.compile.placement import SHARD, by_shard, on_shards, placed
from xdmsql.compile.relational.masks import MaskFlow
from xdmsql.compile.relational.query_text import Typed, as_type
from xdmsql.compile.relational.relations import Key, Source, common_type
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, joined, sql, union_all, union_of


def key_names(key: Key) -> Sql:
    return Sql(", ".join(f"k{number}" for number in range(len(key.columns))))


def individuals(key: Key, source: Source) -> Step:
    """Number the distinct keys without a null from 0. That number is an individual's place in each bitmap."""
    columns = Sql(", ".join(f"source.{source.columns[column]} AS k{n}" for n, column in enumerate(key.columns)))
    return Step(
        "individuals",
        """
        SELECT row_number() OVER (ORDER BY {names})::integer - 1 AS individual, *
        FROM (SELECT DISTINCT {columns} FROM {table} source) key WHERE num_nulls({names}) = 0
        """,
        names=key_names(key),
        columns=columns,
        table=placed(Sql(source.table), by=Sql(f"source.{source.columns[key.columns[0]]}")),
    )


def part_bitmaps(flows: Sequence[tuple[MaskFlow, Sequence[int]]], people: Relation, key_types: Sequence[str]) -> Step:
    """Make each part's bitmap of individuals. A flow comes with the parts that its bits stand for, lowest first."""
    queries = (sql("({query})", query=_bitmaps(flow, numbers, people, key_types)) for flow, numbers in flows)
    step = Step("part_bitmaps", "{queries}", queries=union_all(queries))
    return step.with_settings(**HASH_JOINS, enable_sort="off", join_collapse_limit="1")


def _bitmaps(flow: MaskFlow, numbers: Sequence[int], people: Relation, key_types: Sequence[str]) -> Sql:
    on = " AND ".join(
        f"{as_type(Typed(f'k{n}', key_types[n]), shared)} = {as_type(Typed(f'v{n}', kind), shared)}"
        for n, kind in enumerate(flow.key_types)
        for shared in [common_type((kind, key_types[n]))]
    )
    # 64 individuals and 64 parts at a time, the bits are turned from rows into columns.
    turned = (f"bit_or((word >> {bit} & 1) << place)" for bit in range(min(64, len(numbers))))
    return sql(
        """
        WITH {messages}
        SELECT ({numbers})[64 * at + bit] AS part, {bits} AS bits
        FROM (SELECT at, block, ARRAY[{turned}] AS words
              FROM (SELECT individual >> 6 AS block, 63 - (individual & 63) AS place, at,
                           coalesce(substring(mask FROM {width} - 64 * at - 63 FOR 64)::bit(64)::bigint, 0) AS word
                    FROM (SELECT individual, mask, generate_series(0, {width} / 64 - 1) AS at
                          FROM {people} individual LEFT JOIN {message} ON {on}) individual OFFSET 0) individual
              GROUP BY at, block) block,
             unnest(words) WITH ORDINALITY turned (word, bit)
        WHERE 64 * at + bit <= {size}
        GROUP BY at, bit
        """,
        messages=joined(",\n", flow.messages),
        numbers=array(numbers, "integer"),
        bits=concatenated("int8send(word)", "block"),
        turned=Sql(", ".join(turned)),
        width=flow.width,
        size=len(numbers),
        people=people,
        message=Sql(flow.result),
        on=Sql(on or "true"),
    )


def combined(parts: Sequence[Sequence[int]], bitmaps: Sequence[Relation], outputs: Sql) -> Step:
    """Compute, for each atomset, `outputs` of the `bits` of the individuals that all its parts cover."""
    return Step(
        "coverage",
        """
        WITH bitmap AS MATERIALIZED (
            SELECT part, bits || B'' AS bits FROM ({bitmaps}) bitmap WHERE part = ANY ({needed})
        )
        SELECT {outputs}
        FROM (SELECT atomset, bit_and(bits) AS bits
              FROM unnest({atomsets}, {parts}) member (atomset, part) JOIN bitmap USING (part)
              GROUP BY atomset) atomset
        ORDER BY atomset
        """,
        bitmaps=union_of(bitmaps),
        needed=array({part for own in parts for part in own}, "integer"),
        atomsets=array((number for number, own in enumerate(parts) for _ in own), "integer"),
        parts=array((part for own in parts for part in own), "integer"),
        outputs=outputs,
    ).with_settings(**HASH_JOINS)


def counts(*, fingerprints: bool) -> Sql:
    """Write the outputs for `combined`: the count, and a fingerprint that is equal where the same individuals are."""
    fingerprint = "sha256(varbit_send(bits))" if fingerprints else "NULL"
    outputs = "bit_count(bits) AS count, {fingerprint}::bytea AS fingerprint, atomset, {shard} AS shard"
    return sql(outputs, fingerprint=Sql(fingerprint), shard=SHARD)


def summed(counting: Step) -> Step:
    """Add up the `counts` of a cluster's shards, each of which has bitmaps of its own individuals."""
    merge = """
        SELECT sum(count)::bigint, sha256(string_agg(fingerprint, '' ORDER BY shard))
        FROM partial GROUP BY atomset ORDER BY atomset
        """
    return on_shards(counting, sql(merge))


def bitmap_store() -> Step:
    return Step("bitmaps", "SELECT 0 AS part, B''::varbit AS bits WHERE false")


def index_bitmaps(store: Relation) -> Step:
    return Step("index_bitmaps", "CREATE INDEX ON {store} (part)", store=store)


def keep_bitmaps(store: Relation, tables: Sequence[Relation]) -> Step:
    rows = union_of(tables)
    return Step("keep_bitmaps", "INSERT INTO {store} {rows}", store=store, rows=rows)


def covered(parts: Sequence[int], bitmaps: Sequence[Relation], people: Relation, key: Key) -> Step:
    """List the keys of the individuals that all these parts cover."""
    found = sql(
        "SELECT {names} FROM {people} individual WHERE get_bit(({bits}), individual) = 1",
        names=key_names(key),
        people=people,
        bits=combined([parts], bitmaps, Sql("bits")).query(),
    )
    query = "SELECT * FROM ({found}) individual ORDER BY {names}"
    return Step("covered", query, found=by_shard(found), names=key_names(key))
