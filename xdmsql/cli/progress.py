"""Showing that a long command is still at work, and on what."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from threading import Event, Thread

from xdmsql.cli.terminal_output import harmless

LOG_SECONDS = 30.0


class _Progress:
    """The running step's name: beside a spinner on a terminal, and elsewhere in a line now and then."""

    def __init__(self) -> None:
        self.show: Callable[[str], object] = lambda name: None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with _spinner() if sys.stderr.isatty() else _log() as show:
            self.show = lambda name: show(harmless(name.replace("_", " ")))
            try:
                yield
            finally:
                self.show = lambda name: None


progress = _Progress()


@contextmanager
def _spinner() -> Iterator[Callable[[str], object]]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task("starting", total=None)
        yield lambda name: display.update(task, description=name, refresh=True)


@contextmanager
def _log() -> Iterator[Callable[[str], object]]:
    started, finished, now = time.monotonic(), Event(), {"step": "starting"}

    def write_lines() -> None:
        while not finished.wait(LOG_SECONDS):
            elapsed = timedelta(seconds=round(time.monotonic() - started))
            print(f"Still running after {elapsed}: {now['step']}", file=sys.stderr, flush=True)

    Thread(target=write_lines, daemon=True).start()
    try:
        yield lambda name: now.update(step=name)
    finally:
        finished.set()
