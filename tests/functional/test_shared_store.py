"""Command lines with state folders of their own, on one MariaDB."""

from tests import servers
from tests.functional.base import FunctionalTest, wait_for

VOLUME = {"type": "OS::Cinder::Volume", "properties": {"size": 1}}


class SharedStoreTest(FunctionalTest):
    runs_once = "it tests stores that commands open themselves"

    def setUp(self):
        self.server = servers.shared(self, servers.MariaDB)
        super().setUp()
        self.database, url = self.server.new_database()
        self.key = self.folder / "key"
        self.environment |= {"OS_STORE__DATABASE_URL": url, "OS_STORE__KEY_FILE": str(self.key)}
        if self.cloud_name != "simulated":
            self.addCleanup(self._delete_stacks, dict(self.environment))
        self.name = self.stack_name()

    def apply_as(self, person, *more):
        volumes = {"first": VOLUME, "second": VOLUME | {"depends_on": "first"}}
        file = self.template(volumes, f"{person}.yaml")
        return self.start("apply", self.name, "-t", file, "--state-dir", person, *more)

    def assert_built_once(self):
        stored = [one["physical_resource_id"] for one in self.resources(self.name).values()]
        self.assertEqual(2, len(stored))
        self.assertEqual(sorted(stored), sorted(one.id for one in self.volumes(self.name)))
        [stack] = self.heatlite("list", "-f", "json").json
        self.assertIn("COMPLETE", stack["stack_status"])

    def test_two_that_begin_at_once_on_an_empty_database_double_nothing(self):
        both = [self.apply_as("ann"), self.apply_as("bob")]
        for result in [self.finish(one, status=None) for one in both]:
            self.assertTrue(result.status == 0 or "superseded" in result.stderr, result.stderr)
        self.assert_built_once()

    def test_a_command_that_only_reads_prints_no_warning_of_a_library(self):
        self.assertNotIn("Warning", self.heatlite("list").stderr)

    def test_the_second_stops_the_first_and_continues_its_work(self):
        hook = {"resource_registry": {"resources": {"second": {"hooks": "pre-create"}}}}
        first = self.apply_as("ann", "-e", self.write("hook.yaml", hook))
        first.wait_for("paused until")
        [made] = self.volumes(self.name)
        self.finish(self.apply_as("bob"))
        self.assertIn("superseded", self.finish(first, status=1).stderr)
        self.assert_built_once()
        self.assertEqual(made.id, self.resources(self.name)["first"]["physical_resource_id"])

    def test_a_rotation_that_is_killed_halfway_leaves_every_stack_readable(self):
        # The second rotation waits for the lease of the first.
        self.environment["OS_STORE__LEASE"] = "2"
        outputs = {"word": {"value": {"get_attr": ["word", "value"]}}}
        file = self.template({"word": {"type": "OS::Heat::RandomString"}}, outputs=outputs)
        words = {name: self.apply(name, file)["outputs"] for name in ("a", "b")}

        def sealed():
            tables = "stacks", "resources"
            return {t: self.server.sql(f"SELECT sealed FROM {t}", self.database) for t in tables}

        def assert_readable():
            # An apply reads all of a stack, and would replace a word that it had lost.
            self.assertEqual(words, {name: self.apply(name, file)["outputs"] for name in words})

        before = sealed()
        with self.server.connect(self.database) as blocker:
            blocker.begin()
            blocker.query("SELECT id FROM resources FOR UPDATE")
            rotation = self.start("db", "rotate-key")
            wait_for(lambda: sealed()["stacks"] != before["stacks"], "the rotation to get halfway")
            rotation.kill()
        self.assertEqual(before["resources"], sealed()["resources"])
        assert_readable()
        wait_for(lambda: not self.heatlite("db", "rotate-key", status=None).status, "its lock")
        self.assertEqual(1, len(self.key.read_text().split()))
        assert_readable()
