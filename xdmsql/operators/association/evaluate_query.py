"""EVALUATE-QUERY, which counts the groups for which Boolean queries hold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from xdmsql.compile.association import rule_questions as steps
from xdmsql.compile.association.formulas import ALWAYS, Atom, Formula, atoms, substituted, written
from xdmsql.errors import InputError
from xdmsql.language.grammar import SOURCE, Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import TEXT
from xdmsql.operators.association.basket_reading import read_baskets
from xdmsql.operators.association.formula_counting import FormulaCounter
from xdmsql.operators.association.grammar import GROUP_CLAUSES, SCHEMA_CONTENT
from xdmsql.operators.association.item_lookup import QueryItems
from xdmsql.operators.association.kinds import PARTITION_COLUMN, QUERIES
from xdmsql.operators.association.measured_results import measured, meeting, note_groups, optional_measures
from xdmsql.operators.association.query_parser import Query, QueryText
from xdmsql.operators.measures import rule_choice
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.operators.units.unit_names import named_groups
from xdmsql.schema.layout import Column, Layout, row_count
from xdmsql.steps import identifier


def evaluate_queries(statement: Clause, context: Context) -> dict[str, Layout]:
    clauses, measures = statement.all("QUERY"), statement.find("MEASURES")
    texts = [QueryText(clause.text, clause.place) for clause in clauses]
    given, names, choice = [text.parsed() for text in texts], _names(clauses), rule_choice(measures)
    if choice.thresholds or choice.prunes or (measures and measures.find("MEASURE")):
        headless = [text for text, query in zip(texts, given, strict=True) if not query.head]
        if headless:
            raise headless[0].error(0, "only a rule, such as a => b, has measures other than the support.")
    counter, items = _data(statement, context, given)
    queries = [_spelled(query, text, items) for query, text in zip(given, texts, strict=True)]
    baskets = counter.baskets
    note_groups(context, baskets)
    numbering, questions = counter.about([(query.body, query.head or ALWAYS) for query in given], items)
    counted = counter.counted(counter.incidence(numbering.items, weighed=True), questions)
    cells: dict[str, Sequence[str | None]] = {"name": names, "query": list(map(str, queries))}
    rules = [query if query.head else None for query in queries]
    if has_rules := any(rules):
        cells["body"] = [written(rule.body) if rule else None for rule in rules]
        cells["head"] = [written(rule.head or ALWAYS) if rule else None for rule in rules]
    rows = steps.with_counts(steps.listed(cells), list(cells), counted, counter.parts, in_each_part=baskets.partitioned)
    columns = [PARTITION_COLUMN] if baskets.partitioned else []
    columns += (Column(name, "text") for name in cells)
    layout = measured(
        context,
        baskets,
        QUERIES,
        meeting(rows, measures, choice, baskets),
        choice if has_rules else replace(choice, columns=("support",)),
        [(column, identifier(column.name)) for column in columns],
        keeps_ids=not baskets.partitioned,
        some_headless=has_rules and not all(rules),
    )
    if not row_count(layout):
        context.note("Warning: the result is empty, because no query meets the thresholds.")
    return {statement.one("OUTPUT")["Name"]: layout}


def _names(clauses: Sequence[Clause]) -> list[str]:
    names: dict[str, None] = {}
    for number, clause in enumerate(clauses, 1):
        if (name := clause.get("name", "").strip() or f"q{number}") in names:
            raise InputError(f"Two queries have the name {name}. Rename one.", clause.place)
        names[name] = None
    return list(names)


def _data(statement: Clause, context: Context, queries: Sequence[Query]) -> tuple[FormulaCounter, QueryItems]:
    members = {str(atom.item) for one in queries for side in (one.body, one.head or ALWAYS) for atom in atoms(side)}
    baskets = read_baskets(statement, context, [statement.one("ITEMSET-SCHEMA")], ranges_of=members)
    return FormulaCounter(context.runner, baskets), QueryItems(context.runner, baskets, members)


def _spelled(query: Query, text: QueryText, items: QueryItems) -> Query:
    """Write each item of a query as results write it."""

    def spelled(atom: Atom) -> Formula:
        try:
            return Atom(items.text(items.known(atom)))
        except InputError as error:
            raise text.error(atom.at, error.message) from None

    return Query(substituted(query.body, spelled), query.head and substituted(query.head, spelled))


def _why(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    query = QueryText(row["query"]).parsed()
    # All the queries, since the ranges that they name decide together where numbers are cut.
    others = [QueryText(clause.text).parsed() for clause in statement.all("QUERY")]
    counter, items = _data(named_groups(statement, context), context, [query, *others])
    return counter.reasons(counter.holding(query.body, query.head or ALWAYS, items), row.get("partition"))


EVALUATE_QUERY = Operator(
    Element(
        "EVALUATE-QUERY",
        "Counts the groups for which queries hold, and measures rules between queries.",
        children=(
            SOURCE,
            *GROUP_CLAUSES,
            Element("ITEMSET-SCHEMA", "Where the data has the items.", children=SCHEMA_CONTENT[:1]),
            Element(
                "QUERY",
                'Items with AND, OR, NOT and brackets, such as beer AND NOT "rye bread"; or a rule, beer => NOT milk.',
                (Attribute("name", TEXT),),
                repeats=True,
                has_text=True,
            ),
            optional_measures(),
            output("QUERIES"),
        ),
    ),
    evaluate_queries,
    """
    <EVALUATE-QUERY>
      <SOURCE item="purchases"/>
      <GROUPING select="ROW" common-value="@receipt"/>
      <ITEMSET-SCHEMA><RULE-ELEMENT name="product" select="@product"/></ITEMSET-SCHEMA>
      <QUERY name="dry">bread AND NOT (butter OR jam)</QUERY>
      <QUERY name="drinkers">tea OR milk => NOT jam</QUERY>
      <OUTPUT Name="answers"/>
    </EVALUATE-QUERY>
    """,
    _why,
)
