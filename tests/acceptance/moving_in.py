"""Has Heat build stacks, which heatlite imports, updates and deletes; and takes over a fleet whose
state folder is lost.

It needs the `openstack` command with Heat's plugin, and a Heat that allows `abandon`. The exit status
is 1 if a step fails, a server or a volume is replaced, or one is left behind.
"""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from heatlite.cloud.credentials import load_credentials
from heatlite.plugin import Cloud
from tests.acceptance.beside_heat import inputs_of
from tests.acceptance.made_up import PUBLIC_KEY

CORPUS = (
    "BBVA-heat-templates/hadoop/slave.yaml",
    "syseleven-heat-examples/single-server-with-multiple-volumes/example.yaml",
)
RESIZE = ["--parameter", "flavor=m1.small"]


class Trial:
    def __init__(self, name: str, cloud: Cloud, folder: Path, heat_url: str) -> None:
        self.name, self.cloud, self.state, self.heat_url = name, cloud, folder / name, heat_url

    def run(self, *command: str, status: int = 0, **env: str) -> subprocess.CompletedProcess[str]:
        env = {**os.environ, **env}
        result = subprocess.run(command, capture_output=True, text=True, check=False, env=env)
        if result.returncode != status:
            sys.exit(
                f"{self.state} is left as it is: {command[:5]}\n{result.stdout}{result.stderr}"
            )
        return result

    def heatlite(self, verb: str, *flags: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        command = (verb, self.name, "--state-dir", str(self.state), *flags)
        return self.run(sys.executable, "-m", "heatlite", *command, status=status)

    def heat(self, *words: str) -> str:
        """With a login, the client would follow the catalog, whatever endpoint it is given."""
        token = self.cloud.session.get_token()
        direct = {"OS_AUTH_TYPE": "admin_token", "OS_ENDPOINT": self.heat_url, "OS_TOKEN": token}
        return self.run("openstack", "stack", *words, OS_CLOUD="", **direct).stdout

    def machines(self, listed: list[dict[str, str]] | None = None) -> set[tuple[str, str]]:
        """The type and id of each server and volume."""
        listed = listed or json.loads(self.heatlite("resources", "-f", "json").stdout)
        found = {(one["resource_type"], one["physical_resource_id"]) for one in listed}
        return {one for one in found if one[0] in ("OS::Nova::Server", "OS::Cinder::Volume")}

    def alive(self, machines: set[tuple[str, str]]) -> set[tuple[str, str]]:
        servers, volumes = self.cloud.compute.servers, self.cloud.storage.volumes
        return {one for one in machines if (servers if "Nova" in one[0] else volumes).get(one[1])}

    def from_heat(self, flags: list[str], update: list[str]) -> str:
        self.heat("create", "--wait", self.name, *flags)
        listed = self.heat("resource", "list", "-n", "5", "-f", "json", self.name)
        before = self.machines(json.loads(listed))
        self.heatlite("import", "--heat-url", self.heat_url, "--dry-run")
        self.heatlite("show", status=2)
        began = time.monotonic()
        self.heatlite("import", "--heat-url", self.heat_url)
        seconds = time.monotonic() - began
        self.heatlite("plan", "--exit-code", "--existing")
        self.retire()
        return f"imported in {seconds:.1f} s; {self.update_and_delete(before, flags, update)}"

    def retire(self) -> None:
        self.heatlite("import", "--retire")
        listed = json.loads(self.heat("list", "--nested", "-f", "json"))
        names = [one["Stack Name"] for one in listed if one["Stack Status"] != "DELETE_COMPLETE"]
        if left := [name for name in names if f"{name}-".startswith(f"{self.name}-")]:
            sys.exit(f"{self.state} is left as it is: Heat still has {left}")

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
    parser.add_argument("--heat-url", help="Heat's endpoint, if the catalog names another")
    parser.add_argument("--prefix", default="moving", help="begins the names of what is made")
    arguments = parser.parse_args()
    os.environ["OS_CLOUD"] = arguments.os_cloud
    cloud = Cloud(lambda: load_credentials(arguments.os_cloud))
    heat_url = arguments.heat_url or cloud.rest("orchestration").base_url
    fleet = ["-t", arguments.fleet, "--parameter", "count=2"]
    grown = [*RESIZE, "--parameter", "count=3"]
    # It outlives a failure, so that what is left can be deleted.
    folder = tempfile.mkdtemp(prefix=f"{arguments.prefix}-")
    with contextlib.ExitStack() as undo:
        keys = cloud.compute.client.keypairs
        undo.callback(keys.delete, keys.create(arguments.prefix, public_key=PUBLIC_KEY))

        def trial(name: str) -> Trial:
            return Trial(f"{arguments.prefix}-{name}", cloud, Path(folder), heat_url)

        print("fleet:", trial("fleet").from_heat(fleet, grown), flush=True)
        for number, template in enumerate(CORPUS):
            flags = inputs_of(f"{arguments.corpus}/{template}", [])[0]
            flags = [f"key_name={arguments.prefix}" if "key_name=" in f else f for f in flags]
            print(f"{template}:", trial(str(number)).from_heat(flags, RESIZE), flush=True)
        print("fleet with a lost folder:", trial("lost").from_lost_folder(fleet, grown))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
