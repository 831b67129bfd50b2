"""The `curl_cli` of a handle in Swift, run by a real shell against this test's own server."""

import json
import os
import shlex
import shutil
import sys

import mock
import requests

from heatlite.resources.signals.mailbox import Mailbox
from tests.integration.resources import signal_guest
from tests.integration.resources.test_wait_conditions import NATIVE, WaitCase, server, waiting
from tests.lives.case import attr, resource


class SignalCommandTest(WaitCase):
    served = False

    def command(self, kind=NATIVE, **more):
        self.template = {
            "resources": {"handle": resource(kind), **more},
            "outputs": {"command": {"value": attr("handle", "curl_cli")}},
        }
        return self.lab.apply(self.template).outputs["command"]

    def run_script(self, script, status=201):
        """Return the shell's exit status, and the objects that it wrote by path."""
        if not shutil.which("curl"):
            self.skipTest("curl is not installed")
        result = self.lab.folder / "guest.json"
        words = [signal_guest.__file__, script, self.lab.simulator.URL, str(status), str(result)]
        # Unlike subprocess, this waits without the fake clock.
        self.assertEqual(0, os.system(shlex.join([sys.executable, "-I", *words])))
        return json.loads(result.read_text())

    def deliver(self, objects):
        with requests.Session() as guest:
            guest.mount("http://", self.lab.simulator.transport())
            for path, content in objects.items():
                guest.put(self.lab.simulator.URL + path, content).raise_for_status()

    def test_the_bare_command_sends_a_content_length(self):
        for kind in (NATIVE, "OS::Heat::SwiftSignalHandle"):
            status, objects = self.run_script(f"{self.command(kind)} -so /dev/null")
            self.assertEqual((0, [""]), (status, list(objects.values())))

    def test_the_command_fails_if_swift_refuses(self):
        self.assertNotEqual(0, self.run_script(f"{self.command()} -s", status=401)[0])

    def test_each_background_job_is_a_signal_with_its_own_data(self):
        job = self.command() + """ -so /dev/null --data-binary '{"data": '$n'}'"""
        _, objects = self.run_script(f"for n in 1 2 3; do {job} & done; wait")
        self.assertEqual(3, len(objects))
        with self.applying(waiting(3)):
            self.deliver(objects)
        self.assertEqual([1, 2, 3], sorted(self.data().values()))

    def test_the_ampersand_with_which_curl_joins_data_is_ignored(self):
        (path,) = self.run_script(f"{self.command()} -so /dev/null")[1]
        with self.applying(waiting()):
            self.deliver({path: b'&{"data": "a&b"}'})
        self.assertEqual({"1": "a&b"}, self.data())

    def test_a_handle_from_an_earlier_release_keeps_its_command_and_its_server(self):
        with mock.patch.object(Mailbox, "use_current_command"):
            command = self.command(web=server())
        self.assertRegex(command, r"^curl -i -X PUT \S+/signal\.\$\(hostname\)\.\$\$'\?[^']+'$")
        self.assertEqual([], self.lab.plan(self.template).changes)
        self.assertEqual(command, self.command(web=server()))

    def test_a_plan_that_would_wait_for_the_earlier_command_says_how_to_replace_it(self):
        with mock.patch.object(Mailbox, "use_current_command"):
            self.command()
        (warning,) = self.lab.plan(waiting()).warnings
        self.assertIn("mark-unhealthy", warning)
        self.lab.engine.mark_unhealthy("test", "handle", "old command")
        self.assertIn("--fail", self.command())
        self.assertEqual([], self.lab.plan(waiting()).warnings)

    def test_the_command_survives_abandoning_and_adopting(self):
        command, saved = self.command(web=server()), []
        self.lab.engine.abandon("test", saved.append)
        self.lab.engine.adopt("test", saved[0])
        self.assertEqual([], self.lab.plan(self.template).changes)
        self.assertEqual(command, self.command(web=server()))
