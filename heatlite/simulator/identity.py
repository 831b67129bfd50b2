"""Simulated Keystone's logins: it issues, validates and revokes tokens, and builds the catalog."""

import re
import secrets
from http import HTTPStatus

from heatlite.simulator.accounts import roles_of, with_implied
from heatlite.simulator.api import Api, Refusal, Reply, Request
from heatlite.simulator.state import CloudState, Document, timestamp, vanish

REGION = "RegionOne"
CATALOG: list[Api] = []
_PROJECT_IN_URL = re.compile(r"[%$]\((?:project|tenant)_id\)s")


def _error(refusal: Refusal) -> Document:
    title = HTTPStatus(refusal.status).phrase
    return {"error": {"code": refusal.status, "title": title, "message": refusal.message}}


def _is_login(cloud: CloudState, request: Request) -> bool:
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


def token_of(cloud: CloudState, request: Request) -> Document | None:
    return cloud.get("tokens", request.headers.get("x-auth-token", ""))


@API.route("POST", "/auth/tokens")
def _issue(cloud: CloudState, request: Request) -> Reply:
    identity = request.body["auth"]["identity"]
    expires = cloud.now + cloud.knobs.token_lifetime
    if "token" in identity["methods"]:
        earlier = _valid(cloud, identity["token"]["id"])
        if earlier.get("trust_id"):
            raise Refusal(403, "Using trust-scoped token to create another token.")
        user, expires = cloud["users", earlier["user_id"]], earlier["expires"]
    else:
        given = identity["password"]["user"]
        user = _find(cloud, "users", given)
        usual = cloud.knobs.password if user.get("_provided") else None
        if not given["password"] or given["password"] != user.get("password", usual):
            raise unauthorized()
    fields = {"methods": identity["methods"], "expires": expires, "user_id": user["id"]}
    fields |= _scope(cloud, user, request.body["auth"].get("scope"))
    token = cloud.add("tokens", {"id": secrets.token_hex(24), **fields})
    cloud.later(expires - cloud.now, vanish, token)
    return Reply(201, _view(cloud, request, token), {"X-Subject-Token": token["id"]})


def _scope(cloud: CloudState, user: Document, scope: Document | str | None) -> Document:
    if not scope and user.get("default_project_id"):
        scope = {"project": {"id": user["default_project_id"]}}
    if not isinstance(scope, dict):
        return {}
    if "OS-TRUST:trust" in scope:
        if (trust := cloud.get("trusts", scope["OS-TRUST:trust"]["id"])) is None:
            raise unauthorized()
        return _trusted(cloud, user, trust)
    noun = "project" if "project" in scope else "domain"
    target = _find(cloud, f"{noun}s", scope[noun])
    if not (roles := roles_of(cloud, user["id"], target["id"])):
        raise unauthorized()
    return {f"{noun}_id": target["id"], "roles": roles}


def _trusted(cloud: CloudState, user: Document, trust: Document) -> Document:
    """Return the user, project and roles of a token that is scoped to a trust."""
    trustor = cloud["users", trust["trustor_user_id"]]
    held = roles_of(cloud, trustor["id"], trust["project_id"])
    is_valid = trustor["enabled"] and all(role in held for role in trust["roles"])
    if user["id"] != trust["trustee_user_id"] or not is_valid:
        raise Refusal(403, "You are not authorized to perform the requested action.")
    return {
        "user_id": (trustor if trust["impersonation"] else user)["id"],
        "project_id": trust["project_id"],
        "trust_id": trust["id"],
        "roles": with_implied(cloud, trust["roles"]),
    }


def _find(cloud: CloudState, kind: str, reference: Document) -> Document:
    """An enabled user, project or domain, by its id or by its name within a domain."""
    if "id" in reference:
        found = [cloud.get(kind, reference["id"])]
    else:
        domain = None if kind == "domains" else _find(cloud, "domains", reference["domain"])["id"]
        named = cloud.where(kind, "name", reference["name"])
        found = [one for one in named if one.get("domain_id") == domain]
    if found and found[0] and found[0]["enabled"]:
        return found[0]
    raise unauthorized()


@API.route("GET", "/auth/tokens")
def _validate(cloud: CloudState, request: Request) -> Reply:
    token = _subject(cloud, request)
    return Reply(200, _view(cloud, request, token), {"X-Subject-Token": token["id"]})


@API.route("DELETE", "/auth/tokens", 204)
def _revoke(cloud: CloudState, request: Request) -> None:
    cloud.remove(_subject(cloud, request))


def _subject(cloud: CloudState, request: Request) -> Document:
    return _valid(cloud, request.headers.get("x-subject-token", ""))


def _valid(cloud: CloudState, token_id: str) -> Document:
    if token := cloud.get("tokens", token_id):
        return token
    raise Refusal(404, "Failed to validate token")


def _view(cloud: CloudState, request: Request, token: Document) -> Document:
    view = {
        "methods": token["methods"],
        "audit_ids": [token["id"][:8]],
        "issued_at": timestamp(token["_created"], ".000000Z"),
        "expires_at": timestamp(token["expires"], ".000000Z"),
    }
    for noun in ("user", "project", "domain"):
        if f"{noun}_id" in token:
            view[noun] = _named(cloud, f"{noun}s", token[f"{noun}_id"])
    if "roles" in token:
        view |= {"roles": token["roles"], "is_domain": False}
        if "nocatalog" not in request.query:
            view["catalog"] = _catalog(cloud, request, token.get("project_id"))
    if "trust_id" in token:
        trust = cloud["trusts", token["trust_id"]]
        users = {key: {"id": trust[f"{key}_id"]} for key in ("trustor_user", "trustee_user")}
        view["OS-TRUST:trust"] = {key: trust[key] for key in ("id", "impersonation")} | users
    return {"token": view}


def _named(cloud: CloudState, kind: str, object_id: str) -> Document:
    one = cloud[kind, object_id]
    domain = {"domain": _named(cloud, "domains", one["domain_id"])} if kind != "domains" else {}
    return {"id": object_id, "name": one["name"], **domain}


def _catalog(cloud: CloudState, request: Request, project_id: str | None) -> list[Document]:
    served = [
        _entry(cloud, request, api, project_id)
        for api in CATALOG
        if api.service not in cloud.knobs.absent and (project_id or not api.endpoint_suffix)
    ]
    recorded = [_recorded(cloud, one, project_id) for one in cloud.scan("services")]
    return served + [entry for entry in recorded if entry["endpoints"]]


def _recorded(cloud: CloudState, service: Document, project_id: str | None) -> Document:
    endpoints = [
        {key: one[key] for key in ("id", "interface", "region_id")}
        | {"region": one["region_id"], "url": _PROJECT_IN_URL.sub(project_id or "", one["url"])}
        for one in cloud.where("endpoints", "service_id", service["id"])
        if service["enabled"] and one["enabled"]
        if project_id or not _PROJECT_IN_URL.search(one["url"])
    ]
    return {key: service.get(key, "") for key in ("id", "name", "type")} | {"endpoints": endpoints}


def _entry(cloud: CloudState, request: Request, api: Api, project_id: str | None) -> Document:
    url = api.url(request) if api.versioned_endpoint else f"{request.root}/{api.mount}"
    url += api.endpoint_suffix.format(project=project_id)
    urls = {REGION: url}
    for region in cloud.scan("other_regions"):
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
