"""Authenticates guests: the agents on servers, and alarms, that poll metadata or send signals.

A guest presents a token that heatlite issued, a Keystone token of a user that was made for it, or
an AWS signature. Each leads to one resource, and the guest may reach only that resource.
"""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from keystonemiddleware import auth_token

from heatlite.api.errors import ApiError, not_found, unauthenticated
from heatlite.api.guests import keys
from heatlite.api.guests.stack_domain import NAME_PREFIX
from heatlite.api.http.call import Call
from heatlite.cloud.session import ignore_netrc, silence_if_unverified
from heatlite.engine import Address, Tree, heat_agent_secret, heat_agent_user
from heatlite.errors import Refused
from heatlite.store.records import Place, Row, Stack

if TYPE_CHECKING:
    from heatlite.api.service import Service

_ACCESS_KEY = "AWS::IAM::AccessKey"
_TOKEN_KEY = "heatlite.guest_token"


class TokenChecker(auth_token.AuthProtocol):  # type: ignore[misc]
    """keystonemiddleware, except that a guest's own token is not sent to Keystone."""

    def process_request(self, request: Any) -> Any:
        if request.environ.get("HTTP_X_AUTH_TOKEN", "").startswith(keys.TOKEN_PREFIX):
            request.environ[_TOKEN_KEY] = request.environ.pop("HTTP_X_AUTH_TOKEN")
        return super().process_request(request)

    def _create_session(self, **options: Any) -> Any:
        session = super()._create_session(**options)
        ignore_netrc(session.session)
        silence_if_unverified(session.verify)
        return session


@dataclass
class StoredResource:
    """One resource and its stack, loaded without the rest of the tree because guests poll often."""

    service: "Service"
    root: Stack
    stack: Stack
    row: Row

    def metadata(self) -> Any:
        """Return the metadata that the resource's guest polls for."""
        polled = self.row.started and getattr(self._resource([self.row]), "polled_metadata", None)
        try:
            return (polled() if polled else self.row.metadata) or {}
        except (AttributeError, LookupError, TypeError):
            # What a plugin remembers may have come from a client, as adopt_stack_data.
            raise Refused(f"the stored signals of {self.row.name} have another shape") from None

    def address(self) -> Address:
        """Return where the resource is below the root stack."""
        if not self.stack.owner_id:
            return Address([self.row.name])
        for owner in _find_resources(self.service, id=self.stack.owner_id):
            return owner.address().child(self.row.name)
        raise not_found("Stack", self.stack.name)

    @property
    def places(self) -> list[Place]:
        """The resource's present stack and name, then those before each move, which its guest may
        still use."""
        here = Place(self.root.name, self.stack.name, self.stack.id, self.row.name)
        return [here, *(Place(*one) for one in self.row.former_places)]

    def is_at(self, stack_id: str, name: str) -> bool:
        """Whether the resource has that stack and name now, or had them before a move."""
        return any((stack_id, name) == (one.stack_id, one.name) for one in self.places)

    def readable(self, name: str) -> "StoredResource":
        """Return the resource `name` if this guest may read it, or raise a 403 error.

        A guest may read its own resource. An access key may read those that its user's policies
        allow.
        """
        if self.row.plugin != _ACCESS_KEY:
            allowed = [self.row] if any(name == one.name for one in self.places) else []
        else:
            rows = self.service.store.search.rows(stack_id=self.stack.id)
            named = [row for row in rows if row.name == name and row.current]
            allowed = named if self._resource(rows).may_read(name) else []
        if not allowed:
            raise denied()
        return StoredResource(self.service, self.root, self.stack, allowed[0])

    def _resource(self, rows: list[Row]) -> Any:
        tree = Tree(self.root, [self.stack], rows)
        return self.service.stacks_engine(self.root).inspect(tree).resource(self.stack, self.row)


def denied() -> ApiError:
    return ApiError(403, "Forbidden", "These credentials were not issued for that.")


def guest_by_token(call: Call) -> StoredResource | None:
    """Return the resource whose guest sent the request's token, or None for any other caller."""
    service = call.service
    if token := call.request.env.get(_TOKEN_KEY):
        row_id, _, secret = token.removeprefix(keys.TOKEN_PREFIX).partition(".")
        is_genuine = any(
            keys.matches(secret, one) for one in service.keys.accepted("token", row_id)
        )
        for resource in _find_resources(service, id=row_id) if is_genuine else ():
            return resource
        raise unauthenticated()
    user = call.caller.access
    if (user.username or "").startswith(NAME_PREFIX):
        for resource in _find_resources(service, id=user.username.removeprefix(NAME_PREFIX)):
            row, guests = resource.row, service.guests(resource.root.project)
            if (guests.login(row.id, row.data) or {}).get("user_id") == user.user_id:
                guests.note_own_login(row)
                return resource
    return _guest_with_heat_login(call)


def _guest_with_heat_login(call: Call) -> StoredResource | None:
    """Return the imported resource in the path, if the caller is the user that Heat gave its agent."""
    service, path = call.service, call.path
    if service.domain is None or "resource" not in path:
        return None
    for resource in _find_resources(service, stack_id=path["id"], name=path["resource"]):
        if heat_agent_user(resource.row.data) == call.caller.access.user_id:
            service.guests(resource.root.project).replace_heat_login(resource.row)
            return resource
    return None


def guest_by_signature(call: Call) -> StoredResource:
    """Return the resource whose key signed the request, or raise an error."""
    service, request = call.service, call.request
    query = {name: call.value(name) or "" for name in request.params}
    key_id, given = query.get("AWSAccessKeyId"), query.get("Signature")
    if not (key_id and given and keys.SIGNATURE_SCHEME.items() <= query.items()):
        cause = "The request needs a signature of version 2, made with HmacSHA256."
        raise ApiError(400, "IncompleteSignature", cause)
    path = request.env["PATH_INFO"].encode("latin-1").decode(errors="replace")
    # A proxy may change the host or the path that was signed.
    public = urlsplit(service.url)
    addresses = {
        (public.netloc, public.path),
        (request.get_header("Host") or "", request.root_path),
    }
    if public.scheme == "https" and public.port is None:
        # boto, which cfn-init uses, signs every port but 80.
        addresses.add((f"{public.netloc}:443", public.path))
    sign = functools.partial(keys.signature, method=request.method, query=query)

    def has_signed(secret: str) -> bool:
        signatures = (sign(secret, host=host, path=prefix + path) for host, prefix in addresses)
        return any(keys.matches(given, one) for one in signatures)

    if any(map(has_signed, service.keys.accepted("cfn", key_id))):
        found = _find_resources(service, id=key_id)
    else:
        found = [
            resource
            for resource in _find_resources(service, physical_id=key_id, plugin=_ACCESS_KEY)
            if (secret := resource.row.secret_data.get("secret_key")) and has_signed(str(secret))
        ] or [
            resource
            for resource in _named_in(service, query)
            if (secret := heat_agent_secret(resource.row, key_id)) and has_signed(str(secret))
        ]
    if not found:
        raise denied()
    return found[0]


def _named_in(service: "Service", query: dict[str, str]) -> list[StoredResource]:
    """Return the resources, in any project, that a request for metadata may mean."""
    name = query.get("LogicalResourceId", "")
    stacks = service.store.search.named(query.get("StackName", ""))
    return [
        resource
        for _, stack in stacks
        for resource in _find_resources(service, stack_id=stack.id, name=name)
    ]


def _find_resources(service: "Service", **wanted: str) -> list[StoredResource]:
    search = service.store.search
    return [
        StoredResource(service, *found, row)
        for row in search.rows(**wanted)
        if (found := search.by_id(row.stack_id)) and found[0].project
    ]
