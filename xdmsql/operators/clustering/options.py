"""The commands that compare and cluster documents or rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from xdmsql.language.options import FIELD, Data, Number, Texts, Whole, argument, flag, option, repeated
from xdmsql.language.values import COUNT, NUMBER, SEED, SHARE, ValueType, keyword
from xdmsql.operators.commands import SEARCH_LIMIT, Command, SourceArgument
from xdmsql.operators.shared_options import DocumentOptions, IdOption, UnitOptions

if TYPE_CHECKING:
    from xdmsql.language.statement import XmlElement
    from xdmsql.operators.shortcuts.draft import Source

_MEASURE = keyword(
    *("AUTO", "TREE-EDIT", "SUBTREE-EDIT", "SEQUENCE", "S-GRAPH", "PATH", "LEVEL-EDGE", "TAG", "BIT-VECTOR"),
    *("CONTENT", "GOWER"),
)
_METHOD = keyword(
    *("AUTO", "SINGLE-LINK", "COMPLETE-LINK", "AVERAGE-LINK", "DIVISIVE", "K-MEDOIDS", "K-MEANS", "DBSCAN"),
    *("MIXTURE", "CONCEPT-TREE", "SOM", "GRID", "FUZZY", "SEGMENTS"),
)
_COUNT_OR_SHARE = ValueType("count|share", lambda text: (COUNT if text.strip().isdigit() else SHARE).parse(text))


class ComparisonOptions(UnitOptions, IdOption, DocumentOptions, heading="What is compared"):
    class_: str | None = option(
        "A known class, such as Folder. It is never compared, and scores clusters.", FIELD, into="CLASS-PARAM/@select"
    )
    param: Texts = repeated(
        "For rows: a value to compare. By default all but identifiers.",
        FIELD,
        commas=True,
        at="CLASSIFICATION-UNIT/PARAM/@select",
    )
    ignore: Texts = repeated(
        "For rows: a value to leave out.", FIELD, commas=True, at="CLASSIFICATION-UNIT/IGNORE/@select"
    )
    measure: str | None = option(
        "How units are compared; gower is for rows.", _MEASURE, default="AUTO", always=True, at="SIMILARITY/@Measure"
    )
    summary: bool = flag("Collapse repeated and nested elements first.", at="SIMILARITY/@summary")
    content: Number | None = option(
        "Mix in the similarity of the words with this weight, such as 0.3.", SHARE, at="SIMILARITY/@content"
    )
    heterogeneous: bool = flag(
        "For level-edge: match edges across levels.",
        keyword("HOMOGENEOUS", "HETEROGENEOUS"),
        word="HETEROGENEOUS",
        at="SIMILARITY/@collection",
    )
    dtd: bool = flag("For auto: the documents follow one DTD.", at="SIMILARITY/@dtd")


class MineSimilarity(ComparisonOptions, SourceArgument, Command):
    """Measure how alike documents or rows are.

    >>> db.mine_similarity("examples/pages", nearest=2)
    """

    everyday = ("nearest", "threshold", "measure", "unit", "id", "limit")

    nearest: Whole | None = option("Only so many of the nearest of each unit.", COUNT, at="SIMILARITY/@nearest")
    threshold: Number | None = option("Only pairs with at least this similarity.", SHARE, at="SIMILARITY/@threshold")
    limit: int | None = option(
        "The most pairs that the result may have. A run past it is refused.", COUNT, default=SEARCH_LIMIT
    )

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.clustering.statements import comparing_statement

        return comparing_statement("MINE-SIMILARITY", source, self, "similarity")


class MineClusters(ComparisonOptions, SourceArgument, Command, heading="The method"):
    """Group documents or rows, and say what sets each group apart.

    >>> db.mine_clusters("examples/pages", clusters=2)
    """

    everyday = ("clusters", "unit", "id", "ignore", "where")
    shown_tables = ("summary", "segments")

    method: str | None = option("How clusters are found.", _METHOD, default="AUTO", always=True, at="METHOD/@Name")
    clusters: Whole | None = option(
        "How many. By default, the number that parts the units best.", COUNT, at="METHOD/@clusters"
    )
    sample: Number | None = option(
        "Cluster this number or share of the different units, and assign the others.",
        _COUNT_OR_SHARE,
        at="METHOD/@sample",
    )
    seed: Whole | None = option(
        "The seed of the random draws of the sample and the method.", SEED, default=0, at="METHOD/@seed"
    )
    cut: Number | None = option("For the links: cut the dendrogram at this similarity.", SHARE, at="METHOD/@cut")
    radius: Number | None = option(
        "For dbscan: the distance within which units are neighbours.", SHARE, at="METHOD/@radius"
    )
    min_size: Whole | None = option(
        "For dbscan: the units that make a neighbourhood dense.", COUNT, default=3, at="METHOD/@min-size"
    )
    cells: Whole | None = option("For grid: the cells along an axis.", COUNT, at="METHOD/@cells")
    fuzziness: Number | None = option(
        "For fuzzy: above 1, and the higher the softer.", NUMBER, default=1.5, at="METHOD/@fuzziness"
    )
    threshold: Number | None = option(
        "For fuzzy: the least membership to list, beside each unit's highest.", SHARE, at="METHOD/@threshold"
    )

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.clustering.statements import comparing_statement

        return comparing_statement("MINE-CLUSTERS", source, self, "clusters")


class Assign(UnitOptions, IdOption, Command):
    """Put an item's documents or rows into existing clusters.

    >>> clusters = db.mine_clusters("examples/pages")
    >>> db.assign(clusters, "pages")
    """

    everyday = ("unit", "where", "id")

    clusters: Data = argument("CLUSTERS", "The result of `mine clusters`.", kw_only=False, at="CLUSTERS/@item")
    source: Data = argument("ITEM", "The documents or rows.", kw_only=False)

    def statement(self, source: Source) -> XmlElement:
        from xdmsql.operators.clustering.statements import assignment_statement

        return assignment_statement(source, self)
