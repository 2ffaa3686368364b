"""Who may act as a catalogue's owner."""

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

import xdmsql


@pytest.mark.sql_heavy
def test_the_administrator_who_created_the_owner_is_told_to_keep_a_catalogue(dsn, superuser, write):
    superuser.execute("CREATE ROLE administrator LOGIN CREATEROLE")
    administrator = make_conninfo(dsn, user="administrator")
    with psycopg.connect(administrator, autocommit=True) as connection:
        connection.execute("CREATE ROLE newcomer LOGIN")
        superuser.execute(f"GRANT CREATE ON DATABASE {superuser.info.dbname} TO newcomer")
        with xdmsql.connect(make_conninfo(dsn, user="newcomer")) as db:
            db.load(write("sales.csv", "receipt,product\n1,tea\n"))
        with pytest.raises(xdmsql.NoDatabaseError, match=r"belongs to the role newcomer.*--catalog NAME"):
            xdmsql.connect(administrator)
        connection.execute("GRANT newcomer TO administrator")
    with xdmsql.connect(administrator) as db:
        assert len(db["sales"]) == 1
