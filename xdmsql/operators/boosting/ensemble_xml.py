"""Scorecards and boosted trees as XML. Each PARAM is declared once, and a range ends with its UpTo."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from lxml import etree

from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.compile.classification.conditions import Number, decimal_of
from xdmsql.compile.units.typed_parameters import STRING, Parameter, is_word
from xdmsql.errors import InputError, LimitError, did_you_mean, listed, located
from xdmsql.language.statement import XmlElement, attributes_of, elements_in, tag_of
from xdmsql.mining.trees.decision_tree import MAX_DEPTH, Target
from xdmsql.mining.trees.tree_xml import number_text, read_amount, read_number, read_target, required, write_target
from xdmsql.operators.boosting.ensemble import (
    BoostedTrees,
    Characteristic,
    Ensemble,
    Node,
    Scorecard,
    Split,
    Tip,
    scored_classes,
)
from xdmsql.operators.flat import condition_xml
from xdmsql.operators.models import BOOSTED_TREES, SCORECARD
from xdmsql.schema.stand_ins import restorable, restored

MAX_POINTS = 1e300  # so that sums stay finite


def ensemble_xml(ensemble: Ensemble) -> XmlElement:
    root = etree.Element(SCORECARD if isinstance(ensemble, Scorecard) else BOOSTED_TREES)
    write_target(ensemble.target, root)
    etree.SubElement(root, "BASE", Points=_points_text(ensemble.base))
    if isinstance(ensemble, Scorecard):
        for characteristic in ensemble.characteristics:
            _write_characteristic(characteristic, root)
        return root
    for bins in ensemble.bins:
        param = condition_xml.write_parameter(bins.parameter, root, with_type=True)
        condition_xml.write_values(bins.parameter, bins.categories, param)
    for name, trees in zip(scored_classes(ensemble.target), ensemble.trees, strict=True):
        for tree in trees:
            named = {"Class": restorable(name)} if name and len(ensemble.trees) > 1 else {}
            _write_node(tree, ensemble.bins, etree.SubElement(root, "TREE", named))
    return root


def read_ensemble(root: XmlElement) -> Ensemble:
    is_scorecard = tag_of(root) == SCORECARD
    parts = _children(root, "CLASS-PARAM", "BASE", "PARAM", *([] if is_scorecard else ["TREE"]))
    target = read_target(root, regression=not any(elements_in(one, None) for one in parts["CLASS-PARAM"]))
    if len(target.classes) == 1:
        raise InputError("CLASS-PARAM needs a LABEL for each of two or more classes, or none for regression.")
    base = _only(parts["BASE"])
    points = _read_points(target, "" if base is None else required(base, "Points")["Points"])
    parameters = [_read_parameter(element, number) for number, element in enumerate(parts["PARAM"])]
    if len(names := [one.name for one in parameters]) > len(set(names)):
        raise InputError(f"There are two PARAM elements for {max(names, key=names.count)}. Join them.")
    declared = list(zip(parameters, parts["PARAM"], strict=True))
    if not is_scorecard:
        return _read_trees(target, points, declared, parts["TREE"])
    characteristics = []
    for parameter, element in declared:
        with located(None, f"PARAM {parameter.name}:"):
            characteristics.append(_read_characteristic(target, parameter, element))
    return Scorecard(target, points, characteristics)


def _points_text(points: Sequence[float]) -> str:
    return " ".join(map(number_text, points))


def _write_characteristic(characteristic: Characteristic, root: XmlElement) -> None:
    bins, last = characteristic.bins, characteristic.bins.size - 1
    parameter = bins.parameter
    param = condition_xml.write_parameter(parameter, root, with_type=True)
    for group in characteristic.groups():
        first = group[0]
        tag = "MISSING" if not first else "RANGE" if parameter.ordered else "OTHER" if first == last else "CATEGORIES"
        element = etree.SubElement(param, tag)
        if tag == "CATEGORIES":
            condition_xml.write_values(parameter, (bins.categories[bin - 1] for bin in group), element)
        elif tag == "RANGE" and first < last:
            element.set("UpTo", condition_xml.value_text(parameter, bins.edges[first - 1]))
        element.set("Points", _points_text(characteristic.points[first]))
        if any(characteristic.counts):
            element.set("Count", number_text(sum(characteristic.counts[bin] for bin in group)))


def _write_node(node: Node, all_bins: Sequence[Bins], parent: XmlElement) -> None:
    if isinstance(node, Tip):
        counted = {"Count": number_text(node.count)} if node.count else {}
        etree.SubElement(parent, "LEAF", {"Points": number_text(node.points), **counted})
        return
    bins = all_bins[node.parameter]
    split = etree.SubElement(parent, "SPLIT", Param=restorable(bins.parameter.name))
    if not bins.parameter.ordered:
        condition_xml.write_values(bins.parameter, (bins.categories[bin - 1] for bin in sorted(node.passing)), split)
    elif node.passing:
        split.set("UpTo", condition_xml.value_text(bins.parameter, bins.edges[len(node.passing) - 1]))
    if node.missing_passes:
        split.set("Missing", "YES")
    if node.gain:
        split.set("Gain", number_text(node.gain))
    _write_node(node.yes, all_bins, split)
    _write_node(node.no, all_bins, split)


def _children(element: XmlElement, *tags: str) -> dict[str, list[XmlElement]]:
    """Sort an element's children by their tags, and refuse any other."""
    children: dict[str, list[XmlElement]] = {tag: [] for tag in tags}
    for child in elements_in(element, None):
        if (tag := tag_of(child)) not in children:
            raise InputError(f"{tag_of(element)} holds only {listed(tags)}, and no {tag}.{did_you_mean(tag, tags)}")
        children[tag].append(child)
    return children


def _only(elements: Sequence[XmlElement]) -> XmlElement | None:
    if len(elements) > 1:
        raise InputError(f"There may be only one {tag_of(elements[0])}. Remove the others.")
    return elements[0] if elements else None


def _read_points(target: Target, text: str) -> tuple[float, ...]:
    """Read the points for each score. None at all are zeros."""
    scores = len(scored_classes(target))
    points = tuple(map(_read_one_points, text.split())) or (0.0,) * scores
    if len(points) != scores:
        wanted = "one number" if scores == 1 else f"one number for each of {listed(target.classes)}"
        raise InputError(f'Points="{text[:40]}" needs {wanted}.')
    return points


def _read_one_points(text: str) -> float:
    if abs(points := read_number(text, "Points")) > MAX_POINTS:
        raise LimitError(f'Points="{text[:40]}" is beyond {MAX_POINTS:.0e}. Scale the numbers down.')
    return points


def _amount(given: dict[str, str], attribute: str) -> float:
    return read_amount(given.get(attribute, "0"), attribute)


def _read_parameter(element: XmlElement, number: int) -> Parameter:
    name = required(element, "Name", "Type", "Column", "Mixed", "Parsed", "Decimal", "Native")["Name"]
    if "Type" not in map(str.title, element.keys()):
        raise InputError(f'PARAM {name} needs a Type, such as Type="Real" or Type="String".')
    return replace(condition_xml.read_parameter(tuple(element.items()), frozenset(), False), number=number)


def _read_edge(parameter: Parameter, text: str) -> Number:
    if not parameter.ordered:
        raise InputError(f"UpTo bounds numbers or dates, but {parameter.name} is a {parameter.type.title()}.")
    edge = condition_xml.parsed_value(parameter.type, text, "UpTo")
    assert not isinstance(edge, str)
    return edge


def _read_categories(parameter: Parameter, values: Sequence[XmlElement]) -> list[str]:
    if values and parameter.ordered:
        raise InputError(f"{parameter.name} holds numbers or dates, so it takes UpTo, and no VALUE.")
    typed = list(map(condition_xml.read_value, values))
    if any(kind != parameter.type or not text for kind, text in typed):
        raise InputError(f"Each VALUE of {parameter.name} needs the attribute {parameter.type.title()}, not empty.")
    return [str(text) for _, text in typed]


def _of_categories(parameter: Parameter, categories: Sequence[str]) -> Bins:
    mixed = parameter.mixed or (parameter.type == STRING and not (categories and all(map(is_word, categories))))
    return Bins(replace(parameter, mixed=mixed), categories=tuple(categories))


def _read_characteristic(target: Target, parameter: Parameter, param: XmlElement) -> Characteristic:
    def row(element: XmlElement | None, *others: str) -> tuple[tuple[float, ...], float]:
        given = {} if element is None else required(element, "Points", "Count", *others)
        return _read_points(target, given.get("Points", "")), _amount(given, "Count")

    parts = _children(param, *(["RANGE"] if parameter.ordered else ["CATEGORIES", "OTHER"]), "MISSING")
    rows = [row(_only(parts["MISSING"]))]
    if parameter.ordered:
        rows += [row(one, "UpTo") for one in parts["RANGE"]]
        ends = [required(one, "Points", "Count", "UpTo").get("UpTo") for one in parts["RANGE"]]
        edges = tuple(_read_edge(parameter, end) for end in ends if end is not None)
        if ends[len(edges) :] != [None] or any(decimal_of(low) >= decimal_of(high) for low, high in pairwise(edges)):
            raise InputError("Each RANGE needs a higher UpTo than the one before, and the last must have none.")
        bins = Bins(parameter, edges=edges)
    else:
        categories: list[str] = []
        for element in parts["CATEGORIES"]:
            categories += (own := _read_categories(parameter, _children(element, "VALUE")["VALUE"]))
            if not own:
                raise InputError("CATEGORIES needs a VALUE for each of its categories.")
            points, count = row(element)
            rows += [(points, count), *[(points, 0.0)] * (len(own) - 1)]
        if twice := [one for one, other in pairwise(sorted(categories)) if one == other]:
            raise InputError(f"The category {twice[0]} is listed twice. Remove one.")
        rows.append(row(_only(parts["OTHER"])))
        bins = _of_categories(parameter, categories)
    return Characteristic(bins, [points for points, _ in rows], [count for _, count in rows])


def _read_trees(
    target: Target, base: Sequence[float], params: Sequence[tuple[Parameter, XmlElement]], trees: Sequence[XmlElement]
) -> BoostedTrees:
    """Read trees twice: for the edges and categories that make each parameter's bins, and then for their shape."""
    known = {parameter.name: parameter for parameter, _ in params}
    categories = {one: _read_categories(one, _children(element, "VALUE")["VALUE"]) for one, element in params}
    edges: dict[Parameter, set[Number]] = defaultdict(set)
    tests = {}
    for split in (one for tree in trees for one in tree.iter(etree.Element) if tag_of(one) == "SPLIT"):
        given = required(split, "Param", "UpTo", "Missing", "Gain")
        if not (parameter := known.get(name := given["Param"].strip())):
            raise InputError(f"A SPLIT tests {name}, which no PARAM declares.{did_you_mean(name, known)}")
        own = _read_categories(parameter, _children(split, "VALUE", "SPLIT", "LEAF")["VALUE"])
        categories[parameter] += own
        edges[parameter].update(bound := [_read_edge(parameter, given["UpTo"])] if "UpTo" in given else [])
        missing_passes = condition_xml.is_yes(given, "Missing")
        if not (own or bound or missing_passes):
            raise InputError(f'A SPLIT of {name} needs a test: UpTo, a VALUE, or Missing="YES".')
        tests[split] = parameter, [*own, *bound], missing_passes, _amount(given, "Gain")
    bins = [
        Bins(one, edges=tuple(sorted(edges[one], key=decimal_of)))
        if one.ordered
        else _of_categories(one, list(dict.fromkeys(categories[one])))
        for one in known.values()
    ]
    places = [{value: bin for bin, value in enumerate((*one.edges, *one.categories), 1)} for one in bins]

    def branches(parent: XmlElement, count: int, depth: int) -> list[Node]:
        children = [one for one in elements_in(parent, None) if tag_of(one) != "VALUE" or not depth]
        if len(children) != count or not {*map(tag_of, children)} <= {"SPLIT", "LEAF"}:
            wanted = "two branches, for the units that pass and the others" if depth else "one root"
            raise InputError(f"{tag_of(parent)} must hold {wanted}: each a SPLIT or a LEAF.")
        if depth > MAX_DEPTH:
            raise LimitError(f"A tree is deeper than {MAX_DEPTH} tests. Write it as several.")
        return [node(one, depth) for one in children]

    def node(element: XmlElement, depth: int) -> Node:
        if tag_of(element) == "LEAF":
            given = required(element, "Points", "Count")
            return Tip(_read_one_points(given["Points"]), _amount(given, "Count"))
        parameter, values, missing_passes, gain = tests[element]
        own = [places[parameter.number][value] for value in values]
        passing = range(1, max(own, default=0) + 1) if parameter.ordered else frozenset(own)
        yes, no = branches(element, 2, depth + 1)
        return Split(parameter.number, passing, missing_passes, yes, no, gain)

    by_score: dict[str | None, list[Node]] = {name: [] for name in scored_classes(target)}
    for tree in trees:
        label = attributes_of(tree, ["Class"] if target.classes else [], None).get("Class")
        score = next(iter(by_score)) if label is None and len(by_score) == 1 else restored(label or "").strip()
        if score not in by_score:
            raise InputError(f"A TREE needs a Class that has a score: {listed(map(str, by_score))}.")
        by_score[score] += branches(tree, 1, 0)
    return BoostedTrees(target, base, bins, list(by_score.values()))
