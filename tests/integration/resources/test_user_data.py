"""What a guest ends up with, once cloud-init has worked through a server's user data."""

import base64
import json
import os
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import testtools
import yaml

from heatlite.testing import Lab
from tests.integration.resources.server_base import instance, server
from tests.lives.case import attr, ref, resource

TOOLS = "var/lib/heat-cfntools"
SCRIPT = '#!/bin/sh\necho "ran é" | tee -a "$HOME/ran"\n'


class GuestTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.cloud_init = os.environ.get("HEATLITE_TEST_CLOUD_INIT")
        if not self.cloud_init:
            self.skipTest("needs the folder that holds cloudinit/ in HEATLITE_TEST_CLOUD_INIT")
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        linker = self.root / "cfn-create-aws-symlinks"
        linker.write_text('#!/bin/sh\ntouch "$HOME/linked"\n')
        linker.chmod(0o700)

    def boot(self, vm, succeeds=True, outputs=None, **others):
        # The lab's clock cannot wait for a real process, so it ends first.
        with Lab() as lab:
            stack = lab.apply({"resources": {"vm": vm, **others}, "outputs": outputs or {}})
            self.assertFalse(stack.failed, stack.record.reason)
            (made,) = lab.simulator.inventory()["servers"].values()
        self.sent = base64.b64decode(made["user_data"])
        done = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("first_boot.py"), self.root],
            input=self.sent,
            capture_output=True,
            cwd=self.root,
            env={
                "HOME": str(self.root),
                "PATH": f"{self.root}:{os.defpath}",
                "PYTHONPATH": self.cloud_init,
                "PYTHONDONTWRITEBYTECODE": "1",
            },
        )
        # cloud-init only warns of a part that it cannot handle.
        complaints = done.stderr.decode()
        self.assertEqual(succeeds, done.returncode == 0 and not complaints, complaints)
        return stack.outputs

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def tools_files(self):
        return sorted(path.name for path in (self.root / TOOLS).glob("*"))

    def settings(self):
        return yaml.safe_load(self.read("var/lib/cloud/instance/cloud-config.txt"))

    def test_the_default_format_stores_the_text_and_the_metadata_and_runs_the_text(self):
        self.boot({**server(user_data=SCRIPT, admin_user="bob"), "metadata": {"a": "é"}})
        for folder in (TOOLS, "var/lib/cloud/data"):
            self.assertEqual(SCRIPT, self.read(f"{folder}/cfn-userdata"))
            self.assertEqual({"a": "é"}, json.loads(self.read(f"{folder}/cfn-init-data")))
        self.assertEqual("ran é\n", self.read("ran"))
        self.assertEqual("ran é\n", self.read("var/log/heat-provision.log"))
        self.assertIn("provision-finished", self.tools_files())
        self.assertEqual("bob", self.settings()["user"])
        for private in (TOOLS, "var/lib/cloud/data/cfn-init-data", "var/log/heat-provision.log"):
            self.assertEqual(0, stat.S_IMODE((self.root / private).stat().st_mode) & 0o77)

    def test_the_default_format_only_stores_what_is_no_script(self):
        text = "#cloud-config\r\nhostname: web\r\n"
        self.boot(server(user_data=text))
        self.assertEqual(text, self.read(f"{TOOLS}/cfn-userdata"))
        self.assertEqual(["cfn-userdata", "provision-finished"], self.tools_files())
        self.assertEqual(["output"], list(self.settings()))

    def test_a_script_that_fails_leaves_the_provision_unfinished(self):
        self.boot(server(user_data="#!/bin/sh\necho broken >&2\nexit 3\n"), succeeds=False)
        self.assertEqual("broken\n", self.read("var/log/heat-provision.log"))
        self.assertEqual(["cfn-userdata"], self.tools_files())

    def test_an_instance_has_its_user_and_the_tools_before_its_script_runs(self):
        init = {"AWS::CloudFormation::Init": {"config": {}}}
        script = '#!/bin/sh\ntest -e "$HOME/linked" && echo ready\n'
        self.boot({**instance(UserData=script), "metadata": init})
        self.assertEqual("ready\n", self.read("var/log/heat-provision.log"))
        self.assertEqual(init, json.loads(self.read(f"{TOOLS}/cfn-init-data")))
        self.assertEqual("ec2-user", self.settings()["user"])

    def test_raw_is_sent_as_it_is(self):
        text = "#cloud-config\r\nhostname: é\n"
        self.boot({**server(user_data=text, user_data_format="RAW"), "metadata": {"a": 1}})
        self.assertEqual(text.encode(), self.sent)
        self.assertEqual({"hostname": "é"}, self.settings())
        self.assertEqual([], self.tools_files())

    def test_software_config_hands_the_text_to_cloud_init(self):
        self.boot(server(user_data=SCRIPT, user_data_format="SOFTWARE_CONFIG"))
        self.assertEqual("ran é\n", self.read("ran"))
        self.assertEqual(["cfn-init-data"], self.tools_files())

    def test_software_config_takes_a_message_apart_and_tells_the_agent_where_to_poll(self):
        vm = server(
            user_data=ref("all"),
            user_data_format="SOFTWARE_CONFIG",
            software_config_transport="POLL_TEMP_URL",
        )
        outputs = self.boot(
            {**vm, "metadata": {"mine": 1}},
            outputs={"agent": {"value": attr("vm", "os_collect_config")}},
            cloud=resource("OS::Heat::CloudConfig", cloud_config={"hostname": "web"}),
            all=resource(
                "OS::Heat::MultipartMime", parts=[{"config": ref("cloud")}, {"config": SCRIPT}]
            ),
        )
        self.assertEqual("ran é\n", self.read("ran"))
        self.assertEqual("web", self.settings()["hostname"])
        self.assertEqual(["ec2", "request", "local"], outputs["agent"]["collectors"])
        self.assertEqual(
            {"mine": 1, "deployments": [], "os-collect-config": outputs["agent"]},
            json.loads(self.read(f"{TOOLS}/cfn-init-data")),
        )
