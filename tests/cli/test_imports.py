"""Commands start quickly because they import only what they use."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import xdmsql

PURCHASES = Path(xdmsql.__file__).with_name("cli") / "purchases.csv"
COMMAND = "import sys; from xdmsql.cli import run; assert not run(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"

FOR_FEW = [
    "alembic",
    "numpy",
    "rich.console",
    "scipy",
    "sklearn",
    "sqlalchemy",
    "xdmsql.output.report",
    "xdmsql.results.drawing",
]
FOR_STATEMENTS = [
    "lark",
    "lxml",
    "xdmsql.mining",
    "xdmsql.operators.protocol",
    "xdmsql.operators.shortcuts",
    "xdmsql.engine.transition",
]
FAMILIES = [file.parent.name for file in Path(xdmsql.__file__).parent.glob("operators/*/entry_points.txt")]
EVERY_FAMILY = [f"xdmsql.operators.{name}" for name in FAMILIES]


@pytest.fixture(scope="module")
def loaded(module_dsn):
    with xdmsql.connect(dsn := module_dsn()) as db:
        db.load(PURCHASES)
    return dsn


@pytest.mark.parametrize(
    ("line", "unwanted", "own_family"),
    [
        ("--help", [*FOR_FEW, *FOR_STATEMENTS, "psycopg"], None),
        ("show purchases", [*FOR_FEW, *FOR_STATEMENTS, *EVERY_FAMILY], None),
        ("list", [*FOR_FEW, *FOR_STATEMENTS, *EVERY_FAMILY], None),
        ("mine rules purchases --group receipt --item product --count 3", FOR_FEW, "association"),
    ],
)
def test_a_command_imports_only_what_it_uses(loaded, line, unwanted, own_family):
    done = subprocess.run(
        [sys.executable, "-c", COMMAND, "--dsn", loaded, *line.split()], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    imported = done.stderr.splitlines()[-1].split()
    assert "xdmsql.cli" in imported
    assert [name for name in unwanted if name in imported] == []
    others = "|".join(name for name in FAMILIES if name != own_family)
    foreign = re.compile(rf"xdmsql\.operators\.({others})\.(?!options$)")
    assert len(FAMILIES) > 1 and list(filter(foreign.match, imported)) == []
