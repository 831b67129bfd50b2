import json
import tempfile
from pathlib import Path

import testtools

from heatlite.api import template_versions
from heatlite.api.resource_types import Types, schema_of, template_for
from heatlite.api.validation import ResourceTypeUnavailable, validate
from heatlite.errors import Refused
from heatlite.plugin.registry import Registry
from heatlite.template.limits import Limits
from heatlite.template.model import parse_template
from tests.shared import shared
from tests.unit.api.test_inputs import VERSION, inputs, output, read, showing, using

RANDOM = "OS::Heat::RandomString"


def everything(service):
    return True


def operators(test):
    folder = Path(test.enterContext(tempfile.TemporaryDirectory()))
    (folder / "site.yaml").write_text("resource_registry: {Site::Kid: kid.template}")
    (folder / "kid.template").write_text(json.dumps(showing("a", "b", hidden="b")))
    return inputs(folder)


class TypesTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        limits = Limits(max_expression_seconds=0.1)
        self.types = Types(Registry(), operators(self).operators, limits)

    def test_the_list_is_filtered(self):
        def listed(**filters):
            return [kind.name for kind in self.types.listing(**filters)]

        self.assertEqual([*Registry().types.names(), "Site::Kid"], listed())
        self.assertEqual([RANDOM], listed(name="OS::Heat::Ra.d", support_status="SUPPORTED"))
        for nothing in ({"name": "Random"}, {"name": "("}, {"support_status": "HIDDEN"}):
            self.assertEqual([], listed(**nothing))
        self.assertEqual([], listed(version="5.0.0"))
        self.assertRaisesRegex(Refused, "support_status", listed, support_status="x")
        self.assertRaisesRegex(Refused, "too long", listed, name="(.*.*)*!")

    def test_a_schema_has_heats_shape(self):
        shown = schema_of(self.types.get(RANDOM))
        length = shown["properties"]["length"]
        self.assertEqual(
            {
                "type": "integer",
                "description": length["description"],
                "default": 32,
                "required": False,
                "constraints": [{"range": {"min": 1, "max": 512}}],
                "update_allowed": False,
                "immutable": False,
            },
            length,
        )
        self.assertIn("class", shown["properties"]["character_classes"]["schema"]["*"]["schema"])
        self.assertEqual("string", shown["attributes"]["value"]["type"])

    def test_aliases_and_the_operators_types_are_found_and_nothing_else(self):
        self.assertEqual("network", self.types.get("OS::Quantum::Net").service)
        properties = schema_of(self.types.get("Site::Kid"))["properties"]
        self.assertEqual(["-", None], [properties[name].get("default") for name in "ab"])
        for name in ("No::Such", "kid.template", "OS::Trove::Instance", "template", ""):
            self.assertIsNone(self.types.get(name), name)

    def test_the_template_for_every_type_is_well_formed(self):
        for kind in self.types.listing():
            for hot in (False, True):
                text = json.dumps(template_for(kind, hot))
                self.assertEqual((), parse_template(text, kind.name, Limits()).faults)

    def test_a_generated_template_stands_in_for_its_type(self):
        for hot in (False, True):
            wrapper = template_for(self.types.get(RANDOM), hot)
            template = using("w.yaml")
            template["outputs"]["o"]["value"] = {"get_attr": ["k", "value"]}
            given = {"length": 5, "salt": "", "character_sequences": []}
            template["resources"]["k"]["properties"] = given
            found = read(template=template, files={"w.yaml": json.dumps(wrapper)})
            self.assertEqual(5, len(output(found)))


class VersionsTest(testtools.TestCase):
    def test_every_version_lists_its_functions(self):
        for version in template_versions.versions():
            for name in (version["version"], *version["aliases"]):
                listed = template_versions.functions_of(name, with_conditions=True)
                self.assertTrue(listed and all(one["description"] for one in listed))
        self.assertIsNone(template_versions.functions_of("heat_template_version.never"))

    def test_they_are_those_of_heat(self):
        recorded = json.loads(shared("conformance", "template-versions.json").read_text())
        self.assertEqual(len(recorded), len(template_versions.versions()))
        for date, facts in recorded.items():
            for conditions in (False, True):
                listed = template_versions.functions_of(
                    f"{facts['version_key']}.{date}", conditions
                )
                wanted = {
                    *facts["functions"],
                    *(facts["condition_functions"] if conditions else ()),
                }
                self.assertEqual(wanted, {one["functions"] for one in listed})


class ValidationTest(testtools.TestCase):
    def validate(self, has_service=everything, show_nested=True, **body):
        definition = operators(self).definition_of(body)
        return validate(definition, Registry(), Limits(), has_service, show_nested)

    def test_parameters_are_described_with_the_values_as_they_were_written(self):
        rules = [
            {"length": {"min": 1}, "description": "one"},
            {"allowed_pattern": "a.*", "description": "two"},
            {"allowed_values": ["a"]},
            {"custom_constraint": "nova.flavor"},
        ]
        steps = [{"range": {"max": 9}}, {"modulo": {"step": 2, "offset": 1}}]
        declared = {
            "s": {"type": "string", "hidden": True, "tags": ["t"], "constraints": rules},
            "n": {"type": "number", "default": "3", "label": "N", "constraints": steps},
            "l": {"type": "comma_delimited_list", "default": "a", "description": "Some."},
        }
        groups = [{"label": "g", "parameters": ["s"]}]
        self.assertEqual(
            {
                "Description": "No description",
                "ParameterGroups": groups,
                "Parameters": {
                    "s": {"Type": "String", "Description": "", "NoEcho": "true", "Label": "s"}
                    | {"Tags": ["t"], "MinLength": 1, "AllowedPattern": "a.*"}
                    | {"AllowedValues": ["a"], "CustomConstraint": "nova.flavor"}
                    | {"ConstraintDescription": "one two"},
                    "n": {"Type": "Number", "Description": "", "NoEcho": "false", "Label": "N"}
                    | {"Default": "3", "Value": "5", "MaxValue": 9, "Step": 2, "Offset": 1},
                    "l": {"Type": "CommaDelimitedList", "Description": "Some.", "NoEcho": "false"}
                    | {"Label": "l", "Default": "x,y"},
                },
                "Environment": {
                    "parameters": {"n": "5"},
                    "parameter_defaults": {"l": "x,y"},
                    "resource_registry": {"resources": {}},
                    "event_sinks": [],
                },
            },
            self.validate(
                template={**VERSION, "parameters": declared, "parameter_groups": groups},
                parameters={"n": "5"},
                environment={"parameter_defaults": {"l": "x,y"}},
            ),
        )

    def test_nested_parameters_are_shown_on_request(self):
        group = {"count": 3, "resource_def": {"type": "k.yaml"}}
        resources = {
            "k": {"type": "k.yaml", "properties": {"a": "passed"}},
            "g": {"type": "OS::Heat::ResourceGroup", "properties": group},
            "site": {"type": "Site::Kid"},
        }
        body = {
            "template": {**VERSION, "resources": resources},
            "files": {"k.yaml": json.dumps(showing("a"))},
        }
        self.assertNotIn("NestedParameters", self.validate(show_nested=False, **body))
        shown = self.validate(**body)
        nested = shown["NestedParameters"]
        self.assertEqual("passed", nested["k"]["Parameters"]["a"]["Value"])
        self.assertEqual(["0"], list(nested["g"]["NestedParameters"]))
        self.assertEqual("******", nested["site"]["Parameters"]["b"]["Default"])
        self.assertEqual(
            {"resources": {}, "k.yaml": "k.yaml"}, shown["Environment"]["resource_registry"]
        )

    def test_errors_and_missing_services_are_refused(self):
        with self.assertRaisesRegex(Refused, "unknown resource type 'No::Such'"):
            self.validate(template=using("No::Such"))
        files = {
            "k.yaml": json.dumps({**VERSION, "resources": {"n": {"type": "OS::Neutron::Net"}}})
        }
        template = {**VERSION, "resources": {"k": {"type": "k.yaml"}}}
        with self.assertRaisesRegex(ResourceTypeUnavailable, "HEAT-E99001 k.n: .* network service"):
            self.validate(lambda service: False, template=template, files=files)
