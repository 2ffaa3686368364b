"""Commands start quickly because they import only what they use."""

import subprocess
import sys
from pathlib import Path

import pytest

import xdmsql

PURCHASES = Path(xdmsql.__file__).with_name("cli") / "purchases.csv"
COMMAND = "import sys; from xdmsql.cli import run; assert not run(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"

FOR_FEW = ["alembic", "numpy", "rich", "scipy", "sklearn", "sqlalchemy", "xdmsql.output.report"]
FOR_STATEMENTS = [
    "lark",
    "lxml",
    "xdmsql.mining",
    "xdmsql.operators.protocol",
    "xdmsql.operators.shortcuts",
    "xdmsql.engine.transition",
]
# Every family's options are imported, and these need more of it.
OTHER_FAMILIES = [
    f"xdmsql.operators.{name}"
    for name in ("classification.models", "clustering.measure", "relational.setting", "subtrees.patterns")
]


@pytest.fixture(scope="module")
def loaded(module_dsn):
    with xdmsql.connect(dsn := module_dsn()) as db:
        db.load(PURCHASES)
    return dsn


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", [*FOR_FEW, *FOR_STATEMENTS, "psycopg"]),
        ("show purchases", [*FOR_FEW, *FOR_STATEMENTS]),
        ("list", [*FOR_FEW, *FOR_STATEMENTS]),
        ("mine rules purchases --group receipt --item product --count 3", [*FOR_FEW, *OTHER_FAMILIES]),
    ],
)
def test_a_command_imports_only_what_it_uses(loaded, line, unwanted):
    done = subprocess.run(
        [sys.executable, "-c", COMMAND, "--dsn", loaded, *line.split()], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    imported = done.stderr.splitlines()[-1].split()
    assert "xdmsql.cli" in imported
    assert [name for name in unwanted if name in imported] == []
