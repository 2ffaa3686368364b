import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from xdmsql.cli import completion
from xdmsql.postgres.server import PrivateServer

SALES = Path(__file__).parents[2] / "examples/sales.csv"


@pytest.fixture
def offers(cli, capsys, monkeypatch):
    """What Bash is offered at the end of a line."""

    def complete(line):
        with monkeypatch.context() as patch, pytest.raises(SystemExit, match="0"):
            patch.setenv("_XDMSQL_COMPLETE", "bash_complete")
            patch.setenv("COMP_WORDS", f"xdmsql {line}")
            patch.setenv("COMP_CWORD", str(len(shlex.split(line + "x"))))
            cli()
        out, err = capsys.readouterr()
        assert err == ""
        return [offer.removeprefix("plain,") for offer in out.splitlines() if offer]

    return complete


def test_commands_operators_and_files(offers):
    assert offers("repo") == ["report"] and offers("mine ru") == ["rules"]
    assert offers("operators mine-ru") == ["MINE-RULE"]
    assert offers("load exa") == offers("report -o exa") == offers("mine rules exa") == ["file,exa"]


def test_items_and_their_versions(offers, cli):
    for options in ([], ["--force"], ["--name", "so $(far)"], ["--name", "stock", "--database", "other"]):
        cli("load", SALES, *options)
    for command in ("show", "report", "drop", "refresh", "mine rules", "classify", "classify m", "export --only a"):
        assert offers(f"{command} s") == ["sales", "'so $(far)'", "stock"]
    assert offers("mine tree x --class-item st") == offers("mine rules x --taxonomy st") == ["stock"]
    assert offers("show sales@") == ["sales@1", "sales@2"]
    assert offers("show --database other ") == offers("--database other show ") == ["stock"]


def test_it_creates_no_catalogue_and_is_silent_on_failure(offers, pg, tmp_path):
    assert offers("show ") == offers(f"show --dsn host={tmp_path} ") == offers("show --dsn nonsense ") == []
    assert pg.execute("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'xdm%'").fetchall() == []


def test_it_does_not_wait_for_a_lock(offers, cli, pg, monkeypatch):
    cli("load", SALES)
    monkeypatch.setattr(completion, "PATIENCE_SECONDS", 0.1)
    with pg.transaction():
        pg.execute("LOCK xdm.item_versions")
        assert offers("show ") == []


def test_it_creates_no_private_server_and_leaves_a_stopped_one_stopped(offers, cli, monkeypatch, tmp_path):
    monkeypatch.delenv("XDMSQL_DSN")
    monkeypatch.setenv("XDMSQL_HOME", str(tmp_path / "home"))
    assert offers("show ") == [] and not (tmp_path / "home").exists()
    cli("load", SALES)
    assert offers("show ") == ["sales"] and not PrivateServer().running


def test_the_script_works_in_bash(cli):
    cli("load", SALES)
    script = """
        eval "$(_XDMSQL_COMPLETE=bash_source xdmsql)"
        COMP_WORDS=(xdmsql show sa) COMP_CWORD=2
        _xdmsql_completion xdmsql && echo "${COMPREPLY[@]}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    answer = subprocess.run(["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert answer.stdout == "sales\n"
