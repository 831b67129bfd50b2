import contextlib
import json
import tempfile
from pathlib import Path

import mock
import testtools

from heatlite.engine.evaluate.limits import check_resource_limit
from heatlite.engine.evaluate.services import offline_context
from heatlite.engine.plan import planner
from heatlite.plugin.registry import Registry
from heatlite.template import document
from heatlite.template.definition import Definition, Library
from heatlite.template.faults import LimitExceeded, TemplateError
from heatlite.template.gather import gather
from heatlite.template.limits import Limits
from heatlite.testing import Lab
from tests.unit.engine.base import server, stack, volume
from tests.unit.template.excesses import EXCESSES

NOTHING = {"type": "OS::Heat::None"}


def group(count, member):
    properties = {"count": count, "resource_def": member}
    return {"type": "OS::Heat::ResourceGroup", "properties": properties}


def validate(files):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, text in files.items():
            Path(name).write_text(text)
        try:
            return planner.find_faults(gather("t.yaml", [], {}, Limits()), Registry(), Limits())
        except LimitExceeded as error:
            return error.faults


class LimitsTest(testtools.TestCase):
    def assert_refused(self, option, lab, *arguments, **inputs):
        error = self.assertRaises(TemplateError, lab.apply, *arguments, **inputs)
        self.assertIn(f"raise it with [limits] {option}", str(error))

    def test_each_excess_is_refused_by_name_after_little_work(self):
        for name, (option, files) in EXCESSES.items():
            with mock.patch.object(planner, "resolve", wraps=planner.resolve) as resolved:
                said = "\n".join(map(str, validate(files)))
            self.assertIn(f"limit of {getattr(Limits(), option)}; ", said, name)
            self.assertIn(f"[limits] {option}", said, name)
            self.assertLess(resolved.call_count, 100, name)

    def test_the_defaults_admit_ten_thousand_servers_with_a_port_and_a_volume_each(self):
        member = stack(port=NOTHING, server=server(), disk=volume(), link=NOTHING)
        texts = {"t.yaml": stack(all=group(10_000, {"type": "u.yaml"})), "u.yaml": member}
        files = {
            k: json.dumps({"heat_template_version": "2021-04-16", **v}) for k, v in texts.items()
        }
        library = Library(Definition("t.yaml", files, (), {}), Limits())
        check_resource_limit(offline_context(library, Registry(), Limits()))
        with self.assertRaisesRegex(LimitExceeded, "max_resources"):
            check_resource_limit(offline_context(library, Registry(), Limits(max_resources=50_000)))

    def test_a_document_may_reach_a_limit_but_not_pass_it(self):
        for option, amount, text in (
            ("max_template_size", 6, "a: é\n"),
            ("max_nesting", 3, "a: [[1]]"),
            ("max_nesting", 3, '{"a": [[1]]}'),
            ("max_nesting", 4, "a: &a [[1]]\nb: [*a]"),
        ):
            self.assertIn("a", document.parse(text, "t", Limits(**{option: amount})))
            self.assertRaises(
                LimitExceeded, document.parse, text, "t", Limits(**{option: amount - 1})
            )

    def test_resources_are_counted_over_the_whole_tree_before_any_is_created(self):
        template = {"resources": {"a": group(2, group(2, NOTHING)), "b": group(1, NOTHING)}}
        with Lab(limits=Limits(max_resources=8)) as lab:
            self.assert_refused("max_resources", lab, template)
            self.assertEqual([], list(lab.engine.views.each_stack()))
        with Lab(limits=Limits(max_resources=9)) as lab:
            self.assertEqual("CREATE_COMPLETE", lab.apply(template).record.state)

    def test_one_large_member_is_not_taken_for_all(self):
        small = {"resources": {"n": NOTHING}}
        inputs = {
            "files": {"small.yaml": small, "large.yaml": {"resources": {"g": group(9, NOTHING)}}},
            "environment": {
                "resource_registry": {
                    "Kid": "small.yaml",
                    "resources": {"a": {"0": {"Kid": "large.yaml"}}},
                }
            },
        }
        resources = {"b": group(9, NOTHING), "c": group(0, NOTHING), "d": group(0, NOTHING)}
        with Lab(limits=Limits(max_resources=19)) as lab:
            lab.apply({"resources": {"a": group(4, {"type": "Kid"})}}, **inputs)
            self.assertEqual(18, len(lab.resources()))
            lab.apply({"resources": resources}, name="other")
            self.assertEqual(12, len(lab.resources("other")))

    def test_stacks_of_one_template_are_each_counted_with_their_own_values(self):
        kid = {
            "parameters": {"n": {"type": "number", "default": 0}},
            "resources": {
                "g": group({"get_param": "n"}, NOTHING),
                "f": group({"Fn::Select": ["n", {"resource_facade": "metadata"}]}, NOTHING),
            },
            "heat_template_version": "2015-04-30",
        }
        small = {"type": "k.yaml", "metadata": {"n": 0}}
        large = {"type": "k.yaml", "metadata": {"n": 9}, "properties": {"n": 9}}
        for order in ([large, small, small], [small, small, large]):
            with Lab(limits=Limits(max_resources=27)) as lab:
                lab.apply(
                    {"resources": dict(zip("abc", order, strict=True))}, files={"k.yaml": kid}
                )
                self.assertEqual(27, len(lab.resources()))

    def test_stacks_nest_as_deep_as_the_limit_and_no_deeper(self):
        files = {f"{n}.yaml": {"resources": {"k": {"type": f"{n + 1}.yaml"}}} for n in range(11)}
        files["11.yaml"] = {"resources": {"k": NOTHING}}
        with Lab() as lab:
            self.assert_refused("max_nested_stack_depth", lab, files["0.yaml"], files=files)
            self.assertEqual(
                "CREATE_COMPLETE", lab.apply(files["1.yaml"], files=files).record.state
            )

    def test_a_refusal_leaves_the_engine_and_other_stacks_working(self):
        with Lab() as lab:
            lab.apply({"resources": {"a": NOTHING}})
            for name in ("a large file", "a billion laughs", "endless yaql"):
                option, files = EXCESSES[name]
                self.assert_refused(option, lab, files["t.yaml"], name="other")
            stack = lab.apply({"resources": {"b": NOTHING}})
            self.assertEqual("UPDATE_COMPLETE", stack.record.state)
