"""Simulated Keystone's trusts, by which a user lends roles in one project to another user."""

import uuid

from heatlite.simulator import accounts
from heatlite.simulator.api import Refusal, Request, checked
from heatlite.simulator.directory import remove
from heatlite.simulator.identity import API
from heatlite.simulator.state import CloudState, Document, public

_PATH = "/OS-TRUST/trusts"
_MOST_REDELEGATIONS = 3
API.kinds["trusts"] = "Could not find trust: {}."


@API.route("POST", _PATH, 201)
def _create(cloud: CloudState, request: Request) -> Document:
    given = checked(request, "trust", "trustor_user_id trustee_user_id impersonation", None)
    API.need(cloud, "users", given["trustee_user_id"])
    return _show(cloud, request, _delegate(cloud, request, given))


def keep_for_actions(cloud: CloudState, request: Request, alarm: Document, urls: list[str]) -> None:
    """Give an alarm a trust for as long as any of its actions begins with "trust+".

    Aodh makes it with the token of the request: `update_actions` in
    aodh/api/controllers/v2/alarms.py, and `create_trust_id` in aodh/keystone_client.py.
    """
    is_needed = any(url.startswith("trust+") for url in urls)
    if is_needed and "_trust" not in alarm:
        roles = cloud["tokens", request.headers["x-auth-token"]]["roles"]
        parties = {"trustor_user_id": cloud.user_id, "trustee_user_id": "aodh"}
        terms = {"project_id": cloud.project_id, "impersonation": True, "roles": roles}
        alarm["_trust"] = _delegate(cloud, request, parties | terms)["id"]
    elif not is_needed and (trust := cloud.get("trusts", alarm.pop("_trust", ""))):
        remove(cloud, trust)


def _delegate(cloud: CloudState, request: Request, given: Document) -> Document:
    token = cloud["tokens", request.headers["x-auth-token"]]
    if given["trustor_user_id"] != token["user_id"]:
        raise Refusal(403, "You are not authorized to perform the requested action.")
    left = _MOST_REDELEGATIONS
    if token.get("trust_id"):
        left = cloud["trusts", token["trust_id"]]["redelegation_count"] - 1
        if left < 0:
            raise Refusal(403, "Remaining redelegation depth of 0 out of allowed range.")
    held = accounts.roles_of(cloud, token["user_id"], given["project_id"])
    if not given.get("roles"):
        raise Refusal(403, "At least one role should be specified")
    fields = {
        "id": uuid.uuid4().hex,
        "expires_at": None,
        "remaining_uses": None,
        "redelegation_count": left if given.get("allow_redelegation") else 0,
        "redelegated_trust_id": token.get("trust_id"),
        "roles": [_held(held, role) for role in given["roles"]],
    }
    kept = ("trustor_user_id", "trustee_user_id", "impersonation", "project_id", "description")
    return cloud.add("trusts", fields | {key: given[key] for key in kept if key in given})


def _held(held: list[Document], wanted: Document) -> Document:
    for role in held:
        if wanted.get("id") == role["id"] or wanted.get("name") == role["name"]:
            return role
    raise Refusal(404, f"Could not find role: {wanted.get('id') or wanted.get('name')}.")


@API.route("GET", _PATH)
def _list(cloud: CloudState, request: Request) -> Document:
    keys = [key for key in ("trustor_user_id", "trustee_user_id") if key in request.query]
    return API.page(
        cloud,
        request,
        "trusts",
        public,
        lambda trust: all(trust[key] == request.parameter(key) for key in keys),
    )


@API.route("GET", _PATH + "/{trusts}")
def _show(cloud: CloudState, request: Request, trust: Document) -> Document:
    _admit(cloud, trust["trustor_user_id"], trust["trustee_user_id"])
    return {"trust": public(trust)}


@API.route("DELETE", _PATH + "/{trusts}", 204)
def _delete(cloud: CloudState, request: Request, trust: Document) -> None:
    _admit(cloud, trust["trustor_user_id"])
    remove(cloud, trust)


def _admit(cloud: CloudState, *users: str) -> None:
    if cloud.user_id not in users and not cloud.is_admin:
        raise Refusal(403, "You are not authorized to perform the requested action.")
