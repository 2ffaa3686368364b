"""The server's settings under which steps run."""

from xdmsql.postgres.connection import SPELLINGS, SYNTAX, Connection, execute, setting_calls
from xdmsql.steps import Sql, Step, sql

# Local to each step, so that a user's own queries on this connection keep the server's settings.
_STEP_SETTINGS = {
    "jit": "off",  # as in our own sessions, for those of a cluster's workers
    "synchronous_commit": "off",
    "max_parallel_workers_per_gather": "0",
    "max_parallel_maintenance_workers": "0",
    "hash_mem_multiplier": "2",
    "default_statistics_target": "10",
    "random_page_cost": "1.1",
    "cursor_tuple_fraction": "1",
    "enable_mergejoin": "on",
    "enable_nestloop": "on",
    "enable_sort": "on",
    "synchronize_seqscans": "off",  # or a scan of a large table starts where another one has got to
}
# Users' views and policies get the search path and the time zone that they were written for. All else is in UTC,
# where each day has 24 hours and each time one spelling.
_FOR_USERS_SQL = """
    SET LOCAL search_path TO DEFAULT;
    SELECT {calls}, pg_catalog.set_config('search_path', pg_catalog.concat('pg_catalog,', own, ',pg_temp'), true)
    FROM pg_catalog.regexp_replace(pg_catalog.current_setting('search_path'), '^$', 'pg_catalog') own
    """
_PASSING = "citus.propagate_set_commands"
_ANY_SIZE = ("citus.max_intermediate_result_size", "-1")  # of what Citus gathers itself
_FOR_OUR_SQL = "SET LOCAL TimeZone = 'UTC'; SELECT {calls}"


def applied(step: Step, memory: int, *, runs_users_sql: bool) -> Sql:
    """Write the statements that put a step's settings in force for its transaction."""
    calls = setting_calls(_values(step, memory), local=True)
    return sql(_FOR_USERS_SQL if runs_users_sql else _FOR_OUR_SQL, calls=calls)


def for_workers(step: Step, memory: int) -> dict[str, str]:
    """List all the settings that a step needs on a cluster's workers, whose sessions have none of ours."""
    return SPELLINGS | SYNTAX | {"TimeZone": "UTC", "search_path": "pg_catalog, pg_temp"} | _values(step, memory)


def pass_to_workers(connection: Connection, *, runs_users_sql: bool) -> None:
    """Have workers spell values as we do, for the rest of a transaction in which Citus reads users' tables."""
    zone = {"TimeZone": connection.info.parameter_status("TimeZone") if runs_users_sql else "UTC"}
    for name, value in [(_PASSING, "local"), *(SPELLINGS | zone).items(), (_PASSING, "none"), _ANY_SIZE]:
        # Citus passes on only this form, and each must be sent alone.
        execute(connection, sql("SET LOCAL {name} = {value}", name=Sql(name), value=value))


def _values(step: Step, memory: int) -> dict[str, str]:
    return _STEP_SETTINGS | dict.fromkeys(("work_mem", "maintenance_work_mem"), f"{memory}MB") | step.settings
