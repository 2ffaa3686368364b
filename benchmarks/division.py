"""How the survey's jobs divide their work among many connections, by the CPU time of each server process.

A job's longest path is the client's CPU time, and of each set of statements that run together that of the busiest
connection. All the CPU time over that path is an estimate of the speed-up on as many cores. It needs a local server.
"""

import time
import warnings
from collections import Counter
from functools import partial
from pathlib import Path
from unittest.mock import patch

from harness import arguments, heading, row
from survey import benches
from survey_jobs import FAMILIES, Bench, Job

import xdmsql
from xdmsql.postgres.executor import Executor


def cpu_seconds(process: int) -> float:
    return int(Path(f"/proc/{process}/schedstat").read_text().split()[0]) / 1e9


def ended_workers_seconds(backend: int) -> float:
    """The CPU time of the server's processes that have ended, such as parallel workers."""

    def fields(process: object) -> list[str]:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()

    return sum(map(int, fields(fields(backend)[1])[13:15])) / 100


class Division:
    def __init__(self, connections: int) -> None:
        self.connections, self.total, self.path = connections, 0.0, Counter[str]()

    def performing(self, perform, executor: Executor, jobs, helpers, *more):
        backends = [one.info.backend_pid for one in (executor._session.main, *helpers)]
        before, workers_before = list(map(cpu_seconds, backends)), ended_workers_seconds(backends[0])
        outcomes = perform(executor, jobs, helpers, *more)
        spent = [cpu_seconds(backend) - start for backend, start in zip(backends, before, strict=True)]
        workers = ended_workers_seconds(backends[0]) - workers_before
        self.total += sum(spent) + workers
        if jobs:
            self.path[jobs[0].step.name] += max(*spent, workers / (self.connections - 1))
        return outcomes


def divided(bench: Bench, job: Job, connections: int) -> list:
    division, perform = Division(connections), Executor._perform
    with xdmsql.connect(bench.dsn, connections=connections) as db:
        with patch.object(Executor, "_perform", lambda *given: division.performing(perform, *given)):
            started = time.process_time()
            getattr(db, job.method)(*job.items, **job.options, force=True)
        division.path["the client"] = client = time.process_time() - started
    ((longest, seconds),), path = division.path.most_common(1), division.path.total()
    return [division.total + client, (division.total + client) / path, f"{longest}, {seconds / path:.0%}"]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[10], help="multiples of the survey's small size")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.set_defaults(latency=None)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for bench in benches(options):
        heading(f"scale {bench.scale}", "CPU s", "speed-up at 8", "at 16", "most of the path at 16")
        for job in (job for family in options.families for job in FAMILIES[family](bench)):
            measure = partial(divided, bench, job)
            measure(2)  # imports the modules
            row(job.title, *measure(8)[:2], *measure(16)[1:])
