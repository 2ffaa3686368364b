"""The stop before a model without moments learns from rows that came after its individuals' dates."""

from collections.abc import Collection, Mapping
from itertools import islice

from xdmsql.compile.relational.time import probes
from xdmsql.compile.relational.time.key_paths import KeyPath, paths_from, wanted_by
from xdmsql.compile.relational.time.timeline import Timeline
from xdmsql.errors import InputError
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.relational.time.row_times import find_timeline, may_be_dated

_MOST_CHECKED_PATHS = 100


def refuse_future_rows(
    setting: Setting, context: Context, given: Mapping[str, str | None], used: Collection[str]
) -> None:
    """Stop if the individuals have a date, and a related row of the `used` relations is from after it."""
    key = setting.key.relation
    # The foreign keys by which a mode comes back to other individuals, such as the later loans of one account.
    inputs = [
        {column for column, (sign, _) in m.variables.items() if "+" in sign} for m in setting.modes if m.relation == key
    ]
    links = setting.relations[key].foreign_keys
    returns = {link.columns for link in links if set(link.columns) in inputs and link.columns != setting.key.columns}
    if key not in setting.stored or (set(used) <= {key} and not returns) or not may_be_dated(setting, given):
        return
    timeline = setting.timeline or find_timeline(setting, context, given)
    if not timeline.is_dated(key):
        return
    paths = paths_from(key, setting.relations, setting.stored.intersection(used), returns)
    paths = (path for path in paths if _may_be_later(path, timeline))
    for path in islice(paths, _MOST_CHECKED_PATHS):
        sources = setting.copies(wanted_by(key, [path], timeline))
        if context.runner.fetch(probes.later_row(timeline, path, sources)):
            origin = min(timeline.origins(key))
            column = f"{origin}.{timeline.time_column(origin)}"
            raise InputError(
                f"Related rows of {path[-1].relation} are from after the {key}'s own date ({column}), so the model could read "
                f"the future and score far better than it will in use. Give --at {column.removeprefix(f'{key}.')} to "
                f"let each {key} see only what was known then, or --at now if all rows are known when you predict. "
                'In a statement, that is <MOMENT at="…"/>.'
            )


def _may_be_later(path: KeyPath, timeline: Timeline) -> bool:
    """Tell whether the rows at a path's end are dated, and not just by the individual or the row that dates it."""
    last, is_straight = path[-1].relation, len({hop.is_down for hop in path}) == 1
    return timeline.is_dated(last) and (timeline.has_events(last) or last == timeline.key or not is_straight)
