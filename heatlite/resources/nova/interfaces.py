"""Matches a server's network interfaces with its ports, and attaches or detaches the difference.

There are four kinds of port. A *given* port is named by the template, and is never deleted. An
*own* port is made by heatlite for the server. Nova makes others at boot, and deletes them when they
are detached. Any other port is *foreign*: someone else attached it, and only a repair detaches it.
"""

import contextlib
import dataclasses
import itertools
from collections.abc import Container, Iterable
from typing import Any

from heatlite.plugin import (
    CloudError,
    Collection,
    Difference,
    NotFound,
    Resource,
    find_id,
    in_batches,
)
from heatlite.plugin.collections import Networks, Ports, QosPolicies, Subnets
from heatlite.resources.neutron.base import added_entries
from heatlite.resources.nova.machine import Machine, Reading
from heatlite.resources.nova.nic import OWN_PORT, Nic, Pairs, pair
from heatlite.resources.nova.port_drift import as_entry, drifted_settings, put_back
from heatlite.resources.nova.security_groups import group_ids
from heatlite.scheduler import Task

#: Seconds that Nova's list of addresses may lag behind Neutron.
_LAG = 120.0


class PortsByServer(Collection):
    """The `ports` of each server, oldest first, by the server's id.

    One request serves many servers.
    """

    noun, service = "server's ports", "network"
    _last_read: Any = None

    def fetch(self, object_id: str) -> Reading:
        return self._grouped([object_id])[0]

    def named(self, name: str) -> Iterable[Reading]:
        return ()

    def watched(self, ids: set[str]) -> Iterable[Reading]:
        """Read the ports of many servers at once, for a poll."""
        # A run of reads with no change between, as for an output, is likely to cover the stack.
        if self._last_read == self.cloud.cache_generation():
            ids = ids | self.cloud.compute.servers.own_ids()
        return [one for batch in in_batches(ids) for one in self._grouped(batch)]

    def _grouped(self, ids: list[str]) -> list[Reading]:
        self._last_read = self.cloud.cache_generation()
        found: dict[str, list[Reading]] = {server_id: [] for server_id in ids}
        listed = self.cloud.network.ports.matching(device_id=ids)
        for port in sorted(listed, key=lambda port: port.get("created_at", "")):
            found.setdefault(port["device_id"], []).append(port)
        return [{"id": server_id, "ports": ports} for server_id, ports in found.items()]


class Interfaces:
    """The network interfaces of one server.

    It stores "given_ports", each with its tag, "floating_ips", each with its port, and the
    "foreign_ports" that an update has seen. "unfiltered_networks" are those that gave it a port
    without port security. "parts" are the ports that a take-over made its own. The fixed
    "addresses" and any "default_network" tell which subnets the server is on.
    """

    def __init__(self, server: Resource) -> None:
        self._server = server
        self._nova, self._neutron = server.cloud.compute, server.cloud.network
        self._machine = Machine(server.cloud, server.physical_id)

    def for_boot(self) -> list[dict[str, Any]] | str | None:
        """Create the ports that Nova cannot, and return the interfaces as novaclient takes them."""
        nics = self._wanted()
        if not nics:
            self._nova.require((2, 37), "allocate_network: none")
            return "none"
        if nics[0].is_anywhere:
            if self._server.props.chooses_network and (network := self._neutron.networks.default()):
                self._server.host.data["default_network"] = network
                return [{"net-id": network}]
            return "auto" if self._nova.version >= (2, 37) else None
        if any(nic.tag for nic in nics):
            self._nova.require((2, 42), "the tag of an interface")
        self.note_given()
        requests = []
        for nic, port in self._pair(nics, self.own_ports()):
            self._note_filtering(nic)
            port_id = self._port_for(nic, port) if nic.needs_own_port else nic.port
            # novaclient sends an address of either version the same way.
            on_network = {"net-id": nic.network, "v4-fixed-ip": nic.fixed_ip}
            requests.append({**({"port-id": port_id} if port_id else on_network), "tag": nic.tag})
        return requests

    def attached(self) -> list[Reading]:
        """Return the server's ports, oldest first, so that the newer of two alike is removed."""
        return list(self._server.cloud.collection(PortsByServer).show(self._machine.id)["ports"])

    def paired(self, nics: list[Nic], ports: list[Reading] | None = None) -> Pairs:
        """Pair each interface with its port, even if the network that it names is gone."""
        resolved = []
        for nic in nics:
            try:
                resolved.append(self._with_ids(nic))
            except NotFound:
                # Its network may have another name by now. Nova's port is then the oldest one left.
                resolved.append(nic if nic.port or nic.needs_own_port else Nic(entry=nic.entry))
        return self._pair(resolved, self._compared() if ports is None else ports)

    def note_given(self) -> None:
        """Store the ports that the template names, so that they are never taken for foreign ones."""
        nics = self._server.props.nics()
        self._note("given_ports", {self._with_ids(n).port: n.tag for n in nics if n.port})

    def note_own(self, by_heat: bool = False) -> None:
        """Record which ports and floating IPs belong to a server that is adopted or imported.

        Nova would leave those ports behind at the server's delete. Heat creates ports in the same
        cases as heatlite, but without a marker.
        """
        if any(nic.needs_own_port for nic in self._server.props.nics()):
            for nic, port in self._pair(self._wanted(), self.attached()):
                is_made = port and (by_heat or self._neutron.ports.marker.read(port))
                if port and is_made and nic.needs_own_port and port["id"] not in self._own_keys():
                    self._server.host.intents[self._free_key(nic)] = {"id": port["id"], "open": []}
        self._note("floating_ips", self._floating_targets())

    def converge(self, before: list[Nic]) -> Task:
        """Change the server's interfaces from `before` to those of its properties."""
        ports = self._all_ports()
        foreign = self._foreign(self.paired(before, ports), ports)
        # Store the foreign ports first: once the ports change, one could pass for an interface's own.
        if foreign != set(self._server.recall("foreign_ports", ())):
            self._server.remember("foreign_ports", sorted(foreign))
        kept = {port["id"] for _, port in self._pair(self._wanted(), ports) if port}
        if "networks" not in self._server.repairing:
            kept |= foreign
        yield from self._remove([port for port in ports if port["id"] not in kept])
        for nic, port in self._pair(self._wanted(), ports):
            if port and "networks" in self._server.repairing:
                put_back(self._server, port, drifted_settings(nic, port), nic)
            elif port and all(nic.entry != old.entry for old in before):
                # A new entry gets its address even if others have changed that since.
                moved = {k: v for k, v in drifted_settings(nic, port).items() if k == "fixed_ips"}
                put_back(self._server, port, moved, nic)
        yield from self.connect()

    def connect(self) -> Task:
        """Add the interfaces that are missing."""
        pairs = self._pair(self._wanted(), self._all_ports())
        self.note_given()
        for nic, port in pairs:
            if port is None or port["device_id"] != self._machine.id:
                self._note_filtering(nic)
                yield from self._attach(nic.port or self._port_for(nic, port), nic.tag)
        self.point_floating_ips()
        yield from self._until_nova_agrees()

    def release(self, contested: set[str]) -> Task:
        """Detach the interfaces that hold a `contested` port or address, so that another can have it."""
        held = self._server.recall("floating_ips", {}).items()
        self._note("floating_ips", {k: v for k, v in held if f"floating_ip:{k}" not in contested})
        if nics := [nic for nic in self._server.props.nics() if nic.claims() & contested]:
            pairs = self._pair([self._with_ids(nic) for nic in nics], self._all_ports())
            yield from self._remove([port for _, port in pairs if port])
            with contextlib.suppress(NotFound):
                yield from self._until_nova_agrees()

    def point_floating_ips(self) -> None:
        """Associate the floating IPs that the properties name, and dissociate any earlier ones."""
        wanted = self._floating_targets()
        self._drop_floating_ips(keep=wanted)
        self._note("floating_ips", wanted)
        floating_ips = self._neutron.floating_ips
        for name, port_id in wanted.items():
            floating_ips.update(floating_ips.find(name)["id"], {"port_id": port_id})

    def drift(self, pairs: Pairs) -> Difference | None:
        """How the server's ports differ from the interfaces in `pairs`."""
        ports, found, added = self._compared(), {}, list[str]()
        is_intact = len(pairs) == len(ports) and all(port for _, port in pairs)
        for nic, port in ((nic, port) for nic, port in pairs if port):
            drifted = drifted_settings(nic, port)
            is_parted = nic.floating_ip and self._port_of(nic.floating_ip) != port["id"]
            is_intact &= not (drifted or is_parted)
            entry = as_entry(nic, port, drifted)
            found[port["id"]] = entry | {"floating_ip": None} if is_parted else entry
            added += [f"{x} of port {port['id']}" for x in added_entries(nic.settings(), drifted)]
        if is_intact:
            return None
        actual = [*found.values(), *({"port": x["id"]} for x in ports if x["id"] not in found)]
        added += [f"the interface of port {one}" for one in sorted(self._foreign(pairs, ports))]
        # Show the entries as the template has them, without the defaults that the schema adds.
        written = [nic.entry for nic, _ in pairs if isinstance(nic.entry, dict)]
        return Difference(actual, written or None, tuple(added))

    def clean_up(self) -> None:
        """Once the server is gone, dissociate its floating IPs and delete its own ports."""
        self._drop_floating_ips(keep=())
        for port_id in (*self._own_keys(), *self._server.recall("parts", ())):
            self._delete_own(port_id)

    def _wanted(self) -> list[Nic]:
        return [self._with_ids(nic) for nic in self._server.props.nics()]

    def _with_ids(self, nic: Nic) -> Nic:
        def found(kind: type[Collection], name: str | None) -> str | None:
            return find_id(self._server, kind, name) if name else None

        if nic.port:
            return dataclasses.replace(nic, port=found(Ports, nic.port), network=None, subnet=None)
        network, subnet = found(Networks, nic.network), found(Subnets, nic.subnet)
        if subnet and not network:
            network = self._neutron.subnets.find(subnet)["network_id"]
        extras = dict(nic.extras)
        if policy := found(QosPolicies, extras.get("qos_policy_id")):
            extras["qos_policy_id"] = policy
        return dataclasses.replace(nic, network=network, subnet=subnet, extras=extras)

    def _pair(self, nics: list[Nic], ports: list[Reading]) -> Pairs:
        foreign = set(self._server.recall("foreign_ports", ())) - {nic.port for nic in nics}
        ports = [port for port in ports if port["id"] not in foreign]
        return pair(nics, ports, self._server.recall("given_ports", {}), self._own_keys())

    def _foreign(self, pairs: Pairs, ports: list[Reading]) -> set[str]:
        """The ids of those `ports` that others attached."""
        known = {*self._server.recall("given_ports", {}), *self._own_keys()}
        return {port["id"] for port in ports} - known - {port["id"] for _, port in pairs if port}

    def _own_keys(self) -> dict[str, str]:
        made = self._server.made()
        return {port_id: key for key, port_id in made.items() if key.startswith(OWN_PORT)}

    def own_ports(self, skip: Container[str] = ()) -> list[Reading]:
        """Return the server's own ports, except those in `skip`, and forget any that is gone."""
        keys = {one: key for one, key in self._own_keys().items() if one not in skip}
        found = {key: self._neutron.ports.get(port_id) for port_id, key in keys.items()}
        for key in [key for key, port in found.items() if port is None]:
            self._server.forget(key)
        return list(filter(None, found.values()))

    def _compared(self) -> list[Reading]:
        """Return the attached ports, except those that a port resource attaches by `device_id`."""

        def names_server(owner: Resource | None) -> bool:
            return owner is not None and owner.props.given().get("device_id") == self._machine.id

        return [x for x in self.attached() if not names_server(self._server.host.find(x["id"]))]

    def _all_ports(self) -> list[Reading]:
        """Return the attached ports, and then the server's own ports that are not attached."""
        attached = self._compared()
        return attached + self.own_ports(skip=[port["id"] for port in attached])

    def _port_for(self, nic: Nic, port: Reading | None) -> str:
        """Return the id of `port`, or if that is None, create an own port for the interface."""
        if port:
            return str(port["id"])
        fields = {"name": f"{self._server.physical_name}-port", **nic.placement(), **nic.extras}
        if nic.is_anywhere:
            fields["network_id"] = self._neutron.networks.default()
            if fields["network_id"] is None:
                raise CloudError("the project has no network to connect the server to")
        if fields.get("port_security_enabled", True) and (groups := group_ids(self._server)):
            fields.setdefault("security_groups", groups)
        ports, key = self._neutron.ports, self._free_key(nic)
        port_id = self._server.once(lambda m: ports.create(ports.marker.put(fields, m))["id"], key)
        if "description" in fields:
            ports.update(port_id, {"description": fields["description"]})
        return port_id

    def _note_filtering(self, nic: Nic) -> None:
        """Record a network without port security, so that a later change of its default is no
        drift.
        """
        network = nic.network and self._neutron.networks.find(nic.network)
        if network and not network.get("port_security_enabled", True):
            noted = self._server.recall("unfiltered_networks", ())
            self._server.host.data["unfiltered_networks"] = sorted({*noted, network["id"]})

    def _free_key(self, nic: Nic) -> str:
        keys = (f"{nic.placed_key_prefix()}{number}" for number in itertools.count())
        return next(key for key in keys if key not in self._server.made())

    def _delete_own(self, port_id: str) -> None:
        if key := self._own_keys().get(port_id):
            self._neutron.ports.delete(port_id)
            self._server.forget(key)
        elif port_id in (parts := self._server.recall("parts", ())):
            if self._is_left_over(port_id):
                self._neutron.ports.delete(port_id)
            self._server.remember("parts", [one for one in parts if one != port_id])

    def _is_left_over(self, port_id: str) -> bool:
        """Whether one of the "parts" still exists, and has not been put to another use."""
        port, server = self._neutron.ports.get(port_id), self._server
        if port is None or port["device_id"] not in ("", self._machine.id):
            return False
        return not (port_id in server.recall("given_ports", {}) or server.host.find(port_id))

    def _is_attached(self, port: Reading | None) -> bool:
        return port is not None and port["device_id"] == self._machine.id

    def _attach(self, port_id: str, tag: str | None) -> Task:
        options = {"tag": tag} if tag else {}
        if tag:
            self._nova.require((2, 49), "attaching an interface with a tag")
        attach = self._machine.call("interface_attach", port_id, None, None, **options)
        ports = self._neutron.ports
        return self._machine.request(attach, lambda _: self._is_attached(ports.get(port_id)))

    def _remove(self, ports: list[Reading]) -> Task:
        machine, until = self._machine, self._neutron.ports.until
        for port in ports:
            if self._is_attached(port):
                with contextlib.suppress(NotFound):
                    yield from machine.request(machine.call("interface_detach", port["id"]))
                    yield from until(port["id"], lambda one: not self._is_attached(one))
            self._delete_own(port["id"])

    def _until_nova_agrees(self) -> Task:
        """Wait until Nova lists the same addresses as Neutron, or report that it does not."""
        actual = {ip["ip_address"] for port in self.attached() for ip in port["fixed_ips"]}
        self._server.host.data["addresses"] = sorted(actual)
        if not (yield from self._machine.within(_LAG, lambda s: set(fixed_addresses(s)) == actual)):
            self._server.host.report("Nova's list of addresses has not caught up with Neutron's")

    def _floating_targets(self) -> dict[str, str]:
        """The id of the port that each floating IP is to lead to."""
        has_any = any(nic.floating_ip for nic in self._server.props.nics())
        pairs = self._pair(self._wanted(), self.attached()) if has_any else []
        return {nic.floating_ip: port["id"] for nic, port in pairs if nic.floating_ip and port}

    def _port_of(self, floating_ip: str) -> str | None:
        floating_ips = self._neutron.floating_ips
        with contextlib.suppress(NotFound):
            return floating_ips.show(floating_ips.find(floating_ip)["id"])["port_id"]
        return None

    def _drop_floating_ips(self, keep: Container[str]) -> None:
        floating_ips = self._neutron.floating_ips
        for name, port_id in self._server.recall("floating_ips", {}).items():
            with contextlib.suppress(NotFound):
                if name not in keep and self._port_of(name) == port_id:
                    floating_ips.update(floating_ips.find(name)["id"], {"port_id": None})

    def _note(self, key: str, value: dict[Any, Any]) -> None:
        if self._server.recall(key, {}) != value:
            self._server.remember(key, value)


def fixed_addresses(server: Reading) -> list[str]:
    entries = itertools.chain.from_iterable(server["addresses"].values())
    return [entry["addr"] for entry in entries if entry.get("OS-EXT-IPS:type") != "floating"]
