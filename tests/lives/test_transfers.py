"""A move between stacks with a crash at every step, on the simulator or HEATLITE_TEST_CLOUD."""

import functools
import itertools
import os

import testtools

from heatlite.cloud.storage import Volumes
from heatlite.store.operation import Transfer
from heatlite.testing.lifecycle import fast_lab
from tests.lives.real_lab import RealLab
from tests.unit.engine.base import Asker, attachment, ref, server, stack, volume

FILES = {"inner.yaml": stack(logs=volume())}
SUBNET = {"network": ref("net"), "cidr": "10.19.1.0/24"}
TEMPLATE = stack(
    net={"type": "OS::Neutron::Net"},
    subnet={"type": "OS::Neutron::Subnet", "properties": SUBNET},
    vm=server(networks=[{"subnet": ref("subnet")}]),
    data=volume(),
    link=attachment("vm", "data"),
    inner={"type": "inner.yaml"},
)
PATHS = ("net", "subnet", "vm", "data", "link", "inner.logs")


class CrashTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        cloud = os.environ.get("HEATLITE_TEST_CLOUD")
        self.lab = self.enterContext(RealLab(cloud) if cloud else fast_lab())

    def apply(self, name, template, **inputs):
        """Nothing may need consent."""
        result = self.lab.apply(
            template, name=name, files=FILES, observer=Asker(agree=False), **inputs
        )
        self.assertFalse(result.failed, result.record.reason)

    def held(self, name):
        rows = self.lab.resources(name) if self.lab.engine.services.store.roots(name) else {}
        return sorted(
            row.physical_id for row in rows.values() if row.created and row.name != "inner"
        )

    def sweep(self, into_new):
        """The same objects move to and fro."""
        source, taker = "ground", "test"
        self.apply(source, TEMPLATE)
        ids, objects, stayed = self.held(source), self.lab.leaks(), set()
        for step in itertools.count():
            moves = {path: Transfer(source, path) for path in PATHS}
            if not into_new:
                self.apply(taker, {})
            move = functools.partial(self.apply, taker, TEMPLATE, moves=moves)
            crashed = self.lab.crash(step, move)
            self.assertCountEqual([[], ids], [self.held(source), self.held(taker)], step)
            stayed.add(self.held(source) == ids)
            move()
            self.assertEqual(
                (ids, []),
                (self.held(taker), self.lab.plan(TEMPLATE, name=taker, files=FILES).changes),
            )
            logs = self.lab.cloud.collection(Volumes).show(
                self.lab.resources(taker)["inner.logs"].physical_id
            )
            self.assertEqual(taker, logs["metadata"]["heatlite:stack"])
            self.lab.delete(source)
            source, taker = taker, source
            if not crashed:
                break
        self.assertEqual(({True, False}, objects), (stayed, self.lab.leaks()))
        self.lab.delete(source)
        self.assertEqual({}, self.lab.leaks())

    def test_each_object_is_in_exactly_one_stack_if_a_new_one_takes_them(self):
        self.sweep(into_new=True)

    def test_and_if_one_that_exists_does(self):
        self.sweep(into_new=False)
