"""What editors and pre-commit are given."""

import csv
import functools
import json
from pathlib import Path

import jsonschema
import mock
import yaml

from heatlite.cli.display.template_schema import template_schema
from heatlite.engine import find_faults
from heatlite.plugin import Resource, Schema, prop
from heatlite.plugin.registry import Registry
from heatlite.template import document
from heatlite.template.gather import gather
from heatlite.template.limits import Limits
from tests.integration.cli.base import CommandTest, volume
from tests.shared import shared

PROJECT = Path(__file__).parents[3]


@functools.cache
def validator():
    return jsonschema.Draft7Validator(template_schema(Registry()))


def hot(**resources):
    return {"heat_template_version": "wallaby", "resources": resources}


class SchemaTest(CommandTest):
    def complaints(self, file):
        source = document.parse(Path(file).read_text(), str(file), Limits())
        return [error.json_path for error in validator().iter_errors(source)]

    def test_it_is_a_json_schema(self):
        jsonschema.Draft7Validator.check_schema(self.heatlite("schema").json)

    def test_it_accepts_the_examples(self):
        for name in ("cluster.yaml", "cloudformation.yaml", "parts/node.yaml", "plugin/stack.yaml"):
            self.assertEqual([], self.complaints(PROJECT / "examples" / name), name)

    def test_it_accepts_the_public_templates_that_validate_does(self):
        corpus = shared("corpus")
        self.enterContext(
            mock.patch("heatlite.template.sources._fetch", side_effect=AssertionError)
        )
        with open(corpus / "verdicts.tsv") as file:
            rows = csv.DictReader(file, delimiter="\t")
            files = {str(corpus / row["template"]) for row in rows if row["verdict"] == "valid"}
        self.assertGreater(len(files), 300)
        for file in filter(self.complaints, sorted(files)):
            faults = find_faults(gather(file, [], {}, Limits()), Registry(), Limits())
            self.assertFalse(all(fault.warning for fault in faults), (file, self.complaints(file)))

    def test_it_finds_mistakes(self):
        port = {"type": "OS::Neutron::Port", "properties": {"network": "n"}}
        self.assertTrue(validator().is_valid(hot(v=volume(size={"get_param": "p"}), p=port)))
        cfn_volume = {"Type": "OS::Cinder::Volume", "Properties": {"sise": 1}}
        for template in (
            hot(v=volume(sise=1)),
            hot(v=volume(size=0)),
            hot(v=volume(size="large")),
            hot(v=volume(size={"get_parm": "p"})),
            hot(v=volume() | {"depends": "p"}),
            hot(p=port | {"properties": {"network": "n", "fixed_ips": [{"ip": "a"}]}}),
            hot(d={"type": "OS::Heat::Value", "properties": {"type": "string"}}),
            hot(d={"type": "OS::Heat::Value", "properties": {"value": 1, "type": "text"}}),
            hot() | {"heat_template_version": "2000-01-01"},
            hot() | {"parameters": {"p": {"type": "text"}}},
            {"AWSTemplateFormatVersion": "2010-09-09", "Resources": {"v": cfn_volume}},
        ):
            self.assertFalse(validator().is_valid(template), template)

    def test_it_knows_the_types_of_other_plugins(self):
        class Mine(Resource):
            class Properties(Schema):
                colour: str = prop("Its colour.")

        schema = template_schema(Registry({"My::Type": Mine}))
        self.assertIn("Its colour. (string; required; a change replaces", json.dumps(schema))
        wrong = hot(r={"type": "My::Type", "properties": {"color": "red"}})
        self.assertFalse(jsonschema.Draft7Validator(schema).is_valid(wrong))


class HookTest(CommandTest):
    def setUp(self):
        super().setUp()
        [hook] = yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text())
        self.entry = hook["entry"].removeprefix("heatlite ")
        self.template({"v": volume()}, "good.yaml")
        self.write("env.yaml", {"parameters": {"note": "heat_template_version: 1"}})

    def test_files_that_are_no_templates_are_passed_over(self):
        self.write("heat.schema.json", self.heatlite("schema").stdout)
        result = self.heatlite(f"{self.entry} env.yaml heat.schema.json good.yaml")
        self.assertEqual("good.yaml is valid\n", result.stdout)
        self.heatlite("validate env.yaml good.yaml", status=2)

    def test_every_faulty_template_is_reported(self):
        self.write("syntax.yaml", "heat_template_version: wallaby\nresources: {\n")
        self.write("cfn.json", '{"AWSTemplateFormatVersion": "2010-09-09", "Resource": {}}')
        line = f"{self.entry} syntax.yaml cfn.json missing.yaml good.yaml -f json"
        found = self.heatlite(line, status=2).json
        files = [fault["file"] for fault in found["faults"]]
        self.assertEqual(["syntax.yaml", "cfn.json", "missing.yaml"], files)


class NarrowTerminalTest(CommandTest):
    def test_types_fit_a_terminal_and_reach_a_pipe_whole(self):
        self.enterContext(mock.patch.dict("os.environ", COLUMNS="50"))
        for line in ("types", "types OS::Nova::Server"):
            fitted, whole = (self.heatlite(line, terminal=tty).stdout for tty in (True, False))
            self.assertLessEqual(max(map(len, fitted.splitlines())), 50)
            self.assertGreater(max(map(len, whole.splitlines())), 100)
        self.assertEqual("".join(whole.split()), "".join(fitted.split()))
