"""The commands that mine across tables: `mine atomsets`, `mine clauses`, and the learners with --key."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any, ClassVar

from xdmsql.language.options import Number, Options, Texts, Whole, flag, option, repeated, required, switch
from xdmsql.language.values import COUNT, SEED, SHARE
from xdmsql.operators.commands import CERTAIN, Command, LimitOption, SourceArgument
from xdmsql.operators.shared_options import (
    ClassOptions,
    ClassWeightOption,
    GrowthOptions,
    MethodOption,
    RuleChoiceOptions,
    TimeBudgetOption,
)

if TYPE_CHECKING:
    from xdmsql.language.statement import XmlElement
    from xdmsql.operators.shortcuts.draft import Source


class BiasOptions(Options, heading="Bias"):
    mode: Texts = repeated("A mode. Without one, the bias follows the keys.", at="BIAS/MODE/text()")
    background: str | None = option("Datalog rules.", at="BACKGROUND/text()")
    ignore: Texts = repeated("Leave a column out.", shown="TABLE.COLUMN", commas=True, into="BIAS/IGNORE/@column")
    max_literals: Whole | None = option("The most atoms in a pattern, test or rule.", COUNT, at="BIAS/@max-literals")


class PatternOptions(BiasOptions, heading="The search"):
    key: str = required("The table of the individuals, or TABLE.COLUMN.", shown="TABLE", into="KEY")
    support: Number | None = option(
        "The least share of individuals, such as 0.1 or 10%.", SHARE, into="MEASURES/SUPPORT/@threshold"
    )
    count: Whole | None = option(
        "The least number of individuals, in place of --support.", COUNT, into="MEASURES/SUPPORT/@count"
    )
    identity: bool = flag("Different variables stand for different objects.", at="BIAS/@identity")


class MineAtomsets(PatternOptions, RuleChoiceOptions, SourceArgument, Command, heading="The search"):
    """Find what goes together across tables: a short list, or with --support all patterns, or rules with a measure.

    >>> db.mine_atomsets("examples/orders.xml", key="order", support="30%")
    """

    everyday = ("key", "support", "count", "confidence", "top", "ignore")

    confidence: Number | None = option(
        "Find rules, with this least confidence.", SHARE, at="MEASURES/CONFIDENCE/@threshold"
    )
    max_conditions: Whole | None = option(
        "The most conditions in a pattern (2 without --mode).", COUNT, at="BIAS/@max-conditions"
    )
    # A candidate costs the client far more than an itemset costs the server.
    limit: int = option("The most patterns to try. A run past it is refused.", COUNT, default=100_000)

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.relational.statements import atomsets_statement

        return atomsets_statement(source, self)


class MineRulesAcrossTables(MineAtomsets):
    """Find rules across tables."""

    form = "With --key"

    @classmethod
    def suitability(cls, source: Source, given: Mapping[str, Any]) -> int:
        return CERTAIN if "key" in given else 0

    @classmethod
    def subject(cls, given: Mapping[str, Any]) -> str:
        return "rules across tables"

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.relational.statements import atomsets_statement

        return atomsets_statement(source, self, as_rules=True)


class MineClauses(PatternOptions, LimitOption, SourceArgument, Command, heading="The search"):
    """Find the constraints that hold across tables, and the rows that break them.

    >>> db.mine_clauses("examples/orders.xml", key="order", support="50%")
    """

    everyday = ("key", "support", "confidence", "ignore")

    support: Number | None = PatternOptions.redeclared("support", default="10%")
    confidence: Number | None = option(
        "Also find clauses that hold for only this share, and so their violations.",
        SHARE,
        at="MEASURES/CONFIDENCE/@threshold",
    )
    min_head: Whole | None = option(
        "The fewest alternatives in a head; 0 denies the body.", SEED, default=0, at="HEAD/@min-literals"
    )
    max_head: Whole | None = option("The most alternatives in a head.", SEED, default=2, at="HEAD/@max-literals")
    equality: bool = flag("A head may say that two variables are equal.", at="HEAD/@equality")
    nodes: Whole | None = option("The most bodies and clauses to try.", COUNT, default=50_000, at="SEARCH/@nodes")

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.relational.statements import clauses_statement

        return clauses_statement(source, self)


class MomentOptions(Options, heading="Time"):
    predict: str | None = option(
        "The class is an aggregate over the rows of the next span, such as 'count(invoice) > 0'.",
        shown="AGGREGATE",
        into="CLASS-PARAM/@predict",
    )
    within: str | None = option("That span, such as '90 days'.", shown="SPAN", at="MOMENT/@within")
    at: str | date | None = option(
        "When each individual is seen: at its own date in a column, at one date, or now.",
        shown="COLUMN|DATE|now",
        at="MOMENT/@at",
    )
    until: str | date | None = option("Learn as if today were this date.", shown="DATE", at="MOMENT/@until")
    time: Texts = repeated(
        "When a table's rows became known. A table alone has no time of its own.",
        shown="TABLE.COLUMN",
        commas=True,
        into="TIMES/TIME",
    )


class ExampleOptions(BiasOptions, ClassOptions, MomentOptions):
    key: str | None = option("Learn from all the tables around this one, or TABLE.COLUMN.", shown="TABLE", into="KEY")
    class_predicate: str | None = option(
        "The class is whether this holds.", shown="ATOM", into="CLASS-PARAM/@predicate"
    )
    allow: Texts = repeated("Use this, though the class comes from it.", shown="TABLE[.COLUMN]", into="ALLOW")


class LearningOptions(ExampleOptions, ClassWeightOption, LimitOption):
    max_conditions: Whole | None = option("The most conditions in a test or rule.", COUNT, at="BIAS/@max-conditions")
    derived: bool | None = switch(
        "Also test parts of dates, missing values, arrays and JSON, and with moments the features. Without --mode, "
        "the default.",
        at="BIAS/@derived",
    )


class MineRelationalTree(LearningOptions, GrowthOptions, SourceArgument, Command):
    """Learn a first-order tree with TILDE."""

    form = "With --key"

    criterion: str | None = GrowthOptions.redeclared("criterion", default="GAIN-RATIO")
    max_depth: Whole | None = GrowthOptions.redeclared("max_depth", default=20)
    min_leaf: Whole | None = GrowthOptions.redeclared("min_leaf", default=2)
    lookahead: Whole | None = option("The most atoms before a test's last.", SEED, at="METHOD/@lookahead")
    aggregates: bool | None = switch("Test counts, sums and the like.", default=True, at="METHOD/@aggregates")

    @classmethod
    def suitability(cls, source: Source, given: Mapping[str, Any]) -> int:
        return CERTAIN if "key" in given else 0

    @classmethod
    def subject(cls, given: Mapping[str, Any]) -> str:
        return "the method tilde on these units"

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.relational.statements import tree_statement

        return tree_statement(source, self)


class MineRelationalRules(LearningOptions, MethodOption, TimeBudgetOption, SourceArgument, Command):
    """Learn first-order rules with FOIL, ICL, Progol or ATRE."""

    form = "With --key"
    methods: ClassVar[Sequence[str]] = ("tilde", "foil", "icl", "progol", "atre")

    target: Texts = repeated("Learn this relation, in place of a --class.", shown="RELATION", into="TARGET/@relation")
    negatives: str | None = option(
        "Where no --target holds. By default, all other tuples.", shown="RELATION", into="TARGET/@negatives"
    )
    positive: str | None = option("Learn rules for this class only.", shown="CLASS", at="METHOD/@positive")
    min_cover: Whole | None = option("The fewest new positives for a rule.", COUNT, at="METHOD/@min-cover")
    accuracy: Number | None = option(
        "The least share of positives among those that a rule covers.", SHARE, at="METHOD/@accuracy"
    )
    nodes: Whole | None = option("The most bodies to try for one rule.", COUNT, at="METHOD/@nodes")
    recursion: bool | None = switch("Let rules use what is learned.", at="METHOD/@recursion")
    setting: Texts = repeated("Any other of the method's settings.", shown="NAME=VALUE", into="METHOD")

    @classmethod
    def suitability(cls, source: Source, given: Mapping[str, Any]) -> int:
        from xdmsql.operators.relational.task_statement import task_of

        return CERTAIN if "key" in given or "target" in given or task_of(source, given) else 0

    @classmethod
    def subject(cls, given: Mapping[str, Any]) -> str:
        return f"the method {given.get('method') or 'foil'} on these units"

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.relational.statements import rules_statement
        from xdmsql.operators.relational.task_statement import task_of, task_statement

        task = task_of(source, self.given)
        return task_statement(source, self, task) if task else rules_statement(source, self)
