"""Engines that share a database. Each store stands for one."""

import contextlib

import mock

from heatlite.errors import Refused
from heatlite.scheduler import green
from heatlite.store import owners
from heatlite.store.records import StoreError
from tests import servers
from tests.functional.base import wait_for
from tests.unit.store.base import OnEtcd, OnMariaDB, saving


class OwnersTest(OnMariaDB):
    def setUp(self):
        super().setUp()
        self.frozen, self.other = self.open(lease=2), self.open(lease=2)

    def own(self, store, name):
        lock = store.lock(name)
        self.assertTrue(lock.try_acquire())
        return lock, self.new_root(store, name)

    @contextlib.contextmanager
    def without_heartbeat(self):
        with mock.patch.object(owners.Owners, "_beat"):
            yield

    def test_the_stacks_of_an_engine_that_has_gone_are_free(self):
        self.own(self.frozen, "web")
        self.assertTrue(self.other.lock("web").is_held_elsewhere())
        self.frozen.close()
        wait_for(lambda: not self.other.lock("web").is_held_elsewhere(), "the lock to be free")
        self.assertTrue(self.other.lock("web").try_acquire())

    def test_an_engine_that_wakes_after_its_stacks_were_taken_changes_nothing(self):
        with self.without_heartbeat():
            lock, root = self.own(self.frozen, "web")
        successor = self.other.lock("web")
        wait_for(successor.try_acquire, "the lease to end")
        # The successor has not even raised the epoch yet.
        for change in (
            lambda: self.frozen.confirm(root),
            lambda: self.frozen.write(root, saving(root)),
            lambda: self.frozen.take(root, events_kept=0),
        ):
            self.assertIn("lost the stack 'web'", str(self.assertRaises(StoreError, change)))
        lock.release()
        self.assertEqual([(1,)], self.sql("SELECT COUNT(*) FROM owners"))
        successor.release()
        self.assertTrue(lock.try_acquire())

    def test_an_engine_that_wakes_before_anyone_took_its_stacks_keeps_them(self):
        with self.without_heartbeat():
            _, root = self.own(self.frozen, "web")
        rival = self.other.lock("web")
        wait_for(lambda: not rival.is_held_elsewhere(), "the lease to end")
        self.frozen.confirm(root)
        self.assertFalse(rival.try_acquire())
        self.frozen.write(root, saving(root))

    def test_an_idle_owner_renews_its_lease_unasked(self):
        store = self.open(lease=5)
        with mock.patch.object(store._owners._presence, "renew") as renew:
            self.own(store, "web")
            wait_for(lambda: renew.call_count >= 2, "two renewals")

    def test_many_stacks_need_no_more_connections_than_one(self):
        count = f"SELECT COUNT(*) FROM information_schema.processlist WHERE db = '{self.database}'"
        store = self.open()
        self.own(store, "first")
        [[before]] = self.server.sql(count)
        for number in range(30):
            self.own(store, f"s{number}")
        self.assertLessEqual(self.server.sql(count)[0][0], before)

    def restart(self):
        self.server.restart(kill=True)

    def test_a_restart_of_the_locks_server_takes_nothing_from_an_owner(self):
        owner, rival = self.open(lease=60), self.open(lease=60)
        _, root = self.own(owner, "web")
        self.restart()
        self.assertFalse(rival.lock("web").try_acquire())
        with (
            mock.patch.object(owners, "_TRUSTED_FOR", 0.01),
            mock.patch.object(owners, "_RENEWED_AFTER", 0),
        ):
            green.pause(0.6)
            owner.confirm(root)
        owner.write(root, saving(root))
        self.assertFalse(rival.lock("web").try_acquire())


class EtcdOwnersTest(OnEtcd, OwnersTest):
    def restart(self):
        self.etcd.restart(kill=True)

    def test_one_without_etcd_leaves_alone_what_is_held_through_it(self):
        self.own(self.frozen, "web")
        lock = self.open(etcd_url="").lock("web")
        self.assertTrue(lock.is_held_elsewhere())
        self.assertIn("etcd_url", str(self.assertRaises(StoreError, lock.try_acquire)))

    def test_an_etcd_that_is_not_there_is_named(self):
        url = f"http://127.0.0.1:{servers.free_port()}"
        store = self.open(etcd_url=url)
        for use in (store.check, store.lock("web").try_acquire):
            self.assertRegex(str(self.assertRaises(StoreError, use)), rf"locks in {url}: \w")

    def test_a_bad_url_is_refused(self):
        for url in ("127.0.0.1:1", "http://127.0.0.1:x", "http://u:p@127.0.0.1:1", "http://"):
            self.assertIn("etcd URL", str(self.assertRaises(Refused, self.open, etcd_url=url)))
        self.assertIn("database URL", str(self.assertRaises(Refused, self.open, database_url="")))
