"""Keystone's logins: one user, one project, and tokens that expire."""

import secrets
from http import HTTPStatus

from heatlite.simulator.api import Api, Refusal, Reply, Request
from heatlite.simulator.world import Document, World, timestamp, vanish

USER = PROJECT = "demo"
REGION = "RegionOne"
DOMAIN = {"id": "default", "name": "Default"}
CATALOG: list[Api] = []


def _error(refusal: Refusal) -> Document:
    title = HTTPStatus(refusal.status).phrase
    return {"error": {"code": refusal.status, "title": title, "message": refusal.message}}


def _is_login(world: World, request: Request) -> bool:
    return (request.method, request.path) == ("POST", "/auth/tokens")


API = Api(
    "identity",
    "keystone",
    "identity",
    "v3",
    {},
    _error,
    discovery=(300, "v3.14"),
    is_open=_is_login,
)


def unauthorized() -> Refusal:
    return Refusal(401, "The request you have made requires authentication.")


def admits(world: World, request: Request) -> bool:
    return world.get("tokens", request.headers.get("x-auth-token", "")) is not None


@API.route("POST", "/auth/tokens")
def _issue(world: World, request: Request) -> Reply:
    identity = request.body["auth"]["identity"]
    if "token" in identity["methods"]:
        is_known = world.get("tokens", identity["token"]["id"]) is not None
    else:
        user = identity["password"]["user"]
        is_known = _names(user, USER, world.user_id) and user["password"] == world.knobs.password
    scope = request.body["auth"].get("scope") or {"project": {"name": PROJECT}}
    if not is_known or not _names(scope.get("project", {}), PROJECT, world.project_id):
        raise unauthorized()
    lifetime = world.knobs.token_lifetime
    fields = {"methods": identity["methods"], "expires": world.now + lifetime}
    token = world.add("tokens", {"id": secrets.token_hex(24), **fields})
    world.later(lifetime, vanish, token)
    return Reply(201, _view(world, request, token), {"X-Subject-Token": token["id"]})


@API.route("GET", "/auth/tokens")
def _validate(world: World, request: Request) -> Reply:
    token = _subject(world, request)
    return Reply(200, _view(world, request, token), {"X-Subject-Token": token["id"]})


@API.route("DELETE", "/auth/tokens", 204)
def _revoke(world: World, request: Request) -> None:
    world.remove(_subject(world, request))


def _names(reference: Document, name: str, object_id: str) -> bool:
    return reference.get("id") == object_id or reference.get("name") == name


def _subject(world: World, request: Request) -> Document:
    if token := world.get("tokens", request.headers.get("x-subject-token", "")):
        return token
    raise Refusal(404, "Failed to validate token")


def _view(world: World, request: Request, token: Document) -> Document:
    served = [api for api in CATALOG if api.service not in world.knobs.absent]
    return {
        "token": {
            "methods": token["methods"],
            "user": {"id": world.user_id, "name": USER, "domain": DOMAIN},
            "project": {"id": world.project_id, "name": PROJECT, "domain": DOMAIN},
            "is_domain": False,
            "roles": [{"id": role, "name": role} for role in ("reader", "member")],
            "audit_ids": [token["id"][:8]],
            "issued_at": timestamp(token["_created"], ".000000Z"),
            "expires_at": timestamp(token["expires"], ".000000Z"),
            "catalog": [_entry(world, request, api) for api in served],
        }
    }


def _entry(world: World, request: Request, api: Api) -> Document:
    url = api.url(request) if api.versioned_endpoint else f"{request.root}/{api.mount}"
    url += api.endpoint_suffix.format(project=world.project_id)
    urls = {REGION: url}
    for region in world.scan("other_regions"):
        if api.service not in region["absent"]:
            prefix = "" if api is API else f"/regions/{region['id']}"
            urls[region["name"]] = request.root + prefix + url.removeprefix(request.root)
    endpoints = [
        {"id": f"{api.name}-{interface}-{region}", "interface": interface, "url": there}
        | {"region": region, "region_id": region}
        for region, there in urls.items()
        for interface in ("public", "internal")
    ]
    service = api.catalogued_as or api.service
    return {"id": api.name, "name": api.name, "type": service, "endpoints": endpoints}
