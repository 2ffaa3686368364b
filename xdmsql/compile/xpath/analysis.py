"""What an expression's syntax alone tells of its value, and the rewritings that follow from that."""

from dataclasses import replace

from xdmsql.compile.xpath import operators
from xdmsql.language.xpath import PARENT, Call, Constant, Expression, Filter, Path, Root, operands, walk


def gives_nodes(tree: Expression) -> bool:
    return isinstance(tree, Root | Path | Filter) or (isinstance(tree, Call) and tree.name in ("|", "id"))


def gives_number(tree: Expression) -> bool:
    if isinstance(tree, Constant):
        return isinstance(tree.value, float)
    return isinstance(tree, Call) and tree.name in operators.GIVING_NUMBERS


def is_positional(predicate: Expression) -> bool:
    return gives_number(predicate) or asks_position(predicate)


def asks_position(tree: Expression) -> bool:
    return any(part in (Call("position"), Call("last")) for part in walk(tree, operands))


def highest_position(predicate: Expression) -> int | None:
    match predicate:
        case Constant(float(place)) | Call("=" | "<" | "<=", (Call("position"), Constant(float(place)))):
            return int(place) if 1 <= place < 2**53 else None
    return None


def with_predicate(path: Path, predicate: Expression) -> Path:
    *steps, last = path.steps
    return Path(path.start, (*steps, replace(last, predicates=(*last.predicates, predicate))))


def only_nearest(tree: Expression) -> Expression:
    """Narrow a condition on siblings to the nearest one, which the index finds without trying them all."""
    if isinstance(tree, Path) and tree.steps and tree.steps[-1].axis.endswith("sibling"):
        return with_predicate(tree, Constant(1.0))
    return tree


def reaches_relatives(tree: Expression) -> bool:
    """Tell whether a path leads to many nodes that it also leads to from the context's siblings."""
    match tree:
        case Path(None, (first, second, *_)) if first == PARENT:
            return second.axis.startswith(("child", "descendant"))
        case Path(None, (first, *_)):
            return first.axis.startswith(("preceding", "following")) and not any(map(is_positional, first.predicates))
    return False


def is_absolute(tree: Expression) -> bool:
    if isinstance(tree, Call):
        return tree.name == "|" and all(map(is_absolute, tree.arguments))
    return isinstance(tree, Root) or (isinstance(tree, Path | Filter) and any(map(is_absolute, operands(tree))))


def adds_up_by_start(path: Path) -> bool:
    """Tell whether a count or sum over a path adds up from those over each node of its first step."""
    return path.steps[0] == PARENT or all(step.axis in ("child", "attribute", "self") for step in path.steps[1:])
