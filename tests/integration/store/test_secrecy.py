import hashlib
import os
import stat

from heatlite.store.records import StoreError
from heatlite.store.store import Store
from heatlite.testing import Lab
from tests.integration.store.base import StoreTest, holding, row_of, saving
from tests.integration.store.release import INPUTS, NESTED, PASSWORD

SECRET = "correct-horse-battery"
HIDDEN = {"value": SECRET}


class SecrecyTest(StoreTest):
    def fill(self, store):
        fields = ("target", "last_good", "parameters", "outputs")
        root = self.new_root(store, secrets=[SECRET], **dict.fromkeys(fields, HIDDEN))
        fields = ("properties", "metadata", "reference", "attributes", "secret_data")
        row = row_of(
            root, physical_id="object-1", data={"port": "p"}, **dict.fromkeys(fields, HIDDEN)
        )
        store.write(root, saving(root, row, **holding(store, SECRET)))
        store.post("web", "signal", payload=SECRET)
        return root

    def test_no_file_holds_a_secret_in_clear_while_open_or_after(self):
        store = self.open()
        self.fill(store)
        while_open = self.contents()
        store.close()
        self.assertIn("heatlite.db-wal", while_open)
        for contents in (while_open, self.contents()):
            everything = b"".join(contents.values())
            self.assertIn(b"object-1", everything)
            self.assertNotIn(SECRET.encode(), everything)
            self.assertNotIn(
                hashlib.sha256(f'"{SECRET}"'.encode()).hexdigest().encode(), everything
            )

    def test_a_nested_stack_leaves_no_hidden_or_generated_value_in_clear(self):
        with Lab() as lab:
            self.assertEqual([PASSWORD] * 2, lab.apply(NESTED, **INPUTS).outputs["logins"])
            [salt] = lab.resources()["group.0.salt"].secret_data.values()
            self.folder = lab.folder
            everything = b"".join(self.contents().values())
        self.assertIn(b"group.0.salt", everything)
        self.assertEqual([], [text for text in (PASSWORD, salt) if text.encode() in everything])

    def test_only_the_owner_can_read_anything_whatever_the_umask(self):
        self.addCleanup(os.umask, os.umask(0))
        store = self.open()
        self.fill(store)
        store.lock("web").is_held_elsewhere()
        paths = [self.folder, *self.folder.rglob("*")]
        self.assertEqual(
            {path.name: 0o700 if path.is_dir() else 0o600 for path in paths},
            {path.name: stat.S_IMODE(path.stat().st_mode) for path in paths},
        )
        self.assertIn(self.folder / "key", paths)

    def test_under_another_key_records_are_listed_and_keep_what_is_sealed(self):
        first = self.open()
        self.fill(first)
        key = self.folder / "key"
        original = key.read_bytes()
        key.unlink()

        store = self.open()
        [root] = store.roots()
        _, [row] = store.tree(root.id)
        self.assertEqual(("web", {}, True), (root.name, root.parameters, bool(root.unopened)))
        self.assertEqual(
            ("object-1", {"port": "p"}, {}), (row.physical_id, row.data, row.properties)
        )
        digests = [first.blobs.digest(SECRET)]
        self.assertIn("key", str(self.assertRaises(StoreError, store.blobs.get, digests)))
        row.status = "FAILED"
        store.take(root, events_kept=100)
        store.write(root, saving(root, row))

        key.write_bytes(original)
        [root], [row] = self.open().tree(root.id)
        self.assertEqual((HIDDEN, HIDDEN, "FAILED"), (root.parameters, row.properties, row.status))

    def test_a_damaged_key_is_refused_and_kept(self):
        self.open()
        (self.folder / "key").write_text("short")
        error = self.assertRaises(StoreError, Store, self.folder)
        self.assertIn(f"{self.folder / 'key'} is damaged", str(error))
        self.assertEqual(b"short", self.contents()["key"])
