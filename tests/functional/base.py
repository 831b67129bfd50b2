"""Runs the installed `heatlite` command against a cloud, as a user would.

The cloud is a `heatlite simulator` on loopback, one for each test, or else the entry of
`clouds.yaml` that HEATLITE_TEST_CLOUD names.

Each class runs a second time, as `Remote...`, in which every command goes through a `heatlite serve`
of the test's own. On a real cloud, HEATLITE_TEST_SERVICE names that service's options.
"""

import contextlib
import dataclasses
import functools
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
import uuid
from pathlib import Path

import openstack
import testtools
import yaml
from openstack.config import OpenStackConfig

from heatlite.simulator import Simulator, Timings

COMMAND = str(Path(sysconfig.get_path("scripts"), "heatlite"))
REAL_CLOUD = os.environ.get("HEATLITE_TEST_CLOUD")
_SERVICE_CONFIG = os.environ.get("HEATLITE_TEST_SERVICE")
PATIENCE = 600 if REAL_CLOUD else 120
_SPEED_UP = 10


def wait_for(condition, what):
    """The first true result of `condition`."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return result


@dataclasses.dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


class Running:
    """A command in the background. It writes to files, so that it never waits for a reader."""

    def __init__(self, arguments, environment, folder):
        self._logs = Path(tempfile.mkdtemp(dir=folder, prefix="log-"))
        with open(self._logs / "out", "w") as out, open(self._logs / "err", "w") as err:
            self.process = subprocess.Popen(
                [COMMAND, *map(str, arguments)],
                env=environment,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )

    @property
    def stderr(self):
        return (self._logs / "err").read_text()

    def wait_for(self, text):
        """Until standard error holds `text`."""
        wait_for(lambda: self.process.poll() is not None or text in self.stderr, repr(text))
        if text not in self.stderr:
            raise AssertionError(f"the command ended without {text!r}:\n{self.stderr}")

    def finish(self):
        wait_for(lambda: self.process.poll() is not None, "the command to end")
        return Result(self.process.returncode, (self._logs / "out").read_text(), self.stderr)

    def kill(self):
        self.process.kill()
        self.process.wait()


class FunctionalTest(testtools.TestCase):
    """Commands run in `self.folder`, with their own state folder and with OS_CLOUD set."""

    cloud_name = REAL_CLOUD or "simulated"
    #: Whether commands go through a service, and why a class is not run both ways, if it is not.
    is_remote = False
    runs_once = None

    def __init_subclass__(cls, **options):
        super().__init_subclass__(**options)
        if not (cls.is_remote or cls.runs_once):
            name, own = f"Remote{cls.__name__}", {"is_remote": True, "__module__": cls.__module__}
            setattr(sys.modules[cls.__module__], name, type(name, (cls,), own))

    def setUp(self):
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="heatlite-")))
        self.state_dir = self.folder / "state"
        self.environment = dict(os.environ) if REAL_CLOUD else self._start_simulator()
        self.environment["OS_CLOUD"] = self.cloud_name
        self.environment["OS_DEFAULT__STATE_DIR"] = str(self.state_dir)
        if self.is_remote:
            self.start_engine()
            self.use_service()
        if REAL_CLOUD:
            self.addCleanup(self._delete_stacks, dict(self.environment))

    @functools.cached_property
    def cloud_region(self):
        """The cloud's settings, as openstacksdk reads them."""
        file = self.environment.get("OS_CLIENT_CONFIG_FILE")
        config = OpenStackConfig(config_files=file and [file], load_envvars=False)
        return config.get_one(self.cloud_name)

    @functools.cached_property
    def connection(self):
        """An openstacksdk connection, to read results back without heatlite."""
        return self.enterContext(openstack.connection.Connection(config=self.cloud_region))

    def stack_name(self):
        """Unique, and short enough to begin the names of all the stack's cloud objects."""
        return f"ft{uuid.uuid4().hex[:8]}"

    def write(self, name, content):
        """A file in `self.folder`. A map is written as YAML."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return path

    def template(self, resources, name="template.yaml", **sections):
        version = {"heat_template_version": "2021-04-16"}
        return self.write(name, {**version, "resources": resources, **sections})

    def start(self, *arguments, environment=None):
        running = Running(arguments, self.environment | (environment or {}), self.folder)
        self.addCleanup(running.kill)
        return running

    def finish(self, running, status=0):
        """Checks the exit status, unless that is None, and that there was no traceback."""
        result = running.finish()
        self.assertNotIn("Traceback", result.stderr)
        if status is not None:
            self.assertEqual(status, result.status, result.stdout + result.stderr)
        return result

    def heatlite(self, *arguments, status=0, environment=None):
        return self.finish(self.start(*arguments, environment=environment), status)

    def apply(self, name, template, *arguments, status=0):
        """The stack, as `-f json --show-secrets` prints it."""
        command = ("apply", name, "-t", template, "--yes", "-f", "json", *arguments)
        return self.heatlite(*command, "--show-secrets", status=status).json

    def delete(self, name):
        return self.heatlite("delete", name, "--yes")

    def resources(self, name):
        """By path."""
        return {one["path"]: one for one in self.heatlite("resources", name, "-f", "json").json}

    def servers(self, name):
        """The servers in the cloud that are named after the stack."""
        return [one for one in self.connection.compute.servers() if one.name.startswith(name)]

    def volumes(self, name):
        found = self.connection.block_storage.volumes()
        return [one for one in found if (one.name or "").startswith(name)]

    def service_options(self):
        """The configuration with which a service logs in to the cloud."""
        if REAL_CLOUD:
            if not _SERVICE_CONFIG:
                self.skipTest("HEATLITE_TEST_SERVICE is not set")
            return Path(_SERVICE_CONFIG).read_text()
        cloud = self.cloud_region.config["auth"]["auth_url"].partition("/identity")[0]
        with contextlib.closing(Simulator()) as simulator:
            return simulator.service_config(cloud)

    def start_engine(self, port=0):
        """Start the service for `--remote`. It has a state folder that no command is told of."""
        options = self.write("service/heatlite.conf", self.service_options())
        command = ("serve", "--config-file", options, "--state-dir", options.parent, "--port", port)
        self.engine = Running(command, self.environment, self.folder)
        # Whichever is running by then, after the stacks on a real cloud have been deleted.
        if not port:
            self.addCleanup(lambda: self.engine.kill())
        self.engine.wait_for("is served")
        self.engine_port = int(re.search(r"served on \S+:(\d+)", self.engine.stderr)[1])

    def cloud_entry(self, **login):
        """The cloud's entry for a `clouds.yaml`, with these changes to its credentials."""
        kept = ("auth_type", "region_name", "interface", "cacert", "verify")
        settings = self.cloud_region.config
        entry = {key: settings[key] for key in kept if settings.get(key) is not None}
        if self.is_remote:
            url = f"http://127.0.0.1:{self.engine_port}/v1/%(project_id)s"
            entry["orchestration_endpoint_override"] = url
        return entry | {"auth": dict(settings["auth"]) | login}

    def use_service(self):
        """Have the service be the default of every command."""
        file = self.write("service/clouds.yaml", {"clouds": {self.cloud_name: self.cloud_entry()}})
        self.environment |= {"OS_CLIENT_CONFIG_FILE": str(file), "OS_DEFAULT__REMOTE": "true"}

    def _start_simulator(self):
        """Returns the environment in which commands find it, and no other cloud."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith("OS_")}
        environment["OS_CLOUD__MIN_POLL_INTERVAL"] = "0.05"
        for field in dataclasses.fields(Timings):
            environment[f"OS_SIMULATOR__{field.name.upper()}"] = str(field.default / _SPEED_UP)
        folder = self.folder / "cloud"
        command = ("simulator", "--port", "0", "--state-dir", folder)
        self.simulator = Running(command, environment, self.folder)
        self.addCleanup(self.simulator.kill)
        self.simulator.wait_for("Use it with")
        return environment | {"OS_CLIENT_CONFIG_FILE": str(folder / "clouds.yaml")}

    def _delete_stacks(self, environment):
        self.environment = environment
        for stack in self.heatlite("list", "-f", "json").json:
            if stack["cloud"] not in (None, "simulated"):
                self.delete(stack["stack_name"])
