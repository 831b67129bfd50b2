"""Real templates that Heat validates draw no error, except where Heat could not build them."""

import contextlib
import csv
import re

import mock
import testtools

from heatlite.engine.survey import find_faults
from heatlite.plugin.registry import Registry
from heatlite.template.gather import gather
from heatlite.template.limits import Limits
from tests.shared import shared

#: Heat's validation does not look at these values, and its create refuses them.
#: By a pattern for the location, a pattern for the cause.
REAL_FAULTS = {
    r"SUSE-.*/caasp-stack.yaml:430": "'runcmd' can be a list only",
    r".*/example-chef-template.yaml:36": "'config' must be a map",
    r"syseleven-.*-existing-floating-ip/example-env.yaml:3": "'floating_ip' must match",
    # These rows lack the environment that maps the type of a group's members.
    r"BBVA-.*/scale_down_up_vm_cpu.yml:97": "unknown resource type 'OOScaling::MyServer'",
    r"ktenzer-.*/autoscale.yaml:12": "unknown resource type 'OS::Nova::Server::Cirros'",
    # Their environments hold instructions where the values belong.
    r"onap-demo/heat/(vFW_HPA|vLB\w*)/.*": "not 'normal or direct'"
    "|'(ASSIGN A|PUT THE) PRIVATE ADDRESS .*' is not an IP address",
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
        for place, cause in REAL_FAULTS.items():
            locations = [location for location in found if re.fullmatch(place, location)]
            self.assertNotEqual([], locations, place)
            for location in locations:
                self.assertRegex(found.pop(location), cause)
        self.assertEqual({}, found)

    def test_invalid_templates_are_refused(self):
        rows = filter(self.has_all_types, self.rows("invalid"))
        accepted = [row["template"] for row in rows if not self.errors(row)]
        self.assertEqual(VALID_WITH_VALUES, accepted)
