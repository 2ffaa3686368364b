"""The groups of options that several families take."""

from __future__ import annotations

from xdmsql.language.options import (
    FIELD,
    ByClass,
    Data,
    Number,
    Options,
    Texts,
    Whole,
    flag,
    option,
    repeated,
    switch,
)
from xdmsql.language.values import COUNT, COUNT_OR_N, ITEM, NUMBER, SHARE, XPATH, keyword

_UNITS = "CLASSIFICATION-UNIT|TREE-UNIT"


class UnitOptions(Options, heading="Units"):
    unit: str | None = option("The elements or table to work on: a name or an XPath.", XPATH)
    where: str | None = option('An XPath condition on each unit, such as "quantity > 0".', XPATH)


class IdOption(Options, heading="Units"):
    id: str | None = option("What names each unit in a result. It is never mined.", FIELD, into=f"{_UNITS}/@id")


class ClassOptions(Options, heading="The class"):
    class_: str | None = option("What to predict: a name or an XPath.", FIELD, into="CLASS-PARAM/@select")
    class_item: Data | None = option("Take the class from a result, such as clusters.", ITEM, into="CLASS-PARAM/@item")


class ClassWeightOption(Options, heading="The class"):
    class_weight: ByClass = repeated("What a class weighs. Others weigh 1.", shown="CLASS=W", into="METHOD")


class DocumentOptions(Options, heading="Trees of elements"):
    root: bool = flag("The unit's own element is no node.", default=True, at="TREE-UNIT/@include-root")
    attributes: bool = flag("Attributes are no nodes.", default=True, at="TREE-UNIT/@attributes")
    values: bool = flag("Texts and attribute values are leaves.", at="TREE-UNIT/@values")


class TimeBudgetOption(Options, heading="The search"):
    time_budget: Number | None = option(
        "The seconds after which the search gives its best model so far.",
        NUMBER,
        default=600,
        shown="SECONDS",
        at="METHOD/@time-budget",
    )


class GrowthOptions(TimeBudgetOption, heading="Growing the tree"):
    criterion: str | None = option(
        "What a split is chosen by. Regression goes by variance.",
        keyword("GINI", "ENTROPY", "GAIN-RATIO", "VARIANCE"),
        default="GINI",
        at="METHOD/@criterion",
    )
    max_depth: Whole | None = option(
        "The most tests on the way to a leaf.", COUNT_OR_N, default=10, at="METHOD/@max-depth"
    )
    min_leaf: Whole | None = option("The fewest units in a leaf.", COUNT, default=1, at="METHOD/@min-leaf")
    prune: bool | None = switch("Cut branches that would not hold on new data.", default=True, at="METHOD/@prune")
    balance: bool = flag("Let every class weigh the same.", at="METHOD/@balance")
    regression: bool | None = switch("Predict a number. By default, the class decides.", into="OUTPUT/@Type")


class MeasureOption(Options, heading="Measures"):
    measure: Texts = repeated(
        "One more measure, such as jaccard; with a threshold, phi=0.2.", shown="NAME", into="MEASURES/MEASURE"
    )


class RuleChoiceOptions(MeasureOption, heading="Measures"):
    lift: Number | None = option("The least lift.", NUMBER, at="MEASURES/LIFT/@threshold")
    top: Whole | None = option("Keep only so many of the best rules.", COUNT, at="MEASURES/TOP/@count")
    by: str | None = option("The measure that --top goes by.", default="lift", shown="NAME", at="MEASURES/TOP/@by")
    significance: Number | None = option(
        "Keep the rules that pass Fisher's exact test at this level, such as 0.05.",
        SHARE,
        at="MEASURES/SIGNIFICANCE/@alpha",
    )
    correction: str | None = option(
        "The correction for the number of tests.",
        keyword("BONFERRONI", "HOLM", "BH", "NONE", "FDR"),
        default="BONFERRONI",
        at="MEASURES/SIGNIFICANCE/@correction",
    )


class MethodOption(Options):
    method: str | None = option(
        "cba (for flat units), xrules (for documents) or irc. With --key: foil, icl, progol or atre.",
        shown="NAME",
        into="METHOD/@Name",
    )
