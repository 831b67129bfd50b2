import contextlib
import dataclasses
import sqlite3
import tempfile
from pathlib import Path

import testtools

from heatlite.store.records import Changes, Event, Row, Stack
from heatlite.store.settings import StoreSettings
from heatlite.store.store import Store
from tests import servers


def saving(*records, **more):
    return Changes(saved=dict.fromkeys(records), **more)


def holding(store, *values, holder="definitions"):
    """The fields of `Changes` with which a holder refers to exactly these values."""
    blobs = {store.blobs.digest(value): value for value in values}
    return {"holds": {holder: set(blobs)}, "blobs": blobs}


def row_of(stack, name="server", **fields):
    return Row(name=name, stack_id=stack.id, type="Some::Type", plugin="Some::Type", **fields)


def event_of(stack, reason):
    return Event(1.0, stack.id, "a.b", "b", "Some::Type", None, "CREATE", "COMPLETE", reason)


class StoreTest(testtools.TestCase):
    settings = StoreSettings()

    def setUp(self):
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())) / "state"

    def open(self, **changed):
        store = Store(self.folder, dataclasses.replace(self.settings, **changed))
        return self.enterContext(contextlib.closing(store))

    def sql(self, statement):
        return self.connect().execute(statement).fetchall()

    def new_root(self, store, name="web", **fields):
        root = Stack(name=name, **fields)
        store.take(root, events_kept=100)
        return root

    def connect(self):
        """A connection of its own, as another process would have."""
        connection = sqlite3.connect(self.folder / "heatlite.db", isolation_level=None)
        self.addCleanup(connection.close)
        return connection

    def contents(self):
        return {path.name: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}


class OnMariaDB(StoreTest):
    """Put before a test case among the bases, it runs that on a database of its own."""

    def setUp(self):
        self.server = servers.shared(self, servers.MariaDB)
        self.database, url = self.server.new_database()
        self.settings = dataclasses.replace(self.settings, database_url=url)
        super().setUp()

    def sql(self, statement):
        return self.server.sql(statement, self.database)

    def connect(self):
        return self.enterContext(self.server.connect(self.database))


class OnEtcd(OnMariaDB):
    def setUp(self):
        self.etcd = servers.shared(self, servers.Etcd)
        self.settings = StoreSettings(etcd_url=self.etcd.url)
        super().setUp()
