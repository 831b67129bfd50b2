"""Simulated Cinder's volume types, with their extra specs, project access and encryption.

The `_Types(...)` call below declares the object's fields and REST routes.
"""

import uuid

from heatlite.simulator.api import Refusal, Request, checked, metadata, strict, text, truth
from heatlite.simulator.collection import REQUIRED, UNSET, Collection, Filters, Unique
from heatlite.simulator.state import CloudState, Document, public
from heatlite.simulator.volume.base import API

DEFAULT_TYPE = "__DEFAULT__"
_IS_PUBLIC = "os-volume-type-access:is_public"


def of_type(cloud: CloudState, name_or_id: str) -> Document:
    """The fields of a volume that follow from its type."""
    found = cloud.named("volume_types", name_or_id)
    if found is None:
        raise Refusal(404, f"Volume type with name {name_or_id} could not be found.")
    return {
        "volume_type": found["name"],
        "volume_type_id": found["id"],
        "multiattach": found["extra_specs"].get("multiattach") == "<is> True",
        "encrypted": cloud.get("encryptions", found["id"]) is not None,
    }


def _require_unused(cloud: CloudState, volume_type: Document, message: str) -> None:
    if cloud.where("volumes", "volume_type_id", volume_type["id"]):
        raise Refusal(400, message)


def _validate(cloud: CloudState, volume_type: Document, before: Document) -> None:
    # An update leaves alone what it gives as null.
    volume_type.update({key: value for key, value in before.items() if volume_type[key] is None})
    text("name", volume_type["name"], 1)
    metadata(volume_type["extra_specs"])
    volume_type["is_public"] = truth(volume_type["is_public"])


def _before_delete(cloud: CloudState, volume_type: Document) -> None:
    _require_unused(cloud, volume_type, "Target volume type is still in use.")
    if volume_type["name"] == DEFAULT_TYPE:
        raise Refusal(400, "The default volume type cannot be deleted.")
    if encryption := cloud.get("encryptions", volume_type["id"]):
        cloud.remove(encryption)


@API.route("GET", "/types/default")
def _default(cloud: CloudState, request: Request) -> Document:
    return TYPES.show(cloud, request, cloud.where("volume_types", "name", DEFAULT_TYPE)[0])


class _Types(Collection):
    """Volume types. A list shows only the public ones, unless it asks for others."""

    api = API

    def filters(self, request: Request, asked: Filters) -> Filters:
        wanted = request.parameter("is_public") or "true"
        return {} if wanted.lower() == "none" else {"is_public": [str(truth(wanted))]}


TYPES = _Types(
    "volume_types",
    "Volume type",
    path="/types",
    created=200,
    deleted=202,
    fields={"name": REQUIRED, "description": None},
    create_only={"extra_specs": {}, _IS_PUBLIC: UNSET},
    update_only={"is_public": True},
    aliases={_IS_PUBLIC: "is_public"},
    unique=Unique("name", "Volume Type {name} already exists."),
    validate=_validate,
    before_delete=_before_delete,
)


@API.route("POST", "/types/{volume_types}/extra_specs")
def _set_specs(cloud: CloudState, request: Request, volume_type: Document) -> Document:
    volume_type["extra_specs"] |= metadata(
        strict("body", request.body, "extra_specs")["extra_specs"]
    )
    return dict(request.body)


@API.route("DELETE", "/types/{volume_types}/extra_specs/{key}", 202)
def _unset_spec(cloud: CloudState, request: Request, volume_type: Document, key: str) -> None:
    if volume_type["extra_specs"].pop(key, None) is None:
        raise Refusal(404, f"Volume Type {volume_type['id']} has no extra specs with key {key}.")


@API.route("GET", "/types/{volume_types}/os-volume-type-access")
def _access(cloud: CloudState, request: Request, volume_type: Document) -> Document:
    if volume_type["is_public"]:
        raise Refusal(404, "Access list not available for public volume types.")
    own, projects = {"volume_type_id": volume_type["id"]}, volume_type.get("_projects", ())
    return {"volume_type_access": [{**own, "project_id": project} for project in projects]}


@API.route("POST", "/types/{volume_types}/action", 202)
def _change_access(cloud: CloudState, request: Request, volume_type: Document) -> None:
    [action] = request.body
    project = checked(request, action, "project")["project"]
    projects = volume_type.setdefault("_projects", [])
    adds = {"addProjectAccess": True, "removeProjectAccess": False}[action]
    if volume_type["is_public"]:
        raise Refusal(400, "Type access modification is not applicable to public volume type.")
    if adds == (project in projects):
        status, fact = (409, "already exists") if adds else (404, "not found")
        raise Refusal(status, f"Volume type access for {project} {fact}.")
    (projects.append if adds else projects.remove)(project)


@API.route("GET", "/types/{volume_types}/encryption")
def _encryption(cloud: CloudState, request: Request, volume_type: Document) -> Document:
    found = cloud.get("encryptions", volume_type["id"]) or {}
    return {("volume_type_id" if k == "id" else k): v for k, v in public(found).items()}


@API.route("POST", "/types/{volume_types}/encryption")
def _encrypt(cloud: CloudState, request: Request, volume_type: Document) -> Document:
    given = checked(request, "encryption", "provider control_location", None)
    _require_unused(cloud, volume_type, "Cannot create encryption specs. Volume type in use.")
    if cloud.get("encryptions", volume_type["id"]):
        raise Refusal(400, f"Volume type encryption for type {volume_type['id']} already exists.")
    defaults = {"encryption_id": str(uuid.uuid4()), "cipher": None, "key_size": None}
    cloud.add("encryptions", defaults | given | {"id": volume_type["id"]})
    return {"encryption": given}


@API.route("PUT", "/types/{volume_types}/encryption/{any}")
def _reencrypt(cloud: CloudState, request: Request, volume_type: Document, _: str) -> Document:
    given = checked(request, "encryption", "", None)
    _require_unused(cloud, volume_type, "Cannot update encryption specs. Volume type in use.")
    API.need(cloud, "encryptions", volume_type["id"]).update(public(given), id=volume_type["id"])
    return {"encryption": given}


@API.route("DELETE", "/types/{volume_types}/encryption/{any}", 202)
def _decrypt(cloud: CloudState, request: Request, volume_type: Document, _: str) -> None:
    _require_unused(cloud, volume_type, "Cannot delete encryption specs. Volume type in use.")
    cloud.remove(API.need(cloud, "encryptions", volume_type["id"]))
