"""Kills `heatlite` with SIGKILL at random instants of creates, updates and deletes on a real cloud.

After each kill the same command runs again, and the cloud must then hold exactly what the store
says: no duplicate, no leak, no stuck stack. It makes a few small servers and volumes.

    python -m tests.acceptance.kill_nine --os-cloud NAME [--kills 30]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import openstack

NODE = """
heat_template_version: 2021-04-16
parameters:
  image: {type: string}
  flavor: {type: string}
  network: {type: string}
  generation: {type: number}
resources:
  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}, port_extra_properties: {port_security_enabled: true}}]
      user_data_format: RAW
      user_data: {str_replace: {template: "# generation N", params: {N: {get_param: generation}}}}
  data: {type: OS::Cinder::Volume, properties: {size: {get_param: generation}}}
  attachment:
    type: OS::Cinder::VolumeAttachment
    properties: {instance_uuid: {get_resource: server}, volume_id: {get_resource: data}}
"""
MEMBERS = 2
FLEET = f"""
heat_template_version: 2021-04-16
resources:
  nodes:
    type: OS::Heat::ResourceGroup
    properties:
      count: {MEMBERS}
      resource_def:
        type: node.yaml
        properties: %s
"""


class Trial:
    def __init__(self, options, folder):
        self.options, self.folder = options, folder
        self.name = f"kill-{uuid.uuid4().hex[:8]}"
        self.cloud = openstack.connect(options.os_cloud)
        (folder / "node.yaml").write_text(NODE)

    def command(self, *words):
        where = ["--os-cloud", self.options.os_cloud, "--state-dir", str(self.folder / "state")]
        return [sys.executable, "-m", "heatlite", *words, *where]

    def operation(self, phase):
        """The update replaces each server, moves its volume over, and extends the volume."""
        if phase == "delete":
            return self.command("delete", self.name, "--yes")
        values = {key: getattr(self.options, key) for key in ("image", "flavor", "network")}
        values["generation"] = 1 if phase == "create" else 2
        (self.folder / "fleet.yaml").write_text(FLEET % json.dumps(values))
        return self.command("apply", self.name, "-t", str(self.folder / "fleet.yaml"), "--yes")

    def read(self, *words):
        done = subprocess.run(self.command(*words, "-f", "json"), capture_output=True, check=True)
        return json.loads(done.stdout)

    def run(self, phase, kill_after=None):
        """Whether it was killed."""
        log = self.folder / "log"
        with log.open("w") as output:
            process = subprocess.Popen(self.operation(phase), stdout=output, stderr=output)
            try:
                process.wait(kill_after)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
                return True
        if process.returncode and (phase != "delete" or self.read("list")):
            sys.exit(f"{phase} failed:\n{log.read_text()}")
        return False

    def in_cloud(self):
        def own(objects):
            return [one for one in objects if (one.name or "").startswith(self.name)]

        return (
            own(self.cloud.compute.servers()),
            own(self.cloud.block_storage.volumes()),
            own(self.cloud.network.ports()),
        )

    def faults(self, phase):
        servers, volumes, ports = self.in_cloud()
        count = 0 if phase == "delete" else MEMBERS
        rows = self.read("resources", self.name) if count else self.read("list")
        types = ("OS::Nova::Server", "OS::Cinder::Volume")
        stored = {row["physical_resource_id"] for row in rows if row.get("resource_type") in types}
        server_ids = sorted(server.id for server in servers)
        checks = {
            "counts": [len(servers), len(volumes), len(ports)] == [count] * 3,
            "ids": stored == {one.id for one in servers + volumes},
            "attachments": server_ids
            == sorted(a["server_id"] for v in volumes for a in v.attachments),
            "ports": server_ids == sorted(port.device_id for port in ports),
            "sizes": all(volume.size == (1 if phase == "create" else 2) for volume in volumes),
            "states": all(row.get("resource_status", "").endswith("_COMPLETE") for row in rows),
        }
        return [name for name, holds in checks.items() if not holds]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--os-cloud", required=True)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--image", default="cirros")
    parser.add_argument("--flavor", default="m1.tiny")
    parser.add_argument("--network", default="private")
    options = parser.parse_args()
    chance = random.Random(options.seed)
    folder = Path(tempfile.mkdtemp(prefix="heatlite-kill-"))
    trial = Trial(options, folder)
    print(f"stack {trial.name}, state in {folder}")

    # The first round is undisturbed, and measures how long each operation takes.
    lasts, kills = {}, 0
    while kills < options.kills:
        for phase in ("create", "update", "delete"):
            began, instants = time.monotonic(), []
            # The command that continues may be killed as well.
            while phase in lasts and len(instants) < 2 and kills < options.kills:
                instant = chance.uniform(0.1, 1) * lasts[phase] / (1 + len(instants))
                if not trial.run(phase, instant):
                    break
                instants.append(round(instant, 1))
                kills += 1
            trial.run(phase)
            lasts.setdefault(phase, time.monotonic() - began)
            faults = trial.faults(phase)
            print(f"{phase:6} killed at {instants} s: {faults or 'sound'}", flush=True)
            if faults:
                sys.exit(1)
    print(f"{kills} kills: no duplicate, no leak, no stuck stack")


if __name__ == "__main__":
    main()
