"""The commands that mine itemsets and rules, and those that put rules to use."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from xdmsql.errors import InputError, did_you_mean
from xdmsql.language.options import (
    FIELD,
    Data,
    Number,
    Options,
    Texts,
    Values,
    Whole,
    argument,
    flag,
    option,
    repeated,
)
from xdmsql.language.values import COUNT, COUNT_OR_N, ITEM, SHARE, TEXT, XPATH, ValueType, keyword
from xdmsql.operators.commands import CERTAIN, SEARCH_LIMIT, Command, LimitOption, SourceArgument
from xdmsql.operators.shared_options import MeasureOption, RuleChoiceOptions, UnitOptions

if TYPE_CHECKING:
    from xdmsql.language.statement import XmlElement
    from xdmsql.operators.shortcuts.draft import Source

Bins = int | str | Sequence[int | str] | Mapping[str, int | Sequence[float]]

CONNECTIVES = ("AND", "OR", "NOT")
_BODY, _HEAD = "RULE-SCHEMA/BODY-SCHEMA", "RULE-SCHEMA/HEAD-SCHEMA"


def _connectives(text: str) -> tuple[str, ...]:
    words = re.findall(r"[^\s,]+", text.upper())
    for word in words or [""]:
        if word not in CONNECTIVES:
            raise InputError(f"is not a list of AND, OR and NOT.{did_you_mean(word, CONNECTIVES)}")
    return tuple(words)


class TaxonomyOptions(Options, heading="Taxonomy"):
    taxonomy: Data | None = option("An item with the categories of the items.", ITEM, into="TAXONOMY/@item")
    taxonomy_unit: str | None = option("Like --unit, for the taxonomy.", XPATH, into="TAXONOMY/MEMBER/@unit")
    member: str | None = option(
        "The taxonomy's column of items, if it has not their name and is not the first.",
        FIELD,
        into="TAXONOMY/MEMBER/@select",
    )
    level: Texts = repeated(
        "A column of categories, from the lowest up. By default, all others.", FIELD, into="TAXONOMY/LEVEL/@select"
    )
    parent: str | None = option(
        "In place of --level, the column with each member's parent.", FIELD, into="TAXONOMY/MEMBER/@parent"
    )


class ItemOptions(Options, heading="Baskets"):
    group: str | None = option(
        "What the units of one basket share. Without it, each unit is a basket.", FIELD, into="GROUPING/@common-value"
    )
    item: Texts = repeated(
        "What the items are: a name, an XPath, or @* for every column.", FIELD, commas=True, into="RULE-ELEMENT/@select"
    )
    ignore: Texts = repeated("A column that @* leaves out.", FIELD, commas=True, into="RULE-ELEMENT/@except")
    items_in: str | None = option(
        "Each row is a basket: of its cells, or of the headers whose cell is true or above zero.",
        keyword("CELLS", "HEADERS"),
        into="RULE-ELEMENT/@items-in",
    )
    split: str | None = option("What parts the items of a list in one value.", shown="SEP", into="RULE-ELEMENT/@split")
    label: Texts = repeated(
        "What to show beside each item, such as a product's name.", FIELD, into="RULE-ELEMENT/@label"
    )
    bins: Bins = repeated(
        "Cut numbers into ranges: 4, age=4, or at bounds, age=18,30,65.", COUNT, into="RULE-ELEMENT/@bins"
    )
    having: str | None = option(
        'A condition on each basket, such as "count(.) > 2 and sum(@price) < 100".', XPATH, into="GROUPING/@having"
    )


class TotalOptions(Options, heading="Baskets"):
    weight: str | None = option(
        'What a basket counts for: distinct, size, or a sum, like "quantity * price".', into="WEIGHT"
    )
    partition: str | None = option(
        "Take the baskets of each value apart, such as those of each country.", FIELD, at="PARTITION/@select"
    )
    min_groups: Whole | None = option("Leave out partitions with fewer baskets.", COUNT, at="PARTITION/@min-groups")


class BasketOptions(ItemOptions, TotalOptions, UnitOptions, TaxonomyOptions):
    """All the options that say what the baskets are."""


class SideOptions(Options, heading="Body and head"):
    body: Texts = repeated("Like --item, for the body only.", FIELD, commas=True, into=f"{_BODY}/RULE-ELEMENT/@select")
    head: Texts = repeated("Like --item, for the head only.", FIELD, commas=True, into=f"{_HEAD}/RULE-ELEMENT/@select")


class SearchOptions(Options, heading="The search"):
    support: Number | None = option(
        "The least share of baskets, such as 0.01 or 1%.", SHARE, into="MEASURES/SUPPORT/@threshold"
    )
    count: Whole | None = option(
        "The least number of baskets, or weight. With --partition, --support may join it.",
        COUNT,
        into="MEASURES/SUPPORT/@count",
    )
    level_support: Number | Sequence[Number] = repeated(
        "The support or count of each level of the taxonomy, from the lowest up.", SHARE, into="TAXONOMY/LEVEL"
    )
    same_level: bool = flag(
        "Put only items of one level of the taxonomy together.", word="NO", at="TAXONOMY/@cross-level"
    )
    bar: Values = repeated("An item to leave out.", shown="VALUE", into="BAR/@value")
    closed: bool = flag("Only from itemsets to which no item can be added at the same count.")
    maximal: bool = flag("Only from itemsets with no frequent superset.")
    limit: int | None = option(
        "The most itemsets or rules that a search may find. A run past it is refused.", COUNT, default=SEARCH_LIMIT
    )


class BooleanOptions(Options, heading="Boolean rules"):
    connectives: Texts | None = option(
        'Find Boolean rules with these, such as "AND OR NOT".',
        ValueType("connectives", _connectives),
        shown="TEXT",
        into="CONNECTIVES/@allow",
    )
    max_literals: Whole | None = option("The most items in a rule.", COUNT, default=3, at="CONNECTIVES/@max-literals")
    gain: Number | None = option(
        "How much better than any simpler one a rule must be.", SHARE, default="0.25", at="CONNECTIVES/@gain"
    )
    partners: Whole | None = option(
        "From how many of an item's best partners longer rules are made.", COUNT, default=10, at="CONNECTIVES/@partners"
    )
    keep_redundant: bool = flag("Keep rules that say no more than a simpler one.", word="NO", at="CONNECTIVES/@prune")


class ConfidenceOptions(RuleChoiceOptions, heading="Measures"):
    confidence: Number | None = option(
        "The least confidence. Findings have no default.",
        SHARE,
        default="0.5",
        always=True,
        at="MEASURES/CONFIDENCE/@threshold",
    )
    non_redundant: bool = flag("Drop rules that are no more confident than a shorter one.", at="MEASURES/NON-REDUNDANT")


class RuleShapeOptions(SideOptions, heading="Body and head"):
    body_where: str | None = option(
        "A condition on the units that give the body's items.", XPATH, into=f"{_BODY}/RULE-ELEMENT/@where"
    )
    head_where: str | None = option(
        "A condition on the units that give the head's items.", XPATH, into=f"{_HEAD}/RULE-ELEMENT/@where"
    )
    require_body: Values = repeated("An item that every body has.", shown="VALUE", at=f"{_BODY}/REQUIRE/@value")
    require_head: Values = repeated("An item that every head has.", shown="VALUE", at=f"{_HEAD}/REQUIRE/@value")
    bar_body: Values = repeated("An item that no body has.", shown="VALUE", at=f"{_BODY}/BAR/@value")
    bar_head: Values = repeated("An item that no head has.", shown="VALUE", at=f"{_HEAD}/BAR/@value")
    min_body: Whole | None = option("The fewest items in a body.", COUNT, default=1, at=f"{_BODY}/CARD/@min")
    max_body: Whole | None = option("The most items in a body.", COUNT_OR_N, default="N", at=f"{_BODY}/CARD/@max")
    min_head: Whole | None = option("The fewest items in a head.", COUNT, default=1, at=f"{_HEAD}/CARD/@min")
    max_head: Whole | None = option("The most items in a head.", COUNT_OR_N, default=1, at=f"{_HEAD}/CARD/@max")
    cluster: str | None = option(
        "What parts a basket into occasions, such as a date. A side lies within one.", FIELD, at="CLUSTER/@select"
    )
    head_cluster: str | None = option(
        "Where the head's occasion lies, beside the body's.",
        keyword("ANY", "SAME", "LATER", "NOT-EARLIER", "EARLIER", "NOT-LATER"),
        default="LATER",
        into="CLUSTER/@head",
    )
    condition: str | None = option(
        'What holds between each item of body and head, like "BODY/@price > HEAD/@price".',
        XPATH,
        into="RULE-SCHEMA/CONDITION/@where",
    )


class RuleOptions(BasketOptions, SearchOptions, ConfidenceOptions, RuleShapeOptions, BooleanOptions):
    """All the options that say how rules are mined."""


class MineRules(RuleOptions, SourceArgument, Command):
    """Find association rules: a short list of findings, or with --support or --count, all that reach it.

    >>> db.mine_rules("examples/sales.csv", group="invoice", item="product", support="30%", confidence=0.8)
    """

    everyday = ("group", "item", "support", "count", "confidence", "top", "where")

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.association.mining_statements import rules_statement

        return rules_statement(source, self)


class MineItemsets(BasketOptions, SearchOptions, SourceArgument, Command, heading="The search"):
    """Find frequent itemsets.

    >>> db.mine_itemsets("examples/sales.csv", group="invoice", item="product", count=2)
    """

    everyday = ("group", "item", "support", "count", "top", "where")

    require: Values = repeated("An item that every itemset has.", shown="VALUE", at="ITEMSET-SCHEMA/REQUIRE/@value")
    min_size: Whole | None = option("The fewest items in an itemset.", COUNT, default=1, at="ITEMSET-SCHEMA/CARD/@min")
    max_size: Whole | None = option(
        "The most items in an itemset.", COUNT_OR_N, default="N", at="ITEMSET-SCHEMA/CARD/@max"
    )
    top: Whole | None = option("Keep only so many of the most frequent.", COUNT, at="MEASURES/TOP/@count")

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.association.mining_statements import itemsets_statement

        return itemsets_statement(source, self)


class TimeOption(Options):
    time: str | None = option("When each unit was bought. Later purchases count for more.", FIELD, into="TIME/@select")


class MineRecommender(ItemOptions, UnitOptions, TimeOption, SourceArgument, Command):
    """Find each item's nearest items, from which recommend makes offers.

    >>> db.mine_recommender("examples/sales.csv", group="customer", item="product", time="day")
    """

    everyday = ("group", "item", "time", "label", "where")

    neighbours: Whole | None = option("How many nearest items each keeps.", COUNT, default=30, at="NEIGHBOURS/@count")

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.association.mining_statements import recommender_statement

        return recommender_statement(source, self)


class GivenRuleOptions(BasketOptions, SideOptions, LimitOption, heading="Rules"):
    rule: Whole | Iterable[Whole] = repeated("Take only this rule.", shown="ID", into="RULE-SECTION/RULES/@where")


class EvaluateRules(GivenRuleOptions, MeasureOption, Command, heading="Rules"):
    """Measure a rule set on an item, which by default it sees as its derivation did."""

    form = "For a rule set"

    model: Data = argument("RULES", "The rule set.", kw_only=False)
    source: Data = argument("ITEM", "The data.", kw_only=False)
    feature: str | None = option(
        "List the values for which each rule holds, such as the customers.",
        FIELD,
        into="DATA-SECTION/EVALUATION-FEATURE/@select",
    )

    @classmethod
    def suitability(cls, source: Source, given: Mapping[str, Any]) -> int:
        from xdmsql.operators.association.rule_use_statements import is_rule_set

        return CERTAIN if is_rule_set(source.other(given["model"])) else 0

    @classmethod
    def subject(cls, given: Mapping[str, Any]) -> str:
        return "a rule set, whose rules are taken as they are, so it has no effect"

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.association.rule_use_statements import rule_evaluation_statement

        return rule_evaluation_statement(source, self)


class OfferOptions(Options):
    by: str | None = option("The rules' measure that ranks them.", default="confidence", shown="NAME", at="TOP/@by")
    repeats: bool = flag("Also offer what a basket has already.", word="YES", at="TOP/@repeats")


class EvaluateOffers(GivenRuleOptions, OfferOptions, TimeOption, Command):
    """Score the offers of a recommender or a rule set on held-out purchases, beside the most popular items."""

    form = "For offers"

    model: Data = argument("RECOMMENDER", "The recommender or rule set.", kw_only=False)
    source: Data = argument("ITEM", "The purchases.", kw_only=False)
    top: Whole | None = option("Score so many offers a basket.", COUNT, default=10, at="TOP/@count")
    until: str | None = option(
        "Learn from the purchases before this time, and score on the rest.", shown="DATE", into="HOLD-OUT/@where"
    )

    @classmethod
    def suitability(cls, source: Source, given: Mapping[str, Any]) -> int:
        from xdmsql.operators.association.rule_use_statements import is_recommender, is_rule_set

        model, asks_for_offers = source.other(given["model"]), given.keys() & {"top", "time", "until", "repeats", "by"}
        return CERTAIN if is_recommender(model) or (asks_for_offers and is_rule_set(model)) else 0

    @classmethod
    def subject(cls, given: Mapping[str, Any]) -> str:
        return "scoring offers"

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.association.rule_use_statements import offer_evaluation_statement

        return offer_evaluation_statement(source, self)


class Recommend(GivenRuleOptions, OfferOptions, Command):
    """Offer each basket of an item the best items of a recommender, or the best heads of a rule set.

    Baskets and items are those that the rules were mined from, unless options say otherwise.

    >>> rules = db.mine_rules("examples/sales.csv", group="invoice", item="product", count=2)
    >>> db.recommend(rules, "sales", top=2)
    """

    everyday = ("top", "repeats", "by", "where")

    rules: Data = argument("RULES", "The recommender or rule set.", kw_only=False)
    source: Data = argument("ITEM", "The baskets.", kw_only=False)
    top: Whole | None = option("How many heads each basket gets.", COUNT, default=3, at="TOP/@count")

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.association.rule_use_statements import recommendation_statement

        return recommendation_statement(source, self)


class Compare(RuleOptions, Command):
    """Show which rules are new, gone and kept, with the changes that are larger than chance first.

    Give two rule sets. Or give --old-where and --new-where, with either data and the options to mine it, or a rule
    set, whose data is then mined as it was.

    >>> rules = db.mine_rules("examples/sales.csv", group="invoice", item="product", count=1)
    >>> db.compare(rules, old_where="day < '2026-04-02'", new_where="day >= '2026-04-02'")
    """

    everyday = ("old_where", "new_where")
    source_argument = "old"

    old: Data = argument("OLD", "A rule set, or the data to mine.", kw_only=False)
    new: Data | None = argument("[NEW]", "The rule set to compare it with.", kw_only=False, default=None)
    old_where: str | None = option("Mine the units that meet this condition as the old side.", XPATH, into="OLD")
    new_where: str | None = option("Mine the units that meet this condition as the new side.", XPATH, into="NEW")

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.association.rule_use_statements import comparison_statement

        return comparison_statement(source, self)


class Query(BasketOptions, MeasureOption, LimitOption, Command):
    """Count the baskets for which queries hold, or measure rules between queries.

    A query is like "beer AND NOT milk", and a rule like "beer => NOT milk".

    >>> db.query("examples/sales.csv", ["tent AND NOT gas", "stove => gas"], group="invoice", item="product")
    """

    everyday = ("group", "item", "where")

    source: Data = argument("ITEM", "The baskets.", kw_only=False)
    queries: Texts = argument("QUERY...", "The queries and rules.", TEXT, kw_only=False, at="QUERY/text()")

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.association.rule_use_statements import query_statement

        return query_statement(source, self)
