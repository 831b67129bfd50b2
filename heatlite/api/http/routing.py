"""The table of the service's HTTP routes, and the `@route` decorator that adds a handler to it.

The modules in `api/routes` fill the table when they are imported, and the WSGI application is built
from it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from heatlite.api.http.call import Call
from heatlite.api.quotas import Queue

PROJECT = "/v1/{project}"
STACK = PROJECT + "/stacks/{name}/{id}"
RESOURCE = STACK + "/resources/{resource}"


@dataclass(frozen=True)
class Reply:
    """A response. A `body` of bytes is sent unchanged, and any other as JSON."""

    status: int
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Route:
    """One method on one path.

    `rule` names the policy rule that the caller must pass, with a token for the path's project. If
    it is empty, the token is checked and the handler enforces a rule. If it is None, no token is
    needed.
    """

    method: str
    path: str
    rule: str | None
    handler: Callable[[Call], Any]
    queue: Queue


ROUTES: list[Route] = []
H = TypeVar("H", bound=Callable[[Call], Any])


def route(method: str, path: str, rule: str | None, queue: Queue | None = None) -> Callable[[H], H]:
    """Register a handler, which returns a `Reply` or the JSON body of a 200 response.

    Without a `queue`, a GET takes its turn among the reads, and any other method among the changes.
    """
    chosen = queue or (Queue.READS if method == "GET" else Queue.CHANGES)

    def add(handler: H) -> H:
        ROUTES.append(Route(method, path, rule, handler, chosen))
        return handler

    return add
