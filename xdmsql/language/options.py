"""Options, each declared once with its type, default, help and place in the statement.

The command line, the Python signature, the reference and the grammar's attributes are all made from these
declarations. `xdmsql --help` imports them, so they import nothing heavy.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple, Protocol, dataclass_transform

from xdmsql.errors import InputError
from xdmsql.language.grammar import Attribute
from xdmsql.language.values import ITEM, TEXT, XPATH, YES_OR_NO, ValueType

_TYPING_ERROR = 0.75  # below this likeness, a name is rather an option of another method

# XPath in which a field may go by its bare name: a path to one field, and any expression.
FIELD = ValueType("field")
EXPRESSION = ValueType("XPath")
PYTHON_INT = ValueType("count", int)  # a number that Python code uses, and no statement


class StoredItem(Protocol):
    """What the API's `Item` has that names it."""

    database: str
    name: str
    version: int


class DataFrame(Protocol):
    """A pandas or Polars frame."""

    @property
    def columns(self) -> Any: ...


Data = str | os.PathLike[str] | StoredItem | DataFrame  # wherever an item's name goes
Number = float | str  # as text, it may be a percentage
Whole = int | str  # as text, it may be N where that means any number
Texts = str | Sequence[str]
Values = str | int | Sequence[str | int]
ByClass = Mapping[str, Number] | Texts  # as texts, CLASS=NUMBER


class Syntax(Enum):
    """How an option is typed on the command line."""

    ARGUMENT = auto()  # ITEM
    VALUE = auto()  # --support 1%
    REPEATED = auto()  # --bar tea --bar milk
    FLAG = auto()  # --closed, or --no-root where the default is true
    SWITCH = auto()  # --prune or --no-prune


class Option(NamedTuple):
    """One option of a command.

    Its place in the statement is a path such as METHOD/@max-depth. An option `at` a place is written there as it is, by
    `placed` and from the element that is given to that. One that goes `into` a place is written by the command's code.
    """

    help: str
    type: ValueType = TEXT
    syntax: Syntax = Syntax.VALUE
    default: object = None
    at: str = ""
    into: str = ""
    always: bool = False  # the default is written into the statement, and not left to the operator
    word: str = ""  # what a flag writes, if not YES or NO
    typed_as: str = ""  # its name on the command line, if not that of its keyword
    opposite: str = ""  # the name of a switch's other side, if not no-NAME
    commas: bool = False  # one text may list several fields
    required: bool = False
    shown: str = ""  # what help shows for the value, if not its type
    heading: str = ""  # of its group in help

    @property
    def placeholder(self) -> str:
        """The word that stands for the value in help."""
        return self.shown or ("NAME" if self.type.choices else self.type.name.upper())

    @property
    def is_variadic(self) -> bool:
        """Whether this is an argument that takes all remaining words, such as QUERY..."""
        return self.syntax is Syntax.ARGUMENT and self.shown.endswith("...")

    @property
    def description(self) -> str:
        """The help, with the choices and the default."""
        choices = f" One of {', '.join(self.choices)}." if self.choices else ""
        return self.help + choices + (f" Default: {self.default_text}." if self.default_text else "")

    @property
    def choices(self) -> list[str]:
        """The words that its value may be, as users type them."""
        return [] if self.syntax in (Syntax.FLAG, Syntax.SWITCH) else [word.lower() for word in self.type.choices]

    @property
    def default_text(self) -> str:
        """The default as help shows it. A flag shows none."""
        if self.syntax is Syntax.FLAG or self.default in (None, ()):
            return ""
        if isinstance(self.default, bool):
            return "yes" if self.default else "no"
        text = f"{self.default:,}" if isinstance(self.default, int) else str(self.default)
        return text.lower() if self.choices else text

    def spelling(self, keyword: str) -> str:
        """Spell it as it is typed: ITEM, --max-depth, --no-root, or --prune/--no-prune."""
        if self.syntax is Syntax.ARGUMENT:
            return self.shown
        name = self.typed_as or option_name(keyword)
        negated = f"--{self.opposite}" if self.opposite else f"--no-{name[2:]}"
        if self.syntax is Syntax.SWITCH:
            return f"{name}/{negated}"
        return negated if self.syntax is Syntax.FLAG and self.default else name

    def is_given(self, value: object) -> bool:
        """Tell whether a value says anything: None, an empty list and a flag at its default do not."""
        if self.syntax is Syntax.FLAG:
            return value is not None and bool(value) != self.default
        return value is not None and not (isinstance(value, tuple | list | dict) and not value)


def option(help: str, type: ValueType = TEXT, **details: Any) -> Any:
    """Declare an option that takes one value. The details are the fields of `Option`."""
    return Option(help, type, **details)


def required(help: str, type: ValueType = TEXT, **details: Any) -> Any:
    """Declare an option that must be given."""
    return Option(help, type, required=True, **details)


def repeated(help: str, type: ValueType = TEXT, **details: Any) -> Any:
    """Declare an option that may be given several times, or in Python as a list."""
    return Option(help, type, Syntax.REPEATED, (), **details)


def flag(help: str, type: ValueType = YES_OR_NO, *, default: bool = False, **details: Any) -> Any:
    """Declare an option without a value, which turns its default around."""
    return Option(help, type, Syntax.FLAG, default, **details)


def switch(help: str, **details: Any) -> Any:
    """Declare an option that says yes or no, and may be left out."""
    return Option(help, YES_OR_NO, Syntax.SWITCH, **details)


def argument(shown: str, help: str, type: ValueType = ITEM, *, kw_only: bool, **details: Any) -> Any:
    """Declare a positional argument. Type checkers need to see `kw_only=False`."""
    return Option(help, type, Syntax.ARGUMENT, required="default" not in details, shown=shown, **details)


def option_name(keyword: str) -> str:
    """Spell a keyword argument as its option: class_item is --class-item."""
    return "--" + keyword.strip("_").replace("_", "-")


@dataclass_transform(kw_only_default=True, field_specifiers=(argument, required))
class Options:
    """A group of options, declared as annotated class attributes. A command inherits the groups that it takes.

    An instance has each option's value or default, and the class has the defaults.
    """

    declared: ClassVar[Mapping[str, Option]] = {}
    _own: ClassVar[Mapping[str, Option]] = {}

    def __init_subclass__(cls, heading: str = "") -> None:
        cls._own = {name: one._replace(heading=heading) for name, one in vars(cls).items() if isinstance(one, Option)}
        declared: dict[str, Option] = {}
        for group in cls.__mro__:
            declared |= {name: one for name, one in vars(group).get("_own", {}).items() if name not in declared}
        cls.declared = declared
        for name, one in cls._own.items():
            setattr(cls, name, one.default)

    def __init__(self, **values: object) -> None:
        if unknown := sorted(values.keys() - self.declared.keys()):
            raise TypeError(f"There is no option {unknown[0]}. The options are {', '.join(self.declared)}.")
        vars(self).update((name, value) for name, value in values.items() if self.declared[name].is_given(value))

    @property
    def given(self) -> Mapping[str, Any]:
        """The options that were given, and not left to their defaults."""
        return vars(self)

    def given_of(self, *groups: type[Options]) -> dict[str, Any]:
        """Return those given options that belong to these groups."""
        return {name: value for name, value in self.given.items() if any(name in one.declared for one in groups)}

    @classmethod
    def arguments(cls) -> dict[str, Option]:
        """Return the positional arguments, in their order."""
        return {name: one for name, one in cls.declared.items() if one.syntax is Syntax.ARGUMENT}

    @classmethod
    def redeclared(cls, name: str, **changes: Any) -> Any:
        """Declare one of this group's options again in another, such as with another default."""
        return cls.declared[name]._replace(**changes)

    @classmethod
    def grammar_attributes(cls, element: str) -> tuple[Attribute, ...]:
        """Return, for the grammar, the attributes that these options are written to in the elements of a name."""
        found = {}
        for one in cls.declared.values():
            path, _, attribute = (one.at or one.into).partition("/@")
            if attribute and element in path.rpartition("/")[2].split("|"):
                found[attribute] = Attribute(
                    attribute, XPATH if one.type is FIELD or one.type is EXPRESSION else one.type
                )
        return tuple(found.values())


def refuse_unknown(values: Mapping[str, object], known: Iterable[str], subject: str) -> None:
    """Refuse the first keyword that is not known, and suggest a near one. It "does not apply to" the `subject`."""
    known = list(known)
    if unknown := next((name for name in values if name not in known), None):
        typed = option_name(f"no_{unknown}" if values[unknown] is False else unknown)
        near = get_close_matches(unknown, known, 1, _TYPING_ERROR)
        hint = f" Did you mean {option_name(near[0])}?" if near else ""
        raise InputError(f"{typed} does not apply to {subject}.{hint}")
