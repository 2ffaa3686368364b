"""Paths that go through the same elements within a unit, as line/@quantity and line/@price do."""

from dataclasses import replace
from itertools import takewhile

from xdmsql.language.xpath import ANY_NODE, AxisStep, Expression, Path, XPath

SELF = (AxisStep("self", ANY_NODE),)
_DOWNWARD = ("child", "descendant")


def goes_down(tree: Expression) -> bool:
    """Tell whether a path leads only to what is within the unit's elements."""
    axes = {step.axis for step in tree.steps} if isinstance(tree, Path) and tree.start is None else set()
    return bool(axes & {*_DOWNWARD}) and axes <= {*_DOWNWARD, "descendant-or-self", "self", "attribute"}


def shared_steps(*paths: XPath) -> tuple[AxisStep, ...]:
    """Find the steps down to the elements that all the paths go through."""
    each = (path.tree.steps if isinstance(path.tree, Path) and path.tree.start is None else () for path in paths)
    shared = [first for first, *_ in takewhile(lambda steps: len(set(steps)) == 1, zip(*each, strict=False))]
    if shared and shared[-1].axis == "attribute":
        shared.pop()
    return tuple(shared) if shared and shared[-1].axis in _DOWNWARD else ()


def without_steps(path: XPath, steps: int) -> XPath:
    assert isinstance(path.tree, Path)
    return replace(path, tree=Path(None, path.tree.steps[steps:] or SELF))
