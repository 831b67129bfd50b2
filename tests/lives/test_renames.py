"""A renamed resource gets a new object, even if the cloud refuses to have two alike."""

import functools
import json

import testtools

from heatlite.testing import Lab
from tests.lives.case import Life, resource
from tests.lives.rows.mistral import workflow
from tests.lives.table import LIVES

ROWS = {
    name: LIVES[name]
    for name in (
        "blazar_host",
        "mistral_cron_trigger",
        "service_chains_classifier",
        "zaqar_mistral_trigger",
        "zaqar_subscription",
    )
} | {"named_workflow": Life("OS::Mistral::Workflow", workflow(name="one")["properties"])}
BROKEN = resource("OS::Heat::TestResource", fail=True) | {"depends_on": "renamed"}


class RenameTest(testtools.TestCase):
    def rename(self, life):
        lab = self.enterContext(Lab())
        others = life.arguments.get("ground", {}) | life.arguments.get("resources", {})
        before = others | {"subject": resource(life.type, **life.properties)}
        after = json.loads(json.dumps(before).replace('"subject"', '"renamed"'))
        for resources, state in (
            (before, "CREATE_COMPLETE"),
            (after | {"last": BROKEN}, "ROLLBACK_COMPLETE"),
            (after, "UPDATE_COMPLETE"),
        ):
            record = lab.apply({"resources": resources}, rollback=True).record
            self.assertEqual(state, record.state, record.reason)
            self.assertEqual([], lab.engine.drift("test"))
        lab.delete()
        self.assertEqual({}, lab.leaks())


for _name, _life in ROWS.items():
    setattr(RenameTest, f"test_{_name}", functools.partialmethod(RenameTest.rename, _life))
