"""A user's own SQL on the items' views."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from xdmsql.api.open_catalogue import OpenCatalogue
from xdmsql.errors import InputError, listed
from xdmsql.postgres.queries import Answer, run_query, spooled
from xdmsql.schema.names import distinct

_UNDEFINED_TABLE = "42P01"


class SqlApi(OpenCatalogue):
    def sql(self, query: str) -> list[dict[str, Any]]:
        """Run SQL with the XDM database's views on the search path.

        >>> db.sql("SELECT count(*) AS lines FROM sales")
        [{'lines': 14}]
        """
        with self.stream_sql(query) as (names, batches):
            return [dict(zip(names, row, strict=True)) for batch in batches for row in batch]

    def stream_sql(self, query: str) -> AbstractContextManager[Answer]:
        """Run SQL like `sql`, and give the column names, and the rows in batches.

        >>> with db.stream_sql("SELECT * FROM sales") as (names, batches):
        ...     lines = sum(map(len, batches))
        """
        return spooled(self._answer(query))

    def view_schemas(self) -> list[str]:
        """List the schemas that `sql` puts on the search path.

        >>> db.view_schemas()
        ['xdm_main']
        """
        return self._directory.view_schemas()

    def client_environment(self) -> dict[str, str]:
        """Return the variables with which psql reaches this server and sees the views.

        >>> sorted(db.client_environment())
        """
        return self._catalogue.session.client_environment(self.view_schemas())

    @contextmanager
    def _answer(self, query: str) -> Iterator[Answer]:
        with self._catalogue.session.for_users_sql() as connection:
            try:
                with run_query(connection, query, self.view_schemas()) as (names, batches):
                    yield distinct(names), batches
            except InputError as error:
                if error.sqlstate == _UNDEFINED_TABLE:
                    views = [view for item in self.items() for view in item.views.values()]
                    error.message += f" The items' views are {listed(views)}." if views else ""
                raise
