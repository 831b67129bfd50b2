"""Moves between a service's stacks, and outputs that they read from each other."""

import contextlib
import itertools

import eventlet.debug
import mock

from heatlite.testing import Crash
from tests.integration.api.base import hot
from tests.integration.cli.base import fake, volume
from tests.integration.remote.base import RemoteTest
from tests.integration.remote.test_consent import applying

DISKS = {"a": volume(), "b": volume()}


class SeveralStacksTest(RemoteTest):
    def held(self, name):
        if not self.service.store.within(self.demo.project).roots(name):
            return set()
        return {one["physical_resource_id"] for one in self.resources(name).values()} - {None}

    def moves(self, source):
        return {path: {"stack": source, "path": path} for path in DISKS}

    def test_sweep_with_a_crash_of_the_engine_at_any_step_each_object_is_in_exactly_one_stack(self):
        self.enterContext(mock.patch("heatlite.api.app.log_failure"))
        eventlet.debug.hub_exceptions(False)
        self.addCleanup(eventlet.debug.hub_exceptions, True)
        self.template(DISKS)
        self.heatlite("apply s0 -t t.yaml")
        ids, took_up = self.volume_ids(), 0
        for step in itertools.count(1):
            source, taker = f"s{step - 1}", f"s{step}"
            body = applying(DISKS, taker)
            body["request"]["moves"] = self.moves(source)
            self.fuse.joins_reads = self.fuse.joins_polls = True
            self.fuse.arm(step - 1)
            with contextlib.suppress(Crash):
                self.demo.request("POST", "/heatlite/apply", body)
            self.settle()
            has_crashed = self.fuse.steps >= self.fuse.blows_at
            self.restart()
            self.assertCountEqual([set(), ids], [self.held(source), self.held(taker)], step)
            self.settle()
            if self.service.store.within(self.demo.project).roots(taker):
                # Once the request is stored, the next engine finishes it unasked.
                took_up += has_crashed
            else:
                self.post("apply", body)
                self.settle()
            self.assertEqual(
                ("CREATE_COMPLETE", ids, set()),
                (self.status(taker), self.held(taker), self.held(source)),
                step,
            )
            [revision] = self.heatlite(f"history {taker} -f json").json
            self.assertEqual(("demo", "2 to move"), (revision["user"], revision["summary"]), step)
            if not has_crashed:
                break
        self.assertEqual(ids, self.volume_ids())
        self.assertGreater(took_up, 3)

    def test_another_project_neither_takes_nor_reads(self):
        self.template(DISKS)
        stack_id = self.heatlite("apply s -t t.yaml -f json").json["id"]
        self.write("m.yaml", self.moves("s"))
        self.template({"other": {"type": "OS::Heat::Stack", "external_id": stack_id}}, "r.yaml")
        for flags in ("-t t.yaml --moves m.yaml", "-t r.yaml"):
            said = self.heatlite(f"apply theirs {flags} --os-cloud alt_demo", 2).stderr
            self.assertIn("there is no stack", said)

    def test_a_reader_computes_with_no_secret_output_of_another_stack(self):
        self.colleague("reader", "reader")
        outputs = {"word": {"value": {"get_attr": ["word", "value"]}}}
        self.template({"word": {"type": "OS::Heat::RandomString"}}, outputs=outputs)
        self.heatlite("apply s -t t.yaml")
        secret = self.heatlite("output s word").stdout.strip()
        first = {"get_attr": ["other", "outputs", "word", 0]}
        other = {"type": "OS::Heat::Stack", "external_id": "s"}
        self.template({"other": other, "probe": fake(value=first)})
        self.replies.clear()
        plan = self.heatlite("plan new -t t.yaml -f json --os-cloud reader").json
        self.assertEqual(["value"], plan["changes"][1]["after_unknown"])
        self.assertNotIn(secret, "".join(self.replies))

    def test_nor_in_a_preview_through_heats_api(self):
        reader = self.colleague("reader", "reader")
        word = {"word": {"type": "OS::Heat::RandomString", "properties": {"length": 3}}}
        outputs = {"word": {"value": {"get_attr": ["word", "value"]}}, "open": {"value": "seen"}}
        self.template(word, outputs=outputs)
        self.heatlite("apply s -t t.yaml")
        data = {"get_attr": ["other", "outputs", "word"]}
        group = {"count": {"yaql": {"expression": "$.data.len()", "data": data}}}
        group["resource_def"] = {"type": "OS::Heat::None"}
        resources = {
            "other": {"type": "OS::Heat::Stack", "external_id": "s"},
            "group": {"type": "OS::Heat::ResourceGroup", "properties": group},
            "user": fake(value={"get_attr": ["other", "outputs", "open"]}),
        }
        body = {"stack_name": "new", "template": hot(resources)}
        for client, members in ((self.demo, 3), (reader, 1)):
            shown = client.request("POST", "/stacks/preview", body, 200).json["stack"]["resources"]
            [listed] = [one for one in shown if isinstance(one, list)]
            self.assertEqual(members, len(listed))
            self.assertIn("seen", str(shown))
