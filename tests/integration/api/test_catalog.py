import json
import tempfile
from pathlib import Path

import mock
import testtools

from heatlite.api.responses import template_versions
from heatlite.api.responses.resource_types import Types, schema_of, template_for
from heatlite.api.responses.validation import ResourceTypeUnavailable, validate
from heatlite.cloud.cloud import Cloud
from heatlite.errors import Refused
from heatlite.plugin.registry import Registry
from heatlite.template.limits import Limits
from heatlite.template.model import parse_template
from tests.integration.api.base import ServiceTest, hot
from tests.integration.api.test_inputs import VERSION, inputs, output, read, showing, using
from tests.shared import shared

RANDOM = "OS::Heat::RandomString"


def everything(service):
    return True


def operators(test, folder=None):
    folder = folder or Path(test.enterContext(tempfile.TemporaryDirectory()))
    folder.mkdir(exist_ok=True)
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
        for name in ("No::Such", "kid.template", "OS::Senlin::Cluster", "template", ""):
            self.assertIsNone(self.types.get(name), name)

    def test_the_template_for_every_type_is_well_formed(self):
        for kind in self.types.listing():
            for is_hot in (False, True):
                text = json.dumps(template_for(kind, is_hot))
                self.assertEqual((), parse_template(text, kind.name, Limits()).faults)

    def test_a_generated_template_stands_in_for_its_type(self):
        for is_hot in (False, True):
            wrapper = template_for(self.types.get(RANDOM), is_hot)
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

    def test_a_property_that_a_nested_template_lacks_counts_only_at_the_top(self):
        holder = {**VERSION, "resources": {"k": {"type": "k.yaml", "properties": {"x": 1}}}}
        files = {"k.yaml": json.dumps(VERSION), "holder.yaml": json.dumps(holder)}
        with self.assertRaisesRegex(Refused, "no parameter 'x'"):
            self.validate(template=holder, files=files)
        [nested] = self.validate(template=using("holder.yaml"), files=files)[
            "NestedParameters"
        ].values()
        self.assertEqual(["k"], list(nested["NestedParameters"]))

    def test_errors_and_missing_services_are_refused(self):
        with self.assertRaisesRegex(Refused, "unknown resource type 'No::Such'"):
            self.validate(template=using("No::Such"))
        files = {
            "k.yaml": json.dumps({**VERSION, "resources": {"n": {"type": "OS::Neutron::Net"}}})
        }
        template = {**VERSION, "resources": {"k": {"type": "k.yaml"}}}
        with self.assertRaisesRegex(ResourceTypeUnavailable, "HEAT-E99001 k.n: .* network service"):
            self.validate(lambda service: False, template=template, files=files)


class RoutesTest(ServiceTest):
    def test_each_caller_sees_the_types_that_they_can_use(self):
        member, admin = (self.client(user).get("/resource_types") for user in ("demo", "admin"))
        self.assertIn("OS::Nova::Server", member["resource_types"])
        only_admins = {*admin["resource_types"]} - {*member["resource_types"]}
        self.assertIn("OS::Keystone::User", only_admins)
        self.demo.get("/resource_types/OS::Keystone::User", 403)
        body = {"template": hot({"u": {"type": "OS::Keystone::User"}})}
        self.demo.request("POST", "/validate", body, 403)

    def test_a_type_whose_service_is_missing_is_left_out_unless_that_is_ignored(self):
        self.enterContext(mock.patch.object(Cloud, "has", lambda _, name: name != "network"))
        self.assertEqual(
            [], self.demo.get("/resource_types?name=OS::Neutron::Net")["resource_types"]
        )
        body = {"template": hot({"n": {"type": "OS::Neutron::Net"}})}
        refused = self.demo.request("POST", "/validate", body, 400).json["error"]
        self.assertEqual("ResourceTypeUnavailable", refused["type"])
        self.demo.request("POST", "/validate?ignore_errors=99001", body, 200)
        self.demo.request("POST", "/validate?ignore_errors=1", body, 400)

    def test_a_type_is_shown_with_its_description_and_as_a_template(self):
        get = self.demo.get
        (listed,) = get(f"/resource_types?name={RANDOM}&with_description=True")["resource_types"]
        shown = get(f"/resource_types/{RANDOM}?with_description=True")
        self.assertEqual(listed, {key: shown[key] for key in ("resource_type", "description")})
        self.assertIn("Resources", get(f"/resource_types/{RANDOM}/template"))
        self.assertIn("resources", get(f"/resource_types/{RANDOM}/template?template_type=hot"))
        get(f"/resource_types/{RANDOM}/template?template_type=x", 400)
        get("/resource_types/No::Such", 404)

    def test_versions_are_listed_and_an_unknown_one_is_refused_in_heats_words(self):
        latest = self.demo.get("/template_versions")["template_versions"][-1]["version"]
        for flag in (False, True):
            found = self.demo.get(
                f"/template_versions/{latest}/functions?with_condition_func={flag}"
            )
            self.assertEqual(flag, "and" in [f["functions"] for f in found["template_functions"]])
        self.demo.get("/template_versions/none/functions", 404)
        reply = self.demo.request(
            "POST", "/validate", {"template": "heat_template_version: x"}, 400
        )
        self.assertIn("The template version is invalid", reply.json["error"]["message"])

    def test_the_template_of_an_operators_type_is_not_given_out(self):
        operators(self, self.folder / "environment.d")
        self.restart()
        url = self.demo.create(using("Site::Kid"))
        self.demo.get(self.demo.resources(url)["k"]["links"][-1]["href"] + "/template", 403)
        self.assertEqual({}, self.demo.get(url + "/files"))
