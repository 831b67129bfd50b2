"""Makes the simulator's user `demo` log in through OpenID Connect, with roles from a mapped group.

The login is "Request an unscoped OS-FEDERATION token" in Keystone's API reference, followed by an
ordinary request for a scoped one.
"""

import dataclasses
from typing import TYPE_CHECKING

from heatlite.simulator import accounts
from heatlite.simulator.api import Answer, Refusal, Reply, Request
from heatlite.simulator.identity import token_of, unauthorized
from heatlite.simulator.state import CloudState

if TYPE_CHECKING:
    from heatlite.simulator.simulator import Simulator

_PROVIDER, _PROTOCOL = "simulated", "openid"
_LOGIN = f"/OS-FEDERATION/identity_providers/{_PROVIDER}/protocols/{_PROTOCOL}/auth"


def set_up(simulator: "Simulator") -> None:
    simulator.knobs.logins[accounts.USER] = {
        "auth_type": "v3oidcaccesstoken",
        "auth": {
            "identity_provider": _PROVIDER,
            "protocol": _PROTOCOL,
            "access_token": simulator.knobs.password,
            "project_name": accounts.PROJECT,
            "project_domain_id": accounts.DOMAIN["id"],
        },
    }
    simulator.knobs.layers.append(_answer)


def _answer(cloud: CloudState, request: Request, answer: Answer) -> Reply:
    if request.service != "identity":
        return answer(cloud, request)
    if request.path == _LOGIN:
        request = _as_password_login(cloud, request)
    elif (request.method, request.path) == ("POST", "/OS-TRUST/trusts"):
        token = token_of(cloud, request)
        if token and token["user_id"] == cloud.user_id:
            # No assignment gives the token's roles: `_require_trustor_has_role_in_project` in
            # keystone/api/trusts.py.
            raise Refusal(404, f"Could not find role: {token['roles'][0]['id']}.")
    reply = answer(cloud, request)
    token = (reply.body or {}).get("token")
    if token and token["user"]["id"] == cloud.user_id:
        # `render_token_response_from_model` in keystone/common/render_token.py.
        provider, protocol = {"id": _PROVIDER}, {"id": _PROTOCOL}
        federation = {"identity_provider": provider, "protocol": protocol, "groups": []}
        token["user"]["OS-FEDERATION"] = federation
        token["methods"] = [_PROTOCOL if one == "password" else one for one in token["methods"]]
    return reply


def _as_password_login(cloud: CloudState, request: Request) -> Request:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme != "Bearer":
        raise unauthorized()
    password = {"user": {"id": cloud.user_id, "password": secret}}
    auth = {"identity": {"methods": ["password"], "password": password}, "scope": "unscoped"}
    return dataclasses.replace(request, method="POST", path="/auth/tokens", body={"auth": auth})
