"""MINE-RECOMMENDER, which finds each item's nearest items, and the offers that come of them (item-based kNN)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from xdmsql.compile.association import item_neighbours as steps
from xdmsql.compile.association.basket_tables import Baskets
from xdmsql.compile.association.grouping.group_conditions import cluster_columns
from xdmsql.compile.association.grouping.item_links import unordered_cluster
from xdmsql.compile.private_values import private_note
from xdmsql.compile.selection import Selection
from xdmsql.errors import InputError, counted
from xdmsql.language.grammar import SOURCE, Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import COUNT, XPATH
from xdmsql.operators.association.basket_reading import read_baskets
from xdmsql.operators.association.grammar import GROUPING, SCHEMA_CONTENT
from xdmsql.operators.association.kinds import RECOMMENDER, counted_on
from xdmsql.operators.association.measured_results import note_groups
from xdmsql.operators.association.options import MineRecommender
from xdmsql.operators.association.rule_sets import RuleSet
from xdmsql.operators.association.supporting_groups import groups_behind
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import Layout, TabularLayout
from xdmsql.steps import Relation, Sql

TIME = Element(
    "TIME",
    "When each element was bought. Later ones count for more.",
    (Attribute("select", XPATH, required=True),),
    optional=True,
)


def mine_recommender(statement: Clause, context: Context) -> dict[str, Layout]:
    time, schemas = statement.find("TIME"), statement.all("ITEMSET-SCHEMA")
    baskets = read_baskets(statement, context, schemas, details=lambda selection: time_columns(selection, time))
    check_times(context.runner, baskets, time)
    note_groups(context, baskets)
    return {statement.one("OUTPUT")["Name"]: learn(statement, context, baskets)}


def time_columns(selection: Selection, time: Clause | None) -> dict[str, Sql]:
    """Give the details `time`, as a number, and `unordered`, with any value that is no time."""
    if not time:
        return {}
    columns = cluster_columns(selection, time["select"], is_ordered=True)
    return {"time": columns["cluster"], "unordered": columns["unordered"]}


def check_times(runner: Runner, baskets: Baskets, time: Clause | None) -> None:
    if time and (text := runner.fetch(unordered_cluster(baskets))[0][0]):
        raise InputError(
            f"{time['select'].subject} gives {text!r}, which is neither a number nor an ISO date or time. "
            "Choose another column, or load it as a date.",
            time.place,
        )


def learn(statement: Clause, context: Context, baskets: Baskets) -> TabularLayout:
    """Store the recommender of some baskets."""
    runner, nearest = context.runner, statement.find("NEIGHBOURS") or Clause("NEIGHBOURS", {}, (), None)
    is_timed = bool(statement.find("TIME"))
    if not is_timed:  # an evaluation may have read one, only to split by
        baskets = replace(baskets, lines=replace(baskets.lines, details=()))
    bought = steps.purchases(_without_private(context, baskets)).with_work(baskets.lines.size)
    rests = runner.run(steps.item_rests(runner.run(bought) if is_timed else bought, baskets).with_work(bought.work))
    counts = runner.run(steps.item_counts(rests))
    arrays = runner.run(steps.item_arrays(counts))
    pairs = runner.run(steps.pair_counts(rests, arrays, baskets).with_work(bought.work * steps.ITEMS_A_GROUP / 8))
    step = steps.neighbours(pairs, arrays, nearest.get("count", MineRecommender.neighbours))
    near = runner.run(step.with_work(baskets.lines.size))
    rows = runner.store(steps.recommender(near, counts, baskets))
    if found := rows.rows - counts.rows:
        context.note(f"Found {counted(found, 'neighbour')} for {counted(counts.rows, 'item')}.")
    elif baskets.groups.rows:
        context.note("Warning: no two items go together more than by chance, so only popular items will be offered.")
    return counted_on(RECOMMENDER, baskets, labelled=baskets.labelled).layout(rows, baskets.element_names)


def _without_private(context: Context, baskets: Baskets) -> Baskets:
    if all(channel.is_named for channel in baskets.channels):
        return baskets
    private = context.runner.run(steps.private_items(baskets))
    if private.rows:
        context.note(private_note([name for (name,) in context.runner.fetch(steps.private_names(private))]))
    return replace(baskets, lines=steps.without(baskets.lines, private))


class Offering:
    """A recommender, and the items of it that some baskets have."""

    def __init__(self, model: RuleSet, baskets: Baskets, *, repeats: bool) -> None:
        self._runner = runner = model.runner
        self._baskets, self._repeats = baskets, repeats
        self.labelled = "head_labels" in model.columns
        self.known = runner.run(steps.known_items(model.rows, labelled=self.labelled))
        self._held = runner.run(steps.holdings(baskets, self.known).with_work(baskets.lines.size))
        self._links = runner.run(steps.links(model.rows, self.known))

    @property
    def is_foreign(self) -> bool:
        """Whether the baskets have items, but none that the recommender knows."""
        return bool(self._baskets.items.rows and not self._held.rows)

    def offers(self, most: int) -> Relation:
        held, links, known = self._held, self._links, self.known
        step = steps.summed_offers(self._baskets.lines.groups, held, links, known, most, repeats=self._repeats)
        return self._runner.run(step.with_work(held.rows * links.rows / max(known.rows, 1)))

    def reasons(self, unit: str, head: str) -> Reasons:
        step = steps.contributions(self._held, self._links, self.known, self._baskets.groups, unit, head)
        return Reasons(["item", "score"], step)


def _why(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    return groups_behind(statement, context, {"items": [*row["body"], *row["head"]]})


MINE_RECOMMENDER = Operator(
    Element(
        "MINE-RECOMMENDER",
        "Finds each item's nearest items and the most popular ones, from which RECOMMEND makes offers.",
        children=(
            SOURCE,
            GROUPING,
            TIME,
            Element("ITEMSET-SCHEMA", "The items.", children=SCHEMA_CONTENT[:1]),
            Element(
                "NEIGHBOURS",
                f"How many nearest items each keeps ({MineRecommender.neighbours}).",
                (Attribute("count", COUNT, required=True),),
                optional=True,
            ),
            output("RECOMMENDER"),
        ),
    ),
    mine_recommender,
    """
    <MINE-RECOMMENDER>
      <SOURCE item="purchases"/>
      <GROUPING select="ROW" common-value="@receipt"/>
      <TIME select="@day"/>
      <ITEMSET-SCHEMA><RULE-ELEMENT name="product" select="@product"/></ITEMSET-SCHEMA>
      <OUTPUT Name="recommender"/>
    </MINE-RECOMMENDER>
    """,
    _why,
)
