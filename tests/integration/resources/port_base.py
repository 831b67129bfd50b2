"""What the tests of ports, security groups and floating IPs share."""

import testtools

from heatlite.template.faults import TemplateError
from heatlite.testing import Lab
from tests.lives.case import resource
from tests.unit.engine.base import refused_untouched


def port(**properties):
    return resource("OS::Neutron::Port", **{"network": "private", **properties})


def floating_ip(**properties):
    return resource("OS::Neutron::FloatingIP", floating_network="public", **properties)


class PortTest(testtools.TestCase):
    """Keyword arguments are the template's resources."""

    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab())
        self.sim, self.neutron = self.lab.simulator, self.lab.cloud.network

    def build(self, options=None, /, **resources):
        stack = self.lab.apply({"resources": resources}, **options or {})
        self.assertFalse(stack.failed, stack.record.reason)

    def refused(self, **resources):
        return refused_untouched(self, self.lab.apply, {"resources": resources})

    def failure(self, **resources):
        stack = self.lab.apply({"resources": resources})
        self.assertTrue(stack.failed)
        return stack.record.reason

    def roll_back(self, **resources):
        """An update that fails after all of `resources` are done."""
        last = resource("OS::Heat::TestResource", fail=True) | {"depends_on": list(resources)}
        stack = self.lab.apply({"resources": {**resources, "last": last}}, rollback=True)
        self.assertEqual("ROLLBACK_COMPLETE", stack.record.state, stack.record.reason)

    def refusal(self, subject):
        template = {"resources": {"subject": subject}}
        return str(self.assertRaises(TemplateError, self.lab.apply, template))

    def value(self, expression, **resources):
        stack = self.lab.apply({"resources": resources, "outputs": {"it": {"value": expression}}})
        self.assertFalse(stack.failed or stack.output_errors, stack.record.reason)
        return stack.outputs["it"]

    def id_of(self, name):
        return self.lab.resources()[name].physical_id

    def cloud(self, name):
        """The resource's object, as the cloud has it."""
        wanted = self.id_of(name)
        return next(kind[wanted] for kind in self.sim.inventory().values() if wanted in kind)

    def calls(self, method, ending=""):
        return [c for c in self.sim.calls if c.method == method and c.path.endswith(ending)]

    def drift(self):
        return {one.path: set(one.properties) for one in self.lab.engine.drift("test")}

    def assert_deletes_cleanly(self):
        stack = self.lab.delete()
        self.assertFalse(stack.failed, stack.record.reason)
        self.assertEqual({}, self.lab.leaks())

    def assert_nothing_was_refused(self):
        self.assertEqual([], [c for c in self.sim.calls if c.method != "GET" and c.status >= 400])
