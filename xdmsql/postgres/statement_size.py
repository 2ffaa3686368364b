"""The bound on a statement's size, which keeps PostgreSQL's planner within about 700 MB.

`work_mem` does not limit planning. Its memory grows with the square of a union's branches on PostgreSQL 15, and by
tens of kilobytes with each subquery. Constants cost only their length, so they do not count.
"""

import re

from xdmsql.errors import LimitError

MAX_UNIONS = 2000
MAX_SUBQUERIES = 12_000
MAX_TERMS = 2_000_000  # names, numbers, constants and operators

_QUOTED = re.compile(r"""(?:'[^']*')+|(?:"[^"]*")+""")
_TERM = re.compile(r"\w+|[^\w\s(),.]+")


class OversizedStatement(LimitError):
    """A statement was not sent, because planning it could exhaust the server's memory."""


def check_size(script: str) -> None:
    """Refuse a script if one of its statements is past a bound."""
    if script.count("UNION") <= MAX_UNIONS and script.count("SELECT") <= MAX_SUBQUERIES and len(script) <= MAX_TERMS:
        return
    for statement in _QUOTED.sub(" _ ", script).split(";"):
        _refuse_above(statement.count("UNION"), MAX_UNIONS, "unions")
        _refuse_above(statement.count("SELECT"), MAX_SUBQUERIES, "subqueries")
        if len(statement) > MAX_TERMS:
            _refuse_above(_TERM.subn("", statement)[1], MAX_TERMS, "terms")


def _refuse_above(number: int, limit: int, parts: str) -> None:
    if number > limit:
        raise OversizedStatement(
            f"This needs an SQL statement of {number:,} {parts}, and the limit is {limit:,}, because planning more "
            "could exhaust the server's memory. Name fewer columns, paths or tables, or use a smaller model."
        )
