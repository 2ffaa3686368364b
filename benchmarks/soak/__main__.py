"""Injects faults into runs, and lets many clients work at once, on a server of its own. Stops at the first defect."""

import argparse
import os
import re
import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import count, cycle
from pathlib import Path
from random import Random

import psycopg
from clients import Client
from workload import DATABASES, SOURCE, Action, Report, Workload

from xdmsql.postgres.server import PrivateServer

FAULTS = ("kill client", "interrupt client", "end backend", "crash backend", "kill server")
FAULTY_VERBS = ("load", "apply", "refresh", "drop", "migrate", "copy")
CROWD_VERBS = ("load", "copy", "apply", "apply", "apply", "refresh", "export", "export", "drop")
LAST_WAITS = 40  # about as many as publishing takes
NOT_THERE = "There is no (item|XDM database)|has no version|Choose with --database"
AFTER_A_FAULT = re.compile(f"lost the server|^No database|{NOT_THERE}")
IN_A_CROWD = re.compile(f"was dropped while|dropped in the meantime|{NOT_THERE}")
CLIENTS = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"


def reported(workload: Workload, action: Action, *, verify: bool = False) -> Report:
    workload.perform(action, report := Report(), verify=verify)
    return report


def remove_catalogue(server: PrivateServer) -> None:
    with psycopg.connect(server.dsn, autocommit=True) as pg:
        for (schema,) in pg.execute("SELECT nspname FROM pg_namespace WHERE nspname ~ '^xdm'").fetchall():
            pg.execute(f"DROP SCHEMA {schema} CASCADE")


def inject(fault: str, client: Client, server: PrivateServer, dice: Random) -> bool:
    """False if the client finished first."""
    delay = dice.choice([0, dice.uniform(0, 0.004)])
    postmaster = int((server.home / "data/postmaster.pid").read_text().split()[0])
    with psycopg.connect(server.dsn, autocommit=True) as pg:
        client.start()
        if not client.reached():
            return False
        time.sleep(delay)
        if fault.endswith("client"):
            os.kill(client.pid, signal.SIGKILL if fault == "kill client" else signal.SIGINT)
        elif fault == "end backend":
            pg.execute(f"SELECT pg_terminate_backend(pid) {CLIENTS}")
        else:
            os.kill(postmaster if fault == "kill server" else pg.info.backend_pid, signal.SIGKILL)
            with suppress(psycopg.OperationalError):
                pg.execute("SELECT pg_sleep(60)")
    return True


def settle(server: PrivateServer) -> None:
    """Until the server is back, and the backends of a dead client have noticed."""
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with suppress(psycopg.OperationalError), server.in_use(), psycopg.connect(server.dsn) as pg:
            if not pg.execute(f"SELECT {CLIENTS}").rowcount:
                return
        time.sleep(0.01)
    raise AssertionError("a backend outlives its client")


def run_faults(workload: Workload, server: PrivateServer, dice: Random, wanted: int) -> Counter[tuple[str, str]]:
    outcomes, checked, waits = Counter(), set(), dict[str, int]()
    plan = zip(cycle(FAULTS), cycle(FAULTY_VERBS))  # their lengths are coprime, so every pair comes
    fault, verb = next(plan)
    while outcomes.total() < wanted:
        action = workload.action(dice, verb, dice.choice(DATABASES))
        if verb == "migrate":
            remove_catalogue(server)
        for preparation in {"apply": ["load"], "refresh": ["load", "apply", "load"], "drop": ["load", "apply"]}.get(
            verb, ()
        ):
            assert not reported(workload, workload.action(dice, preparation, action.database)).refusal
        before = Counter() if verb == "migrate" else workload.audit(server.dsn, checked)
        # The first action of each verb runs undisturbed, and shows how long such an action is.
        length = waits.get(verb)
        moment = dice.randint(dice.choice([1, max(1, length - LAST_WAITS)]), length) if length else 0
        client = Client(partial(reported, workload, action), moment)
        was_hit = inject(fault, client, server, dice)
        report, waited = client.finish()
        settle(server)
        after = workload.audit(server.dsn, checked)
        added, removed = after - before, before - after
        told = f"{fault} at wait {moment} of {action}: {report}, yet {added} came and {removed} went"
        if report and not report.refusal:
            assert (added, removed) == (Counter(report.added), Counter(report.removed)), told
            waits[verb] = waited
        else:
            assert not report or AFTER_A_FAULT.search(report.refusal), told
            if verb == "refresh":
                # What came out the same has no new version, so the statuses tell whether it was whole.
                assert names_of(after, action) == names_of(before, action), told
                assert not (added or removed) or workload.is_refreshed(action.database), told
            else:
                assert not (added if verb == "drop" else removed), told
                whole = set(action.names) if verb == "apply" else {SOURCE}
                assert not added or (names_of(added, action) == whole and added.total() == len(whole)), told
                assert not removed or "@" in action.names[0] or action.names[0] not in names_of(after, action), told
        if was_hit:
            outcomes[fault, "complete" if added or removed else "undone"] += 1
            fault, verb = next(plan)
    return outcomes


def names_of(versions: Counter[str], action: Action) -> set[str]:
    return {re.split("[/@]", key)[1] for key in versions if key.startswith(action.database)}


def run_crowd(workload: Workload, server: PrivateServer, dice: Random, clients: int, actions: int) -> Counter[str]:
    """From a stopped server without a catalogue. The server stops and starts as clients come and go."""

    def work(own: Random) -> list[Report]:
        verbs = ["load", *own.choices(CROWD_VERBS, k=actions - 1)]
        return [reported(workload, workload.action(own, verb, own.choice(DATABASES)), verify=True) for verb in verbs]

    crowd = [Client(partial(work, Random(dice.random()))) for _ in range(clients)]
    for client in crowd:
        client.start()
    reports = [report for client in crowd for report in client.finish()[0]]
    assert not server.running, "the server outlives its last user"
    unclear = [report.refusal for report in reports if report.refusal and not IN_A_CROWD.search(report.refusal)]
    assert not unclear, unclear
    added, removed = (Counter(key for one in reports for key in getattr(one, side)) for side in ("added", "removed"))
    with server.in_use():
        present = workload.audit(server.dsn, set())
        assert added == present + removed, f"lost: {added - present - removed}, unasked: {present + removed - added}"
        remove_catalogue(server)
    return Counter("refused" if report.refusal else "done" for report in reports)


def kill_a_starter(workload: Workload, dice: Random) -> None:
    """The next clients find a server that is half made or half started."""
    client = Client(partial(reported, workload, Action("export", DATABASES[0], names=(SOURCE,))))
    client.start()
    time.sleep(dice.uniform(0, 0.3))
    os.kill(client.pid, signal.SIGKILL)
    client.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--minutes", type=float, default=10, help="for the crowd, which has at least one round")
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--actions", type=int, default=20, help="of each client in a round")
    parser.add_argument("--operators", type=int, help="use only this many, 2 or more")
    options = parser.parse_args()
    dice = Random(options.seed)
    os.environ.pop("XDMSQL_DSN", None)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDMSQL_HOME"] = f"{folder}/faults"
        with (server := PrivateServer()).in_use():
            workload = Workload(Path(folder), dice, options.operators)
            outcomes = run_faults(workload, server, dice, options.faults)
        for fault in FAULTS:
            print(f"{fault}: {outcomes[fault, 'undone']} runs undone, {outcomes[fault, 'complete']} complete")
        os.environ["XDMSQL_HOME"] = f"{folder}/crowd"
        server, answers, end = PrivateServer(), Counter(), time.monotonic() + 60 * options.minutes
        try:
            for rounds in count(1):
                kill_a_starter(workload, dice)
                if rounds == 1:
                    workload.store_original()
                answers += run_crowd(workload, server, dice, options.clients, options.actions)
                if time.monotonic() > end:
                    break
        finally:
            server.stop()
    print(f"{options.clients} clients, {rounds} rounds: {answers['done']} actions done, {answers['refused']} refused")
    print(f"{outcomes.total()} faults. Nothing was lost, wrong or left over.")


if __name__ == "__main__":
    main()
