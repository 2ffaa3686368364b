"""Counting subgroups by ANDing bitmaps of the encoded units.

The units are dealt into strata by their outcome, and each stratum into chunks. Each bin has a bitmap in each chunk
that holds any of its units, so one pass over the bits counts a subgroup in every stratum.
"""

from collections.abc import Mapping, Sequence

from xdmsql.compile.bit_packing import bitmap
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, joined, sql, union_all

Selector = tuple[int, ...]  # the bins that meet a condition, numbered across the parameters

_MOST_SLICED = 127  # bins of a parameter
_PACKED_COUNTS = """
    SELECT array_send(coalesce(array_agg(cell), '{{}}')), array_send(coalesce(array_agg(count), '{{}}'))
    FROM ({cells}) cell (cell, count)
    """


def bin_bitmaps(encoded: Relation, bins: Mapping[int, range], stratum: Sql, strata: int, width: int) -> Step:
    """Make the bitmaps of chunks of `width` units. `bins` has the numbers of each parameter's bins."""
    few = {parameter: own for parameter, own in bins.items() if len(own) <= _MOST_SLICED}
    many = {parameter: own for parameter, own in bins.items() if parameter not in few}
    return Step(
        "bin_bitmaps",
        """
        WITH unit AS (
            SELECT (number / {width} * {strata} + stratum)::integer AS chunk, (number % {width})::integer AS position, *
            FROM (SELECT *, row_number() OVER (PARTITION BY stratum) - 1 AS number
                  FROM (SELECT {columns}, {stratum} AS stratum FROM {encoded} unit) unit) unit)
        {bitmaps}
        """,
        bitmaps=union_all(build(some, width) for build, some in ((_sliced, few), (_listed, many)) if some),
        columns=joined(", ", (Sql(f"b{parameter}") for parameter in bins)),
        encoded=encoded,
        stratum=stratum,
        strata=strata,
        width=width,
    ).with_settings(enable_sort="off")


def _listed(bins: Mapping[int, range], width: int) -> Sql:
    """Make each bin's bitmap from the list of its positions, which suits bins of few units."""
    return sql(
        """
        SELECT chunk, bin, {bitmap} AS bits
        FROM (SELECT chunk, bin, array_agg(position) AS positions
              FROM (SELECT chunk, position, unnest(ARRAY[{bins}]) AS bin FROM unit) unit GROUP BY chunk, bin) bin
        """,
        bitmap=bitmap(sql("{last}", last=width - 1)),
        bins=joined(", ", (Sql(f"b{parameter} + {own.start}") for parameter, own in bins.items())),
    )


def _sliced(bins: Mapping[int, range], width: int) -> Sql:
    """Make bitmaps by operations on whole chunks, which costs far less for each value than a list does.

    A unit's bin, from 1, is one byte. The units at every eighth position make a lane of such bytes. Shifting and
    masking the eight lanes gives a slice, the bitmap of one binary digit, and a bin's bitmap is an AND of slices.
    Hashed grouping keeps the order of the window, so each lane has its units in the order of their positions.
    """
    lane = "string_agg(set_byte('0', 0, b{parameter} + 1), '')"
    digits = range(max(map(len, bins.values())).bit_length())
    slices = (f"bit_or((bytes << {7 - digit} & {{firsts}}) >> lane) AS slice{digit}" for digit in digits)
    factors = (f"CASE WHEN (place + 1) & {1 << digit} > 0 THEN slice{digit} ELSE ~slice{digit} END" for digit in digits)
    return sql(
        f"""
        SELECT * FROM (
            SELECT chunk, first + place AS bin, ({" & ".join(factors)})::varbit AS bits
            FROM (SELECT chunk, first, size, {", ".join(slices)}
                  FROM (SELECT chunk, lane, first, size, ('x' || encode(bytes, 'hex'))::bit({{width}}) AS bytes
                        FROM (SELECT chunk, position & 7 AS lane, ARRAY[{{lanes}}] AS lanes
                              FROM unit GROUP BY 1, 2) lane,
                             unnest(lanes, {{bins}}) parameter (bytes, first, size) OFFSET 0) lane
                  GROUP BY chunk, first, size) slice, generate_series(0, size - 1) place OFFSET 0) bin
        WHERE bit_count(bits) > 0
        """,
        lanes=joined(",\n", (sql(lane, parameter=parameter) for parameter in bins)),
        bins=_as_arrays([(own.start, len(own)) for own in bins.values()]),
        firsts=sql("('x' || repeat('80', {bytes}))::bit({width})", bytes=width // 8, width=width),
        width=width,
    )


def merged_bins(bitmaps: Relation, runs: Sequence[range]) -> Step:
    """Copy the bitmaps, with the units of each run of bins in its last bin."""
    return Step(
        "merged_bins",
        """
        SELECT chunk, coalesce(last, bin) AS bin, bit_or(bits)::varbit AS bits
        FROM {bitmaps} bitmap LEFT JOIN unnest({moves}) move (bin, last) USING (bin) GROUP BY 1, 2
        """,
        bitmaps=bitmaps,
        moves=_as_arrays([(bin, run[-1]) for run in runs for bin in run]),
    ).with_settings(**HASH_JOINS, enable_sort="off")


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


def bin_counts(
    bitmaps: Relation, by: Relation, subgroups: Sequence[Sequence[Selector]], bins: int, strata: int
) -> Step:
    """Count each subgroup's units `by` some bins, and by stratum. The one row has the cells and counts as bytes."""
    cells = sql(
        """
        SELECT (subgroup * {bins} + bin) * {strata} + chunk % {strata}, sum(bit_count(own.bits & bin.bits)::integer)
        FROM ({subgroups}) own JOIN {by} bin USING (chunk)
        GROUP BY 1
        """,
        subgroups=subgroup_bitmaps(bitmaps, subgroups).query(),
        by=by,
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
