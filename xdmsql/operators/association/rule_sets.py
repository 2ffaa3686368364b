"""A rule set as the input of a statement."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from xdmsql.compile.association import rule_questions as steps
from xdmsql.compile.association.formula_bits import Questions
from xdmsql.compile.association.formulas import ALWAYS, AND, OR, Atom, Compound, Formula, atoms
from xdmsql.compile.association.rule_questions import SIDES
from xdmsql.compile.columns import rows_of
from xdmsql.compile.selection import Selection
from xdmsql.errors import InputError, listed, located
from xdmsql.language.grammar import SOURCE, Attribute, Element
from xdmsql.language.statement import Clause
from xdmsql.language.values import XPATH
from xdmsql.language.xpath import XPath, attribute
from xdmsql.language.xpath_parser import parse_xpath
from xdmsql.operators.association.basket_reading import read_baskets
from xdmsql.operators.association.formula_counting import FormulaCounter, Numbering
from xdmsql.operators.association.grammar import SCHEMA_CONTENT, side_schemas
from xdmsql.operators.association.item_lookup import RuleItems
from xdmsql.operators.association.kinds import (
    BOOLEAN_RULE_SET,
    FINDING_COLUMNS,
    RECOMMENDER,
    RULE_COLUMNS,
    RULE_FINDINGS,
    RULE_SET,
)
from xdmsql.operators.association.query_parser import Query, QueryText
from xdmsql.operators.protocol import Context, Reasons
from xdmsql.operators.units.unit_names import named_groups
from xdmsql.postgres.runner import Runner
from xdmsql.results.kind import Kind
from xdmsql.results.reading import as_result
from xdmsql.schema.layout import Column, Layout, TabularLayout
from xdmsql.steps import Sql

RULE_SECTION = Element(
    "RULE-SECTION",
    "The rules, mined or written by hand.",
    children=(
        SOURCE,
        Element(
            "RULES",
            'Takes only the rules that meet a condition, such as "@id = 3" or "LIFT/@value > 2".',
            (Attribute("where", XPATH, required=True),),
            optional=True,
        ),
    ),
)
GIVEN_SCHEMA = Element(
    "RULE-SCHEMA",
    "Where the data has the items that the rules name.",
    children=(
        Element("BODY-SCHEMA", "Those of the bodies.", children=SCHEMA_CONTENT[:1]),
        Element("HEAD-SCHEMA", "Those of the heads.", children=SCHEMA_CONTENT[:1]),
    ),
)
_KINDS = {kind.name: kind for kind in (RULE_SET, BOOLEAN_RULE_SET, RECOMMENDER)} | {RULE_FINDINGS.name: RULE_SET}


@dataclass(frozen=True)
class RuleSet:
    runner: Runner
    name: str
    kind: Kind
    columns: Mapping[str, Column]
    names: Sequence[str]  # of its rule elements
    rows: Sql
    variants: Sql | None = None  # of findings

    @property
    def is_boolean(self) -> bool:
        return self.kind is BOOLEAN_RULE_SET

    @property
    def is_partitioned(self) -> bool:
        return "partition" in self.columns

    @property
    def shown(self) -> list[Column]:
        """The columns that say which rule a row is."""
        return [self.columns[name] for name in RULE_COLUMNS if name in self.columns]

    @cached_property
    def members(self) -> list[str]:
        if self.is_boolean:
            found = (str(atom.item) for side in self._formulas for one in side.values() for atom in atoms(one))
            return list(dict.fromkeys(found))
        return list(dict.fromkeys(member for side in self._sizes for member in side))

    @property
    def named_members(self) -> list[str]:
        """The members, each written as name=value."""
        return [f"{self.names[0]}={member}" for member in self.members] if len(self.names) == 1 else self.members

    def questions(self, counter: FormulaCounter, *, any_of_head: bool = False) -> tuple[Numbering, Questions]:
        """Turn the rules into questions about the counter's baskets, under the rules' own ids."""
        if self.is_partitioned and not counter.baskets.partitioned:
            raise InputError(f"'{self.name}' has rules for each partition, so the data needs PARTITION (--partition).")
        item_of, numbering = RuleItems(self.runner, counter.baskets, self.members, self.names), Numbering()
        if self.is_boolean:
            fillings = [
                {text: numbering.filling(formula, item_of, side) for text, formula in formulas.items()}
                for side, formulas in enumerate(self._formulas)
            ]
            query, shapes = steps.of_formulas(self.rows, fillings), [*numbering.shapes, ALWAYS]
        else:
            numbers = [
                {member: numbering.item(item_of(Atom(member), side)) for member in sizes}
                for side, sizes in enumerate(self._sizes)
            ]
            bodies, heads = (
                [Compound(connective if size else AND, tuple(map(Atom, range(size)))) for size in range(longest + 1)]
                for connective, sizes in zip((AND, OR if any_of_head else AND), self._sizes, strict=True)
                for longest in [max(sizes.values(), default=0)]
            )
            query, shapes = steps.of_itemsets(self.rows, numbers, len(bodies)), [*bodies, *heads]
        if self.is_partitioned:
            query = steps.in_own_parts(query, self.rows, counter.parts)
        rows = self.runner.run(steps.stored(query))
        return numbering, counter.questions(rows, shapes, by_part=self.is_partitioned)

    @cached_property
    def _sizes(self) -> list[dict[str, int]]:
        """For each side, the size of the longest one that has each member."""
        return [dict(self.runner.fetch(steps.members(self.rows, side))) for side in SIDES]

    @cached_property
    def _formulas(self) -> list[dict[str, Formula]]:
        def formula(text: str | None, rule: int) -> Formula:
            with located(None, f"Rule {rule} of '{self.name}':"):
                return formula_of(text)

        texts = (self.runner.fetch(steps.side_texts(self.rows, side)) for side in SIDES)
        return [{text or "": formula(text, rule) for text, rule in side} for side in texts]


def rule_set_of(runner: Runner, name: str, layout: Layout) -> RuleSet:
    rules = as_result(runner, name, layout)
    if not isinstance(rules, TabularLayout) or rules.kind not in _KINDS:
        raise InputError(f"'{name}' is of the kind {rules.kind}, and not a rule set: {listed(_KINDS)}.")
    table = rules.tables[0]
    evidence = FINDING_COLUMNS if rules.kind == RULE_FINDINGS.name else ()
    columns = {column.name: column for column in table.columns if column not in evidence}
    variants = rows_of(rules.tables[1]) if evidence else None
    return RuleSet(runner, name, _KINDS[rules.kind], columns, rules.element_names, rows_of(table), variants)


def read_rules(section: Clause, context: Context) -> RuleSet:
    source = section.one("SOURCE")
    item = context.whole_item(source)
    with located(source.place):
        rules = rule_set_of(context.runner, item.name, item.layout)
    if not (chosen := section.find("RULES")):
        return rules

    def ids(selection: Selection) -> Sql:
        selection.descend(XPath(parse_xpath("RULES/RULE" if item.layout.kind == RULE_FINDINGS.name else "RULE")))
        has_ids = "id" in selection.attribute_names()
        number = XPath(attribute("id") if has_ids else parse_xpath("count(preceding-sibling::RULE) + 1"))
        return selection.values({"id": number}, chosen["where"]).query

    with context.select(source, ids) as query:
        rows = context.runner.run(steps.chosen_rules(rules.rows, query))
    if not rows.rows:
        raise InputError(
            f"No rule of '{item.name}' meets {chosen['where'].subject}. List them with show.", chosen.place
        )
    return replace(rules, rows=rows)


def formula_of(side: str | Sequence[str] | None) -> Formula:
    """Read a row's body or head, which is a query or the members of an itemset."""
    if not isinstance(side, str):
        return Compound(AND, tuple(map(Atom, side or ())))
    query = QueryText(side).parsed() if side.strip() else Query(ALWAYS, None)
    if query.head:
        raise InputError(f"One side of a rule cannot be a rule, as {side[:80]} is.")
    return query.body


def counter_for(
    members: Iterable[str], names: Sequence[str], section: Clause, statement: Clause, context: Context
) -> FormulaCounter:
    """Read the groups of `section`, with numbers cut into the ranges among the `members` of some rules."""
    schemas, feature = side_schemas(statement), section.find("EVALUATION-FEATURE")
    own = {element.get("name") for side in schemas for element in side.all("RULE-ELEMENT")}
    if len(names) == 1 and (len(own) > 1 or None in own):
        members = (f"{names[0]}={member}" for member in members)
    baskets = read_baskets(section, context, schemas, feature=feature["select"] if feature else None, ranges_of=members)
    return FormulaCounter(context.runner, baskets)


def groups_behind_rule(
    statement: Clause, context: Context, row: Mapping[str, Any], names: Sequence[str] = (), beside: Iterable[str] = ()
) -> Reasons:
    """List the groups for which a rule holds. Without `names`, its members are written as the schema's own.

    `beside` are the members of the rules that were measured with it, whose ranges bear on the weights.
    """
    section = named_groups(statement.find("DATA-SECTION") or statement, context)
    body, head = formula_of(row["body"]), formula_of(row["head"])
    members = [str(atom.item) for side in (body, head) for atom in atoms(side)]
    counter = counter_for([*members, *beside], names, section, statement, context)
    feature = section.find("EVALUATION-FEATURE")
    groups = counter.holding(body, head, RuleItems(context.runner, counter.baskets, members, names))
    return counter.reasons(groups, row.get("partition"), feature["name"].strip() if feature else None)
