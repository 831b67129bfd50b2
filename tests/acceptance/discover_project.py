"""Builds a project by hand in a real cloud, discovers it, takes it over, and copies it.

It makes two projects with a user each, and removes them at the end. It needs an administrator's
entry of `clouds.yaml`, the `openstack` command with the plugins for Octavia, Designate and Heat,
the image `cirros`, the flavor `m1.nano` and the external network `public`.
"""

import argparse
import contextlib
import difflib
import json
import os
import re
import secrets
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from heatlite.cli.main import run
from heatlite.scheduler import patch
from tests.acceptance.calls import changing_calls
from tests.acceptance.made_up import PUBLIC_KEY

#: A line that begins with "NAME =" keeps the id of what it makes as {NAME}.
BY_HAND = """
network create shop --description 'The shop: all of it' --tag prod
subnet create shop-v4 --network shop --subnet-range 10.7.0.0/24 --dns-nameserver 192.0.2.53
network create backend --mtu 1400
subnet create backend --network backend --subnet-range 10.8.0.0/24 --gateway none --no-dhcp \
    --allocation-pool start=10.8.0.10,end=10.8.0.99
router create gateway --external-gateway public
router add subnet gateway shop-v4
router set gateway --route destination=10.9.0.0/24,gateway=10.7.0.9
security group create web --description 'Web servers'
security group create db
security group rule create web --protocol tcp --dst-port 443
security group rule create web --remote-group db --protocol any
security group rule create db --remote-group web --protocol any
security group rule create default --protocol icmp
port create db-port --network backend --security-group db --allowed-address ip-address=10.8.0.200
keypair create admin --public-key {key}
group = server group create spread --policy anti-affinity
volume create data --size 1 --property tier=gold
volume create db-root --size 1 --image cirros
server create web-1 --image cirros --flavor m1.nano --network shop --security-group web --wait \
    --key-name admin --hint group={group} --user-data {key} --property role=web --tag front
server create db --volume db-root --flavor m1.nano --port db-port --wait
server add volume web-1 data
ip = floating ip create public
server add floating ip web-1 {ip}
balancer = loadbalancer create --name front --vip-subnet-id shop-v4 --wait
loadbalancer listener create front --name http --protocol HTTP --protocol-port 80 --wait
loadbalancer pool create --name web --listener http --protocol HTTP --lb-algorithm ROUND_ROBIN --wait
loadbalancer member create web --address 10.7.0.20 --protocol-port 8080 --subnet-id shop-v4 --wait
loadbalancer healthmonitor create web --type HTTP --delay 5 --timeout 3 --max-retries 2 --wait
loadbalancer l7policy create http --name no-admin --action REJECT --wait
loadbalancer l7rule create no-admin --type PATH --compare-type STARTS_WITH --value /admin --wait
floating ip create public --port octavia-lb-{balancer}
zone create {zone} --email admin@example.org
recordset create {zone} www --type A --record 192.0.2.7 --ttl 60
recordset create {zone} {zone} --type MX --record '10 mail.example.org.'
container create assets --public
container set assets --property owner=shop
stack create other --template other.yaml --wait
"""
#: For the cloud's orchestration service, whose objects are to be left out.
OTHER_STACK = """
heat_template_version: 2021-04-16
resources:
  nested:
    type: OS::Heat::ResourceGroup
    properties: {resource_def: {type: OS::Neutron::Net, properties: {name: held}}}
"""
#: By service: the path of each list, and the key of its items.
LISTS = {
    "network": {
        f"/v2.0/{name.replace('_', '-')}": name
        for name in ("networks", "subnets", "routers", "ports", "security_groups", "floatingips")
    },
    "compute": {
        "/servers/detail": "servers",
        "/os-server-groups": "server_groups",
        "/os-keypairs": "keypairs",
    },
    "block-storage": {"/volumes/detail": "volumes"},
    "load-balancer": {
        f"/v2/lbaas/{name}": name
        for name in ("loadbalancers", "listeners", "pools", "healthmonitors", "l7policies")
    },
    "dns": {"/v2/zones": "zones", "/v2/recordsets": "recordsets"},
}
#: The fields that differ between any two objects, and the user data, which cannot be read.
OWN_TO_EACH = re.compile(
    r".*_at|created|updated|revision_number|links|serial|version|standard_attr_id|hostId|.*mac_addr.*"
    r"|(tenant|project|user|attachment)_id|.*:tenant_id|external_fixed_ips|floating_ip_address"
)
ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def openstack(cloud: str, line: str, check: bool = True) -> str:
    command = ["openstack", "--os-cloud", cloud, *shlex.split(line)]
    # The command may be installed with other libraries than this program.
    variables = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, env=variables)
    if check and done.returncode:
        raise SystemExit(f"openstack {line}: {done.stderr}")
    return done.stdout.strip()


def heatlite(cloud: str, line: str) -> None:
    print(f"$ heatlite {line}", flush=True)
    if status := run([*shlex.split(line), "--os-cloud", cloud, "--state-dir", cloud]):
        raise SystemExit(f"heatlite {line} ended with {status}")


@contextlib.contextmanager
def project(admin: str, name: str, clouds: dict[str, Any]) -> Iterator[str]:
    """A project and a member of it, as the entry `name` of the clouds.yaml in the working folder."""
    password = secrets.token_hex()
    with contextlib.ExitStack() as undo:
        project_id = openstack(admin, f"project create {name} -f value -c id")
        undo.callback(openstack, admin, f"project delete {name}")
        openstack(admin, f"user create {name} --password {password}")
        undo.callback(openstack, admin, f"user delete {name}")
        openstack(admin, f"role add member --project {name} --user {name}")
        login = {"username": name, "password": password, "project_name": name}
        clouds[name] = clouds[admin] | {"auth": clouds[admin]["auth"] | login}
        Path("clouds.yaml").write_text(yaml.safe_dump({"clouds": clouds}))
        undo.callback(sweep, admin, name, project_id)
        yield name


def sweep(admin: str, name: str, project_id: str) -> None:
    """Remove the default security group, and whatever a failure has left."""
    openstack(name, "stack delete other --yes --wait", check=False)
    openstack(name, "loadbalancer delete front --cascade --wait", check=False)
    openstack(name, "keypair delete admin", check=False)
    openstack(name, "project cleanup --auth-project --auto-approve", check=False)
    groups = openstack(admin, f"security group list --project {project_id} -f value -c ID")
    openstack(admin, f"security group delete {groups}", check=False)


def build_by_hand(cloud: str, zone: str) -> None:
    Path("key.pub").write_text(PUBLIC_KEY)
    Path("other.yaml").write_text(OTHER_STACK)
    values = {"key": "key.pub", "zone": zone}
    for line in BY_HAND.strip().splitlines():
        name, _, command = line.rpartition(" = ")
        print(f"$ openstack {command.format(**values)}", flush=True)
        values[name] = openstack(cloud, command.format(**values) + " -f value -c id" * bool(name))


def objects_of(name: str) -> dict[str, Any]:
    """The project's objects as the services list them, read without `discover`."""
    from heatlite.cloud.cloud import Cloud
    from heatlite.cloud.credentials import load_credentials

    cloud, found = Cloud(lambda: load_credentials(name)), {}
    for service, lists in LISTS.items():
        version = cloud.compute.version if service == "compute" else None
        for path, key in lists.items():
            listed = cloud.rest(service).list(path, key, version)
            found[key] = [x for x in listed if x.get("project_id") in (cloud.project_id, None)]
    for key, parents, part in (("members", "pools", "members"), ("rules", "l7policies", "rules")):
        paths = (f"/v2/lbaas/{parents}/{one['id']}/{part}" for one in found[parents])
        found[key] = [x for path in paths for x in cloud.rest("load-balancer").list(path, key)]
    found["containers"] = [
        {k: v for k, v in cloud.objects.fetch(one["name"])["headers"].items() if "container" in k}
        for one in cloud.objects.listing(None)
    ]
    return found


def likeness(objects: dict[str, Any], zone: str) -> list[str]:
    """Lines of text that are the same for equal projects: names stand in place of ids."""
    from heatlite.cloud.marker import Marker

    names = {x["id"]: x.get("name") for some in objects.values() for x in some if "id" in x}
    floating = [one["floating_ip_address"] for one in objects["floatingips"]]

    def plain(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            kept = (k for k in value if not (OWN_TO_EACH.fullmatch(k) or Marker.owns(k)))
            return {k: plain(value[k], k) for k in kept}
        if isinstance(value, list):
            kept = (one for one in value if not (isinstance(one, str) and Marker.owns(one)))
            return sorted(map(plain, kept), key=lambda one: json.dumps(one, sort_keys=True))
        if not isinstance(value, str):
            return value
        if not value or Marker.owns(value) or value in floating or value.startswith("copy-"):
            # What has no name by hand gets a generated one.
            return None
        named = ID.sub(lambda found: plain(ID.sub("", names.get(found[0]) or "")) or "", value)
        # The serial of an SOA record is a time, and its refresh is random.
        return re.sub(r" \d{10} \d+ ", " ", named.replace(zone, "ZONE"))

    return json.dumps(plain(objects), indent=1, sort_keys=True).splitlines()


def check(original: str, copy: str) -> None:
    zone, other_zone = (f"{name}.example.org." for name in (original, copy))
    build_by_hand(original, zone)
    with changing_calls() as changes:
        heatlite(original, "discover --out found")
        print(template := Path("found/template.yaml").read_text())
        if "name: held" in template:
            raise SystemExit("the template has the network of another stack")
        openstack(original, "stack delete other --yes --wait")
        heatlite(
            original,
            "apply shop -t found/template.yaml -e found/values.yaml --moves found/moves.yaml",
        )
        heatlite(original, "plan shop -t found/template.yaml -e found/values.yaml --exit-code")
        heatlite(original, "drift shop --exit-code")
    if changes:
        raise SystemExit(f"the take-over made these calls: {changes}")
    parameter = re.sub(r"\W", "_", zone) + "name"
    heatlite(
        copy, f"apply copy -t found/template.yaml -e found/values.yaml -P {parameter}={other_zone}"
    )
    sides = likeness(objects_of(original), zone), likeness(objects_of(copy), other_zone)
    differences = list(difflib.unified_diff(*sides, "original", "copy", lineterm=""))
    heatlite(copy, "delete copy --yes")
    heatlite(original, "delete shop --yes")
    if differences:
        raise SystemExit("\n".join(differences))
    print(f"The copy is equal in all {len(sides[0])} lines of the services' lists.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("admin", help="an administrator's entry in OS_CLIENT_CONFIG_FILE")
    admin = parser.parse_args().admin
    patch()
    clouds = yaml.safe_load(Path(os.environ["OS_CLIENT_CONFIG_FILE"]).read_text())["clouds"]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("clouds.yaml").write_text(yaml.safe_dump({"clouds": clouds}))
        os.environ["OS_CLIENT_CONFIG_FILE"] = f"{folder}/clouds.yaml"
        names = [f"discover-{secrets.token_hex(3)}" for _ in range(2)]
        with project(admin, names[0], clouds) as original, project(admin, names[1], clouds) as copy:
            check(original, copy)
    return 0


if __name__ == "__main__":
    sys.exit(main())
