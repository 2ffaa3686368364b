"""Making the SQL view of a wide attached table takes the server little memory."""

from pathlib import Path

import pytest


@pytest.mark.sql_heavy
def test_attaching_1500_columns_stays_small(db, pg):
    pg.execute(f"CREATE TABLE wide AS SELECT {', '.join(f'{n} AS c{n}' for n in range(1500))}")
    db.attach("wide")
    ours = "SELECT pid FROM pg_stat_activity WHERE application_name = 'xdmsql' AND datname = current_database()"
    statuses = [Path(f"/proc/{pid}/status") for (pid,) in pg.execute(ours)]
    if not all(status.exists() for status in statuses):
        pytest.skip("needs /proc")
    assert max(int(status.read_text().split("VmHWM:")[1].split()[0]) for status in statuses) < 200_000  # kB
    assert pg.execute("SELECT c0, c1499 FROM xdm_main.wide").fetchall() == [(0, 1499)]
