"""The command `mine subgroups` on flat units."""

from __future__ import annotations

from typing import TYPE_CHECKING

from xdmsql.language.options import Texts
from xdmsql.operators.classification.options import ExampleOptions
from xdmsql.operators.commands import Command, SourceArgument
from xdmsql.operators.shared_options import ClassOptions, IdOption, UnitOptions
from xdmsql.operators.subgroups.options import SubgroupOptions

if TYPE_CHECKING:
    from xdmsql.language.statement import XmlElement
    from xdmsql.operators.shortcuts.draft import Source


class MineSubgroups(
    SubgroupOptions, UnitOptions, IdOption, ClassOptions, SourceArgument, Command, heading="Parameters"
):
    """Find where a class or a number is unusually high or low.

    >>> db.mine_subgroups("examples/loans.csv", class_="rate")
    """

    everyday = ("class_", "positive", "ignore", "where", "top")

    param: Texts = ExampleOptions.redeclared("param")
    ignore: Texts = ExampleOptions.redeclared("ignore")

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.classification.statements import subgroups_statement

        return subgroups_statement(source, self)
