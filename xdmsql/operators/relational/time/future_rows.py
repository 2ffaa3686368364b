"""The stop before a model without moments learns from rows that came after its individuals' dates."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import islice

from xdmsql.compile.relational.time import probes
from xdmsql.compile.relational.time.key_paths import KeyPath, paths_from, wanted_by
from xdmsql.compile.relational.time.timeline import Timeline
from xdmsql.errors import InputError
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.column_profile import Profile
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.relational.time.keyless_joins import with_keyless_joins
from xdmsql.operators.relational.time.row_times import find_timeline, may_be_dated
from xdmsql.schema.layout import ForeignKey

_MOST_CHECKED_PATHS = 100
_FEW_SIBLINGS = 10  # individuals to a parent, up to which one's successors tell of its outcome


def refuse_future_rows(
    setting: Setting, context: Context, profile: Profile, given: Mapping[str, str | None], used: Collection[str]
) -> None:
    """Stop if the individuals have a date, and a related row of the `used` relations is from after it."""
    key = setting.key.relation
    if key not in setting.stored or len(setting.relations) == 1 or not may_be_dated(setting, given):
        return
    timeline = setting.timeline or find_timeline(setting, context, given, also=used)
    if not timeline.is_dated(key):
        return
    relations, shared = dict(with_keyless_joins(setting, used)), _shared_columns(setting, profile)
    siblings = (ForeignKey(columns, key, columns) for columns in shared)
    relations[key] = replace(relations[key], foreign_keys=(*relations[key].foreign_keys, *siblings))
    ends = setting.stored.intersection([key, *used])
    # Two tables that refer to a third are joined without it.
    among = ends.union(link.table for name in ends for link in relations[name].foreign_keys)
    returns = _returning_keys(setting).union(shared)
    paths = (path for path in paths_from(key, relations, among, returns) if path[-1].relation in ends)
    for path in islice((path for path in paths if _may_be_later(path, timeline)), _MOST_CHECKED_PATHS):
        sources = setting.copies(wanted_by(key, [path], timeline))
        if context.runner.fetch(probes.later_row(timeline, path, relations, sources)):
            origin = min(timeline.origins(key))
            column = f"{origin}.{timeline.time_column(origin)}"
            raise InputError(
                f"Individuals have related rows of {path[-1].relation} from after their own date, {column}, so the "
                "model could read the future and score far better than it will in use. "
                f"Give --at {column.removeprefix(f'{key}.')} to let each see only what was known then, or --at now "
                'if all those rows are known when you predict. In a statement, that is <MOMENT at="…"/>.'
            )


def _returning_keys(setting: Setting) -> set[tuple[str, ...]]:
    """Find the foreign keys by which a learner comes back to a few other individuals, such as an account's loans."""
    key, sizes, inputs = setting.key, setting.sizes, _inputs(setting)
    links = setting.relations[key.relation].foreign_keys
    links = tuple(link for link in links if link.columns != key.columns)
    if setting.modes:  # features have none, and follow every key
        links = tuple(link for link in links if set(link.columns) in inputs)
    if uncounted := [(link.table, link.references) for link in links if link.table not in sizes]:
        setting.copies(uncounted)
    return {link.columns for link in links if _FEW_SIBLINGS * sizes.get(link.table, 0) >= sizes[key.relation]}


def _shared_columns(setting: Setting, profile: Profile) -> list[tuple[str]]:
    """Find the columns without a foreign key by which modes come back to a few other individuals."""
    name, own = setting.key.relation, setting.relations[setting.key.relation]
    keyed = {*setting.key.columns, *(column for link in own.foreign_keys for column in link.columns)}
    inputs = _inputs(setting)
    columns = [column for column in own.types if column not in keyed and {column} in inputs]
    counts = profile.different_values((name, column) for column in columns)
    return [(column,) for column in columns if _FEW_SIBLINGS * counts[name, column] >= profile.sizes[name]]


def _inputs(setting: Setting) -> list[set[str]]:
    """List the columns by which each mode of the individuals' relation is entered."""
    modes = (mode for mode in setting.modes if mode.relation == setting.key.relation)
    return [{column for column, (sign, _) in mode.variables.items() if "+" in sign} for mode in modes]


def _may_be_later(path: KeyPath, timeline: Timeline) -> bool:
    """Tell whether the rows at a path's end have a time that is not just their individual's."""
    last = path[-1].relation
    if timeline.has_events(last) or last == timeline.key:
        return True
    # As a driver's standings are to a result: dated by the same table of races, but not by the same row.
    turns = len({hop.is_down for hop in path}) > 1
    return turns and bool(timeline.origins(last) - {timeline.key})
