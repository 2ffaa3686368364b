"""What a command that writes a statement is, and the registry of those installed.

Several families may register one command, as flat and relational trees do with `mine tree`. Each is then one form
of it, and the options and the source decide which form runs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date as Date
from functools import cache
from inspect import cleandoc
from typing import TYPE_CHECKING, Any, ClassVar

from xdmsql import registry
from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.language.options import Data, Option, Options, Syntax, argument, flag, option, option_name, refuse_unknown
from xdmsql.language.values import COUNT, ITEM, NEW_NAME

if TYPE_CHECKING:
    from xdmsql.language.statement import XmlElement
    from xdmsql.operators.shortcuts.draft import Source

SEARCH_LIMIT = 5_000_000


class RunOptions(Options, heading="The run"):
    force: bool = flag("Also do what is up to date.")
    date: Date | str | None = option("The date of the new items, as day/month/year or ISO.", shown="DATE")


class LimitOption(Options, heading="The run"):
    limit: int | None = option(
        "The most that a search may find or try. Other limits of size follow it, and a run past it is refused.",
        COUNT,
        default=SEARCH_LIMIT,
    )


class NameOption(Options, heading="The run"):
    name: str | None = option("The new item's name.", NEW_NAME, into="OUTPUT/@Name")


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
        """Say how well this form suits a call: 0 for not at all, and else the higher the better."""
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
        self.arguments = {name: one for name, one in self.main.declared.items() if one.syntax is Syntax.ARGUMENT}
        self.options: dict[str, Option] = {}
        for form in self.forms:
            for keyword, one in form.declared.items():
                if one.syntax is not Syntax.ARGUMENT:
                    self.options.setdefault(keyword, one)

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
                    heading = ": ".join(filter(None, (form.form, one.heading))) or "More options"
                    groups.setdefault(heading.capitalize(), {})[name] = one
        last = RunOptions.declared["force"].heading
        groups[last] = groups.pop(last)
        return groups

    def chosen(self, source: Source, values: Mapping[str, Any]) -> Command:
        """Choose the form that suits a call, and give it the options, which it must all take."""
        forms = self.forms
        methods = list(dict.fromkeys(method for form in forms for method in form.methods))
        if methods and (method := values.get("method", "").strip().lower()):
            if method not in methods:
                raise InputError(f"There is no method {method}, only {listed(methods)}.{did_you_mean(method, methods)}")
            forms, values = [form for form in forms if method in form.methods], {**values, "method": method}

        def fit(form: type[Command]) -> tuple[bool, bool, int]:
            suitability = form.suitability(source, values)
            return suitability > 0, values.keys() <= form.declared.keys(), suitability

        form = max(forms, key=fit) if len(forms) > 1 else forms[0]
        subject = form.subject(values) or self.kind
        refuse_unknown(values, form.declared, subject)
        command = form(**values)
        for name, one in form.declared.items():
            if one.required and name not in command.given:
                typed = one.shown if one.syntax is Syntax.ARGUMENT else option_name(name)
                raise InputError(f"{typed} is needed for {subject}.")
        return command


def shortcut_names() -> list[str]:
    """List the installed commands as they are typed, such as "mine rules" and "classify"."""
    return registry.registered_names("commands")


@cache
def shortcut_named(name: str) -> Shortcut:
    """Find a command by its whole name, or by its last word."""
    names = {one.rpartition(" ")[2]: one for one in shortcut_names()}
    if not (forms := registry.load_all("commands", names.get(name, name))):
        raise InputError(f"There is no shortcut {name}, only {listed(names, 20)}.")
    return Shortcut(names.get(name, name), forms)
