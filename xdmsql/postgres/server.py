"""The private server: started on demand, reached by a socket only, stopped when its last user leaves."""

import fcntl
import hashlib
import os
import re
import shutil
import signal
import stat
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Thread

import psycopg
from psycopg import pq
from psycopg.conninfo import make_conninfo

from xdmsql.errors import NoDatabaseError, RunError
from xdmsql.postgres.binaries import find_binaries, running_as, server_account
from xdmsql.postgres.defaults import MAX_CONNECTIONS
from xdmsql.postgres.libpq_variables import PRIVATE_SOCKETS, variables_for

SUPERUSER = "xdmsql"

_PATIENCE_SECONDS = 300  # recovery after a crash can be slow
_HANDOVER_SECONDS = 20  # for the processes of another server to leave the folder, or to answer
_STILL_HELD = re.compile("already exists|still in use")
_CORES = min(os.cpu_count() or 1, MAX_CONNECTIONS)
_SETTINGS = (
    # One query may use every core, and so a run takes as many connections.
    f"max_parallel_workers_per_gather={_CORES - 1}",
    f"max_parallel_workers={_CORES}",
    f"max_worker_processes={_CORES + 8}",
    f"max_connections={max(100, 4 * _CORES)}",
    "shared_buffers=256MB",
    "log_min_error_statement=panic",  # statements hold users' data
    # With no replica to feed, a new table is synced to disk once instead of being written to the log as well.
    "wal_level=minimal",
    "max_wal_senders=0",
)
# Each step would else give its memory back, and the next would fault it in again a small page at a time.
_ALLOCATOR = ":".join(
    f"glibc.malloc.{name}={value}"
    for name, value in {"mmap_threshold": 2**25, "trim_threshold": 2**27, "top_pad": 2**22, "hugetlb": 1}.items()
)
_ROOT_HOME = Path("/var/lib/xdmsql")
# A server that runs only for the seconds of a command never gets to autovacuum.
_OVERDUE_VACUUMS = """
    SELECT 'VACUUM (ANALYZE, SKIP_LOCKED) ' || relid::regclass FROM pg_stat_all_tables
    WHERE n_dead_tup > 1000 + n_live_tup / 5
    """


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def _default_home() -> Path:
    from platformdirs import user_data_path

    return _ROOT_HOME if os.geteuid() == 0 else user_data_path("xdmsql")


class PrivateServer:
    """The server in XDMSQL_HOME, which all clients of that folder share."""

    def __init__(self, home: Path | None = None, programs: Path | None = None) -> None:
        self.home = Path(home or os.environ.get("XDMSQL_HOME") or _default_home()).expanduser().resolve()
        self._programs = programs
        self._data = self.home / "data"
        self._successor = self.home / "data.upgraded"
        self._pin = self.home / "pinned"
        self._log = self.home / "server.log"
        digest = hashlib.sha256(bytes(self.home)).hexdigest()[:16]
        # A socket's path holds about 100 bytes, so it cannot lie under just any home.
        self._sockets = Path(PRIVATE_SOCKETS.format(user=os.geteuid(), home=digest))

    @property
    def dsn(self) -> str:
        return make_conninfo(host=str(self._sockets), port=5432, user=SUPERUSER, dbname="postgres")

    @property
    def pinned(self) -> bool:
        return self._pin.exists()

    @property
    def running(self) -> bool:
        return self._ping() != pq.Ping.NO_RESPONSE or self._is_out_of_reach()

    @property
    def major(self) -> int:
        """The major version of PostgreSQL that its data needs."""
        return int((self._data / "PG_VERSION").read_text())

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the server running. Each user holds a shared lock, which the system releases if it is killed."""
        with ExitStack() as using:
            using.callback(self._leave)
            with self._lock("control.lock", fcntl.LOCK_EX) as control:
                if self._is_out_of_reach():
                    with self._without_users("has lost its socket, and must be restarted"):
                        self._shut_down()
                        self._start(control, keeps_pin=True)
                using.enter_context(self._lock("users.lock", fcntl.LOCK_SH))
                self._start(control)
            yield

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Run the server on its existing data for the block only, while all other clients wait."""
        with self._lock("control.lock", fcntl.LOCK_EX) as control, self._without_users("must be restarted for this"):
            if not (self._data.exists() or self._successor.exists()):
                raise NoDatabaseError(f"The private server in {self.home} has no data yet.")
            self._shut_down()
            try:
                self._start(control)
                yield
            finally:
                self._shut_down()

    def replace_data(self, other: "PrivateServer") -> Path:
        """Take over a stopped server's data while `alone`, and give the folder that now has the former data."""
        self._shut_down()
        former = self.home / f"data.{self.major}"
        shutil.rmtree(self._successor, ignore_errors=True)
        other._data.rename(self._successor)
        self._data.rename(former)
        self._successor.rename(self._data)
        return former

    def pin(self) -> None:
        """Start the server and keep it running until `stop`."""
        with self.in_use():
            self._pin.touch()

    def stop(self) -> None:
        self._pin.unlink(missing_ok=True)
        self._leave()
        if self.running:
            raise RunError("Another xdmsql client is using the private server. It stops when that client leaves.")

    def _leave(self) -> None:
        with suppress(BlockingIOError), self._lock("control.lock", fcntl.LOCK_EX):  # noqa: SIM117
            with self._lock("users.lock", fcntl.LOCK_EX | fcntl.LOCK_NB):
                if not self.pinned:
                    try:
                        self._vacuum()
                    finally:
                        self._shut_down()

    def _vacuum(self) -> None:
        if self._ping() == pq.Ping.OK:
            with suppress(psycopg.Error), variables_for(self.dsn), psycopg.connect(self.dsn, autocommit=True) as admin:
                for (statement,) in admin.execute(_OVERDUE_VACUUMS).fetchall():
                    admin.execute(statement.encode())

    def _shut_down(self) -> None:
        if self.running:
            with suppress(FileNotFoundError, ProcessLookupError):  # it has just stopped
                pid_file = self._data / "postmaster.pid"
                pid = int(pid_file.read_text().split()[0])
                # In recovery from a crash, a fast shutdown hangs. After an immediate one, the next start recovers.
                os.kill(pid, signal.SIGQUIT if self._ping() == pq.Ping.REJECT else signal.SIGINT)
                self._wait(lambda: not (pid_file.exists() and _is_alive(pid)), "stop")
            shutil.rmtree(self._sockets, ignore_errors=True)

    def _is_out_of_reach(self) -> bool:
        """Tell whether the server runs although its socket is gone, as after a cleaning of /tmp."""
        if (self._sockets / ".s.PGSQL.5432").exists() or not (self._data / "postmaster.pid").exists():
            return False
        # That file may name a stranger by now. The lock is held only by the server's own processes.
        try:
            with self._lock("running.lock", fcntl.LOCK_EX | fcntl.LOCK_NB):
                return False
        except BlockingIOError:
            return True

    @contextmanager
    def _without_users(self, need: str) -> Iterator[None]:
        with ExitStack() as held:
            try:
                held.enter_context(self._lock("users.lock", fcntl.LOCK_EX | fcntl.LOCK_NB))
            except BlockingIOError:
                raise NoDatabaseError(f"The private server {need}. Close its other clients, and try again.") from None
            yield

    @contextmanager
    def _lock(self, name: str, mode: int) -> Iterator[int]:
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.home / name, os.O_CREAT | os.O_RDWR, 0o600)
        except OSError as error:
            raise NoDatabaseError(
                f"The private server cannot live in {self.home}: {error.strerror}. Set XDMSQL_HOME to another folder."
            ) from None
        try:
            fcntl.flock(descriptor, mode)
            yield descriptor
        finally:
            os.close(descriptor)

    def _ping(self) -> int:
        try:
            folder = self._sockets.lstat()
        except FileNotFoundError:
            return pq.Ping.NO_RESPONSE
        account = server_account(self._data)
        owner = account.pw_uid if account else os.geteuid()
        if folder.st_uid != owner or folder.st_mode != stat.S_IFDIR | 0o700:
            raise NoDatabaseError(f"{self._sockets} is not a private folder of ours. Remove it, or pass --dsn.")
        with variables_for(self.dsn):
            return pq.PGconn.ping(self.dsn.encode())

    def _start(self, control: int, *, keeps_pin: bool = False) -> None:
        handover = time.monotonic() + _HANDOVER_SECONDS

        def is_up() -> bool:
            # A server that rejects connections is on its way up or down, which a killed client did not wait for.
            if (answer := self._ping()) != pq.Ping.NO_RESPONSE:
                return answer == pq.Ping.OK
            if not keeps_pin:
                self._pin.unlink(missing_ok=True)
            if self._successor.exists() and not self._data.exists():  # an upgrade was cut off at its last step
                self._successor.rename(self._data)
            if not self._data.exists():
                self._initialise(control)
            self._make_private(self._sockets)
            return self._launch(may_retry=time.monotonic() < handover)

        self._wait(is_up, "start")

    def _initialise(self, control: int) -> None:
        """Run initdb, which shares the lock `control`, so that the next client waits even if this one is killed."""
        unfinished = self.home / "data.new"
        shutil.rmtree(unfinished, ignore_errors=True)
        self._make_private(unfinished)
        initdb = (self._programs or find_binaries(server_account())) / "initdb"
        command = [str(initdb), "--locale=C", "-E", "UTF8", "-U", SUPERUSER, "-A", "trust"]
        if self._spawn(command, unfinished, control).wait():
            raise self._failure("be created")
        unfinished.rename(self._data)

    def _launch(self, *, may_retry: bool) -> bool:
        """Start postgres. Give False while a starting server, or what is left of a crashed one, holds the folder."""
        folder = self._programs or find_binaries(server_account(self._data), self.major)
        options = ["-h", "", "-k", str(self._sockets), "-p", "5432", *(f"--{setting}" for setting in _SETTINGS)]
        with self._lock("running.lock", fcntl.LOCK_SH) as running:
            server = self._spawn([str(folder / "postgres"), *options], self._data, running)
        self._wait(lambda: server.poll() is not None or self._ping() == pq.Ping.OK, "start")
        if server.returncode is None:
            # Unless it is reaped when it dies, the next server takes its lock file for that of a living one.
            Thread(target=server.wait, daemon=True).start()
            return True
        if not (may_retry and _STILL_HELD.search(self._log.read_text(errors="replace"))):
            raise self._failure("start")
        time.sleep(0.1)
        return False

    def _spawn(self, command: list[str], data: Path, *shared: int) -> subprocess.Popen[bytes]:
        account = server_account(data)
        with self._log.open("wb") as log, ExitStack() as opened:
            os.fchmod(log.fileno(), 0o600)  # errors quote users' data
            path, descriptors = str(data), []
            if account and Path("/proc/self/fd").exists():
                # The server's user may have no way through root's folders, so it gets this one already open.
                descriptors = [os.open(data, os.O_RDONLY)]
                opened.callback(os.close, descriptors[0])
                path = f"/proc/self/fd/{descriptors[0]}/"
            return subprocess.Popen(
                [*command, "-D", path],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={"PATH": os.defpath, "LC_ALL": "C", "GLIBC_TUNABLES": _ALLOCATOR},
                pass_fds=[*descriptors, *shared],
                start_new_session=True,
                **running_as(account),
            )

    def _make_private(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        if account := server_account(self._data):
            os.chown(folder, account.pw_uid, account.pw_gid, follow_symlinks=False)

    def _wait(self, done: Callable[[], bool], doing: str) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not done():
            if time.monotonic() > deadline:
                raise self._failure(doing)
            time.sleep(0.005)

    def _failure(self, doing: str) -> NoDatabaseError:
        last_lines = "\n".join(self._log.read_text(errors="replace").splitlines()[-5:])
        return NoDatabaseError(f"The private server did not {doing}. The end of {self._log}:\n{last_lines}")
