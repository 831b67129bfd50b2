"""Values that are known only once the stack is built pass through every function."""

import testtools
from hypothesis import given, settings
from hypothesis import strategies as st

from heatlite.template.binding import BoundTemplate, StackFacts
from heatlite.template.definition import Definition, Library
from heatlite.template.evaluation import Unbuilt
from heatlite.template.functions import FUNCTIONS
from heatlite.template.limits import Limits
from heatlite.template.secrets import Secrets
from heatlite.template.values import Unknown
from tests.unit.template.checking import LabTest, faults, hot

LATER = "{get_attr: [box, content]}"
WORDS = "U 0 -1 1.5 .inf true null '' a ',' md5 box".split()  # noqa: SIM905
KEYS = st.sampled_from(
    "a '' template params for_each permutations keys values host port query data".split()  # noqa: SIM905
)
ARGUMENTS = st.recursive(
    st.sampled_from(WORDS),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(KEYS, inner, max_size=3).map(
            lambda items: "{" + ", ".join(f"{k}: {v}" for k, v in items.items()) + "}"
        )
    ),
    max_leaves=6,
)


def evaluated(expression, version="wallaby"):
    """`U` stands for an unknown value, and comes back as "?"."""
    text = f"""
        resources: {{box: {{type: Test::Box}}}}
        outputs: {{o: {{value: {expression.replace("U", LATER)}}}}}
    """
    library = Library(Definition("t", {"t": hot(text, version)}), Limits())
    template, facts = library.template("t"), StackFacts("name", "id", str)
    bound = BoundTemplate(template, library, library.environment(), {}, facts, Secrets())
    result, found = bound.evaluate(template.outputs["o"].value, Unbuilt())
    return _marked(result), [fault.cause for fault in found]


def _marked(value):
    if isinstance(value, dict):
        return {key: _marked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_marked(item) for item in value]
    return "?" if isinstance(value, Unknown) else value


class FunctionsTest(testtools.TestCase):
    def test_an_unknown_argument_gives_an_unknown_result_and_no_fault(self):
        expressions = """
            {list_join: [U, [a, b]]} | {list_join: [a, U]} | {list_join: [a, [{k: U}]]}
            {str_replace: {template: U, params: {a: b}}} | {str_replace: {template: a, params: U}}
            {str_replace_strict: {template: a, params: {a: U}}} | {str_split: [a, U]}
            {str_replace_vstrict: {template: a, params: {a: U}}} | {str_split: [a, b, U]}
            {digest: [md5, U]} | {digest: [U, a]} | {digest: U} | {get_param: U} | {get_file: U}
            {map_merge: [{a: 1}, U]} | {map_merge: U} | {map_replace: [U, {}]} | {get_resource: U}
            {map_replace: [{a: 1}, {keys: {a: U}}]} | {map_replace: [{a: 1}, U]}
            {list_concat: [[a], U]} | {list_concat_unique: [[a, U]]} | {filter: [[a], [U]]}
            {filter: [U, [a]]} | {filter: [[a], U]} | {contains: [U, [a]]} | {contains: [a, [U]]}
            {contains: [a, U]} | {make_url: {host: a, port: U}} | {make_url: {query: {a: U}}}
            {repeat: {for_each: U, template: a}} | {repeat: {for_each: {x: U}, template: a}}
            {repeat: {for_each: {x: [U]}, template: {x: a}}} | {yaql: {expression: U}}
            {yaql: {expression: $.data.len(), data: [U]}} | {get_attr: [box, U]}
        """
        older = """
            {'Fn::Select': [U, [a]]} | {'Fn::Select': [0, U]} | {'Fn::Select': [U, {a: b}]}
            {'Fn::Split': [a, U]} | {'Fn::Replace': [U, a]} | {'Fn::Base64': U}
            {'Fn::Join': [a, [U]]} | {'Fn::MemberListToMap': [a, b, [U]]}
        """
        for version, text in (("wallaby", expressions), ("2013-05-23", older)):
            for expression in text.strip().replace("\n", "|").split("|"):
                self.assertEqual(("?", []), evaluated(expression, version), expression)

    def test_what_does_not_depend_on_an_unknown_value_stays_known(self):
        for expression, expected in {
            "{list_concat: [[a], [U]]}": ["a", "?"],
            "{map_merge: [{a: U, b: U}, {b: 1}]}": {"a": "?", "b": 1},
            "{map_replace: [{a: U, b: x}, {keys: {a: c}, values: {x: z}}]}": {"c": "?", "b": "z"},
            "{repeat: {for_each: {x: [a, U]}, template: [x-1, b]}}": [["a-1", "b"], ["?", "b"]],
            "{str_replace: {template: a, params: {a: b, c: U}}}": "b",
            "{contains: [a, [U, a]]}": True,
        }.items():
            self.assertEqual((expected, []), evaluated(expression), expression)

    def test_a_fault_beside_an_unknown_value_is_still_found(self):
        for expression, cause in {
            "{list_join: [a, [U, 5]]}": "list_join: cannot join 5, which is not a string",
            "{map_merge: [U, [a]]}": "map_merge: each item must be a map, not a list",
            "{str_replace_strict: {template: a, params: {a: U, b: U}}}": (
                "str_replace_strict: the template does not contain 'b'"
            ),
        }.items():
            self.assertEqual(("?", [cause]), evaluated(expression))

    @settings(derandomize=True, database=None, deadline=None, max_examples=100)
    @given(ARGUMENTS)
    def test_whatever_its_arguments_a_function_gives_a_value_or_a_fault(self, arguments):
        for name in FUNCTIONS:
            version = "2013-05-23" if name[0].isupper() else "wallaby"
            result, causes = evaluated(f"{{'{name}': {arguments}}}", version)
            self.assertTrue(not causes or "?" in str(result), (name, result, causes))


class PropertiesTest(LabTest):
    def test_an_unknown_value_is_accepted_at_first_and_checked_once_it_is_known(self):
        template = hot("""
            resources:
              box: {type: Test::Box, properties: {text: c}}
              strict: {type: Test::Strict, properties: {text: {get_attr: [box, content, text]}}}
        """)
        self.assertEqual([], faults(template))
        stack = self.lab.apply(template).record
        self.assertEqual("CREATE_FAILED", stack.state)
        self.assertIn("property 'text' must be one of a, b, not 'c'", stack.reason)
