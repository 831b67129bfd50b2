"""Engines that share a database. Each store stands for one."""

import contextlib

import mock

from heatlite.errors import Refused
from heatlite.store import owners
from heatlite.store.records import StoreError
from tests import servers
from tests.integration.store.base import OnEtcd, OnMariaDB, saving
from tests.integration.store.leases import LEASE, LeaseClock


class OwnersTest(OnMariaDB):
    def setUp(self):
        super().setUp()
        self.clock = LeaseClock(self)
        self.frozen, self.other = self.open(lease=LEASE), self.open(lease=LEASE)

    def own(self, store, name):
        lock = store.lock(name)
        self.assertTrue(lock.try_acquire())
        return lock, self.new_root(store, name)

    @contextlib.contextmanager
    def without_heartbeat(self):
        with mock.patch.object(owners.Owners, "_beat"):
            yield

    def end_lease(self, store):
        """Let a whole lease pass, here and in the server, in which the store does not renew it."""
        self.clock.skip(LEASE)
        self.sql(f"UPDATE leases SET renewed_at = renewed_at - {LEASE}")

    def test_the_stacks_of_an_engine_that_has_gone_are_free(self):
        leaving = self.open(lease=LEASE)
        self.own(leaving, "web")
        self.assertTrue(self.other.lock("web").is_held_elsewhere())
        leaving.close()
        self.clock.skip(1)
        self.assertFalse(self.other.lock("web").is_held_elsewhere())
        self.assertTrue(self.other.lock("web").try_acquire())

    def test_an_engine_that_wakes_after_its_stacks_were_taken_changes_nothing(self):
        with self.without_heartbeat():
            lock, root = self.own(self.frozen, "web")
        successor = self.other.lock("web")
        self.assertFalse(successor.try_acquire())
        self.end_lease(self.frozen)
        self.assertTrue(successor.try_acquire())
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
        self.end_lease(self.frozen)
        self.assertFalse(rival.is_held_elsewhere())
        self.frozen.confirm(root)
        self.assertFalse(rival.try_acquire())
        self.frozen.write(root, saving(root))

    def test_an_idle_owner_renews_its_lease_unasked(self):
        store = self.open(lease=LEASE)
        with mock.patch.object(store._owners._presence, "renew") as renew:
            self.own(store, "web")
            self.clock.run(LEASE)
        self.assertGreaterEqual(renew.call_count, 2)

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
        owner, rival = self.open(lease=LEASE), self.open(lease=LEASE)
        _, root = self.own(owner, "web")
        self.restart()
        self.assertFalse(rival.lock("web").try_acquire())
        # Long enough that the owner has to renew its lease before it relies on it.
        self.clock.skip(0.7 * LEASE)
        owner.confirm(root)
        owner.write(root, saving(root))
        self.assertFalse(rival.lock("web").try_acquire())


class LeaseRowTest(OnMariaDB):
    def setUp(self):
        super().setUp()
        self.clock = LeaseClock(self)

    def own(self, name, lease=LEASE):
        store = self.open(lease=lease)
        with mock.patch.object(owners.Owners, "_beat"):
            self.assertTrue(store.lock(name).try_acquire())
        return store, self.new_root(store, name)

    def test_a_lease_outlasts_the_connections_of_its_engine(self):
        owner, root = self.own("web")
        listing = f"SELECT id FROM information_schema.processlist WHERE db = '{self.database}'"
        for [connection] in self.server.sql(listing):
            self.server.sql(f"KILL {connection}")
        self.assertFalse(self.open().lock("web").try_acquire())
        owner.write(root, saving(root))

    def test_a_rival_watches_for_the_owners_lease_whatever_its_own_and_the_clock_say(self):
        self.own("web", lease=2 * LEASE)
        self.sql("UPDATE leases SET renewed_at = 0")
        lock, began = self.open(lease=LEASE).lock("web"), self.clock.now()
        self.assertFalse(lock.is_held_elsewhere())
        self.assertTrue(lock.try_acquire())
        self.assertGreaterEqual(self.clock.now() - began, 2 * LEASE)

    def test_a_time_in_which_nobody_could_look_does_not_end_a_lease(self):
        self.own("web")
        lock = self.open().lock("web")
        self.assertFalse(lock.try_acquire())
        self.clock.skip(6 * LEASE)
        self.assertFalse(lock.try_acquire())

    def test_a_purge_forgets_only_the_old_leases_of_engines_that_own_nothing(self):
        store, _ = self.own("web")
        self.sql("UPDATE leases SET renewed_at = 0")
        self.sql("INSERT leases VALUES ('old', '', 10, 0), ('new', '', 10, UNIX_TIMESTAMP())")
        store.upkeep.purge(0)
        left = {engine for [engine] in self.sql("SELECT engine FROM leases")}
        self.assertEqual({"new", store._owners._engine}, left)


class EtcdOwnersTest(OnEtcd, OwnersTest):
    def restart(self):
        self.etcd.restart(kill=True)

    def end_lease(self, store):
        self.clock.skip(LEASE)
        lease = store._owners._lease._lease
        self.assertIn(lease.ttl(), range(1, LEASE + 1), "etcd would not end it in time")
        lease.revoke()

    def test_one_without_etcd_leaves_alone_what_is_held_through_it(self):
        self.own(self.open(lease=LEASE), "web")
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
