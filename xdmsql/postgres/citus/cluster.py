"""Deciding where each part of a step runs: on the shards where its marks allow that, and else on gathered rows."""

from collections.abc import Iterator, Sequence
from copy import copy

from xdmsql.placement import Kind, Mark, pieces
from xdmsql.postgres.citus.shards import ShardQuery, Shards, Varying
from xdmsql.postgres.citus.tables import Tables
from xdmsql.postgres.workspace import Workspace
from xdmsql.steps import Relation, Sql, Step


class Cluster:
    def __init__(self, tables: Tables, workspace: Workspace) -> None:
        self._tables = tables
        self._workspace = workspace
        self._sources: dict[str, Shards] = {}  # users' tables
        # What has been moved stays for the next step that needs it. Each key starts with what was moved.
        self._gathered: dict[str, Relation] = {}
        self._sent: dict[tuple[str, str, str], Relation | None] = {}

    def add_source(self, table: Sql) -> None:
        if shards := self._tables.shards_of(table):
            self._sources[table.code] = shards

    def rows_a_shard(self, query: Sql) -> int | None:
        """On average, of the largest distributed table that a query reads."""
        return max((one.table.rows // len(one.shards) for one in self._tables.named_in(query.code)), default=None)

    def distributed(self, step: Step) -> Relation | None:
        """Run a step whose rows can stay on the shards that make them."""
        mark = _whole(step)
        shards = self._shards(mark) if mark and not mark.merge else None
        return self._tables.fill(step, self._there(step, mark.body, shards), shards).table if mark and shards else None

    def localized(self, step: Step) -> Step:
        """The step as the coordinator can run it. What it needs of the workers is done now."""
        mark = _whole(step)
        if mark and (shards := self._shards(mark)):
            return step.running(Sql(self._merged(step, mark, shards)) if mark.merge else self._all(step, mark, shards))
        local = copy(step)
        local.parts = {
            name: Sql(self._here(step, part.code), part.temporary) if isinstance(part, Sql) else part
            for name, part in step.parts.items()
        }
        return local if self.rows_a_shard(local.query()) is None else self._unsplit(step)

    def copies(self, tables: Sequence[Relation]) -> list[Relation]:
        """Forget and give what was made by moving these."""
        named = {name for table in tables for name in self._workspace.named_in(table.code)}
        sent = [key for key in self._sent if named.intersection(self._workspace.named_in(key[0]))]
        found = [*(self._gathered.pop(name, None) for name in named), *map(self._sent.pop, sent)]
        return [table for table in found if table]

    def _shards(self, mark: Mark) -> Shards | None:
        """Those that the marked query's rows come from. Work that is dealt out by shard follows what it looks up."""
        is_dealt = any(isinstance(piece, Mark) and piece.kind == Kind.SHARD for piece in _walk(mark.body, True))
        for piece in _walk(mark.body, is_dealt):
            if isinstance(piece, str):
                for one in self._tables.named_in(piece):
                    return one.shards
            elif piece.kind == Kind.ATTACHED and piece.body in self._sources:
                return self._sources[piece.body]
        return None

    def _unsplit(self, step: Step) -> Step:
        query = step.query()
        return step.running(Sql(self._here(step, query.code), query.temporary))

    def _here(self, step: Step, code: str) -> str:
        local = ""
        for piece in pieces(code):
            if isinstance(piece, str):
                for one in self._tables.named_in(piece):
                    piece = piece.replace(one.table.code, self._gather(one.table, one.shards).code)
                local += piece
            elif piece.kind == Kind.BY_SHARD and (shards := self._shards(piece)):
                local += self._merged(step, piece, shards)
            else:
                local += self._here(step, piece.body)
        return local

    def _all(self, step: Step, mark: Mark, shards: Shards) -> Sql:
        return self._tables.collected(step, self._there(step, mark.body, shards), shards)

    def _merged(self, step: Step, mark: Mark, shards: Shards) -> str:
        """By way of a table, so that Citus need not plan the query around it."""
        partial = self._tables.on_coordinator(step, self._all(step, mark, shards))
        return f"WITH partial AS NOT MATERIALIZED (TABLE {partial.code})\n{mark.merge or 'TABLE partial'}"

    def _gather(self, table: Relation, shards: Shards) -> Relation:
        if table.code not in self._gathered:
            step = Step(f"gather_{table.name.split('_', 3)[3]}", "TABLE {table}", table=table)
            rows = self._tables.collected(step, [step.query().code], shards)
            self._gathered[table.code] = self._tables.on_coordinator(step, rows)
        return self._gathered[table.code]

    def _there(self, step: Step, code: str, shards: Shards) -> ShardQuery:
        query: list[str | Varying] = []
        for piece in pieces(code):
            match piece:
                case str():
                    query.append(self._with_copies(step, piece, shards))
                case Mark(Kind.SHARD):
                    query.append(shards.varying(range(len(shards))))
                case Mark(Kind.SHARDS):
                    query.append(str(len(shards)))
                case Mark(Kind.ATTACHED, table):
                    query.append(Varying(self._tables.shard_names(Sql(table), shards), str(Sql(table))))
                case Mark(Kind.BY_SHARD | Kind.REWRITTEN) if not piece.merge:
                    query += self._there(step, piece.instead or piece.body, shards)
                case Mark(Kind.BY_SHARD):
                    query.append(self._with_copies(step, self._merged(step, piece, shards), shards))
                case _:
                    moved = self._moved(step, piece, shards)
                    query += [moved.code] if moved else self._there(step, piece.body, shards)
        return query

    def _with_copies(self, step: Step, code: str, shards: Shards) -> str:
        """Of the tables that are not on these shards."""
        for table in self._workspace.named_in(code):
            if table not in self._tables.made or self._tables.made[table].shards is not shards:
                whole = self._moved(step, Mark(Kind.LOOKED_UP, table), shards)
                assert whole
                code = code.replace(table, whole.code)
        return code

    def _moved(self, step: Step, mark: Mark, end: Shards) -> Relation | None:
        """None where the rows lie as they should."""
        key = (mark.body, mark.by, end.anchor.name)
        if key not in self._sent:
            start, by = self._shards(mark), Sql(mark.by) if mark.by else None
            rows = self._there(step, mark.body, start) if start else [self._here(step, mark.body)]
            if start is end and by and self._tables.lies_by(step.named(f"check_{step.name}"), rows, end, by):
                self._sent[key] = None
            else:
                moving = step.named(f"{'place' if by else 'broadcast'}_{step.name}")
                self._sent[key] = self._tables.send(moving, rows, start, end, by).table
        return self._sent[key]


def _whole(step: Step) -> Mark | None:
    """The mark that lets the whole step run by shard."""
    match list(pieces(step.query().code)):
        case ["", Mark(Kind.BY_SHARD) as mark, ""]:
            return mark
    return None


def _walk(code: str, into_lookups: bool) -> Iterator[str | Mark]:
    for piece in pieces(code):
        yield piece
        if isinstance(piece, Mark) and (into_lookups or piece.kind != Kind.LOOKED_UP):
            yield from _walk(piece.body, into_lookups)
