"""What the tests of networks and routers share."""

import testtools

from heatlite.testing.lifecycle import fast_lab
from tests.unit.engine.base import refused_untouched


def neutron(kind, **properties):
    return {"type": f"OS::Neutron::{kind}", "properties": properties}


def ref(name):
    return {"get_resource": name}


NET = neutron("Net")
SUBNET = neutron("Subnet", network=ref("net"), cidr="10.1.0.0/24")
ROUTER = neutron("Router")
LINK = neutron("RouterInterface", router=ref("router"), subnet=ref("subnet"))


class NetworkTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(fast_lab())
        self.sim, self.neutron = self.lab.simulator, self.lab.cloud.network

    def attempt(self, rollback=False, repair=False, **resources):
        return self.lab.apply({"resources": resources}, rollback=rollback, repair=repair)

    def build(self, **resources):
        self.succeeded(self.attempt(**resources))

    def succeeded(self, stack):
        self.assertFalse(stack.failed, stack.record.reason)

    def refused(self, **resources):
        return refused_untouched(self, self.attempt, **resources)

    def failure(self, **resources):
        stack = self.attempt(**resources)
        self.assertTrue(stack.failed)
        return stack.record.reason

    def id_of(self, name):
        return self.lab.resources()[name].physical_id

    def record(self, kind, name):
        return self.sim.inventory()[kind][self.id_of(name)]

    def sent(self, method, path):
        calls = (call for call in self.sim.calls if call.service == "network")
        return [call for call in calls if call.method == method and path in call.path]

    def drift(self):
        return {name for one in self.lab.engine.drift("test") for name in one.properties}

    def assert_deletes_cleanly(self):
        self.succeeded(self.lab.delete())
        self.assertEqual({}, self.lab.leaks())
