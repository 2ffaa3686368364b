"""Trees of boxes. They are nested lists, which the style sheet draws from left to right, or as an outline."""

from collections.abc import Sequence

from xdmsql.errors import InputError
from xdmsql.language.statement import XmlElement
from xdmsql.operators.subtrees.patterns import Pattern, Patterns
from xdmsql.output.report.markup import Child, scrolling, shortened, tag

MOST_PATTERNS = 12


def branch(box: Child, children: Sequence[XmlElement] = (), colour: str | None = None) -> XmlElement:
    drawn = tag("div", box, class_="coloured" if colour else None, style=colour and f"--colour:{colour}")
    return tag("li", drawn, tag("ul", children) if children else None)


def tree(label: str, root: XmlElement, style: str = "boxes") -> XmlElement:
    levels = max(len(list(node.iterancestors("li"))) for node in root.iter("li"))
    return scrolling(label, tag("ul", root, class_=f"tree {style}", style=f"--levels:{levels or 1}"))


def gallery(patterns: Sequence[tuple[str, str]]) -> XmlElement | None:
    """Subtrees, written like a(b,c(d)), each with its caption."""

    def drawn(pattern: Pattern) -> XmlElement:
        return branch(shortened(pattern.label, 40), [drawn(child) for child in pattern.children])

    cards = []
    for text, caption in patterns:
        try:
            picture = tree(shortened(text, 80), drawn(Patterns().parse(text)), "labels")
        except InputError:  # too long to have been read whole
            picture = tag("code", text)
        cards.append(tag("div", picture, tag("small", caption)))
    return tag("div", cards, class_="gallery") if cards else None
