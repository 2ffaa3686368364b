"""The command `select`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from xdmsql.language.options import EXPRESSION, FIELD, Number, Whole, option, required
from xdmsql.language.values import COUNT, NEW_NAME, SEED, SHARE
from xdmsql.operators.commands import Command, SourceArgument
from xdmsql.operators.shared_options import UnitOptions

if TYPE_CHECKING:
    from xdmsql.language.statement import XmlElement
    from xdmsql.operators.shortcuts.draft import Source


class Select(UnitOptions, SourceArgument, Command):
    """Make an item of some rows or elements: a filter, a sample, or a train and test split.

    >>> past, recent = db.select("examples/loans.csv", test="25%", stratify="repaid", name="past", test_name="recent")
    """

    everyday = ("where", "unit", "sample", "count", "test", "test_name", "stratify", "seed")

    where: str | None = option(
        'Keep the units that meet this, such as "quantity > 0".', EXPRESSION, at="DATA-UNIT/@where"
    )
    sample: Number | None = option("Keep a random share, such as 0.1 or 10%.", SHARE, at="SAMPLE/@share")
    count: Whole | None = option("Keep this many at random, in place of --sample.", COUNT, at="SAMPLE/@count")
    test: Number | None = option("Move this share to a second item.", SHARE, at="SPLIT/@test")
    test_name: str | None = option("That item's name, by default NAME_test.", NEW_NAME, at="SPLIT/@Name")
    seed: Whole | None = option("The seed of the random draw.", SEED, default=0, at="DRAW/@seed")
    stratify: str | None = option("Keep the shares of this column's values.", FIELD, at="DRAW/@stratify")
    name: str = required("The new item's name.", NEW_NAME, at="OUTPUT/@Name")

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.selection.statements import selection_statement

        return selection_statement(source, self)
