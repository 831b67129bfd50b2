"""A lab, and short ways to write and read volumes, servers and attachments."""

import itertools

import testtools

from heatlite.scheduler import TaskRunner
from heatlite.testing import Lab
from heatlite.testing.lifecycle import fast_lab

MULTIATTACH = {"multiattach": "<is> True"}
SERVER = {
    "type": "OS::Nova::Server",
    "properties": {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]},
}
#: It fails once all else is done.
FAILURE = {"type": "OS::Heat::TestResource", "properties": {"fail": True, "wait_secs": 60}}


def ref(name):
    return {"get_resource": name}


def volume(policy="Delete", **properties):
    properties = {"size": 1, **properties}
    return {"type": "OS::Cinder::Volume", "properties": properties, "deletion_policy": policy}


def attachment(server, data, **properties):
    properties |= {"instance_uuid": ref(server), "volume_id": ref(data)}
    return {"type": "OS::Cinder::VolumeAttachment", "properties": properties}


class VolumeTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab())

    @property
    def sim(self):
        return self.lab.simulator

    def attempt(self, options=None, **resources):
        """The stack's record, whatever the outcome."""
        return self.lab.apply({"resources": resources}, **options or {}).record

    def build(self, options=None, **resources):
        record = self.attempt(options, **resources)
        self.assertEqual("COMPLETE", record.status, record.reason)

    def impacts(self, **resources):
        changes = self.lab.plan({"resources": resources}).changes
        return {change.path: (change.action.value, change.impact.name) for change in changes}

    def id_of(self, name):
        return self.lab.resources()[name].physical_id

    def found(self, kind):
        return self.sim.inventory()[kind]

    def data(self, name="data"):
        return self.found("volumes")[self.id_of(name)]

    def links(self):
        """The attachments in the cloud, by the names of their resources."""
        names = {
            row.physical_id: name
            for name, row in self.lab.resources().items()
            if "Attachment" not in row.type
        }
        found = self.found("attachments").values()
        return sorted((names[one["server_id"]], names[one["volume_id"]]) for one in found)

    def sent(self, method, ending=""):
        return [c for c in self.sim.calls if c.method == method and c.path.endswith(ending)]

    def finish(self, task):
        return TaskRunner(task)(timeout=3600)

    def assert_deletes_cleanly(self):
        record = self.lab.delete().record
        self.assertEqual(("COMPLETE", {}), (record.status, self.lab.leaks()), record.reason)

    def crashes(self, before, after):
        """Yields in a new lab each time, where the update from `before` to `after` was killed at
        a later step. `before` is a function that builds the stack."""
        for step in itertools.count():
            with fast_lab() as self.lab:
                before()
                self.lab.restart()
                if not self.lab.crash(step, after):
                    self.assertGreater(step, 5)
                    return
                yield step
