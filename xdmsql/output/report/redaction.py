"""What a report takes out of statements, notes and SQL, since it is passed on."""

import re

from xdmsql.compile.private_values import is_private
from xdmsql.postgres.passwords import without_passwords

_LONGEST_CONSTANT = 200
_SERVER = re.compile(r"""(?i)postgres(?:ql)?://[^\s']+|(?<![\w@."])(?:host|hostaddr|dbname|user)=[^\s']+""")
_QUOTED_IN_SQL = re.compile(r"""--[^\n]*|(?:"[^"]*")+|(?:'[^']*')+""")
# One record's value, in a note. Without quotes its end is unknown, so the rest of the line goes.
_EXAMPLE = re.compile(r"""(?<=, such as )(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|.*)""")
# A quoted text or a word, with the name that it is compared with: @phone = '555 0134', or contains(@email, 'ann@').
_VALUE = re.compile(
    r"""
    (?: (?P<name> [\w-]{1,60} ) \s* (?: !?= | , (?= \s* ['&] ) ) \s* )?
    (?P<value> (?<!\w) '(?P<quoted> [^'\n]* )' | &quot;(?P<escaped> [^&\n]* )&quot; | [\w$+][\w$+@./:%-]* )
    """,
    re.VERBOSE,
)


def redacted(text: str, *, with_data: bool) -> str:
    """Hide connection strings in a statement or a message, and without `with_data` also values of single records."""
    text = _without_connections(text)
    return text if with_data else _VALUE.sub(_unless_private, _EXAMPLE.sub("…", text))


def redacted_sql(text: str, *, with_data: bool, whole: bool = False) -> str:
    """Hide connection strings, and without `with_data` all quoted values: a step may carry whole rows in those."""

    def shown(quoted: re.Match[str]) -> str:
        constant = quoted[0]
        if not with_data and constant.startswith("'") and any(map(str.isalnum, constant)):
            return "'…'"
        if len(constant) > _LONGEST_CONSTANT and not whole:  # an array of thousands would bury the query around it
            return f"{constant[:60]}… ({len(constant):,} characters){constant[-1]}"
        return constant

    if with_data:  # before a cut can part a password from its keyword
        return _QUOTED_IN_SQL.sub(shown, _without_connections(text))
    return _without_connections(_QUOTED_IN_SQL.sub(shown, text))


def _without_connections(text: str) -> str:
    return _SERVER.sub("…", without_passwords(text))


def _unless_private(found: re.Match[str]) -> str:
    value = found["quoted"] or found["escaped"] or found["value"].rstrip(".:")
    return found[0].replace(value, "…") if is_private(value, found["name"] or "") else found[0]
