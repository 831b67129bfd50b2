"""Builds TripleO's standalone templates, unmodified, with heatlite's default settings.

The only environments are TripleO's own and one of values, which its client would generate. The
templates build nothing in a cloud, so the simulator serves.
"""

import argparse
import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

from benchmarks.measure import HEATLITE
from tests.acceptance.dependents import common
from tests.acceptance.dependents.common import expect

_ADDRESS = "127.0.0.2"
_PORT = {
    "fixed_ips": [{"ip_address": _ADDRESS}],
    "subnets": [{"cidr": "127.0.0.0/24", "ip_version": 4}],
    "network": {"tags": ["127.0.0.0/24"]},
}
_SITE = {
    "RootStackName": "standalone",
    "StandaloneCount": 1,
    "HostnameMap": {"standalone-standalone-0": "standalone"},
    "DeployedServerPortMap": dict.fromkeys(
        ("standalone-ctlplane", "control_virtual_ip", "public_virtual_ip"), _PORT
    ),
    "CephClientKey": "A" * 38 + "==",
    "KeystoneFernetKeys": {"/etc/keystone/fernet-keys/0": {"content": "generated-fernet-key"}},
}
_GENERATED = re.compile(r".*(Image|Password|Secret|Key|Credential\d|FSID|Cookie|Suffix|Authkey)")
_INPUTS = [
    *("-t", "overcloud.yaml"),
    *("-e", "overcloud-resource-registry-puppet.yaml"),
    *("-e", "environments/standalone/standalone-tripleo.yaml"),
    *("-e", "values.yaml"),
]


def generated_values() -> dict[str, str]:
    """A value for each password and container image that has no default."""
    values = {}
    for path in Path("deployment").rglob("*.yaml"):
        template = (
            yaml.load(path.read_text(), yaml.CSafeLoader) if ".j2." not in path.name else None
        )
        declared = template.get("parameters") or {} if isinstance(template, dict) else {}
        for name, parameter in declared.items():
            if "default" not in parameter and _GENERATED.fullmatch(name):
                values[name] = f"generated/{name.lower()}:1"
    return values


def heatlite(*arguments: str) -> Any:
    command = [HEATLITE, *arguments, "--simulate", "--state-dir", "state", "-f", "json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        lines = [line for line in done.stderr.splitlines() if "warning: " not in line]
        sys.exit("\n".join([f"heatlite {arguments[0]} failed:", *lines[-40:]]))
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sdists", type=Path, help="the folder that holds the templates' sdist")
    with common.unpacked(parser.parse_args().sdists, "tripleo") as top, contextlib.chdir(top):
        render = ["-r", "roles_data_standalone.yaml", "-n", "network_data_undercloud.yaml"]
        subprocess.run(
            [sys.executable, "tools/process-templates.py", *render],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        Path("values.yaml").write_text(
            json.dumps({"parameter_defaults": generated_values() | _SITE})
        )
        stack = heatlite("apply", "standalone", *_INPUTS, "--show-secrets")
        expect("create", "CREATE_COMPLETE", stack["stack_status"])
        expect("outputs with errors", {}, stack["output_errors"])
        outputs = stack["outputs"]
        expect("Keystone's URL", f"http://{_ADDRESS}:5000", outputs["KeystoneURL"])
        role = outputs["RoleData"]["Standalone"]
        expect("the role runs Nova", True, "nova_compute" in role["service_names"])
        types = [one["resource_type"] for one in heatlite("resources", "standalone")]
        expect(
            f"deployed servers among {len(types)} resources",
            1,
            types.count("OS::Heat::DeployedServer"),
        )
        expect("changes in a second plan", [], heatlite("plan", "standalone", *_INPUTS)["changes"])
        expect(
            "delete", "DELETE_COMPLETE", heatlite("delete", "standalone", "--yes")["stack_status"]
        )


if __name__ == "__main__":
    main()
