"""Where each part of a step runs: on the shards where its placement allows that, and else on gathered rows."""

from collections.abc import Iterator, Sequence
from copy import copy

from xdmsql.postgres.citus.distributed_tables import DistributedTables
from xdmsql.postgres.citus.shards import ShardQuery, Shards, Varying
from xdmsql.postgres.workspace import Workspace
from xdmsql.steps import Piece, Placement, Relation, Sql, Step
from xdmsql.steps import PlacementKind as Kind


class Cluster:
    """Turns steps into statements for the coordinator, and moves rows to where those need them."""

    def __init__(self, tables: DistributedTables, workspace: Workspace) -> None:
        self._tables = tables
        self._workspace = workspace
        self._sources: dict[str, Shards] = {}  # users' tables
        # What has been moved stays for the next step that needs it. Each key starts with what was moved.
        self._gathered: dict[str, Relation] = {}
        self._sent: dict[tuple[tuple[Piece, ...], Sql | None, str], tuple[Sql, Relation | None]] = {}

    def add_source(self, table: Sql) -> None:
        if shards := self._tables.shards_of(table):
            self._sources[table.code] = shards

    def rows_a_shard(self, query: Sql) -> int | None:
        """Give the mean rows on a shard of the largest distributed table that a query reads."""
        return max((one.table.rows // len(one.shards) for one in self._tables.named_in(query.code)), default=None)

    def distributed(self, step: Step) -> Relation | None:
        """Run a step whose rows can stay on the shards that make them. Any other step gives None."""
        whole = _whole(step)
        if not whole or whole.merge or not (shards := self._shards(whole)):
            return None
        return self._tables.fill(step, self._for_shards(step, whole.instead or whole.body, shards), shards).table

    def localized(self, step: Step) -> Step:
        """Give a step as the coordinator can run it. What it needs of the workers is done now."""
        whole = _whole(step)
        if whole and (shards := self._shards(whole)):
            query = Sql(self._merged(step, whole, shards)) if whole.merge else self._collected(step, whole, shards)
            return step.running(query)
        local = copy(step)
        local.parts = {
            name: Sql(self._for_coordinator(step, part)) if isinstance(part, Sql) else part
            for name, part in step.parts.items()
        }
        if self.rows_a_shard(local.query()) is None:
            return local
        return step.running(Sql(self._for_coordinator(step, step.query())))  # its template names a table itself

    def copies(self, tables: Sequence[Relation]) -> list[Relation]:
        """Forget the copies that were made by moving some tables, and give them to be dropped."""
        named = {one.code for table in tables for one in self._workspace.named_in(table.code)}
        found = [self._gathered.pop(code, None) for code in named]
        for key, (rows, sent) in list(self._sent.items()):
            if any(one.code in named for one in self._workspace.named_in(rows.code)):
                del self._sent[key]
                found.append(sent)
        return [table for table in found if table]

    def _shards(self, placement: Placement) -> Shards | None:
        """Find the shards that a query's rows come from. Work that is dealt out by shard follows what it looks up."""
        pieces = _walk(placement.body, into_lookups=True)
        is_dealt = any(isinstance(piece, Placement) and piece.kind == Kind.SHARD for piece in pieces)
        for piece in _walk(placement.body, into_lookups=is_dealt):
            if isinstance(piece, str):
                if tables := self._tables.named_in(piece):
                    return tables[0].shards
            elif piece.kind == Kind.ATTACHED and piece.body.code in self._sources:
                return self._sources[piece.body.code]
        return None

    def _for_coordinator(self, step: Step, query: Sql) -> str:
        local = ""
        for piece in query.pieces:
            if isinstance(piece, str):
                for one in self._tables.named_in(piece):
                    piece = piece.replace(one.table.code, self._gather(one.table, one.shards).code)
                local += piece
            elif piece.kind == Kind.BY_SHARD and (shards := self._shards(piece)):
                local += self._merged(step, piece, shards)
            else:
                local += self._for_coordinator(step, piece.body)
        return local

    def _collected(self, step: Step, placement: Placement, shards: Shards) -> Sql:
        query = self._for_shards(step, placement.instead or placement.body, shards)
        return self._tables.collected(step, query, shards)

    def _merged(self, step: Step, placement: Placement, shards: Shards) -> str:
        """Merge the shards' answers by way of a table, so that Citus need not plan the query around them."""
        partial = self._tables.on_coordinator(step, self._collected(step, placement, shards))
        merge = placement.merge.code if placement.merge else "TABLE partial"
        return f"WITH partial AS NOT MATERIALIZED (TABLE {partial.code})\n{merge}"

    def _gather(self, table: Relation, shards: Shards) -> Relation:
        if table.code not in self._gathered:
            step = Step(f"gather_{table.name.split('_', 3)[3]}", "TABLE {table}", table=table)
            rows = self._tables.collected(step, [step.query().code], shards)
            self._gathered[table.code] = self._tables.on_coordinator(step, rows)
        return self._gathered[table.code]

    def _for_shards(self, step: Step, query: Sql, shards: Shards) -> ShardQuery:
        texts: list[str | Varying] = []
        for piece in query.pieces:
            match piece:
                case str():
                    texts.append(self._with_copies(step, piece, shards))
                case Placement(Kind.SHARD):
                    texts.append(shards.varying(range(len(shards))))
                case Placement(Kind.SHARDS):
                    texts.append(str(len(shards)))
                case Placement(Kind.ATTACHED, table):
                    texts.append(Varying(self._tables.shard_names(table, shards), str(table)))
                case Placement(Kind.BY_SHARD | Kind.REWRITTEN, merge=None):
                    texts += self._for_shards(step, piece.instead or piece.body, shards)
                case Placement(Kind.BY_SHARD):
                    texts.append(self._with_copies(step, self._merged(step, piece, shards), shards))
                case _:
                    moved = self._moved(step, piece, shards)
                    texts += [moved.code] if moved else self._for_shards(step, piece.body, shards)
        return texts

    def _with_copies(self, step: Step, code: str, shards: Shards) -> str:
        """Replace each work table that is not on these shards by a copy that each of them can read."""
        for table in self._workspace.named_in(code):
            if table.code not in self._tables.made or self._tables.made[table.code].shards is not shards:
                whole = self._moved(step, Placement(Kind.LOOKED_UP, table), shards)
                assert whole
                code = code.replace(table.code, whole.code)
        return code

    def _moved(self, step: Step, placement: Placement, end: Shards) -> Relation | None:
        """Send rows to the shards where their placement wants them. Give None if they lie there already."""
        body, by = placement.body, placement.by
        key = (body.pieces, by, end.anchor.name)
        if key not in self._sent:
            start = self._shards(placement)
            rows = self._for_shards(step, body, start) if start else [self._for_coordinator(step, body)]
            if start is end and by and self._tables.lies_by(step.named(f"check_{step.name}"), rows, end, by):
                self._sent[key] = body, None
            else:
                moving = step.named(f"{'place' if by else 'broadcast'}_{step.name}")
                self._sent[key] = body, self._tables.send(moving, rows, start, end, by).table
        return self._sent[key][1]


def _whole(step: Step) -> Placement | None:
    """Give the placement that lets a whole step run by shard, if it has one."""
    match step.query().pieces:
        case [Placement(Kind.BY_SHARD) as placement]:
            return placement
    return None


def _walk(query: Sql, *, into_lookups: bool) -> Iterator[Piece]:
    for piece in query.pieces:
        yield piece
        if isinstance(piece, Placement) and (into_lookups or piece.kind != Kind.LOOKED_UP):
            yield from _walk(piece.body, into_lookups=into_lookups)
