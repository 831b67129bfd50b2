"""The base class of OS::Nova::Server and AWS::EC2::Instance, which runs a server's whole life cycle."""

import contextlib
import functools
import uuid
from collections.abc import Mapping
from typing import Any, ClassVar

from heatlite.plugin import (
    CloudError,
    Conflict,
    HeatResource,
    Impact,
    Marker,
    NotFound,
    ObjectResource,
    Schema,
    is_known,
    is_set,
    known_ids,
    patiently,
)
from heatlite.plugin.collections import Servers
from heatlite.resources.cinder.sharing import may_be_multiattach
from heatlite.resources.neutron.association import leads_to
from heatlite.resources.neutron.neighbours import subnets_on
from heatlite.resources.nova.block_devices import existing_volumes
from heatlite.resources.nova.boot import boot
from heatlite.resources.nova.drift import server_drift
from heatlite.resources.nova.interfaces import Interfaces, fixed_addresses
from heatlite.resources.nova.machine import Machine, Reading, has_flavor, image_of
from heatlite.resources.nova.nic import OWN_PORT
from heatlite.resources.nova.pins import pin, resolved
from heatlite.resources.nova.server_group import with_group_id
from heatlite.resources.nova.snapshot import BACKUP, ServerSnapshot, save_image
from heatlite.resources.nova.spec import ServerSpec
from heatlite.resources.nova.update import Update
from heatlite.resources.nova.volumes import ServerVolumes
from heatlite.scheduler import Task

_RESTORE_STAMP = "heatlite:restore"


class BaseServer(ObjectResource):
    """The base of both server types: creates, updates, restores and deletes a Nova server.

    It also gives up the server's ports and volumes when a replacement needs them.
    """

    collection = Servers
    loss = Impact.ERASES
    Snapshot = ServerSnapshot
    props: ServerSpec
    #: By attribute, the part of the server whose change alters it. Any change may alter the rest.
    attributes_altered_by: ClassVar[Mapping[str, str]] = {}

    @property
    def machine(self) -> Machine:
        return Machine(self.cloud, self.physical_id)

    def record(self) -> Reading:
        return self.cloud.compute.servers.stripped(self.machine.show())

    # Create and delete

    def handle_create(self) -> Task:
        if self.physical_id is None:
            boot(self)
        server = yield from self.machine.settled()
        if addresses := fixed_addresses(server):
            self.host.data["addresses"] = sorted(addresses)
        # An old Nova takes no tags at create.
        if missing := set(self.props.tags or ()).difference(server.get("tags", ())):
            yield from self.machine.edit("tags", lambda actual: sorted({*actual, *missing}))
        Interfaces(self).point_floating_ips()
        yield from ServerVolumes(self).converge()

    def find_marked(self, marker: Marker, key: str) -> str | None:
        if key.startswith(OWN_PORT):
            return self.cloud.network.ports.marked(marker)
        return (self.cloud.images if key == BACKUP else self.objects).marked(marker)

    def handle_delete(self) -> Task:
        is_soft_deleted = False
        if self.physical_id:
            yield from ServerVolumes(self).before_delete()
            if is_soft_deleted := bool((yield from self.machine.delete())):
                self.host.report(
                    f"warning: server {self.physical_id} is soft-deleted, and the cloud forbids "
                    "purging it: it keeps its ports and disks until Nova reclaims it"
                )
        elif duplicate := self.made().get(BACKUP):
            # With no server, any backup here is a duplicate that a lost request made.
            self.cloud.images.delete(duplicate)
        Interfaces(self).clean_up()
        yield from ServerVolumes(self).after_delete(is_soft_deleted)

    def also_deletes(self, given_up: set[str]) -> list[str]:
        """Return the existing volumes with `delete_on_termination`, except those that it has released."""
        if not (volumes := existing_volumes(self.props.block_devices())):
            return []
        deleted_too = [name for name, device in volumes.items() if device["delete_on_termination"]]
        return known_ids(
            self, [n for n in deleted_too if given_up.isdisjoint(self._volume_claims(n))]
        )

    def lifetime_dependencies(self) -> list[str]:
        """Return what a retained server keeps in the cloud, such as its ports, networks and subnets."""
        nics = self.props.nics()
        named = [nic.network for nic in nics if not (is_set(nic.subnet) or is_set(nic.port))]
        networks = known_ids(self, named, self.recall("default_network"))
        subnets = subnets_on(self, networks, self.recall("addresses"))
        ports = [nic.port for nic in nics]
        return known_ids(self, list(super().lifetime_dependencies()), ports, networks, subnets)

    def handle_backup(self) -> Task:
        """Save the root disk as the image that the deletion policy Snapshot leaves in the cloud."""
        with contextlib.suppress(NotFound):
            self.cloud.images.unmark((yield from save_image(self, self.physical_id, BACKUP)))

    def handle_retain(self) -> Task:
        for port in Interfaces(self).own_ports():
            yield from patiently(functools.partial(self.cloud.network.ports.unmark, port["id"]))
        # Nova refuses while the server is building or broken.
        with contextlib.suppress(Conflict):
            self.objects.unmark(self.physical_id)

    def handle_mark(self) -> Task:
        """After a move, make the markers of the server and of its own ports name its new path."""
        ports, host = self.cloud.network.ports, self.host
        for port in Interfaces(self).own_ports():
            ports.move_marker(port["id"], host.root_stack_name, host.path)
        return super().handle_mark()

    def handle_import(self, in_heat: HeatResource) -> None:
        Interfaces(self).note_own(by_heat=True)

    def handle_adopt(self) -> None:
        server = self.machine.show()
        if (image_id := image_of(server)) and self.recall("image") is None:
            pin(self, "image", self.cloud.images.get(image_id) or {"id": image_id})
        self.remember("doomed_volumes", [])
        self.remember("found_in_zone", server.get("OS-EXT-AZ:availability_zone"))
        # An external server has no properties.
        if self.props.given():
            if has_flavor(server, flavor := self._flavor_at_adoption(server)):
                pin(self, "flavor", flavor)
            Interfaces(self).note_given()
            Interfaces(self).note_own()
            ServerVolumes(self).note_attached()

    def _flavor_at_adoption(self, server: Reading) -> Reading:
        try:
            return resolved(self, "flavor", self.props.flavor)
        except NotFound:
            # A server outlives its flavor, and keeps a copy of it.
            return {**server["flavor"], "id": self.props.flavor, "name": self.props.flavor}

    # Changes

    def normalised_props(self, after: Any) -> Schema:
        """Also treat a new name or id for the same image, flavor or server group as no change."""
        own, new, normalised = (
            self.props.given(),
            after.given(),
            super().normalised_props(after).given(),
        )
        for part, identify in (
            ("image", lambda spec: resolved(self, "image", spec.image)["id"]),
            ("flavor", lambda spec: resolved(self, "flavor", spec.flavor)["id"]),
            ("scheduler_hints", lambda spec: with_group_id(self, spec.hints())),
        ):
            name = after.spelling(part)
            old, wanted = own.get(name), new.get(name)
            if is_known([old, wanted]) and old and wanted and old != wanted:
                try:
                    normalised[name] = wanted if identify(self.props) == identify(after) else old
                except CloudError as error:
                    if error.transient:
                        raise
                    normalised[name] = old
        zone = after.spelling("availability_zone")
        found_in = self.recall("found_in_zone")
        if zone and not own.get(zone) and isinstance(new.get(zone), str) and new[zone] == found_in:
            # The server was in that zone when it was taken over, so naming it is no change.
            normalised[zone] = found_in
        return self.props if normalised == own else self.Properties(normalised)

    def needs_replacement(self, after: Any, changed: set[str]) -> bool:
        return Update(self, self.props, after, changed).needs_replacement()

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        return Update(self, self.props, after, changed).impact()

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        part = self.attributes_altered_by.get(attribute)
        return part is None or part in self.props.parts(changed)

    def handle_update(self, before: ServerSpec, changed: set[str]) -> Task:
        self.repairing = self.props.parts(self.repairing)
        return Update(self, before, self.props, changed).carry_out()

    def handle_suspend(self) -> Task:
        return self.machine.suspend()

    def handle_resume(self) -> Task:
        return self.machine.resume()

    def handle_restore(self, snapshot_id: str) -> Task:
        """Rebuild the server from its image in a stack snapshot."""
        # The stamp distinguishes a continued restore from a second restore of the same snapshot.
        server = yield from self.machine.idle()
        # A rebuild that failed has left its stamp and its image on the server all the same.
        if self._snapshot_being_restored() != snapshot_id or server["status"] == "ERROR":
            self._end_restore(server)
            self.remember("restore", {"snapshot": snapshot_id, "stamp": uuid.uuid4().hex})
        stamps = {_RESTORE_STAMP: self.recall("restore")["stamp"]}
        password = self.props.admin_pass or None
        self._end_restore((yield from self.machine.rebuild(snapshot_id, stamps, password=password)))

    def handle_undo_restore(self) -> Task:
        """Accept whichever disk the server has now, since a rebuild cannot be undone."""
        with contextlib.suppress(NotFound):
            if self._snapshot_being_restored():
                self._end_restore((yield from self.machine.idle()))

    def _snapshot_being_restored(self) -> str | None:
        begun = self.recall("restore")
        # Earlier releases stored the bare stamp.
        return begun["snapshot"] if isinstance(begun, dict) else None

    def _end_restore(self, server: Reading) -> None:
        if (snapshot_id := self._snapshot_being_restored()) and image_of(server) == snapshot_id:
            # From now on the template's image means the snapshot, so this is no drift.
            pin(self, "image", {**self.recall("image", {}), "id": snapshot_id})
        self.remember("restore", None)

    # What only one server can hold

    def claims(self) -> set[str]:
        """Return keys for the ports, addresses, floating IPs and volumes that only one server can have."""
        return self._interface_claims().union(*map(self._volume_claims, self._volume_names()))

    def shares_claim(self, claim: str) -> bool:
        """Allow a multiattach volume, and a floating IP whose own resource points it at this server."""
        for name in self._volume_names():
            if claim == f"volume:{name}":
                return may_be_multiattach(self, name)
        # The floating IP's own resource may name the same port, or this server.
        return any(
            leads_to(self, nic.floating_ip, nic.port, self.physical_id)
            for nic in self.props.nics()
            if claim == f"floating_ip:{nic.floating_ip}"
        )

    def deleted_by_release(self, contested: set[str]) -> bool:
        """Whether the server is deleted to free what is `contested`: only if it never came up."""
        return not self.host.created and self._has_to_release(contested)

    def release_obstacle(self, contested: set[str]) -> str | None:
        """Return why the server cannot free what is `contested`, such as its boot volume, or None."""
        if not (self._has_to_release(contested) and self.exists()):
            return None
        if self._is_broken():
            return self._stuck() if self.host.retained or self.also_deletes(set()) else None
        volumes, is_built = self._volumes_to_give_up(contested), self.host.created
        for name, device in existing_volumes(self.props.block_devices()).items():
            is_root = device["boot_index"] == 0
            if name in volumes and (is_root if is_built else device["delete_on_termination"]):
                role = "boots from" if is_root else "would take with it"
                return (
                    f"server {self.physical_id} {role} volume {name}, and cannot give it up: "
                    "remove the server in one update, and add its successor in the next"
                )
        return None

    def handle_release(self, contested: set[str]) -> Task:
        """Detach the `contested` ports and volumes, so that another server can have them."""
        if not self._has_to_release(contested):
            return
        if self._is_broken():
            if not (yield from self.host.delete_early(self.physical_id)):
                raise CloudError(self._stuck())
            return
        if self.host.created and self.exists():
            yield from ServerVolumes(self).release(self._volumes_to_give_up(contested))
            yield from Interfaces(self).release(contested)
            return
        # Nova detaches nothing from a server that never came up, and there is nothing to lose.
        yield from self.handle_delete()
        if not self.host.created:
            self.host.physical_id = None
            self.forget()

    def handle_reclaim(self) -> Task:
        """Attach the released ports and volumes again, as in a rollback."""
        yield from Interfaces(self).connect()
        yield from ServerVolumes(self).reclaim()

    def _is_broken(self) -> bool:
        """Whether the server once ran and is now in ERROR, so that Nova detaches nothing from it."""
        found = self.objects.get(self.physical_id) if self.host.created else None
        return found is not None and found["status"] == "ERROR"

    def _stuck(self) -> str:
        """Return the error message for a server in ERROR that holds what another needs."""
        remedy = "before you apply again, repair it or delete it with `openstack server delete`"
        if deleted_too := self.also_deletes(set()):
            remedy += f", which also ERASES volume {', '.join(deleted_too)}"
        return f"server {self.physical_id} is in status ERROR, in which Nova detaches nothing: {remedy}"

    def _has_to_release(self, contested: set[str]) -> bool:
        return bool(self._interface_claims() & contested or self._volumes_to_give_up(contested))

    def _volumes_to_give_up(self, contested: set[str]) -> list[str]:
        """Return the volumes that another resource wants, except those that both can attach."""

        def must_go(name: str) -> bool:
            claimed = self._volume_claims(name) & contested
            if claimed == {f"volume:{name}"}:
                return not self.cloud.storage.volumes.find(name).get("multiattach")
            return bool(claimed)

        return list(filter(must_go, self._volume_names()))

    def _interface_claims(self) -> set[str]:
        nics = self.props.nics()
        floating = {f"floating_ip:{nic.floating_ip}" for nic in nics if is_set(nic.floating_ip)}
        return floating.union(*(nic.claims() for nic in nics))

    def _volume_names(self) -> list[str]:
        return [*existing_volumes(self.props.block_devices()), *self.props.later_volumes()]

    def _volume_claims(self, name: str) -> set[str]:
        attachment = [f"attachment:{name}:{self.physical_id}"] if self.physical_id else []
        return {f"volume:{name}", *attachment}

    # Its condition

    def drift(self) -> dict[str, Any]:
        return super().drift() | server_drift(self)

    def quota_use(self) -> dict[str, int]:
        flavor = resolved(self, "flavor", self.props.flavor) if self.props.flavor else {}
        return {"instances": 1, "cores": flavor.get("vcpus", 0), "ram": flavor.get("ram", 0)}
