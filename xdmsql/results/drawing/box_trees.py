"""Trees of boxes. They are nested lists, which the style sheet draws from left to right, or as an outline."""

from collections.abc import Sequence

from xdmsql.language.statement import XmlElement
from xdmsql.results.drawing.markup import Child, folded, scrolling, tag


def branch(
    box: Child, children: Sequence[XmlElement] = (), colour: str | None = None, *, folded_as: str | None = None
) -> XmlElement:
    """Draw a box and what hangs from it. Children that are `folded_as` some words show once those are clicked."""
    toggle = folded(folded_as) if folded_as else None
    drawn = tag("div", box, toggle, class_="coloured" if colour else None, style=colour and f"--colour:{colour}")
    return tag("li", drawn, tag("ul", children) if children else None, class_="folded" if folded_as else None)


def tree(label: str, root: XmlElement, style: str = "boxes") -> XmlElement:
    above = ([one.get("class") for one in node.iterancestors("li")] for node in root.iter("li"))
    levels = max(len(classes) for classes in above if "folded" not in classes)
    return scrolling(label, tag("ul", root, class_=f"tree {style}", style=f"--levels:{levels or 1}"))
