"""Waits that are answered from a second terminal, or by a guest's command."""

import json
import subprocess

from tests.functional.base import FunctionalTest, wait_for
from tests.lives.case import attr, ref, resource


class WaitTest(FunctionalTest):
    def setUp(self):
        super().setUp()
        self.name = self.stack_name()

    def file(self, handle, count=None, condition="OS::Heat::WaitCondition"):
        resources, outputs = {"handle": handle}, {"notify": {"value": attr("handle", "curl_cli")}}
        if count is not None:
            resources["wait"] = resource(condition, handle=ref("handle"), timeout=500, count=count)
            outputs["data"] = {"value": attr("wait", "data")}
        return self.template(resources, outputs=outputs)

    def start_waiting(self, file, text="waiting for"):
        running = self.start("apply", self.name, "-t", file, "-f", "json")
        running.wait_for(text)
        return running

    def data(self, running):
        return json.loads(self.finish(running).json["outputs"]["data"])

    def guests(self, command, payloads):
        """Each in a shell of its own, and all at once."""
        shells = [
            subprocess.Popen(
                ["sh", "-c", f'read -r _; {command} -sf --noproxy "*" --data-binary "$0"', payload],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
            )
            for payload in map(json.dumps, payloads)
        ]
        for shell in shells:
            shell.stdin.close()
        self.assertEqual([0] * len(shells), [shell.wait() for shell in shells])

    def test_fifty_guests_answer_through_swift_with_the_handles_own_command(self):
        # A service would take the signals itself.
        swift = {"signal_transport": "TEMP_URL_SIGNAL"} if self.is_remote else {}
        handle = resource("OS::Heat::WaitConditionHandle", **swift)
        command = self.apply(self.name, self.file(handle))["outputs"]["notify"]
        running = self.start_waiting(self.file(handle, 50))
        self.guests(command, [{"data": number} for number in range(50)])
        self.assertEqual(list(range(50)), sorted(self.data(running).values()))
        self.assertNotIn("temp_url_sig", running.stderr)
        container = self.resources(self.name)["handle"]["physical_resource_id"]
        self.assertIsNotNone(self.connection.get_container(container))
        self.delete(self.name)
        self.assertIsNone(self.connection.get_container(container, skip_cache=True))

    def test_a_swift_signal_counts_each_write_to_its_one_url_once(self):
        handle = resource("OS::Heat::SwiftSignalHandle")
        self.apply(
            self.name, self.template({"handle": handle}, outputs={"url": {"value": ref("handle")}})
        )
        command = f"curl -X PUT '{self.heatlite('output', self.name, 'url').stdout.strip()}'"
        running = self.start_waiting(self.file(handle, 3, "OS::Heat::SwiftSignal"))
        for left in (2, 1):
            self.guests(command, [{"data": "same"}])
            running.wait_for(f"waiting for {left} of 3")
        self.guests(command, [{"data": "last"}])
        self.assertEqual({"1": "same", "2": "same", "3": "last"}, self.data(running))

    def test_kill_9_in_a_wait_loses_no_signal(self):
        file = self.file(resource("OS::Heat::WaitConditionHandle", signal_transport="NO_SIGNAL"), 3)
        running = self.start_waiting(file)
        wait_for(lambda: "wait" in self.resources(self.name), "the wait to be stored")
        signal = ("signal", self.name, "handle")
        self.heatlite(*signal, "--data", '{"id": "before"}')
        running.kill()
        self.heatlite(*signal, "--data-file", self.write("signal.json", '{"id": "between"}'))
        running = self.start_waiting(file, "waiting for 1 of 3")
        said = self.heatlite(*signal, "--data", '{"status": "DONE"}', status=2).stderr
        self.assertIn("did not count: a signal's status is SUCCESS or FAILURE", said)
        self.assertIn("not valid JSON", self.heatlite(*signal, "--data", "{", status=2).stderr)
        self.heatlite(*signal, "--data", '{"id": "after"}')
        self.assertEqual(["before", "between", "after"], list(self.data(running)))
