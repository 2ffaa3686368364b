"""The commands that learn from flat units: `mine model`, `mine tree`, and `mine classifier` with CBA."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from xdmsql.language.options import FIELD, Number, Texts, Whole, flag, option, repeated, switch
from xdmsql.language.values import COUNT, COUNT_OR_N, SHARE
from xdmsql.operators.boosting.options import ModelOptions
from xdmsql.operators.commands import Command, LimitOption, SourceArgument
from xdmsql.operators.shared_options import (
    ClassOptions,
    ClassWeightOption,
    GrowthOptions,
    IdOption,
    MethodOption,
    UnitOptions,
)

if TYPE_CHECKING:
    from xdmsql.language.statement import XmlElement
    from xdmsql.operators.shortcuts.draft import Source


class ExampleOptions(UnitOptions, IdOption, ClassOptions, ClassWeightOption, LimitOption, heading="Parameters"):
    param: Texts = repeated(
        "A parameter, perhaps with a type: zip:string. By default, all.",
        FIELD,
        commas=True,
        into="CLASSIFICATION-UNIT/PARAM",
    )
    ignore: Texts = repeated("Leave a column out.", FIELD, commas=True, at="CLASSIFICATION-UNIT/IGNORE/@select")
    bins: Whole | None = option(
        "The most ranges that a number is cut into (255 to 1,024; for CBA, by entropy).", COUNT, at="METHOD/@bins"
    )


class MineModel(ModelOptions, ExampleOptions, SourceArgument, Command):
    """Learn a scorecard, or boosted trees where they are clearly better on held-out units.

    >>> db.mine_model("examples/loans.csv", class_="repaid", name="risk")
    """

    everyday = ("class_", "method", "ignore", "where")

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.classification.statements import model_statement

        return model_statement(source, self)


class MineTree(ExampleOptions, GrowthOptions, SourceArgument, Command, heading="Growing the tree"):
    """Learn a decision or regression tree.

    >>> db.mine_tree("examples/loans.csv", class_="repaid", max_depth=4, name="risk")
    """

    everyday = ("class_", "key", "ignore", "where", "max_depth")

    rules: bool = flag("Store the tree as rules.", into="OUTPUT/@Type")

    @classmethod
    def subject(cls, given: Mapping[str, Any]) -> str:
        return "the method tree on these units"

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.classification.statements import tree_statement

        return tree_statement(source, self)


class MineClassifier(ExampleOptions, MethodOption, SourceArgument, Command, heading="CBA"):
    """Learn rules that classify rows or documents. A folder's classes are its subfolders.

    >>> db.mine_classifier("examples/loans.csv", class_="repaid", support="5%")
    """

    everyday = ("class_", "key", "method", "support", "ignore", "where")
    methods: ClassVar[Sequence[str]] = ("tree", "cba")

    support: Number | None = option(
        "The least share of units for a rule, such as 0.01 or 1%.", SHARE, default="1%", at="METHOD/@support"
    )
    count: Whole | None = option("The least number of units, in place of --support.", COUNT, at="METHOD/@count")
    per_class: bool | None = switch("The support is a share of each class.", at="METHOD/@per-class")
    confidence: Number | None = option("The least confidence of a rule.", SHARE, default="0.5", at="METHOD/@confidence")
    max_conditions: Whole | None = option(
        "The most conditions in a rule. By default, as many as the data affords.",
        COUNT_OR_N,
        at="METHOD/@max-conditions",
    )

    @classmethod
    def suitability(cls, source: Source, given: Mapping[str, Any]) -> int:
        return 2

    @classmethod
    def subject(cls, given: Mapping[str, Any]) -> str:
        return f"the method {given.get('method') or 'cba'} on these units"

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.classification.statements import classifier_statement

        return classifier_statement(source, self)
