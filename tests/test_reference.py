"""The reference is what `xdmsql operators` prints. Run this file to write it again."""

import re
from pathlib import Path

from click.testing import CliRunner

from xdmsql.cli import xdmsql as root_command

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs/reference.md"
OPENING = """\
# Operator reference

This page is what `xdmsql operators` prints, and `python tests/test_reference.py` writes it. After a name, `?` marks \
what is optional, `+` what may repeat, and `*` both. Any clause with XPath also takes \
`time-zone`. The examples read the item `purchases` of `xdmsql demo`.

| operator | purpose |
|---|---|
"""


def printed(*names):
    return CliRunner().invoke(root_command, ["operators", *names], catch_exceptions=False).output


def reference():
    purposes = dict(line.split(maxsplit=1) for line in printed().splitlines())
    rows = (f"| [`{name}`](#{name.lower()}) | {purpose} |\n" for name, purpose in purposes.items())
    sections = (f"\n## {name}\n\n```text\n{printed(name)}```\n" for name in purposes)
    return "".join([OPENING, *rows, *sections])


def test_the_reference_is_what_the_command_prints():
    assert REFERENCE.read_text(encoding="utf-8") == reference(), "Run: python tests/test_reference.py"


def test_the_modules_that_the_papers_lead_to_exist():
    modules = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/papers.md").read_text(encoding="utf-8"))
    assert [module for module in modules if not (ROOT / "xdmsql" / module).exists()] == ["xdmsql/"]


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
