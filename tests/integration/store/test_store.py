import contextlib
import dataclasses
import itertools
import os

import mock

from heatlite.scheduler import green
from heatlite.store import command_poll
from heatlite.store.records import Changes, Revision, Stack, StoreError
from heatlite.store.settings import StoreSettings
from heatlite.store.store import Store
from tests.integration.store.base import (
    OnEtcd,
    OnMariaDB,
    StoreTest,
    event_of,
    holding,
    row_of,
    saving,
)


class RecordTest(StoreTest):
    def setUp(self):
        super().setUp()
        self.store = self.open()
        self.root = self.new_root(self.store)

    def test_a_tree_comes_back_as_it_was_written(self):
        owner = row_of(self.root, created_at=1.5, current=True, requires=["x"], data={"a": [None]})
        child = Stack(name="web-child", owner_id=owner.id, parameters={"n": 0}, created_at=2)
        inner = row_of(child, "größe'\0", created_at=3, properties={"é": 2**70}, physical_id="007")
        self.store.write(self.root, saving(inner, child, owner))
        stacks, rows = self.open().tree(self.root.id)
        self.assertEqual(
            [dataclasses.asdict(record) for record in (self.root, child, owner, inner)],
            [dataclasses.asdict(record) for record in stacks + rows],
        )

    def test_records_are_replaced_and_removed_in_any_number(self):
        kept, *gone = rows = [row_of(self.root, str(number)) for number in range(1200)]
        self.store.write(self.root, saving(*rows))
        kept.status = "FAILED"
        self.store.write(self.root, saving(kept, removed=dict.fromkeys(gone)))
        _, stored = self.store.tree(self.root.id)
        self.assertEqual([("0", "FAILED")], [(row.name, row.status) for row in stored])

    def test_a_write_is_all_or_nothing(self):
        bad = dataclasses.replace(event_of(self.root, "x"), reason=None)
        changes = saving(row_of(self.root), events=[bad])
        self.assertRaises(StoreError, self.store.write, self.root, changes)
        self.assertEqual([], self.store.tree(self.root.id)[1])

    def test_text_that_utf8_cannot_hold_is_stored_all_the_same(self):
        row = row_of(self.root, reason="a\udc80", properties={"p": "a\udc80"})
        self.store.write(self.root, saving(row, events=[event_of(self.root, "a\udc80")]))
        _, [stored] = self.store.tree(self.root.id)
        self.assertEqual(("a?", row.properties), (stored.reason, stored.properties))
        self.assertEqual("a?", self.store.events(self.root.id)[0].reason)
        self.store.post("a\udc80", "cancel")
        self.assertEqual(1, len(self.store.commands("a\udc80")))

    def test_only_live_roots_are_listed(self):
        self.new_root(self.store, "db")
        self.store.write(self.root, saving(Stack(name="child", owner_id="x")))
        self.assertEqual(["db", "web"], [root.name for root in self.store.roots()])
        self.assertEqual([self.root.id], [root.id for root in self.store.roots("web")])
        for name in ("child", "WEB", "w%", "' OR ''='"):
            self.assertEqual([], self.store.roots(name))

    def test_names_differ_by_case_accents_and_trailing_spaces(self):
        names = ["WEB", "wéb", "web ", "web\U0001f600", "web\U0001f601"]
        for name in names:
            self.new_root(self.store, name)
            self.store.post(name, "cancel")
        for name in names:
            self.assertEqual([name], [root.name for root in self.store.roots(name)])
            self.assertEqual(1, len(self.store.commands(name)))

    def test_long_text_and_the_largest_template_come_back_whole(self):
        text, long = "x" * 4 * 2**20, "é" * 100_000
        row = row_of(self.root, long, reason=long, physical_id=long)
        held, events = holding(self.store, text), [event_of(self.root, long)]
        self.store.write(self.root, saving(row, events=events, **held))
        _, [stored] = self.store.tree(self.root.id)
        self.assertEqual([long] * 3, [stored.name, stored.reason, stored.physical_id])
        self.assertEqual(events, self.store.events(self.root.id))
        self.assertEqual(held["blobs"], self.store.blobs.get(held["blobs"]))

    def test_no_other_green_thread_runs_meanwhile(self):
        ran = []
        green.spawn(ran.append, True)
        self.store.write(self.root, saving(self.root))
        self.open().roots()
        self.assertEqual([], ran)

    def test_a_name_is_taken_until_its_stack_is_deleted(self):
        self.assertRaises(StoreError, self.new_root, self.store)
        self.root.deleted_at = 5.0
        self.store.write(self.root, saving(self.root))
        again = self.new_root(self.store)
        self.assertEqual([again.id], [root.id for root in self.store.roots()])
        self.assertEqual(5.0, self.store.tree(self.root.id)[0][0].deleted_at)

    def test_a_former_owner_can_neither_write_nor_take(self):
        other = self.open()
        [taken] = other.roots("web")
        other.take(taken, events_kept=100)
        changes = saving(self.root, row_of(self.root), events=[event_of(self.root, "late")])
        error = self.assertRaises(StoreError, self.store.write, self.root, changes)
        self.assertIn("taken over the stack 'web'", str(error))
        self.assertRaises(StoreError, self.store.take, self.root, 100)
        other.write(taken, saving(taken))
        [root], rows = other.tree(taken.id)
        self.assertEqual((2, [], []), (root.epoch, rows, other.events(taken.id)))

    def test_events_keep_their_order_and_only_a_new_owner_prunes_them(self):
        neighbour = self.new_root(self.store, "db")
        events = [event_of(self.root, str(number)) for number in range(150)]
        self.store.write(neighbour, Changes(events=[event_of(neighbour, "old")]))
        self.store.write(self.root, Changes(events=events))
        self.assertEqual(events, self.store.events(self.root.id))
        self.store.take(self.root, events_kept=3)
        self.assertEqual(events[-3:], self.store.events(self.root.id))
        self.assertEqual(1, len(self.store.events(neighbour.id)))

    def test_commands_are_read_in_order_and_their_ids_never_return(self):
        ids = [self.store.post("web", "cancel", rollback=True), self.store.post("web", "take-over")]
        commands = self.open().commands("web")
        self.assertEqual(
            [(ids[0], "cancel", {"rollback": True}), (ids[1], "take-over", {})],
            [dataclasses.astuple(command) for command in commands],
        )
        self.store.drop_commands(commands)
        self.assertGreater(self.store.post("db", "cancel"), ids[1])
        self.assertEqual([], self.store.commands("web"))

    def test_a_poll_follows_the_commands_that_any_process_posts_or_drops(self):
        self.enterContext(mock.patch.object(command_poll, "_LIFE", 0))
        for poster, dropper in itertools.product((self.store, self.open()), repeat=2):
            self.assertFalse(self.store.has_commands("web"))
            poster.post("web", "cancel")
            self.assertTrue(self.store.has_commands("web"))
            dropper.drop_commands(dropper.commands("web"))
            self.assertFalse(self.store.has_commands("web"))

    def test_a_value_is_stored_once_and_goes_with_its_last_holder(self):
        store, value = self.store, {"any": ["JSON"]}
        digest, other = store.blobs.digest(value), self.new_root(store, "db")
        holders = [(self.root, "a"), (self.root, "b"), (other, "a")]
        for root, holder in holders * 2:
            store.write(root, Changes(**holding(store, value, holder=holder)))
        self.assertEqual([(digest,)], self.sql("SELECT digest FROM blobs"))
        for root, holder in holders:
            self.assertEqual({digest: value}, store.blobs.get([digest]))
            store.write(root, Changes(holds={holder: set()}))
        self.assertIn("missing", str(self.assertRaises(StoreError, store.blobs.get, [digest])))

    def test_a_stored_value_can_pass_to_another_holder_by_its_digest_alone(self):
        store, text = self.store, "x" * 10_000
        digest, other = store.blobs.digest(text), self.new_root(store, "db")
        store.write(self.root, saving(row := row_of(self.root, properties={"script": text})))
        store.write(other, Changes(holds={"a": {digest}}))
        store.write(self.root, Changes(removed={row: None}))
        store.write(other, Changes(holds={"a": set(), "b": {digest}}))
        self.assertEqual([(other.id, "b", digest)], self.sql("SELECT * FROM blob_uses"))
        self.assertEqual({digest: text}, store.blobs.get([digest]))
        self.assertRaises(StoreError, store.write, other, Changes(holds={"a": {"unknown"}}))

    def test_a_row_changes_roots_with_its_large_values_in_one_commit_or_not_at_all(self):
        store, row = self.store, row_of(self.root, properties={"script": "x" * 10_000})
        store.write(self.root, saving(row))
        taker = self.new_root(store, "db")
        row.stack_id, given = taker.id, {self.root: Changes(holds={row.id: set()})}

        def held():
            return [[one.properties for one in store.tree(r.id)[1]] for r in (self.root, taker)]

        self.root.epoch += 1
        self.assertRaises(StoreError, store.write, taker, saving(row, other_roots=given))
        self.assertEqual([[row.properties], []], held())
        self.root.epoch -= 1
        store.write(taker, saving(row, other_roots=given))
        self.assertEqual([[], [row.properties]], held())
        self.assertEqual([(taker.id,)], self.sql("SELECT root_id FROM blob_uses"))

    def test_revisions_are_encrypted_bounded_and_outlast_a_rotation_and_a_restore(self):
        for number in range(1, 5):
            revision = Revision(number=number, action="UPDATE", message=f"private {number}")
            for status in ("IN_PROGRESS", "COMPLETE"):
                revision.status = status
                self.store.write(self.root, Changes(revisions={revision: None}, revisions_kept=2))
        self.assertNotIn("private", str(self.sql("SELECT * FROM revisions")))
        self.store.keyring.rotate()
        self.store.upkeep.back_up(backup := self.folder / "backup")
        settings = StoreSettings(key_file=str(self.folder / "key"))
        restored = self.enterContext(contextlib.closing(Store(self.folder / "new", settings)))
        restored.upkeep.restore(backup)
        found = [(one.message, one.status) for one in restored.revisions.of(self.root.id)]
        self.assertEqual([("private 3", "COMPLETE"), ("private 4", "COMPLETE")], found)

    def test_a_purge_takes_the_values_that_only_the_purged_stack_holds(self):
        store, other = self.store, self.new_root(self.store, "db")
        self.root.deleted_at = 1.0
        store.write(self.root, saving(self.root, **holding(store, "own", "shared")))
        store.write(other, Changes(**holding(store, "shared")))
        self.assertEqual(1, store.upkeep.purge(2.0))
        self.assertEqual([(store.blobs.digest("shared"),)], self.sql("SELECT digest FROM blobs"))


class LockTest(StoreTest):
    def test_a_stack_has_one_owner_at_a_time(self):
        store = self.open()
        first, second, unrelated = (store.lock(name) for name in ("web", "web", "../web"))
        for lock in (first, second, unrelated):
            self.addCleanup(lock.release)
        self.assertFalse(second.is_held_elsewhere())
        self.assertEqual([True, False, True], [x.try_acquire() for x in (first, second, unrelated)])
        self.assertEqual((False, True), (first.is_held_elsewhere(), second.is_held_elsewhere()))
        first.release()
        self.assertTrue(second.try_acquire())

    def test_a_lock_names_its_holder_to_others_for_as_long_as_it_is_held(self):
        first, second = self.open().lock("web"), self.open().lock("web")
        self.assertIsNone(second.holder())
        self.assertTrue(first.try_acquire())
        self.assertFalse(second.try_acquire())
        self.assertRegex(second.holder(), rf"^process {os.getpid()}( on \S+)?$")
        self.assertIsNone(first.holder())
        first.release()
        self.assertIsNone(second.holder())


class MariaDBRecordTest(OnMariaDB, RecordTest):
    pass


class MariaDBLockTest(OnMariaDB, LockTest):
    pass


class EtcdLockTest(OnEtcd, LockTest):
    pass
