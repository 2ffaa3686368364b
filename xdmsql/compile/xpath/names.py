"""Node tests against the path summary, and the error for a name that occurs nowhere."""

from collections.abc import Mapping

from xdmsql.compile.shapes import Spot
from xdmsql.compile.xpath.node_set import NeedsNodeTable
from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.language.xpath import (
    ANY_NODE,
    AxisStep,
    Call,
    Constant,
    Expression,
    KindTest,
    NameTest,
    Path,
    attribute,
    operands,
    walk,
)
from xdmsql.schema.nodes import ELEMENT, NodePath, Paths, Summary


def paths_matching(summary: Summary, paths: Paths, test: NameTest | KindTest) -> Paths:
    if test == ANY_NODE:
        return paths
    kind, name, uri = (test.kind, test.target, None) if isinstance(test, KindTest) else (ELEMENT, test.local, test.uri)
    if name is None:
        paths &= summary.of_kind(kind)
    else:
        paths = frozenset(number for number in paths & summary.named(name) if summary.paths[number].kind == kind)
    return paths if uri is None else frozenset(number for number in paths if summary.paths[number].uri == uri)


def tables_named(spots: Mapping[int, Spot], paths: Paths, step: AxisStep) -> Paths:
    """Narrow the paths of tables by a predicate on their name, so that TABLE[@Name = 'car'] is one table."""
    match step.predicates:
        case (Call("=", (path, Constant(str(name))) | (Constant(str(name)), path)), *_) if path == attribute("Name"):
            names = {number: spots.get(number, Spot()).constants.get("Name", name) for number in paths}
            return frozenset(number for number in paths if names[number].strip() == name.strip())
    return paths


def attribute_matches(path: NodePath, name: str, test: NameTest | KindTest) -> bool:
    if isinstance(test, KindTest):
        return test == ANY_NODE
    return test.local in (None, local_part(name)) and (test.uri is None or test.uri == path.attribute_uri(name))


def local_part(name: str) -> str:
    return name.rpartition(":")[2]


def check_names(tree: Expression, summary: Summary, context: Paths, item: str) -> None:
    """Refuse a name that the item lacks: it is a slip, and would select nothing in silence."""
    elements = summary.of_kind(ELEMENT)
    steps = (step for part in walk(tree) if isinstance(part, Path) for step in part.steps)
    for step in dict.fromkeys(AxisStep(step.axis, step.test) for step in steps):
        test = step.test
        if not isinstance(test, NameTest) or test.local is None or step.axis == "namespace":
            continue
        if step.axis == "attribute":
            holders_by_name = summary.attribute_holders.get(test.local, {}).items()
            known = any(attribute_matches(summary.paths[n], name, test) for name, on in holders_by_name for n in on)
        else:
            known = bool(paths_matching(summary, elements, test))
        if not known and summary.unopened:
            raise NeedsNodeTable
        if not known:
            outer = (one for part in walk(tree, operands) if isinstance(part, Path) for one in part.steps)
            holders = context if any(one.test == test for one in outer) else frozenset()  # a predicate has its own
            raise InputError(f"matches nothing in '{item}'.\n{_advice(step, test, summary, holders)}")


def _advice(step: AxisStep, test: NameTest, summary: Summary, context: Paths) -> str:
    elements = summary.of_kind(ELEMENT)
    wants_attribute = step.axis == "attribute"
    word = f"@{test.local}" if wants_attribute else str(test.local)

    def names(holders: Paths, children: Paths) -> tuple[list[str], list[str]]:
        attributes = [local_part(name) for name in summary.attribute_names(holders)]
        return attributes, list(dict.fromkeys(summary.paths[number].name for number in sorted(children & elements)))

    all_attributes, all_elements = names(elements, elements)
    everything = [*(f"@{name}" for name in all_attributes), *all_elements]
    if word in everything:
        return f"{word} is there, but not in the namespace {test.uri}. Without a prefix it matches in any."
    attributes, children = names(context, summary.children(context))
    owner = listed(names(frozenset(), context)[1], most=3)
    if owner and (near := attributes if wants_attribute else children):
        known = f"{owner} has the {'attributes' if wants_attribute else 'elements'} {listed(near)}."
    else:
        known = f"It has no {'attribute' if wants_attribute else 'element'} {test.local}, only {listed(everything)}."
    return known + did_you_mean(word, everything)
