"""Signals, deployments and events that travel through Zaqar."""

import json
import uuid

from heatlite.scheduler import green
from tests.integration.api.base import hot
from tests.integration.api.guest_base import GuestTest, deploying, ref, server, typed
from tests.integration.api.test_signals import scaling

WAITING = hot(
    {
        "handle": typed("WaitConditionHandle", signal_transport="ZAQAR_SIGNAL"),
        "wait": typed("WaitCondition", handle=ref("handle"), timeout=600, count=2),
    },
    outputs={"data": {"value": {"get_attr": ["wait", "data"]}}},
)


class ZaqarTest(GuestTest):
    def zaqar(self, client, method, queue, body=None, **query):
        catalog = client.access.service_catalog
        reply = self.session.request(
            f"{catalog.url_for(service_type='messaging')}/v2/queues/{queue}/messages",
            method,
            json=body and {"messages": [{"body": body}]},
            params=query,
            headers={"Client-ID": str(uuid.uuid4()), "X-Auth-Token": client.token},
            authenticated=False,
        )
        return reply.json()

    def read(self, client, queue):
        found, after = [], None
        while page := self.zaqar(client, "GET", queue, marker=after)["messages"]:
            found, after = found + page, page[-1]["id"]
        return [one["body"] for one in found]


class SignalTest(ZaqarTest):
    def handle(self, stack):
        given = json.loads(self.built(stack, "handle")["attributes"]["signal"])
        return self.log_in(given), given["queue_id"]

    def test_signals_count_once_across_a_restart_and_the_queue_goes_with_the_stack(self):
        stack = self.demo.begin(WAITING)
        guest, queue = self.handle(stack)
        self.zaqar(guest, "POST", queue, {"data": "one"})
        self.zaqar(guest, "POST", queue, ["no signal"])
        green.pause(20)
        self.restart()
        green.pause(20)
        self.assertEqual("CREATE_IN_PROGRESS", self.demo.get(stack)["stack"]["stack_status"])
        self.zaqar(guest, "POST", queue, {"data": "two"})
        self.demo.wait(stack, "CREATE_COMPLETE")
        self.assertEqual({"1": "one", "2": "two"}, json.loads(self.demo.outputs(stack)["data"]))
        self.demo.delete(stack)
        self.assertEqual({}, self.leaks())

    def test_an_abandoned_stack_leaves_no_queue_and_its_adopter_has_a_new_one(self):
        stack = self.demo.create(hot({"handle": WAITING["resources"]["handle"]}))
        data = self.demo.request("DELETE", f"{stack}/abandon", expect=200).text
        self.assertEqual({}, self.leaks())
        stack = self.demo.create(None, "again", "ADOPT_COMPLETE", adopt_stack_data=data)
        self.assertEqual([self.handle(stack)[1]], self.leaks()["queues"])


class DeploymentTest(ZaqarTest):
    def settings(self, stack):
        self.built(stack, "server")
        metadata = self.demo.get(f"{stack}/resources/server/metadata")["metadata"]
        return metadata["os-collect-config"]["zaqar"]

    def poll(self, settings):
        return self.read(self.log_in(settings), settings["queue_id"])[-1]

    def answer(self, given, **outputs):
        guest, body = self.log_in(given, "deploy_"), {"deploy_status_code": 0, **outputs}
        self.zaqar(guest, "POST", given["deploy_queue_id"], body)

    def test_each_run_is_fetched_and_answered_through_a_queue(self):
        template = deploying(
            "ZAQAR_MESSAGE", "ZAQAR_SIGNAL", actions=["CREATE", "UPDATE", "DELETE"]
        )
        stack = self.demo.begin(template)
        settings = self.settings(stack)
        [first] = self.take(settings)
        self.assertEqual(settings, self.poll(settings)["os-collect-config"]["zaqar"])
        self.answer(first, result="first")
        self.demo.wait(stack, "CREATE_COMPLETE")
        template["resources"]["config"]["properties"]["config"] = "false"
        self.demo.request("PUT", stack, {"template": template}, 202)
        [second] = self.take(settings, "UPDATE")
        self.answer(first, result="late")
        green.pause(20)
        self.answer(second, result="second")
        self.demo.wait(stack, "UPDATE_COMPLETE")
        self.assertEqual({"result": "second"}, self.demo.outputs(stack))
        self.demo.request("DELETE", stack, expect=204)
        self.answer(*self.take(settings, "DELETE"))
        self.demo.wait(stack, "DELETE_COMPLETE")
        self.assertEqual({}, self.leaks())

    def test_an_agent_learns_of_a_new_transport_through_its_queue(self):
        stack = self.demo.create(hot({"server": server("ZAQAR_MESSAGE")}))
        settings = self.settings(stack)
        self.demo.update(stack, template=hot({"server": server("POLL_SERVER_CFN")}))
        self.assertIn("cfn", self.poll(settings)["os-collect-config"]["collectors"])


class EventSinkTest(ZaqarTest):
    SINKS = {"event_sinks": [{"type": "zaqar-queue", "target": "events", "ttl": 120}]}
    VALUES = hot({f"v{n}": typed("Value", value=n) for n in range(12)})

    def test_every_event_of_every_operation_arrives_once_and_in_order(self):
        stack = self.demo.create(self.VALUES, environment=self.SINKS)
        self.assertEqual(
            self.SINKS["event_sinks"], self.demo.get(f"{stack}/environment")["event_sinks"]
        )
        self.demo.delete(stack)
        green.pause(1)
        stored = self.demo.get(f"{stack}/events?sort_dir=asc")["events"]
        sent = [one["payload"] for one in self.read(self.demo, "events")]
        self.assertEqual(52, len(sent))
        self.assertEqual(
            [(one["resource_name"], one["resource_status"]) for one in stored],
            [(x["resource_name"], f"{x['resource_action']}_{x['resource_status']}") for x in sent],
        )

    def test_the_events_of_a_signal_are_sent_before_it_is_answered(self):
        stack = self.demo.create(scaling(8), environment=self.SINKS)
        self.simulator.inject("message", "POST", "messages", latency=3)
        self.demo.request("POST", f"{stack}/resources/up/signal", expect=200)
        sent = self.read(self.demo, "events")
        stored = self.demo.get(f"{stack}/events?nested_depth=1")["events"]
        self.assertEqual(len(stored), len(sent))

    def test_so_is_the_event_of_a_signal_that_is_only_recorded(self):
        handle = typed("WaitConditionHandle")
        stack = self.demo.create(hot({"handle": handle}), environment=self.SINKS)
        self.simulator.inject("message", "POST", "messages", latency=3)
        self.demo.request("POST", f"{stack}/resources/handle/signal", expect=200)
        sent = self.read(self.demo, "events")
        stored = self.demo.get(f"{stack}/events")["events"]
        self.assertIn("SIGNAL_COMPLETE", [event["resource_status"] for event in stored])
        self.assertEqual(len(stored), len(sent))

    def test_an_outage_of_zaqar_does_not_fail_the_stack(self):
        self.simulator.inject("message", "POST", "messages", status=503, count=1000)
        self.demo.delete(self.demo.create(self.VALUES, environment=self.SINKS))
        self.assertEqual([], self.read(self.demo, "events"))
