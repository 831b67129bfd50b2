"""A stack's resources, events, nested stacks, actions and snapshots through the API."""

import json

from heatlite.scheduler import green
from tests.integration.api.base import ServiceTest, hot, slow
from tests.unit.engine.base import server, volume

INNER = hot(
    {"leaf": slow(1, value={"get_param": "word"})},
    parameters={"word": {"type": "string", "default": "inner"}},
    outputs={"word": {"value": {"get_attr": ["leaf", "output"]}}},
)
FILES = {"inner.yaml": json.dumps(INNER)}
GROUP = {"count": 2, "resource_def": {"type": "inner.yaml"}}
TREE = hot(
    {
        "first": slow(),
        "group": {"type": "OS::Heat::ResourceGroup", "depends_on": "first", "properties": GROUP},
    }
)


def linked(item, rel):
    return next(link["href"] for link in item["links"] if link["rel"] == rel)


class ResourcesTest(ServiceTest):
    def test_depth_and_filters_hold_at_every_level(self):
        url = self.demo.create(TREE, files=FILES)
        for query, expected in {
            "": ["first", "group"],
            "nested_depth=1": ["first", "group", "group.0", "group.1"],
            "nested_depth=MAX&type=OS::Heat::TestResource": ["0.leaf", "1.leaf", "first"],
            "nested_depth=2&name=leaf&status=FAILED": [],
        }.items():
            found = self.demo.get(f"{url}/resources?{query}")["resources"]
            paths = (
                f"{r.get('parent_resource', '')}.{r['resource_name']}".strip(".") for r in found
            )
            self.assertEqual(sorted(expected), sorted(paths), query)
        self.assertEqual(["group"], self.demo.resources(url)["first"]["required_by"])
        self.demo.get(f"{url}/resources?colour=red", 400)

    def test_a_nested_stack_can_be_read_marked_and_deleted(self):
        url = self.demo.create(TREE, files=FILES)
        group = linked(self.demo.resources(url)["group"], "nested")
        member = linked(self.demo.resources(group)["1"], "nested")
        self.assertEqual(group.split("/")[-1], self.demo.get(member)["stack"]["parent"])
        self.assertEqual({"word": "inner"}, self.demo.outputs(member))
        self.assertEqual(INNER, self.demo.get(f"{member}/template"))
        self.assertEqual({"0", "1"}, self.demo.get(f"{group}/template")["resources"].keys())
        self.assertEqual(
            {"word": "inner"}, self.demo.get(f"{group}/resources/1")["resource"]["attributes"]
        )
        self.assertEqual(4, len(self.demo.get("/stacks?show_nested=true")["stacks"]))

        before = self.demo.resources(member)["leaf"]["physical_resource_id"]
        self.demo.request("PATCH", f"{member}/resources/{before}", {"mark_unhealthy": True}, 200)
        self.assertEqual("CHECK_FAILED", self.demo.resources(member)["leaf"]["resource_status"])
        self.demo.update(url, "PATCH")
        self.assertNotEqual(before, self.demo.resources(member)["leaf"]["physical_resource_id"])

        self.demo.request("DELETE", member, expect=204)
        green.pause(5)
        self.demo.get(member, 404)
        self.assertEqual("UPDATE_COMPLETE", self.demo.status(url))
        self.demo.update(url, "PATCH")
        self.assertEqual(
            2, len(self.demo.get(f"{url}/resources?nested_depth=2&name=leaf")["resources"])
        )
        self.demo.request("DELETE", group, expect=204)
        self.demo.delete(url)

    def test_the_reference_of_a_nested_stack_names_its_project(self):
        outputs = {"arn": {"value": {"get_resource": "inner"}}}
        url = self.demo.create(hot({"inner": {"type": "inner.yaml"}}, outputs=outputs), files=FILES)
        self.assertIn(f"::{self.demo.project}:stacks/", self.demo.outputs(url)["arn"])

    def test_a_replacement_shows_one_row(self):
        url = self.demo.create(hot({"a": slow(value="old")}))
        replacing = hot({"a": slow(9, value="new", update_replace=True)})
        self.demo.request("PUT", url, {"template": replacing}, 202)
        green.pause(2)
        [row] = self.demo.get(f"{url}/resources")["resources"]
        self.assertEqual("CREATE_IN_PROGRESS", row["resource_status"])

    def test_reading_during_a_create_and_a_delete_never_fails(self):
        url, seen = self.demo.begin(TREE, files=FILES), set()
        for ending in ("CREATE_COMPLETE", "DELETE_COMPLETE"):
            while self.demo.status(url) != ending:
                self.demo.get(f"{url}/events?nested_depth=5")
                for one in self.demo.get(
                    f"{url}/resources?nested_depth=5&with_detail=1".replace("=1", "=true")
                )["resources"]:
                    seen.add(linked(one, "stack"))
                for nested in seen:
                    self.assertIn(self.demo.request("GET", nested).status_code, (200, 404))
                green.pause(0.3)
            self.demo.request("DELETE", url)
        self.assertEqual(4, len(seen))

    def test_a_hook_pauses_until_a_signal_clears_it(self):
        hooks = {"resource_registry": {"resources": {"a": {"hooks": "pre-create"}}}}
        url = self.demo.begin(hot({"a": slow()}), environment=hooks)
        green.pause(30)
        [paused] = self.demo.get(f"{url}/resources/a/events")["events"]
        reason = "CREATE paused until Hook pre-create is cleared"
        self.assertEqual(reason, paused["resource_status_reason"])
        self.demo.request("POST", f"{url}/resources/a/signal", {"unset_hook": "pre-update"}, 400)
        self.demo.request("POST", f"{url}/resources/a/signal", {"unset_hook": "pre-create"}, 200)
        self.demo.wait(url, "CREATE_COMPLETE")


class EventsTest(ServiceTest):
    def test_each_operation_ends_with_an_event_named_for_the_stack(self):
        url = self.demo.create(TREE, files=FILES)
        for ending, step in (
            ("CREATE_COMPLETE", lambda: None),
            ("UPDATE_COMPLETE", lambda: self.demo.update(url, "PATCH")),
            ("DELETE_COMPLETE", lambda: self.demo.delete(url)),
        ):
            step()
            [last] = self.demo.get(f"{url}/events?limit=1&nested_depth=3")["events"]
            self.assertEqual(
                ("test", url.split("/")[-1], ending, url),
                (
                    last["resource_name"],
                    last["physical_resource_id"],
                    last["resource_status"],
                    linked(last, "stack"),
                ),
            )

    def test_pages_keep_their_order_within_one_second_in_both_directions(self):
        url = self.demo.create(TREE, files=FILES)
        whole = self.demo.get(f"{url}/events?nested_depth=2&sort_dir=asc")["events"]
        self.assertEqual({url}, {linked(event, "root_stack") for event in whole})
        self.assertEqual(4, len({linked(event, "stack") for event in whole}))
        self.assertLess(len({event["event_time"] for event in whole}), len(whole) / 3)
        for direction, expected in (("asc", whole), ("desc", whole[::-1])):
            paged, query = [], f"{url}/events?nested_depth=2&limit=3&sort_dir={direction}"
            while page := self.demo.get(query + (f"&marker={paged[-1]['id']}" if paged else ""))[
                "events"
            ]:
                paged += page
            self.assertEqual(expected, paged)
        for event in whole:
            self.assertEqual(event["id"], self.demo.get(linked(event, "self"))["event"]["id"])


class ActionsTest(ServiceTest):
    def act(self, url, action, expect=200):
        self.demo.request("POST", f"{url}/actions", {action: None}, expect)

    def test_suspend_resume_and_check(self):
        url = self.demo.begin(hot({"box": server()}))
        self.act(url, "suspend", 409)
        self.demo.wait(url, "CREATE_COMPLETE")
        self.act(url, "suspend")
        self.demo.wait(url, "SUSPEND_COMPLETE")
        self.demo.request("PATCH", url, {}, 400)
        refusal = self.demo.request("POST", f"{url}/actions", {"check": None}, 400)
        self.assertIn("`openstack stack resume`", refusal.text)
        for action in ("resume", "check"):
            self.act(url, action)
            self.demo.wait(url, f"{action.upper()}_COMPLETE")
        self.act(url, "dance", 400)

    def test_cancelling_with_and_without_a_rollback(self):
        url = self.demo.create(hot({"a": slow()}))
        self.act(url, "cancel_update", 400)
        for action, ending, names in (
            ("cancel_update", "ROLLBACK_COMPLETE", {"a"}),
            ("cancel_without_rollback", "UPDATE_FAILED", {"a", "b"}),
        ):
            self.demo.request("PUT", url, {"template": hot({"a": slow(), "b": slow(99)})}, 202)
            self.act(url, action)
            self.demo.wait(url, ending)
            self.assertEqual(names, self.demo.resources(url).keys())

    def test_a_snapshot_is_taken_restored_and_deleted(self):
        url = self.demo.create(hot({"disk": volume(), "a": slow(value="then")}))
        snapshot = self.demo.request("POST", f"{url}/snapshots", {"name": "one"}, 200).json
        self.assertEqual(("one", "IN_PROGRESS"), (snapshot["name"], snapshot["status"]))
        self.demo.wait(url, "SNAPSHOT_COMPLETE")
        path = f"{url}/snapshots/{snapshot['id']}"
        self.assertEqual("COMPLETE", self.demo.get(path)["snapshot"]["status"])
        self.demo.update(url, template=hot({"disk": volume(), "a": slow(value="now")}))
        self.demo.request("POST", f"{path}/restore", expect=202)
        self.demo.wait(url, "RESTORE_COMPLETE")
        self.assertEqual(
            "then", self.demo.get(f"{url}/resources/a")["resource"]["attributes"]["output"]
        )
        self.demo.request("DELETE", path, expect=204)
        green.pause(60)
        self.assertEqual([], self.demo.get(f"{url}/snapshots")["snapshots"])
        self.assertEqual(["volumes"], list(self.leaks()))

    def test_what_is_abandoned_can_be_adopted(self):
        template = hot(
            {
                "disk": volume(name={"get_param": "secret"}),
                "text": {"type": "OS::Heat::RandomString"},
                **TREE["resources"],
            },
            parameters={"secret": {"type": "string", "hidden": True}},
            outputs={
                "text": {"value": {"get_attr": ["text", "value"]}},
                "disk": {"value": {"get_resource": "disk"}},
            },
        )
        url = self.demo.create(template, files=FILES, parameters={"secret": "hush-hush"})
        outputs, exported = self.demo.outputs(url), self.demo.get(f"{url}/export")
        data = self.demo.request("DELETE", f"{url}/abandon", expect=200).json
        self.assertEqual((exported, "DELETE_COMPLETE"), (data, self.demo.status(url)))
        url = self.demo.create(None, ends="ADOPT_COMPLETE", adopt_stack_data=json.dumps(data))
        self.assertEqual(outputs, self.demo.outputs(url))
        self.demo.delete(url)
        self.assertEqual({}, self.leaks())
        self.restart("[api]\nenable_stack_adopt = false")
        self.demo.request("POST", "/stacks", {"stack_name": "a", "adopt_stack_data": data}, 400)
