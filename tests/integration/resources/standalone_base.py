"""Resources that know each other as in a stack, for tests that call their hooks directly."""

import testtools

from heatlite.plugin import Unknown
from heatlite.plugin.registry import Registry
from heatlite.plugin.standalone import MemoryHost
from heatlite.scheduler import TaskRunner
from heatlite.testing.lifecycle import fast_lab

REGISTRY = Registry()


class Planned(Unknown):
    """A plan's reference to a resource that is yet to be made."""

    def __repr__(self):
        return f"(the id of {self.reference_to})"


class _Host(MemoryHost):
    def find(self, physical_id):
        if isinstance(physical_id, Planned):
            return self.sibling(physical_id.reference_to)
        return next((one for one in self.siblings if one.physical_id == physical_id), None)


class StandaloneTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.start(self.enterContext(fast_lab()))

    def start(self, lab):
        self.lab, self.sim, self.all = lab, lab.simulator, []

    def declare(self, type_name, label=None, /, **properties):
        """A resource that is not built. "Neutron::Net" stands for "OS::Neutron::Net"."""
        type_name = type_name if type_name.startswith("AWS") else f"OS::{type_name}"
        kind, label = REGISTRY.plugin(type_name), label or f"r{len(self.all)}"
        host = _Host(label, type_name, self.lab.cloud, siblings=self.all, stack_id="stack")
        self.all.append(kind(label, kind.Properties(properties), host=host))
        return self.all[-1]

    def make(self, type_name, /, **properties):
        resource = self.declare(type_name, **properties)
        self.finish(resource.create())
        return resource

    def new_id(self, type_name, /, **properties):
        return self.make(type_name, **properties).physical_id

    def server(self, **properties):
        basics = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
        return self.make("Nova::Server", **basics | properties)

    def network(self, cidr="10.1.0.0/24", **properties):
        """The ids of a new network and of its subnet."""
        net = self.new_id("Neutron::Net", **properties)
        return net, self.new_id("Neutron::Subnet", network=net, cidr=cidr)

    def listener(self):
        lb = self.new_id("Octavia::LoadBalancer", vip_subnet="private-subnet")
        return self.make("Octavia::Listener", loadbalancer=lb, protocol="HTTP", protocol_port=80)

    def finish(self, task):
        return TaskRunner(lambda: task)(timeout=3600)

    def record(self, kind, resource):
        return self.sim.inventory()[kind][resource.physical_id]
