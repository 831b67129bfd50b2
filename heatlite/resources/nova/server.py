"""The resource type OS::Nova::Server: its attributes, and what it does for software deployments.

The life cycle of the server itself is in the base class, `BaseServer`.
"""

import ipaddress
from collections.abc import Callable, Hashable, Iterable
from typing import Any, ClassVar

from heatlite.plugin import (
    CloudError,
    Found,
    HeatResource,
    Inventory,
    Marker,
    attribute,
    field_attribute,
    select,
)
from heatlite.resources.nova.base import BaseServer
from heatlite.resources.nova.discovery import describe_server
from heatlite.resources.nova.interfaces import Interfaces, fixed_addresses
from heatlite.resources.nova.machine import Reading
from heatlite.resources.nova.network_schema import Network
from heatlite.resources.nova.server_schema import ServerProperties
from heatlite.resources.software.feed import Feed
from heatlite.scheduler import Task

_ON_HYPERVISOR = "The server's name on its hypervisor, which only administrators see."
_ACCESS = "The IPv{} address that was set by hand as the way to reach the server."
_CONSOLE_PROTOCOLS = {
    "novnc": "vnc",
    "xvpvnc": "vnc",
    "spice-html5": "spice",
    "rdp-html5": "rdp",
    "serial": "serial",
    "webmks": "mks",
}


class Server(BaseServer):
    """A virtual machine.

    An update changes `name`, `metadata`, `tags`, `admin_pass` and `security_groups` without
    disturbing the server, and attaches or detaches `networks`. A new `flavor` resizes the server, a
    new `image` rebuilds it, which erases its root disk, and new `user_data` replaces it. The three
    `*_update_policy` properties choose otherwise. A renamed server keeps the host name that it
    booted with.

    The name of an image or a flavor is looked up once. An image that is later published under the
    same name changes nothing until the template gives its id.

    An update keeps the metadata, tags, interfaces and security groups that others added. They are
    drift, and `apply --repair` asks before it removes them. To keep such an interface, list its
    port under `networks`. A changed setting of a port that was made for the server is drift too. So
    is a server that is stopped, paused, suspended, shelved or in rescue, unless its stack is
    suspended: it fails `check`, and a repair starts it.

    A volume that Nova makes for a block device outlives the server unless `delete_on_termination`
    is true or the server never came up. heatlite prints the id of a volume that stays. It deletes
    only the ports that it made, and those that a take-over named as the server's `parts`.

    A server that boots from a volume has no snapshots, and no deletion policy `Snapshot`. It cannot
    be replaced by a server that boots from the same volume: remove the server in one update, and add
    the new one in the next.

    Nova detaches nothing from a server in `ERROR`. If its replacement needs one of its ports or
    volumes, the old server is therefore deleted first, and a rollback builds a new one. If the old
    server is retained or backed up, has a hook, or would take a volume of the stack with it, the
    update fails instead: repair or delete the server yourself.

    heatlite purges a server that Nova has only soft-deleted. If the cloud forbids that, the delete
    completes with a warning, and the server holds its disks and ports until Nova reclaims it. A
    server whose status is `UNKNOWN`, as when its cell is down, or is new to heatlite, is never
    replaced for that: the operation waits or fails, and can be run again.

    With the default `user_data_format`, `HEAT_CFNTOOLS`, the user data becomes the file
    `cfn-userdata`, and is run if it begins with `#!`. Its output goes to
    `/var/log/heat-provision.log`, and the file `provision-finished` appears if it succeeds. The
    resource's metadata becomes `cfn-init-data`. These files are in `/var/lib/heat-cfntools`, and
    those named `cfn-*` in `/var/lib/cloud/data` too. The service adds `cfn-metadata-server` and
    `cfn-boto-cfg`, which lead heat-cfntools to `/v1` at the host and port of `[api] public_url`.
    Without the service, `cfn-hup` sees no later change of the metadata.

    With `SOFTWARE_CONFIG`, cloud-init gets the user data, and `cfn-init-data` tells the agent where
    to poll for deployments. JSON that has an `ignition.version` stays an Ignition config, as Fedora
    CoreOS needs, and cannot go with `admin_user`. In any format, Nova takes at most 49,149 bytes,
    including what heatlite adds.
    """

    Properties = ServerProperties
    props: ServerProperties
    discoverable = takes_parts = True
    #: By attribute, the part of the server whose update can alter it, or "" for none.
    attributes_altered_by: ClassVar = {
        "name": "name",
        "tags": "tags",
        **dict.fromkeys(("networks", "addresses", "first_address"), "networks"),
        **dict.fromkeys(("instance_name", "accessIPv4", "accessIPv6"), ""),
    }

    def validate(self) -> None:
        self.props.validate()

    def needs(self) -> Iterable[Hashable]:
        """Wait for the subnets of its networks, and with a floating IP for the routers too."""
        yield from super().needs()
        networks = self.props.networks if isinstance(self.props.networks, list) else []
        if any(isinstance(one, Network) and "floating_ip" in one.given() for one in networks):
            yield from ("router interfaces", "router gateways")

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Write the server's properties, unless Nova shows only a stub of it."""
        if "name" in self.machine.show():
            describe_server(self.record(), found, inventory)
        else:
            found.left_out = "Nova cannot reach its cell"

    # These methods also keep up the `Feed`: the document in which the agent finds its deployments.

    def foresee(self) -> Iterable[str]:
        """Refuse a plan in which the agent could not use the `software_config_transport`."""
        Feed(self).check()
        return ()

    def needs_replacement(self, after: Any, changed: set[str]) -> bool:
        if "software_config_transport" in changed and Feed(self).cannot_move_to(after):
            return True
        return super().needs_replacement(after, changed)

    def handle_create(self) -> Task:
        yield from Feed(self).open()
        yield from super().handle_create()

    def handle_import(self, in_heat: HeatResource) -> None:
        super().handle_import(in_heat)
        Feed(self).take_over(in_heat)

    def handle_adopt(self) -> None:
        super().handle_adopt()
        Feed(self).adopt()

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        feed = Feed(self)
        yield from feed.open() if "software_config_transport" in changed else feed.renew()
        yield from super().handle_update(before, changed)

    def handle_metadata(self) -> Task:
        """Publish the metadata to the server's agent again, since a signal has changed it."""
        return Feed(self).renew()

    def polled_metadata(self) -> Any:
        """Return the metadata that the guest gets when it polls the service."""
        return feed.document() if (feed := Feed(self)).is_wanted else self.host.metadata

    def handle_delete(self) -> Task:
        yield from super().handle_delete()
        yield from Feed(self).close()

    def handle_retain(self) -> Task:
        Feed(self).retain()
        return super().handle_retain()

    def find_marked(self, marker: Marker, key: str) -> str | None:
        if key.startswith(Feed.KEY):
            return Feed(self).find(marker, key)
        return super().find_marked(marker, key)

    def claims(self) -> set[str]:
        """Also claim the Swift object that the agent polls, if the template names one."""
        return super().claims() | Feed(self).claims()

    def handle_release(self, contested: set[str]) -> Task:
        yield from super().handle_release(contested)
        Feed(self).release(contested)

    def handle_mark(self) -> Task:
        yield from super().handle_mark()
        Feed(self).mark()

    def handle_reclaim(self) -> Task:
        yield from super().handle_reclaim()
        yield from Feed(self).renew()

    # Attributes

    server_name = field_attribute("name", "string", "The server's name.", volatile=False)
    tags = field_attribute("tags", "list", "The server's tags.")
    instance_name = field_attribute(
        "instance_name", "string", _ON_HYPERVISOR, "OS-EXT-SRV-ATTR:instance_name", volatile=False
    )
    ipv4 = field_attribute("accessIPv4", "string", _ACCESS.format(4), deprecated="use networks")
    ipv6 = field_attribute("accessIPv6", "string", _ACCESS.format(6), deprecated="use networks")

    @attribute("networks", "map", volatile=True)
    def networks(self) -> dict[str, list[str]]:
        """The fixed and floating addresses, under both the name and the id of each network."""
        return self._by_network(lambda port, address: address.get("ip_address"))

    @attribute("addresses", "map", volatile=True)
    def addresses(self) -> dict[str, list[Reading]]:
        """As `networks`, with each address a map that also has its port, subnets and network."""
        neutron = self.cloud.network

        def plain(objects: Any, object_id: str) -> Any:
            return objects.marker.strip(objects.show(object_id))

        def describe(port: Reading, address: Reading) -> Reading:
            version = ipaddress.ip_address(address["ip_address"]).version
            entry = {
                "addr": address["ip_address"],
                "OS-EXT-IPS-MAC:mac_addr": port["mac_address"],
                "OS-EXT-IPS:type": "floating",
                "port": port["id"],
                "version": version,
            }
            if "subnet_id" not in address:
                return entry
            return {
                **entry,
                "OS-EXT-IPS:type": "fixed",
                # Heat gives a list here.
                "version": [version],
                "subnets": [plain(neutron.subnets, ip["subnet_id"]) for ip in port["fixed_ips"]],
                "network": plain(neutron.networks, port["network_id"]),
            }

        return self._by_network(describe)

    @attribute("first_address", volatile=True, deprecated="use networks")
    def first_address(self) -> str:
        """The first fixed address, or an empty string."""
        return next(iter(fixed_addresses(self.record())), "")

    @attribute("console_urls", "map", volatile=True, secret=True)
    def console_urls(self, *path: Any) -> Any:
        """The URL of each type of console, or why there is none: novnc, xvpvnc, spice-html5,
        rdp-html5, serial and webmks."""
        asked = [kind for kind in _CONSOLE_PROTOCOLS if not path or kind == path[0]]
        return select({kind: self._console_url(kind) for kind in asked}, path)

    @attribute("os_collect_config", "map")
    def os_collect_config(self) -> Reading:
        """The settings of the guest's deployment agent. Empty unless the format is SOFTWARE_CONFIG."""
        return Feed(self).agent_settings()

    def _by_network(self, value: Callable[[Reading, Reading], Any]) -> dict[str, list[Any]]:
        """Return each network's addresses.

        They come from Neutron: Nova's list lags and has no ids.
        """
        neutron = self.cloud.network
        ports = Interfaces(self).attached()
        floating = neutron.floating_ips.on_ports([port["id"] for port in ports])
        found: dict[str, list[Any]] = {}
        for port in ports:
            addresses = port["fixed_ips"] + [
                {"ip_address": one["floating_ip_address"]}
                for one in floating
                if one["port_id"] == port["id"]
            ]
            network = neutron.networks.find(port["network_id"])
            for key in filter(None, (network["name"], network["id"])):
                found.setdefault(key, []).extend(value(port, one) for one in addresses)
        return found

    def _console_url(self, kind: str) -> str:
        body = {"remote_console": {"protocol": _CONSOLE_PROTOCOLS[kind], "type": kind}}
        try:
            reply = self.objects.request("POST", self.physical_id, "remote-consoles", body=body)
            return str(reply["remote_console"]["url"])
        except CloudError as error:
            return f"Cannot get console url: {error}"
