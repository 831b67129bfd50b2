import functools
import itertools
import json
from unittest import mock

from heatlite.plugin import Marker
from heatlite.resources.swift.account import SetsAccountMetadata
from heatlite.scheduler import TaskRunner, sleep
from tests.integration.resources.heat_base import (
    HeatTypeTest,
    attr,
    resource,
    stored_bytes,
    template,
)

BROKEN = resource("Test::Thing", fail=True)


def box(**properties):
    return resource("OS::Swift::Container", **{"name": "box", **properties})


def meta(**items):
    return {"X-Container-Meta": items}


class ContainerTest(HeatTypeTest):
    def setUp(self):
        super().setUp()
        self.swift = self.lab.cloud.objects

    def headers(self, name="box"):
        return self.lab.simulator.inventory()["containers"][name]["headers"]

    def make_theirs(self):
        self.lab.cloud.rest("object-store").request(
            "PUT", "/box", headers={"X-Container-Meta-Owner": "them"}
        )

    def assert_theirs_is_untouched(self):
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({"x-container-meta-owner": "them"}, self.headers())

    def test_a_name_that_is_taken_is_refused(self):
        self.make_theirs()
        reason = self.failure(template({"c": box(PurgeOnDelete=True, **meta(a=1))}))
        self.assertIn("there is already a container named 'box'", reason)
        self.assert_theirs_is_untouched()

    def test_a_name_that_is_taken_after_the_look_is_refused(self):
        self.make_theirs()
        self.lab.simulator.inject("object-store", "HEAD", status=404, count=1)
        self.assertIn("already a container", self.failure(template({"c": box(**meta(a=1))})))
        self.assert_theirs_is_untouched()

    def test_another_container_that_took_the_name_since_is_left_alone(self):
        self.apply(template({"c": box(PurgeOnDelete=True)}))
        self.swift.delete("box")
        self.make_theirs()
        self.assertTrue(self.lab.engine.drift("test")[0].deleted)
        self.assertIn("another one", self.failure(template({"c": box(**meta(a=1))})))
        self.assert_theirs_is_untouched()

    def test_two_resources_cannot_share_a_name(self):
        document = template({"c": box(), "d": {**box(), "depends_on": "c"}})
        self.assertIn("claims container 'box', and so does c", self.refused(document))

    def test_a_lost_reply_does_not_make_it_look_like_anothers(self):
        self.lab.simulator.inject("object-store", "PUT", drop="after", count=1)
        self.apply(template({"c": box()}))
        self.lab.delete()
        self.assertEqual({}, self.lab.leaks())

    def test_a_request_that_lands_late_is_no_twin_to_delete(self):
        self.lab.simulator.inject("object-store", "PUT", lands_after=600, count=1)
        self.apply(template({"c": box()}))
        TaskRunner(sleep, 700)()
        self.apply(template({"c": box(**meta(a=1))}))
        self.assertEqual("1", self.headers()["x-container-meta-a"])

    def test_a_successor_of_the_same_name_gets_the_objects_and_not_the_headers(self):
        self.apply(template({"old": box(PurgeOnDelete=True, **meta(a=1))}))
        self.swift.write("box", "x", b"data")
        self.apply(template({"new": box(PurgeOnDelete=True, **meta(b=2))}))
        self.assertEqual(b"data", self.swift.read("box", "x")[0])
        self.assertEqual(["x-container-meta-b"], [h for h in self.headers() if "heatlite" not in h])
        self.lab.delete()
        self.assertEqual({}, self.lab.leaks())

    def test_a_rollback_takes_it_back_from_a_successor_even_if_it_was_adopted(self):
        self.apply(template({"old": box(**meta(a=1))}))
        saved = {}
        self.lab.engine.abandon("test", saved.update)
        self.lab.engine.adopt("test", saved)
        self.swift.write("box", "x", b"data")
        new = {"new": box(PurgeOnDelete=True, **meta(b=2)), "z": {**BROKEN, "depends_on": "new"}}
        stack = self.lab.apply(template(new), rollback=True)
        self.assertEqual("ROLLBACK_COMPLETE", stack.record.state)
        self.assertEqual(b"data", self.swift.read("box", "x")[0])
        self.assertEqual(["x-container-meta-a"], [h for h in self.headers() if "heatlite" not in h])

    def test_two_that_hold_it_and_are_deleted_together_do_not_leave_it_to_each_other(self):
        self.apply(template({"old": box()}))
        self.failure(template({"new": box(), "z": {**BROKEN, "depends_on": "new"}}))
        self.lab.simulator.inject("object-store", latency=1)
        self.lab.delete()
        self.assertEqual({}, self.lab.leaks())

    def test_sweep_a_handover_survives_a_crash_at_any_step(self):
        self.apply(template({"c0": box(PurgeOnDelete=True)}))
        self.swift.write("box", "x", b"")
        for step in itertools.count(1):
            document = template({f"c{step}": box(PurgeOnDelete=True)})
            crashed = self.lab.crash(step, functools.partial(self.lab.apply, document))
            self.apply(document)
            self.assertEqual({"containers": ["box"], "objects": ["box/x"]}, self.lab.leaks())
            self.assertEqual(1, len(self.headers()))
            if not crashed:
                break

    def test_objects_stop_a_delete_and_are_counted(self):
        self.apply(template({"c": box()}))
        for name in "xy":
            self.swift.write("box", name, b"")
        self.assertIn("container 'box' still holds 2 objects", self.lab.delete().record.reason)
        self.assertEqual(2, len(self.swift.listing("box")))
        TaskRunner(self.swift.purge, "box")()
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({}, self.lab.leaks())

    def test_a_purge_covers_every_page_and_version_and_no_other_container(self):
        self.apply(template({"c": box()}))
        self.apply(template({"c": box(PurgeOnDelete=True)}))
        self.swift.create("other", Marker.new("other", "c"))
        self.swift.write("other", "x", b"")
        self.swift.keep_versions("box")
        for name in ("a", "a", "a", "b/c", "../other/x"):
            self.swift.write("box", name, b"")
        self.lab.simulator.knobs.page_size = 2
        self.lab.delete()
        self.assertEqual({"containers": ["other"], "objects": ["other/x"]}, self.lab.leaks())

    def test_an_update_removes_only_its_own_headers(self):
        self.apply(template({"c": box(**meta(a=1), **{"X-Account-Meta": {"k": True}})}))
        self.swift.update("box", {"X-Container-Meta-Theirs": "x"})
        shown = self.outputs({"c": box()}, head=attr("c", "HeadContainer"))["head"]
        self.assertEqual(["x-container-meta-theirs"], [name for name in shown if "-meta-" in name])
        self.assertNotIn("x-account-meta-k", self.swift.account())

    def test_what_others_set_is_drift_in_the_templates_notation(self):
        self.apply(template({"c": box(**meta(Web_Index="a"))}))
        theirs = {"X-Container-Meta-Web-Index": "b", "X-Container-Meta-Theirs": "x"}
        self.swift.update("box", theirs | {"X-Container-Read": ".r:*"})
        (drift,) = self.lab.engine.drift("test")
        actual = {name: json.loads(now) for name, (_, now) in drift.properties.items()}
        self.assertEqual({"X-Container-Read": ".r:*", **meta(Web_Index="b", theirs="x")}, actual)
        self.assertEqual(actual.keys(), drift.additions.keys())

    def test_a_retained_container_loses_its_marker(self):
        self.apply(template({"c": {**box(), "deletion_policy": "Retain"}}))
        self.lab.delete()
        self.assertEqual({}, self.headers())

    def test_a_retained_container_is_not_handed_to_a_successor(self):
        self.apply(template({"old": {**box(**meta(a=1)), "deletion_policy": "Retain"}}))
        self.swift.write("box", "x", b"data")
        self.assertIn("is retained", self.refused(template({"new": box(PurgeOnDelete=True)})))
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({"x-container-meta-a": "1"}, self.headers())
        self.assertEqual(b"data", self.swift.read("box", "x")[0])

    def test_a_rollback_takes_it_back_from_a_retained_successor(self):
        self.apply(template({"old": box()}))
        new = {"new": {**box(), "deletion_policy": "Retain"}, "z": {**BROKEN, "depends_on": "new"}}
        stack = self.lab.apply(template(new), rollback=True)
        self.assertEqual("ROLLBACK_COMPLETE", stack.record.state)

    def test_no_drift_plan_or_attribute_shows_a_key(self):
        def keyed(key):
            return template({"c": box(**meta(Temp_URL_Key=key))}, head=attr("c", "HeadContainer"))

        outputs = self.apply(keyed("first")).outputs
        self.swift.update("box", {"X-Container-Meta-Temp-URL-Key": "second"})
        (drift,) = self.lab.engine.drift("test")
        (change,) = self.lab.plan(keyed("third")).changes
        for shown in map(str, (outputs, drift, change)):
            self.assertIn("******", shown)
            self.assertNotRegex(shown, "first|second|third")

    def test_what_would_not_stay_text_is_refused_with_its_line(self):
        for properties, cause in (
            ({"name": "a/b"}, "cannot be the name of a container"),
            ({"name": ".."}, "cannot be the name of a container"),
            (meta(a="1\r\nX-Container-Read: .r:*"), "one line of text"),
            (meta(a=[1]), "one line of text"),
            (meta(**{"a b": 1}), "name of an HTTP header"),
            ({"X-Container-Read": "a\nb"}, "one line of text"),
        ):
            refusal = self.refusal(template({"c": box(**properties)}))
            self.assertRegex(refusal, rf"template.yaml:\d+.*{cause}")
        self.assertEqual([], self.changing_calls())

    def test_its_urls_lead_to_it(self):
        names = ("RootURL", "WebsiteURL", "DomainName")
        found = self.outputs({"c": box(name="a b")}, **{name: attr("c", name) for name in names})
        root = f"http://simulator.invalid/swift/v1/AUTH_{self.lab.simulator.project_id}"
        self.assertEqual([root, f"{root}/a%20b", "simulator.invalid"], [found[n] for n in names])

    def test_a_buckets_properties_become_headers(self):
        bucket = resource(
            "AWS::S3::Bucket",
            AccessControl="AuthenticatedRead",
            Tags=[{"Key": "k", "Value": "v"}],
            WebsiteConfiguration={"IndexDocument": "i", "ErrorDocument": "e"},
        )
        self.apply(template({"b": bucket}))
        expected = {
            "x-container-read": f"{self.lab.simulator.project_id}:*",
            "x-container-meta-s3-tag-k": "v",
            "x-container-meta-web-index": "i",
            "x-container-meta-web-error": "e",
            f"x-container-meta-heatlite-{self.lab.resources()['b'].id}": mock.ANY,
        }
        self.assertEqual(expected, self.headers(self.ids()["b"]))


KEY = "x-account-meta-temp-url-key"


def keyed(key, **properties):
    return box(**{"X-Account-Meta": {"Temp-URL-Key": key}}, **properties)


class AccountMetadataTest(HeatTypeTest):
    def setUp(self):
        super().setUp()
        self.swift = self.lab.cloud.objects
        self.swift.update(None, {KEY: "the-earlier-key"})

    def assert_key(self, expected):
        self.assertEqual(expected, self.swift.account().get(KEY))

    def test_the_earlier_value_comes_back_on_update_and_is_kept_secret(self):
        for key in ("first", "second"):
            self.apply(template({"c": keyed(key)}))
            self.assert_key(key)
        self.assertNotIn(b"the-earlier-key", stored_bytes(self.lab))
        self.apply(template({"c": box()}))
        self.assert_key("the-earlier-key")

    def test_the_earlier_value_comes_back_even_if_the_container_is_gone(self):
        self.apply(template({"c": keyed("ours")}))
        self.swift.delete("box")
        self.lab.delete()
        self.assert_key("the-earlier-key")

    def test_a_key_that_two_stacks_set_follows_the_one_that_is_left(self):
        for first, second in ("ab", "ba"):
            for name in "ab":
                self.apply(template({"c": keyed(f"key-of-{name}", name=name)}), name=name)
            self.lab.delete(first)
            self.assert_key(f"key-of-{second}")
            self.lab.delete(second)
            self.assert_key("the-earlier-key")

    def test_a_value_that_someone_else_has_set_since_stays(self):
        self.apply(template({"c": keyed("ours")}))
        self.swift.update(None, {KEY: "theirs"})
        self.lab.delete()
        self.assert_key("theirs")

    def test_a_rollback_brings_back_the_value_from_before_the_update(self):
        for before, expected in ((box(), "the-earlier-key"), (keyed("old"), "old")):
            self.apply(template({"c": before}))
            for after in (keyed("new"), keyed("new", name="replacement")):
                failing = template({"c": after, "z": {**BROKEN, "depends_on": "c"}})
                stack = self.lab.apply(failing, rollback=True)
                self.assertEqual("ROLLBACK_COMPLETE", stack.record.state)
                self.assert_key(expected)
        self.lab.delete()
        self.assert_key("the-earlier-key")

    def test_a_replacement_keeps_its_value_and_inherits_the_earlier_one(self):
        for name, key in (("a", "ours"), ("b", "ours"), ("c", "rotated")):
            self.apply(template({"c": keyed(key, name=name)}))
            self.assert_key(key)
        self.lab.delete()
        self.assert_key("the-earlier-key")

    def test_a_value_stays_until_the_last_container_that_sets_it_is_gone(self):
        self.lab.simulator.inject("object-store", latency=1)
        containers = {name: keyed("ours", name=name) for name in "abc"}
        for removed in containers:
            self.apply(template(containers))
            self.apply(template({n: one for n, one in containers.items() if n != removed}))
            self.assert_key("ours")
            self.lab.delete()
            self.assert_key("the-earlier-key")

    def test_sweep_the_earlier_value_comes_back_after_a_crash_at_any_step(self):
        def life():
            self.apply(template({"c": keyed("first")}))
            self.apply(template({"c": keyed("second")}))
            self.lab.delete()

        for step in itertools.count(1):
            crashed = self.lab.crash(step, life)
            if any(self.lab.engine.views.each_stack()):
                self.lab.delete()
            self.assert_key("the-earlier-key")
            if not crashed:
                break

    def test_a_retained_container_leaves_its_value(self):
        self.apply(template({"c": {**keyed("ours"), "deletion_policy": "Retain"}}))
        self.lab.delete()
        self.assert_key("ours")

    def test_a_key_that_an_earlier_release_set_does_not_come_back_once_it_is_rotated(self):
        def set_without_a_record(container, wanted):
            yield container.cloud.objects.update(None, wanted)

        with mock.patch.object(SetsAccountMetadata, "set_account_headers", set_without_a_record):
            self.apply(template({"c": keyed("leaked")}))
        self.apply(template({"c": keyed("rotated")}))
        self.lab.delete()
        self.assert_key("rotated")
