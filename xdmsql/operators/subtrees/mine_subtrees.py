"""MINE-SUBTREES lists the frequent subtrees: all, the closed or the maximal ones, or an overview."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from xdmsql.compile.result_filter import Range
from xdmsql.compile.subtrees import node_arrays, occurrences, scope_lists
from xdmsql.compile.subtrees.scope_lists import Minima
from xdmsql.errors import InputError, LimitError, counted
from xdmsql.language.grammar import SOURCE, Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import keyword
from xdmsql.operators.demands import Demands, of_measures
from xdmsql.operators.measures import SUPPORT, min_count
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.operators.subtrees.kinds import SUBTREES, WEIGHTED_SUBTREES
from xdmsql.operators.subtrees.options import MineSubtrees
from xdmsql.operators.subtrees.overview import overview
from xdmsql.operators.subtrees.scope_list_tables import TreeReader, matched
from xdmsql.operators.subtrees.subtree_patterns import Pattern, Patterns, by_size
from xdmsql.operators.subtrees.tree_miner import SubtreeSearch, bounds_of
from xdmsql.operators.units.forest import Forest, read_forest
from xdmsql.operators.units.grammar import TREE_UNIT
from xdmsql.operators.units.unit_names import named_units
from xdmsql.schema.layout import Layout

MAX_WEIGHED_ENTRIES = 50_000_000
_FEW_LABELS = 12  # that an overview should at least show
_ENOUGH_CANDIDATES = 5000  # of one size, past which a search without a support stops


def mine_subtrees(statement: Clause, context: Context) -> dict[str, Layout]:
    new, card = statement.one("OUTPUT"), statement.find("CARD")
    support, weighted = (next((one for one in statement.walk() if one.name == name), None) for name in _MEASURES)
    bounds = bounds_of(statement, induced=_is_induced(statement), enough=_ENOUGH_CANDIDATES)
    is_overview = not (support or weighted or "keep" in new.values)
    # A run of equal siblings holds thousands of closed subtrees, which would crowd all others out of an overview.
    bounds = replace(bounds, repeats=not (is_overview and bounds.induced))
    fewest = card.get("min", 1) if card else 1
    if card and bounds.max_size and fewest > bounds.max_size:
        raise InputError(f"CARD has min {fewest}, which is above its max {bounds.max_size}.", card.place)

    forest = read_forest(statement, context, labelled=False)
    total, trees = forest.trees.rows, TreeReader(context.runner, forest, forest.trees)
    least = min_count(support, total) if support else _usual_count(forest, trees)
    context.note_support(f"Counted {counted(total, 'tree')}; a frequent subtree is in at least {least:,}.", [total])
    search = SubtreeSearch(context, trees, Minima([total], [least]), bounds)
    keep = new.get("keep", "ALL" if support else "CLOSED")
    if not support and not (card and card.get("min")) and search.found:
        fewest = min(2, search.found[-1].size)
    patterns = [pattern for pattern in _kept(search, keep) if pattern.size >= fewest]
    embeddings = _embeddings(search, patterns) if weighted else {}
    if weighted:
        patterns = [pattern for pattern in patterns if embeddings[pattern.id] >= weighted.get("count", 1)]

    def rank(pattern: Pattern) -> tuple[object, ...]:
        # In a summary, the subtrees that tell most of the structure come first.
        telling = () if keep == "ALL" else (-len(set(pattern.labels())), -pattern.height())
        return -search.counts(pattern)[0], *telling, pattern.size, pattern.text

    def row(pattern: Pattern) -> tuple[object, ...]:
        (count,) = search.counts(pattern)
        weight = [embeddings[pattern.id]] if weighted else []
        return pattern.text, pattern.size, count, count / total, *weight, pattern.xml()

    search.note_stop()
    patterns.sort(key=rank)
    if is_overview:
        closed, patterns = len(patterns), overview(patterns, lambda pattern: search.counts(pattern)[0])
        shown = f"{len(patterns):,} of {counted(closed, 'closed subtree')}"
        context.note(f"This is an overview: {shown}, each with a part that none above it has. For all, give a support.")
    elif not support and keep == "CLOSED":
        context.note(f"These are the closed subtrees of {fewest} or more nodes. For all, give a support.")
    if not patterns:
        context.note(f"Warning: the result is empty, because {_why_empty(search, total, least, fewest)}.")
    kind = WEIGHTED_SUBTREES if weighted else SUBTREES
    return {new["Name"]: kind.filled(context.runner, map(row, patterns))}


def _usual_count(forest: Forest, trees: TreeReader) -> int:
    """Choose half the trees as the least count, or where they have little in common, what a few labels reach."""
    supports = trees.runner.fetch(node_arrays.label_supports(forest.scopes(trees.scan), _FEW_LABELS).kept())
    total = forest.trees.rows
    reached = supports[-1][0] if len(supports) == _FEW_LABELS else total
    return int(max(min((total + 1) // 2, reached), min(2, total), 1))


def _is_induced(statement: Clause) -> bool:
    return bool(statement.one("OUTPUT").get("Type") == "INDUCED-SUBTREES")


def _kept(search: SubtreeSearch, keep: str) -> Sequence[Pattern]:
    if keep == "ALL":
        return search.found
    covered = {
        smaller
        for pattern in search.found
        for smaller in search.within(pattern)
        if keep == "MAXIMAL" or search.counts(smaller) == search.counts(pattern)
    }
    return [pattern for pattern in search.found if pattern not in covered]


def _embeddings(search: SubtreeSearch, patterns: Sequence[Pattern]) -> dict[int, int]:
    tallies = search.counted.lists.tallies
    branches = (branch for level in by_size(patterns) for pattern in level for branch in pattern.children[-2:])
    if sum(tallies[branch.id].length for branch in branches if branch.id in tallies) > MAX_WEIGHED_ENTRIES:
        raise LimitError(
            f"Counting the occurrences of {counted(len(patterns), 'subtree')} would read over "
            f"{MAX_WEIGHED_ENTRIES:,} matches. Raise the support, or limit the size with --max-size or CARD."
        )
    return search.counted.embeddings(patterns)


def _why_empty(search: SubtreeSearch, total: int, least: int, fewest: int) -> str:
    if not total:
        return "TREE-UNIT selects no trees"
    if not search.found:
        return f"no label is in {counted(least, 'tree')}. Lower the support"
    if search.found[-1].size < fewest:
        return f"the largest subtree found has {counted(search.found[-1].size, 'node')}"
    return "no frequent subtree has that many occurrences"


def _demands(statement: Clause) -> Demands | None:
    """Which subtrees are closed depends on the greatest size, and which are maximal on the support too."""
    measures, card = statement.find("MEASURES"), statement.find("CARD")
    if not (measures and (support := measures.find("SUPPORT"))):
        return None
    size = Range(card.get("min", 1), card.get("max")) if card else Range(1)
    weighted = measures.find("OCCURRENCES")
    ranges = {"size": size} | ({"occurrences": Range(weighted.get("count", 1))} if weighted else {})
    fixed = {"CLOSED": size.most, "MAXIMAL": (size.most, support.values)}.get(statement.one("OUTPUT").get("keep"))
    return of_measures(measures, ranges, ["CARD", "OCCURRENCES@count"], fixed=fixed)


def _why(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    pattern = Patterns().parse(row["pattern"])
    forest = read_forest(named_units(statement, context), context, labelled=False)
    lists = matched(context.runner, forest, forest.trees, [pattern], induced=_is_induced(statement))
    if "occurrences" not in row:
        return Reasons(["unit"], scope_lists.holders(lists.table, pattern.id, forest.trees))
    step = occurrences.by_tree(lists.ways([pattern]), lists.nodes, pattern.id, forest.trees)
    return Reasons(["unit", "occurrences"], step)


_MEASURES = ("SUPPORT", "OCCURRENCES")
_OUTPUT = output("EMBEDDED-SUBTREES", "INDUCED-SUBTREES")

MINE_SUBTREES = Operator(
    Element(
        "MINE-SUBTREES",
        "Finds the ordered subtrees, embedded or induced, that enough trees hold.",
        children=(
            SOURCE,
            TREE_UNIT,
            Element(
                "CARD",
                "The fewest and the most nodes in a subtree; 1..N by default.",
                MineSubtrees.grammar_attributes("CARD"),
                optional=True,
            ),
            Element(
                "MEASURES",
                "Without a SUPPORT: the closed subtrees, at a support and up to a size that keep them few.",
                children=(
                    replace(SUPPORT, purpose="The least share of trees, or the least number.", optional=True),
                    Element(
                        "OCCURRENCES",
                        "Adds the weighted support: the number of embeddings. With a count, lists none with fewer.",
                        MineSubtrees.grammar_attributes("OCCURRENCES"),
                        optional=True,
                    ),
                ),
                optional=True,
            ),
            replace(_OUTPUT, attributes=(*_OUTPUT.attributes, Attribute("keep", keyword("ALL", "CLOSED", "MAXIMAL")))),
        ),
    ),
    mine_subtrees,
    """
    <MINE-SUBTREES>
      <SOURCE item="purchases"/>
      <TREE-UNIT select="ROW" values="YES"/>
      <CARD max="3"/>
      <MEASURES><SUPPORT count="4"/></MEASURES>
      <OUTPUT Type="INDUCED-SUBTREES" Name="subtrees"/>
    </MINE-SUBTREES>
    """,
    _why,
    demands=_demands,
)
