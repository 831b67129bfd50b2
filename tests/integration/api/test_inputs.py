import json
import tempfile
from pathlib import Path

import testtools
from hypothesis import given, settings
from hypothesis import strategies as st

from heatlite.api.inputs.definition import DefinitionReader, files_of, swift_reader
from heatlite.api.inputs.fetching import FetchSettings
from heatlite.api.responses.documents import environment_of, template_of
from heatlite.engine import Request, Requester
from heatlite.errors import Refused
from heatlite.template.limits import Limits
from heatlite.testing import Lab

VERSION = {"heat_template_version": "2021-04-16"}
LIMITS = Limits()


def giving(value, **sections):
    return {**VERSION, "outputs": {"o": {"value": value}}, **sections}


def using(type_name):
    return giving({"get_attr": ["k", "o"]}, resources={"k": {"type": type_name}})


def reading(name):
    value = {"type": "OS::Heat::Value", "properties": {"value": {"get_file": name}}}
    return giving({"get_attr": ["v", "value"]}, resources={"v": value})


def showing(*names, hidden=()):
    declared = {n: {"type": "string", "default": "-", "hidden": n in hidden} for n in names}
    return giving([{"get_param": name} for name in names], parameters=declared)


def output(definition):
    with Lab() as lab:
        return lab.engine.apply("test", Request(definition), Requester()).stack.outputs["o"]


def inputs(folder="", **limits):
    return DefinitionReader(Limits(**limits), FetchSettings(schemes=""), str(folder))


def read(stored=None, **body):
    return inputs().definition_of(body, stored)


class BodyTest(testtools.TestCase):
    def test_a_template_and_an_environment_are_text_or_maps(self):
        template, environment = showing("a", "b"), {"parameters": {"a": "é", "b": "loses"}}
        for form in (dict, json.dumps):
            found = read(
                template=form(template), environment=form(environment), parameters={"b": "wins"}
            )
            self.assertEqual(["é", "wins"], output(found))
            self.assertEqual((template, {}), (template_of(found, LIMITS), files_of(found)))

    def test_files_are_found_by_the_names_that_the_client_gives_them(self):
        files = {
            "file:///a/k.yaml": json.dumps(giving({"get_file": "template"})),
            "template": "text",
        }
        found = read(template=using("file:///a/k.yaml"), files=files)
        self.assertEqual(("text", files), (output(found), files_of(found)))

    def test_environment_files_take_the_place_of_the_clients_merge_of_them(self):
        merging = "parameter_merge_strategies: {a: merge}\nparameters: {a: %s}"
        found = read(
            template=showing("a"),
            files={"1": merging % "x", "2": merging % "y"},
            environment_files=["1", "2"],
            environment=merging % "y",
        )
        self.assertEqual(["xy"], output(found))

    def test_malformed_fields_are_refused_by_name(self):
        deep = {}
        for _ in range(2000):
            deep = {"a": deep}
        for fields, message in [
            ({"template": None}, "No template specified"),
            ({"template": []}, "template must be a string or a map"),
            ({"template": None, "template_url": 1}, "template_url must be a string"),
            ({"files": []}, "files must be a map"),
            ({"files": {"a": {}}}, "the file 'a' must be a string"),
            ({"files": {"<template>": ""}}, "cannot be empty or start with <"),
            ({"files": {"a": "\ud800"}}, "files holds half of a Unicode surrogate pair"),
            ({"environment_files": [1]}, "environment_files must be a list of strings"),
            ({"environment_files": ["e"]}, "'e', which is not among the files"),
            ({"parameters": {"a": float("nan")}}, "parameters holds a number that is not finite"),
            ({"parameters": deep}, "max_nesting"),
            ({"files": {"a": "x" * (4 * 2**20 + 1)}}, "max_template_size"),
            ({"files": dict.fromkeys(map(str, range(5001)), "")}, "max_files"),
            ({"files_container": "c"}, "files_container cannot be used"),
        ]:
            with self.assertRaisesRegex(Refused, message):
                read(**{"template": VERSION, **fields})

    def test_any_body_gives_a_definition_or_a_refusal(self):
        keys = st.sampled_from(
            [
                "template",
                "template_url",
                "files",
                "environment",
                "environment_files",
                "parameters",
                "clear_parameters",
                "resource_registry",
                "heat_template_version",
                "type",
                "http://a/b.yaml",
            ]
        )
        values = st.recursive(
            st.none() | st.floats() | keys | st.text(max_size=4),
            lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
            max_leaves=6,
        )
        stored = read(template=showing("a"))

        @settings(derandomize=True, database=None, deadline=None, max_examples=200)
        @given(st.dictionaries(keys, values, max_size=3), st.sampled_from([None, stored]))
        def check(body, stored):
            try:
                found = inputs().definition_of(body, stored)
            except Refused:
                return
            self.assertLessEqual({found.template, *found.environments}, found.files.keys())

        check()

    def test_files_come_from_a_swift_container(self):
        lab = self.enterContext(Lab())
        lab.apply(
            {"resources": {"c": {"type": "OS::Swift::Container", "properties": {"name": "box"}}}}
        )
        lab.cloud.objects.write("box", "in/e.yaml", b"parameters: {a: boxed}")
        body = {"template": showing("a"), "environment_files": ["in/e.yaml"]}

        def boxed(container, limits=LIMITS):
            reader = swift_reader(lab.cloud, limits)
            return inputs().definition_of(body | {"files_container": container}, None, reader)

        self.assertEqual({"a": "boxed"}, environment_of(boxed("box"), LIMITS)["parameters"])
        self.assertRaisesRegex(Refused, "cannot read the files_container 'no'", boxed, "no")
        small = Limits(max_template_size=9)
        self.assertRaisesRegex(Refused, "max_template_size", boxed, "box", small)


class PatchTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.stored = read(
            template=showing("a", "b", "c", hidden="ac"),
            environment={"parameters": {"a": "1"}, "parameter_defaults": {"c": "3"}},
            parameters={"b": "2"},
            files={"note": "kept"},
        )

    def test_all_is_kept_unless_it_is_given(self):
        self.assertEqual(self.stored, read(self.stored, environment={}, files={}, parameters={}))
        found = read(self.stored, parameters={"a": "new"}, files={"more": ""})
        self.assertEqual(["new", "2", "3"], output(found))
        self.assertEqual({"note": "kept", "more": ""}, files_of(found))

    def test_a_new_environment_adds_to_the_old_and_beats_stored_values(self):
        found = read(self.stored, environment="parameters: {b: new}")
        self.assertEqual(["1", "new", "3"], output(found))
        self.assertEqual(found, read(found, environment="parameters: {b: new}"))

    def test_cleared_parameters_return_to_their_defaults(self):
        found = read(self.stored, clear_parameters=["a", "b", "c", "unknown"])
        self.assertEqual(["-", "-", "3"], output(found))

    def test_values_that_a_new_template_lacks_are_dropped(self):
        self.assertEqual(["3"], output(read(self.stored, template=showing("c"))))

    def test_the_environment_is_shown_merged_and_masked(self):
        child = json.dumps(showing("deep", hidden=["deep"]))
        later = {"resource_registry": {"A::B": "k.yaml"}, "parameter_defaults": {"deep": "4"}}
        self.assertEqual(
            {
                "parameters": {"a": "******", "b": "2"},
                "parameter_defaults": {"c": "******", "deep": "******"},
                "resource_registry": {"resources": {}, "A::B": "k.yaml"},
                "event_sinks": [],
                "encrypted_param_names": [],
            },
            environment_of(read(self.stored, environment=later, files={"k.yaml": child}), LIMITS),
        )


class ServiceFilesTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "d").mkdir()
        (self.folder / "d/site.yaml").write_text(
            "resource_registry: {Site::Kid: ../kid.yaml}\nparameter_defaults: {a: site}"
        )
        (self.folder / "kid.yaml").write_text(json.dumps(giving({"get_file": "note"})))
        (self.folder / "note").write_text("the operator's")
        self.inputs = inputs(self.folder / "d")

    def test_the_operators_environment_applies_and_is_not_shown(self):
        files = {"note": "mine", str(self.folder / "note"): "mine"}
        found = self.inputs.definition_of({"template": using("Site::Kid"), "files": files})
        self.assertEqual(("the operator's", files), (output(found), files_of(found)))
        self.assertNotIn("ite", json.dumps(environment_of(found, LIMITS)))

    def test_a_patch_takes_the_operators_files_as_they_are_now(self):
        stored = self.inputs.definition_of({"template": showing("a")})
        self.assertEqual(["site"], output(self.inputs.definition_of({}, stored)))
        self.assertEqual(["-"], output(read(stored)))

    def test_a_template_reads_neither_the_disk_nor_the_operators_files(self):
        for name, make in (("note", reading), ("kid.yaml", using)):
            path = self.folder / name
            for spelling in (str(path), path.as_uri(), f"<operator>{path}", f"./<operator>{path}"):
                found = self.inputs.definition_of({"template": make(spelling)})
                self.assertRaisesRegex(Refused, "was not found", output, found)
        for body in (
            {"template_url": (self.folder / "kid.yaml").as_uri()},
            {"template": VERSION, "environment_files": [str(self.folder / "d/site.yaml")]},
            {"template": VERSION, "environment_files": list(self.inputs.operators.environments)},
        ):
            self.assertRaises(Refused, self.inputs.definition_of, body)
