"""The commands that apply and score any model."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING, Any

from xdmsql.language.options import Data, Number, Options, Whole, argument, option
from xdmsql.language.values import ITEM, SEED, SHARE
from xdmsql.operators.commands import Command, LimitOption
from xdmsql.operators.shared_options import ClassOptions, IdOption, UnitOptions

if TYPE_CHECKING:
    from xdmsql.language.statement import XmlElement
    from xdmsql.operators.shortcuts.draft import Source


class AtOption(Options, heading="Time"):
    at: str | date | None = option(
        "For a model that was learned at moments: a date, each unit's own date in a column, or now.",
        shown="DATE|COLUMN|now",
        at="MOMENT/@at",
    )


class Classify(UnitOptions, IdOption, AtOption, LimitOption, Command):
    """Apply a model to an item.

    >>> model = db.mine_tree("examples/loans.csv", class_="repaid")
    >>> db.classify(model, "loans", id="loan_id", name="scored")
    """

    everyday = ("id", "where", "unit", "extend", "at")

    model: Data = argument("MODEL", "The model.", kw_only=False, at="CLASSIFICATION-MODEL/@item")
    source: Data = argument("ITEM", "The data to classify.", kw_only=False)
    at: str | date | None = AtOption.redeclared("at", default="now")
    class_item: Data | None = option(
        "Classify each row of this item, which has a unit and a time.", ITEM, into="CLASS-PARAM/@item"
    )
    extend: str | None = option(
        "Keep all of each unit's values, and add the class under this name.", shown="NAME", at="EXTEND-WITH-CLASS/@Name"
    )

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.evaluation.statements import classification_statement

        return classification_statement(source, self)


class Evaluate(UnitOptions, ClassOptions, AtOption, LimitOption, Command):
    """Score a model on an item, or measure a rule set on it.

    A rule set by default sees the data as its derivation did.

    >>> model = db.mine_tree("examples/loans.csv", class_="repaid")
    >>> db.evaluate(model, "loans", folds=5)
    """

    everyday = ("folds", "seed", "positive", "top", "threshold", "class_", "where")
    shown_tables = ("summary", "deciles")

    model: Data = argument("MODEL|RULES", "The model or rule set.", kw_only=False, at="CLASSIFICATION-MODEL/@item")
    source: Data = argument("ITEM", "The data to score it on.", kw_only=False)
    folds: Whole | None = option(
        "Cross-validate: a number of folds, or the column that names each unit's.", shown="COUNT|FIELD", into="FOLDS"
    )
    until: str | date | None = option("Score as if today were this date.", shown="DATE", at="MOMENT/@until")
    seed: Whole | None = option("The seed of the random draw of the folds.", SEED, default=0, at="FOLDS/@seed")
    positive: str | int | None = option(
        "The class of interest. Of two classes, it is by default the rarer.", shown="CLASS", at="CAMPAIGN/@positive"
    )
    top: Number | None = option(
        "Score the choice of this share of the units, the likeliest first.", SHARE, default="10%", at="CAMPAIGN/@top"
    )
    threshold: Number | None = option(
        "Also score the choice of the units with at least this probability.", SHARE, at="CAMPAIGN/@threshold"
    )

    @classmethod
    def subject(cls, given: Mapping[str, Any]) -> str:
        return f"'{given['model']}', which is no rule set"

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.evaluation.statements import evaluation_statement

        return evaluation_statement(source, self)
