"""Quotas, flavors, QoS specs and profiles, beyond the table of lives."""

from unittest import mock

import testtools

from heatlite.errors import HeatliteError
from heatlite.resources.cinder.qos import QosSpecs
from heatlite.resources.nova.flavor import AllFlavors
from heatlite.resources.quotas import services
from heatlite.resources.quotas.base import QuotaSets
from heatlite.scheduler import green
from heatlite.testing import Lab
from tests.lives.case import ref, resource
from tests.unit.engine.meanwhile import delayed, meanwhile

FAILS = resource("OS::Heat::TestResource", fail=True)


class LabTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab())
        self.project = self.lab.cloud.project_id

    def apply(self, **resources):
        stack = self.lab.apply({"resources": resources})
        self.assertFalse(stack.failed, stack.record.reason)

    def roll_back(self, **resources):
        last = FAILS | {"depends_on": list(resources)}
        stack = self.lab.apply({"resources": resources | {"last": last}}, rollback=True)
        self.assertEqual("ROLLBACK_COMPLETE", stack.record.state, stack.record.reason)

    def refusal(self, **resources):
        return str(self.assertRaises(HeatliteError, self.lab.plan, {"resources": resources}))

    def delete(self):
        stack = self.lab.delete()
        self.assertFalse(stack.failed, stack.record.reason)

    def id_of(self, name):
        return self.lab.resources()[name].physical_id


class QuotaTest(LabTest):
    def quota(self, service="Nova", **limits):
        return resource(f"OS::{service}::Quota", project=self.project, **limits)

    def sets(self, service="Nova"):
        return self.lab.cloud.collection(getattr(services, f"{service}Quotas"))

    def limits(self, *names, service="Nova"):
        return [self.sets(service).fetch(self.project)[name] for name in names]

    def test_every_limit_is_set_and_then_put_back(self):
        for service in ("Nova", "Cinder", "Neutron", "Octavia"):
            names = sorted(getattr(services, f"{service}Quota").declared().keys() - {"project"})
            self.sets(service).update(self.project, {names[0]: 7})
            before = self.sets(service).fetch(self.project)
            self.apply(quota=self.quota(service, **dict.fromkeys(names, 20)))
            self.assertEqual([20] * len(names), self.limits(*names, service=service))
            self.delete()
            self.assertEqual(before, self.sets(service).fetch(self.project))

    def test_a_limit_that_is_taken_out_goes_back_and_others_are_left_alone(self):
        self.sets().update(self.project, {"cores": 7})
        self.apply(quota=self.quota(cores=20, ram=0))
        self.apply(quota=self.quota(cores=30, ram=0))
        self.sets().update(self.project, {"instances": 3})
        self.apply(quota=self.quota(ram=0))
        self.assertEqual([7, 0, 3], self.limits("cores", "ram", "instances"))

    def test_a_project_follows_the_defaults_again(self):
        self.apply(quota=self.quota("Cinder", volumes=20))
        self.delete()
        self.lab.simulator.knobs.quotas["volumes"] = 5
        self.assertEqual([5], self.limits("volumes", service="Cinder"))

    def test_a_successor_inherits_the_value_from_before(self):
        self.sets().update(self.project, {"cores": 7})
        self.apply(old=self.quota(cores=20))
        self.roll_back(new=self.quota(cores=30))
        self.assertEqual([20], self.limits("cores"))
        self.apply(new=self.quota(cores=30))
        self.assertEqual([30], self.limits("cores"))
        self.delete()
        self.assertEqual([7], self.limits("cores"))

    def test_a_limit_that_two_stacks_set_follows_the_one_that_is_left(self):
        self.sets().update(self.project, {"cores": 7})
        cores = {"a": 20, "b": 30}
        for first, second in ("ab", "ba"):
            for name, value in cores.items():
                self.lab.apply({"resources": {"quota": self.quota(cores=value)}}, name=name)
            self.lab.delete(first)
            self.assertEqual([cores[second]], self.limits("cores"))
            self.lab.delete(second)
            self.assertEqual([7], self.limits("cores"))

    def test_a_slow_delete_does_not_bring_back_the_limit_of_a_stack_that_went_meanwhile(self):
        self.sets().update(self.project, {"cores": 7})
        for name, value in (("a", 20), ("b", 30)):
            self.lab.apply({"resources": {"quota": self.quota(cores=value)}}, name=name)
        self.enterContext(delayed("PUT", 10))
        # Another process would not wait for this one's lock on the project.
        self.enterContext(mock.patch.object(QuotaSets, "in_turn", lambda sets, key, task: task))
        with meanwhile(lambda: self.lab.delete("a")):
            green.pause(5)
            self.lab.delete("b")
        self.assertEqual([7], self.limits("cores"))

    def test_a_limit_goes_back_even_below_what_is_in_use(self):
        self.sets("Neutron").update(self.project, {"network": 0})
        self.apply(quota=self.quota("Neutron", network=20))
        self.lab.cloud.network.networks.create({})
        self.delete()
        self.assertEqual([0], self.limits("network", service="Neutron"))

    def test_a_project_that_is_gone_does_not_hold_up_the_delete(self):
        project = self.lab.simulator.add("project", "team")["id"]
        self.apply(quota=resource("OS::Nova::Quota", project="team", cores=1))
        self.lab.cloud.rest("identity").request("DELETE", f"/v3/projects/{project}")
        self.delete()

    def test_faults(self):
        self.assertIn("at least one of", self.refusal(quota=self.quota()))
        self.assertIn("quota cores", self.refusal(a=self.quota(cores=1), b=self.quota(cores=2)))


class FlavorTest(LabTest):
    def flavor(self, ram, **more):
        return resource("OS::Nova::Flavor", name="big", flavorid="b", vcpus=1, ram=ram, **more)

    def test_a_rollback_brings_back_one_that_made_way(self):
        self.apply(flavor=self.flavor(64, is_public=False, extra_specs={"a": 1}))
        self.roll_back(flavor=self.flavor(128))
        flavors = self.lab.cloud.collection(AllFlavors)
        found = flavors.fetch("b")["ram"], flavors.extra_specs("b"), flavors.tenants("b")
        self.assertEqual((64, {"a": "1"}, [self.project]), found)

    def test_someone_elses_is_neither_taken_nor_deleted(self):
        self.lab.simulator.add("flavor", "big")
        self.assertTrue(self.lab.apply({"resources": {"flavor": self.flavor(64)}}).failed)
        self.delete()
        self.assertEqual(512, self.lab.cloud.collection(AllFlavors).find("big")["ram"])

    def test_a_public_one_refuses_tenants(self):
        self.assertIn("is_public", self.refusal(flavor=self.flavor(64, tenants=[self.project])))


class QosTest(LabTest):
    def test_a_type_moves_to_other_specs_and_back_on_a_rollback(self):
        def linked(name):
            link = resource("OS::Cinder::QoSAssociation", qos_specs=ref(name), volume_types=["ssd"])
            specs = resource("OS::Cinder::QoSSpecs", specs={"a": 1})
            return {"slow": specs, "fast": specs, "link": link}

        def types():
            specs = self.lab.cloud.collection(QosSpecs)
            return [specs.types(self.id_of(name)) for name in ("slow", "fast")]

        ssd = self.lab.simulator.add("volume type", "ssd")["id"]
        self.apply(**linked("slow"))
        self.roll_back(**linked("fast"))
        self.assertEqual([[ssd], []], types())
        self.apply(**linked("fast"))
        self.assertEqual([[], [ssd]], types())
        self.apply(**linked("fast") | {"link": resource("OS::Heat::None")})
        self.assertEqual([[], []], types())


class OctaviaTest(LabTest):
    def offered(self, data, **more):
        own = {"provider_name": "amphora", "flavor_data": data, **more}
        flavor = resource("OS::Octavia::Flavor", name="ha", flavor_profile=ref("profile"))
        return {"profile": resource("OS::Octavia::FlavorProfile", **own), "flavor": flavor}

    def test_a_profile_in_use_can_only_be_renamed(self):
        self.apply(**self.offered("{}"))
        self.apply(**self.offered("{}", name="renamed"))
        self.assertIn("in use (by ha)", self.refusal(**self.offered('{"a": 1}')))

    def test_constraints_find_only_what_exists(self):
        for constraint, noun in {
            "cinder.qos_specs": "QoS specification",
            "octavia.flavorprofile": "flavor profile",
            "octavia.availabilityzoneprofile": "zone profile",
            "neutron.lbaas.listener": "listener",
            "neutron.lbaas.loadbalancer": "load balancer",
            "neutron.lbaas.pool": "pool",
            "neutron.lbaas.provider": None,
        }.items():
            if noun:
                self.lab.simulator.add(noun, "amphora")
            rules = [{"custom_constraint": constraint}]
            template = {"parameters": {"p": {"type": "string", "constraints": rules}}}
            self.lab.plan(template, parameters={"p": "amphora"})
            error = self.assertRaises(HeatliteError, self.lab.plan, template, parameters={"p": "x"})
            self.assertIn("there is no", str(error))
