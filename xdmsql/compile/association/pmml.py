"""The queries whose rows, joined together, are a PMML AssociationModel."""

from collections.abc import Sequence

from xdmsql.compile import columns
from xdmsql.compile.xml_text import xml_attribute
from xdmsql.schema.layout import Table
from xdmsql.steps import HASH_JOINS, Sql, Step, joined, sql, union_all

_RULE_MEASURES = ("lift", "leverage")


def partitions(table: Table) -> Step:
    """List each partition's value, number of groups, least support and confidence, and rows without a support."""
    held = {column.name for column in table.columns}
    return Step(
        "partitions",
        """
        SELECT {partition}, round(max(count / nullif(support, 0)))::bigint, min(support), min({confidence}),
               count(*) - count(support)
        FROM {rows} result GROUP BY 1 ORDER BY min(id)
        """,
        partition=Sql("partition" if "partition" in held else "NULL::text"),
        confidence=Sql("confidence" if "confidence" in held else "0"),
        rows=columns.rows_of(table),
    )


def association_model(table: Table, partition: str | None, names: Sequence[str], start: str, schema: str) -> Step:
    """Write a model up to its end tag. `start` is its start tag without the sizes and the >."""
    held = {column.name for column in table.columns}
    has_rules = "body" in held
    sides = {"body": "body_labels", "head": "head_labels"} if has_rules else {"items": "labels"}
    labelled = [
        f"SELECT unnest({side}), unnest({labels}) FROM result" for side, labels in sides.items() if labels in held
    ]
    itemsets = (
        "SELECT row_number() OVER (ORDER BY members) AS id, members, NULL::float8 AS support "
        "FROM (SELECT body FROM result UNION SELECT head FROM result) side (members)"
        if has_rules
        else "SELECT id, items AS members, support FROM result"
    )
    sizes = {"numberOfItems": "item", "numberOfItemsets": "itemset", "numberOfRules": f"result WHERE {has_rules}"}
    opening = sql(
        r"SELECT {start} || {sizes} || E'>\n' || {schema}",
        start=start,
        sizes=_numbers({name: f"(SELECT count(*) FROM {rows})" for name, rows in sizes.items()}),
        schema=schema,
    )
    return Step(
        "association_model",
        """
        WITH result AS NOT MATERIALIZED (SELECT * FROM {rows} result WHERE {in_partition}),
             itemset AS MATERIALIZED ({itemsets}),
             item AS MATERIALIZED (
                 SELECT row_number() OVER (ORDER BY member COLLATE "C") AS id, member, min(label) AS label
                 FROM ({members}) item (member, label) GROUP BY member)
        {elements}
        """,
        rows=columns.rows_of(table),
        in_partition=Sql("true") if partition is None else sql("partition = {value}", value=partition),
        itemsets=Sql(itemsets),
        members=union_all(map(Sql, ["SELECT unnest(members), NULL::text FROM itemset", *labelled])),
        elements=union_all([opening, _items(names), _itemsets(), *([_rules()] if has_rules else [])]),
    ).with_settings(**HASH_JOINS)


def _items(names: Sequence[str]) -> Sql:
    member = Sql("member")
    attributes = {"value": member, "mappedValue": Sql("label")}
    if len(names) > 1:
        attributes |= {"field": Sql("split_part(member, '=', 1)"), "category": columns.without_name(member)}
    return sql(
        r"(SELECT '<Item' || {id} || {attributes} || E'/>\n' FROM item ORDER BY id)",
        id=_numbers({"id": "id"}),
        attributes=joined(" || ", (xml_attribute(name, value) for name, value in attributes.items())),
    )


def _itemsets() -> Sql:
    return sql(
        r"""
        (SELECT '<Itemset' || {attributes} || '>'
                || coalesce((SELECT string_agg('<ItemRef itemRef="' || (ids ->> member) || '"/>', '')
                             FROM unnest(members) member), '') || E'</Itemset>\n'
         FROM (SELECT *, (SELECT jsonb_object_agg(member, id) FROM item) AS ids
               FROM (SELECT * FROM itemset ORDER BY id) itemset OFFSET 0) itemset)
        """,
        attributes=_numbers({"id": "id", "numberOfItems": "cardinality(members)", "support": "support"}),
    )


def _rules() -> Sql:
    sides = {"id": "id", "antecedent": "antecedent", "consequent": "consequent", "support": "support"}
    # The confidence is required, and undefined where no group has the body.
    measures = {"confidence": "coalesce(confidence, 'NaN')"} | {name: name for name in _RULE_MEASURES}
    return sql(
        r"""
        (SELECT '<AssociationRule' || {attributes} || E'/>\n'
         FROM (SELECT result.id, body.id AS antecedent, head.id AS consequent, result.support, confidence, {measures}
               FROM result
               JOIN itemset body ON body.members = result.body
               JOIN itemset head ON head.members = result.head
               ORDER BY 1) rule)
        """,
        attributes=_numbers(sides | measures),
        measures=Sql(", ".join(_RULE_MEASURES)),
    )


def _numbers(attributes: dict[str, str]) -> Sql:
    written = (xml_attribute(name, Sql(f"{value}::text"), may_need_escapes=False) for name, value in attributes.items())
    return joined(" || ", written)
