"""The resource types for DNS: OS::Designate::Zone and OS::Designate::RecordSet."""

import contextlib
from collections.abc import Iterable
from typing import Any

from heatlite.plugin import (
    Found,
    Impact,
    Input,
    InvalidValue,
    Inventory,
    NotFound,
    Ref,
    RestResource,
    Schema,
    field_attribute,
    find_id,
    is_known,
    known_ids,
    prop,
)
from heatlite.resources.claims import KeepsClaims
from heatlite.resources.designate.api import LONGEST_DESCRIPTION, AllRecordSets, RecordSets, Zones
from heatlite.resources.neutron.delete_before_replace import DeleteBeforeReplace
from heatlite.scheduler import Task

_TYPES = (
    *("A", "AAAA", "CNAME", "MX", "SRV", "TXT", "SPF"),
    *("NS", "PTR", "SSHFP", "SOA", "CAA", "CERT", "NAPTR"),
)
#: Designate's `default_ttl`, which its API does not tell.
_USUAL_TTL = 3600


def _description() -> Any:
    text = "Text shown in the cloud."
    return prop(text, default=None, max=LONGEST_DESCRIPTION, update=True, blank="")


def _ttl(whose: str, **options: Any) -> Any:
    text = f"Seconds for which resolvers may keep {whose}."
    return prop(text, default=None, min=1, max=2**31 - 1, update=True, **options)


def _name_input(zone: dict[str, Any]) -> Input:
    text = (
        "Domain name of the DNS zone, with the final dot. A cloud can have only one of that name."
    )
    return Input(f"{zone['name']} name", zone["name"], text)


class _Published(RestResource):
    """The base of zones and record sets, whose create also waits for the change of description."""

    def handle_create(self) -> Task:
        yield from super().handle_create()
        if self.props.description:
            # Replacing the marker with the description is an update, so wait for it.
            yield from self.objects.until_ready(self.physical_id)


class Zone(_Published, KeepsClaims):
    """A DNS zone. Deleting it erases all of its records, whoever made them.

    A zone in `ERROR` fails the action but is not replaced, because Designate tries its name servers
    again. A replacement under the same name is refused: remove the zone in one update, and add the
    new one in the next. Removing `ttl` restores the value that the cloud first gave the zone, or
    else 3600.

    Secondary zones have been tested on the simulator only.
    """

    collection = Zones
    discoverable = True
    loss = Impact.ERASES

    class Properties(Schema):
        name: str = prop("Its domain name, with the final dot.", max=255)
        type: str = prop(
            "Whether Designate holds the records, or copies them from `primaries`.",
            default="PRIMARY",
            choices=["PRIMARY", "SECONDARY"],
        )
        email: str | None = prop("Whom to contact. A primary needs it.", default=None, update=True)
        ttl: int | None = _ttl("a primary zone's records", blank=_USUAL_TTL)
        description: str | None = _description()
        primaries: list[Any] | None = prop(
            "The servers that a secondary zone copies.", default=None, update=True, field="masters"
        )
        masters: list[Any] | None = prop(
            "A former name.", default=None, update=True, successor="primaries"
        )
        attributes: dict[str, Any] | None = prop("Hints for choosing its pool.", default=None)

    serial = field_attribute("serial", "string", "The zone's serial number.")

    def validate(self) -> None:
        kind, given = self.props.type, self.props.given()
        if not is_known(kind):
            return
        is_primary = kind == "PRIMARY"
        needed = "email" if is_primary else "primaries"
        if is_known(given.get(needed)) and not given.get(needed):
            raise InvalidValue(f"a {kind} zone needs {needed!r}")
        for name in ("primaries",) if is_primary else ("email", "ttl"):
            if is_known(given.get(name)) and given.get(name):
                raise InvalidValue(f"a {kind} zone takes no {name!r}", name)

    def claims(self) -> list[str]:
        """Tell the plan that only one zone can have the name, unless `attributes` choose a pool."""
        # Each pool may have a zone of that name.
        name, hints = self.props.name, self.props.attributes
        return [f"the DNS zone {name}"] if name and is_known([name, hints]) and not hints else []

    def release_obstacle(self, contested: set[str]) -> str | None:
        """Refuse to free the name for a replacement, since that would erase the zone's records."""
        if self.exists():
            return "remove the zone in one update, and add its successor in the next"
        return None

    def field_value(self, name: str, value: Any) -> Any:
        if name == "primaries" and value:
            # Designate shows an address without the usual port.
            return [str(one).removesuffix(":53") for one in value]
        if name == "attributes" and value:
            return {key: str(item) for key, item in value.items()}
        return value or None

    def blank(self, name: str) -> Any:
        """Return the value of a property that is not set. For `ttl`, that is the zone's first TTL."""
        return self.recall("default_ttl", _USUAL_TTL) if name == "ttl" else super().blank(name)

    def handle_create(self) -> Task:
        yield from super().handle_create()
        self.handle_adopt()

    def handle_adopt(self) -> None:
        ttl = self.record()["ttl"]
        if self.props.ttl is None:
            self.remember("default_ttl", ttl)

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Write the zone's properties, with its name as a parameter."""
        super().describe_for_discovery(found, inventory)
        found.properties["name"] = _name_input(self.record())
        if self.props.type == "SECONDARY":
            found.properties = {
                k: v for k, v in found.properties.items() if k not in ("email", "ttl")
            }

    def drift(self) -> dict[str, Any]:
        drift = super().drift()
        if self.props.type == "SECONDARY":
            # Each zone transfer overwrites the TTL with the primary's.
            drift.pop("ttl", None)
        return drift


class RecordSet(_Published, DeleteBeforeReplace):
    """The DNS records of one name and type.

    If a replacement cannot exist beside it, as when an `A` record becomes a `CNAME`, the old
    records are deleted first, and the name does not resolve for a moment.
    """

    collection = RecordSets
    discoverable = True
    loss = Impact.INTERRUPTS

    class Properties(Schema):
        zone: str = prop("The zone that it is in.", refers=Zones, field=None)
        name: str | None = prop(
            "Its domain name. Without a final dot, the zone's name follows.", default=None, max=255
        )
        type: str = prop("The type of its records.", choices=_TYPES)
        records: list[Any] = prop("Each record's data, as in a zone file.", update=True)
        ttl: int | None = _ttl("the records, if not the zone's", blank=None)
        description: str | None = _description()

    @property
    def objects(self) -> Any:
        return self.cloud.collection(RecordSets, self._zone_id())

    def claims(self) -> list[str]:
        """Tell the plan that a zone has only one record set of each name and type."""
        zone, name, kind = self.props.zone, self.props.name, self.props.type
        if not (name and is_known([zone, name, kind])):
            return []
        # A CNAME shares its name with no other record.
        kinds = _TYPES if kind == "CNAME" else [kind]
        return [f"the {one} records of {name.lower()} in zone {zone}" for one in kinds]

    def lifetime_dependencies(self) -> list[str]:
        """Return the zone, which a retained record set keeps in the cloud."""
        return known_ids(self, self.recall("zone"), super().lifetime_dependencies())

    def marked_objects(self) -> Any:
        """Return the collection that lists record sets without needing their zone."""
        return self.cloud.collection(AllRecordSets)

    def field_value(self, name: str, value: Any) -> Any:
        if name == "records":
            return list(dict.fromkeys(map(str, value or ())))
        value = super().field_value(name, value)
        return self._in_full(value) if name == "name" else value

    def normalised_props(self, after: Any) -> Schema:
        """Also count a name as the same with or without its zone's, and in either case."""
        own: Any = super().normalised_props(after)
        if is_known(after.name) and own.name and after.name and own.name != after.name:
            with contextlib.suppress(NotFound):
                if self._in_full(own.name).lower() == self._in_full(after.name).lower():
                    return self.Properties(own.as_dict() | {"name": after.name})
        return own

    def handle_create(self) -> Task:
        self.remember("zone", self._zone_id())
        return super().handle_create()

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from self.recreate_if_released()
        yield from super().handle_update(before, changed)

    def handle_adopt(self) -> None:
        """Find and store the zone, which an external resource has no property to name."""
        objects = self.objects if self.props.zone else self.cloud.collection(AllRecordSets)
        for one in objects.matching():
            if one["id"] == self.physical_id:
                return self.remember("zone", one["zone_id"])
        raise NotFound(f"there is no record set {self.physical_id}")

    @classmethod
    def discover(cls, inventory: Inventory) -> Iterable[Found]:
        """Return the record sets of all the project's zones, from one request."""
        zones, listed = inventory.own(Zones), inventory.own(AllRecordSets).values()
        return [cls.found(inventory, x, zone=x["zone_id"]) for x in listed if x["zone_id"] in zones]

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Write the record set with its name relative to the zone, unless Designate made it."""
        super().describe_for_discovery(found, inventory)
        values, zone = found.properties, inventory.own(Zones)[self.props.zone]
        is_apex = found.name == zone["name"]
        if zone["type"] == "SECONDARY" or (is_apex and values["type"] in ("SOA", "NS")):
            found.left_out = "the cloud made it"
        found.noun = f"{values['type']} records"
        values["name"] = (
            _name_input(zone) if is_apex else found.name.removesuffix(f".{zone['name']}")
        )
        if values["type"] == "A":
            # The address of a floating IP in the template becomes a reference to that.
            values["records"] = [Ref(None, address) for address in values["records"]]

    def _in_full(self, name: str) -> str:
        if name.endswith("."):
            return name
        return f"{name}.{self.cloud.collection(Zones).show(self._zone_id())['name']}"

    def _zone_id(self) -> str:
        return self.recall("zone") or find_id(self, Zones, self.props.zone)
