"""What a step may say of where its rows belong, for a source that is spread over the shards of a cluster.

Each function marks a piece of SQL, and on one server leaves that piece as it is. SQL without a mark sees all rows,
because the runner gathers them for it.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from textwrap import dedent

from xdmsql.steps import MARK_BODY, MARK_END, MARK_START, Sql, Step, inputs_of

_EDGE = re.compile(f"{MARK_START}([^{MARK_BODY}]*){MARK_BODY}|{MARK_END}")


class Kind(StrEnum):
    BY_SHARD = "by shard"
    PLACED = "placed"
    LOOKED_UP = "looked up"
    ATTACHED = "attached"
    REWRITTEN = "rewritten"
    SHARD = "shard"
    SHARDS = "shards"


@dataclass(frozen=True)
class Mark:
    kind: Kind
    body: str
    by: str = ""
    merge: str = ""
    instead: str = ""


def _marked(kind: Kind, body: Sql, **details: Sql | None) -> Sql:
    head = json.dumps({"kind": kind} | {name: one.code for name, one in details.items() if one})
    return Sql(f"{MARK_START}{head}{MARK_BODY}{body.code}{MARK_END}", body.temporary, inputs=inputs_of([body]))


def by_shard(query: Sql, merge: Sql | None = None, instead: Sql | None = None) -> Sql:
    """A query that each shard can answer from its own rows. Tables that are not distributed are seen whole.

    The shards' answers are put together as they are, or by the query `merge`, which reads them as `partial`.
    `instead` is what the shards run, where `merge` needs more than the query gives.
    """
    return _marked(Kind.BY_SHARD, rewritten(query, instead) if instead else query, merge=merge)


def rewritten(query: Sql, instead: Sql) -> Sql:
    """Within `by_shard`: the shards run `instead`, which reads the same tables."""
    return _marked(Kind.REWRITTEN, query, instead=instead)


def on_shards(step: Step, merge: Sql | None = None, instead: Sql | None = None) -> Step:
    """A step that is `by_shard` as a whole. Without `merge`, its work table is distributed too."""
    marks = by_shard(Sql(""), merge, instead).code.replace("{", "{{").replace("}", "}}")
    start = marks.rstrip(MARK_END)
    step.template = start + dedent(step.template).strip() + marks.removeprefix(start)
    return step


def placed(rows: Sql, by: Sql) -> Sql:
    """For FROM, within `by_shard`: rows that agree in the expression `by` are on one shard.

    They are moved there unless they lie so already. Each shard must be able to make `rows` from its own, and `by`
    may call them `source`.
    """
    return _marked(Kind.PLACED, rows, by=by)


def looked_up(rows: Sql, by: Sql | None = None) -> Sql:
    """For FROM, within `by_shard`: each shard sees all these rows, or at least those that `placed` would give it."""
    return _marked(Kind.LOOKED_UP, rows, by=by)


def attached(rows: Sql) -> Sql:
    """For FROM: a user's table, in the one step that copies it."""
    return _marked(Kind.ATTACHED, rows)


# Within `by_shard`: the shard's number from 0, and how many there are.
SHARD, SHARDS = _marked(Kind.SHARD, Sql("0")), _marked(Kind.SHARDS, Sql("1"))


def pieces(code: str) -> Iterator[str | Mark]:
    """The outermost marks, and the text between them."""
    depth, start, head = 0, 0, ""
    for edge in _EDGE.finditer(code):
        if edge[1] is not None:
            if not depth:
                yield code[start : edge.start()]
                start, head = edge.end(), edge[1]
            depth += 1
        elif not (depth := depth - 1):
            details = json.loads(head)
            yield Mark(Kind(details.pop("kind")), code[start : edge.start()], **details)
            start = edge.end()
    yield code[start:]
