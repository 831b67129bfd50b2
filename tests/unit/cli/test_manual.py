"""The commands, plans and plugin hooks that the manual shows, run as they stand."""

import json
import os
import re
import textwrap
from pathlib import Path

import testtools

from heatlite.plugin import RestCollection, RestResource
from heatlite.testing import Lab
from tests.unit.cli.base import CommandTest, volume
from tests.unit.cli.heat_stub import URL, HeatStub

DOCS = Path(__file__).parents[3] / "docs"


def shown(page):
    return re.findall(r"^    heatlite (.*?)(?: +#.*)?$", (DOCS / page).read_text(), re.MULTILINE)


def method(caption, **names):
    """Return the method in the block of the plugin guide that has this caption."""
    block = re.search(
        rf":caption: {caption}\n\n((?:    .*\n|\n)+)", (DOCS / "plugins.rst").read_text()
    )
    exec(textwrap.dedent(block[1]), names, defined := {})
    return defined


class ManualTest(CommandTest):
    def test_every_key_of_a_plan_is_explained(self):
        document = {
            "heat_template_version": "2021-04-16",
            "resources": {"disk": volume()},
            "outputs": {"id": {"value": {"get_resource": "disk"}}},
        }
        Path("t.yaml").write_text(json.dumps(document))
        plan = json.loads(self.heatlite("plan s -t t.yaml --simulate -f json").stdout)
        section = (DOCS / "commands.rst").read_text().partition("\nJSON\n")[2]
        keys = [*plan, *plan["changes"][0], *plan["outputs"][0]]
        self.assertEqual([], [key for key in keys if f"``{key}``" not in section])

    def test_importing(self):
        resources = {"nothing": {"type": "OS::Heat::None"}}
        template = {"heat_template_version": "2021-04-16", "resources": resources}
        with HeatStub("web", template, {"nothing": None}, {}, None, set()).serving():
            for line in shown("moving.rst"):
                self.heatlite(f"{line} --simulate" + f" --heat-url {URL}" * ("import" in line))
        self.assertEqual({"nothing"}, self.resources("web").keys())

    def test_upkeep(self):
        self.template({"disk": volume()})
        self.heatlite("apply s -t t.yaml --simulate --state-dir first")
        os.environ["OS_STORE__KEY_FILE"] = "first/key"
        for line in shown("operating.rst"):
            self.heatlite(f"{line} --state-dir {'second' if 'restore' in line else 'first'}")
        self.assertIn("CREATE_COMPLETE", self.heatlite("show s --state-dir second").stdout)


class SafePlansTest(testtools.TestCase):
    def test_a_retained_snapshot_keeps_its_volume(self):
        exec((DOCS.parent / "examples/plugin/heatlite_snapshot.py").read_text(), example := {})
        kind = type("Kept", (example["VolumeSnapshot"],), method("In the class VolumeSnapshot"))
        properties = {"volume_id": {"get_resource": "disk"}}
        snapshot = {"type": "Kept", "properties": properties, "deletion_policy": "Retain"}
        with Lab({"Kept": kind}) as lab:
            lab.apply({"resources": {"disk": volume(), "snapshot": snapshot}})
            plan = lab.plan({"resources": {}})
        self.assertIsNone(plan.refusal)
        self.assertEqual(["retain", "retain"], [change.detail.value for change in plan.changes])

    def test_a_marker_follows_a_move(self):
        class Policies(RestCollection):
            service, path, key, noun = "network", "/v2.0/qos/policies", "policy", "QoS policy"

        before, after = ({"resources": {name: {"type": "Policy"}}} for name in ("old", "renamed"))
        with Lab({"Policy": type("Policy", (RestResource,), {"collection": Policies})}) as lab:
            lab.apply(before)
            self.assertFalse(lab.apply(after, moves=lab.plan(after).suggested_moves).failed)
            policy = lab.cloud.collection(Policies).show(lab.resources()["renamed"].physical_id)
        self.assertIn("path=renamed", policy["description"])
