"""The stop before a model without moments learns from rows that came after its individuals' dates."""

from collections.abc import Collection, Mapping
from itertools import islice

from xdmsql.compile.relational.time import probes
from xdmsql.compile.relational.time.key_paths import paths_from, wanted_by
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
    if key not in setting.stored or set(used) <= {key} or not may_be_dated(setting, given):
        return
    timeline = setting.timeline or find_timeline(setting, context, given)
    if not timeline.is_dated(key):
        return
    among = setting.stored.intersection(used)
    paths = (path for path in paths_from(key, setting.relations, among) if timeline.has_events(path[-1].relation))
    for path in islice(paths, _MOST_CHECKED_PATHS):
        sources = setting.copies(wanted_by(key, [path], timeline))
        if context.runner.fetch(probes.later_row(timeline, path, sources)):
            origin = min(timeline.origins(key))
            column = f"{origin}.{timeline.time_column(origin)}"
            raise InputError(
                f"{path[-1].relation} has rows from after the date of their {key} ({column}), so the model could read "
                f"the future and score far better than it will in use. Give --at {column.removeprefix(f'{key}.')} to "
                f"let each {key} see only what was known then, or --at now if all rows are known when you predict. "
                'In a statement, that is <MOMENT at="…"/>.'
            )
