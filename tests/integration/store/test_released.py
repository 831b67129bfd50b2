"""What a released heatlite has stored, every later one opens."""

import contextlib
import json
import math
import sqlite3

from heatlite.testing import Lab
from tests.integration.store.base import StoreTest
from tests.integration.store.release import INPUTS, NESTED, PASSWORD, PROJECT_ID, RELEASED

MEMBERS = [f"group.{index}{name}" for index in "01" for name in ("", ".login", ".salt")]


class FirstReleaseTest(StoreTest):
    version = "0.1.0"

    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab(project_id=PROJECT_ID))
        self.folder.mkdir()
        (self.folder / "key").write_bytes((RELEASED / f"{self.version}.test-key").read_bytes())
        with contextlib.closing(sqlite3.connect(self.folder / "heatlite.db")) as connection:
            connection.executescript((RELEASED / f"{self.version}.sql").read_text())
        self.lab.folder = self.folder
        self.lab.restart()

    def test_every_record_file_and_event_opens(self):
        store = self.open()
        nested, volume = store.roots()
        stacks, rows = store.tree(nested.id)
        self.assertEqual((4, 7), (len(stacks), len(rows)))
        for record in stacks + rows:
            self.assertEqual(("CREATE_COMPLETE", None), (record.state, record.unopened))
        self.assertEqual([PASSWORD] * 2, nested.outputs["logins"]["value"])
        digest = nested.target["files"]["template.yaml"]
        template = json.loads(store.blobs.get([digest])[digest])
        self.assertEqual(NESTED["resources"], template["resources"])
        self.assertEqual({"", "group", *MEMBERS}, {event.path for event in store.events(nested.id)})
        _, [data] = store.tree(volume.id)
        self.assertEqual(
            ({"size": 1}, data.physical_id), (data.properties, data.intents["main"]["id"])
        )

    def test_the_same_template_changes_nothing(self):
        def identities():
            rows = self.lab.resources("nested")
            return {path: (row.id, row.secret_data) for path, row in rows.items()}

        before = identities()
        self.assertEqual({"group", *MEMBERS}, before.keys())
        self.assertFalse(self.lab.plan(NESTED, name="nested", **INPUTS).changes)
        stack = self.lab.apply(NESTED, name="nested", **INPUTS)
        self.assertEqual((False, {"logins": [PASSWORD] * 2}), (stack.failed, stack.outputs))
        self.assertEqual(before, identities())

    def test_its_stacks_can_be_deleted_even_without_the_key(self):
        (self.folder / "key").unlink()
        self.lab.restart()
        for name in ("nested", "volume"):
            self.assertEqual("DELETE_COMPLETE", self.lab.delete(name).record.state)
        self.assertEqual([], self.open().roots())
        # All that is left is the masked plan of each delete, until the purge.
        holders = "SELECT holder FROM blobs LEFT JOIN blob_uses USING (digest)"
        self.assertEqual([("revision 2",)] * 2, self.sql(holders))
        self.open().upkeep.purge(math.inf)
        self.assertEqual([], self.sql("SELECT * FROM blobs"))
