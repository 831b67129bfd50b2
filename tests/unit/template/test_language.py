"""The language at work in stacks."""

import hashlib
import json
from pathlib import Path

import testtools

from heatlite.plugin import Unknown, convert_parameter
from heatlite.template.secrets import Secrets
from tests.unit.engine.base import Asker
from tests.unit.template.cases import mismatch
from tests.unit.template.checking import LabTest, faults, hot, value


class HeatAnswersTest(testtools.TestCase):
    """The cases are model-written; the answers are those of Heat 27.0.1."""

    def test_edge_cases_give_the_answers_that_were_recorded_from_heat(self):
        lines = Path(__file__).with_name("heat_answers.jsonl").read_text().splitlines()
        cases = [json.loads(line) for line in lines]
        self.assertNotEqual([], cases)
        self.assertEqual({}, {c["template"]: found for c in cases if (found := mismatch(c))})


class DeparturesTest(LabTest):
    def test_what_heat_fails_on_by_accident_is_built(self):
        template = hot("""
            parameters:
              pin: {type: string, default: 12, constraints: [length: {min: 2}]}
              hosts:
                type: comma_delimited_list
                default: 192.0.2.1,192.0.2.2
                constraints: [custom_constraint: ip_addr]
            outputs:
              o: {value: {yaql: {expression: $.data.items(), data: {pin: {get_param: pin}}}}}
        """)
        self.assertEqual({"o": [["pin", "12"]]}, self.outputs(template))
        self.assertIn(
            "t.yaml:7: hosts: ", faults(template, parameters={"hosts": "192.0.2.1,x"})[-1]
        )

    def test_a_parameter_without_a_value_may_be_named_as_encrypted(self):
        case = {
            "template": "{heat_template_version: wallaby, parameters: {p: {type: string, default: a}},"
            " outputs: {o: {value: {get_param: p}}}}",
            "environment": "{encrypted_param_names: [p]}",
            "outputs": {"o": "a"},
        }
        self.assertIsNone(mismatch(case))


class FunctionsTest(LabTest):
    def test_str_replace_takes_longer_placeholders_first_and_never_rescans(self):
        params = {"ab": "bcd", "bcd": "ab", "M": {"b": [1], "a": None}}
        call = {"str_replace": {"template": "abcd ab M", "params": params}}
        self.assertEqual(
            {"o": 'aab bcd {"a": null, "b": [1]}'},
            self.outputs({"outputs": {"o": {"value": call}}}),
        )

    def test_an_output_that_fails_is_null_and_harms_no_other(self):
        outputs = {"bad": {"value": {"str_split": [",", "a", 3]}}, "good": {"value": 1}}
        stack = self.lab.apply({"outputs": outputs}).record
        self.assertEqual("CREATE_COMPLETE", stack.state)
        self.assertEqual([None, 1], [stack.outputs[name]["value"] for name in outputs])
        self.assertIn("the index must be from 0 to 0", stack.outputs["bad"]["error"])

    def test_a_failed_stack_has_the_outputs_that_resolve(self):
        template = hot("""
            resources:
              good: {type: OS::Heat::Value, properties: {value: 1}}
              bad: {type: OS::Heat::TestResource, depends_on: good, properties: {fail: true}}
            outputs:
              good: {value: {get_attr: [good, value]}}
              bad: {value: {str_split: [",", a, 3]}}
        """)
        stack = self.lab.apply(template)
        self.assertEqual("CREATE_FAILED", stack.record.state)
        self.assertEqual(1, stack.outputs["good"])
        self.assertIsNone(stack.record.outputs["bad"]["value"])
        self.assertEqual(["bad"], list(stack.output_errors))

    def test_select_takes_a_number_or_a_string_and_a_missing_key_is_empty(self):
        calls = [[1, ["a", "b"]], ["1", ["a", "b"]], ["k", {"k": "v"}], ["x", {"k": "v"}]]
        outputs = {"o": {"Value": [{"Fn::Select": call} for call in calls]}}
        template = json.dumps({"AWSTemplateFormatVersion": "2010-09-09", "Outputs": outputs})
        self.assertEqual({"o": ["b", "b", "v", ""]}, self.outputs(template))

    def test_a_branch_that_is_not_taken_adds_no_dependency(self):
        template = hot("""
            resources:
              a: {type: Test::Box, properties: {text: {if: [true, x, {get_resource: b}]}}}
              b: {type: Test::Box, depends_on: a}
        """)
        self.assertEqual([], faults(template))
        self.assertEqual({}, self.outputs(template))

    def test_text_beyond_ascii_survives_in_parameters_constraints_and_faults(self):
        template = hot("""
            parameters:
              größe: {type: string, constraints: [{allowed_values: [雪, é], description: 天気}]}
            outputs: {ö: {value: {get_param: größe}}}
        """)
        self.assertEqual({"ö": "雪"}, self.outputs(template, parameters={"größe": "雪"}))
        self.assertEqual(
            ["t.yaml:3: parameter 'größe' must be one of 雪, é (天気); it is '雨'"],
            faults(template, parameters={"größe": "雨"}),
        )

    def test_pseudo_parameters_tell_of_the_stack(self):
        names = ("OS::stack_name", "OS::stack_id", "OS::project_id")
        stack = self.lab.apply({"outputs": {n: {"value": {"get_param": n}} for n in names}}).record
        self.assertEqual(
            ["test", stack.id, self.lab.cloud.project_id],
            [stack.outputs[n]["value"] for n in names],
        )

    def test_a_template_that_does_not_ask_for_the_project_calls_no_cloud(self):
        self.outputs({"outputs": {"o": {"value": {"get_param": "OS::stack_name"}}}})
        self.assertEqual([], self.lab.simulator.calls)

    def test_get_file_reads_beside_the_template_that_names_it(self):
        files = {
            "lib/child.yaml": {"outputs": {"o": {"value": {"get_file": "note"}}}},
            "lib/note": "inner",
            "note": "outer",
        }
        template = {
            "resources": {"child": {"type": "lib/child.yaml"}},
            "outputs": {"o": {"value": [{"get_attr": ["child", "o"]}, {"get_file": "note"}]}},
        }
        self.assertEqual({"o": ["inner", "outer"]}, self.outputs(template, files=files))

    def test_data_from_a_default_can_be_written_as_yaml(self):
        template = hot("""
            parameters: {p: {type: json, default: {packages: [git]}}}
            resources: {c: {type: OS::Heat::CloudConfig, properties: {cloud_config: {get_param: p}}}}
            outputs: {o: {value: {get_attr: [c, config]}}}
        """)
        self.assertEqual({"o": "#cloud-config\npackages:\n- git\n"}, self.outputs(template))

    def test_a_members_value_that_looks_like_a_function_stays_data(self):
        member = value({"get_param": "p"})
        template = {
            "parameters": {"p": {"type": "json", "default": {"get_param": "ghost"}}},
            "resources": {
                "g": {"type": "OS::Heat::ResourceGroup", "properties": {"resource_def": member}}
            },
            "outputs": {"o": {"value": {"get_attr": ["g", "value"]}}},
        }
        self.assertEqual({"o": [{"get_param": "ghost"}]}, self.outputs(template))


class ConditionsTest(LabTest):
    def test_flipping_a_condition_creates_and_deletes_its_resource(self):
        template = hot("""
            parameters: {wanted: {type: boolean}}
            conditions: {wanted: {get_param: wanted}}
            resources:
              extra: {type: Test::Box, condition: wanted}
              main:
                type: Test::Box
                depends_on: extra
                properties: {anything: [a, {if: [wanted, {get_resource: extra}]}]}
            outputs: {o: {value: {get_attr: [main, content, anything]}}}
        """)
        for wanted, items in ((False, ["a"]), (True, ["a", "extra"]), (False, ["a"])):
            self.assertEqual({"o": items}, self.outputs(template, parameters={"wanted": wanted}))
            self.assertEqual(wanted, "extra" in self.lab.resources())

    def test_a_plan_asks_before_a_condition_that_is_not_known_yet_may_delete(self):
        child = hot("""
            parameters: {wanted: {type: boolean}}
            resources: {box: {type: Test::Box, condition: {get_param: wanted}}}
        """)
        text = """
            resources:
              switch: {type: Test::Box, properties: {flag: %s}}
              child: {type: child.yaml, properties: {wanted: {get_attr: [switch, content, flag]}}}
        """
        self.outputs(hot(text % "true"), files={"child.yaml": child})
        user = Asker()
        self.lab.apply(hot(text % "false"), files={"child.yaml": child}, observer=user)
        (change,) = [c for c in user.plans[0].changes if c.action.value == "may-replace"]
        self.assertEqual("child", change.path)
        self.assertIn("may delete child.box (Test::Box)", change.reasons)


class ValuesTest(LabTest):
    def test_properties_are_converted_as_in_heat(self):
        template = hot("""
            resources:
              a: {type: Test::Box, properties: {text: 12, count: '3', flag: 'True'}}
              b: {type: Test::Box, properties: {text: true, anything: 雪}}
            outputs: {a: {value: {get_attr: [a, content]}}, b: {value: {get_attr: [b, content]}}}
        """)
        self.assertEqual(
            {
                "a": {"text": "12", "count": 3, "flag": True},
                "b": {"text": "True", "count": 0, "flag": False, "anything": "雪"},
            },
            self.outputs(template),
        )
        self.assertEqual(
            ["t.yaml:2: property 'flag' must be a boolean, not 1"],
            faults(hot("resources: {a: {type: Test::Box, properties: {flag: 1}}}")),
        )

    def test_each_source_of_a_value_beats_those_after_it_and_is_named_in_the_plan(self):
        template = {
            "parameters": {name: {"type": "string", "default": "default"} for name in "abcd"},
            "outputs": {name: {"value": {"get_param": name}} for name in "abcd"},
        }
        inputs = {
            "parameters": {"a": "given"},
            "environment": "parameters: {a: env, b: env}\nparameter_defaults: {a: x, b: x, c: x}",
        }
        origins = self.lab.plan(template, **inputs).parameter_origins
        self.assertEqual(
            [
                "given",
                "parameters at environment.yaml:1",
                "parameter_defaults at environment.yaml:2",
            ],
            [origins[name] for name in "abc"],
        )
        self.assertRegex(origins["d"], r"default at template\.yaml:\d+")
        self.assertEqual(
            {"a": "given", "b": "env", "c": "x", "d": "default"}, self.outputs(template, **inputs)
        )

    def test_a_child_gets_empty_values_as_given_and_defaults_for_those_left_out(self):
        empty = {
            "number": 0,
            "boolean": False,
            "string": "",
            "comma_delimited_list": [],
            "json": {},
        }
        child = {
            "parameters": {name: {"type": name, "default": "1"} for name in empty},
            "outputs": {name: {"value": {"get_param": name}} for name in empty},
        }
        stack = {"TemplateURL": "child.yaml", "Parameters": empty | {"boolean": "off"}}
        template = {
            "parameters": {"string": {"type": "string"}},
            "resources": {
                "given": {"type": "child.yaml", "properties": empty},
                "bare": {"type": "child.yaml"},
                "aws": {"type": "AWS::CloudFormation::Stack", "properties": stack},
            },
            "outputs": {
                "given": {"value": {"get_attr": ["given"]}},
                "bare": {"value": [{"get_attr": ["bare", name]} for name in ("number", "string")]},
                "aws": {
                    "value": {name: {"get_attr": ["aws", f"Outputs.{name}"]} for name in empty}
                },
            },
        }
        environment = {"parameters": {"string": "top"}, "parameter_defaults": {"number": 7}}
        self.assertEqual(
            json.dumps({"given": empty, "bare": [7, "1"], "aws": empty}, sort_keys=True),
            json.dumps(
                self.outputs(template, files={"child.yaml": child}, environment=environment),
                sort_keys=True,
            ),
        )

    def test_plugins_can_convert_as_parameters_do(self):
        self.assertEqual(["a", " b"], convert_parameter("comma_delimited_list", "a, b"))
        self.assertIsInstance(convert_parameter("number", Unknown()), Unknown)
        self.assertRaises(ValueError, convert_parameter, "boolean", "maybe")


class SecretsTest(LabTest):
    SECRET = "hunter2,Swordfish"

    def test_text_that_is_made_of_a_secret_stays_masked_in_a_plan(self):
        secret = {"get_param": "p"}
        derived = {
            hashlib.sha1(self.SECRET.encode()).hexdigest(): {"digest": ["sha1", secret]},
            "Swordfish": {"str_split": [",", secret, 1]},
            "hunter3": {"str_replace": {"template": secret, "params": {"2": "3"}}},
            "HUNTER2": {"yaql": {"expression": "$.data.toUpper()", "data": secret}},
            "hunter2%2C": {"make_url": {"host": "app.example", "password": secret}},
            "hunter4": {"repeat": {"for_each": {"2": ["4"]}, "template": secret}},
        }

        def template(values):
            return {
                "parameters": {"p": {"type": "string", "hidden": True}},
                "resources": {f"r{n}": value(one) for n, one in enumerate(values)},
            }

        parameters = {"p": self.SECRET}
        self.outputs(template(["old"] * len(derived)), parameters=parameters)
        plan = self.lab.plan(template(derived.values()), parameters=parameters)
        self.assertEqual(len(derived), len(plan.changes))
        for text, change in zip(derived, plan.changes, strict=True):
            self.assertIn("******", str(change.after))
            self.assertNotIn(text, str(change))

    def test_overlapping_secrets_are_masked_alike_among_few_and_many(self):
        for others in (0, 500):
            secrets = Secrets(["aaaab", "abcde", *(f"{n:04}x" for n in range(others))])
            self.assertEqual("a****** ******", secrets.mask("aaaaabcde abcde"))

    def test_no_fault_shows_a_hidden_value_or_a_part_of_it(self):
        template = hot("""
            parameters:
              n: {type: number, hidden: true}
              short: {type: string, hidden: true, constraints: [length: {max: 3}]}
              address: {type: string, hidden: true, constraints: [custom_constraint: net_cidr]}
              p: {type: string, hidden: true}
            resources:
              a:
                type: Test::Box
                properties:
                  count: {get_param: p}
                  text: {yaql: {expression: int($.data.toUpper()), data: {get_param: p}}}
                  anything: [{get_param: n}, {get_param: short}, {get_param: address}]
        """)
        for secret in (self.SECRET, self.SECRET * 3, self.SECRET * 50):
            found = faults(
                template, parameters=dict.fromkeys(("n", "short", "address", "p"), secret)
            )
            self.assertEqual(5, len(found), found)
            self.assertNotIn("hunter", "".join(found).lower())
