import operator
import re
import textwrap
import typing
from pathlib import Path

import testtools

from heatlite import plugin
from heatlite.plugin import Impact, collections
from heatlite.testing import Lab, check_lifecycle

PROJECT = Path(__file__).parents[2]
EXAMPLES = PROJECT / "examples"


def text(name):
    return (EXAMPLES / name).read_text()


class ExampleStackTest(testtools.TestCase):
    def build(self, name, **inputs):
        """The outputs, and the sizes of the volumes."""
        with Lab() as lab:
            stack = lab.apply(
                text(name), files={"parts/node.yaml": text("parts/node.yaml")}, **inputs
            )
            self.assertEqual("CREATE_COMPLETE", stack.record.state, stack.record.reason)
            volumes = lab.simulator.inventory()["volumes"].values()
            self.assertEqual({"in-use"}, {volume["status"] for volume in volumes})
            lab.delete()
            self.assertEqual({}, lab.leaks())
        return stack.outputs, sorted(volume["size"] for volume in volumes)

    def assert_addresses(self, count, addresses):
        self.assertEqual(count, len(set(addresses)))
        for address in addresses:
            self.assertRegex(address, r"^\d+\.\d+\.\d+\.\d+$")

    def test_the_cluster(self):
        outputs, sizes = self.build("cluster.yaml")
        self.assert_addresses(4, [outputs["database_address"], *outputs["worker_addresses"]])
        self.assertEqual([1, 1, 1, 2], sizes)

    def test_the_environment_makes_the_cluster_larger(self):
        _, sizes = self.build("cluster.yaml", environment=text("larger.env.yaml"))
        self.assertEqual([2] * 6, sizes)

    def test_the_cloudformation_stack(self):
        outputs, _ = self.build("cloudformation.yaml")
        self.assert_addresses(
            3, [outputs["FileServerAddress"], *outputs["WebAddresses"].split(",")]
        )


class PluginGuideTest(testtools.TestCase):
    paths = (PROJECT / "docs" / "plugins.rst", PROJECT / "docs" / "reference" / "python.rst")

    def setUp(self):
        super().setUp()
        self.page = page = "".join(path.read_text() for path in self.paths)
        blocks = re.findall(r"code-block:: python\n\n((?:    .*\n|\n)+)", page)
        self.blocks = [textwrap.dedent(block).strip() for block in blocks]

    def test_it_shows_the_example_plugin_as_it_is(self):
        files = ("plugin/heatlite_snapshot.py", "plugin/tests/test_snapshot.py")
        self.assertEqual([text(name).strip() for name in files], self.blocks[:2])

    def test_the_names_that_it_calls_public_are_there(self):
        section = self.page.partition("\nWhat is public\n")[2]
        entries = dict(re.findall(r"^``(\S+)``\n((?:    .*\n|\n)+)", section, re.MULTILINE))
        self.assertLessEqual({"heatlite.plugin", "Resource", "Host", "Cloud"}, set(entries))

        class Ports(plugin.RestCollection):
            service, path, key, noun = "network", "/v2.0/ports", "port", "port"

        class Port(plugin.RestResource):
            collection = Ports

        with Lab() as lab:
            examples = {
                "heatlite.plugin": plugin,
                "Resource": plugin.Resource("r", cloud=lab.cloud),
                "RestResource": Port,
                "ChildDefinition": plugin.ChildDefinition(),
                "RestCollection": Ports,
                "Cloud": lab.cloud,
                "heatlite.plugin.collections": collections,
                "Collection": lab.cloud.collection(Ports),
                "CloudError": plugin.CloudError(""),
                "Marker": plugin.Marker.new("stack", "path"),
                "ObjectResource": Port,
                "Inventory": plugin.Inventory(lab.cloud),
                "Cloud.rest(service)": lab.cloud.rest("network"),
            }
            for owner, listed in entries.items():
                example = (vars(collections) | vars(plugin) | examples)[owner]
                for name in re.findall(r"``(\S+?)``", listed):
                    if name not in getattr(
                        typing.get_origin(example) or example, "__annotations__", ()
                    ):
                        operator.attrgetter(name)(example)

    def test_the_fields_that_it_calls_public_are_there(self):
        template = {"resources": {"r": {"type": "OS::Heat::RandomString"}}}
        with Lab() as lab:
            plan = lab.plan(template)
            [change] = plan.changes
            self.assertEqual(
                ([], "r", (), Impact.NONE, "create"),
                (plan.warnings, change.path, change.reasons, change.impact, change.action.value),
            )
            stack = lab.apply(template, rollback=True, timeout_minutes=1)
            self.assertEqual(({}, {}, False), (stack.outputs, stack.output_errors, stack.failed))
            resource, event = lab.resources()["r"], lab.events()[-2]
            self.assertEqual(
                ("r", resource.state, resource.reason, resource.physical_id),
                (event.path, event.state, event.reason, event.physical_id),
            )

    def test_the_assertions_in_its_other_examples_hold(self):
        with_signals, with_rest, with_a_schema, with_a_lab, with_tasks = self.blocks[2:]
        exec(with_signals, defined := {})
        template = {"resources": {"gate": {"type": "Approval"}}}
        with Lab({"Approval": defined["Approval"]}) as lab:
            reason = lab.apply(template, timeout_minutes=0.1).record.reason
            self.assertIn("for an approval", reason)
            lab.signal("gate")
            self.assertFalse(lab.apply(template).failed)
        exec(with_a_schema, defined := {})
        self.check_declared_type(defined)
        exec(with_a_lab, {})
        with Lab() as lab:
            exec(with_rest, defined := {})
            self.assertEqual(1, len(defined["make_network"](lab.cloud)))
            exec(with_tasks, {})

    def check_declared_type(self, defined):
        found = check_lifecycle(defined["Port"], {"network": "private"}, update={"owner": "me"})
        self.assertEqual({"status": "DOWN"}, found)


class ReleasedPluginGuideTest(PluginGuideTest):
    """Plugins that follow the guide of the last release keep working."""

    paths = (PROJECT / "tests/unit/plugin/released/3599225.rst",)

    def check_declared_type(self, defined):
        found = check_lifecycle(defined["Policy"], {}, update={"name": "other"})
        self.assertEqual({"rules": []}, found)
