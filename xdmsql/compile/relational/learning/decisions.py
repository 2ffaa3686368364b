"""The individuals with their classes, and a relational model's decisions about them, as SQL."""

from collections.abc import Mapping, Sequence

from xdmsql.compile.columns import in_one_spelling
from xdmsql.compile.relational.atomsets import Atom, Atomset
from xdmsql.compile.relational.coverage import key_names
from xdmsql.compile.relational.learning.aggregates import Question, passing_queries
from xdmsql.compile.relational.query_text import QueryWriter, individuals_query
from xdmsql.compile.relational.relations import Key, Relations, RelationSchema, Source
from xdmsql.compile.xpath.scalars import Text, trimmed
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, identifier, joined, sql, union_all


def unit_name(key: Key) -> Sql:
    return Sql("k0") if len(key.columns) == 1 else sql("concat_ws(',', {names})", names=key_names(key))


def unit_type(key: Key, relations: Relations) -> str:
    return relations[key.relation].types[key.columns[0]] if len(key.columns) == 1 else "text"


def values_by_key(
    atomset: Atomset, variable: int, key: Key, relations: Relations, sources: Mapping[str, Source]
) -> Sql:
    """Give each individual the `value` that a variable takes as trimmed text, and whether it takes `several`."""
    literals = [key.atom, *atomset]
    writer = QueryWriter(relations, sources, literals)
    text, values = writer.select(literals, (), {})
    value = sql("{value}::text", value=in_one_spelling(Sql(values[variable].code), values[variable].type))
    found = """FROM (SELECT {keys}, nullif({value}, '') COLLATE "C" {rows}) found ({names}, value)"""
    is_own_row = len(writer.rows) == 1 and relations[key.relation].primary_key == key.columns
    return sql(
        f"SELECT *, false AS several {found}"
        if is_own_row
        else f"SELECT {{names}}, min(value) AS value, min(value) <> max(value) AS several {found} GROUP BY {{names}}",
        names=key_names(key),
        keys=Sql(", ".join(values[number].code for number in range(len(key.columns)))),
        value=trimmed(Text(value)) if values[variable].type == "text" else value,
        rows=Sql(text),
    )


def truth_by_key(atomset: Atomset, key: Key, relations: Relations, sources: Mapping[str, Source]) -> Sql:
    """Give the `value` 'true' to the individuals that an atomset holds for, as rows like those of `values_by_key`."""
    return sql(
        "SELECT *, 'true' AS value, false AS several FROM ({holding}) found ({names})",
        holding=Sql(individuals_query(atomset, key, relations, sources)),
        names=key_names(key),
    )


def labels_by_key(labels: Relation, match: Sql, people: Relation, key: Key) -> Sql:
    """Give rows like those of `values_by_key` from a table with a `label`, which `match` joins as `class`."""
    return sql(
        """
        SELECT {names}, label AS value, false AS several
        FROM {people} individual JOIN {labels} class ON {match}
        """,
        names=key_names(key),
        people=people,
        labels=labels,
        match=match,
    )


def units(people: Relation, key: Key, labels: Sql | None, otherwise: str | None, folds: Sql | None) -> Step:
    """List the individuals, with ids from 1, labels and folds. Those that `labels` leaves out get `otherwise`."""
    columns, joins = [], []
    for name, query, default in (("label", labels, otherwise), ("fold", folds, None)):
        parts = {"name": Sql(name), "query": query, "default": default, "names": key_names(key)}
        found = "coalesce({name}.value, {default}) AS {name}, {name}.several AS several_{name}s"
        columns.append(sql(found if query else "NULL::text AS {name}, false AS several_{name}s", **parts))
        if query:
            joins.append(sql("LEFT JOIN ({query}) {name} USING ({names})", **parts))
    return Step(
        "units",
        "SELECT individual::bigint + 1 AS id, {unit} AS unit, {columns}, {names} FROM {people} individual {joins}",
        unit=unit_name(key),
        columns=joined(", ", columns),
        names=key_names(key),
        people=people,
        joins=joined("\n", joins),
    ).with_settings(**HASH_JOINS)


def ambiguous_units(table: Relation) -> Step:
    return Step(
        "ambiguous_units",
        """
        SELECT unit::text, CASE WHEN several_labels THEN 'classes' ELSE 'folds' END
        FROM {table} unit WHERE several_labels OR several_folds ORDER BY id LIMIT 1
        """,
        table=table,
    )


def class_counts(table: Sql, most: int) -> Step:
    return Step(
        "classes",
        'SELECT label, count(*) FROM {table} unit GROUP BY 1 ORDER BY label COLLATE "C" NULLS FIRST LIMIT {most}',
        table=table,
        most=most,
    )


def no_number(table: Relation) -> Step:
    """Find the first unit whose label cannot be a regression's value."""
    # The bounds keep squares within a float. In the pattern, they would take 50 ms to compile.
    return Step(
        "no_number",
        """
        SELECT unit::text, label FROM {table} unit
        WHERE label !~ {number} OR length(label) > 200 OR length(label) > 50 AND label ~ '^[-+]?[0-9]{{51}}'
        ORDER BY id LIMIT 1
        """,
        table=table,
        number=r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9][0-9]?)?$",
    )


def among(table: Relation, chosen: Relation | None) -> Sql:
    if chosen is None:
        return table
    return sql("(SELECT * FROM {table} unit WHERE id IN (SELECT id FROM {chosen} chosen))", table=table, chosen=chosen)


def as_relation(name: str, people: Sql, key: Key, relations: Relations) -> tuple[RelationSchema, Source, Atom]:
    """Make a relation of some individuals, with the atom that joins each to its row there."""
    types = {column: relations[key.relation].types[column] for column in key.columns}
    schema = RelationSchema(name, types, primary_key=key.columns, full=set(types))
    source = Source(people.code, {column: f"k{number}" for number, column in enumerate(key.columns)})
    return schema, source, Atom(name, tuple((column, number) for number, column in enumerate(key.columns)))


def examples(table: Sql, classes: Sequence[str]) -> Step:
    """List each individual that has a label, with its `class` as a number from 0, or without classes its `value`."""
    outcome = "array_position({classes}, label) - 1 AS class" if classes else "label::float8 AS value"
    return Step(
        "examples",
        "SELECT id::integer - 1 AS individual, {outcome} FROM {table} unit WHERE label IS NOT NULL ORDER BY id",
        outcome=sql(outcome, classes=array(classes, "text")),
        table=table,
    )


def is_passed(number: int) -> Sql:
    """Write, for the rule of `decided`, the condition that the question with a number from 0 holds."""
    return sql("{number} = ANY (passed)", number=number + 1)


def decided(
    people: Sql, questions: Sequence[Question], rule: Sql, key: Key, relations: Relations, sources: Mapping[str, Source]
) -> Sql:
    """Give the rows of `people`, which has k0, k1, …, the number of their `rule`.

    Each question is at most one pass over its tables, so nothing depends on indexes.
    """
    if not questions:
        return sql("SELECT *, {rule} AS rule FROM {people} individual", rule=rule, people=people)
    return sql(
        """
        SELECT individual.*,
          {rule} AS rule
        FROM {people} individual LEFT JOIN (
          SELECT {names}, array_agg(test) AS passed FROM (
            {passing}
          ) passing ({names}, test) GROUP BY {names}
        ) tests USING ({names})
        """,
        rule=rule,
        people=people,
        names=key_names(key),
        passing=union_all(map(Sql, passing_queries(questions, key, relations, sources))),
    )


def first_that_holds(conditions: Sequence[Sql]) -> Sql:
    """Write the number, from 1, of the first condition that holds, or else the number after the last."""
    whens = (sql("WHEN {condition} THEN {n}", condition=one, n=number) for number, one in enumerate(conditions, 1))
    template = "CASE\n  {whens}\n  ELSE {last}\nEND" if conditions else "{last}"
    return sql(template, whens=joined("\n", whens), last=len(conditions) + 1)


def scores(decisions: Sql, outcomes: Sql, *, is_timed: bool) -> Sql:
    return sql(
        "SELECT id, unit, {time}label, {outcomes}, rule FROM ({decisions} OFFSET 0) decided",
        time=Sql("time, " if is_timed else ""),
        outcomes=outcomes,
        decisions=decisions,
    )


def public_people(key: Key, relations: Relations, sources: Mapping[str, Source]) -> Sql:
    return sql(
        "(SELECT * FROM ({keys}) key ({names}))",
        keys=Sql(individuals_query((), key, relations, sources)),
        names=key_names(key),
    )


def standalone(
    definitions: Sequence[str], decisions: Sql, key: Key, outcomes: Sql, probabilities: Sequence[Sql]
) -> Sql:
    """Write the query that scores all individuals. A regression has no `probabilities`."""
    keys = (sql("{k} AS {name}", k=Sql(f"k{n}"), name=identifier(column)) for n, column in enumerate(key.columns))
    shown = "prediction AS class, confidence, rule" if probabilities else "prediction AS value, rule"
    return sql(
        """
        {definitions}SELECT {keys}, {shown}
        FROM (
          {decisions}
          OFFSET 0
        ) decided, LATERAL (SELECT {outcomes}) outcome
        """,
        definitions=Sql("WITH " + ",\n".join(definitions) + "\n" if definitions else ""),
        keys=joined(", ", keys),
        shown=joined(", ", [Sql(shown), *probabilities]),
        decisions=decisions,
        outcomes=outcomes,
    )
