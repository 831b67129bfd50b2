"""The commands that the pages for teams and operators show, run as they stand."""

import os
import re
from pathlib import Path

from tests.unit.cli.base import CommandTest, volume
from tests.unit.cli.heat_stub import URL, HeatStub

DOCS = Path(__file__).parents[3] / "docs"


def shown(page):
    return re.findall(r"^    heatlite (.*?)(?: +#.*)?$", (DOCS / page).read_text(), re.MULTILINE)


class ManualTest(CommandTest):
    def test_reviewing_and_protecting(self):
        self.template({"cache": volume(), "disk": volume()}, "web.yaml")
        self.template({"database": {"type": "web.yaml"}})
        self.heatlite("apply shop -t t.yaml --simulate")
        for line in shown("teams.rst"):
            self.heatlite(line + " --simulate" * line.startswith(("plan", "apply")))
        for name in ("web", "shop"):
            self.assertIn("protected", self.heatlite(f"delete {name} --yes --simulate", 2).stderr)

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
