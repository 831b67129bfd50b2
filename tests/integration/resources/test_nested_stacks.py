from heatlite.testing import check_lifecycle
from tests.integration.resources.heat_base import MEMBER, HeatTypeTest, attr, resource, template
from tests.unit.engine.base import ref, summary, thing

STACK = "AWS::CloudFormation::Stack"


def echo(defaults):
    kinds = {"n": "number", "b": "boolean", "s": "string", "l": "comma_delimited_list", "j": "json"}
    return {
        "parameters": {n: {"type": kind, "default": defaults[n]} for n, kind in kinds.items()},
        **template({}, **{name: {"get_param": name} for name in kinds}),
    }


class NestedStackTest(HeatTypeTest):
    def test_sweep_lifecycles(self):
        files = {"m.yaml": MEMBER}
        given = {"TemplateURL": "m.yaml"}
        check_lifecycle(STACK, given, update={"Parameters": {"i": "x"}}, files=files)
        found = check_lifecycle("m.yaml", {"i": "a"}, update={"i": "b"}, files=files)
        self.assertEqual({"OS::stack_id": "id-a", "i": "a", "info": {"n": ["a"]}}, found)

    def test_a_url_is_relative_to_the_template_that_gives_it(self):
        inner = resource(STACK, TemplateURL="m.yaml", Parameters={"i": 7})
        files = {
            "parts/middle.yaml": template({"n": inner}, o=attr("n", "Outputs.info", "n")),
            "parts/m.yaml": MEMBER,
        }
        outer = {"n": resource(STACK, TemplateURL="parts/middle.yaml")}
        found = self.outputs(outer, files, a=attr("n", "Outputs.o"), r=ref("n"))
        self.assertEqual(["7"], found["a"])
        self.assertRegex(
            found["r"], rf"^arn:openstack:heat::\w*:stacks/test-n-\w+/{self.ids()['n']}$"
        )

    def test_a_missing_file_and_an_unknown_parameter_are_refused(self):
        self.assertIn(
            "'x.yaml'", self.refusal(template({"n": resource(STACK, TemplateURL="x.yaml")}))
        )
        document = template({"n": resource(STACK, TemplateURL="m.yaml", Parameters={"colour": 1})})
        self.assertIn("colour", self.refusal(document, files={"m.yaml": MEMBER}))

    def test_the_shorter_of_the_two_timeouts_holds(self):
        files = {"slow.yaml": template({"t": thing(seconds=3600)})}
        for own, parents in ((2, 30), (30, 2)):
            began = self.now
            document = template(
                {"n": resource(STACK, TemplateURL="slow.yaml", TimeoutInMinutes=own)}
            )
            self.assertIn("timed out", self.failure(document, files=files, timeout_minutes=parents))
            self.assertEqual(120, round(self.now - began))

    def test_empty_values_are_passed_as_given(self):
        files = {"e.yaml": echo({"n": 1, "b": True, "s": "d", "l": "d", "j": {"d": 1}})}
        empty = {"n": 0, "b": False, "s": "", "l": [], "j": {}}
        found = self.outputs({"k": resource("e.yaml", **empty)}, files, a=attr("k"))
        self.assertEqual(repr(empty), repr({name: found["a"][name] for name in empty}))

    def test_parameter_defaults_and_the_registry_are_inherited_but_parameters_are_not(self):
        files = {
            "e.yaml": echo({"n": 1, "b": True, "s": "own", "l": "d", "j": {}}),
            "middle.yaml": template({"k": resource("My::Echo")}, all=attr("k")),
        }
        environment = {
            "resource_registry": {"My::Echo": "e.yaml"},
            "parameter_defaults": {"n": 2},
            "parameters": {"s": "root's"},
        }
        document = template({"m": resource("middle.yaml")}, a=attr("m", "all"))
        document["parameters"] = {"s": {"type": "string"}}
        found = self.apply(document, files=files, environment=environment).outputs["a"]
        self.assertEqual((2, "own"), (found["n"], found["s"]))

    def test_a_changed_file_alone_updates_its_users(self):
        document = template({"g": resource("ResourceGroup", resource_def=resource("k.yaml"))})
        child = template({"t": thing(label={"get_file": "note.txt"})})
        self.apply(document, files={"k.yaml": child, "note.txt": "one"})
        files = {"k.yaml": child, "note.txt": "two"}
        self.assertEqual({"g.0.t": "update"}, summary(self.lab.plan(document, files=files)))
        self.apply(document, files=files)
        self.assertEqual(["two"], list(self.things.values()))

    def test_a_deep_failure_is_named_at_the_root(self):
        document = template({"g": resource("ResourceGroup", resource_def=resource("k.yaml"))})
        reason = self.failure(document, files={"k.yaml": template({"t": thing(fail=True)})})
        self.assertRegex(reason, r"g\.0\.t.*cannot create plain")

    def test_a_template_that_includes_itself_meets_the_limit(self):
        again = template({"n": resource(STACK, TemplateURL="again.yaml")})
        self.assertIn("limit", self.refusal(again, files={"again.yaml": again}))

    def test_the_output_that_stands_for_the_reference(self):
        broken = {"list_join": ["", attr("t", "label")]}
        files = {
            f"{name}.yaml": template({"t": thing(label=1)}, **{"OS::stack_id": value})
            for name, value in {"none": None, "map": {"a": 1}, "broken": broken}.items()
        }
        resources = {name[:-5]: resource(name) for name in files}
        found = self.outputs(resources, files, **{name: ref(name) for name in resources})
        self.assertEqual((None, {"a": 1}), (found["none"], found["map"]))
        self.assertRegex(found["broken"], "^arn:")

    def test_resources_inside_can_be_read(self):
        found = self.outputs(
            {"g": resource("m.yaml")},
            {"m.yaml": MEMBER},
            a=attr("g", "resource.inner"),
            b=attr("g", "resource.inner", "value"),
            c=attr("g", "resource.inner.value", "k", 0),
        )
        self.assertEqual({"a": self.members()["inner"], "b": {"k": ["d"]}, "c": "d"}, found)
