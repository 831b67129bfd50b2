"""The life of a stack through the API."""

import re

from heatlite.scheduler import PollingTaskGroup, TaskRunner, green
from tests.integration.api.base import URL, ServiceTest, hot, slow
from tests.unit.engine.base import attachment, server, volume

PARAMETERS = {
    "word": {"type": "string", "default": "plain"},
    "secret": {"type": "string", "default": "unset", "hidden": True},
}
ECHO = hot(
    {"echo": slow(value={"get_param": "word"})},
    parameters=PARAMETERS,
    outputs={
        "word": {"value": {"get_attr": ["echo", "output"]}},
        "secret": {"value": {"get_param": "secret"}},
    },
)


class LifeTest(ServiceTest):
    def test_each_answer_comes_with_the_action_already_in_progress(self):
        resources = {"box": server(), "disk": volume(), "link": attachment("box", "disk")}
        url = self.demo.begin(hot(resources))
        self.assertEqual("CREATE_IN_PROGRESS", self.demo.status(url))
        self.demo.wait(url, "CREATE_COMPLETE")
        self.demo.request("PUT", url, {"template": hot(resources | {"disk": volume(2)})}, 202)
        self.assertEqual("UPDATE_IN_PROGRESS", self.demo.status(url))
        self.demo.wait(url, "UPDATE_COMPLETE")
        self.demo.request("DELETE", url, expect=204)
        self.assertEqual("DELETE_IN_PROGRESS", self.demo.status(url))
        self.demo.wait(url, "DELETE_COMPLETE")
        self.assertEqual({}, self.leaks())

    def test_resources_and_parameters_can_be_read_as_soon_as_a_create_is_answered(self):
        url = self.demo.begin(hot({"a": slow(5), "b": slow(5)}, parameters=PARAMETERS))
        self.assertEqual({"a", "b"}, self.demo.resources(url).keys())
        self.assertEqual("plain", self.demo.get(url)["stack"]["parameters"]["word"])

    def test_a_deleted_stack_is_known_by_id_only_and_its_name_is_free(self):
        url = self.demo.create(ECHO)
        self.demo.delete(url)
        self.demo.get("/stacks/test", 404)
        self.demo.request("DELETE", url, expect=404)
        self.assertEqual(url, self.demo.get(f"/stacks/{url.split('/')[-1]}", 302)["message"])
        self.assertNotEqual(url, self.demo.create(ECHO))
        self.assertEqual("DELETE_COMPLETE", self.demo.status(url))

    def test_a_name_or_an_id_alone_redirects_with_the_rest_of_the_path_and_the_query(self):
        for name in ("test", "detail", "preview"):
            url = self.demo.create(ECHO, name)
            for known_as in (name, url.split("/")[-1]):
                methods = {"GET", "POST", "PUT", "PATCH", "DELETE"}
                for method in methods - {{"detail": "GET", "preview": "POST"}.get(known_as)}:
                    reply = self.demo.request(method, f"/stacks/{known_as}", expect=302)
                    self.assertEqual(url, reply.headers["Location"])
                for rest in ("/resources?nested_depth=2&name=a%20b", "/events?limit=1"):
                    reply = self.demo.request("GET", f"/stacks/{known_as}{rest}", expect=302)
                    self.assertEqual(url + rest, reply.headers["Location"])

    def test_an_arn_stands_for_the_stack(self):
        url = self.demo.create(ECHO)
        arn = f"arn:openstack:heat::{self.demo.project}:stacks/test/{url.split('/')[-1]}"
        self.assertEqual(self.demo.get(url), self.demo.get(f"/stacks/{arn}"))

    def test_of_two_simultaneous_creates_exactly_one_conflicts(self):
        self.simulator.inject(latency=0.2)
        body, statuses = {"stack_name": "twin", "template": hot({"disk": volume()})}, []

        def create():
            statuses.append(self.demo.request("POST", "/stacks", body).status_code)

        TaskRunner(PollingTaskGroup([create, create]))()
        self.assertEqual([201, 409], sorted(statuses))
        self.demo.wait(self.demo.get("/stacks/twin", 302)["message"], "CREATE_COMPLETE")
        self.assertEqual(1, len(self.leaks()["volumes"]))

    def test_show_gives_strings_pseudo_parameters_and_utc_times(self):
        kinds = {"number": 1, "boolean": True, "comma_delimited_list": ["a", "b"], "json": {"a": 1}}
        declared = {kind: {"type": kind, "default": value} for kind, value in kinds.items()}
        url = self.demo.create(hot(parameters=declared | PARAMETERS), tags="a,,b", timeout_mins=0)
        stack = self.demo.get(url)["stack"]
        self.assertEqual(
            {
                "OS::stack_id": stack["id"],
                "OS::stack_name": "test",
                "OS::project_id": self.demo.project,
                "number": "1",
                "boolean": "True",
                "comma_delimited_list": "a,b",
                "json": '{"a": 1}',
                "word": "plain",
                "secret": "******",
            },
            stack["parameters"],
        )
        self.assertTrue(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", stack["creation_time"]))
        shown = [stack[key] for key in ("tags", "timeout_mins", "updated_time", "stack_owner")]
        self.assertEqual([["a", "b"], None, None, "demo"], shown)

    def test_a_timeout_takes_effect_and_zero_means_the_default(self):
        self.demo.create(hot({"a": slow(90)}), "brief", "CREATE_FAILED", timeout_mins=1)
        self.demo.create(hot({"a": slow(90)}), "patient", timeout_mins=0)

    def test_a_faulty_template_is_a_400_in_heats_format_and_builds_nothing(self):
        cycle = {"a": volume() | {"depends_on": "b"}, "b": volume() | {"depends_on": "a"}}
        for path in ("/stacks", "/stacks/preview", "/validate"):
            for template, cause in (
                (hot(cycle), "circular"),
                (hot({"a": volume(name={"get_resource": "gone"})}), "gone"),
                ("- a list", "map"),
            ):
                body = {"stack_name": "test", "template": template}
                fault = self.demo.request("POST", path, body, 400).json
                self.assertEqual({"code", "title", "explanation", "error"}, fault.keys())
                self.assertIn(cause, fault["error"]["message"])
                self.assertIsNone(fault["error"]["traceback"])
        self.assertEqual(([], {}), (self.demo.get("/stacks")["stacks"], self.leaks()))

    def test_limits_name_their_options(self):
        self.restart("[api]\nmax_request_size = 999\nmax_stacks_per_project = 1")
        reply = self.demo.request("POST", "/stacks", b" " * 1000, 413)
        self.assertIn("max_request_size", reply.text)
        self.demo.create(hot())
        reply = self.demo.request("POST", "/stacks", {"stack_name": "b", "template": hot()}, 413)
        self.assertIn("max_stacks_per_project", reply.text)

    def test_links_are_right_behind_a_proxy(self):
        path = self.demo.create(ECHO).removeprefix(URL)
        headers = {
            "X-Forwarded-Proto": "https",
            "X-Forwarded-Host": "cloud.example",
            "X-Forwarded-Prefix": "/heat",
        }
        for configuration, base in (
            ("", URL),
            ("behind_proxy = true", "https://cloud.example/heat"),
            (
                "public_url = https://front.example/orchestration/",
                "https://front.example/orchestration",
            ),
        ):
            self.restart(f"[api]\n{configuration}")
            reply = self.demo.request("GET", "/stacks/test", expect=302, headers=headers)
            self.assertEqual(base + path, reply.headers["Location"])
            stack = self.demo.request("GET", URL + path, headers=headers).json["stack"]
            self.assertEqual(base + path, stack["links"][0]["href"])


class UpdateTest(ServiceTest):
    def test_patch_keeps_what_it_does_not_name_and_put_does_not(self):
        given = {"word": "first", "secret": "hush-hush"}
        url = self.demo.create(ECHO, parameters=given, tags="a", disable_rollback=False)
        stack = self.demo.update(url, "PATCH", parameters={"word": "second"})
        self.assertEqual((["a"], False), (stack["tags"], stack["disable_rollback"]))
        self.assertEqual({"word": "second", "secret": "hush-hush"}, self.demo.outputs(url))
        for part in ("?resolve_outputs=false", "/environment", "/events"):
            self.assertNotIn("hush-hush", self.demo.request("GET", url + part).text)
        self.demo.update(url, "PATCH", clear_parameters=["word"])
        self.assertEqual({"word": "plain", "secret": "hush-hush"}, self.demo.outputs(url))
        stack = self.demo.update(url, template=ECHO)
        self.assertEqual(([], "unset"), (stack["tags"], self.demo.outputs(url)["secret"]))

    def test_put_keeps_the_timeout_and_the_rollback_unless_it_names_them(self):
        url = self.demo.create(hot(), timeout_mins=1, disable_rollback=False)
        late = hot({"a": slow(action_wait_secs={"create": 90})})
        self.demo.update(url, ends="ROLLBACK_COMPLETE", template=late)
        stack = self.demo.update(url, template=hot(), timeout_mins=0, disable_rollback=True)
        self.assertEqual((None, True), (stack["timeout_mins"], stack["disable_rollback"]))

    def test_patch_mends_a_stack_whose_create_failed(self):
        template = hot(
            {"a": {"type": "inner.yaml", "properties": {"fail": {"get_param": "fail"}}}},
            parameters={"fail": {"type": "boolean"}},
        )
        inner = "{heat_template_version: rocky, parameters: {fail: {type: boolean}}, resources: "
        inner += "{t: {type: OS::Heat::TestResource, properties: {fail: {get_param: fail}}}}}"
        inputs = {"files": {"inner.yaml": inner}, "environment": {"parameters": {"fail": True}}}
        url = self.demo.create(template, ends="CREATE_FAILED", **inputs)
        self.demo.update(url, "PATCH", parameters={"fail": False})
        self.assertEqual(template, self.demo.get(f"{url}/template"))
        self.assertEqual(inputs["files"], self.demo.get(f"{url}/files"))

    def test_a_newer_update_supersedes_and_no_failure_shows(self):
        url = self.demo.begin(hot({"a": slow(600)}))
        self.demo.request("PUT", url, {"template": hot({"b": slow(600)})}, 202)
        self.demo.update(url, template=hot({"c": slow()}))
        self.assertEqual({"c"}, self.demo.resources(url).keys())
        events = self.demo.get(f"{url}/events?resource_name=test&sort_dir=asc")["events"]
        self.assertEqual(
            ["CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", "UPDATE_IN_PROGRESS", "UPDATE_COMPLETE"],
            [event["resource_status"] for event in events],
        )

    def test_a_faulty_update_leaves_the_running_one_alone(self):
        url = self.demo.begin(hot({"a": slow(20)}))
        self.demo.request("PUT", url, {"template": hot({"a": {"type": "No::Such"}})}, 400)
        self.demo.wait(url, "CREATE_COMPLETE")

    def test_a_delete_during_a_create_removes_all(self):
        url = self.demo.begin(hot({"box": server(), "disk": volume(), "a": slow(600)}))
        green.pause(1)
        self.demo.request("DELETE", url, expect=204)
        self.demo.request("PATCH", url, {}, 400)
        self.demo.wait(url, "DELETE_COMPLETE")
        self.assertEqual({}, self.leaks())

    def test_a_failure_rolls_back_if_asked(self):
        url = self.demo.create(ECHO)
        failing = hot({"echo": slow(fail=True, update_replace=True)})
        self.demo.update(url, ends="ROLLBACK_COMPLETE", template=failing, disable_rollback=False)
        self.assertEqual("plain", self.demo.outputs(url)["word"])

    def test_converge_undoes_drift(self):
        url = self.demo.create(hot({"disk": volume(name="ours")}))
        disk = self.demo.resources(url)["disk"]["physical_resource_id"]
        path = f"{self.demo.access.service_catalog.url_for('block-storage')}/volumes/{disk}"
        headers = {"X-Auth-Token": self.demo.token}
        self.session.put(path, json={"volume": {"name": "theirs"}}, headers=headers)
        for converge, name in ((False, "theirs"), (True, "ours")):
            self.demo.update(url, "PATCH", converge=converge)
            self.assertEqual(name, self.session.get(path, headers=headers).json()["volume"]["name"])

    def test_a_built_resource_is_not_given_up_for_an_external_id(self):
        other = self.demo.resources(self.demo.create(hot({"disk": volume()}), "other"))["disk"]
        url = self.demo.create(hot({"disk": volume()}))
        external = {"type": "OS::Cinder::Volume", "external_id": other["physical_resource_id"]}
        self.demo.update(url, ends="UPDATE_FAILED", template=hot({"disk": external}))
        self.assertEqual(2, len(self.leaks()["volumes"]))


class PreviewTest(ServiceTest):
    def test_of_a_create_it_lists_nested_resources_and_hides_secrets(self):
        member = slow(value={"get_param": "secret"})
        group = {"type": "OS::Heat::ResourceGroup", "properties": {"resource_def": member}}
        body = {"stack_name": "test", "parameters": {"secret": "hush-hush"}}
        body["template"] = hot({"group": group}, parameters=PARAMETERS)
        reply = self.demo.request("POST", "/stacks/preview", body, 200)
        [[inner]] = reply.json["stack"]["resources"]
        self.assertEqual(("test-group", "group"), (inner["stack_name"], inner["parent_resource"]))
        self.assertNotIn("hush-hush", reply.text)
        self.assertEqual([], self.demo.get("/stacks")["stacks"])

    def test_of_an_update_it_merges_as_the_update_would_and_changes_nothing(self):
        def template(count, **others):
            member = slow(value={"get_param": "word"})
            group = {"count": count, "resource_def": member}
            group = {"type": "OS::Heat::ResourceGroup", "properties": group}
            return hot({"group": group, "same": slow(), **others}, parameters=PARAMETERS)

        def preview(method, query="", **body):
            reply = self.demo.request(method, f"{url}/preview?{query}", body, 200).json
            changes = reply["resource_changes"].items()
            return {
                kind: sorted(r["resource_name"] for r in found) for kind, found in changes if found
            }

        text = {"type": "OS::Heat::RandomString"}
        url = self.demo.create(template(2, old=slow(), text=text), parameters={"word": "mine"})
        before = self.demo.get(f"{url}/events")
        self.assertEqual(
            {"unchanged": ["old", "same", "text"], "updated": ["group"]}, preview("PATCH")
        )
        changed = template(1, new=slow(), text=text | {"properties": {"length": 5}})
        expected = {"added": ["new"], "replaced": ["text"]}
        self.assertEqual(
            expected | {"unchanged": ["0", "same"], "updated": ["group"], "deleted": ["1", "old"]},
            preview("PATCH", "show_nested=true", template=changed),
        )
        self.assertEqual(
            expected | {"unchanged": ["same"], "updated": ["0", "group"], "deleted": ["1", "old"]},
            preview("PUT", "show_nested=true", template=changed),
        )
        self.assertEqual(["old"], preview("PUT", template=changed)["deleted"])
        self.assertEqual(before, self.demo.get(f"{url}/events"))


class OutputsTest(ServiceTest):
    def test_those_that_resolve_show_while_in_progress_and_after_a_failure(self):
        outputs = {
            "early": {"value": {"get_attr": ["early", "output"]}},
            "late": {"value": {"get_attr": ["late", "output"]}},
            "bad": {"value": {"list_join": [",", {"get_attr": ["early", "output"]}]}},
        }
        url = self.demo.begin(
            hot({"early": slow(value="x"), "late": slow(9)}, outputs=outputs), timeout_mins=1
        )
        green.pause(1)
        self.assertEqual({"early": "x", "late": None, "bad": None}, self.demo.outputs(url))
        self.assertIn("list_join", self.demo.get(f"{url}/outputs/bad")["output"]["output_error"])
        failing = hot({"early": slow(value="x"), "late": slow(fail=True)}, outputs=outputs)
        self.demo.update(url, ends="UPDATE_FAILED", template=failing)
        self.assertEqual("x", self.demo.outputs(url)["early"])
        self.demo.get(f"{url}/outputs/other", 404)

    def test_one_that_the_cloud_changes_is_read_again(self):
        outputs = {"status": {"value": {"get_attr": ["disk", "status"]}}}
        url = self.demo.create(hot({"disk": volume()}, outputs=outputs))
        self.assertEqual({"status": "available"}, self.demo.outputs(url))
        link = attachment("box", "disk")
        link["properties"]["volume_id"] = self.demo.resources(url)["disk"]["physical_resource_id"]
        self.demo.create(hot({"box": server(), "link": link}), "user")
        self.assertEqual({"status": "in-use"}, self.demo.outputs(url))


class ListTest(ServiceTest):
    def names(self, query=""):
        return "".join(stack["stack_name"] for stack in self.demo.get(f"/stacks?{query}")["stacks"])

    def test_filters_tags_order_and_pages(self):
        self.restart("[api]\nhidden_stack_tags = hide")
        tags = {"c": "x,y", "a": "x", "d": "", "h": "hide", "z": ""}
        urls = {name: self.demo.create(hot(), name, tags=text) for name, text in tags.items()}
        self.demo.create(hot({"a": slow(fail=True)}), "b", "CREATE_FAILED")
        self.demo.delete(urls["z"])
        marker = {name: f"marker={url.split('/')[-1]}" for name, url in urls.items()}
        for query, names in {
            "": "bdac",
            "sort_dir=asc": "cadb",
            "status=&limit=&marker=&sort_dir=": "bdac",
            "sort_keys=stack_name": "abcd",
            "sort_keys=stack_name&sort_dir=desc&limit=2": "dc",
            f"sort_keys=stack_name&{marker['a']}&limit=2": "bc",
            marker["z"]: "dac",
            "status=FAILED": "b",
            "status=CREATE_COMPLETE&name=a&name=b": "a",
            "stack_name=a&stack_name=b&stack_status=failed": "b",
            "stack_action=create&stack_owner=demo": "bdac",
            "stack_action=UPDATE": "",
            "stack_owner=other": "",
            "timeout_mins=7": "",
            "parent=other": "",
            "tags=x,y": "c",
            "tags_any=x,y": "ac",
            "not_tags=x,y": "bda",
            "not_tags_any=x,y": "bd",
            "show_hidden=True&show_deleted=True": "bzhdac",
        }.items():
            self.assertEqual(names, self.names(query), query)
        page = self.demo.get("/stacks?limit=3&with_count=true")
        self.assertEqual(4, page["count"])
        [last] = self.demo.get(page["links"][0]["href"])["stacks"]
        self.assertEqual("c", last["stack_name"])
