"""Large values are stored once however many records hold them, and secrets are only added to."""

import contextlib
import sqlite3

import sqlalchemy as sa
import testtools

from heatlite.engine import Requester
from heatlite.testing import Lab
from tests.unit.engine.test_costs import group, value

TEXT = "".join(f"line {number}\n" for number in range(20_000))
PASSWORD = {"type": "OS::Heat::RandomString"}
BAD = {"type": "OS::Heat::TestResource", "properties": {"fail": True}}


class LargeValueTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab())

    def total(self, query):
        with contextlib.closing(sqlite3.connect(self.lab.folder / "heatlite.db")) as database:
            return database.execute(query).fetchone()[0]

    def stored_bytes(self):
        """Without the plans of the history, whose size has a bound of its own."""
        plans = "SELECT digest FROM blob_uses WHERE holder LIKE 'revision %'"
        tables = ("stacks", "resources", f"blobs WHERE digest NOT IN ({plans})")
        return sum(self.total(f"SELECT total(length(sealed)) FROM {one}") for one in tables)

    def test_a_file_that_every_member_reads_is_stored_once(self):
        member = value({"script": {"get_file": "big.txt"}, "index": "%index%"})
        self.lab.apply(group(20, member), files={"big.txt": TEXT})
        self.assertLess(self.stored_bytes(), 1.5 * len(TEXT))
        self.lab.restart()
        self.assertEqual(
            {"script": TEXT, "index": "7"}, self.lab.resources()["group.7"].properties["value"]
        )
        self.assertEqual([], self.lab.plan(group(20, member), files={"big.txt": TEXT}).changes)

    def test_so_it_is_while_a_partly_applied_stack_could_roll_back(self):
        member = value({"script": {"get_file": "big.txt"}, "index": "%index%"})
        template, files = group(20, member), {"big.txt": TEXT}
        self.lab.apply(template, files=files, targets=("group",))
        failing = group(20, value("short"))
        failing["resources"]["bad"] = BAD | {"depends_on": "group"}
        sizes, observer = [], Requester()
        observer.event = lambda event: sizes.append(self.stored_bytes())
        self.lab.apply(failing, rollback=True, observer=observer)
        self.assertLess(max(sizes), 1.5 * len(TEXT))
        self.lab.restart()
        self.assertEqual([], self.lab.plan(template, files=files).changes)
        self.assertEqual(files["big.txt"], self.lab.engine.definition("test").files["big.txt"])
        self.assertEqual(0, self.total("SELECT count(*) FROM blob_uses WHERE holder='checkpoint'"))

    def test_so_is_a_large_parameter_of_nested_stacks(self):
        numbers = list(range(8000))
        inner = {
            "parameters": {"value": {"type": "json"}},
            "resources": {"own": value({"get_param": "value"})},
        }
        template = group({"get_param": "count"}, value(numbers) | {"type": "u.yaml"})
        template["parameters"], stored = {"count": {"type": "number"}}, []
        for count in (1, 6):
            self.lab.apply(template, files={"u.yaml": inner}, parameters={"count": count})
            stored.append(self.stored_bytes())
        self.assertLess(stored[1] - stored[0], len(str(numbers)) / 2)
        first, second = (self.lab.resources()[f"group.{n}.own"].properties for n in "01")
        self.assertEqual([numbers] * 2, [first["value"], second["value"]])

    def test_a_value_goes_with_the_last_row_that_holds_it(self):
        def repeated(count):
            made = {
                "repeat": {"for_each": {"N": list(map(str, range(count)))}, "template": "N" * 99}
            }
            return group(2, value(made))

        self.lab.apply(repeated(500))
        before = self.stored_bytes()
        self.lab.apply(repeated(1))
        self.assertLess(self.stored_bytes(), before / 2)

    def test_new_secrets_do_not_rewrite_the_root_and_outlive_a_crash(self):
        written = []

        def note(connection, cursor, statement, parameters, context, is_many):
            if statement.startswith("INSERT INTO stacks"):
                written.extend(one["id"] == one["root_id"] for one in context.compiled_parameters)

        template = group(20, PASSWORD)
        template["resources"]["group"]["update_policy"] = {"batch_create": {"max_batch_size": 1}}
        sa.event.listen(sa.Engine, "before_cursor_execute", note)
        self.addCleanup(sa.event.remove, sa.Engine, "before_cursor_execute", note)
        self.assertTrue(self.lab.crash(15, lambda: self.lab.apply(template)))
        self.assertLessEqual(sum(written), 3)
        made = [row.secret_data for row in self.lab.resources().values() if row.secret_data]
        [root] = self.lab.engine.services.store.roots()
        self.assertGreater(len(made), 5)
        self.assertLessEqual({text for one in made for text in one.values()}, set(root.secrets))
        self.lab.apply(template)
        [root] = self.lab.engine.services.store.roots()
        self.assertEqual(20, len(root.secrets))
