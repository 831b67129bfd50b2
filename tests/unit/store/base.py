import contextlib
import sqlite3
import tempfile
from pathlib import Path

import testtools

from heatlite.store.records import Changes, Event, Row, Stack
from heatlite.store.store import Store


def saving(*records, **more):
    return Changes(saved=dict.fromkeys(records), **more)


def row_of(stack, name="server", **fields):
    return Row(name=name, stack_id=stack.id, type="Some::Type", plugin="Some::Type", **fields)


def event_of(stack, reason):
    return Event(1.0, stack.id, "a.b", "b", "Some::Type", None, "CREATE", "COMPLETE", reason)


class StoreTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())) / "state"

    def open(self):
        return self.enterContext(contextlib.closing(Store(self.folder)))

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
