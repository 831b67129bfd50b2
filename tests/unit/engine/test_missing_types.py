"""Types that the cloud, heatlite or Heat itself has no use for."""

import json

from heatlite.engine import UNATTENDED
from heatlite.plugin.registry import Registry
from heatlite.template.aliases import real_name
from tests.integration.resources.heat_base import HeatTypeTest, attr, resource, template
from tests.shared import shared
from tests.unit.engine.base import server, stack, volume
from tests.unit.template.checking import faults, hot


def said_of(type_name):
    """What `validate` says of a resource's type."""
    found = faults(hot(f"resources:\n  r:\n    type: {type_name}"))
    return " ".join(one for one in found if one.startswith("t.yaml:4:"))


class MissingTypeTest(HeatTypeTest):
    def test_a_missing_service_is_refused_once_for_each_line(self):
        self.lab.simulator.knobs.absent.add("block-storage")
        document = hot("""
            resources:
              data: {type: OS::Cinder::Volume, properties: {size: 1}}
              group: {type: OS::Nova::ServerGroup}
              many:
                type: OS::Heat::ResourceGroup
                properties:
                  count: 3
                  resource_def: {type: OS::Cinder::Volume, properties: {size: 1}}
            """)
        lacking = "needs the block-storage service (Cinder), which this cloud lacks"
        self.assertEqual(
            [
                f"template.yaml:3: data (OS::Cinder::Volume) {lacking}",
                f"template.yaml:9: many.0 (OS::Cinder::Volume) {lacking}",
            ],
            self.refusal(document).splitlines(),
        )
        self.assertEqual([], self.changing_calls())

    def test_a_delete_names_the_resource_whose_service_has_gone(self):
        self.apply(stack(data=volume()))
        self.lab.simulator.knobs.absent.add("block-storage")
        self.lab.restart()
        self.assertIn("deleting data (OS::Cinder::Volume) needs", self.refusal(stack(s=server())))

    def test_each_of_heats_types_is_built_or_retired(self):
        heat = json.loads(shared("conformance", "resource-types.json").read_text())
        installed = Registry().types
        for name, facts in heat.items():
            if name in installed or real_name(name) in installed or name.endswith("*"):
                continue
            facts = heat.get(facts.get("alias_of"), facts)
            is_retired = facts["support"]["status"] == "HIDDEN" and not facts["properties"]
            self.assertTrue(is_retired, name)
            self.assertIn("has retired", said_of(name), name)

    def test_a_misspelt_name_gets_the_nearest(self):
        for wrong, right in (
            ("OS::Keystone::Usr", "OS::Keystone::User"),
            ("OS::Glance::WebImages", "OS::Glance::WebImage"),
            ("AWS::S3::Buckets", "AWS::S3::Bucket"),
            ("OS::Neutron::LBaaS::Listner", "Listener"),
            ("OS::Quantum::Subnets", "Subnet"),
            ("OS::Trove::Instanse", "OS::Trove::Instance"),
        ):
            self.assertRegex(said_of(wrong), f"unknown resource type .*did you mean .*{right}'")

    def test_only_the_service_creates_a_retired_type_which_builds_nothing_and_warns(self):
        document = template({"p": resource("OS::Quantum::Pool", vip={})}, vip=attr("p", "vip", "a"))
        refusal = self.refusal(document)
        self.assertIn("retired type 'OS::Neutron::Pool': use OS::Octavia::Pool, or map", refusal)
        self.apply(document, observer=UNATTENDED)
        (warning,) = self.lab.plan(document).warnings
        self.assertIn("retired the type 'OS::Neutron::Pool', so 'p' builds nothing", warning)
        self.assertEqual({"vip": None}, self.apply(document).outputs)
        self.assertEqual([], self.changing_calls())
