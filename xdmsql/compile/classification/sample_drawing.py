"""The steps that draw a seeded sample of training units, and pack its bins for the client."""

from collections.abc import Sequence

from xdmsql.compile.classification.bin_encoding import Bins, bin_of, class_number
from xdmsql.compile.placement import on_shards
from xdmsql.compile.units.typed_parameters import UnitRows
from xdmsql.steps import Sql, Step, array, in_shard, joined, sql

_LOTS = 2**40


def drawn_units(units: UnitRows, classes: Sequence[str], rates: Sequence[float], seed: int) -> Step:
    """Take each labelled unit with its class's chance, or the one chance of a regression, for `UnitRows.over`.

    The lot depends on the id alone. Rows that are alike share an id, so each adds its turn, or all or none were taken.
    """
    limits = [round(rate * _LOTS) for rate in rates]
    limit = sql("{limit}", limit=limits[0])
    if len(set(limits)) > 1:
        limit = sql("({limits})[{number} + 1]", limits=array(limits, "bigint"), number=class_number(classes))
    names = joined(", ", [Sql("id, label, target"), *(one.field for one in units.parameters)])
    is_own = in_shard("hashint8(id) & 65535")
    if units.may_repeat and min(limits) < _LOTS:
        template = f"""
            SELECT {{names}}
            FROM (SELECT {{names}}, untrimmed_label, row_number() OVER (PARTITION BY id) AS turn
                  FROM ({{rows}}) unit WHERE {is_own}) unit
            WHERE hashint8extended(id # turn, {{seed}}) & {{mask}} < {{limit}} AND label IS NOT NULL
            """
    else:
        template = f"""
            SELECT {{names}} FROM ({{rows}}) unit
            WHERE CASE WHEN {is_own} THEN CASE WHEN hashint8extended(id, {{seed}}) & {{mask}} < {{limit}}
                                               THEN label IS NOT NULL END END
            """
    return on_shards(Step("sample", template, names=names, rows=units.query, seed=seed, mask=_LOTS - 1, limit=limit))


def packed_bins(units: UnitRows, bins: Sequence[Bins], outcome: Sql, part: int, parts: int) -> Step:
    """Pack one part of the units into one row of bytes: their ids, their outcomes, and each parameter's bins."""
    rows = sql(
        "SELECT * FROM ({units}) unit WHERE (hashint8(id) >> 16 & 65535) % {parts} = {part}",
        units=units.query,
        parts=parts,
        part=part,
    )
    return Step(
        "packed_bins",
        """
        SELECT string_agg(int8send(id), ''), string_agg(float8send({outcome}), ''),
          {columns}
        FROM ({rows}) unit
        HAVING count(*) > 0
        """,
        outcome=outcome,
        columns=joined(",\n", (sql("string_agg(int2send(({bin})::smallint), '')", bin=bin_of(one)) for one in bins)),
        rows=rows,
    )
