"""An inverted index of the postings, and the pairs that probing it leaves in question.

A point that is `asking` has its own threshold: it wants the points above the similarity `least`, and those at it that
come before `last`. It reads the index only for the features that can still reach that.
"""

from collections.abc import Sequence
from typing import NamedTuple

from xdmsql.compile.clustering.feature_bitmaps import common_weight, sketched, unpacked, weight_left_by_words
from xdmsql.compile.clustering.feature_overlaps import SLACK, Formula, rounded
from xdmsql.compile.quantiles import quantiles
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, in_shard, sql

NO_LAST = 2**31 - 1
WANTED = Sql("bound > asking.least OR bound = asking.least AND b < asking.last")
_SCAN_COST = 1.5  # of a point, in estimated entries
_ABOVE = 4e-13  # what is less above a similarity is rounded to it
_QUANTILES = 20
_SHARES = [step / _QUANTILES for step in range(1, _QUANTILES + 1)]
_ROUNDING_ERROR = 2e-14  # by which a bound may fall short of the same sum in another order


class Probe(NamedTuple):
    """A query for the points `b` that one point's features meet, rarest first, and the `bound` over a point's rows.

    As a rule each row takes its feature for the first common one, and the real first has the highest bound.
    """

    matches: Sql
    bound: Sql = Sql("max(bound)")


def entries(postings: Relation) -> Step:
    """Make the index of words, which have no sketches."""
    return Step("entries", "SELECT * FROM {postings} posting ORDER BY feature, reach DESC", postings=postings)


def sketched_entries(
    postings: Relation, slots: Relation, widths: Sequence[tuple[float, int]], measure: Formula, least: float
) -> Step:
    """Make the index, where an entry has a sketch of its point's later features. Feature 0 lists all points."""
    return Step(
        "entries",
        "SELECT * FROM ({sketched}) entry WHERE reach >= {least} ORDER BY feature, {order}",
        sketched=sketched(postings, slots, widths),
        least=least - SLACK if measure.weights_agree else 0,
        order=_order(measure),
    ).with_settings(**HASH_JOINS)


def index_entries(entries: Relation, measure: Formula) -> list[Step]:
    keys = sql("feature, {order}", order=_order(measure)), Sql("point, feature")
    return [Step("index_entries", "CREATE INDEX ON {entries} ({key})", entries=entries, key=key) for key in keys]


def _order(measure: Formula) -> Sql:
    return Sql("total, point, reach" if measure.weights_agree else "reach DESC")


def spreads(entries: Relation) -> Step:
    """Count each feature's entries, and give the quantiles of their reaches and totals."""
    return Step(
        "spreads",
        """
        SELECT feature, count(*), {reaches} AS reaches, {totals} AS totals FROM {entries} entry GROUP BY feature
        """,
        entries=entries,
        reaches=quantiles(Sql("reach"), _SHARES),
        totals=quantiles(Sql("total"), _SHARES),
    )


def planned(asking: Sql, entries: Relation, spreads: Relation, measure: Formula, points: int | None) -> Step:
    """Estimate how many entries each point `reads`, down to what `depth`, and the weight that stays `unread`.

    Where that is less work, it `scans` the sketches of all `points` instead.
    """
    share = sql("{all} - width_bucket({floor}, reaches)", all=_QUANTILES, floor=_floor(measure))
    if measure.weights_agree:
        share = sql("least({share}, width_bucket({top}, totals) + 1)", share=share, top=measure.most_total("depth"))
    return Step(
        "asking",
        """
        SELECT point, asking.least, last, total, depth, unread,
               least(reads, {scan}) AS reads, (reads > {scan}) IS TRUE AS scans
        FROM (SELECT point, asking.least, last, total, depth, sum(count * ({share})) / {quantiles} AS reads,
                     coalesce(max(rest) FILTER (WHERE reach < depth), 0) AS unread
              FROM (SELECT *, {depth} - {slack} AS depth FROM ({asking}) asking) asking
              JOIN {entries} a USING (point) JOIN {spreads} spread USING (feature)
              WHERE feature > 0 AND {matters} AND SHARD GROUP BY 1, 2, 3, 4, 5) asking
        """.replace("SHARD", in_shard("a.point")),
        matters=Sql("reach >= depth" if measure.weights_agree else "true"),
        asking=asking,
        entries=entries,
        spreads=spreads,
        depth=_depth(measure),
        slack=SLACK,
        share=share,
        quantiles=_QUANTILES,
        scan=points * _SCAN_COST if points and measure.weights_agree else None,
    ).with_settings(**HASH_JOINS)


def _depth(measure: Formula) -> Sql:
    """Give the reach from which on a feature is early. A wanted pair's first common one is early in one of them."""
    if measure.is_cosine:  # reading past the threshold leaves less unread, which makes the bound much tighter
        return Sql("asking.least * (1 + asking.least) / 2")
    return Sql("2 * asking.least / (1 + asking.least)" if measure.weights_differ else "asking.least")


def _floor(measure: Formula) -> Sql:
    """Give the reach from which on the entries of a's feature are read. None reaches 2."""
    early, late = "depth" if measure.weights_agree else "-1", "depth" if measure.weights_differ else "2"
    return Sql(f"CASE WHEN a.reach >= depth THEN {early} ELSE {late} END")


def reads(asking: Relation) -> Step:
    return Step("reads", "SELECT coalesce(sum(reads), 0)::bigint FROM {asking} asking", asking=asking)


def by_totals(entries: Relation, measure: Formula, weights: Sequence[float], *, once: bool, by_words: bool) -> Probe:
    """Probe where a feature weighs the same in all points. With `once`, only a pair's larger point finds the other.

    The totals that can at best tie with the threshold have a range of their own, in which the index drops later points.
    `by_words` tests a pair's words before its sketches, which takes half the time.
    """
    enough = sql(measure.enough, shared=sql("({common} + a.lost)", common=common_weight(weights)))
    other = Sql("(total < a.total OR point < a.point)" if once else "point <> a.point")
    hopeful = sql("{enough} AND {other}", enough=enough, other=other)
    if by_words:
        first = sql(measure.enough, shared=weight_left_by_words(weights[0]))
        hopeful = sql("CASE WHEN {first} THEN {hopeful} END", first=first, hopeful=hopeful)
    shared = sql("least({common}, a.rest, b.rest)", common=_most_common(weights))
    matches = """
        SELECT b.*
        FROM (SELECT point, feature, total, rest, lost, word, {sketch} FROM {entries} a
              WHERE point = asking.point AND (feature = 0) = scans AND reach >= depth ORDER BY feature OFFSET 0) a,
             LATERAL (VALUES ({lightest}, {above}, {no_last}), ({above}, {heaviest}, last)) span (low, high, stop),
             LATERAL (SELECT point AS b, {bound} AS bound FROM {entries} b
                      WHERE feature = a.feature AND total BETWEEN low AND {high} AND point < stop AND reach >= depth
                        AND {hopeful} OFFSET 0) b
        """
    return Probe(
        sql(
            matches,
            entries=entries,
            sketch=unpacked(weights),
            bound=measure.of(shared),
            hopeful=hopeful,
            lightest=Sql(measure.lightest),
            above=measure.most_total(f"(asking.least + {_ABOVE})"),
            heaviest=measure.most_total("depth"),
            no_last=NO_LAST,
            high=Sql("least(high, a.total)" if once else "high"),
        )
    )


def by_weights(entries: Relation, measure: Formula, weights: Sequence[float], *, once: bool) -> Probe:
    """Probe where each point has its own weights. A cosine is summed over what is read, and the rest adds its most."""
    matches = """
        SELECT b.*
        FROM (SELECT *, {floor} AS floor FROM {entries} a
              WHERE point = asking.point AND feature > 0 ORDER BY feature OFFSET 0) a,
             LATERAL (SELECT point AS b, {value} AS bound, rest FROM {entries} b
                      WHERE feature = a.feature AND reach >= floor AND point {order} a.point AND {hopeful} OFFSET 0) b
        """
    of_mean = "(least(a.weight + {more}, a.rest) + least(b.weight + {more}, b.rest)) / 2"
    more = sql("{common} - a.heavy", common=_most_common(weights))
    value = measure.term if measure.is_cosine else measure.of(sql(of_mean, more=more))
    hopeful = Sql("true")
    if not measure.is_cosine:  # the first test follows from the second, and is far cheaper
        template = "a.rest + b.rest >= depth * (a.total + b.total) AND {value} >= asking.least - {slack}"
        hopeful = sql(template, value=value, slack=SLACK)
    order = Sql(">" if once else "<>")
    found = sql(matches, entries=entries, floor=_floor(measure), value=value, order=order, hopeful=hopeful)
    return Probe(found, Sql("sum(bound) + unread * min(rest)")) if measure.is_cosine else Probe(found)


def _most_common(weights: Sequence[float]) -> Sql:
    """Two points share at most their common bits, and what the one that has lost less has lost."""
    return sql("{common} + least(a.lost, b.lost)", common=common_weight(weights))


def candidates(asking: Relation, probe: Probe, most: int | None, budget: int | None) -> Step:
    """Find for each point up to the `most` others whose `bound` on the similarity is highest.

    With a `budget` it stops after so many matches, which gives only a guess.
    """
    return Step(
        "candidates",
        f"""
        SELECT point AS a, b, bound
        FROM {{asking}} asking,
             LATERAL (SELECT *
                      FROM (SELECT b, {{rounded}} AS bound FROM ({{matches}} {{budget}}) match
                            GROUP BY b HAVING {{bound}} >= asking.least - {{slack}} OFFSET 0) pair
                      WHERE bound > 0 AND ({{wanted}}) {{best}}) pair
        WHERE {in_shard("point")}
        """,
        asking=asking,
        matches=probe.matches,
        bound=probe.bound,
        budget=sql("LIMIT {budget}", budget=budget) if budget else Sql(""),
        rounded=rounded(sql("{bound} + {error}::float8", bound=probe.bound, error=_ROUNDING_ERROR)),
        slack=SLACK,
        wanted=WANTED,
        best=sql("ORDER BY bound DESC, b LIMIT {most}", most=most) if most else Sql(""),
    ).with_settings(**_BY_INDEX)


# The planner cannot tell how much one probe reads.
_BY_INDEX = dict.fromkeys(
    ("enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin", "enable_memoize"), "off"
)
