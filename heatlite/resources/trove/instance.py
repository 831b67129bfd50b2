"""The resource type OS::Trove::Instance, a database server with its databases and users."""

import contextlib
from typing import Any

from heatlite.plugin import (
    CloudError,
    Difference,
    Impact,
    InvalidValue,
    NotKnownYet,
    Schema,
    attribute,
    is_known,
    is_set,
    prop,
)
from heatlite.resources.trove.api import Flavors, Instances
from heatlite.resources.trove.base import Nic, TroveResource
from heatlite.resources.trove.contents import Contents, Database, User
from heatlite.scheduler import Task, sleep


def _access(props: Any) -> set[tuple[str, ...]]:
    """Return each login with each database that it opens, or none if the users are not known."""
    users = props.users if is_known(props.as_dict()["users"]) else []
    return {(x.name, x.host, x.password, name) for x in users for name in x.databases}


class Instance(TroveResource):
    """A database server. Deleting it, or removing one of its `databases`, erases data.

    An update deletes only the databases and users that were removed from the template. Others are
    left alone, and are not drift. A smaller `size` is refused, and so is a new character set or
    collation for an existing database. A replica is resized to its `flavor` and `size` once it is
    built. Removing a user or a grant, or changing a password, interrupts that user.
    """

    collection = Instances
    renamed = {"flavor": "flavorRef", "size": "volume"}
    attributes_altered_by = {"href": (), "hostname": ()}

    class Properties(Schema):
        name: str | None = prop("Its name.", default=None, max=255, update=True)
        flavor: str = prop("Its flavor.", refers=Flavors, update=True)
        size: int = prop("Its volume's size in GiB. It can only grow.", min=1, max=150, update=True)
        datastore_type: str | None = prop("The kind of database.", default=None, max=255)
        datastore_version: str | None = prop("The version of that.", default=None, max=255)
        networks: list[Nic] = prop("The one network that it is on.", default=[], max=1)
        availability_zone: str | None = prop("Its availability zone.", default=None)
        databases: list[Database] = prop("Its databases.", default=[], update=True)
        users: list[User] = prop("Its users.", default=[], update=True)
        restore_point: str | None = prop("The id of a backup to start from.", default=None)
        replica_of: str | None = prop(
            "The instance to follow, whose datastore it gets.", default=None, refers=Instances
        )
        replica_count: int | None = prop(
            "Only 1: for more replicas, use a ResourceGroup.", default=None, min=1, max=1
        )

    @attribute("hostname", "string")
    def hostname(self) -> str | None:
        """Its host name, or its first address in a cloud that gives no names."""
        record = self.record()
        return record.get("hostname") or next(iter(record.get("ip", ())), None)

    @attribute("href", "string")
    def href(self) -> str | None:
        """Its URL in Trove's API."""
        return next((x["href"] for x in self.record()["links"] if x["rel"] == "self"), None)

    def validate(self) -> None:
        props = self.props
        with contextlib.suppress(NotKnownYet):
            if props.datastore_version and not props.datastore_type:
                raise InvalidValue("datastore_version needs datastore_type", "datastore_version")
            names = [one.name for one in props.databases]
            used = [name for user in props.users for name in user.databases]
            if is_known([names, used]) and (unknown := sorted(set(used) - set(names))):
                raise InvalidValue(f"{unknown[0]!r} is not among its databases", "users")
            logins = [(one.name, one.host) for one in props.users]
            for name, keys in (("databases", names), ("users", logins)):
                if is_known([*keys]) and len(keys) > len(set(keys)):
                    raise InvalidValue(f"one of its {name} is given twice", name)
                if keys and is_set(props.replica_of):
                    raise InvalidValue(f"a replica has the {name} of its source", name)

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        if is_known(after.size) and after.size < self.props.size:
            cause = f"its volume cannot shrink from {self.props.size} GiB"
            raise InvalidValue(cause, "size", kind="grown")
        if "databases" in changed:
            if not is_known(wanted := after.as_dict()["databases"]):
                return Impact.ERASES
            kept = {one["name"]: one for one in wanted}
            for old in self.props.databases:
                if kept.get(old.name, old.as_dict()) != old.as_dict():
                    cause = f"Trove cannot change the character set or collation of {old.name!r}"
                    raise InvalidValue(cause, "databases")
            if any(old.name not in kept for old in self.props.databases):
                return Impact.ERASES
        if "users" in changed and not _access(self.props) <= _access(after):
            return Impact.INTERRUPTS
        return Impact.INTERRUPTS if changed & {"flavor", "size"} else Impact.NONE

    def field_value(self, name: str, value: Any) -> Any:
        return {"size": value} if name == "size" else super().field_value(name, value)

    def actual_fields(self) -> dict[str, Any]:
        record = self.record()
        return {"name": record["name"], "flavorRef": record["flavor"]["id"]} | (
            {"volume": {"size": record["volume"]["size"]}} if "volume" in record else {}
        )

    def property_value(self, name: str, actual: Any) -> Any:
        return actual["size"] if name == "size" else super().property_value(name, actual)

    def drift(self) -> dict[str, Any]:
        drift = super().drift()
        if drift.get("size", 0) > self.props.size:
            drift["size"] = Difference(drift["size"], obstacle="a volume cannot shrink")
        if self.record()["status"] in self.objects.status.ready:
            try:
                drift |= self._contents_drift()
            except CloudError as error:
                # Only a database that is running can be asked.
                if error.status != 422:
                    raise
        return drift

    def _contents_drift(self) -> dict[str, Any]:
        props, contents = self.props, Contents(self.cloud, self.physical_id)
        drift: dict[str, Any] = {}
        if props.databases and {x.name for x in props.databases} - (names := contents.databases()):
            drift["databases"] = [{"name": name} for name in sorted(names)]
        grants = contents.grants() if props.users else {}
        if any(grants.get((x.name, x.host)) != set(x.databases) for x in props.users):
            drift["users"] = [
                {"name": name, "host": host, "databases": sorted(granted)}
                for (name, host), granted in grants.items()
            ]
        return drift

    def handle_create(self) -> Task:
        props = self.props
        datastore = {"type": props.datastore_type, "version": props.datastore_version}
        fields = self.fields(["name", "availability_zone", "replica_of", "databases"]) | {
            "users": [one.body() for one in props.users],
            "nics": self.nics(props.networks),
            "restorePoint": props.restore_point and {"backupRef": props.restore_point},
        }
        if not props.replica_of:
            fields |= self.fields(["flavor", "size"])
            fields["datastore"] = {key: value for key, value in datastore.items() if value}
        yield from self.create_object({key: value for key, value in fields.items() if value})
        # A replica begins with the flavor and size of its source.
        for name in ("flavor", "size") if props.replica_of else ():
            yield from self._resize(name)

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        props, contents = self.props, Contents(self.cloud, self.physical_id)
        yield from self.objects.until_ready(self.physical_id)
        yield from self.put(self.fields(changed & {"name"}))
        for name in sorted(changed & {"flavor", "size"}):
            yield from self._resize(name)
        if "databases" in changed:
            yield from self.change(
                lambda: contents.set_databases(before.databases, props.databases)
            )
            yield from self._until_guest_has("databases")
        if "users" in changed:
            yield from self._set_users(contents, before.users)

    def _set_users(self, contents: Contents, before: list[User]) -> Task:
        """Make the users match, and delete also those that a failed update has made."""
        own = {(one.name, one.host) for one in (*before, *self.props.users)}
        own |= {(name, host) for name, host in self.recall("users_under_way", ())}
        self.remember("users_under_way", sorted(map(list, own)))
        yield from self.change(lambda: contents.set_users(own, self.props.users))
        yield from self._until_guest_has("users")
        self.remember("users_under_way", [])

    def _until_guest_has(self, name: str) -> Task:
        """Wait until a change of `databases` or `users` shows: Trove does not wait for its guest."""
        for _ in range(30):
            if name not in self._contents_drift():
                return
            yield from sleep(2)
        raise self.objects.explained(self.record(), f"has not taken the change of its {name}")

    def _resize(self, name: str) -> Task:
        objects, own_id, wanted = self.objects, self.physical_id, self.fields([name])

        def send() -> None:
            is_busy = objects.get(own_id)["status"] == "RESIZE"
            if not (is_busy or wanted.items() <= self.actual_fields().items()):
                objects.request("POST", own_id, "action", body={"resize": wanted})

        yield from self.change(send)
        record = yield from objects.until_ready(own_id)
        # After a resize that fails, it is ready again as it was.
        if not wanted.items() <= self.actual_fields().items():
            raise objects.explained(record, f"has kept its former {name}")
