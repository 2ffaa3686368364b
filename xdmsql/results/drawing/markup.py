"""HTML and SVG as element trees, so that no text can become markup."""

import json
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import TypeAlias

from lxml import etree

from xdmsql.language.statement import XmlElement

Child: TypeAlias = "XmlElement | str | Iterable[Child] | None"

# What HTML cannot hold or would not show, and what reverses the text around it.
_UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def tag(name: str, /, *children: Child, **attributes: object) -> XmlElement:
    """Make an element, without what is None. The attribute `class_` is class, and `aria_label` aria-label."""
    element = etree.Element(name)
    for key, value in attributes.items():
        if value is not None:
            element.set(key.rstrip("_").replace("_", "-"), visible(str(value)))
    _append(element, children)
    return element


def html(element: XmlElement) -> str:
    return etree.tostring(element, method="html", encoding="unicode")


def note(text: str) -> XmlElement:
    return tag("p", text, class_="note")


def figure(title: str, picture: Child, remark: str = "", *, wide: bool = False) -> XmlElement:
    return tag("figure", tag("figcaption", title), picture, remark and note(remark), class_="wide" if wide else None)


def scrolling(label: str, content: Child) -> XmlElement:
    """Let what is wider than the screen scroll on its own, also by keyboard."""
    return tag("div", content, class_="scroll", tabindex=0, role="group", aria_label=label)


def folded(summary: str, *children: Child, is_open: bool = False) -> XmlElement:
    return tag("details", tag("summary", summary), children, open="" if is_open else None)


def cards(contents: Iterable[tuple[Child, str | None]]) -> XmlElement:
    """Show boxes side by side, each with an edge in its colour."""
    boxes = (tag("div", content, style=colour and f"--colour:{colour}") for content, colour in contents)
    return tag("div", boxes, class_="cards")


def selection(wanted: Mapping[str, str | tuple[float, float]], table: str = "") -> str:
    """Write the attribute `data_select`, by which a mark selects the rows with these texts, or in these ranges."""
    where = {name: visible(one) if isinstance(one, str) else [*map(embedded, one)] for name, one in wanted.items()}
    return json.dumps([table, where], ensure_ascii=False, separators=(",", ":"))


def embedded(value: float) -> float:
    """Round a number to what the page's script sorts and filters by. A whole number stays as it is."""
    return int(value) if value % 1 == 0 and abs(value) < 2**53 else float(f"{value:.8g}")


def number(value: float | Decimal | None) -> str:
    """Write a number whole from 1,000 up, and below that with four digits."""
    if value is None:
        return ""
    return f"{value:,.0f}" if 1000 <= abs(float(value)) < 1e15 else f"{float(value):.4g}"


def percent(share: float) -> str:
    """Write a share as a place or a length in CSS."""
    return f"{share * 100:.4g}%" if abs(share) > 1e-4 else "0%"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _append(element: XmlElement, child: Child) -> None:
    if isinstance(child, etree._Element):
        element.append(child)
    elif isinstance(child, str):
        if (last := next(element.iterchildren(reversed=True), None)) is None:
            element.text = (element.text or "") + visible(child)
        else:
            last.tail = (last.tail or "") + visible(child)
    else:
        for one in child or ():
            _append(element, one)


def visible(text: str) -> str:
    """Write control characters as escapes."""
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], text)
