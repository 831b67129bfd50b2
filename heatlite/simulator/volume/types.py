"""Simulated Cinder's volume types, with their extra specs, project access and encryption."""

import uuid

from heatlite.simulator.api import Refusal, Request, checked, metadata, strict, text, truth
from heatlite.simulator.collection import REQUIRED, UNSET, Collection, Filters, Unique
from heatlite.simulator.volume.base import API
from heatlite.simulator.world import Document, World, public

DEFAULT_TYPE = "__DEFAULT__"
_IS_PUBLIC = "os-volume-type-access:is_public"


def of_type(world: World, name_or_id: str) -> Document:
    """The fields of a volume that follow from its type."""
    found = world.named("volume_types", name_or_id)
    if found is None:
        raise Refusal(404, f"Volume type with name {name_or_id} could not be found.")
    return {
        "volume_type": found["name"],
        "volume_type_id": found["id"],
        "multiattach": found["extra_specs"].get("multiattach") == "<is> True",
        "encrypted": world.get("encryptions", found["id"]) is not None,
    }


def _require_unused(world: World, volume_type: Document, message: str) -> None:
    if world.where("volumes", "volume_type_id", volume_type["id"]):
        raise Refusal(400, message)


def _settle(world: World, volume_type: Document, before: Document) -> None:
    # An update leaves alone what it gives as null.
    volume_type.update({key: value for key, value in before.items() if volume_type[key] is None})
    text("name", volume_type["name"], 1)
    metadata(volume_type["extra_specs"])
    volume_type["is_public"] = truth(volume_type["is_public"])


def _release(world: World, volume_type: Document) -> None:
    _require_unused(world, volume_type, "Target volume type is still in use.")
    if volume_type["name"] == DEFAULT_TYPE:
        raise Refusal(400, "The default volume type cannot be deleted.")
    if encryption := world.get("encryptions", volume_type["id"]):
        world.remove(encryption)


@API.route("GET", "/types/default")
def _default(world: World, request: Request) -> Document:
    return TYPES.show(world, request, world.where("volume_types", "name", DEFAULT_TYPE)[0])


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
    settle=_settle,
    release=_release,
)


@API.route("POST", "/types/{volume_types}/extra_specs")
def _set_specs(world: World, request: Request, volume_type: Document) -> Document:
    volume_type["extra_specs"] |= metadata(
        strict("body", request.body, "extra_specs")["extra_specs"]
    )
    return dict(request.body)


@API.route("DELETE", "/types/{volume_types}/extra_specs/{key}", 202)
def _unset_spec(world: World, request: Request, volume_type: Document, key: str) -> None:
    if volume_type["extra_specs"].pop(key, None) is None:
        raise Refusal(404, f"Volume Type {volume_type['id']} has no extra specs with key {key}.")


@API.route("GET", "/types/{volume_types}/os-volume-type-access")
def _access(world: World, request: Request, volume_type: Document) -> Document:
    if volume_type["is_public"]:
        raise Refusal(404, "Access list not available for public volume types.")
    own, projects = {"volume_type_id": volume_type["id"]}, volume_type.get("_projects", ())
    return {"volume_type_access": [{**own, "project_id": project} for project in projects]}


@API.route("POST", "/types/{volume_types}/action", 202)
def _change_access(world: World, request: Request, volume_type: Document) -> None:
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
def _encryption(world: World, request: Request, volume_type: Document) -> Document:
    found = world.get("encryptions", volume_type["id"]) or {}
    return {("volume_type_id" if k == "id" else k): v for k, v in public(found).items()}


@API.route("POST", "/types/{volume_types}/encryption")
def _encrypt(world: World, request: Request, volume_type: Document) -> Document:
    given = checked(request, "encryption", "provider control_location", None)
    _require_unused(world, volume_type, "Cannot create encryption specs. Volume type in use.")
    if world.get("encryptions", volume_type["id"]):
        raise Refusal(400, f"Volume type encryption for type {volume_type['id']} already exists.")
    defaults = {"encryption_id": str(uuid.uuid4()), "cipher": None, "key_size": None}
    world.add("encryptions", defaults | given | {"id": volume_type["id"]})
    return {"encryption": given}


@API.route("PUT", "/types/{volume_types}/encryption/{any}")
def _reencrypt(world: World, request: Request, volume_type: Document, _: str) -> Document:
    given = checked(request, "encryption", "", None)
    _require_unused(world, volume_type, "Cannot update encryption specs. Volume type in use.")
    API.need(world, "encryptions", volume_type["id"]).update(public(given), id=volume_type["id"])
    return {"encryption": given}


@API.route("DELETE", "/types/{volume_types}/encryption/{any}", 202)
def _decrypt(world: World, request: Request, volume_type: Document, _: str) -> None:
    _require_unused(world, volume_type, "Cannot delete encryption specs. Volume type in use.")
    world.remove(API.need(world, "encryptions", volume_type["id"]))
