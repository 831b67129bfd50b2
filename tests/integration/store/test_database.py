import contextlib
import os
import re
import resource
import signal
import subprocess
import sys

import mock
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from heatlite.store import database, sqlite, tables
from heatlite.store.records import Changes, StoreError
from heatlite.store.store import Store
from tests.integration.store.base import StoreTest, event_of, row_of, saving


def schema(connection):
    """Each table and index, with the lines of its definition in any order."""
    found = connection.exec_driver_sql("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL")
    # SQLite quotes the name of a table that has been rebuilt, and adds a column on the last line.
    lines = {
        name: sorted(re.split(r"\s*[,\n][,\s]*", sql.replace('"', "").removesuffix(")").strip()))
        for name, sql in found
    }
    del lines["alembic_version"]
    return lines


class FormatTest(StoreTest):
    def test_the_migrations_give_exactly_the_tables_of_a_new_store(self):
        self.open()
        created, migrated = (
            self.enterContext(sa.create_engine(url, poolclass=sa.NullPool).connect())
            for url in (f"sqlite:///{self.folder}/heatlite.db", "sqlite://")
        )
        database.migrate(migrated)
        context = MigrationContext.configure(migrated)
        self.assertEqual(tables.REVISION, context.get_current_revision())
        self.assertEqual([], compare_metadata(context, tables.metadata))
        self.assertEqual(schema(migrated), schema(created))

    def test_a_newer_store_is_refused_untouched(self):
        self.open().close()
        with contextlib.closing(self.connect()) as connection:
            connection.execute("UPDATE alembic_version SET version_num = '9999'")
        (self.folder / "key").unlink()
        before = self.contents()
        self.assertIn("newer heatlite", str(self.assertRaises(StoreError, Store, self.folder)))
        self.assertEqual(before, self.contents())

    def test_a_record_with_a_newer_field_or_seal_is_refused(self):
        store = self.open()
        root = self.new_root(store)
        for change in ("""details = CAST('{"novelty": 1}' AS BLOB)""", "sealed = x'02'"):
            store.write(root, saving(root))
            self.connect().execute(f"UPDATE stacks SET {change}")
            self.assertIn("newer heatlite", str(self.assertRaises(StoreError, store.roots)))

    def test_a_record_from_before_a_field_existed_gets_its_default(self):
        store = self.open()
        self.new_root(store, suspended=True)
        self.connect().execute("UPDATE stacks SET details = CAST('{}' AS BLOB)")
        self.assertIs(False, store.roots()[0].suspended)

    def test_what_is_no_store_is_named_in_the_error(self):
        self.folder.write_text("a file")
        self.assertIn(str(self.folder), str(self.assertRaises(StoreError, Store, self.folder)))
        self.folder.unlink()
        self.folder.mkdir()
        (self.folder / "heatlite.db").write_text("no database " * 100)
        error = self.assertRaises(StoreError, Store, self.folder)
        self.assertIn("heatlite.db: file is not a database", str(error))

    def test_the_folders_name_is_only_a_name(self):
        self.folder = self.folder / "50% ?mode=ro #é"
        self.new_root(self.open())
        self.assertEqual([("web",)], self.connect().execute("SELECT name FROM stacks").fetchall())


class TroubleTest(StoreTest):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.object(sqlite, "_BUSY_SECONDS", 0))
        self.store = self.open()
        self.root = self.new_root(self.store)
        self.changes = saving(row_of(self.root), events=[event_of(self.root, "x" * 200_000)])

    def hold_the_database(self, for_tries):
        rival, refusals = self.connect(), []
        rival.execute("BEGIN IMMEDIATE")

        def refused(context):
            refusals.append(context)
            if len(refusals) == for_tries:
                rival.rollback()

        sa.event.listen(sa.Engine, "handle_error", refused)
        self.addCleanup(sa.event.remove, sa.Engine, "handle_error", refused)
        return rival

    def stored(self):
        return len(self.store.tree(self.root.id)[1]), len(self.store.events(self.root.id))

    def test_a_busy_database_is_tried_again_and_written_once(self):
        self.hold_the_database(for_tries=3)
        self.store.take(self.root, events_kept=100)
        self.hold_the_database(for_tries=3)
        self.store.write(self.root, self.changes)
        self.hold_the_database(for_tries=3)
        self.store.post("web", "cancel")
        [command] = self.store.commands("web")
        self.hold_the_database(for_tries=3)
        self.store.drop_commands([command])
        self.assertEqual(
            (2, (1, 1), []), (self.root.epoch, self.stored(), self.store.commands("web"))
        )

    def test_a_database_that_stays_busy_is_an_error_but_can_be_read(self):
        rival = self.hold_the_database(for_tries=None)
        error = self.assertRaises(database.Busy, self.store.write, self.root, self.changes)
        self.assertIn("heatlite.db: database is locked", str(error))
        self.assertEqual(["web"], [root.name for root in self.open().roots()])
        rival.rollback()
        self.assertEqual((0, 0), self.stored())

    def check_full_disk(self, disk_is_full):
        with disk_is_full:
            error = self.assertRaises(StoreError, self.store.write, self.root, self.changes)
        self.assertRegex(str(error), r"^cannot use the store \S+heatlite.db: .*disk[^\n]*$")
        self.assertEqual((0, 0), self.stored())
        self.store.write(self.root, self.changes)
        self.assertEqual((1, 1), self.stored())

    def test_a_disk_that_fills_at_the_commit_is_a_clean_error(self):
        @contextlib.contextmanager
        def no_file_grows():
            before = resource.getrlimit(resource.RLIMIT_FSIZE)
            size = (self.folder / "heatlite.db-wal").stat().st_size
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
            try:
                yield
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, before)

        self.check_full_disk(no_file_grows())

    def test_a_disk_that_fills_within_the_transaction_is_a_clean_error(self):
        @contextlib.contextmanager
        def no_more_pages():
            def limit(connection):
                connection.exec_driver_sql(f"PRAGMA max_page_count = {pages}")

            pages = 1
            sa.event.listen(sa.Engine, "begin", limit)
            self.addCleanup(sa.event.remove, sa.Engine, "begin", limit)
            yield
            pages = 2**30

        self.check_full_disk(no_more_pages())


class ProcessTest(StoreTest):
    def start(self, program):
        """A process that is ready to open the store, and does so when its input ends or has a line."""
        prelude = (
            "import sys; from pathlib import Path; from heatlite.store.store import Store;"
            "from heatlite.store.records import Stack; print(flush=True); sys.stdin.readline();"
            "store = Store(Path(sys.argv[1]))\n"
        )
        command = [sys.executable, "-c", prelude + program, str(self.folder)]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def release(self, *processes):
        for process in processes:
            process.stdout.readline()
        for process in processes:
            process.stdin.write(b"\n")
            process.stdin.flush()

    def test_processes_that_create_the_store_at_once_agree_on_it_and_its_key(self):
        racers = [
            self.start(f"store.take(Stack(name='{name}', parameters={{'p': 1}}), 9)")
            for name in "abc"
        ]
        self.release(*racers)
        self.assertEqual([0, 0, 0], [racer.wait() for racer in racers])
        self.assertEqual([{"p": 1}] * 3, [root.parameters for root in self.open().roots()])
        self.assertEqual(("wal",), self.connect().execute("PRAGMA journal_mode").fetchone())

    def test_a_stopped_owner_is_named_as_stopped(self):
        owner = self.start("store.lock('web').try_acquire(); print(flush=True); sys.stdin.read()")
        self.release(owner)
        owner.stdout.readline()
        lock = self.open().lock("web")
        self.assertEqual(f"process {owner.pid}", lock.holder())
        owner.send_signal(signal.SIGSTOP)
        self.addCleanup(owner.kill)
        os.waitpid(owner.pid, os.WUNTRACED)
        self.assertEqual(f"process {owner.pid}, which is stopped", lock.holder())

    def test_a_killed_owner_frees_its_lock_and_keeps_its_commits(self):
        owner = self.start(
            "store.lock('web').try_acquire(); store.take(Stack(name='web'), 9);"
            "print(flush=True); sys.stdin.read()"
        )
        self.release(owner)
        owner.stdout.readline()
        self.assertTrue(self.open().lock("web").is_held_elsewhere())
        owner.kill()
        owner.wait()
        self.assertFalse(self.open().lock("web").is_held_elsewhere())
        self.assertEqual(["web"], [root.name for root in self.open().roots()])

    def test_opening_the_store_twice_does_not_let_a_visitor_remove_its_log(self):
        store = self.open()
        root = self.new_root(store)
        self.open()
        visitor = self.start("store.close()")
        self.release(visitor)
        self.assertEqual(0, visitor.wait())
        store.write(root, Changes(events=[event_of(root, "after")]))
        reader = self.start(f"print(len(store.events('{root.id}')))")
        self.release(reader)
        self.assertEqual(b"1\n", reader.stdout.read())
