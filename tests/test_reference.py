"""The pages of the reference that are made from declarations are current. Run this file to write them again."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import xdmsql
from xdmsql import registry
from xdmsql.cli import xdmsql as root_command
from xdmsql.cli.connection_options import ConnectedCommand
from xdmsql.cli.family_commands import FamilyCommand
from xdmsql.language.options import Syntax
from xdmsql.operators.commands import LimitOption, RunOptions, shortcut_named

PACKAGE = Path(xdmsql.__file__).parent
REFERENCE = Path(__file__).parents[1] / "docs/reference"
GENERATED = "<!-- Made from the source by `python tests/test_reference.py`. Do not edit. -->"
RUN_OPTIONS = LimitOption.declared | RunOptions.declared
OPTION_COLUMNS = ("option", "value", "default", "meaning", "place")


def page(title, *paragraphs):
    return "\n\n".join([f"# {title}", GENERATED, *filter(None, paragraphs)]) + "\n"


def table(header, rows):
    lines = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows))
    return "\n".join([next(lines), "|---" * len(header) + "|", *lines])


def prose(text):
    """Keep a docstring's signs from being read as markup, outside its own code spans."""
    parts = re.split(r"(`[^`]*`)", text)
    return "".join(one if one[:1] == "`" else one.replace("*", r"\*").replace("<", "&lt;") for one in parts)


def link(heading, text=None):
    return f"[{text or heading}](#{re.sub(r'[^a-z0-9_ -]', '', heading.lower()).replace(' ', '-')})"


def commands(group=root_command, prefix=""):
    """Give every command by its full name."""
    context, found = click.Context(group), {}
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        found |= commands(command, f"{name} ") if isinstance(command, click.Group) else {prefix + name: command}
    return found


def declared_row(keyword, option):
    value = "" if option.syntax in (Syntax.FLAG, Syntax.SWITCH, Syntax.ARGUMENT) else option.placeholder
    value = ", ".join(option.choices) or value
    place = option.at or option.into
    return (
        f"`{option.spelling(keyword)}`",
        f"{value} …" if option.syntax is Syntax.REPEATED else value,
        "required" if option.required else option.default_text,
        prose(option.help),
        place and f"`{place}`",
    )


def click_row(option):
    choices = getattr(option.type, "choices", ())
    value = "" if option.is_flag else ", ".join(choices) or option.metavar or option.type.name.upper()
    names = ", ".join(f"`{name}`" for name in (*option.opts, *option.secondary_opts))
    return names, f"{value} …" if option.multiple else value, prose(option.help or "")


def command_section(name, command):
    context = click.Context(command)
    arguments = [one.make_metavar(context) for one in command.params if isinstance(one, click.Argument)]
    parts = [f"## {name}", f"`xdmsql {' '.join([name, *arguments])}`", prose(inspect.cleandoc(command.help))]
    if not isinstance(command, FamilyCommand):
        rows = [click_row(one) for one in command.option_groups()["Options"]]
        return "\n\n".join([*parts, table(("option", "value", "meaning"), rows)] if rows else parts)
    shortcut = shortcut_named(name)
    rows = [declared_row(*one) for one in shortcut.arguments.items()]
    for heading, options in shortcut.groups().items():
        if own := [declared_row(key, one) for key, one in options.items() if RUN_OPTIONS.get(key) != one]:
            rows += own if heading == "Options" else [(f"**{heading}**", "", "", "", ""), *own]
    return "\n\n".join([*parts, table(OPTION_COLUMNS, rows)])


def options_page():
    every = commands()
    shared = reversed(ConnectedCommand("any").params)
    return page(
        "Commands and options",
        "An option with `…` may be repeated. Its place is the element or attribute that it writes in the "
        "[statement](statements.md); one without a place shapes several clauses, or the run. "
        "[Conventions](commands.md) has what all commands have in common.",
        table(("command", "what it does"), [(link(n, f"`{n}`"), prose(one.short_help)) for n, one in every.items()]),
        "## Options of every command",
        "These may stand before or after the command's name. A name in brackets is an environment variable.",
        table(("option", "value", "meaning"), map(click_row, shared)),
        "The commands that write a statement also take these, though `--limit` only where they search.",
        table(
            OPTION_COLUMNS[:4],
            [
                *(declared_row(*one)[:4] for one in RUN_OPTIONS.items()),
                ("`--print`", "", "", "Show the statement and run nothing."),
            ],
        ),
        *(command_section(*one) for one in every.items()),
    )


def printed_operators(*names):
    return CliRunner().invoke(root_command, ["operators", *names], catch_exceptions=False).output


def statements_page():
    purposes = dict(line.split(maxsplit=1) for line in printed_operators().splitlines())
    return page(
        "Statements",
        "This is what `xdmsql operators` prints, and [the XDM language](language.md) explains how statements run. "
        "After a name, `?` marks what is optional, `+` what may repeat, and `*` both. Any clause with XPath also "
        "takes `time-zone`. The examples read the item `purchases` of `xdmsql demo`.",
        table(("operator", "purpose"), [(link(name, f"`{name}`"), purpose) for name, purpose in purposes.items()]),
        *(f"## {name}\n\n```text\n{printed_operators(name)}```" for name in purposes),
    )


def described_results():
    families = sorted(path.parent.name for path in PACKAGE.glob("operators/*/column_meanings.py"))
    return [one for name in families for one in import_module(f"xdmsql.operators.{name}.column_meanings").RESULTS]


def view_section(view):
    rows = [(f"`{one.name}`", one.type, view.meanings[one.name]) for one in (*view.shape.columns, *view.shape.optional)]
    rows += [(f"`{name}`", "", meaning) for name, meaning in view.further.items()]
    name = f"ITEM_{view.table}" if view.table else "ITEM"
    return f"**`{name}`.** {view.rows}\n\n{table(('column', 'type', 'meaning'), rows)}"


def results_page():
    results = described_results()
    sections = (
        [
            f"## {result.title}",
            f"Made by {result.made_by}. The kind is {' or '.join(f'`{kind}`' for kind in result.kinds)}.",
            *map(view_section, result.views),
        ]
        for result in results
    )
    return page(
        "Result columns",
        "Each result is one or more [SQL views](commands.md#sql-views), where `ITEM` stands for its name. "
        "`show ITEM --table NAME` prints the view `ITEM_NAME`. Shares are fractions of 1. Select columns by name, "
        "since options add some. A column that holds a key has the key's type.",
        table(("result", "made by"), [(link(one.title), one.made_by) for one in results]),
        *(part for section in sections for part in section),
    )


def python_section(name, member):
    description, _, example = inspect.getdoc(member).partition(">>> ")
    if isinstance(member, property):
        return f"### {name}\n\n{prose(description)}"
    parameters = [one for one in inspect.signature(member).parameters.values() if one.name != "self"]
    command = name.partition(".")[2].replace("_", " ")
    notes = []
    if hasattr(member, "__signature__"):  # it is made from a command's options, which its docstring ends with
        example = example.partition("\n\n")[0]
        keywords = ", ".join(f"`{one.name}`" for one in parameters if one.kind is one.KEYWORD_ONLY)
        notes = [f"Its keywords are the options of [`{command}`](options.md#{command.replace(' ', '-')}): {keywords}."]
        parameters = [one for one in parameters if one.kind is not one.KEYWORD_ONLY]
        parameters.append(inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD))
    signature = inspect.Signature([one.replace(annotation=one.empty) for one in parameters])
    returned = inspect.signature(member).return_annotation
    returns = re.sub(r"(\w+\.)+", "", returned if isinstance(returned, str) else inspect.formatannotation(returned))
    parts = [f"### {name}", f"`{name.rpartition('.')[2]}{signature} -> {returns}`", prose(description.strip()), *notes]
    return "\n\n".join([*parts, f"```pycon\n>>> {example}\n```"])


def class_section(owner):
    description, _, example = inspect.getdoc(owner).partition(">>> ")
    members = inspect.getmembers(owner, lambda one: inspect.isfunction(one) or isinstance(one, property))
    sections = (python_section(f"{owner.__name__}.{name}", one) for name, one in members if name[0] != "_")
    opening = [f"## {owner.__name__}", prose(description.strip()), example and f"```pycon\n>>> {example}\n```"]
    return "\n\n".join([*filter(None, opening), *sections])


def python_page():
    public = {name: getattr(xdmsql, name) for name in xdmsql.__all__}
    errors = {name: one for name, one in public.items() if inspect.isclass(one) and issubclass(one, Exception)}
    return page(
        "Python API",
        "[Python and notebooks](../python.md) shows how these fit together.",
        "## Functions",
        *(python_section(name, one) for name, one in reversed(public.items()) if inspect.isfunction(one)),
        class_section(xdmsql.Database),
        class_section(xdmsql.Item),
        "## Errors and warnings",
        table(
            ("class", "base", "meaning"),
            [(f"`{name}`", f"`{one.__base__.__name__}`", inspect.getdoc(one)) for name, one in errors.items()],
        ),
    )


PAGES = {
    "options.md": options_page,
    "statements.md": statements_page,
    "results.md": results_page,
    "python.md": python_page,
}


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_what_is_declared(name):
    assert (REFERENCE / name).read_text(encoding="utf-8") == PAGES[name](), "Run: python tests/test_reference.py"


def test_every_kind_of_result_has_its_columns_explained():
    explained = [kind for result in described_results() for kind in result.kinds]
    assert sorted(explained) == registry.registered_names("kinds"), "Add it to its family's column_meanings.py."


if __name__ == "__main__":
    for file, make in PAGES.items():
        (REFERENCE / file).write_text(make(), encoding="utf-8")
