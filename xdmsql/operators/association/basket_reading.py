"""From GROUPING, WEIGHT, PARTITION, TAXONOMY and some schemas to baskets."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from xdmsql.compile.association.basket_tables import Baskets, Channel, Partition, Totals
from xdmsql.compile.association.grouping import numbered_groups, numbered_items
from xdmsql.compile.association.grouping import source_lines as source_steps
from xdmsql.compile.association.grouping.ancestry import NO_ANCESTRY
from xdmsql.compile.association.grouping.gaps import finds_nothing, gaps_of
from xdmsql.compile.association.grouping.group_conditions import group_condition
from xdmsql.compile.association.grouping.source_lines import Keys
from xdmsql.compile.measures import support_count
from xdmsql.compile.selection import Selection, Values
from xdmsql.errors import InputError, LimitError, counted, did_you_mean
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import NameTest, Path, XPath, operands, walk
from xdmsql.mining.source_scan import SourceScan
from xdmsql.operators.association.bins import cuts_of
from xdmsql.operators.association.omissions import note_gaps
from xdmsql.operators.association.rule_elements import channels_of, elements_of, names_of, paths_of
from xdmsql.operators.association.taxonomy import level_names, read_ancestry, report_coverage, taxonomy_links
from xdmsql.operators.protocol import Context, Selecting
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql, Step, sql, united

MAX_PARTITIONS = 100_000
KEPT_RANGES = "kept ranges"  # what `with_ranges` adds to a statement; no grammar has it
READ_BASKETS = "read baskets"  # likewise for `with_baskets`
_LINES_A_GROUP = 8  # a guess, for the work of summing up the keys before they are counted
_WEIGHT_DIGITS = 15  # of the total, which a double precision then holds exactly

Details = Callable[[Selection], Mapping[str, Sql]]


@dataclass(frozen=True)
class _SourceQueries:
    keys: Keys
    channels: list[Channel]
    elements: list[tuple[str, Clause]]
    details: list[str]
    lines: Values
    steps: dict[str, Step]
    gaps: list[str]
    sorted_keys: Step | None  # may stand for the step `keys`


def read_baskets(
    statement: Clause,
    context: Context,
    schemas: Sequence[Clause],
    *,
    source: Clause | None = None,
    feature: XPath | None = None,
    ranges_of: Iterable[str] = (),
    details: Details | None = None,
) -> Baskets:
    """Read a statement's groups and items into work tables.

    `feature` parts groups as a partition does, and `details` gives more columns for the lines. Numbers are cut so that
    the ranges among the items `ranges_of` are kept.
    """
    if isinstance(known := statement.get(READ_BASKETS), Baskets):
        return known
    runner, weighting = context.runner, _weighting(statement)
    taxonomy, partition = statement.find("TAXONOMY"), statement.find("PARTITION")
    build = partial(_source_queries, statement, schemas, feature, details)
    with context.select(source or statement.one("SOURCE"), build) as reading:
        size = context.estimated_rows(reading.lines.query)
        read = _read(runner, reading, size)
    keys, names = reading.keys, names_of(reading.channels)
    summary = numbered_groups.key_summary(read["keys"], keys, reading.gaps)
    spelling = numbered_items.spellings(read["postings"], [channel.name for channel in reading.channels])
    (summed_up,), (spellings,) = runner.fetch_and_run(
        summary.kept(), [spelling.with_work(size / _LINES_A_GROUP).kept()]
    )
    found_groups, least_key, greatest_key, *counts = summed_up
    gaps = dict(zip(reading.gaps, counts, strict=True))
    note_gaps(context, statement, keys, gaps)
    read["keys"] = replace(read["keys"], rows=found_groups)
    scale = _checked_scale(statement.one("WEIGHT"), context, read, keys, gaps["no_weight"]) if "values" in read else 0
    ancestry = read_ancestry(taxonomy, context, names) if taxonomy else NO_ANCESTRY
    element_names = [*names, *level_names(taxonomy)]

    cuts = cuts_of(context, spellings, reading.elements, [*ranges_of, *statement.get(KEPT_RANGES, ())])
    meanings = runner.run(numbered_items.meanings(spellings, cuts, ancestry).kept())
    listing = numbered_items.items(
        meanings, ancestry, read.get("labels", numbered_items.NO_LABELS), several_names=len(element_names) > 1
    )
    all_items = runner.run(listing.kept())
    if taxonomy:
        report_coverage(taxonomy, context, all_items, names)

    least_groups = partition.get("min-groups", 1) if partition else 1
    is_filtered = bool(statement.one("GROUPING").get("having"))
    is_plain = len(keys) == 1 and "group_key" in reading.lines.integers and not (is_filtered or "values" in read)
    groups: Relation
    if is_plain and found_groups and greatest_key - least_key + 1 == found_groups:
        all_keys = range(least_key, greatest_key + 1)
        groups = numbered_groups.consecutive(read["keys"], all_keys, by_position=keys["group_key"] is None)
    else:
        groups = runner.run(
            numbered_groups.numbered(read["keys"], keys, least_groups, read.get("values"), scale).kept()
        )
    if left_out := found_groups - groups.rows:
        context.note(f"Left out {counted(left_out, 'group')} in partitions of fewer than {least_groups:,}.")
    lines = numbered_groups.item_lines(read["postings"], groups, meanings, keys, reading.lines, reading.details, size)
    if weighting in numbered_groups.BY_CONTENT:
        filled = runner.run(numbered_groups.contents(lines, weighting).kept())
        groups = runner.run(numbered_groups.weighed(groups, filled, weighting).kept())
    return Baskets(
        _partitions(context, groups, partition, weighting),
        weighting,
        scale,
        partitioned=bool(partition),
        groups=groups,
        items=all_items,
        lines=replace(lines, groups=groups),
        filtered=is_filtered,
        channels=reading.channels,
        element_names=element_names,
        labelled="labels" in read,
    )


def selections(statement: Clause, schemas: Sequence[Clause], details: Details) -> list[Selecting]:
    """List the selections that `read_baskets` makes of its sources."""
    taxonomies = ((one, partial(taxonomy_links, one, ())) for one in statement.all("TAXONOMY"))
    return [(statement.one("SOURCE"), partial(_source_queries, statement, schemas, None, details)), *taxonomies]


def with_ranges(statement: Clause, members: Iterable[str]) -> Clause:
    """Make a statement cut its numbers so that the ranges among these items are kept."""
    return replace(statement, values={**statement.values, KEPT_RANGES: tuple(members)})


def with_baskets(statement: Clause, baskets: Baskets) -> Clause:
    """Give a statement its baskets, so that it need not read its source again."""
    return replace(statement, values={**statement.values, READ_BASKETS: baskets})


def min_weights(totals: Totals, support: Clause, partition: Clause | None = None) -> list[int]:
    """Give, for each partition, the weight that the threshold or count of a SUPPORT or a LEVEL comes to."""
    least = max(support.get("count", 0), partition.get("min-count", 0) if partition else 0)
    whole = least * 10**totals.scale if totals.scale >= 0 else -(-least // 10**-totals.scale)
    shares = (support_count(support.get("threshold", 0), one.weight) for one in totals.partitions)
    return [min(max(whole, share), 2**62) for share in shares]


def items_named(context: Context, baskets: Baskets, clause: Clause) -> list[tuple[int, int, str]]:
    """Find the item, channel and text of what a REQUIRE or a BAR names."""
    text = clause["value"]
    if (found := context.runner.fetch(numbered_items.matching(baskets.items, text))) or not baskets.items.rows:
        return found
    near = (one for (one,) in context.runner.fetch(numbered_items.alike(baskets.items, text)))
    hint = did_you_mean(text, near) + (" For several items, repeat the option." if "," in text else "")
    raise InputError(f'{clause.name} value="{text}" occurs nowhere among the selected items.{hint}', clause.place)


def _source_queries(
    statement: Clause, schemas: Sequence[Clause], feature: XPath | None, details: Details | None, selection: Selection
) -> _SourceQueries:
    grouping, weight, partition = statement.one("GROUPING"), statement.find("WEIGHT"), statement.find("PARTITION")
    selection.descend(grouping["select"])
    key = grouping.get("common-value") or selection.unit_name()
    more = {"partition": partition and partition["select"], "feature": feature}
    keys: Keys = {"group_key": key} | {name: path for name, path in more.items() if path}
    channels, elements = channels_of(selection, schemas), elements_of(selection, schemas)
    columns = details(selection) if details else {}
    having = group_condition(selection, grouping["having"]) if grouping.get("having") else None
    lines, steps = source_steps.lines(selection, keys, channels, columns), {}
    lacks = {}
    if statement.find("CLUSTER") and "cluster" in columns:
        lacks["no_cluster"] = sql("({cluster}) IS NULL", cluster=columns["cluster"])
    if weight and weight.get("select"):
        lacks["no_weight"] = finds_nothing(selection, weight["select"])
        steps["values"] = source_steps.group_values(selection, keys, weight["select"])
    gaps = gaps_of(selection, {**keys, "group_key": grouping.get("common-value")}, paths_of(channels), lacks)
    steps["keys"] = source_steps.group_keys(selection, keys, having, gaps, by_position=key is None)
    labelled = ((name, path, one.get("where"), one["label"]) for name, path, one in elements if one.get("label"))
    if distinct := list(dict.fromkeys(labelled)):
        steps["labels"] = source_steps.labels(selection, distinct)
    named = [(name, element) for name, _, element in elements]
    is_sortable = key and len(keys) == 1 and not having and "group_key" in lines.integers
    unit_keys = source_steps.unit_keys(selection, keys, gaps) if is_sortable else None
    sorting = source_steps.sorted_group_keys(unit_keys, gaps) if unit_keys else None
    return _SourceQueries(keys, channels, named, list(columns), lines, steps, list(gaps), sorting)


def _read(runner: Runner, reading: _SourceQueries, size: int) -> dict[str, Relation]:
    """Run the steps that read the source, and give their tables by name, with the `postings`."""
    by = "partition, value" if "partition" in reading.keys else "value"
    packed = [*(key for key in reading.keys if key != "partition"), *reading.details]
    scan, steps = SourceScan(runner, reading.lines, size, may_sort_keys=bool(reading.sorted_keys)), reading.steps
    if sorting := reading.sorted_keys if scan.sorts_keys else None:
        steps = steps | {"keys": sorting}
    others = [scan.of_keys(step).kept() for step in steps.values()]
    made = runner.run_all([*others, *scan.postings(by, packed, len(reading.channels))])
    read = dict(zip(steps, made, strict=False)) | {"postings": united(made[len(others) :])}
    if sorting:
        read["keys"] = source_steps.unpacked_keys(read["keys"], reading.gaps)
    return read


def _weighting(statement: Clause) -> str:
    if not (weight := statement.find("WEIGHT")):
        return "FREQUENCY"
    if (weight["Type"] == "VALUE") != bool(weight.get("select")):
        raise InputError('WEIGHT takes select with Type="VALUE", and only then.', weight.place)
    return str(weight["Type"])


def _checked_scale(weight: Clause, context: Context, read: Mapping[str, Relation], keys: Keys, unweighed: int) -> int:
    """Give the decimals that the weights keep. From `unweighed` units, the weight's path selects nothing."""
    summary = numbered_groups.value_summary(read["keys"], read["values"], keys)
    ((total, decimals, lacking, wrong, negatives, example),) = context.runner.fetch(summary.kept())
    subject = weight["select"].subject
    if wrong is not None:
        raise InputError(f"{subject} gives {wrong!r}, which is not a finite number.", weight.place)
    if negatives:
        raise InputError(
            f"{subject} is negative in {counted(negatives, 'group')}, such as {example[1]} in the group {example[0]}. "
            "A weight cannot be negative. Leave those elements out with --where, or with a predicate in GROUPING."
            f"{_only_positive(weight['select'])}",
            weight.place,
        )
    if not total.is_finite():
        raise InputError(f"{subject} is infinite somewhere. Check for a division by 0.", weight.place)
    if lacking := lacking + unweighed:
        context.note(f"{subject} has no number for {counted(lacking, 'element')}, which add nothing to a weight.")
    scale: int = min(decimals, _WEIGHT_DIGITS - 1 - total.adjusted()) if total else 0
    if scale < decimals:
        context.note(f"Weights are rounded to multiples of 1e{-scale}, so that their total has 15 digits.")
    return scale


def _only_positive(weight: XPath) -> str:
    """Suggest a --where that leaves out negative weights, if the weight is made of attributes."""
    paths = (part for part in walk(weight.tree, operands) if isinstance(part, Path))
    tests = (path.steps[0].test for path in paths if [step.axis for step in path.steps] == ["attribute"])
    names = dict.fromkeys(f"@{test.local} >= 0" for test in tests if isinstance(test, NameTest) and test.local)
    return f' For example: --where "{" and ".join(names)}"' if names else ""


def _partitions(context: Context, groups: Relation, partition: Clause | None, weighting: str) -> list[Partition]:
    if not partition and weighting == "FREQUENCY":
        return [Partition(None, groups.rows, groups.rows)]
    rows = context.runner.fetch(numbered_groups.partitions(groups, MAX_PARTITIONS + 1).kept())
    if partition and len(rows) > MAX_PARTITIONS:
        raise LimitError(
            f"PARTITION has more than {MAX_PARTITIONS:,} values. Choose a coarser one, or raise min-groups.",
            partition.place,
        )
    are_counts = weighting in ("FREQUENCY", "DISTINCT")
    found = [Partition(value, size, weight, None if are_counts else cases) for value, size, weight, cases in rows]
    return found if found or partition else [Partition(None, 0, 0)]
