"""Trees of boxes. They are nested lists, which the style sheet draws from left to right, or as an outline."""

from collections.abc import Sequence

from xdmsql.language.statement import XmlElement
from xdmsql.results.drawing.markup import Child, scrolling, tag


def branch(box: Child, children: Sequence[XmlElement] = (), colour: str | None = None) -> XmlElement:
    drawn = tag("div", box, class_="coloured" if colour else None, style=colour and f"--colour:{colour}")
    return tag("li", drawn, tag("ul", children) if children else None)


def tree(label: str, root: XmlElement, style: str = "boxes") -> XmlElement:
    levels = max(len(list(node.iterancestors("li"))) for node in root.iter("li"))
    return scrolling(label, tag("ul", root, class_=f"tree {style}", style=f"--levels:{levels or 1}"))
