"""A signal that changes nothing but its own resource loads nothing else."""

import itertools
from unittest import mock

import testtools

from heatlite.store.codec import Codec
from heatlite.testing import Lab
from tests.unit.engine.test_costs import group
from tests.unit.engine.test_signals import Listener

LISTENER = {"type": "Test::Listener"}
HANDLE = {"type": "OS::Heat::WaitConditionHandle"}


class SignalCostTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab(types={"Test::Listener": Listener}, served=True))

    def records_read(self, *signal):
        with mock.patch.object(Codec, "decode", autospec=True, side_effect=Codec.decode) as decode:
            self.lab.signal(*signal)
        return decode.call_count

    def output(self):
        [root] = self.lab.engine.services.store.roots()
        return root.outputs["said"]["value"]

    def test_a_larger_group_adds_no_reading(self):
        read = []
        for count in (2, 30):
            self.lab.apply(group(count, LISTENER))
            read.append(self.records_read("group.1", "hello"))
        self.assertEqual(read[0], read[1])
        self.assertEqual(["hello"] * 2, list(self.lab.resources()["group.1"].signal_data.values()))

    def test_nor_does_a_handle_whose_url_is_all_that_is_read(self):
        template = group(30, LISTENER)
        template["resources"]["handle"] = HANDLE
        template["outputs"] = {"said": {"value": {"get_attr": ["handle", "curl_cli"]}}}
        self.lab.apply(template)
        self.assertLess(self.records_read("handle", {"status": "SUCCESS"}), 15)

    def test_sweep_an_output_that_reads_the_resource_follows_even_after_a_crash(self):
        said = {"value": {"get_attr": ["group", "resource.1.heard"]}}
        self.lab.apply(group(2, LISTENER) | {"outputs": {"said": said}})
        for step in itertools.count():
            has_crashed = self.lab.crash(step, lambda: self.lab.signal("group.1", "first"))
            self.lab.signal("group.1", "second")
            heard = self.lab.resources()["group.1"].signal_data
            self.assertEqual(list(heard.values()), self.output(), step)
            if not has_crashed:
                break
