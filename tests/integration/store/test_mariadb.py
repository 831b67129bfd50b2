"""What only a database server can do to the store."""

import contextlib
import os
import subprocess
import sys

import mock
import pymysql
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from heatlite.errors import Refused
from heatlite.scheduler import blocking
from heatlite.store import mariadb, tables
from heatlite.store.records import StoreError
from heatlite.store.store import Store
from heatlite.testing import Lab
from tests import servers
from tests.integration.store.base import OnMariaDB, event_of, row_of, saving
from tests.integration.store.release import VOLUME


@contextlib.contextmanager
def losing_connections(when, after_commit):
    """Hangs up on those writing commits whose number `when` accepts. Gives the numbers."""
    kind = blocking.module("pymysql.connections").Connection
    real_commit, count, lost = kind.commit, iter(range(10**6)), []

    def commit(connection):
        with connection.cursor() as cursor:
            cursor.execute("SELECT @@tx_isolation = 'READ-COMMITTED'")
            [writes] = cursor.fetchone()
        if writes and when(number := next(count)):
            lost.append(number)
            if after_commit:
                real_commit(connection)
            connection._force_close()
            raise pymysql.OperationalError(2013, "Lost connection to MySQL server during query")
        real_commit(connection)

    with mock.patch.object(kind, "commit", commit):
        yield lost


class OpeningTest(OnMariaDB):
    def dump(self):
        return {name: self.sql(f"SELECT * FROM {name}") for [name] in self.sql("SHOW TABLES")}

    def test_a_new_store_has_the_declared_tables_even_after_a_creation_cut_short(self):
        self.open().close()
        self.sql("DROP TABLE alembic_version, documents")
        self.sql("DROP INDEX ix_events_root_id ON events")
        self.open()
        self.assert_declared_tables()

    def test_sweep_an_upgrade_that_was_cut_short_anywhere_can_be_run_again(self):
        self.open().close()
        table, column = "DROP TABLE leases", "ALTER TABLE owners DROP writes"
        for undone in ([table, column], [table], []):
            for statement in (*undone, "UPDATE alembic_version SET version_num = '0002'"):
                self.sql(statement)
            Store(self.folder, self.settings, upgrade=True).close()
            self.assert_declared_tables()

    def answering(self, answer):
        """Let `answer` raise an error for a statement, or return another to run in its place."""
        kind = blocking.module("pymysql.connections").Connection
        send = kind.query
        return mock.patch.object(
            kind, "query", lambda own, sql, *more: send(own, answer(sql), *more)
        )

    def test_mysql_is_refused_by_name_before_any_change(self):
        def as_mysql(sql):
            return sql.replace("idle_write_transaction", "unknown").replace("VERSION()", "'8.4.2'")

        with self.answering(as_mysql):
            error = self.assertRaises(StoreError, self.open)
        self.assertIn("MySQL 8.4.2, which is not supported: use MariaDB", str(error))
        self.assertEqual({}, self.dump())

    def test_a_galera_node_that_is_not_ready_is_waited_for_even_at_the_start(self):
        refusals = iter(range(10))

        def not_ready_at_first(sql):
            if next(refusals, None) is not None:
                raise pymysql.OperationalError(1047, "WSREP has not yet prepared node")
            return sql

        with self.answering(not_ready_at_first), mock.patch.object(blocking, "sleep"):
            self.assertEqual([], self.open().roots())

    def assert_declared_tables(self):
        engine = sa.create_engine("mysql+pymysql://", creator=self.connect, poolclass=sa.StaticPool)
        with engine.connect() as connection:
            context = MigrationContext.configure(connection, opts={"compare_type": False})
            self.assertEqual(tables.REVISION, context.get_current_revision())
            self.assertEqual([], compare_metadata(context, tables.metadata))

    def test_a_newer_store_is_refused_untouched_even_by_those_who_have_it_open(self):
        store = self.open()
        self.sql("UPDATE alembic_version SET version_num = '9999'")
        before = self.dump()
        for use in (
            self.open,
            lambda: Store(self.folder, self.settings, upgrade=True),
            lambda: self.new_root(store),
        ):
            self.assertIn("newer heatlite", str(self.assertRaises(StoreError, use)))
        self.assertEqual(before, self.dump())

    def test_an_older_store_is_upgraded_only_on_request(self):
        self.open()
        with (
            mock.patch.object(tables, "REVISION", "9999"),
            mock.patch("heatlite.store.database.migrate") as migrate,
        ):
            self.assertIn("heatlite db upgrade", str(self.assertRaises(StoreError, self.open)))
            migrate.assert_not_called()
            Store(self.folder, self.settings, upgrade=True).close()
            migrate.assert_called_once()

    def test_a_wrong_or_missing_key_is_refused_before_any_change(self):
        self.new_root(self.open())
        before, other = self.dump(), self.folder / "other"
        error = self.assertRaises(StoreError, self.open, key_file=str(other))
        self.assertIn(f"there is no key file {other}", str(error))
        self.assertFalse(other.exists())
        other.write_text("0" * 64)
        error = self.assertRaises(StoreError, self.open, key_file=str(other))
        self.assertIn(f"the key file {other} is another", str(error))
        self.assertEqual(before, self.dump())

    def test_no_message_holds_the_password(self):
        place = f"127.0.0.1:{self.server.port}/{self.database}"
        for url, kind, expected in (
            (f"mysql://heatlite:hunter2@{place}", StoreError, "Access denied"),
            (f"mysql://u:hunter2@127.0.0.1:{servers.free_port()}/d", StoreError, "Can't connect"),
            (f"{self.settings.database_url}x", StoreError, "Access denied"),
            (f"{self.settings.database_url}?ssl_ca=/missing", StoreError, "No such file"),
            (f"mysql://u:hunter2@{place}?password=hunter2", Refused, "only the options"),
            (f"mysql://127.0.0.1:1/hunter2@{place}", Refused, "percent-encoded"),
            (f"mysql://u:hunter2#x@{place}", Refused, "percent-encoded"),
            (f"mysql://u:[hunter2]@{place}", Refused, "percent-encoded"),
            (f"postgresql://u:hunter2@{place}", Refused, "must read"),
            ("mysql://u:hunter2", Refused, "must read"),
        ):
            message = str(self.assertRaises(kind, self.open, database_url=url))
            self.assertIn(expected, message)
            self.assertNotIn("hunter2", message)


class TroubleTest(OnMariaDB):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.object(mariadb, "_LOCK_WAIT_SECONDS", 0))
        self.store = self.open()
        self.root = self.new_root(self.store)
        self.changes = saving(row_of(self.root), events=[event_of(self.root, "once")])

    def stored(self):
        return len(self.store.tree(self.root.id)[1]), len(self.store.events(self.root.id))

    def on_error(self, react):
        codes = []

        def failed(context):
            codes.append(context.original_exception.args[0])
            react(codes)

        sa.event.listen(sa.Engine, "handle_error", failed)
        self.addCleanup(sa.event.remove, sa.Engine, "handle_error", failed)
        return codes

    def test_a_lock_timeout_is_tried_again(self):
        rival = self.connect()
        rival.begin()
        rival.query("SELECT * FROM stacks FOR UPDATE")
        codes = self.on_error(lambda codes: len(codes) == 3 and rival.rollback())
        self.store.write(self.root, self.changes)
        self.assertEqual(([1205] * 3, (1, 1)), (codes, self.stored()))

    def test_a_deadlock_is_tried_again(self):
        with mock.patch.object(mariadb, "_LOCK_WAIT_SECONDS", 60):
            store = self.open()
            store.write(self.root, self.changes)
        rival, sent = self.connect(), []
        rival.begin()
        # The server undoes the transaction that has done less.
        rival.query("INSERT blob_uses SELECT seq, seq, seq FROM seq_1_to_500")
        rival.query("SELECT * FROM resources FOR UPDATE")

        def want_the_stack_too(connection, cursor, statement, *_):
            if statement.startswith("DELETE FROM resources") and not sent:
                rival._execute_command(3, "SELECT * FROM stacks FOR UPDATE")
                sent.append(True)
                while not self.sql("SELECT * FROM information_schema.innodb_lock_waits"):
                    blocking.sleep(0.15)

        sa.event.listen(sa.Engine, "before_cursor_execute", want_the_stack_too)
        self.addCleanup(sa.event.remove, sa.Engine, "before_cursor_execute", want_the_stack_too)
        codes = self.on_error(lambda _: (rival._read_query_result(), rival.rollback()))
        store.write(self.root, self.changes)
        self.assertEqual(([1213], (1, 2)), (codes, self.stored()))

    def test_a_commit_whose_fate_is_unknown_takes_effect_once(self):
        for rounds, after_commit in enumerate((False, True), 1):
            for change in (
                lambda: self.store.take(self.root, events_kept=100),
                lambda: self.store.write(self.root, self.changes),
                lambda: self.store.post("web", "cancel"),
            ):
                with losing_connections(lambda number: number == 0, after_commit) as lost:
                    ticket = change()
                self.assertEqual([0], lost)
            self.assertEqual((1, rounds), self.stored())
            self.assertEqual([1 + rounds] * 2, [self.root.epoch, self.store.roots()[0].epoch])
            commands = self.store.commands("web")
            self.assertEqual((rounds, ticket), (len(commands), commands[-1].id))

    def test_lost_commits_repeat_no_cloud_call_and_double_no_event(self):
        def build(name):
            def on_mariadb(store, folder, cooperative):
                real_init(store, self.folder, self.settings)

            real_init = Store.__init__
            with mock.patch.object(Store, "__init__", on_mariadb), Lab() as lab:
                self.assertFalse(lab.apply(VOLUME, name=name).failed)
                states = [event.state for event in lab.engine.views.events(name)]
                return states, lab.cloud.session.calls["block-storage", "POST"]

        undisturbed = build("calm")
        self.assertEqual(1, undisturbed[1])
        for after_commit in (False, True):
            with losing_connections(lambda number: number % 3 == 0, after_commit) as lost:
                self.assertEqual(undisturbed, build(f"s{after_commit}"))
            self.assertGreater(len(lost), 2)

    def test_a_record_too_large_for_the_server_is_refused_by_name(self):
        changes = saving(row_of(self.root, properties={"p": "x" * 2**24}))
        error = self.assertRaises(StoreError, self.store.write, self.root, changes)
        self.assertIn("max_allowed_packet", str(error))
        self.store.write(self.root, self.changes)
        self.assertEqual((1, 1), self.stored())

    def test_a_crash_of_the_server_loses_nothing(self):
        self.store.write(self.root, self.changes)
        self.server.stop(kill=True)
        with mock.patch.object(blocking, "sleep") as sleep:
            # It comes back only once the store is waiting for it.
            sleep.side_effect = lambda _: sleep.call_count == 3 and self.server.start()
            self.store.write(self.root, self.changes)
        self.assertEqual((1, 2), self.stored())

    def test_after_an_outage_past_its_patience_earlier_work_is_left_to_a_successor(self):
        store = self.open(patience=0)
        lock = store.lock("web")
        self.assertTrue(lock.try_acquire())
        self.server.stop(kill=True)
        try:
            self.assertIn("Can't connect", str(self.assertRaises(StoreError, store.roots)))
        finally:
            self.server.start()
        error = self.assertRaises(StoreError, store.write, self.root, self.changes)
        self.assertIn("lost the stack 'web'", str(error))
        lock.release()
        self.assertTrue(lock.try_acquire())
        store.write(self.root, self.changes)
        self.assertEqual((1, 1), self.stored())

    def test_a_process_frozen_in_a_transaction_does_not_keep_its_row_locks(self):
        program = """if True:
            import os, signal, sys, pathlib, sqlalchemy as sa
            from heatlite.store import mariadb, records, settings, store
            mariadb._FROZEN_SECONDS = 1
            opened = store.Store(pathlib.Path(sys.argv[1]), settings.StoreSettings(sys.argv[2]))
            [root] = opened.roots()
            sa.event.listen(sa.Engine, "commit", lambda _: os.kill(os.getpid(), signal.SIGSTOP))
            opened.take(root, 100)
        """
        command = [sys.executable, "-c", program, self.folder, self.settings.database_url]
        frozen = self.enterContext(subprocess.Popen(command))
        self.addCleanup(frozen.kill)
        self.assertTrue(os.WIFSTOPPED(os.waitpid(frozen.pid, os.WUNTRACED)[1]))
        with mock.patch.object(mariadb, "_LOCK_WAIT_SECONDS", 10):
            self.open().write(self.root, self.changes)
        self.assertEqual((1, 1), self.stored())
