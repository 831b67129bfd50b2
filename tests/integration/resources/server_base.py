"""What the tests of servers and instances share."""

import testtools

from heatlite.template.faults import TemplateError
from heatlite.testing import Lab
from tests.unit.engine.base import refused_untouched

BASICS = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
VOLUME = {"type": "OS::Cinder::Volume", "properties": {"size": 1}}


def server(**properties):
    return {"type": "OS::Nova::Server", "properties": {**BASICS, **properties}}


def instance(**properties):
    basics = {"ImageId": "cirros", "InstanceType": "m1.tiny"}
    return {"type": "AWS::EC2::Instance", "properties": {**basics, **properties}}


def failing_after(name):
    """A resource that fails once `name` is done, to bring about a rollback."""
    return {"type": "OS::Heat::TestResource", "properties": {"fail": True}, "depends_on": name}


class ServerTest(testtools.TestCase):
    """The resource under test is named "vm"."""

    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab())
        self.sim = self.lab.simulator

    def attempt(self, vm, others=None, **options):
        return self.lab.apply({"resources": {"vm": vm, **(others or {})}}, **options)

    def build(self, vm, others=None, **options):
        """Apply, which must succeed, and give the server as the cloud has it."""
        self.succeeded(self.attempt(vm, others, **options))
        return self.server()

    def succeeded(self, stack):
        self.assertFalse(stack.failed, stack.record.reason)
        return stack

    def refused(self, vm, others=None):
        return refused_untouched(self, self.attempt, vm, others)

    def failure(self, vm, others=None, **options):
        stack = self.attempt(vm, others, **options)
        self.assertTrue(stack.failed)
        return stack.record.reason

    def refusal(self, vm):
        error = self.assertRaises(TemplateError, self.attempt, vm)
        self.assertEqual({}, self.lab.leaks())
        return str(error)

    def planned(self, vm, others=None, **options):
        """The action and the impact, by name."""
        plan = self.lab.plan({"resources": {"vm": vm, **(others or {})}}, **options)
        (change,) = (change for change in plan.changes if change.path == "vm")
        return change.action.name, change.impact.name

    def attribute(self, vm, *path):
        outputs = {"value": {"value": {"get_attr": ["vm", *path]}}}
        stack = self.succeeded(self.lab.apply({"resources": {"vm": vm}, "outputs": outputs}))
        self.assertFalse(stack.output_errors)
        return stack.outputs["value"]

    def id_of(self, name):
        return self.lab.resources()[name].physical_id

    def all(self, kind):
        return self.sim.inventory()[kind]

    def server(self):
        return self.all("servers")[self.id_of("vm")]

    def ports(self):
        return [one for one in self.all("ports").values() if one["device_id"] == self.id_of("vm")]

    def addresses(self):
        return sorted(ip["ip_address"] for port in self.ports() for ip in port["fixed_ips"])

    def attached(self):
        return sorted(volume["id"] for volume in self.server()["volumes_attached"])

    def outside_port(self, **fields):
        network = self.lab.cloud.network
        return network.ports.create(
            {"network_id": network.networks.find("private")["id"], **fields}
        )

    def accepted(self, action):
        """The requests for that action on a server that Nova answered with success."""
        calls = (call for call in self.sim.calls if call.path.endswith("/action"))
        return [call for call in calls if action in call.body and 200 <= call.status < 300]

    def drift(self):
        return {name for one in self.lab.engine.drift("test") for name in one.properties}

    def assert_deletes_cleanly(self, **left):
        self.succeeded(self.lab.delete())
        self.assertEqual(left, self.lab.leaks())
