"""The keys of a plan and the plugin hooks that the manual shows."""

import json
import re
import textwrap
from pathlib import Path

import testtools

from heatlite.plugin import RestCollection, RestResource
from heatlite.testing import Lab
from tests.integration.cli.base import CommandTest, volume

DOCS = Path(__file__).parents[3] / "docs"


def method(caption, **names):
    """Return the method in the block of the Python reference that has this caption."""
    block = re.search(
        rf":caption: {caption}\n\n((?:    .*\n|\n)+)", (DOCS / "reference/python.rst").read_text()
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
        page = (DOCS / "reference" / "json.rst").read_text()
        keys = [*plan, *plan["changes"][0], *plan["outputs"][0]]
        self.assertEqual([], [key for key in keys if f"``{key}``" not in page])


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
