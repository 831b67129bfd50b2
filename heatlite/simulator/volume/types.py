"""Volume types, with their extra specs, projects and encryption."""

import uuid
from typing import Any

from heatlite.simulator.api import Refusal, Request, checked, metadata, text, truth
from heatlite.simulator.volume.base import API
from heatlite.simulator.world import Document, World, public

DEFAULT_TYPE = "__DEFAULT__"
_IS_PUBLIC = "os-volume-type-access:is_public"


def add_volume_type(world: World, name: str, **fields: Any) -> Document:
    defaults: Document = {"name": name, "description": None, "is_public": True, "extra_specs": {}}
    return world.add("volume_types", defaults | fields)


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


def _view(volume_type: Document) -> Document:
    return public(volume_type) | {_IS_PUBLIC: volume_type["is_public"]}


def _free_name(world: World, name: Any) -> str:
    if world.where("volume_types", "name", text("name", name, 1)):
        raise Refusal(409, f"Volume Type {name} already exists.")
    return str(name)


def _require_unused(world: World, volume_type: Document, message: str) -> None:
    if world.where("volumes", "volume_type_id", volume_type["id"]):
        raise Refusal(400, message)


@API.route("GET", "/types")
def _list(world: World, request: Request) -> Document:
    asked = request.parameter("is_public") or "true"
    shown = (True, False) if asked.lower() == "none" else (truth(asked),)
    return API.page(world, request, "volume_types", _view, lambda one: one["is_public"] in shown)


@API.route("GET", "/types/default")
def _default(world: World, request: Request) -> Document:
    return {"volume_type": _view(world.where("volume_types", "name", DEFAULT_TYPE)[0])}


@API.route("GET", "/types/{volume_types}")
def _show(world: World, request: Request, volume_type: Document) -> Document:
    return {"volume_type": _view(volume_type)}


@API.route("POST", "/types")
def _create(world: World, request: Request) -> Document:
    given = checked(request, "volume_type", "name", None)
    fields = {
        "description": given.get("description"),
        "is_public": truth(given.get(_IS_PUBLIC, True)),
        "extra_specs": metadata(given.get("extra_specs", {})),
    }
    return _show(world, request, add_volume_type(world, _free_name(world, given["name"]), **fields))


@API.route("PUT", "/types/{volume_types}")
def _update(world: World, request: Request, volume_type: Document) -> Document:
    given = checked(request, "volume_type", "", "name description is_public")
    if given.get("name") not in (None, volume_type["name"]):
        _free_name(world, given["name"])
    volume_type.update({name: value for name, value in given.items() if value is not None})
    return _show(world, request, volume_type)


@API.route("DELETE", "/types/{volume_types}", 202)
def _delete(world: World, request: Request, volume_type: Document) -> None:
    _require_unused(world, volume_type, "Target volume type is still in use.")
    if volume_type["name"] == DEFAULT_TYPE:
        raise Refusal(400, "The default volume type cannot be deleted.")
    if encryption := world.get("encryptions", volume_type["id"]):
        world.remove(encryption)
    world.remove(volume_type)


@API.route("POST", "/types/{volume_types}/extra_specs")
def _set_specs(world: World, request: Request, volume_type: Document) -> Document:
    volume_type["extra_specs"] |= metadata(request.body["extra_specs"])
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
    ((action, given),) = request.body.items()
    project, projects = given["project"], volume_type.setdefault("_projects", [])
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
    given = checked(request, "encryption", "", "provider control_location cipher key_size")
    _require_unused(world, volume_type, "Cannot update encryption specs. Volume type in use.")
    API.need(world, "encryptions", volume_type["id"]).update(given)
    return {"encryption": given}


@API.route("DELETE", "/types/{volume_types}/encryption/{any}", 202)
def _decrypt(world: World, request: Request, volume_type: Document, _: str) -> None:
    _require_unused(world, volume_type, "Cannot delete encryption specs. Volume type in use.")
    world.remove(API.need(world, "encryptions", volume_type["id"]))
