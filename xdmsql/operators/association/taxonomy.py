"""Reading a TAXONOMY."""

from collections.abc import Sequence
from functools import partial

from xdmsql.compile.association.grouping import ancestry as steps
from xdmsql.compile.association.grouping.source_lines import fields
from xdmsql.compile.selection import Selection
from xdmsql.errors import InputError, LimitError, counted, did_you_mean, listed
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import AxisStep, NameTest, Path, XPath
from xdmsql.operators.association.rule_elements import checked_name
from xdmsql.operators.protocol import Context
from xdmsql.steps import Relation, Step

_CHILDREN = Path(None, (AxisStep("child", NameTest(None)),))


def level_names(taxonomy: Clause | None) -> list[str]:
    """List the names of a taxonomy's levels. Parents have none, since they go by the name of their members."""
    return [checked_name(level) for level in taxonomy.all("LEVEL") if level.get("select")] if taxonomy else []


def member_name(taxonomy: Clause, element_names: Sequence[str]) -> str:
    name: str = taxonomy.get("of", element_names[0]).strip()
    if name not in element_names:
        advice = did_you_mean(name, element_names) or f" There are {listed(element_names)}."
        raise InputError(f'TAXONOMY of="{name}" is the name of no RULE-ELEMENT.{advice}', taxonomy.place)
    return name


def taxonomy_links(taxonomy: Clause, element_names: Sequence[str], selection: Selection) -> Step:
    member, uppers = taxonomy.one("MEMBER"), _upper_paths(taxonomy, element_names)
    selection.descend(member.get("unit") or XPath(_CHILDREN, "TAXONOMY", taxonomy.place))
    return steps.links([fields(selection, {"member": member["select"], "above": path}) for path in uppers])


def read_ancestry(taxonomy: Clause, context: Context, element_names: Sequence[str]) -> Relation:
    name, runner = member_name(taxonomy, element_names), context.runner
    with context.select(taxonomy, partial(taxonomy_links, taxonomy, element_names)) as step:
        links = runner.run(step.kept())
    if not taxonomy.one("MEMBER").get("parent"):
        return runner.run(steps.level_ancestry(links, [name, *level_names(taxonomy)]).kept())
    too_deep = LimitError(
        f"The taxonomy has more than {context.limit:,} pairs of a value and an ancestor. Check that `parent` is "
        "right, or raise the limit with --limit.",
        taxonomy.place,
    )
    paths = runner.run(steps.paths_up(links, context.limit).refusing_with(too_deep).kept())
    if circle := runner.fetch(steps.cycle_links(links, paths)):
        raise InputError(f"The taxonomy has a cycle: {_cycle(circle)}. Remove one of these links.", taxonomy.place)
    return runner.run(steps.parent_ancestry(links, paths, name).kept())


def report_coverage(taxonomy: Clause, context: Context, items: Relation, element_names: Sequence[str]) -> None:
    name = member_name(taxonomy, element_names)
    ((values, lacking, example),) = context.runner.fetch(steps.coverage(items, name))
    if lacking:
        advice = " Check its MEMBER (--member)." if lacking == values else ""
        context.note(
            f"{'Warning: the' if advice else 'The'} taxonomy has no category for {lacking:,} of "
            f"{counted(values, 'value')} of {name}, such as {example}.{advice}"
        )


def _upper_paths(taxonomy: Clause, element_names: Sequence[str]) -> list[XPath]:
    levels, parent, taken = taxonomy.all("LEVEL"), taxonomy.one("MEMBER").get("parent"), set(element_names)
    if not parent and not levels:
        raise InputError("TAXONOMY needs a parent in MEMBER, or a LEVEL for each kind of category.", taxonomy.place)
    for level in levels:
        name = checked_name(level)
        if "threshold" in level.values and "count" in level.values:
            raise InputError("LEVEL takes threshold or count, and not both.", level.place)
        if parent and (name or level.get("select")):
            raise InputError("Where MEMBER has a parent, a LEVEL has only its threshold or count.", level.place)
        if not parent and not (name and level.get("select")):
            raise InputError("LEVEL needs a name and a select, unless MEMBER has a parent.", level.place)
        if not parent and name in taken:
            raise InputError(f'LEVEL name="{name}" is taken by a RULE-ELEMENT or a LEVEL. Rename it.', level.place)
        taken.add(name)
    return [parent] if parent else [level["select"] for level in levels]


def _cycle(links: Sequence[tuple[str, str]]) -> str:
    parents = dict(links)
    places: dict[str, int] = {}
    value = next(iter(parents))
    while value not in places:
        places[value] = len(places)
        value = parents[value]
    values = list(places)[places[value] :]
    shown = values if len(values) <= 10 else [*values[:10], "…"]
    return " is under ".join([*shown, value])
