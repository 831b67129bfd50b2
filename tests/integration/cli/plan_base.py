"""Builds a stack, and plans changes to it, on the command line."""

from heatlite.cli.config import Config
from heatlite.cli.parser import parse
from heatlite.cli.runtime.simulation import open_simulator
from tests.integration.cli.base import CommandTest

VERSION = {"heat_template_version": "2021-04-16"}


def typed(name, /, **properties):
    return {"type": name if "." in name else f"OS::{name}", "properties": properties}


def attr(*path):
    return {"get_attr": list(path)}


def param(*path):
    return {"get_param": list(path)}


def joined(*parts):
    return {"list_join": ["", list(parts)]}


def group(member, count=2):
    return typed("Heat::ResourceGroup", count=count, resource_def=member)


def outputs(**values):
    return {name: {"value": value} for name, value in values.items()}


def hidden(kind="string", **more):
    return {"type": kind, "hidden": True, **more}


class PlanTest(CommandTest):
    """The stack is named `s`, and its template is `t.yaml`."""

    def build(self, resources, flags="", status=0, **sections):
        self.template(resources, **sections)
        return self.heatlite(f"apply s -t t.yaml --simulate --yes {flags}", status)

    def plan(self, resources, flags="", **sections):
        """The plan's JSON. Its text is left in `self.text`."""
        self.template(resources, **sections)
        line = f"plan s -t t.yaml --simulate {flags}"
        self.text = self.heatlite(line).stdout
        return self.heatlite(f"{line} -f json").json

    def changes(self, resources, flags="", **sections):
        return {one["path"]: one for one in self.plan(resources, flags, **sections)["changes"]}

    def actions(self, resources, flags="", **sections):
        found = self.changes(resources, flags, **sections)
        return {path: one["action"] for path, one in found.items()}

    def assertSettled(self, flags="-t t.yaml"):
        result = self.heatlite(f"plan s {flags} --simulate --exit-code")
        self.assertEqual("Plan for s: no changes.\n", result.stdout)

    def output(self, key):
        return self.heatlite(f"output s {key} -f json").json

    def simulator(self):
        return open_simulator(Config(parse(["list"])))

    def objects(self):
        """The ids of all that has been made in the cloud, by kind."""
        with self.simulator() as simulator:
            return {kind: set(found) for kind, found in simulator.inventory().items() if found}
