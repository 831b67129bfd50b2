"""Simulated Cinder's QoS specs and their volume types, as in cinder/api/contrib/qos_specs_manage.py.

The `_QosSpecs(...)` call below declares the object's fields and REST routes.
"""

from heatlite.simulator.api import Refusal, Request, checked, metadata, truth
from heatlite.simulator.collection import REQUIRED, Collection, Unique
from heatlite.simulator.state import CloudState, Document
from heatlite.simulator.volume.base import API


class _QosSpecs(Collection):
    """QoS specs, whose requests give the specs next to the name."""

    api = API

    def given(self, request: Request, is_new: bool) -> Document:
        """Return a request's `name` and `consumer`, with every other key under `specs`."""
        specs = metadata(checked(request, "qos_specs", "name" if is_new else "", None))
        own = {key: specs.pop(key) for key in ("name", "consumer") if key in specs}
        if own.get("consumer", "both") not in ("front-end", "back-end", "both"):
            raise Refusal(400, "Invalid qos specs: unknown consumer")
        return own | {"specs": specs}

    def put(self, cloud: CloudState, request: Request, *parts: Document) -> Document:
        given = self.given(request, False)
        self.update(cloud, parts[0], **given | {"specs": parts[0]["specs"] | given["specs"]})
        return dict(request.body)

    def destroy(self, cloud: CloudState, request: Request, *parts: Document) -> None:
        for volume_type in _types(cloud, parts[0]):
            if not truth(request.parameter("force")):
                raise Refusal(400, "Qos specs still in use.")
            del volume_type["_qos"]
        super().destroy(cloud, request, *parts)


_QosSpecs(
    "qos_specs",
    "QoS spec",
    path="/qos-specs",
    key="qos_specs",
    created=200,
    deleted=202,
    create_only={"name": REQUIRED},
    fields={"consumer": "back-end", "specs": {}},
    unique=Unique("name", "QoS Specs {name} already exists."),
)


def _types(cloud: CloudState, specs: Document) -> list[Document]:
    return cloud.where("volume_types", "_qos", specs["id"])


@API.route("PUT", "/qos-specs/{qos_specs}/delete_keys", 202)
def _delete_keys(cloud: CloudState, request: Request, specs: Document) -> None:
    for key in checked(request, None, "keys")["keys"]:
        if specs["specs"].pop(key, None) is None:
            raise Refusal(400, f"QoS spec {specs['id']} has no spec with key {key}.")


@API.route("GET", "/qos-specs/{qos_specs}/associations")
def _associations(cloud: CloudState, request: Request, specs: Document) -> Document:
    kind = {"association_type": "volume_type"}
    found = [{**kind, "name": one["name"], "id": one["id"]} for one in _types(cloud, specs)]
    return {"qos_associations": found}


@API.route("GET", "/qos-specs/{qos_specs}/associate", 202)
def _associate(cloud: CloudState, request: Request, specs: Document) -> None:
    volume_type = API.need(cloud, "volume_types", request.parameter("vol_type_id") or "")
    if volume_type.setdefault("_qos", specs["id"]) != specs["id"]:
        raise Refusal(400, f"Type {volume_type['id']} is already associated with another qos specs")


@API.route("GET", "/qos-specs/{qos_specs}/disassociate", 202)
def _disassociate(cloud: CloudState, request: Request, specs: Document) -> None:
    volume_type = API.need(cloud, "volume_types", request.parameter("vol_type_id") or "")
    if volume_type.get("_qos") == specs["id"]:
        del volume_type["_qos"]
