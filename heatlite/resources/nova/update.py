"""Updates a server in place: resize, rebuild, name, metadata, tags, networks, volumes and password.

A plan uses the same code to tell whether an update would replace the server, interrupt it, or erase
its disk.
"""

import hmac
from typing import Any

from heatlite.plugin import (
    CloudError,
    Impact,
    Marker,
    NotKnownYet,
    ObjectResource,
    is_known,
    merged_entries,
)
from heatlite.resources.nova.interfaces import Interfaces
from heatlite.resources.nova.machine import Machine, has_flavor, image_of
from heatlite.resources.nova.pins import pin, resolved
from heatlite.resources.nova.port_drift import drifted_settings
from heatlite.resources.nova.security_groups import update_groups
from heatlite.resources.nova.spec import ServerSpec
from heatlite.resources.nova.user_data import user_data
from heatlite.resources.nova.volumes import ServerVolumes
from heatlite.scheduler import Task

#: Metadata that tells which user data a server was last rebuilt with: Nova shows users none.
_USER_DATA_STAMP = "heatlite:user_data"


class Update:
    """One update of a server.

    In a rollback or a repair, a property in `changed` may have the same value before and after, so
    the work is decided from the server's state in the cloud.
    """

    def __init__(
        self, server: ObjectResource, before: ServerSpec, after: ServerSpec, changed: set[str]
    ) -> None:
        self._server, self._before, self._after = server, before, after
        self._parts = after.parts(changed)

    @property
    def _machine(self) -> Machine:
        return Machine(self._server.cloud, self._server.physical_id)

    def needs_replacement(self) -> bool:
        for part in ("flavor", "image", "user_data"):
            if part in self._parts and getattr(self._before, part) != getattr(self._after, part):
                if not is_known(policy := getattr(self._after, f"{part}_update_policy")):
                    raise NotKnownYet
                # A root disk that is a volume is not rebuilt.
                is_impossible = "REBUILD" in policy and self._before.boots_from_volume()
                if policy == "REPLACE" or is_impossible:
                    return True
        return False

    def impact(self) -> Impact:
        for part, happens, impact in (
            ("image", self._changes_image, Impact.ERASES),
            ("user_data", self._changes_user_data, Impact.ERASES),
            ("flavor", self._changes_flavor, Impact.INTERRUPTS),
            ("networks", self._removes_an_interface, Impact.INTERRUPTS),
            ("volumes", self._removes_a_volume, Impact.INTERRUPTS),
        ):
            try:
                if part in self._parts and happens():
                    return impact
            except (NotKnownYet, CloudError):
                # In doubt, the plan says the worst.
                return impact
        return Impact.NONE

    def carry_out(self) -> Task:
        """Apply the changes.

        The rebuild comes late, so that other steps fail before the disk is erased.
        """
        server, before, after = self._server, self._before, self._after
        parts, machine, interfaces = self._parts, self._machine, Interfaces(server)
        if "status" in parts:
            yield from machine.start()
        if "flavor" in parts:
            flavor = resolved(server, "flavor", after.flavor)
            yield from machine.resize(flavor)
            pin(server, "flavor", flavor)
        if "name" in parts:
            server.note_name(name := after.name or server.physical_name)
            yield from machine.edit("name", lambda _: name)
        if "metadata" in parts:
            yield from machine.edit("metadata", self._merged_metadata)
        if "tags" in parts:
            server.cloud.compute.require((2, 26), "tags")
            yield from machine.edit("tags", self._merged_tags)
        if "networks" in parts:
            yield from interfaces.converge(before.nics())
        if "security_groups" in parts:
            update_groups(server, interfaces.paired(after.nics()), before.group_names())
        if "volumes" in parts:
            yield from ServerVolumes(server).converge()
        if parts & {"image", "user_data"}:
            yield from self._rebuild()
        if "admin_pass" in parts and after.admin_pass:
            yield from machine.request(machine.call("change_password", after.admin_pass))
            yield from machine.settled()

    def _merged_metadata(self, actual: dict[str, str]) -> Any:
        had, wanted = self._before.server_metadata(), self._after.server_metadata()
        markers = {key: value for key, value in actual.items() if Marker.owns(key)}
        return merged_entries(self._server, "metadata", actual, had, wanted) | markers

    def _merged_tags(self, actual: list[str]) -> Any:
        had, wanted = self._before.tags, self._after.tags or []
        merged = merged_entries(self._server, "tags", actual, had, wanted)
        return sorted({*merged, *filter(Marker.owns, actual)})

    def _rebuild(self) -> Task:
        server, after = self._server, self._after
        current = image_of((yield from self._machine.idle()))
        if current is None or not after.image:
            return
        image = resolved(server, "image", after.image) if "image" in self._parts else None
        stamps = {}
        options: dict[str, Any] = {"password": after.admin_pass or None}
        if after.image_update_policy == "REBUILD_PRESERVE_EPHEMERAL":
            options["preserve_ephemeral"] = True
        if "user_data" in self._parts and self._changes_user_data():
            server.cloud.compute.require((2, 57), "a rebuild with new user_data")
            stamps[_USER_DATA_STAMP] = self._user_data_stamp()
            options["userdata"] = user_data(server)
        yield from self._machine.rebuild(image["id"] if image else current, stamps, **options)
        if image:
            pin(server, "image", image)

    def _changes_image(self) -> bool:
        name, current = self._after.image, image_of(self._machine.show())
        return bool(name and current and current != resolved(self._server, "image", name)["id"])

    def _changes_flavor(self) -> bool:
        name, server = self._after.flavor, self._machine.show()
        return bool(name) and not has_flavor(server, resolved(self._server, "flavor", name))

    def _changes_user_data(self) -> bool:
        if self._after.user_data_update_policy == "IGNORE":
            return False
        if stamp := self._machine.show()["metadata"].get(_USER_DATA_STAMP):
            return bool(stamp != self._user_data_stamp())
        return self._before.user_data != self._after.user_data

    def _removes_an_interface(self) -> bool:
        had, wanted = self._before.nics(), self._after.nics()
        if "networks" in self._before.parts(self._server.repairing):
            interfaces = Interfaces(self._server)
            pairs = [(nic, port) for nic, port in interfaces.paired(had) if port]
            is_moved = any("fixed_ips" in drifted_settings(*one) for one in pairs)
            if is_moved or len(interfaces.attached()) > len(pairs):
                return True
        return any(had.count(nic) > wanted.count(nic) for nic in had)

    def _removes_a_volume(self) -> bool:
        return not self._before.later_volumes().items() <= self._after.later_volumes().items()

    def _user_data_stamp(self) -> str:
        # The digest is keyed, so that a secret in the user data cannot be guessed from it.
        key, text = self._server.host.unique_id, self._after.user_data or ""
        return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()
