"""Runs the commands of the example repository, and tries its policy on changes."""

import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import testtools
import yaml

from heatlite.engine import plan_as_json
from heatlite.testing import Lab

EXAMPLE = Path(__file__).parents[2] / "examples" / "three-tier"
SSH = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}


@testtools.skipUnless(shutil.which("jq"), "jq is not installed")
class ExampleTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder = shutil.copytree(EXAMPLE, home / "app")
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        self.environment = os.environ | {"PATH": path, "XDG_STATE_HOME": str(home)}

    def shell(self, line, text=None):
        options = {"cwd": self.folder, "env": self.environment, "capture_output": True}
        return subprocess.run(line, shell=True, input=text, text=True, **options)


class CommandsTest(ExampleTest):
    def test_the_readmes_commands_build_it_and_list_its_servers(self):
        lines = (self.folder / "README.rst").read_text().splitlines()
        for command in (line.removeprefix("   $ ") for line in lines if line.startswith("   $ ")):
            done = self.shell(command)
            self.assertEqual(0, done.returncode, done.stderr)
        inventory = json.loads(done.stdout)
        self.assertEqual({"hosts": ["web.0.server"]}, inventory["web"])
        address = inventory["_meta"]["hostvars"]["database.server"]["ansible_host"]
        self.assertRegex(address, r"\A10\.20\.0\.\d+\Z")

    def test_the_workflows_call_its_scripts(self):
        for name in ("plan", "apply"):
            workflow = yaml.safe_load((self.folder / f".github/workflows/{name}.yml").read_text())
            commands = [step.get("run") for step in workflow["jobs"][name]["steps"]]
            self.assertIn(f"ci/{name} prod --remote", commands)


class PolicyTest(ExampleTest):
    def refused(self, is_built=False, **added):
        """What the policy names, when the database's nested template gains those resources."""
        part = yaml.safe_load((EXAMPLE / "parts/database.yaml").read_text())
        part["resources"] |= added
        (self.folder / "parts/database.yaml").write_text(yaml.safe_dump(part))
        dev = EXAMPLE / "environments/dev.yaml"
        with Lab(invent=True) as lab:
            if is_built:
                lab.apply(EXAMPLE / "app.yaml", environment=dev)
            plan = json.dumps(plan_as_json(lab.plan(self.folder / "app.yaml", environment=dev)))
        done = self.shell("jq --raw-output --from-file policy/no-open-ssh.jq", plan)
        named = {line.split()[0].removeprefix("database.") for line in done.stderr.splitlines()}
        self.assertEqual(1 if named else 0, done.returncode, done.stderr)
        return named

    def test_it_names_every_way_to_open_ssh_and_nothing_else(self):
        def rule(**properties):
            properties["security_group"] = {"get_resource": "firewall"}
            return {"type": "OS::Neutron::SecurityGroupRule", "properties": properties}

        def group(**properties):
            return {"type": "OS::Neutron::SecurityGroup", "properties": {"rules": [properties]}}

        def aws(**properties):
            ingress = [{"IpProtocol": "tcp", "FromPort": "22", "ToPort": "22", **properties}]
            properties = {"GroupDescription": "aws", "SecurityGroupIngress": ingress}
            return {"type": "AWS::EC2::SecurityGroup", "properties": properties}

        late, own = {"get_attr": ["server", "first_address"]}, {"get_resource": "firewall"}
        opening = {
            "plain": rule(**SSH, remote_ip_prefix="0.0.0.0/0"),
            "unstated": rule(**SSH | {"port_range_min": 21}),
            "v6": rule(**SSH, remote_ip_prefix="::/0", ethertype="IPv6"),
            "half": rule(**SSH, remote_ip_prefix="0.0.0.0/1"),
            "no_prefix": aws(CidrIp=""),
            "no_group": rule(**SSH | {"port_range_max": 23}, remote_group=""),
            "no_peers": group(**SSH, remote_group_id=""),
            "all_ports": rule(protocol="6"),
            "span": group(protocol="tcp", port_range_min=1, port_range_max=1024),
            "everything": group(),
            "unknown": group(**SSH, remote_ip_prefix=late),
            "aws": aws(CidrIp="0.0.0.0/0"),
        }
        harmless = {
            "office": rule(**SSH, remote_ip_prefix="198.51.100.0/24"),
            "one_host": rule(**SSH, remote_ip_prefix="198.51.100.7/32"),
            "outward": rule(**SSH, direction="egress"),
            "https": group(protocol="tcp", port_range_min=443, port_range_max=443),
            "udp": group(**SSH | {"protocol": "udp"}),
            "peers": group(**SSH, remote_mode="remote_group_id"),
            "others": group(**SSH, remote_group_id=own),
            "aws_peers": aws(SourceSecurityGroupId=own),
        }
        self.assertEqual(set(), self.refused(**harmless))
        self.assertEqual(set(opening), self.refused(**opening, **harmless))

    def test_a_change_to_a_stack_that_exists(self):
        opened = {"type": "OS::Neutron::SecurityGroup", "properties": {"rules": [SSH]}}
        self.assertEqual({"firewall"}, self.refused(is_built=True, firewall=opened))
