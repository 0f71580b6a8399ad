"""Real PostgreSQL, PgBouncer and Chroma servers, each on a free loopback port with a temporary folder."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
import pytest

PASSWORD = "Heron-Quill-77"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    stop_signal = signal.SIGKILL

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="memguard-server-"))
        self.data = self.folder / "data"
        self.port = free_port()
        self.account = {}
        self.process = None

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as file:
            self.process = subprocess.Popen(self.command(), stdout=file, stderr=file, cwd=self.folder, **self.account)
        for _ in range(1200):
            assert self.process.poll() is None, log.read_text()
            if self.answers():
                return
            time.sleep(0.1)
        raise AssertionError(log.read_text())

    def stop(self):
        if self.process is not None:
            self.process.send_signal(self.stop_signal)
            self.process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def pids(self):
        return [self.process.pid]

    def leave_root(self):
        """PostgreSQL and PgBouncer refuse to run as root."""
        if os.geteuid() == 0:
            self.account = {"user": "nobody"}
            for path in (self.folder, *self.folder.iterdir()):
                shutil.chown(path, "nobody")

    @contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Connections stay open, and nothing answers."""
        pids = self.pids()
        try:
            _signal(pids, signal.SIGSTOP)
            yield
        finally:
            _signal(pids, signal.SIGCONT)


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # No clean shutdown: it must recover from its log.

    def __init__(self, standby_of=None):
        installed = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        if installed is None:
            pytest.fail("PostgreSQL is not installed. Run scripts/install-servers.")
        super().__init__()
        self.programs = Path(installed).resolve().parent
        (self.folder / "password").write_text(PASSWORD)
        self.leave_root()
        options = ["-U", "tester", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"]
        command = [self.programs / "initdb", "-D", self.data, *options]
        if standby_of:
            command = [self.programs / "pg_basebackup", "-D", self.data, "-d", standby_of.url(), "-RN", "-c", "fast"]
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, **self.account)

    def command(self):
        # -F: the tests crash the server and not the machine, and syncing every file makes each recovery slow.
        return [self.programs / "postgres", "-F", "-D", self.data, "-p", str(self.port), "-h", "127.0.0.1", "-k", ""]

    def url(self, database="postgres", password=PASSWORD):
        return f"postgresql://tester:{password}@127.0.0.1:{self.port}/{database}"

    def run(self, sql, url=None):
        with psycopg.connect(url or self.url(), autocommit=True, connect_timeout=30) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def new_database(self, options=""):
        name = f"store_{uuid.uuid4().hex}"
        self.run(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop_databases(self):
        """Each is hundreds of files, which are slow to remove once they have reached the disk."""
        for (name,) in self.run("SELECT datname FROM pg_database WHERE datname LIKE 'store%'"):
            self.run(f"DROP DATABASE {name} WITH (FORCE)")

    def answers(self):
        with suppress(psycopg.OperationalError):
            return self.run("SELECT 1")

    def pids(self):
        query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'memguard'"
        return [self.process.pid, *(pid for (pid,) in self.run(query))]


class PgBouncer(Server):
    """In transaction mode, before every database of a server."""

    def __init__(self, postgres, **settings):
        self.program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
        if self.program is None:
            pytest.fail("PgBouncer is not installed. Run scripts/install-servers.")
        super().__init__()
        self.postgres = postgres
        listening = {"listen_addr": "127.0.0.1", "listen_port": self.port, "unix_socket_dir": ""}
        own = {"pool_mode": "transaction", "auth_type": "scram-sha-256", "auth_file": "users", **listening, **settings}
        lines = ["[databases]", f"* = host=127.0.0.1 port={postgres.port}", "[pgbouncer]"]
        (self.folder / "settings.ini").write_text("\n".join([*lines, *(f"{k} = {v}" for k, v in own.items()), ""]))
        (self.folder / "users").write_text(f'"tester" "{PASSWORD}"\n')
        self.leave_root()

    def command(self):
        return [self.program, "settings.ini"]

    def before(self, url):
        return url.replace(f":{self.postgres.port}/", f":{self.port}/")

    def answers(self):
        with suppress(psycopg.OperationalError):
            return self.postgres.run("SELECT 1", self.before(self.postgres.url()))


class Chroma(Server):
    program = Path(sys.executable).parent / "chroma"

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def command(self):
        return [self.program, "run", "--path", self.data, "--host", "127.0.0.1", "--port", str(self.port)]

    def answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/api/v2/heartbeat").is_success


@contextmanager
def running(server):
    try:
        server.start()
        yield server
    finally:
        server.remove()
