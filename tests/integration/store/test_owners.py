"""Engines that share a database. Each store stands for one."""

import contextlib
import time

import mock

from heatlite.errors import Refused
from heatlite.scheduler import green
from heatlite.store import owners, presence
from heatlite.store.records import StoreError
from tests import servers
from tests.functional.base import wait_for
from tests.integration.store.base import OnEtcd, OnMariaDB, saving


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
        leaving = self.open(lease=600)
        self.own(leaving, "web")
        self.assertTrue(self.other.lock("web").is_held_elsewhere())
        leaving.close()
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


class LeaseRowTest(OnMariaDB):
    def own(self, name, lease):
        store = self.open(lease=lease)
        with mock.patch.object(owners.Owners, "_beat"):
            self.assertTrue(store.lock(name).try_acquire())
        return store, self.new_root(store, name)

    def test_a_lease_outlasts_the_connections_of_its_engine(self):
        owner, root = self.own("web", lease=600)
        listing = f"SELECT id FROM information_schema.processlist WHERE db = '{self.database}'"
        for [connection] in self.server.sql(listing):
            self.server.sql(f"KILL {connection}")
        self.assertFalse(self.open().lock("web").try_acquire())
        owner.write(root, saving(root))

    def test_a_rival_watches_for_the_owners_lease_whatever_its_own_and_the_clock_say(self):
        self.own("web", lease=3)
        self.sql("UPDATE leases SET renewed_at = 0")
        lock, began = self.open(lease=2).lock("web"), time.monotonic()
        self.assertFalse(lock.is_held_elsewhere())
        self.assertTrue(lock.try_acquire())
        self.assertGreaterEqual(time.monotonic() - began, 3)

    def test_a_time_in_which_nobody_could_look_does_not_end_a_lease(self):
        self.own("web", lease=600)
        lock = self.open().lock("web")
        self.assertFalse(lock.try_acquire())
        later = presence.clock() + 3600
        with (
            mock.patch.object(presence, "clock", return_value=later),
            mock.patch.object(owners, "clock", return_value=later),
        ):
            self.assertFalse(lock.try_acquire())

    def test_a_purge_forgets_only_the_old_leases_of_engines_that_own_nothing(self):
        store, _ = self.own("web", lease=600)
        self.sql("UPDATE leases SET renewed_at = 0")
        self.sql("INSERT leases VALUES ('old', '', 10, 0), ('new', '', 10, UNIX_TIMESTAMP())")
        store.upkeep.purge(0)
        left = {engine for [engine] in self.sql("SELECT engine FROM leases")}
        self.assertEqual({"new", store._owners._engine}, left)


class EtcdOwnersTest(OnEtcd, OwnersTest):
    def restart(self):
        self.etcd.restart(kill=True)

    def test_one_without_etcd_leaves_alone_what_is_held_through_it(self):
        self.own(self.open(lease=600), "web")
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
