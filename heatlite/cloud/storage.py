"""Access to Cinder: its client, and the collections of volumes, snapshots, backups and volume types."""

import contextlib
import uuid
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote

from heatlite.cloud.clients import without_completion_files
from heatlite.cloud.errors import CloudError, Conflict, NotFound
from heatlite.cloud.marker import LABEL, Marker
from heatlite.cloud.marker_strategies import InMetadata, MarkerStrategy
from heatlite.cloud.rest import Microversion
from heatlite.cloud.rest_collection import RestCollection
from heatlite.cloud.status import Status
from heatlite.cloud.watcher import Reading

if TYPE_CHECKING:
    from heatlite.cloud.cloud import Cloud

_HIGHEST_KNOWN = (3, 71)
_BACKUP_UPDATES, _ONLINE_EXTEND = (3, 9), (3, 42)
_NOVA_DELETE_ON_TERMINATION = (2, 79)


class BlockStorage:
    """Cinder in one project: its negotiated microversion, its client and its collections."""

    def __init__(self, cloud: "Cloud") -> None:
        self._cloud = cloud
        self.volumes = cloud.collection(Volumes)
        self.snapshots = cloud.collection(Snapshots)
        self.backups = cloud.collection(Backups)
        self.types = cloud.collection(VolumeTypes)

    @property
    def version(self) -> Microversion:
        """The negotiated microversion."""
        rest = self._cloud.rest("block-storage")
        return self._cloud.remembered(
            "storage version", lambda: rest.negotiate(_HIGHEST_KNOWN) or (3, 0)
        )

    @property
    def client(self) -> Any:
        """A python-cinderclient client at the negotiated microversion."""

        def connect() -> Any:
            from cinderclient import client

            arguments = self._cloud.rest("block-storage").adapter_arguments
            arguments["os_endpoint"] = arguments.pop("endpoint_override")
            connected = client.Client("{}.{}".format(*self.version), **arguments)
            return without_completion_files(connected)

        return self._cloud.remembered("storage client", connect)

    @property
    def extends_online(self) -> bool:
        return self.version >= _ONLINE_EXTEND

    def attach(
        self, server_id: str, volume_id: str, device: str | None, goes_with_server: bool = False
    ) -> None:
        """Ask Nova, which drives Cinder, to begin attaching. An old Nova cannot be told that the
        volume is to be deleted with the server."""
        attachment: dict[str, Any] = {"volumeId": volume_id}
        if device is not None:
            attachment["device"] = device
        if goes_with_server and self._cloud.compute.version >= _NOVA_DELETE_ON_TERMINATION:
            attachment["delete_on_termination"] = True
        path = f"/servers/{quote(server_id, safe='')}/os-volume_attachments"
        self._cloud.compute.request("POST", path, {"volumeAttachment": attachment})

    def detach(self, server_id: str, volume_id: str) -> None:
        attachments = self._cloud.compute.client.volumes
        attachments.delete_server_volume(quote(server_id, safe=""), quote(volume_id, safe=""))

    def quota_left(self) -> dict[str, int]:
        limits = {limit.name: limit.value for limit in self.client.limits.get().absolute}
        names = {"volumes": ("Volumes", "Volumes"), "gigabytes": ("VolumeGigabytes", "Gigabytes")}
        return {
            quota: limits[f"maxTotal{most}"] - limits[f"total{used}Used"]
            for quota, (most, used) in names.items()
            if limits.get(f"maxTotal{most}", -1) >= 0
        }


class _CinderCollection(RestCollection):
    """The base of the clients for Cinder's objects."""

    service, detail, list_has_details = "block-storage", "/detail", True

    @property
    def microversion(self) -> Microversion:
        return self.cloud.storage.version

    def is_at_rest(self, record: Reading | None) -> bool:
        """Whether the object is gone, or Cinder is doing nothing to it but deleting it."""
        return record is None or not self.status or record["status"] not in self.status.busy

    def delete(self, object_id: str) -> None:
        """Begin deleting the object. It is no error if that has begun, as after a lost reply."""
        try:
            super().delete(object_id)
        except CloudError as error:
            if error.status != 400:
                raise
            if (record := self.get(object_id)) and record.get("status") != "deleting":
                raise


class Volumes(_CinderCollection):
    noun, path, key, constraint = "volume", "/volumes", "volume", "cinder.volume"
    needs_id = True
    marker, filters = InMetadata(), ("name", "status", "metadata")
    status: ClassVar[Status] = Status(
        ready=("available", "in-use"),
        busy=(
            *("creating", "downloading", "reserved", "attaching", "detaching", "extending"),
            *("retyping", "backing-up", "restoring-backup", "uploading", "maintenance"),
            *("managing", "reverting"),
        ),
        failed=("error",),
        deleting=("deleting",),
        stuck=(
            *("awaiting-transfer", "error_backing-up", "error_deleting", "error_extending"),
            *("error_managing", "error_restoring"),
        ),
    )

    @staticmethod
    def users_part(metadata: Mapping[str, str]) -> dict[str, str]:
        """A volume's metadata, without the keys that Cinder sets itself."""
        own = ("readonly", "attached_mode", "src_backup_id")
        return {key: value for key, value in metadata.items() if key not in own}

    def create(self, fields: Mapping[str, Any]) -> Reading:
        """`fields` are the arguments of python-cinderclient."""
        return dict(self.cloud.storage.client.volumes.create(**fields).to_dict())

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        if "metadata" in fields:
            fields = {**fields, "metadata": self.users_part(fields["metadata"])}
        super().update(object_id, fields)

    def listed(self, **query: Any) -> Iterable[Reading]:
        return super().listed(**{name: str(value) for name, value in query.items()})

    def watched(self, ids: set[str]) -> Iterable[Reading]:
        name = self.cloud.stack_name
        return self.matching(metadata=Marker(name, "", "").stack_metadata if name else {LABEL: "1"})

    def everything(self, most: int) -> Iterable[Reading] | None:
        return self.listed_if_few(most)

    def explain(self, reading: Reading) -> str | None:
        with contextlib.suppress(CloudError):
            found = self.rest.get("/messages", self.microversion, resource_uuid=reading["id"])
            if messages := found["messages"]:
                return str(max(messages, key=lambda one: one["created_at"])["user_message"])
        return None


class Snapshots(_CinderCollection):
    noun, path, key, constraint = "volume snapshot", "/snapshots", "snapshot", "cinder.snapshot"
    filters = ("name", "volume_id")

    def of(self, volume_id: str) -> list[Reading]:
        return self.matching(volume_id=volume_id)


class Backups(_CinderCollection):
    noun, path, key, constraint = "volume backup", "/backups", "backup", "cinder.backup"
    filters = ("name", "volume_id")
    status: ClassVar[Status] = Status(
        ready=("available",),
        busy=("creating", "restoring"),
        failed=("error", "error_deleting", "deleted"),
        deleting=("deleting",),
    )

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        """Update a backup. An old Cinder cannot, so nothing is done and the backup keeps its marker."""
        if self.microversion >= _BACKUP_UPDATES:
            super().update(object_id, fields)

    def explain(self, reading: Reading) -> str | None:
        return reading.get("fail_reason")


class VolumeTypes(_CinderCollection):
    """Cinder's volume types. `update` also takes the complete `extra_specs` and list of `projects`."""

    noun, path, key, constraint = "volume type", "/types", "volume_type", "cinder.vtype"
    plural, detail, filters, in_project = "volume_types", "", (), False

    def default(self) -> Reading:
        return self.fetch("default")

    def listed(self, **query: Any) -> Iterable[Reading]:
        # Without the filter, an administrator is shown no private type.
        return super().listed(is_public="None")

    def named(self, name: str) -> Iterable[Reading]:
        return self.matching()

    def create(self, fields: Mapping[str, Any]) -> Reading:
        # Only here does Cinder spell it the long way.
        names = {"is_public": "os-volume-type-access:is_public"}
        return super().create({names.get(name, name): value for name, value in fields.items()})

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        own = dict(fields)
        specs, projects = own.pop("extra_specs", None), own.pop("projects", None)
        # A type has projects only while it is private, but does not forget them.
        if own.get("is_public"):
            self._set_projects(object_id, ())
        if own:
            super().update(object_id, own)
        if projects is not None:
            self._set_projects(object_id, projects)
        if specs:
            body = {"extra_specs": specs}
            self.request("POST", object_id, "extra_specs", body=body, repeatable=True)
        for key in () if specs is None else self.show(object_id)["extra_specs"].keys() - specs:
            with contextlib.suppress(NotFound):
                self.request("DELETE", object_id, "extra_specs", key)

    def projects(self, type_id: str) -> list[str]:
        """The ids of the projects that may use a private type."""
        if self.show(type_id)["is_public"]:
            return []
        listed = self.request("GET", type_id, "os-volume-type-access")["volume_type_access"]
        return sorted(access["project_id"] for access in listed)

    def _set_projects(self, type_id: str, wanted: Iterable[str]) -> None:
        present = set(self.projects(type_id))
        for project in sorted(present.symmetric_difference(wanted)):
            action = "removeProjectAccess" if project in present else "addProjectAccess"
            # Cinder answers with these errors if the request is sent again after a lost reply.
            with contextlib.suppress(NotFound if project in present else Conflict):
                body = {action: {"project": project}}
                self.request("POST", type_id, "action", body=body, repeatable=True)


class _AsEncryptionId(MarkerStrategy):
    """Uses the marker as the encryption's id, which Cinder lets the client choose."""

    def put(self, fields: Mapping[str, Any], marker: Marker) -> dict[str, Any]:
        return {**fields, "encryption_id": str(uuid.UUID(marker.attempt))}

    def bears(self, record: Mapping[str, Any], marker: Marker) -> bool:
        return self.put({}, marker).items() <= record.items()


class Encryptions(RestCollection):
    """The encryption of one volume type, if it has one."""

    noun, service, path, key = "encryption", "block-storage", "/types/{}/encryption", "encryption"
    marker = _AsEncryptionId()

    def listed(self, **query: Any) -> Iterable[Reading]:
        return filter(None, [self.request("GET")])

    def normalised(self, record: Reading) -> Reading:
        return {**record, "id": self.parents[0]}

    def fetch(self, object_id: str) -> Reading:
        if found := self.matching():
            return found[0]
        raise NotFound(f"volume type {object_id} has no encryption")
