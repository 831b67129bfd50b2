"""The benchmark stacks, with what they build read back from the cloud."""

from tests.functional.base import FunctionalTest
from tests.shared import shared


class WorkloadTest(FunctionalTest):
    def setUp(self):
        super().setUp()
        self.name = self.stack_name()

    def build(self, workload, *arguments):
        template = shared("workloads", f"{workload}.yaml")
        stack = self.apply(self.name, template, *arguments)
        self.assertEqual("CREATE_COMPLETE", stack["stack_status"])
        plan = self.heatlite("plan", self.name, "-t", template, *arguments, "-f", "json").json
        self.assertEqual([], plan["changes"])
        return stack["outputs"]

    def attached(self):
        """How many volumes each server has, by Cinder's account."""
        holders = [a["server_id"] for v in self.volumes(self.name) for a in v.attachments]
        return {server.id: holders.count(server.id) for server in self.servers(self.name)}

    def assert_deletes_cleanly(self):
        self.delete(self.name)
        self.assertEqual([], self.servers(self.name) + self.volumes(self.name))

    def test_fleet(self):
        outputs = self.build("fleet", "-P", "count=2")
        self.assertEqual(2, len(outputs["servers"]))
        self.assertEqual(dict.fromkeys(outputs["servers"], 2), self.attached())
        self.assert_deletes_cleanly()

    def test_classic(self):
        outputs = self.build("classic", "-P", "Size=2")
        self.assertEqual([0, 0, 0, 2], sorted(self.attached().values()))
        self.assertEqual({"DatabaseAddress", "WorkerAddresses", "BastionAddress"}, set(outputs))
        self.assertEqual(2, len(outputs["WorkerAddresses"].split(",")))
        self.assert_deletes_cleanly()

    def test_chain(self):
        self.assertEqual({"last": "b"}, self.build("chain", "-P", "seed=b"))

    def test_wide(self):
        self.assertEqual([f"member-{n}" for n in range(1000)], self.build("wide")["values"])

    def test_nested(self):
        self.assertEqual([f"cell-{n}" for n in range(50)], self.build("nested")["labels"])
