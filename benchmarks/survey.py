"""Every operator through every interface, on generated data at two sizes, beside the fastest of its peers."""

import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from harness import arguments, check, flags, heading, peer_connection, row, scratch_database, timed, watched_command
from slow_link import delayed
from survey_jobs import FAMILIES, Bench, Job, prepared

import xdmsql
from xdmsql.operators.protocol import operator_names


def measured(bench: Bench, job: Job, repeats: int) -> list:
    db, options = bench.db, job.options | {"force": True}
    python = timed(partial(getattr(db, job.method), *job.items, **options), repeats)
    item = python.result[0] if isinstance(python.result, list) else python.result
    assert item.derivation.operator == job.operator
    whole = watched_command(bench.dsn, *job.method.split("_"), *job.items, *flags(options))
    view = timed(partial(db.sql, f"SELECT count(result) FROM {item.view} result"), repeats)
    export = timed(partial(db.export, only=[item.name], to=os.devnull))
    peers = {name: timed(peer, repeats) for name, peer in job.peers.items()}
    for name, peer in peers.items() if job.same_rows else ():
        check(f"{job.operator} by {name}", peer.result, len(item))
    fastest = min(peers, key=lambda name: peers[name].seconds, default=None)
    beside = [fastest, peers[fastest].seconds, python.seconds / peers[fastest].seconds] if fastest else [None] * 3
    return [len(item), python.seconds, *whole, view.seconds, export.seconds, *beside]


def benches(options) -> Iterator[Bench]:
    for scale in options.scales:
        with scratch_database(options.dsn) as direct, tempfile.TemporaryDirectory() as folder:
            prepared(direct, Path(folder), scale)
            link = delayed(direct, options.latency) if options.latency else nullcontext(direct)
            with link as dsn, xdmsql.connect(dsn) as db, peer_connection(dsn) as connection:
                yield Bench(dsn, db, connection, Path(folder), scale, options)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10], help="multiples of the small size")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--latency", type=float, help="milliseconds to add to each round trip, for peers too")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    first: dict[str, float] = {}
    for bench in benches(options):
        ours = "rows", "Python s", "command s", "client MB", "server MB", "view s", "export s"
        heading(f"scale {bench.scale}", *ours, "peer", "its s", "Python / peer", *["growth"] * bool(first))
        for job in (job for family in options.families for job in FAMILIES[family](bench)):
            if job.title not in first:  # imports the modules, as the peers have
                getattr(bench.db, job.method)(*job.items, **job.options, force=True)
            cells = measured(bench, job, options.repeats)
            row(job.title, *cells, *([cells[1] / first[job.title]] if job.title in first else []))
            first.setdefault(job.title, cells[1])
    if len(options.families) == len(FAMILIES) and (missing := set(operator_names()) - set(first)):
        raise SystemExit(f"Not timed: {', '.join(missing)}")
