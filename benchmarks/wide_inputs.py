"""Every operator along each wide axis, on a private server whose processes are capped at 2 GB.

It fails unless each command runs or clearly refuses, no backend passes 1 GB, and Ctrl-C takes at most two seconds.
"""

import argparse
import os
import random
import re
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psycopg
from harness import heading, row, scratch_database

from xdmsql.postgres.server import PrivateServer

CAP_BYTES = 2_000_000 * 1024  # as `ulimit -v 2000000`
MOST_MEGABYTES = 1024
MOST_SECONDS_TO_STOP = 2
NO_REFUSAL = re.compile("failed|lost the server|statement of")  # the last is the backstop, which no axis should reach

# In the commands, {unit}, {items} and {key} come from the axis. Each result takes its command's name.
COMMANDS = {
    "describe": "describe data",
    "show": "show data",
    "export": "export data -o data.xml",
    "select": "select data {unit} --test 25% --test-name rest",
    "itemsets": "mine itemsets data {items} --max-size 2",
    "closed": "mine itemsets data {items} --closed",
    "rules": "mine rules data {items} --max-body 1",
    "partitioned": "mine rules data {items} --max-body 1 --partition class --weight size",
    "boolean": "mine rules data {items} --connectives 'AND OR NOT' --max-literals 2 --confidence 0.95",
    "query": "query data {query} {baskets}",
    "measured": "evaluate rules data",
    "compare": "compare rules --old-where '@id <= 100' --new-where '@id > 100'",
    "recommend": "recommend rules data",
    "why": "why rules 1",
    "report": "report rules -o rules.html",
    "tree": "mine tree data {unit} --class class",
    "regression": "mine tree data {unit} --class amount",
    "cba": "mine classifier data {unit} --class class --method cba --support 30%",
    "classify": "classify tree data",
    "evaluate": "evaluate tree data --folds 2",
    "model": "mine model data {unit} --class class",
    "model_classify": "classify model data",
    "atomsets": "mine atomsets data {key} --support 55% --max-literals 2",
    "relational_rules": "mine atomsets data {key} --support 55% --max-literals 2 --confidence 0.9",
    "clauses": "mine clauses data {key}",
    "tilde": "mine tree data {key} --class class",
    "tilde_classify": "classify tilde data",
    **{name: f"mine classifier data {{key}} --class class --method {name}" for name in ("foil", "progol", "icl")},
    "atre": "mine classifier data {key} --class class --method atre",
    "subtrees": "mine subtrees data {unit} --count 2 --max-size 2",
    "value_subtrees": "mine subtrees data {unit} --values --count 2 --max-size 2",
    "xrules": "mine classifier data {unit} --class class --method xrules --max-size 2",
    "xrules_classify": "classify xrules data",
    "xrules_evaluate": "evaluate xrules data --folds 2",
    "irc": "mine classifier data {unit} --class class --method irc",
    "document_cba": "mine classifier data {unit} --class class --method cba --values --max-size 1",
    "similarity": "mine similarity data {unit} --nearest 1",
    "path_similarity": "mine similarity data {unit} --measure path --nearest 1",
    "clusters": "mine clusters data {unit} --clusters 3",
    "path_clusters": "mine clusters data {unit} --measure path --content 0.3 --clusters 3",
    "assign": "assign clusters data",
    "refresh": "refresh",
}
UNNAMED = ("describe", "show", "export", "why", "report", "refresh")


def columns(connection: psycopg.Connection, folder: Path) -> str:
    """500 rows of 1,500 columns, nearly all of 0 and 1."""
    bits = ", ".join(f"(hashint4(id * 1500 + {n}) & 1) AS c{n}" for n in range(4, 1500))
    connection.execute(
        f"""
        CREATE TABLE data AS SELECT id, id % 2 = 0 AS class, id % 7 * 1.5 AS amount, id % 2 AS c3, {bits}
        FROM generate_series(1, 500) id;
        ALTER TABLE data ADD PRIMARY KEY (id)
        """
    )
    return "attach data"


def tags(connection: psycopg.Connection, folder: Path) -> str:
    """1,000 records of 10 children, with 5,000 tag names in all."""
    names = [f"t{n}" for n in range(5000)] * 2
    random.Random(0).shuffle(names)
    records = (
        f'<d id="{n}" class="{n % 2}" amount="{n % 7}.5"><k{n % 2}/><m{n % 4}/>'
        + "".join(f"<{name}>v{n % 3}</{name}>" for name in names[n * 10 : n * 10 + 10])
        + "</d>"
        for n in range(1000)
    )
    (folder / "records.xml").write_text(f"<all>{''.join(records)}</all>")
    return "load records.xml --name data"


def tables(connection: psycopg.Connection, folder: Path) -> str:
    """200 individuals, with rows in 299 other tables. The last decides the class."""
    connection.execute(
        """
        CREATE SCHEMA data;
        CREATE TABLE data.d AS SELECT id, id % 2 = 0 AS class, id % 7 * 1.5 AS amount, id % 4 AS kind
        FROM generate_series(1, 200) id;
        ALTER TABLE data.d ADD PRIMARY KEY (id)
        """
    )
    for n in range(1, 300):
        colour = "id % 2" if n == 299 else f"hashint4(id * 300 + {n}) & 1"
        connection.execute(
            f"""
            CREATE TABLE data.t{n} AS SELECT id AS d, 'v' || ({colour}) AS colour FROM data.d WHERE (id + {n}) % 3 > 0;
            ALTER TABLE data.t{n} ADD FOREIGN KEY (d) REFERENCES data.d
            """
        )
    return "attach --schema data"


def categories(connection: psycopg.Connection, folder: Path) -> str:
    """200,000 rows with 100,000 categories, which decide the class."""
    connection.execute(
        """
        CREATE TABLE data AS SELECT id, id % 2 = 0 AS class, id % 7 * 1.5 AS amount, id % 50000 AS basket,
                                    'v' || id % 100000 AS category
        FROM generate_series(1, 200000) id;
        ALTER TABLE data ADD PRIMARY KEY (id)
        """
    )
    return "attach data"


class Axis(NamedTuple):
    create: Callable[[psycopg.Connection, Path], str]  # gives the command that makes the item `data`
    unit: str
    key: str
    baskets: str
    support: str
    query: str

    def words(self, name: str) -> list[str]:
        line = COMMANDS[name].format(items=f"{self.baskets} {self.support}", **self._asdict())
        return shlex.split(line if name in UNNAMED else f"{line} --name {name}")


AXES = {
    "columns": Axis(columns, "", "--key data", "--item @*", "--support 45%", "'c3=1 and not c1499=1'"),
    "tags": Axis(tags, "--unit d", "--key d", "--unit d --item * --item @class", "--count 2", "'v0 or v1'"),
    "tables": Axis(tables, "--unit d", "--key d", "--unit d --item @*", "--count 2", "'kind=1 or kind=2'"),
    "categories": Axis(categories, "", "--key data", "--group basket --item category", "--count 1", "'v1 or v2'"),
}


class Ended(NamedTuple):
    status: int
    message: str
    seconds: float
    megabytes: float  # of the largest backend
    seconds_to_stop: float | None  # from Ctrl-C, until the command and its backends are gone


@contextmanager
def capped_server(home: Path) -> Iterator[str]:
    os.environ["XDMSQL_HOME"] = str(home)
    server, limits = PrivateServer(), resource.getrlimit(resource.RLIMIT_AS)
    with ExitStack() as running:
        resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, limits[1]))  # the server inherits it
        try:
            running.enter_context(server.in_use())
        finally:
            resource.setrlimit(resource.RLIMIT_AS, limits)
        yield server.dsn


def watched(dsn: str, folder: Path, words: list[str], interrupt_after: float) -> Ended:
    others = """
        SELECT pid FROM pg_stat_activity WHERE backend_type IN ('client backend', 'parallel worker')
                                           AND datname = current_database() AND pid <> pg_backend_pid()
        """
    with psycopg.connect(dsn, autocommit=True) as connection, tempfile.TemporaryFile("w+") as messages:
        command = [sys.executable, "-m", "xdmsql", "--dsn", dsn, *words]
        child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=messages)
        started, interrupted, kilobytes = time.perf_counter(), None, 0
        while True:
            has_ended = child.poll() is not None
            backends = [pid for (pid,) in connection.execute(others)]
            for pid in backends:
                with suppress(OSError, IndexError):  # it has just gone
                    peak = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
                    kilobytes = max(kilobytes, int(peak))
            now = time.perf_counter()
            if has_ended and not backends:
                break
            if not has_ended and interrupted is None and now - started > interrupt_after:
                child.send_signal(signal.SIGINT)
                interrupted = now
            time.sleep(0.02)
        messages.seek(0)
        message = " ".join(messages.read().split())
    return Ended(child.returncode, message, now - started, kilobytes / 1024, interrupted and now - interrupted)


def outcome(ended: Ended) -> str:
    if ended.seconds_to_stop is not None:
        return "FAILED: out of time"
    if ended.status == 0:
        return "ran"
    return "refused" if ended.status in (1, 2) and not NO_REFUSAL.search(ended.message) else "FAILED"


def input_of(name: str) -> str | None:
    """The command whose result this one reads."""
    verb, *rest = COMMANDS[name].split()
    return rest[0] if verb != "mine" and rest and rest[0] in COMMANDS else None


def check_axis(name: str, server: str, folder: Path, options: argparse.Namespace) -> bool:
    axis, made, holds = AXES[name], set(), True
    wanted = {*options.commands, *map(input_of, options.commands)}
    with scratch_database(server) as dsn:
        with psycopg.connect(dsn, autocommit=True) as connection:
            first = shlex.split(axis.create(connection, folder))
            connection.execute("ANALYZE")
        heading(name, "outcome", "s", "backend MB", "s to stop", "message")
        for command, words in [(first[0], first), *((one, axis.words(one)) for one in COMMANDS if one in wanted)]:
            if words is not first and input_of(command) not in {None, *made}:
                row(command, "no input", "", "", "", "")
                continue
            ended = watched(dsn, folder, words, options.patience)
            stops = [ended.seconds_to_stop or 0.0]
            for number in range(options.interrupts):
                again = [*words, "--keep", "0", *([] if command in UNNAMED else ["--force"])]
                moment = ended.seconds * (number + 1) / (options.interrupts + 1)
                stops.append(watched(dsn, folder, again, moment).seconds_to_stop or 0.0)
            result = outcome(ended)
            if result == "ran":
                made.add(command)
            if ended.megabytes > MOST_MEGABYTES or max(stops) > MOST_SECONDS_TO_STOP:
                result = f"FAILED: {'memory' if ended.megabytes > MOST_MEGABYTES else 'Ctrl-C'} ({result})"
            holds &= not result.startswith("FAILED")
            message = ended.message[-200:] if ended.status else ""
            row(command, result, ended.seconds, ended.megabytes, max(stops) or "", message)
    return holds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--axes", nargs="+", choices=AXES, default=list(AXES))
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS), metavar="COMMAND")
    parser.add_argument("--interrupts", type=int, default=0, help="run each again this often, and send it Ctrl-C")
    parser.add_argument("--patience", type=float, default=300, help="the seconds after which a command gets Ctrl-C")
    parser.epilog = f"The commands: {', '.join(COMMANDS)}."
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, capped_server(Path(folder) / "home") as server:
        held = [check_axis(name, server, Path(folder), options) for name in options.axes]
    if not all(held):
        raise SystemExit("Some commands FAILED.")
