"""A tree as the XML of the XDM paper, around conditions of any kind."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from math import isfinite

from lxml import etree

from xdmsql.errors import InputError, LimitError, listed, located
from xdmsql.language.statement import XmlElement, attributes_of, elements_in, tag_of
from xdmsql.mining.trees.criteria import CRITERION
from xdmsql.mining.trees.decision_tree import MAX_DEPTH, Fork, Leaf, T, Target, Tree
from xdmsql.schema.stand_ins import restorable, restored

MAX_AMOUNT = 10**50  # so that sums and products of counts and weights stay finite

_WHITE = " \t\r\n"
_FORK = ["CONDITION", "TRUE-BRANCH", "FALSE-BRANCH"]
_OF_CLASSES = ("Counts", "Probabilities")
_SUM_TOLERANCE = 1e-6


def tree_xml(tree: Tree[T], write_test: Callable[[T, XmlElement], object]) -> XmlElement:
    """Write a tree as XML. `write_test` fills a CONDITION element."""

    def write(node: Fork[T] | Leaf, parent: XmlElement) -> None:
        if isinstance(node, Leaf):
            write_leaf(tree.target, node, parent)
            return
        write_test(node.test, etree.SubElement(parent, "CONDITION"))
        write(node.yes, etree.SubElement(parent, "TRUE-BRANCH"))
        write(node.no, etree.SubElement(parent, "FALSE-BRANCH"))

    root = etree.Element("CLASSIFICATION-TREE" if tree.target.classes else "REGRESSION-TREE", Criterion=tree.criterion)
    write_target(tree.target, root)
    write(tree.root, root)
    return root


def read_tree(root: XmlElement, read_test: Callable[[XmlElement], T], others: Sequence[str] = ()) -> Tree[T]:
    """Read a tree. `read_test` is given each CONDITION, and the caller reads the root's children named in `others`."""
    target = read_target(root, regression=tag_of(root) == "REGRESSION-TREE")

    def read(parent: XmlElement, children: list[XmlElement], depth: int) -> Fork[T] | Leaf:
        if len(children) == 1 and tag_of(children[0]) == _leaf_tag(target):
            return read_leaf(target, children[0])
        if list(map(tag_of, children)) != _FORK:
            raise InputError(
                f"{tag_of(parent)} must hold one {_leaf_tag(target)}, or else {listed(_FORK)} in that order. "
                f"It has {listed(map(tag_of, children)) or 'nothing'}."
            )
        if depth == MAX_DEPTH:
            raise LimitError(f"The tree is deeper than {MAX_DEPTH} tests. Write it as rules.")
        yes, no = (read(branch, elements_in(branch, None), depth + 1) for branch in children[1:])
        return Fork(read_test(children[0]), yes, no)

    with located(None, "Criterion"):
        criterion = str(CRITERION.parse(root.get("Criterion", "GINI" if target.classes else "VARIANCE")))
    top = [child for child in elements_in(root, None) if tag_of(child) not in ("CLASS-PARAM", *others)]
    return Tree(target, read(root, top, 0), criterion)


def write_target(target: Target, root: XmlElement) -> None:
    element = etree.SubElement(root, "CLASS-PARAM", Name=restorable(target.name))
    for number, name in enumerate(target.classes):
        label = etree.SubElement(element, "LABEL", Value=restorable(name))
        if target.weights:
            label.set("Weight", number_text(target.weights[number]))


def read_target(root: XmlElement, *, regression: bool) -> Target:
    """Read what a model predicts. Without LABEL elements, the classes are those of its leaves."""
    declared = [child for child in elements_in(root, None) if tag_of(child) == "CLASS-PARAM"]
    if len(declared) > 1:
        raise InputError(f"{tag_of(root)} takes only one CLASS-PARAM.")
    name = required(declared[0], "Name")["Name"] if declared else "class"
    if regression:
        return Target(name)
    labels = [required(one, "Value", "Weight") for element in declared for one in elements_in(element, None)]
    leaves = (one for one in root.iter(etree.Element) if tag_of(one) == "CLASS")
    classes = [label["Value"].strip(_WHITE) for label in labels] or sorted(
        {required(leaf, "Value", *_OF_CLASSES)["Value"].strip(_WHITE) for leaf in leaves}
    )
    if not classes or not all(classes) or len(set(classes)) < len(classes):
        raise InputError(
            'The model needs classes, such as <CLASS Value="High"/>, and none may be empty or listed twice.'
        )
    weights = [read_amount(label.get("Weight", "1"), "Weight") for label in labels]
    return Target(name, tuple(classes), tuple(weights) if set(weights) - {1} else ())


def write_leaf(target: Target, leaf: Leaf, parent: XmlElement) -> None:
    value = restorable(leaf.prediction) if isinstance(leaf.prediction, str) else number_text(leaf.prediction)
    element = etree.SubElement(parent, _leaf_tag(target), Value=value)
    if leaf.statistics and target.classes:
        element.set("Counts", " ".join(map(number_text, leaf.statistics)))
    elif leaf.statistics:
        element.set("Count", number_text(leaf.statistics[0]))
    if leaf.probabilities:
        element.set("Probabilities", " ".join(map(number_text, leaf.probabilities)))


def read_leaf(target: Target, element: XmlElement) -> Leaf:
    given = required(element, "Value", *(_OF_CLASSES if target.classes else ["Count"]))
    if not target.classes:
        value, count = read_number(given["Value"], "Value"), read_amount(given.get("Count", "0"), "Count")
        return Leaf(value, (count, count * value, count * value * value) if count else ())
    name = given["Value"].strip(_WHITE)
    if name not in target.classes:
        raise InputError(f"The class {name} is none of the model's: {listed(target.classes)}. Add a LABEL for it.")
    counts, probabilities = (_by_class(target, given.get(one, ""), one) for one in _OF_CLASSES)
    if probabilities and abs(sum(probabilities) - 1) > _SUM_TOLERANCE:
        raise InputError(f'Probabilities="{given["Probabilities"][:40]}" must add up to 1.')
    return Leaf(name, counts, probabilities)


def _by_class(target: Target, text: str, attribute: str) -> tuple[float, ...]:
    numbers = tuple(read_amount(one, attribute) for one in text.split())
    if numbers and len(numbers) != len(target.classes):
        raise InputError(f'{attribute}="{text}" needs one number for each of {listed(target.classes)}.')
    return numbers


def required(element: XmlElement, name: str, *optional: str) -> dict[str, str]:
    """Read the attributes of an element, which must have the first one."""
    given = attributes_of(element, [name, *optional], None)
    if name not in given:
        raise InputError(f"{tag_of(element)} needs the attribute {name}.")
    return {key: restored(text) for key, text in given.items()}


def read_number(text: str, attribute: str, least: float = float("-inf")) -> float:
    try:
        if isfinite(number := float(text)) and number >= least:
            return number
    except ValueError:
        pass
    raise InputError(f'{attribute}="{text[:40]}" is not a number{" of 0 or more" if least == 0 else ""}.')


def read_amount(text: str, attribute: str) -> float:
    if (number := read_number(text, attribute, least=0)) > MAX_AMOUNT:
        raise LimitError(f'{attribute}="{text[:40]}" is above {MAX_AMOUNT:.0e}. Scale the numbers down.')
    return number


def number_text(number: float | Decimal) -> str:
    """Write a number so that it reads back as exactly that number."""
    if isinstance(number, Decimal):
        text = f"{number:f}"
        return text.rstrip("0").rstrip(".") if "." in text else text
    return repr(float(number)).removesuffix(".0")


def _leaf_tag(target: Target) -> str:
    return "CLASS" if target.classes else "PREDICTION"
