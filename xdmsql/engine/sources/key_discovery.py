"""Finding the keys that nobody declared: names and types suggest them, and uniqueness and inclusion confirm them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from xdmsql.compile import keys as steps
from xdmsql.engine.sources.key_names import Evidence, KeyNames, Link, is_text
from xdmsql.errors import counted, listed
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import Attachment, ForeignKey, Table
from xdmsql.steps import Step, union_of

MAX_KEY_ROWS = 5_000_000  # of a table whose key is looked for
SAMPLED_ROWS = 20_000  # of each table, whose values must occur in a key
MAX_UNNAMED_COLUMNS = 30  # of one table's text columns, which are tried against keys whatever they are called
MAX_UNNAMED_KEYS = 50
STEP_SECONDS = 60

_FEW_ROWS = 1000  # in which most columns that are no key repeat already
_NAMED_SHARE, _UNNAMED_SHARE = 0.8, 0.95  # of the rows, that must meet the key
_FEWEST_WORDS = 10  # that are no chance, where the names say nothing
_FEWEST_WORDS_OF_A_SECOND = 3  # beside a column that has those, as a few origins stand beside many destinations

TableColumn = tuple[str, str]  # a table, and one of its columns


def with_found_keys(
    runner: Runner, tables: Sequence[Table], notes: list[str], derived: Collection[str] = ()
) -> list[Table]:
    """Add the foreign keys from and to the tables that have none, and those tables' primary keys.

    `derived` names the views over the other tables, which repeat their rows and so get no keys.
    """
    searched = {table.name: table for table in tables if table.name not in derived}
    if len(searched) < 2 or not (apart := unlinked(tables, derived)):
        return list(tables)
    names = KeyNames(list(searched.values()))
    sizes = _unique_columns(runner, searched.values(), names, notes)
    links = [
        link
        for link in _suggested(searched, names, sizes)
        if apart & {link.table, link.key.table} and _may_refer(link, searched, sizes)
    ]
    found = _best(_confirmed(runner, searched, links), sizes)
    keyed = [_with_keys(table, found, names, sizes) for table in tables]
    if found:
        notes.append(_note(tables, keyed, found))
    return keyed


def unlinked(tables: Sequence[Table], derived: Collection[str]) -> set[str]:
    """Name the tables that no foreign key leads from or to, without the `derived` ones."""
    linked = {name for table in tables for key in table.foreign_keys for name in (table.name, key.table)}
    return {table.name for table in tables}.difference(linked, derived)


def _unique_columns(
    runner: Runner, tables: Collection[Table], names: KeyNames, notes: list[str]
) -> dict[TableColumn, int]:
    """Find the candidates that have a value of their own in every row, each with its table's rows if counted."""
    sizes = {(table.name, table.primary_key[0]): MAX_KEY_ROWS for table in tables if len(table.primary_key) == 1}
    pending = [(table, names.key_candidates(table)) for table in tables if not table.primary_key]
    for most in (_FEW_ROWS, MAX_KEY_ROWS + 1):
        asked, pending = [(table, candidates) for table, candidates in pending if candidates], []
        answers = runner.fetch_all([_timed(steps.uniqueness(table, candidates, most)) for table, candidates in asked])
        for (table, candidates), ((rows, *counts),) in zip(asked, answers, strict=True):
            unique = [column for column, count in zip(candidates, counts, strict=True) if count == rows > 0]
            if rows < most:
                sizes |= {(table.name, column.name): rows for column in unique}
            elif unique:
                pending.append((table, unique))
    if pending:
        too_large = listed(table.name for table, _ in pending)
        notes.append(f"No key was looked for in {too_large}, with over {MAX_KEY_ROWS:,} rows. Give one with --key.")
    return sizes


def _suggested(tables: Mapping[str, Table], names: KeyNames, sizes: Mapping[TableColumn, int]) -> Iterator[Link]:
    """List the links that names suggest, and for other text columns those to any key of the same type."""
    index = names.index(sizes)
    text_keys = [(name, column) for name, column in sizes if is_text(tables[name].column(column))][:MAX_UNNAMED_KEYS]
    for table in tables.values():
        yield from names.links(table, index)
        texts = [column for column in table.columns if is_text(column) and (table.name, column.name) not in sizes]
        for column in texts[:MAX_UNNAMED_COLUMNS]:
            for target, key in text_keys:
                if tables[target].column(key).type == column.type:
                    foreign = ForeignKey((column.name,), target, (key,), found=True)
                    yield Link(table.name, foreign, (Evidence.VALUES, 0, False))


def _may_refer(link: Link, tables: Mapping[str, Table], sizes: Mapping[TableColumn, int]) -> bool:
    """Rule out tables that are parts of one, such as months, and two unique columns that would refer to each other."""
    table, target = tables[link.table], tables[link.key.table]
    own, other = (table.name, link.key.columns[0]), (target.name, link.key.references[0])
    if any(link.key.columns[0] in key.columns for key in table.foreign_keys):
        return False
    if table is not target and {one.name for one in table.columns} == {one.name for one in target.columns}:
        return False
    if own in sizes and link.rank[0] == Evidence.KEY_NAME:
        return (sizes[own], target.name) < (sizes[other], table.name)
    return True


def _confirmed(runner: Runner, tables: Mapping[str, Table], links: Sequence[Link]) -> Iterator[tuple[Link, float]]:
    """Give the links whose values occur in their key, each with the share of the sampled rows for which they do."""
    numbers: dict[str, dict[str, int]] = defaultdict(dict)
    by_key: dict[TableColumn, list[tuple[int, Link]]] = defaultdict(list)
    for number, link in enumerate(links):
        referrer = numbers[link.table].setdefault(link.key.columns[0], number)
        by_key[link.key.table, link.key.references[0]].append((referrer, link))
    wanted = {name: [(n, tables[name].column(column)) for column, n in own.items()] for name, own in numbers.items()}
    samples = {
        name: runner.run(_timed(steps.sampled_values(tables[name], wanted[name], SAMPLED_ROWS))) for name in wanted
    }
    for (target, key), referring in by_key.items():
        values = union_of(samples[name] for name in dict.fromkeys(link.table for _, link in referring))
        step = steps.inclusions(values, [number for number, _ in referring], tables[target], tables[target].column(key))
        met = {referrer: (share, words) for referrer, share, words in runner.fetch(_timed(step))}
        linked = {link.table for referrer, link in referring if _meets_by_values(*met.get(referrer, (0, 0)))}
        for referrer, link in referring:
            share, words = met.get(referrer, (0, 0))
            if link.rank[0] == Evidence.VALUES:
                is_second = link.table in linked and share == 1 and words >= _FEWEST_WORDS_OF_A_SECOND
                is_met = is_second or _meets_by_values(share, words)
            else:
                is_met = share >= (_UNNAMED_SHARE if link.rank[0] == Evidence.ROLE else _NAMED_SHARE)
            if is_met:
                yield link, share


def _meets_by_values(share: float, words: int) -> bool:
    return share >= _UNNAMED_SHARE and words >= _FEWEST_WORDS


def _best(confirmed: Iterator[tuple[Link, float]], sizes: Mapping[TableColumn, int]) -> dict[Link, float]:
    """Choose each column's key. Where a role fits two tables equally, it gets none."""
    by_column: dict[TableColumn, dict[Link, float]] = defaultdict(dict)
    for link, share in confirmed:
        by_column[link.table, link.key.columns[0]][link] = share
    best = {}
    for shares in by_column.values():
        top = max(link.rank for link in shares)
        tied = [link for link in shares if link.rank == top]
        if top[0] != Evidence.ROLE or len({link.key.table for link in tied}) == 1:
            link = max(tied, key=lambda one: (shares[one], sizes[one.key.table, one.key.references[0]]))
            best[link] = shares[link]
    return best


def _with_keys(table: Table, found: Collection[Link], names: KeyNames, sizes: Mapping[TableColumn, int]) -> Table:
    """Add a table's links, and as its primary key a unique column that others refer to or that is an id of its own."""
    order = [column.name for column in table.columns]
    own = sorted((link.key for link in found if link.table == table.name), key=lambda key: order.index(key.columns[0]))
    referred = {link.key.references[0] for link in found if link.key.table == table.name}
    table = replace(table, foreign_keys=(*table.foreign_keys, *own))
    if table.primary_key or not (own or referred):
        return table
    referring = {key.columns[0] for key in own}
    unique = (column for name, column in sizes if name == table.name)
    for column in unique:
        if column in referred or (names.is_id(table.name, column) and column not in referring):
            return replace(table, primary_key=(column,), unenforced_key=isinstance(table.source, Attachment))
    return table


def _note(before: Sequence[Table], after: Sequence[Table], found: Mapping[Link, float]) -> str:
    lines = [
        f"Found {counted(len(found), 'foreign key')} from names and values. To use others, give all that you want:"
    ]
    shares = {(link.table, link.key): share for link, share in found.items()}
    for old, table in zip(before, after, strict=True):
        if table.primary_key != old.primary_key:
            lines.append(f"  --key {table.name}.{table.primary_key[0]}")
        for key in table.foreign_keys[len(old.foreign_keys) :]:
            missing = 1 - shares[table.name, key]
            remark = f"  ({max(missing, 0.01):.0%} of the rows checked point to none)" if missing else ""
            lines.append(f"  --foreign-key {key.written(table.name)}{remark}")
    return "\n".join(lines)


def _timed(step: Step) -> Step:
    """Bound a step's time, since a view may have to be computed whole for its first row."""
    return step.with_settings(statement_timeout=f"{STEP_SECONDS}s")
