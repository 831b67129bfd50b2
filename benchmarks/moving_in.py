"""Has Heat build stacks, which heatlite imports, updates and deletes; and takes over a fleet whose
state folder is lost.

It needs the `openstack` command with Heat's plugin, and a Heat that allows `abandon`. The exit status
is 1 if a step fails, a server or a volume is replaced, or one is left behind.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.beside_heat import inputs_of, prepared
from heatlite.cloud.credentials import load_credentials
from heatlite.plugin import Cloud

CORPUS = (
    "BBVA-heat-templates/hadoop/slave.yaml",
    "syseleven-heat-examples/single-server-with-multiple-volumes/example.yaml",
)
RESIZE = ["--parameter", "flavor=m1.small"]


class Trial:
    def __init__(self, name: str, cloud: Cloud, folder: Path) -> None:
        self.name, self.cloud, self.state = name, cloud, folder / name

    def run(self, *command: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != status:
            sys.exit(f"{self.name} is left as it is: {command[:5]}\n{result.stdout}{result.stderr}")
        return result

    def heatlite(self, verb: str, *flags: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        command = (verb, self.name, "--state-dir", str(self.state), *flags)
        return self.run(sys.executable, "-m", "heatlite", *command, status=status)

    def machines(self, listed: list[dict[str, str]] | None = None) -> set[tuple[str, str]]:
        """The type and id of each server and volume."""
        listed = listed or json.loads(self.heatlite("resources", "-f", "json").stdout)
        found = {(one["resource_type"], one["physical_resource_id"]) for one in listed}
        return {one for one in found if one[0] in ("OS::Nova::Server", "OS::Cinder::Volume")}

    def alive(self, machines: set[tuple[str, str]]) -> set[tuple[str, str]]:
        servers, volumes = self.cloud.compute.servers, self.cloud.storage.volumes
        return {one for one in machines if (servers if "Nova" in one[0] else volumes).get(one[1])}

    def from_heat(self, flags: list[str], update: list[str]) -> str:
        heat = ("openstack", "stack")
        self.run(*heat, "create", "--wait", self.name, *flags)
        listed = self.run(*heat, "resource", "list", "-n", "5", "-f", "json", self.name)
        before, began = self.machines(json.loads(listed.stdout)), time.monotonic()
        self.heatlite("import")
        seconds = time.monotonic() - began
        self.heatlite("plan", "--exit-code", "--existing")
        self.run(*heat, "abandon", self.name)
        return f"imported in {seconds:.1f} s; {self.update_and_delete(before, flags, update)}"

    def from_lost_folder(self, flags: list[str], update: list[str]) -> str:
        self.heatlite("apply", *flags)
        before = self.machines()
        shutil.rmtree(self.state)
        refusal = self.heatlite("apply", *flags, status=2).stderr.splitlines()
        moves = self.state / "moves.yaml"
        moves.write_text("\n".join(line for line in refusal if line.startswith(" ")))
        self.heatlite("apply", *flags, "--moves", str(moves))
        return f"taken over; {self.update_and_delete(before, flags, update)}"

    def update_and_delete(
        self, before: set[tuple[str, str]], flags: list[str], update: list[str]
    ) -> str:
        self.heatlite("plan", "--exit-code", *flags)
        self.heatlite("plan", "--exit-code", *flags, *update, status=3)
        # With no --yes, since nothing may be lost.
        self.heatlite("apply", *flags, *update)
        self.heatlite("drift", "--exit-code")
        after = self.machines()
        kept = self.alive(before & after)
        self.heatlite("delete", "--yes")
        if not before or kept != before or self.alive(after):
            sys.exit(f"{self.name}: replaced {before - kept}, left {self.alive(after)}")
        return f"all {len(before)} servers and volumes kept in the update, all {len(after)} deleted"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fleet", help="a template with the parameters count and flavor")
    parser.add_argument("corpus", help="the folder that holds the public templates")
    parser.add_argument("--os-cloud", required=True)
    parser.add_argument("--prefix", default="moving", help="begins the stacks' names")
    arguments = parser.parse_args()
    os.environ["OS_CLOUD"] = arguments.os_cloud
    cloud = Cloud(lambda: load_credentials(arguments.os_cloud))
    fleet = ["-t", arguments.fleet, "--parameter", "count=2"]
    grown = [*RESIZE, "--parameter", "count=3"]
    with prepared(cloud), tempfile.TemporaryDirectory() as folder:

        def trial(name: str) -> Trial:
            return Trial(f"{arguments.prefix}-{name}", cloud, Path(folder))

        print("fleet:", trial("fleet").from_heat(fleet, grown), flush=True)
        for number, template in enumerate(CORPUS):
            flags = inputs_of(f"{arguments.corpus}/{template}", [])[0]
            print(f"{template}:", trial(str(number)).from_heat(flags, RESIZE), flush=True)
        print("fleet with a lost folder:", trial("lost").from_lost_folder(fleet, grown))


if __name__ == "__main__":
    main()
