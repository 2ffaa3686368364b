"""Writing options to the places in a statement that their declarations name."""

from xdmsql.language.options import EXPRESSION, FIELD, Option, Options, Syntax
from xdmsql.language.statement import XmlElement, set_attribute, set_text
from xdmsql.operators.shortcuts.draft import add, several
from xdmsql.operators.shortcuts.named_units import Units


def placed(
    statement: XmlElement, options: Options, units: Units | None = None, but: type[Options] = Options
) -> XmlElement:
    """Write each given option that is declared `at` a place, adding the elements that are missing.

    The `units` turn the names of fields into paths. The options of the group `but` are left out.
    """
    for name, option in options.declared.items():
        if option.at and name not in but.declared and (name in options.given or option.always):
            is_list = option.syntax is Syntax.REPEATED or option.is_variadic
            for value in several(getattr(options, name)) if is_list else [getattr(options, name)]:
                _write(statement, option.at, _text(option, value, units), in_new_element=is_list)
    return statement


def _write(statement: XmlElement, place: str, text: str, *, in_new_element: bool) -> None:
    *tags, last = place.split("/")
    if not last.startswith("@") and last != "text()":
        tags.append(last)
    element = statement
    for depth, tag in enumerate(tags, 1):
        found = None if in_new_element and depth == len(tags) else element.find(tag)
        element = add(element, tag) if found is None else found
    if last.startswith("@"):
        set_attribute(element, last[1:], text)
    elif last == "text()":
        set_text(element, f"{element.text}\n{text}" if element.text else text)


def _text(option: Option, value: object, units: Units | None) -> str:
    if option.syntax in (Syntax.FLAG, Syntax.SWITCH):
        return option.word or ("YES" if value else "NO")
    if option.type.choices:
        return "-".join(str(value).upper().replace("_", " ").split())
    if units and option.type is FIELD:
        return units.field(str(value))
    if units and option.type is EXPRESSION:
        return units.expression(str(value))
    return str(value)
