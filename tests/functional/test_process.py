"""What only a real process shows: its imports, its streams, its signals."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import yaml

from tests.functional.base import COMMAND, PATIENCE, FunctionalTest, wait_for

VOLUME = {"type": "OS::Cinder::Volume", "properties": {"size": 1}}
SERVER = {
    "type": "OS::Nova::Server",
    "properties": {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]},
}


def is_asleep(process):
    """Whether the process is waiting in a system call."""
    return "State:\tS" in Path(f"/proc/{process.pid}/status").read_text()


class ProcessTest(FunctionalTest):
    def run_command(self, *command, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        return subprocess.run(command, env=self.environment, text=True, timeout=PATIENCE, **streams)

    def test_validate_imports_nothing_heavy(self):
        template = self.template({"s": SERVER, "v": VOLUME})
        python = (sys.executable, "-X", "importtime", "-m", "heatlite")
        result = self.run_command(*python, "validate", "-t", template)
        self.assertEqual(0, result.returncode)
        imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
        self.assertIn("stevedore", imported)
        heavy = {"eventlet", "sqlalchemy", "rich", "requests", "keystoneauth1", "openstack"}
        self.assertEqual(set(), imported & (heavy | {"novaclient", "cinderclient", "yaql"}))

    def test_only_a_command_that_opens_the_store_imports_sqlalchemy(self):
        result = self.run_command(sys.executable, "-X", "importtime", "-m", "heatlite", "list")
        self.assertEqual(
            (0, not self.is_remote), (result.returncode, "sqlalchemy" in result.stderr)
        )

    def test_a_closed_pipe_is_quiet(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        result = self.run_command(COMMAND, "list", "-f", "json", stdout=writer)
        self.assertEqual((1, ""), (result.returncode, result.stderr))

    def interrupt_while_it_reads(self, stderr):
        """The exit status, and standard error if that is a `PIPE`."""
        pipe = self.folder / "pipe.yaml"
        os.mkfifo(pipe)
        command = (COMMAND, "apply", self.stack_name(), "-t", pipe)
        process = subprocess.Popen(command, env=self.environment, text=True, stderr=stderr)
        self.addCleanup(process.kill)

        def open_once_it_is_read():
            try:
                return os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
            except OSError:
                return None

        self.addCleanup(os.close, wait_for(open_once_it_is_read, "the template to be read"))
        # Python overlooks a signal that comes in the instant before a read blocks.
        wait_for(lambda: is_asleep(process), "the read to block")
        process.send_signal(signal.SIGINT)
        _, said = process.communicate(timeout=PATIENCE)
        return process.returncode, said

    def test_ctrl_c_before_an_operation_begins(self):
        ending = self.interrupt_while_it_reads(subprocess.PIPE)
        self.assertEqual((1, "\nheatlite: interrupted\n"), ending)

    def test_ctrl_c_that_has_ended_the_rest_of_a_pipeline(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.assertEqual((1, None), self.interrupt_while_it_reads(writer))

    def test_the_simulator_serves_what_simulate_built_and_stops_on_a_signal(self):
        name = self.stack_name()
        self.apply(name, self.template({"v": VOLUME}), "--simulate")
        simulator = self.start("simulator", "--port", "0")
        clouds_file = self.state_dir / "clouds.yaml"
        wait_for(clouds_file.exists, "clouds.yaml")
        url = yaml.safe_load(clouds_file.read_text())["clouds"]["simulated"]["auth"]["auth_url"]
        self.assertRegex(url, r"^http://127\.0\.0\.1:\d+")

        drift = ("drift", name, "-f", "json", "--no-remote")
        served = {"OS_CLIENT_CONFIG_FILE": str(clouds_file), "OS_CLOUD": "simulated"}
        self.assertEqual([], self.heatlite(*drift, environment=served).json)
        port = url.split(":")[2].split("/")[0]
        self.assertIn("in use", self.heatlite("simulator", "--port", port, status=1).stderr)
        simulator.process.terminate()
        self.finish(simulator)
        self.assertFalse(clouds_file.exists())
