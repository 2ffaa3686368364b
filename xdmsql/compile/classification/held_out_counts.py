"""The steps that deal a tree's training units into folds, and count their outcomes `y` by fold or by leaf."""

from collections.abc import Sequence

from xdmsql.compile.placement import by_shard
from xdmsql.steps import Sql, Step, joined, sql


def dealt(units: Sql, columns: Sequence[str], count: int, *, stratified: bool) -> Step:
    """Shuffle units and deal them out like cards, with `fold` from 0. The draw goes by the order of their columns."""
    return Step(
        "dealt",
        """
        SELECT {columns}, (row_number() OVER (ORDER BY {stratum} hashint8(place), place) % {count})::smallint AS fold
        FROM (SELECT {columns}, row_number() OVER (ORDER BY {columns}) AS place FROM ({units}) unit) unit
        """,
        columns=joined(", ", map(Sql, columns)),
        stratum=Sql("(y::bigint << 32) +" if stratified else ""),
        count=count,
        units=units,
    )


def outcome_totals(units: Sql, part: Sql, *, regression: bool) -> Step:
    """Count the units of each part and class. For regression, give each part's count, sum and sum of squares."""
    if regression:
        own = "SELECT {part} AS part, count(*), sum(y), sum(y * y) AS squares FROM {units} unit GROUP BY 1"
        merge = "SELECT part, sum(count), sum(sum ORDER BY sum), sum(squares ORDER BY squares) FROM partial GROUP BY 1"
    else:
        own = "SELECT {part} AS part, y, count(*) FROM {units} unit GROUP BY 1, 2"
        merge = "SELECT part, y, sum(count) FROM partial GROUP BY 1, 2"
    totals = by_shard(sql(own, part=part, units=units), Sql(merge))
    return Step("outcome_totals", "SELECT * FROM ({totals}) part", totals=totals).with_settings(enable_sort="off")


def fold_rows(units: Sql, fold: int, *, inside: bool) -> Sql:
    template = "SELECT * FROM {units} unit WHERE fold {compared} {fold}"
    return sql(template, units=units, compared=Sql("=" if inside else "<>"), fold=fold)
