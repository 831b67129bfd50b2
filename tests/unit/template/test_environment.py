"""Expected values were seen with Heat 27, except for warnings and where Heat itself breaks."""

import json

import testtools

from heatlite.engine import find_faults
from heatlite.plugin.registry import Registry
from heatlite.template.definition import Definition, Library
from heatlite.template.faults import InvalidValue, Location, TemplateError
from heatlite.template.limits import Limits

TEMPLATE = """\
heat_template_version: 2021-04-16
parameters:
  s: {type: string, default: d}
  n: {type: number, default: 1}
  l: {type: comma_delimited_list, default: d}
  j: {type: json, default: {}}
"""
NONE, VALUE = "OS::Heat::None", "OS::Heat::Value"


def definition(*documents, template=TEMPLATE):
    files = {
        f"env/{n}.yaml": one if isinstance(one, str) else json.dumps(one, indent=1)
        for n, one in enumerate(documents)
    }
    return Definition("t.yaml", {"t.yaml": template, **files}, tuple(files))


def environment(*documents):
    return Library(definition(*documents), Limits()).environment({NONE, VALUE})


def registry(*sections):
    return environment(*({"resource_registry": section} for section in sections))


def stands_for(found, type_name, resource="a"):
    return found.implementation(type_name, resource, Location("t.yaml")).name


class Base(testtools.TestCase):
    def assert_fault(self, found, words, warning=False):
        (fault,) = found.faults
        self.assertIn(words, fault.cause)
        self.assertEqual(warning, fault.warning)


class SectionsTest(Base):
    def test_later_files_win_but_null_does_not(self):
        found = environment(
            "parameters: {s: a, n: 1}\nparameter_defaults: {x: 1}",
            "parameters:\n  s: b\n  n: null",
        )
        self.assertEqual(
            ({"s": "b", "n": 1}, {"x": 1}), (found.parameters, found.parameter_defaults)
        )
        self.assertEqual(Location("env/1.yaml", 2), found.locations["parameters", "s"])
        self.assertEqual(Location("env/0.yaml", 1), found.locations["parameters", "n"])

    def test_a_child_inherits_defaults_and_the_registry_but_not_parameters(self):
        child = environment(
            "parameters: {s: a}\nparameter_defaults: {x: 1}\nresource_registry: {A: b.yaml}"
        ).for_child("a", "k.yaml")
        self.assertEqual(({}, {"x": 1}), (child.parameters, child.parameter_defaults))
        self.assertEqual("b.yaml", stands_for(child, "A"))

    def test_wrong_sections_are_refused_by_name(self):
        for text, words in {
            "parameter_default: {}": "did you mean 'parameter_defaults'",
            "parameters:": "parameters is empty",
            "parameters: [a]": "parameters must be a map",
            "event_sinks: {type: zaqar-queue}": "event_sinks must be a list",
            "event_sinks: [{type: mail, target: a}]": "whose type is zaqar-queue",
            "event_sinks: [{type: zaqar-queue, target: a/b}]": "target is a queue's name",
            "event_sinks: [{type: zaqar-queue, target: a, ttl: 5}]": "at least 60",
            "event_sinks: [{type: zaqar-queue, queue: a}]": "has no key 'queue'",
            "encrypted_param_names: s": "encrypted_param_names must be a list",
            "resource_registry: {A: 1}": "'A' must be a name",
            "resource_registry: {resources: {a: {hooks: precreate}}}": "mean 'pre-create'",
            "resource_registry: {resources: {a: {restricted_actions: [{}]}}}": "update, replace",
        }.items():
            self.assert_fault(environment(text), words)

    def test_what_heat_prints_as_an_environment_is_accepted(self):
        text = "event_sinks: []\nencrypted_param_names: [s]\nresource_registry: {resources: {}}"
        self.assertEqual((), environment(text, "", "parameters: []").faults)

    def test_a_template_is_not_an_environment(self):
        error = self.assertRaises(TemplateError, environment, TEMPLATE)
        self.assertIn("env/0.yaml:1: this is a template, not an environment", str(error))

    def test_an_environment_is_not_a_template(self):
        for text in ("parameters: {s: a}", "resource_registry: {}"):
            (fault,) = find_faults(definition(template=text), Registry(), Limits())
            self.assertIn("an environment, not a template", fault.cause)
        lacking = definition(template="parameters: {s: {type: string}}")
        self.assertIn("version", find_faults(lacking, Registry(), Limits())[0].cause)

    def test_faults_of_environments_and_of_the_template_come_together(self):
        both = definition(
            "settings: {}",
            "parameters: {}\nparameters: {}",
            template="heat_template_version: 2021-04-16\nresources: {a: {type: No::Such}}",
        )
        self.assertEqual(
            [("env/0.yaml:1", False), ("env/1.yaml:2", True), ("t.yaml:2", False)],
            [(str(f.location), f.warning) for f in find_faults(both, Registry(), Limits())],
        )


class MergingTest(Base):
    def merged(self, strategies, first, second, section="parameters"):
        return environment(
            {section: first, "parameter_merge_strategies": strategies}, {section: second}
        )

    def test_strategies(self):
        first = {"s": "a", "l": "a,b", "j": {"k": {"x": 1}, "l": [1], "s": "a", "z": 1, "n": 1}}
        second = {"s": "b", "l": ["c"], "j": {"k": {"y": 2}, "l": [2], "s": "b", "z": None, "n": 2}}
        joined = {"s": "ab", "l": ["a", "b", "c"]}
        for strategy, expected in {
            "overwrite": second,
            "merge": joined | {"j": second["j"] | {"z": 1}},
            "deep_merge": joined
            | {"j": {"k": {"x": 1, "y": 2}, "l": [1, 2], "s": "ab", "z": 1, "n": 2}},
        }.items():
            self.assertEqual(expected, self.merged({"default": strategy}, first, second).parameters)

    def test_a_named_strategy_beats_the_default(self):
        found = self.merged(
            {"default": "merge", "s": "overwrite"},
            {"s": "a", "j": {"a": 1}},
            {"s": "b", "j": '{"b": 1}'},
        )
        self.assertEqual({"s": "b", "j": {"a": 1, "b": 1}}, found.parameters)

    def test_defaults_for_nested_templates_are_merged_too(self):
        found = self.merged({"x": "merge"}, {"x": [1]}, {"x": [2]}, "parameter_defaults")
        self.assertEqual({"x": [1, 2]}, found.parameter_defaults)

    def test_the_file_that_first_sets_a_parameter_fixes_its_strategy(self):
        def later(strategies):
            second = {"parameters": {"s": "b"}, "parameter_merge_strategies": strategies}
            return environment("parameters: {s: a}", second)

        self.assert_fault(later({"s": "merge"}), "as overwrite, not merge")
        self.assert_fault(later({"default": "merge"}), "as overwrite", warning=True)
        self.assert_fault(later({"s": "merg"}), "did you mean 'merge'", warning=True)
        self.assertEqual({"s": "b"}, later({"default": "merge"}).parameters)

    def test_what_cannot_be_merged(self):
        self.assert_fault(self.merged({"n": "merge"}, {"n": 1}, {"n": 2}), "a number cannot")
        found = self.merged({"j": "deep_merge"}, {"j": {"a": 1}}, {"j": {"a": [1]}})
        self.assert_fault(found, "another kind")


class RegistryTest(Base):
    def test_a_chain_ends_at_a_template_relative_to_the_file_of_the_last_entry(self):
        found = registry({"A": "B"}, {"B": "b.yaml"})
        self.assertEqual(
            ("b.yaml", True, "env/1.yaml"), found.implementation("A", "a", Location("t.yaml"))
        )

    def test_wildcards(self):
        found = registry({"A::*": "OS::Heat::*", "B::*": NONE, "OS::Heat::N*": NONE})
        self.assertEqual([VALUE, NONE], [stands_for(found, name) for name in ("A::Value", "B::C")])

    def test_a_wildcard_comes_before_an_exact_entry_if_it_leads_to_a_type(self):
        found = registry({"A::Value": "v.yaml", "A::Other": "o.yaml", "A::*": "OS::Heat::*"})
        self.assertEqual(VALUE, stands_for(found, "A::Value"))
        self.assertEqual("o.yaml", stands_for(found, "A::Other"))
        self.assertEqual("OS::Heat::Third", stands_for(found, "A::Third"))

    def test_a_plugin_mapped_to_no_type_stays_with_a_warning(self):
        found = registry({NONE: "No::Such"})
        self.assertEqual(NONE, stands_for(found, NONE))
        self.assert_fault(found, "no type 'No::Such'", warning=True)

    def test_loops_are_errors(self):
        for entries in ({"A": "B", "B": "A"}, {"A*": "AA*"}, {"A*": "AA*", "*": "A*"}):
            error = self.assertRaises(InvalidValue, stands_for, registry(entries), "A")
            self.assertIn("env/0.yaml has a loop: A -> ", str(error))

    def test_null_removes_only_by_wildcard_and_within_one_file(self):
        self.assertEqual("A::B", stands_for(registry({"A::B": NONE, "A::*": None}), "A::B"))
        found = registry({"A::B": NONE}, {"A::B": None})
        self.assertEqual(NONE, stands_for(found, "A::B"))
        self.assert_fault(found, "null does not remove", warning=True)

    def test_a_template_can_wrap_the_type_that_it_stands_for(self):
        found = registry({"A": NONE, NONE: "wrap.yaml"})
        self.assertEqual(NONE, stands_for(found.for_child("a", "A"), NONE))
        self.assertEqual("wrap.yaml", stands_for(found.for_child("a", "other.yaml"), NONE))

    def test_entries_for_one_resource_need_its_exact_name(self):
        found = registry({"A": NONE, "resources": {"a": {"A": VALUE}, "b*": {"A": VALUE}}})
        self.assertEqual([VALUE, NONE], [stands_for(found, "A", name) for name in ("a", "b1")])
        self.assertEqual(NONE, stands_for(found.for_child("a", "k.yaml"), "A"))
        self.assert_fault(found, "exact name", warning=True)

    def test_patterns_lead_into_nested_stacks(self):
        found = registry({"resources": {"g*": {"a": {"A": NONE}, "*": {"hooks": "pre-create"}}}})
        inside, elsewhere = (found.for_child(name, "k.yaml") for name in ("g1", "h"))
        self.assertEqual((NONE, {"pre-create"}), (stands_for(inside, "A"), inside.hooks("a")))
        self.assertEqual(("A", set()), (stands_for(elsewhere, "A"), elsewhere.hooks("a")))
        self.assertEqual(set(), found.hooks("g1"))

    def test_hooks_add_up_over_patterns_and_are_replaced_by_later_files(self):
        found = registry(
            {"resources": {"*": {"hooks": "pre-create"}, "a": {"hooks": ["pre-update"]}}},
            {"resources": {"a": {"hooks": ["post-update"], "restricted_actions": "replace"}}},
        )
        self.assertEqual({"pre-create", "post-update"}, found.hooks("a"))
        self.assertEqual([{"replace"}, set()], [found.restricted_actions(n) for n in "ab"])

    def test_base_url(self):
        own = {"base_url": "file:///own/", "A": "a.yaml"}
        found = registry(
            {"base_url": "file:///lib", "A": "a.yaml", "B": NONE, "resources": {"b": own}}
        )
        self.assertEqual(
            ["file:///lib/a.yaml", "file:///own/a.yaml", NONE],
            [stands_for(found, "A"), stands_for(found, "A", "b"), stands_for(found, "B")],
        )

    def test_entries_that_heat_ignores_are_warnings(self):
        for entries in ({"A::*": "a.yaml"}, {"a": {"hooks": "pre-create"}}, {"resources": "a"}):
            self.assert_fault(registry(entries), "has no effect", warning=True)

    def test_a_template_with_another_suffix_is_explained(self):
        error = self.assertRaises(InvalidValue, stands_for, registry({"A": "a.yml"}), "A")
        self.assertIn("must end in .yaml or .template", str(error))
