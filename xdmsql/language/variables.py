"""Filling the $NAME variables of a statement with the values of --set."""

import re
from collections.abc import Mapping

from xdmsql.errors import InputError
from xdmsql.language.xpath import quoted

PLACEHOLDER = re.compile(r"\$([^\W\d]\w*)")
_XPATH_PIECE = re.compile(rf"""{PLACEHOLDER.pattern}|"[^"]*"|'[^']*'""")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


def fill_text(text: str, variables: Mapping[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        if match[1] not in variables:
            raise InputError(f"uses {match[0]}, which has no value. Pass --set {match[1]}=VALUE.")
        return variables[match[1]]

    return PLACEHOLDER.sub(value, text)


def fill_xpath(text: str, variables: Mapping[str, str]) -> str:
    """Put values in as constants, so that none can change the expression around it."""

    def constant(match: re.Match[str]) -> str:
        if match[1] is None:
            filled = PLACEHOLDER.sub(lambda inner: variables.get(inner[1], inner[0]), match[0][1:-1])
            return match[0] if filled == match[0][1:-1] else quoted(filled)
        value = variables.get(match[1])
        return match[0] if value is None else value if _PLAIN_NUMBER.fullmatch(value) else quoted(value)

    return _XPATH_PIECE.sub(constant, text)
