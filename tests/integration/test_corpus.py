"""Real templates that Heat validates draw no error, except where Heat could not build them."""

import contextlib
import csv

import mock
import testtools

from heatlite.engine import find_faults
from heatlite.plugin.registry import Registry
from heatlite.template.gather import gather
from heatlite.template.limits import Limits
from tests.shared import shared

#: Heat's validation does not look at these values, and its create refuses them.
#: By location, a pattern for the cause.
REAL_FAULTS = {
    "SUSE-caasp-openstack-heat-templates/caasp-stack.yaml:430": "'runcmd' can be a list only",
    "openstack-heat-templates/hot/software-config/example-templates/"
    "example-chef-template.yaml:36": "'config' must be a map",
    "syseleven-heat-examples/single-server-with-existing-floating-ip/"
    "example-env.yaml:3": "'floating_ip' must match",
    "openstack-heat-templates/hot/barbican/order.yaml:53": "not an ISO 8601 time in the future",
    "openstack-heat-templates/hot/barbican/secret.yaml:62": "not an ISO 8601 time in the future",
    # These rows lack the environment that maps the type of a group's members.
    "BBVA-heat-templates/scaling/"
    "scale_down_up_vm_cpu.yml:97": "unknown resource type 'OOScaling::MyServer'",
    "ktenzer-openstack-heat-templates/autoscale/"
    "autoscale.yaml:12": "unknown resource type 'OS::Nova::Server::Cirros'",
}
#: ONAP's environments hold instructions where the values belong. By cause, the files and lines.
PLACEHOLDERS = {
    "not 'normal or direct'": {
        "vFW_HPA/vFW/base_vfw.yaml": (256, 266, 275, 343, 352, 417, 426),
        "vFW_HPA/vFWCL/vFWSNK/base_vfw.yaml": (237, 247, 256, 324, 333),
        "vFW_HPA/vFWCL/vPKG/base_vpkg.yaml": (170, 179),
        "vFW_HPA/vFW_SRIOV_NIC/base_vfw.yaml": (259, 269, 278, 346, 355, 420, 429),
        "vLB_HPA/vLB_SRIOV_NIC/base_vlb.yaml": (274, 284, 293, 368, 377, 440, 449),
    },
    "'(ASSIGN A|PUT THE) PRIVATE ADDRESS .*' is not an IP address": {
        "vLB/base_vlb.yaml": (235, 325, 395),
        "vLB/dnsscaling.yaml": (162,),
        "vLBMS/base_vlb.yaml": (285, 393, 474),
        "vLBMS/dnsscaling.yaml": (177,),
        "vLB_CDS/vdns.yaml": (159,),
        "vLB_CDS/vlb.yaml": (203,),
        "vLB_CDS/vpkg.yaml": (164,),
        "vLB_HPA/base_vlb.yaml": (243, 333, 403),
        "vLB_HPA/dnsscaling.yaml": (162,),
        "vLB_HPA/vLB_SRIOV_NIC/base_vlb.yaml": (285, 378, 450),
    },
}
REAL_FAULTS |= {
    f"onap-demo/heat/{file}:{line}": cause
    for cause, files in PLACEHOLDERS.items()
    for file, lines in files.items()
    for line in lines
}
#: Heat refuses a get_attr whose path holds a parameter with no value, and accepts it with one.
VALID_WITH_VALUES = ["opentelekomcloud-infra-heat-templates/common/server.yaml"]


class CorpusTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.enterContext(contextlib.chdir(shared("corpus")))
        self.enterContext(
            mock.patch("heatlite.template.sources._fetch", side_effect=AssertionError("a URL"))
        )
        self.registry = Registry()

    def rows(self, verdict):
        with open("verdicts.tsv") as file:
            rows = [r for r in csv.DictReader(file, delimiter="\t") if r["verdict"] == verdict]
        self.assertNotEqual([], rows)
        return rows

    def has_all_types(self, row):
        return all(name in self.registry.types for name in row["types"].split(",") if name)

    def errors(self, row):
        environments = [row["environment"]] if row["environment"] else []
        definition = gather(row["template"], environments, {}, Limits())
        return [f for f in find_faults(definition, self.registry, Limits()) if not f.warning]

    def test_valid_templates_have_only_real_faults(self):
        found = {
            str(fault.location): fault.cause
            for row in self.rows("valid")
            for fault in self.errors(row)
            if self.has_all_types(row) or "is not supported" not in fault.cause
        }
        self.assertEqual(set(REAL_FAULTS), set(found), found)
        for location, cause in REAL_FAULTS.items():
            self.assertRegex(found[location], cause)

    def test_invalid_templates_are_refused(self):
        rows = filter(self.has_all_types, self.rows("invalid"))
        accepted = [row["template"] for row in rows if not self.errors(row)]
        self.assertEqual(VALID_WITH_VALUES, accepted)
