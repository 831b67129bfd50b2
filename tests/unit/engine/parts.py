"""Pieces of templates, and a base for tests that look at what the cloud holds afterwards."""

import itertools

from heatlite.engine import Address, parse_moves
from heatlite.testing.lifecycle import fast_lab
from tests.unit.engine.base import EngineTest, ref, refused_untouched, server, thing

RANGE, OTHER_RANGE = "10.8.0.0/24", "10.9.0.0/24"


def of(type_name, **properties):
    return {"type": type_name, "properties": properties}


def network():
    return of("OS::Neutron::Net")


def subnet(cidr=RANGE, **properties):
    return of("OS::Neutron::Subnet", **{"network": ref("net"), "cidr": cidr} | properties)


def port(**properties):
    return of("OS::Neutron::Port", **{"network": "private"} | properties)


def server_on(port_name, **properties):
    return server(networks=[{"port": ref(port_name)}], **properties)


def disk(volume_id, goes_along=False):
    """The property that gives a server a data volume."""
    device = {"volume_id": volume_id, "boot_index": -1, "delete_on_termination": goes_along}
    return {"block_device_mapping_v2": [device | {"device_name": "vdb"}]}


def kept(resource, policy="Retain"):
    return resource | {"deletion_policy": policy}


def bad(*after):
    return thing(after, fail=True)


def group(member, count=2, **rolling):
    definition = of("OS::Heat::ResourceGroup", count=count, resource_def=member)
    return definition | ({"update_policy": {"rolling_update": rolling}} if rolling else {})


def scaling(member, size=1, **more):
    """The group `g`, with the policies `down` and `up`."""

    def policy(step):
        adjustment = {"adjustment_type": "change_in_capacity", "scaling_adjustment": step}
        return of("OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("g"), **adjustment)

    sizes = {"min_size": 0, "max_size": 5, "desired_capacity": size}
    members = of("OS::Heat::AutoScalingGroup", resource=member, **sizes, **more)
    return {"g": members, "down": policy(-1), "up": policy(1)}


def taking(*names, **resources):
    """A nested template with those parameters."""
    return {"parameters": {name: {"type": "string"} for name in names}, "resources": resources}


def param(name):
    return {"get_param": name}


def attr(*path):
    return {"get_attr": list(path)}


def moves(text):
    return parse_moves(text, "moves.yaml")


class CloudTest(EngineTest):
    def new_lab(self, types=None, **settings):
        return self.enterContext(self._brisk_lab(types, **settings))

    def _brisk_lab(self, types=None, **settings):
        return fast_lab(types={"Test::Thing": self._thing_type(), **(types or {})}, **settings)

    def held(self, kind):
        return self.lab.simulator.inventory()[kind]

    def census(self):
        return {kind: len(ids) for kind, ids in self.lab.leaks().items()}

    def paths(self, name):
        """Those of the resources of that name, at any depth."""
        return [path for path in self.ids() if Address.parse(path)[-1] == name]

    def users(self, volume_id):
        return [one["server_id"] for one in self.held("volumes")[volume_id]["attachments"]]

    def refused(self, template, **inputs):
        return refused_untouched(self, self.lab.apply, template, **inputs)

    def fail_to_apply(self, template, **inputs):
        result = self.lab.apply(template, **inputs)
        self.assertEqual("FAILED", result.record.status, result.record.reason)
        return result

    def succeed(self, outcome):
        self.assertFalse(outcome.stack.failed, outcome.stack.record.reason)
        return outcome

    def assert_settled(self, template, **inputs):
        plan = self.lab.plan(template, **inputs)
        self.assertEqual(([], None), (plan.changes, plan.refusal))
        self.assertEqual([], self.lab.engine.drift("test"))

    def assert_deletes_cleanly(self):
        self.succeed(self.lab.engine.delete("test"))
        self.assertEqual({}, self.lab.leaks())

    def crashes(self, prepare, operation, stride=1):
        """Yield once for each step, in a new lab where `operation` was killed at that step."""
        first = self.lab
        for step in itertools.count(0, stride):
            self.things.clear()
            with self._brisk_lab() as self.lab:
                prepare()
                if not self.lab.crash(step, operation):
                    break
                yield f"step {step}"
        self.lab = first
        self.assertGreater(step, 2)
