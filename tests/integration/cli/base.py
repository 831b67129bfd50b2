"""Runs commands in this process, on the fake clock."""

import contextlib
import dataclasses
import io
import json
import os
import shlex
import tempfile
from pathlib import Path

import mock
import testtools
import yaml

from heatlite.cli.main import run
from heatlite.scheduler import FakeClock
from heatlite.simulator import Simulator


class Stream(io.StringIO):
    def __init__(self, text="", terminal=False):
        super().__init__(text)
        self._terminal = terminal

    def isatty(self):
        return self._terminal


@dataclasses.dataclass
class Result:
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def fake(**properties):
    return {"type": "OS::Heat::TestResource", "properties": properties}


def volume(**properties):
    return {"type": "OS::Cinder::Volume", "properties": {"size": 1, **properties}}


class CommandTest(testtools.TestCase):
    """The working folder and the home folder are a temporary one, and no cloud is configured."""

    def setUp(self):
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.enterContext(contextlib.chdir(self.folder))
        variables = {
            "HOME": str(self.folder),
            "TERM": "xterm",
            "COLUMNS": "100",
            "LINES": "24",
            "OS_DEFAULT__ENVIRONMENT_DIR": str(self.folder / "environment.d"),
        }
        self.enterContext(mock.patch.dict(os.environ, variables, clear=True))
        self.clock = self.enterContext(FakeClock())

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)
        path.write_text(text)

    def template(self, resources, name="t.yaml", **sections):
        self.write(
            name, {"heat_template_version": "2021-04-16", "resources": resources, **sections}
        )

    def heatlite(self, line, status=0, terminal=False, typed="", stdout=None, stderr=None):
        stdout, stderr = stdout or Stream(terminal=terminal), stderr or Stream(terminal=terminal)
        streams = {"stdin": Stream(typed, terminal), "stdout": stdout, "stderr": stderr}
        with mock.patch.multiple("sys", **streams):
            actual = run(shlex.split(line))
        result = Result(stdout.getvalue(), stderr.getvalue())
        self.assertEqual(status, actual, result.stdout + result.stderr)
        return result

    def delete_behind_its_back(self, kind, object_id):
        path = self.folder / ".local/state/heatlite/simulator.db"
        with contextlib.closing(Simulator(path, now=self.clock.time)) as simulator:
            simulator.remove(kind, object_id)

    def resources(self, name="s"):
        return {one["path"]: one for one in self.heatlite(f"resources {name} -f json").json}

    def physical_id(self, path, name="s"):
        return self.resources(name)[path]["physical_resource_id"]
