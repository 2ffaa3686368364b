from pathlib import Path
from zipfile import ZipFile

import pytest

CHECKOUT = Path(__file__).parents[1]


def test_the_wheel_holds_the_migrations_and_the_demo(tmp_path, monkeypatch):
    backend = pytest.importorskip("hatchling.build")
    monkeypatch.chdir(CHECKOUT)
    with ZipFile(tmp_path / backend.build_wheel(str(tmp_path))) as wheel:
        held = set(wheel.namelist())
    migrations = {f"xdmsql/{path.relative_to(CHECKOUT)}" for path in (CHECKOUT / "migrations").rglob("*.py")}
    assert {"xdmsql/migrations/env.py", *migrations, "xdmsql/cli/purchases.csv", "xdmsql/py.typed"} <= held
