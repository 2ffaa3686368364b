"""The command `mine subgroups --key`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from xdmsql.operators.commands import CERTAIN, Command, SourceArgument
from xdmsql.operators.relational.features.options import FeatureOptions
from xdmsql.operators.subgroups.options import SubgroupOptions

if TYPE_CHECKING:
    from xdmsql.language.statement import XmlElement
    from xdmsql.operators.shortcuts.draft import Source


class MineFeatureSubgroups(SubgroupOptions, FeatureOptions, SourceArgument, Command):
    """Find subgroups by features of the tables around the individuals."""

    form = "With --key"

    @classmethod
    def suitability(cls, source: Source, given: Mapping[str, Any]) -> int:
        return CERTAIN if "key" in given else 0

    @classmethod
    def subject(cls, given: Mapping[str, Any]) -> str:
        return "mine subgroups with --key"

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.relational.statements import example_statement
        from xdmsql.operators.shortcuts.draft import add, default_name
        from xdmsql.operators.shortcuts.places import placed

        statement = example_statement("MINE-FEATURE-SUBGROUPS", source, self)
        add(statement, "OUTPUT", Name=self.name or default_name(source, "subgroups"))
        return placed(statement, self)
