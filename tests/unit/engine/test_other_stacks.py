"""A stack reads the outputs of another."""

import contextlib
import json

from heatlite.engine import Stacks, plan_as_json, request_of
from heatlite.errors import Refused
from heatlite.template.faults import TemplateError
from tests.integration.api.base import ServiceTest, hot, slow
from tests.unit.engine.base import Asker, EngineTest, ref, refused_untouched, stack
from tests.unit.engine.test_history import scaling

PASSWORD = "correct-horse-battery"


def giving(**outputs):
    return {"outputs": {name: {"value": value} for name, value in outputs.items()}}


def external(stack_id="base"):
    return {"type": "OS::Heat::Stack", "external_id": stack_id}


def read(*path):
    return {"get_attr": ["base", "outputs", *path]}


def reading(name="net", stack_id="base"):
    template = stack(base=external(stack_id), user=slow(value=read(name)))
    return template | giving(used={"get_attr": ["user", "output"]})


class ReadingTest(EngineTest):
    def setUp(self):
        super().setUp()
        self.base = self.apply(giving(net="one", spare={"a": [1]}), name="base").record

    def fault(self, template, **inputs):
        return str(self.assertRaises(TemplateError, self.lab.plan, template, **inputs))

    def test_by_name_or_by_id_which_are_the_same(self):
        outputs = giving(
            all=read(),
            deep=read("spare", "a", 0),
            id=ref("base"),
            name={"get_attr": ["base", "stack_name"]},
        )
        expected = {
            "all": {"net": "one", "spare": {"a": [1]}},
            "deep": 1,
            "id": self.base.id,
            "name": "base",
        }
        self.assertEqual(expected, self.apply(stack(base=external()) | outputs).outputs)
        plan = self.lab.plan(stack(base=external(self.base.id)) | outputs)
        self.assertEqual(([], []), (plan.changes, plan.outputs))

    def test_a_plan_shows_the_outputs_that_it_reads_and_that_have_changed(self):
        self.apply(reading())
        self.apply(giving(net="one", spare="other", new="x"), name="base")
        self.assertEqual([], self.lab.plan(reading()).changes)
        self.apply(giving(net="two", spare="more"), name="base")
        reasons = {one.path: one.reasons for one in self.lab.plan(reading()).changes}
        self.assertEqual(
            {"base": ('outputs.net: "one" -> "two"',), "user": ('value: "one" -> "two"',)}, reasons
        )
        self.assertEqual({"used": "two"}, self.apply(reading()).outputs)
        self.assertEqual([], self.lab.plan(reading()).changes)

    def test_until_its_next_apply_a_stack_scales_with_the_values_that_it_has(self):
        self.apply(
            stack(base=external(), **scaling(slow(value=read("net")))) | giving(net=read("net"))
        )
        self.apply(giving(net="two"), name="base")
        self.lab.signal("out")
        members = [row for path, row in self.lab.resources().items() if path.startswith("group.")]
        self.assertEqual(["one", "one"], [row.properties["value"] for row in members])
        self.assertEqual({"net": "one"}, self.lab.engine.refreshed("test").outputs)

    def test_a_name_that_is_known_only_during_the_apply(self):
        template = reading(stack_id={"get_attr": ["name", "output"]})
        template["resources"]["name"] = slow(value="base")
        self.assertEqual({"used": "one"}, self.apply(template).outputs)
        self.assertEqual([], self.lab.plan(template).changes)

    def test_a_saved_plan_is_void_once_an_output_that_it_reads_has_changed(self):
        engine = self.lab.engine
        saved = request_of(engine.plan_for_review("test", self.lab.request(reading()))[1])
        self.apply(giving(net="two"), name="base")
        error = self.assertRaises(Refused, engine.apply, "test", saved)
        self.assertIn("the outputs of stack 'base'", str(error))
        self.apply(giving(net="one"), name="base")
        self.assertEqual({"used": "one"}, engine.apply("test", saved).stack.outputs)

    def test_a_secret_output_stays_secret_whatever_is_made_of_it(self):
        values = {"password": PASSWORD, "pin": 4711, "short": "ab", "flag": True}
        kinds = {"pin": "number", "flag": "boolean"}
        hidden = {name: {"type": kinds.get(name, "string"), "hidden": True} for name in values}
        url = {"list_join": ["", ["db://me:", {"get_param": "password"}, "@host"]]}
        base = {"parameters": hidden} | giving(
            url=url, plain="seen", **{n: {"get_param": n} for n in values}
        )
        self.apply(base, name="base", parameters=values)
        template = stack(base=external(), user=slow(value=read("url")), **scaling())
        template |= giving(
            digest={"digest": ["md5", read("password")]},
            url=read("url"),
            plain=read("plain"),
            **{n: read(n) for n in values},
        )
        shown = [self.lab.plan(template)]
        self.assertEqual(PASSWORD, self.apply(template).outputs["password"])
        expected = dict.fromkeys([*values, "digest"], "******") | {
            "url": "db://me:******@host",
            "plain": "seen",
        }
        self.assertEqual(expected, self.lab.engine.views.stack("test").masked_outputs)
        self.lab.signal("out")
        self.assertEqual(expected, self.lab.engine.views.stack("test").masked_outputs)
        self.apply(base, name="base", parameters=values | {"password": "another-secret"})
        shown += [self.lab.plan(template), Stacks(self.lab.engine).revision("test", 1)[1]]
        self.assertEqual(["base", "user"], [change.path for change in shown[1].changes])
        self.assertNotRegex(
            json.dumps([*map(plan_as_json, shown)]), f"{PASSWORD}|another-secret|4711"
        )

    def test_an_output_that_is_missing_is_null_with_a_warning_and_one_that_failed_is_a_fault(self):
        [warning] = self.lab.plan(reading("nets")).warnings
        self.assertRegex(warning, "stack 'base' has no output 'nets'.*'net'.*null")
        broken = stack(a=slow(value="x")) | giving(
            net={"str_split": [",", {"get_attr": ["a", "output"]}, 5]}
        )
        self.apply(broken, name="base")
        self.assertIn("the output 'net' of stack 'base' has no value", self.fault(reading()))

    def test_an_output_that_a_failed_update_has_left_null_is_a_fault(self):
        self.apply(reading())
        broken = stack(a=slow(fail=True)) | giving(net={"get_attr": ["a", "output"]}, spare="x")
        self.lab.apply(broken, name="base")
        self.assertRegex(self.fault(reading()), "the output 'net' of stack 'base'.*unfinished")
        self.assertEqual({"used": "x"}, self.apply(reading("spare")).outputs)

    def test_what_cannot_be_read_is_a_fault(self):
        self.apply(stack(inner={"type": "i.yaml"}), files={"i.yaml": {}})
        self.lab.apply(stack(a=slow(fail=True)), name="unbuilt")
        gone = self.apply({}, name="gone").record.id
        self.lab.delete("gone")
        for given, cause in {
            "bass": "no stack 'bass' to read.*'base'",
            gone: "there is no stack",
            "test": "its own outputs",
            "unbuilt": "it is CREATE_FAILED",
            self.ids()["inner"]: "is nested",
        }.items():
            self.assertRegex(self.fault(reading(stack_id=given)), cause)

    def test_a_stack_that_is_read_is_neither_deleted_nor_abandoned_until_its_reader_lets_go(self):
        self.apply(stack(inner={"type": "i.yaml"}), files={"i.yaml": reading()})
        self.assertIn("read by the stack 'test'", refused_untouched(self, self.lab.delete, "base"))
        self.assertRaises(Refused, self.lab.engine.abandon, "base", self.fail)
        self.apply({})
        self.assertEqual("CREATE_COMPLETE", self.lab.engine.views.stack("base").record.state)
        self.assertFalse(self.lab.delete("base").failed)

    def test_a_reader_that_comes_while_the_delete_is_asked_about_stops_it(self):
        asker = Asker()
        asker.confirm = lambda plan: self.apply(reading())
        error = self.assertRaises(Refused, self.lab.engine.delete, "base", asker)
        self.assertIn("read by the stack 'test'", str(error))
        self.assertEqual(
            {"net": "one", "spare": {"a": [1]}}, self.lab.engine.refreshed("base").outputs
        )

    def refused_after(self, between, template, name="test"):
        """Return why an apply is refused if `between` runs after its plan and before it begins."""
        asker, request = Asker(), self.lab.request(template)
        asker.running = lambda interrupt: contextlib.nullcontext(between())
        return str(self.assertRaises(Refused, self.lab.engine.apply, name, request, asker))

    def test_a_reader_that_was_planned_before_the_delete_builds_nothing_on_it(self):
        refusal = self.refused_after(lambda: self.lab.delete("base"), reading())
        self.assertIn("there is no stack", refusal)
        self.assertEqual([], list(self.lab.engine.views.each_stack()))

    def test_nor_does_one_that_has_begun_and_has_yet_to_reach_the_stack_or_its_output(self):
        template = stack(first=slow(30), inner={"type": "i.yaml", "depends_on": "first"})
        files = {"i.yaml": reading()}
        for name, change, cause in (
            ("one", lambda: self.apply(giving(spare=1), name="base"), "dropped its output 'net'"),
            ("two", lambda: self.lab.delete("base"), "there is no stack"),
        ):
            self.apply(giving(net="one"), name="base")
            result, _ = self.meanwhile(
                lambda n=name: self.lab.apply(template, name=n, files=files), (10, change)
            )
            self.assertIn(cause, result.record.reason)
            self.assertFalse(self.lab.resources(name)["inner.user"].started)

    def test_a_reader_that_comes_after_the_plan_that_drops_its_output_stops_that(self):
        refusal = self.refused_after(lambda: self.apply(reading()), giving(spare=1), "base")
        self.assertIn("drop the output 'net', which the stack 'test' reads", refusal)
        self.assertEqual("one", self.lab.engine.refreshed("base").outputs["net"])

    def test_a_reader_does_not_turn_to_an_output_that_was_dropped_after_its_plan(self):
        self.apply(reading())
        refusal = self.refused_after(
            lambda: self.apply(giving(net="one"), name="base"),
            stack(base=external()) | giving(spare=read("spare")),
        )
        self.assertIn("dropped its output 'spare'", refusal)

    def test_an_output_cannot_be_read_once_the_update_that_drops_it_has_begun(self):
        dropping = stack(wait=slow(30)) | giving(spare=1)
        _, plan = self.meanwhile(
            lambda: self.lab.apply(dropping, name="base"), (10, lambda: self.lab.plan(reading()))
        )
        self.assertIn("has no output 'net'", plan.warnings[0])

    def test_an_output_is_not_dropped_while_it_is_read(self):
        self.apply(reading())
        self.apply(giving(net="one", other="x"), name="base")
        error = self.assertRaises(Refused, self.lab.apply, giving(other="x"), name="base")
        self.assertIn("drop the output 'net', which the stack 'test' reads", str(error))
        self.apply(reading("other"))
        self.apply(giving(other="x", more="y"), name="base")
        self.apply(stack(base=external()) | giving(all=read()))
        self.assertIn("'more'", self.lab.plan(giving(other="x"), name="base").refusal)


class ServiceReadingTest(ServiceTest):
    def test_a_project_reads_its_own_stacks_and_cannot_remove_what_it_reads(self):
        base = self.demo.create(hot(**giving(net="one")), "base")
        template = hot(**reading(stack_id=base.rpartition("/")[2]))
        url = self.demo.create(template)
        self.assertEqual({"used": "one"}, self.demo.outputs(url))
        shown = self.demo.get(f"{url}/resources/base?with_attr=outputs")["resource"]
        self.assertEqual({"net": "one"}, shown["attributes"]["outputs"])
        self.demo.get(f"{url}/resources?nested_depth=2")
        body = {"stack_name": "test", "template": template}
        self.assertIn(
            "there is no stack", self.client("alt_demo").request("POST", "/stacks", body, 400).text
        )
        for method, path, body in (
            ("DELETE", base, None),
            ("DELETE", f"{base}/abandon", None),
            ("PUT", base, {"template": hot()}),
            ("PUT", f"{base}/preview", {"template": hot()}),
        ):
            self.assertIn("the stack 'test'", self.demo.request(method, path, body, 400).text)
        self.assertEqual({"net": "one"}, self.demo.outputs(base))
        self.demo.delete(url)
        self.demo.delete(base)
