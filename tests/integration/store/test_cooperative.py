"""A service's store lets other green threads run while a commit waits."""

import contextlib

import mock

from heatlite.engine.apply.journal import Journal
from heatlite.engine.plan.consent import Observer
from heatlite.engine.state.tree import Tree
from heatlite.scheduler import green
from heatlite.store.records import Stack, StoreError
from heatlite.store.store import Store
from tests.integration.store.base import StoreTest, row_of


class WaitingCommitTest(StoreTest):
    def setUp(self):
        super().setUp()
        self.store = self.enterContext(contextlib.closing(Store(self.folder, cooperative=True)))
        self.tree = Tree(Stack(name="web"))
        self.journal = Journal(self.store, self.tree, Observer(), 100)
        self.journal.save_now()
        self.row, self.rival = row_of(self.tree.root, reason="before"), self.connect()

    def begin_commit(self):
        """Start a commit that waits for another process. Gives an event for its error, or None."""
        ended = green.event()

        def commit():
            try:
                ended.send(self.journal.save_now())
            except StoreError as error:
                ended.send(error)

        self.rival.execute("BEGIN IMMEDIATE")
        self.tree.save(self.row)
        green.spawn(commit)
        green.pause(0.01)
        return ended

    def stored(self):
        return {row.name: row.reason for row in self.store.tree(self.tree.root.id)[1]}

    def test_others_read_meanwhile_and_what_they_change_goes_into_the_next_commit(self):
        ended = self.begin_commit()
        self.assertEqual(({}, False), (self.stored(), ended.ready()))
        self.row.reason = "after"
        self.tree.save(self.row)
        ours = self.journal.next_commit
        self.rival.rollback()
        self.assertEqual((None, {"server": "before"}), (ended.wait(), self.stored()))
        self.journal.save_now(ours)
        self.assertEqual({"server": "after"}, self.stored())

    def test_a_commit_that_fails_loses_no_change_and_counts_for_nobody(self):
        ours = self.journal.next_commit
        with mock.patch.object(self.store.blobs, "write", side_effect=StoreError("full")):
            ended = self.begin_commit()
            self.tree.save(row_of(self.tree.root, "later"))
            self.rival.rollback()
            self.assertIsInstance(ended.wait(), StoreError)
        self.journal.save_now(ours)
        self.assertEqual({"server": "before", "later": ""}, self.stored())

    def test_records_that_were_encoded_before_a_rotation_are_stored_under_the_new_key(self):
        self.open().keyring.rotate()
        self.tree.save(self.row)
        self.journal.save_now()
        [row] = self.open().tree(self.tree.root.id)[1]
        self.assertIsNone(row.unopened)
