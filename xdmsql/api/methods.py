"""Making a method of `Database` from the declaration of a command."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from inspect import Parameter, Signature
from textwrap import fill
from typing import Any, Generic, ParamSpec

from xdmsql.api.item import Item
from xdmsql.language.options import Syntax
from xdmsql.operators.commands import Command, Shortcut, shortcut_named, shortcut_names

P = ParamSpec("P")


class ItemMethod(Generic[P]):
    """A command as a method that returns its item. Type checkers take its keywords from the declaration."""

    def __init__(self, declaration: Callable[P, Command]) -> None: ...

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, database: object, owner: type | None = None) -> Callable[P, Item]:
        method: Callable[P, Item] = command_method(self._name, gives_all=False).__get__(database, owner)
        return method


class ItemsMethod(ItemMethod[P]):
    """A command as a method that returns all its items."""

    def __get__(self, database: object, owner: type | None = None) -> Callable[P, list[Item]]:  # type: ignore[override]
        method: Callable[P, list[Item]] = command_method(self._name, gives_all=True).__get__(database, owner)
        return method


def method_name(command: str) -> str:
    """Spell a command as its method: `mine rules` is mine_rules."""
    return command.replace(" ", "_").replace("-", "_")


@cache
def command_method(name: str, *, gives_all: bool) -> Any:
    """Make the function behind a method, with the signature and the docstring that `help` and notebooks show."""
    shortcut = shortcut_named(next(one for one in shortcut_names() if method_name(one) == name))

    def method(self: Any, /, *arguments: object, **options: object) -> Item | list[Item]:
        values = _by_keyword(name, shortcut, arguments, options)
        items: list[Item] = self.run_shortcut(shortcut.name, values.pop(shortcut.main.source_argument), **values)
        return items if gives_all else items[0]

    method.__name__, method.__qualname__, method.__doc__ = name, f"Database.{name}", _docstring(shortcut)
    method.__signature__ = _signature(shortcut, "list[Item]" if gives_all else "Item")  # type: ignore[attr-defined]
    return method


def _by_keyword(
    name: str, shortcut: Shortcut, arguments: tuple[object, ...], options: dict[str, object]
) -> dict[str, object]:
    """Give the positional arguments their names. A variadic one takes a list, or all that remain."""
    names = list(shortcut.arguments)
    if len(arguments) > len(names) and shortcut.arguments[names[-1]].is_variadic:
        arguments = (*arguments[: len(names) - 1], arguments[len(names) - 1 :])
    values = dict(zip(names, arguments, strict=False), **options)
    missing = [key for key, one in shortcut.arguments.items() if one.required and key not in values]
    if missing or len(values) < len(arguments) + len(options):
        raise TypeError(f"{name}() takes {' and '.join(names)}, and then options by keyword.")
    return values


def _signature(shortcut: Shortcut, returns: str) -> Signature:
    annotations: dict[str, str] = {}
    for group in reversed([group for form in shortcut.forms for group in form.__mro__]):
        annotations |= vars(group).get("__annotations__", {})
    parameters = [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)]
    for name, one in (shortcut.arguments | shortcut.options).items():
        kind = Parameter.POSITIONAL_OR_KEYWORD if one.syntax is Syntax.ARGUMENT else Parameter.KEYWORD_ONLY
        default = Parameter.empty if one.required else one.default
        parameters.append(Parameter(name, kind, default=default, annotation=annotations.get(name, Parameter.empty)))
    return Signature(parameters, return_annotation=returns)


def _docstring(shortcut: Shortcut) -> str:
    sections = [shortcut.help, shortcut.example]
    for heading, options in {"Arguments": shortcut.arguments, **shortcut.groups()}.items():
        lines = (f"{name}: {one.description}" for name, one in options.items())
        indented = (fill(line, 100, initial_indent=" " * 4, subsequent_indent=" " * 8) for line in lines)
        sections.append("\n".join([f"{heading}:", *indented]))
    return "\n\n".join(filter(None, sections))
