"""What clients get when a stack, its cloud or its store is in trouble."""

import json
from pathlib import Path

from heatlite.scheduler import green
from tests.integration.api.base import ServiceTest, hot, slow
from tests.integration.api.test_parts import linked
from tests.unit.engine.base import server, volume

HIDDEN = {"secret": {"type": "string", "hidden": True}}


def group(member, count=1):
    return {
        "type": "OS::Heat::ResourceGroup",
        "properties": {"count": count, "resource_def": member},
    }


def nesting(resources, **sections):
    inner = json.dumps(hot(resources, **sections))
    return {"template": hot({"inner": {"type": "inner.yaml"}}), "files": {"inner.yaml": inner}}


class MishapTest(ServiceTest):
    def ids(self, url):
        found = self.demo.resources(url, "nested_depth=5")
        return {name: one["physical_resource_id"] for name, one in found.items()}

    def test_the_last_update_wins_through_nested_stacks(self):
        url = self.demo.begin(**nesting({"a": slow(600), "disk": volume(1)}))
        green.pause(1)
        self.demo.request("PUT", url, nesting({"b": slow(600), "other": volume(2)}), 202)
        green.pause(1)
        self.demo.update(url, **nesting({"last": volume(3)}))
        self.assertEqual({"inner", "last"}, self.ids(url).keys())
        self.assertEqual([3], [v["size"] for v in self.simulator.inventory()["volumes"].values()])

    def test_a_self_reference_is_refused_by_validate_and_create(self):
        template = hot({"disk": volume(name={"get_resource": "disk"})})
        for path in ("/validate", "/stacks"):
            self.demo.request("POST", path, {"stack_name": "test", "template": template}, 400)
        self.assertEqual(([], {}), (self.demo.get("/stacks")["stacks"], self.leaks()))

    def test_a_stack_outlives_its_image_flavor_and_key_pair(self):
        wanted = {"image": "images", "flavor": "flavors", "key pair": "keypairs"}
        made = {kind: self.simulator.add(noun, "brief") for noun, kind in wanted.items()}
        outputs = {"box": {"value": {"get_attr": ["box", "name"]}}}
        box = server(image="brief", flavor="brief", key_name="brief", name="box")
        url = self.demo.create(hot({"box": box}, outputs=outputs))
        for kind, one in made.items():
            self.simulator.remove(kind, one["id"])
        self.restart()
        self.assertEqual({"box": "box"}, self.demo.outputs(url))
        self.assertEqual(1, len(self.demo.get("/stacks/detail")["stacks"]))
        self.assertEqual({"box"}, self.demo.resources(url, "with_detail=true").keys())
        self.demo.delete(url)
        self.assertEqual({}, self.leaks())

    def test_an_update_of_a_failed_stack_replaces_only_what_is_really_broken(self):
        url = self.demo.create(hot({"box": server(), "disk": volume(), "broken": volume()}))
        before = self.ids(url)
        fault = self.simulator.inject(method="GET", path="^/(servers|volumes)", status=403)
        self.demo.request("POST", f"{url}/actions", {"check": None}, 200)
        self.demo.wait(url, "CHECK_FAILED")
        fault.remove()
        self.simulator.set("volumes", before["broken"], status="error")
        self.demo.update(url, "PATCH")
        self.assertEqual({"broken"}, {name for name, _ in self.ids(url).items() - before.items()})
        self.assertEqual(before.keys(), self.demo.resources(url, "status=COMPLETE").keys())

    def test_a_failed_delete_accepts_an_update_and_can_be_sent_again(self):
        url = self.demo.create(hot({"disk": volume(), "gone": volume()}))
        self.simulator.remove("volumes", self.ids(url)["gone"])
        fault = self.simulator.inject(method="DELETE", path=self.ids(url)["disk"], status=403)
        self.demo.request("DELETE", url, expect=204)
        self.demo.wait(url, "DELETE_FAILED")
        disk = self.ids(url)["disk"]
        self.demo.request("PUT", url, {"template": hot({"disk": volume()})}, 202)
        self.demo.wait(url, "UPDATE_COMPLETE")
        self.assertEqual({"disk": disk}, self.ids(url))
        fault.remove()
        self.demo.delete(url)
        self.assertEqual({}, self.leaks())

    def test_an_immutable_parameter_is_refused_and_a_preview_tells_of_a_restriction(self):
        parameters = {"fixed": {"type": "string", "default": "a", "immutable": True}}
        registry = {"resources": {"disk": {"restricted_actions": "update"}}}
        template = hot({"disk": volume()}, parameters=parameters)
        url = self.demo.create(template, environment={"resource_registry": registry})
        before = self.demo.get(f"{url}/resources/disk/events")
        grown = template | {"resources": {"disk": volume(2)}}
        for cause, path, body in (
            ("immutable", url, {"parameters": {"fixed": "b"}}),
            ("immutable", f"{url}/preview", {"parameters": {"fixed": "b"}}),
            ("restrict", f"{url}/preview", {"template": grown}),
        ):
            self.assertIn(cause, self.demo.request("PATCH", path, body, 400).text)
        self.assertEqual(before, self.demo.get(f"{url}/resources/disk/events"))

    def test_marking_one_member_replaces_that_member_only(self):
        url = self.demo.create(hot({"group": group(volume(), 3)}))
        before = self.ids(url)
        [found] = self.demo.resources(
            url, f"nested_depth=3&physical_resource_id={before['1']}"
        ).values()
        self.demo.request("PATCH", linked(found, "self"), {"mark_unhealthy": True}, 200)
        self.demo.update(url, "PATCH")
        self.assertEqual({"1"}, {name for name, _ in self.ids(url).items() - before.items()})

    def test_a_huge_message_is_shortened_in_the_status_and_in_events(self):
        self.simulator.inject(method="POST", path="^/volumes", status=400, message="x" * 500_000)
        url = self.demo.create(hot({"disk": volume()}), ends="CREATE_FAILED")
        for part in ("", "/resources", "/events?limit=1", "/resources/disk/events?limit=1"):
            text = self.demo.request("GET", url + part, expect=200).text
            self.assertIn("xxx", text)
            self.assertLess(len(text), 2**16)

    def test_a_huge_property_is_shortened_in_an_event(self):
        huge = {
            "type": "OS::Heat::Value",
            "properties": {"value": {"a": "x" * 500_000}, "type": "json"},
        }
        url = self.demo.create(hot({"a": huge}))
        [event] = self.demo.get(f"{url}/resources/a/events?limit=1")["events"]
        shown = self.demo.get(linked(event, "self"))["event"]["resource_properties"]
        self.assertEqual(('{"a": "x', "json"), (shown["value"][:8], shown["type"]))
        self.assertLess(len(shown["value"]), 2**16)

    def test_a_generated_secret_is_sealed_and_lasts_until_a_property_changes(self):
        def template(length):
            digits = [{"class": "digits", "min": 20}, {"class": "letters", "min": 10}]
            properties = {"length": length, "character_classes": digits}
            text = {"type": "OS::Heat::RandomString", "properties": properties}
            return hot({"text": text}, outputs={"text": {"value": {"get_attr": ["text", "value"]}}})

        url = self.demo.create(template(30))
        first = self.demo.outputs(url)["text"]
        self.assertEqual((30, 20), (len(first), sum(map(str.isdigit, first))))
        self.restart()
        self.demo.update(url, template=template(30))
        self.assertEqual(first, self.demo.outputs(url)["text"])
        for path in filter(Path.is_file, self.folder.rglob("*")):
            self.assertNotIn(first.encode(), path.read_bytes())
        self.demo.update(url, template=template(31))
        self.assertEqual(31, len(self.demo.outputs(url)["text"]))

    def test_old_events_are_pruned_and_a_marker_among_them_still_works(self):
        self.restart("[engine]\nevents_kept = 3")
        url = self.demo.create(hot({name: slow() for name in "abc"}))
        first = self.demo.get(f"{url}/events?sort_dir=asc")["events"][0]
        self.demo.update(url, template=hot({name: slow(value="new") for name in "abc"}))
        kept = self.demo.get(f"{url}/events?sort_dir=asc")["events"]
        self.assertNotIn(first, kept)
        self.assertEqual(8, sum(one["resource_status"].startswith("UPDATE") for one in kept))
        self.assertEqual(
            kept, self.demo.get(f"{url}/events?sort_dir=asc&marker={first['id']}")["events"]
        )

    def test_adopted_data_of_another_shape_gives_no_500_and_no_stack_that_lasts_for_ever(self):
        url = self.demo.create(hot({"handle": {"type": "OS::Heat::WaitConditionHandle"}}))
        data = self.demo.get(f"{url}/export")
        own = data["resources"]["handle"]["heatlite"]
        for intent in (7, {}, {"id": [], "open": []}, {"id": None, "open": [7]}):
            own["intents"] = {"main": intent}
            self.demo.request("POST", "/stacks", {"stack_name": "a", "adopt_stack_data": data}, 400)
        own |= {"intents": {}, "signals": {"signals": 7}}
        url = self.demo.create(None, "a", "ADOPT_COMPLETE", adopt_stack_data=data)
        self.demo.get(f"{url}/resources/handle/metadata", 400)
        self.demo.delete(url)

    def test_under_another_key_stacks_are_listed_and_deleted(self):
        url = self.demo.create(hot({"box": server(), "disks": group(volume())}))
        (self.folder / "key").unlink()
        self.restart()
        self.assertEqual(1, len(self.demo.get("/stacks/detail")["stacks"]))
        self.assertEqual({"box", "disks", "0"}, self.ids(url).keys())
        self.assertIn("key file", self.demo.request("PATCH", url, {}, 400).text)
        self.demo.delete(url)
        self.assertEqual({}, self.leaks())

    def test_a_secret_is_masked_wherever_it_flows_except_in_outputs(self):
        derived = {"list_join": ["-", [{"get_param": "secret"}, {"get_attr": ["text", "value"]}]]}
        member = {"type": "inner.yaml", "properties": {"word": derived}}
        inner = hot(
            {"leaf": volume(name={"get_param": "word"})}, parameters={"word": {"type": "string"}}
        )
        resources = {"text": {"type": "OS::Heat::RandomString"}, "group": group(member)}
        template = hot(resources, parameters=HIDDEN, outputs={"both": {"value": derived}})
        files = {"inner.yaml": json.dumps(inner)}
        url = self.demo.create(template, files=files, parameters={"secret": "hush-hush"})
        generated = self.demo.outputs(url)["both"].removeprefix("hush-hush-")
        self.assertEqual(32, len(generated))
        self.demo.request("POST", f"{url}/snapshots", {}, 200)
        self.demo.wait(url, "SNAPSHOT_COMPLETE")

        events = self.demo.get(f"{url}/events?nested_depth=5")["events"]
        paths = [linked(event, "self") for event in events] + ["/stacks/detail?show_nested=true"]
        for stack in self.demo.get("/stacks?show_nested=true")["stacks"]:
            parts = (
                "?resolve_outputs=false",
                "/template",
                "/environment",
                "/resources",
                "/snapshots",
            )
            paths += [linked(stack, "self") + part for part in parts]
        shown = {path: self.demo.get(path) for path in paths}
        body = {"parameters": {"secret": "hush-again"}}
        shown["preview"] = self.demo.request(
            "PATCH", f"{url}/preview?show_nested=true", body, 200
        ).text
        self.simulator.inject(method="PUT", status=400, message=f"not hush-again-{generated}")
        shown["error"] = self.demo.update(url, "PATCH", "UPDATE_FAILED", **body)[
            "stack_status_reason"
        ]
        self.assertIn("not ***", shown["error"])
        for where, answer in shown.items():
            self.assertNotIn("hush-", str(answer), where)
            self.assertNotIn(generated, str(answer), where)
