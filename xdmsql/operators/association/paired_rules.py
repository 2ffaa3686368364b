"""CLUSTER and CONDITION: rules whose body and head must stand in a relation."""

from collections.abc import Mapping
from dataclasses import replace

from xdmsql.compile.association import itemset_results as results
from xdmsql.compile.association.basket_tables import Baskets
from xdmsql.compile.association.dense_plan import MOST_BITS, dense_plan
from xdmsql.compile.association.grouping import cluster_pairs, group_conditions
from xdmsql.compile.association.grouping import item_links as steps
from xdmsql.compile.association.grouping.item_links import Pairing
from xdmsql.compile.association.grouping.set_counts import together
from xdmsql.compile.association.grouping.shared_paths import shared_steps
from xdmsql.compile.association.head_growth import RuleForm, meeting_thresholds
from xdmsql.compile.selection import Selection
from xdmsql.errors import InputError, LimitError
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import Path, XPath, operands, walk
from xdmsql.mining.eclat import ADVICE, max_bitmap_bytes
from xdmsql.operators.association.item_ranking import RankedItems
from xdmsql.operators.association.itemset_search import find_frequent
from xdmsql.operators.association.rule_generation import generate_rules, rule_table
from xdmsql.operators.association.subset_counts import bitmaps_of, group_bitmaps, indexed_bitmaps
from xdmsql.operators.protocol import Context
from xdmsql.steps import Relation, Sql

PAIRS_PER_LIMIT = 20  # pairs of a body and a head, or links between their items, for each rule of the limit

_LINK_PLACES = ("body_cluster", "head_cluster")


class Pairings:
    """The CLUSTER and the CONDITION of a statement. It is false if there is neither."""

    def __init__(self, statement: Clause) -> None:
        self.cluster = statement.find("CLUSTER")
        self.condition = statement.one("RULE-SCHEMA").find("CONDITION")
        self.pairing = Pairing(self.cluster.get("head", "ANY") if self.cluster else "ANY", Sql("true"), ())
        self._is_ordered = self.pairing.relation not in ("ANY", "SAME")
        if clause := self.cluster or self.condition:
            _check(statement, clause)

    def __bool__(self) -> bool:
        return bool(self.cluster or self.condition)

    def details(self, selection: Selection) -> Mapping[str, Sql]:
        if not self:
            return {}
        path = self.cluster["select"] if self.cluster else None
        columns = group_conditions.cluster_columns(selection, path, self._is_ordered)
        if self.condition:
            compiled = group_conditions.pair_condition(selection, self.condition["where"])
            self.pairing = Pairing(self.pairing.relation, compiled.test, list(compiled.columns))
            columns |= compiled.columns
        return columns

    def lines(self, context: Context, baskets: Baskets, ranked: RankedItems) -> Relation:
        if self.cluster and self._is_ordered and (text := context.runner.fetch(steps.unordered_cluster(baskets))[0][0]):
            raise InputError(
                f"{self.cluster['select'].subject} gives {text!r}, which has no order, being neither a number nor an "
                "ISO date or time. Rewrite it with concat() and substring().",
                self.cluster.place,
            )
        placed = steps.placed_lines(baskets, ranked.members, self.pairing.columns)
        return context.runner.run(placed)


def paired_rules(
    context: Context, ranked: RankedItems, form: RuleForm, pairings: Pairings
) -> tuple[Relation, Relation]:
    """Find the itemsets, and the rules between them that hold under a CLUSTER or a CONDITION.

    A condition can only lower support and confidence, so it is tested on the rules that have enough of those.
    """
    baskets = ranked.totals
    assert isinstance(baskets, Baskets)
    lines = pairings.lines(context, baskets, ranked)
    loose = replace(form, thresholds={name: least for name, least in form.thresholds.items() if name == "confidence"})
    if pairings.cluster:
        itemsets, rules = _cluster_rules(context, baskets, ranked, lines, pairings.pairing.relation, loose)
    else:
        itemsets, accepted, _ = generate_rules(context, ranked, loose, with_least=True)
        rules = rule_table(context, accepted, itemsets)
    if pairings.condition:
        rules = _under_condition(context, baskets, lines, pairings.pairing, itemsets, rules)
    return itemsets, context.runner.run(meeting_thresholds(rules, itemsets, form))


def _cluster_rules(
    context: Context, baskets: Baskets, ranked: RankedItems, lines: Relation, relation: str, form: RuleForm
) -> tuple[Relation, Relation]:
    """Find the itemsets that lie within clusters, and the confident rules between them."""
    runner, members = context.runner, ranked.members
    backwards = relation in ("EARLIER", "NOT-LATER")
    spots = runner.run(steps.positions(baskets, lines, ["cluster"], backwards=backwards))
    if len(members) * spots.rows > MOST_BITS:
        raise LimitError(f"The frequent items times the clusters would pass the limit of {MOST_BITS:,}. {ADVICE}")
    bitmaps = bitmaps_of(context, steps.marks(lines, spots, ["cluster"]), spots, len(members))
    longest = form.body.most and form.head.most and max(form.body.most, form.head.most)
    groups = group_bitmaps(context, baskets, ranked)
    friends = _companion_bitmaps(context, baskets, ranked, groups)
    encoding = replace(
        ranked.encoding, bitmaps=cluster_pairs.by_rank(bitmaps.rows, ranked.numbers), scale=bitmaps.scale
    )
    found, _ = find_frequent(context, replace(ranked, encoding=encoding), longest)
    described = results.described(found, members, labelled=ranked.labelled, with_least=True)
    itemsets = runner.run(results.numbered_itemsets(described))
    sizes = enumerate((form.body, form.head))
    sides = [runner.run(cluster_pairs.side(itemsets, members, side, size)) for side, size in sizes]
    too_many = _too_many("Pairing the bodies and heads", context)
    if sides[0].rows * sides[1].rows > PAIRS_PER_LIMIT * context.limit:
        raise too_many
    related = [(ranked.numbers[low - 1], ranked.numbers[high - 1]) for low, high in ranked.related]
    pairing = cluster_pairs.paired(sides, groups, bitmaps, friends, relation, related, form)
    rules = runner.run(pairing.refusing_with(too_many).with_work(baskets.lines.size))
    if rules.rows > context.limit:
        raise too_many
    return itemsets, rules


def _under_condition(
    context: Context, baskets: Baskets, lines: Relation, pairing: Pairing, itemsets: Relation, rules: Relation
) -> Relation:
    """Count rules again, only in the groups where the condition holds."""
    runner = context.runner
    pairs = runner.run(steps.item_pairs(rules, itemsets))
    linking = steps.links(pairs, lines, pairing, PAIRS_PER_LIMIT * context.limit)
    links = runner.run(linking.refusing_with(_too_many("Testing the condition", context)))
    spots = runner.run(steps.positions(baskets, links, _LINK_PLACES))
    ((distinct,),) = runner.fetch(steps.distinct_pairs(pairs))
    bitmaps = bitmaps_of(context, steps.marks(links, spots, _LINK_PLACES), spots, distinct)
    return runner.run(steps.linked_rules(pairs, bitmaps.rows, bitmaps.scale).with_work(baskets.lines.size))


def _companion_bitmaps(
    context: Context, baskets: Baskets, ranked: RankedItems, groups: cluster_pairs.Bitmaps
) -> Relation:
    runner, bounds = context.runner, ranked.encoding.bounds(None, context.limit, max_bitmap_bytes(context.limit))
    bitmaps = cluster_pairs.by_rank(groups.rows, ranked.numbers)
    plan = dense_plan(bitmaps, len(ranked.members), baskets.groups.rows, groups.scale, bounds)
    pairs = runner.run(cluster_pairs.companions(plan, ranked.numbers).with_work(baskets.lines.size))
    return indexed_bitmaps(runner, together(pairs), len(ranked.members))


def _too_many(work: str, context: Context) -> LimitError:
    pairs = PAIRS_PER_LIMIT * context.limit
    return LimitError(f"{work} would pass the limit of {pairs:,} pairs or {context.limit:,} rules. {ADVICE}")


def _check(statement: Clause, clause: Clause) -> None:
    weight, schema = statement.find("WEIGHT"), statement.one("RULE-SCHEMA")
    if weight and weight["Type"] == "DISTINCT":
        raise InputError(
            f"{clause.name} tells apart groups with the same items, which DISTINCT counts as one. Remove either.",
            clause.place,
        )
    if schema.get("itemsets", "FREQUENT") != "FREQUENT":
        raise InputError(
            f"Under {clause.name} a rule is not counted as an itemset, so it cannot be closed or maximal. "
            "Use NON-REDUNDANT (--non-redundant) instead.",
            clause.place,
        )
    paths: list[XPath] = [cluster["select"] for cluster in statement.all("CLUSTER")]
    for where in (condition["where"] for condition in schema.all("CONDITION")):
        with where.blamed():
            trees = [
                group_conditions.side_path(part)[1] for part in walk(where.tree, operands) if isinstance(part, Path)
            ]
        paths += (XPath(tree, where.subject, where.place) for tree in trees)
    items = [one["select"] for one in schema.walk() if one.name == "RULE-ELEMENT"]
    for path in paths:
        if any(shared_steps(path, item) for item in items):
            raise InputError(
                f"{path.subject} reads one value for each element of GROUPING, which holds several items. Select the "
                "items' own elements there (--unit), and group them by common-value (--group).",
                path.place,
            )
