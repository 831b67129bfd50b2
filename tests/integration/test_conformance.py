"""The language gives the answers that were recorded from Heat."""

import json

import testtools

from heatlite.template.functions import FUNCTIONS
from heatlite.template.heat_names import is_heat_type
from heatlite.template.versions import VERSIONS
from tests.shared import shared
from tests.unit.template.cases import mismatch

#: Heat fails on these, by accident or by its lower limits on nesting and on yaql's items.
BUILT_INSTEAD = {
    "get_attr-path-from-attribute-heat-defect": {"v": "kite"},
    "nested-list-of-numbers-heat-defect": {
        "all": {"s": "dflt", "l": ["1", "2"], "b": True, "j": {"d": 1}, "n": 1}
    },
    "resource-properties-from-if-heat-defect": {"v": "1"},
    "nested-depth-6": {"k": [[[[["bottom"]]]]]},
    "yaql-iterator-limit": {"e0": sum(range(200)), "e1": sum(range(500))},
}


def recorded(name):
    return shared("conformance", name).read_text()


class ConformanceTest(testtools.TestCase):
    def test_every_recorded_case_gives_heats_answer(self):
        cases = [json.loads(line) for line in recorded("language.jsonl").splitlines()]
        for case in cases:
            if case["name"] in BUILT_INSTEAD:
                del case["error" if "error" in case else "output_errors"]
                case["outputs"] = BUILT_INSTEAD[case["name"]]
        wrong = {case["name"]: found for case in cases if (found := mismatch(case))}
        self.assertNotEqual([], cases)
        self.assertEqual({}, wrong)

    def test_each_version_has_exactly_its_own_functions(self):
        ours = {
            version.date: {
                "version_key": version.key,
                "aliases": [version.alias] if version.alias else [],
                "functions": sorted(version.functions),
                "condition_functions": sorted(version.condition_functions),
                "removed_functions": sorted(version.removed),
            }
            for version in VERSIONS
        }
        self.assertEqual(json.loads(recorded("template-versions.json")), ours)

    def test_every_function_of_every_version_is_implemented(self):
        named = {name for v in VERSIONS for name in v.functions | v.condition_functions}
        self.assertEqual(named, set(FUNCTIONS))

    def test_every_type_of_heat_is_recognised(self):
        names = json.loads(recorded("resource-types.json"))
        self.assertEqual([], [name for name in names if "*" not in name and not is_heat_type(name)])
