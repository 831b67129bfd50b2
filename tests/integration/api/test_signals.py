"""Signals to the service: wait conditions and scaling URLs."""

import json
import re

from heatlite.scheduler import green
from tests.integration.api.base import hot
from tests.integration.api.guest_base import GuestTest, ref, typed


def waiting(count=1, **handle):
    resources = {
        "handle": typed("WaitConditionHandle", **handle),
        "wait": typed("WaitCondition", handle=ref("handle"), count=count, timeout=600),
    }
    return hot(resources, outputs={"data": {"value": {"get_attr": ["wait", "data"]}}})


def scaling(step=1):
    group = typed("AutoScalingGroup", min_size=1, max_size=9, resource=typed("RandomString"))
    policy = typed(
        "ScalingPolicy",
        auto_scaling_group_id=ref("group"),
        adjustment_type="change_in_capacity",
        scaling_adjustment=step,
    )
    outputs = {
        "size": {"value": {"get_attr": ["group", "current_size"]}},
        "up": {"value": {"get_attr": ["up", "alarm_url"]}},
        "with token": {"value": {"get_attr": ["up", "signal_url"]}},
    }
    return hot({"group": group, "up": policy, "other": policy}, outputs=outputs)


class WaitTest(GuestTest):
    def begin(self, template):
        self.stack = self.demo.begin(template)
        return self.built(self.stack, "handle")["attributes"]

    def data(self):
        self.demo.wait(self.stack, "CREATE_COMPLETE")
        return json.loads(self.demo.outputs(self.stack)["data"])

    def test_a_token_signals(self):
        given = self.begin(waiting())
        self.assertIn(given["token"], given["curl_cli"])
        self.send("POST", given["endpoint"], {"data": "up"}, token=given["token"])
        self.assertEqual({"1": "up"}, self.data())
        shown = self.demo.get(f"{self.stack}/resources/handle/metadata")["metadata"]
        self.assertEqual({"1": {"status": "SUCCESS", "reason": None, "data": "up"}}, shown)

    def test_a_signed_url_signals(self):
        given = json.loads(self.begin(waiting(signal_transport="CFN_SIGNAL"))["signal"])
        self.send("PUT", given["alarm_url"], {"data": "up"})
        self.assertEqual({"1": "up"}, self.data())

    def test_a_login_signals_and_goes_with_its_handle(self):
        given = json.loads(self.begin(waiting(signal_transport="HEAT_SIGNAL"))["signal"])
        self.log_in(given).request("POST", given["alarm_url"], {"data": "up"}, 200)
        self.assertEqual({"1": "up"}, self.data())
        self.assertIn(given["user_id"], self.leaks()["users"])
        self.demo.delete(self.stack)
        self.assertEqual({}, self.leaks())

    def test_the_reference_of_an_aws_handle_signals(self):
        resources = {
            "handle": typed("AWS::CloudFormation::WaitConditionHandle"),
            "wait": typed("AWS::CloudFormation::WaitCondition", Handle=ref("handle"), Timeout=600),
        }
        outputs = {"data": {"get_attr": ["wait", "Data"]}, "url": ref("handle")}
        self.begin(hot(resources, outputs={k: {"value": v} for k, v in outputs.items()}))
        url = self.demo.outputs(self.stack)["url"]
        self.assertIn("needs Reason", self.send("PUT", url, {"Status": "SUCCESS"}, 400).text)
        self.send("PUT", url, {"Status": "SUCCESS", "Reason": "", "Data": "up", "UniqueId": "a"})
        self.assertEqual({"a": "up"}, self.data())
        shown = self.demo.get(f"{self.stack}/resources/handle/metadata")["metadata"]
        self.assertEqual({"a": {"Status": "SUCCESS", "Reason": "", "Data": "up"}}, shown)

    def test_fifty_signals_at_once_count_and_a_repeated_id_counts_once(self):
        given = self.begin(waiting(count=51))

        def send(number):
            body = {"id": str(number), "data": number}
            self.send("POST", given["endpoint"], body, token=given["token"])

        self.together(send, [*range(50), 7])
        green.pause(5)
        self.assertEqual("CREATE_IN_PROGRESS", self.demo.status(self.stack))
        send(50)
        self.assertEqual({str(number): number for number in range(51)}, self.data())

    def test_a_failure_ends_the_wait_at_once(self):
        given, began = self.begin(waiting(count=5)), self.clock.time()
        body = {"status": "FAILURE", "reason": "no disk"}
        self.send("POST", given["endpoint"], body, token=given["token"])
        failed = self.demo.wait(self.stack, "CREATE_FAILED")
        self.assertIn("no disk", failed["stack_status_reason"])
        self.assertLess(self.clock.time() - began, 5)

    def test_what_is_no_signal_is_refused_and_the_wait_goes_on(self):
        given = self.begin(waiting())
        bodies = [(b"{", 400), ([], 400), ({"status": "OK"}, 400), ({"data": "x" * 2**20}, 413)]
        for body, status in bodies:
            self.send("POST", given["endpoint"], body, status, given["token"])
        self.restart()
        self.send("POST", given["endpoint"], token=given["token"])
        self.assertEqual({"1": None}, self.data())

    def test_a_token_is_good_for_its_own_handle_only(self):
        template = waiting()
        template["resources"]["other"] = typed("WaitConditionHandle")
        given = self.begin(template)
        twin, token = self.demo.begin(template, "twin"), given["token"]
        self.built(twin, "handle")
        for resource in (f"{self.stack}/resources/other", f"{twin}/resources/handle"):
            self.send("POST", f"{resource}/signal", None, 403, token)
            self.send("GET", f"{resource}/metadata", None, 403, token)
        self.send("GET", self.stack, None, 401, token)
        self.send("POST", given["endpoint"], {"unset_hook": "pre-create"}, 400, token)
        for wrong in ("", token[:-1], token.rpartition(".")[0]):
            self.send("POST", given["endpoint"], None, 401, wrong)
        self.demo.delete(self.stack)
        self.send("POST", given["endpoint"], None, 401, token)


class ScalingTest(GuestTest):
    def setUp(self):
        super().setUp()
        self.stack = self.demo.create(scaling())
        self.url = self.demo.outputs(self.stack)["up"]

    def assert_size(self, size):
        green.pause(10)
        self.assertEqual(size, self.demo.outputs(self.stack)["size"])

    def test_a_url_outlasts_tokens_a_restart_a_new_key_and_an_update(self):
        self.send("POST", self.url)
        self.assert_size(2)
        self._process.close()
        green.pause(30 * 86400)
        self.restart()
        self.demo = self.client()
        self.send("POST", self.url)
        self.assert_size(3)
        self.assertGreater(self.service.store.keyring.rotate().resealed, 0)
        self.send("POST", self.url)
        self.assert_size(4)
        self.restart()
        self.send("POST", self.url)
        self.assert_size(5)
        self.demo.update(self.stack, template=scaling(step=2))
        self.assertEqual(self.url, self.demo.outputs(self.stack)["up"])
        self.send("POST", self.url)
        self.assert_size(7)

    def test_an_altered_url_is_refused(self):
        twin = self.demo.create(scaling(), "twin")
        twins_query = self.demo.outputs(twin)["up"].partition("?")[2]
        for url in (
            self.url.replace("Signature=", "Signature=A"),
            self.url.replace("/up?", "/other?"),
            self.url.replace(self.stack.rpartition("/")[2], twin.rpartition("/")[2]),
            re.sub("AWSAccessKeyId=.", "AWSAccessKeyId=z", self.url),
            f"{self.url.partition('?')[0]}?{twins_query}",
            self.url + "&more=1",
        ):
            self.assertIn("AccessDenied", self.send("POST", url, expect=403).text)
        self.send("PUT", self.url.replace("/signal/", "/waitcondition/"), expect=403)
        self.send("POST", self.url.partition("?")[0], expect=400)
        self.assert_size(1)
        self.assertEqual(1, self.demo.outputs(twin)["size"])

    def test_a_url_ends_with_its_policy(self):
        self.demo.request("PATCH", f"{self.stack}/resources/up", {"mark_unhealthy": True}, 200)
        self.demo.update(self.stack, template=scaling())
        self.send("POST", self.url, expect=403)
        self.send("POST", self.demo.outputs(self.stack)["up"])
        self.assert_size(2)

    def test_the_other_url_takes_a_token_of_the_project(self):
        url = self.demo.outputs(self.stack)["with token"]
        self.send("POST", url, expect=401)
        self.client("alt_demo").request("POST", url, expect=403)
        self.demo.request("POST", url, expect=200)
        self.assert_size(2)

    def test_a_url_works_through_a_proxy_that_strips_a_prefix(self):
        self.restart("[api]\npublic_url = https://proxy.invalid/heat")
        stack = self.demo.begin(scaling(), "proxied").replace("/heat/", "/")
        self.demo.wait(stack, "CREATE_COMPLETE")
        url = self.demo.outputs(stack)["up"]
        self.assertTrue(url.startswith("https://proxy.invalid/heat/v1/signal/"), url)
        self.send("POST", url.replace("/heat/", "/"))
        green.pause(10)
        self.assertEqual(2, self.demo.outputs(stack)["size"])
        # One from before, at the old address.
        self.send("POST", self.url)
        self.assert_size(2)

    def test_a_resource_that_takes_no_signals_says_so(self):
        stack = self.demo.create(hot({"text": typed("RandomString")}), "plain")
        reply = self.demo.request("POST", f"{stack}/resources/text/signal", expect=400)
        self.assertIn("takes no signals", reply.text)
        self.demo.request("POST", f"{stack}/resources/missing/signal", expect=404)
