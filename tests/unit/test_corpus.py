"""Real templates that Heat validates draw no error, except where Heat could not build them."""

import contextlib
import csv

import mock
import testtools

from heatlite.engine.survey import find_faults
from heatlite.plugin.registry import Registry
from heatlite.template.gather import gather
from heatlite.template.limits import Limits
from tests.shared import shared

#: Heat's validation does not look at these values, and its create refuses them.
REAL_FAULTS = {
    "SUSE-caasp-openstack-heat-templates/caasp-stack.yaml:430": "'runcmd' can be a list only",
    "openstack-heat-templates/hot/software-config/example-templates/"
    "example-chef-template.yaml:36": "'config' must be a map",
    "syseleven-heat-examples/single-server-with-existing-floating-ip/"
    "example-env.yaml:3": "'floating_ip' must match",
}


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
        for location, words in REAL_FAULTS.items():
            self.assertIn(words, found[location])

    def test_invalid_templates_are_refused(self):
        rows = filter(self.has_all_types, self.rows("invalid"))
        self.assertEqual([], [row for row in rows if not self.errors(row)])
