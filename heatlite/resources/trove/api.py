"""The REST clients for Trove's instances, clusters and their contents, which its resource types use."""

from collections.abc import Mapping
from typing import Any

from heatlite.plugin import ByFields, RestCollection, Status


class _Trove(RestCollection):
    """The base of the clients for Trove's objects."""

    service, filters, list_has_details = "database", (), False
    # The servers and volumes behind an instance would keep a marker in their names.
    marker = ByFields("name")


class Flavors(_Trove):
    noun, path, key, id_key = "database flavor", "/flavors", "flavor", "str_id"
    constraint = "trove.flavor"

    def named(self, name: str) -> list[dict[str, Any]]:
        """Return all flavors as candidates, since an id may look like a name."""
        return self.matching()


class Instances(_Trove):
    noun, path, key = "database instance", "/instances", "instance"
    status = Status(
        ready=("ACTIVE", "HEALTHY", "RESTART_REQUIRED"),
        busy={"BUILD", "REBOOT", "RESIZE", "BACKUP", "PROMOTE", "EJECT", "UPGRADE", "DETACH"},
        failed=(),
        # SHUTDOWN is the status both of one that is stopped and of one that is being deleted.
        stuck={"ERROR", "FAILED", "BLOCKED", "SHUTDOWN"},
    )

    def explain(self, reading: Mapping[str, Any]) -> str | None:
        return reading.get("fault", {}).get("message")


class Databases(_Trove):
    """The databases inside one Trove instance."""

    noun, path, key = "database", "/instances/{}/databases", None


class Users(_Trove):
    """The database accounts inside one Trove instance."""

    noun, path, key = "database user", "/instances/{}/users", None


class Clusters(_Trove):
    noun, path, key = "database cluster", "/clusters", "cluster"
    status = Status(
        ready={"ACTIVE"}, busy={"BUILD", "BUSY"}, failed=(), deleting={"DELETING"}, stuck={"ERROR"}
    )

    def normalised(self, record: dict[str, Any]) -> dict[str, Any]:
        """Add a status, derived from the cluster's task and its instances: Trove gives none."""
        task, members = record["task"]["name"], {x.get("status") for x in record["instances"]}
        if task != "NONE":
            status = task if task == "DELETING" else "BUSY"
        elif members & {"ERROR", "FAILED"}:
            status = "ERROR"
        else:
            status = "ACTIVE" if members <= {"ACTIVE", "HEALTHY"} else "BUILD"
        return record | {"status": status}
