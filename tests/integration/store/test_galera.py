"""Engines on different nodes of a real Galera cluster. Each store stands for one."""

import contextlib
import copy
import time

import mock
import pymysql
import sqlalchemy as sa
from pymysql.constants import COMMAND

from heatlite.scheduler import blocking
from heatlite.store import owners
from heatlite.store.connector import Connector
from heatlite.store.records import Changes, StoreError
from tests import servers
from tests.functional.base import wait_for
from tests.integration.store.base import StoreTest, event_of, holding, saving
from tests.integration.store.leases import LEASE, STEP, LeaseClock

UNTIL_A_QUERY_WAITS = """BEGIN NOT ATOMIC
    DECLARE give_up_at DATETIME DEFAULT SYSDATE() + INTERVAL 2 MINUTE;
    WHILE SYSDATE() < give_up_at AND NOT EXISTS (
        SELECT * FROM information_schema.processlist
        WHERE user = 'heatlite' AND db = '{database}' AND command = 'Query' AND time_ms > 100
    ) DO DO SLEEP(0.02); END WHILE;
END"""


class GaleraTest(StoreTest):
    def setUp(self):
        self.cluster = servers.shared(self, servers.Galera)
        super().setUp()
        self.clock = LeaseClock(self)
        self.database, self.urls = self.cluster.new_database()
        self.owner = self.open_on(0)

    def open_on(self, node, patience=LEASE):
        return self.open(database_url=self.urls[node], lease=LEASE, patience=patience)

    def own(self, store):
        self.assertTrue(store.lock("web").try_acquire())
        return self.new_root(store)

    def assert_never_taken(self, rival):
        for _ in range(int(1.5 * LEASE / STEP)):
            self.assertFalse(rival.lock("web").try_acquire())
            self.clock.run(STEP)

    def run_until(self, condition, what):
        wait_for(lambda: condition() or self.clock.run(STEP), what)

    def set_clock(self, node, offset):
        """Stop the clock of the node's new connections at that distance from the true time."""
        sql = self.cluster.nodes[node].sql
        sql(f"SET GLOBAL init_connect = 'SET timestamp = {time.time() + offset}'")
        self.addCleanup(sql, "SET GLOBAL init_connect = ''")

    def lag(self, node):
        """Keep the node from applying anything until a query of the store's is waiting for it."""
        blocker = self.enterContext(self.cluster.nodes[node].connect())
        blocker.query("FLUSH TABLES WITH READ LOCK")
        # Sent without waiting for the replies, so that the server unlocks by itself.
        for statement in (UNTIL_A_QUERY_WAITS.format(database=self.database), "UNLOCK TABLES"):
            blocker._execute_command(COMMAND.COM_QUERY, statement)

    def test_a_live_owner_keeps_its_stack_though_the_other_nodes_clock_is_ahead(self):
        root = self.own(self.owner)
        self.set_clock(1, 3600)
        rival = self.open_on(1)
        self.assert_never_taken(rival)
        self.assertTrue(rival.lock("web").is_held_elsewhere())
        self.owner.confirm(root)
        self.owner.write(root, saving(root))

    def test_a_silent_owner_loses_its_stack_though_the_other_nodes_clock_is_behind(self):
        self.set_clock(1, -3600)
        rival, began = self.open_on(1), self.clock.now()
        with mock.patch.object(owners.Owners, "_beat"):
            root = self.own(self.owner)
        self.run_until(rival.lock("web").try_acquire, "the lease to end")
        self.assertGreaterEqual(self.clock.now() - began, LEASE)
        error = self.assertRaises(StoreError, self.owner.write, root, saving(root))
        self.assertIn("lost the stack 'web'", str(error))

    def test_a_node_that_lags_shows_what_the_other_has_committed(self):
        rival = self.open_on(1)
        self.lag(1)
        root = self.own(self.owner)
        self.assertEqual([root.id], [one.id for one in rival.roots()])

    def test_a_new_connection_waits_for_a_node_that_fails_to_catch_up(self):
        """A node answers in the same way while it is losing its quorum."""
        node = self.cluster.nodes[1]
        limit = "SET GLOBAL wsrep_provider_options = 'repl.causal_read_timeout=PT{}S'"
        node.sql("SET STATEMENT wsrep_sync_wait = 1 FOR SELECT 1 FROM mysql.db LIMIT 1")
        self.addCleanup(node.sql, limit.format(30))
        node.sql(limit.format(1))
        blocker = self.enterContext(node.connect())
        blocker.query("FLUSH TABLES WITH READ LOCK")
        root = self.own(self.owner)

        def catch_up(_):
            blocker.query("UNLOCK TABLES")
            blocker.query(limit.format(30))

        with mock.patch.object(blocking, "sleep", catch_up):
            self.assertEqual([root.id], [one.id for one in self.open_on(1).roots()])

    def test_a_renewal_on_one_node_defeats_an_eviction_under_way_on_the_other(self):
        rival, renewed = self.open_on(1), []
        with mock.patch.object(owners.Owners, "_beat"):
            root = self.own(self.owner)

        def renew(connection, cursor, statement, *_):
            if statement.startswith("DELETE FROM owners") and not renewed:
                renewed.append(self.owner.confirm(root))

        sa.event.listen(sa.Engine, "after_cursor_execute", renew)
        self.addCleanup(sa.event.remove, sa.Engine, "after_cursor_execute", renew)
        self.run_until(
            lambda: self.assertFalse(rival.lock("web").try_acquire()) or renewed, "the race"
        )
        self.owner.write(root, saving(root))

    def test_a_file_that_is_removed_on_one_node_while_the_other_begins_to_use_it_stays(self):
        other, digest, used = self.open_on(1), self.owner.blobs.digest("text"), []
        first, second = self.new_root(self.owner), self.new_root(other, "db")
        using = Changes(**holding(self.owner, "text"))
        self.owner.write(first, using)

        def use(connection, cursor, statement, *_):
            if statement.startswith("DELETE FROM blobs") and not used:
                used.append(other.write(second, using))

        sa.event.listen(sa.Engine, "after_cursor_execute", use)
        self.addCleanup(sa.event.remove, sa.Engine, "after_cursor_execute", use)
        self.owner.write(first, Changes(**holding(self.owner)))
        self.assertEqual(([None], "text"), (used, other.blobs.get([digest])[digest]))

    def test_a_commit_in_doubt_on_one_node_cannot_land_once_it_is_repeated_on_the_other(self):
        root, database = self.new_root(self.owner), self.owner._database
        kind, stranded = blocking.module("pymysql.connections").Connection, []
        real_commit = kind.commit

        def commit(connection):
            if stranded:
                return real_commit(connection)
            # As a proxy that fails over would, this leaves the transaction open on the first node.
            stranded.append(copy.copy(connection))
            connection._sock = connection._rfile = None
            database._connector = Connector(self.urls[1])
            raise pymysql.OperationalError(2013, "Lost connection to MySQL server during query")

        def commit_late(connection, cursor, statement, *_):
            if stranded and statement.startswith("INSERT INTO events"):
                with contextlib.suppress(pymysql.MySQLError):
                    real_commit(stranded[0])

        sa.event.listen(sa.Engine, "before_cursor_execute", commit_late)
        self.addCleanup(sa.event.remove, sa.Engine, "before_cursor_execute", commit_late)
        with mock.patch.object(kind, "commit", commit):
            self.owner.write(root, Changes(events=[event_of(root, "once")]))
        self.assertEqual(1, len(self.owner.events(root.id)))

    def test_a_loss_of_quorum_is_waited_out_and_costs_the_owner_nothing(self):
        impatient, rival = self.open_on(1, patience=0), self.open_on(1)
        root = self.own(self.owner)
        self.assertFalse(rival.lock("web").try_acquire())
        sleep, rejoined = blocking.sleep, []

        def rejoin_after_a_lease(seconds):
            # A store that waits blocks the process, so nothing else could end the outage.
            if not rejoined and all(node.status("ready") == "OFF" for node in self.cluster.nodes):
                self.clock.skip(LEASE)
                with mock.patch.object(blocking, "sleep", sleep):
                    error = self.assertRaises(StoreError, impatient.roots)
                self.assertIn("no quorum", str(error))
                rejoined.append(self.cluster.split(False))
            sleep(seconds)

        self.addCleanup(self.cluster.split, False)
        self.cluster.split(True)
        # The write begins before its node has noticed the split.
        with mock.patch.object(blocking, "sleep", rejoin_after_a_lease):
            self.owner.write(root, Changes(events=[event_of(root, "once")]))
        self.assertTrue(rejoined)
        # The rival is first to look at a lease that has not been renewed all that time.
        aging = f"UPDATE leases SET renewed_at = renewed_at - {LEASE}"
        self.cluster.nodes[0].sql(aging, self.database)
        self.assert_never_taken(rival)
        self.owner.confirm(root)
        self.assertEqual(["once"], [event.reason for event in rival.events(root.id)])
