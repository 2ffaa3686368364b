"""The steps that turn a stored rule set into questions about groups, and the answers back into a rule set."""

from collections.abc import Mapping, Sequence

from xdmsql.compile.association.basket_tables import by_part
from xdmsql.compile.rule_pruning import COUNTS
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, array_text, identifier, joined, lookup, sql

SIDES = ("body", "head")

Filling = tuple[int, Sequence[int]]  # the number of a shape, and the items for its variables


def chosen_rules(rules: Sql, ids: Sql) -> Step:
    return Step(
        "chosen_rules",
        "SELECT * FROM {rules} rule WHERE id IN (SELECT id::bigint FROM ({ids}) chosen)",
        rules=rules,
        ids=ids,
    )


def members(rules: Sql, side: str) -> Step:
    """List the different members of one side, each with the size of the longest side that has it."""
    return Step(
        f"{side}_members",
        """
        SELECT member, max(size)
        FROM (SELECT unnest(side) AS member, cardinality(side) AS size
              FROM (SELECT DISTINCT {side} AS side FROM {rules} rule) side) member
        GROUP BY member ORDER BY member COLLATE "C"
        """,
        side=Sql(side),
        rules=rules,
    )


def side_texts(rules: Sql, side: str) -> Step:
    """List each text on one side of a Boolean rule set, and the first rule with it."""
    return Step(
        f"{side}_texts", "SELECT {side}, min(id) FROM {rules} rule GROUP BY 1 ORDER BY 2", side=Sql(side), rules=rules
    )


def of_itemsets(rules: Sql, numbers: Sequence[Mapping[str, int]], first_head_shape: int) -> Sql:
    """Make questions of plain rules, whose shapes go by size. `numbers` has each side's item for each member."""
    items = "array(SELECT ({numbers} ->> member)::integer FROM unnest({side}) member)"
    body, head = (sql(items, numbers=lookup(one), side=Sql(side)) for one, side in zip(numbers, SIDES, strict=True))
    return sql(
        """
        SELECT id, coalesce(cardinality(body), 0) AS body_shape, {body} AS body,
               {first} + coalesce(cardinality(head), 0) AS head_shape, {head} AS head
        FROM {rules} rule
        """,
        body=body,
        head=head,
        first=first_head_shape,
        rules=rules,
    )


def of_formulas(rules: Sql, fillings: Sequence[Mapping[str, Filling]]) -> Sql:
    """Make questions of Boolean rules. `fillings` has, for each side, what each text stands for."""
    body, head = (
        sql("unnest({texts}, {rest})", texts=array(side, "text"), rest=_columns(list(side.values())))
        for side in fillings
    )
    return sql(
        """
        SELECT id, body.shape AS body_shape, body.items::integer[] AS body,
               head.shape AS head_shape, head.items::integer[] AS head
        FROM {rules} rule
        JOIN {body} body (text, shape, items) ON body.text = coalesce(rule.body, '')
        JOIN {head} head (text, shape, items) ON head.text = coalesce(rule.head, '')
        """,
        rules=rules,
        body=body,
        head=head,
    )


def of_queries(bodies: Sequence[Filling], heads: Sequence[Filling]) -> Sql:
    return sql(
        """
        SELECT id, body_shape, body::integer[], head_shape, head::integer[]
        FROM unnest({bodies}, {heads}) WITH ORDINALITY query (body_shape, body, head_shape, head, id)
        """,
        bodies=_columns(bodies),
        heads=_columns(heads),
    )


def listed(cells: Mapping[str, Sequence[str | None]]) -> Sql:
    """Select rows with these columns of text, and an id from 1."""
    return sql(
        "(SELECT * FROM unnest({columns}) WITH ORDINALITY listed ({names}, id))",
        columns=joined(", ", (sql("{texts}::text[]", texts=array_text(texts)) for texts in cells.values())),
        names=joined(", ", map(identifier, cells)),
    )


def _columns(fillings: Sequence[Filling]) -> Sql:
    shapes, items = (shape for shape, _ in fillings), (array_text(items) for _, items in fillings)
    return joined(", ", [array(shapes, "integer"), array(items, "text")])


def in_own_parts(questions: Sql, rules: Sql, parts: Sql) -> Sql:
    """Give each question the part of its rule, and drop those whose partition the data lacks."""
    return sql(
        """
        SELECT question.*, part FROM ({questions}) question JOIN {rules} rule USING (id)
        JOIN {parts} part ON part.partition::text = rule.partition
        """,
        questions=questions,
        rules=rules,
        parts=parts,
    )


def stored(questions: Sql) -> Step:
    return Step("questions", "{questions}", questions=questions).with_settings(**HASH_JOINS)


def index_parts(questions: Relation) -> Step:
    return Step("index_parts", "CREATE INDEX ON {questions} (part); ANALYZE {questions}", questions=questions)


def with_counts(rules: Sql, shown: Sequence[str], counted: Relation, parts: Sql, *, in_each_part: bool) -> Sql:
    """Select rules as `rule_pruning` takes them, with their id as `tie`. One that meets no group counts 0."""
    columns = [identifier("rule", name) for name in shown]
    if in_each_part:
        columns.append(Sql("part.partition::text"))
    return sql(
        """
        (SELECT id AS tie, {shown}, coalesce(part, 0) AS part, coalesce(counted.count, 0) AS count,
                coalesce(body_count, 0) AS body_count, coalesce(head_count, 0) AS head_count,
                coalesce(groups, 0) AS groups, cases
         FROM {rules} rule {join} {counted} counted USING (id) LEFT JOIN {parts} part USING (part))
        """,
        shown=joined(", ", columns),
        rules=rules,
        join=Sql("JOIN" if in_each_part else "LEFT JOIN"),
        counted=counted,
        parts=parts,
    )


def with_support(rules: Sql, min_weights: Sequence[int]) -> Sql:
    least = by_part(min_weights, "bigint", Sql("part"))
    return sql("(SELECT * FROM {rules} rule WHERE count >= {least})", rules=rules, least=least)


def with_prefix(side: str, prefix: str) -> Sql:
    """Write a side's bare members as name=value."""
    return sql("array(SELECT {prefix} || unnest({side}))", prefix=prefix, side=identifier(side))


def measure_columns(names: Sequence[str], *, some_headless: bool) -> Sql:
    """Write a select list of measures. A query without a head has only the first, which is the support."""
    if not some_headless:
        return COUNTS.columns(names)
    template = "CASE WHEN head IS NOT NULL THEN {value} END AS {name}"
    of_rules = (sql(template, value=COUNTS.value(name), name=Sql(name)) for name in names[1:])
    return joined(",\n", [COUNTS.columns(names[:1]), *of_rules])


def select_list(columns: Mapping[str, Sql]) -> Sql:
    return joined(", ", (sql("{v} AS {n}", v=value, n=identifier(name)) for name, value in columns.items()))


def measured_result(rules: Sql, order: str | None, shown: Mapping[str, Sql], measures: Sql) -> Step:
    """Write rules with their measures, numbered in that `order`, or else by `tie`."""
    return Step(
        "rules",
        "SELECT {id} AS id, {shown}, {measures} FROM {rules} rule",
        id=Sql(f"row_number() OVER (ORDER BY {order})" if order else "tie"),
        shown=select_list(shown),
        measures=measures,
        rules=rules,
    ).with_settings(**HASH_JOINS)
