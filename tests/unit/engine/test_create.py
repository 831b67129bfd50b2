from heatlite.engine import EngineSettings
from heatlite.errors import Refused
from heatlite.plugin import InvalidValue, Resource, ResourceFailure, Schema, prop
from heatlite.scheduler import TaskRunner
from heatlite.template.faults import TemplateError
from heatlite.template.limits import Limits
from tests.unit.engine.base import Asker, EngineTest, ref, server, stack, thing, volume


class OrderTest(EngineTest):
    def test_a_resource_starts_the_moment_its_own_dependencies_end(self):
        self.apply(stack(quick=thing(seconds=1), slow=thing(seconds=50), then=thing(["quick"])))
        self.assertEqual({"quick": 0, "slow": 0, "then": 1}, self._starts())

    def test_nesting_adds_no_delay(self):
        files = {"a.yaml": stack(b={"type": "b.yaml"}), "b.yaml": stack(leaf=thing(seconds=7))}
        self.apply(
            stack(a={"type": "a.yaml"}, beside=thing(seconds=7), last=thing(["a"])), files=files
        )
        self.assertEqual({"a.b.leaf": 0, "beside": 0, "last": 7}, self._starts())
        self.assertEqual(7, self.now)

    def test_a_deep_chain_never_sleeps_in_create_update_or_delete(self):
        chain = stack(n0=thing(), **{f"n{i}": thing(label=ref(f"n{i - 1}")) for i in range(1, 100)})
        self.apply(chain)
        self.apply(chain)
        self.lab.delete()
        self.assertEqual(0, self.now)
        self.assertEqual([f"delete n{i}" for i in reversed(range(100))], self.did()[100:])

    def test_a_resource_that_has_not_started_reads_init_complete(self):
        template = stack(first=thing(seconds=10), second=thing(["first"]))
        _, states = self.meanwhile(lambda: self.apply(template), (5, self.states))
        self.assertEqual({"first": "CREATE_IN_PROGRESS", "second": "INIT_COMPLETE"}, states)

    def test_events_open_and_close_with_the_stack(self):
        self.apply(stack(one=thing()))
        self.assertEqual(
            [
                ("", "CREATE_IN_PROGRESS"),
                ("one", "CREATE_IN_PROGRESS"),
                ("one", "CREATE_COMPLETE"),
                ("", "CREATE_COMPLETE"),
            ],
            [(event.path, event.state) for event in self.lab.events()],
        )

    def test_a_deleted_stack_frees_its_name(self):
        first = self.apply(stack(one=thing()))
        self.assertEqual("DELETE_COMPLETE", self.lab.delete().record.state)
        self.assertRaises(Refused, self.lab.resources)
        self.assertNotEqual(first.record.id, self.apply(stack()).record.id)

    def _starts(self):
        return {step.what.split()[1]: step.time for step in self.steps}


class FailureTest(EngineTest):
    def test_a_failure_shows_at_once_and_lets_running_work_finish(self):
        template = stack(
            bad=thing(seconds=1, fail=True), busy=thing(seconds=60), next=thing(["busy"])
        )
        result, early = self.meanwhile(
            lambda: self.lab.apply(template), (2, lambda: self.lab.engine.views.stack("test"))
        )
        self.assertEqual("CREATE_FAILED", early.record.state)
        self.assertIn("bad: RuntimeError: cannot create", result.record.reason)
        expected = {"bad": "CREATE_FAILED", "busy": "CREATE_COMPLETE", "next": "INIT_COMPLETE"}
        self.assertEqual(expected, self.states())

    def test_work_that_outlasts_the_grace_period_is_aborted_and_keeps_its_id(self):
        self.lab.apply(stack(bad=thing(seconds=1, fail=True), busy=thing(seconds=1000)))
        self.assertEqual(241, self.now)
        self.assertEqual("CREATE aborted", self.lab.resources()["busy"].reason)
        self.assertIn(self.ids()["busy"], self.things)
        self.lab.delete()
        self.assertEqual({}, self.things)

    def test_a_sibling_nested_stack_stops_too(self):
        files = {"child.yaml": stack(first=thing(seconds=5), second=thing(["first"]))}
        self.lab.apply(
            stack(bad=thing(seconds=1, fail=True), child={"type": "child.yaml"}), files=files
        )
        states = self.states()
        self.assertEqual(
            ("CREATE_COMPLETE", "INIT_COMPLETE"), (states["child.first"], states["child.second"])
        )
        self.assertEqual("CREATE_FAILED", states["child"])

    def test_a_wait_at_a_hook_stops_at_once(self):
        environment = {"resource_registry": {"resources": {"held": {"hooks": "pre-create"}}}}
        self.lab.apply(
            stack(bad=thing(seconds=1, fail=True), held=thing()), environment=environment
        )
        self.assertEqual(1, self.now)

    def test_a_deep_failure_names_its_path_line_and_cause(self):
        leaf = "heat_template_version: rocky\nresources:\n  leaf:\n    type: Test::Thing\n"
        leaf += "    properties: {fail: true}"
        files = {"a.yaml": stack(b={"type": "b.yaml"}), "b.yaml": leaf}
        record = self.lab.apply(stack(a={"type": "a.yaml"}), files=files).record
        self.assertEqual(
            "Resource CREATE failed: a.b.leaf: RuntimeError: cannot create plain", record.reason
        )
        self.assertEqual(
            ("a.b.leaf", "b.yaml:3"), (record.failure["path"], record.failure["location"])
        )

    def test_any_exception_of_a_plugin_ends_in_failed(self):
        class Odd(BaseException):
            pass

        for error in (
            Odd("odd"),
            SystemExit(3),
            KeyboardInterrupt(),
            GeneratorExit(),
            StopIteration(),
        ):

            class Raising(Resource):
                def handle_create(self, error=error):
                    raise error

            self.lab = self.new_lab({"Test::Raising": Raising})
            record = self.lab.apply(stack(it={"type": "Test::Raising"})).record
            self.assertEqual("CREATE_FAILED", record.state)
            self.assertIn(type(error).__name__, record.reason)
            self.assertEqual({"it": "CREATE_FAILED"}, self.states())

    def test_a_timeout_fails_the_stack_and_names_what_it_waited_for(self):
        files = {"child.yaml": stack(slow=thing(seconds=1000))}
        result = self.lab.apply(stack(child={"type": "child.yaml"}), files=files, timeout_minutes=2)
        self.assertEqual(120, self.now)
        self.assertEqual(
            "Stack CREATE timed out after 2 min, waiting for child.slow", result.record.reason
        )
        self.assertEqual({"CREATE_FAILED"}, set(self.states().values()))

    def test_the_default_timeout_is_an_option(self):
        self.lab = self.new_lab(settings=EngineSettings(stack_timeout=1))
        self.assertIn(
            "timed out after 1 min", self.lab.apply(stack(a=thing(seconds=99))).record.reason
        )

    def test_a_value_that_is_faulty_once_known_fails_its_resource(self):
        template = stack(a=thing(label="x"), b=thing(seconds={"get_attr": ["a", "label"]}))
        self.assertIn("'seconds' must be a number", self.lab.apply(template).record.reason)
        self.assertEqual("CREATE_FAILED", self.states()["b"])
        self.assertFalse(self.lab.delete().failed)

    def test_a_huge_message_is_shortened_and_still_saved(self):
        self.lab.apply(stack(bad=thing(fail=True, label="x" * 200_000)))
        reasons = [event.reason for event in self.lab.events() if event.status == "FAILED"]
        self.assertEqual([4000, 4000], list(map(len, reasons)))

    def test_shortening_a_message_reveals_no_part_of_a_secret(self):
        class Fussy(Resource):
            class Properties(Schema):
                text: str = prop("Anything.", update=True)

            def validate(self):
                if "sesame" in str(self.props.text):
                    raise InvalidValue(self.props.text)

        self.lab, secret = self.new_lab({"Test::Fussy": Fussy}), "sesame" * 1000

        def apply(label):
            fussy = {"type": "Test::Fussy", "properties": {"text": {"get_attr": ["a", "label"]}}}
            hidden = {"parameters": {"key": {"type": "string", "hidden": True}}}
            template = stack(a=thing(label=label), b=fussy) | hidden
            return self.lab.apply(template, parameters={"key": secret})

        apply("fine")
        self.assertTrue(apply({"get_param": "key"}).failed)
        self.assertEqual([], [one.path for one in self.lab.events() if "sesame" in one.reason])

    def test_outputs_of_a_failed_stack_resolve_as_far_as_they_can(self):
        template = stack(good=thing(label="here"), bad=thing(["good"], fail=True))
        template["outputs"] = {
            "good": {"value": {"get_attr": ["good", "label"]}},
            "bad": {"value": {"get_attr": ["bad", "label"]}},
        }
        self.assertEqual({"good": "here", "bad": None}, self.lab.apply(template).outputs)

    def test_a_stack_in_progress_can_be_shown_with_its_earlier_outputs(self):
        outputs = {"outputs": {"label": {"value": {"get_attr": ["a", "label"]}}}}
        self.apply(stack(a=thing(label="old")) | outputs)
        _, shown = self.meanwhile(
            lambda: self.apply(stack(a=thing(label="new", seconds=9)) | outputs),
            (1, lambda: self.lab.engine.views.stack("test")),
        )
        self.assertEqual(
            ("UPDATE_IN_PROGRESS", {"label": "old"}), (shown.record.state, shown.outputs)
        )

    def test_one_slow_call_holds_up_no_other_stack(self):
        self.lab.simulator.inject("block-storage", "GET", "^/volumes/.", latency=50, count=1)

        def build(name):
            self.apply(stack(v=volume()), name=name)
            return self.now

        slow, other = self.meanwhile(lambda: build("slow"), (0.1, lambda: build("other")))
        self.assertTrue(other < 10 < 50 <= slow, (other, slow))

    def test_an_interrupt_stops_at_once_and_the_same_apply_continues(self):
        template, user = stack(a=thing(seconds=30)), Asker()
        stopped, _ = self.meanwhile(
            lambda: self.lab.apply(template, observer=user), (5, lambda: user.interrupt())
        )
        self.assertEqual(5, self.now)
        self.assertIn("run the same command again", stopped.record.reason)
        self.assertEqual("CREATE_COMPLETE", self.apply(template).record.state)
        self.assertEqual(["a-1"], list(self.things))


class RefusalTest(EngineTest):
    def assert_refused(self, template, *words, **inputs):
        error = self.assertRaises(TemplateError, self.lab.apply, template, **inputs)
        for word in words:
            self.assertIn(word, str(error))
        self.assertEqual(
            ([], []), (self.changing_calls(), list(self.lab.engine.views.each_stack()))
        )

    def test_a_cycle_is_refused_before_anything_is_made(self):
        self.assert_refused(stack(v=volume(), a=thing(["b"]), b=thing(label=ref("a"))), "circular")

    def test_a_self_reference_is_refused(self):
        self.assert_refused(stack(v=volume(), a=thing(label=ref("a"))), "circular")

    def test_a_missing_resource_is_refused(self):
        self.assert_refused(stack(v=volume(), a=thing(label=ref("nothing"))), "nothing")

    def test_an_unknown_image_in_a_nested_stack_is_refused(self):
        files = {"child.yaml": stack(s=server(image="plan9"))}
        self.assert_refused(
            stack(v=volume(), c={"type": "child.yaml"}), "child.yaml:", "plan9", files=files
        )

    def test_a_template_that_includes_itself_meets_the_depth_limit(self):
        self.assert_refused(stack(me={"type": "template.yaml"}), "limit", "max_nested_stack_depth")

    def test_the_resource_limit_counts_the_whole_tree(self):
        self.lab = self.new_lab(limits=Limits(max_resources=5))
        files = {"child.yaml": stack(a=thing(), b=thing())}
        template = stack(one={"type": "child.yaml"}, two={"type": "child.yaml"})
        self.assert_refused(template, "limit", "max_resources", files=files)

    def test_a_bad_stack_name_is_refused(self):
        self.assertRaises(Refused, self.lab.apply, stack(), name="9 lives")

    def test_a_stack_refuses_another_cloud(self):
        self.apply(stack(v=volume()))
        other = self.new_lab(project_id="another-project")
        other.folder = self.lab.folder
        other.restart()
        self.assertIn("lives in", str(self.assertRaises(Refused, other.delete)))
        self.assertRaises(Refused, other.apply, stack(v=volume()))


class StandaloneTest(EngineTest):
    def test_create_is_a_task_that_needs_no_stack(self):
        resource = self._thing_type()("alone", {"seconds": 3})
        TaskRunner(resource.create)()
        self.assertEqual((["alone-1"], 3), (list(self.things), self.now))

    def test_its_failure_is_a_resource_failure(self):
        runner = TaskRunner(self._thing_type()("alone", {"fail": True}).create)
        self.assertEqual("alone", self.assertRaises(ResourceFailure, runner).path)
