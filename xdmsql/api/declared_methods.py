"""Making methods of `Database` from declared options, so that type checkers, `help` and notebooks see each keyword."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from inspect import Parameter, Signature, cleandoc
from textwrap import fill
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from xdmsql.api.item import Item
from xdmsql.language.options import Option, Options, Syntax
from xdmsql.operators.commands import Command, shortcut_named, shortcut_names

P = ParamSpec("P")
Declared = TypeVar("Declared", bound=Options)
Owner = TypeVar("Owner")


class ItemMethod(Generic[P]):
    """A family's command as a method that returns its item.

    Only type checkers call the function that gives the declaration, so the family is imported on first use.
    """

    def __init__(self, declaration: Callable[[], Callable[P, Command]]) -> None: ...

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, database: object, owner: type | None = None) -> Callable[P, Item]:
        method: Callable[P, Item] = command_method(self._name, gives_all=False).__get__(database, owner)
        return method


class ItemsMethod(ItemMethod[P]):
    """A family's command as a method that returns all its items."""

    def __get__(self, database: object, owner: type | None = None) -> Callable[P, list[Item]]:  # type: ignore[override]
        method: Callable[P, list[Item]] = command_method(self._name, gives_all=True).__get__(database, owner)
        return method


def takes(
    declaration: Callable[P, Declared],
) -> Callable[[Callable[[Owner, Declared], Item]], Callable[Concatenate[Owner, P], Item]]:
    """Let a method that is written for a group of options be called with those options as its arguments."""
    group: Any = declaration

    def decorate(body: Callable[[Owner, Declared], Item]) -> Any:
        def method(self: Owner, /, *arguments: object, **options: object) -> Item:
            return body(self, group(**_by_keyword(body.__name__, group.arguments(), arguments, options)))

        return _described(method, body.__name__, cleandoc(body.__doc__ or ""), [group], {"Options": group.declared})

    return decorate


def method_name(command: str) -> str:
    """Spell a command as its method: `mine rules` is mine_rules."""
    return command.replace(" ", "_").replace("-", "_")


@cache
def command_method(name: str, *, gives_all: bool) -> Any:
    """Make the function behind the method of an installed command."""
    shortcut = shortcut_named(next(one for one in shortcut_names() if method_name(one) == name))

    def method(self: Any, /, *arguments: object, **options: object) -> Item | list[Item]:
        values = _by_keyword(name, shortcut.arguments, arguments, options)
        items: list[Item] = self.run_shortcut(shortcut.name, values.pop(shortcut.main.source_argument), **values)
        return items if gives_all else items[0]

    summary, sections = f"{shortcut.help}\n\n{shortcut.example}", {"Arguments": shortcut.arguments, **shortcut.groups()}
    return _described(method, name, summary, shortcut.forms, sections, "list[Item]" if gives_all else "Item")


def _by_keyword(
    method: str, declared: Mapping[str, Option], arguments: tuple[object, ...], options: dict[str, object]
) -> dict[str, object]:
    """Give the positional arguments their names. A variadic one takes a list, or all that remain."""
    names = list(declared)
    if len(arguments) > len(names) and declared[names[-1]].is_variadic:
        arguments = (*arguments[: len(names) - 1], arguments[len(names) - 1 :])
    values = dict(zip(names, arguments, strict=False), **options)
    missing = [key for key, one in declared.items() if one.required and key not in values]
    if missing or len(values) < len(arguments) + len(options):
        raise TypeError(f"{method}() takes {' and '.join(names)}, and then options by keyword.")
    return values


def _described(
    method: Any,
    name: str,
    summary: str,
    forms: Sequence[type[Options]],
    sections: Mapping[str, Mapping[str, Option]],
    returns: str = "Item",
) -> Any:
    """Give a function the name, signature and docstring of a method that takes the options of these forms."""
    paragraphs = [summary.strip()]
    for heading, options in sections.items():
        lines = (f"{keyword}: {one.description}" for keyword, one in options.items())
        indented = (fill(line, 100, initial_indent=" " * 4, subsequent_indent=" " * 8) for line in lines)
        paragraphs.append("\n".join([f"{heading}:", *indented]))
    method.__name__, method.__qualname__, method.__doc__ = name, f"Database.{name}", "\n\n".join(paragraphs)
    method.__signature__ = _signature(forms, returns)
    return method


def _signature(forms: Sequence[type[Options]], returns: str) -> Signature:
    annotations: dict[str, str] = {}
    for group in reversed([group for form in forms for group in form.__mro__]):
        annotations |= vars(group).get("__annotations__", {})
    positional = forms[0].arguments()
    keywords = (name for form in forms for name, one in form.declared.items() if one.syntax is not Syntax.ARGUMENT)
    parameters = [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)]
    for name in dict.fromkeys([*positional, *keywords]):
        first, *others = (form.declared[name] for form in forms if name in form.declared)
        # Where forms differ in a default, None leaves it to the one that runs.
        default = first.default if all(one.default == first.default for one in others) else None
        is_required = first.required and name in forms[0].declared
        kind = Parameter.POSITIONAL_OR_KEYWORD if name in positional else Parameter.KEYWORD_ONLY
        annotation = annotations.get(name, Parameter.empty)
        parameters.append(
            Parameter(name, kind, default=Parameter.empty if is_required else default, annotation=annotation)
        )
    return Signature(parameters, return_annotation=returns)
