"""A MariaDB and an etcd of the tests' own, on loopback."""

import atexit
import contextlib
import functools
import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path
from urllib.parse import quote

import pymysql
import requests

from heatlite.scheduler import blocking

#: It holds all that a URL, a configuration file or SQL could trip on.
PASSWORD = "hunter2@/:?#$%é"
_PATH = os.pathsep.join([os.environ.get("PATH", ""), "/usr/bin", "/usr/sbin"])
_PATIENCE = 120


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def shared(test, kind):
    """The one of this process, or the test is skipped."""
    for program in kind.programs:
        if not shutil.which(program, path=_PATH):
            test.skipTest(f"{program} is not installed")
    return _started(kind)


@functools.cache
def _started(kind):
    server = kind(*kind.quickly)
    atexit.register(server.close)
    return server


class Server:
    #: Options that give up surviving a power cut, but not the end of the process.
    quickly = ()

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="heatlite-server-"))
        self.port = free_port()
        self.process = None

    def start(self):
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                self._command(), env={"PATH": _PATH}, stdout=log, stderr=log
            )
        deadline = time.monotonic() + _PATIENCE
        while not self._answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise AssertionError((self.folder / "log").read_text())
            time.sleep(0.05)

    def stop(self, kill=False):
        (self.process.kill if kill else self.process.terminate)()
        self.process.wait()

    def restart(self, kill=False):
        self.stop(kill)
        self.start()

    def close(self):
        if self.process:
            self.stop(kill=True)
        shutil.rmtree(self.folder)


class MariaDB(Server):
    """With the server's defaults, among them Latin-1 and names that ignore case."""

    programs = ("mariadbd", "mariadb-install-db")
    quickly = ("--debug-no-sync", "--innodb-flush-log-at-trx-commit=2")

    def __init__(self, *options):
        super().__init__()
        self._options = [
            "--no-defaults",
            f"--datadir={self.folder}/data",
            f"--user={getpass.getuser()}",
            "--innodb-log-file-size=16M",
            "--innodb-file-per-table=0",
        ]
        subprocess.run(
            ["mariadb-install-db", *self._options, "--skip-test-db"],
            env={"PATH": _PATH},
            check=True,
            capture_output=True,
        )
        self._options += options
        self.start()
        self.sql(f"CREATE USER heatlite@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'")

    def new_database(self):
        """Its name and its URL."""
        name = f"d{uuid.uuid4().hex}"
        self.sql(f"CREATE DATABASE {name}")
        self.sql(f"GRANT ALL ON {name}.* TO heatlite@'127.0.0.1'")
        return name, f"mysql://heatlite:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{name}"

    def connect(self, database=None):
        """As its administrator."""
        where = {"unix_socket": f"{self.folder}/socket", "database": database}
        # A fake clock waits for no green socket.
        connect = blocking.module("pymysql.connections").Connection
        return connect(**where, user=getpass.getuser(), autocommit=True, ssl_disabled=True)

    def sql(self, statement, database=None):
        with self.connect(database) as connection, connection.cursor() as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall())

    def _command(self):
        where = ["--bind-address=127.0.0.1", f"--port={self.port}", "--skip-name-resolve"]
        return ["mariadbd", *self._options, *where, f"--socket={self.folder}/socket"]

    def _answers(self):
        with contextlib.suppress(pymysql.OperationalError):
            return self.sql("SELECT 1")


class Etcd(Server):
    programs = ("etcd",)

    def __init__(self):
        super().__init__()
        self.url, self._peer = (f"http://127.0.0.1:{port}" for port in (self.port, free_port()))
        self.start()

    def _command(self):
        return [
            "etcd",
            f"--data-dir={self.folder}/data",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={self._peer}",
            f"--initial-advertise-peer-urls={self._peer}",
            f"--initial-cluster=default={self._peer}",
        ]

    def _answers(self):
        with contextlib.suppress(requests.RequestException):
            return requests.get(f"{self.url}/health", timeout=5).ok
