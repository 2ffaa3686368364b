"""The references come from the grammars and the declared options. Run this file to write them again."""

import re
from pathlib import Path

from click.testing import CliRunner

from xdmsql.cli import xdmsql as root_command
from xdmsql.language.options import Syntax
from xdmsql.operators.commands import shortcut_named, shortcut_names

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs/reference/statements.md"
OPENING = """\
# Operator reference

This page is what `xdmsql operators` prints, and `python tests/test_reference.py` writes it. After a name, `?` marks \
what is optional, `+` what may repeat, and `*` both. Any clause with XPath also takes \
`time-zone`. The examples read the item `purchases` of `xdmsql demo`.

| operator | purpose |
|---|---|
"""
OPTIONS = ROOT / "docs/reference/options.md"
OPTIONS_OPENING = """\
# Option reference

These are the options of the commands that write a statement. `python tests/test_reference.py` writes this page from \
their declarations. An option's place is an element or attribute in the [operator reference](statements.md); \
one without a place shapes several clauses, or the run. `…` marks what may be repeated. Each command also takes \
`--print` and the [options of every command](commands.md#options-of-every-command).
"""


def printed(*names):
    return CliRunner().invoke(root_command, ["operators", *names], catch_exceptions=False).output


def reference():
    purposes = dict(line.split(maxsplit=1) for line in printed().splitlines())
    rows = (f"| [`{name}`](#{name.lower()}) | {purpose} |\n" for name, purpose in purposes.items())
    sections = (f"\n## {name}\n\n```text\n{printed(name)}```\n" for name in purposes)
    return "".join([OPENING, *rows, *sections])


def option_row(keyword, option):
    value = "" if option.syntax in (Syntax.FLAG, Syntax.SWITCH, Syntax.ARGUMENT) else option.placeholder
    value = ", ".join(option.choices) or value
    place = option.at or option.into
    cells = (
        f"`{option.spelling(keyword)}`",
        f"{value} …" if option.syntax is Syntax.REPEATED else value,
        "required" if option.required else option.default_text,
        option.help.replace("*", r"\*").replace("<", "&lt;"),
        place and f"`{place}`",
    )
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def option_reference():
    parts = [OPTIONS_OPENING]
    for shortcut in map(shortcut_named, shortcut_names()):
        parts.append(f"\n## {shortcut.name}\n\n{shortcut.help}\n\n")
        parts.append("| option | type | default | meaning | place |\n|---|---|---|---|---|\n")
        parts += (option_row(*one) for one in shortcut.arguments.items())
        for heading, options in shortcut.groups().items():
            parts.append("" if heading == "Options" else f"| **{heading}** | | | | |\n")
            parts += (option_row(*one) for one in options.items())
    return "".join(parts)


def test_the_option_reference_is_what_is_declared():
    assert OPTIONS.read_text(encoding="utf-8") == option_reference(), "Run: python tests/test_reference.py"


def test_the_reference_is_what_the_command_prints():
    assert REFERENCE.read_text(encoding="utf-8") == reference(), "Run: python tests/test_reference.py"


def test_the_modules_that_the_papers_lead_to_exist():
    modules = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/reference/papers.md").read_text(encoding="utf-8"))
    assert [module for module in modules if not (ROOT / "xdmsql" / module).exists()] == ["xdmsql/"]


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
    OPTIONS.write_text(option_reference(), encoding="utf-8")
