"""The steps that thin out a set of rules: significance, redundancy, and the best few.

A rule has `part`, `tie` (unique in its part), `count`, `body_count`, `head_count`, `groups` and `cases`. To be tested
for redundancy, it also has `head`, and `body` as a sorted array of integers. Other columns pass through.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from xdmsql.compile.fisher import from_log
from xdmsql.compile.measures import ROUNDING, Counts
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, in_shard, joined, sql

COUNTS = Counts(
    Sql("count"), Sql("body_count"), Sql("head_count"), Sql("groups"), Sql("coalesce(cases::float8, groups)")
)

# The logarithm of each adjusted p-value. `factor` is there for the windows, which cannot nest.
_CORRECTIONS = {
    "BONFERRONI": ("tests", "log_p + ln(factor)"),
    "HOLM": ("tests - through + rules", "max(log_p + ln(factor)) OVER (PARTITION BY part ORDER BY log_p)"),
    "BH": ("tests / through", "min(log_p + ln(factor)) OVER (PARTITION BY part ORDER BY log_p DESC)"),
    "NONE": ("1", "log_p"),
}
CORRECTIONS = tuple(_CORRECTIONS)


def listed_rules(rules: Sequence[tuple[int, int, int]], groups: int) -> Sql:
    """Make rules from the counts of each rule, its body and its head. `tie` is the place in the list, from 0."""
    return sql(
        """
        (SELECT 0 AS part, number - 1 AS tie, count, body_count, head_count, {groups}::bigint AS groups,
                NULL::float8 AS cases
         FROM unnest({columns}) WITH ORDINALITY rule (count, body_count, head_count, number))
        """,
        groups=groups,
        columns=joined(", ", (array((rule[part] for rule in rules), "bigint") for part in range(3))),
    )


def listed_measures(chosen: Relation, names: Sequence[str], *, ranked: bool) -> Step:
    """Give each chosen one of the `listed_rules` as its place in the list, and its measures."""
    return Step(
        "measures",
        "SELECT tie, {measures} FROM {chosen} rule ORDER BY {order}",
        measures=COUNTS.columns(names),
        chosen=chosen,
        order=Sql("place" if ranked else "leverage DESC, tie"),
    )


def meeting(rules: Sql, thresholds: Mapping[str, Fraction]) -> Sql:
    return sql("(SELECT * FROM {rules} rule WHERE {conditions})", rules=rules, conditions=COUNTS.meets(thresholds))


def kept(name: str, rules: Sql) -> Step:
    return Step(name, "SELECT * FROM {rules} rule", rules=rules).with_settings(**HASH_JOINS)


def contingency_tables(rules: Relation, least_tests: int) -> Step:
    """Many rules have the same counts, and each table is tested once."""
    return Step(
        "contingency_tables",
        """
        SELECT *, row_number() OVER () AS number,
               greatest(sum(rules) OVER (PARTITION BY part), {least})::float8 AS tests
        FROM (SELECT part, count, body_count, head_count, min(groups) AS groups, min(cases::float8) AS cases,
                     count(*) AS rules
              FROM {rules} rule GROUP BY 1, 2, 3, 4) counts
        """,
        rules=rules,
        least=least_tests,
    )


def tests_made(tables: Relation) -> Step:
    return Step("tests_made", "SELECT min(tests)::bigint, max(tests)::bigint FROM {tables} counts", tables=tables)


def p_values(tables: Relation, alpha: Fraction, correction: str) -> Step:
    """Test each table. Those above alpha are left out: no correction saves them, and they change no other's."""
    bound = sql("{alpha} - ln({tests})", alpha=_log(alpha), tests=Sql("tests" if correction == "BONFERRONI" else "1"))
    return Step(
        "p_values",
        f"""
        SELECT * FROM (SELECT *, {{log_p}} AS log_p FROM {{tables}} counts WHERE {in_shard("number")} OFFSET 0) counts
        WHERE log_p <= {{bound}}
        """,
        tables=tables,
        log_p=COUNTS.log_p_value(of_interest=bound),
        bound=bound,
    )


def significant(rules: Relation, tested: Relation, alpha: Fraction, correction: str) -> Sql:
    factor, adjusted = _CORRECTIONS[correction]
    return sql(
        """
        (SELECT rule.*, p_value, p_adjusted
         FROM {rules} rule
         JOIN (SELECT part, count, body_count, head_count, {p_value} AS p_value, {p_adjusted} AS p_adjusted
               FROM (SELECT *, least(0, {adjusted}) AS log_adjusted
                     FROM (SELECT *, ({factor})::float8 AS factor
                           FROM (SELECT *, sum(rules) OVER (PARTITION BY part ORDER BY log_p, number) AS through
                                 FROM {tested} counts) counts) counts) counts
               WHERE log_adjusted <= {alpha} OFFSET 0) counts USING (part, count, body_count, head_count))
        """,
        rules=rules,
        tested=tested,
        factor=Sql(factor),
        adjusted=Sql(adjusted),
        p_value=from_log(Sql("log_p")),
        p_adjusted=from_log(Sql("log_adjusted")),
        alpha=_log(alpha),
    )


def _log(alpha: Fraction) -> Sql:
    return sql("(ln({alpha}::float8) + {rounding}::float8)", alpha=float(alpha), rounding=ROUNDING)


_FEW_RULES = 12  # the short rules of each head and size that `without_outdone` tries
_AS_CONFIDENT = Sql(
    "general.count::float8 * rule.body_count >= rule.count::float8 * general.body_count * 0.999999 "
    "AND general.count::numeric * rule.body_count >= rule.count::numeric * general.body_count"
)


def without_outdone(rules: Relation) -> Step:
    """Drops the rules that one of a few short and confident ones makes redundant. On dense data that is nearly all."""
    return Step(
        "not_outdone",
        """
        SELECT * FROM {rules} rule
        WHERE NOT EXISTS (
            SELECT FROM (SELECT part, head, body, count, body_count, count::float8 / body_count AS confidence
                         FROM (SELECT *, row_number() OVER (PARTITION BY part, head, cardinality(body)
                                                            ORDER BY count::float8 / body_count DESC) AS place
                               FROM {rules} rule WHERE cardinality(body) <= 2) rule
                         WHERE place <= {few} OFFSET 0) general
            WHERE general.part = rule.part AND general.head = rule.head
              AND CASE WHEN general.confidence * rule.body_count > rule.count * 0.999999::float8
                       THEN general.body <@ rule.body AND general.body <> rule.body AND {as_confident} END)
        """,
        rules=rules,
        few=_FEW_RULES,
        as_confident=_AS_CONFIDENT,
    ).with_settings(**HASH_JOINS)


def without_neighbours(rules: Relation) -> Step:
    """Drops the rules that are as good with one item less, which is most of those that are redundant."""
    shortened = (
        "SELECT *, array_remove(body, item) AS rest FROM (SELECT *, unnest(body) AS item FROM {rules} rule) rule"
    )
    return _undominated("near_redundant", rules, sql(shortened, rules=rules), Sql("general.body = rule.rest"))


def without_redundant(rules: Relation) -> Step:
    """Drop every redundant rule. A more general one is looked up by the first and last items of its body."""
    ends = """
        SELECT *, unnest(body[place:]) AS last_item
        FROM (SELECT *, unnest(body) AS first_item, generate_series(1, cardinality(body)) AS place
              FROM {rules} rule) rule
        """
    within = Sql(
        "general.body[1] = first_item AND general.body[cardinality(general.body)] = last_item "
        "AND cardinality(general.body) < cardinality(rule.body) AND general.body <@ rule.body"
    )
    return _undominated("non_redundant", rules, sql(ends, rules=rules), within)


def _undominated(name: str, rules: Relation, probes: Sql, more_general: Sql) -> Step:
    return Step(
        name,
        """
        SELECT * FROM {rules} kept
        WHERE NOT EXISTS (
            SELECT FROM (SELECT part, tie FROM ({probes}) rule
                         WHERE EXISTS (SELECT FROM {rules} general
                                       WHERE general.part = rule.part AND general.head = rule.head
                                         AND {more_general} AND {as_confident}) OFFSET 0) rule
            WHERE rule.part = kept.part AND rule.tie = kept.tie)
        """,
        rules=rules,
        probes=probes,
        more_general=more_general,
        as_confident=_AS_CONFIDENT,
    ).with_settings(**HASH_JOINS)


def placed(rules: Sql, by: str | None, most: int | None) -> Sql:
    """Rank rules as `place`, from 1 in each part. Of those that measure the same, the commoner comes first."""
    order = sql("{best}, count DESC, tie", best=COUNTS.best_first(by)) if by else Sql("tie")
    return _first(rules, order, most)


def top_itemsets(itemsets: Sql, most: int) -> Sql:
    """Keep the commonest itemsets of each part, ranked as `place`. They have `part`, `count` and `members`."""
    return _first(itemsets, Sql("count DESC, cardinality(members), members"), most)


def _first(rows: Sql, order: Sql, most: int | None) -> Sql:
    return sql(
        """
        (SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY part ORDER BY {order}) AS place FROM {rows} one) one
         WHERE {among_first})
        """,
        rows=rows,
        order=order,
        among_first=sql("place <= {most}", most=most) if most else Sql("true"),
    )
