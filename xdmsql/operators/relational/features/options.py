"""The commands `mine features` and `mine model --key`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from xdmsql.language.options import Whole, option, required
from xdmsql.language.values import COUNT, SEED
from xdmsql.operators.boosting.options import ModelOptions
from xdmsql.operators.commands import CERTAIN, Command, LimitOption, SourceArgument
from xdmsql.operators.relational.options import ExampleOptions
from xdmsql.operators.shared_options import ClassWeightOption

if TYPE_CHECKING:
    from xdmsql.language.statement import XmlElement
    from xdmsql.operators.shortcuts.draft import Source


class FeatureOptions(ExampleOptions, heading="Features"):
    max_features: Whole | None = option(
        "The most features to keep. By default 60 to 600, by the number of examples.", COUNT, at="FEATURES/@count"
    )


class MineFeatures(FeatureOptions, LimitOption, SourceArgument, Command, heading="Features"):
    """Make a table with a row for each individual and moment, and aggregates of the rows around it.

    >>> db.mine_features("examples/orders.xml", key="order", at="now")
    """

    everyday = ("key", "class_", "predict", "within", "at", "ignore")
    shown_tables = ("definitions",)

    key: str = required("The table of the individuals, or TABLE.COLUMN.", shown="TABLE", into="KEY")
    seed: Whole | None = option("The seed of the sample for screening.", SEED, default=0, at="FEATURES/@seed")

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.relational.statements import example_statement
        from xdmsql.operators.shortcuts.draft import add, default_name
        from xdmsql.operators.shortcuts.places import placed

        statement = example_statement("MINE-FEATURES", source, self, needs_class=False)
        add(statement, "OUTPUT", Name=self.name or default_name(source, "features"))
        return placed(statement, self)


class MineFeatureModel(ModelOptions, FeatureOptions, ClassWeightOption, LimitOption, SourceArgument, Command):
    """Learn a scorecard or boosted trees from features of the tables around the individuals."""

    form = "With --key"

    @classmethod
    def suitability(cls, source: Source, given: Mapping[str, Any]) -> int:
        return CERTAIN if "key" in given else 0

    @classmethod
    def subject(cls, given: Mapping[str, Any]) -> str:
        return "mine model with --key"

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.errors import InputError
        from xdmsql.operators.relational.statements import example_statement
        from xdmsql.operators.shortcuts.draft import add, add_by_class, default_name
        from xdmsql.operators.shortcuts.places import placed

        if not self.key:
            raise InputError("Name the table of the individuals with --key.")
        statement = example_statement("MINE-FEATURE-MODEL", source, self)
        add_by_class(add(statement, "METHOD"), "CLASS-WEIGHT", "weight", self.class_weight, "--class-weight")
        add(statement, "OUTPUT", Name=self.name or default_name(source, "model"))
        return placed(statement, self)
