"""The resource type OS::Zun::Container, a running container with its volumes and networks."""

import contextlib
import shlex
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from heatlite.plugin import (
    ByFields,
    Impact,
    InvalidValue,
    NotFound,
    RestCollection,
    RestResource,
    Schema,
    Status,
    attribute,
    field_attribute,
    is_known,
    is_set,
    patiently,
    prop,
)
from heatlite.plugin.collections import Networks, Ports, SecurityGroups, Volumes
from heatlite.resources.neutron.base import canonical
from heatlite.resources.neutron.delete_before_replace import DeleteBeforeReplace
from heatlite.scheduler import Task

Record = dict[str, Any]


class ZunContainers(RestCollection):
    service, path, key, noun = "container", "/v1/containers", None, "Zun container"
    id_key, update_method, filters = "uuid", "PATCH", ("name",)
    # A container carries no marker, since a label could never be taken off again.
    marker = ByFields("name")
    # A container whose command has ended is Stopped.
    status = Status(
        ready=("Running", "Stopped", "Paused"),
        busy=("Creating", "Created", "Restarting", "Rebuilding"),
        failed=("Error", "Dead", "Deleted"),
        deleting=("Deleting",),
    )

    @property
    def microversion(self) -> tuple[int, int]:
        """The first version that takes `tty`."""
        return (1, 36)

    def create(self, fields: Mapping[str, Any]) -> Record:
        return self.normalised(self.request("POST", body=fields, params={"run": "true"}))

    def delete(self, object_id: str) -> None:
        with contextlib.suppress(NotFound):
            self.request("DELETE", object_id, params={"stop": "true"})

    def explain(self, reading: Record) -> str | None:
        return reading.get("status_reason")


class Mount(Schema):
    """An entry of `mounts`: an existing or a new volume, and its path in the container."""

    mount_path: str = prop("Where it appears in the container.", field="destination")
    volume_id: str | None = prop("A volume.", default=None, field="source", refers=Volumes)
    volume_size: int | None = prop(
        "GiB of a new volume, which is deleted with the container.", default=None, field="size"
    )


class Interface(Schema):
    """An entry of `networks`: one network interface of the container."""

    network: str | None = prop("A network.", default=None, refers=Networks)
    fixed_ip: str | None = prop("Its address there.", default=None, constraint="ip_addr")
    port: str | None = prop("A port, in place of those.", default=None, refers=Ports)


class Container(RestResource, DeleteBeforeReplace):
    """A running container.

    Deleting or replacing it erases its files, and the volumes that were made for a `volume_size`.
    Zun cannot take a `cpu` or `memory` limit away, so that update is refused. Removing all `networks`
    replaces the container. If a replacement mounts the same volume, the old container is deleted
    first.

    This type has been tested on the simulator only.
    """

    collection = ZunContainers
    loss = Impact.ERASES

    class Properties(Schema):
        image: str = prop("The image.")
        image_driver: str | None = prop("Its store.", default=None, choices=("docker", "glance"))
        image_pull_policy: str | None = prop(
            "When to fetch it.", default=None, choices=("ifnotpresent", "always", "never")
        )
        name: str | None = prop("Name shown in the cloud.", default=None, update=True)
        hostname: str | None = prop("Its host name.", default=None)
        command: str | None = prop("What it runs, split as a shell would.", default=None)
        workdir: str | None = prop("The folder in which that runs.", default=None)
        environment: dict[str, Any] | None = prop("Its environment variables.", default=None)
        interactive: bool | None = prop("Whether its input stays open.", default=None)
        tty: bool | None = prop("Whether it has a terminal; if interactive, it has.", default=None)
        restart_policy: str | None = prop(
            "When to start it again: no, on-failure[:TIMES], always or unless-stopped.",
            default=None,
            pattern=r"(no|always|unless-stopped|on-failure(:\d*)?)?",
        )
        cpu: float | None = prop("Its share of CPUs.", default=None, update=True)
        memory: int | None = prop("Its memory in MiB.", default=None, update=True)
        labels: dict[str, Any] | None = prop("Labels to put on it.", default=None)
        hints: dict[str, Any] | None = prop("Hints for the scheduler.", default=None)
        mounts: list[Mount] | None = prop("Its volumes.", default=None)
        networks: list[Interface] | None = prop(
            "Its interfaces, one for each network.", default=None, update=True, field="nets"
        )
        security_groups: list[Any] = prop("Its security groups.", default=[], refers=SecurityGroups)

    name_attribute = field_attribute("name", "string", "Its name.")

    @attribute("addresses", "map", volatile=True)
    def addresses(self) -> Record:
        """Its addresses, under each network's id and under its name."""
        by_id, by_name = self.record()["addresses"] or {}, dict[str, Any]()
        for network_id, addresses in by_id.items():
            if name := (self.cloud.collection(Networks).get(network_id) or {}).get("name"):
                by_name[name] = by_name.get(name, []) + addresses
        return by_name | by_id

    def validate(self) -> None:
        for mount in _known(self.props.mounts):
            sources = [mount.volume_id, mount.volume_size]
            if is_known(sources) and sum(map(bool, sources)) != 1:
                raise InvalidValue("give either volume_id or volume_size", "mounts")
        for one in _known(self.props.networks):
            if is_known([one.network, one.port]) and not (one.network or one.port):
                raise InvalidValue("give a network or a port", "networks")
            if is_set(one.port) and is_set(one.fixed_ip):
                raise InvalidValue("fixed_ip and port cannot both be given", "networks")
        try:
            shlex.split(self.props.command if isinstance(self.props.command, str) else "")
        except ValueError as error:
            raise InvalidValue(str(error).lower(), "command") from None

    def field_value(self, name: str, value: Any) -> Any:
        if name == "tty" and value is None:
            return self.props.interactive
        if name == "command":
            return shlex.split(value or "") or None
        if name == "restart_policy":
            policy, _, times = (value or "").partition(":")
            return {"Name": policy, "MaximumRetryCount": times or "0"} if policy else None
        sent = super().field_value(name, value)
        return [_net(one) for one in sent] if name == "networks" and sent else sent

    def changed_fields(self, before: Any, changed: set[str]) -> Record:
        """Return the fields of an update, without those that are not set."""
        return {k: v for k, v in self.fields(changed - {"networks"}).items() if v is not None}

    def actual_fields(self) -> Record:
        record = self.record()
        return record | {"memory": int(record["memory"] or 0)}

    def drift(self) -> Record:
        drift, record = super().drift(), self.record()
        if self.props.networks and any(self._replugging(record)):
            held = (record["addresses"] or {}).items()
            drift["networks"] = [{"network": k, "fixed_ip": v[0]["addr"]} for k, v in held]
        return drift

    def needs_replacement(self, after: Any, changed: set[str]) -> bool:
        """Whether all networks are removed: Zun chooses a network only in a create."""
        return "networks" in changed and is_known(after.networks) and not after.networks

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        for name in sorted(changed & {"cpu", "memory"}):
            if getattr(self.props, name) is not None and getattr(after, name) is None:
                raise InvalidValue(f"Zun cannot take the {name} limit away: give a value", name)
        return Impact.INTERRUPTS if "networks" in changed else Impact.NONE

    def handle_create(self) -> Task:
        yield from super().handle_create()
        if self.props.interactive and (record := self.record())["status"] == "Stopped":
            raise self.objects.explained(record, "is interactive, but has stopped")

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from self.recreate_if_released()
        if "networks" in changed:
            yield from self._replug()
        yield from super().handle_update(before, changed)

    def handle_delete(self) -> Task:
        if self.physical_id:
            # Zun answers before the status changes, so an earlier Error is not this delete's.
            failed = {"Error"} - {self.record()["status"]}
            yield from self.change(lambda: self.objects.delete(self.physical_id))
            yield from self.objects.until_gone(self.physical_id, failed)

    def claims(self) -> Iterable[str]:
        """Return keys for the volumes, ports and fixed addresses that only one resource can have."""
        mounts = (f"mount:{x.volume_id}" for x in _known(self.props.mounts) if is_set(x.volume_id))
        return [*mounts, *filter(None, map(_claim, _known(self.props.networks)))]

    def shares_claim(self, claim: str) -> bool:
        """Allow several containers to mount a multiattach volume, or one that is yet to be made."""
        kind, _, name = claim.partition(":")
        volume = self.cloud.collection(Volumes).get(name) if kind == "mount" else None
        return kind == "mount" and (volume is None or bool(volume["multiattach"]))

    def deleted_by_release(self, contested: set[str]) -> bool:
        """Whether a volume is contested, which Zun frees only by deleting the container."""
        return any(key.startswith("mount:") for key in contested)

    def handle_release(self, contested: set[str]) -> Task:
        """Free what is `contested` for a replacement: detach the interfaces, or else be deleted."""
        if self.deleted_by_release(contested):
            yield from super().handle_release(contested)
        elif self.exists():
            yield from self._replug(contested)

    def handle_reclaim(self) -> Task:
        yield from super().handle_reclaim()
        yield from self._replug()

    def _replugging(
        self, record: Record, given_up: Collection[str | None] = ()
    ) -> tuple[list[str], list[Record]]:
        """Return the networks to detach from, and the interfaces to attach."""
        pairs = zip(self.props.networks, self.fields(["networks"])["nets"], strict=True)
        wanted = [net for one, net in pairs if _claim(one) not in given_up]
        kept = {_network_of(record, net) for net in wanted}
        missing = [net for net in wanted if not _network_of(record, net)]
        return [one for one in record["addresses"] or () if one not in kept], missing

    def _replug(self, given_up: Collection[str | None] = ()) -> Task:
        """Attach and detach interfaces to match `networks`, except those that are `given_up`."""
        if self.props.networks:
            record = yield from self._until(lambda record: not record["task_state"])
            surplus, missing = self._replugging(record, given_up)
            for network_id in surplus:
                yield from self._plug({"network": network_id}, on=False)
            for net in missing:
                yield from self._plug(net, on=True)

    def _plug(self, net: Record, on: bool) -> Task:
        def is_done(record: Record) -> bool:
            return bool(_network_of(record, net)) == on

        def ask() -> None:
            record = self.objects.fetch(self.physical_id)
            if not (record["task_state"] or is_done(record)):
                query = {"fixed_ip" if "fixed" in k else k: v for k, v in net.items()}
                action = "network_attach" if on else "network_detach"
                self.objects.request("POST", self.physical_id, action, params=query)

        yield from patiently(ask, looks_first=True)
        yield from self._until(lambda record: is_done(record) and not record["task_state"])

    def _until(self, is_over: Any) -> Task:
        def arrived(record: Record | None) -> bool:
            if record is None:
                raise NotFound(f"Zun container {self.physical_id} has disappeared")
            if record["status"] in self.objects.status.failed:
                raise self.objects.bad_state(record)
            return bool(is_over(record))

        return self.objects.until(self.physical_id, arrived)


def _known(entries: Any) -> list[Any]:
    return [x for x in entries if isinstance(x, Schema)] if isinstance(entries, list) else []


def _claim(one: Interface) -> str | None:
    if is_set(one.port):
        return f"port:{one.port}"
    return f"the address {one.fixed_ip} on {one.network}" if one.fixed_ip else None


def _net(interface: Record) -> Record:
    """Return an interface in the form that Zun's create takes."""
    if "port" in interface:
        return {"port": interface["port"]}
    address = canonical(interface.get("fixed_ip"))
    address_field = {f"v{6 if ':' in address else 4}-fixed-ip": address} if address else {}
    return {"network": interface["network"], **address_field}


def _network_of(record: Record, net: Record) -> str | None:
    """Return the network on which the container has that interface, or None if it lacks it."""
    for network_id, addresses in (record["addresses"] or {}).items():
        held = {network_id, *(one[key] for one in addresses for key in ("port", "addr"))}
        if held.issuperset(net.values()):
            return str(network_id)
    return None
