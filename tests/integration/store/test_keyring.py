import contextlib
import itertools
import stat

import mock
import sqlalchemy as sa

from heatlite.store import keyring, sealing
from heatlite.store.documents import Document
from heatlite.store.records import StoreError
from heatlite.store.store import Store
from heatlite.testing.crashes import Crash
from tests.integration.store.base import OnMariaDB, StoreTest, holding, row_of, saving

HIDDEN = {"password": "correct-horse-battery"}


class FirstKeyTest(StoreTest):
    def test_its_folder_is_made_for_a_new_store_only(self):
        key, unmounted = self.folder / "config/heatlite/team.key", self.folder / "disk/team.key"
        self.open(key_file=str(key))
        self.assertEqual(
            [0o700, 0o600], [stat.S_IMODE(p.stat().st_mode) for p in (key.parent, key)]
        )
        self.assertRaises(StoreError, self.open, key_file=str(unmounted))
        self.assertFalse(unmounted.parent.exists())


class RotationTest(StoreTest):
    def setUp(self):
        super().setUp()
        self.store = self.open()
        self.key = self.folder / "key"
        self.digest = self.store.blobs.digest("text")
        self.root = self.new_root(self.store, parameters=HIDDEN)
        rows = [row_of(self.root, str(number), properties=HIDDEN) for number in range(3)]
        self.store.write(self.root, saving(*rows, **holding(self.store, "text")))
        self.store.post("web", "signal", **HIDDEN)
        self.store.documents.put(Document("trust", "1", HIDDEN))

    def assert_readable(self, store):
        [root], rows = store.tree(self.root.id)
        [command], [document] = store.commands("web"), store.documents.find("trust")
        found = [root.parameters, command.arguments, document.body, *(r.properties for r in rows)]
        self.assertEqual([HIDDEN] * 6, found)
        self.assertEqual({store.blobs.digest("text"): "text"}, store.blobs.get([self.digest]))

    def copy_of_key(self):
        copy = self.folder / "copy"
        copy.write_bytes(self.key.read_bytes())
        return copy

    def test_afterwards_only_the_new_key_opens_anything(self):
        old = self.copy_of_key()
        self.key.chmod(0o640)
        rotation = self.store.keyring.rotate()
        self.assertEqual((7, 0), (rotation.resealed, rotation.unreadable))
        self.assert_readable(self.open())
        self.assertEqual(old.read_bytes(), rotation.retired.read_bytes())
        self.assertNotIn(old.read_bytes(), self.key.read_bytes())
        self.assertEqual(0o640, stat.S_IMODE(self.key.stat().st_mode))
        cipher = sealing.Cipher(sealing.KeyFile(old))
        for table in ("stacks", "resources", "blobs", "commands", "documents", "keyring"):
            found = self.sql(f"SELECT sealed FROM {table}")
            self.assertEqual({None}, {cipher.open(sealed) for [sealed] in found})

    @contextlib.contextmanager
    def dying_at(self, step):
        """Before that commit, or that change of a file."""
        steps = itertools.count()

        def count(*_):
            if next(steps) >= step:
                raise Crash

        def write(*args, **kwargs):
            count()
            real_write(*args, **kwargs)

        real_write = sealing.KeyFile.write
        sa.event.listen(sa.Engine, "commit", count)
        try:
            with mock.patch.object(sealing.KeyFile, "write", write):
                yield
        finally:
            sa.event.remove(sa.Engine, "commit", count)

    def test_sweep_one_that_dies_at_any_step_leaves_all_readable_and_is_finished_by_the_next(self):
        self.enterContext(mock.patch.object(keyring, "_RESEALED_AT_ONCE", 2))
        for step in itertools.count():
            with contextlib.closing(Store(self.folder, self.settings)) as store:
                try:
                    with self.dying_at(step):
                        store.keyring.rotate()
                    break
                except Crash:
                    pass
            with contextlib.closing(Store(self.folder, self.settings)) as store:
                self.assert_readable(store)
                store.keyring.rotate()
            self.assertEqual(1, len(self.key.read_bytes().split()))
        self.assertGreater(step, 12)
        self.assert_readable(self.open())

    def test_an_engine_that_runs_meanwhile_reads_and_writes_under_the_new_key(self):
        self.open().keyring.rotate()
        self.assert_readable(self.store)
        self.store.write(self.root, saving(self.root))
        self.store.documents.put(Document("trust", "1", HIDDEN))
        self.assert_readable(self.open())

    def test_a_prepared_key_is_handed_out_before_anything_needs_it(self):
        behind = self.open(key_file=str(self.copy_of_key()))
        self.store.keyring.prepare()
        self.store.keyring.prepare()
        self.store.write(self.root, saving(self.root))
        self.assert_readable(behind)
        self.copy_of_key()
        self.store.keyring.rotate()
        behind.write(self.root, saving(self.root))
        self.assert_readable(behind)
        self.assert_readable(self.open())

    def test_once_a_lost_key_is_given_up_stacks_are_listed_and_what_it_sealed_is_kept(self):
        lost = self.key.read_bytes()
        self.key.unlink()
        store = self.enterContext(
            contextlib.closing(Store(self.folder, self.settings, any_key=True))
        )
        self.assertIn("accept-key", str(self.assertRaises(StoreError, store.keyring.rotate)))
        self.assertEqual([True, False], [store.keyring.accept(), store.keyring.accept()])
        self.assertEqual(["web"], [root.name for root in self.open().roots()])
        self.assertEqual(7, self.open().keyring.rotate().unreadable)
        self.key.write_bytes(lost + self.key.read_bytes())
        self.assertEqual(HIDDEN, self.open().roots()[0].parameters)


class MariaDBRotationTest(OnMariaDB, RotationTest):
    def test_an_engine_that_lacks_the_new_key_changes_nothing_until_it_has_it(self):
        behind = self.open(key_file=str(self.copy_of_key()))
        self.store.keyring.rotate()
        error = self.assertRaises(StoreError, behind.write, self.root, saving(self.root))
        self.assertIn("copy is another", str(error))
        self.copy_of_key()
        behind.write(self.root, saving(self.root))
        self.assert_readable(self.open())
