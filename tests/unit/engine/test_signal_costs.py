"""A signal loads only the part of the tree that it concerns."""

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

    def beside(self, count, resources, **sections):
        template = group(count, LISTENER)
        return template | {"resources": template["resources"] | resources, **sections}

    def test_nor_does_it_for_a_signal_that_an_output_reads(self):
        read, said = [], {"said": {"value": {"get_attr": ["one", "heard"]}}}
        for count in (2, 30):
            self.lab.apply(self.beside(count, {"one": LISTENER}, outputs=said))
            read.append(self.records_read("one", "hello"))
        self.assertEqual((read[0], ["hello"] * 2), (read[1], self.output()))

    def test_nor_for_a_signal_that_adds_to_another_group(self):
        bounds = {"min_size": 0, "max_size": 9, "resource": LISTENER}
        step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
        resources = {
            "scaled": {"type": "OS::Heat::AutoScalingGroup", "properties": bounds},
            "up": {
                "type": "OS::Heat::ScalingPolicy",
                "properties": step | {"auto_scaling_group_id": {"get_resource": "scaled"}},
            },
        }
        read, said = [], {"said": {"value": {"get_attr": ["scaled", "current_size"]}}}
        for count in (2, 30):
            self.lab.apply(self.beside(count, resources, outputs=said))
            read.append(self.records_read("up"))
            self.assertEqual(1, self.output())
            self.lab.delete()
        self.assertEqual(read[0], read[1])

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
