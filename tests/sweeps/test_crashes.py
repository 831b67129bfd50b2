"""A create, a replacing update and a delete, with the engine killed at every step."""

import itertools

import mock
import testtools

from heatlite.plugin import Resource
from heatlite.testing.lifecycle import fast_lab
from tests.seeding import seeded
from tests.unit.engine.base import attachment, ref, server, stack, volume

PORT_OF_ITS_OWN = [{"network": "private", "port_extra_properties": {"port_security_enabled": True}}]
CENSUS = {"servers": 2, "volumes": 3, "ports": 2, "attachments": 2}


def inputs(generation):
    """The next generation replaces both servers and a volume, and moves two attachments."""
    user_data = f"#!/bin/sh\n# {generation}"
    child = stack(
        server=server(networks=PORT_OF_ITS_OWN, user_data=user_data),
        data=volume(),
        attached=attachment("server", "data"),
    )
    instance = {
        "ImageId": "cirros",
        "InstanceType": "m1.tiny",
        "UserData": user_data,
        "Volumes": [{"VolumeId": ref("logs"), "Device": "/dev/vdb"}],
    }
    template = stack(
        child={"type": "child.yaml"},
        logs=volume(),
        scratch=volume(**({"image": "cirros"} if generation > 1 else {})),
        instance={"type": "AWS::EC2::Instance", "properties": instance},
    )
    return {"template": template, "files": {"child.yaml": child}}


class CrashTest(testtools.TestCase):
    def live_through(self, step, flaky):
        """Crash at that step of each operation, and run it again. False if none is so long."""
        crashed = False
        with seeded(step), fast_lab() as lab:
            if flaky:
                for seed, fault in enumerate(FAULTS):
                    lab.simulator.inject(rate=0.025, seed=step * 10 + seed, **fault)
            for generation in (1, 2):
                crashed |= lab.crash(step, lambda: lab.apply(**inputs(generation)))  # noqa: B023
                result = lab.apply(**inputs(generation))
                self.assertFalse(result.failed, f"step {step}: {result.record.reason}")
                self.assert_exact(lab, f"step {step}, generation {generation}")
            crashed |= lab.crash(step, lab.delete)
            if any(lab.engine.views.each_stack()):
                result = lab.delete()
                self.assertFalse(result.failed, f"step {step}: {result.record.reason}")
            self.assertEqual({}, lab.leaks(), f"step {step}")
        return crashed

    def assert_exact(self, lab, when):
        held, rows = lab.leaks(), lab.resources()
        self.assertEqual(CENSUS, {kind: len(ids) for kind, ids in held.items()}, when)
        ids = {path: row.physical_id for path, row in rows.items()}
        self.assertEqual({ids["child.server"], ids["instance"]}, set(held["servers"]), when)
        attached = {
            volume_id: [
                one["server_id"] for one in lab.cloud.storage.volumes.get(volume_id)["attachments"]
            ]
            for volume_id in held["volumes"]
        }
        expected = {
            ids["child.data"]: [ids["child.server"]],
            ids["logs"]: [ids["instance"]],
            ids["scratch"]: [],
        }
        self.assertEqual(expected, attached, when)

    def every_step(self, flaky=False):
        steps = next(step for step in itertools.count() if not self.live_through(step, flaky))
        self.assertGreater(steps, 50)

    def test_a_crash_at_any_commit_or_call_leaves_no_duplicate_and_no_leak(self):
        self.every_step()

    def test_nor_does_it_with_a_tenth_of_all_calls_failing(self):
        self.every_step(flaky=True)

    def test_without_the_marker_search_a_crash_leaves_a_duplicate(self):
        once = Resource.once

        def blind_once(resource, *args, **kwargs):
            resource.find_marked = lambda marker, key: None
            return once(resource, *args, **kwargs)

        with mock.patch.object(Resource, "once", blind_once):
            error = self.assertRaises(AssertionError, self.every_step)
        self.assertRegex(str(error), r"actual .*('ports': 3|'servers': 3|'volumes': 4)")

    def test_a_delete_after_a_crash_at_any_step_of_an_update_removes_everything(self):
        for step in itertools.count():
            with fast_lab() as lab:
                lab.apply(**inputs(1))
                if not lab.crash(step, lambda: lab.apply(**inputs(2))):
                    break
                result = lab.delete()
                self.assertEqual({}, lab.leaks(), f"step {step}: {result.record.reason}")
        self.assertGreater(step, 50)

    def test_going_back_after_a_crash_at_any_step_of_an_update_works(self):
        for step in itertools.count():
            with fast_lab() as lab:
                lab.apply(**inputs(1))
                if not lab.crash(step, lambda: lab.apply(**inputs(2))):
                    break
                result = lab.apply(**inputs(1))
                self.assertFalse(result.failed, f"step {step}: {result.record.reason}")
                self.assert_exact(lab, f"step {step}")
        self.assertGreater(step, 50)


FAULTS = [{"status": 429}, {"status": 503}, {"drop": "before"}, {"drop": "after"}]
