"""The steps that find the values of a feature, such as the customers, for which each rule holds."""

from collections.abc import Mapping

from xdmsql.compile.association.formula_bits import Incidence, Questions, blocks, positions
from xdmsql.compile.association.rule_questions import select_list
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, in_shard, refuse_above, sql


def numbered_features(groups: Sql) -> Step:
    return Step(
        "features",
        """
        SELECT row_number() OVER (ORDER BY feature)::integer - 1 AS number, feature
        FROM (SELECT DISTINCT feature FROM {groups} one WHERE feature IS NOT NULL) feature
        """,
        groups=groups,
    )


def holding_features(incidence: Incidence, questions: Questions, groups: Sql, features: Relation, most: int) -> Step:
    """Find, for each rule and block, the `numbers` of the features with a group in which the rule holds."""
    by_position = sql(
        """
        (SELECT array_agg(coalesce(number, -1) ORDER BY position)
         FROM {groups} one LEFT JOIN {features} feature USING (feature))
        """,
        groups=groups,
        features=features,
    )
    return Step(
        "holding_features",
        f"""
        SELECT id, numbers
        FROM (SELECT *, sum(cardinality(numbers)) OVER (ROWS UNBOUNDED PRECEDING) AS so_far
              FROM (SELECT id, array_remove(array(SELECT DISTINCT ({{by_position}})[position + 1]
                                                  FROM ({{positions}}) found), -1) AS numbers
                    FROM {{blocks}} block, LATERAL ({{questions}} AND {in_shard("id")} OFFSET 0) question
                    OFFSET 0) rule) rule
        WHERE {{fits}} AND cardinality(numbers) > 0
        """,
        by_position=by_position,
        positions=positions(Sql("body_bits & head_bits")),
        blocks=blocks(incidence),
        questions=questions.with_bits(),
        fits=refuse_above(Sql("so_far"), most),
    )


def pair_count(holding: Relation) -> Step:
    return Step("pair_count", "SELECT coalesce(sum(cardinality(numbers)), 0) FROM {holding} rule", holding=holding)


def feature_result(rules: Sql, shown: Mapping[str, Sql], holding: Relation, features: Relation, name: str) -> Step:
    """Write each rule with the `shown` columns, and its features as rule elements of that `name`."""
    return Step(
        "rules_with_features",
        """
        SELECT id, {shown},
               array(SELECT (SELECT jsonb_agg({prefix} || feature ORDER BY number) FROM {features} feature) ->> number
                     FROM (SELECT DISTINCT unnest(numbers) AS number
                           FROM ROWS FROM (unnest(found) AS (numbers integer[])) ORDER BY 1) feature) AS feature
        FROM {rules} rule
        LEFT JOIN (SELECT id, array_agg(ROW(numbers)) AS found FROM {holding} rule GROUP BY id) holding USING (id)
        """,
        shown=select_list(shown),
        prefix=f"{name}=",
        features=features,
        rules=rules,
        holding=holding,
    ).with_settings(**HASH_JOINS)
