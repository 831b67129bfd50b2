"""`Call`, the object that stands for one HTTP request, which every route's handler gets.

It authenticates the caller, parses the body and the query, and looks up the stack that the URL
names.
"""

import contextlib
import functools
import itertools
import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import falcon

from heatlite.api.auth.policy import Caller
from heatlite.api.errors import (
    ApiError,
    bad_request,
    hung_up,
    not_found,
    over_limit,
    unauthenticated,
)
from heatlite.api.quotas import BODY_SIZE, Queue
from heatlite.engine import Engine, PartialTree, Tree
from heatlite.scheduler import sharing
from heatlite.store.listing import Kind, StackQuery
from heatlite.store.records import Stack
from heatlite.template.values import count_json_values

if TYPE_CHECKING:
    from heatlite.api.service import Service

_TRUTHS = {"true": True, "false": False}
_LARGEST_NUMBER = 2**31 - 1


class Call:
    """One request: its caller, its body and query, and the stack that its path names.

    `path` holds the values of the route's placeholders.
    """

    def __init__(
        self, service: "Service", request: falcon.Request, path: dict[str, str], queue: Queue
    ) -> None:
        self.service = service
        self.request = request
        self.path = path
        #: What the request holds until its handler has returned.
        self.held = contextlib.ExitStack()
        #: The request's place among those that its project may have served at once. A handler that
        #: only waits from some point on may close this early.
        self.turn = contextlib.ExitStack()
        self._queue, self._has_queued = queue, False
        #: Whether the reply is made without any stored secret. It is then not masked, since that
        #: could only confirm a guess.
        self.is_concealed = False
        self._links = itertools.count(1)

    # Who calls

    @functools.cached_property
    def caller(self) -> Caller:
        """The holder of the request's token. Raises a 401 error if there is no valid one."""
        environ = self.request.env
        if environ.get("HTTP_X_IDENTITY_STATUS") != "Confirmed" or (
            environ.get("HTTP_X_SERVICE_IDENTITY_STATUS") == "Invalid"
        ):
            raise unauthenticated()
        token = environ.get("HTTP_X_AUTH_TOKEN") or environ["HTTP_X_STORAGE_TOKEN"]
        return Caller(token.strip(), environ["keystone.token_info"])

    @property
    def project(self) -> str:
        return self.caller.project_id

    @functools.cached_property
    def is_admin(self) -> bool:
        return self.service.policy.allows(self.caller, "context_is_admin")

    def authorize(self, rule: str) -> None:
        """Raise a 403 error unless the token is for the path's project and passes the `rule`."""
        if not self.project or (self.path["project"] != self.project and not self.is_admin):
            raise ApiError(403, "HTTPForbidden", "The token is not for the project in the path.")
        self.queue_for(self.project)
        if rule:
            self.service.policy.enforce(self.caller, rule)

    def queue_for(self, project: str) -> None:
        """Count the request as that project's, and wait for its turn. It does so only once."""
        if self._has_queued:
            return
        self._has_queued, quotas, method = True, self.service.quotas, self.request.method
        sharing.work_for(project)
        if method != "DELETE":
            until_sent = self.request.env.get("heatlite.until_sent", self.held)
            until_sent.enter_context(quotas.open_request(project))
            until_sent.enter_context(self.turn)
            turn = quotas.turn_to_serve(project, self._queue)
            had_to_wait = turn.locked()
            self.turn.enter_context(turn)
            if had_to_wait and not self.request.env.get("heatlite.is_awaited", lambda: True)():
                raise hung_up()

    # What they send

    @functools.cached_property
    def content(self) -> bytes:
        """The raw body, within `[api] max_request_size`."""
        most, declared = self.service.settings.max_request_size, self.request.content_length
        is_chunked = self.request.get_header("Transfer-Encoding") is not None
        size = most + 1 if is_chunked else declared or 0
        size = size if is_chunked or size <= most else 0
        self.held.enter_context(self.service.quotas.turn_to_read(sharing.TENANT.get(), size))
        try:
            with self.request.env.get("heatlite.waiting_for_client", contextlib.nullcontext)():
                content = self.request.stream.read(size) if size else b""
        except (OSError, ValueError):
            raise bad_request("The body of the request could not be read.") from None
        if max(len(content), declared or 0) > most:
            cause = f"the request exceeds the limit of {most} bytes: [api] max_request_size"
            raise over_limit(cause)
        if len(content) < (declared or 0):
            raise bad_request("The body of the request is shorter than its Content-Length.")
        if BODY_SIZE.get() is not None:
            BODY_SIZE.set(len(content))
        return content

    @functools.cached_property
    def json(self) -> Any:
        """The parsed body, or None if the body is empty. A body with too many values is refused."""
        content, most = self.content or b"null", self.service.settings.max_request_values
        try:
            text = content.decode(json.detect_encoding(content), "surrogatepass")
            if count_json_values(text, most) > most:
                raise over_limit(
                    f"the request exceeds the limit of {most} values: [api] max_request_values"
                )
            sharing.maybe_yield()
            return json.loads(text, parse_constant=_finite, parse_float=_finite)
        except (ValueError, RecursionError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise bad_request(f"The body of the request is not valid JSON: {cause}") from None

    @property
    def body(self) -> dict[str, Any]:
        """The parsed body, which must be a JSON object or empty."""
        if self.json is not None and not isinstance(self.json, dict):
            raise bad_request("The body of the request must be a JSON object.")
        return self.json or {}

    def values(self, name: str) -> list[str]:
        """Return all values of a query parameter. As in Heat, blank ones are ignored."""
        found = self.request.params.get(name, [])
        return list(filter(None, [found] if isinstance(found, str) else found))

    def value(self, name: str) -> str | None:
        """Return the last value of a query parameter, or None."""
        return next(reversed(self.values(name)), None)

    def flag(self, name: str, default: bool = False) -> bool:
        return as_flag(name, self.value(name), default)

    def number(self, name: str) -> int | None:
        return as_number(name, self.value(name))

    def choice(self, name: str, choices: Sequence[str]) -> str | None:
        value = self.value(name)
        if value is not None and value.lower() not in choices:
            raise bad_request(f"{name} must be one of {', '.join(choices)}.")
        return value and value.lower()

    # What they ask about

    def find(self, name_or_id: str) -> tuple[Stack, Stack]:
        """Look a stack up by name or id, and return its root stack and itself.

        An administrator can find another project's stack by its id.
        """
        store = self.service.store
        if (found := store.search.by_id(name_or_id)) and self._may_see(found[0]):
            return found
        for kind in (Kind.ROOT, Kind.NESTED):
            named = StackQuery(self.project, [kind], [("name", [name_or_id])])
            for found in store.search.by_ids(store.listings.page(named, ["name"], limit=1)):
                return found
        raise not_found("Stack", name_or_id)

    @functools.cached_property
    def _found(self) -> tuple[Stack, Stack]:
        found = self.service.store.search.by_id(self.path["id"])
        if found is None or not self._may_see(found[0]) or found[1].name != self.path["name"]:
            raise not_found("Stack", self.path["name"])
        return found

    @property
    def root(self) -> Stack:
        """The root of the stack in the path."""
        return self._found[0]

    @property
    def stack(self) -> Stack:
        """The stack in the path, which may be nested, and may have been deleted."""
        return self._found[1]

    @functools.cached_property
    def tree(self) -> Tree:
        """The root stack with all its nested stacks and resources."""
        stacks, rows = self.service.store.tree(self.root.id)
        root = next((stack for stack in stacks if stack.id == self.root.id), self.root)
        return Tree(root, stacks, rows)

    @functools.cached_property
    def part(self) -> Tree:
        """Like `tree`, but it loads records only as they are needed."""
        return PartialTree(self.service.store, self.root)

    @functools.cached_property
    def reading_engine(self) -> Engine:
        """An engine for reading the stack in the path.

        It uses the caller's token, or for another project's stack the stack's own credentials.
        """
        if self.root.project != self.project:
            return self.service.stacks_engine(self.root)
        return self.service.engine(self.project, self.service.trusts.callers_cloud(self.caller))

    def _may_see(self, root: Stack) -> bool:
        return bool(root.project) and (root.project == self.project or self.is_admin)

    # Links

    @functools.cached_property
    def base_url(self) -> str:
        """The service's URL as this client reaches it, without the /v1."""
        settings, request = self.service.settings, self.request
        if settings.public_url:
            return settings.public_url.rstrip("/")
        url = request.prefix
        if settings.behind_proxy:
            url = request.forwarded_prefix + (request.get_header("X-Forwarded-Prefix") or "")
        return quote(url.rstrip("/"), safe=":/[]%@")

    def url(self, project: str, stack: Stack, *parts: str) -> str:
        """Return the URL of a stack, or of `parts` below it."""
        # Only a long list has so many links. A short answer should not wait for a turn.
        if not next(self._links) % 100:
            sharing.maybe_yield()
        steps = ("v1", project, "stacks", stack.name, stack.id, *parts)
        return "/".join((self.base_url, *(quote(s, safe="", errors="replace") for s in steps)))


def as_flag(name: str, value: Any, default: bool = False) -> bool:
    """Convert a request's "true" or "false", or raise a 400 error."""
    if value is not None and str(value).lower() not in _TRUTHS:
        raise bad_request(f"{name} must be true or false.")
    return default if value is None else _TRUTHS[str(value).lower()]


def as_number(name: str, value: Any) -> int | None:
    """Convert a request's whole number, or raise a 400 error."""
    if value is None:
        return None
    text = str(value) if isinstance(value, str | int) else ""
    if not (
        text.isascii() and text.isdecimal() and len(text) < 11 and int(text) <= _LARGEST_NUMBER
    ):
        raise bad_request(f"Only a positive integer or 0 is acceptable by '{name}'.")
    return int(text)


def _finite(text: str) -> float:
    """Parse a JSON number, and refuse NaN and infinity, which could never be sent back."""
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:30]} is not a finite number")
    return number
