"""These tests need a Citus coordinator with two or more workers, named by XDMSQL_CITUS_DSN, and an ordinary role.

Each module works in schemas of its own there, and compares with the same tables on the plain test server.
"""

import os
import secrets
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

import xdmsql


@dataclass
class Twins:
    """The same tables on a cluster and on one server."""

    dsn: str
    catalog: str
    coordinator: psycopg.Connection
    server: psycopg.Connection
    cluster: xdmsql.Database
    single: xdmsql.Database

    def execute(self, statements):
        for connection in (self.coordinator, self.server):
            connection.execute(statements)

    def create(self, name, definition, rows, by, options=""):
        """`by` is the distribution column, or None for a reference table."""
        self.execute(f"CREATE TABLE {name} ({definition})")
        call = f"create_distributed_table('{name}', '{by}' {options})" if by else f"create_reference_table('{name}')"
        self.coordinator.execute(f"SELECT {call}")
        for connection in (self.coordinator, self.server):
            with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def attach(self, *tables, **options):
        for db in (self.cluster, self.single):
            db.attach(*tables, **options)

    def same(self, job):
        """The cluster's item, which must have the rows of the server's."""
        item, expected = job(self.cluster), job(self.single)
        assert self.content(item) == self.content(expected)
        assert len(expected)
        return item

    @staticmethod
    def content(item):
        """Without the SQL that names a pattern's tables."""
        tables = [item.rows(table=table) for table in (None, *item.tables)]
        return [[{name: value for name, value in row.items() if name != "sql"} for row in rows] for rows in tables]

    @contextmanager
    def connected(self, **options):
        with xdmsql.connect(self.dsn, catalog=self.catalog, **options) as db:
            yield db

    def work_tables(self):
        """On every node, shards included. Those that are kept for loaded items are not distributed."""
        listing = f"""
            SELECT count(*) FROM (SELECT tablename FROM pg_tables WHERE schemaname = '{self.catalog}__work'
                                  UNION ALL SELECT "Name" FROM citus_shards_on_worker
                                  WHERE "Schema" = '{self.catalog}__work') found
            """
        counts = self.coordinator.execute("SELECT result::integer FROM run_command_on_workers(%s)", [listing])
        return sum(count for (count,) in counts)


@pytest.fixture(scope="module")
def twins(request):
    if not (given := os.environ.get("XDMSQL_CITUS_DSN")):
        pytest.skip("needs a Citus cluster in XDMSQL_CITUS_DSN")
    schema = f"test_{secrets.token_hex(4)}"
    dsn, plain = (
        make_conninfo(one, options=f"-c search_path={schema} -c TimeZone=UTC")
        for one in (given, request.getfixturevalue("module_dsn")())
    )
    catalog = f"{schema}_xdm"
    with psycopg.connect(dsn, autocommit=True) as coordinator, psycopg.connect(plain, autocommit=True) as server:
        coordinator.execute("SET citus.shard_count = 4")
        try:
            with xdmsql.connect(dsn, catalog=catalog) as cluster, xdmsql.connect(plain, catalog=catalog) as single:
                both = Twins(dsn, catalog, coordinator, server, cluster, single)
                both.execute(f"CREATE SCHEMA {schema}")
                yield both
        finally:
            made = coordinator.execute("SELECT nspname FROM pg_namespace WHERE starts_with(nspname, %s)", [schema])
            for (name,) in made.fetchall():
                coordinator.execute(f"DROP SCHEMA {name} CASCADE")
