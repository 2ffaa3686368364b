"""Before Python 3.11.5, a possessive repeat of a plain group keeps what its last, failed round had matched.

Debian 12 has 3.11.2. A repeat of an atomic group is right there too.
"""

import re
from pathlib import Path

import xdmsql


def repeated_groups(line):
    opened = []
    for token in re.finditer(r"\\.|\[[^]]*\]|\(|\)([*+?]\+)?", line):
        if token[0] == "(":
            opened.append(token.start())
        elif token[0][0] == ")" and opened:
            start = opened.pop()
            if token[1]:
                yield line[start : token.end()]


def test_only_atomic_groups_are_repeated_possessively():
    lines = (line for path in Path(xdmsql.__file__).parent.rglob("*.py") for line in path.read_text().splitlines())
    groups = [group for line in lines for group in repeated_groups(line)]
    assert groups
    assert [group for group in groups if not group.startswith("(?>")] == []
