"""Refusing the arguments that a shortcut does not take, in the same words for every family."""

from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from inspect import Parameter, signature
from typing import Any

from xdmsql.errors import InputError
from xdmsql.language.statement import Statement
from xdmsql.shortcuts.clauses import Source

_TYPING_ERROR = 0.75  # below this likeness, it is rather an option of another method


def written(write: Callable[..., Statement], source: Source, arguments: Mapping[str, Any], subject: str) -> Statement:
    """A function with **arguments checks those itself. The `subject` is what an argument "does not apply to"."""
    parameters = signature(write).parameters.values()
    keywords = {one.name: one.default for one in parameters if one.kind is Parameter.KEYWORD_ONLY}
    if not any(one.kind is Parameter.VAR_KEYWORD for one in parameters):
        refuse_unknown(arguments, keywords, subject)
    for name in (name for name, default in keywords.items() if default is Parameter.empty and name not in arguments):
        raise InputError(f"{flag(name)} is needed for {subject}.")
    return write(source, **arguments)


def refuse_unknown(arguments: Mapping[str, Any], known: Collection[str], subject: str) -> None:
    for name in (name for name in arguments if name not in known):
        near = "".join(f" Did you mean {flag(one)}?" for one in get_close_matches(name, known, 1, _TYPING_ERROR))
        raise InputError(f"{flag('no_' * (arguments[name] is False) + name)} does not apply to {subject}.{near}")


def flag(name: str) -> str:
    """The option that stands for a keyword argument."""
    return "--" + name.strip("_").replace("_", "-")
