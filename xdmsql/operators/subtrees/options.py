"""The commands `mine subtrees`, and `mine classifier` on documents."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from xdmsql.language.options import FIELD, ByClass, Number, Options, Whole, flag, option, repeated, switch
from xdmsql.language.values import COUNT, COUNT_OR_N, NUMBER, SHARE, ValueType, keyword
from xdmsql.operators.commands import Command, LimitOption, SourceArgument
from xdmsql.operators.shared_options import (
    ClassOptions,
    ClassWeightOption,
    DocumentOptions,
    IdOption,
    MethodOption,
    UnitOptions,
)

if TYPE_CHECKING:
    from xdmsql.language.statement import XmlElement
    from xdmsql.operators.shortcuts.draft import Source

MAX_PATTERNS = 100_000
SUBTREE_KIND = keyword("EMBEDDED", "INDUCED")
_STRENGTHS = keyword("CONFIDENCE", "LIKELIHOOD", "WEIGHTED-CONFIDENCE")
STRENGTH = ValueType(
    _STRENGTHS.name,
    lambda text: _STRENGTHS.parse("-".join(text.upper().replace("_", " ").split()).removesuffix("-RATIO")),
    _STRENGTHS.choices,
)


class SupportOptions(Options, heading="The search"):
    support: Number | None = option(
        "The least share of trees, such as 0.1 or 10%.", SHARE, into="MEASURES/SUPPORT/@threshold"
    )
    count: Whole | None = option(
        "The least number of trees, in place of --support.", COUNT, into="MEASURES/SUPPORT/@count"
    )


class MineSubtrees(
    UnitOptions, IdOption, DocumentOptions, SupportOptions, SourceArgument, Command, heading="The search"
):
    """Find the subtrees that recur in documents.

    With --support or --count it lists all frequent embedded subtrees. Without, it gives an overview: the closed
    induced ones, at a support and up to a size that keep them few.

    >>> db.mine_subtrees("examples/pages", support="50%", max_size=3)
    """

    everyday = ("support", "count", "unit", "values", "max_size")

    class_: str | None = option("The class, to keep it out of the trees.", FIELD, into="TREE-UNIT/CLASS-PARAM/@select")
    induced: bool | None = switch(
        "Whether a child in a subtree is a child, or any descendant.", opposite="embedded", into="OUTPUT/@Type"
    )
    min_size: Whole | None = option("The fewest nodes in a subtree.", COUNT, default=1, at="CARD/@min")
    max_size: Whole | None = option("The most nodes in a subtree.", COUNT_OR_N, default="N", at="CARD/@max")
    closed: bool = flag("Only subtrees that no larger one matches in count.", word="CLOSED", at="OUTPUT/@keep")
    maximal: bool = flag("Only subtrees that are in no larger frequent one.", word="MAXIMAL", at="OUTPUT/@keep")
    weighted: bool = flag("Also count each subtree's occurrences.", at="MEASURES/OCCURRENCES")
    occurrences: Whole | None = option(
        "Like --weighted, and list only subtrees with at least this many.", COUNT, at="MEASURES/OCCURRENCES/@count"
    )
    limit: int | None = option(
        "How many frequent subtrees a search may find. A run past it is refused.", COUNT, default=MAX_PATTERNS
    )

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.subtrees.statements import subtrees_statement

        return subtrees_statement(source, self)


class MineDocumentClassifier(
    UnitOptions,
    IdOption,
    ClassOptions,
    ClassWeightOption,
    DocumentOptions,
    SupportOptions,
    LimitOption,
    MethodOption,
    SourceArgument,
    Command,
):
    """Learn XRules, IRC or CBA from the structure of documents."""

    form = "For documents"
    methods: ClassVar[Sequence[str]] = ("cba", "xrules", "irc")

    strength: str | None = option(
        "What XRules ranks its rules by.",
        STRENGTH,
        default="CONFIDENCE",
        at="METHOD/@strength",
    )
    cost: str | None = option(
        "What each class weighs.",
        keyword("PROPORTIONAL", "EQUAL", "INVERSE", "CUSTOM"),
        default="PROPORTIONAL",
        at="METHOD/@cost",
    )
    combine: str | None = option(
        "How XRules combines the rules that match.",
        keyword("AVERAGE", "BEST", "BEST-K"),
        default="AVERAGE",
        at="METHOD/@combine",
    )
    best: Whole | None = option("Let XRules average so many of the best that match.", COUNT, default=5, at="METHOD/@k")
    induced: bool = flag(
        "For XRules, a child in a subtree is a child, and not any descendant.",
        SUBTREE_KIND,
        word="INDUCED",
        at="METHOD/@subtrees",
    )
    max_terms: Whole | None = option(
        "How many of the commonest tags and words IRC keeps.", COUNT, default=20_000, at="METHOD/@max-terms"
    )
    max_size: Whole | None = option(
        "The most nodes in a rule. By default, as many as the data affords.", COUNT_OR_N, at="CARD/@max"
    )
    class_count: ByClass = repeated("The least count within one class.", shown="CLASS=N", into="MEASURES/SUPPORT")
    confidence: Number | None = option("The least confidence of a rule.", SHARE, at="MEASURES/CONFIDENCE/@threshold")
    min_strength: Number | None = option(
        "What a rule's strength must exceed. By default, that of chance.", NUMBER, at="MEASURES/STRENGTH/@threshold"
    )

    @classmethod
    def suitability(cls, source: Source, given: Mapping[str, Any]) -> int:
        from xdmsql.operators.shortcuts.tree_unit import holds_documents

        if not source.is_document:
            return 3 if holds_documents(source, given.get("unit"), given.get("class_")) else 0
        from xdmsql.operators.subtrees.statements import has_structure

        return 3 if has_structure(source, given.get("unit")) else 1

    @classmethod
    def subject(cls, given: Mapping[str, Any]) -> str:
        return f"the method {given.get('method') or 'xrules'} on these units"

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.subtrees.statements import structural_statement

        return structural_statement(source, self)
