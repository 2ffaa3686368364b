"""Subtree patterns, their text and their XML."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from xml.sax.saxutils import escape, quoteattr

from xdmsql.errors import InputError

MAX_SIZE = 200

_TOKEN = re.compile(r'"(?>[^"\\]|\\.)*+"?|[^\s(),"]+|\S')
_MARKS = frozenset('(),"')


@dataclass(eq=False, slots=True)
class Pattern:
    """One node, or else a trunk with a branch as one more child of its root."""

    id: int
    label: str  # of the root
    text: str
    size: int = 1
    parts: "tuple[Pattern, Pattern] | None" = None
    children: "tuple[Pattern, ...]" = ()
    grafts: "dict[Pattern, Pattern]" = field(default_factory=dict)  # those that it is the trunk of, by their branch
    _xml: str = ""

    def prefix(self) -> "Pattern | None":
        """Return this pattern without its last node, if that one is known."""
        if not self.parts:
            return None
        trunk, branch = self.parts
        if not branch.parts:
            return trunk
        shorter = branch.prefix()
        return trunk.grafts.get(shorter) if shorter else None

    def labels(self) -> list[str]:
        """List the labels of the nodes in preorder."""
        return [self.label, *(label for child in self.children for label in child.labels())]

    def height(self) -> int:
        return 1 + max((child.height() for child in self.children), default=0)

    def xml(self) -> str:
        self._xml = self._xml or self._written()
        return self._xml

    def _written(self) -> str:
        """An embedded attribute that no start tag can hold, since it repeats or follows content, is an element."""
        if self.label.startswith('"'):
            return escape(json.loads(self.label))
        if "@" not in self.text and '"' not in self.text and self.children:
            return f"<{self.label}>{''.join([child.xml() for child in self.children])}</{self.label}>"
        tag, attributes, content = self.label, {}, list(self.children)
        if tag.startswith("@"):
            tag, attributes = "xdm-attribute", {"name": tag[1:]}
        while content and content[0].label.startswith("@") and content[0].label[1:] not in attributes:
            first = content.pop(0)
            attributes[first.label[1:]] = json.loads(first.children[0].label) if first.children else ""
        start = "".join([tag, *(f" {name}={quoteattr(value)}" for name, value in attributes.items())])
        inside, after_text = "", False
        for child in content:
            is_text = child.label.startswith('"')
            inside += f"<!---->{child.xml()}" if is_text and after_text else child.xml()
            after_text = is_text
        return f"<{start}>{inside}</{tag}>" if inside else f"<{start}/>"


class Patterns:
    """Makes each pattern once, so that equal ones are identical."""

    def __init__(self) -> None:
        self.leaves: dict[str, Pattern] = {}
        self._ids = 0

    def new_ids(self, count: int) -> range:
        self._ids += count
        return range(self._ids - count + 1, self._ids + 1)

    def leaf(self, label: str) -> Pattern:
        if label not in self.leaves:
            self.leaves[label] = Pattern(self.new_ids(1)[0], label, label)
        return self.leaves[label]

    def graft(self, trunk: Pattern, branch: Pattern, id: int | None = None) -> Pattern:
        """Return the pattern in which a branch is one more child of a trunk's root."""
        if known := trunk.grafts.get(branch):
            return known
        text = f"{trunk.text[:-1]},{branch.text})" if trunk.parts else f"{trunk.text}({branch.text})"
        size, children = trunk.size + branch.size, (*trunk.children, branch)
        pattern = Pattern(id or self.new_ids(1)[0], trunk.label, text, size, (trunk, branch), children)
        trunk.grafts[branch] = pattern
        return pattern

    def parse(self, text: str) -> Pattern:
        """Read a pattern's text, such as a(b,@c("value"),d(e))."""
        tokens = _TOKEN.findall(text)
        if len(tokens) > 3 * MAX_SIZE or sum(token not in _MARKS for token in tokens) > MAX_SIZE:
            raise InputError(f"A pattern has at most {MAX_SIZE} nodes, and {text[:40]}… has more.")
        above: list[Pattern] = []
        current, previous = None, ""
        for token in tokens:
            if token not in _MARKS and not current:
                current = self.leaf(_value(token, text) if token[0] == '"' else token)
            elif token == "(" and current and previous != ")":
                above.append(current)
                current = None
            elif token == "," and current and above:
                above[-1], current = self.graft(above[-1], current), None
            elif token == ")" and current and above:
                current = self.graft(above.pop(), current)
            else:
                raise _malformed(text)
            previous = token
        if above or not current:
            raise _malformed(text)
        return current


def by_size(patterns: Iterable[Pattern]) -> list[list[Pattern]]:
    """Group patterns and all their parts by rising size. The first group has the single nodes."""
    levels: dict[int, dict[Pattern, None]] = {1: {}}
    waiting = list(patterns)
    while waiting:
        pattern = waiting.pop()
        level = levels.setdefault(pattern.size, {})
        if pattern not in level:
            level[pattern] = None
            waiting += pattern.parts or ()
    return [list(levels[size]) for size in sorted(levels)]


def _value(token: str, text: str) -> str:
    try:
        return json.dumps(json.loads(token), ensure_ascii=False).encode().decode()  # refuses a lone surrogate
    except ValueError:
        raise _malformed(text) from None


def _malformed(text: str) -> InputError:
    return InputError(f'{text[:200]!r} is no pattern. Write it like a(b,@c("value"),d(e)).')
