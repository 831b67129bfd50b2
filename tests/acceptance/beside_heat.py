"""Builds corpus templates under Heat and under heatlite, and compares what they make in the cloud.

Nothing else may use the project meanwhile. It needs the `openstack` command with Heat's plugin. The
exit status is 1 if anything differs, fails or is left behind.
"""

import argparse
import contextlib
import difflib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from heatlite.cloud.credentials import load_credentials
from heatlite.plugin import Cloud
from heatlite.template.definition import Library
from heatlite.template.gather import gather
from heatlite.template.limits import Limits
from tests.acceptance.likeness import inventory, likenesses
from tests.acceptance.made_up import PUBLIC_KEY, made_up_values

CASES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
STACK = "compared"


@contextlib.contextmanager
def prepared(cloud: Cloud) -> Iterator[None]:
    """The key pair and the images that the templates name."""
    with contextlib.ExitStack() as undo:
        keys, glance = cloud.compute.client.keypairs, cloud.rest("image")
        undo.callback(keys.delete, keys.create(CASES["key_pair"], public_key=PUBLIC_KEY))
        for name in CASES["images"]:
            fields = {"name": name, "disk_format": "raw", "container_format": "bare"}
            image = glance.request("POST", "/v2/images", fields)
            undo.callback(cloud.images.delete, image["id"])
            cloud.session.put(
                glance.endpoint().rstrip("/") + image["file"],
                data=bytes(1024),
                headers={"Content-Type": "application/octet-stream"},
            )
        yield


def inputs_of(template: str, environments: list[str]) -> tuple[list[str], str]:
    """The flags that both commands take, and all the text that goes in."""
    definition = gather(template, environments, {}, Limits())
    library = Library(definition, Limits())
    # Under Heat an environment file would beat the values that are given here.
    values = library.environment().parameters | made_up_values(template, environments)
    for name in library.template(definition.template).parameters:
        for pattern, value in CASES["parameters"].items():
            if re.search(pattern, name):
                values[name] = str(value).format(public_key=PUBLIC_KEY)
    flags = ["-t", template]
    flags += [part for item in values.items() for part in ("--parameter", "{}={}".format(*item))]
    return flags, " ".join([*definition.files.values(), *flags])


def compare(template: str, case: dict[str, Any], cloud: Cloud, admin: Cloud, folder: str) -> str:
    """What is wrong, or else the number of objects."""
    flags, written = inputs_of(template, [case["environment"]] if "environment" in case else [])
    heat, ours = ["openstack", "stack"], [sys.executable, "-m", "heatlite"]
    state = [STACK, "--yes", "--state-dir", folder]
    commands = {
        "Heat": ([*heat, "create", "--wait", STACK], [*heat, "delete", "--wait", "--yes", STACK]),
        "heatlite": ([*ours, "apply", *state], [*ours, "delete", *state]),
    }
    before, built = inventory(cloud, admin), []
    for engine, (create, delete) in commands.items():
        result = subprocess.run([*create, *flags], capture_output=True, text=True, check=False)
        try:
            made = {k: v for k, v in inventory(cloud, admin).items() if k not in before}
        finally:
            subprocess.run(delete, capture_output=True, check=False)
        if result.returncode:
            return f"FAILED under {engine}: {(result.stdout + result.stderr)[-600:]}"
        if left := inventory(cloud, admin).keys() - before.keys():
            return f"LEFT by {engine}: {sorted(left)}"
        built.append("\n".join(likenesses(made, STACK, written, case.get("random"))).splitlines())
    difference = "\n".join(difflib.unified_diff(*built, *commands, lineterm="", n=2))
    return f"DIFFERENT\n{difference}" if difference else f"the same {len(made)} objects"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="the folder that holds the templates")
    parser.add_argument("only", nargs="?", default="", help="a pattern for a template's path")
    parser.add_argument("--os-cloud", required=True)
    parser.add_argument("--admin-cloud", required=True, help="to read the servers' user data")
    arguments = parser.parse_args()
    cloud = Cloud(lambda: load_credentials(arguments.os_cloud))
    admin = Cloud(lambda: load_credentials(arguments.admin_cloud))
    os.environ["OS_CLOUD"] = arguments.os_cloud
    os.chdir(arguments.corpus)
    verdicts = []
    with prepared(cloud), tempfile.TemporaryDirectory() as folder:
        for template, case in CASES["templates"].items():
            if re.search(arguments.only, template):
                verdicts.append(compare(template, case, cloud, admin, folder))
                print(f"{template}: {verdicts[-1]}", flush=True)
    return int(not all(verdict.startswith("the same") for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
