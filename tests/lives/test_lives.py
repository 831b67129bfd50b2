"""Every type's whole life, with a crash at every step, on the simulator or HEATLITE_TEST_CLOUD.

A row with `crashes=False` is swept only if HEATLITE_TEST_SWEEP_ALL is set.
"""

import functools
import os

import testtools

from heatlite.testing import check_lifecycle
from tests.lives.real_lab import RealLab
from tests.lives.table import LIVES
from tests.loopback import served, small_file


class LifeTest(testtools.TestCase):
    def live(self, life):
        arguments, properties = dict(life.arguments), dict(life.properties)
        if os.environ.get("HEATLITE_TEST_SWEEP_ALL"):
            arguments["crashes"] = True
        if cloud := os.environ.get("HEATLITE_TEST_CLOUD"):
            if life.simulator_only:
                self.skipTest(life.simulator_only)
            if life.admin and not (cloud := os.environ.get("HEATLITE_TEST_ADMIN_CLOUD")):
                self.skipTest("it needs HEATLITE_TEST_ADMIN_CLOUD")
            arguments["lab"] = functools.partial(RealLab, cloud)
            if life.served:
                properties[life.served] = self.enterContext(served(small_file))
        record = {}

        def read_record(lab, path):
            tree = lab.engine.views.tree("test")
            record.update(lab.engine.inspect(tree).shown(tree.find(path)))

        found = check_lifecycle(life.type, properties, after_create=read_record, **arguments)
        if found:
            self.assert_has(life.attributes, found, "attributes")
        elif record:
            self.assert_has(life.shown, record, "shown")
        else:
            self.assertEqual(({}, {}), (life.attributes, life.shown), "it has nothing to show")

    def assert_has(self, expected, actual, argument):
        self.assertTrue(expected, f"the row needs `{argument}`, with some of {actual}")
        self.assertEqual(expected, {name: actual[name] for name in expected})


for _name, _life in LIVES.items():
    setattr(LifeTest, f"test_{_name}", functools.partialmethod(LifeTest.live, _life))
