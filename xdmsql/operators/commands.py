"""What a command that writes a statement is, and the registry of those installed.

Several families may register one command, as flat and relational trees do with `mine tree`. Each is then one form
of it, and the options and the source decide which form runs.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from datetime import date as Date
from functools import cache
from inspect import cleandoc
from typing import IO, TYPE_CHECKING, Any, ClassVar

from xdmsql import registry
from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.language.options import (
    PYTHON_INT,
    Data,
    DataFrame,
    Option,
    Options,
    Syntax,
    Texts,
    Values,
    argument,
    flag,
    option,
    refuse_unknown,
    repeated,
)
from xdmsql.language.values import ITEM, NEW_NAME

if TYPE_CHECKING:
    from xdmsql.language.statement import XmlElement
    from xdmsql.operators.shortcuts.draft import Source

SEARCH_LIMIT = 5_000_000
CERTAIN = 100  # the suitability of a form that runs even if only another takes all the options
RUN_HEADING = "The run"

Loadable = str | os.PathLike[str] | IO[bytes] | DataFrame


class RunOptions(Options, heading=RUN_HEADING):
    force: bool = flag("Also do what is up to date.")
    date: Date | str | None = option("The date of the new items, as day/month/year or ISO.", shown="DATE")


class LimitOption(Options, heading=RUN_HEADING):
    limit: int | None = option(
        "The most that a search may find or try. Other limits of size follow it, and a run past it is refused.",
        PYTHON_INT,
        default=SEARCH_LIMIT,
    )


class NameOption(Options, heading=RUN_HEADING):
    name: str | None = option("The new item's name.", NEW_NAME, into="OUTPUT/@Name")


class LoadOptions(NameOption, RunOptions):
    source: Loadable | Sequence[Loadable] = argument(
        "PATH...", "Files, a folder or a data frame, or tables of the other server.", kw_only=False, default=()
    )
    from_: str | None = option("Copy tables from this server, which is only read.", shown="DSN")
    schema: str | None = option("With --from: copy all tables and views of a schema.", shown="NAME")
    query: str | None = option("With --from: copy the rows of a SELECT.", shown="SQL")
    keys: Texts = repeated("A table's primary key.", shown="TABLE.COLUMN[,…]", typed_as="--key")
    foreign_keys: Texts = repeated("A reference between tables.", shown="A.COLUMN=B.COLUMN", typed_as="--foreign-key")
    exclude: Texts = repeated("Leave out a folder's files or subfolders.", shown="PATTERN")
    stack: bool = flag("Make one table of files with the same columns, such as one a month.")
    sheet: str | None = option("The one sheet of a workbook to read.", shown="NAME")
    items_in: str | None = option(
        "Each row is a basket: of its cells, or of the headers whose cell is true or above zero.", shown="cells|headers"
    )
    ignore: Texts = repeated("With --items-in, a column that holds no items.", shown="COLUMN")
    missing: Values = repeated("Another spelling of a missing value, such as -999.", shown="TEXT")
    encoding: str | None = option("The encoding of CSV, where it is not UTF-8, UTF-16 or Windows-1252.", shown="NAME")
    separator: str | None = option("The separator of CSV, where it is not found.", shown="CHARACTER")
    header_row: int | None = option("The row with the column names; 0 for none.", PYTHON_INT, shown="ROW")
    decimal: str | None = option("The decimal sign.", shown=".|,")
    date_order: str | None = option("Whether 01/02/2024 starts with the day or the month.", shown="DMY|MDY")
    types: Mapping[str, str] | Texts = repeated(
        "A column's type: Integer, Real, String, Boolean, Date, or Past for dates of birth with two-digit years.",
        shown="COLUMN=TYPE",
        typed_as="--type",
    )


class SourceArgument(Options):
    source: Data = argument("ITEM", "The data: an item, or a file or folder to load first.", kw_only=False)


class Command(NameOption, RunOptions):
    """A command's options, and the statement that they stand for.

    Its docstring is the command's help, and ends with an example in Python.
    """

    everyday: ClassVar[Sequence[str]] = ()  # the options that help puts first
    shown_tables: ClassVar[Sequence[str]] = ()  # those of the result to print in place of its own, which is ""
    source_argument: ClassVar[str] = "source"
    form: ClassVar[str] = ""  # when it applies, for all but a command's main form
    methods: ClassVar[Sequence[str]] = ()  # the values of --method that choose this form

    def statement(self, source: Source) -> XmlElement:
        """Write the statement."""
        raise NotImplementedError

    @classmethod
    def suitability(cls, source: Source, given: Mapping[str, Any]) -> int:
        """Say how well this form suits a call: 0 for not at all, and else higher is better, up to CERTAIN."""
        return 1

    @classmethod
    def subject(cls, given: Mapping[str, Any]) -> str:
        """Name this form for the message about an option that it does not take. By default, the command does."""
        return ""


class Shortcut:
    """An installed command, with the forms that are registered under its name."""

    def __init__(self, name: str, forms: Sequence[type[Command]]) -> None:
        self.name = name
        self.kind = name.rpartition(" ")[2]
        self.forms = sorted(forms, key=lambda form: bool(form.form))
        self.main = self.forms[0]
        self.help, _, example = cleandoc(self.main.__doc__ or "").partition("\n\n>>> ")
        self.example = example and f">>> {example}"
        self.arguments = self.main.arguments()
        self.options: dict[str, Option] = {}
        # What only another form requires is asked for once that is chosen.
        for form in self.forms:
            for keyword, one in form.declared.items():
                if one.syntax is not Syntax.ARGUMENT:
                    self.options.setdefault(keyword, one if form is self.main else one._replace(required=False))

    @property
    def item_keywords(self) -> set[str]:
        """The arguments and options that name an item."""
        return {name for name, one in (self.arguments | self.options).items() if one.type is ITEM}

    def groups(self) -> dict[str, dict[str, Option]]:
        """Group the options for help, everyday ones first. A later form adds those that are new or differ."""
        groups = {"Options": {name: self.options[name] for name in (*self.main.everyday, "name")}}
        seen = set(groups["Options"].items())
        for form in self.forms:
            for name, one in form.declared.items():
                if one.syntax is not Syntax.ARGUMENT and (name, one) not in seen:
                    seen.add((name, one))
                    groups.setdefault(_heading(form, one), {})[name] = one
        groups[RUN_HEADING] = groups.pop(RUN_HEADING)
        return groups

    def chosen(self, source: Source, values: Mapping[str, Any]) -> Command:
        """Choose the form that suits a call, and give it the options, which it must all take."""
        forms = self.forms
        methods = list(dict.fromkeys(method for form in forms for method in form.methods))
        if methods and (method := values.get("method", "").strip().lower()):
            if method not in methods:
                raise InputError(f"There is no method {method}, only {listed(methods)}.{did_you_mean(method, methods)}")
            forms, values = [form for form in forms if method in form.methods], {**values, "method": method}

        def fit(form: type[Command]) -> tuple[bool, bool, bool, int]:
            suitability = form.suitability(source, values)
            return suitability == CERTAIN, suitability > 0, values.keys() <= form.declared.keys(), suitability

        form = max(forms, key=fit) if len(forms) > 1 else forms[0]
        subject = form.subject(values) or self.kind
        refuse_unknown(values, form.declared, subject)
        command = form(**values)
        for name, one in form.declared.items():
            if one.required and name not in command.given:
                raise InputError(f"{one.spelling(name)} is needed for {subject}.")
        return command


def _heading(form: type[Command], option: Option) -> str:
    if not form.form:
        return option.heading or "More options"
    return form.form[0].upper() + form.form[1:] + (f": {option.heading.lower()}" if option.heading else "")


def shortcut_names() -> list[str]:
    """List the installed commands as they are typed, such as "mine rules" and "classify"."""
    return registry.registered_names("commands")


@cache
def shortcut_named(name: str) -> Shortcut:
    """Find a command by its whole name, or by its last word."""
    names = {one.rpartition(" ")[2]: one for one in shortcut_names()}
    whole = name if name in shortcut_names() else names.get(name, name)
    if not (forms := registry.load_all("commands", whole)):
        raise InputError(f"There is no shortcut {name}, only {listed(names, 20)}.")
    return Shortcut(whole, forms)
