"""Counting subgroups by ANDing bitmaps of the encoded units.

The units are dealt into strata by their outcome, and each stratum into chunks. Each bin has a bitmap in each chunk
that holds any of its units, so one pass over the bits counts a subgroup in every stratum.
"""

from collections.abc import Mapping, Sequence

from xdmsql.compile.bit_packing import bitmap
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, joined, sql

Selector = tuple[int, ...]  # the bins that meet a condition, numbered across the parameters

_PACKED_COUNTS = """
    SELECT array_send(coalesce(array_agg(cell), '{{}}')), array_send(coalesce(array_agg(count), '{{}}'))
    FROM ({cells}) cell (cell, count)
    """


def bin_bitmaps(encoded: Relation, offsets: Mapping[int, int], stratum: Sql, strata: int, width: int) -> Step:
    """Make the bitmaps of chunks of `width` units. `offsets` has the number of each parameter's first bin."""
    return Step(
        "bin_bitmaps",
        """
        SELECT chunk, bin, {bitmap} AS bits
        FROM (SELECT chunk, bin, array_agg(position) AS positions
              FROM (SELECT (number / {width} * {strata} + stratum)::integer AS chunk,
                           (number % {width})::integer AS position, unnest(ARRAY[{bins}]) AS bin
                    FROM (SELECT *, row_number() OVER (PARTITION BY stratum) - 1 AS number
                          FROM (SELECT *, {stratum} AS stratum FROM {encoded} unit) unit) unit) unit
              GROUP BY chunk, bin) bin
        """,
        bitmap=bitmap(sql("{last}", last=width - 1)),
        bins=joined(", ", (Sql(f"b{number} + {offset}") for number, offset in offsets.items())),
        encoded=encoded,
        stratum=stratum,
        strata=strata,
        width=width,
    ).with_settings(enable_sort="off")


def subgroup_bitmaps(bitmaps: Relation, subgroups: Sequence[Sequence[Selector]]) -> Step:
    """Make the bitmaps of each subgroup, which goes by its place: the AND of its selectors, each an OR of bins."""
    numbers = {one: number for number, one in enumerate(dict.fromkeys(one for own in subgroups for one in own))}
    terms = [(place, len(own), numbers[one]) for place, own in enumerate(subgroups) for one in own]
    bins = [(number, bin) for one, number in numbers.items() for bin in one]
    return Step(
        "subgroup_bitmaps",
        """
        SELECT subgroup, chunk, bit_and(bits) AS bits
        FROM (SELECT selector, chunk, bit_or(bits) AS bits
              FROM unnest({bins}) selector (selector, bin) JOIN {bitmaps} bitmap USING (bin)
              GROUP BY selector, chunk) selector
        JOIN unnest({terms}) term (subgroup, length, selector) USING (selector)
        GROUP BY subgroup, length, chunk HAVING count(*) = length
        """,
        bins=_as_arrays(bins),
        terms=_as_arrays(terms),
        bitmaps=bitmaps,
    ).with_settings(**HASH_JOINS, enable_sort="off")


def bin_counts(bitmaps: Relation, subgroups: Sequence[Sequence[Selector]], bins: int, strata: int) -> Step:
    """Count each subgroup's units by bin and stratum. The one row has the cells' numbers and counts as bytes."""
    cells = sql(
        """
        SELECT (subgroup * {bins} + bin) * {strata} + chunk % {strata}, sum(bit_count(own.bits & bin.bits)::integer)
        FROM ({subgroups}) own JOIN {bitmaps} bin USING (chunk)
        GROUP BY 1
        """,
        subgroups=subgroup_bitmaps(bitmaps, subgroups).query(),
        bitmaps=bitmaps,
        bins=bins,
        strata=strata,
    )
    return Step("bin_counts", _PACKED_COUNTS, cells=cells).with_settings(**HASH_JOINS, enable_sort="off")


def counts_outside(subgroups: Relation, others: Sequence[int], strata: int) -> Step:
    """Count each subgroup's units that are in none of some `others`, by stratum, in the form of `bin_counts`."""
    cells = sql(
        """
        SELECT subgroup * {strata} + chunk % {strata}, sum(bit_count(coalesce(bits & free, bits))::integer)
        FROM {subgroups} own
        LEFT JOIN (SELECT chunk, ~bit_or(bits) AS free FROM {subgroups} other WHERE {is_other}
                   GROUP BY chunk) other USING (chunk)
        GROUP BY 1
        """,
        subgroups=subgroups,
        is_other=sql("subgroup = ANY ({others})", others=array(others, "integer")) if others else False,
        strata=strata,
    )
    return Step("counts_outside", _PACKED_COUNTS, cells=cells).with_settings(**HASH_JOINS, enable_sort="off")


def _as_arrays(rows: Sequence[tuple[int, ...]]) -> Sql:
    return joined(", ", (array(column, "integer") for column in zip(*rows, strict=True)))
