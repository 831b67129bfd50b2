"""The resource types OS::Cinder::QoSSpecs and OS::Cinder::QoSAssociation."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from heatlite.plugin import (
    ByFields,
    Impact,
    InvalidValue,
    NotFound,
    Resource,
    RestCollection,
    RestResource,
    Schema,
    find_id,
    is_known,
    known_ids,
    patiently,
    prop,
)
from heatlite.plugin.collections import VolumeTypes
from heatlite.resources.claims import KeepsClaims
from heatlite.scheduler import Task

#: The default consumer. Cinder takes it among the specs, shows it beside them, and cannot unset it.
_USUAL_CONSUMER = {"consumer": "back-end"}


class QosSpecs(RestCollection):
    service, path, key, noun = "block-storage", "/qos-specs", "qos_specs", "QoS specification"
    constraint, filters, in_project, marker = "cinder.qos_specs", (), False, ByFields("name")

    def create(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return super().create({**fields["specs"], "name": fields["name"]})

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        """Replace all of the `specs`. It can be repeated after a lost reply."""
        super().update(object_id, _USUAL_CONSUMER | fields["specs"])
        if keys := sorted(self.fetch(object_id)["specs"].keys() - fields["specs"]):
            self.request("PUT", object_id, "delete_keys", body={"keys": keys}, repeatable=False)

    def delete(self, object_id: str) -> None:
        with contextlib.suppress(NotFound):
            self.request("DELETE", object_id, params={"force": True})

    def types(self, specs_id: str) -> list[str]:
        return [x["id"] for x in self.request("GET", specs_id, "associations")["qos_associations"]]


class QoSSpecs(RestResource, KeepsClaims):
    """Limits on the traffic of volumes. It needs an administrator.

    Deleting it takes it off every volume type.
    """

    collection = QosSpecs
    loss = Impact.INTERRUPTS

    class Properties(Schema):
        name: str | None = prop("Its name, which is unique in the cloud.", default=None)
        specs: dict[str, Any] = prop(
            "The limits, such as read_iops_sec, and the consumer that enforces them.",
            update=True,
            shared=True,
        )

    def validate(self) -> None:
        if isinstance(self.props.specs, dict) and "name" in self.props.specs:
            raise InvalidValue("Cinder would take this key for the name", "specs", "name")

    def claims(self) -> list[str]:
        name = self.props.name
        return [f"the QoS specification name {name}"] if is_known(name) and name else []

    def field_value(self, name: str, value: Any) -> Any:
        if name == "specs":
            return {key: str(item) for key, item in (value or {}).items()}
        return super().field_value(name, value)

    def actual_fields(self) -> dict[str, Any]:
        record = self.record()
        consumer = {"consumer": record["consumer"]}
        is_stated = consumer != _USUAL_CONSUMER or "consumer" in self.props.specs
        return {"specs": record["specs"] | (consumer if is_stated else {})}

    def change(self, call: Callable[[], Any]) -> Task:
        """Make the call without retrying a conflict, which means that the name is taken."""
        return patiently(call, looks_first=True, passing=lambda error: False)


class QoSAssociation(Resource):
    """Applies QoS specs to volume types. Other types that have the same specs are left alone."""

    service = QosSpecs.service
    resumable = True

    class Properties(Schema):
        qos_specs: str = prop("The name or id of the specs.", refers=QosSpecs)
        volume_types: list[str] = prop("The volume types.", update=True, refers=VolumeTypes)

    def claims(self) -> set[str]:
        """Claim each volume type, since a type can have only one set of specs."""
        types = self.props.volume_types if isinstance(self.props.volume_types, list) else []
        return {_claim(one) for one in (*types, *known_ids(self, types))}

    def is_healthy(self) -> bool:
        return bool(self.recall("specs") and self._specs.get(self.recall("specs")))

    def drift(self) -> dict[str, Any]:
        actual, given = set(self._specs.types(self.recall("specs"))), self.props.volume_types
        kept = [one for one in given if actual.issuperset(known_ids(self, one))]
        return {} if kept == given else {"volume_types": kept}

    def handle_adopt(self) -> None:
        if not self.props.given():
            raise InvalidValue("an association has no id in Cinder: give its properties")
        self.host.data["specs"] = find_id(self, QosSpecs, self.props.qos_specs)
        self.remember("types", sorted({*self.recall("types", ()), *self._wanted()}))

    def handle_create(self) -> None:
        # Store the types before associating them, so that a delete finds all of them.
        self.handle_adopt()
        self.physical_id = self.physical_id or self.host.unique_id
        self._unlink({*self.recall("types")} - {*self._wanted()})
        for type_id in self._wanted():
            self.cloud.storage.client.qos_specs.associate(self.recall("specs"), type_id)

    handle_reclaim = handle_create

    def handle_update(self, before: Any, changed: set[str]) -> None:
        self.handle_create()

    def handle_release(self, contested: set[str]) -> None:
        """Take the specs off the `contested` volume types, which another association wants."""
        named = [one for one in self.props.volume_types if _claim(one) in contested]
        held = self.recall("types", ())
        self._unlink({x for x in held if _claim(x) in contested or x in known_ids(self, named)})

    def handle_delete(self) -> None:
        self._unlink({*self.recall("types", ())})

    def handle_check(self) -> None:
        if self.drift():
            raise NotFound("a volume type no longer has the QoS specs")

    @property
    def _specs(self) -> QosSpecs:
        return self.cloud.collection(QosSpecs)

    def _wanted(self) -> list[str]:
        return [find_id(self, VolumeTypes, one) for one in self.props.volume_types]

    def _unlink(self, type_ids: set[str]) -> None:
        for type_id in sorted(type_ids):
            with contextlib.suppress(NotFound):
                self.cloud.storage.client.qos_specs.disassociate(self.recall("specs"), type_id)
            self.remember("types", [one for one in self.recall("types") if one != type_id])


def _claim(volume_type: Any) -> str:
    return f"the QoS specs of volume type {volume_type}"
