import string

import mock

from heatlite.testing import check_lifecycle
from tests.integration.resources.heat_base import (
    HeatTypeTest,
    attr,
    resource,
    stored_bytes,
    template,
)
from tests.unit.engine.base import ref, summary


class ValueTest(HeatTypeTest):
    def test_sweep_lifecycle(self):
        found = check_lifecycle("OS::Heat::Value", {"value": [1]}, update={"value": "x"})
        self.assertEqual({"value": [1]}, found)

    def test_a_type_is_checked_but_converts_nothing(self):
        for kind, value in [
            ("string", 5),
            ("string", True),
            ("string", None),
            ("boolean", "true"),
            ("number", "1.5"),
            ("number", True),
            ("json", {}),
            ("comma_delimited_list", ["a", 1]),
            (None, None),
        ]:
            found = self.outputs({"v": resource("Value", type=kind, value=value)}, a=attr("v"))
            self.assertEqual(repr({"value": value}), repr(found["a"]))

    def test_a_value_of_another_type_is_refused(self):
        for kind, value in [
            ("string", 1.5),
            ("string", ["a"]),
            ("boolean", "yes"),
            ("boolean", 1),
            ("number", ""),
            ("number", [1]),
            ("json", [1]),
            ("json", "{}"),
            ("comma_delimited_list", "a,b"),
        ]:
            document = template({"v": resource("Value", type=kind, value=value)})
            self.assertIn(f"is not of type {kind}", self.refusal(document))


class NothingTest(HeatTypeTest):
    def test_sweep_lifecycle(self):
        self.assertEqual({}, check_lifecycle("OS::Heat::None", {"a": 1}, update={"b": [2]}))

    def test_every_attribute_is_null(self):
        found = self.outputs({"n": resource("None", x=1)}, a=attr("n", "a", "b"), r=ref("n"))
        self.assertEqual({"a": None, "r": self.ids()["n"]}, found)


class RandomStringTest(HeatTypeTest):
    def generated(self, **properties):
        return self.outputs({"r": resource("RandomString", **properties)}, a=attr("r", "value"))[
            "a"
        ]

    def test_sweep_lifecycle(self):
        found = check_lifecycle("OS::Heat::RandomString", {}, replace={"salt": "new"})
        self.assertRegex(found["value"], r"\A[a-zA-Z0-9]{32}\Z")

    def test_it_stays_until_a_property_changes(self):
        first = self.generated()
        self.lab.restart()
        self.assertEqual(first, self.generated())
        self.assertNotEqual(first, self.generated(salt="x"))

    def test_it_comes_from_the_systems_generator(self):
        with mock.patch("random.SystemRandom.getrandbits", return_value=0):
            self.assertEqual("a" * 8, self.generated(length=8, sequence="lowercase"))

    def test_every_minimum_is_met(self):
        value = self.generated(
            length=60,
            character_classes=[{"class": "digits", "min": 25}, {"class": "uppercase", "min": 5}],
            character_sequences=[{"sequence": "#é", "min": 30}],
        )
        counts = [
            sum(c in of for c in value) for of in (string.digits, string.ascii_uppercase, "#é")
        ]
        self.assertEqual([25, 5, 30], counts)
        self.assertFalse(value[:25].isdigit())

    def test_sequences_add_to_the_default_class_unless_that_is_emptied(self):
        hashes = [{"sequence": "#"}]
        self.assertRegex(self.generated(character_sequences=hashes), r"\w#|#\w")
        self.assertEqual("#" * 32, self.generated(character_sequences=hashes, character_classes=[]))

    def test_the_reference_is_the_string_and_plans_mask_it(self):
        def document(prefix):
            copy = resource("Value", value=[prefix, ref("r")])
            return template({"r": resource("RandomString"), "v": copy}, a=ref("r"))

        self.apply(document("zero"))
        found = self.apply(document("one")).outputs
        self.assertEqual(self.lab.resources()["r"].secret_data["value"], found["a"])
        self.lab.restart()
        shown = repr([self.lab.plan(document("two")).changes, self.lab.events()])
        self.assertIn("two", shown)
        self.assertNotIn(found["a"], shown)

    def test_impossible_requests_are_refused(self):
        for cause, properties in {
            "the 3 required": {"length": 2, "character_sequences": [{"sequence": "#", "min": 2}]},
            "is empty": {"character_sequences": [{"sequence": ""}]},
            "no characters": {"character_classes": []},
            "either": {"sequence": "digits", "character_classes": [{}]},
        }.items():
            self.assertIn(
                cause, self.refusal(template({"r": resource("RandomString", **properties)}))
            )


class TestResourceTest(HeatTypeTest):
    def document(self, **properties):
        return template({"t": resource("TestResource", **properties)}, a=attr("t", "output"))

    def test_sweep_lifecycle(self):
        found = check_lifecycle(
            "OS::Heat::TestResource",
            {"wait_secs": 1},
            update={"value": "b"},
            replace={"update_replace_value": "x"},
        )
        self.assertEqual({"output": "test_string"}, found)

    def test_each_action_takes_its_time(self):
        waits = {"wait_secs": 5, "action_wait_secs": {"create": 20, "delete": 0}}
        self.apply(self.document(**waits))
        self.assertEqual(20, round(self.now))
        self.apply(self.document(value="b", attr_wait_secs=100, **waits))
        self.assertEqual(125, round(self.now))
        self.lab.delete()
        self.assertEqual(125, round(self.now))

    def test_a_negative_wait_never_ends(self):
        self.assertIn("timed out", self.failure(self.document(wait_secs=-1), timeout_minutes=1))

    def test_it_fails_on_request(self):
        self.apply(self.document())
        self.assertIn("Test Resource failed t", self.failure(self.document(fail=True)))

    def test_update_replace_applies_to_a_new_value_only(self):
        self.apply(self.document(update_replace=True))
        for action, properties in [
            ("update", {"update_replace": True, "wait_secs": 1}),
            ("update", {"value": "b"}),
            ("replace", {"update_replace": True, "value": "b"}),
        ]:
            self.assertEqual({"t": action}, summary(self.lab.plan(self.document(**properties))))

    def test_it_polls_a_service_while_it_waits(self):
        self.apply(self.document(client_name="nova", entity_name="servers", wait_secs=3))
        self.assertEqual(3, sum("/servers" in call.path for call in self.lab.simulator.calls))
        refused = self.refusal(self.document(client_name="nova", entity_name="client"))
        self.assertIn("cannot poll nova client", refused)


class SecretInMessageTest(HeatTypeTest):
    def test_a_value_of_the_wrong_type_reveals_no_part_of_a_secret(self):
        for length in (32, 200):
            secret = resource("RandomString", length=length)
            value = resource("Value", type="json", value=attr("s", "value"))
            self.assertIn("is not of type json", self.failure(template({"s": secret, "v": value})))
            text, stored = self.lab.resources()["s"].secret_data["value"], stored_bytes(self.lab)
            for part in (text[:10], text[-10:]):
                self.assertNotIn(part.encode(), stored)
