"""Making the parameters of the command line from declared options."""

from collections.abc import Callable
from typing import Any

import click

from xdmsql.cli.completion import ITEM_OR_PATH
from xdmsql.cli.connection_options import options
from xdmsql.language.options import PYTHON_INT, Option, Options, Syntax
from xdmsql.language.values import ITEM


def declared_parameter(keyword: str, declared: Option) -> click.Parameter:
    """Make a declared option or argument into one of the command line."""
    kind, names, details = _click_declaration(keyword, declared)
    return kind(names, **details)


def options_of(*groups: type[Options]) -> Callable[[Any], Any]:
    """Make a decorator that gives a command the options of these groups, without their positional arguments."""
    declarations = (_click_declaration(*declared) for group in groups for declared in group.declared.items())
    return options(*(click.option(*names, **details) for kind, names, details in declarations if kind is click.Option))


def _click_declaration(keyword: str, declared: Option) -> tuple[type[click.Parameter], list[str], dict[str, Any]]:
    value_type = ITEM_OR_PATH if declared.type is ITEM else int if declared.type is PYTHON_INT else None
    details: dict[str, Any] = {"metavar": declared.placeholder, "type": value_type}
    match declared.syntax:
        case Syntax.ARGUMENT:
            details |= {"required": declared.required, "nargs": -1 if declared.is_variadic else 1}
            return click.Argument, [keyword], details
        case Syntax.REPEATED:
            details["multiple"] = True
        case Syntax.FLAG:
            details = {"flag_value": not declared.default, "default": declared.default}
        case Syntax.SWITCH:
            details = {"default": None}
    details |= {"help": declared.description, "required": declared.required}
    return click.Option, [declared.spelling(keyword), keyword], details
