"""Installs a recording of `release.py`, and runs commands or the service on it."""

import contextlib
import json
import os
import re
import shutil
import sqlite3

import mock

from heatlite.cli.main import run
from heatlite.simulator import Simulator
from heatlite.simulator.transport import Transport
from heatlite.store.settings import StoreSettings
from heatlite.store.store import Store
from tests import servers
from tests.integration.api.base import ServiceTest
from tests.integration.cli.base import CommandTest, Stream
from tests.integration.store.release import RELEASED, cloud_objects

VERSION = "3599225"
_LEASE = 4
_CLOUD_TYPES = ("OS::Cinder::Volume", "OS::Nova::Server")


def at(by_path, *names):
    """The entry for the path of these nested names."""
    return by_path[".".join(f'"{name}"' if "." in name else name for name in names)]


def cloud_ids(resources):
    """The ids of the volumes and servers in a listing of resources."""
    return [r["physical_resource_id"] for r in resources if r["resource_type"] in _CLOUD_TYPES]


def load(dump, database):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.executescript("PRAGMA synchronous = OFF;" + dump.read_text())


class Recording:
    """One part of a recording, as the release has left it in the state folder `state`."""

    def __init__(self, part, state):
        self.source, self.state = RELEASED / VERSION / part, state
        self.facts = json.loads((self.source / "facts.json").read_text())
        self.database_url = ""
        state.mkdir(exist_ok=True)
        load(self.source / "simulator.sql", state / "simulator.db")
        load(self.source / "store.sql", state / "heatlite.db")
        self.put_key_back()

    def put_key_back(self):
        shutil.copyfile(self.source / "test-key", self.state / "key")

    def move_to(self, mariadb):
        name, self.database_url = mariadb.new_database()
        with (
            contextlib.closing(sqlite3.connect(self.state / "heatlite.db")) as source,
            mariadb.connect(name) as connection,
            connection.cursor() as cursor,
        ):
            for statement in (self.source / "mariadb.sql").read_text().split(";\n")[:-1]:
                cursor.execute(statement)
            cursor.execute("SHOW TABLES")
            for [table] in cursor.fetchall():
                rows = source.execute(f"SELECT * FROM {table}")
                columns = [f"`{column[0]}`" for column in rows.description]
                values = ", ".join(["%s"] * len(columns))
                insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({values})"
                cursor.executemany(insert, rows.fetchall())
        (self.state / "heatlite.db").unlink()

    @property
    def flags(self):
        """Those that lead a command to this store."""
        shared = [f"--database-url={self.database_url}"] if self.database_url else []
        return [f"--state-dir={self.state}", *shared]

    def open_without_the_key(self):
        """A store may upgrade or refuse, but whichever it does must lose nothing."""
        (self.state / "key").unlink()
        run(["db", "upgrade", *self.flags])
        run(["list", *self.flags])
        self.put_key_back()


class Upgrading:
    """A mixin for the two base classes below."""

    on_mariadb = False
    loses_key = False

    def setUp(self):
        # A fake clock would never wait for the server to start.
        self.mariadb = servers.shared(self, servers.MariaDB) if self.on_mariadb else None
        #: Each request to the cloud, as "METHOD URL" and its body.
        self.calls = []
        send = Transport.send

        def sending(transport, request, *args, **kwargs):
            self.calls.append((f"{request.method} {request.url}", request.body))
            return send(transport, request, *args, **kwargs)

        self.enterContext(mock.patch.object(Transport, "send", sending))
        super().setUp()

    def install(self, part, state):
        """A SQLite store upgrades itself when it is opened."""
        self.enterContext(mock.patch.dict(os.environ, OS_STORE__LEASE=str(_LEASE)))
        self.recording = Recording(part, state)
        if self.on_mariadb:
            self.recording.move_to(self.mariadb)
        if self.loses_key:
            self.recording.open_without_the_key()
        if self.on_mariadb:
            self.assertEqual(0, run(["db", "upgrade", *self.recording.flags]))

    def recorded_id(self, stack, path):
        """What the resource had before the last operation. `path` is as the release wrote it."""
        return self.recording.facts[stack]["resources"][path]

    def recorded_objects(self, stack):
        """The ids of the volumes, servers and backups that the release has left in the cloud."""
        return set(self.recording.facts[stack]["objects"])

    def requests_like(self, pattern):
        found = ((re.match(pattern, line), body) for line, body in self.calls)
        return [(match, body) for match, body in found if match]


class ReleasedCommandTest(Upgrading, CommandTest):
    """Commands have no terminal, so one that asks for consent ends with status 2."""

    def setUp(self):
        super().setUp()
        self.install("commands", self.folder / "state")
        shutil.copytree(self.recording.source / "files", self.folder, dirs_exist_ok=True)
        self._owners = {
            key: stack for stack in self.recording.facts for key in self.recorded_objects(stack)
        }

    def heatlite(self, line, *args, **kwargs):
        flags = " ".join(self.recording.flags)
        return super().heatlite(f"{line} --simulate {flags}", *args, **kwargs)

    def attempt(self, line):
        """Run a command that may end either way. Returns its status and its messages."""
        with contextlib.redirect_stderr(Stream()) as stderr:
            status = run([*line.split(), "--simulate", *self.recording.flags])
        return status, stderr.getvalue()

    def stack_names(self):
        return {one["stack_name"] for one in self.heatlite("list -f json").json}

    def id_of(self, stack, *names):
        return at(self.resources(stack), *names)["physical_resource_id"]

    def objects(self, stack):
        """The stack's volumes, servers and backups in the cloud. Any new one counts as its own."""
        simulator = Simulator(self.recording.state / "simulator.db", now=self.clock.time)
        with contextlib.closing(simulator):
            found = cloud_objects(simulator)
        return {k: one for k, one in found.items() if self._owners.setdefault(k, stack) == stack}

    def assert_settled(self, stack, status):
        """The cloud has the volumes and servers that the stack lists, and no others."""
        self.assertEqual(status, self.heatlite(f"show {stack} -f json").json["stack_status"])
        found = [key for key, one in self.objects(stack).items() if one["kind"] != "backups"]
        self.assertCountEqual(found, cloud_ids(self.resources(stack).values()))
        self.heatlite(f"plan {stack} --existing --exit-code")


class ReleasedServiceTest(Upgrading, ServiceTest):
    """The service has just started on the recorded store and cloud."""

    def setUp(self):
        def simulator(**options):
            self.install("service", self.folder)
            opened = Simulator(self.folder / "simulator.db", **options)
            return self.enterContext(contextlib.closing(opened))

        def store(folder, fuse, cooperative):
            return Store(
                folder, StoreSettings(database_url=self.recording.database_url, lease=_LEASE)
            )

        self.enterContext(mock.patch("tests.integration.api.base.Simulator", simulator))
        self.enterContext(mock.patch("tests.integration.api.base.FusedStore", store))
        super().setUp()
        # The service must stop before the simulator's file is closed.
        self.addCleanup(self._process.close)
