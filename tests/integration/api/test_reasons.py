"""The API words failures as Heat does, and the store keeps heatlite's own words."""

import json

from tests.integration.api.base import ServiceTest, hot, slow

SERVER = {"type": "OS::Nova::Server", "properties": {"image": "cirros", "flavor": "m1.tiny"}}


def group(count, member="inner.yaml"):
    properties = {"count": count, "resource_def": {"type": member}}
    return {"type": "OS::Heat::ResourceGroup", "properties": properties}


def inner(**resources):
    return {"inner.yaml": json.dumps(hot(resources))}


class ReasonTest(ServiceTest):
    def reason(self, url):
        return self.demo.get(url)["stack"]["stack_status_reason"]

    def test_each_level_tells_the_path_from_itself_down(self):
        files = inner(bad=slow(fail=True))
        url = self.demo.create(hot({"web": group(1)}), files=files, ends="CREATE_FAILED")
        whole = "ValueError: resources.web.resources[0].resources.bad: Test Resource failed bad"
        own = "ValueError: resources.bad: Test Resource failed bad"
        self.assertEqual(f"Resource CREATE failed: {whole}", self.reason(url))
        found = self.demo.resources(url, "nested_depth=2")
        self.assertEqual(whole, found["web"]["resource_status_reason"])
        self.assertEqual(own, found["bad"]["resource_status_reason"])
        nested = found["bad"]["links"][1]["href"]
        self.assertEqual(f"Resource CREATE failed: {own}", self.reason(nested))
        events = self.demo.get(f"{url}/events?nested_depth=2&resource_status=FAILED")["events"]
        reasons = {one["resource_status_reason"] for one in events}
        self.assertLessEqual({own, whole, f"Resource CREATE failed: {whole}"}, reasons)

        [root] = self.service.store.within(self.demo.project).roots("test")
        self.assertEqual("Resource CREATE failed: web.0.bad: Test Resource failed bad", root.reason)

    def test_a_failed_create_within_an_update_is_quoted(self):
        url = self.demo.create(hot({"part": {"type": "inner.yaml"}}), files=inner())
        self.demo.update(url, "PATCH", "UPDATE_FAILED", files=inner(bad=slow(fail=True)))
        self.assertEqual(
            "Resource UPDATE failed: resources.part: "
            "Resource CREATE failed: ValueError: resources.bad: Test Resource failed bad",
            self.reason(url),
        )
        self.demo.update(url, "PATCH", files=inner())
        self.assertEqual("Stack UPDATE completed successfully", self.reason(url))

    def test_a_server_in_error_quotes_novas_fault(self):
        self.simulator.fail_next("servers")
        url = self.demo.create(hot({"vm": SERVER}), ends="CREATE_FAILED")
        self.assertRegex(
            self.reason(url),
            "^Resource CREATE failed: ResourceInError: resources.vm: "
            'Went to status ERROR due to "Message: .+, Code: 500"$',
        )

    def test_a_secret_is_masked(self):
        parameters = {"key": {"type": "string", "hidden": True}}
        template = hot({"opensesame": slow(fail=True)}, parameters=parameters)
        url = self.demo.create(template, parameters={"key": "opensesame"}, ends="CREATE_FAILED")
        self.assertTrue(self.reason(url).endswith("Test Resource failed ******"))
