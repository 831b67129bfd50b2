import contextlib
import os
import shutil
import sqlite3
import stat

from tests import servers
from tests.integration.cli.base import CommandTest, volume

APPLY = "-t t.yaml -P word=secret --simulate"


class UpkeepTest(CommandTest):
    def setUp(self):
        super().setUp()
        os.environ["OS_DEFAULT__STATE_DIR"] = "state"
        os.environ["OS_STORE__DATABASE_URL"] = self.new_database()
        self.template(
            {"data": volume()},
            parameters={"word": {"type": "string", "hidden": True}},
            outputs={"word": {"value": {"get_param": "word"}}},
        )
        self.heatlite(f"apply s {APPLY}")

    def new_database(self):
        return ""

    def names(self, flags=""):
        return [one["stack_name"] for one in self.heatlite(f"list -f json {flags}").json]

    def assert_whole(self, flags=""):
        self.assertEqual("secret\n", self.heatlite(f"output s word {flags}").stdout)
        self.heatlite(f"plan s {APPLY} {flags}")

    def backed_up(self, query):
        self.heatlite("db backup look")
        with contextlib.closing(sqlite3.connect("look")) as backup:
            found = backup.execute(query).fetchall()
        os.unlink("look")
        return found

    def test_purge_forgets_only_stacks_that_were_deleted_long_enough_ago(self):
        for name in ("old", "recent"):
            self.heatlite(f"apply {name} {APPLY}")
            self.heatlite(f"delete {name} --yes --simulate")
            self.clock.advance(2 * 24 * 3600)
        self.assertEqual({"purged": 1}, self.heatlite("db purge --older-than 3 -f json").json)
        self.assertEqual(
            [("recent",), ("s",)], self.backed_up("SELECT name FROM stacks ORDER BY 1")
        )
        self.assertEqual({"purged": 1}, self.heatlite("db purge --older-than 0 -f json").json)
        self.assertEqual([(1,)], self.backed_up("SELECT COUNT(DISTINCT root_id) FROM events"))
        self.assert_whole()
        for days in ("-1", "nan", "soon"):
            self.assertIn("days", self.heatlite(f"db purge --older-than={days}", 2).stderr)

    def test_a_backup_restores_a_store_that_was_lost(self):
        events = self.heatlite("events s -f json").json
        self.assertEqual({"stacks": 1}, self.heatlite("db backup saved -f json").json)
        self.assertEqual(0o600, stat.S_IMODE(os.stat("saved").st_mode))
        saved = (self.folder / "saved").read_bytes()
        self.assertNotIn(b"secret", saved)
        self.assertIn("exists already", self.heatlite("db backup saved", 2).stderr)
        self.assertIn("not empty", self.heatlite("db restore saved", 2).stderr)
        self.assert_whole()

        (self.folder / "state/heatlite.db").unlink(missing_ok=True)
        os.environ["OS_STORE__DATABASE_URL"] = self.new_database()
        self.assertEqual([], self.names())
        self.heatlite("db restore saved")
        self.assert_whole()
        self.assertEqual(events, self.heatlite("events s -f json").json)
        self.assertEqual(saved, (self.folder / "saved").read_bytes())
        self.heatlite("delete s --yes --simulate")

    def test_a_backup_from_before_a_rotation_needs_the_retired_key(self):
        self.heatlite("db backup saved")
        self.heatlite("db rotate-key")
        self.assert_whole()
        empty = f"--state-dir empty --database-url '{self.new_database()}'"
        self.assertIn("no key file", self.heatlite(f"db restore saved {empty}", 2).stderr)
        result = self.heatlite(f"db restore saved {empty} --key-file state/key", 2)
        self.assertIn("does not open the backup", result.stderr)
        empty += " --key-file state/key.retired"
        self.heatlite(f"db restore saved {empty}")
        self.assertEqual("secret\n", self.heatlite(f"output s word {empty}").stdout)

    def test_what_is_no_backup_of_this_release_is_refused(self):
        self.write("text", "no database " * 100)
        self.write("nothing", "")
        self.heatlite("db backup newer")
        with contextlib.closing(sqlite3.connect("newer", isolation_level=None)) as newer:
            newer.execute("UPDATE alembic_version SET version_num = '9999'")
        for file, status, cause in (
            ("missing", 2, "cannot read missing"),
            ("text", 1, "text: file is not a database"),
            ("nothing", 1, "nothing is not a store"),
            ("newer", 1, "newer was written by a newer heatlite"),
        ):
            self.assertIn(cause, self.heatlite(f"db restore {file}", status).stderr)
        self.assertIn("cannot write", self.heatlite("db backup no/such/folder", 1).stderr)

    def test_after_the_key_is_lost_stacks_can_be_listed_and_deleted(self):
        os.unlink("state/key")
        self.assertIn("--yes", self.heatlite("db accept-key", 2).stderr)
        self.assertEqual({"changed": True}, self.heatlite("db accept-key --yes -f json").json)
        self.assertEqual(["s"], self.names())
        self.heatlite("delete s --yes --simulate")
        self.assertEqual([], self.names())


class MariaDBUpkeepTest(UpkeepTest):
    def setUp(self):
        # Before the clock is a fake one.
        self.server = servers.shared(self, servers.MariaDB)
        super().setUp()

    def new_database(self):
        return self.server.new_database()[1]

    def test_a_second_machine_needs_the_key_and_nothing_else(self):
        self.assertIn("no key file", self.heatlite("list --state-dir second", 1).stderr)
        shutil.copy("state/key", "second/key")
        self.assertEqual(["s"], self.names("--state-dir second"))
        self.assertEqual([], list(self.folder.rglob("heatlite.db")))
        result = self.heatlite("show missing", 2)
        self.assertIn("in mysql://127.0.0.1:", result.stderr)

    def test_a_suggested_command_names_the_database_without_its_login(self):
        url = self.new_database()
        said = self.heatlite(f"plan new {APPLY} --out plan --database-url '{url}'").stderr
        self.assertIn(f"--database-url 'mysql://***@{url.rpartition('@')[2]}'", said)

    def test_a_backup_moves_stacks_between_sqlite_and_mariadb(self):
        self.heatlite("db backup first")
        self.heatlite("db restore first --database-url ''")
        self.assert_whole("--database-url ''")
        self.heatlite("db backup second --database-url ''")
        os.environ["OS_STORE__DATABASE_URL"] = self.new_database()
        self.heatlite("db restore second")
        self.assert_whole()


class PasswordTest(CommandTest):
    def test_a_url_in_the_wrong_place_is_not_quoted(self):
        url = "mysql://me:x$hunter2@127.0.0.1:1/d"
        self.write("sectionless.conf", f"database_url = {url}\n")
        self.write("indented.conf", f"[store]\n  database_url = {url}\n")
        self.write("dollar.conf", f"[store]\ndatabase_url = {url}\n")
        files = [f"list --config-file {path.name}" for path in self.folder.glob("*.conf")]
        for line in (*files, f"list --database {url}", f"--database-url {url} list"):
            self.assertNotIn("hunter2", self.heatlite(line, 2).stderr)
